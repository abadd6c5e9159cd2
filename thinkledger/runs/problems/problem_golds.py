"""A problem's right answer, from its cell or from the reply that a log recorded."""

import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from thinkledger.grading.golds import bare_gold
from thinkledger.grading.scorers.literals import read_literal
from thinkledger.readers.cell_values import CellError, exact_text
from thinkledger.runs.problems.chats import text_of
from thinkledger.runs.problems.tool_cells import gold_calls
from thinkledger.schema.scorer_table import ScorerKind

_ENDS_AS_GSM8K = re.compile(r"\n#### -?[\d,.]+\Z")
_NOT_A_NUMBER = re.compile(r"nan|<na>|#(?:n/a|[a-z/0]+[!?])", re.IGNORECASE)
_NO_VALUE = re.compile(rf"[—–]|n/a|{_NOT_A_NUMBER.pattern}", re.IGNORECASE)


def takes_alternatives(scorer: ScorerKind) -> bool:
    """Whether a list in the gold's place holds several answers, of which any is right."""
    return scorer.comparable and not scorer.list_gold


def read_golds(cell: Any, scorer: ScorerKind) -> tuple[str, ...]:
    """The gold, and then any further accepted answers. Empty if there is none."""
    if scorer.scores_calls:
        return (gold_calls(cell),)
    if not isinstance(cell, list) or not takes_alternatives(scorer):
        is_unwrapped = isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], str)
        gold = _gold(cell[0] if is_unwrapped and not scorer.list_gold else cell, scorer)
        return (gold,) if gold else ()
    if len(cell) > 1 and not all(isinstance(one, str) for one in cell):
        # Numbers in a list are more often the parts of one answer, such as the roots of an equation.
        if scorer.finds_answer:
            raise CellError(
                "the answer is a list. Give it as one text, or pass --scorer json. If any one of its items is"
                " right, write each as text."
            )
        return (cell_text(cell),)
    return tuple(dict.fromkeys(filter(None, (_gold(one, scorer) for one in cell))))


def gold_of_reply(reply: Mapping[str, Any], scorer: ScorerKind) -> str | None:
    """The gold from a recorded reply. None for a scorer that compares with the recording itself."""
    if scorer.needs_reference:
        return None
    if scorer.scores_calls:
        return gold_calls(reply)
    if reply.get("tool_calls") and scorer.needs_gold:
        raise CellError("the recorded reply is a tool call. Pass --scorer tool-call or --scorer agree.")
    if reply.get("tool_calls") and scorer.finds_answer:
        return None
    return _gold(text_of(reply), scorer)


def _gold(cell: Any, scorer: ScorerKind) -> str | None:
    """The gold in a cell, or None if it is empty and the scorer needs none.

    Only the `auto` scorer cuts a worked solution to its last box, and takes a dash or `n/a` for a missing
    value.
    """
    written = cell_text(cell)
    # JSON stays whole under any scorer, for a later `regrade --scorer json`.
    is_json = written.startswith(('{"', "[{", "{\n")) and read_literal(written) is not None
    is_worked = (scorer.finds_answer and not is_json) or _ENDS_AS_GSM8K.search(written)
    gold = bare_gold(written) if is_worked else written
    if gold and (_NO_VALUE if scorer.finds_answer else _NOT_A_NUMBER).fullmatch(written):
        if scorer.needs_gold:
            raise CellError(f"{written!r} is no answer. Fill it in, or remove the row.")
        return None
    if not gold and scorer.needs_gold:
        raise CellError("the answer is empty. Fill it in, or remove the row.")
    if isinstance(cell, date | time) and scorer.needs_gold:
        raise CellError(
            "the spreadsheet has made a date of this answer. Format the column as text and type it again."
        )
    if isinstance(cell, date | time) and scorer.finds_answer:
        return None
    if scorer.finds_answer and isinstance(cell, dict | list):
        raise CellError(
            "the answer is a list or an object. Give it as one text, or pass --scorer json. For tool calls,"
            " pass --scorer tool-call."
        )
    return gold or None


def cell_text(cell: Any) -> str:
    return re.sub(r"\r\n?", "\n", exact_text(cell) or "").strip()
