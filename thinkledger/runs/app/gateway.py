"""A server on 127.0.0.1 that stands in for the model's service, and passes the app's calls on to it.

Each copy of the app has a key of its own, which tells whose attempt a call belongs to.
"""

import json
import re
from dataclasses import replace
from time import perf_counter
from typing import Any

import httpx2
from aiohttp import web

from thinkledger.engines.interface import EngineError, EngineSpec
from thinkledger.engines.remote.app_calls import app_fields, cap_of, with_option
from thinkledger.engines.remote.metering import meter_stream
from thinkledger.engines.remote.providers import Fields
from thinkledger.engines.remote.request_fields import budget_fields
from thinkledger.runs.app.app_settings import AppSettings
from thinkledger.runs.app.call_costs import CallCosts, Reservation
from thinkledger.runs.app.call_log import CallLog
from thinkledger.runs.app.relay import Relay, Relayed
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Call
from thinkledger.schema.spending_limit import SpendingLimitError

_CHAT_APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}
_EMBEDDINGS = "/v1/embeddings"
_FREE_CALLS = re.compile(r"GET /v1/models(/\w[\w.:-]*){0,2}|POST /v1/(moderations|messages/count_tokens)")
_LARGEST_REQUEST_BYTES = 2**28
_MAY_BE_BILLED = (500, 502, 504)
_BASE64 = re.compile(rb"[\w+/=]{50000,}")
_MOST_IMAGE_TOKENS = 50_000


class Gateway:
    def __init__(self, spec: EngineSpec, settings: AppSettings, costs: CallCosts) -> None:
        self.logs: dict[str, CallLog | None] = {}
        """For each gateway key, the log of the attempt that its copy of the app is working on, if any."""
        self.swept_apis: set[str] = set()
        self.other_models: set[str] = set()
        """The models that the app has asked for in calls that were not swept."""
        self._spec, self._settings, self._costs = spec, settings, costs
        self._relay = Relay(spec)
        application = web.Application(client_max_size=_LARGEST_REQUEST_BYTES)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)

    async def start(self) -> str:
        """Returns the address at which it listens."""
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()
        await self._relay.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        key = bearer if bearer in self.logs else request.headers.get("x-api-key", "")
        if key not in self.logs:
            return _refusal(401, "This gateway takes only the key that it put in the app's environment.")
        log = self.logs[key]
        if log is None or log.stopped.done():
            return _refusal(400, "The attempt that this call belongs to has ended.")
        try:
            with log.in_calls.running():
                return await self._forward(request, log)
        except ThinkledgerError as error:
            log.stop(error)
            return _refusal(400, str(error))

    async def _forward(self, request: web.Request, log: CallLog) -> web.StreamResponse:
        sent = await request.read()
        if _FREE_CALLS.fullmatch(f"{request.method} {request.path}"):
            api = "anthropic" if "anthropic-version" in request.headers else "chat"
            return (await self._send(request, log, sent, api)).response
        if request.method != "POST" or request.path not in (*_CHAT_APIS, _EMBEDDINGS):
            raise ThinkledgerError(
                f"The app called {request.method} {request.path!r:.80}, whose cost cannot be metered."
                " Only chat completions, Responses, Messages and embeddings pass the gateway. Give the"
                " client that makes this call an address of its own."
            )
        try:
            body = json.loads(sent)
        except ValueError:
            body = None
        if not (isinstance(body, dict) and isinstance(body.get("model"), str)):
            return _refusal(400, "The request must be a JSON object that names a model.")
        if request.path in _CHAT_APIS and log.request:
            log.n_steps += 1
        if log.n_steps > self._settings.max_steps:
            log.stop(f"The app made more than {self._settings.max_steps:,} calls, which --max-steps allows")
            return _refusal(400, "This attempt has made too many calls.")
        return await self._make_call(request, log, body, sent)

    async def _make_call(
        self, request: web.Request, log: CallLog, body: Fields, sent: bytes
    ) -> web.StreamResponse:
        is_chat, api = request.path in _CHAT_APIS, _CHAT_APIS.get(request.path, "chat")
        spec = replace(self._spec, kind=api)
        option = log.request if is_chat and self._settings.role in (None, body["model"]) else None
        if option:
            self.swept_apis.add(api)
            body = with_option(body, spec, option)
        else:
            self.other_models.add(body["model"])
        stream_options = body.get("stream_options") or {}
        hides_usage = api == "chat" and bool(body.get("stream")) and not stream_options.get("include_usage")
        if hides_usage:
            body = body | {"stream_options": stream_options | {"include_usage": True}}

        reservation = await self._reserve(request, log, body, sent)
        if reservation.added_cap:
            body = body | budget_fields(spec, "cap", reservation.added_cap)
        started_at = perf_counter()
        try:
            relayed = await self._send(request, log, sent, api, json.dumps(body).encode(), hides_usage)
        except BaseException:
            self._costs.give_up(reservation, may_be_billed=True)
            raise
        status = relayed.response.status
        if status >= 300 or hash(sent) in log.outages:
            self._costs.give_up(reservation, may_be_billed=status < 300 or status in _MAY_BE_BILLED)
            if option and status in (400, 404, 422):
                _check_option_was_taken(relayed, app_fields(spec, option))
            return relayed.response

        used = meter_stream(relayed.documents)
        if not is_chat:
            used = used._replace(output_tokens=0)
        call = Call(
            body["model"],
            used.prompt_tokens,
            used.output_tokens,
            used.thinking_tokens,
            used.cached_tokens,
            self._costs.settle(reservation, used),
            perf_counter() - started_at,
            swept=option is not None,
        )
        log.calls.append(call)
        if reservation.added_cap and (used.output_tokens or 0) >= reservation.added_cap:
            log.stop(SpendingLimitError("A reply to the app was cut off where --max-usd ran out."))
        if option:
            cap = cap_of(body)
            log.last_swept, log.is_cut_off = used, bool(cap and (used.output_tokens or 0) >= cap)
        return relayed.response

    async def _reserve(self, request: web.Request, log: CallLog, body: Fields, sent: bytes) -> Reservation:
        # No tokeniser makes more tokens than there are bytes.
        text, n_images = _BASE64.subn(b"", sent)
        prompt_tokens = len(text) + n_images * _MOST_IMAGE_TOKENS
        if body.get("previous_response_id") or body.get("conversation"):
            # The service holds the earlier turns, and bills them again.
            prompt_tokens += sum((call.prompt_tokens or 0) + (call.tokens or 0) for call in log.calls)
        cap = 0 if request.path == _EMBEDDINGS else cap_of(body)
        n_replies = body["n"] if isinstance(body.get("n"), int) and body["n"] > 1 else 1
        with log.waiting_for_money.running():
            reservation = await self._costs.reserve(
                body["model"], prompt_tokens, cap, n_replies, body.get("service_tier")
            )
        if log.stopped.done() or request.transport is None:
            self._costs.give_up(reservation, may_be_billed=False)
            raise SpendingLimitError("The app gave up on a call that waited for room under --max-usd.")
        return reservation

    async def _send(
        self,
        request: web.Request,
        log: CallLog,
        sent: bytes,
        api: str,
        changed: bytes | None = None,
        hides_usage: bool = False,
    ) -> Relayed:
        """Relay the request, and pass any error on to the app unchanged.

        A failure of the service is logged as an outage until the same request succeeds.
        """
        try:
            relayed = await self._relay.send(request, changed or sent, api, hides_usage)
        except httpx2.RequestError as error:
            status = 503 if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else 504
            message = f"The service gave no reply ({type(error).__name__})."
            relayed = Relayed(_refusal(status, message), [{"error": message}])
        if relayed.is_broken and request.transport:
            request.transport.close()
        if outage := _outage(relayed):
            if request.path in _CHAT_APIS:
                log.n_steps -= 1
            log.outages[hash(sent)] = outage
        else:
            log.outages.pop(hash(sent), None)
        return relayed


