"""Predictions and fits in a terminal."""

from thinkledger.analysis.curves.fits import SeriesFit
from thinkledger.analysis.curves.form_fits import FormFit
from thinkledger.curation.export.table_files import Table
from thinkledger.fitting.curves.forms import PAPER_FORMS
from thinkledger.fitting.curves.prediction import PredictionMethod
from thinkledger.reports.terminal import print_line, print_table
from thinkledger.reports.text.curve_text import (
    estimate,
    evenly_spread,
    print_form_warnings,
    print_interval_method,
    print_subject,
)
from thinkledger.reports.text.formatting import (
    print_assumptions,
    print_known_columns,
    print_paper_table,
    score_text,
)
from thinkledger.schema.amounts import amount, slope_unit
from thinkledger.schema.rows import Rows

_MOST_POINTS = 7
_POINTS_OF_A_LONG_CURVE = 5
_MOST_ASSUMPTIONS = 4
_MANY_ASSUMPTIONS = (
    "Costs that a source does not give rest on assumptions, which the CSV form lists by series."
)
_BUDGET_PARAMETERS = ("half_saturation", "knee", "midpoint")
_RATE_PARAMETERS = ("k", "beta1", "beta2")
_DECIMALS = {"elasticity": 3} | dict.fromkeys(("marginal_utility", "score", "alpha", "P0", "floor"), 6)
"""The decimals shown of each quantity. Further digits are rounding noise."""
_METHOD_WORDS: dict[PredictionMethod, str] = {
    "observed": "That is the score that was observed there.",
    "interpolation": "That lies on the line, in log budget, between the two nearest scores.",
    "damped-trend": "That carries on the trend of the nearest scores, and lets it fade.",
    "log-line": "That carries on a line in log budget, which has predicted this curve well so far.",
    "last-score": "That is the last score: no attempt is cut off there, so a larger budget changes nothing.",
}


def show_fit(result: SeriesFit, details: bool = False, predict: bool = False) -> None:
    """With `predict`, the answer is the score at `result.at`. Otherwise it is the points and their fits."""
    if predict:
        _show_prediction(result)
    print_subject(result, "" if predict else "bold")
    for source in result.sources:
        print_line(
            f"Source: {'; '.join(filter(None, (source.title or source.id, source.credit, source.url)))}"
        )
    print_line()
    if details or not predict:
        _show_points(result, details)
    if result.fits:
        _show_forms(result)
    for other in result.printed_otherwise:
        print_line(
            f"{other.source_id} ({other.exact_location}) prints the {other.form} fit as {other.printed};"
            f" its points give {other.refitted}. See the errata (docs/errata.md)."
        )
    if details and result.fits:
        _show_details(result)
    elif result.fits:
        print_line("--at predicts the score at a budget. --details gives formulas, AICc, BIC and intervals.")
    print_assumptions(result.assumptions)


def _show_prediction(result: SeriesFit) -> None:
    predicted = result.prediction
    if predicted is None or result.at is None:
        print_line("Nothing can be predicted: that takes two budgets that are numbers.\n", "bold")
        return
    score = f"{predicted.score:z.1f}{'%' if result.is_percent else ''}"
    if predicted.low is not None:
        score += f" (95% interval {predicted.low:z.1f} to {predicted.high:z.1f})"
    used = " used on average" if result.axis_basis == "used" else ""
    print_line(f"Expect {score} at {amount(result.at, result.axis)}{used}.", "bold")
    print_line(f"{_METHOD_WORDS[predicted.method]}\n")


def _show_points(result: SeriesFit, every_one: bool) -> None:
    points = list(result.points)
    if not every_one and len(points) > _MOST_POINTS:
        points = evenly_spread(points, _POINTS_OF_A_LONG_CURVE)
    heading = "mean used" if result.axis_basis == "used" else "budget"
    if len(points) < result.n:
        heading += f" ({len(points)} of {result.n})"
    several_sources = len({point.source_id for point in points}) > 1
    rows = []
    for point in points:
        # Drop the part after "via", which names a second-hand source. `thinkledger points --json` keeps it.
        location = point.exact_location if every_one else (point.exact_location or "").partition(", via ")[0]
        rows.append(
            {
                heading: amount(point.proxy_value, result.axis),
                "setting": point.setting,
                "score [95%]": score_text(point.score, point.low, point.high),
                "grade": point.grade,
                "source": point.source_id
                if several_sources or not (result.sources or result.measured)
                else None,
                "location": None if result.measured else location,
            }
        )
    print_known_columns(rows)


