"""Points that state one fact: those that repeat it, and those that differ in its score or its grade."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

from thinkledger.analysis.audit.findings import Finding, metric_family, origin, rounding_error, subject
from thinkledger.evidence.eligibility import usable_for
from thinkledger.evidence.point_errors import stated_interval
from thinkledger.evidence.query_samples import samples_of
from thinkledger.schema.grouping import grouped
from thinkledger.schema.point_records import Point
from thinkledger.schema.spellings import slug
from thinkledger.schema.vocabulary import NATURAL

NEARLY_THE_SAME_BUDGET = 1.05
STEEP_POINTS_PER_LOG_BUDGET = 30
"""How much a curve may gain per unit of ln(budget) before two nearby points conflict. This is 21 points for a
doubling, where s1's curve on AIME gains 15.
"""

_MOST_NAMED = 3
_FEWEST_MATCHED_TOTALS = 3
_LEAST_MATCHED_SHARE = 0.75


def conflicts(points: Iterable[Point]) -> Iterator[Finding]:
    for point, others in _at_odds(usable_for("display", points), _disagree):
        named = "; ".join(_statement(other, point) for other in others[:_MOST_NAMED])
        more = f"; and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        message = f"{subject(point)} is {_statement(point, point)}, but {named}{more}."
        yield Finding.of("conflict", [point, *others], message)


def contradicted_totals(points: Sequence[Point]) -> Iterator[Finding]:
    """Find published scores that differ from the runs that they were evidently computed from.

    If runs match most of a source's scores to within one problem, they are taken to be its raw data, so
    sampling error cannot excuse a difference. Larger differences are reported by `conflicts`.
    """
    measured = grouped((one for one in points if one.measured), lambda one: (_fact(one), _position(one)))
    pairs = []
    for total in (one for one in usable_for("display", points) if not one.measured):
        if rows := [
            one
            for one in measured.get((_fact(total), _position(total)), ())
            if total.n_problems in (None, one.n_problems) and _same_conditions(total, one)
        ]:
            pairs.append((total, min(rows, key=lambda one: abs(one.score - total.score))))
    for siblings in grouped(pairs, lambda pair: (pair[0].source_id, pair[0].benchmark)).values():
        odd = [pair for pair in siblings if not _within_reading(*pair, 100 / (pair[1].n_problems or 1))]
        n_matched = len(siblings) - len(odd)
        if n_matched >= max(_FEWEST_MATCHED_TOTALS, _LEAST_MATCHED_SHARE * len(siblings)):
            for total, summed in (pair for pair in odd if not _disagree(*pair)):
                message = (
                    f"{subject(total)} is {_statement(total, total)}, but {_statement(summed, total)}."
                    f" The runs give {n_matched:,} other scores of this source to within a problem."
                )
                yield Finding.of("conflict", [total, summed], message)


def two_grades(points: Iterable[Point]) -> Iterator[Finding]:
    for point, twins in _at_odds(points, _graded_differently):
        grades = "; ".join(f"{one.grade} in {origin(one)}" for one in [point, *twins[:_MOST_NAMED]])
        message = f"{subject(point)} scores {point.score:g} under different grades: {grades}."
        yield Finding.of("two-grades", [point, *twins], message)


def restatements(points: Iterable[Point]) -> set[str]:
    """The ids of points that only repeat another. The original is the first-hand one, then the
    best graded.
    """
    repeats: set[str] = set()
    for group in grouped(points, lambda point: (_fact(point), _position(point))).values():
        standing: list[Point] = []
        for point in sorted(group, key=lambda point: (point.second_hand, point.grade)):
            if any(_repeats(point, original) for original in standing):
                repeats.add(point.id)
            else:
                standing.append(point)
    return repeats


def _repeats(point: Point, original: Point) -> bool:
    """Whether `point` repeats `original`. A source's own rows never do, even where their scores are equal."""
    cited = point.second_hand or point.source_id != original.source_id
    return cited and _same_conditions(point, original) and _within_reading(point, original)