def _outage(relayed: Relayed) -> str | None:
    """What went wrong, if it is the service's fault or the key's and not the request's."""
    status = relayed.response.status
    if relayed.is_broken:
        return "a stream broke off"
    if status < 300:
        return f"it sent {error}" if (error := _error_in(relayed)) else None
    is_outage = status in (401, 402, 403, 408, 429) or status >= 500 or status < 400
    return f"HTTP {status} {_error_in(relayed)}" if is_outage else None


def _error_in(relayed: Relayed) -> str:
    for document in relayed.documents:
        if document.get("type") == "error" or document.get("object") == "error":
            return json.dumps(document)[:400]
        if error := document.get("error") or (document.get("response") or {}).get("error"):
            return json.dumps(error)[:400]
    return ""


def _check_option_was_taken(relayed: Relayed, fields: Fields) -> None:
    """Raise if the service refused a field that the sweep set, since the attempt then says nothing of the
    app.
    """
    said = _error_in(relayed)
    is_about_the_prompt = re.search("context|too long", said, re.IGNORECASE)
    names_a_field = any(name in said for name in fields if name != "model") or "effort" in said
    is_unknown_model = fields["model"] in said and re.search("not found|not exist|invalid model", said, re.I)
    if (names_a_field and not is_about_the_prompt) or is_unknown_model or relayed.response.status == 404:
        raise EngineError(
            f"The service refused the app's call with {json.dumps(fields)}: HTTP {relayed.response.status}"
            f" {said}. Check --model and --budgets, and that --base-url speaks the API that the app uses."
        )


def _refusal(status: int, message: str) -> web.Response:
    """An error response in a form that the clients of all three APIs can read."""
    error: dict[str, Any] = {"type": "error", "error": {"type": "gateway_error", "message": message}}
    return web.json_response(error, status=status)
