"""What more samples buy one run at one budget: the `sampling` command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.run_samples import (
    NO_VOTES,
    Samples,
    doublings,
    query_use,
    require_right_or_wrong,
    samples_at,
)
from thinkledger.fitting.intervals import Estimate, mean_score
from thinkledger.fitting.sampling.coverage import one_rate_coverage
from thinkledger.fitting.sampling.forecast import forecast_pass_at_k
from thinkledger.schema.arrays import Ints
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.policy_records import Ranker
from thinkledger.schema.vocabulary import Budget, counted_budget

BACK_TESTED_REACH = 10
"""Forecasts have been checked out to this many times the samples at hand."""


@dataclass(frozen=True)
class SamplingRow:
    """Scores for k samples a query, each with its 95% interval. Only pass@k is ever forecast."""

    k: int
    forecast: bool
    pass_at_k: float
    pass_at_k_low: float
    pass_at_k_high: float
    one_rate_pass_at_k: float
    """The synthesis paper's 1 − (1 − p)^k, which takes all problems to be equally hard."""
    mean_tokens: float | None
    majority: float | None = None
    majority_low: float | None = None
    majority_high: float | None = None
    best_of_n: float | None = None
    best_of_n_low: float | None = None
    best_of_n_high: float | None = None
    weighted_vote: float | None = None
    weighted_vote_low: float | None = None
    weighted_vote_high: float | None = None


@dataclass(frozen=True)
class SamplingCurve:
    run: str
    model: str
    benchmark: str
    budget: Budget | None
    """The budget of the samples. None for a run that stores only counts and states no budget."""
    n_problems: int
    n_samples: int
    """The fewest samples that any attempted problem has."""
    rows: Sequence[SamplingRow]
    warnings: Sequence[Notice]
    ranked_by: Ranker | None = None
    """What ranks the samples for best-of-N and the weighted vote."""


def sampling_curve_of(
    attempts: RunAttempts, *, k: Sequence[int] = (), budget: Budget | None = None, seed: int = 0
) -> SamplingCurve:
    """The run's scores for each k. By default they are at its full budget, and k doubles up to eight times
    the samples at hand.
    """
    require_right_or_wrong(attempts, "pass@k and votes")
    samples = _samples(attempts, budget)
    at_hand = samples.largest_k
    beyond = [one for one in doublings(16 * at_hand) if 1 < at_hand < one <= 8 * at_hand]
    ks = list(k) or [*doublings(at_hand), *beyond]
    rows = _measured_rows(samples, [one for one in ks if one <= at_hand], attempts.groups, seed)
    if further := [one for one in ks if one > at_hand]:
        rows += _forecast_rows(samples, further, attempts.groups, seed)
    run = attempts.run
    return SamplingCurve(
        run=run.name,
        model=run.model,
        benchmark=run.benchmark,
        budget=samples.budget,
        n_problems=int(samples.attempted.sum()),
        n_samples=at_hand,
        rows=sorted(rows, key=lambda row: ks.index(row.k)),
        warnings=list(_warnings(attempts, samples, max(ks))),
        ranked_by=samples.ranked_by,
    )


def _samples(attempts: RunAttempts, budget: Budget | None) -> Samples:
    name = attempts.run.name
    if isinstance(budget, str):
        budget = {str(one).casefold(): one for one in attempts.budgets}.get(budget.casefold(), budget)
    elif budget is not None:
        budget = {counted_budget(one): one for one in attempts.budgets}.get(budget, budget)
    samples = samples_at(attempts, attempts.full_budget if budget is None else budget)
    if budget is None and not samples.largest_k:
        raise ThinkledgerError(f"Run {name!r} has no attempts yet. Run its sweep again to make them.")
    if budget not in (None, samples.budget):
        raise ThinkledgerError(f"Run {name!r} holds only counts, of one budget. Leave out --budget.")
    if not samples.largest_k:
        known = ", ".join(map(str, attempts.coarse_budgets(20)))
        raise ThinkledgerError(
            f"Run {name!r} has no attempts at the budget {budget!r}. Choose from: {known}."
        )
    return samples


def _measured_rows(samples: Samples, ks: Sequence[int], groups: Ints | None, seed: int) -> list[SamplingRow]:
    if not ks:
        return []
    scores = {selection: samples.scores(selection, ks) for selection in samples.selections}
    rows = []
    for column, k in enumerate(ks):
        at_k = {rule: mean_score(shares[:, column], seed, groups) for rule, shares in scores.items()}
        row = _row(samples, k, at_k["verifier"])
        if vote := at_k.get("vote"):
            row = replace(row, majority=vote.value, majority_low=vote.low, majority_high=vote.high)
        if best := at_k.get("rerank"):
            row = replace(row, best_of_n=best.value, best_of_n_low=best.low, best_of_n_high=best.high)
        if vote := at_k.get("weighted-vote"):
            row = replace(
                row, weighted_vote=vote.value, weighted_vote_low=vote.low, weighted_vote_high=vote.high
            )
        rows.append(row)
    return rows


