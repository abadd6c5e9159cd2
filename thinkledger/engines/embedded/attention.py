"""Attention over the shared cache, plugged into transformers' own models."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import transformers

from thinkledger.engines.embedded.forward_passes import ForwardPass, RowSpan
from thinkledger.engines.embedded.layout import arrange

if TYPE_CHECKING:
    from thinkledger.engines.embedded.cpu_attention import SingleRows

IMPLEMENTATION = "thinkledger_tree"
ARGUMENT = "tree_attention"

FAMILIES = frozenset(
    """cohere2 exaone4 gemma gemma2 gemma3_text glm4 gpt2 gpt_neox granite llama ministral mistral mixtral
    olmo2 olmo3 phi phi3 qwen2 qwen3 qwen3_moe smollm3 starcoder2""".split()  # noqa: SIM905
)
"""Model types in which tokens affect each other only through this attention function. A test compares each
with `generate`.
"""

# What is gathered at once should stay in a processor's cache; a GPU prefers few, large kernels.
_BLOCK_BYTES_CPU, _BLOCK_BYTES_GPU = 2**22, 2**29
_LEAST_LOOP_BYTES = 2**27
"""The compiled CPU loops are used only for a step that reads at least this much of the cache. Compiling them
takes seconds, which a smaller step would not win back.
"""


def slot_shape(config: Any) -> tuple[int, int, int]:
    """The shape of one token's cache entry in one layer: [2 (key and value), heads, width]."""
    n_heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return 2, n_heads, width


class TreeAttention:
    """The attention of one step, in every layer."""

    def __init__(self, step: ForwardPass, cache: torch.Tensor) -> None:
        """`cache` is [layers, slots, *slot_shape]."""
        self._cache, self._spans = cache, step.spans
        self._new_slots = torch.as_tensor(list(step.row_of_slot), device=cache.device)

    def __call__(
        self,
        layer: int,
        query: torch.Tensor,
        key_value: torch.Tensor,
        scale: float,
        window: int | None,
        softcap: float | None,
    ) -> torch.Tensor:
        """`query` and the result are [rows, heads, width]; `key_value` is [rows, *slot_shape]."""
        cache = self._cache[layer]
        cache.index_copy_(0, self._new_slots, key_value.to(cache.dtype))
        attended = cache.new_empty(query.shape)
        single_rows, blocks = (None, self._all_blocks) if window or softcap else self._divided
        if single_rows:
            attended.index_copy_(0, single_rows.rows, single_rows.attend(cache, query, scale))
        if blocks:
            attended.index_copy_(0, blocks.rows, blocks.attend(cache, query, scale, window, softcap))
        return attended

    @cached_property
    def _all_blocks(self) -> "_Blocks":
        return _Blocks(self._spans, self._cache)

    @cached_property
    def _divided(self) -> "tuple[SingleRows | None, _Blocks | None]":
        single = [span for span in self._spans if len(span.rows) == 1]
        n_bytes = sum(len(span.path) for span in single) * self._cache[:, 0].nbytes
        if self._cache.is_cpu and n_bytes >= _LEAST_LOOP_BYTES:
            from thinkledger.engines.embedded.cpu_attention import SingleRows

            if SingleRows.can_read(self._cache):
                longer = [span for span in self._spans if len(span.rows) > 1]
                return SingleRows(single), _Blocks(longer, self._cache) if longer else None
        return None, self._all_blocks


class _Blocks:
    """Spans whose keys are gathered into dense blocks, for torch's own attention."""

    def __init__(self, spans: Sequence[RowSpan], cache: torch.Tensor) -> None:
        self._cache = cache
        block_bytes = _BLOCK_BYTES_CPU if cache.is_cpu else _BLOCK_BYTES_GPU
        self._blocks = list(arrange(spans, block_bytes // cache[0, 0].nbytes))
        self.rows = self._tensor(np.concatenate([block.rows.ravel() for block in self._blocks]))
        self._slots = [self._tensor(block.slots.ravel()) for block in self._blocks]
        # One buffer for all blocks and layers: fresh memory for each would cost more than the copy.
        buffer = cache.new_empty(max(map(len, self._slots)), *cache.shape[2:])
        self._gathered = [buffer[: len(slots)] for slots in self._slots]
        self._masks: dict[int | None, list[torch.Tensor]] = {}

    def attend(
        self,
        cache: torch.Tensor,
        query: torch.Tensor,
        scale: float,
        window: int | None,
        softcap: float | None,
    ) -> torch.Tensor:
        """`cache` is one layer's. The result is [these rows, heads, width]."""
        n_heads, width = cache.shape[2:]
        n_groups = query.shape[1] // n_heads
        if window not in self._masks:
            self._masks[window] = [self._mask(block.distances, window, n_groups) for block in self._blocks]
        # The query heads that share a key head become more rows of it, so no key is repeated.
        grouped = query.index_select(0, self.rows).to(cache.dtype).unflatten(1, (n_heads, n_groups))
        parts = grouped.transpose(0, 1).flatten(1, 2).split([b.rows.size * n_groups for b in self._blocks], 1)
        results = []
        masks = self._masks[window]
        for part, slots, gathered, mask in zip(parts, self._slots, self._gathered, masks, strict=True):
            torch.index_select(cache, 0, slots, out=gathered)
            keys, values = gathered.unflatten(0, (mask.shape[0], -1)).permute(2, 0, 3, 1, 4).unbind()
            queries = part.view(n_heads, mask.shape[0], -1, width).transpose(0, 1)
            attended = _attend(queries, keys, values, mask, scale, softcap)
            results.append(attended.transpose(1, 2).flatten(0, 1))
        return torch.cat(results).unflatten(0, (-1, n_groups)).transpose(1, 2).flatten(1, 2)

    def _mask(self, distances: Any, window: int | None, n_groups: int) -> torch.Tensor:
        hidden = self._tensor((distances < 0) | (distances >= window) if window else distances < 0)
        mask = self._cache.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
        return (mask.repeat_interleave(n_groups, 1) if mask.shape[1] > 1 else mask)[:, None]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self._cache.device)


def _attend(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor,
    scale: float,
    softcap: float | None,
) -> torch.Tensor:
    if not softcap:
        return torch.nn.functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    scores = torch.tanh(queries @ keys.mT * (scale / softcap)) * softcap + mask
    return scores.softmax(-1, dtype=torch.float32).to(values.dtype) @ values


def _forward(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: None, **options: Any
) -> tuple[torch.Tensor, None]:
    """transformers' calling convention: [1, heads, rows, width] in, [1, rows, heads, width] out."""
    attended = options[ARGUMENT](
        module.layer_idx,
        query[0].transpose(0, 1),
        torch.cat([key, value]).permute(2, 0, 1, 3),
        options.get("scaling") or query.shape[-1] ** -0.5,
        options.get("sliding_window"),
        options.get("softcap"),
    )
    return attended[None], None


transformers.AttentionInterface.register(IMPLEMENTATION, _forward)
