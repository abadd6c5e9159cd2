"""Setting an option's fields in a request that the user's app sends through the gateway. Other fields pass
untouched.
"""

from typing import Any

from thinkledger.engines.interface import ChatRequest, EngineSpec
from thinkledger.engines.remote.providers import Fields
from thinkledger.engines.remote.request_fields import budget_fields, merge_fields, option_fields, output_cap
from thinkledger.engines.templates import TEMPLATE_OPTION

CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_THINKING_FIELDS = ("reasoning_effort", "thinking", "thinking_token_budget", "thinking_budget_tokens")
_NESTED_THINKING_FIELDS = {
    "reasoning": ("effort", "max_tokens", "enabled"),
    "output_config": ("effort",),
    TEMPLATE_OPTION: ("enable_thinking", "thinking"),
}


def app_fields(spec: EngineSpec, request: ChatRequest) -> Fields:
    """The fields that an option sets in a call to the API that `spec` names. To deploy it, set the same
    fields.
    """
    fields = {"model": spec.model} | option_fields(spec)
    if request.sampling:
        fields["temperature"] = request.sampling.temperature
        if request.sampling.top_p < 1:
            fields["top_p"] = request.sampling.top_p
    if request.max_tokens:
        fields |= budget_fields(spec, "cap", request.max_tokens)
    return merge_fields(fields, budget_fields(spec, request.control, request.budget))


def with_option(body: Fields, spec: EngineSpec, request: ChatRequest) -> Fields:
    """The app's request body with the option's fields set.

    The app's own budget is removed, since a service may prefer it to ours, or refuse to get both.
    """
    kept = _without(body, CAP_FIELDS if output_cap(request) else ())
    if request.control != "cap":
        kept = _without(kept, _THINKING_FIELDS)
        for name, inner_names in _NESTED_THINKING_FIELDS.items():
            if isinstance(kept.get(name), dict) and (inner := _without(kept.pop(name), inner_names)):
                kept[name] = inner
    return merge_fields(kept, app_fields(spec, request))


def cap_of(body: Fields) -> int | None:
    return max((body[name] for name in CAP_FIELDS if isinstance(body.get(name), int)), default=None)


def _without(fields: Fields, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
