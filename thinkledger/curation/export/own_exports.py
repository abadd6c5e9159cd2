"""Recognising a table of points that this same ledger exported."""

import io
import re
from codecs import BOM_UTF8

from thinkledger.curation.export.point_tables import TABLE_WRITERS
from thinkledger.evidence.points import stated_points
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.point_store import every_point
from thinkledger.readers.input_files import InputFile

_BEGINNINGS = ("id,source_id,", "| Grade | ", "% Needs \\usepackage{array,")


def count_own_rows(ledger: Ledger, source: InputFile) -> int:
    """The number of rows in the table if all of them are rows that `export` writes of this ledger, or else 0.

    The text is compared, because most formats drop columns, so their parsed rows would not match the points.
    """
    if not source.head.removeprefix(BOM_UTF8).startswith(tuple(map(str.encode, _BEGINNINGS))):
        return 0
    with source.open_text() as stream:
        header, *given = stream.read().splitlines()
    points = [*every_point(ledger), *stated_points(ledger)]
    for write in TABLE_WRITERS.values():
        write(everything := io.StringIO(), points)
        own_header, *own = everything.getvalue().splitlines() or [""]
        if header.startswith("id,"):
            rows, is_same_form = [line for line in given if line], header == own_header
        else:
            rows, is_same_form = list(filter(_is_printed_row, given)), header[0] == own_header[:1]
        if is_same_form and set(map(_cells, rows)) <= set(map(_cells, own)):
            return len(rows)
    return 0


def _is_printed_row(line: str) -> bool:
    """Whether a line is a data row of a Markdown or LaTeX table, and not its heading or the rule
    below that.
    """
    return (" | " in line or " & " in line) and not line.startswith(("| ---", "Grade & "))


def _cells(line: str) -> tuple[str, ...]:
    """The words of a row. Empty cells are ignored, since a printed table leaves out columns that are all
    empty.
    """
    return tuple(re.findall(r"[^\s|&]+", line))
