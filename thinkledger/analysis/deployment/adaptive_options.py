"""Settled votes as options: tuned on the run for each level of cost, and entered at their held-out scores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from thinkledger.analysis.allocation.policies import tuned_votes
from thinkledger.analysis.deployment.options import (
    Axis,
    Candidate,
    Option,
    attempt_costs,
    option_of,
    with_deadline,
)
from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_samples import Samples, sampled_point
from thinkledger.schema.arrays import Floats
from thinkledger.schema.limits import COSTS


def settled_options(
    attempts: RunAttempts, samples: Samples, rates: Rates, deadline_seconds: float | None, seed: int
) -> Iterator[tuple[Option, Floats, Floats]]:
    """The settled-vote options, each with its (problems,) held-out scores from 0 to 1, and its `draws`.

    The costs are those of the very setting that would be deployed.
    """
    if (outcomes := samples.outcomes) is None:
        return
    for vote, draws in tuned_votes(attempts, samples, seed):
        shares = np.full(len(samples.attempted), np.nan)
        shares[samples.attempted] = vote.held_out.share
        point = sampled_point(attempts, samples, "settled-vote", 1, shares, seed)
        single = option_of(point, rates, None, outcomes)
        costs: dict[str, Any] = {
            COSTS[axis].field: _drawn_cost(Candidate(single, rates), outcomes, draws, axis) for axis in COSTS
        }
        mean_samples = float(vote.own.samples.mean())
        option = replace(
            single,
            k=vote.most_samples,
            stop_confidence=vote.confidence,
            mean_samples=mean_samples,
            mean_reward_calls=single.mean_reward_calls and single.mean_reward_calls * mean_samples,
            **costs,
        )
        yield with_deadline(option, rates, outcomes, deadline_seconds), shares, draws


def _drawn_cost(single: Candidate, outcomes: Outcomes, draws: Floats, axis: Axis) -> float | None:
    """The mean cost of the samples that a vote draws, where `single` is the option of one sample."""
    if not (cost := single.option.cost(axis)):
        return cost
    each = attempt_costs(single, outcomes, axis)
    drawn = outcomes.total_per_problem(each * draws)[outcomes.n_samples > 0].mean()
    return cost * float(drawn) / (outcomes.mean(each) or 1)
