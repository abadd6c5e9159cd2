"""From a run's attempts to its measured points."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from thinkledger.evidence.cost_words import cost_assumption
from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_loading import load_outcomes, read_outcomes
from thinkledger.evidence.run_samples import problem_scores, query_use, run_point, sampling_points
from thinkledger.evidence.workloads import workload_of
from thinkledger.fitting.intervals import mean_score
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.point_store import replace_summary
from thinkledger.ledger.run_store import list_runs
from thinkledger.schema.arrays import Floats
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import Run
from thinkledger.schema.vocabulary import NATURAL, label_order


def refresh_summaries(ledger: Ledger, run_ids: Iterable[int] | None = None, *, keep: bool = False) -> None:
    """Store new measured points for each run whose attempts have changed. `run_ids` limits it to those runs.

    With `keep`, the attempts stay in memory, for a caller that is about to load them again.
    """
    wanted = None if run_ids is None else set(run_ids)
    stale = [run.id for run in list_runs(ledger) if run.revision != run.summarised_revision]
    if not (stale := [run_id for run_id in stale if wanted is None or run_id in wanted]):
        return
    book = RateBook(ledger)
    for run_id in stale:
        attempts = load_outcomes(ledger, run_id) if keep else read_outcomes(ledger, run_id)
        replace_summary(ledger, attempts.run, summarise(ledger, attempts, book))


def summarise(ledger: Ledger, attempts: RunAttempts, book: RateBook | None = None) -> list[Point]:
    """A run's measured points, with their ids and series: one for each budget, then those of its samples."""
    rates = (book or RateBook(ledger)).of(attempts.run.model)
    scored = (attempts.at(budget) for budget in attempts.budgets)
    points = [budget_point(attempts, outcomes) for outcomes in scored if outcomes.present.any()]
    return [_identified(with_flops(point, rates)) for point in (*points, *sampling_points(attempts))]


def problem_shares(attempts: RunAttempts, points: Sequence[Point]) -> Floats:
    """(problems, points) scores from 0 to 1 behind one measured series. NaN where a problem was not tried."""
    if points[0].proxy == "C_samp":
        return problem_scores(attempts, points)
    scored = (attempts.at(point.budget or point.budget_label or NATURAL) for point in points)
    return np.column_stack([outcomes.shares for outcomes in scored])


def budget_point(attempts: RunAttempts, outcomes: Outcomes) -> Point:
    """The point for one sample a query at this budget, which must have an attempt. The point has
    no id yet.
    """
    budget = outcomes.budget
    return run_point(
        attempts.run,
        budget,
        mean_score(outcomes.shares, groups=attempts.groups),
        mechanism="M3" if isinstance(budget, int) else "M1",
        proxy="C_tok",
        proxy_value=budget if isinstance(budget, int) else None,
        budget_order=label_order(budget) if isinstance(budget, str) else None,
        n_problems=int((outcomes.n_samples > 0).sum()),
        averaged_over=int(outcomes.n_samples.max()),
        selection="single",
        token_basis="cap",
        truncated_percent=_percent(outcomes.share_of_replies(outcomes.truncated)),
        no_answer_percent=_percent(outcomes.mean(outcomes.has_status("no-answer"))),
        over_budget_percent=_percent(outcomes.share_of_replies(outcomes.over_budget)),
        thought_percent=_thought_percent(attempts.run, outcomes),
        n_unscored=int(outcomes.unscored.sum()) or None,
        n_refused=int(outcomes.has_status("refused").sum()) or None,
        **query_use(outcomes, 1),
    )


def with_flops(point: Point, rates: Rates) -> Point:
    """A measured point with the FLOPs that follow from its model's size as it is known now."""
    if point.mean_tokens is None or not rates.active_parameters_billion:
        return point
    flops = rates.flops(replace(workload_of(point), flops=None))
    return point.model_copy(update={"mean_flops": flops, "notes": cost_assumption(rates, "flops")})


def _thought_percent(run: Run, outcomes: Outcomes) -> float | None:
    """The percentage of attempts in which the model thought, leaving refused ones out.

    None unless thinking tokens are known, from thinking markers or from a service's count.
    """
    thinking = outcomes.thinking_tokens[outcomes.present & ~outcomes.has_status("refused")]
    is_chat = "control" in run.settings
    if not (is_chat or run.settings.get("thinking_markers")) or not thinking.size or np.isnan(thinking).any():
        return None
    return _percent(float((thinking > 0).mean()))


def _identified(point: Point) -> Point:
    return point.model_copy(update={"id": point.fingerprint(), "series": point.series_id})


def _percent(share: float | None) -> float:
    return round(100 * (share or 0), 10)
