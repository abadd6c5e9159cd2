"""What a deployment may cost, and what it must be promised to score.

A limit on a cost is a field of `Limits`, named in that cost's row of `COSTS`. The flags, `recommend`, the
race, escalation and the report's page all read it from there.

A new cost also needs its figure in an `Option`, which `analysis/deployment/options.py` works out.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from thinkledger.schema.settings import Settings, setting

Axis = Literal["tokens", "usd", "seconds", "flops"]
"""A kind of cost. One that `is_counted` has the name of the `Attempt` field that holds it."""

ON_TIME_PERCENT = 95
"""An option fits a deadline if at least this share of its queries would meet it."""
DEFAULT_CONFIDENCE = 95
DEFAULT_WITHIN_POINTS = 2


class Cost(NamedTuple):
    """Something that a query uses up, and the words for it."""

    field: str
    """The field of an `Option` that holds its mean."""
    name: str
    title: str
    """The title of a chart's axis for this cost."""
    amount: str
    """The words for an amount of it, with {} for the number."""
    needs: str
    """What an option lacks if this cost is not known."""
    is_counted: bool = False
    """Whether each attempt records it, so that no price, speed or size is needed."""
    limit: str | None = None
    """The field of `Limits` that limits it."""
    slider: str = ""
    """The label of that limit in the report."""
    is_deadline: bool = False
    """Whether the limit applies to `ON_TIME_PERCENT` percent of queries, and not to the mean."""

    @property
    def limit_words(self) -> str:
        """The words for a limit, with {} for the number."""
        return f"{self.amount} for {ON_TIME_PERCENT}% of queries" if self.is_deadline else self.amount


COSTS: dict[Axis, Cost] = {
    "tokens": Cost(
        field="mean_tokens",
        name="tokens",
        title="Mean tokens per query",
        amount="{} tokens a query",
        needs="token count",
        is_counted=True,
        limit="max_tokens",
        slider="Most tokens a query",
    ),
    "usd": Cost(
        field="usd_per_1k",
        name="dollars",
        title="Dollars per 1,000 queries",
        amount="${} per 1,000 queries",
        needs="price",
        limit="max_usd_per_1k",
        slider="Most $ per 1,000 queries",
    ),
    "seconds": Cost(
        field="seconds",
        name="seconds",
        title="Mean seconds per query",
        amount="{} s",
        needs="latency profile",
        limit="max_seconds",
        slider="Deadline in seconds",
        is_deadline=True,
    ),
    "flops": Cost(
        field="flops",
        name="FLOPs",
        title="FLOPs per query",
        amount="{} FLOPs a query",
        needs="model size",
    ),
}
LIMIT_NAMES: dict[Axis, str] = {axis: cost.limit for axis, cost in COSTS.items() if cost.limit}
"""The costs that can be limited, each with its field of `Limits`."""


@dataclass(frozen=True)
class Limits(Settings):
    title = "Limits"

    max_tokens: float | None = setting(
        None, "Mean tokens generated for a query, all samples together.", metavar="TOKENS", gt=0
    )
    max_usd_per_1k: float | None = setting(None, "Mean dollars for 1,000 queries.", metavar="USD", gt=0)
    max_seconds: float | None = setting(
        None, f"A deadline that {ON_TIME_PERCENT}% of queries must meet.", metavar="SECONDS", gt=0
    )
    min_score: float | None = setting(
        None,
        "Find the cheapest option that is promised to reach this score.",
        metavar="PERCENT",
        ge=0,
        le=100,
    )
    within: float | None = setting(
        None,
        "Find the cheapest option that is promised to lose at most this many points against the best, or"
        " against --against.",
        metavar="POINTS",
        ge=0,
        le=100,
    )
    against: str | None = setting(
        None,
        f"What you run today, as MODEL or MODEL@BUDGET. --within ({DEFAULT_WITHIN_POINTS} unless given) then"
        " counts from this setting.",
        metavar="SETTING",
    )
    confidence: float = setting(
        DEFAULT_CONFIDENCE, "How sure a promise must be.", metavar="PERCENT", ge=50, le=99.99
    )
    without: tuple[str, ...] = ()
    """Models to leave out of the choice."""

    @property
    def costs(self) -> dict[Axis, float]:
        """The limits on cost that were given."""
        given = {axis: getattr(self, name) for axis, name in LIMIT_NAMES.items()}
        return {axis: limit for axis, limit in given.items() if limit is not None}

    @property
    def axes(self) -> list[Axis]:
        return list(self.costs)

    @property
    def allowed_loss(self) -> float | None:
        """The points that may be lost: `within`, or its default if only `against` is given."""
        return DEFAULT_WITHIN_POINTS if self.within is None and self.against is not None else self.within

    @property
    def asks_for_promise(self) -> bool:
        return self.min_score is not None or self.allowed_loss is not None

    def words_for(self, axis: Axis) -> str:
        """One of the limits on cost, as in `4,000 tokens a query`."""
        return COSTS[axis].limit_words.format(f"{self.costs[axis]:,.10g}")

    def in_words(self) -> str:
        """The limits on cost, as in ` within 4,000 tokens a query`; empty if there are none."""
        listed = " and ".join(map(self.words_for, self.costs))
        return f" within {listed}" if listed else ""


NO_LIMITS = Limits()
