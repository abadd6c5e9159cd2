"""The one rule behind every promise: of `recommend`, the race, escalation, the gates and the report's page.

A claim, such as "at most 2 points below that setting", is tested on each option, and the result is a z-score:
by how many standard errors the option keeps the claim. The cheapest option whose z is large enough is
promised. The more options could have passed by luck, the larger z must be. Attempts without a score count as
wrong for the option, and as right for its rival.

`reports/page/choosing.js` repeats this file, and a test holds the two to the same answers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from thinkledger.fitting.selection.scoreboard import Scoreboard
from thinkledger.fitting.significance import POWER
from thinkledger.schema.arrays import Floats
from thinkledger.schema.limits import DEFAULT_CONFIDENCE

Finding = Literal["holds", "fails", "undecided"]

NEAR_POINTS = 1
"""If the user sets no limit, the choice is the cheapest option expected within this many points
of the best.
"""
SURE_Z = 3.5
"""An option whose z-score is at least this is taken not to have passed by luck."""
MOST_UNITS = 20_000
"""Options count as alike if telling them apart needs more problems than this, and over ten times those at
hand.
"""
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Goal:
    """What is to be promised. Scores are in points, and `confidence` is in percent."""

    min_score: float | None = None
    within: float | None = None
    against: int | None = None
    """The option against which `within` is measured. If None, it is measured against the best."""
    confidence: float = DEFAULT_CONFIDENCE
    has_unscored_rival: bool = False
    """Some setting has no score at all, and could be the best."""

    @property
    def asks_for_promise(self) -> bool:
        return self.min_score is not None or self.within is not None


@dataclass(frozen=True)
class Claim:
    """The claim that one option meets the goal, with its z-score."""

    option: int
    z: float
    n_tests: float
    """The number of comparisons that `chance` is corrected for."""

    @property
    def chance(self) -> float:
        """The highest confidence, in percent, at which this option would be promised."""
        return float(100 * _NORMAL.cdf(self.z) ** self.n_tests)


@dataclass(frozen=True)
class Ruling:
    verdict: Finding
    """`fails` where every option is shown to miss the goal."""
    claim: Claim
    """The claim of the cheapest option that is promised or, if none is, of the likeliest option."""
    runner_up: Claim | None
    """The claim of the likeliest option among those cheaper than the promised one, if there are any."""
    falls_short: bool
    """Even the likeliest option did not score enough for the goal."""


def rule_on(board: Scoreboard, by_cost: Sequence[int], goal: Goal) -> Ruling:
    """Decide whether any option can be promised to meet the goal, and which.

    `by_cost` lists the options that keep the limits on cost, cheapest first. It must not be empty.
    """
    claims = claims_of(board, by_cost, goal)
    for place, claim in enumerate(claims):
        if claim.chance >= goal.confidence:
            return Ruling("holds", claim, _likeliest(board, claims[:place]) if place else None, False)
    likeliest = _likeliest(board, claims)
    hopeful = z_scores(board, by_cost, goal, hopeful=True)
    verdict: Finding = "fails" if (hopeful < -needed_z(goal.confidence)).all() else "undecided"
    return Ruling(verdict, likeliest, None, bool(hopeful[claims.index(likeliest)] < 0))


def claims_of(board: Scoreboard, by_cost: Sequence[int], goal: Goal) -> list[Claim]:
    """Each option's claim, with Šidák's allowance for the others that might have been picked in its place.

    Those are the options that seem to keep the claim, and cost less than any that surely does. To be within
    some points of the best, the leader has already had to beat them all, so for it they count half.
    """
    z = z_scores(board, by_cost, goal)
    contends = (z > 0) & (np.cumsum(z >= SURE_Z) == 0)
    n_tests = (contends.sum() - contends).astype(np.float64)
    if goal.against is None and goal.min_score is None:
        n_tests[board.worst[list(by_cost)].argmax()] /= 2
    return [Claim(*one) for one in zip(by_cost, z.tolist(), n_tests.clip(min=1).tolist(), strict=True)]


def z_scores(board: Scoreboard, options: Sequence[int], goal: Goal, hopeful: bool = False) -> Floats:
    """For each option, the z-score of the part of the goal that it meets least well.

    With `hopeful`, missing scores count in the option's favour, as they must before it is said to fail.
    """
    z = np.full(len(options), np.inf)
    if goal.min_score is not None:
        z = np.minimum(z, reach_z(board, options, goal.min_score, hopeful))
    if goal.within is None:
        return z
    if goal.has_unscored_rival and goal.against is None and not hopeful:
        z = np.minimum(z, 0)
    rivals = list(options) if goal.against is None else [goal.against]
    leader = rivals[int(board.best[rivals].argmax())]
    near = pair_z(board, options, [leader], goal.within, hopeful)[:, 0]
    # Only an option that keeps up with the leader need be set against all the others.
    if (keeps_up := np.flatnonzero(near > 0)).size:
        contenders = [options[place] for place in keeps_up.tolist()]
        near[keeps_up] = pair_z(board, contenders, rivals, goal.within, hopeful).min(axis=1)
    weakest: Floats = np.minimum(z, near)
    return weakest


def pair_z(
    board: Scoreboard, options: Sequence[int], rivals: Sequence[int], within: float, hopeful: bool = False
) -> Floats:
    """(options, rivals) z-scores for the claim that the option is at most `within` points below the rival."""
    own, other = board.of(options), board.of(rivals)
    loss = (other.worst - own.best[:, None] if hopeful else other.best - own.worst[:, None]) / 100
    squares = (own.errors**2).sum(axis=1)[:, None] + (other.errors**2).sum(axis=1)
    variance = (squares - 2 * own.errors @ other.errors.T).clip(0) / 100**2
    units = np.minimum(own.units[:, None], other.units)
    missing = ((own.best - own.worst)[:, None] + other.best - other.worst) / 100
    z = loss_z(loss, units * variance + loss**2 + missing, units, within / 100)
    return np.where(np.equal.outer(options, rivals), np.inf, z)


def loss_z(loss: Floats, mean_square: Floats, units: Floats | float, margin: float) -> Floats:
    """Tango's score test (1998) that paired losses, each −1 to 1, have a true mean under `margin`.

    It takes the variance that the losses would have if their mean were just the margin. So two options that
    have not differed on 30 problems are not yet taken to be within 2 points.
    """
    wins = ((mean_square - loss) / 2).clip(0)
    linear, least = (2 - loss) * margin - mean_square, margin * (1 - margin)
    variance = (np.sqrt(linear**2 + 8 * wins * least) - linear) / 2 + least
    z: Floats = (margin - loss).round(11) * np.sqrt(units / variance.clip(1e-12))
    return z


def reach_z(board: Scoreboard, options: Sequence[int], min_score: float, hopeful: bool = False) -> Floats:
    """Each option's z-score for reaching `min_score`, by Wilson's test extended to partial scores.

    It takes the variance that the scores would have if enough problems failed outright, or were solved
    outright, to bring their mean to the bar.
    """
    own, bar = board.of(options), min_score / 100
    score = (own.best if hopeful else own.worst) / 100
    spread = own.units * (own.errors**2).sum(axis=1) / 100**2 + (own.best - own.worst) / 100
    seen, at_bar = np.where(score >= bar, score, 1 - score), np.where(score >= bar, bar, 1 - bar)
    variance = (spread + seen**2) * at_bar / seen.clip(1e-12) - at_bar**2
    z: Floats = (score - bar).round(11) * np.sqrt(own.units / variance.clip(1e-12))
    return z if min_score > 0 else np.full(len(z), np.inf)


def needed_z(confidence: float, n_tests: float = 1) -> float:
    return _NORMAL.inv_cdf((confidence / 100) ** (1 / n_tests))


def lead_needed_z(n_options: int) -> float:
    """The z-score needed to say at 95% that one option beats another, when they were picked from
    `n_options`.
    """
    return needed_z(97.5, max(n_options, 2))


def times_as_many(z: float, needed: float, units: float) -> float | None:
    """The factor by which the number of problems must grow for `z` to pass `needed` four times in five, if
    the scores stay as they are. None if that would take too many problems (see `MOST_UNITS`).
    """
    factor = ((needed + _NORMAL.inv_cdf(POWER)) / z) ** 2 if z > 1e-9 else math.inf
    return None if factor > 10 and factor * units > MOST_UNITS else factor


def _likeliest(board: Scoreboard, claims: Sequence[Claim]) -> Claim:
    """The claim with the highest z-score or, if no z is positive, that of the option with the best score.

    Among negative z-scores, the highest may only belong to the option that was measured least.
    """
    if any(claim.z > 0 for claim in claims):
        return max(claims, key=lambda claim: round(claim.z, 4))
    return max(claims, key=lambda claim: board.score[claim.option] - board.caution[claim.option])
