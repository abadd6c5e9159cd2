"""Sending one request on to the service, and its reply back to the app as it arrives."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import httpx2
from aiohttp import web

from thinkledger.engines.interface import EngineSpec
from thinkledger.engines.keys import (
    base_url_of,
    key_variable,
    read_key,
    request_headers,
    request_query,
    secrets_of,
    wiped,
)
from thinkledger.engines.remote.client import connection_settings, parse_address, versioned_path

_NOT_PASSED_ON = {
    "accept-encoding",
    "api-key",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "host",
    "keep-alive",
    "set-cookie",
    "transfer-encoding",
    "x-api-key",
}
"""Headers that are not relayed: those that hold keys, and those that are about one connection."""
_END_OF_EVENT = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


class Relayed(NamedTuple):
    response: web.StreamResponse
    """The reply for the app. If it is a stream it has already been sent, and otherwise it has not."""
    documents: list[dict[str, Any]]
    """The reply's JSON, or that of each of its events."""
    is_broken: bool = False
    """Whether the connection failed partway through a stream."""


class Relay:
    """Sends requests to the service's one address, with the real key."""

    def __init__(self, spec: EngineSpec) -> None:
        self._spec = replace(
            spec, api_key_env=key_variable(spec) if read_key(spec) else None, unnamed_keys="none"
        )
        self._url = parse_address(base_url_of(spec) or "")
        self._secrets = secrets_of(spec)
        self._client = httpx2.AsyncClient(**connection_settings(spec))

    async def send(self, request: web.Request, body: bytes, api: str, hides_usage: bool = False) -> Relayed:
        """Relay one request. With `hides_usage`, the app does not get the stream's last event with the token
        counts, which it did not ask for.
        """
        spec = replace(self._spec, kind=api)
        async with self._client.stream(
            request.method,
            self._url.copy_with(path=versioned_path(spec) + request.path.removeprefix("/v1")),
            params={**request.query, **request_query(spec)},
            headers=_passed_on(request.headers) | request_headers(spec),
            content=body,
        ) as reply:
            headers = {name: wiped(text, self._secrets) for name, text in _passed_on(reply.headers).items()}
            if reply.is_success and "text/event-stream" in headers.get("content-type", ""):
                stream = web.StreamResponse(status=reply.status_code, headers=headers)
                return await _relay_stream(request, reply, stream, hides_usage)
            content = await reply.aread()
        if not reply.is_success:
            # A service that refuses a key often quotes it.
            content = wiped(reply.text, self._secrets).encode()
        return Relayed(
            web.Response(status=reply.status_code, headers=headers, body=content), _objects(content)
        )

    async def close(self) -> None:
        await self._client.aclose()


async def _relay_stream(
    request: web.Request, reply: httpx2.Response, stream: web.StreamResponse, hides_usage: bool
) -> Relayed:
    """Pass a stream on to the app. It is read to the end even if the app stops listening, because the token
    counts come last.
    """
    documents: list[dict[str, Any]] = []

    async def pass_on(event: bytes) -> None:
        found = _objects(b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")))
        documents.extend(found)
        is_usage = bool(found and found[0].get("usage") and not found[0].get("choices"))
        if event and not (hides_usage and is_usage):
            with suppress(ConnectionError):
                await stream.write(event)

    with suppress(ConnectionError):
        await stream.prepare(request)
    unfinished = b""
    try:
        async for chunk in reply.aiter_bytes():
            *events, unfinished = _END_OF_EVENT.split(unfinished + chunk)
            for event in events:
                await pass_on(event)
    except httpx2.RequestError:
        return Relayed(stream, documents, is_broken=True)
    await pass_on(unfinished)
    return Relayed(stream, documents)


def _passed_on(headers: Any) -> dict[str, str]:
    return {name.lower(): text for name, text in headers.items() if name.lower() not in _NOT_PASSED_ON}


def _objects(text: bytes) -> list[dict[str, Any]]:
    """A list with the JSON object in `text`, or an empty list if `text` is not one."""
    with suppress(ValueError):
        if isinstance(document := json.loads(text), dict):
            return [document]
    return []
