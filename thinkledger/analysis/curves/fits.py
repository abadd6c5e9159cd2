"""Which curves describe a series, how sure is each, and what does a little more compute buy on it?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thinkledger.analysis.audit.printed_fits import FitMismatch, mismatch_of
from thinkledger.analysis.curves.conversion import Converted, convert
from thinkledger.analysis.curves.curve_data import AxisBasis, CurveAxis, CurveData, IntervalMethod, read_curve
from thinkledger.analysis.curves.form_fits import FormFit, describe_fit
from thinkledger.analysis.curves.stop import cut_at_the_end
from thinkledger.evidence.eligibility import fittable, usable_for
from thinkledger.evidence.point_errors import interval_of
from thinkledger.evidence.points import group_series, load_points
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.fitting.curves.forms import FORMS
from thinkledger.fitting.curves.least_squares import FEWEST_POINTS, MOST_DESCRIPTIVE_POINTS, why_not_fitted
from thinkledger.fitting.curves.prediction import Prediction, predict
from thinkledger.ledger.catalog_store import descriptions, observations
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.amounts import amount, unit_name
from thinkledger.schema.arrays import Floats
from thinkledger.schema.catalog_records import PrintedFit, Source
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.rows import Rows
from thinkledger.schema.vocabulary import Grade, Proxy
from thinkledger.schema.wording import counted

_CLEAR_AICC_LEAD = 2
_NEGLIGIBLE_R2 = 0.005
_UNTESTED_R2 = 0.05
"""The extra R² that a form needs in order to be drawn when it has as many parameters as there are points."""


@dataclass(frozen=True)
class FittedPoint:
    proxy_value: float
    """The point's budget, in the unit of the fit's `axis`."""
    score: float
    low: float | None
    high: float | None
    setting: str
    """What else tells the point from the others: its effort, or how its answer was picked."""
    grade: Grade
    source_id: str | None
    exact_location: str | None


@dataclass(frozen=True)
class SkippedForm:
    form: str
    reason: str


@dataclass(frozen=True)
class SeriesFit:
    series: str
    model: str
    benchmark: str
    measured: bool
    proxy: Proxy | None
    axis: str | None
    """The unit of every budget here: tokens, samples, usd, flops, steps or seconds."""
    axis_basis: AxisBasis
    is_percent: bool
    n: int
    at: float | None
    """The budget at which each fit's score, elasticity and marginal utility are taken."""
    prediction: Prediction | None
    """The best estimate of the score at `at`. It does not depend on any form, and needs at least
    two budgets.
    """
    weighted: bool
    interval_method: IntervalMethod | None
    best: str | None
    """The form with the least AICc; None at seven budgets or fewer."""
    closest: str | None
    """The simplest form that follows the points about as closely as any. Charts draw it."""
    fits: tuple[FormFit, ...]
    skipped: tuple[SkippedForm, ...]
    points: tuple[FittedPoint, ...]
    assumptions: tuple[str, ...]
    warnings: tuple[Notice, ...]
    sources: tuple[Source, ...] = ()
    printed_otherwise: tuple[FitMismatch, ...] = ()
    """Fits of this series that a source prints, and that its points do not give."""


@dataclass(frozen=True)
class FitOptions:
    at: float | None = None
    """The budget at which to read the fits. By default it is the largest observed."""
    axis: CurveAxis | None = None
    """The unit to fit against. By default it is the series' own proxy."""
    tokens_per_sample: float | None = None
    weighted: bool = False
    """Weigh each point by the inverse of its variance."""
    grid: int = 0
    """The number of log-spaced budgets at which each fit's `curve` is given. With 0, it is given at the
    points.
    """
    cross_validate: bool = True
    """False leaves out each fit's `leave_one_out`, which takes a refit for every point."""


