"""`label`: which one of the labels a reply gives. The search never sees which is right.

A label that is stated wins. One that is only mentioned counts in a finished reply that is no refusal.
"""

import unicodedata
from collections.abc import Iterator

import regex

from thinkledger.grading.scorers.scorer import Scorer, right_answers
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.schema.run_records import Submission, Verdict
from thinkledger.schema.spellings import content_hash

Labels = set[str | None]
"""None stands for an answer that is no label."""


def _pattern(source: str) -> regex.Pattern[str]:
    return regex.compile(source, regex.I | regex.M)


_NAMES = "label|answer|category|class|classification|intent|sentiment|topic|verdict|prediction|type|标签|答案"
_OWN = "(?:(?:final|overall|predicted|correct|the)[ _])?"
_FIELD_NAMES = [
    _pattern(one) for one in (f"{_OWN}(?:label|answer)", f"{_OWN}(?:{_NAMES})", rf".*(?:{_NAMES})")
]
"""Patterns for the name of the field that holds the label, the most explicit first."""
_FIELD = _pattern(
    r"""(?:^|[.,;!] |\{)[ #*_>"'\-]*(?P<name>\w+(?: \w+)?)[*_"']*"""
    rf"(?: *[:=]|(?<={_NAMES}|\*) *\n)[\s*_]*(?=(?P<value>.{{0,300}}))"
    r"|(?:<(?P<name>label|answer)>|\\boxed\{(?:\\text\{)?)\s*(?P<value>[^<}]*)"
)
_IN_SENTENCE = _pattern(
    r"(?<!\b(?:if|whether)\b[^.\n]{0,80})"
    rf"\b(?:{_NAMES})(?: is| would be| should be|:):?(.{{0,300}})"
)
_CORRECTION = _pattern(r"(?:^|[.!?] )(?:wait|actually|correction|on second thoughts?)\b")
_CONCLUDES = _pattern(r"\b(?:so|thus|hence|therefore|overall|actually|final|classif\w+)\b")
_REFUSAL = _pattern(
    r"\b(?:I|we)(?: a?m|['’]m)? (?:can ?not|can['’]t|won['’]t|will not|unable|not (?:able|allowed)"
    r"|(?:would )?need (?:more|the|to see)|do(?: not|n['’]t) have)\b"
    r"|\b(?:please|you) (?:paste|provide|share|send|give|clarify)\b|无法|抱歉"
)
_SENTENCE_END = _pattern(r"""(?<=[.!?])\s+|\n|[,;] ?(?=["']?\w+["']?:)""")
_REASON = _pattern(r"[.!:]\s| [-–—] | \(|,? (?:because|since|as|although|though)\b")
_WRAPPING = " \t\r\n*_`\"'“”‘’.。,:;!()[]{}<>#"
_FILLER = (
    "a|an|the|it|it's|its|this|that|is|be|to|as|of|about|for|in|under|really|very|quite|exactly|entirely"
    "|at all|necessarily|likely|think|believe|say|call|seem|look|sound|like|related|case|matter|label"
    "|category|considered?|classif(?:y|ied)|label+ed|belong|fall|appear|question|issue"
)
_DENIED_BEFORE = _pattern(
    r"(?:\b(?:not|no|non|never|cannot|neither|nor|hardly|unlikely|unlike|except|rather than|instead of|if"
    rf"|other than|anything but|nothing to do with|rule[sd]? out)|n['’]t)(?:[ *_`\"'“‘\-]+(?:{_FILLER}))*"
    r"[ *_`\"'“‘\-]+\Z|\b(?:whether|not sure if|choose (?:from|between))\b[^.!?\n]*\Z|(?:不|不是|非)\Z"
)
_DENIED_AFTER = _pattern(
    r"\?|[*_`\"'”’]*(?: (?:is|does|would) ?n[o'’]t\b| is (?:wrong|incorrect|unlikely)|[?:] (?:no|false)\b)"
    r"|では(?:ない|ありません)|[이가] 아[니닙]"
)
_JOINED = _pattern(r"[ *_`\"'”’“‘]*(?:or|nor)(?: an?)?[ *_`\"'“‘]+")
_NEXT_EXAMPLE = _pattern(
    r"\n[ #*]*(?:text|e-?mail|input|ticket|message|review|sentence|tweet|user|query|question|example)"
    r"(?: \d+)?\**:"
)
_SPACED_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"
"""A letter of a script with spaces between words. In the others, a label may touch its neighbours."""
_HEADING = _pattern(r"\d+[.)] |\W*\w[\w ]*\W*[:(–—\-]")
_AS_A_WORD = regex.compile(r"(?i:a|i|no) (?!(?:is|or|and|because)\b)[a-z]")
_LOOKED_BACK = 80
_READ_CHARACTERS = 5_000
"""How many characters are read at each end of a long reply."""


