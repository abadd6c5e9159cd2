"""An option is one way to deploy a model, with its score and its costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from thinkledger.analysis.deployment.setting_names import NamedSetting
from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.point_errors import interval_of
from thinkledger.evidence.query_samples import samples_of
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_samples import Samples
from thinkledger.evidence.workloads import Workload, workload_of
from thinkledger.fitting.selection.scoreboard import Scoreboard
from thinkledger.schema.arrays import Floats, Ints
from thinkledger.schema.limits import COSTS, Limits
from thinkledger.schema.limits import ON_TIME_PERCENT as ON_TIME_PERCENT
from thinkledger.schema.limits import Axis as Axis
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.policy_records import Ranker
from thinkledger.schema.run_records import Problem
from thinkledger.schema.vocabulary import NATURAL, Budget, Grade, counted_budget

Evidence = Literal["measured", "published"]

_RULES = {
    "vote": "a vote of",
    "settled-vote": "a vote of up to",
    "weighted-vote": "a vote, weighted by {}, of",
    "rerank": "the best by {} of",
}


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to deploy a model. Costs are means per query, all samples together; None means unknown."""

    model: str
    budget: Budget | None
    k: int
    selection: str | None
    method: str | None
    style: str | None
    differences: tuple[str, ...] = ()
    """All else that tells its run from the others, such as `system "Be brief."`."""
    setting: str | None = None
    """Its name for --against and `compare`. An option of several measured samples has none."""
    score: float
    """The observed score in percent, on the problems that it ran."""
    low: float | None
    high: float | None
    mean_tokens: float | None
    usd_per_1k: float | None
    seconds: float | None
    flops: float | None
    deadline_chance: float | None = None
    """The percent of queries that meet the deadline, if one was given."""
    assumed_cost: bool = False
    """The dollars rest on a scenario, because the source gives no token count."""
    omits_prompt: bool = False
    """The prompt's length is not known, so the costs that follow from a price, speed or size leave it out."""
    observed: tuple[Axis, ...] = ()
    """Dollars or seconds that were recorded with the attempts, and follow from no price or profile."""
    tier: str | None = None
    measured_tier: str | None = None
    """The service tier that the run's replies name. `tier` is the one that the dollars are for."""
    measure: str = "accuracy"
    """What the score is: accuracy or, against recorded replies, agreement or a win rate."""
    evidence: Evidence
    source: str | None
    """The run's name, or the published point's source."""
    point_id: str | None = None
    grade: Grade = "A1"
    n_problems: int | None
    n_groups: int | None = None
    """The number of groups that its problems come in, such as conversations. None without groups."""
    expected_score: float
    """The score less what luck adds to an option that is picked. It does not depend on the limits."""
    ranking_score: float
    """`score`, unless it lacks some of the others' problems: then a cautious estimate for all of them."""
    missing_percent: float = 0
    """The percent of its attempts that are unscored or unfinished. They count against a promise."""
    own_score: float | None = None
    """`score` if it ran on fewer problems than the others, and None otherwise."""
    on_time_seconds: float | None = None
    """The shortest deadline that it fits, in seconds."""
    mean_reward_calls: float | None = None
    """For a search, the mean number of calls of the user's reward model per query."""
    ranked_by: Ranker | None = None
    stop_confidence: float | None = None
    mean_samples: float | None = None
    """The mean number of samples that a settled vote draws. Its `k` is the most that it draws."""

    @property
    def named(self) -> NamedSetting:
        return NamedSetting(self.model, self.point_id or self.source, self.budget)

    def cost(self, axis: Axis) -> float | None:
        cost: float | None = getattr(self, COSTS[axis].field)
        return cost

    def limited_cost(self, axis: Axis) -> float | None:
        """The figure that a limit on this cost is compared with."""
        return self.on_time_seconds if COSTS[axis].is_deadline else self.cost(axis)

    def fits(self, limits: Limits) -> bool:
        """Whether it keeps all the limits on cost and is not excluded. An unknown cost does not fit."""
        return self.model not in limits.without and all(
            (cost := self.limited_cost(axis)) is not None and cost <= limit * (1 + 1e-9)
            for axis, limit in limits.costs.items()
        )

    @property
    def conditions(self) -> list[str]:
        """What sets it apart beside its model and budget. An effort's label already tells its method."""
        words = (self.method, self.style, *self.differences)
        return [word for word in words if word and word not in ("none", "effort")]

    def in_words(self, brief: bool = False) -> str:
        """As in `Qwen3-4B at a budget of 8,000 tokens with a vote of 4 samples`. `brief` omits one sample."""
        conditions = ", ".join(self.conditions)
        model = f"{self.model} ({conditions})" if conditions else self.model
        if isinstance(self.budget, int):
            model += f" at a budget of {self.budget:,} tokens"
        elif self.budget and counted_budget(self.budget) is not None:
            model += f" with {self.budget}"
        elif self.budget:
            model += " at its natural length" if self.budget == NATURAL else f" at the setting {self.budget}"
        if brief and self.k == 1:
            return model
        rule = _RULES.get(self.selection or "", "").format(self.ranked_by or "reward")
        samples = f"{rule} {self.k:,} samples".strip() if self.k > 1 else "one sample"
        stop = f", stopped at {100 * self.stop_confidence:g}% confidence" if self.stop_confidence else ""
        return f"{model} with {samples}{stop}"


