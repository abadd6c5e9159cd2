"""From options and limits to a choice. It reads only figures that no limit changes, and draws nothing.

`reports/page/choosing.js` repeats this file from `rule_arrays`, so a change here must be made there too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from thinkledger.analysis.deployment.options import Axis, Candidates, Option
from thinkledger.analysis.deployment.setting_names import find_setting
from thinkledger.fitting.selection.pareto import ROUNDING, rising
from thinkledger.fitting.selection.rule import NEAR_POINTS, SURE_Z, Goal, Ruling, rule_on
from thinkledger.schema.limits import COSTS, DEFAULT_CONFIDENCE, DEFAULT_WITHIN_POINTS, LIMIT_NAMES, Limits
from thinkledger.schema.vocabulary import label_order

RungName = Literal["best", "value", "cheap"]

NEGLIGIBLE_POINTS = 0.05
"""The largest gain in points that is too small to print, and so not worth paying for."""
DOUBLING_SHARE = 0.02
"""The gain, as a share of the best score, that doubling the cost must buy to be good value."""
CHEAP_SHARE = 0.8
"""The share of the best score that the cheap rung keeps."""


@dataclass(frozen=True)
class Decision:
    """What was chosen, and among which options. Each option is given by its index in the list of options."""

    axis: Axis
    allowed: list[int]
    frontier: list[int]
    """The allowed options that no cheaper one matches. Like `allowed`, it is sorted by rising cost."""
    ladder: dict[RungName, int]
    choice: int | None
    goal: Goal = field(default_factory=Goal)
    ruling: Ruling | None = None
    """The ruling on the promise. None unless one was asked for and some option fits the limits on cost."""


def decide(candidates: Candidates, limits: Limits) -> Decision:
    """Choose an option under the limits.

    If a promise is asked for, it is the cheapest option that is promised. Failing that, it is the likeliest,
    or none if even that one scored too little. With only limits on cost, it is the best within them. With
    neither, it is the cheapest that is expected to score near the best.
    """
    options, board = candidates.options, candidates.board
    decision = replace(best_within(options, limits), goal=goal_of(candidates, limits))
    if board is None or not decision.allowed:
        return decision
    if decision.goal.asks_for_promise:
        ruling = rule_on(board, decision.allowed, decision.goal)
        return replace(decision, ruling=ruling, choice=None if ruling.falls_short else ruling.claim.option)
    if limits.costs:
        return decision
    expected = {index: options[index].expected_score - board.caution[index] for index in decision.frontier}
    bar = max(expected.values()) - NEAR_POINTS - ROUNDING
    return replace(decision, choice=next(index for index in decision.frontier if expected[index] >= bar))


def best_within(options: Sequence[Option], limits: Limits) -> Decision:
    """The frontier and the ladder within the limits on cost, with the best as the choice."""
    axis = "usd" if limits.max_usd_per_1k is not None else cost_axis(options)
    allowed = [index for index in by_cost(options, axis) if options[index].fits(limits)]
    frontier = rising(allowed, [option.ranking_score for option in options])
    ladder = ladder_of(options, frontier, axis) if frontier else {}
    return Decision(axis, allowed, frontier, ladder, ladder.get("best"))


def goal_of(candidates: Candidates, limits: Limits) -> Goal:
    against = None
    if limits.against is not None and candidates.members:
        named = [(index, one.option) for index, one in enumerate(candidates.members) if one.is_setting]
        against = named[find_setting(limits.against, [one.named for _, one in named])][0]
    return Goal(limits.min_score, limits.allowed_loss, against, limits.confidence, bool(candidates.unscored))


def cost_axis(options: Sequence[Option]) -> Axis:
    """The cost to rank by: dollars, unless tokens are known for more of the models."""
    priced = {option.model for option in options if option.usd_per_1k is not None}
    counted = {option.model for option in options if option.mean_tokens is not None}
    return "usd" if priced and len(priced) >= len(counted) else "tokens"


def by_cost(options: Sequence[Option], axis: Axis) -> list[int]:
    """The options' indices, cheapest first and, at equal cost, best first.

    An unknown cost counts as the highest. Tokens, samples and effort stand in for it among such options.
    """

    def key(index: int) -> tuple[float, ...]:
        option = options[index]
        effort = label_order(option.budget) if isinstance(option.budget, str) else None
        stand_ins = (math.inf if option.mean_tokens is None else option.mean_tokens, option.k, effort or 0)
        cost, score = option.cost(axis), round(option.ranking_score, 9)
        return (math.inf, *stand_ins, -score) if cost is None else (cost, -score, *stand_ins)

    return sorted(range(len(options)), key=key)


def ladder_of(options: Sequence[Option], frontier: Sequence[int], axis: Axis) -> dict[RungName, int]:
    """The best, good-value and cheap options on a `frontier` that is sorted by rising cost.

    A rung that coincides with a higher one is left out.
    """
    scores = {index: options[index].ranking_score for index in frontier}
    best = next(index for index in frontier if scores[index] >= scores[frontier[-1]] - NEGLIGIBLE_POINTS)
    steps = frontier[: frontier.index(best) + 1]
    good = [index for index in steps if scores[index] >= CHEAP_SHARE * scores[best]]
    worth = {
        index: scores[index] - DOUBLING_SHARE * scores[best] * math.log2(max(cost, ROUNDING))
        for index in good
        if (cost := options[index].cost(axis)) is not None
    }
    value = max(worth, key=lambda index: worth[index], default=best)
    below = [index for index in steps[: steps.index(value)] if scores[index] > 0]
    cheap = good[0] if good[0] != value or not below else below[-1]
    ladder: dict[RungName, int] = {"best": best}
    if value != best:
        ladder["value"] = value
    if cheap != value:
        ladder["cheap"] = cheap
    return ladder


def rule_arrays(candidates: Candidates) -> dict[str, Any]:
    """All that `decide` reads, as plain JSON data. `candidates` must have at least one option."""
    options, board = candidates.options, candidates.board
    assert board is not None
    errors = board.errors
    if errors.shape[1] > len(errors):
        # Only the distances between rows matter, and QR keeps them with as many columns as there are rows.
        errors = np.linalg.qr(errors.T).R.T
    return {
        "model": [one.model for one in options],
        "score": [one.ranking_score for one in options],
        "expected": ([one.expected_score for one in options] - board.caution).tolist(),
        "worst": board.worst.tolist(),
        "best": board.best.tolist(),
        "units": board.units.tolist(),
        "hasError": [one.low is not None for one in options],
        "errors": (errors.round(5) + 0.0).tolist(),
        "costs": {axis: [one.limited_cost(axis) for one in options] for axis in LIMIT_NAMES},
        "costLimits": [
            {"name": cost.limit, "axis": axis, "words": cost.limit_words, "isDeadline": cost.is_deadline}
            for axis, cost in COSTS.items()
            if cost.limit
        ],
        "axis": cost_axis(options),
        "order": {"tokens": by_cost(options, "tokens"), "usd": by_cost(options, "usd")},
        "hasUnscoredRival": bool(candidates.unscored),
        "near": NEAR_POINTS,
        "negligible": NEGLIGIBLE_POINTS,
        "doublingShare": DOUBLING_SHARE,
        "cheapShare": CHEAP_SHARE,
        "rounding": ROUNDING,
        "sureZ": SURE_Z,
        "defaultWithin": DEFAULT_WITHIN_POINTS,
        "defaultConfidence": DEFAULT_CONFIDENCE,
    }
