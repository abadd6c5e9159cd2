"""Whether a response takes back an answer that it has stated, without stating another."""

import re

_FAULTY = (
    r"(?:wrong|incorrect|impossible|invalid|extraneous|absurd|rejected|insufficient|too \w+|a contradiction"
    r"|not (?:enough|possible|valid|allowed|right|correct))\b"
)
_MISCOUNTS = r"(?:(?:over|under|double).?counts|counts [^.]{1,40} twice|ignores|neglects|misses|forgets)\b"
OBJECTION = re.compile(
    rf"(?: [a-z]+){{0,2}}?(?:,? (?:which|(?:but|and) (?:that|this|it)))?(?:(?: is| are| was| were| would be"
    rf"|'s) (?:\w+ly |still )?{_FAULTY}|(?: is| are| was)n't enough)"
    rf"|(?: [a-z]+){{0,2}},? (?:a contradiction|contradicting|(?:which|but (?:that|this|it))"
    rf" (?:fails|contradicts|violates|does(?:n't| not) (?:work|fit|satisfy)|{_MISCOUNTS}))| fails\b"
)
"""What directly follows a value that is being ruled out, as in "3 bolts, which is too few"."""
_CONFESSION = re.compile(
    r"算错|我错了|\b(?=[a-z])(?:(?<!if )(?<!whether )(?<!case )I(?:'ve| have)? "
    r"(?:(?:made|see) (?:an?|my|the) (?:\w+ )?(?:mistake|error|slip)|double.counted"
    r"|mis(?:count|calculat|read|sed|understood)\w*|forgot|dropped|overlooked|was wrong|take that back)"
    r"|(?:oops|scratch that|my (?:mistake|bad)|correction:|no,? wait"
    r"|(?:wait|actually|hmm+),? no(?=[,.:!—]))"
    r"|let(?: me|'s) (?:redo|start (?:over|again)|try (?:\w+ )?again|(?:correct|fix) )"
    r"|(?:wait|actually|hmm+|no,)[^\n]{0,80}?\b(?:it|that)(?:'s| is| should be| must be)"
    r"(?= [-$\\]?\d| \(?(?-i:[A-H])\)?(?:\.|$))"
    r"|(?:wait|actually|on reflection)[^\n]{0,60}?(?=\b(?-i:[A-H])\)? (?:fits|is|seems) (?:a )?better))",
    re.IGNORECASE,
)
_DISOWNED = re.compile(
    r"\b(?=[tiw])(?<!if )(?<!whether )(?:that|this|it|which)(?: answer| result| value)?"
    r"(?:(?: is| was|'s| seems| looks) (?:\w+ly )?"
    r"(?:wrong|incorrect|an? (?:mistake|error)|not (?:quite )?(?:right|correct))"
    r"|(?: isn't| can't be| cannot be| does(?:n't| not) (?:seem|look)) (?:right|correct))|不对"
    # A caveat in a sentence of its own leaves the answer standing, unless another value follows.
    rf"|, but (?:this|that|it) {_MISCOUNTS}|\b(?:but|however,?) (?:this|that) {_MISCOUNTS}(?=[^\n]*\d)",
    re.IGNORECASE,
)
_CANDIDATE = re.compile(r"\d+|(?<![A-Za-z])[A-HJ](?![A-Za-z])|\bothers?\b")
_DENIED_VALUE = re.compile(r"\b(?:not|instead of) [$(]?([\w./-]{0,40}\w)[$)]?(?=[.!]?(?:\n|$)|[.,] )")
_RECONSIDERING = re.compile(
    r"\b(?:wait|actually|hmm+|second thought|re-?(?:check|comput|calculat|consider|count)\w*)\b", re.I
)
_CONFIRMING = re.compile(r"\b(?:yes|indeed|match|confirm|correct|holds|consistent|same|as required)", re.I)
_NEW_RESULT = re.compile(
    r"(?:\b[Tt]he(?: \w+){1,2}|\b[Ii]t) (?:is|should be) (?:\w+ly )?\S*\d\S*(?: \w+)?\.\s*$"
)
_SHORTEST_RETRACTION = len(". 不对")
_LAST_SENTENCE_CHARS = 100


def retraction_end(text: str, start: int, answer: str) -> int | None:
    """The offset at which the text after `start` has taken the answer back, or None if it does not."""
    if len(text) - start < _SHORTEST_RETRACTION or not any(map(str.isalpha, text[start:])):
        return None
    if confession := _CONFESSION.search(text, start):
        return confession.end()
    # "That is wrong" speaks of the answer only while no other candidate has come up.
    if disowned := _DISOWNED.search(text, start):
        named = set(_CANDIDATE.findall(text, start, disowned.start()))
        if named <= set(_CANDIDATE.findall(answer)):
            return disowned.end()
    for denial in _DENIED_VALUE.finditer(text, start):
        if denial[1] == answer:
            return denial.end()
    # It thinks again, finds nothing to confirm, and ends on a result.
    result = _NEW_RESULT.search(text, max(start, len(text) - _LAST_SENTENCE_CHARS))
    doubt = result and _RECONSIDERING.search(text, start, result.start())
    return doubt.end() if doubt and not _CONFIRMING.search(text, doubt.end()) else None
