"""What options' costs rest on, and warnings where they are in doubt or unknown."""

from collections.abc import Sequence

from thinkledger.analysis.deployment.options import Candidate
from thinkledger.evidence.cost_warnings import price_warnings, unknown_prompts
from thinkledger.evidence.cost_words import PROMPTS_LEFT_OUT, cost_assumption, cost_remedy, observed_words
from thinkledger.schema.limits import COSTS, Axis
from thinkledger.schema.notices import Notice
from thinkledger.schema.wording import some_names


def axis_assumptions(members: Sequence[Candidate], axis: Axis) -> list[str]:
    """What the members' figures on `axis` rest on, one sentence for each model."""
    if COSTS[axis].is_counted:
        return []
    sentences = []
    for one in members:
        if one.option.cost(axis) is None:
            continue
        if axis in one.option.observed:
            sentences.append(observed_words(one.rates, axis))
        elif words := cost_assumption(one.rates, axis):
            if one.option.omits_prompt:
                words += f" {PROMPTS_LEFT_OUT}"
            sentences.append(f"{one.option.model}: {words}")
    return list(dict.fromkeys(sentences))


def price_warnings_of(members: Sequence[Candidate]) -> list[Notice]:
    """Warnings about the prices behind the members' dollars. They must be all measured or all published."""
    priced = [
        one for one in members if one.option.usd_per_1k is not None and "usd" not in one.option.observed
    ]
    rates = {(one.option.model, one.option.source): one.rates for one in priced}
    published = any(one.option.evidence == "published" for one in priced)
    without_prompts = {
        one.measurement.attempts.run.name: one.rates
        for one in priced
        if one.measurement and one.option.omits_prompt
    }
    return [*price_warnings(rates.values(), published=published), *unknown_prompts(without_prompts)]


def unknown_cost(members: Sequence[Candidate], axis: Axis, fate: str = "Left out") -> list[Notice]:
    """Says which options have no figure on `axis`, and so cannot be placed on it."""
    lacking = [one for one in members if one.option.cost(axis) is None]
    if not lacking:
        return []
    models = list(dict.fromkeys(one.option.model for one in lacking))
    rates = lacking[0].rates
    observed = {one.option.source for one in members if axis in one.option.observed}
    if all(
        one.option.source in observed and one.measurement and one.measurement.attempts.derived_caps
        for one in lacking
    ):
        remedy = "What an attempt would have taken at a replayed cap was not observed."
    elif COSTS[axis].is_counted and axis != "tokens":
        remedy = f"Their attempts have no {COSTS[axis].needs}."
    elif axis == "tokens" or cost_assumption(rates, axis):
        thinking = ""
        if any(isinstance(one.option.budget, int) for one in lacking):
            thinking = ", and a budget on thinking alone is none"
        remedy = (
            f"Their token counts are not known{thinking}; ingest them with a tokens or mean_tokens column."
        )
    else:
        remedy = cost_remedy(rates, axis)
    count = f"{len(lacking):,} of {len(members):,} options"
    return [
        Notice(
            "unknown-cost",
            f"{fate} for lack of a figure in {axis}: {count} ({some_names(models)}). {remedy}",
            axis,
        )
    ]
