"""Prompts and replies as a report shows them: shortened, and with tool calls that a person can read."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from thinkledger.schema.run_records import Problem

QUESTION_CHARACTERS = 2_000
RESPONSE_CHARACTERS = 12_000
_ARGUMENT_CHARACTERS = 600


def shortened(text: str | None, most: int) -> str:
    """The text cut to `most` characters, from its start and its end, with a note of what is left out."""
    if text is None or len(text) <= most:
        return text or ""
    return f"{text[: most - most // 4]} […{len(text) - most:,} characters left out…] {text[-(most // 4) :]}"


def message_text(message: Mapping[str, Any]) -> str:
    """The text of a message in OpenAI's chat form. A part that is not text, such as an image, is
    only named.
    """
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or f"[{part.get('type')}]" for part in content)


def question_of(problem: Problem) -> str:
    """What the model had to answer: in a conversation, the last message."""
    return problem.question or (message_text(problem.messages[-1]) if problem.messages else "")


def call_lines(calls: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """A line with each tool's name, and under it a line for each argument, in the order of their names."""
    for call in calls:
        function = call.get("function") or {}
        yield f"→ {function.get('name')}"
        for line in _argument_lines(function.get("arguments") or "{}"):
            yield f"    {shortened(line, _ARGUMENT_CHARACTERS)}"


def _argument_lines(arguments: str) -> list[str]:
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        return [f"not a JSON object: {arguments}"]
    return [
        f"{name}: {json.dumps(values[name], ensure_ascii=False, sort_keys=True)}" for name in sorted(values)
    ]
