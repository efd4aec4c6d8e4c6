"""Keep Python's garbage collector from holding up a key press.

Textual makes many small objects, and a full collection of them takes longer than a frame.
"""

import asyncio
import gc

_THRESHOLDS = (20_000, 1, 10)


class Collector:
    def __init__(self) -> None:
        self._usual = gc.get_threshold()

    def start(self) -> None:
        gc.set_threshold(*_THRESHOLDS)

    def spare_imports(self) -> None:
        """What exists now is never walked again."""
        gc.freeze()

    def hold_off(self, seconds: float) -> None:
        if gc.isenabled():
            gc.disable()
            asyncio.get_running_loop().call_later(seconds, gc.enable)

    def stop(self) -> None:
        gc.set_threshold(*self._usual)
        gc.unfreeze()
        gc.enable()
