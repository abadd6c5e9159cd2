"""The structure of an answer: a value, words, a tuple, an interval, a set, a matrix or an equation."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from thinkledger.grading.maths.expressions import (
    MAX_DEPTH,
    NAMES,
    Node,
    TooComplexError,
    UnreadableError,
    negated,
    parse_expression,
)
from thinkledger.grading.maths.linear import linear_zero
from thinkledger.grading.maths.notation import TEXT, plain_words
from thinkledger.grading.maths.units import number_in_words, split_unit
from thinkledger.grading.maths.values import proportion_of, value_of

_BRACKETS = r"(?P<open>\\begin\{\w+\}|\\\{|[(\[{])|(?P<close>\\end\{\w+\}|\\\}|[)\]}])"
_ITEMS = re.compile(rf"(?P<cut>[,;] ?(?:(?:and|or) )?| (?:and|or) )|{_BRACKETS}")
_UNION = re.compile(rf"(?P<cut>\\cup(?![a-z])|(?<=[)\]]) ?U ?(?=[(\[]))|{_BRACKETS}")
_RELATION = re.compile(rf"(?P<cut>[=<>]|\\(?:le|ge|ne|in|approx)(?![a-z]))|{_BRACKETS}")
_ROWS = re.compile(rf"(?P<cut>\\\\(?:\[\w+\])?)|{_BRACKETS}")
_MATRIX = re.compile(
    r"[(\[]? ?\\begin\{(?:[pbB]?matrix|array\} ?\{[lcr ]+)\}((?:(?!\\begin).)*)\\end\{\w+\} ?[)\]]?"
)
_THOUSANDS = re.compile(
    r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)|^[1-9]\d{0,2}(?: \d{3})+(?![\d/])"
)
_LABEL = re.compile(
    r"(?:\\(?:angle|triangle) ?)?(?:\\?[a-zA-Z]+|\\[a-z]+\{[a-zA-Z ]+\})(?:_\w|_\{[^{}]*\})?'*"
    r"(?:\^\{-1\})? ?(?:\([\w ,]*\))?|\((?: ?\\?[a-z]+ ?,)+ ?\\?[a-z]+ ?\)"
)
_WORDS = re.compile(
    r"[^\W\d_]{3,}(?:[ '’.-]+[^\W\d_]+)*!?|[^\W\d_]{1,2}(?:[ '’.]+[^\W\d_]+)*? [^\W\d_]{3,}.*"
)
_CLOCK = re.compile(r"\d+(?:\.\d+)?(?: ?: ?\d+(?:\.\d+)?)+")
_INFINITY = re.compile(r"([-+]?) ?(?:\\infty|inf|infinity|oo)", re.IGNORECASE)
_REALS = re.compile(r"\\mathbb ?\{?R\}?|(?:\\text\{)?all real(?:s| numbers)\}?", re.IGNORECASE)
_SET_BUILDER = re.compile(r"\\\{ ?[a-z] ?(?:\\in ?\\mathbb ?\{?R\}? ?)?(?:[|:]|\\mid) ?(.+)\\\}")
_ORDER_SIGNS = ("<", r"\le", ">", r"\ge")
_MOST_SIGNS = 4


@dataclass(frozen=True)
class Structure:
    key: str
    """A text that is equal for equal answers."""
    trees: tuple[Node, ...] = ()
    """The expression trees of the values in it, in the order in which the key has them."""
    certain: bool = True
    constant: bool = True
    unit: str | None = None
    label: str | None = None
    """What the answer says it is the value of: the `x` of `x = 5`."""


def read_form(tidied: str, depth: int = 0) -> Structure:
    if depth > MAX_DEPTH:
        raise TooComplexError
    if "hundred and" in tidied and (spelled := number_in_words(tidied)):
        return scalar(spelled)
    items = [form for item in list_items(tidied) for form in _alternatives(item, depth)]
    # `1/2 or 0.5` is one answer, said twice.
    if len(items) == 1 or (" or " in tidied and len({(item.key, item.label) for item in items}) == 1):
        return items[0]
    labels = [item.label for item in items]
    if all(labels) and len(set(labels)) == len(labels):
        by_label = sorted(items, key=lambda item: str(item.label))
        return replace(_joined("(", by_label, ")"), label=f"({','.join(sorted(map(str, labels)))})")
    if all(item.label and item.key[0] in "([" for item in items) and " or " in tidied:
        return _union(items)
    if len(items) == 2 and " and " in tidied and all(item.label and "∞" in item.key for item in items):
        with suppress(UnreadableError):
            if both := _solved([sides(item) for item in list_items(tidied)]):
                return both
    if len(set(labels) - {None}) > 1:
        items = [replace(item, key=f"{item.label}={item.key}") for item in items]
    return _joined("{", sorted(items, key=lambda item: item.key), "}")


def list_items(text: str) -> list[str]:
    return _split(without_thousands(text), _ITEMS)[::2]


def sides(text: str) -> list[str]:
    """The sides of an equation or inequality, with the signs between them."""
    return _split(without_thousands(text), _RELATION)


def without_thousands(text: str) -> str:
    """The text without its thousands separators.

    `1,234` is one number, but `(12,102)` is a pair, unless a space or a leading zero says otherwise.
    """

    def joined(found: re.Match[str]) -> str:
        before = text[: found.start()]
        opened = len(re.findall(r"[(\[]|\\\{", before)) > len(re.findall(r"[)\]]|\\\}", before))
        grouped = not opened or ", " in text or ",0" in found[0]
        return re.sub("[, ]", "", found[0]) if grouped else found[0]

    return _THOUSANDS.sub(joined, text)


def equation(left: str, right: str) -> Structure:
    value = proportion_of(_difference(left, right), keep_sign=False)
    if value.constant:
        raise UnreadableError
    return Structure(f"={value.key}", constant=False)


def scalar(text: str) -> Structure:
    return _valued(parse_expression(text))


def _valued(tree: Node) -> Structure:
    value = value_of(tree)
    return Structure(value.key, (tree,), value.certain, value.constant)


def _split(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Split the text at separators outside all brackets. The result keeps the separators between
    the pieces.
    """
    pieces, start, depth = [], 0, 0
    for found in pattern.finditer(text):
        depth += (found.lastgroup == "open") - (found.lastgroup == "close")
        if depth < 0:
            raise UnreadableError
        if found.lastgroup == "cut" and depth == 0:
            pieces += [text[start : found.start()].strip(), found[0]]
            start = found.end()
    if depth:
        raise UnreadableError
    return [*pieces, text[start:].strip()]


