"""What went wrong in scoring a run, with the problems' ids."""

import shlex
from collections.abc import Iterator, Mapping

from thinkledger.curation.scoring.scorer_choice import ChosenScorer
from thinkledger.grading.scorers.recorded import (
    ADDRESSES_JUDGE,
    LONGER_WON,
    ORDER_MATTERED,
    SHORTER_WON,
    TIED,
)
from thinkledger.grading.scorers.scorer import SCORER_FAILED
from thinkledger.ledger.attempt_counts import attempts_found_by, problems_with, tally_budgets
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.verdict_store import is_ours
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Run, Submission
from thinkledger.schema.vocabulary import Budget, budget_order
from thinkledger.schema.wording import counted, some_names

EARLY_PROBLEMS = 10
"""The number of scored problems after which a running sweep may warn that nearly all score 0."""
FEWEST_PROBLEMS = 4
_NEARLY_NONE = 0.05
_SIGNIFICANT = 0.05
_SHOWN_CHARACTERS = 150


def scoring_warnings(
    ledger: Ledger, run: Run, scorer: ChosenScorer, reward_faults: Mapping[str, str], is_broken: bool
) -> Iterator[Notice]:
    """Warnings on a run's scoring. `is_broken` means that the scorer failed too often to be asked again."""
    settings, regrade = scorer.settings, f"thinkledger regrade --run {shlex.quote(run.name)}"
    if reward_faults:
        yield Notice(
            "scorer-failed",
            f"{run.name}: the reward function failed {_listing(reward_faults)}"
            f" `{regrade} --reward FILE.py:FUNCTION` finishes the job.",
        )
    if scorer.verdicts is None:
        return
    regrade += f" --scorer {shlex.quote(settings.scorer) if isinstance(settings.scorer, str) else 'FUNCTION'}"
    if settings.judge_model:
        regrade += f" --judge-model {shlex.quote(settings.judge_model)} --judge-base-url URL"
    if settings.rubric:
        regrade += " --rubric RUBRIC"
    if not settings.scorer_kind.quick and (broken := attempts_found_by(ledger, run.id, SCORER_FAILED)):
        causes = {one.problem_id: one.detail or "" for one in broken}
        yield Notice(
            "scorer-failed",
            f"{run.name}: the scorer {settings.scorer_name} failed {_listing(causes)} That gives"
            f" {counted(sum(one.attempts for one in broken), 'attempt')} a score of 0. If the fault is the"
            f" scorer's, mend it and run `{regrade}`.",
        )
    if faults := problems_with(ledger, run.id, "scorer-error"):
        yield Notice(
            "scorer-failed",
            f"{run.name}: the scorer {settings.scorer_name} failed {_listing(faults)} The replies are"
            f" stored, and in no score until `{regrade}` finishes the job.",
        )
    if is_broken:
        yield Notice(
            "scorer-failed",
            f"{run.name}: the scorer failed on so many problems in a row that the rest were not tried.",
        )
    if settings.scorer_kind.measure == "win rate" and (bias := judge_bias(ledger, run)):
        yield bias
    if zeros := nearly_all_zero(ledger, run, scorer, FEWEST_PROBLEMS):
        yield zeros


def judge_bias(ledger: Ledger, run: Run) -> Notice | None:
    """How far a pairwise judge's verdicts follow the order and the length of the replies."""
    flipped, tied, longer, shorter, addressed = (
        sum(one.attempts for one in attempts_found_by(ledger, run.id, extraction))
        for extraction in (ORDER_MATTERED, TIED, LONGER_WON, SHORTER_WON, ADDRESSES_JUDGE)
    )
    decided = longer + shorter
    sentences = []
    if pairs := flipped + tied + decided:
        sentences.append(
            f"The judge changed its mind with the order in {flipped:,} of {counted(pairs, 'pair')}"
            f" ({flipped / pairs:.0%}), and those score 0.5."
        )
    if decided:
        from scipy.stats import binomtest

        leaning = "shows no clear leaning"
        if binomtest(longer, decided).pvalue < _SIGNIFICANT:
            leaning = f"favours the {'longer' if longer > shorter else 'shorter'} reply"
        sentences.append(
            f"It chose the longer reply in {longer:,} of the {decided:,} that it decided"
            f" ({longer / decided:.0%}), so it {leaning}."
        )
    if addressed:
        sentences.append(f"{counted(addressed, 'attempt')} addressed the judge, and lost for it.")
    return Notice("judge-bias", f"{run.name}: {' '.join(sentences)}") if sentences else None


def nearly_all_zero(
    ledger: Ledger, run: Run, scorer: ChosenScorer, fewest_problems: int, largest: Budget | None = None
) -> Notice | None:
    """A warning if nearly all attempts score 0 at every budget. Small budgets alone may rightly do so."""
    tallies = tally_budgets(ledger, run.id)
    if not tallies or any(one.above_zero > _NEARLY_NONE * one.attempts for one in tallies.values()):
        return None
    budget = largest or max(tallies, key=budget_order)
    if (top := tallies.get(budget)) is None or top.problems < fewest_problems:
        return None
    zeros = (one for one in read_attempts(ledger, run.id) if one.budget == budget and one.verdict.score == 0)
    attempt = next(one for one in zeros if is_ours(one.verdict.status, one.verdict.grader_version))
    (problem,) = load_problems(ledger, run.id, attempt.problem_id).values()
    reply = (attempt.response or attempt.verdict.answer or "")[attempt.graded_from :]
    submission = Submission(reply, problem, thinking_open=attempt.thinking_open)
    answer = submission.without_thinking(scorer.grading, scorer.markers).text
    shown = f"the reply {_excerpt(answer)}" if answer or not reply else f"only thinking, {_excerpt(reply)}"
    gold = f", whose gold is {_excerpt(problem.gold)}," if problem.gold else ""
    cut_off = ", cut off by the budget" if attempt.truncated else ""
    detail = f" The scorer said {_excerpt(attempt.verdict.detail)}." if attempt.verdict.detail else ""
    return Notice(
        "nearly-all-zero",
        f"{run.name}: {top.attempts - top.above_zero:,} of {top.attempts:,} attempts at budget {budget}"
        f" score 0 under --scorer {scorer.settings.scorer_name}, {top.without_answer:,} of them with no"
        f" answer. Check the scorer, the prompt and the budget. Problem {problem.id}{gold} got {shown}"
        f"{cut_off}.{detail}",
    )


def _listing(faults: Mapping[str, str]) -> str:
    """Up to three causes, each with its problems."""
    problems: dict[str, list[str]] = {}
    for problem_id, cause in faults.items():
        problems.setdefault(cause.rstrip("."), []).append(problem_id)
    parts = [f"on problem {some_names(ids)}: {cause}" for cause, ids in list(problems.items())[:3]]
    others = sum(map(len, list(problems.values())[3:]))
    return "; ".join([*parts, *([f"and on {others:,} more"] if others else [])]) + "."


def _excerpt(text: str) -> str:
    if len(text) > 2 * _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]} … {text[-_SHOWN_CHARACTERS:]}"
    return repr(text)