@dataclass(frozen=True)
class ProblemSet:
    """The problems of all the runs that can be paired with one another."""

    number: int
    problems: Sequence[Problem]
    groups: Ints | None


@dataclass(frozen=True)
class Measurement:
    """The attempts behind an option."""

    attempts: RunAttempts
    samples: Samples
    problem_set: ProblemSet
    shares: Floats
    """(problems of the set,): its score on each, from 0 to 1. NaN where it has none."""
    missing: Floats
    """(the set's problems,): the share of attempts that are unscored or unfinished."""
    columns: Ints
    """The indices of the run's own problems in the set."""
    draws: Floats | None = None
    """(the run's problems, samples): for a vote that stops early, the chance that it draws each sample."""
    cost_scales: Mapping[Axis, float] = field(default_factory=dict)
    """What its costs were multiplied by, to stand for problems that it lacks. See `unequal_costs.py`."""


@dataclass(frozen=True)
class Candidate:
    option: Option
    rates: Rates
    warnings: tuple[Notice, ...] = ()
    """Warnings to show if this one is chosen."""
    measurement: Measurement | None = None

    @property
    def is_setting(self) -> bool:
        """Whether `MODEL@BUDGET` can name it: it is one sample, or a published score of any number."""
        return self.option.k == 1 or self.measurement is None


@dataclass(frozen=True)
class Candidates:
    benchmark: str
    evidence: Evidence
    members: Sequence[Candidate]
    warnings: Sequence[Notice]
    unscored: Sequence[str] = ()
    """The settings that were begun and have no score at all, so that they are no options yet."""
    board: Scoreboard | None = None
    """The members' scoreboard. None until they are `ranked`, or if there are none."""

    @property
    def options(self) -> list[Option]:
        return [one.option for one in self.members]

    def on_equal_terms(self, point: Point) -> Point:
        """The point with its option's `ranking_score`, if that ran on fewer problems, as in a race."""
        setting = (point.source_id, point.budget or point.budget_label, samples_of(point))
        for option in self.options:
            same_rule = option.k == 1 or (option.selection == point.selection and not option.stop_confidence)
            same = same_rule and (option.source, option.budget, option.k) == setting
            if same and option.own_score is not None:
                score = option.ranking_score
                return point.replace(score=score, score_low=None, score_high=None)
        return point


def leaves_answer_out(point: Point) -> bool:
    """Whether only a thinking budget is known, which leaves a query's total tokens unknown."""
    return point.budget_scope == "thinking" and point.mean_tokens is None


