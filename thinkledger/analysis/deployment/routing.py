"""`recommend --by`: a choice for each group of problems, with promises that hold together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thinkledger.analysis.deployment import deploying, reasons
from thinkledger.analysis.deployment.choosing import Decision, decide
from thinkledger.analysis.deployment.options import Axis, Candidate, Candidates, relative_costs, with_deadline
from thinkledger.analysis.deployment.promises import Promise, promise_of, saving_percent
from thinkledger.analysis.deployment.ranking import ranked
from thinkledger.analysis.deployment.recommend import expectation, recommendation_of, request_of
from thinkledger.analysis.deployment.recommendation import GroupChoice, Recommendation, Routing
from thinkledger.evidence.problem_columns import group_values
from thinkledger.fitting.intervals import mean_score
from thinkledger.fitting.selection.rule import Claim, Finding, Ruling, claims_of
from thinkledger.schema.arrays import Bools
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.limits import COSTS, Limits
from thinkledger.schema.wording import some_names


class _Group:
    """The options as they did on the problems with one value, and the decision among them."""

    def __init__(
        self, value: str, chosen: dict[int, Bools], candidates: Candidates, limits: Limits, seed: int
    ) -> None:
        """`chosen` marks the group's problems in each set of problems."""
        narrowed = {
            index: _narrowed(one, chosen, limits, seed) for index, one in enumerate(candidates.members)
        }
        members = {index: one for index, one in narrowed.items() if one}
        self.value = value
        self.places = list(members)
        """The index of each of its options among all the candidates."""
        self.n_problems = max(int(own.sum()) for own in chosen.values())
        self.candidates = ranked(replace(candidates, members=list(members.values())), seed)
        try:
            self.decision = decide(self.candidates, limits)
        except ThinkledgerError:
            message = (
                f"{limits.against} has no score on the problems with the value {value!r}. Measure it there."
            )
            raise ThinkledgerError(message) from None
        self.promise = promise_of(self.candidates, self.decision, limits)

    def chances(self) -> dict[int, float]:
        """The chance in percent of each option that fits the limits here, by its index among all."""
        board, decision = self.candidates.board, self.decision
        claims = claims_of(board, decision.allowed, decision.goal) if board and decision.allowed else []
        return {self.places[claim.option]: claim.chance for claim in claims}

    def described(self, single: int | None) -> GroupChoice:
        options = dict(zip(self.places, self.candidates.options, strict=True))
        group = GroupChoice(
            value=self.value,
            n_problems=self.n_problems,
            promise=self.promise,
            options=self.candidates.options,
            single_score=options[single].score if single in options else None,
        )
        if self.decision.choice is None:
            return group
        chosen = self.candidates.members[self.decision.choice]
        option = chosen.option
        score, low, high = expectation(option, was_picked=not (self.promise and self.promise.keep))
        return replace(
            group,
            model=option.model,
            budget=option.budget,
            k=option.k,
            score=score,
            low=low,
            high=high,
            choice=option,
            request=request_of(chosen),
            steps=[deploying.policy_step(chosen)],
        )


def routed_recommendation(
    candidates: Candidates, limits: Limits, column: str, seed: int = 0
) -> Recommendation:
    """Recommend an option for each value of `column`.

    The groups share the risk of a broken promise (Šidák), so that all hold at the confidence together.
    """
    sets = {
        one.measurement.problem_set.number: one.measurement.problem_set
        for one in candidates.members
        if one.measurement
    }
    if not sets:
        raise ThinkledgerError("--by needs each problem's attempts, and published scores have none.")
    overall = decide(candidates, limits)
    names, values = group_values([own.problems for own in sets.values()], column)
    each = replace(limits, confidence=100 * (limits.confidence / 100) ** (1 / len(names)))
    groups = [
        _Group(
            name,
            {number: own == name for number, own in zip(sets, values, strict=True)},
            candidates,
            each,
            seed,
        )
        for name in names
    ]
    holding = _promised_everywhere(groups, overall, each) if limits.asks_for_promise else None
    if holding is not None:
        overall = replace(
            overall, choice=holding, ruling=Ruling("holds", Claim(holding, math.inf, 1), None, False)
        )
    result = recommendation_of(candidates, limits, seed, overall)
    choices = [group.described(overall.choice) for group in groups]
    routing = _routing(choices, result, (holding is not None) if limits.asks_for_promise else None)
    promise = result.promise and _together(result.promise, choices, routing, overall.axis)
    headline = _headline(column, choices, promise, routing, overall.axis)
    warnings = result.warnings
    if any(len(group.decision.allowed) < len(group.places) for group in groups):
        warnings = [notice for notice in warnings if notice.code != "limit-not-reached"]
    return replace(
        result,
        warnings=warnings,
        headline=headline,
        reason=headline,
        promise=promise,
        min_score_chance=promise.chance if promise and limits.min_score is not None else None,
        by=column,
        groups=choices,
        routing=routing,
        open_question=None,
        more_problems=None,
    )


