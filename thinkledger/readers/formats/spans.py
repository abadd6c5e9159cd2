"""Tables of HTML and LaTeX, whose cells can span rows and columns."""

from collections.abc import Sequence
from typing import NamedTuple

from thinkledger.readers import bounds
from thinkledger.readers.formats.grid import Row, check_width
from thinkledger.schema.errors import ThinkledgerError


class SpanningCell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1
    """A negative number, which LaTeX allows, spans the rows above."""


def spread(
    name: str, rows: Sequence[tuple[int, Sequence[SpanningCell]]], *, has_placeholders: bool
) -> list[Row]:
    """Lay spanning cells out on a grid, with the text in the first column of each row that they span.

    LaTeX has an empty placeholder where a cell of another row reaches in, and HTML has nothing.
    """
    grid: list[dict[int, str]] = [{} for _ in rows]
    n_cells = 0
    for index, (line, cells) in enumerate(rows):
        at = 0
        for cell in cells:
            while not has_placeholders and at in grid[index]:
                at += 1
            width = max(cell.columns, 1)
            check_width(f"{name}, line {line},", at + width)
            first, last = sorted((index, index + cell.rows - (cell.rows > 0) + (cell.rows < 0)))
            covered = grid[max(first, 0) : last + 1]
            if (n_cells := n_cells + width * len(covered)) > bounds.TYPED_CELLS:
                raise too_many_cells(name)
            for row in covered:
                for column in range(at, at + width):
                    row[column] = row.get(column) or (cell.text if column == at else "")
            at += width
    width = max((max(row, default=-1) + 1 for row in grid), default=0)
    if width * len(grid) > bounds.TYPED_CELLS:
        raise too_many_cells(name)
    return [
        (line, [row.get(at, "") for at in range(width)]) for (line, _), row in zip(rows, grid, strict=True)
    ]


def too_many_cells(name: str) -> ThinkledgerError:
    return ThinkledgerError(
        f"{name}: its tables have more than {bounds.TYPED_CELLS:,} cells. Save them as CSV."
    )


def whole_number(text: str | None) -> int:
    """The size of a span. Text that is no whole number counts as 1, as in browsers."""
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.removeprefix("-").isdigit() and len(digits) < 10 else 1
