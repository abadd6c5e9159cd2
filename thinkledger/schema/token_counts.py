"""Token counts in one form, wherever a provider or a tool puts its thinking and its cache."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class TokenCounts(NamedTuple):
    """The token counts of one reply. None is a count that was not given."""

    prompt_tokens: int | None = None
    """All the prompt's tokens, including those read from a cache or written to one."""
    output_tokens: int | None = None
    """All the generated tokens, thinking included."""
    thinking_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


def read_token_counts(usage: Mapping[str, Any]) -> TokenCounts:
    """From the `usage` of a reply in OpenAI's, Anthropic's or Gemini's form, or a gateway's mix of them."""
    inputs = {**usage, **(usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {})}
    outputs = {
        **usage,
        **(usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}),
    }
    given = TokenCounts(
        prompt_tokens=_count(usage, "prompt_tokens", "input_tokens", "promptTokenCount"),
        output_tokens=_count(usage, "completion_tokens", "output_tokens", "candidatesTokenCount"),
        thinking_tokens=_count(outputs, "reasoning_tokens", "thinking_tokens", "thoughtsTokenCount"),
        cached_tokens=_count(
            inputs,
            "cache_read_input_tokens",
            "cached_tokens",
            "prompt_cache_hit_tokens",
            "cachedContentTokenCount",
        ),
        cache_write_tokens=_count(
            inputs, "cache_creation_input_tokens", "cache_write_tokens", "cache_creation_tokens"
        ),
    )
    if given.prompt_tokens is not None and (of_tools := _count(usage, "toolUsePromptTokenCount")):
        given = given._replace(prompt_tokens=given.prompt_tokens + of_tools)
    return whole_counts(
        given,
        total=_count(usage, "total_tokens", "totalTokenCount"),
        cache_is_apart="input_tokens" in usage and not {"prompt_tokens", "input_tokens_details"} & {*usage},
        thinking_is_apart="thoughtsTokenCount" in usage,
    )


def whole_counts(
    given: TokenCounts, total: int | None, *, cache_is_apart: bool = False, thinking_is_apart: bool = False
) -> TokenCounts:
    """The counts, with cached tokens included in the prompt and thinking included in the output.

    Some providers include them already, and some count them separately. What the `total` has left over tells
    which. Without one, the two flags say what the API is known to do.
    """
    prompt, output, thinking = given.prompt_tokens, given.output_tokens or 0, given.thinking_tokens or 0
    cache = (given.cached_tokens or 0) + (given.cache_write_tokens or 0)
    left_over = max((total or 0) - prompt - output, 0) if prompt is not None else 0
    if prompt is not None:
        total_shows_cache = left_over in (cache, cache + thinking) and left_over != thinking
        if cache_is_apart or total_shows_cache or cache > prompt:
            given = given._replace(prompt_tokens=prompt + cache)
            left_over = max(left_over - cache, 0)
    if left_over:
        # Gemini's chat endpoint shows its thinking only in the total.
        thinking = thinking or left_over
        apart = left_over if given.output_tokens is None else min(left_over, thinking)
        return given._replace(output_tokens=output + apart, thinking_tokens=thinking)
    if thinking and (thinking_is_apart or thinking > output):
        return given._replace(output_tokens=output + thinking)
    return given


def _count(usage: Mapping[str, Any], *names: str) -> int | None:
    """The largest count under any of `names`, since a gateway may leave 0 under the unused ones."""
    return max((max(0, int(usage[name])) for name in names if usage.get(name) is not None), default=None)