def option_of(
    point: Point, rates: Rates, deadline_seconds: float | None, attempts: Outcomes | None = None
) -> Option:
    """The option for a point. Pass `attempts` if the point was just computed from them."""
    workload = workload_of(point)
    if leaves_answer_out(point):
        workload = replace(workload, output_tokens=None)
    elif attempts and point.mean_tokens is None and (each := attempts.mean(attempts.tokens_or_cap)):
        workload = replace(workload, output_tokens=workload.samples * each)
    usd, timing = rates.usd(workload), rates.timing(workload, deadline_seconds, attempts)
    low, high = interval_of(point)
    reward_calls = attempts.mean(attempts.reward_calls) if attempts else None
    seen_seconds = attempts.mean(attempts.seconds) if attempts else point.mean_seconds
    observed: dict[Axis, float | None] = {"usd": point.mean_usd, "seconds": seen_seconds}
    tokens = max(round(point.proxy_value), 1) if point.proxy == "C_tok" and point.proxy_value else None
    return Option(
        model=point.model,
        budget=point.budget or point.budget_label or tokens,
        k=workload.samples,
        selection=point.selection,
        method=point.method,
        style=point.style,
        score=point.score,
        expected_score=point.score,
        ranking_score=point.score,
        tier=rates.tier,
        mean_reward_calls=reward_calls and reward_calls * workload.samples,
        measured_tier=rates.served_tier,
        low=low,
        high=high,
        mean_tokens=workload.output_tokens,
        usd_per_1k=None if usd is None else 1000 * usd,
        seconds=timing.mean_seconds if timing else None,
        flops=rates.flops(workload),
        deadline_chance=timing.on_time_percent if timing else None,
        on_time_seconds=timing.least_deadline(ON_TIME_PERCENT) if timing else None,
        omits_prompt=point.mean_prompt_tokens is None,
        observed=tuple(axis for axis, seen in observed.items() if seen is not None),
        evidence="published" if point.run_id is None else "measured",
        source=point.source_id,
        point_id=point.id or None,
        grade=point.grade,
        n_problems=point.n_problems,
    )


def with_deadline(option: Option, rates: Rates, attempts: Outcomes, deadline_seconds: float | None) -> Option:
    """The option with the chance that it meets the deadline, and the shortest that it fits, on `attempts`."""
    # A settled vote draws its samples one after another, so the deadline must leave room for all of them.
    together, in_turn = (1, option.k) if option.stop_confidence else (option.k, 1)
    workload = Workload(option.mean_tokens, samples=together)
    timing = rates.timing(workload, deadline_seconds and deadline_seconds / in_turn, attempts)
    least = timing.least_deadline(ON_TIME_PERCENT) if timing else None
    return replace(
        option,
        deadline_chance=timing.on_time_percent if timing else None,
        on_time_seconds=least and least * in_turn,
    )


def attempt_costs(candidate: Candidate, outcomes: Outcomes, axis: Axis) -> Floats:
    """(problems, samples): each attempt's cost, in the option's unit.

    Where the attempts' own costs are not all known, the option's mean is shared out by their tokens.
    """
    option, tokens = candidate.option, outcomes.tokens_or_cap
    own = tokens if axis == "tokens" else candidate.rates.attempt_costs(outcomes, axis)
    if outcomes.mean(own) is not None or not option.mean_tokens:
        return own
    return tokens * (option.cost(axis) or 0) / (option.mean_tokens or 1)


def relative_costs(candidate: Candidate, outcomes: Outcomes, axis: Axis) -> Floats:
    """(the run's problems,): what a query costs on each, as a multiple of the option's mean."""
    costs = attempt_costs(candidate, outcomes, axis)
    draws = candidate.measurement.draws if candidate.measurement else None
    # A vote that stops early draws more samples on hard problems.
    each = outcomes.per_problem(costs) if draws is None else outcomes.total_per_problem(costs * draws)
    mean = each[outcomes.n_samples > 0].mean()
    scale = candidate.measurement.cost_scales.get(axis, 1) if candidate.measurement else 1
    return (each / mean if mean > 0 else np.ones(len(each))) / scale
