"""Start no more trials at once than the remaining budget should finish."""

from collections import Counter, defaultdict

from llmpsrl.llm.budget import Budget, Spend
from llmpsrl.llm.journal import Call
from llmpsrl.llm.model import Usage
from llmpsrl.runs.backends import meter_of
from llmpsrl.runs.experiment import Experiment

_GUESSED_CALL = Usage(input=1000, output=500)


class Admission:
    def __init__(self, experiment: Experiment, budget: Budget) -> None:
        self._entries, self._budget = experiment.entries, budget
        # The guess counts as one call, so measurements soon outweigh it.
        self._spent: dict[int, Spend] = defaultdict(Spend)
        for index, entry in enumerate(experiment.entries):
            models = [*entry.roles.values(), *experiment.world.values()]
            for model in models:
                self._spent[index] += meter_of(model).expected(_GUESSED_CALL) * (1 / len(models))
        self._calls = Counter(range(len(experiment.entries)))
        self._calls_left: dict[tuple[int, int], int] = {}

    def is_capped(self, entry: int) -> bool:
        return bool(self._spent[entry])

    def admit(self, entry: int, trial: int) -> bool:
        """One trial may always run, so that a cap is used up and not merely approached."""
        if not self.is_capped(entry):
            return True
        owed = Counter({entry: self._entries[entry].calls})
        for (running, _), calls in self._calls_left.items():
            owed[running] += calls
        expected = sum((self._spent[e] * (n / self._calls[e]) for e, n in owed.items()), Spend())
        if self._calls_left and not self._budget.covers(expected):
            return False
        self._calls_left[entry, trial] = self._entries[entry].calls
        return True

    def answered(self, call: Call) -> None:
        entry, trial = call.place[:2]
        if (entry, trial) in self._calls_left:
            self._spent[entry] += meter_of(call.model).spend(call.cost, call.reply.usage.total)
            self._calls[entry] += 1
            self._calls_left[entry, trial] = max(1, self._calls_left[entry, trial] - 1)

    def ended(self, entry: int, trial: int) -> None:
        self._calls_left.pop((entry, trial), None)
