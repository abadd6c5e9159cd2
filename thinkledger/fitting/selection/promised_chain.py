"""Finding the cheapest chain that is shown to lose at most a margin against one reference option.

Cost limits (allowances) are tested in a fixed order, from the reference's own cost downwards, until a test
fails. No false claim is accepted unless the first false one passes its own test, so the confidence holds for
all together (Learn then Test; Angelopoulos et al., 2021). Where several chains fit an allowance, their scores
choose among them, so each problem is scored by the chain that the other folds chose. If the chains differ
only in their thresholds, the allowance alone decides.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thinkledger.fitting.groups import by_group, group_totals
from thinkledger.fitting.selection.cascades import (
    Chain,
    Chains,
    Stage,
    confidence_chains,
    follow,
    mean_cost,
    thrifty_order,
    verifier_chains,
)
from thinkledger.fitting.selection.rule import loss_z, needed_z
from thinkledger.schema.arrays import Bools, Floats, Ints
from thinkledger.schema.limits import DEFAULT_CONFIDENCE
from thinkledger.schema.policy_records import Trigger

_STEP_FACTOR = 1.02
"""Each extra step must cut the cost by this factor to be worth running and maintaining."""
_FOLDS = 10
_ALLOWANCES = np.linspace(1, 0, 401)[1:]


@dataclass(frozen=True)
class ChainTest:
    margin: float
    """The loss of score that is allowed, from 0 to 1."""
    confidence: float = DEFAULT_CONFIDENCE
    groups: Ints | None = None

    def z(self, losses: Floats) -> Floats:
        """The z-score that the mean loss is under the margin, for each row of (…, problems) losses from −1 to
        1.
        """
        sizes = group_totals(np.ones(losses.shape[-1]), self.groups)[1]
        units, independent = sizes.sum() ** 2 / (sizes**2).sum(), by_group(losses.T, self.groups).T
        mean, variance = independent.mean(axis=-1), independent.var(axis=-1) / independent.shape[-1]
        return loss_z(mean, units * variance + mean**2, units, self.margin)

    def passes(self, losses: Floats) -> Bools:
        return self.z(losses) >= needed_z(self.confidence)


def promised_chain(
    stages: Sequence[Stage], trigger: Trigger, test: ChainTest, seed: int
) -> tuple[Chain, Floats]:
    """The chain to deploy, and its (problems,) held-out scores from 0 to 1. It may be the last stage alone.

    `stages` must be in order of cost. The last is the reference, whose score the chain must keep up with.
    """
    last, everyone = len(stages) - 1, range(len(stages))
    goal = (stages[last].shares, float(stages[last].costs.mean()), test, seed)
    certain = [Chain((last,))]
    if trigger == "confidence":
        family = confidence_chains(stages)
        shown = _cheapest_shown(lambda _: family, *goal)
    else:
        shown = _cheapest_shown(lambda seen: verifier_chains(stages, seen), *goal)
        shown = shown and (Chain(thrifty_order(stages, shown[0].stages)), shown[1])
        # With a verifier, a chain that ends in the last stage solves whatever that solves, and needs no test.
        order = thrifty_order(stages, everyone[:-1])
        certain += [Chain((*order[: length + 1], last)) for length in range(len(order))]
    found = [*((chain, follow(chain, stages)[0]) for chain in certain), *([shown] if shown else [])]
    return min(found, key=lambda pair: mean_cost(pair[0], stages) * _STEP_FACTOR ** len(pair[0].stages))


def _cheapest_shown(
    propose: Callable[[Bools], Chains], shares: Floats, cost: float, test: ChainTest, seed: int
) -> tuple[Chain, Floats] | None:
    """The cheapest chain that passes the test, with its (problems,) held-out scores, or None if none passes.

    `propose` makes candidate chains from a mask of the problems that it may see. `shares` and `cost` are
    those of the reference option.
    """
    whole = propose(everything := np.ones(len(shares), np.bool_))
    allowances = np.append(cost * _ALLOWANCES, whole.costs.min())
    allowances = np.sort(allowances[allowances < cost])[::-1]
    groups = np.arange(len(shares)) if test.groups is None else test.groups
    folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
    held_out = np.zeros((len(allowances), len(shares)))
    for fold in range(_FOLDS):
        scored = folds == fold
        family = propose(~scored)
        chosen = _best_within(family, ~scored, allowances)
        held_out[:, scored] = np.where(chosen[:, None] < 0, 0, family.shares[:, scored][chosen])
    chosen = _best_within(whole, everything, allowances)
    shown = (chosen >= 0) & test.passes(shares - held_out)
    shown &= test.passes(shares - whole.shares[chosen])
    if not (passed := int(np.append(shown, False).argmin())):
        return None
    level = int(whole.costs[chosen[:passed]].argmin())
    return whole.chains[chosen[level]], held_out[level]


def _best_within(family: Chains, seen: Bools, allowances: Floats) -> Ints:
    """For each allowance, the index of the chain to use, or −1 if none fits.

    Each path offers its costliest chain that fits, and the best of those on the `seen` problems is taken.
    """
    scores = family.shares.mean(axis=1, where=seen).round(9)
    best, best_score = np.full(len(allowances), -1), np.full(len(allowances), -np.inf)
    by_cost = np.lexsort((family.costs, family.paths))
    paths = np.split(by_cost, np.flatnonzero(np.diff(family.paths[by_cost])) + 1)
    for members in sorted(paths, key=lambda members: family.costs[members[0]]):
        n_fitting = np.searchsorted(family.costs[members], allowances, side="right")
        own = members[n_fitting - 1]
        better = (n_fitting > 0) & (scores[own] > best_score)
        best[better], best_score[better] = own[better], scores[own[better]]
    return best
