"""Resampled curves: other curves that the same evidence could have given.

The interval of any statistic of a curve is computed from them.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from thinkledger.fitting.intervals import PSEUDO_PROBLEM_WEIGHT, TAIL
from thinkledger.schema.arrays import Floats, Ints

DRAWS = 1000
_CHUNK_PROBLEMS = 2000
_ABSENT = 1e9


@dataclass(frozen=True)
class Resamples:
    scores: Floats
    """(draws, points)"""
    assumptions: int = 1
    """The draws are this many equal blocks, each made under its own assumption about the errors."""

    def interval(self, statistic: Floats, tail: float = TAIL) -> tuple[Floats, Floats]:
        """The 95% interval of (draws, ...) values, wide enough to hold under each assumption.

        NaN where the statistic is undefined in more draws than an interval's tails could hide.
        """
        blocks = statistic.reshape(self.assumptions, len(statistic) // self.assumptions, *statistic.shape[1:])
        undefined = np.isnan(statistic).mean(axis=0)
        quantile = np.nanquantile if undefined.any() else np.quantile
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            low, high = quantile(blocks, (tail, 1 - tail), axis=1, method="nearest")
        hidden = np.where(undefined > TAIL, np.nan, 0)
        return low.min(axis=0) + hidden, high.max(axis=0) + hidden

    def any_above(self, scores: Floats, reference: int) -> bool:
        """Whether some point is above the `reference` by more than chance, given how many there are."""
        errors = self.scores - self.scores[:, [reference]]
        spread = errors.std(axis=0).clip(1e-9)
        _, by_chance = self.interval(((errors - errors.mean(axis=0)) / spread).max(axis=1))
        return bool(((scores - scores[reference]) / spread).max() > by_chance + 1e-9)


def resample_problems(shares: Floats, seed: int = 0, draws: int = DRAWS, *, unseen: bool = True) -> Resamples:
    """Resample a curve from (problems, points) mean scores. Each problem gets one random weight for all
    budgets.

    With `unseen`, two pseudo-problems of half weight are added, one right and one wrong, as in
    `intervals.mean_score`. They swap at a random budget, because problems outside the sample may gain or lose
    where none in it does. NaN marks a problem that was not run at a budget; see `linked_scores`.
    """
    generator = np.random.default_rng(seed)
    n_points = shares.shape[1]
    extra = generator.gamma(PSEUDO_PROBLEM_WEIGHT * unseen, size=(2, draws)).T
    swapped = np.arange(n_points) >= generator.integers(n_points, size=(draws, 1))
    links = _links(shares)
    totals = np.where(swapped, extra[:, :1], extra[:, 1:])
    totals -= np.where(links >= 0, totals[:, links], 0)
    weight = np.tile(extra.sum(axis=1, keepdims=True), n_points)
    # Equal problems share one draw; sorting them also makes the order of the problems irrelevant.
    kinds, counts = np.unique(np.nan_to_num(_changes(shares, links), nan=_ABSENT), axis=0, return_counts=True)
    for start in range(0, len(kinds), _CHUNK_PROBLEMS):
        chunk = slice(start, start + _CHUNK_PROBLEMS)
        weights = generator.gamma(counts[chunk], size=(draws, len(counts[chunk])))
        seen = kinds[chunk] != _ABSENT
        totals += weights @ (kinds[chunk] * seen)
        weight += weights @ seen
    return Resamples(_summed_along(totals / weight, links, shares))


def linked_scores(shares: Floats) -> Floats:
    """(points,) scores in percent, where some budgets ran on only the first few problems, as in a race.

    Such a budget gets the score of the nearest budget that ran on more problems, plus the difference between
    the two on the problems that they share. So easy first problems do not flatter it, and the other budgets
    keep all their problems.
    """
    links = _links(shares)
    scores: Floats = _summed_along(np.nanmean(_changes(shares, links), axis=0)[None], links, shares)[0]
    return scores


def _links(shares: Floats) -> Ints:
    """For each point, the index of the nearest point that ran on more problems and shares some with it, or
    −1.
    """
    seen = ~np.isnan(shares)
    counts, places = seen.sum(axis=0), np.arange(shares.shape[1])
    fuller = (counts > counts[:, None]) & (seen.T.astype(np.float64) @ seen > 0)
    nearest = np.where(fuller, np.abs(places - places[:, None]), np.inf).argmin(axis=1)
    return np.where(fuller.any(axis=1), nearest, -1)


def _changes(shares: Floats, links: Ints) -> Floats:
    return shares - np.where(links >= 0, shares[:, links], 0)


def _summed_along(changes: Floats, links: Ints, shares: Floats) -> Floats:
    scores = changes.copy()
    for point in np.isnan(shares).sum(axis=0).argsort():
        if links[point] >= 0:
            scores[:, point] += scores[:, links[point]]
    percent: Floats = 100 * scores.clip(0, 1)
    return percent


def propagate_errors(
    scores: Floats, reading_errors: Floats, standard_errors: Floats, seed: int = 0, draws: int = DRAWS
) -> Resamples:
    """Resample a curve from a source's (points,) scores and errors. A reading error of ±e is drawn uniformly.

    A source does not say how its points' sampling errors go together, so three cases are drawn: independent,
    which moves single steps most; all alike, which moves the level most; and nested, where a problem once
    solved stays solved, which moves the overall slope most.
    """
    generator = np.random.default_rng(seed)
    shape = (draws, len(scores))
    independent = generator.standard_normal(shape)
    alike = np.broadcast_to(generator.standard_normal((draws, 1)), shape)
    nested = _nested_errors(scores, generator.standard_normal(shape))
    sampling = np.vstack([independent, alike, nested]) if standard_errors.any() else independent
    reading = reading_errors * generator.uniform(-1, 1, sampling.shape)
    return Resamples(scores + reading + standard_errors * sampling, len(sampling) // draws)


def _nested_errors(scores: Floats, normal: Floats) -> Floats:
    """(draws, points) standard normal errors for the case where a problem once solved stays solved.

    The correlation of two points' errors is the square root of the ratio of their odds.
    """
    order = np.argsort(scores, kind="stable")
    shares = scores[order].clip(1, 99) / 100
    odds = shares / (1 - shares)
    errors = np.empty_like(normal)
    errors[:, order] = np.cumsum(normal * np.sqrt(np.diff(odds, prepend=0)), axis=1) / np.sqrt(odds)
    return errors


def binomial_standard_error(score: float, n_problems: int) -> float:
    """The standard error, in points, of a score in percent.

    Two right and two wrong answers are added (Agresti–Coull), so that 0% has an error too.
    """
    share = (score / 100 * n_problems + 2) / (n_problems + 4)
    return float(100 * np.sqrt(share * (1 - share) / (n_problems + 4)))
