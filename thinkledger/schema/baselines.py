"""The score that a model could get on a set of problems without reading them."""

import math
from collections import Counter
from collections.abc import Iterable

from thinkledger.schema.notices import Notice

_FEWEST_PROBLEMS = 5
_STANDARD_ERRORS = 3


def constant_answer_notice(benchmark: str, golds: Iterable[str | None]) -> Notice | None:
    """A warning if one answer, given to every problem, scores far above chance. Pass one gold a problem."""
    counts = Counter(gold.strip().casefold() for gold in golds if gold is not None)
    total = counts.total()
    if total < _FEWEST_PROBLEMS:
        return None
    ((answer, count),) = counts.most_common(1)
    share = count / total
    # Guessing among few options earns this much anyway; with open answers, a quarter is already a lot.
    chance = 1 / min(max(len(counts), 2), 4)
    margin = max(_STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / total), 0.15)
    if share < 1 and share <= chance + margin:
        return None
    shown = answer.upper() if len(answer) == 1 else answer[:40]
    return Notice(
        "constant-answer",
        f"On {benchmark}, the constant answer {shown!r} scores {100 * share:.0f}% ({count:,} of {total:,}"
        " problems). Check the gold column, and shuffle any options.",
    )
