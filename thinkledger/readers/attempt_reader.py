"""Tables of attempts and of counts, as batches of checked columns.

A million rows repeat a few thousand values, so each column is converted as a whole through a cache.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from string import ascii_uppercase
from typing import Any

from thinkledger.readers.answer_columns import first_position
from thinkledger.readers.attempt_converters import attempt_converters
from thinkledger.readers.attempt_layout import OBSERVED, settle_layout
from thinkledger.readers.attempt_problems import ROW_NUMBER
from thinkledger.readers.cell_numbers import Numbers
from thinkledger.readers.cell_values import TRUTH_WORDS, CellError, Converter
from thinkledger.readers.columns import ColumnReading, Faults, Layout
from thinkledger.readers.notes import note
from thinkledger.readers.sample_lists import one_row_a_sample
from thinkledger.readers.scored_columns import for_scorer, problem_columns
from thinkledger.readers.table_reader import Row
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import GIVEN
from thinkledger.schema.scorer_table import ScorerKind

# Larger batches take twice as long: they outlive the young generations of the garbage collector.
_BATCH_ROWS = 250
_CACHED_VALUES = 1 << 15
_NUMERIC = (
    "sample",
    "budget",
    "tokens",
    "prompt_tokens",
    "thinking_tokens",
    "reward",
    "n_samples",
    "n_correct",
    "correct",
    "score",
    *OBSERVED,
)


@dataclass(frozen=True)
class ColumnBatch:
    lines: Sequence[int]
    columns: dict[str, Sequence[Any]]
    """Only those that the table has."""

    def __getitem__(self, column: str) -> Sequence[Any]:
        return self.columns.get(column) or [None] * len(self.lines)


class AttemptReader:
    def __init__(self, layout: Layout, scorer: ScorerKind | None = None) -> None:
        table = layout.table
        if not layout.top:
            raise ThinkledgerError(f"{table.name} has a header and no rows. Add the rows below it.")
        layout = one_row_a_sample(layout)
        # Where commas part the cells, an answer `2,5` is a list, and shows nothing of decimal marks.
        numeric = (*_NUMERIC, "gold", "answer") if table.separator == ";" else _NUMERIC
        sample = {cell for column in numeric for cell in layout.cells(column) if isinstance(cell, str)}
        self._numbers = Numbers(sample, table.separator)
        layout, self._notices = settle_layout(layout, self._numbers)
        self._scorer = scorer if layout.content == "attempts" else None
        if self._scorer:
            layout = for_scorer(layout, self._scorer.needs_gold)
        _require_columns(layout, is_scored_later=bool(self._scorer))
        self.layout = layout
        self._has_other_columns = bool(layout.unused) and layout.content == "attempts"
        self._has_verdicts = False
        self._first_position: int | None = None
        self._converters = attempt_converters(self._numbers, layout)
        # Among JSON's values, true equals 1. Where all cells are text, the cache is quicker without types.
        cache = lru_cache(_CACHED_VALUES, typed=table.separator is None)
        self._cached = {
            column: convert if column == "response" else cache(convert)
            for column, convert in self._converters.items()
        }

    def batches(self) -> Iterator[ColumnBatch]:
        for rows in iter(lambda: list(islice(self.layout.table.rows, _BATCH_ROWS)), []):
            yield self._batch(rows)

    def readings(self) -> list[ColumnReading]:
        return self.layout.readings(self.layout.top[0][1], dict.fromkeys(self.layout.unused, "ignored"))

    def notices(self) -> list[Notice]:
        layout, notices = self.layout, [*self._notices, *self._numbers.notices]
        # A blank heading is a row number, or the trace of a separator at the end of each line.
        headings = [layout.table.columns[position] for position in layout.unused]
        if ignored := [
            repr(heading) for heading in headings if not heading.startswith("column ") and not self._scorer
        ]:
            message = (
                f"These columns were not read: {', '.join(ignored[:20])}. One that is the same in all rows of"
                " a problem is still kept for --by. --map COLUMN=HEADER reads one."
            )
            notices.append(note(message))
        if self._has_verdicts and "gold" in layout and ("answer" in layout or "response" in layout):
            heading = layout.heading("score") or layout.heading("correct") or "correct"
            message = f"Where `{heading}` is filled in, that verdict was kept, and the answer was not graded."
            notices.append(note(message))
        return notices

    def _batch(self, rows: Sequence[Row]) -> ColumnBatch:
        lines, cells = zip(*rows, strict=True)
        given = list(zip(*cells, strict=True))
        faults = Faults()
        columns: dict[str, Sequence[Any]] = {}
        for column, value in self.layout.values.items():
            columns[column] = [faults.read(self.layout, 0, column, self._cached[column], value)] * len(lines)
        for column, position in self.layout.positions.items():
            try:
                columns[column] = _converted(self._cached[column], given[position])
            except (CellError, TypeError):  # The cache raises TypeError on a cell that is a list.
                columns[column] = [
                    faults.read(self.layout, line, column, self._converters[column], cell)
                    for line, cell in zip(lines, given[position], strict=True)
                ]
        batch = ColumnBatch(lines, columns)
        faults.refuse_any()
        if "response" in columns or self._scorer or self._has_other_columns:
            columns["columns"] = problem_columns(self.layout, rows)
        if self._scorer:
            columns["status"] = list(map(_status_before_scoring, batch["status"], batch["response"]))
        if "score" in columns:
            pairs = zip(columns.pop("score"), batch["correct"], strict=True)
            columns["correct"] = [right if score is None else score for score, right in pairs]
        if "no-answer" in columns.get("status", ()):
            # Without a score beside it, the response is graded here, and may be found to hold an answer.
            pairs = zip(batch["status"], batch["correct"], strict=True)
            columns["status"] = [None if one == "no-answer" and score != 0 else one for one, score in pairs]
        self._has_verdicts |= any(verdict is not None for verdict in columns.get("correct", ()))
        if "choices" in columns and "gold" in self.layout.positions:
            columns["gold"] = self._lettered_golds(batch)
        if "extraction" in columns and "answer" in columns:
            columns["answer"] = _given_answers(batch)
        for line, column, cause in _faults_across_columns(self.layout, batch):
            faults.add(line, self.layout.place(line, column), cause)
        faults.refuse_any()
        return batch

    def _lettered_golds(self, batch: ColumnBatch) -> Sequence[Any]:
        if batch.lines[0] == self.layout.top[0][0]:
            self._first_position = first_position(self.layout, batch["choices"])
            if self._first_position is not None:
                message = (
                    f"The golds were read as positions from {self._first_position}. If not, write letters."
                )
                self._notices.append(note(message))
        if self._first_position is None:
            return batch["gold"]
        letters = {str(at): letter for at, letter in enumerate(ascii_uppercase, self._first_position)}
        pairs = zip(batch["gold"], batch["choices"], strict=True)
        return [letters.get(gold, gold) if options else gold for gold, options in pairs]


def _status_before_scoring(status: str | None, response: str | None) -> str | None:
    """`pending`, unless the attempt was refused, or failed without a response."""
    is_final = status == "refused" or (status == "scorer-error" and response is None)
    return status if is_final else "pending"


def _given_answers(batch: ColumnBatch) -> list[str | None]:
    """The answers, without those that our grader extracted from a response and that have no verdict.

    Those are extracted again, so that regrading can still change them.
    """
    rows = zip(*(batch[column] for column in ("answer", "extraction", "response", "correct")), strict=True)
    return [
        None if rule not in (None, GIVEN) and response and correct is None else answer
        for answer, rule, response, correct in rows
    ]


def is_constant(cells: Sequence[Any]) -> bool:
    return bool(cells[0] == cells[-1]) and cells.count(cells[0]) == len(cells)


def _converted(convert: Converter, cells: Sequence[Any]) -> list[Any]:
    if isinstance(cells[0], str) and is_constant(cells):
        return [convert(cells[0])] * len(cells)
    return list(map(convert, cells))


def _require_columns(layout: Layout, is_scored_later: bool) -> None:
    if not (is_scored_later or layout.content == "counts" or "correct" in layout or "score" in layout):
        _require_what_is_graded(layout)
    for column in ("model", "benchmark"):
        if column not in layout:
            layout.refuse_missing(column)
    if "problem_id" not in layout:
        hint = (
            "Name its heading with --map problem_id=HEADER. If each row is a problem of its own, number them"
            f" with --set 'problem_id={ROW_NUMBER}'."
        )
        layout.refuse_missing("problem_id", hint=hint)


def _require_what_is_graded(layout: Layout) -> None:
    verdicts = [
        f"--map 'correct={layout.table.columns[at]}'"
        for at in layout.unused
        if all(str(cells[at]).casefold() in TRUTH_WORDS for _, cells in layout.top)
    ]
    also = f"For the verdicts that it seems to hold, pass {' or '.join(verdicts[:4])}." if verdicts else ""
    if "gold" not in layout:
        hint = "Name the right answers with --map gold=HEADER, or verdicts with --map correct=HEADER."
        if "response" in layout and (heading := layout.heading("answer")):
            hint += f" If {heading!r} holds the right answers, pass --map 'gold={heading}'."
        layout.refuse_missing("gold", "correct", hint=hint, also=also)
    if "answer" not in layout and "response" not in layout:
        hint = "Name its heading with --map response=HEADER or answer=HEADER."
        layout.refuse_missing("response", "answer", hint=hint, also=also)


def _faults_across_columns(layout: Layout, batch: ColumnBatch) -> Iterator[tuple[int, str, str]]:
    if "n_samples" in batch.columns:
        for line, total, right in zip(batch.lines, batch["n_samples"], batch["n_correct"], strict=True):
            if right > total:
                yield line, "n_correct", f"{right:,} are right out of only {total:,}. Correct the counts."
    elif None in batch["gold"]:
        column = next((column for column in ("gold", "score", "correct") if column in layout), "gold")
        for line, *given in zip(batch.lines, batch["gold"], batch["correct"], batch["status"], strict=True):
            if given == [None, None, None]:
                yield line, column, "the cell is empty or NaN, so the attempt cannot be scored. Fill it in."
