"""The rows of one imported run, which wait in a temporary file until they are stored."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import PurePath
from typing import Any, NamedTuple

from thinkledger.curation.ingest.token_columns import TokenColumns
from thinkledger.readers.cell_values import exact_text
from thinkledger.readers.columns import Layout
from thinkledger.readers.input_files import full_temporary_folder
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.method_table import limits_thinking
from thinkledger.schema.run_records import Attempt, Problem, Run, Trace
from thinkledger.schema.vocabulary import NATURAL, Budget

NUMBER_THE_SAMPLES = "Add a column `sample` that numbers the attempts at each problem"

Columns = dict[str, Sequence[Any]]
"""Rows stored by column: their `line`, and what the table gives of an `Attempt`, a total and a cap."""


class Spool:
    """Rows on disk, so that memory does not grow with the file. A killed process leaves nothing behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._size = 0

    def put(self, rows: Columns) -> tuple[int, int]:
        """Write the rows, and return their offset and length in bytes."""
        data = memoryview(pickle.dumps(rows))
        place = (self._size, len(data))
        try:
            self._file.seek(self._size)
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise full_temporary_folder(tempfile.gettempdir(), "TMPDIR") from error
        self._size += place[1]
        return place

    def get(self, offset: int, length: int) -> Columns:
        self._file.seek(offset)
        rows: Columns = pickle.loads(self._file.read(length))
        return rows

    def close(self) -> None:
        self._file.close()


class Conditions(NamedTuple):
    """What the rows of one run have in common."""

    run: str | None
    model: str
    benchmark: str
    method: str | None
    style: str | None
    budget: Budget | None
    """Set only for a table of counts. Attempts each carry their own budget."""


@dataclass
class StagedRun:
    """The rows of one table that share their conditions. It grows while the table is read."""

    run: Run
    """The run to store. Its name and identity are still empty."""
    layout: Layout
    conditions: Conditions
    spool: Spool
    tokens: TokenColumns
    problems: dict[str, Problem] = field(default_factory=dict)
    first_lines: dict[str, int] = field(default_factory=dict)
    places: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    """Where each problem's rows lie in the spool."""
    n_rows: int = 0
    n_responses: int = 0
    n_to_score: int = 0
    """Responses that came with no score, and are stored as pending."""
    n_closing_unopened: int = 0
    sampling: dict[str, set[Any]] = field(default_factory=dict)
    """The values that its rows give for each setting of the request, such as the temperature."""
    sample: int = 0
    """The sample number for rows that give none."""

    @property
    def file_name(self) -> str:
        return exact_text(PurePath(self.layout.table.name).name) or "file"

    @property
    def thinking_open(self) -> bool:
        """Whether the chat template opened the thinking, in a table that does not say.

        True if over a tenth of the responses close a thinking that they never open. One stray tag is too few.
        """
        return "thinking_open" not in self.layout and self.n_closing_unopened > self.n_responses / 10

    def traces(self, problem_ids: Iterable[str]) -> Iterator[Trace]:
        return iter(())

    def attempts_of(self, problem_ids: Iterable[str]) -> Iterator[Attempt]:
        """The attempts at these problems, without exact repeats. Rows that contradict each other raise."""
        for problem_id in problem_ids:
            if not (rows := self.rows_of(problem_id)):
                continue
            rows["run_id"] = [0] * len(rows["line"])
            rows["problem_id"] = [problem_id] * len(rows["line"])
            cells = (rows.get(name) or repeat(Attempt._field_defaults[name]) for name in Attempt._fields)
            attempts = list(map(Attempt._make, zip(*cells, strict=False)))
            if len(set(zip(rows["sample"], rows["budget"], strict=True))) < len(attempts):
                attempts = self._without_repeats(attempts, rows["line"])
            yield from attempts

    def rows_of(self, problem_id: str) -> Columns:
        """A problem's rows, with derived columns such as `truncated` filled in. Empty for counts."""
        gathered: dict[str, list[Any]] = {}
        for place in self.places.get(problem_id, ()):
            for name, cells in self.spool.get(*place).items():
                gathered.setdefault(name, []).extend(cells)
        if not gathered:
            return {}
        rows: Columns = {**gathered, **self.tokens.whole(gathered)}
        unknown = [None] * len(rows["line"])
        tokens = limited = rows.get("tokens", unknown)
        if limits_thinking(self.run.method):
            limited = _filled(rows.get("thinking_tokens"), tokens)
        caps = [budget if isinstance(budget, int) else None for budget in rows["budget"]]
        if "output_cap" in rows:
            signs = (rows.get(name, unknown) for name in ("truncated", "tokens", "output_cap", "steps"))
            rows["truncated"] = list(map(_is_truncated, *signs))
        implied: Columns = {
            "sample": [self.sample] * len(caps),
            "truncated": [bool(cap and n and n >= cap) for cap, n in zip(caps, tokens, strict=True)],
            "over_budget": [bool(cap and n and n > cap) for cap, n in zip(caps, limited, strict=True)],
            "thinking_open": [self.thinking_open] * len(caps),
            "spliced_tokens": [0] * len(caps),
            "graded_from": [0] * len(caps),
            "tool_calls": [()] * len(caps),
            "calls": [()] * len(caps),
        }
        return rows | {name: _filled(rows.get(name), cells) for name, cells in implied.items()}

    def line_of(self, problem_id: str, sample: int, budget: Budget | None) -> int:
        rows = self.rows_of(problem_id)
        keys = list(zip(rows["sample"], rows["budget"], strict=True))
        return int(rows["line"][keys.index((sample, budget))])

    def _without_repeats(self, attempts: list[Attempt], lines: Sequence[int]) -> list[Attempt]:
        first: dict[tuple[int, Budget], tuple[Attempt, int]] = {}
        for attempt, line in zip(attempts, lines, strict=True):
            former, former_line = first.setdefault((attempt.sample, attempt.budget), (attempt, line))
            if former == attempt:
                continue
            remedy = NUMBER_THE_SAMPLES
            if "sample" in self.layout:
                remedy = "Remove one of them, or tell them apart by sample, budget, method, style or run"
            raise ThinkledgerError(
                f"{self.layout.place(line, _differing_column(former, attempt))}:"
                f" {attempt_text(attempt.problem_id, attempt.sample, attempt.budget)} is also on"
                f" {self.layout.table.row_word} {former_line}, with another value. {remedy}."
                " Nothing was added."
            )
        return [attempt for attempt, _ in first.values()]


def attempt_text(problem_id: str, sample: int, budget: Budget | None) -> str:
    at_budget = "" if budget == NATURAL else f" at budget {budget}"
    return f"problem {problem_id!r}, sample {sample}{at_budget}"


def _differing_column(one: Attempt, other: Attempt) -> str:
    if one.response != other.response:
        return "response"
    if one.verdict != other.verdict:
        return "answer" if one.verdict.answer != other.verdict.answer else "correct"
    return next(name for name in Attempt._fields if getattr(one, name) != getattr(other, name))


def _is_truncated(stated: bool | None, tokens: int | None, cap: int | None, steps: int | None) -> bool | None:
    """Whether the reply was cut off: as the file states, or else if its tokens reach the cap.

    The cap is for one reply, so it is not applied to an attempt of several steps.
    """
    if stated is None and tokens and cap and tokens >= cap and (steps or 1) == 1:
        return True
    return stated


def _filled(given: Sequence[Any] | None, others: Sequence[Any]) -> Sequence[Any]:
    if given is None:
        return others
    if None not in given:
        return given
    return [other if cell is None else cell for cell, other in zip(given, others, strict=True)]
