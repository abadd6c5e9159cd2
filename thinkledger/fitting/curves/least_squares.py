"""Fitting a form to one series or to many, and what can be read off the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from thinkledger.fitting.curves.forms import FORMS, Form
from thinkledger.fitting.curves.knee import solve_knee
from thinkledger.fitting.curves.logistic import solve_logistic
from thinkledger.fitting.curves.separable import (
    SeriesBatch,
    Solution,
    solve_log,
    solve_power,
    solve_saturating,
)
from thinkledger.schema.arrays import Floats

FEWEST_POINTS = 3
MOST_DESCRIPTIVE_POINTS = 7
"""With this many points or fewer, a fit only describes them: it validates nothing, and no form is called
best.
"""

_CHUNK_POINTS = 8_000
_SOLVERS: dict[str, Callable[[SeriesBatch], Solution]] = {
    "log": solve_log,
    "saturating": solve_saturating,
    "power": solve_power,
    "knee": solve_knee,
    "logistic": solve_logistic,
}
# These convert parameters that were fitted against c / unit into parameters against c.
_IN_OWN_UNIT: dict[str, Callable[..., tuple[Floats, ...]]] = {
    "log": lambda unit, alpha, beta: (alpha - beta * np.log(unit), beta),
    "saturating": lambda unit, A, B, k: (A, B, k / unit),
    "power": lambda unit, A, B, gamma: (A, B * unit**gamma, gamma),
    "knee": lambda unit, P0, beta1, beta2, knee: (P0, beta1 / unit, beta2 / unit, knee * unit),
    "logistic": lambda unit, floor, A, midpoint, slope: (floor, A, midpoint * unit, slope),
}


@dataclass(frozen=True)
class Curves:
    """One form fitted to several series. Arrays are (series,); functions of c give (series, len(c))."""

    form: Form
    unit: Floats
    """The smallest x. Curves are evaluated at c / unit, where no parameter can overflow."""
    scaled_parameters: tuple[Floats, ...]
    mean_square: Floats
    variance: Floats
    limit: NDArray[np.str_]
    """The `separable.Limit` that each fit has collapsed to, or an empty string."""

    @property
    def params(self) -> dict[str, Floats]:
        with np.errstate(all="ignore"):
            values = _IN_OWN_UNIT[self.form.name](self.unit, *self.scaled_parameters)
        return dict(zip(self.form.parameters, values, strict=True))

    @property
    def half_saturation(self) -> Floats:
        """The budget at which half of the whole rise is reached; NaN for a form that has none."""
        if self.form.name == "saturating":
            return math.log(2) / self.params["k"]
        return self.params.get("midpoint", np.full(len(self.unit), np.nan))

    def score(self, c: ArrayLike) -> Floats:
        return self.form.score(*self._arguments(c))

    def marginal_utility(self, c: ArrayLike) -> Floats:
        return self.form.slope(*self._arguments(c)) / self.unit[:, None]

    def elasticity(self, c: ArrayLike) -> Floats:
        """The relative change in score per relative change in c. NaN where the fitted score is
        not positive.
        """
        score = self.score(c)
        with np.errstate(all="ignore"):
            return np.asarray(self.marginal_utility(c) * np.asarray(c) / np.where(score > 0, score, np.nan))

    def _arguments(self, c: ArrayLike) -> tuple[Floats, ...]:
        with np.errstate(over="ignore"):
            scaled = np.asarray(c, dtype=np.float64) / self.unit[:, None]
        return (scaled, *(values[:, None] for values in self.scaled_parameters))


@dataclass(frozen=True)
class Curve:
    """One form fitted to one series."""

    curves: Curves

    @property
    def params(self) -> dict[str, float]:
        return {name: float(values[0]) for name, values in self.curves.params.items()}

    @property
    def r2(self) -> float | None:
        """None for a flat series, which has nothing to explain."""
        variance = self.curves.variance[0]
        return float(1 - self.curves.mean_square[0] / variance) if variance > 0 else None

    @property
    def limit(self) -> str:
        return str(self.curves.limit[0])

    def score(self, c: ArrayLike) -> Floats:
        scores: Floats = self.curves.score(np.ravel(c))[0]
        return scores.reshape(np.shape(c))


def why_not_fitted(form: str, x: ArrayLike) -> str | None:
    """The reason why `form` cannot be fitted at these x, or None if it can.

    Repeats of one x count once, because they say nothing about a curve's shape.
    """
    needed = max(len(FORMS[form].parameters), FEWEST_POINTS)
    distinct = len(np.unique(np.asarray(x)))
    if distinct >= needed:
        return None
    return (
        f"needs {needed} points at different budgets, and there {'is' if distinct == 1 else 'are'} {distinct}"
    )


def fit_form(form: str, x: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> Curve:
    """Fit `form` to one series by least squares. `x` (positive) and `y` (finite) are (points,),
    in any order.
    """
    if reason := why_not_fitted(form, x):
        raise ValueError(f"the {form} form {reason}")
    return Curve(fit_many(form, x, y, weights))


def fit_many(
    form: str, x: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None, *, exact: bool = True
) -> Curves:
    """Fit each row of `y`, which is (series, points). `x` and `weights` have that shape, or one row for all.

    Each row of `x` must pass `why_not_fitted`. `exact=False` stops at about three digits.
    """
    xs, ys = (np.atleast_2d(np.asarray(one, dtype=np.float64)) for one in (x, y))
    ws = np.ones_like(xs) if weights is None else np.atleast_2d(np.asarray(weights, dtype=np.float64))
    if (xs[:, 1:] < xs[:, :-1]).any():
        order = np.argsort(xs, axis=1, kind="stable")
        xs, ys, ws = (np.take_along_axis(one, order, axis=1) for one in (xs, ys, ws))
    arrays = (xs / xs[:, :1], ys, ws / ws.sum(axis=1, keepdims=True))
    # In chunks, so that the searches' temporary arrays stay in the processor's cache.
    rows = max(_CHUNK_POINTS // ys.shape[1], 1)
    batches = []
    for start in range(0, len(ys), rows):
        scaled, scores, shares = (one if len(one) == 1 else one[start : start + rows] for one in arrays)
        batches.append(SeriesBatch(scaled, scores, shares, exact))
    solutions = [_SOLVERS[form](batch) for batch in batches]
    variance = np.concatenate([batch.variance for batch in batches])
    return Curves(
        FORMS[form],
        np.broadcast_to(xs[:, 0], len(ys)),
        tuple(np.concatenate(parts) for parts in zip(*(one.parameters for one in solutions), strict=True)),
        np.concatenate([one.mean_square for one in solutions]),
        variance,
        np.where((variance == 0) & (form != "log"), "flat", np.concatenate([one.limit for one in solutions])),
    )


def aicc(curve: Curve, n_points: int) -> float | None:
    """Akaike's information criterion, corrected for small samples, or None where it is undefined.

    The variance counts as a parameter.
    """
    count = len(curve.params) + 1
    if n_points <= count + 1 or curve.r2 is None:
        return None
    return _misfit(curve, n_points) + 2 * count * n_points / (n_points - count - 1)


def bic(curve: Curve, n_points: int) -> float | None:
    """Schwarz's criterion, with parameters counted as in `aicc`. None where no degree of freedom is left."""
    if n_points <= len(curve.params) or curve.r2 is None:
        return None
    return _misfit(curve, n_points) + (len(curve.params) + 1) * math.log(n_points)


def _misfit(curve: Curve, n_points: int) -> float:
    """Minus twice the log-likelihood under normal errors, less the terms that all forms share."""
    # Below this a residual is rounding, and exact fits should tie.
    mean_square = max(curve.curves.mean_square[0], 1e-12 * curve.curves.variance[0])
    return float(n_points * np.log(mean_square))


def leave_one_out_error(form: str, x: Floats, y: Floats, weights: Floats | None = None) -> float | None:
    """The root mean square error, in points, of predicting each point from the others."""
    n = len(x)
    if len(np.unique(x)) <= len(FORMS[form].parameters):
        return None
    left_out = np.arange(n) if n <= 200 else np.argsort(x)[np.linspace(0, n - 1, 200).astype(int)]
    others = (left_out[:, None] + np.arange(1, n)) % n
    curves = fit_many(form, x[others], y[others], None if weights is None else weights[others], exact=n <= 20)
    with np.errstate(over="ignore"):
        squares = (curves.score(x[left_out, None])[:, 0] - y[left_out]) ** 2
    error = np.sqrt(np.average(squares, weights=None if weights is None else weights[left_out]))
    return float(error) if np.isfinite(error) else None
