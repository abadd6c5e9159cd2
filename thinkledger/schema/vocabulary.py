"""The closed sets of words. They are stored and printed as written here."""

import re
from typing import Literal, get_args

Grade = Literal["A1", "A2", "A3", "B", "C", "D"]
Mechanism = Literal["M1", "M2", "M3", "M4"]
Proxy = Literal["C_tok", "C_samp", "C_usd", "C_flops"]
Unit = Literal["percent", "elo", "ratio"]
Kind = Literal["level", "change", "relative-change"]
BudgetScope = Literal["output", "thinking"]
"""What a token budget limits."""
TokenBasis = Literal["cap", "mean"]
Status = Literal[
    "correct", "wrong", "no-answer", "grader-timeout", "partial", "pending", "scorer-error", "refused"
]
AnswerType = Literal["math", "choice", "yes-no", "text"]
GradingMode = Literal["answer", "paper"]
RunOrigin = Literal["sweep", "import"]
RunState = Literal["running", "finished", "interrupted", "failed"]
ModelType = Literal["instruction", "math", "reasoning"]
NameKind = Literal["model", "benchmark"]

Budget = int | str
"""Tokens, or a label such as `high`, which has an order and is never fitted."""

GRADES: tuple[Grade, ...] = get_args(Grade)
STATUSES: tuple[Status, ...] = get_args(Status)
UNSCORED: tuple[Status, ...] = ("pending", "scorer-error")
"""The statuses of attempts that are left out of a score, and counted beside it."""
FITTED_GRADES: frozenset[Grade] = frozenset({"A1", "A2", "A3", "B"})
READING_ERROR_POINTS: dict[Grade, float] = {"A1": 0, "A2": 0, "A3": 1, "B": 2, "C": 0}

MECHANISM_NAMES: dict[Mechanism, str] = {
    "M1": "internal reasoning",
    "M2": "external sampling",
    "M3": "budget forcing",
    "M4": "adaptive allocation",
}
PROXY_UNITS: dict[Proxy, str] = {"C_tok": "tokens", "C_samp": "samples", "C_usd": "usd", "C_flops": "flops"}

LARGEST_STORED = 2**53
"""The largest whole number that may be stored. SQLite and JSON both hold it exactly."""

EXPORT_FORMATS = ("csv", "paper", "jsonl", "markdown", "latex", "bibtex")

MEASURED = "local-run"
"""The `source_type` of a point that was computed from attempts."""

NATURAL = "natural"
"""The budget of an attempt that ran to its own end."""

LABEL_ORDER: dict[str, int] = {
    "none": 0,
    "minimal": 1,
    "standard": 1,
    "low": 2,
    "medium": 3,
    "high": 4,
    "extended": 4,
    "xhigh": 5,
    "max": 6,
    NATURAL: 9,
}

STANDARD = "standard"
"""The usual tier of a hosted service. Each tier has its own price."""
USUAL_MULTIPLES = {STANDARD: 1.0, "flex": 0.5, "batch": 0.5, "priority": 2.0, "fast": 2.0, "ultrafast": 3.0}
"""Each tier's multiple of the standard price, for a model whose maker's list does not give it. Any other name
that a reply gives, such as `default`, is the standard tier."""
SERVICE_TIERS = tuple(USUAL_MULTIPLES)
MEASURING_TIERS = ("flex", "batch")
"""Tiers that are cheap because a reply may wait long, so people measure on them but do not deploy."""


def counted_budget(budget: Budget) -> int | None:
    """The number in a budget label such as `2 revisions` or `8 candidates`. None for any other budget."""
    found = re.fullmatch(r"(\d{1,9}) (?:revision|candidate)s?", str(budget))
    return int(found[1]) if found else None


def label_order(label: str) -> int | None:
    """Its place among the labels of one curve; None for one that is not known."""
    return LABEL_ORDER.get(label.casefold(), counted_budget(label))


def budget_order(budget: Budget) -> tuple[int, int, str]:
    """Sort key: no thinking, then numbers, then known labels by effort, then other labels."""
    if budget == "none":
        return (0, 0, "")
    if isinstance(budget, str):
        order = label_order(budget)
        return (1, LABEL_ORDER[NATURAL] - 1 if order is None else order, budget)
    return (0, budget, "")
