"""Continuous batching, in which each distinct prefix goes through the model once."""

import math
from typing import Any

import torch

from thinkledger.engines.embedded import attention
from thinkledger.engines.embedded.forward_passes import Decoding, ForwardPass, PassPlanner
from thinkledger.engines.embedded.linear import pack_linear_layers
from thinkledger.engines.embedded.prefix_tree import PrefixTree
from thinkledger.engines.embedded.sampler import choose_tokens
from thinkledger.engines.interface import TokenCompletion, Usage
from thinkledger.engines.token_requests import StopRule


class TreeDecoder:
    def __init__(self, model: Any, rule: StopRule, usage: Usage, batch_size: int, cache_bytes: int) -> None:
        self._model, self._rule, self._usage = model, rule, usage
        self._device, self._dtype = model.device, model.dtype
        model.set_attn_implementation(attention.IMPLEMENTATION)
        pack_linear_layers(model)
        self._slot_shape = attention.slot_shape(model.config)
        slot_bytes = model.config.num_hidden_layers * math.prod(self._slot_shape) * self._dtype.itemsize
        self._scheduler = PassPlanner(max(1, cache_bytes // slot_bytes), batch_size)
        self._cache: torch.Tensor | None = None

    def add(self, generation: Decoding) -> None:
        self._scheduler.add(generation)

    def step(self) -> list[tuple[int, TokenCompletion]]:
        scheduler = self._scheduler
        if not scheduler.running:
            if not scheduler.waiting:
                return []
            self._make_room_for(scheduler.waiting[0])
        step = scheduler.next_step()
        self._usage.prefill_tokens += step.n_prompt_tokens
        choices = step.known_tokens | self._choose(step)
        self._usage.decoded_tokens += len(choices)
        finished = []
        for generation, choice in choices.items():
            if not generation.request.sampling.temperature:
                scheduler.tree.likeliest[generation.path[-1]] = choice
            generation.append(*choice)
            if finish := self._rule.finish(generation.request, generation.generated):
                scheduler.retire(generation)
                finished.append((generation.ticket, generation.completion(finish)))
        return finished

    def _make_room_for(self, generation: Decoding) -> None:
        """Allocate the cache if need be. It grows past its limit only if this one sequence would not fit."""
        n_slots = self._scheduler.tree.n_slots
        if generation.most_slots > n_slots:
            n_slots = generation.most_slots * 3 // 2
            self._scheduler.tree, self._cache = PrefixTree(n_slots), None
        if self._cache is None:
            shape = (self._model.config.num_hidden_layers, n_slots, *self._slot_shape)
            self._cache = torch.empty(shape, dtype=self._dtype, device=self._device)

    def _choose(self, step: ForwardPass) -> dict[Decoding, tuple[int, float]]:
        if not step.tokens:
            return {}
        draws = [(generation.request.sampling, generation.length) for generation in step.next_token_rows]
        return dict(zip(step.next_token_rows, choose_tokens(self._forward(step), draws), strict=True))

    def _forward(self, step: ForwardPass) -> torch.Tensor:
        """Run the model, and return the logits as [sequences that need a token, vocabulary]."""
        rows = torch.tensor(list(step.next_token_rows.values()) or [0], device=self._device)
        logits = self._model(
            input_ids=torch.tensor([step.tokens], device=self._device),
            position_ids=torch.tensor([step.positions], device=self._device),
            use_cache=False,
            logits_to_keep=rows,
            **{attention.ARGUMENT: attention.TreeAttention(step, self._cache)},
        ).logits
        return logits[0, : len(step.next_token_rows)]
