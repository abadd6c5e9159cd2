"""Faults in the evidence, found by general rules. No rule looks at a point's `disputed` mark."""

from collections.abc import Collection
from datetime import date

from thinkledger.analysis.audit.agreement import conflicts, contradicted_totals, two_grades
from thinkledger.analysis.audit.counts import impossible_scores
from thinkledger.analysis.audit.findings import CODES, Finding
from thinkledger.analysis.audit.mixtures import mixtures
from thinkledger.analysis.audit.printed_fits import check_printed_fits
from thinkledger.analysis.audit.provenance import contaminated, missing_provenance, unfitting_grades
from thinkledger.analysis.audit.run_checks import run_findings
from thinkledger.evidence.cost_warnings import stale_prices
from thinkledger.evidence.points import group_series, stated_points
from thinkledger.evidence.rate_book import latest_prices
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.catalog_store import observations
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.literature import known_benchmarks
from thinkledger.ledger.run_store import list_runs
from thinkledger.schema.catalog_records import Price, PrintedFit
from thinkledger.schema.errors import unknown_name
from thinkledger.schema.rows import Rows

__all__ = ["Finding", "audit_ledger"]


def audit_ledger(
    ledger: Ledger,
    *,
    series: str | None = None,
    model: str | None = None,
    benchmark: str | None = None,
    ignore: Collection[str] = (),
    today: date | None = None,
) -> Rows[Finding]:
    """Audit the ledger. All points are checked against each other; the filters only choose among the
    findings.
    """
    for code in ignore:
        if code not in CODES:
            raise unknown_name("audit code", code, CODES)
    points = stated_points(ledger)
    published = [point for point in points if not point.measured]
    every_series, benchmarks = group_series(points), known_benchmarks(ledger)
    printed_fits = observations(ledger, PrintedFit)
    prices = list(latest_prices(observations(ledger, Price)).values())
    chosen = None
    if series or model or benchmark:
        chosen = stated_points(ledger, series=series, model=model, benchmark=benchmark)
        prices = [price for price in prices if any(point.model == price.model for point in chosen)]
        printed_fits = [fit for fit in printed_fits if any(point.series_id == fit.series for point in chosen)]
    fit_findings, warnings = check_printed_fits(printed_fits, every_series)
    findings = [
        *impossible_scores(published, benchmarks),
        *run_findings(ledger, list_runs(ledger), points),
        *conflicts(points),
        *contradicted_totals(points),
        *fit_findings,
        *two_grades(published),
        *unfitting_grades(published),
        *(finding for one in every_series for finding in mixtures(one)),
        *missing_provenance(published),
        *contaminated(points if chosen is None else chosen, benchmarks),
    ]
    if chosen is not None:
        ids = {point.id for point in chosen}
        findings = [finding for finding in findings if not ids.isdisjoint(finding.point_ids)]
    findings += [Finding("stale-price", (), notice.message) for notice in stale_prices(prices, today)]
    warnings += stored_run_warnings(
        ledger, (point.run_id for point in (points if chosen is None else chosen))
    )
    return Rows([finding for finding in findings if finding.code not in ignore], warnings)