def _at_odds(
    points: Iterable[Point], clash: Callable[[Point, Point], bool]
) -> Iterator[tuple[Point, list[Point]]]:
    """Yield each point with all that clash with it, the most contested first, so that a clash is reported
    once.
    """
    for group in grouped(points, _fact).values():
        ordered = sorted(group, key=_position)
        rivals = [(one, [other for other in _nearby(one, ordered) if clash(one, other)]) for one in ordered]
        reported: set[str] = set()
        for point, others in sorted(rivals, key=lambda pair: -len(pair[1])):
            if others and point.id not in reported:
                reported |= {other.id for other in others}
                yield point, others


def _graded_differently(one: Point, other: Point) -> bool:
    same_number = one.score == other.score and _position(one) == _position(other)
    return same_number and one.grade != other.grade and _same_conditions(one, other)


def _fact(point: Point) -> tuple[object, ...]:
    """The key that must be equal for two points to be compared. A point with no budget counts as one sample,
    run to its end.
    """
    proxy = point.proxy if point.proxy_value is not None else "C_samp"
    held_fixed = point.budget if proxy == "C_samp" else samples_of(point)
    return (
        point.model,
        point.benchmark,
        slug(point.subset or ""),
        metric_family(point),
        point.unit,
        point.kind,
        proxy,
        held_fixed,
        slug(point.budget_label or NATURAL),
    )


def _position(point: Point) -> float:
    return point.proxy_value or 1


def _nearby(point: Point, ordered: Sequence[Point]) -> Sequence[Point]:
    start = bisect_left(ordered, _position(point) / NEARLY_THE_SAME_BUDGET, key=_position)
    return ordered[start : bisect_right(ordered, _position(point) * NEARLY_THE_SAME_BUDGET, key=_position)]


def _same_conditions(one: Point, other: Point) -> bool:
    """Whether two points could have been measured under the same conditions.

    Across sources, an unstated condition matches anything. Within one source, a stated method or style
    differs from an unstated one.
    """
    pairs = [(one.method, other.method), (one.style, other.style)]
    if one.source_id == other.source_id and any(bool(mine) != bool(theirs) for mine, theirs in pairs):
        return False
    pairs.append((one.token_basis, other.token_basis))
    if samples_of(one) > 1:
        pairs.append((one.selection, other.selection))
    return all(slug(mine) == slug(theirs) for mine, theirs in pairs if mine and theirs)


def _disagree(one: Point, other: Point) -> bool:
    # Two runs share their problems, and `compare` is the test for them.
    if one.score == other.score or (one.measured and other.measured):
        return False
    gap = abs(math.log(_position(one) / _position(other)))
    along_one_curve = gap and (one.series_id, one.source_id) == (other.series_id, other.source_id)
    if along_one_curve or (gap and one.unit != "percent"):
        return False
    sampling = math.hypot(_margin(one, other.score), _margin(other, one.score))
    slack = sampling + STEEP_POINTS_PER_LOG_BUDGET * gap
    return not _within_reading(one, other, slack) and _same_conditions(one, other)


def _within_reading(one: Point, other: Point, slack_points: float = 0) -> bool:
    reading = one.reading_error + other.reading_error
    rounding = max(rounding_error(one.score), rounding_error(other.score))
    return abs(one.score - other.score) <= max(reading, rounding) + slack_points + 1e-9


def _margin(point: Point, towards: float) -> float:
    """The distance in points from the score to the end of its stated 95% interval that faces `towards`."""
    low, high = stated_interval(point) or (point.score, point.score)
    return abs((high if towards > point.score else low) - point.score)


def _statement(point: Point, first: Point) -> str:
    at = f" at {point.budget_text}" if _position(point) != _position(first) else ""
    if point.measured:
        return f"{point.score_text}{at} in the attempts of run {point.exact_location}"
    place = f"in {origin(point)}" if point.source_id or point.exact_location else "as published"
    return f"{point.score_text}{at} {place}"
