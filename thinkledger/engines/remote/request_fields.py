"""The request fields that set a budget at each service. Engines send them, and `recommend` prints them."""

import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import ChatControl, ChatRequest, EngineError, EngineSpec, Sampling
from thinkledger.engines.keys import HEADERS_OPTION, QUERY_OPTION, host_of, public_options
from thinkledger.engines.opening import stored_spec
from thinkledger.engines.remote.providers import API_DIALECTS, TIMEOUT_OPTION, Fields, Provider, find_provider
from thinkledger.engines.templates import TEMPLATE_OPTION
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.run_records import Run
from thinkledger.schema.vocabulary import NATURAL, Budget

NEWER_CAP_FIELD = "max_completion_tokens"
_NEUTRAL_SAMPLING = {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}
"""Values that leave sampling unchanged. They are sent because a self-hosted server would otherwise use the
model's generation config, or its own defaults.
"""
_NOT_IN_THE_BODY = (TIMEOUT_OPTION, HEADERS_OPTION, QUERY_OPTION)


def request_fields(spec: EngineSpec, request: ChatRequest, refused: Collection[str] = ()) -> Fields:
    """The request's body without the prompt. `refused` names fields that the service would not take."""
    provider = provider_of(spec)
    cap_field = NEWER_CAP_FIELD if "max_tokens" in refused else provider.cap_field
    fields: Fields = {"model": spec.model}
    if request.sampling:
        fields |= _sampling_fields(provider, request.sampling, refused)
    if cap := output_cap(request):
        fields[cap_field] = cap
    elif provider.needs_cap:
        raise EngineError(
            "Anthropic's API needs a cap on each reply, thinking included. Pass --output-cap TOKENS."
        )
    budget = {} if request.control == "cap" else budget_fields(spec, request.control, request.budget)
    if TEMPLATE_OPTION in refused:
        budget.pop(TEMPLATE_OPTION, None)
    return merge_fields(fields | option_fields(spec), budget)


def budget_fields(spec: EngineSpec, control: ChatControl, budget: Budget) -> Fields:
    """The fields that set this budget, and nothing else, at the API and provider that `spec` names."""
    provider = provider_of(spec)
    if control == "cap":
        return {provider.cap_field: budget}
    if budget == NATURAL:
        return {}
    if is_off := budget in (0, "none"):
        budget = "none" if control == "effort" else 0
    may_be_vllm = provider.is_self_hosted and provider.name in ("generic", "vllm")
    if may_be_vllm and "gpt-oss" in spec.model.lower() and (is_off or control == "thinking-budget"):
        raise EngineError(
            "On vLLM, gpt-oss can neither stop thinking nor keep to a thinking budget. Sweep --budgets"
            " low,medium,high, or cut its thinking with --engine server --method force."
        )
    if is_off and provider.thinking_off:
        fields = deepcopy(provider.thinking_off)
        if budget == 0 and provider.is_self_hosted and provider.thinking_budget:
            # A template that has no switch is still stopped by its server's budget.
            fields |= provider.thinking_budget(0)
        return fields
    if control == "effort":
        fields = provider.effort(str(budget))
        if re.search("opus-4[-.]5", spec.model):  # It has efforts, but no adaptive thinking.
            fields.pop("thinking", None)
        return fields
    if provider.thinking_budget is None:
        raise EngineError(
            "This service has no thinking budget in tokens. Sweep its effort labels or its cap."
        )
    return provider.thinking_budget(int(budget))


def deployed_fields(run: Run, budget: Budget) -> Fields | None:
    """The request fields that ask for one sample of `run` at `budget`. The seed is left out, since each
    sample had its own.

    None for an imported run, and for a method that writes into the model's turn.
    """
    spec = stored_spec(run)
    if spec is None or budget == NATURAL or METHODS[run.settings["method"]].splices:
        return None
    kind, options = ENGINES[spec.kind or ""], identity_options(spec.options)
    if kind.takes_tokens:
        # The same model behind its server's chat endpoint. Arguments for loading it are no request fields.
        options = {key: value for key, value in options.items() if kind.remote or key == TEMPLATE_OPTION}
        spec = EngineSpec(spec.model, "chat")
    request = ChatRequest(
        (),
        run.settings.get("control", "cap"),
        budget,
        run.settings.get("output_cap"),
        Sampling.of(run.settings),
    )
    refused = {"seed", *run.environment.get("refused_fields", ())}
    return request_fields(replace(spec, options=options), request, refused)


def output_cap(request: ChatRequest) -> int | None:
    return int(request.budget) if request.control == "cap" else request.max_tokens


def provider_of(spec: EngineSpec) -> Provider:
    return API_DIALECTS.get(spec.kind or "") or find_provider(host_of(spec), spec.options.get("provider"))


def option_fields(spec: EngineSpec) -> Fields:
    """The engine's options that go into each request's body."""
    return {
        name: value
        for name, value in spec.options.items()
        if name not in _NOT_IN_THE_BODY and (name != "provider" or isinstance(value, Mapping))
    }


def identity_options(options: Mapping[str, Any]) -> Fields:
    """The options that are part of a run's identity.

    That leaves out secrets, and those that affect only how the run was measured: the timeout and the flex
    tier.
    """
    return {
        name: value
        for name, value in public_options(options).items()
        if name != TIMEOUT_OPTION and (name, value) != ("service_tier", "flex")
    }


def merge_fields(base: Fields, changes: Fields) -> Fields:
    """Merge `changes` into `base` recursively, so that a user's `reasoning` or `extra_body` keeps its other
    keys.
    """
    merged = base | changes
    for name in base.keys() & changes.keys():
        if isinstance(base[name], dict) and isinstance(changes[name], dict):
            merged[name] = merge_fields(base[name], changes[name])
    return merged


def _sampling_fields(provider: Provider, sampling: Sampling, refused: Collection[str]) -> Fields:
    fields: Fields = {}
    if "temperature" not in refused:
        fields["temperature"] = sampling.temperature
        if provider.takes_seed and "seed" not in refused:
            fields["seed"] = sampling.seed
        if provider.is_self_hosted and "top_k" not in refused:
            fields |= _NEUTRAL_SAMPLING
    if sampling.top_p < 1:
        fields["top_p"] = sampling.top_p
    return fields
