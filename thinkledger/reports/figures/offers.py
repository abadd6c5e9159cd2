"""Each option in words, as the card that the page shows for it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from thinkledger.analysis.deployment import deploying, reasons
from thinkledger.analysis.deployment.choosing import by_cost, cost_axis
from thinkledger.analysis.deployment.cost_caveats import price_warnings_of
from thinkledger.analysis.deployment.options import Axis, Candidate, Option
from thinkledger.analysis.deployment.query_costs import query_costs
from thinkledger.analysis.deployment.recommend import choice_warnings, expectation
from thinkledger.evidence.cost_words import cost_remedy
from thinkledger.fitting.selection.pareto import rising
from thinkledger.reports.figures.choice_figures import option_finding, option_label
from thinkledger.reports.figures.contents import Fact, Offer
from thinkledger.reports.figures.marks import setting_words, short_names
from thinkledger.reports.figures.model_stops import model_stop
from thinkledger.reports.figures.scope import Scope
from thinkledger.schema.amounts import figure
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import COSTS, LIMIT_NAMES
from thinkledger.schema.wording import counted

_MOST_IN_FULL = 300
"""With more options than this, only those that no cheaper one of their model beats get a full card."""
_MEANS = [axis for axis in LIMIT_NAMES if not COSTS[axis].is_deadline]
_MEASURE_WORDS = {
    "agreement": "Agreement with the recorded replies: ",
    "win rate": "Wins against the recorded replies: ",
}
_PROMPT_FIELDS = ("messages", "system", "instructions", "input", "prompt")


def offers_on(scope: Scope, benchmark: str, marked: int | None) -> list[Offer]:
    """A card for each option. `marked` is the index of the one that the report opens with."""
    members = scope.candidates(benchmark).members
    options = [one.option for one in members]
    axis, names, in_full = (
        cost_axis(options),
        short_names(one.model for one in options),
        _worth_a_full_card(options),
    )
    stop_of = cache(lambda model: model_stop(scope, benchmark, model))
    price_warnings = {
        run: tuple(price_warnings_of(own))
        for run, own in grouped(members, lambda one: (one.option.model, one.option.source)).items()
    }
    offers = []
    for index, (candidate, option) in enumerate(zip(members, options, strict=True)):
        is_full, stop = index in in_full or index == marked, stop_of(option.model)
        # The chance of meeting a deadline holds only for the one that the report was made with.
        timeless = replace(option, deadline_chance=None) if option.deadline_chance is not None else option
        offer = Offer(
            words=option.in_words(brief=True),
            name=names[option.model],
            setting=" · ".join(filter(None, (setting_words(option), *option.conditions))),
            against=option.setting,
            label=option_label(option, len(names) > 1),
            finding=option_finding(option, benchmark, axis),
            score=option.score,
            score_text=f"{option.score:.1f}%",
            low=expectation(option)[1],
            n_problems=option.n_problems,
            cost=reasons.costs_in_words(timeless) or "cost not known",
            facts=(
                *_expected(option),
                *(
                    _deployment(scope, candidate)
                    if is_full
                    else [Fact("Send", "The command on this page gives its request.")]
                ),
                Fact("Returns", stop.seen_from(option, axis)),
            ),
            query_costs=_query_costs(candidate, scope.seed) if is_full else {},
            stop=stop.callout,
            warnings=tuple(choice_warnings(candidate)),
            price_warnings=price_warnings[option.model, option.source],
        )
        offers.append(offer)
    return offers


def _worth_a_full_card(options: Sequence[Option]) -> set[int]:
    if len(options) <= _MOST_IN_FULL:
        return set(range(len(options)))
    scores = [one.ranking_score for one in options]
    orders = (grouped(by_cost(options, axis), lambda index: options[index].model) for axis in _MEANS)
    return {index for by_model in orders for own in by_model.values() for index in rising(own, scores)}


def _expected(option: Option) -> Iterator[Fact]:
    words = _MEASURE_WORDS.get(option.measure, "") + reasons.expect(option, *expectation(option))
    origin = [counted(option.n_problems, "problem")] if option.n_problems else []
    if option.evidence == "published" and option.source:
        origin.append(option.source)
    words += f". From {' in '.join(origin)}." if origin else "."
    if option.own_score is not None:
        words += " Other options had more."
    if option.missing_percent:
        words += (
            f" {figure(option.missing_percent)}% of its attempts have no score, and count against a promise."
        )
    yield Fact("Scored" if option.evidence == "published" else "Expect", words)


def _deployment(scope: Scope, candidate: Candidate) -> Iterator[Fact]:
    option, request = candidate.option, deploying.sample_request(candidate)
    if change := deploying.app_change(candidate):
        yield Fact("Change", change)
    elif request:
        shown = {
            name: value for name, value in request.items() if scope.with_text or name not in _PROMPT_FIELDS
        }
        fields = json.dumps(shown, ensure_ascii=False)
        yield Fact("Send", f"{fields} for each sample" if option.k > 1 else fields, is_code=True)
        if option.evidence == "published" or " " in request["model"]:
            yield Fact("", "The model is named as its source names it; put your provider's id in its place.")
    settings = candidate.measurement.attempts.run.settings if candidate.measurement else {}
    if settings.get("system") or settings.get("instruction"):
        yield Fact("Prompt", "Send it as it was measured, with the sweep's system text and instruction.")
    if needs := "; ".join(deploying.needs(candidate)):
        yield Fact("Needs", f"{needs}. `recommend -o FILE` saves a policy that does it.")
    if server := deploying.server_settings(candidate):
        cue = "" if request else " They add no cue for the answer."
        yield Fact("Serve", f"vLLM `{server['vllm']}`; llama.cpp `{server['llama.cpp']}`.{cue}")
    if option.usd_per_1k is None and not candidate.rates.price:
        yield Fact("Price", cost_remedy(candidate.rates, "usd"))


def _query_costs(candidate: Candidate, seed: int) -> dict[Axis, list[float]]:
    known = (axis for axis in _MEANS if candidate.option.cost(axis) is not None)
    found = {axis: query_costs(candidate, axis, seed) for axis in known}
    return {axis: costs.round(9).tolist() for axis, costs in found.items() if costs is not None}
