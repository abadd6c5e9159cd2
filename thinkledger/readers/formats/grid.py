"""The table that every format gives, and how one is found in a grid of cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from typing import Any

from thinkledger.readers import bounds
from thinkledger.readers.cell_numbers import is_number
from thinkledger.readers.cell_values import plain_text
from thinkledger.readers.notes import note
from thinkledger.readers.points.headings import is_plain_name
from thinkledger.readers.points.measures import read_measure
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

Row = tuple[int, Sequence[Any]]
"""The line on which a row begins, and its cells."""

IsHeading = Callable[[str], bool]
"""Whether a text is a column name that the caller knows. It helps to tell a header from a title."""

ROWS_SEARCHED_FOR_HEADER = 50
_ROWS_PEEKED_AT = 250
FENCE = "```"
"""Stands around a table that was copied from a chat or a README."""

_REMARK = re.compile(r"\s*(#\s|//|(notes?|sources?|generated|exported|total)\b.*[:\d]|[*†]+\s?\w+ \w)", re.I)


@dataclass(frozen=True)
class Table:
    """Rows under a header, to be read once. Each row has a cell for each column.

    Cells of text formats are strings. JSON, Parquet and xlsx also give None, numbers, booleans and
    dates, and the first two give lists and dicts.
    """

    name: str
    columns: tuple[str, ...]
    rows: Iterator[Row]
    separator: str | None = None
    row_word: str = "line"
    """What messages call a row's position: `line`, `record` or `row`."""
    notices: list[Notice] = field(default_factory=list)
    """Complete once the rows are read."""
    share_read: Callable[[], float] = lambda: 0.0
    title: str | None = None
    """The heading or caption above it, or its sheet's name."""

    def peek(self) -> tuple[list[Row], "Table"]:
        """The first rows, and the table to read in place of this one, which still begins with them."""
        top = list(islice(self.rows, _ROWS_PEEKED_AT))
        return top, replace(self, rows=chain(top, self.rows))

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, cells in self.rows:
            yield line, dict(zip(self.columns, cells, strict=True))

    def place(self, line: int, column: str | None = None) -> str:
        """Where a fault is, as messages begin."""
        return f"{self.name}, {self.row_word} {line}" + (f", column {column!r}" if column else "")


def filled(cells: Iterable[Any]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def count_known(cells: Iterable[Any], is_heading: IsHeading | None) -> int:
    return len({text for text in filled(cells) if is_heading and len(text) < 100 and is_heading(text)})


def table_from_grid(
    name: str, grid: Iterator[Row], is_heading: IsHeading | None, **details: Any
) -> Table | None:
    """Find the header below any title. None if the grid is blank."""
    top: list[Row] = []
    for row in grid:
        check_width(f"{name}, line {row[0]},", len(row[1]))
        top += [row] if filled(row[1]) else []
        if len(top) == ROWS_SEARCHED_FOR_HEADER:
            break
    if not top:
        return None
    rows = [cells for _, cells in top]
    start = end = _header_index(rows, is_heading)
    header = rows[start]
    for upper in (start - 1, start):
        data = rows[start + 2] if upper == start < len(rows) - 2 else ()
        if 0 <= upper < len(rows) - 1 and (joined := _join_levels(rows[upper], rows[upper + 1], data)):
            start, end, header = upper, upper + 1, joined
            break
    table = Table(name, name_columns(name, header), iter(()), **details)
    if titles := [text for cells in rows[:start] if not (text := " ".join(filled(cells))).startswith(FENCE)]:
        message = f"{table.place(top[start][0])} is the header; what stands above it was skipped"
        table.notices.append(note(f"{message}, from {titles[0][:60]!r} on."))
        table = replace(table, title=titles[-1])
    return replace(table, rows=_body(table, header, chain(top[end + 1 :], grid)))


def typed_table(name: str, grid: Sequence[Row], title: str | None) -> Iterator[Table]:
    """A table from Markdown, HTML or LaTeX. Its header is its first row, or several rows joined."""
    rows = [row for row in grid if filled(row[1])]
    # A name across the whole table, above its header.
    if len(rows) > 2 and filled(rows[0][1]) == [rows[0][1][0]] and len(filled(rows[1][1])) > 1:
        is_header = not any(map(is_number, rows[1][1]))
        title, rows = (rows[0][1][0], rows[1:]) if is_header else (title, rows)
    if not rows:
        return
    (_, header), *body = rows
    while body[1:] and (joined := _join_levels(header, body[0][1], body[1][1])):
        header, body = joined, body[1:]
    repeated = filled(rows[0][1])
    body = [row for row in body if filled(row[1]) != repeated]
    yield Table(name, name_columns(name, header), iter(body), title=title)


def _join_levels(upper: Sequence[Any], lower: Sequence[Any], data: Sequence[Any] = ()) -> list[str] | None:
    """Join two header rows into headings such as `GSM8K (512)`. None if they are not two header rows.

    The lower row is a header if its headings repeat under each name of the upper row, or if it has words
    where the row of `data` has numbers.
    """
    pairs = [(plain_text(above), plain_text(below)) for above, below in zip_longest(upper, lower)]
    below = [name for _, name in pairs if name]
    repeats = len(set(below)) < len(below) and sum(all(pair) for pair in pairs) >= 2
    n_over_numbers = sum(bool(name) and is_number(cell) for (_, name), cell in zip(pairs, data, strict=False))
    is_worded = n_over_numbers >= 2 and not any(map(is_number, below))
    names, group, n_spanned = [], None, 0
    for above, name in pairs:
        n_spanned += bool(group and name and above in (None, group))
        group = (above or group) if name else None
        # `Maths` over GSM8K and MATH only groups them.
        is_enough = name and group and not repeats and is_plain_name(name) and not read_measure(name)
        is_joined = group and name and group != name and not is_enough
        names.append(f"{group} ({name})" if is_joined else name or above or "")
    is_header = (repeats and n_spanned >= 2) or (is_worded and n_spanned >= 1)
    return names if is_header and len(set(filled(names))) == len(filled(names)) else None


def name_columns(name: str, header: Sequence[Any]) -> tuple[str, ...]:
    """A blank heading becomes `column 3`, and a repeated one `score (2)`."""
    check_width(name, len(header))
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, start=1):
        heading = " ".join((plain_text(cell) or f"column {number}").split())
        seen[heading] += 1
        names.append(heading if seen[heading] == 1 else f"{heading} ({seen[heading]})")
    return tuple(names)


