"""A recommendation's reason, in plain sentences."""

import math
from collections.abc import Sequence

from thinkledger.analysis.deployment.options import Axis, Option
from thinkledger.analysis.deployment.promises import OpenQuestion, Promise
from thinkledger.schema import amounts
from thinkledger.schema.limits import COSTS, LIMIT_NAMES, Limits
from thinkledger.schema.wording import counted

NOTABLE_LUCK_POINTS = 0.5


def headline(option: Option, promise: Promise | None, axis: Axis, question: OpenQuestion | None) -> str:
    name = option.in_words(brief=True)
    if promise is None:
        return f"Use {name}."
    claim, remedy = claim_words(promise), f" {question.remedy}" if question else ""
    if not promise.made:
        odds = "" if promise.chance is None else f", with {chance_in_words(promise.chance)}"
        return (
            f"At {promise.confidence:g}% confidence there is no promise that any option {claim}."
            f" The likeliest is {name}{odds}.{remedy}"
        )
    if not promise.keep:
        saving = saving_words(promise.saving_percent, axis)
        return (
            f"Use {name}{saving and f', which {saving}'}. At {promise.confidence:g}% confidence, it {claim}."
        )
    if promise.likeliest is None:
        return f"Keep {name}: no option is cheaper."
    odds = "" if promise.likeliest_chance is None else f", with {chance_in_words(promise.likeliest_chance)}"
    return (
        f"Keep {name}: nothing cheaper is shown to stay within {points(promise.within or 0)} of it. The"
        f" likeliest is {promise.likeliest.in_words(brief=True)}{odds}.{remedy}"
    )


def claim_words(promise: Promise) -> str:
    """The promise in words that follow an option's name, as in `loses at most 2 points against the best`."""
    parts = []
    if promise.min_score is not None:
        parts.append(f"reaches {promise.min_score:g}%")
    if promise.within is not None:
        parts.append(f"loses at most {points(promise.within)} against {promise.against or 'the best'}")
    return " and ".join(parts)


def saving_words(percent: float | None, axis: Axis) -> str:
    """As in `saves 59% of the cost`; empty where that is not known."""
    if percent is None:
        return ""
    if not percent:
        return "costs the same"
    cost, size = "cost" if axis == "usd" else axis, abs(percent)
    share = f"{size:.0f}%" if 1 <= size <= 99 or size > 100 else f"{math.floor(10 * size) / 10:g}%"
    return f"saves {share} of the {cost}" if percent >= 0 else f"adds {share} to the {cost}"


def agreement_words(option: Option, baseline: Option | None) -> str:
    """The option's agreement beside the baseline's, since no model fully agrees with its own recording."""
    if baseline is None:
        return "No setting agrees fully with a recording. Name the recorded one with --against to see the gap"
    if baseline == option:
        return f"The recorded setting agrees with itself {baseline.score:.0f}%"
    return (
        f"It agrees {option.score:.0f}%, where the recorded setting agrees with itself {baseline.score:.0f}%"
    )


def why(option: Option, n_options: int, limits: Limits) -> str:
    """A sentence on why this option was chosen, for when no promise was asked for."""
    if n_options == 1:
        merit = f"it is the only option{limits.in_words()}"
    elif limits.costs:
        merit = f"it scores best of the {n_options:,} options{limits.in_words()}"
    else:
        merit = f"of {n_options:,} options, it is the cheapest that is expected within a point of the best"
    costs = costs_in_words(option)
    return f"Run {option.in_words()}: {merit}{f', at {costs}' if costs else ''}."


def points(count: float) -> str:
    return f"{count:g} point{'' if count == 1 else 's'}"


def expect(option: Option, score: float, low: float | None, high: float | None) -> str:
    words = f"{score:.1f}%"
    if low is not None and high is not None:
        words += f" (95% interval {low:.1f} to {high:.1f})"
    if option.own_score is None and option.score - score >= NOTABLE_LUCK_POINTS:
        words += f", not the {option.score:.1f}% that it showed, as luck helps to pick a winner"
    return words