def fit_series(ledger: Ledger, series: Series, options: FitOptions | None = None, seed: int = 0) -> SeriesFit:
    options = options or FitOptions()
    data = read_curve(ledger, series, axis=options.axis, seed=seed)
    ended = bool(data.points) and cut_at_the_end(ledger, data) == 0
    cited = {point.source_id for point in data.points}
    printed = (one for one in observations(ledger, PrintedFit) if one.series == series.id)
    return replace(
        fit_curve_data(data, options, RateBook(ledger), ended),
        sources=tuple(source for source in descriptions(ledger, Source).values() if source.id in cited),
        printed_otherwise=tuple(filter(None, (mismatch_of(one, fittable(series.points)) for one in printed))),
    )


def fit_all(ledger: Ledger, options: FitOptions, **filters: Any) -> Rows[SeriesFit]:
    """Every stored series that can be fitted, without intervals, which would mean reading all attempts."""
    everything, book = group_series(load_points(ledger, **filters)), RateBook(ledger)
    rows, n_off_axis = [], 0
    for series in everything:
        if len(usable_for("fit", series.points)) < FEWEST_POINTS:
            continue
        data = read_curve(ledger, series, axis=options.axis, intervals=False)
        if _on_axis(data, options, book).obstacle:
            n_off_axis += 1
        elif (result := fit_curve_data(data, options, book)).fits:
            rows.append(result)
    reasons = {
        "have under three usable budgets": len(everything) - len(rows) - n_off_axis,
        f"have no known cost in {unit_name(options.axis)}s": n_off_axis,
    }
    notices = stored_run_warnings(ledger, (point.run_id for series in everything for point in series.points))
    if why := " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count):
        message = (
            f"Of {len(everything):,} series, {why}, and were left out. `fit --series ID` says why for one."
        )
        notices = [Notice("left-out", message), *notices]
    return Rows(rows, notices)


def fit_curve_data(
    data: CurveData, options: FitOptions, book: RateBook | None = None, ended: bool = False
) -> SeriesFit:
    """Fit every form to a curve. `book` is needed to convert it to another axis.

    `ended` means that no budget larger than the last could change the score.
    """
    series, converted = data.series, _on_axis(data, options, book)
    if converted.obstacle:
        raise ThinkledgerError(
            f"Series {series.id!r} cannot be shown in {options.axis}. {converted.obstacle}"
        )
    budgets = data.x if converted.values is None else converted.values
    # Budgets that differ only by the rounding of some arithmetic are one budget.
    x = np.array([float(f"{budget:.13g}") for budget in budgets])
    at = options.at or (float(x.max()) if x.size else None)
    reasons = {form: why_not_fitted(form, x) for form in FORMS}
    fits: tuple[FormFit, ...] = ()
    if at and None in reasons.values():
        weights = _weights(data) if options.weighted else None
        grid = np.geomspace(x.min(), x.max(), options.grid) if options.grid else np.unique(x)
        fits = tuple(
            describe_fit(form, data, x, weights, at, grid, options.cross_validate)
            for form in FORMS
            if not reasons[form]
        )
    ranked = []
    if len(np.unique(x)) > MOST_DESCRIPTIVE_POINTS:
        ranked = sorted((fit for fit in fits if fit.aicc is not None), key=lambda fit: fit.aicc or 0)
    return SeriesFit(
        series=series.id,
        model=series.model,
        benchmark=series.benchmark,
        measured=series.measured,
        proxy=data.proxy,
        axis=options.axis or data.unit,
        axis_basis=data.basis if converted.values is None else "used",
        is_percent=data.is_percent,
        n=len(x),
        at=at,
        prediction=_prediction(replace(data, x=x).one_point_a_budget(), at, ended),
        weighted=options.weighted,
        interval_method=data.interval_method,
        best=ranked[0].form if ranked else None,
        closest=_closest(fits),
        fits=fits,
        skipped=tuple(SkippedForm(form, reason) for form, reason in reasons.items() if reason),
        points=tuple(map(_fitted_point, x, data.points)),
        assumptions=converted.assumptions,
        warnings=(
            *_support_warnings(x, at, options.axis or data.unit),
            *data.notices,
            *converted.notices,
            *_ranking_warnings(ranked),
        ),
    )


