"""Each problem's score at each budget or run, and as many of the attempts as there is room for."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

import numpy as np

from thinkledger.evidence.interruptions import interrupted
from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.pairing import group_runs
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.reports.figures.contents import ProblemGrid, ProblemSet
from thinkledger.reports.figures.marks import budget_label, outcome_words, run_label
from thinkledger.reports.figures.replies import (
    QUESTION_CHARACTERS,
    RESPONSE_CHARACTERS,
    call_lines,
    message_text,
    question_of,
    shortened,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.schema.amounts import amount
from thinkledger.schema.arrays import Bools, Ints
from thinkledger.schema.grouping import grouped, take_turns
from thinkledger.schema.run_records import Attempt, Call, Problem
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import NATURAL, STATUSES, Budget

MOST_BYTES = 3_000_000
"""The most bytes of questions and attempts in one report."""
MOST_SAMPLES = 4
MOST_PROBLEMS = 2_000
ATTEMPT_LIMITS = (
    f"A report holds up to {MOST_BYTES // 10**6} MB of attempts, and {MOST_SAMPLES} samples of a problem."
)
_MOST_CELLS = 200_000
_MOST_BUDGETS = 12
_ANSWER_CHARACTERS = 200
_PREVIEW_CHARACTERS = 90


@dataclass
class _Run:
    attempts: RunAttempts
    problems: ProblemSet
    places: Ints
    """The position of each of the run's problems in `problems`."""
    shown: dict[Budget, tuple[Outcomes, Bools]] = field(default_factory=dict)
    """For each budget that some grid shows, its outcomes and which of its attempts were interrupted."""


def gather_problem_sets(scope: Scope) -> dict[str, list[ProblemSet]]:
    """For each benchmark, a `ProblemSet` for every group of runs whose problems can be paired."""
    sets: dict[str, list[ProblemSet]] = {}
    everyone: list[_Run] = []
    with_rows = (run for run in scope.runs if run.budgets)
    for benchmark, runs in grouped(with_rows, lambda one: one.run.benchmark).items():
        groups, places, _ = group_runs(runs)
        sets[benchmark] = [
            ProblemSet(
                len(problems),
                [_preview(scope, problem) for problem in problems[:MOST_PROBLEMS]],
                against_recording=any(scorer_kind(one.run.scorer).needs_reference for one in runs),
            )
            for problems in groups
        ]
        everyone += [
            _Run(run, sets[benchmark][group], at) for run, (group, at) in zip(runs, places, strict=True)
        ]
    n_cells = 0
    for title, columns in take_turns(
        list(_layouts(scope, runs)) for runs in grouped(everyone, lambda one: id(one.problems)).values()
    ):
        problems = columns[0][1].problems
        n_cells += len(columns) * len(problems.previews)
        if n_cells <= _MOST_CELLS or not problems.grids:
            problems.grids.append(ProblemGrid(title, [_column(*column) for column in columns]))
    _add_attempts(scope, everyone)
    return sets


def _layouts(scope: Scope, runs: Sequence[_Run]) -> Iterator[tuple[str, list[tuple[str, _Run, Budget]]]]:
    """Yield each grid's title and columns: each run across its budgets, then all runs side by side, weakest
    first.
    """
    swept = [run for run in runs if len(run.attempts.curve_budgets) > 1 or len(runs) == 1]
    for run in swept:
        budgets = run.attempts.coarse_budgets(_MOST_BUDGETS)
        columns = [("end" if one == NATURAL else budget_label(one), run, one) for one in budgets]
        yield f"{run_label(run.attempts.run, scope.runs)}, by budget", columns
    if len(runs) > 1:
        ranked = sorted(runs, key=lambda run: scope.best_scores[run.attempts.run.id])
        columns = [(run_label(run.attempts.run, scope.runs), run, run.attempts.full_budget) for run in ranked]
        yield f"All {len(runs):,} runs, each at its full budget", columns


