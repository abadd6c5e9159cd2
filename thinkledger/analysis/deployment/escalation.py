"""`recommend --escalate`: cheap options first, with a tested promise against the best single one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from thinkledger.analysis.deployment import deploying, reasons
from thinkledger.analysis.deployment.choosing import Decision, best_within, goal_of
from thinkledger.analysis.deployment.cost_caveats import axis_assumptions, price_warnings_of
from thinkledger.analysis.deployment.options import (
    Axis,
    Candidate,
    Candidates,
    Measurement,
    Option,
    relative_costs,
)
from thinkledger.analysis.deployment.promises import Promise
from thinkledger.analysis.deployment.recommend import choice_warnings, expectation, recommendation_of
from thinkledger.analysis.deployment.recommendation import Escalation, Recommendation
from thinkledger.evidence.outcomes import Outcomes
from thinkledger.evidence.run_samples import require_right_or_wrong
from thinkledger.fitting.groups import group_numbers
from thinkledger.fitting.intervals import Estimate, mean_score
from thinkledger.fitting.selection.cascades import Chain, Stage, follow, mean_cost
from thinkledger.fitting.selection.promised_chain import ChainTest, promised_chain
from thinkledger.fitting.selection.rule import Claim, Ruling
from thinkledger.schema.arrays import Bools
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.limits import COSTS, DEFAULT_WITHIN_POINTS, LIMIT_NAMES, Limits
from thinkledger.schema.notices import Notice
from thinkledger.schema.policy_records import Trigger

_LEAST_COVERAGE = 0.95
"""The share of the best option's problems that an option must have been tried on to be a step."""
_NEEDS = {
    "confidence": "each answer's confidence, measured as in these runs",
    "verifier": "your own check of each answer",
}


class _Steps(NamedTuple):
    steps: list[Candidate]
    chain: Chain
    whole: Option
    escalation: Escalation
    chance: float


def escalation_of(candidates: Candidates, limits: Limits, trigger: Trigger, seed: int = 0) -> Recommendation:
    """Recommend steps that try cheap options first, and are promised to score near a single option.

    That option is the setting in `limits.against`. Without one, it is the best option of all if its steps
    fit, and else the best that fits. The limits on cost hold for the steps together, so a step that few
    queries reach may exceed them alone.
    """
    within = DEFAULT_WITHIN_POINTS if limits.within is None else limits.within
    limits = replace(limits, within=within)
    decision, goal = best_within(candidates.options, limits), goal_of(candidates, limits)
    if decision.choice is None:
        return recommendation_of(candidates, limits, seed)
    lifted: dict[str, Any] = {
        LIMIT_NAMES[axis]: math.inf for axis in limits.costs if not COSTS[axis].is_deadline
    }
    unlimited = best_within(candidates.options, replace(limits, **lifted))
    fallback = decision.choice if goal.against is None else goal.against
    _check(candidates, candidates.members[fallback], trigger, decision.axis)
    tries = {unlimited.ladder["best"] if goal.against is None else fallback: unlimited}
    tries.setdefault(fallback, decision)

    warnings: list[Notice] = []
    for rival, among in tries.items():
        if not (found := _promised_steps(candidates, among, rival, trigger, limits, seed)):
            continue
        if found.whole.fits(limits):
            return _escalated(_alone(candidates, limits, fallback, seed), candidates, found, warnings)
        message = (
            f"Steps that keep near {found.escalation.against.in_words(brief=True)} score"
            f" {found.whole.score:.1f}%, but exceed the limits: {reasons.costs_in_words(found.whole)}."
        )
        warnings.append(Notice("no-escalation", message))
    best = candidates.options[fallback]
    message = (
        f"On {best.n_problems:,} problems, no cheaper steps are shown to stay within {reasons.points(within)}"
        f" of {best.in_words(brief=True)} and the limits. More problems, cheaper options or a larger --within"
        " may find some."
    )
    result = _alone(candidates, limits, fallback, seed)
    return replace(
        result,
        escalation=Escalation(trigger, within, best, 100, [100], [best]) if result.choice == best else None,
        warnings=[*result.warnings, *warnings, Notice("no-escalation", message)],
    )


