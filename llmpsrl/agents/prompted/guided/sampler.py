"""Code lists the answers that fit the belief, the model weighs them, and code draws one."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.exact.informed import chances_of_plans
from llmpsrl.agents.prompted.guided.proposals import fitting
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.planning import draw
from llmpsrl.core.protocols import Array
from llmpsrl.families.problem import Enumerable, Hypothesis, ListsAnswers, answers_of
from llmpsrl.families.text import ExactForm
from llmpsrl.llm.weighing import Weighing

TEMPLATE = "llm-psrl-guided/sampler-weigh"
_SHOWN = 6
_TEMPERING = 0.5
"""Information is measured under the model's weights to this power, since they are too sharp."""


class Posterior(NamedTuple):
    names: Array
    weights: Array
    """From the belief."""
    model_weights: Array
    """NaN for answers that were left off a list that could not hold all."""
    rows: Array | None
    """The index of each name among the task's answers, if those are listed."""


class Luck(NamedTuple):
    """The random numbers of one episode. They are the same with and without a model.

    So with equal weights a model plays exactly as the control, even if it weighs only a sample.
    """

    uniform: Array
    seed: int

    def choice(self, count: int) -> int:
        """The control's choice among so many."""
        return int(self.uniform[0] * count)

    def subset(self, count: int, size: int) -> Array:
        """The indices of a random sample that holds the control's choice."""
        order, first = np.random.default_rng(self.seed).permutation(count), self.choice(count)
        return np.sort([first, *order[order != first][: size - 1]])

    def race(self, weights: Array) -> int:
        """A draw from the weights of a `subset`, in which the others have 0.

        Each gets an exponential time, and the least time over weight wins. The control's choice
        is a random one of them, so it can be given the least time.
        """
        runners = np.flatnonzero(weights)
        times = np.random.default_rng([self.seed, 1]).exponential(size=len(runners))
        places = [times.argmin(), runners.searchsorted(self.choice(len(weights)))]
        times[places] = times[places[::-1]]
        return int(runners[(times / weights[runners]).argmin()])


class Sampler:
    """The sampler of one trial. It keeps the weights that the model has given."""

    def __init__(self, context: PromptedContext, *, asks_model: bool) -> None:
        self._context, self._answers = context, answers_of(context.problem)
        form = context.form
        # Where the rules give each candidate's chance, only the task's own prose can add to them.
        informative = form.spelling or (form.has_own_prior and not context.stated_belief)
        self._weigh = context.weigh if asks_model and informative else None
        self._known = np.full(0 if self._answers is None else len(self._answers), np.nan)

    async def sample(self, belief: Belief) -> Hypothesis:
        form, rng = self._context.form, self._context.rng
        if belief.candidates or self._answers is not None:
            luck = self._luck()
            posterior = await self._posterior(belief, luck)
            weights = posterior.weights * np.nan_to_num(posterior.model_weights)
            self._note(posterior.names, weights)
            in_part = np.isnan(posterior.model_weights).any()
            at = luck.race(weights) if in_part else draw(weights[None], luck.uniform)[0]
            chosen = str(posterior.names[at])
            belief = replace(belief, candidates={chosen: 1.0}, ruled_out=[])
        hypothesis = form.draw(belief, rng)
        self._context.note("hypothesis", form.show_hypothesis(hypothesis))
        return hypothesis

    async def most_informative(self, belief: Belief) -> Array:
        """The actions of the episode that tells most about the answer, `(horizon, ...)`."""
        problem, luck = self._context.problem, self._luck()
        assert isinstance(problem, ListsAnswers) and problem.public is not None
        names, weights, model_weights, rows = await self._posterior(belief, luck)
        assert rows is not None
        model_weights = np.nan_to_num(model_weights, nan=float(np.nanmean(model_weights)))
        self._note(names, weights * model_weights)
        tempered = weights * (model_weights / model_weights.max()) ** _TEMPERING
        plans = _best_plans(problem.public, rows.tobytes(), tempered.tobytes())
        return np.asarray(problem.public.plans()[plans[luck.choice(len(plans))]])

    def _luck(self) -> Luck:
        return Luck(self._context.rng.random(1), int(self._context.rng.integers(2**63)))

    async def _posterior(self, belief: Belief, luck: Luck) -> Posterior:
        answers, listed = self._answers, fitting(belief)
        if answers is None:
            names = np.array(list(belief.candidates))
            kept = _best_fitting(names, belief)
            weights = np.array(list(belief.candidates.values()))[kept]
            return Posterior(names[kept], weights / weights.max(), np.ones(len(kept)), None)
        rows = np.flatnonzero(np.isin(answers, list(listed))) if listed else np.arange(0)
        if len(rows):
            weights = np.array([listed[name] for name in answers[rows].tolist()])
        else:
            rows = _best_fitting(answers, belief)
            weights = np.ones(len(rows))
        written = bool(listed and self._context.form.spelling)
        model_weights = np.ones(len(rows)) if written else await self._weighed(rows, luck)
        return Posterior(answers[rows], weights / weights.max(), model_weights, rows)

    async def _weighed(self, rows: Array, luck: Luck) -> Array:
        """The model's prior weights. The prompt holds no feedback, so they stay valid."""
        weigh, answers, form = self._weigh, self._answers, self._context.form
        if weigh is None or answers is None or len(rows) == 1:
            return np.ones(len(rows))
        if np.isnan(self._known[rows]).any():
            asked = np.arange(len(answers)) if len(answers) <= weigh.limit else rows
            if len(asked) > weigh.limit:
                asked = asked[luck.subset(len(asked), weigh.limit)]
            prompt = self._context.template(
                TEMPLATE,
                setting=form.setting.description,
                hint=form.setting.briefing.text,
                prior=form.setting.prior or "",
                spelling=form.spelling,
            )
            exact = form.exact_prior if isinstance(form, ExactForm) else None
            weights = await weigh(Weighing("sampler", prompt, answers[asked].tolist(), exact=exact))
            self._known[:] = np.nan
            self._known[asked] = weights
        return np.asarray(self._known[rows])

    def _note(self, names: Array, weights: Array) -> None:
        chances = weights / weights.sum()
        first = np.argsort(-chances, kind="stable")[:_SHOWN]
        shown = (f"{names[at]} {100 * chances[at]:.3g}%" for at in first if chances[at])
        among = f"{np.count_nonzero(chances):,} drawn from " * (not chances.all())
        self._context.note("weights", f"Likeliest of {among}{len(names):,}: {', '.join(shown)}")


def _best_fitting(names: Array, belief: Belief) -> Array:
    """The indices of the names that break the fewest constraints, apart from those ruled out.

    So a misread clue costs guesses and not the game: once nothing fits every constraint, the
    answers that break one come back.
    """
    broken = belief.constraints.broken(names) + 10_000 * np.isin(names, belief.ruled_out)
    return np.flatnonzero(broken == broken.min())


@lru_cache(maxsize=4096)
def _best_plans(problem: Enumerable, rows: bytes, weights: bytes) -> Array:
    """Trials that know the same share this work."""
    possible, prior = np.frombuffer(rows, dtype=np.intp), np.zeros(problem.hypotheses)
    prior[possible] = np.frombuffer(weights)
    table = replace(problem.table(), prior=prior)
    return np.flatnonzero(chances_of_plans(table, possible, "max-info"))
