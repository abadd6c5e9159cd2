"""Tuning a vote that stops early: its confidence and cap are chosen on some problems and scored on others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thinkledger.fitting.allocation.bins import FOLDS, folds_of
from thinkledger.fitting.allocation.stable_answer import Answers
from thinkledger.fitting.allocation.voting import Spending, running_votes, settled_after
from thinkledger.fitting.sampling.votes import majority_at_k
from thinkledger.schema.arrays import Floats, Ints

CONFIDENCES = (0.8, 0.85, 0.9, 0.95, 0.98, 0.995)
CAPS = (3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_NEAR_SHARE = 0.01
_REPEATS = 10
"""How often the split into folds is repeated, so that no score depends on the luck of one split."""

Chooser = Callable[[Floats, Floats], int]
"""Takes the (problems, settings) scores and tokens of the training problems, and returns a
setting's index.
"""


@dataclass(frozen=True)
class VoteFamily:
    settings: list[tuple[float, int]]
    """Pairs of a confidence at which to stop and the most samples to draw. The last is nearly a full vote."""
    spending: Spending
    """(problems, settings)"""
    orders: Ints
    """(problems, orders, steps): the column of `Answers` that each replay draws at each step."""
    settled_after: Ints
    """(problems, orders, confidences): the samples that each replay draws if it has no cap."""

    def draws(self, confidence: float, most_samples: int, width: int) -> Floats:
        """(problems, width): the chance that a vote with this setting draws each stored sample."""
        n_problems, n_orders, _ = self.orders.shape
        n_drawn = self.settled_after[:, :, CONFIDENCES.index(confidence), None]
        cells = self.orders[:, :, :most_samples] + width * np.arange(n_problems)[:, None, None]
        counts = np.bincount(cells[np.arange(most_samples) < n_drawn], minlength=n_problems * width)
        chances: Floats = counts.reshape(n_problems, width) / n_orders
        return chances


@dataclass(frozen=True)
class TunedVote:
    """The setting that is chosen on all the problems, which is the one to deploy."""

    confidence: float
    most_samples: int
    own: Spending
    """(problems,): what each problem scores and spends under that setting."""
    held_out: Spending
    """(problems,): the same, but each problem under the settings that were chosen on other problems."""


def replay_family(answers: Answers, most_samples: int, n_orders: int, seed: int) -> VoteFamily:
    caps = np.array(sorted({*(cap for cap in CAPS if cap < most_samples), most_samples}))
    rows, drawn, settled = [], [], []
    for present, votes, vote in zip(
        answers.present, answers.vote, running_votes(answers, most_samples, n_orders, seed), strict=True
    ):
        drawn.append(np.flatnonzero(present).astype(np.int32)[vote.orders])
        settled.append(settled_after(vote, CONFIDENCES))
        last = np.minimum(settled[-1][:, :, None], caps) - 1
        orders = np.arange(n_orders)[:, None, None]
        # The plain vote's score is known exactly,
        # so the random orders estimate only the change that early stopping makes.
        exact = majority_at_k(votes[present], caps.tolist())
        share = exact + (vote.share[orders, last] - vote.share[:, None, caps - 1]).mean(axis=0)
        rows.append((share.clip(0, 1), vote.tokens[orders, last].mean(axis=0), last.mean(axis=0) + 1))
    settings = [(confidence, int(cap)) for confidence in CONFIDENCES for cap in caps]
    columns = np.array(rows).reshape(len(rows), 3, len(settings)).swapaxes(0, 1)
    return VoteFamily(settings, Spending(*columns), np.array(drawn), np.array(settled))


def best_for(tokens_allowed: float) -> Chooser:
    """A chooser of the best setting whose mean tokens are within `tokens_allowed`, or else of the
    cheapest.
    """

    def choose(shares: Floats, tokens: Floats) -> int:
        cost = tokens.mean(axis=0)
        fits = cost <= max(tokens_allowed, cost.min())
        return int(np.lexsort((cost, -np.where(fits, shares.mean(axis=0).round(9), -1)))[0])

    return choose


def cheapest_near_full_vote(shares: Floats, tokens: Floats) -> int:
    """The index of the cheapest setting that scores within one point of the full vote.

    It must do so with a standard error to spare, because on few problems a small loss is often luck.
    """
    losses = shares[:, -1:] - shares
    near = losses.mean(axis=0) + losses.std(axis=0) / np.sqrt(len(losses)) <= _NEAR_SHARE
    return int(np.where(near, tokens.mean(axis=0), np.inf).argmin())


def cross_validated(family: VoteFamily, choose: Chooser, seed: int) -> TunedVote:
    table = np.array([family.spending.share, family.spending.tokens, family.spending.samples])
    held_out = np.zeros(table.shape[:2])
    for repeat in range(_REPEATS):
        folds = folds_of(table.shape[1], seed * _REPEATS + repeat)
        for fold in range(FOLDS):
            held_out[:, folds == fold] += (
                table[:, folds == fold, choose(*table[:2, folds != fold])] / _REPEATS
            )
    chosen = choose(*table[:2])
    return TunedVote(*family.settings[chosen], Spending(*table[:, :, chosen]), Spending(*held_out.round(12)))
