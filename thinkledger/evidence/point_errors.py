"""How uncertain a point's score is. Pass points from `load_points`, which fills in `n_problems`."""

import math
from collections.abc import Sequence

from thinkledger.fitting.curves.resampling import binomial_standard_error
from thinkledger.fitting.intervals import Z, wilson
from thinkledger.schema.point_records import Point


def stated_interval(point: Point) -> tuple[float, float] | None:
    """The 95% interval that the source gives, as bounds or as a standard error."""
    if point.score_low is not None and point.score_high is not None:
        return point.score_low, point.score_high
    error = point.standard_error
    return (point.score - Z * error, point.score + Z * error) if error else None


def interval_of(point: Point) -> tuple[float | None, float | None]:
    """The 95% interval of sampling and reading error together, or (None, None) if sampling error
    is unknown.
    """
    score, sampling = point.score, stated_interval(point)
    if sampling is None and point.n_problems and point.is_percent_level:
        estimate = wilson(score / 100 * point.n_problems, point.n_problems)
        sampling = estimate.low, estimate.high
    if sampling is None:
        return None, None
    low, high = sampling
    if reading := point.reading_error:
        low, high = score - math.hypot(score - low, reading), score + math.hypot(high - score, reading)
    return (max(low, 0), min(high, 100)) if point.is_percent_level else (low, high)


def sampling_error(point: Point) -> float | None:
    """A standard error: as stated, else from a stated interval, else from the number of problems."""
    if point.standard_error and not point.measured:
        return point.standard_error
    if stated := stated_interval(point):
        return abs(stated[1] - stated[0]) / (2 * Z)
    if point.n_problems and point.is_percent_level:
        return binomial_standard_error(point.score, point.n_problems)
    return None


def difference_error(points: Sequence[Point]) -> float | None:
    """The standard error of a difference between independent points; None if a sampling error is unknown."""
    sampling = [sampling_error(point) for point in points]
    if None in sampling:
        return None
    reading = (point.reading_error / math.sqrt(3) for point in points)
    return math.hypot(*filter(None, sampling), *reading)
