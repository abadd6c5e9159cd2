"""Decides what an ambiguous heading, such as `score` or `status`, means from the first rows under it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median
from typing import Any

from thinkledger.readers.answer_columns import settle_answers
from thinkledger.readers.attempt_problems import settle_problems
from thinkledger.readers.cell_numbers import Numbers, is_missing, is_number
from thinkledger.readers.cell_values import CellError
from thinkledger.readers.columns import Layout, heading_key
from thinkledger.readers.input_files import file_stem
from thinkledger.readers.notes import note
from thinkledger.readers.traffic.logged_call import parsed
from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import STATUSES

OBSERVED = ("usd", "seconds", "steps", "cached_tokens", "confidence")
GIVEN_STATUSES = ("pending", "scorer-error", "refused", "no-answer")
"""The statuses that are read from a file, because a score cannot show them."""

_OF_MANY_MEANINGS = (*OBSERVED, "score", "status", "correct", "tier", "tool_calls", "calls", "accepted")
_TIERS = ("auto", "default", "standard", "flex", "priority", "scale", "batch")
_OUTPUT_CAPS = ("maxcompletiontokens", "maxoutputtokens", "maxtokens", "maxnewtokens", "maxgentoks")
_THINKING_LIMITS = ("budgettokens", "maxthinkingtokens", "reasoningeffort", "effort")
_LONGEST_LIKELY_SECONDS = 300
_UNITS: Mapping[str, Mapping[str, float]] = {
    "seconds": {
        "s sec secs second seconds": 1,
        "ms msec millis millisecond milliseconds": 1e-3,
        "us µs microseconds": 1e-6,
        "ns nanoseconds": 1e-9,
        "min mins minutes": 60,
        "h hours": 3600,
    },
    "usd": {"cent cents ¢": 0.01},
}
_WORDS = re.compile(r"[A-Z]?[a-zµ¢]+|[A-Z]+")
_OTHER_MONEY = re.compile(r"[€£¥]|(?<![a-z])(eur|gbp|cny|rmb|jpy|inr|credits?|tokens?|per)(?![a-z])", re.I)
_LONGEST_ATTEMPT_SECONDS = 1e8


def unit_factor(column: str, text: str) -> float | None:
    """The factor from the unit that `text` names to seconds or dollars. None if it names no known unit."""
    words = {word.casefold() for word in _WORDS.findall(text)}
    return next((by for names, by in _UNITS.get(column, {}).items() if words & set(names.split())), None)


def split_unit(cell: Any) -> tuple[Any, float | None]:
    """`250 ms` as 250 and the factor to seconds."""
    match = isinstance(cell, str) and re.fullmatch(r"([\d.,]+) ?([a-zµ]+)", cell)
    if match and (factor := unit_factor("seconds", match[2])):
        return match[1], factor
    return cell, None


def settle_layout(layout: Layout, numbers: Numbers) -> tuple[Layout, list[Notice]]:
    """Drop columns whose cells do not fit their heading, and fill in columns that the table lacks."""
    cells = {
        column: [cell for cell in layout.cells(column) if not is_missing(cell)]
        for column in layout.positions
        if column in _OF_MANY_MEANINGS and column not in layout.chosen
    }
    others = {
        column for column in cells if cells[column] and _is_other(layout, column, cells[column], numbers)
    }
    if "score" in cells and not _score_is_the_verdict(layout, numbers, "correct" not in others):
        others.add("score")
    if "status" not in layout or "status" in others:
        others.add("detail")
    if "calls" in others and "steps" not in layout and all(map(is_number, cells["calls"])):
        layout = layout.moved(steps=layout.positions["calls"])
    if "model" not in layout and "model_version" in layout.positions:
        layout = layout.moved(model=layout.positions["model_version"], model_version=None)
    layout, notices = settle_answers(_with_output_cap(layout.moved(**dict.fromkeys(others))))
    layout = settle_problems(layout)
    if _reward_is_the_verdict(layout, numbers):
        message = f"{layout.heading('reward')!r} holds only 0 and 1, and was read as wrong and right."
        notices.append(note(message))
        layout = layout.moved(reward=None, correct=layout.positions["reward"])
    layout, about_seconds = _settle_seconds(layout, numbers)
    notices += about_seconds
    # An agent's log is often no more than a task, a result and dollars.
    lacking = [column for column in ("model", "benchmark") if column not in layout]
    if lacking and "usd" in layout and ("correct" in layout or "score" in layout):
        stem = file_stem(layout.table.name)
        layout = replace(layout, values={**layout.values, **dict.fromkeys(lacking, stem)})
        flags = " ".join(f"--set {column}=NAME" for column in lacking)
        message = f"The {' and the '.join(lacking)} got the file's name, {stem!r}. {flags} changes that."
        notices.append(note(message))
    return layout, notices


def _with_output_cap(layout: Layout) -> Layout:
    """Beside an effort or a thinking budget, `max_tokens` is no budget, but the cap on the whole reply."""
    limit = layout.first_unused(_THINKING_LIMITS)
    is_cap = heading_key(layout.heading("budget") or "") in _OUTPUT_CAPS and "budget" not in layout.chosen
    if is_cap and limit is not None:
        layout = layout.moved(budget=limit)
    if "output_cap" in layout or layout.content == "counts":
        return layout
    replaced = [
        at for at in layout.replaced.values() if heading_key(layout.table.columns[at]) in _OUTPUT_CAPS
    ]
    return layout.moved(output_cap=replaced[0] if replaced else layout.first_unused(_OUTPUT_CAPS))


def _settle_seconds(layout: Layout, numbers: Numbers) -> tuple[Layout, list[Notice]]:
    """Read times without a unit as seconds. If they are large enough to be milliseconds, leave them out."""
    heading = layout.heading("seconds")
    cells = [cell for cell in layout.cells("seconds") if not is_missing(cell)]
    has_unit = not heading or unit_factor("seconds", heading) or any(split_unit(cell)[1] for cell in cells)
    if has_unit or "seconds" in layout.chosen:
        return layout, []
    remedy = "For milliseconds, end the heading in _ms."
    with suppress(CellError):  # The row is named when it is read.
        if median([numbers.number(cell) or 0 for cell in cells] or [0]) > _LONGEST_LIKELY_SECONDS:
            message = f"{heading!r} may be in seconds or in milliseconds, so it was not read."
            warning = Notice("left-out", f"{message} For seconds, pass --map 'seconds={heading}'. {remedy}")
            return layout.moved(seconds=None), [warning]
    return layout, [note(f"{heading!r} names no unit, and was read as seconds. {remedy}")]


def _is_other(layout: Layout, column: str, cells: Sequence[Any], numbers: Numbers) -> bool:
    heading = layout.heading(column) or ""
    if column == "status":
        return not all(cell in STATUSES for cell in cells)
    if column == "tier":
        return heading_key(heading) == "tier" and not all(str(cell).casefold() in _TIERS for cell in cells)
    if column == "accepted":
        return not all(isinstance(parsed(cell), list) for cell in cells)
    if column in ("tool_calls", "calls"):
        lists = [parsed(cell) for cell in cells]
        key = "function" if column == "tool_calls" else "model"
        return not all(
            isinstance(one, list) and all(isinstance(call, dict) and key in call for call in one)
            for one in lists
        )
    if column in ("score", "correct"):
        # `result` is as often the model's output.
        is_vague = heading_key(heading) in ("result", "outcome")
        # With no gold to grade it against, a few odd cells are better named than the column dropped.
        needed = len(cells) if "gold" in layout else len(cells) / 2
        return is_vague and sum(map(numbers.is_share, cells)) < needed
    values = [value for cell in cells if is_number(value := split_unit(cell)[0])]
    if column == "seconds" and values and not unit_factor(column, heading):
        try:
            return (numbers.number(values[0]) or 0) > _LONGEST_ATTEMPT_SECONDS  # A time of day.
        except CellError:
            return True
    return not values or (column == "usd" and bool(_OTHER_MONEY.search(heading)))


def _score_is_the_verdict(layout: Layout, numbers: Numbers, use_correct: bool) -> bool:
    """Whether `score` says how right an attempt is. Beside `correct` or a gold, it may be a rating."""
    scores = layout.cells("score")
    are_shares = all(map(numbers.is_share, scores))
    if use_correct and "correct" in layout.positions:
        verdicts = layout.cells("correct")
        if not are_shares or not all(map(numbers.is_share, verdicts)):
            return False
        pairs = zip(map(numbers.share, scores), map(numbers.share, verdicts), strict=True)
        return all(None in (score, right) or right == (score == 1) for score, right in pairs)
    return are_shares or "gold" not in layout or not ("answer" in layout or "response" in layout)


def _reward_is_the_verdict(layout: Layout, numbers: Numbers) -> bool:
    """Whether a `reward` of only 0 and 1 is the table's only verdict, as in many agents' logs."""
    if "reward" not in layout.positions or any(column in layout for column in ("gold", "correct", "score")):
        return False
    return all(numbers.is_share(cell) and numbers.share(cell) in (0, 1) for cell in layout.cells("reward"))