def _joined(opening: str, parts: Iterable[Structure], closing: str, separator: str = ",") -> Structure:
    forms = list(parts)
    return Structure(
        opening + separator.join(form.key for form in forms) + closing,
        tuple(tree for form in forms for tree in form.trees),
        all(form.certain for form in forms),
        all(form.constant for form in forms),
    )


def _union(parts: Sequence[Structure]) -> Structure:
    return _joined("", sorted(parts, key=lambda part: part.key), "", "∪")


def _alternatives(item: str, depth: int) -> Iterator[Structure]:
    """One form, or one for each choice of sign that `±` stands for."""
    pieces = re.split(r"\\(pm|mp)(?![a-z])", item)
    signs = pieces[1::2]
    if not signs or r"\{" in item:
        yield _item(item, depth)
        return
    if len(signs) > _MOST_SIGNS:
        raise TooComplexError
    together = [["+-"[(sign == "pm") == flip] for sign in signs] for flip in (False, True)]
    for choice in together if "mp" in signs else itertools.product("+-", repeat=len(signs)):
        pieces[1::2] = choice
        yield _item("".join(pieces), depth)


def _item(text: str, depth: int) -> Structure:
    pieces = _split(text, _RELATION)
    if len(pieces) > 1:
        return _relation(pieces, depth + 1)
    if len(parts := _split(text, _UNION)[::2]) > 1:
        return _union([read_form(part, depth + 1) for part in parts])
    if condition := _SET_BUILDER.fullmatch(text):
        return read_form(condition[1].strip(), depth + 1)
    if matrix := _MATRIX.fullmatch(text):
        return _matrix(matrix[1], depth + 1)
    return _enclosed(text, depth + 1) or _quantity(text, depth + 1)


def _relation(pieces: list[str], depth: int) -> Structure:
    # `1/3 ≈ 0.33` answers 1/3, and `x ≈ 0.33` answers 0.33.
    while len(pieces) > 1 and pieces[-2] == r"\approx" and pieces[-3] and not _LABEL.fullmatch(pieces[-3]):
        pieces = pieces[:-2]
    terms, signs = pieces[::2], set(pieces[1::2])
    if len(terms) == 1:
        return read_form(terms[0], depth)
    if not signs <= {"=", r"\approx", r"\in"}:
        return _inequality(pieces, depth)
    label = label_in(terms[0])
    last = read_form(terms[-1], depth)
    if last.constant and (label or not terms[0]):
        return replace(last, label=label)
    try:
        return equation(terms[0], terms[-1]) if len(terms) == 2 else replace(last, label=label)
    except UnreadableError:
        return replace(last, label=label)


def label_in(text: str) -> str | None:
    return re.sub(r"\\text|\\(?:math|vec|overline)[a-z]*|[ {}]", "", text) if _LABEL.fullmatch(text) else None


