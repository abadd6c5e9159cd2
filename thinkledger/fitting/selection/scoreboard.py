"""The options' scores and their errors, as the few arrays that a choice needs. The report's page gets them
too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from thinkledger.fitting.groups import group_totals
from thinkledger.fitting.intervals import Z
from thinkledger.schema.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Scoreboard:
    """Arrays are (options,) and in points, unless they say otherwise."""

    score: Floats
    """The score on a common set of problems, from the attempts that have a score."""
    caution: Floats
    """What to take off `score` before ranking an option that lacks many of the problems."""
    worst: Floats
    best: Floats
    """`best` is the score if all unscored and unfinished attempts were right, and `worst` if all
    were wrong.
    """
    is_short: Bools
    """Whether the option lacks some of the common problems."""
    units: Floats
    """The number of independent problems, or groups of problems."""
    errors: Floats
    """(options, sources of error). A row's Euclidean norm is the standard error of that option's score, and
    the distance between two rows is the standard error of their difference.
    """

    def of(self, options: Sequence[int] | Ints) -> "Scoreboard":
        return Scoreboard(*(getattr(self, one.name)[list(options)] for one in fields(self)))


def problem_sets(tried: Bools) -> list[Ints]:
    """Split the options into sets that can be compared, given an (options, problems) mask of what each ran.

    The first set is the option with the most problems and all that share a problem with it. The remaining
    options are split in the same way.
    """
    sets, waiting = [], np.arange(len(tried))
    while waiting.size:
        fullest = waiting[tried[waiting].sum(axis=1).argmax()]
        joins = (tried[waiting] & tried[fullest]).any(axis=1) | (waiting == fullest)
        sets.append(waiting[joins])
        waiting = waiting[~joins]
    return sets


def paired_scores(shares: Floats, missing: Floats | None = None, groups: Ints | None = None) -> Scoreboard:
    """Build a scoreboard from (options, problems) mean scores from 0 to 1, with NaN where there is none.

    `missing` is the share of a problem's attempts that should have a score and do not. The common set is that
    of the option with the most problems. An option that ran on fewer is compared with the full ones on the
    problems that they share, so that it gains nothing from having had easy ones.
    """
    missing = np.zeros(shares.shape) if missing is None else missing
    counts = (~np.isnan(shares)).sum(axis=1)
    in_set = ~np.isnan(shares[counts.argmax()])
    shares = np.where(in_set, shares, np.nan)
    scored = ~np.isnan(shares)
    share_seen = scored.sum(axis=1) / max(in_set.sum(), 1)

    # How much easier each problem is than the mean, as the full options found it.
    ease = shares[share_seen == share_seen.max()].mean(axis=0)
    ease = np.nan_to_num(ease - _mean(ease, ~np.isnan(ease)))
    score = _mean(shares - ease, scored)
    sums, sizes = group_totals((shares - ease - score[:, None]).T, groups)
    own_errors = (sums / sizes.sum(axis=0).clip(1)).T
    shared_errors = group_totals(ease, groups)[0] / max(in_set.sum(), 1)
    units = sizes.sum(axis=0) ** 2 / (sizes**2).sum(axis=0).clip(1)

    asked = scored | (missing > 0)
    worst = _mean(np.nan_to_num(shares) * (1 - missing), asked) - _mean(ease, asked)
    # A few problems may show no spread at all, so one more is taken to differ in full.
    own_variance = (own_errors**2).sum(axis=1) + 1 / units.clip(1) ** 2
    caution = np.where(share_seen <= 0.5, Z * np.sqrt(own_variance), 0)
    caution = np.maximum(caution, score - _ceilings(shares, share_seen == share_seen.max()))
    # What a sweep finishes first are the short replies, which are no fair sample.
    caution = np.where(_mean(missing, asked) >= 0.5, np.maximum(caution, score - worst), caution)
    return Scoreboard(
        score=_in_points(score),
        caution=_in_points(score) - _in_points(score - caution),
        worst=_in_points(worst),
        best=_in_points(worst + _mean(missing, asked)),
        is_short=share_seen < 1,
        units=units,
        errors=100 * (own_errors + shared_errors).round(12),
    )


def published_scores(scores: Floats, standard_errors: Floats) -> Scoreboard:
    """Build a scoreboard from published scores, which cannot be paired by problem.

    A score whose standard error is NaN counts as no more certain than a single problem.
    """
    one_problem = np.maximum(scores * (100 - scores), 100 * standard_errors)
    one_problem = np.where(np.isnan(one_problem), 50**2, one_problem)
    errors = np.where(np.isnan(standard_errors), 50, standard_errors)
    units = (one_problem / errors.clip(1e-3) ** 2).clip(min=1)
    none = np.zeros(len(scores))
    return Scoreboard(scores, none, scores, scores, none > 0, units, np.diag(errors))


def joined(boards: Sequence[Scoreboard]) -> Scoreboard:
    """One scoreboard with the options of all the boards. Errors are independent from one board to
    the next.
    """
    if len(boards) == 1:
        return boards[0]
    from scipy.linalg import block_diag

    names = [one.name for one in fields(Scoreboard) if one.name != "errors"]
    arrays = {name: np.concatenate([getattr(board, name) for board in boards]) for name in names}
    return Scoreboard(**arrays, errors=block_diag(*(board.errors for board in boards)))


def _ceilings(shares: Floats, is_full: Bools) -> Floats:
    """(options,): the highest score, from 0 to 1, at which each option may be ranked.

    An option that ran on fewer problems ranks below each full option that beat it on the problems that they
    share, by the size of that gap.
    """
    ceilings, full, scored = np.ones(len(shares)), np.nan_to_num(shares[is_full]), ~np.isnan(shares[~is_full])
    gaps = _mean(shares[~is_full], scored)[:, None] - scored @ full.T / scored.sum(
        axis=1, keepdims=True
    ).clip(1)
    placed = _mean(full, ~np.isnan(shares[is_full])) + gaps
    ceilings[~is_full] = np.where(gaps < -1e-9, placed, 1).min(axis=1)
    return ceilings


def _mean(values: Floats, among: Bools) -> Floats:
    """The mean over the last axis of the values where `among` is true, and 0 where it never is."""
    means: Floats = np.where(among, values, 0).sum(axis=-1) / among.sum(axis=-1).clip(1)
    return means


def _in_points(shares: Floats) -> Floats:
    points: Floats = (100 * shares).clip(0, 100).round(10) + 0.0
    return points
