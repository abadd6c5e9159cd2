"""The turns at which a setting did not do what the recording did, each beside the recorded reply."""

from collections.abc import Sequence

import numpy as np

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.reports.figures.contents import Disagreements, Reply, Turn
from thinkledger.reports.figures.marks import budget_label, run_label
from thinkledger.reports.figures.problem_grids import row_at
from thinkledger.reports.figures.replies import (
    QUESTION_CHARACTERS,
    call_lines,
    message_text,
    question_of,
    shortened,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.schema.run_records import Attempt
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import NATURAL, Budget
from thinkledger.schema.wording import counted

_MOST_SETTINGS = 12
_MOST_TURNS = 30


def disagreements_on(
    scope: Scope, benchmark: str, first: tuple[str | None, Budget | None]
) -> list[Disagreements]:
    """The disagreements of each setting that was scored against a recording.

    `first`, a run's name and a budget, comes first if it differs anywhere. The others follow by tokens used.
    """
    runs = [one for one in scope.runs if one.run.benchmark == benchmark]
    compared = [one for one in runs if scorer_kind(one.run.scorer).needs_reference]
    settings = [(one, budget) for one in compared for budget in one.coarse_budgets(_MOST_SETTINGS)]
    settings = [(one, budget) for one, budget in settings if budget in one.budgets]

    def place(setting: tuple[RunAttempts, Budget]) -> tuple[bool, bool, float]:
        attempts, budget = setting
        outcomes = attempts.at(budget)
        never_differs = not (outcomes.present & (outcomes.score == 0)).any()
        return never_differs, (attempts.run.name, budget) != first, outcomes.mean(outcomes.tokens) or 0

    settings.sort(key=place)
    scores_by_turn: dict[str, list[float]] = {}
    for attempts, budget in settings:
        for problem, share in zip(attempts.problems, attempts.at(budget).shares.tolist(), strict=True):
            if not np.isnan(share):
                scores_by_turn.setdefault(problem.id, []).append(share)
    return [_of_setting(scope, one, budget, scores_by_turn) for one, budget in settings[:_MOST_SETTINGS]]


def _of_setting(
    scope: Scope, attempts: RunAttempts, budget: Budget, scores_by_turn: dict[str, list[float]]
) -> Disagreements:
    """One setting's disagreements. Turns at which other settings do best come first: they tell
    most about it.
    """
    run, outcomes = attempts.run, attempts.at(budget)
    lost = outcomes.present & (outcomes.score == 0)
    places = np.flatnonzero(lost.any(axis=1)).tolist()
    places.sort(key=lambda place: -np.mean(scores_by_turn[attempts.problems[place].id]))
    turns = []
    for place in places[:_MOST_TURNS] if scope.with_text else ():
        problem, sample = attempts.problems[place], int(attempts.sample_ids[place, lost[place].argmax()])
        stored = {one.budget: one for one in read_attempts(scope.ledger, run.id, problem.id, sample)}
        attempt, reference = row_at(stored, budget), problem.reference or {}
        recorded_calls = list(call_lines(reference.get("tool_calls") or ()))
        calls = list(call_lines(attempt.tool_calls if attempt else ()))
        scores = scores_by_turn[problem.id]
        turn = Turn(
            problem=problem.id,
            question=shortened(question_of(problem), QUESTION_CHARACTERS),
            recorded=_reply(message_text(reference), recorded_calls, calls),
            replied=_reply(_final_text(attempt), calls, recorded_calls),
            remark=_remark(attempt, sum(score > 0 for score in scores), len(scores)),
        )
        turns.append(turn)
    name = run_label(run, scope.runs) + ("" if budget == NATURAL else f" at {budget_label(budget)}")
    is_agreement = scorer_kind(run.scorer).measure == "agreement"
    verb = "differs from the recording" if is_agreement else "is judged worse than the recording"
    summary = f"{name} {verb} at {len(places):,} of {counted(int((outcomes.n_samples > 0).sum()), 'turn')}."
    if 0 < len(turns) < len(places):
        summary += f" These are {len(turns)} of them, beginning with those where other settings do best."
    command = scope.command("attempts", run=run.name, status="wrong") if places else ""
    return Disagreements(name, summary, tuple(turns), command)


def _final_text(attempt: Attempt | None) -> str:
    return (attempt.response or "")[attempt.graded_from :] if attempt else ""


def _reply(text: str, calls: Sequence[str], other_calls: Sequence[str]) -> Reply:
    return Reply(
        shortened(text, QUESTION_CHARACTERS), tuple((line, line not in other_calls) for line in calls)
    )


def _remark(attempt: Attempt | None, n_matching: int, n_settings: int) -> str:
    remarks = []
    if attempt is None or attempt.truncated:
        remarks.append("The reply was cut off.")
    if attempt and attempt.verdict.detail:
        remarks.append(shortened(attempt.verdict.detail, QUESTION_CHARACTERS))
    if n_settings > 1:
        remarks.append(f"Settings that score here: {n_matching} of {n_settings}.")
    return " ".join(remarks)