def _fitted_point(place: float, point: Point) -> FittedPoint:
    low, high = interval_of(point)
    selection = point.selection if point.proxy == "C_samp" else None
    return FittedPoint(
        proxy_value=float(place),
        score=point.score,
        low=low,
        high=high,
        setting=selection or point.budget_label or "",
        grade=point.grade,
        source_id=point.source_id,
        exact_location=point.exact_location,
    )


def _on_axis(data: CurveData, options: FitOptions, book: RateBook | None) -> Converted:
    placed = options.axis == data.unit and data.basis != "stated"
    if options.axis is None or book is None or placed or not data.points:
        return Converted(None)
    converted = convert(data.points, data.rates(book), options.axis, options.tokens_per_sample)
    if converted.values is not None and not (converted.values > 0).all():
        return Converted(None, obstacle="A point comes to 0, and a fit needs positive budgets.")
    return converted


def _prediction(curve: CurveData, at: float | None, ended: bool) -> Prediction | None:
    if at is None or len(curve.points) < 2:
        return None
    bounds = np.array([interval_of(point) for point in curve.points], dtype=np.float64).T
    low, high = np.where(np.isnan(bounds), curve.y, bounds)
    return predict(
        curve.x,
        curve.y,
        at,
        bounds=(low, high),
        resamples=curve.resamples,
        is_percent=curve.is_percent,
        ended=ended,
    )


def _closest(fits: Sequence[FormFit]) -> str | None:
    """The simplest form whose R² is near the best. A step is the last choice, since its slope is
    arbitrary.
    """
    earned = {fit.form: (fit.r2 or 0) - _UNTESTED_R2 * (fit.df == 0) for fit in fits}
    close = [fit for fit in fits if earned[fit.form] >= max(earned.values()) - _NEGLIGIBLE_R2]
    return min(close, key=lambda fit: (fit.limit == "step", -fit.df, -(fit.r2 or 0))).form if close else None


def _weights(data: CurveData) -> Floats:
    variances = data.resamples.scores.var(axis=0) if data.resamples else np.zeros(1)
    if (variances < 1e-18).any():
        raise ThinkledgerError(
            f"Series {data.series.id!r} has a point whose error is not known, so it cannot be weighted."
            " Drop --weighted, or ingest the points with n_problems or standard_error."
        )
    return 1 / variances


def _support_warnings(x: Floats, at: float | None, unit: str | None) -> Iterator[Notice]:
    budgets = len(np.unique(x))
    if at is not None and budgets > 1 and not x.min() * (1 - 1e-9) <= at <= x.max() * (1 + 1e-9):
        observed = f"{amount(x.min(), unit)} to {amount(x.max(), unit)}"
        message = f"{amount(at, unit)} is outside the budgets observed, {observed}."
        yield Notice("extrapolation", f"{message} Values there are extrapolated, not measured.")
    if budgets < FEWEST_POINTS:
        message = f"A fit needs three usable budgets, and this series has {budgets}. Nothing is fitted."
        yield Notice("too-few-points", message)
        return
    if len(x) == FEWEST_POINTS:
        message = "Three points validate nothing: any smooth curve passes close to them."
        yield Notice("too-few-points", f"{message} These fits describe the points and predict no others.")
    elif budgets <= MOST_DESCRIPTIVE_POINTS:
        message = f"With {counted(budgets, 'budget')} the fits describe the points and validate no form."
        yield Notice("too-few-points", f"{message} None is called best.")


def _ranking_warnings(ranked: Sequence[FormFit]) -> Iterator[Notice]:
    if len(ranked) < 2:
        return
    best = ranked[0]
    by_prediction = min(ranked, key=lambda fit: np.inf if fit.leave_one_out is None else fit.leave_one_out)
    if (ranked[1].aicc or 0) - (best.aicc or 0) < _CLEAR_AICC_LEAD:
        yield Notice(
            "no-clear-best", f"AICc cannot tell the {best.form} form from the {ranked[1].form} form."
        )
    elif by_prediction is not best:
        message = f"AICc prefers the {best.form} form, and leave-one-out error the {by_prediction.form} form."
        yield Notice("no-clear-best", message)
