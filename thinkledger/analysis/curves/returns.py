"""What does each step of compute buy, what does a point cost, and where do the returns stop?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from thinkledger.analysis.curves.conversion import Converted, convert
from thinkledger.analysis.curves.curve_data import (
    AxisBasis,
    CurveAxis,
    CurveData,
    IntervalMethod,
    attempts_behind,
    read_curve,
)
from thinkledger.analysis.curves.fits import FitOptions, SeriesFit, fit_curve_data
from thinkledger.analysis.curves.form_fits import FormFit, finite
from thinkledger.analysis.curves.stop import Stop, describe_stop
from thinkledger.analysis.revisions import Revision, count_revisions
from thinkledger.evidence.point_errors import interval_of
from thinkledger.evidence.rate_book import RateBook
from thinkledger.fitting.curves.stopping import MARGIN_POINTS, gain_intervals
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.amounts import amount, unit_name
from thinkledger.schema.arrays import Floats
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Series
from thinkledger.schema.vocabulary import Proxy, counted_budget

_CURRENCIES: tuple[CurveAxis, ...] = ("usd", "seconds", "flops")
_COUNTS: tuple[CurveAxis, ...] = ("tokens", "steps")


@dataclass(frozen=True)
class Step:
    """One budget, and the finite differences from the budget before it. Costs are for one query."""

    budget: float | str
    score: float
    low: float | None
    high: float | None
    mean_tokens: float | None
    truncated_percent: float | None
    proxy_value: float | None
    """The place on the axis: the budget, or the mean that an effort level used."""
    usd: float | None
    seconds: float | None
    flops: float | None
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    marginal_utility: float | None = None
    elasticity: float | None = None
    """The arc elasticity: both changes are taken relative to the middle of the step."""
    units_per_point: float | None = None
    """The cost of a point gained, in the axis's unit and by `Returns.cost_basis`. None if the step gains
    nothing.
    """
    usd_per_point: float | None = None


@dataclass(frozen=True)
class FittedReturns:
    """The quantities of a `Step`, computed from one form's slope at `Returns.at`."""

    form: str
    r2: float | None
    marginal_utility: float | None
    marginal_utility_low: float | None
    marginal_utility_high: float | None
    elasticity: float | None
    elasticity_low: float | None
    elasticity_high: float | None
    half_saturation: float | None
    units_per_point: float | None
    usd_per_point: float | None
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class Returns:
    series: str
    model: str
    benchmark: str
    measured: bool
    proxy: Proxy | None
    axis: str | None
    axis_basis: AxisBasis
    cost_basis: Literal["used", "budget"]
    """Whether costs come from what a query used or, where that is not recorded, from its whole budget."""
    stop: Stop
    rows: tuple[Step, ...]
    at: float | None
    best: str | None
    fits: tuple[FittedReturns, ...]
    interval_method: IntervalMethod | None
    assumptions: tuple[str, ...]
    assumptions_by_cost: dict[str, tuple[str, ...]]
    """The same sentences, under the cost that rests on them: usd, seconds, flops or tokens."""
    revisions: tuple[Revision, ...]
    """For a run of `--method revise`: the answers that each revision turned right and wrong."""
    warnings: tuple[Notice, ...]


def find_returns(
    ledger: Ledger,
    chosen: Series,
    *,
    margin: float = MARGIN_POINTS,
    at: float | None = None,
    axis: CurveAxis | None = None,
    tokens_per_sample: float | None = None,
    with_fits: bool = True,
    seed: int = 0,
    book: RateBook | None = None,
) -> Returns:
    """The gain and cost of each step along a series, and where its returns stop. Disputed points are left
    out.
    """
    data = read_curve(ledger, chosen, "advice", axis=axis, seed=seed)
    if axis not in (None, data.unit):
        raise ThinkledgerError(
            f"The budgets of series {chosen.id!r} are not in {axis}. --axis is for finished attempts or"
            f" effort levels that record their {unit_name(axis)}s. Drop it, or use `fit --axis {axis}`."
        )
    curve = data.one_point_a_budget()
    rates = data.rates(book or RateBook(ledger))
    costs = {
        currency: convert(curve.points, rates, currency, tokens_per_sample)
        if curve.points
        else Converted(None)
        for currency in (*_CURRENCIES, *(unit for unit in _COUNTS if unit == curve.unit))
    }
    spent = next(
        (cost.values for unit, cost in costs.items() if unit == curve.unit and cost.values is not None),
        curve.x,
    )
    assumed = any(point.mean_tokens is None and point.token_basis != "mean" for point in curve.points)
    stop, stop_notices = describe_stop(ledger, curve, margin, seed)
    fittable = with_fits and not np.isnan(data.x).any()
    fitted = fit_curve_data(data, FitOptions(at)) if fittable else None
    notices = [*(fitted.warnings if fitted else data.notices), *stop_notices]
    notices += [notice for cost in costs.values() for notice in cost.notices]
    if obstacle := costs["usd"].obstacle:
        notices.append(Notice("unknown-cost", f"There is no cost per point in dollars. {obstacle}"))
    is_chain = any(
        counted_budget(point.budget_label or "") for point in data.points if point.proxy == "C_tok"
    )
    attempts = attempts_behind(ledger, data.points) if is_chain else None
    return Returns(
        series=chosen.id,
        model=chosen.model,
        benchmark=chosen.benchmark,
        measured=chosen.measured,
        proxy=data.proxy,
        axis=data.unit,
        axis_basis=data.basis,
        cost_basis="budget" if assumed and curve.unit == "tokens" else "used",
        stop=stop,
        rows=_steps(curve, spent, costs, seed),
        at=fitted.at if fitted else None,
        best=fitted.best if fitted else None,
        fits=_fitted_returns(fitted, curve, spent, costs["usd"].values) if fitted else (),
        interval_method=data.interval_method,
        assumptions=tuple(dict.fromkeys(text for cost in costs.values() for text in cost.assumptions)),
        assumptions_by_cost={name: cost.assumptions for name, cost in costs.items() if cost.assumptions},
        revisions=count_revisions(attempts) if attempts else (),
        warnings=tuple(notices),
    )


