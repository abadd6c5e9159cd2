"""The costs of an option that lacks some problems, where those are dearer or cheaper than the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thinkledger.analysis.deployment.options import Candidate, relative_costs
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


def _problem_weights(full: Sequence[Candidate], axis: Axis) -> Floats | None:
    """(the set's problems,): what each costs these options, as a multiple of their mean. NaN if not known."""
    rows = []
    for one in full:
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
    ran = ~np.isnan(measurement.shares)
    scales = {
        axis: scale for axis, own in weights.items() if option.cost(axis) and (scale := _scale(own, ran)) != 1
    }
    costs: dict[str, Any] = {
        COSTS[axis].field: scale * (option.cost(axis) or 0) for axis, scale in scales.items()
    }
    return replace(
        candidate, option=replace(option, **costs), measurement=replace(measurement, cost_scales=scales)
    )


def _scale(weights: Floats, ran: Bools) -> float:
    """The mean weight of all problems over that of those which ran. 1 if they differ little, or by chance."""
    every, own = weights[~np.isnan(weights)], weights[~np.isnan(weights) & ran]
    if not own.any():
        return 1
    error = every.std() * np.sqrt(1 / len(own) - 1 / len(every))
    is_shifted = abs(own.mean() - every.mean()) > max(_CHANCE_ERRORS * error, _LEAST_SHIFT * every.mean())
    return float(every.mean() / own.mean()) if is_shifted else 1
