"""Comparing two runs at many budgets: tests adjusted for multiple comparisons, and intervals that
match them.
"""

import math
from dataclasses import dataclass

import numpy as np

from thinkledger.fitting.intervals import Z
from thinkledger.fitting.significance import ALPHA, critical_z, normal_p_value, paired_p_value
from thinkledger.schema.arrays import Floats

_MOST_ENUMERATED = 15
_FLIPS = 2**_MOST_ENUMERATED
_RESOLUTION = 3 / _FLIPS
_MOST_FLIPPED = 500
_FEWEST_FOR_A_LEAD = 6
_ROUNDING = 1e-4


@dataclass(frozen=True)
class DifferenceTest:
    """The test at one budget. Intervals are in points, and leave out 0 exactly where their p is under
    `ALPHA`.

    `p_value`, `own_low` and `own_high` are for this budget alone. The others allow for all the budgets.
    """

    p_value: float
    own_low: float
    own_high: float
    p_adjusted: float
    low: float
    high: float
    """`low` and `high` are a simultaneous interval: it holds at all the budgets together."""
    comparisons: float
    """The number of independent tests that the budgets amount to."""


def paired_tests(differences: Floats, seed: int = 0) -> list[DifferenceTest]:
    """One test for each budget, from (problems, budgets) differences of scores that run from 0 to 1. NaN
    marks a problem that was not in both runs.

    A problem's sign is flipped at all budgets together, and each budget's statistic is set against the
    largest of them all (max-T, Westfall and Young, 1993). Budgets that move together so count as one.
    """
    scaled, widest = _scaled(differences)
    largest = np.sort(_largest_by_chance(scaled, seed))
    critical = max(float(largest[-math.ceil(ALPHA * len(largest))]), Z)
    comparisons = min(ALPHA / normal_p_value(critical, 1), differences.shape[1])
    is_one_test = np.unique(scaled[:, scaled.any(axis=0)], axis=1).shape[1] <= 1
    tests = []
    for padded, statistic in zip(differences.T, np.abs(scaled.sum(axis=0)), strict=True):
        column = padded[~np.isnan(padded)]
        p_value = paired_p_value(column, seed)
        as_large = 1 - int(np.searchsorted(largest, statistic - _ROUNDING)) / len(largest)
        # For a p-value too small for the sign flips to resolve, Bonferroni's bound is used.
        unresolved = min(p_value * differences.shape[1], _RESOLUTION)
        p_adjusted = p_value if is_one_test else max(as_large, p_value, unresolved)
        own = _agreeing_z(Z, statistic, p_value)
        together = _agreeing_z(max(critical, own), statistic, p_adjusted)
        bounds = [_score_interval(column, z, widest) for z in (own, max(together, own))]
        tests.append(DifferenceTest(p_value, *bounds[0], p_adjusted, *bounds[1], max(comparisons, 1)))
    return tests


def own_intervals(differences: Floats, seed: int = 0) -> Floats:
    """(2, budgets): the `own_low` and `own_high` of `paired_tests`, from differences without NaN."""
    scaled, widest = _scaled(differences)
    bounds = [
        _score_interval(column, _agreeing_z(Z, statistic, paired_p_value(column, seed)), widest)
        for column, statistic in zip(differences.T, np.abs(scaled.sum(axis=0)), strict=True)
    ]
    return np.array(bounds).reshape(-1, 2).T


def unpaired_test(difference: float, standard_error: float, n_budgets: int) -> DifferenceTest:
    """Test an unpaired difference at one of `n_budgets` budgets.

    The adjustment is Šidák's, which holds however the budgets' normal errors are correlated.
    """
    p_value = normal_p_value(difference, standard_error)
    p_adjusted = max(-math.expm1(n_budgets * math.log1p(-p_value)), p_value) if p_value < 1 else 1.0
    own, together = Z * standard_error, critical_z(1 - (1 - ALPHA) ** (1 / n_budgets)) * standard_error
    bounds = (difference - together, difference + together)
    return DifferenceTest(p_value, difference - own, difference + own, p_adjusted, *bounds, n_budgets)


