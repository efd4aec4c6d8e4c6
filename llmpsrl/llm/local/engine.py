"""Continuous batching: each step writes a token of every reply, and reads prompts with the rest.

Calls join and leave between steps, as in Orca (Yu et al., 2022).
"""

import json
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from llmpsrl.llm.local.calls import Cancelled, Checkpoint, QueuedCall
from llmpsrl.llm.local.chat import Chat
from llmpsrl.llm.local.memory import KeyValueCache, PrefixCache, shared_length
from llmpsrl.llm.local.network import Decoder, Feed
from llmpsrl.llm.local.sampling import Sampling
from llmpsrl.llm.local.scoring import score_replies
from llmpsrl.llm.model import Ending, ProviderStopped, Reply, Request, Usage
from llmpsrl.llm.replies import is_looping

DEFAULT_BATCH = 32
_CPU_STEP_TOKENS = 256
_GPU_STEP_TOKENS = 2048
_LEAST_SHARED_TOKENS = 8
"""A call waits a step for another call's prefix if that saves reading this many tokens."""
_STEPS_BETWEEN_LOOP_CHECKS = 16


class PartialReply:
    """One reply as it is written: its tokens, its grammar and its random generator."""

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
        self._room = request.room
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


@dataclass(eq=False)
class _Slot:
    call: QueuedCall
    draft: PartialReply
    memory: KeyValueCache
    cache_read: int
    in_prompt: bool = True

    @property
    def unread(self) -> list[int]:
        return self.draft.tokens[self.memory.length :]


class Engine:
    """Runs one model on a batch of calls. Only one thread may use it."""

    def __init__(
        self,
        network: Decoder,
        chat: Chat,
        prefixes: PrefixCache,
        sampling: Sampling,
        checkpoint: Checkpoint,
    ) -> None:
        self.network = network
        self._chat = chat
        self._prefixes = prefixes
        self._sampling = sampling
        self._checkpoint = checkpoint
        self._step_tokens = _CPU_STEP_TOKENS if network.device.type == "cpu" else _GPU_STEP_TOKENS
        self._waiting: dict[QueuedCall, PartialReply] = {}
        self._running: dict[QueuedCall, _Slot] = {}

    @torch.inference_mode()
    def step(self, calls: list[QueuedCall]) -> None:
        """Advance the unanswered `calls` by one step. Any other call gives up its slot."""
        if scoring := next((call for call in calls if call.request.scoring), None):
            self._score(scoring)
            return
        self._waiting = {call: self._waiting[call] for call in calls if call in self._waiting}
        self._running = {call: self._running[call] for call in calls if call in self._running}
        self._admit(calls)
        plan = self._plan()
        if not plan:
            return
        logits = self.network.read(list(plan.values()), self._checkpoint)
        caught_up = [slot for slot, feed in plan.items() if feed.wants_logits]
        for slot, row in zip(caught_up, logits, strict=True):
            self._advance(slot, row)

    def forget(self) -> None:
        """Free everything but the weights."""
        self._waiting.clear()
        self._running.clear()
        self._prefixes.clear()

    def _score(self, call: QueuedCall) -> None:
        def checkpoint() -> None:
            if call.reply.done():
                raise Cancelled

        request, network = call.request, self.network
        assert request.scoring is not None
        prompt = self._chat.encode([message for message in request.messages if message.text])
        replies = self._chat.encode_replies(request.scoring.replies())
        if len(prompt) + max(map(len, replies)) > network.context:
            limit = f"hf:{network.source} can read {network.context:,} tokens"
            call.fail(ProviderStopped(f"{limit}, and the prompt has {len(prompt):,}."))
            return
        scores, read = score_replies(network, prompt, replies, self._step_tokens, checkpoint)
        call.answer(Reply(json.dumps(scores.round(6).tolist()), Usage(read), network.source))

    def _admit(self, calls: list[QueuedCall]) -> None:
        """Give slots to calls, oldest first, while the next step has room to read them."""
        room = self._step_tokens - sum(len(slot.unread) for slot in self._running.values())
        for call in calls:
            if call in self._running:
                continue
            batch = min(other.settings.batch or DEFAULT_BATCH for other in (call, *self._running))
            if len(self._running) >= batch or room <= 0:
                return
            draft = self._waiting.pop(call, None) or self._begin(call)
            if draft is None:
                continue
            if self._prefix_is_coming(draft):
                self._waiting[call] = draft
                continue
            # The last token is always read, since its logits are not cached.
            parts = self._prefixes.find(draft.tokens[:-1])
            memory = KeyValueCache(parts, len(draft.tokens))
            slot = _Slot(call, draft, memory, min(memory.length, draft.prompt_length))
            self._running[call] = slot
            room -= len(slot.unread)

    def _begin(self, call: QueuedCall) -> PartialReply | None:
        """The call's draft, or None if the call is settled without running the model."""
        network, sampling = self.network, self._sampling.overridden_by(call.settings)
        try:
            draft = PartialReply(
                network.source, call.request, self._chat, sampling, network.context
            )
        except ProviderStopped as error:
            call.fail(error)
            return None
        if draft.ending:
            call.answer(draft.reply(cache_read=0))
            return None
        return draft

    def _prefix_is_coming(self, draft: PartialReply) -> bool:
        worthwhile = self._prefixes.known_length(draft.tokens) + _LEAST_SHARED_TOKENS
        return any(
            shared_length(slot.draft.tokens, draft.tokens) >= worthwhile
            for slot in self._running.values()
            if slot.in_prompt
        )

    def _advance(self, slot: _Slot, logits: NDArray[np.float32]) -> None:
        try:
            slot.draft.advance(logits)
        except ProviderStopped as error:
            slot.call.fail(error)
            return
        # Cache the prompt at once for the rest of the batch, and the reply for the next turn.
        if slot.in_prompt or slot.draft.ending:
            self._prefixes.add(slot.draft.tokens[: slot.memory.length], slot.memory.states)
        slot.in_prompt = False
        if slot.draft.ending:
            slot.call.answer(slot.draft.reply(slot.cache_read))

    def _plan(self) -> dict[_Slot, Feed]:
        """Replies under way go first. Prompts share what is left of the step, oldest first."""
        plan = {}
        room = self._step_tokens
        for slot in sorted(self._running.values(), key=lambda slot: slot.in_prompt):
            unread = slot.unread
            tokens = unread[: max(room, 1)]
            plan[slot] = Feed(slot.memory, tokens, wants_logits=len(tokens) == len(unread))
            room -= len(tokens)
        return plan
