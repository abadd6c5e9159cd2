"""Comparing ways to spend tokens (revision, search, voting, longer thinking) on one model and the same
problems.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.pairing import group_runs
from thinkledger.evidence.run_samples import doublings, samples_at
from thinkledger.fitting.groups import group_numbers
from thinkledger.fitting.intervals import Estimate, mean_difference, mean_score
from thinkledger.schema.amounts import amount
from thinkledger.schema.arrays import Bools, Floats, Ints
from thinkledger.schema.grouping import grouped
from thinkledger.schema.run_records import Problem, Run
from thinkledger.schema.vocabulary import counted_budget
from thinkledger.schema.wording import counted

ALL_LEVELS = "all"
_VOTING = "voting"
_MOST_BUDGETS = 12


@dataclass(frozen=True)
class Stage:
    """One setting of one way."""

    setting: str
    mean_tokens: float
    score: Estimate


@dataclass(frozen=True)
class Way:
    name: str
    run: Run
    stages: tuple[Stage, ...]
    at_equal_tokens: Stage | None
    """The way's result at `Level.equal_tokens`. It is None if even its smallest setting takes more, and uses
    fewer tokens if even its largest takes less.
    """
    against_voting: Estimate | None
    """Its lead over the vote at equal tokens, in points, paired by problem."""


@dataclass(frozen=True)
class Level:
    """The ways on the problems of one level of difficulty, or on all of them."""

    name: str
    n_problems: int
    equal_tokens: float
    """The mean tokens at which the ways are compared: the most that every way with several
    replies reaches.
    """
    ways: tuple[Way, ...]

    @property
    def label(self) -> str:
        return f"level {self.name}" if self.name.isdigit() else self.name


@dataclass(frozen=True)
class Ways:
    model: str
    benchmark: str
    levels: tuple[Level, ...]
    """The levels of difficulty. The first holds all the problems together."""


class _Curve(NamedTuple):
    """One way's scores and tokens, as (problems, settings) arrays with NaN where a problem was not tried."""

    name: str
    run: Run
    settings: list[str]
    shares: Floats
    tokens: Floats
    is_one_reply: bool = False


def compare_ways(runs: Sequence[RunAttempts]) -> Iterator[Ways]:
    """Yield a comparison for each model and benchmark that has a run of revisions or of a search."""
    for (model, benchmark), own in grouped(runs, lambda one: (one.run.model, one.run.benchmark)).items():
        if not any(map(_is_counted, own)):
            continue
        own = sorted((one for one in own if one.budgets), key=lambda one: not _is_counted(one))
        (problems, *_), places, _ = group_runs(own)
        curves = [
            _in_order_of(problems, columns, curve)
            for attempts, (group, columns) in zip(own, places, strict=True)
            if group == 0
            for curve in _curves(attempts)
            if not np.isnan(curve.tokens).all(axis=0).any()
        ]
        if curves and (levels := tuple(_levels(problems, _named_apart(curves)))):
            yield Ways(model, benchmark, levels)


def _is_counted(attempts: RunAttempts) -> bool:
    return any(counted_budget(budget) is not None for budget in attempts.budgets)


def _curves(attempts: RunAttempts) -> Iterator[_Curve]:
    """The run's curve over its budgets and, unless it revises or searches, its curves over samples too."""
    run, budgets = attempts.run, attempts.coarse_budgets(_MOST_BUDGETS)
    if _is_counted(attempts) or len(budgets) > 1:
        outcomes = [attempts.at(budget) for budget in budgets]
        yield _Curve(
            (run.method or "revise") if _is_counted(attempts) else "thinking longer",
            run,
            [budget if isinstance(budget, str) else amount(budget, "tokens") for budget in budgets],
            np.column_stack([one.shares for one in outcomes]),
            np.column_stack([one.per_problem(one.tokens) for one in outcomes]),
            is_one_reply=not _is_counted(attempts),
        )
    samples = samples_at(attempts, attempts.full_budget)
    if _is_counted(attempts) or samples.largest_k < 2 or samples.outcomes is None:
        return
    ks = doublings(samples.largest_k)
    tokens = np.outer(samples.outcomes.per_problem(samples.outcomes.tokens), ks)
    rules = {"vote": _VOTING} | ({"rerank": "best of N"} if samples.ranked_by == "reward" else {})
    for rule, name in rules.items():
        if rule in samples.selections:
            yield _Curve(name, run, [counted(k, "sample") for k in ks], samples.scores(rule, ks), tokens)