def _scaled(differences: Floats) -> tuple[Floats, float]:
    """The differences with each budget's column scaled to unit norm, and how large one problem's can be."""
    known = np.nan_to_num(differences)
    known[np.abs(known) < 1e-12] = 0
    # If only a few problems differ, they do not show how large a difference can be, so the full 1 is assumed.
    widest = float(np.abs(known).max()) if known.any(axis=1).sum() >= _FEWEST_FOR_A_LEAD else 1.0
    return known / np.linalg.norm(known, axis=0).clip(1e-12), widest


def _largest_by_chance(scaled: Floats, seed: int) -> Floats:
    """(flips,): the largest statistic over the budgets, under each flip of the problems' signs.

    With few problems every flip is tried, with more the flips are random, and with very many the normal limit
    is used.
    """
    # Sorted, so that no result depends on the order of the problems.
    rows = scaled[scaled.any(axis=1)]
    rows, generator = rows[np.lexsort(np.abs(rows).T)], np.random.default_rng(seed)
    if len(rows) > _MOST_FLIPPED:
        rows = np.asarray(np.linalg.qr(rows, mode="r"))
        signs = generator.standard_normal((_FLIPS, len(rows)), dtype=np.float32)
    elif len(rows) > _MOST_ENUMERATED:
        signs = generator.integers(2, size=(_FLIPS, len(rows)), dtype=np.int8) * np.float32(2) - 1
    else:
        signs = (np.arange(2 ** len(rows))[:, None] >> np.arange(len(rows)) & 1).astype(np.float32) * 2 - 1
    return np.asarray(np.abs(signs @ rows.astype(np.float32)).max(axis=1), dtype=np.float64)


def _agreeing_z(z: float, statistic: float, p_value: float) -> float:
    """`z`, moved if need be so that the interval leaves out 0 exactly where `p_value` is under `ALPHA`.

    With few problems the exact test and the normal one can disagree, and the interval follows the exact one.
    """
    return min(z, statistic * (1 - 1e-3)) if p_value < ALPHA else max(z, statistic * (1 + 1e-3))


def _score_interval(differences: Floats, z: float, widest: float) -> tuple[float, float]:
    """Tango's (1998) interval, in points: the true differences that a score test at `z` would not reject.

    It is for wins and losses of one size. Other differences enter as the wins and losses that have their mean
    and mean square, so the test at 0 is on the same statistic as the flips. Where few problems differ, the
    size is taken to be the `widest`.

    A lead mostly comes from a few problems that differ by much, and a sample that misses them shows both too
    small a lead and too small a spread. So a true difference adds the variance that it would if it were made
    of the largest differences, whose size is estimated as by Robson and Whitlock (1964).
    """
    n, sizes = len(differences), np.sort(np.abs(differences))
    size = largest = widest
    if (sizes > 1e-12).sum() >= _FEWEST_FOR_A_LEAD:
        size, largest = float(sizes @ sizes / sizes.sum()), min(float(2 * sizes[-1] - sizes[-2]), 1)
    wins, losses = (float((sign * differences).clip(0).sum()) / size for sign in (1, -1))
    mean, reach = (wins - losses) / n, largest / size

    def is_rejected(delta: float) -> bool:
        linear = (2 * n - wins + losses) * delta - wins - losses
        likeliest = (math.sqrt(max(linear**2 + 8 * n * losses * delta * (1 - delta), 0)) - linear) / (4 * n)
        variance = 2 * likeliest + delta * (1 - delta) + (reach - 1) * abs(delta)
        return n * (mean - delta) ** 2 > z**2 * variance

    def bound(side: int) -> float:
        inside, outside = mean, 0.0 if side * mean < 0 and is_rejected(0) else side * reach
        for _ in range(40):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if is_rejected(middle) else (middle, outside)
        return round(100 * size * outside, 8)

    return bound(-1), bound(1)
