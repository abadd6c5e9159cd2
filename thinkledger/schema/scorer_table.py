"""The scorers, and what each needs and gives. Other code asks this table, and never for a scorer's name."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

DEFAULT_SCORER = "auto"
FUNCTION = "FILE.py:FUNCTION"
"""The key in `SCORERS` for any function of the user's, in a file or as a Python callable."""


class ScorerKind(NamedTuple):
    implementation: str
    """`module:Class` in `grading.scorers`."""
    cue: str = "\n\nFinal answer:"
    """What a method that ends the thinking puts before the answer."""
    finds_answer: bool = False
    """It finds the answer itself in a worked solution, gold or thinking, so a prompt may ask for one."""
    short_answer: bool = False
    """A few words are a whole answer, so a forced one needs few tokens."""
    measure: Literal["accuracy", "agreement", "win rate"] = "accuracy"
    """What the mean of its scores is. Agreement and a win rate are relative to recorded replies, and say
    nothing of whether those were right."""
    needs_gold: bool = False
    list_gold: bool = False
    """A gold that is a list is one answer, and not several accepted ones."""
    needs_reference: bool = False
    """It compares a reply with the recorded one."""
    scores_calls: bool = False
    """Its gold is a list of tool calls."""
    reads_calls: bool = False
    """A reply with tool calls and no text is an answer."""
    comparable: bool = False
    """It can tell whether two answers are equal, so they can be voted on."""
    settings: tuple[str, ...] = ()
    """The settings that change its verdicts. They are stored with the run."""
    required: tuple[str, ...] = ()
    """The settings that it cannot do without."""
    argument: str = ""
    """A placeholder for what follows its name and a colon, as in `regex:PATTERN`."""
    quick: bool = False
    """It takes less time than handing a response to another thread would."""
    timeout_seconds: float = 30
    reads_columns: bool = False
    runs_reply: bool = False
    """It runs what the model wrote, which takes --allow-code."""
    runs_user_code: bool = False
    paid: bool = False
    version: int = 1
    """Raise it with any change of ours that could change a verdict."""

    @property
    def must_be_asked_for(self) -> bool:
        """Whether the user must name it each time, because it runs code or spends money.

        Ledgers are passed around, so a scorer that is merely stored in one must do neither.
        """
        return self.runs_reply or self.runs_user_code or self.paid


_JUDGED = ScorerKind(
    "", settings=("rubric", "judge_model", "judge_option"), reads_calls=True, timeout_seconds=300, paid=True
)
SCORERS = {
    "auto": ScorerKind(
        "auto:Auto", short_answer=True, finds_answer=True, needs_gold=True, comparable=True, quick=True
    ),
    "exact": ScorerKind("matching:Exact", short_answer=True, needs_gold=True, comparable=True, quick=True),
    "label": ScorerKind(
        "label:Label",
        "\n\nLabel:",
        short_answer=True,
        needs_gold=True,
        comparable=True,
        settings=("labels",),
        quick=True,
        version=2,
    ),
    "json": ScorerKind(
        "json_fields:JsonFields",
        "\n\nFinal JSON:\n",
        needs_gold=True,
        list_gold=True,
        comparable=True,
        quick=True,
        version=2,
    ),
    "regex": ScorerKind("matching:Regex", comparable=True, argument="PATTERN", timeout_seconds=2, version=2),
    "tests": ScorerKind(
        "code_tests:CodeTests",
        "\n\nFinal code:\n",
        timeout_seconds=10,
        reads_columns=True,
        runs_reply=True,
        version=2,
    ),
    "tool-call": ScorerKind(
        "tool_calls:ToolCall",
        scores_calls=True,
        list_gold=True,
        reads_calls=True,
        comparable=True,
        quick=True,
    ),
    "judge": _JUDGED._replace(
        implementation="judge:Judge", required=("rubric", "judge_model"), reads_columns=True, version=2
    ),
    "agree": _JUDGED._replace(implementation="recorded:Agree", measure="agreement", needs_reference=True),
    "pairwise": _JUDGED._replace(
        implementation="recorded:Pairwise",
        measure="win rate",
        needs_reference=True,
        required=("judge_model",),
    ),
    FUNCTION: ScorerKind(
        "user_function:UserFunction", reads_calls=True, reads_columns=True, runs_user_code=True
    ),
}

SCORER_USAGE = tuple(f"{name}:{kind.argument}" if kind.argument else name for name, kind in SCORERS.items())


def scorer_kind(scorer: str | Mapping[str, Any]) -> ScorerKind:
    """The row of `SCORERS` for a name as `--scorer` takes it, or for a run's `scorer`."""
    name = scorer if isinstance(scorer, str) else scorer.get("name", DEFAULT_SCORER)
    return SCORERS.get(name.partition(":")[0], SCORERS[FUNCTION])


def is_outdated(verdict_version: str) -> bool:
    """Whether a verdict is from an earlier version of its scorer, such as `tests-1-10s`."""
    named = re.match(r"([a-z-]+)-([0-9]{1,9})(-|$)", verdict_version)
    return named is not None and named[1] in SCORERS and int(named[2]) < SCORERS[named[1]].version
