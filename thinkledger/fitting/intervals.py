"""95% intervals for a score and for a paired difference. The unit that is resampled is the problem or, where
problems come in groups, the group.

Scores are in percent. Resampling gives each problem a random weight (the Bayesian bootstrap) and adds
half a problem at each end of the scale, so that 0 right out of 30 is not taken for a certain 0.
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from thinkledger.fitting.groups import group_totals
from thinkledger.schema.arrays import Floats, Ints

TAIL = 0.025
Z = NormalDist().inv_cdf(1 - TAIL)
PSEUDO_PROBLEM_WEIGHT = 0.5

_DRAWS = 4000
_MOST_RESAMPLED = 600
"""With more problems than this, the resampled mean is nearly normal, and Wilson's formula
replaces the draws.
"""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    standard_error: float


def wilson(successes: float, trials: float) -> Estimate:
    """Wilson's score interval; counts may be fractional.

    Written out, and tested against statsmodels, whose import would add two seconds to every ingest.
    """
    share = successes / trials
    spread = share * (1 - share) / trials
    centre = (share + Z**2 / (2 * trials)) / (1 + Z**2 / trials)
    reach = Z * np.sqrt(spread + Z**2 / (4 * trials**2)) / (1 + Z**2 / trials)
    return _in_percent(share, max(centre - reach, 0), min(centre + reach, 1), np.sqrt(spread))


def mean_score(shares: ArrayLike, seed: int = 0, groups: Ints | None = None) -> Estimate:
    """A benchmark score from (problems,) shares right, each 0 to 1; NaN is a problem not attempted.

    Wilson's interval where every share is 0 or 1, as with one sample a problem; resampling otherwise.
    """
    values, sizes = _units(np.clip(np.asarray(shares, dtype=np.float64), 0, 1), groups)
    if ((values == 0) | (values == 1)).all() and (sizes == 1).all():
        return wilson(float(values.sum()), len(values))
    return _resampled_mean(values, sizes, 0, 1, seed)


def mean_difference(differences: ArrayLike, seed: int = 0, groups: Ints | None = None) -> Estimate:
    """A paired difference in points, from (problems,) differences of shares, each −1 to 1.

    The two pseudo-problems get plus and minus the largest observed difference, because the full ±1 would hide
    a small but steady lead.
    """
    values, sizes = _units(np.asarray(differences, dtype=np.float64), groups)
    widest = float(np.abs(values).max()) or 1.0
    return _resampled_mean(values, sizes, -widest, widest, seed)


def _units(values: Floats, groups: Ints | None) -> tuple[Floats, Floats]:
    """Each group's mean, and its size divided by the mean size of a group.

    They are sorted, so that no interval depends on the order of the problems.
    """
    sums, counts = group_totals(values.ravel(), groups)
    if not counts.any():
        raise ValueError("an interval needs at least one problem")
    sums, counts = sums[counts > 0], counts[counts > 0]
    order = np.lexsort((counts, sums / counts))
    return (sums / counts)[order], counts[order] / counts.mean()


def _resampled_mean(values: Floats, sizes: Floats, lowest: float, highest: float, seed: int) -> Estimate:
    n, mean, width = len(values), float((values * sizes).mean()), highest - lowest
    # The two pseudo-problems get the size of the group that an average problem is in.
    padded, padded_sizes = np.append(values, (lowest, highest)), np.append(sizes, [(sizes**2).mean()] * 2)
    if n <= _MOST_RESAMPLED:
        weights = _weights(n, seed)
        draws = np.sort(weights @ (padded * padded_sizes) / (weights @ padded_sizes))
        low, high = draws[round(TAIL * _DRAWS) - 1], draws[-round(TAIL * _DRAWS)]
    else:
        weights = np.append(np.ones(n), (PSEUDO_PROBLEM_WEIGHT,) * 2)
        centre = np.average(padded, weights=weights * padded_sizes)
        variance = np.average((padded_sizes * (padded - centre)) ** 2, weights=weights) / n
        effective = (centre - lowest) * (highest - centre) / variance
        scaled = wilson(effective * (mean - lowest) / width, effective)
        low, high = lowest + width * scaled.low / 100, lowest + width * scaled.high / 100
    error = (sizes * (values - mean)).std(ddof=1 if n > 1 else 0) / np.sqrt(n)
    return _in_percent(mean, low, high, error)


@lru_cache(maxsize=3)
def _weights(n_problems: int, seed: int) -> Floats:
    """(draws, problems + 2) bootstrap weights. Each row sums to 1, and ends with the two pseudo-problems."""
    concentration = np.append(np.ones(n_problems), (PSEUDO_PROBLEM_WEIGHT,) * 2)
    return np.random.default_rng(seed).dirichlet(concentration, _DRAWS)


def _in_percent(value: float, low: float, high: float, standard_error: float) -> Estimate:
    shares = (value, min(low, value), max(high, value), standard_error)
    return Estimate(*(round(100 * float(share), 10) + 0.0 for share in shares))
