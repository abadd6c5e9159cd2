"""A ruling as the promise that users read, and what would settle a question that is still open."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thinkledger.analysis.deployment.choosing import NEGLIGIBLE_POINTS, Decision
from thinkledger.analysis.deployment.options import Axis, Candidate, Candidates, Option
from thinkledger.fitting.selection.rule import (
    Claim,
    Finding,
    lead_needed_z,
    needed_z,
    pair_z,
    reach_z,
    times_as_many,
)
from thinkledger.schema import amounts
from thinkledger.schema.limits import Limits
from thinkledger.schema.wording import counted, some_names

ALIKE = "The options are alike, and no practical number of problems would settle it."


@dataclass(frozen=True, kw_only=True)
class Promise:
    made: bool
    chance: float | None
    """The highest confidence, in percent, at which it would be made. None where no error is known."""
    within: float | None
    against: str | None
    """The setting from which `within` counts. None where it counts from the best."""
    min_score: float | None
    confidence: float
    verdict: Finding
    """`fails` where every option is shown to miss it, or none keeps the limits on cost."""
    baseline: Option | None = None
    """The option that `against` names."""
    keep: bool = False
    """Whether the choice is the baseline itself, because nothing cheaper could be promised."""
    saving_percent: float | None = None
    """The percent of the baseline's cost that the choice saves."""
    likeliest: Option | None = None
    """The likeliest option that is not promised. If a promise is made, only cheaper options count."""
    likeliest_chance: float | None = None


@dataclass(frozen=True)
class MoreProblems:
    """The problems that would settle an open question 80% of the time, if the scores are as they now seem."""

    question: str
    n_problems: int
    """How many problems are needed beyond those at hand."""
    usd: float | None
    tokens: float | None
    """The tokens to measure them on the options in question. `usd` is the same in dollars."""


@dataclass(frozen=True)
class OpenQuestion:
    question: str
    remedy: str
    """A sentence: what would settle it, or why nothing would."""
    more_problems: MoreProblems | None = None


def promise_of(candidates: Candidates, decision: Decision, limits: Limits) -> Promise | None:
    if not limits.asks_for_promise:
        return None
    options, goal, ruling = candidates.options, decision.goal, decision.ruling
    baseline = None if goal.against is None else options[goal.against]
    made = ruling is not None and ruling.verdict == "holds"
    unpromised = None
    if ruling:
        unpromised = ruling.runner_up if made else ruling.claim

    def chance(claim: Claim | None) -> float | None:
        if claim is None or (options[claim.option].low is None and np.isfinite(claim.z)):
            return None
        return round(claim.chance, 10)

    return Promise(
        made=made,
        chance=chance(ruling.claim if ruling else None),
        within=goal.within,
        against=baseline.setting if baseline else limits.against,
        min_score=goal.min_score,
        confidence=goal.confidence,
        verdict=ruling.verdict if ruling else "fails",
        baseline=baseline,
        keep=made and decision.choice == goal.against,
        saving_percent=None
        if baseline is None or decision.choice is None
        else saving_percent(options[decision.choice].cost(decision.axis), baseline.cost(decision.axis)),
        likeliest=options[unpromised.option] if unpromised else None,
        likeliest_chance=chance(unpromised),
    )


def saving_percent(cost: float | None, baseline_cost: float | None) -> float | None:
    return None if cost is None or not baseline_cost else round(100 * (1 - cost / baseline_cost), 10) + 0.0


