"""Requests over HTTP, with their pace and their retries. Secrets are wiped from all that comes back."""

import json
import logging
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import httpx2
import tenacity

from thinkledger.engines import keys
from thinkledger.engines.interface import EngineError, EngineSpec
from thinkledger.engines.remote.pacing import LONGEST_PAUSE_SECONDS, Pacer, Totals, asked_pause_seconds
from thinkledger.engines.remote.providers import FILTERED, TIMEOUT_OPTION, TOO_LONG, Fields
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.spending_limit import SpendingLimitError

Reply = TypeVar("Reply")
Join = Callable[[Iterator[Fields], float], Fields]
"""Makes one reply of a stream's events. It is also given `perf_counter` at the time of the request."""

END_OF_STREAM = {"type": "[DONE]"}
STAND_IN_KEY = "EMPTY"
"""A placeholder key, which is never sent. Given no key, a maker's SDK would look for one on this machine."""
_TIMEOUT_SECONDS = 3600
_CONNECT_SECONDS = 15
_PATIENCE_SECONDS_PER_RETRY = 120
_ENDPOINT = re.compile(r"(/chat/completions|/completions?|/messages|/responses)?/*$")
_PROTOCOL_HEADERS = (
    "host",
    "accept",
    "connection",
    "content-",
    "user-agent",
    "anthropic-version",
    "x-stainless-",
)
_TURNED_AWAY = (409, 429, 503, 529)
"""Statuses that say that the work was never begun. After any other fault, it may have been billed."""
# Errors that a retry will not cure. The last is llama.cpp's,
# when its slots have overfilled the cache that they share.
_LASTING = re.compile("insufficient_quota|Request too large for|Context size has been exceeded")
_backoff = tenacity.wait_exponential(multiplier=0.5, max=60) + tenacity.wait_random(0, 0.25)


class Refusal(EngineError):
    """The server will not take this request, however often it is asked."""

    def __init__(self, message: str, status: int, said: str, seconds: float, may_be_billed: bool) -> None:
        super().__init__(message)
        self.status = status
        self.said = said
        """The server's own words: its message, then any code and field that it names."""
        self.seconds = seconds
        self.may_be_billed = may_be_billed

    def is_about_the_prompt(self, output_cap: int | None = None) -> bool:
        """Whether the refusal concerns only this prompt, so that the others may still pass.

        A cap that takes most of the context would stop them all, and is the sweep's fault.
        """
        if self.status not in (400, 403, 413, 422, 451):
            return False
        context = re.search(r"context (?:length|limit)(?: is| of|:[\d +]+>) (\d+)", self.said)
        if context and 2 * (output_cap or 0) > int(context[1]):
            return False
        return self.status == 413 or bool(FILTERED.search(self.said) or TOO_LONG.search(self.said))


class TransientError(Exception):
    """A passing failure: another try may work."""

    def __init__(self, message: str, may_be_billed: bool = True) -> None:
        super().__init__(message)
        self.may_be_billed = may_be_billed


class _RateLimited(Exception):
    def __init__(self, message: str, asked_pause_seconds: float) -> None:
        super().__init__(message)
        self.asked_pause_seconds = asked_pause_seconds


