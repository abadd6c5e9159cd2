"""From two names to the points that can be set against each other, budget by budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from thinkledger.analysis.curves.curve_data import attempts_behind, choose_series
from thinkledger.analysis.deployment.setting_names import (
    NamedSetting,
    find_setting,
    is_budget,
    matching_settings,
)
from thinkledger.evidence.eligibility import objection_to
from thinkledger.evidence.measured_points import budget_point, problem_shares
from thinkledger.evidence.newest_runs import newest_run
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.points import group_series, load_points
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.run_store import every_run, find_runs, withdrawals
from thinkledger.schema.arrays import Floats
from thinkledger.schema.errors import ThinkledgerError, UsageError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.run_records import Problem, Run
from thinkledger.schema.vocabulary import NATURAL, Budget, budget_order
from thinkledger.schema.wording import some_names

Key = float | str
"""A budget as the key of a point: its proxy value or its label."""


@dataclass(frozen=True)
class Side:
    name: str
    points: dict[Key, Point]
    attempts: RunAttempts | None
    shares: dict[Key, Floats]
    missing: dict[Key, Floats]
    """`shares` is the mean score from 0 to 1, and `missing` the share of attempts that should have a score
    and do not. Both hold a (problems,) array for each budget, and are empty without `attempts`.
    """
    unscored: tuple[Budget, ...] = ()
    """The budgets that have attempts, and no score at all."""

    @property
    def problems(self) -> Sequence[Problem]:
        return self.attempts.problems if self.attempts else ()


class _Found(NamedTuple):
    source: Run | Series
    budget: Budget | None = None
    """The budget, if the name is that of one setting."""


def load_sides(
    ledger: Ledger, typed: tuple[str, str], benchmark: str | None, budgets: Sequence[Budget]
) -> tuple[Side, Side, list[Notice]]:
    """Load the two sides. Each name is a series, a run, a model with one run, or a setting such as
    `MODEL@low`.

    `budgets` selects among a series' points. For a run, it gives the budgets to score it at.
    """
    notices: list[Notice] = []
    first, second = _one_of_each(typed, [_find(ledger, name, benchmark) for name in typed])
    if isinstance(second.source, Run) and (newest := newest_run(ledger, second.source.id)) not in (
        first.source,
        second.source,
    ):
        notices.append(
            Notice("left-out", f"{second.source.name} is superseded, so {newest.name} stands for it.")
        )
        second = second._replace(source=newest)
    if first.budget or second.budget:
        if budgets:
            raise UsageError("A setting names its own budget, so leave out --budgets.")
        first, second = (
            _as_setting(ledger, name, found) for name, found in zip(typed, (first, second), strict=True)
        )
    if first == second:
        raise ThinkledgerError(
            f"{typed[0]!r} and {typed[1]!r} are the same. Name two runs, settings or series."
        )
    shared = set(budgets) or {
        budget for one in (first, second) for budget in _own_budgets(ledger, one.source)
    }
    sides = []
    for source, budget in (first, second):
        if isinstance(source, Run) and (attempts := load_outcomes(ledger, source.id)).rows.size:
            side = _run_side(attempts, [budget] if budget else sorted(shared, key=budget_order), notices)
        else:
            curve = (
                source
                if isinstance(source, Series)
                else choose_series(ledger, None, None, None, str(source.id))
            )
            side = _series_side(ledger, curve, budgets, notices)
        sides.append(replace(side, name=f"{side.name}@{budget}") if budget else side)
    return sides[0], sides[1], notices


def _find(ledger: Ledger, name: str, benchmark: str | None) -> list[_Found]:
    """All that the name could mean; it raises if there is nothing.

    The whole name is tried before it is split into `OWNER@BUDGET`, since some names contain an `@`.
    """
    if found := _runs_named(ledger, name, benchmark):
        return [_Found(run) for run in found]
    points = load_points(ledger)
    curves = {curve.id: curve for curve in group_series(points)}
    if name in curves:
        return [_Found(curves[name])]
    if runs := _runs_of_model(ledger, name, benchmark):
        return [_Found(run) for run in runs]
    owner, _, budget = name.rpartition("@")
    if runs := _runs_named(ledger, owner, benchmark) or _runs_of_model(ledger, owner, benchmark):
        settings = [_Found(run, own) for run in runs for own in load_outcomes(ledger, run.id).curve_budgets]
        if chosen := [one for one in settings if is_budget(budget, one.budget)]:
            return chosen
        listed = some_names(list(dict.fromkeys(f"{owner}@{one.budget}" for one in settings)), most=12)
        raise ThinkledgerError(f"{name!r} was not measured. These were: {listed}.")
    published = [one for one in load_points(ledger, benchmark=benchmark) if not one.measured] if owner else []
    named = [NamedSetting(one.model, one.series_id, one.budget or one.budget_label) for one in published]
    if places := matching_settings(name, named):
        return [_Found(Series(published[at].series_id, (published[at],)), named[at].budget) for at in places]
    known = [*curves, *(word for run in every_run(ledger) for word in (run.name, run.model))]
    remedy = "`thinkledger runs` and `thinkledger series` list them."
    raise unknown_name("run, series or measured model", name, known, remedy)


def _runs_named(ledger: Ledger, name: str, benchmark: str | None) -> list[Run]:
    runs = every_run(ledger)
    if exact := [run for run in runs if run.name == name]:
        return find_runs(ledger, run=str(exact[0].id)) if exact[0].id in withdrawals(ledger) else exact
    if any(run.name.startswith(f"{name}/") or str(run.id) == name for run in runs):
        return find_runs(ledger, run=name, benchmark=benchmark)
    return []


def _runs_of_model(ledger: Ledger, name: str, benchmark: str | None) -> list[Run]:
    try:
        model = Names(ledger).match("model", name, (run.model for run in every_run(ledger)))
    except ThinkledgerError:
        return []
    return find_runs(ledger, model=model, benchmark=benchmark)


def _one_of_each(typed: tuple[str, str], found: Sequence[list[_Found]]) -> list[_Found]:
    """The one meaning of each name, or an error. If the two share only one benchmark, that one is taken."""
    common = set.intersection(*({_benchmark(one.source) for one in own} for own in found))
    if len(common) == 1:
        found = [[one for one in own if _benchmark(one.source) in common] for own in found]
    for name, own in zip(typed, found, strict=True):
        if len(own) > 1:
            listing = ""
            for source, budget in own[:20]:
                label = f"{source.id}  {source.name}" if isinstance(source, Run) else source.id
                listing += f"\n  {label}@{budget}" if budget else f"\n  {label}"
            raise ThinkledgerError(
                f"{name}: {len(own)} runs match, and runs are never pooled. Give --benchmark, or one of these"
                f" in its place:{listing}"
            )
    return [own[0] for own in found]


def _benchmark(source: Run | Series) -> str:
    return source.benchmark if isinstance(source, Run) else source.points[0].benchmark


def _as_setting(ledger: Ledger, name: str, found: _Found) -> _Found:
    """Give a bare run a budget, to compare it with a setting: its only budget, or its natural length."""
    if found.budget or not isinstance(found.source, Run):
        return found
    budgets = load_outcomes(ledger, found.source.id).budgets
    return (
        found._replace(budget=budgets[find_setting(name, [NamedSetting(name, None, one) for one in budgets])])
        if budgets
        else found
    )


def _own_budgets(ledger: Ledger, found: Run | Series) -> list[Budget]:
    if isinstance(found, Run):
        return list(load_outcomes(ledger, found.id).budgets)
    keys = (_key(point) for point in found.points if point.proxy == "C_tok")
    return [key if isinstance(key, str) else int(key) for key in keys if isinstance(key, str) or key % 1 == 0]


def _run_side(attempts: RunAttempts, budgets: Sequence[Budget], notices: list[Notice]) -> Side:
    name, points, shares, missing = attempts.run.name, [], {}, {}
    unscored = []
    for budget in budgets:
        outcomes = attempts.at(budget)
        if outcomes.present.any():
            points.append(budget_point(attempts, outcomes))
            shares[_key(points[-1])] = outcomes.shares
            missing[_key(points[-1])] = attempts.missing_shares(outcomes)
        elif outcomes.unscored.any():
            unscored.append(budget)
    if not attempts.token_budgets and any(point.budget for point in points):
        message = f"{name} has only finished attempts, so at a cap a longer attempt counts as unanswered."
        notices.append(Notice("derived-budget", message))
    return Side(name, _usable(name, points, notices), attempts, shares, missing, tuple(unscored))


def _series_side(ledger: Ledger, series: Series, budgets: Sequence[Budget], notices: list[Notice]) -> Side:
    chosen = [point for point in series.points if not budgets or _key(point) in budgets]
    points = _usable(series.id, chosen, notices)
    attempts = attempts_behind(ledger, list(points.values()))
    shares = problem_shares(attempts, list(points.values())).T if attempts else ()
    missing = {
        key: attempts.missing_shares(attempts.at(point.budget or point.budget_label or NATURAL))
        for key, point in points.items()
        if attempts
    }
    return Side(series.id, points, attempts, dict(zip(points, shares, strict=False)), missing)


def _usable(name: str, points: Sequence[Point], notices: list[Notice]) -> dict[Key, Point]:
    by_budget: dict[Key, list[Point]] = {}
    left_out: dict[tuple[str, str], int] = {}
    for point in points:
        if objection := objection_to(point, "comparison"):
            reason = objection.code, objection.reason
            left_out[reason] = left_out.get(reason, 0) + 1
        else:
            by_budget.setdefault(_key(point), []).append(point)
    if repeats := sum(len(group) for group in by_budget.values() if len(group) > 1):
        left_out["mixed-conditions", "they share a budget, and none is the series' score there"] = repeats
    for (code, why), count in left_out.items():
        notices.append(Notice(code, f"Left out {count:,} of the points of {name}: {why}."))
    return {key: group[0] for key, group in by_budget.items() if len(group) == 1}


def _key(point: Point) -> Key:
    return point.proxy_value or (point.budget_label or "not stated").casefold()
