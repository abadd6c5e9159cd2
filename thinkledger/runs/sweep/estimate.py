"""`--dry-run`: what would be generated, and what it can cost. It makes every check of a real run."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from thinkledger.evidence.cost_words import cost_remedy
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.workloads import Workload
from thinkledger.ledger.connection import Ledger
from thinkledger.runs.methods.job import Ceiling, Job
from thinkledger.runs.spending import rate_notices
from thinkledger.runs.sweep.asking import jobs_of
from thinkledger.runs.sweep.expected_spending import (
    Expectation,
    add_up,
    expected_spending,
    smallest_difference,
)
from thinkledger.runs.sweep.planning import plan_study
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.server_check import pick_attempts, repetition_of
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.runs.sweep.study import ModelPlan, Study
from thinkledger.runs.sweep.sweep_results import PlannedRun, SweepEstimate
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent

Amount = TypeVar("Amount", int, float)


class Planned(NamedTuple):
    run: PlannedRun
    tokens: Expectation | None
    usd: Expectation | None
    attempts: RunAttempts | None
    checked_attempts: int
    check_max_usd: float | None


def estimate_sweeps(
    ledger: Ledger, sweeps: Sequence[Sweep], *, fresh: bool = False, progress: Progress = silent
) -> SweepEstimate:
    planned: list[Planned] = []
    with plan_study(ledger, sweeps, max_usd=None, fresh=fresh, progress=progress, dry_run=True) as study:
        warnings = list(study.notices)
        for model in study.models:
            planned += [_plan(study, model, plan) for plan in model.runs]
            warnings += rate_notices(model.rates)
    runs = [one.run for one in planned]
    if any(sweep.app.is_given for sweep in sweeps):
        warnings.append(Notice("unknown-cost", "Nothing bounds what an app can spend, except --max-usd."))
    elif any(run.max_decoded_tokens is None for run in runs):
        warnings.append(
            Notice("unknown-cost", "Nothing bounds the length of a reply. Pass --output-cap TOKENS.")
        )
    if unpriced := [run.model for run in runs if run.max_usd is None and run.max_decoded_tokens is not None]:
        book = RateBook(ledger)
        warnings += [Notice("unknown-cost", cost_remedy(book.of(model), "usd")) for model in unpriced]
    if any(sweep.scoring.judge_model for sweep in sweeps):
        warnings.append(
            Notice("unknown-cost", "The judge's cost is in none of these figures. --max-usd covers it.")
        )
    expected: dict[str, Any] = {}
    for unit in ("tokens", "usd"):
        total = add_up([getattr(one, unit) for one in planned])
        expected |= zip((f"expected_{unit}{end}" for end in ("", "_low", "_high")), total or (), strict=False)
    fewest = min((dataset.problems for model in study.models for _, dataset in model.sweeps), key=len)
    return SweepEstimate(
        runs,
        sum(run.new_attempts for run in runs),
        _total(run.max_decoded_tokens for run in runs),
        _total(run.max_prompt_tokens for run in runs),
        _total(run.max_usd for run in runs),
        list(dict.fromkeys(warnings)),
        **expected,
        smallest_difference=smallest_difference([one.attempts for one in planned if one.attempts], fewest),
        notes=study.notes,
        checked_attempts=sum(one.checked_attempts for one in planned),
        check_max_usd=_total(one.check_max_usd for one in planned),
    )


def _plan(study: Study, model: ModelPlan, plan: RunPlan) -> Planned:
    study.engine_of(model)
    run, rates, n_lacking = plan.run, model.rates, plan.n_lacking
    jobs = (job for problem in plan.problems.values() for job in jobs_of(plan, problem, plan.budgets))
    decoded, sent = _total_ceiling(plan, jobs)
    attempts = load_outcomes(study.ledger, plan.source_id) if plan.source_id else None
    if attempts and rates.by_the_hour:
        rates = RateBook(study.ledger).of(run.model, plan.source_id)
    most_usd = rates.usd(Workload(decoded, sent, n_lacking)) if n_lacking else 0.0
    tokens, usd = expected_spending(plan, attempts, rates) if attempts else (None, None)
    tokens, usd = tokens and tokens.at_most(decoded), usd and usd.at_most(most_usd)
    planned = PlannedRun(
        name=run.name,
        model=run.model,
        benchmark=run.benchmark,
        method=run.method,
        style=run.style,
        attempts=plan.n_wanted,
        new_attempts=n_lacking,
        max_decoded_tokens=decoded,
        max_prompt_tokens=None if model.app.is_given else sent,
        max_usd=most_usd,
        expected_tokens=tokens.value if tokens else None,
        expected_usd=usd.value if usd else None,
    )
    checked = pick_attempts(study, model, plan)
    check_usd: float | None = 0.0
    if checked and model.app.is_given:
        check_usd = None
    elif checked:
        again, repeated = repetition_of(study, model, plan, checked)
        check_usd = _total(rates.usd(Workload(*again.ceiling(job))) for job in repeated)
    return Planned(planned, tokens, usd, attempts, len(checked), check_usd)


def _total_ceiling(plan: RunPlan, jobs: Iterable[Job]) -> Ceiling:
    ceilings = [plan.ceiling(job) for job in jobs]
    return Ceiling(_total(one.decoded_tokens for one in ceilings), sum(one.sent_tokens for one in ceilings))


def _total(amounts: Iterable[Amount | None]) -> Amount | None:
    known = list(amounts)
    return None if None in known else sum(amount for amount in known if amount is not None)