def _steps(curve: CurveData, spent: Floats, costs: dict[CurveAxis, Converted], seed: int) -> tuple[Step, ...]:
    """`spent` is what a query uses, in the axis's unit."""
    unknown = np.full(len(curve.points), np.nan)
    usd, seconds, flops = (unknown if (one := costs[name].values) is None else one for name in _CURRENCIES)
    gain_lows = gain_highs = unknown
    if curve.resamples:
        bounds = gain_intervals(curve.resamples, curve.shares, range(len(curve.points)), seed)
        gain_lows, gain_highs = np.insert(bounds, 0, np.nan, axis=1)
    gain, width, more, dearer = (np.diff(one, prepend=np.nan) for one in (curve.y, curve.x, spent, usd))
    middle_score, middle_budget = curve.y - gain / 2, curve.x - width / 2
    slope = gain / np.where(width > 0, width, np.nan)
    elasticity = slope * middle_budget / np.where(middle_score > 0, middle_score, np.nan)
    per_point = (
        np.where(cost >= 0, cost, np.nan) / np.where(gain > 1e-9, gain, np.nan) for cost in (more, dearer)
    )
    columns = [curve.x, usd, seconds, flops, gain, gain_lows, gain_highs, slope, elasticity, *per_point]
    return tuple(
        Step(
            curve.budget(index),
            point.score,
            *interval_of(point),
            point.mean_tokens,
            point.truncated_percent,
            *map(finite, row),
        )
        for index, (point, row) in enumerate(zip(curve.points, np.column_stack(columns), strict=True))
    )


def _fitted_returns(
    fitted: SeriesFit, curve: CurveData, spent: Floats, usd: Floats | None
) -> tuple[FittedReturns, ...]:
    """Each form's returns. Costs follow the slope of what was spent against the budget, because under a cap
    one more token of budget is spent only by the attempts that reach it.
    """
    if not fitted.fits:
        return ()
    places, first = np.unique(curve.x, return_index=True)
    spent_per_unit, usd_per_unit = (
        None if cost is None else float(np.interp(fitted.at or 0, places, np.gradient(cost[first], places)))
        for cost in (spent, usd)
    )
    follows_budget = np.allclose(spent, curve.x)
    readings = []
    for fit in fitted.fits:
        if not follows_budget and (warning := _rises_alone(fit, curve, fitted.at or 0)):
            readings.append(_from_fit(replace(fit, warnings=(*fit.warnings, warning)), None, None))
        else:
            readings.append(_from_fit(fit, spent_per_unit, usd_per_unit))
    return tuple(readings)


def _rises_alone(fit: FormFit, curve: CurveData, at: float) -> Notice | None:
    """A warning if the form gains more over the doubling up to `at` than the scores allow, or else None.

    Where use and scores have both levelled off, a form that goes on rising would make points look free.
    """
    if curve.resamples is None:
        return None
    ends = [int(np.abs(np.log(curve.x / budget)).argmin()) for budget in (at / 2, at)]
    start, end = curve.x[ends]
    scores = curve.resamples.scores[:, ends]
    most = float(curve.resamples.interval(scores[:, 1] - scores[:, 0])[1])
    along = np.array([(one.proxy_value, one.score) for one in fit.curve], dtype=np.float64)
    gain = float(np.diff(np.interp([start, end], *along.T))[0])
    if not gain > max(most, 0):
        return None
    return Notice(
        "poor-fit",
        f"It gains more from {amount(start, curve.unit)} to {amount(end, curve.unit)} than the scores allow,"
        " so it gives no cost of a point.",
    )


def _from_fit(fit: FormFit, spent_per_unit: float | None, usd_per_unit: float | None) -> FittedReturns:
    def per_point(cost: float | None) -> float | None:
        return finite(cost / slope) if cost and slope and min(cost, slope) > 0 else None

    def bounds(name: str) -> Sequence[float | None]:
        return (fit.intervals[name].low, fit.intervals[name].high) if fit.intervals else (None, None)

    slope = fit.marginal_utility
    utility_low, utility_high = bounds("marginal_utility")
    elasticity_low, elasticity_high = bounds("elasticity")
    return FittedReturns(
        form=fit.form,
        r2=fit.r2,
        marginal_utility=slope,
        marginal_utility_low=utility_low,
        marginal_utility_high=utility_high,
        elasticity=fit.elasticity,
        elasticity_low=elasticity_low,
        elasticity_high=elasticity_high,
        half_saturation=fit.half_saturation,
        units_per_point=per_point(spent_per_unit),
        usd_per_point=per_point(usd_per_unit),
        warnings=fit.warnings,
    )