class Client:
    """An HTTP client for one server, with pacing and retries. It is safe to call from several threads."""

    def __init__(self, spec: EngineSpec) -> None:
        self.url = parse_address(spec.base_url or "")
        self.address = keys.origin(str(self.url))
        self._headers, self._query = keys.request_headers(spec), keys.request_query(spec)
        self.versioned_path = versioned_path(spec)
        self.abandoned = threading.Event()
        """Once set, nothing is tried again."""
        self._key_variable, self._has_key = keys.key_variable(spec), bool(keys.read_key(spec))
        self._is_at_home = self._has_key and self._key_variable == keys.provider_variable(spec)
        self._secrets = keys.secrets_of(spec)
        self._secrets_in_replies = keys.secrets_in_replies(spec)
        self._retries = spec.retries
        self._pacer = Pacer(self.address, self.abandoned)
        self._has_connected, self._answered_at = False, 0.0
        self._sent = threading.local()
        logging.getLogger("httpx2").addFilter(self._wipe_log_record)
        self._http = httpx2.Client(event_hooks={"request": [self._prepare]}, **connection_settings(spec))

    def post(self, path: str, body: Fields) -> AbstractContextManager[httpx2.Response]:
        """One try: the response with its body unread, whatever its status. A maker's SDK replaces this."""
        return self._http.stream("POST", self.url.copy_with(path=path), json=body)

    def call(self, path: str, body: Fields | None, read: Callable[[Any], Reply]) -> Reply:
        """POST `body`, or GET without one. A reply that `read` cannot make sense of is asked for again."""
        return self.timed_call(path, body, read)[0]

    def timed_call(
        self,
        path: str,
        body: Fields | None,
        read: Callable[[Any], Reply],
        count_lost_try: Callable[[], bool] = lambda: True,
        join: Join | None = None,
    ) -> tuple[Reply, float]:
        """Like `call`, but also returns the seconds of the successful try.

        `count_lost_try` is the `LostTry` callback, bound to this request.
        """

        def one_try() -> tuple[Reply, float]:
            try:
                return self._try_in_turn(path, body, read, join)
            except (TransientError, Refusal) as fault:
                if fault.may_be_billed and not count_lost_try():
                    raise SpendingLimitError(
                        f"A request to {self.address} failed and may have been billed ({fault}), and the"
                        " spending limit has no room to try it again."
                    ) from None
                raise

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=_backoff,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(one_try)
        except TransientError as error:
            raise EngineError(
                f"{self._shown(path)} failed {retrying.statistics['attempt_number']} time(s): {error}."
                " When the server is well again, the same command goes on from what is stored."
            ) from None

    def call_if_offered(self, path: str, read: Callable[[Any], Reply]) -> Reply | None:
        try:
            return self.call(path, None, read)
        except Refusal as refusal:
            if refusal.status == httpx2.codes.UNAUTHORIZED:
                raise
            return None

    def close(self) -> None:
        self.abandoned.set()
        self._http.close()
        logging.getLogger("httpx2").removeFilter(self._wipe_log_record)

    def _prepare(self, request: httpx2.Request) -> None:
        """Set the request's headers and query, and remove headers that this host must not get.

        An SDK adds headers from its own environment variables, which are meant for its maker's host alone.
        """
        for name in list(request.headers):
            is_stand_in = name in ("authorization", "x-api-key")
            if is_stand_in or not (self._is_at_home or name.startswith(_PROTOCOL_HEADERS)):
                del request.headers[name]
        request.headers.update(self._headers)
        if self._query:
            request.url = request.url.copy_merge_params(self._query)
        # The clock starts here, so that no reply's time includes an SDK's start-up.
        self._sent.at = time.perf_counter()

    def _sleep(self, seconds: float) -> None:
        if self.abandoned.wait(seconds):
            raise EngineError("The request was given up, since the run has stopped.")

    def _try_in_turn(
        self, path: str, body: Fields | None, read: Callable[[Any], Reply], join: Join | None
    ) -> tuple[Reply, float]:
        """Make one try when the pacer allows it, and repeat it after a rate limit.

        A rate limit uses up no retry: it is waited out for as long as the service answers any request.
        """
        started_at, prompt_tokens = time.monotonic(), text_length(body) / 4
        backoff_seconds = 0.1
        while True:
            try:
                with self._pacer.turn(prompt_tokens) as totals:
                    self._sleep(0)
                    return self._try(path, body, read, join, totals)
            except _RateLimited as limited:
                waited = time.monotonic() - max(started_at, self._answered_at)
                is_alone = not (self._retries and self._pacer.n_in_flight)
                if is_alone and waited >= self._retries * _PATIENCE_SECONDS_PER_RETRY:
                    raise EngineError(
                        f"{self._shown(path)} has turned every request away for {waited:,.0f} s: {limited}."
                        " When it has room again, the same command goes on from what is stored."
                    ) from None
                if not limited.asked_pause_seconds:
                    self._sleep(backoff_seconds * random.uniform(1, 1.5))
                    backoff_seconds = min(1.5 * backoff_seconds, 15)

    def _try(
        self,
        path: str,
        body: Fields | None,
        read: Callable[[Any], Reply],
        join: Join | None,
        totals: Totals,
    ) -> tuple[Reply, float]:
        text = ""
        try:
            asking = (
                self.post(path, body) if body else self._http.stream("GET", self.url.copy_with(path=path))
            )
            with asking as response:
                self._has_connected = True
                self._pacer.observe(response.headers, totals)
                is_stream = "text/event-stream" in response.headers.get("content-type", "")
                if join and is_stream and response.is_success:
                    text = json.dumps(join(self._events(path, response), self._sent.at))
                else:
                    response.read()
                    text = response.text
            seconds = time.perf_counter() - self._sent.at
            if not response.is_success:
                raise self._failure(path, response, self._wiped(text))
            payload = json.loads(keys.wiped(text, self._secrets_in_replies))
            if isinstance(payload, dict) and payload.get("error"):
                raise self._failure(path, response, self._wiped(text))
            self._answered_at = time.monotonic()
            return read(payload), seconds
        except httpx2.RequestError as error:
            reason = self._wiped(str(error) or type(error).__name__)
            never_sent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if never_sent and not self._has_connected:
                raise EngineError(
                    f"{self.address} cannot be reached ({reason}). Start the server, or correct --base-url."
                ) from None
            raise TransientError(reason, may_be_billed=not never_sent) from None
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise TransientError(
                f"its reply is not of the expected form ({_excerpt(text) or 'no JSON'})"
            ) from None

    def _events(self, path: str, response: httpx2.Response) -> Iterator[Fields]:
        # The last event of Responses holds the whole reply, so an event has no limit on its size.
        for sent in httpx2.EventSource(response, max_event_size=None):
            if sent.data.strip() == "[DONE]":
                yield END_OF_STREAM
            elif sent.data.strip():
                event = json.loads(sent.data)
                if event.get("error") or "error" in (event.get("type"), event.get("object"), sent.event):
                    raise self._failure(path, response, self._wiped(sent.data))
                yield event

    def _failure(self, path: str, response: httpx2.Response, text: str) -> Exception:
        detail = _error_in(text)
        message = _excerpt(str(detail.get("message") or text))
        named = ", ".join(detail[key] for key in ("code", "param") if isinstance(detail.get(key), str))
        said = f"{message} ({named})" if named else message
        status = _status_inside(detail, said) if response.is_success else response.status_code
        reason = f"HTTP {status}, {message or 'with no message'}"
        is_passing = status in (408, 409, 429) or (status >= 500 and status != 501)
        pause = asked_pause_seconds(response.headers, text)
        if is_passing and pause > LONGEST_PAUSE_SECONDS:
            remedy = f"It asks for a pause of {pause:,.0f} s: run the same command after that."
        elif is_passing and not _LASTING.search(text):
            self._pacer.pause(pause)
            if response.status_code == 429:
                return _RateLimited(reason, pause)
            return TransientError(reason, may_be_billed=response.status_code not in _TURNED_AWAY)
        elif status in (401, 403):
            remedy = self._about_the_key()
        elif status == 404 or response.is_redirect:
            remedy = "Check --base-url, --model and --engine."
        else:
            remedy = (
                "Nothing was scored for it. Change what the server objects to, and run the command again."
            )
        return Refusal(
            f"{self._shown(path)} refused a request: {reason}. {remedy}",
            status,
            said,
            time.perf_counter() - self._sent.at,
            may_be_billed=response.is_success or (status >= 500 and status not in _TURNED_AWAY),
        )

    def _about_the_key(self) -> str:
        if self._has_key:
            return f"The key came from ${self._key_variable}; --api-key-env names another variable."
        if self._key_variable:
            return f"No key was sent: put it in ${self._key_variable}; --api-key-env names another variable."
        return "No key was sent: name its variable with --api-key-env, or for a judge --judge-api-key-env."

    def _shown(self, path: str) -> str:
        return keys.public_url(self.address + path)

    def _wiped(self, text: str) -> str:
        return keys.wiped(text, self._secrets)

    def _wipe_log_record(self, record: logging.LogRecord) -> bool:
        """Wipe secrets from a log record, because the HTTP library logs each address in full."""
        record.msg, record.args = self._wiped(record.getMessage()), ()
        return True


