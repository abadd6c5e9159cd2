"""A run's scores for k samples a query, under each selection rule, and its `C_samp` points."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.fitting.intervals import Estimate, mean_score
from thinkledger.fitting.sampling.coverage import pass_at_k
from thinkledger.fitting.sampling.rewards import best_of_k, vote_weights, weighted_vote_at_k, weighting_for
from thinkledger.fitting.sampling.votes import majority_at_k
from thinkledger.schema.arrays import Bools, Floats, Ints
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.method_table import limits_thinking
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.policy_records import Ranker, Weighting
from thinkledger.schema.run_records import Run
from thinkledger.schema.vocabulary import MEASURED, NATURAL, Budget

Selection = Literal["verifier", "vote", "rerank", "weighted-vote"]
METRICS: dict[str, str] = {
    "verifier": "pass@k",
    "vote": "majority",
    "rerank": "best-of-n",
    "weighted-vote": "weighted-vote",
}
NO_VOTES = Notice(
    "left-out",
    "No vote can be counted: that takes attempts that are right or wrong, with answers that decide which.",
)
_MOST_BUDGETS_WITH_POINTS = 4


@dataclass(frozen=True)
class Samples:
    """A run's samples at one budget. A run that stores only counts has no `outcomes`, and gives
    only pass@k.
    """

    budget: Budget | None
    outcomes: Outcomes | None
    n_samples: Ints
    """(problems,), as is `n_correct`."""
    n_correct: Ints
    selections: tuple[Selection, ...]
    ranked_by: Ranker | None = None
    """What ranks samples for best-of-N and the weighted vote: rewards if all answers have one, else
    confidence.
    """

    @property
    def ranks(self) -> Floats:
        """(problems, samples): the rewards or confidences that `ranked_by` names. NaN where there is no
        answer.
        """
        if self.outcomes is None or self.ranked_by is None:
            return np.empty((0, 0))
        return np.where(_answered(self.outcomes), getattr(self.outcomes, self.ranked_by), np.nan)

    @property
    def weighting(self) -> Weighting:
        return weighting_for(self.ranks, self.ranked_by or "reward")

    @property
    def attempted(self) -> Bools:
        return self.n_samples > 0

    @property
    def largest_k(self) -> int:
        """The fewest samples that any attempted problem has, or 0 if none was attempted."""
        return int(self.n_samples[self.attempted].min()) if self.attempted.any() else 0

    @cached_property
    def sample_use(self) -> dict[str, float]:
        return _sample_use(self.outcomes)

    def scores(self, selection: str, ks: Sequence[int]) -> Floats:
        """(problems, ks) scores from 0 to 1, for k up to `largest_k`. NaN for a problem that was not
        attempted.
        """
        outcomes = self.outcomes
        if list(ks) == [1] and outcomes is not None:
            return outcomes.shares[:, None]
        if list(ks) == [1]:
            return (self.n_correct / np.where(self.attempted, self.n_samples, np.nan))[:, None]
        if selection == "verifier" or outcomes is None:
            return pass_at_k(self.n_samples, self.n_correct, ks)
        ranks = outcomes.reward if selection == "vote" else self.ranks
        if selection == "weighted-vote":
            ranks = vote_weights(ranks, self.weighting)
        shares = np.full((len(self.n_samples), len(ks)), np.nan)
        for problem in np.flatnonzero(self.attempted):
            own = (problem, outcomes.present[problem])
            if selection == "vote":
                shares[problem] = majority_at_k(outcomes.vote[own], ks)
            elif selection == "rerank":
                shares[problem] = best_of_k(np.fmax(ranks[own], -np.inf), outcomes.score[own], ks)
            else:
                shares[problem] = weighted_vote_at_k(outcomes.vote[own], ranks[own], ks)
        return shares


def samples_at(attempts: RunAttempts, budget: Budget) -> Samples:
    if not attempts.rows.size:
        counts = [(problem.n_samples or 0, problem.n_correct or 0) for problem in attempts.problems]
        n_samples, n_correct = np.array(counts, dtype=np.int64).reshape(-1, 2).T
        return Samples(attempts.run.settings.get("budget"), None, n_samples, n_correct, ("verifier",))
    outcomes = attempts.at(budget)
    answered = _answered(outcomes)
    complete = (name for name in get_args(Ranker) if not np.isnan(getattr(outcomes, name)[answered]).any())
    ranked_by = next(complete, None) if answered.any() else None
    possible: dict[Selection, bool] = {
        "verifier": attempts.is_right_or_wrong,
        "vote": attempts.has_votes,
        "rerank": bool(ranked_by),
        "weighted-vote": bool(ranked_by) and attempts.has_votes,
    }
    selections = tuple(selection for selection in possible if possible[selection])
    return Samples(budget, outcomes, outcomes.n_samples, outcomes.correct.sum(axis=1), selections, ranked_by)


def require_right_or_wrong(attempts: RunAttempts, what: str) -> None:
    if not attempts.is_right_or_wrong:
        raise ThinkledgerError(
            f"Run {attempts.run.name!r} has scores between 0 and 1, and {what} need attempts that are"
            " right or wrong. Regrade it with a scorer that says which."
        )


def doublings(largest: int) -> tuple[int, ...]:
    """1, 2, 4 and so on, ending in `largest` itself."""
    return tuple(sorted({2**power for power in range(largest.bit_length())} | {largest})) if largest else ()


def sampling_points(attempts: RunAttempts) -> list[Point]:
    """The run's `C_samp` points, without id and series.

    They are made at every budget if the run has few, and otherwise only at its `full_budget`.
    """
    few = 0 < len(attempts.budgets) <= _MOST_BUDGETS_WITH_POINTS
    points = []
    for budget in attempts.budgets if few else (attempts.full_budget,):
        samples = samples_at(attempts, budget)
        # One sample a problem is already a point of the token curve, unless the run has only counts.
        if samples.largest_k < (2 if samples.outcomes else 1):
            continue
        ks = doublings(samples.largest_k)
        for selection in samples.selections:
            scores = samples.scores(selection, ks).T
            points += [
                sampled_point(attempts, samples, selection, *pair) for pair in zip(ks, scores, strict=True)
            ]
    return points


def problem_scores(attempts: RunAttempts, points: Sequence[Point]) -> Floats:
    """(problems, points) scores from 0 to 1 behind a series of `sampling_points`. NaN for an
    absent problem.
    """
    first = points[0]
    samples = samples_at(attempts, first.budget or first.budget_label or NATURAL)
    return samples.scores(first.selection or "verifier", [point.samples or 1 for point in points])


def _answered(outcomes: Outcomes) -> Bools:
    return outcomes.present & ~outcomes.has_status("no-answer") & ~outcomes.has_status("refused")


def sampled_point(
    attempts: RunAttempts, samples: Samples, selection: str, k: int, shares: Floats, seed: int = 0
) -> Point:
    return run_point(
        attempts.run,
        samples.budget,
        mean_score(shares, seed, attempts.groups),
        metric=METRICS.get(selection, "accuracy"),
        mechanism="M2",
        proxy="C_samp",
        proxy_value=k,
        n_problems=int(samples.attempted.sum()),
        selection=selection,
        **_times(samples.sample_use, k),
    )


def run_point(run: Run, budget: Budget | None, score: Estimate, **conditions: Any) -> Point:
    """A measured point of this run, without id and series. `conditions` are the point's other fields."""
    return Point(
        source_id=run.name,
        source_type=MEASURED,
        access_date=date.fromisoformat(run.created_at[:10]),
        extraction_method=run.origin,
        exact_location=run.name,
        grade="A1",
        uncertainty=0,
        run_id=run.id,
        model=run.model,
        benchmark=run.benchmark,
        style=run.style,
        method=run.method,
        budget_scope="thinking" if limits_thinking(run.method) and isinstance(budget, int) else None,
        budget=budget if isinstance(budget, int) else None,
        budget_label=budget if isinstance(budget, str) else None,
        score=score.value,
        standard_error=score.standard_error,
        score_low=score.low,
        score_high=score.high,
        **conditions,
    )


def query_use(outcomes: Outcomes | None, k: int) -> dict[str, Any]:
    """A point's fields for what a query of k samples uses. `outcomes` is None for a run that has
    only counts.
    """
    return _times(_sample_use(outcomes), k)


def _sample_use(outcomes: Outcomes | None) -> dict[str, float]:
    names = ("tokens", "prompt_tokens", "spliced_tokens", "cached_tokens", "usd", "steps", "seconds")
    means = {name: outcomes.mean(outcomes.filled(name)) for name in names} if outcomes else {}
    return {name: mean for name, mean in means.items() if mean is not None}


def _times(use: dict[str, float], k: int) -> dict[str, Any]:
    # The seconds of several samples depend on how many run at once.
    return {"samples": k} | {
        f"mean_{name}": k * mean for name, mean in use.items() if k == 1 or name != "seconds"
    }