def _in_order_of(problems: Sequence[Problem], columns: Ints, curve: _Curve) -> _Curve:
    shares, tokens = np.full((2, len(problems), len(curve.settings)), np.nan)
    shares[columns], tokens[columns] = curve.shares, curve.tokens
    return curve._replace(shares=shares, tokens=tokens)


def _named_apart(curves: Sequence[_Curve]) -> list[_Curve]:
    """Two runs of one way are told apart by the parts of their names that differ."""
    named = []
    for name, alike in grouped(curves, lambda curve: curve.name).items():
        parts = [curve.run.name.split("/") for curve in alike]
        for curve, own in zip(alike, parts, strict=True):
            differing = "/".join(part for part in own if not all(part in other for other in parts))
            named.append(curve._replace(name=f"{name} ({differing})" if differing else name))
    return named


def _levels(problems: Sequence[Problem], curves: Sequence[_Curve]) -> Iterator[Level]:
    shared = ~np.isnan(np.hstack([one for curve in curves for one in (curve.shares, curve.tokens)])).any(
        axis=1
    )
    levels = np.array([problem.level or "" for problem in problems])
    names = sorted(set(levels[shared].tolist()) - {""}, key=_easy_first)
    by_level: dict[str, Bools] = {ALL_LEVELS: np.asarray(shared)}
    if len(names) > 1:
        by_level |= {name: shared & (levels == name) for name in names}
    for name, members in by_level.items():
        if members.any():
            groups = group_numbers([problems[index].group for index in np.flatnonzero(members).tolist()])
            yield _level(name, members, groups, curves)


def _easy_first(level: str) -> tuple[int, str]:
    place = {"easy": 0, "medium": 1, "hard": 2}.get(level.casefold(), 3)
    return place, re.sub(r"\d+", lambda number: number[0].zfill(12), level)


def _level(name: str, members: Bools, groups: Ints | None, curves: Sequence[_Curve]) -> Level:
    def stage(setting: str, tokens: float, shares: Floats) -> Stage:
        return Stage(setting, float(tokens), mean_score(shares, groups=groups))

    costs = [curve.tokens[members].mean(axis=0) for curve in curves]
    reaches = [cost.max() for curve, cost in zip(curves, costs, strict=True) if not curve.is_one_reply]
    equal_tokens = float(min(reaches, default=costs[0].max()))
    mixtures = [_mixture(cost, equal_tokens) for cost in costs]
    at_equal = [
        None if weights is None else curve.shares[members] @ weights
        for curve, weights in zip(curves, mixtures, strict=True)
    ]
    vote = next(
        (one for curve, one in zip(curves, at_equal, strict=True) if curve.name.startswith(_VOTING)), None
    )
    ways = []
    for curve, cost, weights, shares in zip(curves, costs, mixtures, at_equal, strict=True):
        equal = lead = None
        if weights is not None and shares is not None:
            setting = " to ".join(curve.settings[index] for index in np.flatnonzero(weights))
            equal = stage(setting, cost @ weights, shares)
            if vote is not None and shares is not vote:
                lead = mean_difference(shares - vote, groups=groups)
        stages = tuple(map(stage, curve.settings, cost, curve.shares[members].T))
        ways.append(Way(curve.name, curve.run, stages, equal, lead))
    return Level(name, int(members.sum()), equal_tokens, tuple(ways))


def _mixture(costs: Floats, tokens: float) -> Floats | None:
    """(settings,) shares of the queries to give each setting, so that they use `tokens` on average.

    The queries are split between the last setting that takes no more and the next, whatever their scores.
    None if every setting takes more.
    """
    within = np.flatnonzero(costs <= tokens)
    if not within.size:
        return None
    weights, last = np.zeros(len(costs)), within[-1]
    weights[last] = 1
    if last + 1 < len(costs):
        weights[last + 1] = (tokens - costs[last]) / (costs[last + 1] - costs[last])
        weights[last] -= weights[last + 1]
    return weights
