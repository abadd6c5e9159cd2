"""The result of `recommend`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from thinkledger.analysis.deployment.choosing import RungName
from thinkledger.analysis.deployment.options import Axis, Evidence, Option
from thinkledger.analysis.deployment.promises import MoreProblems, Promise
from thinkledger.schema.limits import Limits
from thinkledger.schema.notices import Notice
from thinkledger.schema.policy_records import PolicyStep, SavedPolicy, Trigger
from thinkledger.schema.vocabulary import Budget


@dataclass(frozen=True, kw_only=True)
class Rung(Option):
    rung: RungName
    step_up_points: float | None
    step_up_cost: float | None
    """What it costs over the rung below, in the unit of `cheapest_by`. `step_up_points` is what it gains."""
    tied_with_best: bool
    request: Mapping[str, Any] | None


@dataclass(frozen=True)
class Escalation:
    by: Trigger
    within: float
    against: Option
    """The best single option, or the one named by --against. The steps lose at most `within` against it."""
    cost_percent: float
    """The steps' cost as a percent of that option's."""
    answered_percent: Sequence[float]
    """The percent of queries that end at each step."""
    options: Sequence[Option]
    """The option at each step, with its figures as if it ran alone."""


@dataclass(frozen=True, kw_only=True)
class GroupChoice:
    """The choice for the problems with one value of the --by column. Its fields are None if nothing fits."""

    value: str
    n_problems: int
    model: str | None = None
    budget: Budget | None = None
    k: int | None = None
    score: float | None = None
    low: float | None = None
    high: float | None = None
    choice: Option | None = None
    """The chosen option, with its score and costs on these problems."""
    promise: Promise | None = None
    single_score: float | None = None
    """What the best single setting for all groups scored on these problems."""
    request: Mapping[str, Any] | None = None
    steps: Sequence[PolicyStep] = ()
    options: Sequence[Option] = field(default=(), repr=False)
    """Every option, as it did on these problems."""


@dataclass(frozen=True)
class Routing:
    """The groups' choices together, against one setting for all. Costs are in the unit of `cheapest_by`."""

    score: float
    cost: float | None
    single_cost: float | None
    saving_percent: float | None
    """Negative where routing costs more."""
    single_holds: bool | None
    """Whether the one setting is promised in every group. None where no promise was asked for."""


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """What to deploy. If nothing fits, `model` and the other fields of the choice are None."""

    benchmark: str
    headline: str = ""
    """The decision in one sentence or two: the setting, its saving, and the promise or the lack of one."""
    promise: Promise | None = None
    """None if no promise was asked for. If none could be made, any choice is the likeliest option."""
    model: str | None = None
    budget: Budget | None = None
    k: int | None = None
    score: float | None = None
    """What to expect: the observed score, less what the luck of winning added to it."""
    low: float | None = None
    high: float | None = None
    deadline_chance: float | None = None
    min_score_chance: float | None = None
    """The promise's chance in percent, if the promise includes `min_score`."""
    over_limit_percent: Mapping[Axis, float] = field(default_factory=dict)
    """For each limit, the percent of single queries that exceed it."""
    reason: str
    choice: Option | None = None
    """The option in full, with its costs and the score that it was seen to have."""
    request: Mapping[str, Any] | None = None
    """The fields of the one request that deploys the choice. None where it takes more."""
    app_change: str | None = None
    """For a run of the user's app, what to change in the app. It takes the place of `request`."""
    needs: Sequence[str] = ()
    """What the score needs beyond one plain request, such as a vote."""
    plain_cap_score: float | None = None
    server_settings: Mapping[str, str] = field(default_factory=dict)
    steps: Sequence[PolicyStep] = ()
    escalation: Escalation | None = None
    """With several steps, `model`, `budget` and `k` are the last step's, and the figures cover all steps."""
    ladder: Sequence[Rung] = ()
    """The best, good-value and cheap options within the limits on cost, best first."""
    ties: Sequence[Option] = ()
    """The options tied with the choice that are on the frontier or cost the same, cheapest first."""
    open_question: str | None = None
    """What the evidence leaves open, and what would settle it."""
    more_problems: MoreProblems | None = None
    by: str | None = None
    groups: Sequence[GroupChoice] = ()
    routing: Routing | None = None
    """With `by`, the promise covers all groups together, and `choice` is the single setting for all."""
    cheapest_by: Axis | None = None
    evidence: Evidence
    limits: Limits
    n_options: int
    n_within_limits: int
    assumptions: Sequence[str] = ()
    output: str | None = None
    """The file that the policy was saved to."""
    warnings: Sequence[Notice]

    @property
    def policy(self) -> SavedPolicy | None:
        if self.choice is None:
            return None
        expected = {name: getattr(self, name) for name in ("score", "low", "high")}
        expected |= {name: getattr(self.choice, name) for name in ("mean_tokens", "usd_per_1k", "seconds")}
        trigger = self.escalation.by if self.escalation and len(self.steps) > 1 else None
        return SavedPolicy(
            benchmark=self.benchmark,
            escalate=trigger,
            steps=list(self.steps),
            by=self.by,
            routes={group.value: list(group.steps) for group in self.groups if group.steps},
            expected=expected,
        )
