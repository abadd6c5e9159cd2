"""Least squares for forms that are linear but for one parameter, on many series at once.

The one parameter is searched on a grid and refined; the others are solved exactly at each value. No
start value is needed, and the search is laid out relative to the data, so the unit of x cannot matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thinkledger.schema.arrays import Floats

Limit = Literal["", "flat", "line", "log", "step", "edge", "tail"]
"""The degenerate shape that a fit has collapsed to when the points do not determine its parameters. It is
empty for an ordinary fit.
"""

_SLOWEST_RATES = np.log([1e-7, 1e-5, 1e-3])
_GRID = np.linspace(0, 1, 56)
_LARGEST_EXPONENT = 600


@dataclass(frozen=True)
class SeriesBatch:
    """Series of equal length, x rising along each. `x` and `weights` may have one row for all."""

    x: Floats
    """(series or 1, points), divided by its smallest value."""
    y: Floats
    """(series, points)"""
    weights: Floats
    """(series or 1, points), summing to 1."""
    exact: bool = True
    """False for resamples, which need three digits and not nine."""

    def mean(self, values: Floats) -> Floats:
        """The weighted mean over the points. `values` is (series, points) or (series, candidates, points)."""
        weights = self.weights if values.ndim == 2 else self.weights[:, None]
        means: Floats = np.vecdot(values, weights)
        return means

    @cached_property
    def y_mean(self) -> Floats:
        return self.mean(self.y)

    @cached_property
    def centred(self) -> Floats:
        return np.where(np.ptp(self.y, axis=1, keepdims=True) > 0, self.y - self.y_mean[:, None], 0)

    @cached_property
    def variance(self) -> Floats:
        return self.mean(self.centred**2)

    def regress(self, basis: Floats) -> tuple[Floats, Floats, Floats]:
        """Regress y on each candidate column of `basis`, which is (series or 1, candidates, points).

        Returns the intercept, the coefficient and the mean squared residual, each (series, candidates).
        """
        level = self.mean(basis)
        basis = basis - level[..., None]
        moment = np.vecdot(basis, (self.centred * self.weights)[:, None])
        coefficient = moment / np.maximum(self.mean(basis**2), np.finfo(float).tiny)
        if self.exact:
            # Subtracting the explained part from the variance would lose half the digits.
            left = self.mean((self.centred[:, None] - coefficient[..., None] * basis) ** 2)
        else:
            left = self.variance[:, None] - coefficient * moment
        return self.y_mean[:, None] - coefficient * level, coefficient, left


class Solution(NamedTuple):
    """The fits of a batch. Each array is (series,), and `parameters` apply to the scaled `SeriesBatch.x`."""

    parameters: tuple[Floats, ...]
    mean_square: Floats
    limit: NDArray[np.str_]


def solve_log(batch: SeriesBatch) -> Solution:
    alpha, beta, left = (one[:, 0] for one in batch.regress(np.log(batch.x)[:, None]))
    return Solution((alpha, beta), left, np.full(len(left), ""))


def solve_saturating(batch: SeriesBatch) -> Solution:
    (top, rise, k), left, limit = _solve_decay(batch, batch.x - 1, "line", _LARGEST_EXPONENT)
    return Solution((top, rise * np.exp(k), k), left, limit)


def solve_power(batch: SeriesBatch) -> Solution:
    return _solve_decay(batch, np.log(batch.x), "log", np.inf)


def _solve_decay(batch: SeriesBatch, distance: Floats, slow_limit: Limit, largest_rate: float) -> Solution:
    """y = top − rise·exp(−rate·distance), where the first point is at distance 0."""
    span = distance[:, -1:]
    position = distance / span
    first_step = np.where(position > 0, position, 1).min(axis=1, keepdims=True)
    # Past 25 the curve has ended, to eleven digits, before the second point.
    fastest = np.log(np.minimum(25 / first_step, largest_rate * span))
    slowest = np.minimum(np.log(0.01), fastest - 1)
    slow = np.minimum(_SLOWEST_RATES, slowest)
    grid = np.hstack([slow, slowest + (fastest - slowest) * _GRID])

    def regress(log_rates: Floats) -> tuple[Floats, Floats, Floats]:
        return batch.regress(-np.expm1(-np.exp(log_rates)[..., None] * position[:, None]))

    log_rate = _minimise(lambda log_rates: regress(log_rates)[2], grid, batch.exact)
    start, rise, left = (one[:, 0] for one in regress(log_rate))
    rate = np.exp(log_rate)
    is_step = ((rate * first_step > 12) | (log_rate > fastest - 1e-3))[:, 0]
    limit = np.where(rate[:, 0] < 1e-3, slow_limit, np.where(is_step, "step", ""))
    return Solution((start + rise, rise, (rate / span)[:, 0]), left, limit)


def _minimise(left_at: Callable[[Floats], Floats], grid: Floats, exact: bool) -> Floats:
    """(series, 1): the value at which `left_at`, the mean squared residual, is least.

    It zooms in on the grid's lowest dips, and ends at the vertex of a parabola through the best three values.
    """
    left = left_at(grid)
    rows, grid = np.arange(len(left))[:, None], np.broadcast_to(grid, left.shape)
    dips = left.copy()
    dips[:, 1:][left[:, 1:] >= left[:, :-1]] = np.inf
    dips[:, :-1][left[:, :-1] > left[:, 1:]] = np.inf
    # A second dip may be the deeper one once it is seen closely.
    best = dips.argsort(axis=1, kind="stable")[:, : 2 if exact else 1]
    low = grid[rows, np.maximum(best - 1, 0)]
    step = grid[rows, np.minimum(best + 1, grid.shape[1] - 1)] - low
    n_steps, n_rounds = (24, 3) if exact else (8, 2)
    for _ in range(n_rounds):
        step = step / n_steps
        zoomed = low[..., None] + step[..., None] * np.arange(n_steps + 1)
        left = left_at(zoomed.reshape(len(zoomed), -1)).reshape(zoomed.shape)
        middle = np.minimum(np.maximum(left.argmin(axis=2), 1), n_steps - 1)
        low, step = low + step * (middle - 1), 2 * step
    dip = left.min(axis=2).argmin(axis=1)[:, None]
    before, centre, after = (left[rows, dip, middle[rows, dip] + side] for side in (-1, 0, 1))
    bend = before - 2 * centre + after
    vertex = np.where(bend > 0, (before - after) / np.where(bend > 0, 2 * bend, 1), np.sign(before - after))
    return np.asarray(low[rows, dip] + step[rows, dip] / 2 * (1 + vertex.clip(-1, 1)))
