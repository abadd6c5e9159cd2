"""Tests of a difference between two scores, and the problems that such a test needs.

Importing statsmodels takes two seconds, so what is needed of it is written out, and tested against it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from thinkledger.schema.arrays import Floats

ALPHA = 0.05
POWER = 0.8

_FLIPS = 40_000
_MOST_FLIPPED = 100


def paired_p_value(differences: Floats, seed: int = 0) -> float:
    """The two-sided p-value of (problems,) paired differences, by a sign-flip test.

    Where all that are not zero have one size, as with one sample a problem, that is McNemar's exact test.
    """
    sizes = np.sort(np.abs(differences[np.abs(differences) > 1e-12]))
    total = abs(float(differences.sum()))
    if not sizes.size:
        return 1.0
    if sizes[-1] - sizes[0] < 1e-12:
        from scipy.special import bdtr

        wins = int((differences > 1e-12).sum())
        return min(2 * float(bdtr(min(wins, len(sizes) - wins), len(sizes), 0.5)), 1.0)
    if len(sizes) > _MOST_FLIPPED:
        return normal_p_value(total, float(np.linalg.norm(sizes)))
    as_large = np.count_nonzero(np.abs(sizes @ _signs(seed)[: len(sizes)]) >= total - 1e-9)
    return (int(as_large) + 1) / (_FLIPS + 1)


def normal_p_value(difference: float, standard_error: float) -> float:
    if standard_error == 0:
        return float(difference == 0)
    return math.erfc(abs(difference) / standard_error / math.sqrt(2))


def critical_z(alpha: float) -> float:
    """The z-score at which a two-sided test at level `alpha` rejects."""
    return NormalDist().inv_cdf(1 - alpha / 2)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values, which hold the chance of any false positive among them to `ALPHA`.

    None stands for a test that was not made, and stays None.
    """
    tested = np.array([value for value in p_values if value is not None], dtype=np.float64)
    order = tested.argsort()
    tested[order] = np.maximum.accumulate(tested[order] * np.arange(len(tested), 0, -1)).clip(max=1)
    adjusted = iter(tested.tolist())
    return [None if value is None else next(adjusted) for value in p_values]


def paired_problems_needed(differences: Floats, to_detect: float, comparisons: float) -> int | None:
    """The problems that a paired test needs to detect a true difference of `to_detect` (Connor, 1987).

    The problems are assumed to vary as `differences` do. None unless `to_detect` is above 0 and at most 1.
    """
    if not 1e-9 < to_detect <= 1:
        return None
    if np.isin(differences, (-1, 0, 1)).all():
        # Runs of one sample that differ by so much must disagree on at least that share of the problems.
        mean_square = max(float(np.mean(differences**2)), to_detect)
    else:
        mean_square = float(differences.var()) + to_detect**2
    return _problems_needed(to_detect, mean_square, mean_square - to_detect**2, comparisons)


def unpaired_problems_needed(variance: float, to_detect: float, comparisons: float) -> int | None:
    """The problems that each of two unpaired runs needs to detect a true difference of `to_detect` (0 to 1).

    `variance` is the variance of one problem's score from 0 to 1, summed over the two runs.
    """
    return _problems_needed(to_detect, variance, variance, comparisons) if 1e-9 < to_detect <= 1 else None


def crossings(budgets: Floats, differences: Floats) -> list[tuple[int, int, float]]:
    """Where the sign changes, ties aside: the index before, the index after, and the budget between them."""
    signed = np.flatnonzero(np.abs(differences) > 1e-9)
    found = []
    for before, after in pairwise(signed):
        if differences[before] * differences[after] < 0:
            part = differences[before] / (differences[before] - differences[after])
            budget = budgets[before] * (budgets[after] / budgets[before]) ** part
            found.append((int(before), int(after), float(budget)))
    return found


def _problems_needed(to_detect: float, null_variance: float, variance: float, comparisons: float) -> int:
    alpha = ALPHA / comparisons
    by_chance = critical_z(alpha) * math.sqrt(null_variance)
    needed = ((by_chance + NormalDist().inv_cdf(POWER) * math.sqrt(max(variance, 0))) / to_detect) ** 2
    # With fewer problems than this, not even a lead on every one of them reaches `alpha`.
    return math.ceil(max(needed, 1 - math.log2(alpha)))


@lru_cache(maxsize=1)
def _signs(seed: int) -> Floats:
    return np.random.default_rng(seed).choice([-1.0, 1.0], (_MOST_FLIPPED, _FLIPS))
