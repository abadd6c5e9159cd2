"""Whether an extracted answer is the gold: by canonical form, then by algebra, then by math-verify."""

import re

from thinkledger.grading.maths.canonical import Reading, agreeing_forms, read_answer
from thinkledger.grading.prover import Prover
from thinkledger.schema.vocabulary import Status

_BEYOND_OUR_PARSER = re.compile(
    r"\\(?:(?:sum|prod|lim) ?_|int|det|gcd|lcm|max|min|b?mod|Gamma|cap|setminus|begin|frac\{d\}|operatorname)"
)
_PROSE = re.compile(r"(?<![\\{a-zA-Z])[a-zA-Z]{4}|\\(?:text|mathbb|[lc]?dots)|\.\.\.")


def compare(answer: str, gold: str, prover: Prover) -> Status:
    ours, theirs = read_answer(answer), read_answer(gold)
    outcomes: list[bool | None] = []
    for first, second in agreeing_forms(ours, theirs):
        if (first.certain and second.certain) or first.trees == second.trees:
            return "correct"
        outcomes.append(prover.ask("same-values", first.trees, second.trees))
    if "too-complex" in (ours.failure, theirs.failure):
        outcomes.append(None)
    elif _needs_last_resort(answer, ours) or _needs_last_resort(gold, theirs):
        outcomes.append(prover.ask("same-latex", answer, gold))
    return "correct" if any(outcomes) else "grader-timeout" if None in outcomes else "wrong"


def _needs_last_resort(text: str, reading: Reading) -> bool:
    """Whether to try math-verify. It is 100 times slower, and most unreadable text is prose or broken."""
    if reading.failure != "unreadable" or text.count("{") != text.count("}"):
        return False
    return bool(_BEYOND_OUR_PARSER.search(text)) and not _PROSE.search(text)