def _show_forms(result: SeriesFit) -> None:
    per, factor = slope_unit(result.axis, result.at)
    rows: list[list[object]] = [
        [
            fit.form + _mark(result, fit),
            _parameters(fit, result),
            _three_decimals(fit.r2),
            fit.df,
            _three_decimals(fit.elasticity),
            estimate(fit.marginal_utility, factor=factor, decimals=8),
        ]
        for fit in result.fits
    ]
    for skipped in result.skipped:
        if skipped.form in PAPER_FORMS:
            rows.append([skipped.form, f"not fitted: {skipped.reason.partition(' at ')[0]}", *[None] * 4])
    print_table(["form", "parameters", "R²", "d.f.", "elasticity", "marginal utility"], rows)
    chosen = "The least AICc" if result.best else "The simplest form that fits about as closely as any"
    print_line(f"* {chosen}. Slopes are at {amount(result.at or 0, result.axis)}, utility in points {per}.")


def _mark(result: SeriesFit, fit: FormFit) -> str:
    return "*" if fit.form == (result.best or result.closest) else ""


def _parameters(fit: FormFit, result: SeriesFit) -> str:
    if fit.limit:
        return f"not determined (degenerate: {fit.limit})"
    texts = []
    for name, value in fit.params.items():
        # In FLOPs these are too large or too small to read without a unit.
        if result.axis == "flops" and name in _BUDGET_PARAMETERS:
            texts.append(f"{name} = {amount(value, 'flops')}")
        elif result.axis == "flops" and name in _RATE_PARAMETERS:
            per, factor = slope_unit("flops", result.at)
            texts.append(f"{name} = {estimate(value, factor=factor, decimals=6)} {per}")
        else:
            texts.append(f"{name} = {estimate(value, decimals=_DECIMALS.get(name))}")
    return ", ".join(texts)


def _show_details(result: SeriesFit) -> None:
    print_line()
    print_known_columns(
        [
            {
                "form": fit.form,
                "P(c)": fit.formula,
                "AICc": _criterion(fit.aicc),
                "BIC": _criterion(fit.bic),
                "leave-one-out": estimate(fit.leave_one_out, decimals=4),
            }
            for fit in result.fits
        ]
    )
    per, factor = slope_unit(result.axis, result.at)
    scale = (per, factor) if result.axis == "flops" else None
    rows = [row for fit in result.fits for row in _parameter_rows(fit, scale)]
    print_table(["form", "parameter", "value"], rows, f"Parameters, for c in {result.axis}")
    print_table(
        ["form", "score", "elasticity", f"marginal utility (points {per})"],
        [
            [
                fit.form,
                _value(fit, "score"),
                _value(fit, "elasticity"),
                _value(fit, "marginal_utility", factor),
            ]
            for fit in result.fits
        ],
        f"Read off each form at {amount(result.at or 0, result.axis)}",
    )
    for skipped in result.skipped:
        print_line(f"Skipped {skipped.form}: it {skipped.reason}.")
    print_interval_method(result.interval_method)
    print_form_warnings((fit.form, fit.warnings) for fit in result.fits)


def show_all_fits(results: Rows[SeriesFit]) -> None:
    if results.rows:
        print_paper_table(fit_table(results))
        print_line("`thinkledger fit --series ID` gives one series with its intervals and warnings.")
    else:
        print_line("No series has three usable budgets.")


