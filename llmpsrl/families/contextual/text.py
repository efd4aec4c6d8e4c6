"""Contextual bandits as text. A hypothesis is prose, since the rule may have any form."""

from collections.abc import Iterator

from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.contextual.problem import Contextual, MeanRewards
from llmpsrl.families.open.text import ProseForm
from llmpsrl.families.text import rounded


class ContextualForm(ProseForm):
    problem: Contextual
    problem_type = Contextual
    templates = ("families/contextual", "families/open")

    def show_state(self, state: State) -> str:
        return self.say("state")(list(self._named(state.value[0])))

    def show_observation(self, step: Step) -> str:
        return self.say("observation")(self.show_action(step.action), rounded(step.reward[0], 6))

    def show_hypothesis(self, hypothesis: str | MeanRewards) -> str:
        if isinstance(hypothesis, str):
            return hypothesis
        return self.say("truth")(list(zip(self.labels, hypothesis.formulas(), strict=False)))

    def _named(self, context: Array) -> Iterator[tuple[str, str | float | None]]:
        """Each column's text or number, or None where it has none."""
        start = 0
        for column in self.problem.named_columns:
            part = context[start : start + column.width]
            start += column.width
            if column.levels:
                yield column.name, column.levels[part.argmax()] if part.any() else column.otherwise
            else:
                yield column.name, None if part[1:].any() else rounded(part[0], 12)
