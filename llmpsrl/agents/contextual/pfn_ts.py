"""PFN-TS (Tan et al., arXiv:2605.10137): Thompson sampling over a prior-data fitted network."""

from collections.abc import Callable, Sequence

import numpy as np

from llmpsrl.agents.contextual.encodings import Encoding, History
from llmpsrl.agents.exact.simple import Fixed
from llmpsrl.bayes.planning import best
from llmpsrl.core.protocols import Array, State, Step

_CLEAR_LEAD = 2
"""In standard errors."""


class PFNTS(Fixed):
    """Of two encodings, a trial follows the second only while its forecasts are clearly better."""

    def __init__(
        self,
        log: History,
        encodings: Sequence[Encoding],
        rng: np.random.Generator,
        *,
        binary: bool,
        greedy: bool,
    ) -> None:
        super().__init__(self._choose)
        self._log, self._encodings, self._rng = log, encodings, rng
        self._binary, self._greedy = binary, greedy
        self._trial = np.arange(log.trials)
        self._lead, self._lead_variance = np.zeros((2, log.trials))

    def _choose(self, state: State) -> Array:
        contexts = self._contexts(state)
        leader = self._lead > _CLEAR_LEAD * np.sqrt(self._lead_variance)
        draws = np.empty((self._log.trials, self._log.arms))
        for number, encoding in enumerate(self._encodings):
            if len(trials := self._trial[leader == number]):
                draws[trials] = self._draw(encoding, trials, contexts[trials])
        return best(draws, self._rng)

    def _draw(self, encoding: Encoding, trials: Array, contexts: Array) -> Array:
        """A mean reward for each arm, `(trials, arms)`. An unknown one is infinite."""
        histories, queries = encoding.every_arm(trials, contexts)
        prefixes, draws = encoding.prefixes, np.full(queries.shape[:2], np.inf)
        ready = prefixes.ready(histories)
        if ready.any() and self._greedy:
            draws[ready] = prefixes.means(histories[ready], queries[ready])
        elif ready.any():
            mean, variance = prefixes.posterior(
                histories[ready], queries[ready], binary=self._binary
            )
            if not variance.all():
                owners = trials.repeat(len(histories) // len(trials))[ready]
                variance = self._never_sure(variance, owners, prefixes.lengths[histories[ready]])
            noise = np.where(np.isinf(variance), 1, self._rng.standard_normal(mean.shape))
            draws[ready] = mean + np.sqrt(variance) * noise
        return draws.reshape(len(trials), -1)

    def _never_sure(self, variance: Array, trials: Array, rows: Array) -> Array:
        """Equal rewards so far, such as no sales yet, are taken to vary as the other arms' do."""
        pooled = self._log.reward_variance()[trials] / rows
        return np.where(variance > 0, variance, pooled[:, None])

    async def observe(self, step: Step) -> None:
        contexts = self._contexts(step.state)
        places = [each.locate(self._trial, step.action, contexts) for each in self._encodings]
        if len(self._encodings) > 1:
            self._score(places, step.reward)
        self._log.add(contexts, step.action, step.reward)
        for encoding, (histories, _) in zip(self._encodings, places, strict=True):
            encoding.prefixes.lengths[histories] += 1

    def _score(self, places: Sequence[tuple[Array, Array]], rewards: Array) -> None:
        """Compare the encodings' CRPS, on a reward that they have not seen."""
        caches = [encoding.prefixes for encoding in self._encodings]
        pairs = list(zip(caches, places, strict=True))
        scored = np.all([cache.ready(histories) for cache, (histories, _) in pairs], axis=0)
        if not scored.any():
            return
        score: Callable[..., Array] = brier if self._binary else normal_crps
        forecasts = [cache.forecast(at[scored], rows[scored, None]) for cache, (at, rows) in pairs]
        first, second = (score(rewards[scored] - mean[:, 0], sd[:, 0]) for mean, sd in forecasts)
        # Later rounds count for more: with few rows, pooling always forecasts better.
        gain = self._log.rounds * (first - second)
        self._lead[scored] += gain
        self._lead_variance[scored] += gain**2

    def _contexts(self, state: State) -> Array:
        """A bandit without contexts has rows with no features."""
        return state.value if state.value.ndim == 2 else np.empty((len(state.value), 0))


def brier(error: Array, sd: Array) -> Array:
    """The CRPS of a forecast of 0 or 1."""
    return error**2


def normal_crps(error: Array, sd: Array) -> Array:
    from scipy.special import erf

    z = error / np.maximum(sd, 1e-9 * abs(error) + 1e-300)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    crps: Array = error * erf(z / np.sqrt(2)) + sd * (2 * density - 1 / np.sqrt(np.pi))
    return crps