def fit_table(results: Rows[SeriesFit]) -> Table:
    """A row for each form of each series, as in the synthesis's Table 5."""
    rows, printed = [], []
    for result in results.rows:
        disputed = any(notice.code == "disputed" for notice in result.warnings)
        for fit in result.fits:
            rows.append(_values(result, fit))
            first = fit is result.fits[0]
            printed.append(
                {
                    "Series": result.series + (" (disputed)" if disputed else "") if first else "",
                    "n": str(result.n) if first else "",
                    "c": amount(result.at or 0, result.axis) if first else "",
                    "Form": fit.form + _mark(result, fit),
                    "Parameters": _in_symbols(_parameters(fit, result)),
                    "R²": _three_decimals(fit.r2),
                    "d.f.": str(fit.df),
                    "AICc": _criterion(fit.aicc),
                    "BIC": _criterion(fit.bic),
                    "Elasticity": _three_decimals(fit.elasticity),
                }
            )
    formulas = {fit.form: _in_symbols(fit.formula) for result in results.rows for fit in result.fits}
    assumptions = dict.fromkeys(text for result in results.rows for text in result.assumptions)
    notes = (
        f"The forms are {'; '.join(f'{form}: {formula}' for form, formula in formulas.items())}.",
        "The elasticity is read at the c that is shown, in whose unit the parameters are.",
        "* marks the least AICc or, at seven budgets or fewer, where neither criterion can be trusted,"
        " the simplest form that fits about as closely as any.",
    )
    return Table(
        "Least-squares fits of the score against compute c.",
        rows,
        printed,
        (*notes, *(assumptions if len(assumptions) <= _MOST_ASSUMPTIONS else [_MANY_ASSUMPTIONS])),
        results.warnings,
        section="Series",
    )


def _in_symbols(text: str) -> str:
    """The text with Greek letters, and with no spaces around `=` so that `α=73.4` never breaks."""
    for name, symbol in (("alpha", "α"), ("beta", "β"), ("gamma", "γ"), (" = ", "=")):
        text = text.replace(name, symbol)
    return text


def _values(result: SeriesFit, fit: FormFit) -> dict[str, object]:
    about = {"series": result.series, "model": result.model, "benchmark": result.benchmark}
    return {
        **about,
        "axis": result.axis,
        "n": result.n,
        "form": fit.form,
        "chosen": bool(_mark(result, fit)),
        "degenerate": fit.limit,
        "r2": fit.r2,
        "df": fit.df,
        "aicc": fit.aicc,
        "bic": fit.bic,
        "at": result.at,
        "elasticity": fit.elasticity,
        "marginal_utility": fit.marginal_utility,
        "assumptions": " ".join(result.assumptions),
        **fit.params,
    }


def _criterion(value: float | None) -> str:
    return "—" if value is None else f"{value:z.1f}"


def _parameter_rows(fit: FormFit, scale: tuple[str, float] | None) -> list[list[str]]:
    """`scale` is a larger unit of budget, as `slope_unit` gives it, for parameters that have a unit."""

    def text(name: str) -> str:
        if not scale or name not in (*_BUDGET_PARAMETERS, *_RATE_PARAMETERS):
            return _value(fit, name)
        per, factor = scale
        if name in _RATE_PARAMETERS:
            return f"{_value(fit, name, factor)} {per}"
        return f"{_value(fit, name, 1 / factor)} {per.split()[-1]}"

    if fit.limit:
        return [[fit.form, "", f"not determined (degenerate: {fit.limit})"]]
    names = [*fit.params, *(["half_saturation"] if fit.form == "saturating" and fit.half_saturation else [])]
    return [[fit.form if index == 0 else "", name, text(name)] for index, name in enumerate(names)]


def _value(fit: FormFit, name: str, factor: float = 1) -> str:
    value = fit.params[name] if name in fit.params else getattr(fit, name)
    interval = fit.intervals.get(name)
    if interval and interval.low is None and interval.high is None and name in fit.params:
        return f"{estimate(value)} [−∞, ∞]"
    bounds = (interval.low, interval.high) if interval else (None, None)
    return estimate(value, *bounds, factor=factor, decimals=_DECIMALS.get(name))


def _three_decimals(value: float | None) -> str:
    return "—" if value is None else f"{value:z.3f}"
