"""Sorts a table of attempts or counts into runs, without locking the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import PurePath
from typing import Any

from thinkledger.curation.ingest.staged_run import Columns, Conditions, Spool, StagedRun
from thinkledger.curation.ingest.token_columns import TokenColumns, token_headings
from thinkledger.grading.grader import Grader
from thinkledger.grading.scorers.literals import same_for_equal_values, storable_row
from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.names import Names
from thinkledger.ledger.run_matching import contradicted_field
from thinkledger.ledger.run_store import imported_models
from thinkledger.readers.attempt_reader import AttemptReader, ColumnBatch
from thinkledger.readers.columns import Layout
from thinkledger.readers.efforts import NamedEffort, split_efforts
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress
from thinkledger.schema.run_records import (
    EXTERNAL_GRADER,
    PENDING,
    Attempt,
    Problem,
    Run,
    Submission,
    Verdict,
)
from thinkledger.schema.spellings import name_key
from thinkledger.schema.thinking import closes_unopened_thinking
from thinkledger.schema.vocabulary import NATURAL, AnswerType, GradingMode, NameKind, Status

_OF_A_PROBLEM = ("gold", "n_samples", "n_correct", "level", "answer_type", "choices", "accepted", "group")
"""All rows of a problem that state one of these must agree in it."""
_OF_A_VERDICT = ("gold", "answer_type", "choices", "accepted", "answer", "correct", "status", "detail")
_OF_A_REQUEST = ("temperature", "top_p", "output_cap")


@contextmanager
def open_staging(ledger: Ledger, grading: GradingMode) -> Iterator["Staging"]:
    with Grader(grading) as grader, closing(Spool()) as spool:
        yield Staging(ledger, grader, spool)


class Staging:
    def __init__(self, ledger: Ledger, grader: Grader, spool: Spool) -> None:
        self.efforts: dict[str, NamedEffort] = {}
        """The model names that hold an effort, such as `o3-high`, in the table that was staged last."""
        self._ledger = ledger
        self._grader = grader
        self._spool = spool
        self._names = Names(ledger)
        self._spellings: dict[tuple[NameKind, str], str] = {}
        self._runs: dict[Conditions, StagedRun] = {}
        self._tokens: dict[tuple[object, ...], TokenColumns] = {}
        """By model and token headings, for the table that was staged last."""
        self._earlier_tokens: dict[tuple[object, ...], list[TokenColumns]] = {}
        # A million rows repeat a few thousand answers.
        self._cached_verdict = lru_cache(1 << 16)(self._verdict)

    def stage(self, reader: AttemptReader, progress: Progress) -> list[StagedRun]:
        """Read a table to its end, and return the runs in it."""
        for key, tokens in self._tokens.items():
            self._earlier_tokens.setdefault(key, []).append(tokens)
        layout, self._runs, self._tokens = reader.layout, {}, {}
        for batch in reader.batches():
            progress(f"Reading {PurePath(layout.table.name).name}", layout.table.share_read(), 1)
            self._stage_batch(layout, batch)
        self._move_efforts_to_budgets(layout)
        for staged in self._runs.values():
            for problem in [one for one in staged.problems.values() if one.columns]:
                staged.problems[problem.id] = replace(problem, columns=storable_row(problem.columns))
            constant = {name: values.pop() for name, values in staged.sampling.items() if len(values) == 1}
            if stated := {name: value for name, value in constant.items() if value is not None}:
                staged.run = staged.run.replace(settings=staged.run.settings | stated)
        return list(self._runs.values())

    def token_notices(self) -> Iterator[Notice]:
        """How the token counts were read in the table that was staged last."""
        for key, tokens in self._tokens.items():
            yield from tokens.notices()
            for earlier in self._earlier_tokens.get(key, ()):
                yield from tokens.disagreements(earlier)

    def _stage_batch(self, layout: Layout, batch: ColumnBatch) -> None:
        is_counts = layout.content == "counts"
        names = [
            *(Conditions._fields if is_counts else Conditions._fields[:-1]),
            "problem_id",
            *_OF_A_PROBLEM,
        ]
        names = [name for name in names if name in batch.columns]
        rows = {} if is_counts else self._attempt_columns(batch)
        start = 0
        # As a rule, a problem's rows stand together.
        for key, stretch in groupby(zip(*(batch[name] for name in names), strict=True)):
            part = slice(start, start + len(list(stretch)))
            cells = dict(zip(names, key, strict=True))
            staged = self._run_of(layout, cells)
            _add_problem(staged, batch.lines[start], _problem(cells, batch, part))
            for name in batch.columns.keys() & _OF_A_REQUEST:
                staged.sampling.setdefault(name, set()).update(batch[name][part])
            if rows:
                _add_rows(staged, cells["problem_id"], {name: column[part] for name, column in rows.items()})
            else:
                staged.n_rows += part.stop - part.start
            start = part.stop

    def _attempt_columns(self, batch: ColumnBatch) -> Columns:
        budgets = zip(batch["budget"], batch["budget_label"], strict=True)
        has_response = (response is not None for response in batch["response"])
        kept = (*Attempt._fields, "total_tokens", "output_cap")
        given = {name: batch[name] for name in kept if name in batch.columns}
        del given["problem_id"]
        return given | {
            "line": batch.lines,
            "budget": [one if isinstance(one, int) else label or one or NATURAL for one, label in budgets],
            "verdict": list(
                map(self._cached_verdict, *(batch[name] for name in _OF_A_VERDICT), has_response)
            ),
        }

    def _verdict(
        self,
        gold: str | None,
        answer_type: AnswerType | None,
        choices: tuple[str, ...] | None,
        accepted: tuple[str, ...] | None,
        answer: str | None,
        score: float | None,
        status: Status | None,
        detail: str | None,
        has_response: bool,
    ) -> Verdict:
        """The verdict from the row's own score, status or answer.

        A row that has only a response is pending, and is scored once it is stored.
        """
        is_bare = bool(answer) or (answer is not None and not has_response)
        is_stated = score is not None or status is not None
        if not is_bare and not is_stated and has_response:
            return PENDING
        if is_bare or not is_stated:
            # A vote needs the answer's canonical form. Without a gold, it is compared with itself for that.
            problem = Problem(
                "", gold or answer or "0", None, answer_type, choices or (), accepted=accepted or ()
            )
            verdict = self._grader.grade(Submission(answer or "", problem, extracted=True))
        else:
            verdict = Verdict("wrong", None, None, None, EXTERNAL_GRADER)
        if score is not None:
            verdict = verdict._replace(grader_version=EXTERNAL_GRADER)
        if status is not None:
            return verdict._replace(status=status, detail=detail)
        if score is None:
            return verdict
        if score == 1:
            return verdict._replace(status="correct")
        if score > 0:
            return verdict._replace(status="partial", partial_score=score, detail=detail)
        return verdict._replace(status="no-answer" if is_bare and verdict.answer is None else "wrong")

    def _move_efforts_to_budgets(self, layout: Layout) -> None:
        """Turn a model such as `o3-high` into the model `o3` at the budget `high`.

        This waits until the table is read, because the other names show whether an ending is an effort.
        """
        is_stated = "budget" in layout or "budget_label" in layout or "model" in layout.values
        efforts = split_efforts(() if is_stated else (one.model for one in self._runs))
        # Rows that a run holds under the whole name would be stored again under the parted one.
        held = imported_models(self._ledger) if efforts else ()
        whole = {effort.model for name, effort in efforts.items() if name_key(name) in held}
        self.efforts = {name: effort for name, effort in efforts.items() if effort.model not in whole}
        for former in [one for one in self._runs.values() if one.conditions.model in self.efforts]:
            del self._runs[former.conditions]
            model, budget = self.efforts[former.conditions.model]
            cells = former.conditions._asdict() | {"model": model}
            if layout.content == "counts":
                staged = self._run_of(layout, cells | {"budget": budget})
                staged.n_rows += former.n_rows
            else:
                staged = self._run_of(layout, cells)
            for name, values in former.sampling.items():
                staged.sampling.setdefault(name, set()).update(values)
            for problem in former.problems.values():
                _add_problem(staged, former.first_lines[problem.id], problem)
                for place in former.places.get(problem.id, ()):
                    rows = self._spool.get(*place)
                    _add_rows(staged, problem.id, rows | {"budget": [budget] * len(rows["line"])})

    def _run_of(self, layout: Layout, cells: dict[str, Any]) -> StagedRun:
        conditions = Conditions(
            cells.get("run"),
            self._resolve("model", cells["model"]),
            self._resolve("benchmark", cells["benchmark"]),
            cells.get("method"),
            cells.get("style"),
            None if cells.get("budget") == NATURAL else cells.get("budget"),
        )
        if conditions not in self._runs:
            run = Run(
                name="",
                identity="",
                origin="import",
                model=conditions.model,
                benchmark=conditions.benchmark,
                method=conditions.method,
                style=conditions.style,
                grading=self._grader.mode,
                settings={} if conditions.budget is None else {"budget": conditions.budget},
                # The model as its first row spells it is what an API would be asked for.
                environment={"model_id": cells["model"]},
                created_at=timestamp(),
            )
            tokens = self._tokens.setdefault((conditions.model, token_headings(layout)), TokenColumns(layout))
            self._runs[conditions] = StagedRun(run, layout, conditions, self._spool, tokens)
        return self._runs[conditions]

    def _resolve(self, kind: NameKind, spelling: str) -> str:
        """The ledger's name for a model or benchmark. A new name keeps the first spelling that is seen."""
        if (kind, spelling) not in self._spellings:
            name = self._names.resolve(kind, spelling)
            self._spellings[kind, spelling] = self._spellings.setdefault((kind, name_key(name)), name)
        return self._spellings[kind, spelling]


