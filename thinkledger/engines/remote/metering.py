"""What a reply of any of the three chat APIs says that it used, and who served it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from thinkledger.schema.token_counts import read_token_counts

_XAI_TICKS_PER_USD = 10**10
_ABOUT_THE_REPLY = ("model", "modelVersion", "system_fingerprint", "service_tier", "provider")


class Metered(NamedTuple):
    """What a reply says that it used. Fields are as in `ChatCompletion`, and None where the reply
    is silent.
    """

    prompt_tokens: int | None
    output_tokens: int | None
    thinking_tokens: int | None
    cached_tokens: int | None
    cache_write_tokens: int | None
    usd: float | None
    tier: str | None
    host: str | None
    model_version: str | None


def meter_reply(reply: Mapping[str, Any]) -> Metered:
    usage = reply.get("usage") or reply.get("usageMetadata") or {}
    tier, host = reply.get("service_tier") or usage.get("service_tier"), reply.get("provider")
    model, build = reply.get("modelVersion") or reply.get("model"), reply.get("system_fingerprint")
    return Metered(
        *read_token_counts(usage),
        usd=_charged_usd(usage),
        tier=tier if isinstance(tier, str) else None,
        host=host if isinstance(host, str) else None,
        model_version=" ".join(str(part) for part in (model, build and f"({build})") if part) or None,
    )


def meter_stream(events: Iterable[Mapping[str, Any]]) -> Metered:
    """What a streamed reply used, from its events' JSON. `output_tokens` is None if it broke before the
    counts.
    """
    facts: dict[str, Any] = {}
    for event in events:
        gather_facts(facts, event)
    return meter_reply(facts)


def gather_facts(facts: dict[str, Any], event: Mapping[str, Any]) -> None:
    """Adds an event's `usage`, model, tier and host to `facts`, in the form of a whole reply."""
    # Responses wraps them in `response`, and the first event of Messages in `message`.
    inner = event.get("response") or event.get("message")
    part = inner if isinstance(inner, Mapping) else event
    facts.update({name: part[name] for name in _ABOUT_THE_REPLY if part.get(name)})
    if usage := part.get("usage") or (event.get("x_groq") or {}).get("usage"):
        counts = {name: value for name, value in usage.items() if value is not None}
        if event.get("type") == "message_start":
            counts.pop("output_tokens", None)  # This early count is incomplete.
        facts["usage"] = facts.get("usage", {}) | counts


def _charged_usd(usage: Mapping[str, Any]) -> float | None:
    cost = usage.get("cost")
    if isinstance(cost, dict):  # Perplexity
        cost = cost.get("total_cost")
    if cost is None and (ticks := usage.get("cost_in_usd_ticks")) is not None:
        cost = int(ticks) / _XAI_TICKS_PER_USD
    if not (isinstance(cost, int | float) and 0 <= cost < math.inf):
        return None
    if usage.get("is_byok"):  # With the user's own key, OpenRouter's `cost` is only its fee.
        upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
        return None if upstream is None else cost + float(upstream)
    return float(cost)
