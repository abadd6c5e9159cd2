"""The sentences that go with a cost: what it rests on, or why it is not known."""

import numpy as np

from thinkledger.evidence.rates import Rates
from thinkledger.evidence.workloads import Workload
from thinkledger.schema.catalog_records import LatencyProfile
from thinkledger.schema.limits import Axis
from thinkledger.schema.vocabulary import STANDARD

AS_OBSERVED = "are those that were observed"
PROMPTS_LEFT_OUT = "Prompt tokens are not known, and are left out."


def observed_words(rates: Rates, currency: Axis) -> str:
    """The sentence to print beside observed dollars or seconds."""
    if currency == "usd" and rates.is_app:
        return "Dollars are the sum of the app's calls, each as it was billed or priced during the sweep."
    if currency == "usd":
        return f"Dollars {AS_OBSERVED}.{_tier_words(rates)}"
    if not rates.seen_concurrency:
        return f"Seconds {AS_OBSERVED}, at a concurrency that is not known."
    in_flight = " or ".join(map(str, rates.seen_concurrency))
    return f"Seconds {AS_OBSERVED}, at a concurrency of up to {in_flight}."


def cost_assumption(rates: Rates, currency: Axis) -> str | None:
    """The sentence to print beside figures in `currency`; None where there can be no such figures."""
    if currency == "flops":
        size = rates.active_parameters_billion
        rule = f"FLOPs are 2 × {size or 0:g} billion parameters × tokens, attention aside"
        dense = "" if rates.model.active_parameters_billion else ", if the model is no mixture of experts"
        return f"{rule}{dense}." if size else None
    if currency == "seconds":
        return f"Seconds follow the speed {_profile_words(rates.latency)}." if rates.latency else None
    if rates.price is None or rates.usd(Workload(0)) is None:
        return None
    price, dated = rates.price, f"({rates.price.source_id}, {rates.price.as_of})"
    if rates.by_the_hour:
        profile = (
            _profile_words(rates.latency)
            if rates.latency and not rates.was_timed
            else "that the sweep itself reached"
        )
        return f"Dollars are ${price.usd_per_gpu_hour:g} a GPU hour {dated}, at the speed {profile}."
    reading = price.usd_per_million_input_tokens
    inputs = "input is not priced" if reading is None else f"${reading:g} per million input tokens"
    outputs = f"${price.usd_per_million_output_tokens:g} per million output tokens"
    if (cached := price.usd_per_million_cached_tokens) is not None:
        inputs += f", or ${cached:g} where they were seen to be cached"
    if rates.attempts and price.long_prompt_tokens:
        inputs += f"; prompts of over {price.long_prompt_tokens:,} tokens are at their own rates"
    if price.usd_per_1k_requests:
        inputs += f"; ${price.usd_per_1k_requests:g} per 1,000 requests"
    has_observed = rates.attempts and "usd" in (rates.attempts.rows.dtype.names or ())
    subject = "Dollars that were not observed" if has_observed else "Dollars"
    return f"{subject} are {outputs}; {inputs} {dated}.{_tier_words(rates)}"


def _tier_words(rates: Rates) -> str:
    if rates.tier is None:
        return ""
    words = f" They are for the {rates.tier} tier"
    if rates.tier != rates.served_tier:
        return f"{words}, although the run was measured on the {rates.served_tier} tier."
    if rates.tier != STANDARD:
        return f"{words}, at {rates.tier_multiple(rates.tier):g} times the standard price."
    return f"{words}."


def cost_remedy(rates: Rates, currency: Axis) -> str:
    """Why there are no figures in `currency`, and the command that would give them."""
    name = rates.model.name
    if currency == "flops":
        flags = f"--model '{name}' --set parameters_billion=N"
        return f"The size of {name} is not known. Give it with `thinkledger add {flags}`."
    if currency == "usd" and rates.has_several_models:
        return (
            f"The app that was run with {name} called a model that had no price. `thinkledger attempts`"
            " shows its calls. Price each model with `thinkledger prices`, and sweep again with --fresh."
        )
    if gaps := _blank_costs(rates, currency):
        return gaps
    if currency == "usd" and not rates.by_the_hour:
        flags = f"--model '{name}' --input-price USD --output-price USD"
        return f"{name} has no price. Set one, per million tokens: `thinkledger prices {flags}`."
    return (
        f"{name} has no latency profile. Measure one with `thinkledger profile-latency --model '{name}'`,"
        " or `thinkledger alias` the name under which you did."
    )


def _blank_costs(rates: Rates, currency: Axis) -> str | None:
    """A message if the run has blank costs in `currency`, else None.

    A log's blank costs are often those of crashes and time-outs, so the others' mean cannot stand in.
    """
    attempts = rates.load_attempts and rates.load_attempts()
    if not attempts or currency not in (attempts.rows.dtype.names or ()):
        return None
    if not (blank := np.isnan(attempts.rows[currency]).sum()):
        return None
    return (
        f"The {'dollars' if currency == 'usd' else currency} of run {attempts.run.name} are blank for"
        f" {blank:,} of {len(attempts.rows):,} attempts. Fill them in, withdraw the run with"
        " `retract --run`, and ingest the file again."
    )


def _profile_words(profile: LatencyProfile) -> str:
    return (
        f"measured at concurrency {profile.concurrency}: {profile.seconds_per_output_token:.3g} s a token"
        f" (engine: {profile.engine}; hardware: {profile.hardware})"
    )
