"""Rows that a Python caller gives in place of a file: dicts, or a data frame."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Protocol

from pydantic import PlainValidator

from thinkledger.readers.formats.grid import Table, name_columns
from thinkledger.readers.formats.json_rows import table_of_records
from thinkledger.schema.errors import ThinkledgerError

GIVEN_ROWS = "rows"
"""What messages call such rows, in place of a file's name."""


class DataFrame(Protocol):
    """Of pandas, polars or pyarrow."""

    @property
    def columns(self) -> Any: ...


GivenRows = Iterable[Mapping[str, Any]] | DataFrame


def _checked(source: Any) -> Any:
    if isinstance(source, Mapping | bytes) or not (
        isinstance(source, os.PathLike | Iterable) or hasattr(type(source), "columns")
    ):
        raise ValueError("give a file's name, a list of dicts or a data frame")
    return source


RowSource = Annotated[str | os.PathLike[str] | GivenRows, PlainValidator(_checked)]
"""What a public function takes wherever its command takes a file of rows."""


def read_given_rows(given: GivenRows) -> Table:
    """The cells are plain Python values, as JSON would give them, with None for all that is missing."""
    import narwhals

    rows: Any = given
    if narwhals.dependencies.is_pandas_dataframe(rows):
        # A named index, as `set_index("problem_id")` leaves, holds data.
        rows = rows.reset_index(
            level=[name for name in rows.index.names if name and name not in rows.columns]
        )
        rows = rows.set_axis(name_columns(GIVEN_ROWS, list(rows.columns)), axis="columns")
    frame = narwhals.from_native(rows, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, narwhals.DataFrame):
        numbered = enumerate((list(map(_plain, cells)) for cells in frame.iter_rows()), start=1)
        return Table(GIVEN_ROWS, name_columns(GIVEN_ROWS, frame.columns), numbered, row_word="row")
    records = list(_records(frame))
    if not records:
        raise ThinkledgerError("The list of rows is empty. Give at least one dict.")
    return table_of_records(GIVEN_ROWS, lambda: enumerate(records, start=1), row_word="row")


def _records(rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, Mapping):
            raise ThinkledgerError(
                f"{GIVEN_ROWS}, row {number}: this is a {type(row).__name__}, and no dict. Give each row as"
                " {'column': value, …}, and several files as arguments of their own."
            )
        yield _plain(row)


def _plain(cell: Any) -> Any:
    if type(cell) in (str, int, bool):
        return cell
    if hasattr(cell, "tolist"):  # One of numpy's numbers or arrays.
        cell = cell.tolist()
    if isinstance(cell, Mapping):
        return {str(key): _plain(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_plain, cell))
    is_missing = math.isnan(cell) if isinstance(cell, float) else type(cell).__name__ in ("NAType", "NaTType")
    return None if is_missing else cell
