"""Text that stays text in a spreadsheet, in Markdown and in LaTeX."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TextIO

# Text that already starts with an apostrophe gets one more, so that a reader can always take one away.
_FORMULA = re.compile(r"[=+\-@'\t\r]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, a bracket or a star would be read as its argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "→": r"$\to$",
    "§": r"\S{}",
    "²": "$^2$",
    "·": r"$\cdot$",
    "Δ": r"$\Delta$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "γ": r"$\gamma$",
}
_SET_BY_PDFLATEX = "ßæÆøØœŒłŁ–—‘’“”…°€£"
_LATEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_LAST_LATIN = "ž"


class Numeral(str):
    """A number that is already formatted, such as `+21.6`, and is not to be escaped as a
    spreadsheet formula.
    """


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    bare, quoted = csv.writer(stream), csv.writer(stream, quoting=csv.QUOTE_ALL)
    bare.writerow(map(guarded, header))
    for row in rows:
        cells = list(map(_csv_cell, row))
        # Lenient readers drop the spaces after a comma, unless they are inside quotes.
        is_padded = any(isinstance(cell, str) and cell.startswith(" ") for cell in cells)
        (quoted if is_padded else bare).writerow(cells)


def markdown_cell(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _CONTROL.sub(" ", text))


def latex_text(text: str) -> str:
    """Escape text for LaTeX. A character that plain pdflatex cannot set becomes its code point, as in
    `[U+4E2D]`.
    """
    return "".join(map(_latex_character, unicodedata.normalize("NFC", _CONTROL.sub(" ", text))))


def latex_cell(text: str) -> str:
    """Escape a table's cell for LaTeX, with a true minus sign, and line breaks allowed after the slashes of
    long ids and paths.
    """
    signed = re.sub(r"(?<![^\s=(\[])-(?=\d)", "−", text)
    return latex_text(signed).replace("/", r"/\allowbreak{}")


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    letter, *accents = list(unicodedata.normalize("NFD", character))
    is_latin = character <= _LAST_LATIN and letter.isascii() and set(accents) <= set(_LATEX_ACCENTS)
    if is_latin or character in _SET_BY_PDFLATEX:
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    return guarded(value) if isinstance(value, str) and not isinstance(value, Numeral) else value
