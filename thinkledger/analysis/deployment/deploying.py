"""From a chosen option to what deploys it: the request, what else its score needs, and its policy's step."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from thinkledger.analysis.deployment.options import Candidate, Measurement
from thinkledger.engines.interface import ChatRequest, EngineSpec, Sampling
from thinkledger.engines.opening import stored_spec
from thinkledger.engines.remote.app_calls import app_fields
from thinkledger.engines.remote.providers import Fields, maker_spec
from thinkledger.engines.remote.request_fields import (
    budget_fields,
    deployed_fields,
    identity_options,
    provider_of,
)
from thinkledger.schema.method_table import DEFAULT_METHOD, METHODS, limits_thinking
from thinkledger.schema.policy_records import PolicyStep, Rule, SharedPrompt
from thinkledger.schema.run_records import Problem, Run
from thinkledger.schema.vocabulary import NATURAL, Budget, counted_budget

_API_NAMES = {"chat": "chat completions", "responses": "Responses", "anthropic": "Messages"}
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_RUN_FIELDS = {"origin", "grading", "settings", "environment", "scorer", "model_version"}
_RULE_NEEDS = {
    "vote": "a vote among {k:,} samples",
    "settled-vote": "up to {k:,} samples drawn one at a time, until their vote is settled",
    "rerank": "{k:,} samples, of which the one with the highest {ranked_by} is taken",
    "weighted-vote": "a vote among {k:,} samples, weighted by {ranked_by}",
}


def policy_step(candidate: Candidate, accept_at: float | None = None) -> PolicyStep:
    option, measurement = candidate.option, candidate.measurement
    measured: dict[str, Any] = {}
    if measurement:
        run = measurement.attempts.run
        measured = run.model_dump(include=_RUN_FIELDS) | {"run": run.name}
        first = measurement.attempts.problems[0]
        measured |= {
            "example_gold": first.gold,
            "answer_type": "choice" if first.choices else first.answer_type,
        }
        measured["prompt"] = shared_prompt(measurement.attempts.problems)
        measured["weighting"] = measurement.samples.weighting if option.ranked_by else "plain"
    # A source may name any rule, or none. A vote is the one that needs nothing but the samples.
    rule = cast(Rule, option.selection if option.selection in _RULE_NEEDS else "vote")
    ranks = option.k > 1 and rule in ("rerank", "weighted-vote")
    return PolicyStep(
        model=option.model,
        budget=option.budget,
        k=option.k,
        selection=rule if option.k > 1 else "single",
        stop_confidence=option.stop_confidence,
        ranked_by=(option.ranked_by or "reward") if ranks else None,
        accept_at=accept_at,
        request=sample_request(candidate),
        method=option.method,
        style=option.style,
        price=candidate.rates.price,
        **measured,
    )


def shared_prompt(problems: Sequence[Problem]) -> SharedPrompt:
    first = problems[0]
    opening = list(first.messages[:-1])
    for problem in problems:
        while tuple(opening) != problem.messages[:-1][: len(opening)]:
            opening.pop()
    # If all problems are turns of one conversation, their shared messages are not few-shot examples.
    has_examples = len({problem.group or problem.id for problem in problems}) > 1
    endings = ("system", "developer", "assistant") if has_examples else ("system", "developer")
    while opening and (opening[-1]["role"] not in endings or opening[-1].get("tool_calls")):
        opening.pop()
    shared = {
        name: value
        for name in ("tools", "tool_choice", "response_format")
        if (value := getattr(first, name)) and all(getattr(problem, name) == value for problem in problems)
    }
    return SharedPrompt(messages=[dict(one) for one in opening], columns=list(first.columns), **shared)


def sample_request(candidate: Candidate) -> Fields | None:
    """The fields that ask for one sample as it was measured. None where none do, or they are not known."""
    option, measurement = candidate.option, candidate.measurement
    run = measurement.attempts.run if measurement else None
    if run and run.origin == "sweep":
        if option.budget is None or counted_budget(option.budget) is not None:
            return None
        return _app_fields(run, option.budget) if _app_of(run) else deployed_fields(run, option.budget)
    # The ledger may know the model by a name that no API does.
    spec = _makers_spec(run.environment.get("model_id", option.model) if run else option.model)
    budget = _budget_as_logged(candidate, spec)
    if budget is None:
        return None
    logged = run.settings if run else {}
    fields = {"model": spec.model} | {
        name: logged[name] for name in ("temperature", "top_p") if name in logged
    }
    if cap := logged.get("output_cap"):
        fields |= budget_fields(spec, "cap", cap)
    return fields | budget


def _makers_spec(model: str) -> EngineSpec:
    """A spec for the API of the model's maker, whose field names are used since a log names no API."""
    kind, base_url = maker_spec(model.rpartition("/")[2].casefold().replace(" ", "-")) or ("chat", None)
    if kind == "responses":
        return EngineSpec(model, "chat", options={"provider": "openai"})
    return EngineSpec(model, kind, base_url=base_url)


