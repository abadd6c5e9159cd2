"""The results of a sweep and of its dry run."""

from collections.abc import Sequence
from dataclasses import dataclass

from thinkledger.analysis.deployment.promises import Promise
from thinkledger.fitting.selection.racing import Ending, Reason
from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import Budget, RunState


@dataclass(frozen=True)
class BudgetScore:
    """A run's result at one budget. The score is in percent, and `low` and `high` are its 95% interval."""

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
    """Whether a limit other than the budget cut replies off, so that the score reflects that limit."""
    same_as: Budget | None = None
    """A lower budget that the service treats the same as this one."""
    turned_right: int | None = None
    turned_wrong: int | None = None
    """How many answers this revision made wrong. `turned_right` counts those that it made right."""
    mean_reward_calls: float | None = None
    """A search's mean calls of the reward per attempt. No count of tokens or dollars includes their cost."""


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
    """One option of a race. Its score is in percent, on the problems that it ran, with a 95% interval."""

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
    """The label of the option that eliminated this one."""


@dataclass(frozen=True)
class RaceResult:
    ended: Ending
    choice: RacedOption | None
    headline: str
    promise: Promise | None
    """`choice`, `headline` and `promise` are what `recommend` says of the race's options."""
    options: Sequence[RacedOption]
    n_problems: int
    spent_percent: float | None
    """The percent spent of what every option on every problem would cost.

    It is reckoned in dollars if all options have a price, else in tokens.
    """
    saved_tokens: int
    saved_usd: float | None
    """`spent_percent` and both savings are estimates, from the problems that each option ran."""


@dataclass(frozen=True)
class SweepResult:
    """The runs as they now stand, and what this call spent, not counting the loading of models."""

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
    """The prompt tokens of all requests, as if nothing were cached. None for an app, which writes its own."""
    max_usd: float | None
    expected_tokens: float | None = None
    """The tokens likely to be decoded. None if the run has no stored attempts to estimate from."""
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
    """The tokens likely to be decoded. None if an unfinished run has no stored attempts to estimate from.

    The `_low` and `_high` fields are 95% intervals.
    """
    expected_tokens_low: float | None = None
    expected_tokens_high: float | None = None
    expected_usd: float | None = None
    expected_usd_low: float | None = None
    expected_usd_high: float | None = None
    smallest_difference: float | None = None
    """The gap in points that a comparison of two options on this many problems detects 80% of the time."""
    checked_attempts: int = 0
    """How many stored attempts would be made again, to check their server. No figure above includes them."""
    check_max_usd: float | None = None
    notes: Sequence[str] = ()
