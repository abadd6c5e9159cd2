"""How the cell of each column of an attempt is read."""

import re
from datetime import date
from functools import partial
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from thinkledger.readers.attempt_layout import GIVEN_STATUSES, split_unit, unit_factor
from thinkledger.readers.cell_numbers import Numbers, WrittenAnswers, is_missing, is_number
from thinkledger.readers.cell_values import (
    CellError,
    Converter,
    budget_label,
    exact_text,
    identifier,
    name,
    plain_text,
    quoted,
    required,
    truth,
    unguarded,
)
from thinkledger.readers.columns import Layout
from thinkledger.readers.options import read_options
from thinkledger.readers.traffic.logged_call import parsed
from thinkledger.schema.run_records import Call, ToolCalls
from thinkledger.schema.vocabulary import NATURAL, AnswerType, Budget

_NO_GOLD = re.compile(r"|nan|<na>|#(?:n/a|[a-z/0]+[!?])", re.I)
"""What data frames and spreadsheets write for a value that they lack."""
_CALLS = TypeAdapter(tuple[Call, ...])
_REASONS_OF_A_CAP = ("length", "max_tokens", "max_output_tokens", "model_length")


def attempt_converters(numbers: Numbers, layout: Layout) -> dict[str, Converter]:
    def budget(cell: Any) -> Budget:
        return numbers.budget(cell) or NATURAL

    def count(cell: Any) -> int | None:
        return None if not str(cell).isdigit() and is_missing(cell) else numbers.count(cell)

    answers = WrittenAnswers(layout.cells("gold"), numbers)
    counts = (
        "tokens prompt_tokens thinking_tokens spliced_tokens cached_tokens cache_write_tokens total_tokens"
        " output_cap graded_from steps reward_calls"
    )
    texts = "run method style level detail extraction tier host model_version"
    amounts = "usd seconds first_token_seconds confidence reward temperature top_p"
    return {
        **dict.fromkeys(texts.split(), plain_text),
        **dict.fromkeys(("model", "benchmark"), name),
        "gold": partial(_gold, answers),
        "answer": lambda cell: answers.plain(_answer(cell)),
        "truncated": partial(
            _truncated, is_reason="reason" in (layout.heading("truncated") or "").casefold()
        ),
        **dict.fromkeys(("thinking_open", "over_budget"), truth),
        **dict.fromkeys(("correct", "score"), numbers.share),
        "status": lambda cell: cell if cell in GIVEN_STATUSES else None,
        **dict.fromkeys(counts.split(), count),
        **{
            column: partial(_amount, numbers, column, unit_factor(column, layout.heading(column) or "") or 1)
            for column in amounts.split()
        },
        **dict.fromkeys(("sample", "n_correct"), required(numbers.count)),
        "n_samples": required(partial(numbers.count, least=1)),
        "problem_id": required(identifier),
        "budget": budget,
        "budget_label": _label,
        "response": partial(_response, is_guarded=bool(layout.table.separator)),
        "answer_type": _answer_type,
        "choices": _choices,
        "question": _question,
        "group": identifier,
        "accepted": lambda cell: tuple(exact_text(one) or "" for one in _list(cell)),
        "tool_calls": _tool_calls,
        "calls": _calls,
    }


def _amount(numbers: Numbers, column: str, factor: float, cell: Any) -> float | None:
    number, own_factor = split_unit(cell) if column == "seconds" else (cell, None)
    try:
        value = numbers.number(number)
    except CellError:
        if is_missing(cell):
            return None
        raise
    if value is not None and value < 0 and column in ("usd", "seconds"):
        raise CellError(f"{quoted(cell)} is below 0. Correct it, or leave the cell empty.")
    return value if value is None or (by := own_factor or factor) == 1 else round(value * by, 12)


def _response(cell: Any, is_guarded: bool) -> str | None:
    if isinstance(cell, list) and len(cell) == 1:
        (cell,) = cell
    if isinstance(cell, list | dict):
        raise CellError("this is a list or an object, and no text. Give each sample a row, or --map a path.")
    text = exact_text(cell)
    return unguarded(text) if text and is_guarded else text


def _answer(cell: Any) -> str:
    if isinstance(cell, list) and len(cell) == 1:
        (cell,) = cell
    if isinstance(cell, date):
        raise CellError(f"the spreadsheet has made a date of it, {cell:%Y-%m-%d}. Enter it again as text.")
    return unguarded(exact_text(cell) or "").strip()


def _label(cell: Any) -> str | None:
    if is_number(cell):
        raise CellError(f"{quoted(cell)} is a number and no label. Put it in the column budget.")
    return budget_label(cell) or plain_text(cell)


def _answer_type(cell: Any) -> str | None:
    text = (plain_text(cell) or "").casefold()
    if text and text not in get_args(AnswerType):
        raise CellError(f"{quoted(cell)} is no answer type. Write one of {', '.join(get_args(AnswerType))}.")
    return text or None


def _choices(cell: Any) -> tuple[str, ...]:
    options = None if cell is None or (isinstance(cell, str) and not cell.strip()) else read_options(cell)
    return options.texts if options else ()


def _truncated(cell: Any, is_reason: bool) -> bool | None:
    return (str(cell).casefold() in _REASONS_OF_A_CAP or None) if is_reason else truth(cell)


def _question(cell: Any) -> str | None:
    """Of a chat, what the user said last."""
    if isinstance(cell, list):
        asked = [
            turn.get("content") for turn in cell if isinstance(turn, dict) and turn.get("role") == "user"
        ]
        cell = asked[-1] if asked else cell
    return unguarded(exact_text(cell) or "").replace("\r\n", "\n").strip() or None


def _list(cell: Any) -> list[Any]:
    value = [] if is_missing(cell) else parsed(cell)
    if not isinstance(value, list):
        raise CellError(f"{quoted(cell)} is no list. Write it as JSON, or leave the cell empty.")
    return value


def _tool_calls(cell: Any) -> ToolCalls:
    calls = _list(cell)
    for call in calls:
        function = call.get("function") if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise CellError(f"{quoted(call)} is no tool call. Write it in OpenAI's form, with a `function`.")
        function["arguments"] = exact_text(function.get("arguments")) or ""
    return tuple(calls)


def _calls(cell: Any) -> tuple[Call, ...]:
    try:
        return _CALLS.validate_python(_list(cell))
    except ValidationError as error:
        raise CellError(
            f"{quoted(cell)} is no list of an app's calls. Give it as `export` wrote it."
        ) from error


def _gold(answers: WrittenAnswers, cell: Any) -> str | None:
    text = answers.plain(_answer(cell))
    return None if _NO_GOLD.fullmatch(text) else text
