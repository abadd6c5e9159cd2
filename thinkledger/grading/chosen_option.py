"""Finding the option that a response chooses, by its letter or its wording."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from thinkledger.grading.extraction import find_text
from thinkledger.grading.maths.canonical import read_answer
from thinkledger.grading.statements import (
    ANSWER_PHRASE,
    Claim,
    Found,
    Statement,
    first_sentence,
    stated_answer,
)

USUAL_LETTERS = ascii_uppercase[:10]
"""The letters accepted where the options are unknown. MMLU-Pro's ten are the most in common use."""

_TEXT_COMMAND = re.compile(r"\\(?:text\w{0,6}|math(?:bf|rm|it|sf)|mbox) ?\{([^{}]*+)\}")
_EMPHASIS = re.compile(r"\\[()\[\]]|(?<![\w)*])\*++|(?<!\*)\*++(?![\w(])|\*\*|\b_++|(?<!_)_++\b|[$`\"“”]")
_WIDE_FORMS = str.maketrans("（）【】「」，、ＡＢＣＤＥ", "()()(),,ABCDE")
_NOUN = r"(?i:options?|choices?|letter|opci[oó]n|opção|opzione|letra|lettre|alternativa|вариант|选项|選項)"
_ALONE = r"(?![A-Za-zÀ-ž\d'’+^=-]| ?[=+\\]|\.[A-Za-z])"
_LETTER = re.compile(
    r"[\s:{]*+(?:(?i:clearly|probably|likely|most likely|both|either|the),? "
    r"|die |la |l'|a (?=letra|op|alt))*+"
    rf"(?:{_NOUN}:? ?)?(?:[(\[] ?([A-Za-z]) ?[)\]]|([A-Z]){_ALONE}|([a-z])(?=[.)](?!\w)| *+$| *+\n))"
)
_NEXT_LETTER = re.compile(
    r" ?(,? ?(?:or|ou|oder|o|或者?|/)(?: maybe| perhaps| possibly)?"
    r"|,? ?(?:and|und|et|y|e|[和与及&])|[,;]|) ?"
    rf"(?:{_NOUN} )?\(?([A-Z])\)?(?= ?(?:[.,;。\n)}}和]|$|(?:and|or|are)\b|[A-Z]\b))"
)
_LETTER_RUN = re.compile(r"[\s:({\[]*+([A-Z]{2,10})(?=[)}\]]?(?:[.。]|[ ]*+(?:\n|$)))")
_WORD_AFTER = re.compile(r" (?!(?:because|since|as|is|and|or|but|given|which|with|for|though|based)\b)[a-z]")
_PRAISE = r"(?:correct|right|best|most (?:appropriate|accurate|likely|suitable))"
_LETTERS = r"\(?[A-Z]\)?(?:(?:,| and|, and) \(?[A-Z]\)?){0,9}"
_CHOOSING = re.compile(
    rf"(?i:{ANSWER_PHRASE}|answers(?: are|:)"
    rf"|\b(?:{_PRAISE}|final|my|true)(?: [a-z]{{1,20}}){{1,2}}?(?: (?:is|are|would be)\b:?|:)"
    r"|\b(?:the|remaining) (?:option|choice|letter|statement) (?:is|would be)\b:?"
    r"|\b(?:I|we|I'll|I'd|will|would) (?:choose|pick|select|go with)\b"
    r"|\b(?:elijo|escojo|escolho|scelgo|choisis|wähle(?: ich)?|выбираю)\b"
    r"|[选選][择擇]?(?![项項择擇])[是为為]?|正[确確]的?(?:[选選][项項])?[是为為]"
    r"|\b(?:opci[oó]n|opção|opzione|option|alternativa) corre\w+ (?:es|é|è|est)\b)"
    # In "B is correct" the letter comes first, so match what precedes it as the phrase.
    rf"|(?:^|[.!:。] ?|\n|(?i:\b(?:so|therefore|thus|hence|but|that|only|think)),? |{_NOUN} ?)"
    rf"(?={_LETTERS}(?: (?:is|are) (?:the |both )?(?:{_PRAISE}|answer|(?:only )?one that fits)\b"
    r"| best [a-z]+s\b|[.)] [^\n]{1,100}\(correct\)| ?是?正[确確]"
    r"| (?:es|é|è|est|ist) (?:la |a )?(?:corre|richtig)))"
)
_REJECTING = re.compile(
    r"\b(?:wrong|incorrect\w*|impossible|invalid|(?:is|are) (?:false|out)|rul\w+(?: \w+)? out|eliminat\w+"
    r"|exclud\w+|reject\w*|discard\w*|dismiss\w*|cross\w* (?:out|off)|fails?|contradict\w*|violat\w+|too \w+"
    r"|(?:is|does)(?: not|n't) (?:right|correct|it|work|fit|hold|match|possible|true)"
    r"|would (?:need|require|give|mean|imply)"
    r"|cannot|can't|unlikely|no sense|tempting|distractor|trap|fals[ao]|falsch|fau(?:x|sse)|errad[ao]"
    r"|неверн\w+)\b|不|[错錯]|排除|[✗❌]",
    re.IGNORECASE,
)
_WEIGHING = re.compile(
    r"\b(?:not|never|neither|nor|no|pas|nicht|other than|except|if|whether|suppose|consider\w*|check\w*"
    r"|look\w*|test\w*|try|start\w*|begin|first|next|now|turn\w*|mov\w+ on|examin\w+|analy[sz]\w+|evaluat\w+"
    r"|each|go(?:ing)? through|about)\b|n't",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?<=[A-Z)]),? (?:since|because|as) [^.\n]*\.$")
