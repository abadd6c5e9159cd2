"""Runs, and the problems, traces and attempts in them.

Records that come by the million are named tuples: whoever makes one has validated it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlmodel import Field

from thinkledger.schema.record import Record
from thinkledger.schema.spellings import content_hash
from thinkledger.schema.thinking import KNOWN_MARKERS, Markers, answer_part
from thinkledger.schema.vocabulary import (
    UNSCORED,
    AnswerType,
    Budget,
    GradingMode,
    RunOrigin,
    RunState,
    Status,
)

OUTDATED_BY = "outdated_by"
"""A key of `Run.environment`: the name of a run on the same server that found the model changed."""
HIDES_THINKING = "hides_thinking"
"""A key of `Run.environment`: the service's template opens the thinking, so cut-off replies are thinking."""
UNRECORDED = "unrecorded"
"""A key of `Run.environment`: the settings that a migrated run's identity leaves out. Any value matches."""
COPIED_FROM = "copied_from"
"""A key of `Run.environment`: it began with copies. The value marks the first run in that line of copies."""
EXTERNAL_GRADER = "external"
"""The grader version of a verdict that another tool gave. Regrading leaves it alone."""

GIVEN = "given"
"""The `extraction` of an answer that came without a response. Only the verdict holds such an answer."""
LONGEST_DETAIL = 500
"""The most characters of `Verdict.detail` that are stored."""

ToolCalls = tuple[Mapping[str, Any], ...]
"""In OpenAI's chat form: each has `id`, `type` and `function`, which holds `name` and `arguments` as text."""


_LEADING_SPACE = re.compile(r"\A(?:\s*\n| (?! ))")


class Run(Record):
    """One model on one benchmark with one method and style. Runs are never pooled."""

    id: int = 0
    """Given by the ledger; 0 before the run is stored."""
    name: str
    identity: str
    """A hash of all that changes the outputs. It leaves out budgets and counts, so a run can grow."""
    origin: RunOrigin
    model: str
    benchmark: str
    method: str | None = None
    style: str | None = None
    grading: GradingMode = "answer"
    settings: dict[str, Any] = Field(default_factory=dict)
    """What `identity` hashes. Never a key or a password."""
    environment: dict[str, Any] = Field(default_factory=dict)
    """Engine version and hardware, or the name of the imported file."""
    created_at: str
    state: RunState = "finished"
    planned_attempts: int | None = None
    decoded_tokens: int = 0
    prefill_tokens: int = 0
    seconds: float = 0
    revision: int = 0
    """Rises with every change to the run's attempts."""
    summarised_revision: int = 0
    """The revision that the stored measured points were computed from."""
    model_version: str | None = None
    """The model's version, as the replies name it."""
    scorer: dict[str, Any] = Field(default_factory=dict)
    """The scorer's `name` and settings. Empty for the built-in grader."""
    scorer_usd: float = 0
    """What scoring has cost, as with a judge. It is no part of any query's cost."""
    race: dict[str, Any] = Field(default_factory=dict)
    """Where a race stopped measuring the run's budgets, and why. Empty for a run that was not raced."""
    checked_at: str | None = None
    """When its server was last found to answer as it did for the stored replies."""
    superseded_by: int | None = None
    """The id of the run that measured this setting again. No decision uses a superseded run."""


class Withdrawal(Record):
    """A run was taken out of every result or, if `undone`, brought back. Its attempts stay in the file."""

    run_id: int
    undone: bool = False
    reason: str = Field(min_length=1)
    made_at: str


@dataclass(frozen=True)
class Problem:
    id: str
    gold: str | None
    """The right answer. None where another tool did the scoring, or the scorer needs none."""
    question: str | None = None
    """The question as the model sees it, with any options. None for imported attempts."""
    answer_type: AnswerType | None = None
    """None: inferred from the gold."""
    choices: tuple[str, ...] = ()
    """The options' texts, for A, B, C and so on."""
    level: str | None = None
    n_samples: int | None = None
    n_correct: int | None = None
    """How many of `n_samples` were right. A file of counts gives these two in place of attempts."""
    messages: tuple[Mapping[str, Any], ...] = field(default=(), hash=False)
    """The chat as it is sent, where the user gave one: in OpenAI's form, with images as data URLs."""
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The row's columns under their own headings, for its scorer. They change nothing that is generated."""
    tools: tuple[Mapping[str, Any], ...] = field(default=(), hash=False)
    tool_choice: str | Mapping[str, Any] | None = field(default=None, hash=False)
    response_format: Mapping[str, Any] | None = field(default=None, hash=False)
    """`tools`, `tool_choice` and `response_format` are in OpenAI's chat form, and are sent as they are."""
    group: str | None = None
    """An id shared by problems that are not independent, such as the turns of a conversation."""
    accepted: tuple[str, ...] = ()
    """Further answers that are right, beside `gold`."""
    reference: Mapping[str, Any] | None = field(default=None, hash=False)
    """The assistant's message that a log recorded, in OpenAI's chat form, with any `tool_calls`."""

    @property
    def text_hash(self) -> str | None:
        return None if self.question is None else content_hash(self.question)[:16]