class Label(Scorer):
    def __init__(self, settings: ScorerSettings) -> None:
        super().__init__(settings)
        self._labels = {_key(label): label for label in settings.labels}
        self.version += f"-{content_hash(sorted(self._labels))[:8]}"
        longest_first = sorted(self._labels, key=len, reverse=True)
        spellings = "|".join(r"[ _\-]+".join(map(regex.escape, key.split())) for key in longest_first)
        # V1 can subtract sets. It also lets ß match ss, which can make a repeated set take exponential time.
        self._mention = _pattern(
            rf"(?V1)(?<!{_SPACED_LETTER}|\d[./])(?!^\d+[.)] )(?:{spellings})"
            rf"(?!{_SPACED_LETTER}|[+#]|['’]\w|\.\d)"
        )

    def grade(self, submission: Submission) -> Verdict:
        text = unicodedata.normalize("NFKC", submission.text).replace("\\_", "_")
        if len(text) > 2 * _READ_CHARACTERS:
            text = f"{text[:_READ_CHARACTERS]} … {text[-_READ_CHARACTERS:]}"
        found = self._alone(text) or self._chosen(text, submission.truncated)
        if len(found) != 1 or (key := found.pop()) is None:
            return self.no_answer()
        return self.verdict(key in map(_key, right_answers(submission.problem)), self._labels[key], key)

    def _chosen(self, text: str, is_cut: bool) -> Labels:
        # After few-shot examples, a model that has answered may go on to invent the next one.
        first = _NEXT_EXAMPLE.split(text, maxsplit=1)[0]
        if self._alone(first.strip().rpartition("\n")[2].rpartition(":")[2]):
            text = first
        for part in dict.fromkeys((_CORRECTION.split(text)[-1], text)):
            if stated := next(filter(None, self._statements(part, is_cut)), None):
                return stated
        if is_cut or _REFUSAL.search(text):
            return set()
        last = _SENTENCE_END.split(text.strip(_WRAPPING))[-1]
        return (self._mentioned(last) if _CONCLUDES.search(last) else set()) or self._mentioned(text)

    def _statements(self, text: str, is_cut: bool) -> Iterator[Labels]:
        """The labels stated, most explicit first: in a field, at the reply's start or end, in a sentence."""
        fields = [(found["name"] or "label", found["value"]) for found in _FIELD.finditer(text)]
        for names in _FIELD_NAMES:
            for value in reversed([value for name, value in fields if names.fullmatch(name)][-20:]):
                yield self._named(value) or ({None} if value and names is _FIELD_NAMES[0] else set())
        yield {key for _, value in fields for key in self._alone(_SENTENCE_END.split(value, maxsplit=1)[0])}
        lines = text.strip().split("\n")
        # `1. The buyer…` begins a list, and a cut `Billing: covers…` goes through the options.
        weighs = _HEADING.match(text[:_LOOKED_BACK]) and (is_cut or "\n2." in text)
        opening = self._alone(lines[0]) or (set() if weighs else self._opening(lines[0]))
        closing = set() if is_cut else self._alone(_SENTENCE_END.split(text.strip())[-1])
        # A reply that opens with one label and has another on a line of its own is a list of them.
        yield opening.union(closing, *map(self._alone, lines)) if opening else closing
        yield from (self._named(value) for value in reversed(_IN_SENTENCE.findall(text)[-20:]))

    def _named(self, value: str) -> Labels:
        statement = _SENTENCE_END.split(value, maxsplit=1)[0]
        found = self._alone(statement) or self._opening(statement) or self._mentioned(statement)
        return found or ({None} if self._mention.search(statement) else set())

    def _alone(self, text: str) -> Labels:
        keys = [key for key in (_key(text), _key(text.strip(_WRAPPING))) if key in self._labels]
        return set(keys[:1])

    def _opening(self, text: str) -> Labels:
        """The label that opens the text, as in `billing, because the shipping was fine`."""
        opening = _REASON.split(text, maxsplit=1)[0]
        return set() if _DENIED_AFTER.match(text, len(opening)) else self._alone(opening)

    def _mentioned(self, text: str) -> Labels:
        found: Labels = set()
        end, denied = 0, False
        for mention in self._mention.finditer(text):
            # `a`, `I` and the `no` of `no doubt` are ordinary words here, and not labels.
            if len(mention[0]) < 3 and _AS_A_WORD.match(text, mention.start()):
                continue
            before, end = text[max(end, mention.start() - _LOOKED_BACK) : mention.start()], mention.end()
            denied = bool((denied and _JOINED.fullmatch(before)) or _DENIED_BEFORE.search(before))
            if not (denied or _DENIED_AFTER.match(text, end)):
                found.add(key if (key := _key(mention[0])) in self._labels else None)
        return found


def _key(label: str) -> str:
    """A label's normal form: the same for `feature_request` and `Feature request.`, or `(B)` and `B`.

    A plus or minus sign is kept.
    """
    folded = unicodedata.normalize("NFKC", label).replace("İ", "i").casefold().strip()
    folded = regex.sub(r"^\((\w+)\)$", r"\1", folded)
    return " ".join(regex.sub(r"(?<=\w)(?:[-_]+(?=\w)|\.$)", " ", folded).split())
