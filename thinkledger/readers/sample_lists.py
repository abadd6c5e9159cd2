"""A row that holds all of a problem's samples in lists becomes one row for each sample."""

from collections.abc import Iterator
from dataclasses import replace

from thinkledger.readers.columns import Layout, heading_key
from thinkledger.readers.formats.grid import Row
from thinkledger.readers.notes import note
from thinkledger.readers.paths import is_nested
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

# A list under `answer` alone may be one answer of several parts.
_LEADING = ("response", "correct", "score")
_JUDGED = (*_LEADING, "answer")
_AMOUNTS = ("tokens", "thinking_tokens", "usd", "seconds", "steps", "confidence", "reward")
_SAMPLE_HEADING = "(place in the list)"


def one_row_a_sample(layout: Layout) -> Layout:
    leading = [layout.positions[column] for column in _LEADING if column in layout.positions]
    lists = (cells[at] for _, cells in layout.top for at in leading if isinstance(cells[at], list))
    if "sample" in layout or not any(one and not is_nested(one) for one in lists):
        return layout
    layout = _without_shared_answer(layout)
    table = layout.table
    numbered = replace(table, columns=(*table.columns, _SAMPLE_HEADING), rows=_rows(layout, leading))
    return layout.of(numbered, sample=len(table.columns))


def _without_shared_answer(layout: Layout) -> Layout:
    """Read a single `answer` beside several responses as the gold, or drop it if there is a gold."""
    heading, answers = layout.heading("answer") or "", layout.cells("answer")
    has_several = any(isinstance(cell, list) and len(cell) > 1 for cell in layout.cells("response"))
    is_shared = has_several and not any(isinstance(cell, list) for cell in answers)
    if not is_shared or heading_key(heading) != "answer" or "answer" in layout.chosen:
        return layout
    gold = {} if "gold" in layout else {"gold": layout.positions["answer"]}
    outcome = "it was read as the gold" if gold else "it was not read"
    layout.table.notices.append(note(f"{heading!r} has one value for several responses, so {outcome}."))
    return layout.moved(answer=None, **gold)


def _rows(layout: Layout, leading: list[int]) -> Iterator[Row]:
    own = {
        column: at
        for column, at in layout.positions.items()
        if column in (*_JUDGED, *_AMOUNTS, "truncated", "prompt_tokens")
    }
    unshared: set[str] = set()
    for line, cells in layout.table.rows:
        n_samples = max((len(cells[at]) for at in leading if isinstance(cells[at], list)), default=1) or 1
        rows = [[*cells, sample] for sample in range(n_samples)]
        for column, at in own.items():
            values = cells[at]
            if isinstance(values, list) and len(values) == n_samples:
                pass
            elif n_samples == 1 or values is None or column == "prompt_tokens":
                continue
            elif column in _JUDGED or isinstance(values, list):
                n_values = len(values) if isinstance(values, list) else 1
                raise ThinkledgerError(
                    f"{layout.place(line, column)}: {n_values:,} value(s) stand beside {n_samples:,} samples."
                    " Give one for each sample, or remove the column."
                )
            else:
                values = [None] * n_samples
                unshared.add(layout.table.columns[at])
            for row, value in zip(rows, values, strict=True):
                row[at] = value
        yield from ((line, row) for row in rows)
    for heading in sorted(unshared):
        message = (
            f"{heading!r} has one value for several samples, which may be a sum or a mean. It was not read."
        )
        layout.table.notices.append(Notice("left-out", message))
