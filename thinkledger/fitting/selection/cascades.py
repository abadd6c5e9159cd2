"""Cascades, and which of them are worth testing. A cascade is a chain of options, each tried only if the
answer of the one before was not accepted.

Steps are drawn afresh, so on one problem their outcomes are independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from thinkledger.schema.arrays import Bools, Floats, Ints

_MOST_STEPS = 8
_MOST_CHAINS = 3000
_MOST_PAIRED = 6
"""Chains with two steps before the last draw those two from at most this many options, spread
over the costs.
"""


@dataclass(frozen=True)
class Stage:
    """An option as one step of a chain. `scores` and `confidence` are (problems, samples), padded
    with NaN.
    """

    scores: Floats
    confidence: Floats
    costs: Floats
    """(problems,)"""

    def accepted(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Two (thresholds, problems) arrays: the chance that this step's answer is accepted, and the expected
        score from accepted answers, with a rejected one counted as 0.
        """
        present = ~np.isnan(self.scores)
        taken = present & (np.fmax(self.confidence, -np.inf) >= thresholds[:, None, None])
        n_samples = present.sum(axis=1)
        return taken.sum(axis=2) / n_samples, np.where(taken, self.scores, 0).sum(axis=2) / n_samples

    @cached_property
    def shares(self) -> Floats:
        shares: Floats = np.nanmean(self.scores, axis=1)
        return shares


@dataclass(frozen=True)
class Chain:
    stages: tuple[int, ...]
    thresholds: tuple[float, ...] = ()
    """One for each stage but the last. Empty with a verifier, which accepts what is right."""


@dataclass(frozen=True)
class Chains:
    chains: list[Chain]
    shares: Floats
    """(chains, problems)"""
    costs: Floats
    """(chains,): each chain's mean cost for a problem."""
    paths: Ints
    """(chains,). Chains that differ only in their thresholds share a number."""


def follow(chain: Chain, stages: Sequence[Stage]) -> tuple[Floats, Floats]:
    """A chain's (problems,) expected scores from 0 to 1, and the (steps, problems) chance that each step is
    tried.
    """
    last = stages[chain.stages[-1]]
    shares, reach = np.zeros(len(last.costs)), [np.ones(len(last.costs))]
    for place, number in enumerate(chain.stages[:-1]):
        taken = gained = stages[number].shares
        if chain.thresholds:
            (taken,), (gained,) = stages[number].accepted(np.array([chain.thresholds[place]]))
        shares += reach[-1] * gained
        reach.append(reach[-1] * (1 - taken))
    return shares + reach[-1] * last.shares, np.array(reach)


def confidence_chains(stages: Sequence[Stage]) -> Chains:
    """The candidate chains that escalate on low confidence: one or two cheaper stages, and then the last
    stage.

    `stages` must be in order of cost. The thresholds are set so that the steps of one chain each accept the
    same share of their answers. The choice of candidates does not depend on any score.
    """
    last, others = len(stages) - 1, range(len(stages) - 1)
    spread = np.unique(np.linspace(0, last - 1, _MOST_PAIRED).round().astype(int)).tolist()
    paths = [*((one,) for one in others), *combinations(spread, 2)]
    quantiles = np.linspace(1, 0, int(np.clip(_MOST_CHAINS // len(paths), 20, 300)))
    thresholds = [np.nanquantile(stages[one].confidence, quantiles, method="lower") for one in others]
    for own in thresholds:
        own[-1] = -np.inf
    accepted = [stages[one].accepted(thresholds[one]) for one in others]
    chains, shares, costs = [], [], []
    for path in paths:
        share, cost = stages[last].shares, stages[last].costs
        for one in reversed(path):
            taken, gained = accepted[one]
            share, cost = gained + (1 - taken) * share, stages[one].costs + (1 - taken) * cost
        levels = zip(*(thresholds[one][:-1].tolist() for one in path), strict=True)
        # A first step that accepts everything needs no other.
        chains += [*(Chain((*path, last), level) for level in levels), Chain(path[:1])]
        shares.append(share)
        costs.append(cost.mean(axis=1))
    return Chains(chains, np.vstack(shares), np.hstack(costs), np.arange(len(paths)).repeat(len(quantiles)))


def verifier_chains(stages: Sequence[Stage], seen: Bools) -> Chains:
    """The candidate chains for a verifier: the first stage, the first two, and so on.

    Stages are taken in order of their cost per solved problem, with scores from the `seen` problems only.
    """
    solved, price = np.array([one.shares for one in stages]), np.array([one.costs for one in stages])
    order = np.argsort(price.mean(axis=1) / np.maximum(solved[:, seen].mean(axis=1), 1e-12))[:_MOST_STEPS]
    unsolved = np.cumprod(1 - solved[order], axis=0, dtype=np.float64)
    reach = np.vstack([np.ones(len(seen)), unsolved[:-1]])
    chains = [Chain(tuple(order[: length + 1].tolist())) for length in range(len(order))]
    return Chains(chains, 1 - unsolved, (reach * price[order]).mean(axis=1).cumsum(), np.zeros_like(order))


def thrifty_order(stages: Sequence[Stage], among: Sequence[int]) -> tuple[int, ...]:
    """Order the stages `among` greedily: next is the one that solves the most unsolved problems for its cost.

    With a verifier, the order of the steps changes the cost but not the score.
    """
    rest, order, unsolved = list(among), list[int](), np.ones(len(stages[0].costs))
    while rest and len(order) < _MOST_STEPS:
        worth = [
            unsolved @ stages[one].shares / max(float(unsolved @ stages[one].costs), 1e-12) for one in rest
        ]
        order.append(rest.pop(int(np.argmax(worth))))
        unsolved = unsolved * (1 - stages[order[-1]].shares)
    return tuple(order)


def mean_cost(chain: Chain, stages: Sequence[Stage]) -> float:
    return float((follow(chain, stages)[1] * [stages[one].costs for one in chain.stages]).sum(axis=0).mean())
