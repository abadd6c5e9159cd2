"""The report's tables of evidence."""

from dataclasses import replace

from thinkledger.analysis.audit import audit_ledger
from thinkledger.analysis.comparison.study_findings import check_findings
from thinkledger.analysis.curves.fits import SeriesFit
from thinkledger.analysis.curves.form_fits import FormFit
from thinkledger.analysis.curves.returns import Returns
from thinkledger.evidence.points import group_series
from thinkledger.evidence.query_samples import needs_verifier
from thinkledger.fitting.curves.least_squares import FEWEST_POINTS
from thinkledger.fitting.curves.stopping import MARGIN_POINTS
from thinkledger.reports.figures.contents import ReportTable, SortedNumber
from thinkledger.reports.figures.glossary import explain, explain_grades
from thinkledger.reports.figures.marks import labels_of, origin_of, points_of, run_label
from thinkledger.reports.figures.scope import EVERYTHING, Scope
from thinkledger.schema.amounts import amount, unit_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.rows import Rows
from thinkledger.schema.vocabulary import LABEL_ORDER

MOST_ROWS = 4000
_MOST_PUBLISHED_STOPS = 16


def stop_table(scope: Scope, benchmark: str) -> ReportTable:
    """A table of where returns stop on each run's curves or, without runs, on the best published ones."""
    curves = [one for one in (*scope.series, *scope.step_series) if one.benchmark == benchmark]
    curves = [one for one in curves if not needs_verifier(one.points[-1])]
    published = sorted(
        (one for one in curves if len(one.points) > 2),
        key=lambda one: -max(point.score for point in one.points),
    )
    own = sorted(
        (one for one in curves if one.measured),
        key=lambda one: (-scope.best_scores[one.points[0].run_id], one.points[0].run_id),
    )
    runs = {one.run.id: run_label(one.run, scope.runs) for one in scope.runs}
    names = [runs[one.points[0].run_id or 0] for one in own] or labels_of(published[:_MOST_PUBLISHED_STOPS])
    rows = tuple(
        (
            name,
            _increased(series, returns),
            _stop_cell(returns),
            returns.stop.sentence + _raced(scope, series),
        )
        for series, name in zip(own or published, names, strict=False)
        for returns in [scope.read(series).returns]
    )
    caption = (
        f"The least budget within {MARGIN_POINTS:g} point of a curve's best score, as `thinkledger returns`"
        " gives it. Each row raises one thing and holds the rest."
    )
    title = "Where each run's returns stop" if own else "Where the published returns stop"
    return _bounded(ReportTable("stops", title, caption, ("Model", "More of", "Stop", "Evidence"), rows))


def _raced(scope: Scope, series: Series) -> str:
    counts = [point.n_problems or 0 for point in series.points]
    most = max(
        point.n_problems or 0
        for point in scope.benchmarks[series.benchmark]
        if point.measured == series.measured
    )
    if series.points[0].run_id not in scope.raced_runs or min(counts) == most:
        return ""
    return f" In the race, a budget of this run saw only {min(counts):,} of the {most:,} problems."


def _increased(series: Series, returns: Returns) -> str:
    point = series.points[-1]
    if series.proxy == "C_samp":
        each = f", {point.budget:,} tokens each" if point.budget else ""
        return f"samples, by {point.selection or point.metric}{each}"
    if returns.axis is None or returns.axis_basis == "used":
        return "effort"
    unit = unit_name(returns.axis)
    return f"{unit}s, as a cap on one query" if returns.axis_basis == "replayed" else f"{unit}s"


def _stop_cell(returns: Returns) -> str:
    budget = returns.stop.budget
    if budget is None:
        return "not reached" if returns.stop.status == "not-reached" else "not known"
    return budget if isinstance(budget, str) else amount(budget, returns.axis)


def fit_table(scope: Scope) -> ReportTable:
    long_enough = (
        series for series in scope.series if series.measured or len(series.points) >= FEWEST_POINTS
    )
    results = sorted(
        (scope.read(series).fitted for series in long_enough), key=lambda one: (not one.measured, -one.n)
    )
    rows = tuple(_fit_row(result, fit) for result in results for fit in result.fits)
    caption = (
        "Least squares, unweighted. Elasticity is at the largest budget. No form is called best at seven"
        " budgets or fewer. `thinkledger fit --series ID` gives intervals and explains the warnings."
    )
    headers = ("Series", "Proxy", "Form", "Parameters", "R²", "n", "df", "Elasticity", "Warnings")
    return _bounded(ReportTable("fits", "Fits", caption, headers, rows))


