"""What to deploy under a limit, and how sure that is: the `recommend` command."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from thinkledger.analysis.deployment import deploying, reasons
from thinkledger.analysis.deployment.choosing import Decision, decide
from thinkledger.analysis.deployment.cost_caveats import axis_assumptions, price_warnings_of, unknown_cost
from thinkledger.analysis.deployment.options import Candidate, Candidates, Option
from thinkledger.analysis.deployment.promises import OpenQuestion, Promise, open_claim, open_lead, promise_of
from thinkledger.analysis.deployment.query_costs import over_limit_percent
from thinkledger.analysis.deployment.recommendation import Recommendation, Rung
from thinkledger.evidence.cost_warnings import stale_prices, unpriced_input
from thinkledger.fitting.selection.rule import lead_needed_z, pair_z
from thinkledger.fitting.selection.winner import corrected_interval
from thinkledger.schema.amounts import figure
from thinkledger.schema.catalog_records import NOISY_SHARE
from thinkledger.schema.limits import COSTS, Limits
from thinkledger.schema.notices import Notice

_FEW_PROBLEMS = 30


def recommendation_of(
    candidates: Candidates, limits: Limits, seed: int = 0, decision: Decision | None = None
) -> Recommendation:
    """What `decide` chooses, with all that a user needs to know of it.

    `candidates` must have been gathered with `limits.max_seconds` as their deadline.
    """
    members, decision = candidates.members, decision or decide(candidates, limits)
    promise = promise_of(candidates, decision, limits)
    result = Recommendation(
        benchmark=candidates.benchmark,
        promise=promise,
        min_score_chance=promise.chance if promise and limits.min_score is not None else None,
        reason="",
        evidence=candidates.evidence,
        limits=limits,
        n_options=len(members),
        n_within_limits=len(decision.allowed),
        warnings=[*candidates.warnings, *_limit_warnings(candidates, decision, limits)],
    )
    if not decision.allowed:
        return _nothing(result, reasons.nothing_fits(candidates.options, limits))
    result = replace(result, cheapest_by=decision.axis, ladder=_ladder(candidates, decision))
    if decision.choice is None:
        assert promise is not None
        assert decision.ruling is not None
        question = open_claim(candidates, decision, decision.ruling.claim, reasons.claim_words(promise))
        result = replace(result, more_problems=question.more_problems if question else None)
        return _nothing(result, reasons.nothing_reaches(promise, limits, question))

    chosen = members[decision.choice]
    option, tied = chosen.option, _ties(candidates, decision, decision.choice)
    score, low, high = expectation(
        option, was_picked=decision.choice != decision.goal.against or not limits.against
    )
    ties = [members[index].option for index in tied]
    question = _open_question(candidates, decision, promise, decision.choice, tied)
    shown = {(one.model, one.source) for one in (option, *result.ladder)}
    warnings = price_warnings_of([one for one in members if (one.option.model, one.option.source) in shown])
    if (
        limits.min_score is not None
        and low is not None
        and low < limits.min_score
        and not (promise and promise.made)
    ):
        message = f"The score may be as low as {low:.1f}%, short of {limits.min_score:g}%."
        warnings.append(Notice("may-fall-short", message))
    headline = reasons.headline(option, promise, decision.axis, question)
    return replace(
        result,
        headline=headline,
        model=option.model,
        budget=option.budget,
        k=option.k,
        score=score,
        low=low,
        high=high,
        deadline_chance=option.deadline_chance,
        over_limit_percent=over_limit_percent(chosen, limits, seed),
        choice=option,
        request=request_of(chosen),
        app_change=deploying.app_change(chosen),
        needs=list(deploying.needs(chosen)),
        plain_cap_score=deploying.plain_cap_score(chosen),
        server_settings=deploying.server_settings(chosen),
        steps=[deploying.policy_step(chosen)],
        ties=ties,
        open_question=f"{question.question}. {question.remedy}" if question else None,
        more_problems=question.more_problems if question else None,
        reason=f"{headline if promise else reasons.why(option, len(decision.allowed), limits)}"
        f" {reasons.how_sure(option, score, low, high, ties, decision.axis)}",
        assumptions=[words for cost in COSTS for words in axis_assumptions([chosen], cost)],
        warnings=list(dict.fromkeys([*result.warnings, *choice_warnings(chosen), *warnings])),
    )


def expectation(option: Option, was_picked: bool = True) -> tuple[float, float | None, float | None]:
    """The expected score and its 95% interval, in percent. Luck is subtracted only if it `was_picked`."""
    score = option.expected_score if was_picked else option.score
    if option.low is None or option.high is None:
        return score, None, None
    low, high = corrected_interval(option.low, option.high, max(option.score - score, 0))
    return score, low, max(high, score)


def _nothing(frame: Recommendation, reason: str) -> Recommendation:
    notice = Notice("nothing-fits", "No option is known to meet the limits.")
    return replace(frame, headline=reason, reason=reason, warnings=[notice, *frame.warnings])


def request_of(candidate: Candidate) -> dict[str, Any] | None:
    return deploying.sample_request(candidate) if candidate.option.k == 1 else None


def _ties(candidates: Candidates, decision: Decision, chosen: int) -> list[int]:
    """The indices of the options tied with the chosen one, among those on the frontier or at its cost."""
    options, axis = candidates.options, decision.axis
    assert candidates.board is not None
    own_cost, frontier = options[chosen].cost(axis), set(decision.frontier)
    near = [index for index in decision.allowed if index in frontier or options[index].cost(axis) == own_cost]
    leads, needed = pair_z(candidates.board, [chosen], near, 0)[0], lead_needed_z(len(near))
    return [index for index, z in zip(near, leads, strict=True) if abs(z) < needed]


def _ladder(candidates: Candidates, decision: Decision) -> list[Rung]:
    options, rungs = candidates.options, []
    tied = _ties(candidates, decision, decision.ladder["best"])
    next_down = [*(options[index] for index in decision.ladder.values()), None][1:]
    for (name, index), below in zip(decision.ladder.items(), next_down, strict=True):
        cost, cost_below = options[index].cost(decision.axis), below.cost(decision.axis) if below else None
        rungs.append(
            Rung(
                **vars(options[index]),
                rung=name,
                step_up_points=options[index].score - below.score if below else None,
                step_up_cost=None if cost is None or cost_below is None else cost - cost_below,
                tied_with_best=index in tied,
                request=request_of(candidates.members[index]),
            )
        )
    return rungs


def _open_question(
    candidates: Candidates, decision: Decision, promise: Promise | None, chosen: int, tied: list[int]
) -> OpenQuestion | None:
    """The open question that the choice depends on, if there is one."""
    if promise and decision.ruling:
        claim = decision.ruling.runner_up if promise.made else decision.ruling.claim
        if claim is None or (promise.made and claim.z <= 0):
            return None
        return open_claim(candidates, decision, claim, reasons.claim_words(promise))
    best = decision.ladder["best"]
    if chosen != best:
        return open_lead(candidates, decision, best, chosen) if best in tied else None
    # The rung below is the alternative that people would take; failing that, the cheapest tie.
    rivals = (index for index in (*decision.ladder.values(), *tied) if index in tied)
    return next(filter(None, (open_lead(candidates, decision, chosen, rival) for rival in rivals)), None)


def choice_warnings(chosen: Candidate) -> Iterator[Notice]:
    """All that is to be said of an option if it is chosen, whatever the limits."""
    option = chosen.option
    yield from chosen.warnings
    if option.usd_per_1k is not None and "usd" not in option.observed and chosen.rates.price:
        yield from stale_prices([chosen.rates.price])
        yield from unpriced_input([chosen.rates])
    if option.k > 1 and option.selection in ("rerank", "weighted-vote") and option.ranked_by != "confidence":
        yield Notice("needs-verifier", "The choice needs a reward model, whose own cost is not counted.")
    if option.mean_reward_calls:
        message = f"The choice asks your reward model {figure(option.mean_reward_calls)} times a query."
        yield Notice("needs-verifier", f"{message} The cost of that is not counted.")
    if option.n_problems is not None and option.n_problems < _FEW_PROBLEMS:
        message = f"The choice rests on {option.n_problems} problems. Measure {_FEW_PROBLEMS} or more."
        yield Notice("few-problems", message)
    profile = None if "seconds" in option.observed else chosen.rates.latency
    if profile and option.seconds is not None and profile.residual_seconds > NOISY_SHARE * option.seconds:
        message = f"The latency profile errs by {profile.residual_seconds:.2g} s, which is much beside this"
        yield Notice("noisy-latency", f"{message} option's {option.seconds:.2g} s. Measure it again.")


def _limit_warnings(candidates: Candidates, decision: Decision, limits: Limits) -> Iterator[Notice]:
    for axis in limits.axes:
        yield from unknown_cost(candidates.members, axis)
    if limits.asks_for_promise and decision.axis not in limits.axes:
        allowed = [candidates.members[index] for index in decision.allowed]
        yield from unknown_cost(allowed, decision.axis, "Taken to be dearest")
    if limits.min_score is not None and 0 < limits.min_score <= 1:
        message = f"--min-score is in percent, so this asks for {limits.min_score:g}%."
        yield Notice("assumption", f"{message} For {limits.min_score:.0%}, give {100 * limits.min_score:g}.")
    if limits.axes and not limits.asks_for_promise and 0 < len(decision.allowed) == len(candidates.members):
        yield Notice(
            "limit-not-reached",
            "Every option is within the limit. To learn whether spending more would help, measure larger"
            " budgets or more samples.",
        )
