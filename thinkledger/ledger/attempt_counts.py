"""Counts of a run's attempts, made in SQL so that no attempt has to be read."""

from collections import Counter
from typing import NamedTuple

from thinkledger.ledger.attempt_store import BUDGET, OF_RUN, OF_RUN_WITH_VERDICTS
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.run_records import EXTERNAL_GRADER
from thinkledger.schema.vocabulary import Budget, Status, budget_order

VerdictKind = tuple[Status, str]
"""A status and a grader's version."""


class RunSize(NamedTuple):
    problems: int
    samples: int
    """The most samples that any one problem has."""
    attempts: int
    budgets: tuple[Budget, ...]


def count_attempts(ledger: Ledger, run_id: int) -> int:
    (count,) = ledger.raw.execute(f"SELECT count(*) {OF_RUN}", [run_id]).fetchone()
    return int(count)


def run_size(ledger: Ledger, run_id: int) -> RunSize:
    with ledger.snapshot():
        problems, counted = ledger.raw.execute(
            "SELECT count(*), max(n_samples) FROM problems WHERE run_id = ?", [run_id]
        ).fetchone()
        samples, attempts = ledger.raw.execute(
            "SELECT max(samples), sum(attempts) FROM"
            f" (SELECT count(DISTINCT sample) AS samples, count(*) AS attempts {OF_RUN} GROUP BY key)",
            [run_id],
        ).fetchone()
        named = ledger.raw.execute(f"SELECT DISTINCT {BUDGET} {OF_RUN}", [run_id])
        budgets = tuple(sorted((budget for (budget,) in named), key=budget_order))
    return RunSize(problems, samples or counted or 0, attempts or 0, budgets)


class RunTotals(NamedTuple):
    n_partial: int
    n_pending: int
    n_scorer_errors: int
    n_refused: int
    usd: float | None
    """The sum of the attempts' recorded costs. Attempts that are cut from one trace each count in full."""


def run_totals(ledger: Ledger, run_id: int) -> RunTotals:
    statuses = ("partial", "pending", "scorer-error", "refused")
    counts = ", ".join("count(*) FILTER (WHERE status = ?)" for _ in statuses)
    return RunTotals._make(
        ledger.raw.execute(
            f"SELECT {counts}, sum(usd) {OF_RUN_WITH_VERDICTS}",
            [*statuses, run_id],
        ).fetchone()
    )


class Service(NamedTuple):
    """Who served some attempts, as their replies say."""

    host: str | None
    model_version: str | None


def count_services(ledger: Ledger, run_id: int) -> Counter[Service]:
    """The number of attempts by host and model version. Those that name neither are left out."""
    rows = ledger.raw.execute(
        f"SELECT host, model_version, count(*) {OF_RUN} AND coalesce(host, model_version) IS NOT NULL"
        " GROUP BY 1, 2",
        [run_id],
    )
    return Counter({Service(*service): count for *service, count in rows})


def verdict_kinds(ledger: Ledger) -> list[VerdictKind]:
    """Every kind of verdict that the ledger has ever stored. It reads no attempt, so it is quick."""
    return ledger.raw.execute("SELECT DISTINCT status, grader_version FROM verdicts").fetchall()


def count_verdicts(ledger: Ledger, run_id: int) -> Counter[VerdictKind]:
    rows = ledger.raw.execute(
        "SELECT status, grader_version, sum(n) FROM ("
        f" SELECT verdict_key, count(*) AS n {OF_RUN} GROUP BY verdict_key"
        ") JOIN verdicts ON key = verdict_key GROUP BY status, grader_version",
        [run_id],
    )
    return Counter({(status, version): count for status, version, count in rows})


def last_sample(ledger: Ledger, run_id: int) -> int:
    (last,) = ledger.raw.execute(f"SELECT max(sample) {OF_RUN}", [run_id]).fetchone()
    return int(last or 0)


class BudgetTally(NamedTuple):
    problems: int
    attempts: int
    above_zero: int
    without_answer: int


def tally_budgets(ledger: Ledger, run_id: int) -> dict[Budget, BudgetTally]:
    """Counts for each budget, which leave out refusals and the verdicts of other tools."""
    rows = ledger.raw.execute(
        f"SELECT {BUDGET}, count(DISTINCT problem_key), count(*), sum(score > 0), sum(status = 'no-answer')"
        f" {OF_RUN_WITH_VERDICTS} AND score IS NOT NULL AND status != 'refused' AND grader_version != ?"
        " GROUP BY 1",
        [run_id, EXTERNAL_GRADER],
    )
    return {budget: BudgetTally(*counts) for budget, *counts in rows}


def problems_with(ledger: Ledger, run_id: int, status: Status) -> dict[str, str]:
    """The ids of the problems that have an attempt of this status, each with one such verdict's detail."""
    if all(stored != status for stored, _ in verdict_kinds(ledger)):
        return {}
    rows = ledger.raw.execute(
        f"SELECT problem_id, min(detail) {OF_RUN_WITH_VERDICTS} AND status = ? GROUP BY problems.key",
        [run_id, status],
    )
    return {problem_id: detail or "" for problem_id, detail in rows}


class FoundBy(NamedTuple):
    """The attempts on one problem whose verdicts have one `extraction`."""

    problem_id: str
    attempts: int
    detail: str | None


def attempts_found_by(ledger: Ledger, run_id: int, extraction: str) -> list[FoundBy]:
    rows = ledger.raw.execute(
        f"SELECT problem_id, count(*), min(detail) {OF_RUN_WITH_VERDICTS} AND extraction = ?"
        " GROUP BY problems.key",
        [run_id, extraction],
    )
    return [FoundBy(*row) for row in rows]
