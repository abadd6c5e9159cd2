"""`export`."""

from thinkledger.api.arguments import File, Grades, Name, RunName, checked, grades_in
from thinkledger.curation.export.exporting import Exported, export_attempts, export_points
from thinkledger.ledger.connection import open_ledger
from thinkledger.reports.terminal import progress_bar
from thinkledger.schema.errors import UsageError


@checked
def export(
    output: File,
    *,
    format: Name = None,
    attempts: bool = False,
    series: Name = None,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    grade: Grades = (),
    db: File | None = None,
) -> Exported:
    """Write the ledger's points, its attempts, or the sources of its points as BibTeX."""
    if attempts and (series or grade):
        raise UsageError("Attempts have no series or grade. Choose them with --run, --model or --benchmark.")
    filters = {"model": model, "benchmark": benchmark, "run": run}
    with open_ledger(db) as ledger, progress_bar() as progress:
        if attempts:
            return export_attempts(ledger, output, format=format, progress=progress, **filters)
        return export_points(ledger, output, format=format, series=series, grades=grades_in(grade), **filters)
