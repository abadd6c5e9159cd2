"""What the three chat APIs share: building a request, reading its stream, and resending it without a field
that was refused.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from thinkledger.engines.interface import (
    ChatCompletion,
    ChatRequest,
    EngineError,
    EngineInfo,
    EngineSpec,
    LostTry,
    Usage,
)
from thinkledger.engines.keys import HEADERS_OPTION
from thinkledger.engines.remote.client import Refusal
from thinkledger.engines.remote.metering import gather_facts
from thinkledger.engines.remote.providers import Fields
from thinkledger.engines.remote.request_fields import (
    NEWER_CAP_FIELD,
    identity_options,
    merge_fields,
    option_fields,
    output_cap,
    provider_of,
    request_fields,
)
from thinkledger.engines.remote.trimming import TrimCheck
from thinkledger.engines.remote.workers import ProblemError, RemoteEngine
from thinkledger.engines.templates import TEMPLATE_OPTION, content_parts, without_system_role

DEFAULT_CONCURRENCY = 8
_REFUSED_FIELDS = {
    "max_tokens": f"Use '{NEWER_CAP_FIELD}'",
    "system": "system role not supported|does not support 'system'|developer instruction is not enabled",
    "top_k": r"\b(top_k|top_p|min_p|repetition_penalty)\b",
    "temperature": r"\btemperature\b",
    "seed": r"\bseed\b",
    TEMPLATE_OPTION: TEMPLATE_OPTION,
    "stream_options": "stream_options|include_usage",
    "stream": r"\bstream(ing)?\b",
}
"""For each field, a pattern of the error in which a service refuses it. The request is sent again with the
first matching change that alters it.
"""
_TAKES_NO_TEMPERATURE = re.compile(r"o\d(-.*)?|gpt-5(-mini|-nano|-pro|-codex)?(-[\d-]+)?")
"""Models known to refuse a temperature at every effort. For any other model, its first refusal shows that."""
_OUT_OF_TOKENS = re.compile("output limit was reached", re.IGNORECASE)
_REMEDIES = {
    "Context size has been exceeded": "Its slots share one cache: lower --batch-size.",
    "context (length|limit)": "The cap takes most of the context: lower --output-cap, or the budget.",
    "v1/responses|Responses API": "This model is on the Responses API alone: pass --engine responses.",
    r"thinking\.type\.enabled": "This model has no thinking budget: sweep --budgets low,medium,high.",
    r"thinking\.type\.disabled|'none'": "This model cannot turn its thinking off: leave none and 0 out.",
    "adaptive thinking is not supported": "This model has no effort: sweep --control thinking-budget.",
    "service_tier": "This service has no such tier for this model: leave the tier out.",
    r"\btemperature\b": "Leave --temperature out, and the service uses its own.",
}
_FIRST_TOKEN = "thinkledger_first_token_seconds"


class ChatService(RemoteEngine[ChatRequest, ChatCompletion]):
    api_name: str
    route: str

    def __init__(self, spec: EngineSpec, lost_try: LostTry | None = None) -> None:
        super().__init__(spec, lost_try)
        url = self.client.url
        self.spec = spec
        self._path = self.client.versioned_path + self.route
        self._trim_check = TrimCheck(self.client, spec.model)
        # Two services may run different weights under one name. A restarted server may get another port.
        host = "localhost" if url.host in ("127.0.0.1", "::1") else url.host
        self.info = EngineInfo(
            spec.kind or "chat",
            identity={"host": host, "provider": provider_of(spec).name, "revision": spec.revision}
            | identity_options(option_fields(spec) | {HEADERS_OPTION: spec.options.get(HEADERS_OPTION)}),
            environment={
                "version": self.api_name,
                "hardware": f"service at {url.netloc.decode()}",
            },
            capacity=spec.batch_size or DEFAULT_CONCURRENCY,
        )
        if _TAKES_NO_TEMPERATURE.fullmatch(spec.model) and not spec.temperature_was_given:
            self._leave_out("temperature")

    @abstractmethod
    def prompt_fields(self, request: ChatRequest) -> Fields:
        """The request's fields for the messages, the tools, the response format and any streaming options."""

    @abstractmethod
    def join(self, events: Iterator[Fields], saw_answer: Callable[[str], None]) -> Fields:
        """Join a stream's events into the reply that would have come without streaming, except for its usage.
        Raises `TransientError` if the stream is incomplete.

        `saw_answer` is given each piece of the answer, or of a tool call, as it arrives.
        """

    @abstractmethod
    def read(self, reply: Any) -> ChatCompletion: ...

    def check(self, request: ChatRequest) -> None:
        for part in (part for message in request.messages for part in content_parts(message)):
            if part["type"] == "image_url" and not part["image_url"]["url"].startswith("data:"):
                raise EngineError(
                    "An image is given by its address, which the server would fetch. Save it beside the data"
                    " set, or give it as a data URL."
                )
        self._body(request, self._refused_fields())

    def exchange(self, request: ChatRequest) -> tuple[ChatCompletion, Usage]:
        refused = self._refused_fields()
        body = self._body(request, refused)
        try:
            completion, seconds = self.client.timed_call(
                self._path, body, self._read_timed, partial(self.lost_try, request), self._join_timed
            )
        except Refusal as refusal:
            if (found := _as_attempt(refusal, request)) is None:
                for name in self._named_fields(refusal):
                    if self._body(request, refused | {name}) != body:
                        self._leave_out(name)
                        return self.exchange(request)
                raise _with_remedy(refusal, request) from None
            completion, seconds = found, refusal.seconds
        completion = self._trim_check.checked(request, replace(completion, seconds=seconds))
        if _used_whole_cap(completion, request):
            completion = replace(completion, finish="length")
        if (completion.tier or body.get("service_tier")) == "flex":
            # This tier queues its requests, so its times say nothing of the tier that is deployed.
            completion = replace(completion, seconds=None, first_token_seconds=None)
        return completion, Usage(completion.output_tokens or 0, completion.prompt_tokens or 0)

    def _join_timed(self, events: Iterator[Fields], sent_at: float) -> Fields:
        facts: Fields = {}

        def gathered() -> Iterator[Fields]:
            for event in events:
                gather_facts(facts, event)
                yield event

        def saw_answer(text: str) -> None:
            # A server with no reasoning parser leaves the thinking in the answer.
            if "</think>" in text:
                facts.pop(_FIRST_TOKEN, None)
                text = text.partition("</think>")[2]
            if text.strip():
                facts.setdefault(_FIRST_TOKEN, None if "<think>" in text else perf_counter() - sent_at)

        return self.join(gathered(), saw_answer) | facts

    def _read_timed(self, reply: Any) -> ChatCompletion:
        return replace(self.read(reply), first_token_seconds=reply.get(_FIRST_TOKEN))

    def _body(self, request: ChatRequest, refused: set[str]) -> Fields:
        if "system" in refused:
            request = replace(request, messages=tuple(without_system_role(request.messages)))
        body = merge_fields(request_fields(self.spec, request, refused), self.prompt_fields(request))
        if refused & {"stream", "stream_options"}:
            body.pop("stream_options", None)
        return body if "stream" in refused else body | {"stream": True}

    def _named_fields(self, refusal: Refusal) -> list[str]:
        """The fields that the refusal objects to and that may be left out. A user's own temperature never
        may.
        """
        said = refusal.said if refusal.status in (400, 422) else ""
        return [
            name
            for name, words in _REFUSED_FIELDS.items()
            if re.search(words, said, re.IGNORECASE)
            and not (name == "temperature" and self.spec.temperature_was_given)
        ]

    def _refused_fields(self) -> set[str]:
        return set(self.info.environment.get("refused_fields", ()))

    def _leave_out(self, name: str) -> None:
        """Leave this field out of later requests. That is noted in the environment, which is stored with the
        run.
        """
        with self.info_lock:
            refused = sorted(self._refused_fields() | {name})
            self.info = replace(self.info, environment={**self.info.environment, "refused_fields": refused})


