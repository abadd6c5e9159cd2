"""Finding `\\boxed{…}` in text, in time linear in its length."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = re.compile(r"\\(?:boxed|fbox|framebox)(?![a-zA-Z])\s*")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_FLAT_GROUP = re.compile(r"\{[^{}\\]*+\}")
_NUMBER_GROUP = re.compile(r"\{\d+\}")
_UNBRACED = re.compile(r"(?:(?!\\[)\]])[^\s$])+")
# Prompts show the format as `\boxed{answer}`, and small models copy that.
_BLANK = re.compile(
    r"(?i:(?:your )?(?:final )?answer(?: here)?)|"
    r"\\phantom\{[^{}]*\}|\\(?:text\w*|math\w+|q?quad|[lc]?dots|[,;:! _])|[\s{}~$._…]"
)


class Box(NamedTuple):
    content: str
    start: int
    end: int


def boxes_from_last(text: str) -> Iterator[Box]:
    """The boxes that are complete and not empty, last first."""
    limit = len(text)
    for opening in reversed(list(_OPENING.finditer(text))):
        box = _box_at(text, opening, limit)
        if box and (box.content.isdigit() or _BLANK.sub("", box.content)):
            yield box
        # An outer box adds nothing to the one inside it, so stop the next search here and read no text twice.
        limit = opening.start()


def first_box_end(text: str) -> int | None:
    """The offset just past the first closed box that holds something: where a conclusion may stop."""
    position = 0
    while opening := _OPENING.search(text, position):
        position = opening.end()
        if number := _NUMBER_GROUP.match(text, position):
            return number.end()
        if text.startswith("{", position):
            box = _box_at(text, opening, len(text))
            if box is None or _BLANK.sub("", box.content):
                return box.end if box else None
            position = box.end
    return None


def open_box(text: str, start: int) -> Box | None:
    """The box inside which the text was cut off, or None. One left open in an earlier paragraph is a typo."""
    last = max(_OPENING.finditer(text, start), key=re.Match.start, default=None)
    if last is None or _box_at(text, last, len(text)) or "\n\n" in (begun := text[last.end() :].strip()):
        return None
    return Box(begun.removeprefix("{"), last.start(), len(text))


def closing_brace(text: str, start: int, limit: int) -> int | None:
    """The offset of the brace that closes the one at `start`, if that comes before `limit`."""
    if flat := _FLAT_GROUP.match(text, start, limit):
        return flat.end() - 1
    depth = 0
    for brace in _BRACE.finditer(text, start, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return brace.start()
    return None


def _box_at(text: str, opening: re.Match[str], limit: int) -> Box | None:
    if text.startswith("{", opening.end()):
        end = closing_brace(text, opening.end(), limit)
        return None if end is None else Box(text[opening.end() + 1 : end].strip(), opening.start(), end + 1)
    # `\boxed 5` is valid LaTeX, and occurs in MATH; "put it in \boxed please" is prose.
    bare = _UNBRACED.match(text, opening.end(), limit)
    if bare is None:
        return None
    is_word = len(bare[0]) > 1 and bare[0][:2].isalpha()
    return Box("" if is_word else bare[0].rstrip(".,"), opening.start(), bare.end())
