"""Expands the shorthand in a table of results, such as ditto marks or two numbers in one cell."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from thinkledger.readers.cell_numbers import is_number
from thinkledger.readers.cell_values import without_footnote
from thinkledger.readers.formats.grid import IsHeading, Row, Table, name_columns
from thinkledger.readers.points.measures import Measure, belongs_to, read_measure

_REPEAT = re.compile(r" \(\d+\)$")
_NAME_LAST = re.compile(r"([^()]+?)(?: \(([^()]+)\)|[ _:]+([^ _()]+))")
_PAIR = re.compile(r"([^/()]+?) ?(?:/ ?([^/()]+)|\(([^()]+)\))")
_AS_ABOVE = ("", '"', "''", "”", "〃", "same", "ditto")


def with_plain_headings(table: Table, is_heading: IsHeading) -> Table:
    """Without footnote marks, and with each column of tokens or dollars named after its scores."""
    repeats = Counter(_REPEAT.sub("", heading) for heading in table.columns)
    headings = [without_footnote(heading) for heading in table.columns]
    others = [heading for heading in headings if not read_measure(heading)]
    for at, heading in enumerate(headings):
        bare = _REPEAT.sub("", heading)
        if at and repeats[bare] > 1 and read_measure(bare) and not is_heading(headings[at - 1]):
            before = read_measure(headings[at - 1])
            headings[at] = f"{before.rest if before else headings[at - 1]} {bare}"
        elif len(heading) < 100 and (parts := _NAME_LAST.fullmatch(heading)):
            # `Tokens (AIME)` beside `Acc (AIME)`.
            measure, name = read_measure(parts[1]), parts[2] or parts[3]
            fellows = (one for one in others if one != heading and belongs_to(Measure(None, name), one))
            if measure and not measure.rest and not is_number(name) and any(fellows):
                headings[at] = f"{name} {parts[1]}"
    is_changed = tuple(headings) != table.columns
    return _with_pairs_parted(
        replace(table, columns=name_columns(table.name, headings)) if is_changed else table
    )


def _with_pairs_parted(table: Table) -> Table:
    """`52.0 / 11.2k` under `AIME (Acc / Tok)` is a score and its tokens."""
    top, table = table.peek()
    paired = {
        at: measure
        for at, heading in enumerate(table.columns)
        if (measure := read_measure(heading)) and measure.column and measure.rest
        if any(_parts(cells[at])[1] for _, cells in top)
    }
    if not paired:
        return table

    def parted(cells: Sequence[Any]) -> list[Any]:
        firsts = [_parts(cell)[0] if at in paired else cell for at, cell in enumerate(cells)]
        return [*firsts, *(_parts(cells[at])[1] for at in paired)]

    columns = [paired[at].rest if at in paired else heading for at, heading in enumerate(table.columns)]
    columns += [table.columns[at] for at in paired]
    return replace(table, columns=tuple(columns), rows=((line, parted(cells)) for line, cells in table.rows))


def _parts(cell: Any) -> tuple[Any, str]:
    match = isinstance(cell, str) and len(cell) < 80 and _PAIR.fullmatch(cell.strip())
    return (match[1], match[2] or match[3]) if match and is_number(match[1]) else (cell, "")


def filled_from_above(
    rows: Sequence[Row], names: Collection[int], leading: int
) -> tuple[list[Row], list[int]]:
    """Fill blanks and ditto marks from the row above, and return the rows and the lines that changed.

    This applies to the columns in `names`, and to the first `leading` columns where the row is blank up to
    there. A column that repeats a value on consecutive rows is left alone.
    """

    def is_blank(cell: Any) -> bool:
        return isinstance(cell, str) and cell.strip().casefold() in _AS_ABOVE

    def repeats(at: int) -> bool:
        return any(one[at] == other[at] and not is_blank(one[at]) for (_, one), (_, other) in pairwise(rows))

    columns = [
        at for at in sorted({*names, *range(leading)}) if not is_blank(rows[0][1][at]) and not repeats(at)
    ]
    found, lines = [rows[0]], []
    for line, cells in rows[1:]:
        blanks = [
            at for at in columns if is_blank(cells[at]) and (at in names or all(map(is_blank, cells[:at])))
        ]
        found.append((line, [found[-1][1][at] if at in blanks else cell for at, cell in enumerate(cells)]))
        lines += [line] if blanks else []
    return found, lines
