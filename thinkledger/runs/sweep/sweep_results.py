"""The results of a sweep and of its dry run."""

from collections.abc import Sequence
from dataclasses import dataclass

from thinkledger.analysis.deployment.promises import Promise
from thinkledger.fitting.selection.racing import Ending, Reason
from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import Budget, RunState


@dataclass(frozen=True)
class BudgetScore:
    """Percent throughout, with a 95% interval."""

    budget: Budget
    score: float
    low: float | None
    high: float | None
    n_problems: int | None
    mean_tokens: float | None
    truncated_percent: float | None
    no_answer_percent: float | None
    over_budget_percent: float | None
    thought_percent: float | None = None
    capped: bool = False
    """Another limit than the budget cut its replies off, so the score is that limit's."""
    same_as: Budget | None = None
    """A lower budget that the service treats as it does this one."""
    turned_right: int | None = None
    turned_wrong: int | None = None
    """With `turned_right`, the answers that this revision changed."""
    mean_reward_calls: float | None = None
    """Of a search. Their cost is in no count of tokens or dollars."""


@dataclass(frozen=True)
class SweptRun:
    id: int
    name: str
    series: str | None
    model: str
    benchmark: str
    method: str | None
    style: str | None
    state: RunState
    attempts: int
    new_attempts: int
    curve: Sequence[BudgetScore]
    measure: str
    """What its scores are: accuracy, or the agreement or win rate against recorded replies."""


@dataclass(frozen=True)
class RacedOption:
    """Scores are in percent, on the option's own problems, with a 95% interval."""

    label: str
    run: str
    model: str
    budget: Budget
    n_problems: int
    score: float | None
    low: float
    high: float
    mean_tokens: float | None
    usd_per_1k: float | None
    dropped: Reason | None
    by: str | None
    """The label of the option that put it out."""


@dataclass(frozen=True)
class RaceResult:
    ended: Ending
    choice: RacedOption | None
    headline: str
    promise: Promise | None
    """This and the two before are what `recommend` says of the race's options."""
    options: Sequence[RacedOption]
    n_problems: int
    spent_percent: float | None
    """Of the cost of every option on every problem: in dollars if all have a price, else in tokens."""
    saved_tokens: int
    saved_usd: float | None
    """This and the two before are estimates, from the problems that each option saw."""


@dataclass(frozen=True)
class SweepResult:
    """The runs as they now stand, and what this call spent, loading models aside."""

    runs: Sequence[SweptRun]
    decoded_tokens: int
    prefill_tokens: int
    seconds: float
    usd: float | None
    """None unless every model that ran has a price."""
    warnings: Sequence[Notice]
    scorer_usd: float | None = None
    """What a judge has cost, which is not in `usd`."""
    race: RaceResult | None = None
    checked_attempts: int = 0
    """Stored attempts that were made again, to check that their server is unchanged. `usd` covers them."""
    notes: Sequence[str] = ()
    """How the data sets were read."""


@dataclass(frozen=True)
class PlannedRun:
    name: str
    model: str
    benchmark: str
    method: str | None
    style: str | None
    attempts: int
    new_attempts: int
    max_decoded_tokens: int | None
    """None where nothing caps a reply."""
    max_prompt_tokens: int | None
    """Sent in all requests together, as if nothing were cached. None for an app, which writes its own."""
    max_usd: float | None
    expected_tokens: float | None = None
    """To be decoded. None where the run has no attempts to tell by."""
    expected_usd: float | None = None


@dataclass(frozen=True)
class SweepEstimate:
    runs: Sequence[PlannedRun]
    new_attempts: int
    max_decoded_tokens: int | None
    max_prompt_tokens: int | None
    max_usd: float | None
    warnings: Sequence[Notice]
    decoded_tokens: int = 0
    prefill_tokens: int = 0
    seconds: float = 0
    expected_tokens: float | None = None
    """None unless every run that lacks attempts has some too. The intervals are at 95%."""
    expected_tokens_low: float | None = None
    expected_tokens_high: float | None = None
    expected_usd: float | None = None
    expected_usd_low: float | None = None
    expected_usd_high: float | None = None
    smallest_difference: float | None = None
    """In points: what a comparison of two options on this many problems finds four times in five."""
    checked_attempts: int = 0
    """Stored attempts that would be made again, to check their server. They are in no figure above."""
    check_max_usd: float | None = None
    notes: Sequence[str] = ()
