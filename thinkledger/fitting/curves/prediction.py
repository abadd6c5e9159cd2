"""Predicting the score at a budget, with an interval that allows for the method's own error.

The fitted forms are not used: between the points they all predict worse than straight lines, and beyond the
points they diverge. `benchmarks/prediction.py` holds the back-tests, and says on which curves the constants
were chosen.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from thinkledger.fitting.curves.resampling import Resamples
from thinkledger.schema.arrays import Floats

PredictionMethod = Literal["observed", "interpolation", "damped-trend", "log-line", "last-score"]

_FADING_DOUBLINGS = 8
_CLEAR_WIN = 0.25
"""The log line is taken where its back-test error is under this share of the damped trend's."""
_BEND = 1.0
"""Scales the error of interpolation. Midway between two points, the curve may be off the straight line by
`_BEND` / 4 times the difference of their scores.
"""
_MORE, _LESS, _DRIFT = 1.5, 0.75, 1.5
"""These size the error of extrapolation. The true change may exceed the predicted one by `_MORE` times the
last doubling's change, for each doubling past the data. It may fall short by `_LESS` times the predicted
change. Each doubling also adds `_DRIFT` percent of the score's scale on both sides.
"""


@dataclass(frozen=True)
class Prediction:
    score: float
    low: float | None
    high: float | None
    """`low` and `high` are a 95% interval. They are None at an observed budget whose error is not known."""
    method: PredictionMethod


def predict(
    budgets: Floats,
    scores: Floats,
    at: float,
    *,
    bounds: tuple[Floats, Floats] | None = None,
    resamples: Resamples | None = None,
    is_percent: bool = True,
    ended: bool = False,
) -> Prediction:
    """Predict the score at the budget `at`, from the scores at two or more distinct, rising `budgets`.

    `bounds` are the low and high ends of the scores' own intervals. `ended` means that no attempt is cut off
    at the largest budget, so a larger one can change nothing.
    """
    places, place = np.log2(budgets), math.log2(at)
    limits = (0.0, 100.0) if is_percent else (-math.inf, math.inf)
    score, low, high = (
        float(np.interp(place, places, one)) for one in (scores, *(bounds or (scores, scores)))
    )
    below, above = score - low, high - score
    method: PredictionMethod = "observed"
    if np.isclose(places, place, rtol=0, atol=1e-9).any():
        down = up = 0.0
    elif places[0] < place < places[-1]:
        method, after = "interpolation", int(np.searchsorted(places, place))
        part = (place - places[after - 1]) / (places[after] - places[after - 1])
        down = up = _BEND * abs(scores[after] - scores[after - 1]) * part * (1 - part)
    elif ended and place > places[-1]:
        method, down, up = "last-score", 0.0, 0.0
    else:
        # Extrapolating below the smallest budget is the mirror image of extrapolating above the largest.
        side = 1 if place > places[-1] else -1
        places, place, scores = side * places[::side], side * place, scores[::side]
        method = _back_tested(places, scores, limits)
        score = float(_METHODS[method](places, scores[None], place, limits)[0])
        if resamples is not None:
            least, most = resamples.interval(
                _METHODS[method](places, resamples.scores[:, ::side], place, limits)
            )
            below, above = max(below, score - float(least)), max(above, float(most) - score)
        down, up = _method_error(places, scores, place, score, 100 if is_percent else float(np.ptp(scores)))
    below, above = math.hypot(below, down), math.hypot(above, up)
    if not below + above:
        return Prediction(score, None, None, method)
    return Prediction(score, max(score - below, limits[0]), min(score + above, limits[1]), method)


def _log_line(places: Floats, scores: Floats, place: float, limits: tuple[float, float]) -> Floats:
    """The score at `place` on the least-squares line of score against log budget.

    Here and below, `places` are log2 budgets, `scores` is (series, points), and the result is (series,).
    """
    centred = places - places.mean()
    line: Floats = scores.mean(axis=1) + scores @ centred / (centred @ centred) * (place - places.mean())
    return line.clip(*limits)


def _damped_trend(places: Floats, scores: Floats, place: float, limits: tuple[float, float]) -> Floats:
    """The score at `place` if the last doubling's gain continues, but fades.

    The gain shrinks further if it was already slowing, and as the score nears its limit. Where the log line
    predicts a smaller change, the result is midway between the two.
    """
    last, slope, before = scores[:, -1], _slope(places, scores, 0), _slope(places, scores, 1)
    slowing = (slope * before > 0) & (np.abs(slope) < np.abs(before))
    slope = slope * np.divide(slope, before, out=np.ones_like(slope), where=slowing)
    change = -slope * _FADING_DOUBLINGS * math.expm1(-(place - places[-1]) / _FADING_DOUBLINGS)
    if math.isfinite(limits[1]):
        room = np.where(change > 0, limits[1] - last, last - limits[0]).clip(1e-9)
        change = -np.sign(change) * room * np.expm1(-np.abs(change) / room)
    by_line = (_log_line(places, scores, place, limits) - last).clip(change.clip(max=0), change.clip(min=0))
    damped: Floats = last + (change + by_line) / 2
    return damped.clip(*limits)


_METHODS = {"damped-trend": _damped_trend, "log-line": _log_line}


def _slope(places: Floats, scores: Floats, doublings_back: int) -> Floats:
    """The gain in points per doubling, over the doubling that ends `doublings_back` before the last budget.

    If only part of that doubling was observed, that part is used.
    """
    end = max(places[-1] - doublings_back, places[0])
    start = max(end - 1, places[0])
    index = np.interp([start, end], places, np.arange(len(places)))
    before, after = np.floor(index).astype(int), np.ceil(index).astype(int)
    ends = scores[:, before] + (index - before) * (scores[:, after] - scores[:, before])
    slopes: Floats = (ends[:, 1] - ends[:, 0]) / max(end - start, 1e-9)
    return slopes


def _back_tested(places: Floats, scores: Floats, limits: tuple[float, float]) -> PredictionMethod:
    """Choose the method of extrapolation by a back-test: each predicts the last score from the curve as it
    stood one and two doublings earlier.
    """
    known = {int(np.searchsorted(places, places[-1] - back + 1e-9)) for back in (1, 2)} - {0, 1}
    errors = {
        name: sum(
            abs(method(places[:n], scores[None, :n], places[-1], limits)[0] - scores[-1]) for n in known
        )
        for name, method in _METHODS.items()
    }
    return "log-line" if errors["log-line"] < _CLEAR_WIN * errors["damped-trend"] else "damped-trend"


def _method_error(
    places: Floats, scores: Floats, place: float, score: float, scale: float
) -> tuple[float, float]:
    """How far below and above `score` the truth may lie, even if `scores` are exact."""
    slope, doublings = float(_slope(places, scores[None], 0)[0]), place - places[-1]
    drift = _DRIFT * scale / 100 * doublings
    further, back = _MORE * abs(slope) * doublings + drift, _LESS * abs(score - scores[-1]) + drift
    return (back, further) if slope >= 0 else (further, back)