def check_width(name: str, n_columns: int) -> None:
    if n_columns > bounds.COLUMNS:
        raise ThinkledgerError(
            f"{name} has more than {bounds.COLUMNS:,} columns, which is the limit. Give one record a row."
        )


def _header_index(rows: Sequence[Sequence[Any]], is_heading: IsHeading | None) -> int:
    known = [count_known(cells, is_heading) for cells in rows]
    widths = [len(filled(cells)) for cells in rows]
    usual = sorted(widths)[len(widths) * 3 // 4]
    # The corner of a wide table is often blank.
    wide_enough = [width >= max(usual - 1, min(usual, 2)) for width in widths]
    first = wide_enough.index(True)
    if max(known) >= 2:
        return known.index(max(known))
    return next(
        (index for index in range(first + 3) if known[index : index + 1] == [1] and wide_enough[index]), first
    )


def _body(table: Table, header: Sequence[Any], grid: Iterator[Row]) -> Iterator[Row]:
    width, first_heading = len(header), header[0]
    short: list[int] = []
    remarks: list[int] = []
    for row in grid:
        line, cells = row
        # Nearly every row leaves here, so a million of them cost little.
        if len(cells) == width > 1 and cells[0] != first_heading and cells[1] and cells[1] != " ":
            yield row
            continue
        texts = filled(cells)
        if not texts or texts == [FENCE] or texts == filled(header):
            continue
        if len(texts) < width and _is_remark(texts, len(cells) < width):
            remarks.append(line)
        elif filled(cells[width:]):
            raise ThinkledgerError(
                f"{table.place(line)}: {len(cells)} cells stand under a header of {width}."
                " Put quotes around a value that holds the separator, or name the extra column."
            )
        else:
            if len(cells) < width and table.separator:
                short.append(line)
            yield line, [*cells[:width], *[""] * (width - len(cells))]
    if remarks:
        message = f"{len(remarks):,} row(s) hold a remark and were skipped."
        table.notices.append(note(f"{table.place(remarks[0])}: {message}"))
    if short:
        message = f"{len(short):,} row(s) have fewer cells than the header; the last ones were read as empty."
        table.notices.append(Notice("ambiguous-value", f"{table.place(short[0])}: {message}"))


def _is_remark(texts: Sequence[str], is_short: bool) -> bool:
    return (len(texts) == 1 or is_short) and bool(_REMARK.match(texts[0][:200]))
