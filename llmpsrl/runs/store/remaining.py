"""What finishing a stopped run would cost, and the command that does it."""

import math
import shlex
from typing import NamedTuple

from llmpsrl.core.errors import flag_of
from llmpsrl.core.text import show_dollars
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.run_config import Limits
from llmpsrl.runs.store.reader import RunReader

_MARGIN = 1.25


class RemainingWork(NamedTuple):
    experiment: Experiment
    trials: int
    calls: int
    dollars: float | None
    """None if a price is unknown, or if a model has yet to answer a call."""
    calls_made: int


def cost_to_finish(run: RunReader) -> RemainingWork:
    """An estimate from the mean cost of the run's calls so far, if every episode is played."""
    experiment, finished, done = run.experiment(), run.finished(), run.finished_trials()
    spending = [row for row in run.spending() if row.calls]
    total, dollars, known = 0, 0.0, True
    for index, entry in enumerate(experiment.entries):
        rows = [row for row in spending if row.entry == index]
        made = sum(r.calls for r in rows if (index, r.trial) not in finished and not r.dropped)
        left = experiment.trials - done[index]
        calls = max(left * entry.calls - made, left if entry.calls else 0)
        total += calls
        if calls and rows and all(row.cost is not None for row in rows):
            dollars += calls * sum(row.cost or 0 for row in rows) / sum(row.calls for row in rows)
        elif calls:
            known = False
    trials = experiment.trials * len(experiment.entries) - done.total()
    calls_made = sum(row.calls for row in spending)
    return RemainingWork(experiment, trials, total, dollars if known else None, calls_made)


def how_to_resume(run: RunReader, cluster: str | None = None) -> str:
    left = cost_to_finish(run)
    sentence = (
        f"{left.trials:,} {left.experiment.unit}{' is' if left.trials == 1 else 's are'} left"
    )
    if left.calls:
        cost = "an unknown cost" if left.dollars is None else f"about {show_dollars(left.dollars)}"
        sentence += f": up to about {left.calls:,} calls, for {cost}"
    options = _limits_to_finish(run, left) | ({"cluster": cluster} if cluster else {})
    flags = [word for name, value in options.items() for word in (flag_of(name), value)]
    return f"{sentence}. To go on: {shlex.join(['llmpsrl', 'resume', str(run.folder), *flags])}"


def _limits_to_finish(run: RunReader, left: RemainingWork) -> dict[str, str]:
    """The limits that must be raised to finish, with their new values, which include a margin."""
    needs, spent, limits = run.halt().needs, run.spent(), {}
    dollars = needs.get("max_cost", spent.dollars) + _MARGIN * (left.dollars or 0)
    if "max_cost" in needs and left.dollars is None:
        dollars = max(2 * dollars, Limits().max_cost)
    if dollars > left.experiment.limits.max_cost:
        limits["max_cost"] = f"{math.ceil(dollars * 10) / 10:.12g}"
    if "token_cap" in needs:
        tokens = needs["token_cap"] + _MARGIN * spent.tokens * left.calls / max(left.calls_made, 1)
        limits["token_cap"] = str(1000 * math.ceil(tokens / 1000))
    if "max_tokens" in needs:
        limits["max_tokens"] = str(needs["max_tokens"])
    return limits
