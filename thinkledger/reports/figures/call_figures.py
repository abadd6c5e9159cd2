"""Where an app's money goes, by the calls that it makes to models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.reports.figures.marks import budget_label, run_label, run_origin, short_name
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Cell, Figure, Heatmap
from thinkledger.schema.amounts import dollars, figure
from thinkledger.schema.grouping import grouped
from thinkledger.schema.run_records import Attempt, Call, Run
from thinkledger.schema.vocabulary import NATURAL

_MOST_CALLS = 7
"""This many calls get a column each, and later ones share one."""
_LATER = "later"


@dataclass(frozen=True)
class _Setting:
    name: str
    run: Run
    attempts: Sequence[Attempt]


def call_figures(scope: Scope) -> Iterator[Figure]:
    apps = (one for one in scope.runs if _is_app(scope, one))
    for benchmark, runs in grouped(apps, lambda one: one.run.benchmark).items():
        yield _figure(benchmark, [setting for attempts in runs for setting in _settings(scope, attempts)])


def _is_app(scope: Scope, attempts: RunAttempts) -> bool:
    """Whether the run records an app's calls, judged by its problem with the most steps.

    Steps alone do not tell: an imported agent has steps too, but no record of each call.
    """
    steps = np.nan_to_num(attempts.at(attempts.full_budget).steps)
    if not steps.any():
        return False
    problem = attempts.problems[int(steps.max(axis=1).argmax())]
    return any(one.calls for one in read_attempts(scope.ledger, attempts.run.id, problem.id))


def _settings(scope: Scope, attempts: RunAttempts) -> Iterator[_Setting]:
    stored = (one._replace(response=None) for one in read_attempts(scope.ledger, attempts.run.id))
    by_budget, name = grouped(stored, lambda one: one.budget), run_label(attempts.run, scope.runs)
    for budget in attempts.budgets:
        if any(one.calls for one in by_budget[budget]):
            setting = name if budget == NATURAL else f"{name} at {budget_label(budget)}"
            yield _Setting(setting, attempts.run, by_budget[budget])


def _figure(benchmark: str, settings: Sequence[_Setting]) -> Figure:
    """A heatmap of what each call costs at each setting, in dollars or, if some call has no
    price, in tokens.
    """
    priced = all(
        call.usd is not None for one in settings for attempt in one.attempts for call in attempt.calls
    )
    cells = {one.name: list(_cells(one, priced)) for one in settings}
    totals = {name: sum(float(cell.value or 0) for cell in own) for name, own in cells.items()}
    dearest = max(totals, key=totals.__getitem__)
    top = max(cells[dearest], key=lambda cell: float(cell.value or 0))
    total = (
        f"{dollars(totals[dearest])} per 1,000 queries"
        if priced
        else f"{totals[dearest]:,.0f} tokens a query"
    )
    share = float(top.value or 0) / (totals[dearest] or 1)
    calls = f"the calls after call {_MOST_CALLS} take" if top.column == _LATER else f"call {top.column} takes"
    every_cell = tuple(cell for own in cells.values() for cell in own)
    columns = [*map(str, range(1, _MOST_CALLS + 1)), _LATER]
    plot = Heatmap(
        Axis(
            "Call", "labels", tuple(one for one in columns if any(cell.column == one for cell in every_cell))
        ),
        Axis("", "labels", tuple(dict.fromkeys(cell.row for cell in every_cell))),
        "Dollars per 1,000 queries" if priced else "Tokens a query",
        every_cell,
    )
    return Figure(
        benchmark,
        f"With {dearest}, the app spends {total}, and {calls} most: {share:.0%}",
        benchmark,
        ("measured",),
        plot,
        "" if priced else "Some calls have no price, so prompt and reply are counted in tokens.",
    )


def _cells(setting: _Setting, priced: bool) -> Iterator[Cell]:
    """The setting's mean cost for each call. Each problem weighs the same, so the cells add up to
    its cost.
    """
    n_samples = Counter(attempt.problem_id for attempt in setting.attempts)
    made: dict[tuple[str, str], list[tuple[Call, float]]] = {}
    for attempt in setting.attempts:
        weight = 1 / (n_samples[attempt.problem_id] * len(n_samples))
        for number, call in enumerate(attempt.calls, start=1):
            row = setting.name if call.swept else f"{setting.name}: {short_name(call.model)}, not swept"
            column = str(number) if number <= _MOST_CALLS else _LATER
            made.setdefault((row, column), []).append((call, weight))
    for (row, column), calls in sorted(made.items()):
        prompt = sum((call.prompt_tokens or 0) * weight for call, weight in calls)
        reply = sum((call.tokens or 0) * weight for call, weight in calls)
        usd_per_1k = 1000 * sum((call.usd or 0) * weight for call, weight in calls)
        count = sum(weight for _, weight in calls)
        tokens = f"{prompt / count:,.0f} tokens in and {reply / count:,.0f} out"
        note = f"{figure(count)} such calls a query, each with {tokens}"
        value, text = (
            (usd_per_1k, dollars(usd_per_1k)) if priced else (prompt + reply, figure(prompt + reply))
        )
        yield Cell(column, row, value, text, note, run_origin(setting.run))