def _budget_as_logged(candidate: Candidate, spec: EngineSpec) -> Fields | None:
    """The request field for the budget that a log or a source states, and no more. None if it is unknown."""
    option, provider = candidate.option, provider_of(spec)
    if option.budget is None or option.budget == NATURAL:
        return {}
    if isinstance(option.budget, str):
        if (effort := option.budget.casefold()) not in _EFFORTS:
            return None
        if spec.kind != "anthropic":
            return {"reasoning_effort": effort}
        return provider.thinking_off if effort == "none" else {"output_config": {"effort": effort}}
    if option.method == "thinking-budget":
        # Each server has its own name for it, and the log does not say which one served the model.
        is_known = provider.thinking_budget and not provider.is_self_hosted
        return budget_fields(spec, "thinking-budget", option.budget) if is_known else None
    is_cap = (
        candidate.measurement and option.method in (None, DEFAULT_METHOD) and not _forces_answers(candidate)
    )
    return budget_fields(spec, "cap", option.budget) if is_cap else None


def app_change(candidate: Candidate) -> str | None:
    """For a run of the user's app: which of its calls to change, and how."""
    run = candidate.measurement.attempts.run if candidate.measurement else None
    if not (run and _app_of(run) and candidate.option.budget):
        return None
    role = run.settings["engine"]["role"]
    calls = f"each call that asks for {role}" if role else "every call to a model"
    apis = run.environment.get("apis") or [None]
    changes = [json.dumps(_app_fields(run, candidate.option.budget, api)) for api in apis]
    if len(apis) > 1:
        changes = [f"{change} for {_API_NAMES[api]}" for api, change in zip(apis, changes, strict=True)]
    return f"In {_app_of(run)}, set {' and '.join(changes)} on {calls}."


def _app_of(run: Run) -> str | None:
    name: str | None = run.settings.get("engine", {}).get("app")
    return name


def _app_fields(run: Run, budget: Budget, api: str | None = None) -> Fields | None:
    if (spec := stored_spec(run)) is None:
        return None
    api = api or run.environment.get("apis", [spec.kind])[0]
    spec = replace(spec, kind=api, options=identity_options(spec.options))
    sampling = Sampling.of(run.settings)
    request = ChatRequest((), run.settings["control"], budget, run.settings["output_cap"], sampling)
    return app_fields(spec, request)


def needs(candidate: Candidate, figures: bool = True) -> Iterator[str]:
    """What the score needs beyond one plain request, in phrases that can follow `The score needs`."""
    option = candidate.option
    if _forces_answers(candidate):
        plain = plain_cap_score(candidate) if figures else None
        each = " for one sample" if option.k > 1 else ""
        comparison = "" if plain is None else f" (a plain cap gives {plain:.1f}%{each})"
        yield f"an answer forced at the cut{comparison}"
    elif option.budget and counted_budget(option.budget) is not None:
        yield f"the method {option.method}, with {option.budget}"
    elif sample_request(candidate) is None:
        yield "the budget set as its source set it, which no known request does"
    if option.k > 1:
        rule = _RULE_NEEDS.get(option.selection or "", "{k:,} samples")
        yield rule.format(k=option.k, ranked_by=option.ranked_by or "reward")


def plain_cap_score(candidate: Candidate) -> float | None:
    """The percent that one sample scores if cut at the budget with no forced answer. None if unknown."""
    measurement = candidate.measurement
    if not measurement or not (outcomes := measurement.samples.outcomes) or isinstance(outcomes.budget, str):
        return None
    if limits_thinking(candidate.option.method):
        return None
    if NATURAL in measurement.attempts.budgets:
        # An attempt whose end is not known may have ended in time.
        cut = measurement.attempts.end_tokens > outcomes.budget
    elif _splices(measurement):
        cut = outcomes.spliced_tokens > 0
    else:
        return None
    return 100 * (outcomes.mean(np.where(cut, 0, outcomes.score)) or 0)


def server_settings(candidate: Candidate) -> dict[str, str]:
    """The vLLM and llama.cpp settings that cut a reply where the sweep did. Empty if there are none."""
    option, measurement = candidate.option, candidate.measurement
    method = METHODS.get(option.method or "")
    if not (measurement and method and "share" in (settings := measurement.attempts.run.settings)):
        return {}
    if method.counts:
        return {}
    if not method.splices:
        return {"vllm": f"max_tokens={option.budget}", "llama.cpp": f"--n-predict {option.budget}"}
    # A server finds the thinking by its markers, so without them it cuts nothing.
    if method.scope != "thinking" or settings.get("waits") or not settings.get("thinking_markers"):
        return {}
    return {
        "vllm": f"thinking_token_budget={option.budget}, on a server started with --reasoning-parser",
        "llama.cpp": f"--reasoning-budget {option.budget}",
    }


def _splices(measurement: Measurement) -> bool:
    method = METHODS.get(measurement.attempts.run.method or "")
    return bool(method and method.splices)


def _forces_answers(candidate: Candidate) -> bool:
    """Whether an answer is forced at the cut: by the method, or in an import that beats a plain cap."""
    measurement = candidate.measurement
    if not measurement or not (outcomes := measurement.samples.outcomes) or isinstance(outcomes.budget, str):
        return False
    if _splices(measurement) or (plain := plain_cap_score(candidate)) is None:
        return _splices(measurement)
    return plain < 100 * (outcomes.mean(outcomes.score) or 0) - 1e-9
