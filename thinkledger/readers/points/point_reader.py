"""From a table to its points."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from thinkledger.readers.cell_numbers import Numbers, Quantity
from thinkledger.readers.cell_values import CellError, plain_text, quoted
from thinkledger.readers.columns import SECTION, ColumnReading, Faults, Layout, heading_key
from thinkledger.readers.dates import DateOrder, Dates
from thinkledger.readers.notes import note
from thinkledger.readers.points.converters import point_converters
from thinkledger.readers.points.drafts import (
    Draft,
    part_series,
    settle_axis,
    settle_efforts,
    settle_scores,
    settle_selections,
    settle_tokens_of_samples,
    without_measures,
)
from thinkledger.readers.points.headings import read_axis_unit, read_heading
from thinkledger.readers.points.shape import ScoreColumn, find_scores, without_sections
from thinkledger.readers.points.typed_layouts import filled_from_above
from thinkledger.readers.small_tables import Read, all_rows, kept_in_notes, note_invalid
from thinkledger.readers.table_reader import Row
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import READING_ERROR_POINTS

_GRADE_HINT = (
    "Give all rows one with --set grade=GRADE: A1 for a source's own table, A2 for its prose, A3 for a"
    " number printed on a figure, B for one read off a chart, C for a leaderboard, D for an"
    " unverified claim."
)
_A_SELECTION = re.compile(r"[a-z_ -]{2,30}@\d", re.I)
_IN_SECTIONS = f"{{{SECTION}}}"
_TWO_NUMBERS = re.compile(r"/ ?\d+\.\d{1,2}\b|\.\d ?/ ?(?!100\b|500\b)[\d,]{3}")
_DASHES = ("-", "--", "–", "—", "−")
_TEXT_COLUMNS = (
    "id",
    "model",
    "benchmark",
    "source_id",
    "exact_location",
    "notes",
    "access_date",
    "source_row",
)


def read_points(layout: Layout, date_order: DateOrder | None = None) -> Read[Point]:
    return _PointReader(_with_selections_as_method(_with_budget_as_value(layout)), date_order).read()


def _with_budget_as_value(layout: Layout) -> Layout:
    """`Budget (USD)` and `Budget (k tokens)` are a proxy's value, and no cap in whole tokens."""
    unit = read_axis_unit(layout.heading("budget") or "")
    if "proxy_value" in layout or (unit.proxy in (None, "C_tok") and unit.factor == 1):
        return layout
    positions = {"proxy_value" if name == "budget" else name: at for name, at in layout.positions.items()}
    implied = {} if "proxy" in layout else {"proxy": unit.proxy or "C_tok"}
    return replace(layout, positions=positions, values={**layout.values, **implied})


def _with_selections_as_method(layout: Layout) -> Layout:
    """A column of `pass@1`, `maj@8` and the like is known by its cells, whatever its heading."""
    for position in () if "method" in layout else layout.unused:
        if layout.top and all(_A_SELECTION.match(str(cells[position])) for _, cells in layout.top):
            return layout.moved(method=position)
    return layout


def _numbers_the_rows(layout: Layout, position: int, rows: Sequence[Row]) -> bool:
    """Whether a column only numbers the rows, like the index that pandas writes.

    It is kept out of the notes, where it would make reordered rows look like new points.
    """
    is_unnamed = heading_key(layout.table.columns[position]) in ("column1", "unnamed0", "index")
    return is_unnamed and sorted(str(cells[position]) for _, cells in rows) in [
        sorted(map(str, range(first, first + len(rows)))) for first in (0, 1)
    ]