def _alone(candidates: Candidates, limits: Limits, option: int, seed: int) -> Recommendation:
    """Recommend the option that the steps are compared with, on its own, unless it breaks a limit."""
    if not candidates.options[option].fits(limits):
        return recommendation_of(candidates, limits, seed)
    decision = replace(
        best_within(candidates.options, limits),
        choice=option,
        goal=replace(goal_of(candidates, limits), against=option),
        ruling=Ruling("holds", Claim(option, math.inf, 1), None, False),
    )
    result = recommendation_of(candidates, limits, seed, decision)
    name, margin = candidates.options[option].in_words(brief=True), reasons.points(limits.within or 0)
    headline = f"Use {name} alone: no cheaper steps are shown to stay within {margin} of it."
    return replace(result, headline=headline, reason=result.reason.replace(result.headline, headline))


def _promised_steps(
    candidates: Candidates, decision: Decision, rival: int, trigger: Trigger, limits: Limits, seed: int
) -> _Steps | None:
    """The cheapest steps that are shown to stay near the rival, unless that is the rival alone."""
    best, axis, within = candidates.members[rival], decision.axis, limits.within or 0
    if not (best.measurement and best.measurement.samples.outcomes):
        return None
    members = _first_steps([candidates.members[index] for index in decision.allowed], best, trigger, axis)
    # Every attempt without a score might be one more loss, so each is subtracted from the margin.
    members = [one for one in members if one.option.missing_percent <= within / 4]
    margin = (
        within - best.option.missing_percent - sum(sorted(one.option.missing_percent for one in members)[-2:])
    )
    if not members or margin < 0:
        return None
    members.append(best)
    shared = np.all([_tried(one) for one in members], axis=0)
    problems = compress(best.measurement.problem_set.problems, shared)
    test = ChainTest(margin / 100, limits.confidence, group_numbers([one.group for one in problems]))
    stages = [_stage(one, shared, axis) for one in members]
    chain, shares = promised_chain(stages, trigger, test, seed)
    if chain.stages == (len(members) - 1,):
        return None
    reach = follow(chain, stages)[1].mean(axis=1)
    cost_percent = 100 * mean_cost(chain, stages) / stages[-1].costs.mean()
    answered = (100 * (reach - np.append(reach[1:], 0))).tolist()
    steps = [members[index] for index in chain.stages]
    escalation = Escalation(
        trigger, within, best.option, cost_percent, answered, [one.option for one in steps]
    )
    # With a verifier, steps that end in the rival solve whatever it solves.
    is_certain = trigger == "verifier" and len(members) - 1 in chain.stages
    chance = 100 if is_certain else Claim(rival, float(test.z(stages[-1].shares - shares)), 1).chance
    whole = _as_option(chain, members, shared, mean_score(shares, groups=test.groups), best.option)
    return _Steps(steps, chain, whole, escalation, chance)


def _check(candidates: Candidates, best: Candidate, trigger: Trigger, axis: Axis) -> None:
    measured = [one.measurement for one in candidates.members if one.measurement]
    _measured(best)
    if best.option.cost(axis) is None:
        raise ThinkledgerError(
            f"--escalate needs costs, and that of {best.option.in_words(brief=True)} is not known. Ingest its"
            " attempts with a tokens or usd column, or set its price with `thinkledger prices`."
        )
    if trigger == "verifier":
        for one in measured:
            require_right_or_wrong(one.attempts, "steps with a verifier")
    elif not any(_has_confidence(one.samples.outcomes) for one in measured):
        raise ThinkledgerError(
            "--escalate confidence needs the attempts' confidence, and none has any. Sweep on an engine that"
            " gives log-probabilities, or ingest a confidence column."
        )


def _has_confidence(outcomes: Outcomes | None) -> bool:
    return outcomes is not None and not np.isnan(outcomes.confidence[outcomes.present]).all()


def _first_steps(
    allowed: Sequence[Candidate], best: Candidate, trigger: Trigger, axis: Axis
) -> list[Candidate]:
    """The one-sample options that cost less than the best. Scores are ignored, so luck picks none."""
    problems, ceiling = _tried(best), best.option.cost(axis) or 0
    return [
        one
        for one in allowed
        if one.option.k == 1
        and one.measurement
        and one.measurement.problem_set is _measured(best)[0].problem_set
        and (cost := one.option.cost(axis)) is not None
        and cost < ceiling
        and (outcomes := one.measurement and one.measurement.samples.outcomes)
        and (trigger == "verifier" or _has_confidence(outcomes))
        and _tried(one)[problems].mean() >= _LEAST_COVERAGE
    ]


def _measured(candidate: Candidate) -> tuple[Measurement, Outcomes]:
    if candidate.measurement is None or candidate.measurement.samples.outcomes is None:
        raise ThinkledgerError(
            f"--escalate needs each problem's attempts, and {candidate.option.in_words(brief=True)} has only"
            " totals. Ingest its attempts, or make them with `thinkledger run-budget-sweep`."
        )
    return candidate.measurement, candidate.measurement.samples.outcomes


