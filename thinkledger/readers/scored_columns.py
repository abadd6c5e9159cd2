"""How a table of attempts is read when a scorer other than the built-in grader is to score it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from thinkledger.readers.columns import Layout, heading_key
from thinkledger.readers.formats.grid import Row

_OF_A_PROBLEM = ("problem_id", "gold", "level", "answer_type", "choices", "benchmark", "question", "group")


def for_scorer(layout: Layout, needs_gold: bool) -> Layout:
    """The layout without the file's verdicts. If it has responses, its extracted answers go too."""
    if "answer" not in layout and "response" not in layout:
        layout.refuse_missing(
            "response", hint="--scorer needs the replies: name them with --map response=HEADER."
        )
    if "response" in layout:
        is_gold = "gold" not in layout and heading_key(layout.heading("answer") or "") == "answer"
        layout = layout.moved(
            answer=None, extraction=None, **({"gold": layout.positions["answer"]} if is_gold else {})
        )
    if needs_gold and "gold" not in layout:
        layout.refuse_missing("gold", hint="Name the right answers with --map gold=HEADER.")
    verdicts = [layout.positions[column] for column in ("correct", "score") if column in layout.positions]
    values = {column: value for column, value in layout.values.items() if column not in ("correct", "score")}
    return replace(
        layout.moved(correct=None, score=None), values=values, gathered=[*layout.gathered, *verdicts]
    )


def problem_columns(layout: Layout, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Of each row, the columns that may describe its problem, under their own headings."""
    known = [layout.positions[column] for column in _OF_A_PROBLEM if column in layout.positions]
    headings = {position: layout.table.columns[position] for position in sorted([*known, *layout.unused])}
    return [{heading: cells[position] for position, heading in headings.items()} for _, cells in rows]
