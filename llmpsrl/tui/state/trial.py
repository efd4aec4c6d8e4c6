"""What is known of one trial so far. A live game and a replay build it from the same events."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from llmpsrl.llm.billing.journal import Call
from llmpsrl.runs.config.experiment import Entry, Experiment
from llmpsrl.runs.events import Abandoned, Noted, Stepped, TrialBegan, TrialEnded, TrialEvent


@dataclass
class TrialState:
    experiment: Experiment
    entry: Entry
    reference: list[float] | None = None
    """The reference agent's regret in each episode, on the same instance."""
    description: str = ""
    scene: dict[str, Any] = field(default_factory=dict)
    episode: int = 0
    belief: str = ""
    earlier_belief: str | None = None
    """The belief before the last update or edit."""
    belief_episode: int = 0
    edited: bool = False
    hypothesis: str = ""
    weights: str = ""
    """The likeliest answers, for an agent that weighs them."""
    hypothesis_episode: int | None = None
    reason: str = ""
    """The reason that the agent gave for the last step."""
    advice: list[str] = field(default_factory=list)
    exact: str = ""
    warning: str = ""
    steps: list[Stepped | Abandoned] = field(default_factory=list)
    last_step: Stepped | None = None
    visits: Counter[int] = field(default_factory=Counter)
    """By arm or by state."""
    earned: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    regret: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By episode. Empty where the task has no known optimum."""
    reward: float = 0.0
    ended: TrialEnded | None = None
    calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    _next_reason: str = ""

    def receive(self, event: TrialEvent | Call) -> None:
        match event:
            case Call():
                self.calls += 1
                self.tokens += event.reply.usage.total
                known = self.cost is not None and event.cost is not None
                self.cost = (self.cost or 0.0) + (event.cost or 0.0) if known else None
                return
            case TrialBegan():
                self.description, self.scene = event.description, event.scene
            case Noted():
                self._note(event)
            case Stepped() | Abandoned():
                self._step(event)
            case TrialEnded():
                self.ended = event
        self.episode = event.episode

    def _note(self, note: Noted) -> None:
        match note.topic:
            case "belief" | "edit":
                self.earlier_belief, self.belief = self.belief or None, note.text
                self.belief_episode = note.episode
                self.edited |= note.topic == "edit"
            case "hypothesis":
                self.hypothesis, self.hypothesis_episode = note.text, note.episode
                # An update that changes nothing is not announced.
                if self.belief_episode < note.episode - 1:
                    self.earlier_belief = self.belief
            case "weights":
                self.weights = note.text
            case "reason":
                self._next_reason = note.text
            case "advice":
                self.advice.append(note.text)
            case "exact":
                self.exact = note.text
            case "warning":
                self.warning = note.text

    def _step(self, step: Stepped | Abandoned) -> None:
        self.steps.append(step)
        self.reason, self._next_reason, self.warning = self._next_reason, "", ""
        if step.regret is not None:
            self.regret[step.episode] += step.regret
        if isinstance(step, Stepped):
            self.last_step = step
            self.reward += step.reward
            if (place := step.sketch.get("arm", step.sketch.get("to"))) is not None:
                self.visits[place] += 1
                self.earned[place] += step.reward


def reference_entry(experiment: Experiment) -> int | None:
    agents = [entry.agent for entry in experiment.entries]
    reference = experiment.traits.reference
    return agents.index(reference) if reference in agents else None