def cannot_carry(api: str, what: str) -> EngineError:
    return EngineError(f"{api} has no form for {what}. Leave it out of the problems, or pass --engine chat.")


def _as_attempt(refusal: Refusal, request: ChatRequest) -> ChatCompletion | None:
    """The completion to record if the error concerns only this prompt, or None if it concerns the sweep.

    There are two cases: the prompt was filtered or too long, or the cap was used up, which is an error to
    GPT-5.
    """
    if refusal.status == 400 and _OUT_OF_TOKENS.search(refusal.said):
        return ChatCompletion("", "", "length", None, output_cap(request), None)
    if refusal.is_about_the_prompt(output_cap(request)):
        return ChatCompletion("", "", "stop", 0, 0, None, cached_tokens=0, usd=0, refusal=refusal.said)
    return None


def _used_whole_cap(completion: ChatCompletion, request: ChatRequest) -> bool:
    """Whether the reply's tokens equal its cap, with or without the thinking, which some services do not cap.

    A reply that went past the cap was not cut off by it.
    """
    cap, tokens = output_cap(request), completion.output_tokens
    if tokens is None or completion.refusal:
        return False
    return cap in (tokens, tokens - (completion.thinking_tokens or 0))


def _with_remedy(refusal: Refusal, request: ChatRequest) -> EngineError:
    remedy = next((text for words, text in _REMEDIES.items() if re.search(words, refusal.said)), None)
    if not remedy and request.problem and refusal.status in (400, 422):
        return ProblemError(
            f"Problem {request.problem.id}, at {request.budget}: {refusal}", request.problem.id
        )
    return EngineError(f"{refusal} {remedy}") if remedy else refusal
