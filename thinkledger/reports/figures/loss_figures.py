"""Where points are lost at each budget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from thinkledger.evidence.interruptions import interrupted
from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.reports.figures.marks import (
    REPLAYED,
    budget_label,
    outcome_words,
    run_key,
    run_label,
    run_origin,
    run_words,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Figure, Line, Mark, Shares
from thinkledger.schema.arrays import Bools, Floats
from thinkledger.schema.grouping import grouped
from thinkledger.schema.vocabulary import NATURAL, Budget

_MOST_BUDGETS = 14
_MOST_RUNS = 26
_RACED = "The run was raced, so a budget that was dropped shows only the problems that it saw."
_LOSSES = {
    "no answer": "unanswered",
    "grader timed out": "too slow to grade",
    "partly right, lost": "only partly right",
}
_EARNED = ("correct", "interrupted, correct", "partly right, earned")


def loss_figures(scope: Scope) -> Iterator[Figure]:
    """A figure for each run, but runs of a single budget stand side by side."""
    plain = [one for one in scope.whole_runs if len(one.coarse_budgets(_MOST_BUDGETS)) == 1]
    groups = [runs for runs in grouped(plain, lambda one: one.run.benchmark).values() if len(runs) > 1]
    grouped_ids = {one.run.id for runs in groups for one in runs}
    for attempts in scope.whole_runs:
        if attempts.run.id not in grouped_ids and attempts.budgets:
            yield _by_budget(scope, attempts)
    for runs in groups:
        for start in range(0, len(runs), _MOST_RUNS):
            yield _by_run(scope, runs[start : start + _MOST_RUNS])


def _by_budget(scope: Scope, attempts: RunAttempts) -> Figure:
    budgets = attempts.coarse_budgets(_MOST_BUDGETS)
    name = "Token budget" if any(isinstance(budget, int) for budget in budgets) else "Budget"
    plot = _shares(name, [(budget_label(budget), attempts, budget) for budget in budgets])
    budget = attempts.full_budget if attempts.full_budget in budgets else budgets[-1]
    place = "its natural length" if budget == NATURAL else f"a budget of {budget_label(budget)}"
    return Figure(
        run_key(attempts.run, scope.runs),
        f"At {place}, {run_words(attempts.run, scope.runs)} {_largest_loss(plot, budgets.index(budget))}",
        attempts.run.benchmark,
        ("measured", "derived") if attempts.derived_caps else ("measured",),
        plot,
        _RACED if attempts.run.race else "",
        warnings=(REPLAYED,) if attempts.derived_caps else (),
    )


def _by_run(scope: Scope, runs: Sequence[RunAttempts]) -> Figure:
    benchmark = runs[0].run.benchmark
    plot = _shares("", [(run_label(one.run, scope.runs), one, one.full_budget) for one in runs])
    earned = np.sum(
        [[mark.y for mark in one.marks] for one in plot.outcomes if one.subject in _EARNED], axis=0
    )
    best = int(earned.argmax())
    finding = f"On {benchmark}, {plot.x.labels[best]} scores best here, and {_largest_loss(plot, best)}"
    return Figure(title(benchmark, "by run"), finding, benchmark, ("measured",), plot)


def _shares(axis_title: str, bars: Sequence[tuple[str, RunAttempts, Budget]]) -> Shares:
    marks: dict[str, list[Mark]] = {}
    for label, attempts, budget in bars:
        at_budget = attempts.at(budget)
        # Attempts without a score are in no score, but they are among the attempts.
        made = replace(at_budget, present=at_budget.present | at_budget.unscored)
        for name, cells in _split(made, interrupted(attempts, at_budget)).items():
            share = 100 * (made.mean(cells) or 0)
            marks.setdefault(name, []).append(Mark(label, share, origin=run_origin(attempts.run)))
    axis = Axis(axis_title, "labels", tuple(label for label, _, _ in bars))
    run = bars[0][1].run
    outcomes = (Line(outcome_words(name, run), name, tuple(shares)) for name, shares in marks.items())
    return Shares(axis, tuple(outcomes))


def _largest_loss(plot: Shares, bar: int) -> str:
    share, name = max((one.marks[bar].y, one.label) for one in plot.outcomes if one.subject not in _EARNED)
    if not share:
        return "loses nothing"
    way = _LOSSES.get(name) or name.replace(", wrong", " and wrong").replace(", no answer", " with no answer")
    return f"loses most to attempts that are {way}: {share:.0f} points"


def _split(outcomes: Outcomes, stopped: Bools) -> dict[str, Bools | Floats]:
    """Each attempt's share in each outcome, adding up to 1. A partly right attempt is split by its score."""
    partial = outcomes.has_status("partial")
    wrong, silent = outcomes.has_status("wrong"), outcomes.has_status("no-answer")
    cut = outcomes.truncated & ~stopped
    return {
        "correct": outcomes.correct & ~stopped,
        "interrupted, correct": outcomes.correct & stopped,
        "partly right, earned": np.where(partial, outcomes.score, 0),
        "partly right, lost": np.where(partial, 1 - outcomes.score, 0),
        "wrong": wrong & ~cut & ~stopped,
        "interrupted, wrong": wrong & stopped,
        "interrupted, no answer": silent & stopped,
        "truncated, wrong": wrong & cut,
        "truncated, no answer": silent & cut,
        "no answer": silent & ~cut & ~stopped,
        "grader timed out": outcomes.has_status("grader-timeout"),
        "refused": outcomes.has_status("refused"),
        "not scored": outcomes.unscored,
    }
