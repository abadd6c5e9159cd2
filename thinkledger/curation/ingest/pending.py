"""Reads a file with the reader that fits its content, and returns what it would add to the ledger."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from thinkledger.curation.export.own_exports import count_own_rows
from thinkledger.curation.export.record_lines import TYPE_KEY
from thinkledger.curation.export.restore import is_export, is_intact
from thinkledger.curation.ingest.staged_run import StagedRun
from thinkledger.curation.ingest.staging import Staging
from thinkledger.curation.merge.ledger_merge import read_ledger
from thinkledger.ledger.connection import SQLITE_HEADER, Ledger
from thinkledger.readers.attempt_reader import AttemptReader
from thinkledger.readers.cell_numbers import is_number
from thinkledger.readers.columns import Choices, ColumnReading, Content, Layout, lay_out
from thinkledger.readers.efforts import efforts_notice
from thinkledger.readers.formats.grid import Table
from thinkledger.readers.given_rows import RowSource, read_given_rows
from thinkledger.readers.input_files import open_source
from thinkledger.readers.points.point_reader import read_points
from thinkledger.readers.price_reader import read_prices
from thinkledger.readers.table_reader import read_tables
from thinkledger.readers.tools import ToolFile, read_tool_file
from thinkledger.schema.catalog_records import Price
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.progress import Progress


@dataclass(frozen=True)
class Pending:
    """One table that is read and checked, but not yet stored.

    At most one of `points` and the fields below it is filled.
    """

    name: str
    content: Content | Literal["ledger"]
    columns: Sequence[ColumnReading] = ()
    notices: Sequence[Notice] = ()
    tool: str | None = None
    points: Sequence[Point] = ()
    prices: Sequence[Price] = ()
    runs: Sequence[StagedRun] = ()
    exported: Sequence[tuple[int, Mapping[str, object]]] = ()
    other_ledger: Ledger | None = None
    n_own_rows: int = 0
    """The number of rows, if the file is this ledger's own export."""


def read_file(
    ledger: Ledger, path: RowSource, choices: Choices, staging: Staging, progress: Progress
) -> list[Pending]:
    if not isinstance(path, str | os.PathLike):
        return [_read_table(read_given_rows(path), choices, staging, progress)]
    with open_source(path) as source:
        if source.head.startswith(SQLITE_HEADER):
            return [Pending(source.name, "ledger", other_ledger=read_ledger(source, choices))]
        if not choices.values and not choices.headings and (n_own := count_own_rows(ledger, source)):
            return [Pending(source.name, "points", tool="thinkledger", n_own_rows=n_own)]
        if logged := read_tool_file(source, choices.values):
            return list(_read_tool_file(source.name, logged, choices, staging, progress))
        with read_tables(source, choices.is_heading) as tables:
            wanted, skipped = _tables_of_results(tables, choices)
            first, *others = (_read_table(table, choices, staging, progress) for table in wanted)
    return [replace(first, notices=[*first.notices, *skipped]), *others]


def _tables_of_results(tables: Sequence[Table], choices: Choices) -> tuple[list[Table], list[Notice]]:
    """The tables that hold results, and a warning for each other table of the workbook or page."""
    wanted, skipped = [], []
    for table in tables:
        top, whole = table.peek()
        has_numbers = len(tables) > 1 and any(is_number(cell) for _, cells in top for cell in cells)
        if len(tables) == 1 or (has_numbers and any(map(choices.is_heading, table.columns))):
            wanted.append(whole)
        else:
            headings = ", ".join(table.columns[:4])
            message = f"the table of {headings} has no known heading or no number, and was skipped."
            skipped.append(Notice("left-out", f"{table.name}: {message}"))
    if not wanted:
        raise ThinkledgerError(f"{skipped[0].message} So were all others. Name a heading with --map.")
    return wanted, skipped


def _read_table(table: Table, choices: Choices, staging: Staging, progress: Progress) -> Pending:
    if is_export(table.columns) and not choices.values and not choices.headings:
        table = replace(table, rows=iter(rows := list(table.rows)))
        records = [(line, dict(zip(table.columns, cells, strict=True))) for line, cells in rows]
        # A spreadsheet that saved the export again may have changed its dates and decimal marks.
        if TYPE_KEY in table.columns or is_intact(records):
            return Pending(table.name, "points", tool="thinkledger", exported=records)
    return _read(lay_out(table, choices), choices, staging, progress)


def _read(layout: Layout, choices: Choices, staging: Staging, progress: Progress) -> Pending:
    name = layout.table.name
    if layout.content == "points":
        points = read_points(layout, choices.date_order)
        pending = Pending(name, "points", points.columns, points.notices, points=points.records)
    elif layout.content == "prices":
        prices = read_prices(layout, choices.date_order)
        pending = Pending(name, "prices", prices.columns, prices.notices, prices=prices.records)
    else:
        reader = AttemptReader(layout, choices.scorer)
        runs = staging.stage(reader, progress)
        of_tokens = dict.fromkeys(staging.token_notices())
        notices = [*reader.notices(), *of_tokens, *efforts_notice(staging.efforts)]
        pending = Pending(name, layout.content, reader.readings(), notices, runs=runs)
    return replace(pending, notices=[*layout.table.notices, *pending.notices])


def _read_tool_file(
    name: str, logged: ToolFile, choices: Choices, staging: Staging, progress: Progress
) -> Iterator[Pending]:
    if choices.headings:
        raise ThinkledgerError(
            f"{name} is a file of {logged.tool}, whose columns are known. Use --set in place of --map."
        )
    points = [{"unit": "percent", **row} for row in logged.points]
    parts: dict[Content, Sequence[Mapping[str, object]]] = {
        "points": points,
        "attempts": [row for row in logged.attempts if "n_correct" not in row],
        "counts": [row for row in logged.attempts if "n_correct" in row],
    }
    notices = list(logged.notices)
    for content, rows in parts.items():
        if rows:
            columns = tuple(dict.fromkeys(column for row in rows for column in row))
            numbered = ((number, list(map(row.get, columns))) for number, row in enumerate(rows, start=1))
            layout = lay_out(Table(name, columns, numbered, row_word="record"), choices, content)
            pending = _read(layout, choices, staging, progress)
            notices += pending.notices
            yield replace(pending, tool=logged.tool, notices=notices)
            notices = []
    if not any(parts.values()):
        yield Pending(name, "points", notices=notices, tool=logged.tool)
