"""Text, truth values and labels as people type them.

A cell that cannot be read raises `CellError`, to which the caller adds the place.
"""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from thinkledger.readers import bounds
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.vocabulary import LABEL_ORDER, NATURAL

Converter = Callable[[Any], Any]
_LONGEST_MARKED_UP = 2_000
_BLANKS = frozenset(["", "-", "--", "---", "–", "—", "−", "n/a", "n.a.", "na", "#n/a", "null", "\\n"])
_SURROGATE = re.compile("[\ud800-\udfff]")
_GUARDED = re.compile(r"'[=+\-@'\t\r]")
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f\u2060")) | {0xA0: " ", 0x202F: " "}
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_WRAPPED = re.compile(r'\*\*([^*]+\*?)\*\*|="(.*)"')
_MARKUP = (
    (re.compile(r"<br\s*/?>", re.I), " "),
    (re.compile(r"</?(?:b|i|u|em|strong|ins|code)>", re.I), ""),
    (re.compile(r"\[([^\[\]]+)\]\(https?:[^()\s]+\)"), r"\1"),
    (re.compile(r"\\(?:textbf|mathbf|underline|textit|emph)\{([^{}]*)\}"), r"\1"),
    (re.compile(r"\*\*([^*\s](?:[^*]*[^*\s])?)\*\*"), r"\1"),
    (re.compile(r"^(__|[*_`])([^*_`]+)\1$"), r"\2"),
)
_FOOTNOTE = re.compile(
    r"(?<=\S) ?(?:\[\^[^\[\]]{1,30}\]|<sup>[^<>]{0,30}</sup>|\$?\^(?:\{[^{}]{0,30}\}|[\w†‡*∗§,]{1,5})\$?"
    r"|[†‡§¶⁰¹²³⁴⁵⁶⁷⁸⁹]{1,4}|(?<= )\[\d{1,3}\]){1,3}(?=$| \(|\))"
)
_POWER = re.compile(r"(?:^\$?\d{1,2}|[×x*] ?10|pass)(?:\^\{?|<sup>)?(?:(?<=[{^>])[\dk]|[⁰¹²³⁴⁵⁶⁷⁸⁹])", re.I)
TRUTH_WORDS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "✓", "✔", "correct", "pass"], True)
TRUTH_WORDS |= dict.fromkeys(["passed", "success", "succeeded", "solved", "resolved", "✅"], True)
TRUTH_WORDS |= dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0", "0,0", "✗", "✘", "wrong", "incorrect"], False
)
TRUTH_WORDS |= dict.fromkeys(["fail", "failed", "failure", "unsolved", "unresolved", "timeout", "❌"], False)
_LABELS = {label: label for label in LABEL_ORDER} | {
    "nat": NATURAL,
    "unlimited": NATURAL,
    "uncapped": NATURAL,
    "nolimit": NATURAL,
    "∞": NATURAL,
    "med": "medium",
    "std": "standard",
    "ext": "extended",
    "extrahigh": "xhigh",
}


class CellError(ThinkledgerError):
    """The cause and the remedy, without the place."""


def quoted(cell: Any) -> str:
    text = str(cell)
    return repr(text if len(text) <= 40 else f"{text[:40]}…")


def exact_text(cell: Any) -> str | None:
    """The cell as it stands, for answers and responses, where `-` and `**` mean something."""
    if isinstance(cell, str):
        if len(cell) > bounds.CELL_CHARACTERS:
            raise CellError(f"a cell may have {bounds.CELL_CHARACTERS:,} characters at most. Shorten it.")
        # JSON can hold half a character, as when a response is cut; SQLite cannot.
        return (cell if cell.isascii() else _SURROGATE.sub("\ufffd", cell)) or None
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    if isinstance(cell, float):
        return format(Decimal(repr(cell)), "f").removesuffix(".0")
    if isinstance(cell, list | dict):
        return exact_text(json.dumps(cell, ensure_ascii=False, default=str))
    return str(cell)


def plain_text(cell: Any) -> str | None:
    """Without padding, or bold marks around the whole. None for an empty cell, a dash or `n/a`."""
    text = unicodedata.normalize("NFC", unguarded(exact_text(cell) or ""))
    text = _COLOUR.sub("", text.translate(_INVISIBLE)).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = (wrapped[1] or wrapped[2]).strip()
    return None if text.casefold() in _BLANKS else text


def without_markup(text: str) -> str:
    """Without the emphasis of Markdown, HTML or LaTeX, and with a link as its words."""
    if len(text) <= _LONGEST_MARKED_UP:
        for markup, replacement in _MARKUP:
            text = markup.sub(replacement, text).strip()
    return text


def without_footnote(text: str) -> str:
    """`GPQA[^1]`, `52.0†` and `owl^{2}` without their marks. `10^3` and `pass^4` keep their powers."""
    if len(text) > _LONGEST_MARKED_UP or _POWER.search(text):
        return text
    return _FOOTNOTE.sub("", text)


def name(cell: Any) -> str:
    """The name of a model or a benchmark. An empty or overlong one is refused."""
    text: str = required(plain_text)(cell)
    if len(text) > bounds.NAME_CHARACTERS:
        raise CellError(f"a name may have {bounds.NAME_CHARACTERS:,} characters at most. Shorten it.")
    return text


def identifier(cell: Any) -> str | None:
    """`12.0` is `12`: pandas writes a column of ids so when one is missing."""
    text = unguarded(exact_text(cell) or "").translate(_INVISIBLE).strip()
    return (text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text) or None


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking the text for a formula."""
    return text[1:] if _GUARDED.match(text) else text


def required(convert: Converter) -> Converter:
    def checked(cell: Any) -> Any:
        if (value := convert(cell)) is None:
            raise CellError("the cell is empty. Fill it in, or remove the row.")
        return value

    return checked


def truth(cell: Any) -> bool | None:
    if (text := plain_text(cell)) is None:
        return None
    if text.casefold() not in TRUTH_WORDS:
        raise CellError(f"{quoted(cell)} is neither true nor false. Write true or false, or 1 or 0.")
    return TRUTH_WORDS[text.casefold()]


def budget_label(cell: Any) -> str | None:
    """`Med.` as `medium`; None for all that is no known label."""
    return _LABELS.get(re.sub(r"[\s._-]", "", plain_text(cell) or "").casefold())
