"""One form on one curve: its parameters, what is read off it, and the intervals of both."""

from dataclasses import dataclass

import numpy as np

from thinkledger.analysis.curves.curve_data import CurveData
from thinkledger.analysis.curves.curve_warnings import fit_warnings
from thinkledger.fitting.curves.least_squares import (
    MOST_DESCRIPTIVE_POINTS,
    Curves,
    aicc,
    bic,
    fit_form,
    fit_many,
    leave_one_out_error,
)
from thinkledger.fitting.curves.resampling import Resamples
from thinkledger.schema.arrays import Floats
from thinkledger.schema.notices import Notice


@dataclass(frozen=True)
class Interval:
    """A 95% interval. A bound is None where the evidence sets none."""

    low: float | None
    high: float | None


@dataclass(frozen=True)
class CurvePoint:
    """The fitted curve at one budget. `low` and `high` bound the score there, not the whole curve at once."""

    proxy_value: float
    score: float | None
    marginal_utility: float | None
    elasticity: float | None
    low: float | None = None
    high: float | None = None
    marginal_utility_low: float | None = None
    marginal_utility_high: float | None = None
    elasticity_low: float | None = None
    elasticity_high: float | None = None


@dataclass(frozen=True)
class FormFit:
    form: str
    formula: str
    latex: str
    params: dict[str, float]
    limit: str | None
    """What a degenerate fit has collapsed to, such as `line` or `step`. Its parameters then mean little."""
    r2: float | None
    df: int
    aicc: float | None
    bic: float | None
    """`aicc` and `bic` are None where there are too few points to compute them."""
    leave_one_out: float | None
    """The root mean square error, in points, of predicting each point from the rest. None at seven budgets or
    fewer.
    """
    score: float | None
    elasticity: float | None
    marginal_utility: float | None
    """The points gained for one more unit of the axis."""
    half_saturation: float | None
    intervals: dict[str, Interval]
    """The interval of each parameter and of the four fields above, by name. Empty where no error is known."""
    curve: tuple[CurvePoint, ...]
    warnings: tuple[Notice, ...]


def describe_fit(
    form: str,
    data: CurveData,
    x: Floats,
    weights: Floats | None,
    at: float,
    grid: Floats,
    cross_validate: bool,
) -> FormFit:
    curve = fit_form(form, x, data.y, weights)
    redrawn = fit_many(form, x, data.resamples.scores, weights, exact=False) if data.resamples else None
    cross_validate &= len(np.unique(x)) > MOST_DESCRIPTIVE_POINTS and curve.r2 is not None
    df = len(x) - len(curve.params)
    values = {name: finite(values[0]) for name, values in _statistics(curve.curves, at).items()}
    return FormFit(
        form=form,
        formula=curve.curves.form.formula,
        latex=curve.curves.form.latex,
        params=curve.params,
        limit=curve.limit or None,
        r2=curve.r2,
        df=df,
        aicc=aicc(curve, len(x)),
        bic=bic(curve, len(x)),
        leave_one_out=leave_one_out_error(form, x, data.y, weights) if cross_validate else None,
        score=values["score"],
        elasticity=values["elasticity"],
        marginal_utility=values["marginal_utility"],
        half_saturation=None if curve.limit else values["half_saturation"],
        intervals=_intervals(redrawn, data.resamples, at) if redrawn and data.resamples else {},
        curve=_along(curve.curves, redrawn, data.resamples, grid),
        warnings=tuple(fit_warnings(curve, df, np.append(x, at), data.is_percent)),
    )


def finite(value: float | np.floating) -> float | None:
    return float(value) + 0.0 if np.isfinite(value) else None


def _statistics(curves: Curves, at: float) -> dict[str, Floats]:
    found = curves.params | {
        "score": curves.score([at])[:, 0],
        "elasticity": curves.elasticity([at])[:, 0],
        "marginal_utility": curves.marginal_utility([at])[:, 0],
        "half_saturation": curves.half_saturation,
    }
    if "B" in found:
        # A fit that collapsed to a line or a log has a true rate of 0 and no asymptote,
        # though the search stops at a small rate.
        unbounded = np.isin(curves.limit, ("line", "log"))
        for name in ("A", "B", "half_saturation"):
            found[name] = found[name] * np.where(unbounded, np.inf, 1)
        rate = curves.form.parameters[-1]
        found[rate] = np.where(unbounded, 0, found[rate])
    return found


def _intervals(redrawn: Curves, resamples: Resamples, at: float) -> dict[str, Interval]:
    statistics = _statistics(redrawn, at)
    lows, highs = resamples.interval(np.column_stack(list(statistics.values())))
    return {
        name: Interval(finite(low), finite(high))
        for name, low, high in zip(statistics, lows, highs, strict=True)
    }


def _along(
    fitted: Curves, redrawn: Curves | None, resamples: Resamples | None, grid: Floats
) -> tuple[CurvePoint, ...]:
    readings = (Curves.score, Curves.marginal_utility, Curves.elasticity)
    columns = [read(fitted, grid)[0] for read in readings]
    if redrawn and resamples:
        columns += [bound for read in readings for bound in resamples.interval(read(redrawn, grid))]
    return tuple(
        CurvePoint(float(budget), *map(finite, row))
        for budget, row in zip(grid, np.column_stack(columns), strict=True)
    )
