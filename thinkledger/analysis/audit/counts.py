"""Scores that no count of right answers can give."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping

from thinkledger.analysis.audit.findings import Finding, origin, rounding_error, subject
from thinkledger.evidence.query_samples import samples_of
from thinkledger.schema.catalog_records import Benchmark
from thinkledger.schema.grouping import grouped
from thinkledger.schema.point_records import Point

_NO_COUNT = re.compile(
    r"f1|bleu|rouge|chrf|meteor|auc|ndcg|mrr|precision|recall|percentile|rating|reward|macro|token", re.I
)
_AVERAGED = re.compile(r"(?:avg|mean|average)\D{0,6}(\d{1,5})", re.I)
_FLOAT_SLACK = 1e-9
_UNROUNDED = 1e-4
_MOST_UNSTATED_REPEATS = 64
_FEWEST_WITNESSES = 3
_LARGEST_SHARE_OF_EXCEPTIONS = 0.2


def impossible_scores(points: Iterable[Point], benchmarks: Mapping[str, Benchmark]) -> Iterator[Finding]:
    """Find scores that are not a whole number of right answers out of their total.

    A point that states its problems and repeats is held to them. Any other is reported only if it is an
    exception among its source's scores.
    """
    sizes = {name: benchmark.n_problems for name, benchmark in benchmarks.items()}
    counted = (point for point in points if point.is_percent_level and not _NO_COUNT.search(point.metric))
    for siblings in grouped(counted, lambda point: (point.source_id, point.benchmark)).values():
        totals = {point.id: total for point in siblings if (total := _total(point, sizes))}
        odd = [point for point in siblings if point.id in totals and not _is_count(point, totals[point.id])]
        exceptional = len(odd) <= max(1, _LARGEST_SHARE_OF_EXCEPTIONS * len(totals))
        witnessed = len(totals) - len(odd) >= _FEWEST_WITNESSES
        for point in odd:
            suspect = _states_protocol(point) or (exceptional and (witnessed or not _may_be_a_mean(point)))
            if suspect and not _digits_show_repeats(point, totals[point.id]):
                yield _finding(point, totals[point.id])


def _total(point: Point, sizes: Mapping[str, int | None]) -> int | None:
    """The number of verdicts that the score is the mean of; None where it is no such mean, or not known."""
    n_problems = point.n_problems or (None if point.subset else sizes.get(point.benchmark))
    samples = samples_of(point)
    if n_problems is None or (samples > 1 and (point.averaged_over or 1) > samples):
        return None  # In the second case, the score is an estimate over subsets of the samples.
    stated = _AVERAGED.search(point.metric)
    unselected = samples if point.selection in (None, "single") else 1
    repeats = point.averaged_over or (int(stated[1]) if stated else unselected)
    return max(n_problems * repeats - (point.n_unscored or 0), 0)


def _states_protocol(point: Point) -> bool:
    """Whether the point's problems and repeats can be taken as stated.

    A citation, or a mean with its standard error, often leaves out how many repeats it is the mean of.
    """
    if point.n_problems is None:
        return False
    return point.averaged_over is not None or not (point.second_hand or point.standard_error)


def _may_be_a_mean(point: Point) -> bool:
    sampled = point.proxy == "C_samp" or "@" in point.metric or point.budget_label is not None
    return sampled or point.second_hand or point.standard_error is not None


def _is_count(point: Point, total: int) -> bool:
    rounding = rounding_error(point.score)
    reading = point.reading_error
    # Decimals are cut off as well as rounded: 20 of 30 is printed as 66.6.
    cut_off = 2 * rounding - 2 * _FLOAT_SLACK if rounding < 0.5 else rounding
    low = point.score - max(rounding, reading) - _FLOAT_SLACK
    high = point.score + max(cut_off, reading) + _FLOAT_SLACK
    return math.ceil(low * total / 100) <= high * total / 100


def _digits_show_repeats(point: Point, total: int) -> bool:
    """Whether an unrounded score is a count out of a multiple of `total`, and so a mean over repeats."""
    if point.averaged_over or rounding_error(point.score) >= _UNROUNDED:
        return False
    return any(_is_count(point, total * repeats) for repeats in range(2, _MOST_UNSTATED_REPEATS + 1))


def _finding(point: Point, total: int) -> Finding:
    below = math.floor(point.score * total / 100)
    nearest = " and ".join(f"{round(100 * count / total, 3):g}" for count in (below, below + 1))
    hint = "" if point.averaged_over else " If it is the mean of several runs, set averaged_over."
    return Finding.of(
        "impossible-score",
        [point],
        f"{subject(point)} is {point.score_text} in {origin(point)}, but no count out of {total:,} gives"
        f" that; the nearest are {nearest}.{hint}",
    )
