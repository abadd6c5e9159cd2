"""The budget methods, and what other code may ask about one.

A new method is a row here and a file in `runs/methods`. A setting of its own is a field of `MethodSettings`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from thinkledger.schema.settings import Settings, setting
from thinkledger.schema.vocabulary import BudgetScope

DEFAULT_METHOD = "direct"
LONG_ANSWER_TOKENS = 512
_MOST_TOKENS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class MethodSettings(Settings):
    """The settings of single methods. None means the default in the method's row of `METHODS`."""

    title = "Settings of the methods"

    alpha: int | None = setting(
        None,
        "early-stop: tokens kept for the conclusion.  [default: 25; more where answers are long]",
        metavar="N",
        ge=1,
        le=_MOST_TOKENS,
    )
    waits: int | None = setting(
        None, "force: ends of thinking to replace by Wait.  [default: 0]", metavar="N", ge=0, le=1_000
    )
    answer_tokens: int | None = setting(
        None,
        "force: the answer's own cap.  [default: 100; more where answers are long]",
        metavar="N",
        ge=1,
        le=_MOST_TOKENS,
    )
    beam_width: int | None = setting(
        None,
        "search: next steps drawn from each solution that is kept.  [default: 2]",
        metavar="N",
        ge=2,
        le=1_000,
    )
    search_steps: int | None = setting(
        None,
        "search: the most steps; the last runs to the reply's end.  [default: 40]",
        metavar="N",
        ge=1,
        le=1_000,
    )


@dataclass(frozen=True)
class MethodKind:
    implementation: str
    """`module:Class` in `runs.methods`."""
    settings: Mapping[str, int] = field(default_factory=dict)
    """Its fields of `MethodSettings`, with their defaults. The class takes them as keyword arguments."""
    splices: bool = False
    """It writes into the model's own turn to ask for an answer, which takes an engine with token ids."""
    scope: BudgetScope = "output"
    reserve: str = ""
    """The setting that says how much of each budget is kept back for the answer."""
    for_long_answers: Mapping[str, int | None] = field(default_factory=dict)
    """The defaults that differ where an answer is JSON, code or prose."""
    in_run_name: tuple[str, ...] = ()
    """The settings that a run's name shows, unless they are 0."""
    counts: str = ""
    """What its budgets count, where that is not tokens. They are then labels, such as `2 revisions`."""
    is_chain: bool = False
    """Each budget goes on from the answer at the one before, so all from 0 up to the largest are stored."""
    needs_reward: bool = False
    """It ranks parts of the model's own turn by `--reward`, which takes an engine with token ids."""


METHODS = {
    DEFAULT_METHOD: MethodKind("cutting:Direct"),
    "early-stop": MethodKind(
        "cutting:EarlyStop", {"alpha": 25}, splices=True, reserve="alpha", for_long_answers={"alpha": None}
    ),
    "force": MethodKind(
        "forcing:Force",
        {"waits": 0, "answer_tokens": 100},
        splices=True,
        scope="thinking",
        for_long_answers={"answer_tokens": LONG_ANSWER_TOKENS},
        in_run_name=("waits",),
    ),
    "revise": MethodKind("revising:Revise", counts="revision", is_chain=True),
    "search": MethodKind(
        "searching:Search", {"beam_width": 2, "search_steps": 40}, counts="candidate", needs_reward=True
    ),
}


def limits_thinking(method: str | None) -> bool:
    """Whether this method's budget limits only the thinking, and not the answer."""
    return method == "thinking-budget" or (method in METHODS and METHODS[method].scope == "thinking")
