"""Deciding what a race measures next.

The decision follows from the scores alone and keeps no state. So a race resumes where it was, and a dropped
option comes back if the one that beat it turns out to break a limit.

An option is dropped once it can no longer change the answer. Where the money cannot pay for all that remain,
their number is halved as it is spent (successive halving; Karnin, Koren and Somekh, 2013).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from thinkledger.fitting.selection.rule import (
    NEAR_POINTS,
    Goal,
    claims_of,
    needed_z,
    pair_z,
    reach_z,
    z_scores,
)
from thinkledger.fitting.selection.scoreboard import Scoreboard, paired_scores
from thinkledger.schema.arrays import Floats, Ints

Ending = Literal["clear", "problems", "max-usd"]
Reason = Literal["beaten", "no-better", "costlier", "over-limit", "under-min-score", "max-usd"]

_LOOKS = 10
"""A race tests its scores after every round. Those repeated looks count as about this many
independent tests.
"""
_LEAST_STEP = 4


class Stride(NamedTuple):
    first: int
    """The number of problems in the first round."""
    growth: float
    """The factor by which the number of problems seen grows from one round to the next."""


SHORT_STRIDE = Stride(1, 1.5)
LONG_STRIDE = Stride(12, 3)
"""Fewer, larger rounds, for models that must be loaded again for each round."""


class Load(NamedTuple):
    """A limit on the mean of `values`, which are (options, problems) and not below 0."""

    values: Floats
    limit: float
    breach: float
    """A value over the limit that an unseen problem might have. It widens the error of the mean, because the
    problems so far may have missed such a case.
    """


@dataclass(frozen=True)
class Field:
    """What a race has measured so far. `reached` is (options,): how many problems each option has run.

    The other arrays are (options, problems), in the race's order, and NaN from an option's `reached` on.
    """

    reached: Ints
    scores: Floats
    """From 0 to 1. NaN before `reached` is an attempt without a score."""
    costs: Floats
    """The cost by which one option counts as cheaper than another."""
    loads: Sequence[Load] = ()
    groups: Ints | None = None

    @cached_property
    def board(self) -> Scoreboard:
        seen = self.reached.max()
        missing = np.isnan(self.scores[:, :seen]) & (np.arange(seen) < self.reached[:, None])
        groups = None if self.groups is None else self.groups[:seen]
        return paired_scores(self.scores[:, :seen], missing.astype(np.float64), groups)

    @cached_property
    def mean_costs(self) -> Floats:
        return means_of(self.costs)


@dataclass(frozen=True)
class Budgeting:
    usd_per_problem: Floats
    """(options,): what one problem costs if the option is measured alone."""
    traces: Ints
    """(options,) trace numbers. Options that share a trace together cost what the costliest of them does."""
    left_usd: float

    def cumulative_usd(self, options: Ints, starts: Ints, n_problems: int) -> Floats:
        """(problems,): the dollars to run the options from their `starts` up to and including
        each problem.
        """
        order = np.argsort(self.traces[options])
        each = self.usd_per_problem[options[order], None] * (np.arange(n_problems) >= starts[order, None])
        firsts = np.unique(self.traces[options[order]], return_index=True)[1]
        total: Floats = np.maximum.reduceat(each, firsts).sum(axis=0).cumsum()
        return total


class Drop(NamedTuple):
    reason: Reason
    by: int | None = None


class Standing(NamedTuple):
    choice: int | None
    """The option that leads the race: the cheapest that is promised, or else the likeliest or the best."""
    out: dict[int, Drop]
    is_clear: bool
    priority: Floats
    """(options,): when money is short, the options with the highest priority are measured first."""


class Round(NamedTuple):
    options: Ints
    n_problems: int
    """The options are measured on the first `n_problems` problems."""


def next_round(
    field: Field, goal: Goal, budgeting: Budgeting | None = None, stride: Stride = SHORT_STRIDE
) -> Round | None:
    """The options and problems to measure next, or None if the race is over."""
    n_options, n_problems = field.scores.shape
    if field.reached.min() < min(stride.first, n_problems):
        return Round(np.arange(n_options), min(stride.first, n_problems))
    standing = standing_of(field, goal)
    options = np.array([one for one in range(n_options) if one not in standing.out], int)
    if standing.is_clear or (field.reached[options] == n_problems).all():
        return None
    most = n_problems
    if budgeting:
        options, most = _affordable(field, goal, standing, options, budgeting)
    least = int(field.reached[options].min())
    reach = min(max(math.ceil(least * stride.growth), least + _LEAST_STEP), most)
    return Round(options, reach) if reach > least else None


def final_standing(field: Field, goal: Goal) -> tuple[Ending, Standing]:
    """Why the race ended, and the final standing.

    An option that fell behind for lack of money is not shown to be worse, so it is marked `max-usd`.
    """
    standing = standing_of(field, goal)
    still_in = np.array([one for one in range(len(field.reached)) if one not in standing.out], int)
    if standing.is_clear:
        return "clear", standing
    if (field.reached[still_in] == field.scores.shape[1]).all():
        return "problems", standing
    behind = still_in[field.reached[still_in] < field.reached[still_in].max()].tolist()
    return "max-usd", standing._replace(out=standing.out | dict.fromkeys(behind, Drop("max-usd")))


def standing_of(field: Field, goal: Goal) -> Standing:
    n_options = len(field.reached)
    if not field.reached.min():
        return Standing(None, {}, False, np.zeros(n_options))
    # The risk of a wrong drop, or of a promise made too early, is shared among the options and the looks.
    sure_z = needed_z(goal.confidence, _LOOKS * n_options)
    fits, surely_fits, is_over = np.ones(n_options, bool), np.ones(n_options, bool), np.zeros(n_options, bool)
    for load in field.loads:
        mean = means_of(load.values)
        fits &= mean <= load.limit
        surely_fits &= mean + sure_z * _error(load.values, load.breach) <= load.limit
        is_over |= mean - sure_z * _error(load.values, 0) > load.limit
    out = dict.fromkeys(np.flatnonzero(is_over).tolist(), Drop("over-limit"))
    by_cost = [one for one in np.lexsort((-field.board.score, field.mean_costs)).tolist() if fits[one]]
    if not by_cost:
        return Standing(None, out, len(out) == n_options, -field.mean_costs)
    if goal.asks_for_promise:
        choice, is_sure, needless, priority = _towards_a_promise(field, goal, by_cost, sure_z)
    else:
        choice, is_sure, needless, priority = _towards_the_best(field, by_cost, sure_z)
    out = needless | out
    others = set(range(n_options)) - out.keys() - {choice, goal.against}
    is_clear = not others and (choice in out or bool(is_sure and surely_fits[choice]))
    if goal.against is not None and not is_clear:
        out.pop(goal.against, None)
    return Standing(
        None if choice in out else choice, out, is_clear, np.where(fits, priority, priority - 1e3)
    )


class _Outlook(NamedTuple):
    choice: int
    is_sure: bool
    out: dict[int, Drop]
    priority: Floats


def _towards_the_best(field: Field, by_cost: list[int], sure_z: float) -> _Outlook:
    board, costs, everyone = field.board, field.mean_costs, range(len(field.reached))
    leader = _leader(board, by_cost)
    is_beaten = pair_z(board, [leader], everyone, 0)[0] >= sure_z
    is_no_better = (pair_z(board, [leader], everyone, NEAR_POINTS)[0] >= sure_z) & (costs >= costs[leader])
    out = {
        option: Drop("beaten" if is_beaten[option] else "no-better", leader)
        for option in everyone
        if option != leader and (is_beaten[option] or is_no_better[option])
    }
    # Early rounds are full of ties, and of two options that tie the dearer is more often the better.
    priority = np.lexsort((costs, board.score.round(6), field.reached)).argsort()
    return _Outlook(leader, True, out, priority.astype(np.float64))


def _towards_a_promise(field: Field, goal: Goal, by_cost: list[int], sure_z: float) -> _Outlook:
    board, costs = field.board, field.mean_costs
    claims = claims_of(board, by_cost, goal)
    promised = (claim for claim in claims if claim.chance >= goal.confidence)
    leading = next(promised, max(claims, key=lambda claim: claim.z))
    z = np.full(len(costs), -np.inf)
    z[by_cost] = z_scores(board, by_cost, goal, hopeful=True)

    # An option is too far behind where it has next to no chance of a promise once it has had every problem.
    growth = field.scores.shape[1] / field.reached
    prospect = (z * np.sqrt(growth) - needed_z(goal.confidence)) / np.sqrt((growth - 1).clip(1e-9))
    out = {}
    for option in by_cost:
        if prospect[option] < -sure_z and z[option] < 0:
            if goal.min_score is not None and reach_z(board, [option], goal.min_score, hopeful=True)[0] < 0:
                out[option] = Drop("under-min-score")
            else:
                out[option] = Drop(
                    "beaten", _leader(board, by_cost) if goal.against is None else goal.against
                )
    sure = next((claim.option for claim in claims if claim.z >= sure_z), None)
    if sure is not None:
        is_dearer = costs - _error(field.costs, 0) > costs[sure]
        out |= dict.fromkeys(np.flatnonzero(is_dearer).tolist(), Drop("costlier", sure))

    # What an option is worth measuring is about its chance of a promise, times what it would then save.
    dearest = 2 * costs.max() if sure is None else costs[sure]
    priority = np.array([NormalDist().cdf(one - 0.5) for one in z]) * (1 - costs / max(dearest, 1e-12)).clip(
        0
    )
    if goal.within is not None and goal.against is None:
        # An option that cannot be the answer is still needed while it might be the best, and far ahead.
        lead = pair_z(board, [leading.option], range(len(costs)), goal.within)[0]
        needed = needed_z(goal.confidence, leading.n_tests)
        out = {
            one: drop
            for one, drop in out.items()
            if lead[one] >= (sure_z if drop.reason == "costlier" else needed)
        }
        priority = np.where(lead < needed, 1 + needed - lead, priority)
    return _Outlook(leading.option, leading.z >= sure_z, out, priority)


def _leader(board: Scoreboard, by_cost: list[int]) -> int:
    return max(by_cost, key=lambda option: board.score[option] - board.caution[option])


def _affordable(
    field: Field, goal: Goal, standing: Standing, still_in: Ints, budgeting: Budgeting
) -> tuple[Ints, int]:
    """The options to measure in this stage of successive halving, and the number of problems that the stage's
    equal share of the money takes them to.
    """
    n_options, n_problems = field.scores.shape

    def usd_to_reach(options: Ints) -> Floats:
        return budgeting.cumulative_usd(options, field.reached[options], n_problems)

    if usd_to_reach(still_in)[-1] <= budgeting.left_usd:
        return still_in, n_problems
    everyone = np.arange(n_options)
    spent_usd = budgeting.cumulative_usd(everyone, 0 * everyone, n_problems)[-1] - usd_to_reach(everyone)[-1]
    first = (goal.against, standing.choice) if goal.asks_for_promise else ()
    ranked = np.array(sorted(still_in, key=lambda one: (one not in first, -standing.priority[one])))
    n_ahead = len(ranked) if goal.asks_for_promise else (field.reached[ranked] == field.reached.max()).sum()
    n_stages = max(math.ceil(math.log2(n_options)), 1)
    for stage in range(n_stages):
        count = max(min(math.ceil(n_options / 2**stage), n_ahead), 2)
        if goal.against is not None:
            count += 1
        # Money that the leaders cannot use, because the problems run out, goes to the next in line.
        while count < len(ranked) and usd_to_reach(ranked[: count + 1])[-1] <= budgeting.left_usd:
            count += 1
        options = ranked[:count]
        stage_usd = (spent_usd + budgeting.left_usd) * (stage + 1) / n_stages - spent_usd
        most = int(np.searchsorted(usd_to_reach(options), stage_usd, side="right"))
        if most > field.reached[options].min():
            break
    return options, most


def means_of(values: Floats) -> Floats:
    """(options,): the mean of each row, ignoring NaN, and 0 for a row with no known value."""
    means: Floats = np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1).clip(1)
    return means


def _error(values: Floats, unseen: float) -> Floats:
    """(options,): the standard error of each mean, allowing for one `unseen` value."""
    mean, count = means_of(values), (~np.isnan(values)).sum(axis=1).clip(1)
    errors: Floats = np.sqrt(np.nansum((values - mean[:, None]) ** 2, axis=1) + (unseen - mean) ** 2) / count
    return errors
