"""Splitting problems by one of their columns, such as language or customer."""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.run_records import Problem

MOST_VALUES = 100


def value_text(cell: object) -> str:
    """A cell's text, to use as a group's name. It is empty where the problem has no value."""
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else normalize("NFC", str(cell).strip())


def group_values(lists: Sequence[Sequence[Problem]], column: str) -> tuple[list[str], list[NDArray[Any]]]:
    """The column's distinct values, sorted, and for each list an array of its problems' values."""
    tables = [[{"level": one.level, "group": one.group, **one.columns} for one in own] for own in lists]
    filled = (name for rows in tables for row in rows for name, cell in row.items() if cell is not None)
    headings = list(dict.fromkeys(filled))
    alike = [name for name in headings if name.casefold() == column.casefold()]
    if not alike:
        remedy = f"The problems have {', '.join(headings[:12])}." if headings else "The problems have none."
        raise unknown_name("column", column, headings, remedy)
    heading = column if column in alike else alike[0]
    values = [[value_text(row.get(heading)) for row in rows] for rows in tables]
    names = sorted({value for own in values for value in own})
    if len(names) > MOST_VALUES:
        raise ThinkledgerError(
            f"The column {heading!r} has {len(names):,} values, and --by takes at most {MOST_VALUES}."
            " Choose a column that many problems share, such as a language."
        )
    return names, [np.array(own, dtype=object) for own in values]