def how_sure(
    option: Option, score: float, low: float | None, high: float | None, ties: Sequence[Option], axis: Axis
) -> str:
    sentence = (
        f"{'It scored' if option.evidence == 'published' else 'Expect'} {expect(option, score, low, high)}"
    )
    if not ties and low is None:
        return f"{sentence}; without its number of problems, neither its error nor its ties can be judged."
    if not ties:
        return f"{sentence}; no other option is tied with it."
    others = "1 other option" if len(ties) == 1 else f"{len(ties):,} other options"
    sentence += f"; the evidence cannot tell it from {others}"
    cheapest, own = ties[0].cost(axis), option.cost(axis)
    if cheapest is not None and own is not None and cheapest < own:
        cheaper = f"{ties[0].in_words()} at {cost_in_words(ties[0], axis)} and {ties[0].score:.1f}%"
        sentence += f", the cheapest being {cheaper}" if len(ties) > 1 else f", {cheaper}"
    return f"{sentence}."


def nothing_fits(options: Sequence[Option], limits: Limits) -> str:
    if not options:
        return "Nothing can be recommended. No score on this benchmark may be used: the warnings say why."
    if not (options := [option for option in options if option.model not in limits.without]):
        return "Nothing can be recommended: every model is left out."
    least = []
    for axis in limits.axes:
        known = [option for option in options if option.cost(axis) is not None]
        if not known:
            return f"Nothing is known to fit{limits.in_words()}. No option has a {COSTS[axis].needs}."
        best = min(known, key=lambda option: option.cost(axis) or 0)
        if COSTS[axis].is_deadline and all(option.deadline_chance is not None for option in known):
            best = max(known, key=lambda option: (option.deadline_chance or 0, -(option.seconds or 0)))
        least.append(f"{cost_in_words(best, axis)} ({best.in_words()})")
    return f"Nothing fits{limits.in_words()}. The least that any option takes is {' and '.join(least)}."


def nothing_reaches(promise: Promise, limits: Limits, question: OpenQuestion | None) -> str:
    assert promise.likeliest is not None
    remedy = f" {question.remedy}" if question else ""
    odds = "" if promise.chance is None else f", and has {chance_in_words(promise.chance)}"
    return (
        f"There is no promise: nothing{limits.in_words()} {claim_words(promise)}. The likeliest is"
        f" {promise.likeliest.in_words(brief=True)}, which scored {promise.likeliest.score:.1f}%{odds}."
        f"{remedy}"
    )


def chance_in_words(percent: float) -> str:
    """A chance in words, rounded down so that one just short of the confidence never reads as enough."""
    size = "over 99" if percent > 99 else "under 1" if percent < 1 else math.floor(percent)
    return f"a chance of {size}%"


def costs_in_words(option: Option) -> str:
    known = [cost_in_words(option, axis) for axis in LIMIT_NAMES if option.cost(axis) is not None]
    return " and ".join(filter(None, (", ".join(known[:-1]), *known[-1:])))


def amount(cost: float) -> str:
    """Dollars or seconds, without their unit."""
    return amounts.dollars(cost).removeprefix("$")


def cost_in_words(option: Option, axis: Axis) -> str:
    cost = option.cost(axis) or 0
    if axis == "tokens":
        return f"{counted(round(cost), 'token')} a query"
    if axis == "flops":
        return f"{amounts.amount(cost, axis)} a query"
    if axis == "usd":
        return f"{'an assumed ' if option.assumed_cost else ''}{amounts.dollars(cost)} per 1,000 queries"
    words = COSTS[axis].amount.format(amounts.figure(cost))
    if COSTS[axis].is_deadline and option.deadline_chance is not None:
        return f"{words}, on time for {math.floor(option.deadline_chance)}% of queries"
    return words