def open_claim(candidates: Candidates, decision: Decision, claim: Claim, words: str) -> OpenQuestion | None:
    """What it would take to promise `claim`. `words` say what is claimed, to follow the option's name."""
    board, goal, members = candidates.board, decision.goal, candidates.members
    assert board is not None
    own = members[claim.option]
    question = f"whether {own.option.in_words(brief=True)} {words}"
    if own.measurement is None:
        return OpenQuestion(
            question, "Published scores cannot settle it: measure the options on your problems."
        )
    needed = needed_z(goal.confidence, claim.n_tests)
    # Collect each part of the claim as its z and the option that it is about, then keep the unproven ones.
    parts = []
    if goal.min_score is not None:
        parts.append((float(reach_z(board, [claim.option], goal.min_score)[0]), claim.option))
    if goal.within is not None:
        rivals = decision.allowed if goal.against is None else [goal.against]
        parts += zip(pair_z(board, [claim.option], rivals, goal.within)[0].tolist(), rivals, strict=True)
    parts = [(z, index) for z, index in parts if z < needed]
    involved = [members[index] for index in dict.fromkeys([claim.option, *(index for _, index in parts)])]
    lacking = {one.option.source or "": None for one in involved if one.option.missing_percent}
    if names := [
        *lacking,
        *(candidates.unscored if goal.against is None and goal.within is not None else ()),
    ]:
        remedy = (
            f"Attempts that are unscored or unfinished count against it ({some_names(names)}). Finish the"
            " sweep, or score them with `thinkledger regrade`."
        )
        return OpenQuestion(question, remedy)
    if any(z < -needed for z, _ in parts):
        return None
    # If a part now seems false, the question is settled by showing that it is false.
    parts = [min(parts)] if min(parts)[0] < 0 else parts
    wanted = [
        _problems_wanted(abs(z), needed, own, members[index], min(board.units[[claim.option, index]]))
        for z, index in parts
    ]
    if None in wanted:
        at_the_bar = goal.within is None
        alike = "Its score is so near the bar that no practical number of problems would settle it."
        return OpenQuestion(question, alike if at_the_bar else ALIKE)
    return _more_problems(question, max(filter(None, wanted)), involved)


def open_lead(candidates: Candidates, decision: Decision, leader: int, other: int) -> OpenQuestion | None:
    """What it would take to show that `leader` beats `other`, which is tied with it."""
    board = candidates.board
    first, second = candidates.members[leader], candidates.members[other]
    if not (board and first.measurement):
        return None
    if first.option.ranking_score - second.option.ranking_score <= NEGLIGIBLE_POINTS:
        return None
    question = f"whether {first.option.in_words(brief=True)} beats {second.option.in_words(brief=True)}"
    z, needed = float(pair_z(board, [leader], [other], 0)[0, 0]), lead_needed_z(len(decision.frontier))
    wanted = _problems_wanted(z, needed, first, second, min(board.units[[leader, other]]))
    return (
        OpenQuestion(question, ALIKE) if wanted is None else _more_problems(question, wanted, [first, second])
    )


def _problems_wanted(z: float, needed: float, one: Candidate, other: Candidate, units: float) -> int | None:
    factor = times_as_many(z, needed, units)
    at_hand = min(one.option.n_problems or 0, other.option.n_problems or 0)
    return None if factor is None else max(int(np.ceil(factor * at_hand)), at_hand + 1)


def _more_problems(question: str, wanted: int, measured: Sequence[Candidate]) -> OpenQuestion:
    n_more = wanted - min(one.option.n_problems or 0 for one in measured)
    usd, tokens = (_measuring_cost(measured, axis, wanted) for axis in ("usd", "tokens"))
    more = MoreProblems(question, n_more, usd and usd / 1000, tokens)
    remedy = f"About {counted(round(_roughly(n_more)), 'more problem')}"
    if (first := measured[0].option).n_groups and first.n_problems:
        n_groups = max(round(_roughly(n_more * first.n_groups / first.n_problems)), 1)
        remedy += f", from {counted(n_groups, 'new group')},"
    remedy += " would tell"
    if more.usd:
        remedy += f", for about {amounts.amount(_roughly(more.usd), 'usd').removesuffix('.00')}"
    elif more.tokens:
        remedy += f", for about {amounts.amount(_roughly(more.tokens), 'tokens')}"
    return OpenQuestion(question, f"{remedy}.", more)


def _roughly(count: float) -> float:
    return float(f"{count:.2g}")


def _measuring_cost(measured: Sequence[Candidate], axis: Axis, n_problems: int) -> float | None:
    """The cost of measuring each option up to `n_problems`. Options of one run and budget share samples."""
    by_setting = {}
    for one in measured:
        option = one.option
        if (cost := option.cost(axis)) is None or one.measurement is None:
            return None
        problem_cost = cost / (option.mean_samples or option.k) * one.measurement.samples.largest_k
        by_setting[option.source, option.budget] = problem_cost * max(
            n_problems - (option.n_problems or 0), 0
        )
    return sum(by_setting.values())