_CLAUSE_START = re.compile(r"[.;!?] |\n(?=.)(?<!:\n)(?<!\n\n)|\b(?i:so|therefore|thus|hence|leaving)\b")
_CONCLUDED = re.compile(
    r"(?:(?i:\b(?:so|therefore|thus|hence|is|be|it's|to|with|matches|leaves|leaving)),?|[:→])\s+"
    rf"(?:{_NOUN} )?\(?([A-Za-z])\)?[.!]?$"
    rf"|\b(?:is|be|to|with|matches):?\s+(?:{_NOUN} )?\(?([A-Z])[.)]+ [^\n]*$"
    rf"|\b[Oo]nly (?:{_NOUN} )?\(?([A-Z])\)? [a-z]+s\b[^\n]*\.$"
    rf"|\((?:{_NOUN} )?([A-Z])\)\.?$"
)
_HEADED_LINE = re.compile(r"^[ #>-]{0,8}(?:Option )?\(?([A-Z])(?:[.):](?!\w)| *+$)", re.MULTILINE)
_SET_OFF = re.compile(rf"(?:\(|{_NOUN} )([A-Z])\b|\b([A-Z])\)")
_CLOSING_CHARS = 300


def find_choice(
    text: str, choices: Sequence[str], *, several: bool = False, is_cut: bool = False
) -> Found | None:
    """The last valid option that is stated: `AC` if it chooses two, and `A,C` if it wavers between them.

    Pass `several` if the letters may not be options at all. They then count only if stated, or if they stand
    alone.
    """
    letters = ascii_uppercase[: len(choices)] or USUAL_LETTERS

    def claim(statement: Statement) -> Claim | None:
        is_box = statement.kind == "box"
        wording = statement.text if is_box else first_sentence(statement.text)
        chosen = _lettered(statement.text, letters) or _by_wording(wording, choices)
        if not chosen and is_box and (last := re.search(r"(?:, | or )\(?([A-Z])\)?$", wording)):
            chosen = _lettered(last[1], letters)
        return Claim(chosen, "box" if is_box else "option") if chosen else None

    def implied(part: str) -> Found | None:
        part = part.strip().lstrip(".,;! ")
        chosen = (
            None if re.search("[a-z]{4}|\n", part) or _REJECTING.search(part) else _lettered(part, letters)
        )
        if not chosen and not several:
            chosen = _concluded(part, letters)
            chosen = chosen or _only_heading(part, letters) or _worded(part, choices)
        return Found(chosen, "option") if chosen else None

    return stated_answer(without_emphasis(text), claim, implied, _CHOOSING, is_cut=is_cut)


