"""Finding whether a response says yes or no."""

import re

from thinkledger.grading.chosen_option import without_emphasis
from thinkledger.grading.statements import Claim, Found, Statement, stated_answer

_MEANINGS = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_OPENING = re.compile(
    r"[\s:({]*+(yes\b|true\b|false\b|no(?! +[a-z])(?![\w-])|no(?= (?:because|since|as|or)\b))", re.I
)
_IN_SENTENCE = re.compile(
    r"(?:^|[.!?:,] |\b(?:so|is|therefore|thus|say) )(yes|no|true|false)(?= *+(?:[.,!;]|$))",
    re.I | re.MULTILINE,
)
_HEDGE = re.compile(r" ?(?:or|/|and|,) ?(?:yes|no|true|false)\b(?! [a-z])", re.IGNORECASE)


def find_yes_or_no(text: str, *, is_cut: bool = False) -> Found | None:
    return stated_answer(without_emphasis(text), _claim, _implied, is_cut=is_cut)


def _claim(statement: Statement) -> Claim | None:
    said = _opening_word(statement.text)
    return None if said is None else Claim(said, statement.kind)


def _opening_word(text: str) -> str | None:
    """`yes` or `no` if the text opens with one, empty if it says both, and None otherwise."""
    found = _OPENING.match(text)
    if found is None:
        return None
    return "" if _HEDGE.match(text, found.end()) else _MEANINGS[found[1].casefold()]


def _implied(text: str) -> Found | None:
    said = _IN_SENTENCE.findall(text.strip())
    answer = _MEANINGS[said[-1].casefold()] if said else _opening_word(text)
    return Found(answer, "option") if answer else None
