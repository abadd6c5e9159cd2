"""The value with which a response ends, where it states no answer.

Working is full of numbers, and some equal the gold by chance. So a number counts only where the response
concludes with it, and not where it was cut off, plans a further step or goes on to conclude in words.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from thinkledger.grading.formulas import FORMULA, has_value, is_mathematics, result_of, with_marked_spans
from thinkledger.grading.retractions import OBJECTION

DENIAL = re.compile(
    r"\b(?:no|not|none|never|cannot|unable|undefined|unknown|impossible|infinite\w*|unbounded|diverg\w+"
    r"|indeterminate|undetermined|insufficient|wrong|incorrect)\b|n't\b|无解|不存在",
    re.IGNORECASE,
)
BREAKS_OFF = re.compile(
    r"(?:[,:;=+*/^(\\-]|\b(?:the|an?|of|to|and|or|but|is|are|was|were|be|ha[sd]|have|will|would|can|by|for|in|on"
    r"|at|with|from|as|than|that|which|if|so|then|we|s?he|they|his|their|its|per|because|since))\s*$"
)

_LONE_NUMBER = re.compile(r"(?:A: |^)(-?\d{1,30}(?:\.\d{1,30})?)")
_SENTENCE_BREAK = re.compile(r"(?<![ap]\.m)(?<!\.\.)[.!?](?=\s+[^a-z\s]|\s*$)(?![^⟦⟧]*+⟧)|。|\n(?!\s*+⟦)")
_ASSERTING = re.compile(r"(?:\b(?:is|are|be|was|equals|get|gives|obtain|makes)|[=≈]):?\s*$")
_QUALIFYING = re.compile(
    r"(?:\b(?:not|than|above|below|between|exceeds?|(?:multiples?|powers?|root|factors?) of|divisible by"
    r"|except|minus|negative|twice|half of|mod(?:ulo)?"
    r"|step|case|part|equation)|\w ?[+*^×]|[\d)] ?/|[(\[{]\S+,"
    r"|\d (?:out of|to the|(?:hours?|minutes?|f[eo]+t|pounds?|dollars?)(?: and)?))\s*$|\d [ckm]?m$",
    re.IGNORECASE,
)
_PLANNING = re.compile(
    r"\b(?:(?:we|I)(?: first| now| still)? (?:need|will|must|want|start|begin|are given|know|can (?:use|now))"
    r"|(?:we|I)'ll|let's|let us)\b",
    re.IGNORECASE,
)
_SETTING_OUT = re.compile(
    r"\W*(?:to|let|suppose|assume|given|recall|consider|step|first|next|now,? we)\b(?! me know)",
    re.IGNORECASE,
)
_GOING_ON = re.compile(
    r"(?:^|[.!\n])\W*(?:first|next|now|then|finally|therefore|thus|hence|so|but|however|wait|hmm)\b", re.I
)
_SUBORDINATE = re.compile(r"\W*(?:since|if|when|because|as|after|while)\b[^,]*$", re.IGNORECASE)
_UNCLOSED = re.compile(r"(?<!\\)\\[(\[]|\$\$")
_FURTHER_CLAUSE = re.compile(r",|\b(?:so|that|which|by|but)\b| x$")
_CONTRAST = re.compile(r",? (?:and )?(?:not|rather than|instead of) \$?\d[\d.,/]*?(?=\.?\s*$)")
_EMPTY_CONCLUSION = re.compile(r"[^.\n]*\banswer is:?\s*\$?\\boxed\{[^{}\d]*\}[$.\s]*$")
_CONFIDENCE = re.compile(
    r"(?:^|[\n,(]|(?<=\.))[ *\"]*[Cc]onfidence(?:[ _](?:score|level))?[*\"]*:[ *]*[\d./]+%?[)*]*"
)
_WINDOW_CHARS = 600
_LONGEST_BARE_ANSWER = 80


# Cached, because it is called on the first word of every cut-off response, which is often just "Okay".
@lru_cache(maxsize=64)
def closing_value(text: str, *, unfinished: bool = False) -> str | None:
    """The value that the text concludes with, or None.

    With `unfinished`, its last value counts regardless.
    """
    text = (_CONFIDENCE.sub("", text) if "onfidence" in text else text).strip()
    if lone := _LONE_NUMBER.fullmatch(text, text.rfind("\n") + 1):
        return lone[1]
    if _is_bare_formula(text):
        return text
    window = with_marked_spans(_ending(text))
    if "not " in window or "rather than " in window or "instead of " in window:
        window = _CONTRAST.sub("", window)
    if "boxed" in window:
        window = _EMPTY_CONCLUSION.sub("", window)
    found = last_value(window)
    # Boxes are read earlier, as statements, so one that gets here was denied or only supposed.
    if found is None or "boxed" in found[0]:
        return None
    start, end = _sentence_around(window, found)
    before, after = window[start : found.start()], window[found.end() : end]
    # A response that stops inside a formula was cut off.
    in_formula = ("\\" in window or "$$" in window) and _UNCLOSED.search(window)
    # So was one that ends its other sentences but not this one, in which the value is only mentioned.
    trails_off = (
        after[-1:].isalpha() and window[:start].rstrip().endswith(".") and not _is_result(before, found[0])
    )
    at_rest = (
        not (in_formula or trails_off)
        and _ends_its_sentence(before, found[0], after)
        and _is_small_talk(window[end:])
    )
    return result_of(found[0]) if unfinished or at_rest else None


def last_value(marked: str) -> re.Match[str] | None:
    """The last formula that holds a number, or that its sentence arrives at, as in "the limit is e"."""
    for found in _formulas_from_last(marked):
        if has_value(found[0]):
            return found
        arrived_at = _ASSERTING.search(marked, max(0, found.start() - 12), found.start()) or "=" in found[0]
        closes = re.match(r"\.(?!\w)|, as |\n|$" if len(found[0]) > 1 else r"\.(?!\w)", marked[found.end() :])
        if arrived_at and closes and is_mathematics(result_of(found[0])):
            return found
    return None


def is_asserted(before: str, formula: str) -> bool:
    """Whether the sentence that `before` begins gives the formula as a value, and not as a bound."""
    if "=" in formula:
        return True
    if _QUALIFYING.search(before[-30:]):
        return False
    return bool(_ASSERTING.search(before[-12:]) and not DENIAL.search(before[-16:])) or not DENIAL.search(
        before.rpartition(",")[2]
    )


def _formulas_from_last(marked: str) -> Iterator[re.Match[str]]:
    """The formulas, last first. Going line by line is quicker, and only braces let one span lines."""
    end = len(marked)
    while end > 0:
        start = 0 if "{" in marked else marked.rfind("\n", 0, end) + 1
        yield from reversed(list(FORMULA.finditer(marked, start, end)))
        end = start - 1


def _sentence_around(window: str, found: re.Match[str]) -> tuple[int, int]:
    line_break = max(window.rfind("\n", 0, found.start()), 0)
    first = line_break if _SENTENCE_BREAK.match(window, line_break) else 0
    start = 0
    for mark in _SENTENCE_BREAK.finditer(window, first):
        if mark.end() > found.end():
            return start, mark.end()
        start = mark.end() if mark.end() <= found.start() else start
    return start, len(window)


def _is_result(before: str, formula: str) -> bool:
    return "=" in formula or bool(_ASSERTING.search(before[-12:]))


def _ending(text: str) -> str:
    """The text's last lines. If they begin inside a displayed formula, its opening delimiter is put back."""
    start = max(0, len(text) - _WINDOW_CHARS)
    if start:
        start = max(text.find("\n", start, start + _WINDOW_CHARS // 2), text.find(" ", start), start)
    inside_display = text.rfind(r"\[", 0, start) > text.rfind(r"\]", 0, start)
    return ("$$" if text.count("$$", 0, start) % 2 else r"\[" if inside_display else "") + text[start:]


def _is_bare_formula(text: str) -> bool:
    if len(text) > _LONGEST_BARE_ANSWER or re.search(
        r"\n|(?<![\\a-z])(?!sqrt)[a-z]{3}|[^\W\da-zA-Zπ_²³]", text
    ):
        return False
    return bool(re.search(r"[\d\\+^=π∞]", text)) and is_mathematics(text)


def _ends_its_sentence(before: str, formula: str, after: str) -> bool:
    sentence = before + after
    is_open = sum(map(sentence.count, "({")) > sum(map(sentence.count, ")}"))
    if is_open or not is_asserted(before, formula) or re.match(r" ?[+×^=]| [*/-] |\\", after):
        return False
    # Neither a list item's number, a question nor a value that is being ruled out is an answer.
    if (
        formula.isdigit() and not before.strip(" \n#*") and re.match(r"[.)]\s*$|\) ", after)
    ) or after.endswith("?"):
        return False
    if re.match(r" (?:is|was|does|would)(?:n't| not)", after) or OBJECTION.match(after):
        return False
    is_result = _is_result(before, formula)
    sets_out = _SETTING_OUT.match(before) or _PLANNING.search(before)
    if _PLANNING.search(after) or (
        sets_out and not (is_result and ("," in before or formula.count("=") > 1))
    ):
        return False
    if after.endswith((".", "!", "。")):
        return True
    # With no full stop, a further clause shows that it was cut off.
    return not (
        BREAKS_OFF.search(after)
        or _FURTHER_CLAUSE.search(after)
        or (_SUBORDINATE.match(before) and "=" not in formula)
    )


def _is_small_talk(rest: str) -> bool:
    """Whether what follows the value's sentence leaves it standing, as "Hope this helps!" does."""
    rest = re.sub(r"<[^<>\s]*>|[`*]", "", rest).strip()
    if not rest or (rest[0] == "(" and rest[-1] == ")"):
        return True
    breaks_off = rest[-1].isalnum() or rest[-1] in ",:;([{⟧=$\\"
    goes_on = _GOING_ON.search(rest) or _SETTING_OUT.match(rest) or _PLANNING.search(rest)
    return not (breaks_off or goes_on or DENIAL.search(rest))
