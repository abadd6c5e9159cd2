"""The chat model behind a judge: sends its requests, charges them to `--max-usd`, and caches its verdicts."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from threading import Condition, Lock
from time import monotonic
from typing import Any

from thinkledger.engines.engine_table import CHAT_ENGINES
from thinkledger.engines.interface import ChatCompletion, ChatRequest, EngineError, EngineSpec, Sampling
from thinkledger.engines.keys import base_url_of, origin
from thinkledger.engines.opening import engine_kind, open_engine
from thinkledger.engines.remote.providers import TIMEOUT_OPTION
from thinkledger.engines.remote.workers import RemoteEngine
from thinkledger.evidence.cost_warnings import host_warnings
from thinkledger.grading.scorers.judge import Messages, Ruling
from thinkledger.grading.scorers.scorer import ScorerError
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.ledger.connection import Ledger, open_ledger
from thinkledger.ledger.verdict_store import get_paid_verdict, put_paid_verdict
from thinkledger.runs.spending import Meter, check_limit_can_hold, rate_notices, rates_for
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.spellings import content_hash
from thinkledger.schema.spending_limit import SpendingLimit, SpendingLimitError

_REFUSES_SCHEMA = re.compile(r"response_format|schema|structured output|output_config|output_format", re.I)


class JudgeService:
    """Sends a judge's requests, by default to the server of `swept`, the engine that the sweep measures."""

    def __init__(
        self, ledger: Ledger, limit: SpendingLimit, settings: ScorerSettings, swept: EngineSpec | None = None
    ) -> None:
        spec = judge_spec(settings, swept)
        rates = rates_for(ledger, spec)
        if limit.max_usd is not None:
            check_limit_can_hold(rates, spec)
            for notice in host_warnings(rates):
                logging.getLogger("thinkledger").warning(notice.message)
        unpriced = f"The judge {spec.model} has no price, so what it costs is not known; `prices` sets one."
        self.notices: Sequence[Notice] = (
            rate_notices(rates) if rates.price else [Notice("unknown-cost", unpriced)]
        )
        self._settings = settings
        self._server = origin(base_url_of(spec))
        self._meter = Meter(rates, limit)
        engine = open_engine(spec, lost_try=self._meter.lost_try)
        assert isinstance(engine, RemoteEngine)
        self._engine: RemoteEngine[ChatRequest, ChatCompletion] = engine
        self._takes_schema = True
        self._turn = Condition()
        self._n_in_flight = 0
        self._billed_usd = 0.0
        self._counted_until = 0.0
        # The judge has a connection of its own, so that a verdict is on disk as soon as it has arrived.
        self._ledger_path = ledger.path
        self._ledger: Ledger | None = None
        self._ledger_lock = Lock()
        self._opened = ExitStack()

    def ask(self, messages: Messages, schema: Mapping[str, Any]) -> Ruling:
        cap = self._settings.judge_max_tokens
        request = ChatRequest(tuple(messages), "cap", cap, sampling=Sampling())
        if self._takes_schema:
            described = {"name": "verdict", "strict": True, "schema": schema}
            request = replace(request, response_format={"type": "json_schema", "json_schema": described})
        if not self._reserve(request):
            return Ruling("", fault=SpendingLimitError())
        completion = None
        try:
            completion = self._engine.complete(request)
            text, fault = completion.content, _fault_of(completion, cap)
        except SpendingLimitError as error:
            text, fault = "", error
        except EngineError as error:
            text, fault = "", ScorerError(f"the judge gave no reply: {error}")
        finally:
            usd = self._settle(request, completion)
        # Some services know no structured output. The prompt asks for the same JSON.
        if fault and request.response_format and _REFUSES_SCHEMA.search(str(fault)):
            self._takes_schema = False
            ruling = self.ask(messages, schema)
            return ruling._replace(usd=ruling.usd + usd)
        return Ruling(text, usd, fault)

    def recall(self, messages: Messages) -> str | None:
        with self._ledger_lock:
            return get_paid_verdict(self._own_ledger(), self._key(messages))

    def keep(self, messages: Messages, verdict: str) -> None:
        with self._ledger_lock:
            put_paid_verdict(self._own_ledger(), self._key(messages), verdict)

    def close(self) -> None:
        self._engine.close()
        with self._ledger_lock:
            self._opened.close()

    def _own_ledger(self) -> Ledger:
        self._ledger = self._ledger or self._opened.enter_context(open_ledger(self._ledger_path))
        return self._ledger

    def _key(self, messages: Messages) -> str:
        """The cache key of a verdict.

        It includes the server, since two can give one name to different models.
        """
        settings = self._settings
        return content_hash([self._server, settings.judge_model, settings.public_judge_options, messages])

    def _reserve(self, request: ChatRequest) -> bool:
        """Reserve the request's highest possible cost. Returns False if the spending limit does not allow it.

        While the judge's other requests are in flight it waits, since they may not need all that they
        reserved.
        """
        with self._turn:
            while not self._meter.reserve(request):
                if not self._n_in_flight:
                    return False
                self._turn.wait()
            if not self._n_in_flight:
                self._counted_until = monotonic()
            self._n_in_flight += 1
            return True

    def _settle(self, request: ChatRequest, completion: ChatCompletion | None) -> float:
        """Returns the dollars that no earlier ruling has reported, those of failed tries included."""
        with self._turn:
            self._meter.settle(request, completion)
            began, self._counted_until = self._counted_until, monotonic()
            self._meter.count_seconds(self._counted_until - began)
            reported, self._billed_usd = self._billed_usd, self._meter.spent_usd
            self._n_in_flight -= 1
            self._turn.notify_all()
            return self._billed_usd - reported


def judge_spec(settings: ScorerSettings, swept: EngineSpec | None = None) -> EngineSpec:
    """The judge's engine and API key. A judge at another host never gets the swept model's key."""
    if settings.judge_engine and settings.judge_engine not in CHAT_ENGINES:
        raise unknown_name("judge engine", settings.judge_engine, CHAT_ENGINES)
    spec = EngineSpec(
        settings.judge_model or "",
        settings.judge_engine or "chat",
        base_url=settings.judge_base_url,
        api_key_env=settings.judge_api_key_env,
        options={TIMEOUT_OPTION: settings.timeout_seconds} | settings.judge_option,
    )
    if swept:
        if not (settings.judge_engine or settings.judge_base_url):
            kind = engine_kind(swept)
            spec = replace(spec, kind=kind if kind in CHAT_ENGINES else "chat", base_url=swept.base_url)
        spec = replace(spec, retries=swept.retries, unnamed_keys=swept.unnamed_keys)
    if swept and origin(base_url_of(spec)) == origin(base_url_of(swept)):
        spec = replace(spec, api_key_env=spec.api_key_env or swept.api_key_env)
    elif spec.unnamed_keys == "any":
        spec = replace(spec, unnamed_keys="providers")
    if base_url_of(spec) is None:
        raise ThinkledgerError(
            "A judge needs a chat service. Pass --judge-base-url, such as http://127.0.0.1:8080/v1, or a"
            " maker's own API as --judge-engine."
        )
    return spec


def _fault_of(completion: ChatCompletion, cap: int) -> Exception | None:
    if completion.refusal:
        return ScorerError(f"the judge's service refused it: {completion.refusal}")
    if completion.finish == "length":
        return ScorerError(f"the judge's reply was cut off at {cap} tokens, which --judge-max-tokens raises")
    return None
