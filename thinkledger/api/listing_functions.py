"""`points`, `series`, `runs` and `attempts`."""

from thinkledger.analysis.point_listing import SeriesRow, list_points, list_series
from thinkledger.analysis.run_listing import AttemptRow, RunRow, describe_runs, list_attempts
from thinkledger.api.arguments import Count, File, Grades, Name, RunName, checked, grades_in
from thinkledger.ledger.connection import open_ledger
from thinkledger.schema.point_records import Point
from thinkledger.schema.rows import Rows
from thinkledger.schema.vocabulary import Status


@checked
def points(
    *,
    series: Name = None,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    grade: Grades = (),
    db: File | None = None,
) -> Rows[Point]:
    """The ledger's points, with every column."""
    with open_ledger(db) as ledger:
        return list_points(
            ledger, series=series, model=model, benchmark=benchmark, run=run, grades=grades_in(grade)
        )


@checked
def series(
    *, model: Name = None, benchmark: Name = None, run: RunName = None, db: File | None = None
) -> Rows[SeriesRow]:
    """The sets of points that each form one curve."""
    with open_ledger(db) as ledger:
        return list_series(ledger, model=model, benchmark=benchmark, run=run)


@checked
def list_runs(
    *, model: Name = None, benchmark: Name = None, run: RunName = None, db: File | None = None
) -> Rows[RunRow]:
    """The command `runs`, whose own name a subpackage has."""
    with open_ledger(db) as ledger:
        return describe_runs(ledger, model=model, benchmark=benchmark, run=run)


@checked
def attempts(
    *,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    problem: RunName = None,
    status: Status | None = None,
    limit: Count | None = None,
    db: File | None = None,
) -> Rows[AttemptRow]:
    """Attempts with their responses, answers and verdicts."""
    with open_ledger(db) as ledger:
        return list_attempts(
            ledger, model=model, benchmark=benchmark, run=run, problem=problem, status=status, limit=limit
        )
