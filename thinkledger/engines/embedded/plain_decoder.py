"""Batches through transformers' own `generate`, for the models that the prefix tree cannot serve exactly."""

from collections import deque
from typing import Any

import torch
import transformers

from thinkledger.engines.embedded.forward_passes import Decoding
from thinkledger.engines.embedded.sampler import choose_tokens
from thinkledger.engines.interface import Finish, TokenCompletion, Usage
from thinkledger.engines.token_requests import StopRule

_PADDING_ID = 0
_MOST_BATCH_TOKENS = 2**16


class PlainDecoder:
    def __init__(
        self, model: Any, rule: StopRule, usage: Usage, batch_size: int, context: int | None
    ) -> None:
        self._model, self._rule, self._usage = model, rule, usage
        self._batch_size, self._context = batch_size, context
        # The model's own settings, such as a repetition penalty, would change what is measured.
        model.generation_config = transformers.GenerationConfig(pad_token_id=_PADDING_ID)
        self._waiting: deque[Decoding] = deque()

    def add(self, generation: Decoding) -> None:
        self._waiting.append(generation)

    def step(self) -> list[tuple[int, TokenCompletion]]:
        batch: list[Decoding] = []
        while self._waiting and (not batch or self._fits([*batch, self._waiting[0]])):
            batch.append(self._waiting.popleft())
        finishes = self._generate(batch) if batch else {}
        return [(one.ticket, one.completion(finishes[one])) for one in batch]

    def _fits(self, batch: list[Decoding]) -> bool:
        width = max(one.length for one in batch) + max(one.request.max_tokens for one in batch)
        return (
            len(batch) <= self._batch_size
            and width <= (self._context or width)
            and width * len(batch) <= _MOST_BATCH_TOKENS
        )

    def _generate(self, batch: list[Decoding]) -> dict[Decoding, Finish]:
        finishes: dict[Decoding, Finish] = {}
        device, width = self._model.device, max(one.length for one in batch)

        def choose(token_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Draw with our own sampler and force `generate` to take that token, so both decoders
            draw alike.
            """
            rows = [row for row, one in enumerate(batch) if one not in finishes]
            draws = [(batch[row].request.sampling, batch[row].length) for row in rows]
            forced = torch.zeros_like(logits)
            for row, (token, logprob) in zip(rows, choose_tokens(logits[rows], draws), strict=True):
                forced[row, token] = 1
                batch[row].append(token, logprob)
                if finish := self._rule.finish(batch[row].request, batch[row].generated):
                    finishes[batch[row]] = finish
            self._usage.decoded_tokens += len(rows)
            return forced

        def finished(token_ids: torch.Tensor, logits: torch.Tensor, **_: Any) -> torch.Tensor:
            return torch.tensor([one in finishes for one in batch], device=device)

        self._usage.prefill_tokens += width * len(batch)
        padded = [(_PADDING_ID,) * (width - one.length) + one.request.prompt_ids for one in batch]
        is_real = [[0] * (width - one.length) + [1] * one.length for one in batch]
        self._model.generate(
            input_ids=torch.tensor(padded, device=device),
            attention_mask=torch.tensor(is_real, device=device),
            max_new_tokens=max(one.request.max_tokens for one in batch),
            logits_processor=transformers.LogitsProcessorList([choose]),
            stopping_criteria=transformers.StoppingCriteriaList([finished]),
        )
        return finishes
