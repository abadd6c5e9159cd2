"""Numbers and formulas as they stand in prose, each taken whole."""

import re

from thinkledger.grading.maths.canonical import read_answer
from thinkledger.grading.maths.expressions import NAMES

SPAN = re.compile(
    r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|(?<!\\)\$([^\s$](?:[^$\n]*?[^\s$\\])?| [^$\n]+? )\$(?!\d)",
    re.DOTALL,
)
BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)([^*\n]+)\*\*")

_DIGITS = (
    r"(?:\d{1,3}(?:(?:\{,\}|,\\!|\\,|[ \xa0\u202f])\d{3})+(?!\d)|\d+)(?:(?:[.,]|\{,\})\d+)*+(?:\.\.\.)?"
    r"|(?<![\w.])\.\d+"
)
_NUMBER = (
    rf"(?:\\?\$-?)?(?:\d+ (?=\d+/\d))?(?:{_DIGITS})(?:[eE][-+]?\d+)?"
    r"(?: ?\\?%| (?:percent|thousand|million|billion|trillion|pi|squared|cubed|factorial)\b| ?[ap]\.?m\b)?"
)
_NAME = rf"(?<![A-Za-z])(?:{'|'.join(sorted(NAMES, key=len, reverse=True))})(?![A-Za-z])"
_INSIDE = rf"\\[a-zA-Z]++|{_NAME}|[A-Za-z]{{1,2}}+(?![A-Za-z])|[^A-Za-z(){{}}\n]"
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_BRACKETS = rf"\((?:{_INSIDE}|{_BRACES}|\((?:{_INSIDE}|{_BRACES}|\((?:{_INSIDE})*+\))*+\))*+\)"
_OPERATOR_NAMES = r"times|cdot|div|pm|[lg]eq?|neq?|approx"
_ATOM = (
    rf"⟦[^⟧]*+⟧|{_NUMBER}|{_BRACKETS}|(?:{_NAME}|√|\\(?!(?:{_OPERATOR_NAMES})\b)[a-zA-Z]++)(?: (?=[\d(]))?"
    r"|(?<=[\d)])[a-zA-Z]++|(?<![A-Za-z'’])[A-Za-z](?![A-Za-z'’])|[π∞¼-¾]"
)
_TERM = (
    rf"(?:{_ATOM})(?:{_ATOM}|{_BRACES}|[²³⁰-⁹]|_\w?|!(?= ?[-+*/)]| [a-z])"
    r"| (?=[π√]|\\(?:pi|sqrt|frac)|sqrt))*+"
)
_OPERATOR = (
    rf" ?(?:\*\*|[<>!]=|[-+*/^=<>−×÷·±≤≥≠≈]|\\(?:{_OPERATOR_NAMES})\b) ?|(?<=\d):(?=\d)|(?<=\d) x (?=\$?\d)"
    r"| (?:plus|minus|times|mod|choose|(?:divided|multiplied) by|to the power(?: of)?) "
    r"|,? (?:and|or) (?=[-$⟦\d]|[a-z] ?=)|, (?=⟦|[a-z] ?=|-?[\d.]+(?:,| and| or) -?\d)|(?<=, \d), (?=\d)"
)
FORMULA = re.compile(
    rf"(?:(?<![\w)}}%])(?<![\d)}}] )[-−–])?{_TERM}(?:(?:{_OPERATOR})[-−]?(?:{_TERM}|{_BRACES}))*+"
)
"""A formula in the output of `with_marked_spans`. It also matches a lone letter: see `has_value`."""

_LAYOUT = re.compile(r"\\(?:begin|end)\{(?:align|equation|gather|split)\w*\*?\}|&(?= ?=)")
_UNIT_POWER = re.compile(r"(\b(?!pi)[a-z]{2,}|\d m|m/s|\\text\{[^{}]*\})\^\{?[23]\}?")
_CALCULATOR_NOTE = re.compile(r"<<[^<>]*>>")
_ARITHMETIC = re.compile(
    r"\\(?:times|cdot|div|left|right|[dt]?frac)|plus|minus|times|\w+ed by| x |[-+*×÷·/$.,\d\s(){}]"
)
_OPERATION = re.compile(r"[\d)}] ?(?:[-+*×÷·]|x |\\times|\\cdot|\\div|plus|minus|times|\w+ed by)")
_ASSIGNMENTS = re.compile(r"[a-zA-Z](?:_\w)? ?=[^=]+(?:(?:,|and|or) [a-zA-Z](?:_\w)? ?=[^=]+)+")


def inside(marked: re.Match[str]) -> str:
    return marked[marked.lastindex or 0].strip()


def with_marked_spans(text: str) -> str:
    """The text with each stretch of LaTeX mathematics on one line between ⟦ and ⟧, and with no bold."""
    text = _CALCULATOR_NOTE.sub("", text)
    text = BOLD.sub(r"\1", text) if "**" in text else text
    text = SPAN.sub(_marked, text) if "$" in text or "\\" in text else text
    return _UNIT_POWER.sub(r"\1", text) if "^" in text else text


def _marked(span: re.Match[str]) -> str:
    formula = " ".join(_LAYOUT.sub("", inside(span)).split())
    return f"⟦{formula.rstrip('.,')}⟧{'.' if formula.endswith('.') else ''}"


def has_value(formula: str) -> bool:
    return bool(re.search(r"[\d¼-¾]", re.sub(r"_\{?\d", "", formula)))


def result_of(formula: str) -> str:
    """What a calculation comes to. An equation of several unknowns is its own result."""
    formula = re.sub("[⟦⟧]", "", formula).strip()
    formula = formula.rpartition(r"\implies")[2].rpartition(r"\Rightarrow")[2].strip()
    left, equals, right = formula.rpartition("=")
    if not equals or left.endswith(("<", ">", "!")) or right.count("}") != right.count("{"):
        return formula
    unknowns = set(re.findall(r"(?<![A-Za-z\\])[a-z](?![A-Za-z])", formula.replace(" x ", " ")))
    is_whole = _ASSIGNMENTS.fullmatch(formula) or ("=" not in left and (len(unknowns) > 1 or "x" in right))
    return formula if is_whole and is_mathematics(formula) else right.strip()


def is_mathematics(text: str) -> bool:
    reading = read_answer(text)
    return reading.failure != "unreadable" and not re.search('^"|[{(,]"', reading.form.key)


def lacks_its_result(formula: str) -> bool:
    """Whether it is bare arithmetic such as `20 + 22`, which repeats the question or was cut off."""
    last_side = formula.rpartition("=")[2]
    return bool(_OPERATION.search(last_side)) and not _ARITHMETIC.sub("", last_side)
