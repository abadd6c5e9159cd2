"""Settled votes as options: tuned on the run for each level of cost, and entered at their held-out scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from thinkledger.analysis.allocation.policies import tuned_votes
from thinkledger.analysis.deployment.options import Option, option_of
from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_samples import Samples, sampled_point
from thinkledger.fitting.allocation.tuning import TunedVote
from thinkledger.fitting.allocation.voting import Spending
from thinkledger.schema.arrays import Floats

_USED = ("prompt_tokens", "spliced_tokens", "cached_tokens", "usd", "steps")


def settled_options(
    attempts: RunAttempts, samples: Samples, rates: Rates, deadline_seconds: float | None, seed: int
) -> Iterator[tuple[Option, Floats, Spending]]:
    """The settled-vote options, each with its (problems,) held-out scores from 0 to 1, and its spending.

    The costs are those of the very setting that would be deployed.
    """
    if (outcomes := samples.outcomes) is None:
        return
    for vote in tuned_votes(attempts, samples, seed):
        shares = np.full(len(samples.attempted), np.nan)
        shares[samples.attempted] = vote.held_out.share
        single = sampled_point(attempts, samples, "settled-vote", 1, shares, seed)
        mean_samples, most = float(vote.own.samples.mean()), vote.most_samples
        used = {f"mean_{name}": _used(outcomes, vote, getattr(outcomes, name)) for name in _USED}
        used["mean_tokens"] = single.mean_tokens and float(vote.own.tokens.mean())
        if rates.attempts:
            used["mean_usd"] = _used(outcomes, vote, rates.attempt_usd(outcomes))
        whole = single.model_copy(update=used | {"proxy_value": mean_samples})
        # The samples are drawn one after another, so the deadline must leave room for all of them.
        one = option_of(single, rates, deadline_seconds and deadline_seconds / most, outcomes)
        lengths = whole.mean_tokens / single.mean_tokens if whole.mean_tokens and single.mean_tokens else None
        option = replace(
            option_of(whole, rates, None),
            k=most,
            stop_confidence=vote.confidence,
            mean_samples=mean_samples,
            seconds=one.seconds and one.seconds * (lengths or mean_samples),
            on_time_seconds=one.on_time_seconds and one.on_time_seconds * most,
            deadline_chance=one.deadline_chance,
            observed=one.observed,
        )
        yield option, shares, vote.own


def _used(outcomes: Outcomes, vote: TunedVote, each: Floats) -> float | None:
    mean = float((outcomes.per_problem(each)[outcomes.n_samples > 0] * vote.own.samples).mean())
    return None if np.isnan(mean) else mean
