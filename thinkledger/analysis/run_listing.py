"""Listing runs and their attempts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.attempt_counts import run_size, run_totals
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.ledger.claims import is_claimed
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.run_store import (
    current_run_ids,
    every_run,
    find_runs,
    list_runs,
    match_runs,
    withdrawals,
)
from thinkledger.schema.errors import unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.rows import Rows
from thinkledger.schema.run_records import Call, Run, ToolCalls
from thinkledger.schema.vocabulary import NATURAL, Budget, GradingMode, RunState, Status


@dataclass(frozen=True)
class RunRow:
    id: int
    name: str
    origin: str
    model: str
    benchmark: str
    method: str | None
    style: str | None
    grading: GradingMode
    state: RunState | Literal["withdrawn", "superseded"]
    problems: int
    samples: int
    budgets: Sequence[Budget]
    attempts: int
    planned_attempts: int | None
    decoded_tokens: int
    prefill_tokens: int
    seconds: float
    """Runs that shared an engine divide its `prefill_tokens` and `seconds` by their shares of
    decoded tokens.
    """
    created_at: str
    settings: Mapping[str, Any]
    environment: Mapping[str, Any]
    model_version: str | None
    scorer: Mapping[str, Any]
    """The scorer's `name` and settings. Empty for the built-in grader."""
    scorer_usd: float
    race: Mapping[str, Any]
    n_partial: int
    n_pending: int
    n_scorer_errors: int
    n_refused: int
    usd: float | None
    """The observed dollars of all its attempts."""
    checked_at: str | None
    """When a check last found that the run's server still answers as it did."""
    superseded_by: int | None
    """The id of the run that measured its setting again."""
    withdrawn: str | None = None
    """The reason why the run was withdrawn, if it was."""


@dataclass(frozen=True, slots=True)
class AttemptRow:
    run: str
    model: str
    benchmark: str
    problem_id: str
    sample: int
    budget: Budget | None
    """The budget, or None for the attempt's natural end, which a file to import writes as an empty budget."""
    method: str | None
    style: str | None
    response: str | None
    answer: str | None
    gold: str | None
    status: Status
    extraction: str | None
    tokens: int | None
    prompt_tokens: int | None
    thinking_tokens: int | None
    spliced_tokens: int
    truncated: bool
    thinking_open: bool
    over_budget: bool
    reward: float | None
    level: str | None
    score: float | None
    """From 0 to 1; None while the attempt is pending, or if its scorer failed."""
    detail: str | None
    usd: float | None
    seconds: float | None
    steps: int | None
    cached_tokens: int | None
    confidence: float | None
    group: str | None
    reference: Mapping[str, Any] | None
    """The reply that a log recorded for this problem."""
    tool_calls: ToolCalls
    tier: str | None
    host: str | None
    model_version: str | None
    cache_write_tokens: int | None
    first_token_seconds: float | None
    reward_calls: int | None
    calls: tuple[Call, ...]
    """Each request that an app made."""


def describe_runs(ledger: Ledger, **filters: Any) -> Rows[RunRow]:
    """A row for each matching run, including withdrawn and superseded ones."""
    runs = match_runs(ledger, **filters) if _narrows(filters) else every_run(ledger)
    rows, withdrawn, current = [], withdrawals(ledger), current_run_ids(ledger)
    for one in runs:
        fields = one.model_dump(include=set(RunRow.__dataclass_fields__))
        fields |= run_size(ledger, one.id)._asdict() | run_totals(ledger, one.id)._asdict()
        if one.id in withdrawn:
            fields |= {"state": "withdrawn", "withdrawn": withdrawn[one.id].reason}
        elif one.id not in current:
            fields["state"] = "superseded"
        # A sweep that was killed had no chance to record that it stopped.
        elif one.state == "running" and not is_claimed(ledger, one.identity):
            fields["state"] = "interrupted"
        rows.append(RunRow(**fields))
    return Rows(rows, stored_run_warnings(ledger, (one.id for one in runs)))


def list_attempts(
    ledger: Ledger,
    *,
    problem: str | None = None,
    status: Status | None = None,
    limit: int | None = None,
    **filters: Any,
) -> Rows[AttemptRow]:
    runs = find_runs(ledger, **filters) if _narrows(filters) else list_runs(ledger)
    if problem is not None:
        known = {stored.id for one in runs for stored in load_problems(ledger, one.id).values()}
        if problem not in known:
            raise unknown_name("problem", problem, known)
    found = (row for one in runs for row in _attempts(ledger, one, problem) if status in (None, row.status))
    rows = list(islice(found, limit))
    warnings = stored_run_warnings(ledger, (one.id for one in runs))
    if next(found, None) is not None:
        remedy = "Narrow them with --run or --problem, or raise --limit."
        warnings.append(Notice("left-out", f"Only the first {limit:,} attempts are shown. {remedy}"))
    return Rows(rows, warnings)


def _narrows(filters: Mapping[str, Any]) -> bool:
    return any(one is not None for one in filters.values())


def _attempts(ledger: Ledger, run: Run, problem_id: str | None) -> Iterator[AttemptRow]:
    problems = {problem.id: problem for problem in load_problems(ledger, run.id).values()}
    of_run = run.model_dump(include={"model", "benchmark", "method", "style"}) | {"run": run.name}
    for attempt in read_attempts(ledger, run.id, problem_id):
        # A sweep may have added problems since they were read.
        if (problem := problems.get(attempt.problem_id)) is None:
            continue
        known: dict[str, Any] = (
            attempt._asdict()
            | attempt.verdict._asdict()
            | of_run
            | {
                "gold": problem.gold,
                "level": problem.level,
                "group": problem.group,
                "reference": problem.reference,
            }
        )
        known["score"] = attempt.verdict.score
        known["budget"] = None if attempt.budget == NATURAL else attempt.budget
        yield AttemptRow(*(known[name] for name in AttemptRow.__dataclass_fields__))
