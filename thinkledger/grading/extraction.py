"""Finding a free-form answer in a response. It knows the kind of answer, and never the gold."""

import re
from collections.abc import Iterator
from functools import partial

from thinkledger.grading.closing_value import BREAKS_OFF, DENIAL, closing_value, is_asserted, last_value
from thinkledger.grading.formulas import (
    BOLD,
    FORMULA,
    SPAN,
    has_value,
    inside,
    is_mathematics,
    lacks_its_result,
    result_of,
    with_marked_spans,
)
from thinkledger.grading.maths.units import number_in_words
from thinkledger.grading.statements import (
    STATEMENT_CHARS,
    Claim,
    Found,
    Statement,
    first_sentence,
    stated_answer,
)

_CLAUSE = re.compile(
    r",? (?:because|since|which|as|but|when|if|after|i\.e)\b| \((?=[a-z]{2})|(?<=\d) \((?=\d)"
    r"|(?:[,;]| and) \$?\d\S* (?:is|was|being|would)\b|,? not (?=\$?\d)"
)
_OPENING_CLAUSE = re.compile(r"^(?:After|In|For|With|If|When|On|At|Since) [^,]*, ")
_REMARK = re.compile(
    r"(?:in)?(?:correct|valid|consistent)\b|right\b(?! \w)|wrong|reasonable|the same"
    r"|verified|confirmed|unchanged|(?:as |see |given |shown |stated )*(?:above|below|follows)\W*$"
    r"|[^\d]{0,30}\bbox(?:ed)?\b(?!\{)[^\d]*$",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\$?\\boxed\{[^{}\d]*\}[$.\s]*$")
_ROUGHLY = re.compile(r"(?:about|approximately|roughly|around|≈|~) ?", re.IGNORECASE)
_UNDECIDED = re.compile(r"^at (?:least|most) \S+$|\d \(or (?:maybe|perhaps|possibly) \$?-?\d")
_SOLUTION = re.compile(r"(?:1[.)]|Step 1\b) *\D.*\n+\s*\S")
_GOES_ON = re.compile(r"(?:, ?\d+)*+,? or\b| ?[+*/^=] ?(?:$|[\d(])| to \d")
_UNFINISHED_WORKING = re.compile(r" [-+*×/=] ?\$?$|\d [a-z ]{3,30} [+*×] \$?\d[^=]*$")
_SUM = r"-?\$?[\d.,]++(?: ?(?:[-+*×÷]|x |\\times|plus|minus|times|(?:divided|multiplied) by) ?\$?[\d.,]++)++"
_SAID_EQUALS = re.compile(rf"^({_SUM}) (?:is equal to|equals|is|was|makes|gives):? (?=-?\$?\d)")
_NAMING = re.compile(
    r"(?:the|it|that|this)\b[^,;]*? (?:is|are|was|were):? (.+)|(.+?) (?:is|was) the .+", re.I
)
_LONGEST_BARE_ANSWER = 80


def find_math(text: str, *, unfinished: bool = False, is_cut: bool = False) -> Found | None:
    """The last statement, else the closing value. `unfinished` also reads working that was cut off."""

    def implied(part: str) -> Found | None:
        value = closing_value(part, unfinished=unfinished)
        return Found(value, "number") if value and not lacks_its_result(value) else None

    found = stated_answer(text, partial(_mathematical_claim, is_cut=is_cut), implied, is_cut=is_cut)
    # "No solution" is an answer, and votes. Other words only show that none was given.
    if found and found.rule == "phrase" and not re.search(r"[\d\\]", found.answer):
        return found if is_mathematics(found.answer) or DENIAL.search(found.answer) else None
    return found


def find_text(text: str, *, is_cut: bool = False) -> Found | None:
    """For answers in words: the last statement, else what the last line marks, or one short line."""
    return stated_answer(text, _worded_claim, _implied_words, is_cut=is_cut)


def named_in(sentence: str) -> str | None:
    """The thing that a sentence names: `Paris` in "The capital is Paris" or "Paris is the capital"."""
    found = _NAMING.fullmatch(sentence) if len(sentence) <= 2 * _LONGEST_BARE_ANSWER else None
    return found[1] or found[2] if found else None


def _worded_claim(statement: Statement) -> Claim | None:
    if statement.kind == "box":
        return Claim(statement.text, "box")
    sentence = first_sentence(statement.text)
    if "####" in statement.phrase and statement.text[len(sentence) :].strip():
        return None  # A heading in Markdown.
    if _REMARK.match(sentence) and (" " in sentence or not statement.is_final):
        return None
    marked = BOLD.match(statement.text) or SPAN.match(statement.text)
    is_hedge = marked and sentence[marked.end() :].startswith(" or ")
    answer = (
        inside(marked) if marked and not is_hedge else re.split(r",? (?:because|since|which) ", sentence)[0]
    )
    return Claim(answer, "phrase", firm=len(answer.split()) == 1)


def _implied_words(text: str) -> Found | None:
    whole = text.strip(" \n.,;!")
    last_line = whole.rpartition("\n")[2][-STATEMENT_CHARS:]
    if whole.endswith(":"):
        return None
    if marked := [*BOLD.finditer(last_line)] or [*SPAN.finditer(last_line)][-1:]:
        is_denied = DENIAL.search(last_line[: marked[-1].start()][-16:])
        if not is_denied and (marked[-1].re is BOLD or marked[-1].end() == len(last_line)):
            return Found(inside(marked[-1]), "phrase")
    is_one_line = 0 < len(whole) <= _LONGEST_BARE_ANSWER and "\n" not in whole
    return Found(text.strip(), "phrase") if is_one_line else None


def _mathematical_claim(statement: Statement, is_cut: bool) -> Claim | None:
    if statement.kind == "box":
        return Claim(statement.text, "box")
    rough = _ROUGHLY.match(statement.text)
    rest = _SAID_EQUALS.sub(r"\1 = ", statement.text[rough.end() if rough else 0 :])
    sentence = first_sentence(rest)
    if _SOLUTION.match(rest) or _REMARK.match(sentence) or _PLACEHOLDER.match(rest):
        return None
    working = _CLAUSE.split(sentence[-_LONGEST_BARE_ANSWER:])[0]
    if _UNDECIDED.search(sentence) or _UNFINISHED_WORKING.search(working):
        return Claim("", "phrase", firm=False)
    if value := _opening_value(rest, sentence):
        if lacks_its_result(value):
            return Claim("", "phrase", firm=False)
        return Claim(value, "phrase", firm=not rough and not statement.phrase.lower().startswith("this "))
    main_clause = _CLAUSE.split(_OPENING_CLAUSE.sub("", sentence))[0]
    value = _value_within(sentence)
    denies = not value and bool(DENIAL.search(main_clause))
    works_on = bool(re.search(r"\d", rest[len(sentence) :]))
    # A whole solution may follow a heading or a bare `Answer:`, and then it is its end that counts.
    is_label = statement.phrase.lower().strip("*_#: ") == "answer"
    is_complete = is_label and len(sentence.split()) <= 2 and rest[len(sentence) :].startswith(".")
    if works_on and not (denies or is_complete) and (is_label or not (value or statement.is_final)):
        ends_here = is_label and not is_cut and len(statement.text) < STATEMENT_CHARS // 2
        value = closing_value(rest) if ends_here else None
        if value is None:
            return None
    if "####" in statement.phrase and rest[len(sentence) :].strip():
        return None
    if value:
        return Claim("" if lacks_its_result(value) else value, "phrase", firm=False)
    says_nothing = BREAKS_OFF.search(sentence) or len(sentence) < 2
    return Claim("" if says_nothing else sentence, "phrase", firm=denies and not has_value(sentence))


def _opening_value(rest: str, sentence: str) -> str | None:
    """The value that comes straight after an answer phrase."""
    if re.fullmatch(r"[a-z]|pi", sentence) and rest[len(sentence) :][:1] in (".", "\n"):
        return sentence
    if len(sentence) > 1 or sentence.isdigit():
        for candidate in _openings(rest, sentence):
            if re.search(r"[\d\\+^=(π∞]|\w{3}|^\$", candidate) and is_mathematics(candidate):
                return candidate
    if marked := SPAN.match(rest):
        return inside(marked)
    opening = with_marked_spans(_CLAUSE.split(sentence)[0]).lstrip('*~≈ "')
    # "6 packs * 7 stamps = 42 stamps" answers 42.
    opening = re.sub(r"^(?=[^=⟦]*[a-z]{3})(?:[^=⟦]*+= ?)+", "", opening)
    first = FORMULA.match(opening) or FORMULA.match(opening.lstrip("("))
    if first and has_value(first[0]):
        is_cut = opening.count("{") > opening.count("}")
        return opening if is_cut or _GOES_ON.match(first.string, first.end()) else result_of(first[0])
    words = opening.split()
    is_count = 1 < len(words) <= 3 and not number_in_words(words[1]) and words[1] not in ("of", "or", "and")
    return words[0] if is_count and number_in_words(words[0]) else None


def _openings(rest: str, sentence: str) -> Iterator[str]:
    """Candidates for the answer, longest first: the marked-up text, or the sentence's first clause."""
    marked = SPAN.match(rest) or BOLD.match(rest)
    if marked and marked.end() >= len(sentence):
        yield inside(marked)
    # Outside a formula, a closing "!" is an exclamation and not a factorial.
    yield _CLAUSE.split(sentence)[0].rstrip("!")
    if marked:
        yield inside(marked)


def _value_within(sentence: str) -> str | None:
    """The value in a sentence's bold text or else in its main clause.

    In "After 3 days, she has 12 apples because 2 rotted", that is 12.
    """
    clauses = _CLAUSE.split(_OPENING_CLAUSE.sub("", sentence))
    for part in (*BOLD.findall(sentence)[::-1], *clauses):
        marked = with_marked_spans(part)
        if found := last_value(marked + "."):
            is_cut = re.match(r" ?[-+*/×^=] ?\$?$", marked[found.end() :])
            return (
                result_of(found[0]) if is_asserted(marked[: found.start()], found[0]) and not is_cut else None
            )
        if DENIAL.search(part):
            break
    return None
