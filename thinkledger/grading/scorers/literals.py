"""Lists and objects that are written inside a text."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from thinkledger.grading.scorers.fences import split_at_fences

# A list in Markdown may begin with a checkbox, `- [ ] read it`.
_OPENING = re.compile(r"""\{|\[(?! \] \w)(?=\s*[-\d"'{\[\]tfn/])""")
_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[\[\]{}]|\n\n(?=\w)')
_INTRODUCED = re.compile(r"\W*|<\w+>|.*\b(?:final|answer|correct\w*|result|output)(?: \w+)?\W*", re.I)
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 100
_MOST_BROKEN = 50


class Written(NamedTuple):
    """An object or list in a reply."""

    value: Any
    """None if it is no valid JSON, or was cut off."""
    kind: type
    stands_out: bool
    """It fills a fence or its own lines, or is introduced as the answer. Others are part of a sentence."""


def read_literal(text: str) -> Any:
    """A cell's JSON, or what pandas writes in its place, with single quotes. None if it is neither."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            return json.loads(json.dumps(ast.literal_eval(text.strip())))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None


def storable_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """The row after a round trip through JSON: dates become text, and NaN becomes None."""
    return dict(json.loads(json.dumps(row, default=str), parse_constant=lambda _: None))


def same_for_equal_values(value: Any, trim: bool = False) -> str:
    """Canonical JSON, with sorted keys and 2.0 written as 2, while true, 1 and "1" stay different."""

    def normal(one: Any) -> Any:
        if isinstance(one, dict):
            return {key: normal(inner) for key, inner in one.items()}
        if isinstance(one, list):
            return [normal(inner) for inner in one]
        if isinstance(one, str):
            return unicodedata.normalize("NFC", one.strip() if trim else one)
        return int(one) if isinstance(one, float) and one.is_integer() else one

    return json.dumps(normal(value), sort_keys=True)


def json_in(reply: str) -> Iterator[Written]:
    """The reply's outermost objects and lists, in order.

    One in a fence of another language never stands out, since it is an example and not an answer.
    """
    for text, language, _ in split_at_fences(reply):
        position = n_broken = 0
        is_json = language is not None and "json" in language
        while (found := _OPENING.search(text, position)) and n_broken < _MOST_BROKEN:
            start = found.start()
            try:
                value, position = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                value, position, n_broken = None, _end_of_broken(text, start), n_broken + 1
            before = text[max(start - 80, 0) : start].rpartition("\n")[2]
            after = text[position : position + 80].partition("\n")[0]
            fills_line = _INTRODUCED.fullmatch(before) and re.fullmatch(r"\W*|</\w+>", after)
            # Brackets with no quotation mark in them, such as {name}, are no attempt at JSON.
            if value is not None or re.search(r"""["']|^.\s*$""", text[start:position]):
                stands_out = is_json or bool(fills_line and not language)
                kind = dict if found[0] == "{" else list
                yield Written(value if _depth_fits(value) else None, kind, stands_out)


def _end_of_broken(text: str, start: int) -> int:
    """The offset at which invalid JSON ends: after its closing bracket.

    If it never closes, it ends with its paragraph or, in a sentence, with its line.
    """
    depth, end = 0, len(text)
    for mark in _BRACKET.finditer(text, start):
        depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
        if not depth:
            return mark.end()
        if mark[0] == "\n\n":
            end = mark.start()
            break
    line = text[start:end].partition("\n")[0]
    if line.rstrip().endswith(("{", "[", ",")) or text[start - 1 : start] in ("", "\n"):
        return end
    return start + (len(line) if re.match(r""".\s*["'{\[]""", line) else 1)


def _depth_fits(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        holders = [
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        ]
        if not (level := [inner for holder in holders for inner in holder]):
            return True
    return False
