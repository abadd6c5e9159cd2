"""The visible sheets of an Excel workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import openpyxl

from thinkledger.ledger.readers.formats.grid import IsHeading, Row, Table, table_from_grid
from thinkledger.ledger.readers.sources import Source, check_unpacked_size
from thinkledger.schema.errors import ThinkledgerError

_LAST_EXCEL_ROW = 1 << 20


def read_xlsx(source: Source, stream: BinaryIO, is_heading: IsHeading | None) -> Iterator[Table]:
    with _unreadable_refused(source.name), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
        unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        check_unpacked_size(source.name, source.size_bytes, unpacked)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        name = source.name if len(sheets) == 1 else f"{source.name}, sheet {sheet.title!r}"
        if table := table_from_grid(name, _rows(name, sheet), is_heading, row_word="row"):
            yield table


def _rows(name: str, sheet: Any) -> Iterator[Row]:
    with _unreadable_refused(name):
        sheet.reset_dimensions()  # Many programs write a wrong size, which would cut the table short.
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            if number > _LAST_EXCEL_ROW:
                raise ValueError("it has more rows than a sheet can")
            yield number, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> Any:
    """Excel holds 74% as 0.74."""
    value = cell.value
    if type(value) in (int, float) and "%" in cell.number_format.replace('"%"', "").replace("\\%", ""):
        return f"{value * 100:.12g}%"
    return value


@contextmanager
def _unreadable_refused(name: str) -> Iterator[None]:
    try:
        yield
    except ThinkledgerError:
        raise
    # openpyxl has no error of its own: a damaged part raises whatever its parser happened to meet.
    except Exception as error:
        raise ThinkledgerError(
            f"{name}: this is no readable xlsx workbook ({str(error)[:100]}). Save it again as xlsx or CSV."
        ) from error