def _column(label: str, run: _Run, budget: Budget) -> dict[str, Any]:
    if budget not in run.shown:
        outcomes = run.attempts.at(budget)
        run.shown[budget] = outcomes, interrupted(run.attempts, outcomes)
    shares = np.full(run.problems.n_problems, np.nan)
    shares[run.places] = run.shown[budget][0].shares
    # Only exact scores show as 0 or 100: one right sample in a thousand must not round to none.
    percents = np.where((shares > 0) & (shares < 1), np.clip(100 * shares, 1, 99), 100 * shares)
    scores = [None if np.isnan(one) else round(one) for one in percents[:MOST_PROBLEMS].tolist()]
    return {"label": label, "run": run.attempts.run.id, "budget": str(budget), "scores": scores}


def _add_attempts(scope: Scope, runs: Sequence[_Run]) -> None:
    """Add attempts to the problem sets until `MOST_BYTES` is used up.

    Every problem gets one sample before any gets a second. Runs take turns, and each starts with the problems
    whose scores vary most across budgets.
    """
    queues = []
    for run in (run for run in runs if run.shown):
        shares = np.nan_to_num([outcomes.shares for outcomes, _ in run.shown.values()])
        order = np.lexsort((shares[-1], -np.ptp(shares, axis=0))).tolist()
        queues.append(
            [(run, index, _slots(run, index)) for index in order if run.places[index] < MOST_PROBLEMS]
        )
    room, queue = MOST_BYTES, take_turns(queues)
    for _ in range(MOST_SAMPLES):
        for run, index, slots in queue:
            if (slot := next(slots, None)) is None:
                continue
            place, problems = int(run.places[index]), run.problems
            sample = _sample(scope, run, index, slot)
            room -= _bytes(sample)
            if scope.with_text and place not in problems.texts:
                problems.texts[place] = _texts(run.attempts.problems[index])
                room -= _bytes(problems.texts[place])
            if room < 0:
                return
            problems.samples.setdefault(f"{run.attempts.run.id}/{place}", []).append(sample)


def _slots(run: _Run, index: int) -> Iterator[int]:
    """Yield the indices of a problem's samples, the most worth showing first.

    Next is always the one that is wrong at the most budgets with no wrong attempt yet. Ties go to the one
    that is right at the most budgets with no right attempt yet.
    """
    left = np.flatnonzero(run.attempts.sample_ids[index] >= 0).tolist()
    right = np.array([one.present[index] & (one.score[index] == 1) for one, _ in run.shown.values()])
    wrong = np.array([one.present[index] for one, _ in run.shown.values()]) & ~right
    lack_wrong, lack_right = np.ones((2, len(right)), bool)
    while left:
        merits = (
            wrong[:, left].sum(axis=0),
            right[lack_right][:, left].sum(axis=0),
            wrong[lack_wrong][:, left].sum(axis=0),
        )
        slot = left.pop(int(np.lexsort(np.negative(merits))[0]))
        lack_wrong &= ~wrong[:, slot]
        lack_right &= ~right[:, slot]
        yield slot


def _texts(problem: Problem) -> dict[str, str]:
    reference = problem.reference or {}
    recorded = [
        shortened(message_text(reference), RESPONSE_CHARACTERS),
        *call_lines(reference.get("tool_calls") or ()),
    ]
    golds = (shortened(gold, _ANSWER_CHARACTERS) for gold in (problem.gold, *problem.accepted) if gold)
    texts = {
        "question": shortened(question_of(problem), QUESTION_CHARACTERS),
        "gold": " or ".join(golds),
        "recorded": "\n".join(filter(None, recorded)),
    }
    return {name: text for name, text in texts.items() if text}