class _PointReader:
    def __init__(self, layout: Layout, date_order: DateOrder | None) -> None:
        self._layout = layout
        self._rows = without_sections(all_rows(layout.table))
        rows = [row for row, _ in self._rows]
        text = {layout.positions.get(column) for column in _TEXT_COLUMNS}
        numeric = (cell for _, cells in rows for at, cell in enumerate(cells) if at not in text)
        self._numbers = Numbers(numeric, layout.table.separator)
        dated = layout.positions.get("access_date")
        self._dates = Dates(() if dated is None else (cells[dated] for _, cells in rows), date_order)
        self._converters = point_converters(self._numbers, self._dates)
        self._scores, self._notices = find_scores(layout, rows, self._numbers)
        scored = {at for score in self._scores for at in (score.position, *score.measures)}
        self._extras = [
            at for at in layout.unused if at not in scored and not _numbers_the_rows(layout, at, rows)
        ]
        self._section_column = self._require_columns()
        self._fill_from_above(min(scored))
        self._faults = Faults()
        self._lines_without_score: list[int] = []

    def read(self) -> Read[Point]:
        drafts = [draft for row, section in self._rows for draft in self._drafts(row, section)]
        drafts, notices = without_measures(drafts, self._layout.positions)
        self._notices += notices
        if not drafts:
            self._faults.refuse_any()
            raise ThinkledgerError(f"{self._layout.table.name} holds no score. Fill in at least one.")
        if "model" not in self._layout.values:
            self._notices += settle_efforts(drafts)
        settle_selections(drafts)
        self._notices += [*settle_scores(drafts, list(self._layout.values)), *settle_axis(drafts)]
        self._notices += settle_tokens_of_samples(drafts)
        points = [point for draft in drafts if (point := self._point(draft))]
        self._faults.refuse_any()
        self._notices += [*part_series(points, drafts), *self._numbers.notices, *self._dates.notices]
        self._notices += kept_in_notes(heading for draft in drafts for heading in draft.extras)
        if skipped := self._lines_without_score:
            message = (
                f"{len(skipped):,} row(s) with a dash for a score, as on line {skipped[0]}, were left out."
            )
            self._notices.append(Notice("left-out", message))
        return Read(points, self._readings(points), self._notices)

    def _fill_from_above(self, first_score: int) -> None:
        positions = self._layout.positions
        names = [positions[column] for column in ("model", "benchmark") if column in positions]
        # A blank budget or note is empty in earnest.
        stops = [
            at for column, at in positions.items() if column not in ("model", "benchmark", "method", "subset")
        ]
        rows, lines = filled_from_above([row for row, _ in self._rows], names, min([first_score, *stops]))
        self._rows = [(row, section) for row, (_, section) in zip(rows, self._rows, strict=True)]
        if lines:
            message = (
                f"{len(lines):,} row(s), as on line {lines[0]}, leave a name blank, and got the one above."
            )
            self._notices.append(note(message))

    def _require_columns(self) -> str | None:
        """Returns the column that the names of sections fill, if the table has sections and lacks one."""
        layout = self._layout
        lacking = [
            column
            for column in ("benchmark", "model")
            if column not in layout and not all(column in score.fields for score in self._scores)
        ]
        has_sections = self._rows[0][1] is not None
        if (
            not has_sections
            and not layout.table.title
            and any(_IN_SECTIONS in one for one in layout.values.values())
        ):
            raise ThinkledgerError(
                f"{layout.table.name}: --set uses {_IN_SECTIONS}, but no name stands above the table or its"
                " rows. Write the value out."
            )
        if (
            has_sections
            and lacking == ["benchmark"]
            and {**layout.replaced, **layout.positions}.get("model") == 0
        ):
            heading = layout.table.columns[0]
            raise ThinkledgerError(
                f"{layout.table.name}: no column gives the 'benchmark'. If the rows are benchmarks and the"
                f" sections are models, pass --map 'benchmark={heading}', and perhaps"
                f" --set 'model=NAME-{{{SECTION}}}'. If the sections are benchmarks, pass"
                f" --set 'benchmark={{{SECTION}}}'."
            )
        for column in lacking[has_sections:]:
            above = (
                f"If it is {layout.table.title!r:.80}, above the table, pass --set '{column}={_IN_SECTIONS}'."
            )
            layout.refuse_missing(column, also=above if layout.table.title else "")
        if "grade" not in layout:
            raise ThinkledgerError(
                f"{layout.table.name}: no column gives the 'grade' of the points. {_GRADE_HINT}"
                " If each row is one attempt at a task, pass --map problem_id=HEADER instead."
            )
        return lacking[0] if lacking else None

    def _drafts(self, row: Row, section: str | None) -> list[Draft]:
        line, cells = row
        n_faults = len(self._faults)
        fields = self._fields(line, cells, section)
        extras = {
            self._layout.table.columns[at]: text for at in self._extras if (text := plain_text(cells[at]))
        }
        if section and self._section_column:
            fields[self._section_column] = section
        elif section and not any(_IN_SECTIONS in value for value in self._layout.values.values()):
            extras[SECTION] = section
        drafts = []
        for column in self._scores:
            heading = self._layout.table.columns[column.position]
            if score := self._score(line, heading, cells[column.position]):
                combined = self._combined(fields, column) | self._measured(line, cells, column)
                is_heading = "metric" in column.fields and "unit" not in column.fields
                drafts.append(Draft(line, heading, score, combined, is_heading, dict(extras)))
        # A row that lacks a required column goes no further, even if the same fault was noted before.
        is_whole = all(name in draft.fields for draft in drafts for name in ("model", "benchmark", "grade"))
        return drafts if is_whole and len(self._faults) == n_faults else []

    def _measured(self, line: int, cells: Sequence[Any], column: ScoreColumn) -> dict[str, Any]:
        found = {}
        for position, (name, _, factor) in column.measures.items():
            try:
                if name and (value := self._numbers.number(cells[position], whole=name == "mean_tokens")):
                    found[name] = round(value * factor, 9)
            except CellError as error:
                self._faults.add(
                    line, self._layout.table.place(line, self._layout.table.columns[position]), str(error)
                )
        return found

    def _fields(self, line: int, cells: Sequence[Any], section: str | None) -> dict[str, Any]:
        layout = self._layout
        raw = {column: cells[position] for column, position in layout.positions.items() if column != "score"}
        raw |= {
            column: value.replace(_IN_SECTIONS, section or layout.table.title or "")
            for column, value in layout.values.items()
        }
        fields = {}
        for column, cell in raw.items():
            value = self._faults.read(layout, line, column, self._converters.get(column, plain_text), cell)
            if value is not None:
                fields[column] = value
        if own_id := fields.pop("id", None):
            fields.setdefault("source_row", own_id)
        self._apply_units_of_headings(fields)
        for column in ("metric", "method"):
            if "@" in fields.get(column, "") and "proxy_value" not in layout:
                said = self._faults.read(
                    layout, line, column, lambda text: read_heading(text, self._numbers), fields[column]
                )
                if said and "samples" in said.fields and not said.fields.keys() & fields.keys():
                    fields |= said.fields | {column: said.rest}
        return {name: value for name, value in fields.items() if value is not None}

    def _apply_units_of_headings(self, fields: dict[str, Any]) -> None:
        for column in ("proxy_value", "budget", "tokens", "mean_tokens"):
            heading = self._layout.heading(column)
            if heading is None or not isinstance(fields.get(column), int | float):
                continue
            unit = read_axis_unit(heading)
            fields[column] = round(fields[column] * unit.factor, 6) if unit.factor > 1 else fields[column]
            if unit.proxy and column == "proxy_value":
                fields.setdefault("proxy", unit.proxy)
            if unit.is_mean:
                fields.setdefault("token_basis", "mean")

    def _combined(self, fields: dict[str, Any], column: ScoreColumn) -> dict[str, Any]:
        """Merge a row's fields with those from its score's heading.

        The heading wins, except that its `%` does not replace a unit from the row or from `--set`.
        """
        combined = fields | column.fields
        if "unit" in fields and column.fields.get("unit") == "percent":
            combined["unit"] = fields["unit"]
        return {name: value for name, value in combined.items() if value is not None}

    def _score(self, line: int, heading: str, cell: Any) -> Quantity | None:
        try:
            score = self._numbers.quantity(cell)
            if score is None and len(self._scores) == 1:
                if str(cell).strip() not in _DASHES:
                    raise CellError("there is no score. Fill it in, or write a dash to leave the row out.")
                self._lines_without_score.append(line)
            if score and score.out_of == 0:
                raise CellError(f"{quoted(cell)} is a count out of 0. Correct it.")
            if score and score.out_of and _TWO_NUMBERS.search(str(cell)):
                raise CellError(
                    f"{quoted(cell)} looks like two numbers, and no count out of a total. Give each a column,"
                    " or head a score and its tokens `Acc / Tokens`."
                )
        except CellError as error:
            self._faults.add(line, self._layout.table.place(line, heading), str(error))
            return None
        return score

    def _point(self, draft: Draft) -> Point | None:
        notes = [draft.fields.get("notes"), *(f"{heading}: {cell}" for heading, cell in draft.extras.items())]
        draft.fields["notes"] = "; ".join(filter(None, notes)) or None
        if "uncertainty" not in self._layout:
            draft.fields.setdefault("uncertainty", READING_ERROR_POINTS.get(draft.fields["grade"]))
        try:
            return Point(**draft.fields)
        except ValidationError as error:
            note_invalid(self._faults, self._layout, draft.line, error, {"score": draft.score_heading})
            return None

    def _readings(self, points: Sequence[Point]) -> list[ColumnReading]:
        layout = self._layout
        meanings = {at: "notes" if at in self._extras else "ignored" for at in layout.unused} | {
            score.position: score.meaning for score in self._scores
        }
        for score in self._scores:
            meanings |= {at: f"{one.column} of {one.rest}" for at, one in score.measures.items()}
        if "id" in layout.positions:
            meanings[layout.positions["id"]] = "source_row"
        readings = layout.readings(self._rows[0][0][1], meanings)
        if self._section_column:
            readings.append(ColumnReading("(section rows)", self._section_column, self._rows[0][1]))
        if "proxy" not in layout and (proxy := next((point.proxy for point in points if point.proxy), None)):
            readings.append(ColumnReading(None, "proxy", proxy))
        return readings
