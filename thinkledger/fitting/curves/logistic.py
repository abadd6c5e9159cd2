"""Least squares for the logistic in log budget, which has two non-linear parameters.

The best cells of a grid start damped Gauss–Newton steps; floor and top are solved exactly at each one.
With v running from 0 to 1 over the log budgets, the curve is 1 / (1 + exp(−z)) with
z = steepness·(v − place) + _OVERHANG·(1 − 2·place). As `place` runs from 0 to 1, the midpoint
crosses the data, and at the least 2% of the rise stays inside it.
"""

import numpy as np

from thinkledger.fitting.curves.separable import SeriesBatch, Solution
from thinkledger.schema.arrays import Floats, Ints

_OVERHANG = 4
_GENTLEST = np.log(0.5)
_PLACES, _STEEPNESSES = (one.ravel() for one in np.meshgrid(np.linspace(0, 1, 33), np.linspace(0, 1, 9)))


def solve_logistic(batch: SeriesBatch) -> Solution:
    span = np.log(batch.x[:, -1:])
    v = np.log(batch.x) / span
    gaps = np.diff(v, axis=1)
    steepest = np.log(np.minimum(12 / np.where(gaps > 0, gaps, 1).min(axis=1, keepdims=True), 200))
    log_steepness = _GENTLEST + (steepest - _GENTLEST) * _STEEPNESSES
    left = batch.regress(_rise(v, _PLACES[None], log_steepness))[2]
    starts = _starts(left, batch.exact)
    place = _PLACES[starts]
    log_steepness = np.take_along_axis(np.broadcast_to(log_steepness, left.shape), starts, axis=1)
    place, log_steepness, left = _descend(batch, v, place, log_steepness, steepest)
    best = left.argmin(axis=1)[:, None]
    place, log_steepness = (np.take_along_axis(one, best, axis=1) for one in (place, log_steepness))
    floor, height, left = (one[:, 0] for one in batch.regress(_rise(v, place, log_steepness)))
    steepness = np.exp(log_steepness)
    midpoint = np.exp(span * (place - _OVERHANG * (1 - 2 * place) / steepness))
    is_tail = (place <= 0) | (place >= 1) | (log_steepness <= _GENTLEST)
    limit = np.where(log_steepness >= steepest, "step", np.where(is_tail, "tail", ""))[:, 0]
    return Solution((floor, floor + height, midpoint[:, 0], (steepness / span)[:, 0]), left, limit)


def _starts(left: Floats, every_steepness: bool) -> Ints:
    """The grid cells to start from, as indices: the best place for each steepness, or else the
    one best cell.
    """
    if not every_steepness:
        return np.asarray(left.argmin(axis=1)[:, None])
    rows = left.reshape(len(left), len(set(_STEEPNESSES)), -1)
    return np.asarray(rows.argmin(axis=2) + rows.shape[2] * np.arange(rows.shape[1]))


def _rise(v: Floats, place: Floats, log_steepness: Floats) -> Floats:
    """(series, candidates, points): each candidate's logistic curve, from 0 to 1, at each point."""
    offset = _OVERHANG * (1 - 2 * place)
    z = np.exp(log_steepness)[..., None] * (v[:, None] - place[..., None]) + offset[..., None]
    return np.asarray(1 / (1 + np.exp(-z)))


def _descend(
    batch: SeriesBatch, v: Floats, place: Floats, log_steepness: Floats, steepest: Floats
) -> tuple[Floats, Floats, Floats]:
    damping = np.full(place.shape, 1e-3)
    left = batch.regress(_rise(v, place, log_steepness))[2]
    for _ in range(60 if batch.exact else 10):
        along, steeper = _step(batch, v, place, log_steepness, steepest, damping)
        new_place = np.clip(place + along, 0, 1)
        new_steepness = np.clip(log_steepness + steeper, _GENTLEST, steepest)
        new_left = batch.regress(_rise(v, new_place, new_steepness))[2]
        better = new_left < left
        settled = np.abs(new_left - left) <= 1e-13 * left
        place, left = np.where(better, new_place, place), np.where(better, new_left, left)
        log_steepness = np.where(better, new_steepness, log_steepness)
        damping = np.where(better, damping / 5, np.maximum(damping, 1e-3) * 8)
        if settled.all():
            break
    return place, log_steepness, left


def _step(
    batch: SeriesBatch, v: Floats, place: Floats, log_steepness: Floats, steepest: Floats, damping: Floats
) -> tuple[Floats, Floats]:
    """One Levenberg–Marquardt step. A parameter that presses against its bound is held there."""
    rise, steepness = _rise(v, place, log_steepness), np.exp(log_steepness)[..., None]
    floor, height, _ = batch.regress(rise)
    residual = batch.y[:, None] - floor[..., None] - height[..., None] * rise
    centred = rise - batch.mean(rise)[..., None]
    spread = batch.mean(centred**2)
    by_z = height[..., None] * rise * (1 - rise)

    def column(z_change: Floats, at_low: Floats, at_high: Floats) -> tuple[Floats, Floats]:
        change = by_z * z_change
        change -= batch.mean(change)[..., None] + (batch.mean(change * centred) / spread)[..., None] * centred
        pull = batch.mean(change * residual)
        free = ~(((at_low <= 0) & (pull < 0)) | ((at_high <= 0) & (pull > 0)))
        return change * free[..., None], pull * free

    first, first_pull = column(-(steepness + 2 * _OVERHANG), place, 1 - place)
    second, second_pull = column(
        steepness * (v[:, None] - place[..., None]), log_steepness - _GENTLEST, steepest - log_steepness
    )
    floor_of_curvature = 1e-14 * batch.variance[:, None] + 1e-100
    a = batch.mean(first**2) * (1 + damping) + floor_of_curvature
    d = batch.mean(second**2) * (1 + damping) + floor_of_curvature
    b = batch.mean(first * second)
    determinant = a * d - b * b
    return (d * first_pull - b * second_pull) / determinant, (a * second_pull - b * first_pull) / determinant
