"""An answer's canonical form, and whether two answers agree."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from thinkledger.grading.maths.expressions import TooComplexError, UnreadableError, parse_expression
from thinkledger.grading.maths.notation import plain_words, tidy
from thinkledger.grading.maths.structures import (
    Structure,
    equation,
    label_in,
    list_items,
    read_form,
    scalar,
    sides,
)
from thinkledger.grading.maths.units import PERCENT, split_unit
from thinkledger.grading.maths.values import symbols_in
from thinkledger.schema.spellings import content_hash

MAX_ANSWER_CHARS = 2000

_LONGEST_KEY = 200
_INTEGER = re.compile(r"-?[0-9]{1,100}")
_DECIMAL_COMMA = re.compile(r"[^\d,(\[{]*\d+,\d+[^\d,]*")
# Matches the left side of a curve's equation, where the whole equation is the answer: it has a coefficient,
# or x, y or z in a sum or under a power.
_CURVE = re.compile(r"(?:^|[-+|(]) ?\d|[xyz][|)}]* ?[-+^]|[-+] ?\|?[xyz]")


@dataclass(frozen=True)
class Reading:
    form: Structure
    """The plain reading. Where the text could not be read, its key is the tidied text."""
    others: tuple[Structure, ...] = ()
    """What else the text can fairly mean: `50%` is 50, and also 0.5."""
    value: Structure | None = None
    """What it can mean as an answer but not as a gold: 33 for `m + n = 33`, and 3.75 for `3,75`."""
    named_value: Structure | None = None
    """What it can mean as a gold: 7 for `|PQ| = 7`, but nothing for the curve `x^2 + y^2 = 1`."""
    failure: Literal["unreadable", "too-complex"] | None = None

    @property
    def canonical(self) -> str:
        key = self.form.key
        return key if len(key) <= _LONGEST_KEY else f"#{content_hash(key)[:24]}"


@lru_cache(maxsize=8192)
def read_answer(text: str) -> Reading:
    if _INTEGER.fullmatch(text):
        return Reading(scalar(text))
    if len(text) > MAX_ANSWER_CHARS:
        return Reading(Structure(content_hash(text.split())), failure="too-complex")
    tidied = tidy(text)
    words = Structure(f'"{plain_words(tidied)}"', constant=False)
    try:
        form = read_form(tidied)
    except UnreadableError:
        return Reading(words, failure="unreadable")
    except TooComplexError:
        return Reading(words, failure="too-complex")
    others = [words]
    for attempt in _other_meanings(tidied, form):
        with suppress(UnreadableError, TooComplexError):
            others.append(attempt())
    if form.key.startswith("=") and len(sides(tidied)) == 3:
        with suppress(UnreadableError, TooComplexError):
            left, _, right = sides(tidied)
            value = _right_side(left, right)
            return Reading(form, tuple(others), value, _named_value(left, read_form(right)))
    if _DECIMAL_COMMA.fullmatch(tidied):
        with suppress(UnreadableError, TooComplexError):
            return Reading(form, tuple(others), read_form(tidied.replace(",", ".")))
    return Reading(form, tuple(others))


def _right_side(left: str, right: str) -> Structure | None:
    """The right side as the answer, or None if the equation is still to be solved.

    `m + n = 33` and `x^2 = 4` give what was asked for, and `2x = 10` does not.
    """
    label = label_in(left)
    if label is None:
        tree = parse_expression(left)
        if len(set(symbols_in(tree))) == 1 and tree.operator in ("sum", "product"):
            return None
    return replace(read_form(right), label=label)


def _named_value(left: str, value: Structure) -> Structure | None:
    is_sum = bool(re.search(r".[-+]", left))
    if not value.constant or _CURVE.search(left) or (is_sum and value.key == "0"):
        return None
    return replace(value, label=label_in(re.sub(r"\\?\||^m ?(?=\\angle)", "", left).strip()))


def agreeing_forms(answer: Reading, gold: Reading) -> Iterator[tuple[Structure, Structure]]:
    """Yield the pairs of meanings that agree. One side always keeps its plain reading, or `50%` would equal
    `0.5%`.
    """
    pairs = [(form, gold.form) for form in (answer.form, *answer.others)]
    pairs += [(answer.form, form) for form in gold.others]
    if answer.value:
        pairs.append((answer.value, gold.form))
    if gold.named_value:
        pairs.append((answer.form, gold.named_value))
    for ours, theirs in pairs:
        if ours.key == theirs.key and _fit(ours.unit, theirs.unit) and _fit(ours.label, theirs.label):
            yield ours, theirs


def _fit(first: str | None, second: str | None) -> bool:
    """Whether two units, or two labels, are compatible: they are equal, or one is left out."""
    return first is None or second is None or first == second


def _other_meanings(text: str, form: Structure) -> Iterator[Callable[[], Structure]]:
    quantity, unit = split_unit(text, letters=True)
    pieces, items = sides(text), list_items(text)
    if form.unit == PERCENT:
        yield lambda: replace(scalar(f"({sides(quantity)[-1]})/100"), unit="share")
    if unit and not form.unit:
        yield lambda: replace(read_form(quantity), unit=unit)
    if form.key.endswith(("am", "pm")):
        yield lambda: replace(form, key=form.key[:-2])
    if text.count(":") == 1:
        yield lambda: scalar("({})/({})".format(*text.split(":")))
    if form.key.startswith('"') and len(text) < 6:
        yield lambda: scalar(text)
    if len(pieces) == 3 and pieces[1] == "=":
        yield lambda: equation(pieces[0], pieces[2])
        if label := label_in(pieces[0]):
            yield lambda: replace(read_form(pieces[2]), label=label)
    if len(items) > 1 and not form.label:
        yield lambda: read_form(f"({', '.join(items)})")
    if len(items) > 1 and re.fullmatch(r"\((\w)_\w(?:,\1_\w)+\)", form.label or ""):
        yield lambda: read_form(", ".join(sides(item)[-1] for item in items))
    if re.search(r"\d,\d{3}", text) and ", " not in text:
        yield lambda: read_form(text.replace(",", ", "))
    if re.search(r"\\log(?! ?_)", text):
        yield lambda: read_form(re.sub(r"\\log(?! ?_)", r"\\ln", text))