def _problem(cells: dict[str, Any], batch: ColumnBatch, part: slice) -> Problem:
    stated = {name: cells[name] for name in _OF_A_PROBLEM if cells.get(name) is not None}
    if "columns" in batch.columns:
        stated["columns"] = _common_columns(batch["columns"][part])
    if "question" in batch.columns:
        stated["question"] = batch["question"][part.start]
    stated.setdefault("gold", None)
    return Problem(cells["problem_id"], **stated)


def _common_columns(rows: Sequence[Any]) -> dict[str, Any]:
    """A problem's columns are those that are the same in all its rows."""
    first, *others = rows
    return {name: cell for name, cell in first.items() if all(_same(row.get(name), cell) for row in others)}


def _same(one: Any, other: Any) -> bool:
    """Spaces around a text, and how its accents are encoded, make no difference."""
    if isinstance(one, str) and isinstance(other, str) and one != other:
        return same_for_equal_values(one, trim=True) == same_for_equal_values(other, trim=True)
    return bool(one == other)


def _add_problem(staged: StagedRun, line: int, problem: Problem) -> None:
    known = staged.problems.get(problem.id)
    if known is None:
        staged.problems[problem.id], staged.first_lines[problem.id] = problem, line
        return
    if known == problem and known.columns == problem.columns:
        return
    layout = staged.layout
    if name := contradicted_field(known, problem, _OF_A_PROBLEM):
        raise ThinkledgerError(
            f"{layout.place(line, name)}: problem {problem.id!r} has {getattr(problem, name)!r} here and"
            f" {getattr(known, name)!r} on {layout.table.row_word} {staged.first_lines[problem.id]}. Correct"
            " one, or give them different ids. Nothing was added."
        )
    news = {name: getattr(problem, name) for name in _OF_A_PROBLEM if getattr(known, name) in (None, ())}
    columns = _common_columns([known.columns, problem.columns])
    staged.problems[problem.id] = replace(known, columns=columns, **news)


def _add_rows(staged: StagedRun, problem_id: str, rows: Columns) -> None:
    staged.places.setdefault(problem_id, []).append(staged.spool.put(rows))
    staged.n_rows += len(rows["line"])
    staged.tokens.observe(rows)
    if responses := [response for response in rows.get("response", ()) if response is not None]:
        staged.n_responses += len(responses)
        staged.n_closing_unopened += sum(map(closes_unopened_thinking, responses))
        staged.n_to_score += rows["verdict"].count(PENDING)
