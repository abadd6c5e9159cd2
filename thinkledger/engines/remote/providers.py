"""How hosted services differ: how they are told a budget, and how they say that they refuse a prompt."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from thinkledger.engines.keys import is_known_provider, is_within
from thinkledger.engines.templates import TEMPLATE_OPTION
from thinkledger.schema.errors import unknown_name

Fields = dict[str, Any]
TIMEOUT_OPTION = "timeout_seconds"

FILTERED = re.compile(
    r"invalid.prompt|content.(filter|policy|management|exists risk)|policy.?violation|\b[a-z]+_policy[,)]"
    r"|(bio|cyber)_policy|usage polic|data_inspection_failed|prohibited.content|(input|prompt) was flagged"
    r"|invalid_image|image_parse_error|image_too_large|could not process image|image exceeds",
    re.IGNORECASE,
)
"""How services say that a filter has stopped this one prompt, or that they cannot read its image."""

TOO_LONG = re.compile(
    r"prompt is too long|context_length_exceeded|string_above_max_length|maximum (context|model) length"
    r"|input (tokens|token count \S+) exceed|messages resulted in \d+ tokens"
    r"|exceeds? (the )?(available |model's )?context (window|size|limit)|longer than the model's context",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Provider:
    name: str
    """Part of a run's identity. Several hosted services go by `generic`."""
    domains: tuple[str, ...] = ()
    thinking_budget: Callable[[int], Fields] | None = None
    effort: Callable[[str], Fields] = lambda label: {"reasoning_effort": label}
    thinking_off: Fields | None = None
    """The fields that switch thinking off, if the effort `none` or a budget of 0 needs special ones."""
    cap_field: str = "max_tokens"
    takes_seed: bool = True
    needs_cap: bool = False
    is_self_hosted: bool = False
    """Such a server fills in the sampling values that are not sent, and takes chat template variables."""


def _vllm_budget(tokens: int) -> Fields:
    return {"thinking_token_budget": tokens}


def _llama_cpp_budget(tokens: int) -> Fields:
    return {"thinking_budget_tokens": tokens}


def _sglang_budget(tokens: int) -> Fields:
    return {"custom_params": {"thinking_budget": tokens}}


_SELF_HOSTED = Provider(
    "generic",
    # Each of these servers ignores the others' fields.
    thinking_budget=lambda tokens: _vllm_budget(tokens) | _llama_cpp_budget(tokens) | _sglang_budget(tokens),
    thinking_off={"reasoning_effort": "none", TEMPLATE_OPTION: {"enable_thinking": False, "thinking": False}},
    is_self_hosted=True,
)
_HOSTED = Provider("generic")
_ANTHROPIC = Provider(
    "anthropic",
    ("api.anthropic.com",),
    thinking_budget=lambda tokens: {"thinking": {"type": "enabled", "budget_tokens": tokens}},
    effort=lambda label: {"thinking": {"type": "adaptive"}, "output_config": {"effort": label}},
    thinking_off={"thinking": {"type": "disabled"}},
)
_PROVIDERS = (
    _SELF_HOSTED,
    replace(_SELF_HOSTED, name="vllm", thinking_budget=_vllm_budget),
    replace(_SELF_HOSTED, name="llama.cpp", thinking_budget=_llama_cpp_budget),
    replace(_SELF_HOSTED, name="sglang", thinking_budget=_sglang_budget),
    replace(_HOSTED, domains=("api.mistral.ai",), takes_seed=False),
    replace(_HOSTED, domains=("api.deepseek.com",), thinking_off={"thinking": {"type": "disabled"}}),
    replace(_HOSTED, domains=("api.together.xyz",), thinking_off={"reasoning": {"enabled": False}}),
    Provider("azure", cap_field="max_completion_tokens"),
    Provider("openai", ("api.openai.com", "openai.azure.com"), cap_field="max_completion_tokens"),
    _ANTHROPIC,
    Provider(
        "gemini",
        ("googleapis.com",),
        thinking_budget=lambda tokens: {
            "extra_body": {"google": {"thinking_config": {"thinking_budget": tokens}}}
        },
        takes_seed=False,
    ),
    Provider(
        "openrouter",
        ("openrouter.ai",),
        thinking_budget=lambda tokens: {"reasoning": {"max_tokens": tokens}},
        effort=lambda label: {"reasoning": {"effort": label}},
        thinking_off={"reasoning": {"effort": "none"}},
    ),
)

API_DIALECTS = {
    "anthropic": replace(_ANTHROPIC, takes_seed=False, needs_cap=True),
    "responses": Provider(
        "openai",
        effort=lambda label: {"reasoning": {"effort": label}},
        cap_field="max_output_tokens",
        takes_seed=False,
    ),
}
"""The providers of engine kinds that speak a maker's own API, whose fields are the same on every host."""

_MAKERS = {
    "claude-": ("anthropic", None),
    r"gpt-(?!oss)|o\d(-|$)": ("responses", None),
    "gemini-": ("chat", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "grok-": ("chat", "https://api.x.ai/v1"),
    r"deepseek-(chat|reasoner|v\d)": ("chat", "https://api.deepseek.com"),
    "(mi|magi|mini|code|dev)stral-": ("chat", "https://api.mistral.ai/v1"),
}


def maker_spec(model: str) -> tuple[str, str | None] | None:
    """The kind of engine and the address at which a hosted model's maker serves it.

    None for any other name, such as a folder's or one on the hub. No address means the engine's own default.
    """
    if "/" in model or Path(model).exists():
        return None
    return next((maker for pattern, maker in _MAKERS.items() if re.match(pattern, model)), None)


def find_provider(host: str, name: object = None) -> Provider:
    """The provider called `name`, as for a gateway that passes requests on, or else the one at `host`.

    A `name` that is a mapping is OpenRouter's own request field `provider`, and is ignored here.
    """
    if name is None or isinstance(name, Mapping):
        otherwise = _HOSTED if is_known_provider(host) else _SELF_HOSTED
        return next((one for one in _PROVIDERS if is_within(host, one.domains)), otherwise)
    for provider in _PROVIDERS:
        if provider.name == name:
            return provider
    raise unknown_name("provider", str(name), [provider.name for provider in _PROVIDERS])
