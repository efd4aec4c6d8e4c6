"""Score each list of replies once in a run. The result is deterministic, so trials share it."""

import asyncio
import hashlib
import json
from collections import defaultdict
from functools import lru_cache

import numpy as np

from llmpsrl.core.errors import Stopped
from llmpsrl.core.protocols import Array
from llmpsrl.llm.model import OPTION, Model, Reply, Request, Usage
from llmpsrl.runs.store.writer import RunWriter

_SHOWN = 10


class SharedScores:
    """A `Model` that stores all the scores in the run, and replies with the highest few.

    The first trial to ask is billed for the tokens. Requests for text pass through.
    """

    def __init__(self, model: Model, name: str, store: RunWriter) -> None:
        self._model, self._name, self._store = model, name, store
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._stored = lru_cache(maxsize=256)(self._read)

    async def complete(self, request: Request) -> Reply:
        if request.scoring is None:
            return await self._model.complete(request)
        key, usage = self._key(request), Usage()
        async with self._turns[key]:
            if not self._store.has_meta(key):
                reply = await self._model.complete(request)
                self._store.set_meta(key, [reply.served_model, json.loads(reply.text)])
                usage = reply.usage
        pattern, options, endings = request.scoring
        scores = self.scores(request)
        shown = scores[:, 0] - scores[:, 1:].sum(axis=1)
        highest = {options[at]: round(shown[at], 2) for at in np.argsort(-shown)[:_SHOWN]}
        summary = {
            "scored": [pattern.replace(OPTION, "…") + ending for ending in endings],
            "options": len(options),
            "highest log-odds" if endings[1:] else "highest log-probabilities": highest,
        }
        return Reply(json.dumps(summary, ensure_ascii=False), usage, self._stored(key)[0])

    def scores(self, request: Request) -> Array:
        """`(options, endings)`, once the request has been answered."""
        assert request.scoring is not None
        return self._stored(self._key(request))[1].reshape(len(request.scoring.options), -1)

    def _read(self, key: str) -> tuple[str, Array]:
        if (stored := self._store.meta(key)) is None:
            raise Stopped("A trial weighs other options than it did. Use --restart-unfinished.")
        return stored[0], np.array(stored[1])

    def _key(self, request: Request) -> str:
        assert request.scoring is not None
        pattern, options, endings = request.scoring
        parts = "\0".join([self._name, request.messages[-1].text, pattern, *endings, *options])
        return f"scores {hashlib.sha256(parts.encode(errors='replace')).hexdigest()[:16]}"
