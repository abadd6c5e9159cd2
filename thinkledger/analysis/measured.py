"""From a run's attempts to its measured points."""

from collections.abc import Iterable
from datetime import date

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.outcomes import load_outcomes
from thinkledger.ledger.points import replace_summary
from thinkledger.ledger.runs import list_runs
from thinkledger.schema.outcomes import Outcomes, RunAttempts
from thinkledger.schema.points import Point
from thinkledger.schema.vocabulary import LABEL_ORDER, MEASURED


def refresh_summaries(ledger: Ledger, run_ids: Iterable[int] | None = None) -> None:
    """Store measured points for the runs, of `run_ids` or of all, whose attempts have changed."""
    wanted = None if run_ids is None else set(run_ids)
    for run in list_runs(ledger):
        if run.revision != run.summarised_revision and (wanted is None or run.id in wanted):
            attempts = load_outcomes(ledger, run.id)
            replace_summary(ledger, attempts.run, summarise(ledger, attempts))


def summarise(ledger: Ledger, attempts: RunAttempts) -> list[Point]:
    """A run's measured points, with their ids and series."""
    points = [_budget_point(attempts, attempts.at(budget)) for budget in attempts.budgets]
    return [point.replace(id=point.fingerprint(), series=point.series_id) for point in points]


def _budget_point(attempts: RunAttempts, outcomes: Outcomes) -> Point:
    run, budget = attempts.run, outcomes.budget
    return Point(
        source_id=run.name,
        source_type=MEASURED,
        access_date=date.fromisoformat(run.created_at[:10]),
        model=run.model,
        benchmark=run.benchmark,
        mechanism="M3" if isinstance(budget, int) else "M1",
        proxy="C_tok",
        proxy_value=budget if isinstance(budget, int) else None,
        score=_percent(outcomes.mean(outcomes.correct)),
        uncertainty=0,
        extraction_method=run.origin,
        exact_location=run.name,
        grade="A1",
        budget_label=budget if isinstance(budget, str) else None,
        budget_order=LABEL_ORDER.get(budget) if isinstance(budget, str) else None,
        n_problems=int((outcomes.n_samples > 0).sum()),
        averaged_over=int(outcomes.n_samples.max()),
        style=run.style,
        method=run.method,
        selection="single",
        samples=1,
        budget=budget if isinstance(budget, int) else None,
        token_basis="cap",
        mean_tokens=outcomes.mean(outcomes.tokens),
        mean_prompt_tokens=outcomes.mean(outcomes.prompt_tokens),
        mean_spliced_tokens=outcomes.mean(outcomes.spliced_tokens),
        truncated_percent=_percent(outcomes.mean(outcomes.truncated)),
        no_answer_percent=_percent(outcomes.mean(outcomes.has_status("no-answer"))),
        over_budget_percent=_percent(outcomes.mean(outcomes.over_budget)),
        run_id=run.id,
    )


def _percent(share: float | None) -> float:
    return round(100 * (share or 0), 10)
