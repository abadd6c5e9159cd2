"""From the parts of a reply, in any API's form, to a completion."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from thinkledger.engines.interface import ChatCompletion, Finish
from thinkledger.engines.remote.client import TransientError
from thinkledger.engines.remote.metering import meter_reply
from thinkledger.engines.remote.providers import Fields
from thinkledger.schema.run_records import ToolCalls

_FINISHED = (
    "stop", "end", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed", "tool_calls",
    "tool_use", "function_call",
)  # fmt: skip
"""Stop reasons that mean that the model ended its own turn. With any other, the reply has been cut off."""
_FAILED = ("error", "abort", "insufficient_system_resource", "failed", "cancelled", "in_progress", "queued")
_FILTERED = ("content_filter", "refusal", "safety", "prohibited_content", "recitation")
BROKEN_STREAM = "its stream ended before the reply did"


def completion_of(
    reply: Any,
    stop_reason: str | None,
    *,
    content: str,
    reasoning: str,
    tool_calls: ToolCalls,
    declined: str | None = None,
    logprobs: Iterable[Mapping[str, Any]] = (),
) -> ChatCompletion:
    """Build a completion from a reply's parts. Raises `TransientError` if the reply failed or is empty.

    `declined` is the model's own refusal. A whole reply without a `stop_reason` counts as finished.
    """
    reason = (stop_reason or "stop").lower()
    if reason in _FAILED:
        raise TransientError(f"it gave the request up ({reason})")
    metered, has_answer = meter_reply(reply), bool(content.strip() or tool_calls)
    finish: Finish = "end" if reason in _FINISHED else "length"
    refusal = None if has_answer else declined or None
    if reason.startswith(_FILTERED) and not has_answer:
        finish, refusal = "stop", refusal or f"The reply was withheld ({reason})."
    if finish == "end" and not (content or tool_calls or reasoning or metered.output_tokens or refusal):
        raise TransientError("its reply is empty")
    return ChatCompletion(
        content,
        reasoning,
        finish,
        **metered._asdict(),
        tool_calls=tool_calls,
        confidence=_mean_logprob(logprobs),
        refusal=refusal,
    )


def tool_call(identifier: str | None, name: str, arguments: Any) -> Fields:
    """A tool call in OpenAI's chat form. Arguments that came as text stay as the model wrote them, JSON or
    not.
    """
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": identifier or "", "type": "function", "function": {"name": name, "arguments": text or "{}"}}


def text_of(content: Any, kind: str = "text") -> str:
    """The text of `content`, which is a string or a list of typed parts. Only parts of type `kind` count."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == kind)
    return content if isinstance(content, str) else ""


def thinking_of(content: Any) -> str:
    parts = content if isinstance(content, list) else []
    return "".join(text_of(part.get("thinking")) for part in parts)


def _mean_logprob(tokens: Iterable[Mapping[str, Any]]) -> float | None:
    values = [float(token["logprob"]) for token in tokens if token.get("logprob") is not None]
    mean = sum(values) / len(values) if values else math.nan
    return mean if math.isfinite(mean) else None
