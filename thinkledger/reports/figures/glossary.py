"""Plain words for the short names that the papers and the flags use."""

import re

from thinkledger.schema.vocabulary import MECHANISM_NAMES, Grade

GRADE_WORDS: dict[Grade, str] = {
    "A1": "from a table",
    "A2": "from prose",
    "A3": "from a figure, ±1",
    "B": "from a figure, ±2",
    "C": "one setting only",
    "D": "unverified",
}
_TERMS = {
    "sbs": "asks to think step by step",
    "c2f": "asks to go from coarse to fine",
    "aav": "asks to answer and then verify",
    "direct": "cuts the reply at the budget",
    "early-stop": "interrupts just before the budget and asks for the answer",
    "force": "ends the thinking at the budget and asks for the answer",
} | {code: f"is {name}" for code, name in MECHANISM_NAMES.items()}


def explain(*texts: str | None) -> str:
    """A sentence on the terms that the texts use; empty if they use none."""
    words = set(re.split(r"[\s,.;:/()]+", " ".join(filter(None, texts))))
    used = "; ".join(f"`{term}` {meaning}" for term, meaning in _TERMS.items() if term in words)
    return used and f"{used}."


def explain_grades() -> str:
    return "Grades: " + "; ".join(f"{grade} {words}" for grade, words in GRADE_WORDS.items()) + "."