def _tried(candidate: Candidate) -> Bools:
    return ~np.isnan(_measured(candidate)[0].shares)


def _stage(candidate: Candidate, shared: Bools, axis: Axis) -> Stage:
    option, (measurement, outcomes) = candidate.option, _measured(candidate)
    weights = relative_costs(candidate, outcomes, axis)
    rows = np.zeros(len(shared), np.int64)
    rows[measurement.columns] = np.arange(len(weights))
    scores, confidence = (
        np.where(outcomes.present, values, np.nan)[rows[shared]]
        for values in (outcomes.score, outcomes.confidence)
    )
    costs = (option.cost(axis) or 0) * weights[rows[shared]]
    return Stage(scores if option.k == 1 else measurement.shares[shared, None], confidence, costs)


def _as_option(
    chain: Chain, members: Sequence[Candidate], shared: Bools, seen: Estimate, best: Option
) -> Option:
    """The whole chain as one option, named after its last step and scored by its gap to the best."""
    steps = [members[index] for index in chain.stages]
    own = Chain(tuple(range(len(steps))), chain.thresholds)
    costs: dict[str, Any] = {}
    for axis, cost in COSTS.items():
        is_known = all(one.option.cost(axis) is not None for one in steps)
        costs[cost.field] = mean_cost(own, [_stage(one, shared, axis) for one in steps]) if is_known else None
    waits = [one.option.on_time_seconds for one in steps]
    gap = seen.value - 100 * float(_stage(members[-1], shared, "tokens").shares.mean())
    score = float(np.clip(best.score + gap, 0, 100))
    return replace(
        steps[-1].option,
        score=score,
        expected_score=max(score - (best.score - best.expected_score), 0),
        low=max(seen.low + score - seen.value, 0),
        high=min(seen.high + score - seen.value, 100),
        **costs,
        # A query may go through every step.
        on_time_seconds=None if None in waits else sum(filter(None, waits)),
        deadline_chance=None,
        n_problems=int(shared.sum()),
        ranking_score=score,
        setting=None,
        own_score=None,
    )


def _escalated(
    single: Recommendation, candidates: Candidates, found: _Steps, warnings: Sequence[Notice]
) -> Recommendation:
    steps, chain, whole, escalation, chance = found
    score, low, high = expectation(whole)
    trigger, several, rival = escalation.by, len(steps) > 1, escalation.against
    thresholds: list[float | None] = [*chain.thresholds, *[None] * len(steps)]
    needs = [_NEEDS[trigger]] if several else []
    needs += [need for one in steps for need in deploying.needs(one, figures=not several)]
    warnings = [
        *candidates.warnings,
        *(warning for one in steps for warning in choice_warnings(one)),
        *price_warnings_of(steps),
        *warnings,
    ]
    if trigger == "verifier" and several:
        message = "The score assumes a perfect check that costs nothing: it passes the right answers alone."
        warnings.append(Notice("needs-verifier", message))
    promise = Promise(
        made=True,
        chance=chance,
        within=escalation.within,
        against=rival.setting or rival.in_words(),
        min_score=None,
        confidence=single.limits.confidence,
        verdict="holds",
        baseline=rival,
        saving_percent=100 - escalation.cost_percent,
    )
    route = ", then ".join(one.option.in_words(brief=True) for one in steps)
    headline = (
        f"Use {route}, which {reasons.saving_words(promise.saving_percent, single.cheapest_by or 'usd')}. At"
        f" {promise.confidence:g}% confidence, it {reasons.claim_words(promise)}."
    )
    return replace(
        single,
        model=whole.model,
        budget=whole.budget,
        k=whole.k,
        score=score,
        low=low,
        high=high,
        deadline_chance=None,
        over_limit_percent={},
        headline=headline,
        promise=promise,
        open_question=None,
        reason=f"{headline} Expect {reasons.expect(whole, score, low, high)}.",
        choice=whole,
        request=None if needs else deploying.sample_request(steps[0]),
        needs=list(dict.fromkeys(needs)),
        app_change=None if several else deploying.app_change(steps[0]),
        plain_cap_score=None,
        server_settings={},
        steps=[deploying.policy_step(one, at) for one, at in zip(steps, thresholds, strict=False)],
        escalation=escalation,
        ties=[],
        more_problems=None,
        assumptions=[words for axis in COSTS for words in axis_assumptions(steps, axis)],
        warnings=list(dict.fromkeys(warnings)),
    )