def _fit_row(result: SeriesFit, fit: FormFit) -> tuple[str | SortedNumber, ...]:
    parameters = ", ".join(f"{name} = {value:.4g}" for name, value in fit.params.items())
    return (
        result.series,
        result.axis or "",
        f"{fit.form} (least AICc)" if fit.form == result.best else fit.form,
        f"none: it has collapsed to a {fit.limit}" if fit.limit else parameters,
        number(fit.r2, "z.3f"),
        number(result.n, "d"),
        number(fit.df, "d"),
        number(fit.elasticity, "z.3f"),
        ", ".join(dict.fromkeys(notice.code for notice in (*result.warnings, *fit.warnings))),
    )


def findings_table(scope: Scope) -> ReportTable:
    """A table of the study's findings. They compare models, so it is empty if the report has any filter but a
    benchmark.
    """
    narrowed = replace(scope.filters, benchmark=None) != EVERYTHING
    checks = Rows([]) if narrowed else check_findings(scope.ledger, benchmark=scope.filters.benchmark)
    rows = tuple((check.claim, check.verdict, check.sentence) for check in checks.rows if check.n_cells)
    caption = "The claims of the output-length study, tested on this ledger with noise allowed for."
    caption += " " + explain(*(row[0] for row in rows))
    return ReportTable(
        "findings", "Do the study's findings hold?", caption, ("Claim", "Verdict", "Evidence"), rows
    )


def audit_table(scope: Scope) -> ReportTable:
    audit, ids = audit_ledger(scope.ledger), {point.id for point in scope.points}
    rows = tuple(
        (
            finding.code,
            finding.message,
            " ".join(finding.point_ids[:3]) + (" …" if finding.point_ids[3:] else ""),
        )
        for finding in audit.rows
        if not finding.point_ids or not ids.isdisjoint(finding.point_ids)
    )
    caption = (
        "What `thinkledger audit` finds in these points. Search the ledger above for an id to see its row."
    )
    return _bounded(
        ReportTable(
            "audit", "Audit findings", caption, ("Code", "Finding", "Points"), rows, tuple(audit.warnings)
        )
    )


def number(value: float | None, form: str) -> SortedNumber:
    return SortedNumber(value, "—" if value is None else format(value, form))


def _bounded(table: ReportTable) -> ReportTable:
    if len(table.rows) <= MOST_ROWS:
        return table
    message = (
        f"These are the first {MOST_ROWS:,} of {len(table.rows):,} rows. Narrow the report for the rest."
    )
    return replace(
        table, rows=table.rows[:MOST_ROWS], warnings=(*table.warnings, Notice("left-out", message))
    )


def ledger_table(scope: Scope) -> ReportTable:
    points = points_of(group_series(scope.points))
    terms = explain(*{f"{point.mechanism} {point.method} {point.style}" for point in points})
    caption = f"Every point behind this report; a heading sorts them. {explain_grades()} {terms}"
    headers = ("Model", "Benchmark", "Budget", "Score", "Grade", "Conditions", "Source", "Remarks")
    rows = tuple(_ledger_row(point) for point in points)
    return _bounded(
        ReportTable("ledger", "Ledger", caption, headers, rows, exact=("Model", "Benchmark", "Grade"))
    )


def _ledger_row(point: Point) -> tuple[str | SortedNumber, ...]:
    origin, place = origin_of(point), point.proxy_value
    if place is None and point.budget_label:
        # Below zero, so that efforts stand together, in their order, before the numbers.
        place = LABEL_ORDER.get(point.budget_label.casefold(), point.budget_order or 0) - 1000
    remarks = (
        point.disputed and f"Disputed: {point.disputed}",
        point.notes,
        f"Series {point.series_id}, id {point.id}",
    )
    return (
        point.model,
        point.benchmark,
        SortedNumber(place, point.budget_text),
        SortedNumber(point.score, point.score_text),
        point.grade,
        ", ".join(filter(None, (point.mechanism, point.conditions_text))),
        f"{origin.source}: {origin.location}",
        " ".join(filter(None, remarks)),
    )