class Verdict(NamedTuple):
    status: Status
    answer: str | None
    canonical: str | None
    """The answer in a form that is the same for equal answers, whatever the gold. Votes compare it."""
    extraction: str | None
    """The rule that found the answer: box, phrase, number, option or given."""
    grader_version: str
    partial_score: float | None = None
    """Above 0 and below 1, for the status `partial` alone."""
    detail: str | None = None
    """What a scorer that failed, or a service that refused, said."""

    @property
    def score(self) -> float | None:
        """The score from 0 to 1, or None if the attempt is pending or its scorer failed."""
        return None if self.status in UNSCORED else self.partial_score or float(self.status == "correct")

    def with_score(self, score: float) -> "Verdict":
        """This verdict with the status that a score from 0 to 1 earns."""
        if 0 < score < 1:
            return self._replace(status="partial", partial_score=score)
        return self._replace(status="correct" if score else "wrong")

    def replaced_by(self, new: "Verdict") -> "Verdict":
        """`new`, keeping this verdict's answer if it was imported without a response and is nowhere else."""
        if self.extraction != GIVEN or new.extraction == GIVEN:
            return new
        return new._replace(answer=self.answer, extraction=GIVEN)


PENDING = Verdict("pending", None, None, None, "none")
"""The verdict of an attempt that is not scored yet."""


class Submission(NamedTuple):
    """What a grader is asked about: the graded part of a response or, if `extracted`, a bare answer."""

    text: str
    problem: Problem
    extracted: bool = False
    thinking_open: bool = False
    """The text begins inside the thinking, because the chat template opened it."""
    tool_calls: ToolCalls = ()
    truncated: bool = False
    """The reply was cut off."""

    def without_thinking(self, grading: GradingMode, markers: Markers | None) -> "Submission":
        """The submission without its thinking, for a scorer that does not find the answer itself.

        `markers` are the model's own. The space around the answer goes too, but code keeps the indentation of
        its first line.
        """
        text = self.text
        if grading == "answer" and not self.extracted:
            known = (*KNOWN_MARKERS, markers) if markers else KNOWN_MARKERS
            text = answer_part(text, self.thinking_open, known)
        return self._replace(text=_LEADING_SPACE.sub("", text).rstrip(), extracted=False, thinking_open=False)


class Trace(NamedTuple):
    """The one long generation that a sample's attempts are cut from."""

    run_id: int
    problem_id: str
    sample: int
    token_ids: tuple[int, ...]
    text: str
    finished: bool
    """The model ended it, so no larger budget can extend it."""
    splices: tuple[tuple[int, int], ...] = ()
    """Start and length, in `token_ids`, of each stretch that was put in and not generated."""
    logprobs: tuple[float, ...] = ()
    """One for each of `token_ids`, NaN where unknown; empty if the engine gave none."""


class Call(NamedTuple):
    """One request that an app made to a model during an attempt."""

    model: str
    prompt_tokens: int | None = None
    tokens: int | None = None
    """The tokens generated, thinking included."""
    thinking_tokens: int | None = None
    cached_tokens: int | None = None
    usd: float | None = None
    seconds: float | None = None
    swept: bool = True
    """Whether the sweep set its model and effort. False for a call that was passed on unchanged."""


class Attempt(NamedTuple):
    run_id: int
    problem_id: str
    sample: int
    budget: Budget
    """`NATURAL` is an attempt that ran to its own end. It serves any budget of at least its `tokens`."""
    verdict: Verdict
    tokens: int | None = None
    """The tokens generated, including thinking but not spliced tokens."""
    prompt_tokens: int | None = None
    thinking_tokens: int | None = None
    spliced_tokens: int = 0
    truncated: bool = False
    """The graded part was cut off by its cap."""
    thinking_open: bool = False
    over_budget: bool = False
    """The engine did not enforce the budget."""
    reward: float | None = None
    response: str | None = None
    graded_from: int = 0
    """The offset in `response` at which the graded part begins."""
    usd: float | None = None
    seconds: float | None = None
    steps: int | None = None
    """An agent's steps, or the number of an app's `calls`."""
    cached_tokens: int | None = None
    """The `prompt_tokens` read from a cache. Like `usd`, `seconds` and `steps`, it is never an estimate."""
    confidence: float | None = None
    """The model's own confidence in its reply; higher is surer."""
    tool_calls: ToolCalls = ()
    tier: str | None = None
    """The service tier that the reply names, such as `flex`."""
    host: str | None = None
    """Who served the reply, where a router names it."""
    model_version: str | None = None
    cache_write_tokens: int | None = None
    """The `prompt_tokens` that the service wrote to its cache."""
    first_token_seconds: float | None = None
    """The seconds until the first token of the answer."""
    reward_calls: int | None = None
    """How often a search asked its reward model."""
    calls: tuple[Call, ...] = ()
    """The requests that an app made. The attempt's tokens and dollars are their sums."""

    def submission(self, problem: Problem) -> Submission:
        """The graded part of the response, for a scorer."""
        text = (self.response or "")[self.graded_from :]
        return Submission(text, problem, False, self.thinking_open, self.tool_calls, self.truncated)


def with_cut_thinking_marked(run: Run, attempts: list[Attempt]) -> list[Attempt]:
    """The attempts, with cut-off replies marked as all thinking if the run's template opens the thinking."""
    if HIDES_THINKING not in run.environment:
        return attempts
    return [one._replace(thinking_open=True) if one.truncated else one for one in attempts]