def _sample(scope: Scope, run: _Run, index: int, slot: int) -> dict[str, Any]:
    """One sample at each budget. Its attempts are often cuts of one trace, which is held once, as `text`."""
    number, problem = int(run.attempts.sample_ids[index, slot]), run.attempts.problems[index]
    # If a shown budget has no row of its own, an earlier row may stand for it, so all rows must be read.
    is_stated = all(
        one.stated[index, slot] or not one.truncated[index, slot] for one, _ in run.shown.values()
    )
    budgets = {*run.shown, NATURAL} if is_stated else None
    rows = read_attempts(scope.ledger, run.attempts.run.id, problem.id, number, budgets=budgets)
    stored = {one.budget: one for one in rows}
    text = max((_parts(one)[0] for one in stored.values()), key=len, default="") if scope.with_text else ""
    attempts, holds_text = {}, bool(text)
    for budget, (outcomes, stopped) in run.shown.items():
        at = (index, slot)
        if not (outcomes.present[at] or outcomes.unscored[at]):
            continue
        row, status = row_at(stored, budget), STATUSES[outcomes.status[at]]
        used = [
            amount(value, unit)
            for unit in ("tokens", "usd", "seconds", "steps")
            if not np.isnan(value := float(getattr(outcomes, unit)[at]))
        ]
        if stopped[at]:
            used.append("interrupted")
        elif outcomes.truncated[at]:
            used.append("cut off")
        attempt = {
            "right": status == "correct",
            "status": outcome_words(status.replace("-", " "), run.attempts.run),
            "used": ", ".join(used),
            "calls": "\n".join(map(_call_words, row.calls)) if row else "",
        }
        if row and scope.with_text:
            reply = _reply(row, text)
            holds_text = holds_text or any(reply.values())
            attempt |= reply
        attempts[str(budget)] = {name: value for name, value in attempt.items() if value}
    return {"number": number, "text": text, "attempts": attempts, "holds_text": holds_text}


def _reply(attempt: Attempt, trace: str) -> dict[str, Any]:
    """An attempt's texts for the page. Its response is the first `shared` characters of `trace`,
    then `rest`.
    """
    reasoning, conclusion = _parts(attempt)
    shared = len(commonprefix([trace, reasoning]))  # noqa: RUF071
    return {
        "answer": shortened(attempt.verdict.answer, _ANSWER_CHARACTERS),
        "shared": shared,
        "rest": reasoning[shared:],
        "conclusion": "\n".join(filter(None, (conclusion, *call_lines(attempt.tool_calls)))),
        "detail": shortened(attempt.verdict.detail, QUESTION_CHARACTERS),
    }


def _call_words(call: Call) -> str:
    used = ((call.tokens, "tokens"), (call.usd, "usd"), (call.seconds, "seconds"))
    return f"{call.model}: " + ", ".join(amount(value, unit) for value, unit in used if value is not None)


def row_at(stored: dict[Budget, Attempt], budget: Budget) -> Attempt | None:
    """Of one sample's stored rows, the one that `RunAttempts.at` uses for `budget`, or None."""
    end = stored.get(NATURAL)
    if isinstance(budget, str) or end is None or end.tokens is None:
        return stored.get(budget)
    earlier = [one for one in stored if isinstance(one, int) and one <= budget]
    return end if end.tokens <= budget else stored.get(max(earlier, default=0))


def _parts(attempt: Attempt) -> tuple[str, str]:
    """The response up to where it was interrupted, and from there on."""
    response = attempt.response or ""
    cut = attempt.graded_from or len(response)
    return shortened(response[:cut], RESPONSE_CHARACTERS), shortened(response[cut:], RESPONSE_CHARACTERS)


def _preview(scope: Scope, problem: Problem) -> tuple[str, str]:
    question = question_of(problem) if scope.with_text else ""
    return problem.id, " ".join(question[: 10 * _PREVIEW_CHARACTERS].split())[:_PREVIEW_CHARACTERS]


def _bytes(value: object) -> int:
    """The size of a value's JSON in the page, where Jinja writes each of `<>&'` as a six-character escape."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&'")) + 12
