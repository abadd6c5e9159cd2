"""A deployment as a file: what `recommend -o` writes, and `load_policy` runs."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator
from sqlmodel import Field

from thinkledger.schema.catalog_records import Price
from thinkledger.schema.record import Record
from thinkledger.schema.vocabulary import AnswerType, Budget, GradingMode, RunOrigin

Rule = Literal["single", "vote", "settled-vote", "rerank", "weighted-vote"]
"""How one answer is taken from a step's samples."""
Ranker = Literal["reward", "confidence"]
Weighting = Literal["plain", "logit", "log-probability"]
"""How a reward or a confidence is read, to become a vote's weight."""
Trigger = Literal["confidence", "verifier"]


class SharedPrompt(Record):
    """What all the measured problems had in common, and so what each query is sent with."""

    messages: list[dict[str, Any]] = Field(default_factory=list)
    """The messages that all the problems began with: a system message, and any examples."""
    tools: list[dict[str, Any]] = Field(default_factory=list)
    tool_choice: str | dict[str, Any] | None = None
    response_format: dict[str, Any] | None = None
    columns: list[str] = Field(default_factory=list)
    """The names of their columns, which a query may have too."""


class PolicyStep(Record):
    model: str = Field(min_length=1)
    budget: Budget | None = None
    k: int = Field(default=1, ge=1)
    """The samples to draw; for a settled vote, the most."""
    selection: Rule = "single"
    stop_confidence: float | None = Field(default=None, gt=0, lt=1)
    """A settled vote draws one sample at a time, until its leader is ahead with this probability."""
    ranked_by: Ranker | None = None
    """For `rerank` and `weighted-vote`."""
    weighting: Weighting = "plain"
    accept_at: float | None = None
    """The least confidence at which the answer is accepted. None for the last step, and with a verifier."""
    request: dict[str, Any] | None = None
    """The request fields that set one sample's budget. None if no request reproduces what was measured."""

    run: str | None = None
    """The name of the run that measured the step, whose fields follow. None for a published score."""
    origin: RunOrigin | None = None
    method: str | None = None
    style: str | None = None
    grading: GradingMode = "answer"
    settings: dict[str, Any] = Field(default_factory=dict)
    environment: dict[str, Any] = Field(default_factory=dict)
    scorer: dict[str, Any] = Field(default_factory=dict)
    model_version: str | None = None
    example_gold: str | None = None
    """One of the run's golds. With `answer_type`, it shows the scorer what form an answer has."""
    answer_type: AnswerType | None = None
    price: Price | None = None
    prompt: SharedPrompt = SharedPrompt()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.selection == "settled-vote") != (self.stop_confidence is not None):
            raise ValueError("stop_confidence and the selection settled-vote go together")
        if self.selection in ("rerank", "weighted-vote") and self.ranked_by is None:
            raise ValueError(f"the selection {self.selection} needs ranked_by")
        if not isinstance(self.scorer.get("name", ""), str):
            raise ValueError("scorer.name must be the name of a scorer")
        return self


class SavedPolicy(Record):
    """The steps are tried in order, until one's answer is accepted. The last one's always is."""

    format: Literal[1] = 1
    benchmark: str
    escalate: Trigger | None = None
    steps: list[PolicyStep] = Field(min_length=1)
    by: str | None = None
    """A column of the query, such as its language. Its value picks among the `routes`."""
    routes: dict[str, Annotated[list[PolicyStep], Field(min_length=1)]] = Field(default_factory=dict)
    """The steps for each value of that column. `steps` are for a value that was not measured."""
    expected: dict[str, float | None] = Field(default_factory=dict)
    """The score, its interval and the mean costs, as `recommend` gave them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.steps) > 1 and self.escalate is None:
            raise ValueError("several steps need `escalate`")
        if self.escalate == "confidence" and any(step.accept_at is None for step in self.steps[:-1]):
            raise ValueError("every step but the last needs accept_at")
        return self
