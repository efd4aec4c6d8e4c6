"""TabICL v2 (Qu et al.), the predictor of the PFN-TS paper. It needs the extra `tabicl`."""

import contextlib
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from llmpsrl.core.errors import BadInput, missing_extra
from llmpsrl.core.protocols import Array
from llmpsrl.pfn.predictor import Shape

_ONE_SD = (0.158655, 0.841345)


@cache
def load_regressor(weights: Path | None) -> Any:
    """A regressor class whose instances share one model. TabICL's class reloads it at every fit."""
    try:
        from tabicl import TabICLRegressor
    except ImportError:
        raise missing_extra("predictor=tabicl", "tabicl") from None
    if weights and not weights.is_file():
        raise BadInput(f"There is no file {weights}. Give weights= a TabICL regression checkpoint.")
    loader = TabICLRegressor(model_path=weights)
    try:
        # It announces a download on standard output, which --json needs for itself.
        with contextlib.redirect_stdout(sys.stderr):
            loader._load_model()
    except Exception as error:  # The hub, torch and TabICL each raise their own kinds.
        source = weights or "the Hugging Face hub"
        raise BadInput(
            f"TabICL's weights cannot be loaded from {source} ({type(error).__name__}). "
            "Give weights= the path of its regression checkpoint."
        ) from None
    if loader.model_.max_classes:
        raise BadInput(f"{weights} is a TabICL classifier. Give its regression checkpoint.")

    class SharedModelRegressor(TabICLRegressor):  # type: ignore[misc]
        def _load_model(self) -> None:
            self.model_ = loader.model_

    return SharedModelRegressor


class TabICLPredictor:
    def __init__(self, shape: Shape, weights: Path | None) -> None:
        self._binary, self._regressor = shape.binary, load_regressor(weights)
        self._fits: dict[int, tuple[Any, bool]] = {}

    def encode(self, slots: Array, x: Array, y: Array) -> None:
        for slot, rows, outcomes in zip(slots.tolist(), x, y, strict=True):
            # TabICL drops constant columns and needs one, so it gets one that says nothing.
            blank = not np.ptp(rows, axis=0).any()
            table = np.random.default_rng(0).normal(size=(len(rows), 1)) if blank else rows
            # One member: the cache of each takes about 50 MB for a thousand rows.
            regressor = self._regressor(n_estimators=1, kv_cache=True)
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                self._fits[slot] = regressor.fit(table, outcomes), blank

    def means(self, slots: Array, x: Array) -> Array:
        return self.forecast(slots, x)[0]

    def forecast(self, slots: Array, x: Array) -> tuple[Array, Array]:
        means, spreads = np.empty((2, *x.shape[:2]))
        for index, slot in enumerate(slots.tolist()):
            regressor, blank = self._fits[slot]
            queries = np.zeros((x.shape[1], 1)) if blank else x[index]
            # Its own variance shifts with the mean of y, so the spread comes from quantiles.
            found = regressor.predict(queries, ["mean", "quantiles"], list(_ONE_SD))
            means[index], spreads[index] = found["mean"], np.ptp(found["quantiles"], axis=1) / 2
        return (means.clip(0, 1) if self._binary else means), spreads
