"""One reply as it is written: its tokens, its grammar and its own source of randomness."""

import numpy as np
from numpy.typing import NDArray

from llmpsrl.llm.local.chat import Chat
from llmpsrl.llm.local.sampling import Sampling
from llmpsrl.llm.model import Ending, ProviderStopped, Reply, Request, Usage
from llmpsrl.llm.replies import is_looping

_STEPS_BETWEEN_LOOP_CHECKS = 16


class PartialReply:
    def __init__(
        self, source: str, request: Request, chat: Chat, sampling: Sampling, context: int
    ) -> None:
        self._source = source
        self._chat = chat
        self._sampling = sampling
        self._generator = np.random.default_rng(request.seed)
        self._grammar = chat.grammar(request.schema)
        self.tokens = chat.encode(request.messages)
        """The prompt, then the reply so far."""
        self.prompt_length = len(self.tokens)
        if self.prompt_length >= context:
            raise ProviderStopped(
                f"A prompt of {self.prompt_length:,} tokens does not fit in the {context:,} that "
                f"hf:{source} can read. Shorten the prompt, or use a model with a longer context."
            )
        self._limit = min(self.prompt_length + request.max_tokens, context)
        self._room: int = request.values.get("_room", 0)
        self._steps = 0
        self._add_forced_tokens()

    @property
    def ending(self) -> Ending | None:
        if self._grammar.is_stopped():
            return "complete"
        return "cut-off" if len(self.tokens) >= self._limit else None

    def advance(self, logits: NDArray[np.float32]) -> None:
        """Add a token drawn from `logits`, `(vocabulary,)`, and any that must follow it."""
        mask = np.frombuffer(self._grammar.compute_logit_bias(), np.uint8)
        self._chat.check(self._grammar)
        allowed = np.flatnonzero(mask[: len(logits)] != 0)
        choices = logits[allowed]
        if not np.isfinite(choices.max()):
            raise ProviderStopped(
                f"hf:{self._source} computed numbers that are not finite. Set dtype=float32."
            )
        self._add([int(allowed[self._sampling.draw(choices, self._generator)])])
        self._add_forced_tokens()
        self._steps += 1
        if self._steps % _STEPS_BETWEEN_LOOP_CHECKS == 0 and is_looping(self._text(), self._room):
            self._limit = len(self.tokens)

    def reply(self, cache_read: int) -> Reply:
        assert self.ending is not None
        written = len(self.tokens) - self.prompt_length
        usage = Usage(input=self.prompt_length, output=written, cache_read=cache_read)
        return Reply(self._text(), usage, self._source, self.ending)

    def _text(self) -> str:
        return self._chat.decode(self.tokens[self.prompt_length :])

    def _add_forced_tokens(self) -> None:
        if self.ending is None:
            self._add(self._grammar.compute_ff_tokens()[: self._limit - len(self.tokens)])

    def _add(self, tokens: list[int]) -> None:
        self._grammar.consume_tokens(tokens)
        self._chat.check(self._grammar)
        self.tokens += tokens
