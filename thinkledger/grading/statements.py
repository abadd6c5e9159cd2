"""The places where a response states an answer, and which of them counts. It serves every kind of answer."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from thinkledger.grading.boxes import Box, boxes_from_last, open_box
from thinkledger.grading.maths.canonical import read_answer
from thinkledger.grading.retractions import retraction_end


class Found(NamedTuple):
    answer: str
    rule: str


class Statement(NamedTuple):
    kind: Literal["box", "open-box", "phrase"]
    text: str
    """What the boxes hold, or what follows the phrase."""
    start: int
    end: int
    """The offset at which the boxes end, or the phrase itself does."""
    phrase: str = ""
    """The answer phrase, with the words that lead up to it in its sentence."""

    @property
    def is_final(self) -> bool:
        return bool(_FINAL.search(self.phrase))


class Claim(NamedTuple):
    """What one statement gives. An empty answer means that it gives none, and that none is to be guessed."""

    answer: str
    rule: str
    firm: bool = True
    """False where it may only be a remark on an earlier statement, as in "the answer is a multiple of 5"."""


ANSWER_PHRASE = (
    r"answer\b[*_ \"]{0,8}(?:(?:to|for) (?:the|this|your) \w+ )?"
    r"(?:(?:is|(?:would|will|should|must) be)\b[*_ ]{0,8}:?|[:：=>]|(?=\n))"
    r"|(?:respuesta|resposta|risposta|réponse|antwort|antwoord|ответ|odpowiedź|jawaban(?:nya)?|cevap|đáp án)"
    r"(?: (?:corre\w+|final\w*|giusta|esatta|yang benar|đúng))?\*{0,2}"
    r"(?: (?:es|é|è|est|ist|lautet|is|to|adalah|là|—)(?!\w) ?:?| ?:)"
    r"|(?:答案|答え|正解|정답)(?:应该|應該|应|應)?(?:[是为為は은选選][:：]?|\*{0,2}[:：]|(?=\s))"
    r"|(?<!#)####(?= *+(?:\S{1,200}+|[-$\d][^\s.)]{0,40}+ \w++|(?-i:[a-z][a-z ]{0,40})) *+(?:\n|$))"
)
PHRASE = re.compile(rf"(?=[arjcođо答正정#])(?:{ANSWER_PHRASE})", re.IGNORECASE)
"""An answer phrase. The lookahead for its first letter only makes the search quicker."""
SENTENCE_END = re.compile(r"(?<![ap]\.m)(?<!\.)\.(?:\s|$)|[。\n]|</|<\|")
STATEMENT_CHARS = 2000

# Most responses hold no phrase, and a plain search says so many times faster.
_PHRASE_HINTS = ("answer", "####", "respuesta", "sposta", "antwo", "jawaban", "cevap")
_ACCENTED_HINTS = (*_PHRASE_HINTS, "réponse", "ответ", "odpowiedź", "đáp án", "答", "正解", "정답")
_FINAL = re.compile(r"\b(?:final|correct|right|true|actual|real)\W+answer|####|<answer>|最终|正确", re.I)
_DISMISSED = re.compile(
    r"(?:</|\b(?:wrong|incorrect|false|tempting|naive|previous|earlier|original|not|never|cannot|n't) "
    r"|(?:\b(?:if|whether|suppose|assume|assuming|check|verify|confirm|checking|verifying|verification of"
    r"|thought|(?:might|may|could) (?:think|say|guess))|(?:n't|not) (?:think|believe|sure)|n't)"
    r"(?: that)? (?:(?:the|our|my|this) )?(?:(?:final|correct) )?|[不别][会能应要]?)$",
    re.IGNORECASE,
)
_BOX_DISMISSED = re.compile(
    r"(?:\b(?:not|rather than|instead of|cannot be|if (?:it|the answer) (?:is|was|were)"
    r"|mistake (?:is|would be) to \w+|for example,? write)|n't(?: be)?)[ $*(\\]*$",
    re.IGNORECASE,
)
_SUPPOSED = re.compile(r"\b(?:if|had|otherwise|without)\b.*\bwould\b", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"(?:[\s:,]|\*\*(?=\s)|(?:therefore|thus|then|indeed|simply|just|exactly|actually|equal to)\b)*+", re.I
)
_SECOND_THOUGHT = (
    r"\b(?:wait|actually|hmm+|oops|sorry|correction|mistake|wrong|incorrect|instead|rather|second thought"
    r"|again|no(?=[,:.!])|re-?(?:do|check|comput|calculat|consider|count)\w*)\b|等等|不对|错"
)
_DOUBT = re.compile(_SECOND_THOUGHT, re.IGNORECASE)
_MARKUP = re.compile(r"\\(?:text\w*|q?quad|[()\[\],;: !\\])|[$*{}&]")
_OR = r"\b(?:or|alternatively|ou|oder|o|или)\b|或|/"
_ONLY_JOINING = re.compile(
    rf"(?:[\s,;()•-]|\band\b|[a-z](?:_\w)? ?=|[a-d]\)|(?:\.\s*)?(?:{_OR})|maybe|perhaps)*+", re.I
)
_WAVERING = re.compile(
    r"\b(?:could|might|may) (?:also |equally )be\s*$|^\s*\?\s*$|^[\s.]*also,? (?:[a-z] ?=)?\s*$",
    re.IGNORECASE,
)
_FOLLOWS_FROM = re.compile(
    rf"{_SECOND_THOUGHT}|\b(?:so|thus|hence|therefore|then|but|not|which|that is|i\.e|answer|giv\w+|get"
    r"|implies|rightarrow|to|approx\w*)\b|^\s*[=≈]\s*$|[.!?。](?:\s|$)|\n",
    re.IGNORECASE,
)
_LABEL_BEFORE = re.compile(r"(?<![\w\\^+*/-])(?<![-+*/] )([a-zA-Z](?:_\w)?) ?= ?$")
_UNBOXED_RIVAL = re.compile(
    r"(?:\$|\\\))?,? (?:or|\(or(?= [mp])) (?:maybe |perhaps |possibly )?\$?(-?\d+)\$?\)?"
    r"(?=\.?(?:\s*$|\n)|\. )"
)
_BARE_OPENING = re.compile(r"\s*(\S+?)(?: *(?:\n|$)|,? because\b|(?<=[a-z]{2})[,.] )")
_MOST_STATEMENTS = 20
_LONGEST_GAP = 100
_DISMISSAL_CHARS = 32


def stated_answer(
    text: str,
    read: Callable[[Statement], Claim | None],
    implied: Callable[[str], Found | None],
    phrases: re.Pattern[str] = PHRASE,
    *,
    is_cut: bool = False,
) -> Found | None:
    """The answer that the text states last, or else implies.

    `read` turns a statement into a claim, or into None if it is about something else. `implied` reads text
    that has no statement: all of it, or what follows one that was taken back. A response that `is_cut`
    implies nothing, unless its first line is a bare answer.
    """
    counted = _counting_statement(text, read, phrases)
    if counted is None and is_cut:
        bare = _BARE_OPENING.match(text)
        found = implied(bare[1]) if bare else None
        return found if found and not _DOUBT.search(text) else None
    if counted is None:
        return implied(text)
    statement, claim = counted
    if not claim.answer:
        return None
    taken_back = retraction_end(text, statement.end, claim.answer)
    if taken_back is None:
        return Found(claim.answer, claim.rule)
    return None if is_cut else implied(text[taken_back:])


def one_answer(text: str, boxes: Sequence[Box]) -> str:
    """The answer that several boxes of `text` give together: a list of their values, without repeats."""
    if len(boxes) == 1:
        return boxes[0].content
    labels = [_LABEL_BEFORE.search(text[max(0, box.start - 12) : box.start]) for box in boxes]
    parts: dict[tuple[str, str | None], str] = {}
    for box, label in zip(boxes, labels, strict=True):
        part = f"{label[1]} = {box.content}" if label and all(labels) else box.content
        form = read_answer(part).form
        parts.setdefault((form.key, form.label if all(labels) or "=" in boxes[0].content else None), part)
    gaps = (text[first.end : second.start] for first, second in itertools.pairwise(boxes))
    return (" or " if any(re.search(_OR, gap, re.I) for gap in gaps) else ", ").join(parts.values())


def first_sentence(text: str) -> str:
    return SENTENCE_END.split(text, maxsplit=1)[0].strip()


def _counting_statement(
    text: str, read: Callable[[Statement], Claim | None], phrases: re.Pattern[str]
) -> tuple[Statement, Claim] | None:
    """The statement that counts: the last, unless it only remarks on or partly repeats an earlier one."""
    last: tuple[Statement, Claim] | None = None
    for statement in itertools.islice(_statements(text, phrases), _MOST_STATEMENTS):
        claim = Claim("", "box", firm=False) if statement.kind == "open-box" else read(statement)
        if claim is None:
            continue
        if last and _DOUBT.search(text, statement.end, last[0].start):
            break
        if claim.firm and not (statement.phrase and _SUPPOSED.search(statement.phrase)):
            return last if last and _overrules(*last, claim) else (statement, claim)
        last = last or (statement, claim)
    return last


def _overrules(later: Statement, claim: Claim, earlier: Claim) -> bool:
    if later.kind == "open-box":
        return earlier.rule != "box" or not earlier.answer.startswith(later.text)
    repeats = re.search(rf"(?<![\w.]){re.escape(earlier.answer)}(?!\w|\.\d)", first_sentence(later.text))
    return bool(claim.answer) and later.is_final and not repeats


def _statements(text: str, phrases: re.Pattern[str]) -> Iterator[Statement]:
    """The text's statements of an answer, last first."""
    groups = _side_by_side(text)
    boxes, limit = next(groups, []), len(text)
    if cut := open_box(text, boxes[-1].end if boxes else 0):
        yield Statement("open-box", *cut)
        limit = cut.start
    while boxes:
        yield from _phrases(text, boxes[-1].end, limit, phrases)
        content = one_answer(text, boxes)
        if content.isdigit() and (rival := _UNBOXED_RIVAL.match(text, boxes[-1].end)):
            content += f" or {rival[1]}"
        yield Statement("box", content, boxes[0].start, boxes[-1].end)
        boxes, limit = next(groups, []), boxes[0].start
    yield from _phrases(text, 0, limit, phrases)


