"""Draw a token from those that the grammar allows, with temperature and nucleus sampling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_p: float = 1.0

    def overridden_by(self, settings: Any) -> "Sampling":
        """`settings` is a `ModelSettings`, or a model's generation config from transformers."""
        return Sampling(
            self.temperature if settings.temperature is None else settings.temperature,
            self.top_p if settings.top_p is None else settings.top_p,
        )

    def draw(self, logits: NDArray[np.float32], generator: np.random.Generator) -> int:
        """An index into `logits`, which is `(allowed tokens,)`."""
        if self.temperature == 0:
            return int(logits.argmax())
        with np.errstate(over="ignore"):
            weights = np.exp((logits - logits.max()).astype(np.float64) / self.temperature)
        # The Gumbel-max trick, with exponentials. Each token has a separate draw, so a rounding
        # error in the logits changes the result only in a near tie.
        noise = generator.standard_exponential(len(weights))
        candidates = self._nucleus(weights / weights.sum())
        return int(candidates[(weights[candidates] / noise[candidates]).argmax()])

    def _nucleus(self, chances: NDArray[np.float64]) -> NDArray[np.intp]:
        """The fewest tokens whose chances add up to `top_p`."""
        # Tokens below this hold less than 1 - top_p between them, so they need no sorting.
        likely = np.flatnonzero(chances >= (1 - self.top_p) / len(chances))
        if self.top_p == 1:
            return likely
        ranked = likely[np.argsort(-chances[likely], kind="stable")]
        return ranked[: np.searchsorted(chances[ranked].cumsum(), self.top_p) + 1]
