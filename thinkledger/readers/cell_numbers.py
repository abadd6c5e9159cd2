"""Numbers as people type them.

Where a rule decides what a number means, as for `1,024` or `16k`, `Numbers.notices` says so.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from thinkledger.readers import bounds
from thinkledger.readers.cell_values import (
    TRUTH_WORDS,
    CellError,
    budget_label,
    plain_text,
    quoted,
    without_footnote,
    without_markup,
)
from thinkledger.readers.notes import note
from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import LABEL_ORDER, Budget

_LONGEST_VALUE = 80
_SIGNS = str.maketrans({"−": "-", "–": "-", "‐": "-", "’": "'", "≈": "~", "∼": "~", "†": "", "‡": ""})
_DIGITS = r"(?:\d+(?:[ '_]\d{3}(?!\d))*(?:[.,]\d+)*\.?|[.,]\d+)(?:e[+-]?\d{1,3})?"
_NUMBER = re.compile(
    rf"(?P<approximate>~|about|approx\.?|ca\.)? ?(?P<sign>[+-])? ?(?:(?:us)?\$|usd)? ?"
    rf"(?P<value>{_DIGITS})"
    rf"(?: ?/ ?(?P<out_of>{_DIGITS})| ?(?P<scale>ki|k|m))? ?(?P<percent>%)?"
    r" ?(?P<unit>tokens?|samples?|pp|pts|usd|\$)?"
    rf"(?: ?\(? ?(?:±|\+/?-) ?(?P<error>{_DIGITS}) ?(?P<error_percent>%|pp)? ?\)?)?\**",
    re.ASCII,
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}")
_GROUPED_BY_POINTS = re.compile(r"-?[1-9]\d{0,2}(?:\.\d{3})+")
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")
_AMOUNT = r"\$? ?(\d{1,3}(?:[.,]\d{3})+(?:[.,]\d+)?|\d+(?:\.\d+)?)"
_IN_PARENTHESES = re.compile(rf"\({_AMOUNT}\)")
_TRAILING_MINUS = re.compile(r"\$? ?(\d[\d.,]*) ?[-−]")
_MOSTLY = 0.8
_SCALES = {None: 1, "k": 1000, "ki": 1024, "m": 1_000_000}
_PLAIN_DECIMAL = re.compile(r"-?\d{1,15}(?:\.\d{1,20})?(?:e-\d\d?)?", re.ASCII)


@dataclass(frozen=True)
class Quantity:
    """A number with all that was written around it."""

    value: float
    """`74%` is 74, and `17/30` is 17."""
    percent: bool = False
    approximate: bool = False
    plus_sign: bool = False
    plus_minus: float | None = None
    out_of: float | None = None


class Numbers:
    """Reads the numbers of one table. Its other `cells` and its separator settle what `1,024` means."""

    def __init__(self, cells: Iterable[Any] = (), separator: str | None = None) -> None:
        matches = (_match(cell) for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
        marks = {_evident_decimal_mark(match["value"]) for match in matches if match} - {None}
        self._evident_mark = marks.pop() if len(marks) == 1 else None
        self._likely_mark = self._evident_mark or ("," if separator == ";" else ".")
        self._separator = separator
        self._notices: dict[str, Notice] = {}

    @property
    def notices(self) -> list[Notice]:
        return list(self._notices.values())

    def quantity(self, cell: Any, *, whole: bool = False) -> Quantity | None:
        """None for a blank cell. With `whole`, the cell counts something, so `1.024` is no fraction."""
        if type(cell) is float or (type(cell) is int and abs(cell) < 1e300):
            return Quantity(_finite(cell, cell))
        if plain_text(cell) is None:
            return None
        if (match := _match(cell)) is None:
            raise CellError(f"{quoted(cell)} is not a number. Write one, or leave the cell empty.")
        value = self._value(match["value"], whole and not match["scale"]) * _SCALES[match["scale"]]
        if match["scale"] == "k":
            rule = (
                f"{quoted(cell)} was read as {value:,f}: k is 1,000. For 1,024, write Ki or the full number."
            )
            self.say(note(rule.replace(".0:", ":")), "thousands")
        return Quantity(
            _finite(float(-value if match["sign"] == "-" else value), cell),
            percent=bool(match["percent"] or match["error_percent"] or match["unit"] == "pp"),
            approximate=bool(match["approximate"]),
            plus_sign=match["sign"] == "+",
            plus_minus=_finite(float(self._value(match["error"], False)), cell) if match["error"] else None,
            out_of=_finite(float(self._value(match["out_of"], True)), cell) if match["out_of"] else None,
        )

    def number(self, cell: Any, *, whole: bool = False) -> float | None:
        # Dollars and seconds differ in every row, so no cache spares them the long way.
        if type(cell) is str and not whole and self._likely_mark == "." and _PLAIN_DECIMAL.fullmatch(cell):
            return float(cell)
        quantity = self.quantity(cell, whole=whole)
        if quantity and (quantity.out_of is not None or quantity.plus_minus is not None):
            raise CellError(f"{quoted(cell)} is not one number. Write a single number here.")
        return quantity.value if quantity else None

    def count(self, cell: Any, least: int = 0, most: int = bounds.WHOLE_NUMBER) -> int | None:
        is_digits = isinstance(cell, str) and len(cell) < 16 and cell.isascii() and cell.isdigit()
        value = int(cell) if is_digits else self.number(cell, whole=True)
        if value is None:
            return None
        if value != int(value) or "%" in str(cell) or not least <= value <= most:
            raise CellError(
                f"{quoted(cell)} is not a whole number from {least} to {most:,}. Write one that is."
            )
        return int(value)

    def share(self, cell: Any) -> float | None:
        """A score from 0 to 1: `true`, `0.75`, `75%` or `3/4`."""
        if is_missing(cell) or (text := (plain_text(cell) or "").casefold()) in TRUTH_WORDS:
            return None if is_missing(cell) else float(TRUTH_WORDS[text])
        found = self.quantity(cell) if is_number(cell) else None
        if found is None or not 0 <= found.value <= (whole := found.out_of or (100 if found.percent else 1)):
            raise CellError(
                f"{quoted(cell)} is neither true nor false, nor a score from 0 to 1. Write true or false, or"
                " a share such as 0.75, 75% or 3/4."
            )
        return found.value / whole

    def is_share(self, cell: Any) -> bool:
        try:
            self.share(cell)
        except CellError:
            return False
        return True

    def budget(self, cell: Any) -> Budget | None:
        """Tokens, or a known label."""
        if not _match(cell) and plain_text(cell):
            if label := budget_label(cell):
                return label
            raise CellError(
                f"{quoted(cell)} is no budget. Write a number of tokens or one of {', '.join(LABEL_ORDER)};"
                " other labels go in a column named budget_label."
            )
        if cell in (0, "0"):
            raise CellError("a budget must be above 0. For no thinking at all, write `none`.")
        return self.count(cell, 1, bounds.BUDGET_TOKENS)

    def answer(self, text: str, is_gold: bool = False) -> str:
        """An answer with its number written plainly: in a file with semicolons, `2,5` becomes `2.5`.

        The grader would otherwise take it for a list. Answers from other files are left as they are.
        """
        if self._separator == "\t" and _DECIMAL_COMMA.fullmatch(text):
            # Spreadsheets save with tabs in every locale, so tabs show nothing of the decimal mark.
            message = (
                f"Answers such as {text!r} were read as lists. For a number, write {text.replace(',', '.')}."
            )
            self.say(Notice("ambiguous-value", message), "decimal answer")
        if self._separator != ";":
            return text
        if self._evident_mark != "." and _GROUPED_BY_POINTS.fullmatch(text):
            if self._evident_mark is None and text.count(".") == 1:
                raise _either_way(text)
            self.say(
                note(f"Answers such as {text!r} were read as {text.replace('.', '')}."), "grouped answer"
            )
            return text.replace(".", "")
        # A model may write 1,024 for a thousand, whatever the file's other numbers do.
        is_decimal = is_gold and self._evident_mark == "," and _EITHER_WAY.fullmatch(text.removeprefix("-"))
        if not is_decimal and not _DECIMAL_COMMA.fullmatch(text):
            return text
        number = text.replace(",", ".")
        rule = f"Answers such as {text!r} were read as {number}. In a list, put a space after the comma."
        self.say(Notice("ambiguous-value", rule), "decimal answer")
        return number

    def _value(self, written: str, whole: bool) -> Decimal:
        digits, _, exponent = re.sub("[ '_]", "", written).partition("e")
        digits = digits.removesuffix(".")
        mark = _evident_decimal_mark(written)
        if mark is None and _EITHER_WAY.fullmatch(digits):
            mark = self._settle(digits, whole)
        integer, _, fraction = digits.partition(mark or ".")
        if not (integer + fraction).isdigit():
            if not _GROUPED.fullmatch(integer) or not (fraction or "0").isdigit():
                raise CellError(f"{quoted(written)} is not a number. Check its points and commas.")
            integer = re.sub("[.,]", "", integer)
        return Decimal(f"{integer or 0}.{fraction or 0}e{exponent or 0}").normalize()

    def _settle(self, digits: str, whole: bool) -> str:
        """The decimal mark under which to read `1,024` or `1.024`."""
        written = digits[-4]
        mark = "." if whole and written == "," and not digits.endswith("000") else self._likely_mark
        # A count has no fraction, and between semicolons a point may well mark thousands.
        if written == "." and self._evident_mark is None and whole == (mark == "."):
            raise _either_way(digits)
        if whole and written == "," and self._evident_mark is None:
            mark = "."
        if self._evident_mark != "." and (written, mark) != (".", "."):
            meaning = digits.replace(",", ".") if written == mark else digits.replace(written, "")
            message = f"{digits!r} was read as {meaning}."
            is_settled = whole or self._evident_mark
            warning = Notice("ambiguous-value", f"{message} If that is wrong, write it another way.")
            self.say(note(message) if is_settled else warning, "three digits")
        return mark

    def say(self, notice: Notice, topic: str) -> None:
        """Add a notice, unless there is one with the same code and topic already."""
        self._notices.setdefault(f"{notice.code} {topic}", notice)


class WrittenAnswers:
    """Reads answers that a spreadsheet has written. The column's `golds` show whether `(7)` is -7."""

    def __init__(self, golds: Iterable[Any], numbers: Numbers) -> None:
        texts = {text for gold in golds if (text := plain_text(gold))}
        others = [text for text in texts if not _IN_PARENTHESES.fullmatch(text)]
        n_numbers = sum(is_number(text.removesuffix("-")) for text in others)
        self._numeric_share = n_numbers / len(others) if others else None
        self._golds, self._numbers = texts, numbers

    def plain(self, text: str) -> str:
        negative = _TRAILING_MINUS.fullmatch(text) or _IN_PARENTHESES.fullmatch(text)
        if not negative or (text.startswith("(") and not self._is_negative(text)):
            return self._numbers.answer(text, is_gold=text in self._golds)
        number = f"-{self._numbers.answer(negative[1])}"
        self._numbers.say(note(f"Answers such as {text!r} were read as {number}."), "negative answer")
        return number

    def _is_negative(self, text: str) -> bool:
        """Whether `(7)` means -7, which it does if all golds outside parentheses are numbers.

        If only most of them are, it is refused as ambiguous. Among words or formulas, it is a label or a
        pair.
        """
        if self._numeric_share == 1:
            return True
        if "," not in text and (self._numeric_share is None or self._numeric_share >= _MOSTLY):
            digits = text.strip("()")
            raise CellError(
                f"{text!r} may be -{digits}, as a spreadsheet writes it, or {digits}. Write which."
            )
        return False