def _inequality(pieces: list[str], depth: int) -> Structure:
    if set(pieces[1::2]) <= {">", r"\ge"}:
        pieces = [{">": "<", r"\ge": r"\le"}.get(piece, piece) for piece in reversed(pieces)]
    if len(pieces) == 3 and pieces[1] == r"\ne":
        return replace(form := equation(pieces[0], pieces[2]), key=f"!{form.key}")
    if not set(pieces[1::2]) <= {"<", r"\le"}:
        raise UnreadableError
    for chain in (pieces, [r"-\infty", "<", *pieces], [*pieces, "<", r"\infty"]):
        if len(chain) == 5 and (label := label_in(chain[2])):
            ends = [read_form(chain[0], depth), read_form(chain[4], depth)]
            if len(pieces) == 5 or all(end.constant for end in ends):
                return replace(_joined("[("[chain[1] == "<"], ends, "])"[chain[3] == "<"]), label=label)
    if solved := _solved([pieces]):
        return solved
    if len(pieces) != 3:
        raise UnreadableError
    value = proportion_of(_difference(pieces[0], pieces[2]), keep_sign=True)
    if value.constant:
        raise UnreadableError
    return Structure(pieces[1] + value.key, constant=False)


def _solved(chains: Sequence[Sequence[str]]) -> Structure | None:
    """The interval in which inequalities all hold, if they are linear in one variable."""
    links = [chain[start : start + 3] for chain in chains for start in range(0, len(chain) - 2, 2)]
    ends: dict[bool, tuple[Structure, bool]] = {}
    variables = set()
    for left, sign, right in links:
        zero = linear_zero(_difference(left, right)) if sign in _ORDER_SIGNS else None
        if zero is None or (is_upper := zero.rising == (sign in ("<", r"\le"))) in ends:
            return None
        ends[is_upper] = _valued(zero.place), sign in "<>"
        variables.add(zero.variable)
    if len(variables) != 1:
        return None
    low, low_is_open = ends.get(False, (Structure("-∞"), True))
    high, high_is_open = ends.get(True, (Structure("∞"), True))
    return replace(_joined("[("[low_is_open], (low, high), "])"[high_is_open]), label=variables.pop())


def _difference(left: str, right: str) -> Node:
    return Node("sum", (parse_expression(left), negated(parse_expression(right))))


def _matrix(body: str, depth: int) -> Structure:
    """Read a matrix as a tuple of its rows. A single row or column is a plain tuple."""
    rows = [
        [read_form(cell.strip(), depth) for cell in row.split("&")] for row in _split(body, _ROWS)[::2] if row
    ]
    if len(rows) == 1 or all(len(row) == 1 for row in rows):
        return _joined("(", itertools.chain(*rows), ")")
    return _joined("(", (_joined("(", row, ")") for row in rows), ")")


def _enclosed(text: str, depth: int) -> Structure | None:
    found = re.fullmatch(r"(\\\{|[(\[{])(.*?)(\\\}|[)\]}])", text)
    if found is None:
        return None
    opening, inside, closing = found[1], found[2].strip(), found[3]
    try:
        items = _split(inside, _ITEMS)[::2]
    except UnreadableError:
        return None  # As in (a+5)(b+2).
    if opening.endswith("{") and (opening != "{" or len(items) > 1):
        members = {form.key: form for item in items if item for form in _alternatives(item, depth)}
        forms = [members[key] for key in sorted(members)]
        return forms[0] if len(forms) == 1 else _joined("{", forms, "}")
    if len(items) == 1:
        return read_form(inside, depth)
    # Square brackets mean closed ends in a pair of numbers only; around a longer list they mean nothing.
    if len(items) > 2 or inside.startswith("["):
        opening, closing = "(", ")"
    if inside.startswith("["):
        items = [re.sub(r"^\[(.*)\]$", r"(\1)", item) for item in items]
    return _joined(opening, (read_form(item, depth) for item in items), closing)


def _quantity(text: str, depth: int) -> Structure:
    if infinite := _INFINITY.fullmatch(text):
        return Structure(f"{infinite[1].strip('+')}∞")
    if _REALS.fullmatch(text):
        return Structure("(-∞,∞)")
    if (wrapped := re.fullmatch(TEXT, text)) and not _WORDS.fullmatch(wrapped[1].strip()):
        return read_form(wrapped[1].strip().rstrip("."), depth)
    quantity, unit = split_unit(text)
    bare = re.sub(TEXT, r" \1 ", text).strip()
    if spelled := number_in_words(bare) or (unit and number_in_words(quantity)):
        return replace(scalar(spelled), unit=unit)
    if _WORDS.fullmatch(bare) and not re.search(r"[\d\\]", bare) and NAMES.isdisjoint(bare.split()):
        return Structure(f'"{plain_words(text)}"', constant=False)
    if _CLOCK.fullmatch(quantity):
        return Structure(quantity.replace(" ", "").removeprefix("0") + (unit if unit in ("am", "pm") else ""))
    if quantity != text and (inner := _enclosed(quantity, depth)):
        return replace(inner, unit=unit)
    return replace(scalar(quantity), unit=unit)
