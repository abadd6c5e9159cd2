"""From logits to a token.

The noise of a draw depends on the request's seed and the token's position alone. So a sample is the same in
any batch, and whether it is generated at once or in pieces. The draw is a race of exponential clocks, whose
winner, unlike a place in a cumulative sum, hardly ever changes with rounding in the logits.
"""

import numpy as np
import torch

from thinkledger.engines.interface import EngineError, Sampling


def choose_tokens(logits: torch.Tensor, draws: list[tuple[Sampling, int]]) -> list[tuple[int, float]]:
    """Each sequence's token and its log-probability, before temperature and top-p.

    `logits` is [sequences, vocabulary]; a draw is a sequence's settings and its length so far.
    """
    highest, tokens = logits.max(-1)
    if not highest.isfinite().all():
        raise EngineError("The model's output overflowed. Pass --dtype bfloat16 or --dtype float32.")
    if rows := [row for row, (sampling, _) in enumerate(draws) if sampling.temperature]:
        tokens[rows] = _draw(logits[rows].float() - highest[rows, None], [draws[row] for row in rows])
    logprobs = logits.log_softmax(-1, dtype=torch.float32).gather(-1, tokens[:, None])[:, 0]
    return list(zip(tokens.tolist(), logprobs.tolist(), strict=True))


def _draw(logits: torch.Tensor, draws: list[tuple[Sampling, int]]) -> torch.Tensor:
    """Sample one token for each row. All rows go together, since each result read back waits for the GPU."""
    temperatures = logits.new_tensor([[sampling.temperature] for sampling, _ in draws])
    top_p = logits.new_tensor([sampling.top_p for sampling, _ in draws])
    probabilities = (logits / temperatures).softmax(-1)
    noise = torch.empty_like(probabilities)
    for row, (sampling, position) in zip(noise, draws, strict=True):
        seed = int(np.random.SeedSequence([sampling.seed, position]).generate_state(1)[0])
        row.uniform_(generator=torch.Generator(logits.device).manual_seed(seed))
    speeds = probabilities / noise.log_().neg_()
    winners = speeds.argmax(-1)
    rows = torch.arange(len(draws), device=logits.device)
    # Asking whether a winner is in the nucleus spares sorting the vocabulary.
    while len(rows) and any(sampling.top_p < 1 for sampling, _ in draws):
        likelier = probabilities.where(probabilities > probabilities.gather(-1, winners[rows, None]), 0)
        mass = likelier.sum(-1)
        (outside,) = ((mass >= top_p[rows]) & (mass > 0) & (top_p[rows] < 1)).nonzero(as_tuple=True)
        rows, probabilities = rows[outside], likelier[outside]
        winners[rows] = speeds[rows].where(probabilities > 0, -1).argmax(-1)
    return winners
