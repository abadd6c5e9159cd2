"""What the readers of points and of prices share: their tables are small, and are read whole."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from pydantic import ValidationError

from thinkledger.readers import bounds
from thinkledger.readers.columns import ColumnReading, Faults, Layout
from thinkledger.readers.formats.grid import Table
from thinkledger.readers.notes import note
from thinkledger.readers.table_reader import Row
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

T = TypeVar("T")


@dataclass(frozen=True)
class Read(Generic[T]):
    records: Sequence[T]
    columns: Sequence[ColumnReading]
    notices: Sequence[Notice]


def all_rows(table: Table) -> list[Row]:
    most = min(bounds.POINT_ROWS, bounds.POINT_CELLS // max(len(table.columns), 1))
    rows = list(islice(table.rows, most + 1))
    if not rows:
        raise ThinkledgerError(f"{table.name} has a header and no rows. Add the rows below it.")
    if len(rows) > most:
        raise ThinkledgerError(
            f"{table.name} has more than {most:,} rows, the limit for points or prices at its width."
            " If its rows are attempts, name their problem with --map problem_id=HEADER."
        )
    return rows


def kept_in_notes(headings: Iterable[str]) -> list[Notice]:
    names = ", ".join(map(repr, list(dict.fromkeys(headings))[:20]))
    message = f"These columns were kept in notes: {names}. --map COLUMN=HEADER reads one."
    return [note(message)] if names else []


def note_invalid(
    faults: Faults, layout: Layout, line: int, error: ValidationError, headings: Mapping[str, str]
) -> None:
    """Add a record's validation errors to `faults`, each with its place in the file.

    `headings` gives the heading of each column that the layout does not know.
    """
    for fault in error.errors():
        if fault["loc"]:
            column, cause = str(fault["loc"][0]), f"{fault['input']!r} is refused. {fault['msg']}"
        else:
            # A record's own check begins its message with the column at fault.
            cause = fault["msg"].removeprefix("Value error, ")
            column = cause.split()[0]
        place = (
            layout.table.place(line, headings[column]) if column in headings else layout.place(line, column)
        )
        faults.add(line, place, f"{cause}.")
