"""The costs of an option that lacks some problems, where those are dearer or cheaper than the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thinkledger.analysis.deployment.options import ON_TIME_PERCENT, Candidate, relative_costs
from thinkledger.schema.arrays import Bools, Floats
from thinkledger.schema.limits import COSTS, Axis

_LEAST_SHIFT = 0.05
_CHANCE_ERRORS = 3


def on_all_problems(members: Sequence[Candidate], is_short: Bools) -> list[Candidate]:
    """The members of one scoreboard, with the costs of the short ones scaled to all its problems.

    If an option's problems cost the full options half as much as all problems do, its costs are doubled. It
    then compares with them as it does on the problems that they share.
    """
    if not is_short.any():
        return list(members)
    full = [one for one, short in zip(members, is_short, strict=True) if not short and one.option.k == 1]
    weights = {axis: found for axis in COSTS if (found := _problem_weights(full, axis)) is not None}
    return [_scaled(one, weights) if short else one for one, short in zip(members, is_short, strict=True)]


def _problem_weights(candidates: Sequence[Candidate], axis: Axis) -> Floats | None:
    """(the set's problems,): what each costs these options, as a multiple of their mean. NaN if not known."""
    rows = []
    for one in candidates:
        assert one.measurement is not None
        if (outcomes := one.measurement.samples.outcomes) and one.option.cost(axis):
            row = np.full(len(one.measurement.shares), np.nan)
            row[one.measurement.columns] = relative_costs(one, outcomes, axis)
            rows.append(np.where(np.isnan(one.measurement.shares), np.nan, row))
    return np.mean(rows, axis=0) if rows else None


def _scaled(candidate: Candidate, weights: dict[Axis, Floats]) -> Candidate:
    measurement, option = candidate.measurement, candidate.option
    assert measurement is not None
    if measurement.cost_scales:
        return candidate
    scales: dict[Axis, float] = {}
    changes: dict[str, Any] = {}
    for axis in COSTS:
        if not (cost := option.cost(axis)):
            continue
        theirs = (
            weights[axis] if axis in weights else _following_tokens(candidate, weights.get("tokens"), axis)
        )
        if theirs is None:
            continue
        own = _problem_weights([candidate], axis)
        if own is None:
            own = np.where(np.isnan(measurement.shares), np.nan, 1)
        shared = ~np.isnan(theirs) & ~np.isnan(own)
        # From its own problems to the shared ones, and from those to all of the others' problems.
        if (scale := _ratio(theirs, shared, np.mean) / _ratio(own, shared, np.mean)) == 1:
            continue
        scales[axis], changes[COSTS[axis].field] = scale, scale * cost
        if COSTS[axis].is_deadline and option.on_time_seconds:
            slower = _ratio(theirs, shared, _on_time) / _ratio(own, shared, _on_time)
            changes |= {"on_time_seconds": slower * option.on_time_seconds, "deadline_chance": None}
    return replace(
        candidate, option=replace(option, **changes), measurement=replace(measurement, cost_scales=scales)
    )


def _following_tokens(candidate: Candidate, tokens: Floats | None, axis: Axis) -> Floats | None:
    """Weights for a cost that the full options lack. All but the prompt's part follows their tokens."""
    assert candidate.measurement is not None
    if tokens is None or COSTS[axis].is_counted:
        return None
    shared = tokens[~np.isnan(tokens) & ~np.isnan(candidate.measurement.shares)]
    if not shared.any():
        return None
    of_prompt = _share_of_prompt(candidate, axis)
    weights: Floats = of_prompt + (1 - of_prompt) * tokens / shared.mean()
    return weights


def _share_of_prompt(candidate: Candidate, axis: Axis) -> float:
    """The share of a cost that an empty reply would have too. It is 0 if no price, speed or size tells."""
    assert candidate.measurement is not None
    if not (outcomes := candidate.measurement.samples.outcomes):
        return 0
    unknown = np.full_like(outcomes.usd, np.nan)
    by_rates = replace(outcomes, usd=unknown, seconds=unknown)
    empty = replace(by_rates, tokens=0 * outcomes.tokens)
    part, whole = (one.mean(candidate.rates.attempt_costs(one, axis)) for one in (empty, by_rates))
    return part / whole if part and whole else 0


def _ratio(weights: Floats, shared: Bools, statistic: Callable[[Floats], Any]) -> float:
    """A statistic of all the known weights over that of the shared ones.

    It is 1 if their means differ little, or by chance.
    """
    every, some = weights[~np.isnan(weights)], weights[shared]
    if not (some.any() and statistic(some)):
        return 1
    error = every.std() * np.sqrt(1 / len(some) - 1 / len(every))
    is_shifted = abs(some.mean() - every.mean()) > max(_CHANCE_ERRORS * error, _LEAST_SHIFT * every.mean())
    return float(statistic(every) / statistic(some)) if is_shifted else 1


def _on_time(weights: Floats) -> float:
    return float(np.percentile(weights, ON_TIME_PERCENT))