def connection_settings(spec: EngineSpec) -> dict[str, Any]:
    """Arguments for an HTTP client."""
    timeout = spec.options.get(TIMEOUT_OPTION, _TIMEOUT_SECONDS)
    if not (isinstance(timeout, int | float) and 0 < timeout < 10**7):
        raise ThinkledgerError(f"--engine-option {TIMEOUT_OPTION} takes a positive number.")
    return {
        "timeout": httpx2.Timeout(timeout, connect=_CONNECT_SECONDS),
        # Idle connections are dropped before servers drop them (after 5 s), which would cost a try.
        "limits": httpx2.Limits(max_connections=None, keepalive_expiry=2),
    }


def versioned_path(spec: EngineSpec) -> str:
    """The path before a route such as /chat/completions. It adds /v1, which people often leave out."""
    path = parse_address(keys.base_url_of(spec) or "").path.rstrip("/")
    is_versioned = "api-version" in keys.request_query(spec) or re.search(r"/v\d", path)
    return path if is_versioned else f"{path}/v1"


def parse_address(base_url: str) -> httpx2.URL:
    """Parse the address, and drop its login, its query and any route at its end.

    An invalid address is not repeated in the error, since it may hold a password.
    """
    try:
        url = httpx2.URL(base_url.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise ThinkledgerError("--base-url is no web address. Write it like http://127.0.0.1:8000/v1.")
    if keys.HIDDEN in url.path:
        raise ThinkledgerError(
            f"A part of {keys.public_url(base_url)} looked like a token, and was not stored. Pass the whole"
            " address again."
        )
    return url.copy_with(path=_ENDPOINT.sub("", url.path) or "/", userinfo=b"", query=None, fragment=None)


def _error_in(text: str) -> Fields:
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    if isinstance(payload, list) and payload:  # Gemini's chat endpoint
        payload = payload[0]
    detail = payload.get("error", payload) if isinstance(payload, dict) else None
    return detail if isinstance(detail, dict) else {}


def _status_inside(detail: Fields, said: str) -> int:
    """The real status of an error that came inside a 200 response.

    A stream has sent its 200 before anything goes wrong, and OpenRouter sends a 200 even with an error.
    """
    if isinstance(code := detail.get("code"), int):
        return code
    is_invalid = detail.get("type") == "invalid_request_error"
    return 400 if is_invalid or FILTERED.search(said) or TOO_LONG.search(said) else 502


def text_length(value: Any) -> int:
    """The characters of all texts in a request, without those of its images."""
    if isinstance(value, str):
        return 0 if value.startswith("data:") else len(value)
    if isinstance(value, dict):
        return sum(text_length(part) for name, part in value.items() if name != "source")
    return sum(map(text_length, value)) if isinstance(value, list) else 0


def _excerpt(text: str) -> str:
    return " ".join(text[:400].split()).rstrip(".")