def _forecast_rows(samples: Samples, ks: Sequence[int], groups: Ints | None, seed: int) -> list[SamplingRow]:
    """Rows of forecast pass@k. The forecast assumes independent problems, so its interval is widened by the
    factor by which grouping widens that of the last measured pass@k.
    """
    n_samples, n_correct = samples.n_samples[samples.attempted], samples.n_correct[samples.attempted]
    last = samples.scores("verifier", [samples.largest_k])[:, 0]
    grouped, alone = mean_score(last, seed, groups), mean_score(last, seed)
    widening = max((grouped.high - grouped.low) / (alone.high - alone.low), 1)
    rows = []
    for k, forecast in zip(ks, forecast_pass_at_k(n_samples, n_correct, ks, seed), strict=True):
        low = max(forecast.value - widening * (forecast.value - forecast.low), 0)
        high = min(forecast.value + widening * (forecast.high - forecast.value), 100)
        rows.append(_row(samples, k, Estimate(forecast.value, low, high, widening * forecast.standard_error)))
    return rows


def _row(samples: Samples, k: int, coverage: Estimate) -> SamplingRow:
    mean_rate = float(np.nanmean(samples.scores("verifier", [1])))
    return SamplingRow(
        k=k,
        forecast=k > samples.largest_k,
        pass_at_k=coverage.value,
        pass_at_k_low=coverage.low,
        pass_at_k_high=coverage.high,
        one_rate_pass_at_k=100 * one_rate_coverage(mean_rate, k),
        mean_tokens=query_use(samples.outcomes, k).get("mean_tokens"),
    )


def _warnings(attempts: RunAttempts, samples: Samples, largest_k: int) -> Iterator[Notice]:
    at_hand = samples.largest_k
    if at_hand == 1:
        yield Notice("few-samples", "A problem has only one sample. Sweep with --samples for more.")
    if largest_k > 1:
        yield Notice(
            "needs-verifier",
            "pass@k counts a problem as solved if any sample is right. Deploying it takes a verifier.",
        )
    if largest_k > at_hand:
        message = f"Past k = {at_hand}, the samples at hand, pass@k is a forecast and the rest is not known."
        yield Notice("extrapolation", message)
    if largest_k > at_hand and (largest_k > BACK_TESTED_REACH * at_hand or at_hand < 8):
        yield Notice(
            "extrapolation",
            f"Forecasts were back-tested from 8 or more samples to {BACK_TESTED_REACH} times as many."
            f" This one goes from {at_hand} to {largest_k:,}, so it rests more on assumption than on data.",
        )
    if samples.n_samples.max() > at_hand:
        message = f"Problems have from {at_hand} to {samples.n_samples.max()} samples; each weighs the same."
        yield Notice("few-samples", message)
    if missing := int((~samples.attempted).sum()):
        message = f"{missing} of {len(attempts.problems)} problems have no attempt here, and are left out."
        yield Notice("left-out", message)
    if "vote" not in samples.selections:
        yield NO_VOTES
    yield from _warnings_about_attempts(attempts, samples)


def _warnings_about_attempts(attempts: RunAttempts, samples: Samples) -> Iterator[Notice]:
    outcomes = samples.outcomes
    if outcomes is None:
        return
    for name in get_args(Ranker):
        if (
            samples.ranked_by != "reward"
            and name != samples.ranked_by
            and not np.isnan(getattr(outcomes, name)[outcomes.present]).all()
        ):
            yield Notice("left-out", f"Some answers have no {name}, so best-of-N cannot go by it.")
    if "weighted-vote" in samples.selections and samples.weighting == "logit":
        message = f"The {samples.ranked_by} can be negative, so the weighted vote reads it as a logit"
        yield Notice("assumption", f"{message}: 1 / (1 + e^−{samples.ranked_by}).")
    if isinstance(samples.budget, int) and samples.budget not in attempts.budgets:
        yield Notice(
            "derived-budget",
            f"No row names the budget {samples.budget:,}. A longer attempt keeps its last earlier answer,"
            " or has none.",
        )
    if (outcomes.over_budget & outcomes.present).any():
        yield Notice("budget-not-enforced", "The engine ignored the budget on some of these attempts.")
