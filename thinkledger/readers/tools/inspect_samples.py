"""One sample of an Inspect log as an attempt."""

from typing import Any

from pydantic import Field

from thinkledger.readers.cell_values import exact_text, plain_text
from thinkledger.readers.tools.documents import Document
from thinkledger.readers.tools.tool_file import percent, row
from thinkledger.readers.tools.usage import LoggedUsage

_LETTER_SCORES = {"c": 1, "yes": 1, "true": 1, "p": 0.5, "i": 0, "n": 0, "no": 0, "false": 0}
"""The score from 0 to 1 that Inspect's own metrics give each letter or word."""


class _Content(Document):
    text: str = ""
    reasoning: str = ""
    redacted: bool = False


class _Message(Document):
    role: str = "assistant"
    content: str | list[_Content] = ""


class _Choice(Document):
    message: _Message = _Message()
    stop_reason: str = "unknown"


class _Output(Document):
    choices: list[_Choice] = Field(default_factory=list)
    usage: LoggedUsage | None = None
    time: float | None = None


class _Score(Document):
    value: Any = None
    answer: str | None = None


class Sample(Document):
    id: str
    epoch: int = Field(default=1, ge=1)
    target: str | list[str] = ""
    choices: list[str] = Field(default_factory=list)
    messages: list[_Message] = Field(default_factory=list)
    output: _Output = _Output()
    scores: dict[str, _Score] = Field(default_factory=dict)
    model_usage: dict[str, LoggedUsage] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    attachments: dict[str, str] = Field(default_factory=dict)
    working_time: float | None = None
    input: Any = None
    error: Any = None
    limit: Any = None
    """The limit on tokens, messages or time that ended the sample, if one did."""


def _share(value: Any) -> float | None:
    if isinstance(value, str) and value.casefold() in _LETTER_SCORES:
        return _LETTER_SCORES[value.casefold()]
    return None if percent(value) is None else float(value)


def attempt_of(sample: Sample, scorer: str | None, model: str) -> dict[str, object] | None:
    """The sample as an attempt, with the scorer's verdict or else a response for us to grade.

    None if the scorer's value is no score from 0 to 1, or if there is no score and nothing to grade.
    """
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    gold = exact_text(", ".join(targets).strip())
    score = sample.scores[scorer] if scorer else None
    if score and _share(score.value) is None:
        return None
    if not score and (gold is None or len(targets) > 1 or not sample.output.choices):
        return None
    choice = next(iter(sample.output.choices), _Choice())
    # The total for the model covers every turn of an agent, but also a grader that is the same model.
    n_turns = sum(message.role == "assistant" for message in sample.messages)
    one_turn = n_turns <= 1
    usage = (sample.output.usage if one_turn else None) or sample.model_usage.get(model)
    return row(
        problem_id=sample.id,
        sample=sample.epoch - 1,
        gold=gold,
        choices=tuple(sample.choices) if sample.choices and gold and len(gold) == 1 else None,
        response=_text(choice.message, sample.attachments),
        answer=exact_text(score.answer) if score else None,
        correct=_share(score.value) if score else None,
        question=exact_text(sample.input) if isinstance(sample.input, str) else None,
        truncated=_is_truncated(sample, choice),
        # The sample's own time includes its scoring, which beside an agent's turns is small.
        seconds=sample.output.time if one_turn else sample.working_time,
        steps=n_turns or None,
        level=plain_text(sample.metadata.get("level")),
    ) | (usage.columns() if usage else {})


def _is_truncated(sample: Sample, choice: _Choice) -> bool | None:
    """None where the log does not say, so that the token counts decide."""
    if sample.limit or choice.stop_reason in ("max_tokens", "model_length"):
        return True
    return None if choice.stop_reason == "unknown" else False


def _text(message: _Message, attachments: dict[str, str]) -> str:
    def resolved(text: str) -> str:
        return attachments.get(text.removeprefix("attachment://"), text) if "://" in text[:13] else text

    parts = [_Content(text=message.content)] if isinstance(message.content, str) else message.content
    texts = (
        f"<think>{resolved(part.reasoning)}</think>"
        if part.reasoning and not part.redacted
        else resolved(part.text)
        for part in parts
    )
    return exact_text("".join(texts)) or ""
