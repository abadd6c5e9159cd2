"""What a sweep says when it is over."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from thinkledger.analysis.curves.capped_points import capped_percents
from thinkledger.analysis.revisions import count_revisions
from thinkledger.evidence.budget_effect import alike_budgets
from thinkledger.evidence.measured_points import refresh_summaries
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.attempt_counts import count_attempts
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.point_store import stored_points
from thinkledger.ledger.run_store import list_runs
from thinkledger.runs.spending import rate_notices
from thinkledger.runs.sweep.run_warnings import run_warnings
from thinkledger.runs.sweep.study import Study
from thinkledger.runs.sweep.sweep_results import BudgetScore, SweepResult, SweptRun
from thinkledger.schema.amounts import dollars
from thinkledger.schema.grouping import grouped
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import Run
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.wording import counted


def summarise(study: Study) -> SweepResult:
    """The result: each run with all of its stored attempts, and what this call spent."""
    ledger = study.ledger
    new_attempts = {run.id: 0 for run in study.unopened}
    new_attempts |= {plan.run.id: plan.n_added for plan in study.runs if plan.run.id}
    refresh_summaries(ledger, new_attempts)
    along_tokens = (point for point in stored_points(ledger) if point.proxy == "C_tok")
    curves = grouped(along_tokens, lambda point: point.run_id)
    stored = {run.id: run for run in list_runs(ledger)}
    runs = [
        _swept(ledger, stored[run_id], curves.get(run_id, []), added)
        for run_id, added in new_attempts.items()
    ]
    notices = [*study.notices, *_spending_notices(study)]
    notices += [one for one in study.scoring.warnings() if one.code != "spending-limit"]
    for run in runs:
        notices += run_warnings(ledger, stored[run.id], run)
    # The sweep's own result says of each run whether it is finished, and which problems were refused.
    said = {"unfinished-run", "refused-attempts"}
    said |= {notice.code for notice in notices} & {"unscored-attempts"}
    notices += [notice for notice in stored_run_warnings(ledger, new_attempts) if notice.code not in said]
    is_priced = study.spent.seconds and all(model.meter.is_priced for model in study.models)
    return SweepResult(
        runs,
        decoded_tokens=study.spent.decoded_tokens,
        prefill_tokens=round(study.spent.prefill_tokens),
        seconds=study.spent.seconds,
        usd=study.limit.spent_usd - study.scoring.usd if is_priced else None,
        warnings=list(dict.fromkeys(notices)),
        scorer_usd=study.scoring.usd or None,
        checked_attempts=study.n_checked,
        notes=study.notes,
    )


def _spending_notices(study: Study) -> Iterator[Notice]:
    for model in study.models:
        meter = model.meter
        if meter.spent_usd:
            yield from rate_notices(model.rates)
        is_token_server = model.kind.remote and model.kind.takes_tokens
        if is_token_server and model.engine and model.engine.usage.decoded_tokens > meter.tokens_allowed:
            yield Notice(
                "budget-not-enforced",
                f"The budgets were not enforced by the server: it generated"
                f" {model.engine.usage.decoded_tokens:,} tokens where at most {meter.tokens_allowed:,} were"
                " asked for. Each reply was cut to its budget here, so the scores hold.",
            )
        if meter.lost_usd:
            yield Notice(
                "assumption",
                f"{counted(meter.lost_tries, 'request')} to {model.name} failed after the model may have"
                f" worked, and may be billed. They count as {dollars(meter.lost_usd)}, as if they had run to"
                " their caps.",
            )
    if study.limit_reached:
        yield Notice(
            "spending-limit",
            f"Stopped at {dollars(study.limit.spent_usd)}, as more could pass --max-usd"
            f" {study.limit.max_usd:g}. The same command goes on from here, and may spend as much again.",
        )


def _swept(ledger: Ledger, run: Run, points: Sequence[Point], new_attempts: int) -> SweptRun:
    capped = capped_percents(ledger, points)
    alike = alike_budgets(load_outcomes(ledger, run.id))
    same_as = {budget: group[0] for group in alike for budget in group[1:]}
    curve = [
        BudgetScore(
            budget=point.budget or point.budget_label or "",
            score=point.score,
            low=point.score_low,
            high=point.score_high,
            n_problems=point.n_problems,
            mean_tokens=point.mean_tokens,
            truncated_percent=point.truncated_percent,
            no_answer_percent=point.no_answer_percent,
            over_budget_percent=point.over_budget_percent,
            thought_percent=point.thought_percent,
            capped=index in capped,
            same_as=same_as.get(point.budget or point.budget_label or ""),
        )
        for index, point in enumerate(points)
    ]
    attempts = count_attempts(ledger, run.id)
    if METHODS[run.settings["method"]].counts:
        curve = _with_counts(ledger, run, curve)
    series = points[0].series_id if points else None
    described = run.model_dump(include={"id", "name", "model", "benchmark", "method", "style", "state"})
    return SweptRun(
        **described,
        series=series,
        attempts=attempts,
        new_attempts=new_attempts,
        curve=curve,
        measure=scorer_kind(run.scorer).measure,
    )


def _with_counts(ledger: Ledger, run: Run, curve: Sequence[BudgetScore]) -> list[BudgetScore]:
    revisions = {one.budget: one for one in count_revisions(load_outcomes(ledger, run.id))}
    scores = []
    for point in curve:
        attempts = read_attempts(ledger, run.id, budgets=[point.budget])
        calls = [one.reward_calls for one in attempts if one.reward_calls is not None]
        score = replace(point, mean_reward_calls=fmean(calls) if calls else None)
        if revision := revisions.get(point.budget):
            score = replace(score, turned_right=revision.turned_right, turned_wrong=revision.turned_wrong)
        scores.append(score)
    return scores