def _side_by_side(text: str) -> Iterator[list[Box]]:
    """Groups of boxes that form one answer, last first.

    Boxes in one sentence belong together, unless the later one corrects the other or follows from it.
    """
    group: list[Box] = []
    for box in boxes_from_last(text):
        if _BOX_DISMISSED.search(text, max(0, box.start - _DISMISSAL_CHARS), box.start):
            continue
        if group and not _joins(text[box.end : group[-1].start]):
            yield group[::-1]
            group = []
        group.append(box)
        if len(group) > _MOST_STATEMENTS:
            break
    if group:
        yield group[::-1]


def _joins(gap: str) -> bool:
    if len(gap) > _LONGEST_GAP:
        return False
    words = _MARKUP.sub(" ", gap)
    wavers = _WAVERING.search(words) and not _DOUBT.search(words)
    return bool(wavers or _ONLY_JOINING.fullmatch(words)) or not _FOLLOWS_FROM.search(words)


def _phrases(text: str, start: int, end: int, phrases: re.Pattern[str]) -> Iterator[Statement]:
    if end - start < len("答案5"):
        return
    part = text[start:end].lower()
    hints = _PHRASE_HINTS if part.isascii() else _ACCENTED_HINTS
    if phrases is PHRASE and not any(map(part.__contains__, hints)):
        return
    for phrase in reversed(list(phrases.finditer(text, start, end))):
        before = SENTENCE_END.split(text[max(0, phrase.start() - _LONGEST_GAP) : phrase.start()])[-1]
        if text.endswith("</", 0, phrase.start()) or _DISMISSED.search(before):
            continue
        rest = text[phrase.end() : phrase.end() + STATEMENT_CHARS]
        yield Statement("phrase", _LEAD_IN.sub("", rest, count=1), *phrase.span(), before + phrase[0])
