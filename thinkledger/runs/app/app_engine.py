"""The user's app as a chat engine: a request is one attempt, and its completion covers all the calls."""

import asyncio
import os
import secrets
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from threading import Thread
from time import perf_counter
from typing import Any

from thinkledger.engines.interface import (
    ChatCompletion,
    ChatRequest,
    EngineError,
    EngineInfo,
    EngineSpec,
    Usage,
)
from thinkledger.engines.keys import OWN_PREFIX, base_url_of, origin, secrets_of, without_secrets
from thinkledger.engines.remote.request_fields import identity_options
from thinkledger.evidence.rate_book import RateBook
from thinkledger.runs.app.app_settings import ATTEMPTS_AT_ONCE, AppSettings
from thinkledger.runs.app.call_costs import CallCosts
from thinkledger.runs.app.call_log import CallLog
from thinkledger.runs.app.gateway import Gateway
from thinkledger.runs.app.programs import AppAnswer, Program, app_identity, new_program
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Call, Problem
from thinkledger.schema.spending_limit import SpendingLimit

_POLL_SECONDS = 0.1


class OutageError(EngineError):
    """The service failed on one attempt. Others may still be answered."""


class AppEngine:
    """Runs the user's app. The gateway and the app's processes share an event loop in a thread of its own."""

    def __init__(
        self, spec: EngineSpec, settings: AppSettings, prices: RateBook, limit: SpendingLimit
    ) -> None:
        if os.name != "posix":
            raise ThinkledgerError("Running an app needs Linux or macOS. On Windows, use WSL.")
        self._spec = spec = replace(spec, base_url=base_url_of(spec))
        if not spec.base_url:
            raise ThinkledgerError(
                "Pass --base-url, the address of the service that the app's calls go on to."
            )
        self._settings = settings
        costs = CallCosts(lambda model: prices.at_service(model, spec.base_url), limit)
        self._gateway = Gateway(spec, settings, costs)
        self._concurrency = spec.batch_size or ATTEMPTS_AT_ONCE
        self.info = _describe(spec, settings, self._concurrency)
        self.usage = Usage()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._pending: dict[Future[ChatCompletion | None], int] = {}
        self._failure: BaseException | None = None
        self._is_stopping = False
        self._programs: dict[str, Program] = {}
        """The copies of the app, by the gateway key that each was given."""
        self._free_keys: asyncio.LifoQueue[str] = asyncio.LifoQueue()
        self._n_outages_in_a_row = 0
        self._finished: list[tuple[int, ChatCompletion]] = []

    def load(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def parameters_billion(self) -> float | None:
        return None

    def submit(self, ticket: int, request: ChatRequest) -> None:
        assert self._loop is not None
        self._pending[asyncio.run_coroutine_threadsafe(self._complete(request), self._loop)] = ticket

    def collect(self) -> Sequence[tuple[int, ChatCompletion]]:
        for future in wait(self._pending, _POLL_SECONDS, FIRST_COMPLETED).done:
            ticket = self._pending.pop(future)
            if error := future.exception():
                if self._failure is None or isinstance(self._failure, OutageError):
                    self._failure = error
            elif completion := future.result():
                self.usage.decoded_tokens += completion.output_tokens or 0
                self.usage.prefill_tokens += (completion.prompt_tokens or 0) - (completion.cached_tokens or 0)
                self._finished.append((ticket, completion))
        # A single attempt may need no model. But results are held back until some attempt has made a swept
        # call, which shows that the app uses the gateway.
        if self._finished and (apis := sorted(self._gateway.swept_apis)):
            self.info = replace(self.info, environment={**self.info.environment, "apis": apis})
            finished, self._finished = self._finished, []
            return finished
        if not self._pending and (self._failure or self._finished):
            raise self._failure or ThinkledgerError(self._why_nothing_was_swept())
        return []

    def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop:
            asyncio.run_coroutine_threadsafe(self._stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            loop.close()

    async def _start(self) -> None:
        address = await self._gateway.start()
        for _ in range(self._concurrency):
            key = f"sk-thinkledger-{secrets.token_hex(24)}"
            self._programs[key] = new_program(self._settings, app_environment(self._spec, address, key))
            self._gateway.logs[key] = None
            self._free_keys.put_nowait(key)
        # One copy is loaded first, so that a broken app is refused before anything is stored.
        await self._prepare(key)

    async def _stop(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await asyncio.gather(*(program.kill() for program in self._programs.values()))
        await self._gateway.close()

    async def _prepare(self, key: str) -> None:
        log = self._gateway.logs[key] = CallLog(None)
        error = await self._programs[key].prepare()
        if log.stopped.done() and isinstance(cause := log.stopped.result(), ThinkledgerError):
            raise cause
        if error:
            raise ThinkledgerError(f"--app {self._settings.app}: {error}. Mend the app or its name.")

    async def _complete(self, request: ChatRequest) -> ChatCompletion | None:
        """Run one attempt on a free copy of the app. Returns None if the sweep began to stop
        before its turn.
        """
        key = await self._free_keys.get()
        try:
            if self._is_stopping:
                return None
            await self._prepare(key)
            completion = await self._attempt(key, request)
            self._n_outages_in_a_row = 0
            return completion
        except OutageError:
            self._n_outages_in_a_row += 1
            self._is_stopping |= self._n_outages_in_a_row >= ATTEMPTS_AT_ONCE
            raise
        except Exception:
            self._is_stopping = True
            raise
        finally:
            self._gateway.logs[key] = None
            self._free_keys.put_nowait(key)

    async def _attempt(self, key: str, request: ChatRequest) -> ChatCompletion:
        assert request.problem is not None
        program, started_at = self._programs[key], perf_counter()
        log = self._gateway.logs[key] = CallLog(request)
        answering = asyncio.ensure_future(program.answer(problem_for_app(request.problem)))
        endings: list[asyncio.Future[Any]] = [answering, log.stopped]
        while not any(ending.done() for ending in endings):
            await asyncio.wait(endings, timeout=_POLL_SECONDS, return_when=FIRST_COMPLETED)
            if perf_counter() - started_at - log.in_calls.seconds > self._settings.app_timeout:
                log.stop(
                    f"The app took more than {self._settings.app_timeout:g} s, which --app-timeout allows"
                )
        seconds = perf_counter() - started_at - log.waiting_for_money.seconds
        self._gateway.logs[key] = None
        if not answering.done():
            answering.cancel()
            await program.kill()
        # Wait for any call that the app left running, because it is billed all the same.
        while log.in_calls.n_running:
            await asyncio.sleep(0.001)
        cause = log.stopped.result() if log.stopped.done() else None
        if isinstance(cause, ThinkledgerError):
            raise cause
        if log.outages:
            raise OutageError(
                f"{origin(self._spec.base_url)} failed on a call of the app: {[*log.outages.values()][-1]}."
                " When the service is well again, the same command runs the attempts that are missing."
            )
        return _completion(AppAnswer(error=cause) if cause else answering.result(), log, seconds)

    def _why_nothing_was_swept(self) -> str:
        failed = next((f" {one.error}." for _, one in self._finished if one.error), "")
        if self._settings.role and self._gateway.other_models:
            return (
                f"The app's first attempts did not call --role {self._settings.role}, so nothing was swept."
                f"{failed} It asked for {', '.join(sorted(self._gateway.other_models))}."
            )
        return (
            f"The app's first attempts made no call through the gateway, so nothing was measured.{failed} If"
            " the app has its own address for the model, let it read OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
        )


def problem_for_app(problem: Problem) -> dict[str, Any]:
    """The dict that the app is given: the row's own columns, plus `id`, `question` and `messages`."""
    messages = list(problem.messages) or [{"role": "user", "content": problem.question}]
    return {"id": problem.id, "question": problem.question, "messages": messages, **problem.columns}


def app_environment(spec: EngineSpec, address: str, key: str) -> dict[str, str]:
    """The app's environment: ours, with the gateway's address, and the gateway's key in place of
    real ones.
    """
    real_keys = secrets_of(spec)
    environment = {
        name: key if value.strip() in real_keys else value
        for name, value in os.environ.items()
        if not name.startswith(OWN_PREFIX) and name != "ANTHROPIC_AUTH_TOKEN"
    }
    for name in ("NO_PROXY", "no_proxy"):
        environment[name] = ",".join(filter(None, [environment.get(name), "127.0.0.1"]))
    # LangChain and LiteLLM read the address from the names that end in API_BASE.
    return environment | {
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_BASE": f"{address}/v1",
        "OPENAI_API_KEY": key,
        "ANTHROPIC_BASE_URL": address,
        "ANTHROPIC_API_BASE": address,
        "ANTHROPIC_API_KEY": key,
    }


def _describe(spec: EngineSpec, settings: AppSettings, concurrency: int) -> EngineInfo:
    public, kind = without_secrets(spec), spec.kind or "chat"
    identity = {
        "host": origin(spec.base_url),
        **identity_options(spec.options),
        **app_identity(settings),
        "role": settings.role,
        "max_steps": settings.max_steps,
        "app_timeout": settings.app_timeout,
    }
    opened = {"kind": kind, "base_url": public.base_url, "options": public.options}
    environment = {"opened": opened, "concurrency": [concurrency]}
    return EngineInfo(kind, identity, environment, capacity=max(concurrency, ATTEMPTS_AT_ONCE))


def _completion(answer: AppAnswer, log: CallLog, seconds: float) -> ChatCompletion:
    last = log.last_swept
    return ChatCompletion(
        answer.response,
        "",
        "length" if log.is_cut_off else "end",
        prompt_tokens=_total(log.calls, "prompt_tokens"),
        output_tokens=_total(log.calls, "tokens"),
        thinking_tokens=_total_of_known(log.calls, "thinking_tokens"),
        cached_tokens=_total_of_known(log.calls, "cached_tokens"),
        usd=_total(log.calls, "usd"),
        seconds=seconds,
        model_version=last and last.model_version,
        tier=last and last.tier,
        host=last and last.host,
        calls=tuple(log.calls),
        steps=len(log.calls),
        score=answer.score,
        error=answer.error,
    )


def _total(calls: Sequence[Call], name: str) -> Any:
    """The sum of a field over the calls, or None if any call lacks it: a partial sum would pass for the
    whole.
    """
    amounts = [getattr(call, name) for call in calls]
    return None if None in amounts else sum(amounts)


def _total_of_known(calls: Sequence[Call], name: str) -> int | None:
    """The sum over the calls that report a count, for one that services leave out when it is 0. None if none
    does.
    """
    amounts = [amount for call in calls if (amount := getattr(call, name)) is not None]
    return sum(amounts) if amounts else None