def without_emphasis(text: str) -> str:
    text = _EMPHASIS.sub("", _TEXT_COMMAND.sub(r"\1", _TEXT_COMMAND.sub(r"\1", text)))
    return re.sub(r"\\[ ,;]", " ", text).translate(_WIDE_FORMS)


def _lettered(text: str, letters: str) -> str | None:
    """The options whose letters `text` begins with."""
    if run := _LETTER_RUN.match(text):
        # `ACB` is an order, and not a set.
        is_set = len(run[1]) == 2 or list(run[1]) == sorted(run[1])
        return "".join(sorted(run[1])) if is_set and set(run[1]) <= set(letters) else None
    found = _LETTER.match(text)
    if found is None or (first := found[found.lastindex or 0].upper()) not in letters:
        return None
    # "A" and "I" are also words.
    if found[2] in ("A", "I") and _WORD_AFTER.match(text, found.end()) and not re.search(_NOUN, found[0]):
        return None
    named, wavers, end = {first}, False, found.end()
    while (following := _NEXT_LETTER.match(text, end)) and following[2] in letters:
        named.add(following[2])
        wavers |= bool(re.search("o|或|/", following[1]))
        end = following.end()
    return ("," if wavers else "").join(sorted(named))


def _by_wording(text: str, choices: Sequence[str]) -> str | None:
    if not choices or not text.strip():
        return None
    form = read_answer(text).form
    matching = [
        letter
        for letter, choice in zip(ascii_uppercase, choices, strict=False)
        if (other := read_answer(choice).form).key == form.key and form.unit in (None, other.unit)
    ]
    return matching[0] if len(matching) == 1 else None


def _worded(text: str, choices: Sequence[str]) -> str | None:
    found = find_text(text) if choices else None
    return _by_wording(found.answer, choices) if found else None


def _concluded(text: str, letters: str) -> str | None:
    """The letter that the last sentence arrives at, unless that sentence weighs it or rules it out."""
    ending = _REASON.sub(".", text[-_CLOSING_CHARS:])
    found = _CONCLUDED.search(ending)
    if found is None or (written := found[found.lastindex or 0]).upper() not in letters:
        return None
    place = found.start(found.lastindex or 0)
    clause = _CLAUSE_START.split(ending[:place])[-1]
    rivals = {"".join(named) for named in _SET_OFF.findall(clause + ending[place:])} - {written}
    if rivals or _WEIGHING.search(clause) or any(map(_REJECTING.search, (clause, ending[place:]))):
        return None
    # A final "a" or "I" with no full stop, as in "it is a", is a word in a sentence that was cut off.
    return None if written in "aiI" and ending.endswith(written) else written.upper()


def _only_heading(text: str, letters: str) -> str | None:
    """The only letter that heads a line, if it opens or closes the response and is not just being weighed."""
    headings = [found for found in _HEADED_LINE.finditer(text) if found[1] in letters]
    if not headings:
        return None
    last = headings[-1]
    before, after = text[: last.start()], text[last.end() :]
    if not after.strip() and not _WEIGHING.search(before[-_CLOSING_CHARS:].strip().rpartition("\n")[2]):
        # After a list of the options, a letter that only continues the list is no choice.
        continues = len(headings) > 1 and ord(last[1]) == ord(headings[-2][1]) + 1 and text[-1] != last[1]
        return None if continues else last[1]
    if len({found[1] for found in headings}) > 1 or (before and "\n" in after):
        return None
    about_it = re.split(r"\b(?:[Oo]thers?|[Oo]ptions? [A-Z]|[B-H])\b", after[:_CLOSING_CHARS], maxsplit=1)[0]
    under_review = _WEIGHING.search(before[-_CLOSING_CHARS:]) or before.rstrip().endswith(("are:", "ptions:"))
    return None if under_review or _REJECTING.search(about_it) else last[1]
