"""From one run of finished attempts, the score under caps on its tokens, dollars, steps or seconds."""

from dataclasses import dataclass

import numpy as np

from thinkledger.evidence.measured_points import budget_point
from thinkledger.evidence.outcomes import Outcomes, RunAttempts, round_caps
from thinkledger.schema.amounts import amount, unit_name
from thinkledger.schema.arrays import Floats
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.wording import counted

_OBSERVED = ("usd", "steps", "seconds")


@dataclass(frozen=True)
class Replay:
    unit: str
    caps: Floats
    """The caps in `unit`, rising. No attempt exceeds the last."""
    points: list[Point]
    shares: Floats
    """(problems, caps)"""
    notices: list[Notice]


def replay_caps(attempts: RunAttempts, axis: str | None) -> Replay | None:
    """Score a run of finished attempts under a range of caps, or return None if it is not such a run.

    The caps are on `axis` if that was recorded. Otherwise they are in dollars for an agent (a run that
    records steps) and in tokens for any other run, or else in whichever cost is known.
    """
    if len(attempts.budgets) != 1 or attempts.token_budgets:
        return None
    ends = attempts.at(attempts.full_budget)
    observed = [unit for unit in _OBSERVED if _is_mostly_known(ends, unit)]
    units = ["tokens"] if attempts.derived_caps else []
    units = observed + units if "steps" in observed else units + [one for one in observed if one == "usd"]
    unit = axis if axis in (*observed, *units) else next(iter(units), None)
    if unit is None:
        return None
    used = getattr(ends, unit)[ends.present]
    if unit == "tokens":
        caps: list[float] = [*attempts.derived_caps, int(used.max())]
        capped = [attempts.at(int(cap)) for cap in caps]
    else:
        caps = [*round_caps(used, whole=unit == "steps"), _rounded_up(np.nanmax(used))]
        capped = [ends.capped(unit, cap, amount(cap, unit)) for cap in caps]
    notices = [_replay_notice(unit)]
    if unknown := int(np.isnan(used).sum()):
        message = f"Left out {counted(unknown, 'attempt')} whose {unit_name(unit)}s were not recorded."
        notices.append(Notice("left-out", message))
    points = [budget_point(attempts, outcomes) for outcomes in capped]
    shares = np.column_stack([outcomes.shares for outcomes in capped])
    return Replay(unit, np.array(caps, dtype=np.float64), points, shares, notices)


def _is_mostly_known(ends: Outcomes, unit: str) -> bool:
    used = getattr(ends, unit)[ends.present]
    return bool((used > 0).any() and np.isnan(used).mean() < 0.5)


def _rounded_up(value: float) -> float:
    """Round up to the digits that `amount` shows."""
    digits = max(2 - int(np.floor(np.log10(value))), 0)
    return max(float(np.ceil(round(value * 10**digits, 6)) / 10**digits), float(value))


def _replay_notice(unit: str) -> Notice:
    return Notice(
        "derived-budget",
        f"The caps are replayed on finished attempts: one that took more {unit_name(unit)}s than the cap"
        " scores 0. This holds only if the model or agent is not told its cap.",
    )
