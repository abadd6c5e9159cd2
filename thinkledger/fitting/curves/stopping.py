"""Where returns stop, read from the scores themselves so that no choice of form decides it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from thinkledger.fitting.curves.resampling import Resamples, resample_problems
from thinkledger.fitting.many_budgets import own_intervals
from thinkledger.schema.arrays import Floats

StopStatus = Literal["reached", "not-reached", "falls", "unknown"]
MARGIN_POINTS = 1.0

_ROOM_FOR_A_PLATEAU = 0.8
"""A stop above this share of the largest budget does not count as reached. On a fine grid the last few
budgets are within any margin of each other, though the score still rises.
"""
_ROUNDING = 1e-9
_TAIL = 0.08
"""The probability left out at each end of the stop's interval. The interval is of whole budgets and includes
its ends, which brings its coverage to about 95%.
"""
_LUCK_TAIL = 0.25
_UNSEEN_REACH = 0.4


@dataclass(frozen=True)
class Stopping:
    """Where a curve stops gaining. `at`, `low`, `high`, `best` and `earlier` index the rising budgets."""

    status: StopStatus
    at: int
    low: int | None
    high: int | None
    best: int
    drop: float
    """The best score minus the score at the largest budget."""
    rises: bool | None
    """Whether some budget beats the smallest by more than chance. None where no error is known."""
    earlier: int
    """The budget nearest to half of the largest."""
    last_gain: tuple[float, float] | None
    """The 95% interval of the gain from `earlier` to the largest budget."""


def find_stop(
    budgets: Floats,
    scores: Floats,
    margin: float,
    resamples: Resamples | None,
    ended: bool = False,
    shares: Floats | None = None,
    seed: int = 0,
) -> Stopping:
    """Find the smallest of the distinct, rising `budgets` whose score is within `margin` of the best.

    `ended` means that no attempt is cut off at the largest budget, so a larger one can change nothing.
    `shares` are the (problems, budgets) scores from 0 to 1 behind `scores`, where they are available.
    """
    at, best = int(_first_within(scores[None], margin)[0]), int(scores.argmax())
    drop = float(scores[best] - scores[-1])
    earlier = int(np.abs(np.log2(budgets[:-1] / budgets[-1]) + 1).argmin())
    low = high = rises = last_gain = None
    falls = drop > margin + _ROUNDING
    if resamples is not None:
        seen = (
            resamples
            if shares is None
            else resample_problems(shares, seed, len(resamples.scores), unseen=False)
        )
        extended = seen if shares is None else _with_a_late_gain(seen, budgets, scores, at, shares, seed)
        low = min(_least_stop(seen, scores, margin), at)
        high = max(int(extended.interval(_first_within(extended.scores, margin), _TAIL)[1]), at)
        falls, rises = falls and resamples.any_above(scores, -1), resamples.any_above(scores, 0)
        least, most = gain_intervals(resamples, shares, [earlier, -1], seed)[:, 0]
        last_gain = float(least), float(most)
    status: StopStatus = "falls" if falls else "reached"
    if not falls and not ended and at > 0 and budgets[at] > _ROOM_FOR_A_PLATEAU * budgets[-1]:
        status = "unknown" if last_gain and not rises and last_gain[0] <= 0 else "not-reached"
    return Stopping(status, at, low, high, best, drop, rises, earlier, last_gain)


def gain_intervals(
    resamples: Resamples, shares: Floats | None, points: Sequence[int], seed: int = 0
) -> Floats:
    """(2, points − 1): the 95% interval of the gain from each of `points` to the next.

    Where all budgets ran on the same problems, this is the paired interval that `compare` gives, because
    resampling would take a gain on just two problems for a trend.
    """
    if shares is None or np.isnan(shares).any():
        return np.array(resamples.interval(np.diff(resamples.scores[:, points])))
    return own_intervals(np.diff(shares[:, points]), seed)


def _first_within(scores: Floats, margin: float) -> Floats:
    near = scores >= scores.max(axis=1, keepdims=True) - margin - _ROUNDING
    return np.asarray(near.argmax(axis=1), dtype=np.float64)


def _least_stop(resamples: Resamples, scores: Floats, margin: float) -> int:
    """The low end of the stop's interval, as an index into the budgets.

    The best of many noisy scores is high by luck, and more so in a resample. So a budget also counts as a
    possible stop where the luck of the later ones could explain why it is not within the margin.
    """
    errors = resamples.scores - scores
    _, luck = resamples.interval(np.maximum.accumulate(errors[:, ::-1], axis=1)[:, ::-1] - errors, _LUCK_TAIL)
    by_luck = (scores.max() - scores - luck <= margin + _ROUNDING).argmax()
    return int(min(resamples.interval(_first_within(resamples.scores, margin), _TAIL)[0], by_luck))


def _with_a_late_gain(
    seen: Resamples, budgets: Floats, scores: Floats, at: int, shares: Floats, seed: int
) -> Resamples:
    """The resamples, each with one made-up problem added whose score rises past the stop.

    Without it, no resample could gain later than the observed problems do. Its distance past the stop is
    exponential, scaled by how long the curve takes to climb from half to nine tenths of its height.
    """
    generator, places = np.random.default_rng([seed, 1]), np.log(budgets)
    height = np.maximum.accumulate(scores)
    half, most = np.interp(np.array([0.5, 0.9]) * height[-1], height + _ROUNDING * places, places)
    weight, distance = generator.exponential(size=(2, len(seen.scores), 1))
    gained = places >= places[at] + _UNSEEN_REACH * (most - half) * distance
    gain = 100 * (np.nanmax(shares, axis=1) - np.nanmin(shares, axis=1)).max()
    return Resamples((len(shares) * seen.scores + weight * gain * gained) / (len(shares) + weight))
