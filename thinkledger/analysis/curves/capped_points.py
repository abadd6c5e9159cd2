"""Points whose replies were cut by another limit than their budget: the service's own, or `--output-cap`.

Such a point scores the limit and not the budget, so it would pass for a plateau or a fall.
"""

from collections.abc import Sequence

from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.method_table import METHODS, limits_thinking
from thinkledger.schema.point_records import Point

_RISE_PERCENT = 5
"""A few replies loop and are cut off at any budget. So a limit shows where the cut replies are this many
percentage points above those of the least-cut budget.
"""
_ALWAYS_TOO_MANY_PERCENT = 25
_SHORT_OF_THE_BUDGET = 0.9


def capped_percents(ledger: Ledger, points: Sequence[Point]) -> dict[int, float]:
    """The percentage of replies that such a limit cut, by index into `points`, for those with too many."""
    cut = [_cut_by_another_limit(ledger, point) for point in points]
    too_many = min(min(cut, default=0) + _RISE_PERCENT, _ALWAYS_TOO_MANY_PERCENT)
    return {index: percent for index, percent in enumerate(cut) if percent >= too_many}


def _cut_by_another_limit(ledger: Ledger, point: Point) -> float:
    if not point.truncated_percent or point.proxy != "C_tok":
        return 0
    if point.budget is None:
        return point.truncated_percent
    if limits_thinking(point.method):
        # Our own methods end the thinking by design. A service flags a reply only where its cap cut it.
        return 0 if point.method in METHODS else point.truncated_percent
    if point.run_id is None:
        return 0
    attempts = load_outcomes(ledger, point.run_id)
    if not attempts.rows["truncated"].any():
        return 0
    outcomes = attempts.at(point.budget)
    cut_short = outcomes.truncated & (outcomes.tokens < _SHORT_OF_THE_BUDGET * point.budget)
    return 100 * outcomes.share_of_replies(cut_short)
