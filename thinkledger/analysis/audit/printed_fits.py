"""Fits that a source prints, against the least-squares fit of the source's own points."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from thinkledger.analysis.audit.findings import Finding, rounding_error
from thinkledger.evidence.eligibility import fittable
from thinkledger.fitting.curves.forms import FORMS, Form
from thinkledger.fitting.curves.least_squares import Curve, fit_form, why_not_fitted
from thinkledger.schema.arrays import Floats
from thinkledger.schema.catalog_records import PrintedFit
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series

# The source may have fitted its scores before it rounded them.
_SCORE_SLACK_POINTS = 0.1
_R2_SLACK = 0.002
_PARAMETER_SLACK = 0.02


@dataclass(frozen=True)
class FitMismatch:
    """A fit that a source prints, which least squares on the source's own points does not give."""

    source_id: str
    exact_location: str
    form: str
    printed: str
    refitted: str
    """The parameters and R², in the source's own unit of budget."""
    worst_miss: str
    """A sentence on where the printed curve is furthest from a point. Empty if some parameter is
    not printed.
    """


def check_printed_fits(
    printed_fits: Iterable[PrintedFit], every_series: Iterable[Series]
) -> tuple[list[Finding], list[Notice]]:
    """The findings, and a notice for each fit that could not be checked."""
    points_of = {series.id: fittable(series.points) for series in every_series}
    findings, notices = [], []
    for printed in printed_fits:
        points = points_of.get(printed.series, [])
        what = f"The {printed.form} fit of {printed.series} in {printed.source_id}, {printed.exact_location}"
        if obstacle := _obstacle(printed, points):
            notices.append(Notice("left-out", f"{what}, was not checked: {obstacle}"))
        elif found := mismatch_of(printed, points):
            message = f"{what}, is {found.printed}; its {len(points)} points give {found.refitted}."
            findings.append(Finding.of("fit-mismatch", points, f"{message} {found.worst_miss}".strip()))
    return findings, notices


def mismatch_of(printed: PrintedFit, points: Sequence[Point]) -> FitMismatch | None:
    """None if the printed fit holds on these fittable points, or cannot be checked."""
    if _obstacle(printed, points):
        return None
    x = np.array([point.proxy_value for point in points], dtype=np.float64) / printed.proxy_scale
    y = np.array([point.score for point in points], dtype=np.float64)
    form, params, best = FORMS[printed.form], _parameters(printed), fit_form(printed.form, x, y)
    if not (_curve_differs(form, params, best, x) or _r2_differs(printed.r2, best.r2)):
        return None
    return FitMismatch(
        source_id=printed.source_id,
        exact_location=printed.exact_location,
        form=printed.form,
        printed=_words(params, printed.r2),
        refitted=_words(best.params, best.r2),
        worst_miss=_worst_miss(form, params, x, y, printed.proxy_scale),
    )


def _parameters(printed: PrintedFit) -> dict[str, Decimal]:
    """The printed parameters as `Decimal`s, which keep the number of digits that were printed."""
    params: dict[str, Decimal] = json.loads(printed.params, parse_float=Decimal, parse_int=Decimal)
    return params


def _obstacle(printed: PrintedFit, points: Sequence[Point]) -> str | None:
    form = printed.form
    if form not in FORMS:
        return f"the known forms are {', '.join(FORMS)}."
    if not _parameters(printed).keys() <= set(FORMS[form].parameters):
        return f"the parameters of that form are {', '.join(FORMS[form].parameters)}."
    if not points:
        return "the ledger does not hold its points."
    return why_not_fitted(form, [point.proxy_value or 0 for point in points])


def _curve_differs(form: Form, params: Mapping[str, Decimal], best: Curve, x: Floats) -> bool:
    if len(params) < len(form.parameters):
        return any(
            abs(float(value) - best.params[name])
            > rounding_error(value) + _PARAMETER_SLACK * abs(float(value))
            for name, value in params.items()
        )
    # Curves are compared, not parameters: very different parameters can draw nearly one curve.
    ranges = [
        float(params[name]) + np.array([-1, 1]) * rounding_error(params[name]) for name in form.parameters
    ]
    curves = np.array([form.score(x, *corner) for corner in itertools.product(*ranges)])
    fitted = best.score(x)
    return bool(
        np.maximum(curves.min(axis=0) - fitted, fitted - curves.max(axis=0)).max() > _SCORE_SLACK_POINTS
    )


def _r2_differs(printed: float | None, best: float | None) -> bool:
    return (
        printed is not None
        and best is not None
        and abs(printed - best) > min(rounding_error(printed), 0.05) + _R2_SLACK
    )


def _worst_miss(form: Form, params: Mapping[str, Decimal], x: Floats, y: Floats, scale: float) -> str:
    if len(params) < len(form.parameters):
        return ""
    drawn = form.score(x, *(float(params[name]) for name in form.parameters))
    worst = int(np.argmax(np.abs(drawn - y)))
    at = f"{x[worst] * scale:,.8g}"
    return f"At {at} the printed curve gives {drawn[worst]:.1f}, and the point is {y[worst]:g}."


def _words(params: Mapping[str, Decimal] | Mapping[str, float], r2: float | None) -> str:
    values = ", ".join(f"{name} = {value:.4g}" for name, value in params.items())
    return values + ("" if r2 is None else f" with R² {r2:.3f}")