def _either_way(digits: str) -> CellError:
    return CellError(f"{digits!r} may be {float(digits):g} or {digits.replace('.', '')}. Write it in full.")


def is_missing(cell: Any) -> bool:
    """Whether a cell for a number is empty, or holds the NaN that data frames write for an empty one."""
    return (plain_text(cell) or "nan").casefold() in ("nan", "<na>")


def is_number(cell: Any) -> bool:
    return _match(cell) is not None


def _match(cell: Any) -> re.Match[str] | None:
    text = without_markup(without_footnote(plain_text(repr(cell) if isinstance(cell, float) else cell) or ""))
    if len(text) > _LONGEST_VALUE:
        return None
    # NFKC would make 10² into 102.
    text = "".join(sign if sign in "⁰¹²³⁴⁵⁶⁷⁸⁹" else unicodedata.normalize("NFKC", sign) for sign in text)
    text = re.sub(r"^\$(.*)\$$", r"\1", text.translate(_SIGNS).casefold().removeprefix("'"))
    for latex, sign in (("$\\pm$", "±"), ("\\pm", "±"), ("\\%", "%"), ("\\sim", "~"), ("{,}", ",")):
        text = text.replace(latex, sign)
    text = text.replace("_±", "±")
    return _NUMBER.fullmatch(" ".join(text.split()))


def _evident_decimal_mark(written: str) -> str | None:
    """The decimal mark that a number implies. None if it has no marks, or is ambiguous like `1,024`."""
    digits = written.partition("e")[0].removesuffix(".")
    marks = re.findall("[.,]", digits)
    if not marks or _EITHER_WAY.fullmatch(written):
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return str(marks[-1])


def _finite(value: float, cell: Any) -> float:
    if not math.isfinite(value):
        raise CellError(f"{quoted(cell)} is not a finite number. Write one, or leave the cell empty.")
    return float(value)
