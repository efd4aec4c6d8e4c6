"""Run a transformers decoder on the new tokens of many calls, laid end to end with no padding.

Every layer but attention treats tokens alike, so only attention has to know whose they are.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from llmpsrl.llm.local.calls import Checkpoint
from llmpsrl.llm.local.memory import KeyValueCache
from llmpsrl.llm.model import ProviderStopped

_ATTENTION = "llmpsrl_packed"
_LAYER_TYPES = {"full_attention", "sliding_attention"}


class Feed(NamedTuple):
    """One call's share of a step."""

    memory: KeyValueCache
    tokens: list[int]
    wants_logits: bool
    visible: Tensor | None = None
    """`(tokens, memory and tokens)`: what each token sees. Left out, all that comes before it."""


@dataclass
class _Step:
    source: str
    feeds: list[Feed]
    checkpoint: Checkpoint
    layer: int = 0
    windowed: bool = False
    """Whether any layer has told `_attend` of a sliding window."""


class Decoder:
    def __init__(self, source: str, model: Any) -> None:
        transformers.AttentionInterface.register(_ATTENTION, _attend)
        model.set_attn_implementation(_ATTENTION)
        config = model.config.get_text_config()
        self.source = source
        self.device: torch.device = model.device
        self.vocabulary_size: int = config.vocab_size
        self.context = _context_of(config)
        self._model = model
        self._depth: int = config.num_hidden_layers
        self._windowed = _has_window(config, self.context)
        # One token shows whether every layer really goes through `_attend`.
        self.read([Feed(KeyValueCache(), [0], wants_logits=True)], lambda: None)

    @torch.inference_mode()
    def read(self, feeds: list[Feed], checkpoint: Checkpoint) -> NDArray[np.float32]:
        """Add each feed's tokens to its memory. Returns `(feeds that want logits, vocabulary)`."""
        tokens = [token for feed in feeds for token in feed.tokens]
        positions = [feed.memory.length + i for feed in feeds for i in range(len(feed.tokens))]
        ends = accumulate(len(feed.tokens) for feed in feeds)
        wanted = [end - 1 for end, feed in zip(ends, feeds, strict=True) if feed.wants_logits]
        step = _Step(self.source, feeds, checkpoint)
        output = self._model(
            input_ids=torch.tensor([tokens], device=self.device),
            position_ids=torch.tensor([positions], device=self.device),
            # oneDNN cannot multiply by no rows.
            logits_to_keep=torch.tensor(wanted or [0], device=self.device),
            use_cache=False,
            packed_step=step,
        )
        if step.layer != self._depth:
            raise _unsupported(self.source, "layers that are not attention")
        if self._windowed and not step.windowed:
            raise _unsupported(self.source, "a sliding window that is only in its attention mask")
        for feed in feeds:
            feed.memory.length += len(feed.tokens)
        logits: NDArray[np.float32] = output.logits[0, : len(wanted)].float().cpu().numpy()
        return logits

    @torch.inference_mode()
    def read_tree(
        self, memory: KeyValueCache, tokens: list[int], parents: list[int], checkpoint: Checkpoint
    ) -> Tensor:
        """The logits after each token, if it follows the memory and its own ancestors.

        The first token is the root, and a parent comes before its children. Nothing is kept.
        """
        ancestry = np.eye(len(tokens), dtype=bool)
        for node, parent in enumerate(parents[1:], 1):
            ancestry[node] |= ancestry[parent]
        seen = np.pad(ancestry, ((0, 0), (memory.length, 0)), constant_values=True)
        visible = torch.tensor(seen, device=self.device)
        output = self._model(
            input_ids=torch.tensor([tokens], device=self.device),
            position_ids=visible.sum(dim=1)[None] - 1,
            use_cache=False,
            packed_step=_Step(self.source, [Feed(memory, tokens, True, visible)], checkpoint),
        )
        logits: Tensor = output.logits[0].float()
        return logits


def check_architecture(source: str, config: Any) -> None:
    """Refuse a model that keeps any state but the keys and values of causal attention."""
    decoders = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if config.is_encoder_decoder or type(config) not in decoders:
        raise _unsupported(source, f"the architecture '{config.model_type}', not a plain decoder")
    if getattr(config, "quantization_config", None):
        raise _unsupported(source, "quantised weights")
    decoder: Any = decoders[type(config)]
    layer_types = getattr(config.get_text_config(), "layer_types", None) or ()
    if not _LAYER_TYPES.issuperset(layer_types):
        raise _unsupported(source, "layers other than full or sliding-window attention")
    if not decoder.is_backend_compatible():
        raise _unsupported(source, f"attention code of its own ({config.model_type})")


def _unsupported(source: str, feature: str) -> ProviderStopped:
    return ProviderStopped(
        f"hf:{source} has {feature}, which hf: cannot run. Use another model, "
        "or serve this one with Ollama or vLLM and name it with ollama: or vllm:."
    )


def _has_window(config: Any, context: int) -> bool:
    """Whether some layer sees less than the whole context."""
    # A config file can hold keys that its architecture ignores.
    window = hasattr(type(config), "sliding_window") and config.sliding_window
    layer_types = getattr(config, "layer_types", None) or _LAYER_TYPES
    return bool(window) and window < context and "sliding_attention" in layer_types


def _context_of(config: Any) -> int:
    rope = getattr(config, "rope_parameters", None) or {}
    # LongRoPE switches frequencies for a whole batch once any position passes this length.
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return int(config.max_position_embeddings)


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packed_step: _Step,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Takes `(1, heads, tokens, head_size)`, and returns `(1, tokens, heads, head_size)`."""
    step = packed_step
    step.checkpoint()
    extras = (attention_mask, options.get("softcap"), options.get("s_aux"))
    if key.shape != value.shape or any(extra is not None for extra in extras):
        raise _unsupported(step.source, "latent, biased, soft-capped or sink attention")
    lengths = [len(feed.tokens) for feed in step.feeds]
    queries = query.split(lengths, dim=2)
    states = torch.cat([key, value]).split(lengths, dim=2)
    outputs = [
        _attend_one(
            feed_query, feed.memory.extend(step.layer, new), feed.visible, scaling, sliding_window
        )
        for feed, feed_query, new in zip(step.feeds, queries, states, strict=True)
    ]
    step.layer += 1
    step.windowed |= sliding_window is not None
    return torch.cat(outputs, dim=1), None


def _attend_one(
    query: Tensor, states: Tensor, visible: Tensor | None, scale: float | None, window: int | None
) -> Tensor:
    _, heads, new, head_size = query.shape
    if window is not None and visible is None:
        states = states[:, :, -(window + new - 1) :]
    _, key_heads, total, _ = states.shape
    if visible is None and new > 1:
        visible = torch.ones(new, total, dtype=torch.bool, device=query.device).tril_(total - new)
    if visible is not None:
        if window is not None:
            visible = visible & (visible.flip(1).cumsum(1).flip(1) <= window)
        visible = visible.repeat(heads // key_heads, 1)
    # Heads that share keys are stacked as rows, so that the keys are read once and not copied.
    stacked = query.reshape(1, key_heads, -1, head_size)
    rows = stacked.shape[2]
    if rows == 1:
        # On a CPU, torch takes twice as long over one row as over two.
        stacked = stacked.repeat(1, 1, 2, 1)
    output = scaled_dot_product_attention(stacked, states[:1], states[1:], visible, scale=scale)
    return output[:, :, :rows].reshape(1, heads, new, head_size).transpose(1, 2)
