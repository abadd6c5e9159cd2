"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

from thinkledger.readers import bounds
from thinkledger.readers.formats.grid import IsHeading, Row, Table, count_known, table_from_grid
from thinkledger.readers.input_files import InputFile
from thinkledger.schema.errors import ThinkledgerError

_SEPARATORS = "\t,;|"
_RARE_SEPARATORS = ":^~\x1f "
"""These also occur in prose, so they part cells only where they part known headings."""
_SAMPLE_CHARACTERS = 20_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]', re.I)


def read_delimited(
    source: InputFile, text: TextIO, sample: str, is_heading: IsHeading | None
) -> Iterator[Table]:
    # The csv module has one limit for the whole process; a program that set a larger one keeps it.
    csv.field_size_limit(max(csv.field_size_limit(), bounds.CELL_CHARACTERS))
    hint = _EXCEL_HINT.match(sample)
    separator = hint[1] if hint and hint[1] not in '"\r' else _find_separator(sample, is_heading)
    table = table_from_grid(
        source.name,
        islice(_rows(source.name, text, separator), bool(hint), None),
        is_heading,
        separator=separator,
        share_read=lambda: text.buffer.tell() / source.size_bytes,
    )
    if table:
        yield table


def _find_separator(sample: str, is_heading: IsHeading | None) -> str:
    import clevercsv  # Slow to import, and needed for no other format.

    header = sample.partition("\n")[0]
    rare = [one for one in _RARE_SEPARATORS if count_known(header.split(one), is_heading) > 1]
    # Its parser stops at a NUL, which a cell may hold.
    dialect = clevercsv.Detector().detect(
        sample[:_SAMPLE_CHARACTERS].replace("\0", ""), delimiters=[*_SEPARATORS, *rare], method="consistency"
    )
    # A table of one column has no separator.
    return dialect.delimiter if dialect and dialect.delimiter else "\t"


def _rows(name: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {bounds.CELL_CHARACTERS:,} characters"
            raise ThinkledgerError(
                f"{name}, line {line}: {cause}. Shorten it, or close its quote."
            ) from error
        raise ThinkledgerError(
            f"{name}, line {line}: a quoted cell does not end properly ({error})."
            ' Close the quote, and write a quote inside a cell as "".'
        ) from error