def _narrowed(candidate: Candidate, chosen: dict[int, Bools], limits: Limits, seed: int) -> Candidate | None:
    """The candidate with its score, its costs and its chance to meet the deadline on these problems."""
    option, measurement = candidate.option, candidate.measurement
    assert measurement is not None
    among = chosen[measurement.problem_set.number]
    shares = np.where(among, measurement.shares, np.nan)
    if np.isnan(shares).all():
        return None
    costs: dict[str, Any] = {}
    if outcomes := measurement.samples.outcomes:
        own = (outcomes.n_samples > 0) & among[measurement.columns]
        for axis in COSTS:
            if cost := option.cost(axis):
                costs[COSTS[axis].field] = cost * float(relative_costs(candidate, outcomes, axis)[own].mean())
        here = replace(outcomes, present=outcomes.present & own[:, None])
        option = with_deadline(option, candidate.rates, here, limits.max_seconds)
    score = mean_score(shares, seed, measurement.problem_set.groups)
    n_problems = int((~np.isnan(shares)).sum())
    return replace(
        candidate,
        option=replace(
            option, score=score.value, low=score.low, high=score.high, n_problems=n_problems, **costs
        ),
        measurement=replace(measurement, shares=shares, missing=measurement.missing * among, cost_scales={}),
    )


def _promised_everywhere(groups: Sequence[_Group], overall: Decision, limits: Limits) -> int | None:
    """The cheapest option that is promised in every group."""
    chances = [group.chances() for group in groups]
    for index in overall.allowed:
        if all(own.get(index, 0) >= limits.confidence for own in chances):
            return index
    return None


def _routing(groups: Sequence[GroupChoice], single: Recommendation, holds: bool | None) -> Routing | None:
    options, axis = [group.choice for group in groups if group.choice], single.cheapest_by
    if len(options) < len(groups) or axis is None:
        return None
    sizes = [group.n_problems for group in groups]
    score = float(np.average([one.score for one in options], weights=sizes))
    costs = [cost for one in options if (cost := one.cost(axis)) is not None]
    cost = float(np.average(costs, weights=sizes)) if len(costs) == len(groups) else None
    single_cost = single.choice.cost(axis) if single.choice else None
    return Routing(score, cost, single_cost, saving_percent(cost, single_cost), holds)


def _together(asked: Promise, groups: Sequence[GroupChoice], routing: Routing | None, axis: Axis) -> Promise:
    promises = [group.promise for group in groups if group.promise]
    chance = 100 * math.prod((one.chance or 0) / 100 for one in promises)
    made = all(one.made for one in promises)
    verdict: Finding = "holds" if made else "undecided"
    if any(one.verdict == "fails" for one in promises):
        verdict = "fails"
    baseline_cost = asked.baseline.cost(axis) if asked.baseline else None
    return replace(
        asked,
        made=made,
        # Each group has its share of the risk, so the weakest decides how sure they are together.
        chance=chance
        if made
        else min(chance, 100 * (min(one.chance or 0 for one in promises) / 100) ** len(promises)),
        verdict=verdict,
        keep=all(one.keep for one in promises),
        saving_percent=saving_percent(routing.cost if routing else None, baseline_cost),
        likeliest=None,
        likeliest_chance=None,
    )


def _headline(
    column: str, groups: Sequence[GroupChoice], promise: Promise | None, routing: Routing | None, axis: Axis
) -> str:
    if promise and not promise.made:
        lacking = [group.value or "(none)" for group in groups if not (group.promise and group.promise.made)]
        return (
            f"At {promise.confidence:g}% confidence for all groups together, there is no promise that any"
            f" option {reasons.claim_words(promise)} where {column} is {some_names(lacking, most=5)}."
        )
    if routing is None:
        lacking = [group.value or "(none)" for group in groups if group.choice is None]
        return f"Nothing fits where {column} is {some_names(lacking, most=5)}."
    settings = {group.choice.in_words(brief=True) for group in groups if group.choice}
    if len(settings) == 1:
        verb = "Keep" if promise and promise.keep else "Use"
        advice = f"{verb} {settings.pop()} for every {column}: routing saves nothing."
    elif routing.single_holds is False:
        advice = f"Route by {column}: no one setting can be promised in every group."
    else:
        saving = reasons.saving_words(routing.saving_percent, axis)
        advice = (
            f"Route by {column}. Against one setting for all, that {saving}."
            if saving
            else f"Route by {column}."
        )
    if promise is None or promise.keep:
        return advice
    sentence = f"At {promise.confidence:g}% confidence, every group {reasons.claim_words(promise)}"
    saving = reasons.saving_words(promise.saving_percent, axis)
    if saving and saving not in advice:
        sentence += f", and this {saving}"
    return f"{advice} {sentence}."
