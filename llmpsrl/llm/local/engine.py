"""Continuous batching: each step writes a token of every reply, and reads prompts with the rest.

Calls join and leave between steps, as in Orca (Yu et al., 2022).
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from llmpsrl.llm.local.calls import Checkpoint, QueuedCall
from llmpsrl.llm.local.chat import Chat
from llmpsrl.llm.local.memory import KeyValueCache
from llmpsrl.llm.local.network import Decoder, Feed
from llmpsrl.llm.local.partial_reply import PartialReply
from llmpsrl.llm.local.prefixes import PrefixCache, shared_length
from llmpsrl.llm.local.sampling import Sampling
from llmpsrl.llm.model import ProviderStopped

DEFAULT_BATCH = 32
_CPU_STEP_TOKENS = 256
_GPU_STEP_TOKENS = 2048
_WORTH_WAITING_FOR = 8
"""A call waits a step for a batch-mate's prefix if that saves reading this many tokens."""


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
    """Used by one thread only."""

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
        """Take the unanswered `calls` one step on. Any other call gives up its slot."""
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
        worthwhile = self._prefixes.known_length(draft.tokens) + _WORTH_WAITING_FOR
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
        # The prompt is kept at once for batch-mates, and the reply for the trial's next turn.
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
