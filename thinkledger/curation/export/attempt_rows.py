"""Attempts in the form in which `ingest` takes them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from thinkledger.curation.export.escaping import write_csv
from thinkledger.evidence.stored_run_warnings import built_in_version
from thinkledger.ledger.run_matching import holds_counts
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.run_records import Attempt, Problem
from thinkledger.schema.thinking import KNOWN_MARKERS
from thinkledger.schema.vocabulary import NATURAL

_OF_RUN = ["run", "model", "benchmark", "method", "style", "problem_id", "level"]
_COUNT_COLUMNS = [*_OF_RUN, "n_samples", "n_correct", "group"]
# Scripts may read the columns by position, so new ones go at the end.
_ATTEMPT_COLUMNS = [
    *_OF_RUN,
    "gold",
    "answer_type",
    "choices",
    "sample",
    "budget",
    "budget_label",
    "answer",
    "correct",
    "tokens",
    "prompt_tokens",
    "thinking_tokens",
    "spliced_tokens",
    "truncated",
    "thinking_open",
    "over_budget",
    "reward",
    "graded_from",
    "response",
    "status",
    "score",
    "detail",
    "extraction",
    "usd",
    "seconds",
    "steps",
    "cached_tokens",
    "confidence",
    "group",
    "accepted",
    "tool_calls",
    "tier",
    "host",
    "model_version",
    "cache_write_tokens",
    "first_token_seconds",
    "reward_calls",
    "calls",
]


def write_attempts(
    stream: TextIO, runs: Sequence[StoredRun], *, as_csv: bool, progress: Progress = silent
) -> int:
    """Write runs that all hold attempts, or all hold counts. Returns the number of rows."""
    columns = _COUNT_COLUMNS if holds_counts(runs[0]) else _ATTEMPT_COLUMNS
    written = 0

    def cells() -> Iterator[list[Any]]:
        nonlocal written
        for row in _rows(runs, progress):
            written += 1
            yield [row[column] for column in columns]

    if as_csv:
        write_csv(stream, columns, cells())
    else:
        stream.writelines(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in cells())
    return written


def _rows(runs: Sequence[StoredRun], progress: Progress) -> Iterator[dict[str, Any]]:
    for done, stored in enumerate(runs):
        run = stored.run
        of_run = run.model_dump(include={"model", "benchmark", "method", "style"}) | {"run": run.name}
        markers = tuple(run.settings.get("thinking_markers") or ())
        reads_otherwise = run.grading == "paper" or (bool(markers) and markers not in KNOWN_MARKERS)
        for index, problem in enumerate(stored.problems.values()):
            progress("Writing attempts", done + index / len(stored.problems), len(runs))
            head = of_run | _problem_cells(problem)
            if problem.n_samples is not None:
                yield head
            for attempt in stored.attempts_of([problem.id]):
                yield head | _attempt_cells(attempt, reads_otherwise)


def _problem_cells(problem: Problem) -> dict[str, Any]:
    return vars(problem) | {
        "problem_id": problem.id,
        "choices": _json_list(problem.choices),
        "accepted": _json_list(problem.accepted),
    }


def _attempt_cells(attempt: Attempt, reads_otherwise: bool) -> dict[str, Any]:
    budget, verdict = attempt.budget, attempt.verdict
    # The built-in grader's scores are left out, so that an import grades the responses again and can regrade
    # them later. They are kept if another ledger would read the responses differently.
    is_made_again = built_in_version(verdict.grader_version) is not None and not reads_otherwise
    score = None if is_made_again or verdict.status == "refused" else verdict.score
    return {
        **attempt._asdict(),
        **verdict._asdict(),
        "budget": budget if isinstance(budget, int) else None,
        "budget_label": budget if isinstance(budget, str) and budget != NATURAL else None,
        "correct": None if score is None or verdict.status == "partial" else score == 1,
        "score": score,
        "tool_calls": _json_list(attempt.tool_calls),
        "calls": _json_list([call._asdict() for call in attempt.calls]),
    }


def _json_list(items: Sequence[object]) -> str | None:
    return json.dumps(items) if items else None
