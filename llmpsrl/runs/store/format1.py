"""Read what format 1 did not store: each role's phase, each entry's seeds, and the order of calls.

A file is upgraded as it is read, so one that is only read stays unchanged.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any

from llmpsrl.core.usercode import without_paths
from llmpsrl.llm.billing.journal import Call
from llmpsrl.runs.events import Abandoned, Noted, Stepped, TrialEvent

_NEW_COLUMNS = (
    ("meta", "checksum", "INTEGER"),
    ("scores", "checksum", "INTEGER"),
    ("exchanges", "thoughts", "TEXT"),
)
_ROLES = {
    "sampler": ("begin", "draws a hypothesis"),
    "planner": ("act", "acts as if the hypothesis were true"),
    "actor": ("act", "chooses an action"),
    "proposer": ("act", "lists actions to weigh"),
    "regret_estimator": ("act", "estimates each action's regret"),
    "information_estimator": ("act", "estimates what each action would teach"),
    "predictor": ("act", "predicts each arm's reward"),
    "updater": ("learn", "rewrites the belief"),
    "reflector": ("learn", "writes advice"),
}
# The order of things within one step. The world's roles rank with the step itself.
_RANK_OF_PHASE = {"begin": 0, "act": 1, "learn": 3}
_RANK_OF_TOPIC = {"edit": -1, "hypothesis": 0, "reason": 1, "exact": 2}
_STEP_RANK, _LAST_RANK = 2, 3


def upgrade_tables(db: sqlite3.Connection) -> None:
    for table, column, kind in _NEW_COLUMNS:
        if all(row[1] != column for row in db.execute(f"PRAGMA table_info({table})")):
            db.execute(f"ALTER TABLE {table} ADD COLUMN {column} {kind}")


def upgrade_experiment(stored: dict[str, Any]) -> dict[str, Any]:
    if "world_templates" in stored:
        return stored
    for entry in stored["entries"]:
        entry["phases"] = {role: _ROLES[role][0] for role in entry["steps"]}
        entry["summaries"] = {role: _ROLES[role][1] for role in entry["steps"]}
        entry["sorts_actions"] = bool(entry["roles"])
        models = tuple(sorted((role, without_paths(m)) for role, m in entry["roles"].items()))
        entry["reply_stream"] = entry["draw_stream"] = repr((without_paths(entry["agent"]), models))
    return {**stored, "world_templates": [f"simulated/{role}" for role in stored["world"]]}


def calls_before(events: Sequence[TrialEvent], calls: Sequence[Call]) -> list[int]:
    """For each event, how many calls came before it, inferred from the order within a step."""
    topics = [event.topic if isinstance(event, Noted) else "" for event in events]
    counts, count = [], 0
    for position, (event, topic) in enumerate(zip(events, topics, strict=True)):
        opens_trial = position == 0 or (position == 1 and topic == "belief")
        if topic == "belief" and topics[position - 1] == "hypothesis":
            topic = "hypothesis"  # The sampler added its candidates to the belief.
        stepped = isinstance(event, Stepped | Abandoned)
        rank = _STEP_RANK if stepped else _RANK_OF_TOPIC.get(topic, _LAST_RANK)
        while count < len(calls) and not opens_trial:
            _, _, episode, step, role, _ = calls[count].place
            # An updater that is the first to be called is drafting the prior.
            drafting = role == calls[0].place.role == "updater" and episode == step == 0
            due = _RANK_OF_PHASE[_ROLES[role][0]] if role in _ROLES else _STEP_RANK
            if (episode, step, due) > (event.episode, event.step, rank) and not drafting:
                break
            count += 1
        counts.append(count)
    return counts
