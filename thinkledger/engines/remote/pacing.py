"""Keeping to a service's rate limits, by what its replies say of them."""

import logging
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from threading import Event, Lock
from typing import NamedTuple

LONGEST_PAUSE_SECONDS = 600
_ANNOUNCED_PAUSE_SECONDS = 10
_LIMIT_HEADERS = {
    "x-ratelimit-{}-requests": "requests",
    "x-ratelimit-{}-tokens": "tokens",
    "x-ratelimit-{}": "requests",
    "anthropic-ratelimit-requests-{}": "requests",
    "anthropic-ratelimit-tokens-{}": "tokens",
    "anthropic-ratelimit-input-tokens-{}": "tokens",
    "anthropic-ratelimit-output-tokens-{}": "requests",
}
"""Patterns of rate-limit headers, where {} is `limit`, `remaining` or `reset`, each with the unit in which a
request counts against that limit.

A reply's length is not known in advance, so a limit on output holds requests back only once it is used up.
"""
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_RETRY_DELAY = re.compile(r'retryDelay\\?"\s*:\s*\\?"([\d.]+)s')
_log = logging.getLogger(__name__)

Totals = Mapping[str, float]
"""The `requests` and prompt `tokens` that have been sent so far."""


class _Reading(NamedTuple):
    """What one reply said of one limit."""

    size: float
    remaining: float
    reset_seconds: float
    read_at: float
    sent: float
    """Our running total in this limit's unit, including the request that this reply answers."""
    refills_steadily: bool

    def wait_seconds(self, sent: float, cost: float) -> float:
        """Seconds until the limit has room for `cost` more, given that our running total is now `sent`."""
        missing = min(cost, self.size) + sent - self.sent - self.remaining
        if missing <= 0:
            return 0
        share = min(missing / max(self.size - self.remaining, 1), 1) if self.refills_steadily else 1
        return self.read_at + share * self.reset_seconds - time.monotonic()


class Pacer:
    """Holds a request back while a limit has no room for it. Safe to call from several threads."""

    def __init__(self, address: str, stopped: Event) -> None:
        self._address, self._stopped = address, stopped
        self._lock = Lock()
        self._sent = {"requests": 0.0, "tokens": 0.0}
        self._readings: dict[str, _Reading] = {}
        self._paused_until = 0.0
        self.n_in_flight = 0

    @contextmanager
    def turn(self, prompt_tokens: float) -> Iterator[Totals]:
        """Wait until a request may be sent, or the run has stopped. Pass the totals that it yields to
        `observe`.
        """
        costs = {"requests": 1, "tokens": prompt_tokens}
        while True:
            with self._lock:
                wait = self._wait_seconds(costs)
                if wait <= 0 or self._stopped.is_set():
                    totals = self._sent = {unit: sent + costs[unit] for unit, sent in self._sent.items()}
                    self.n_in_flight += 1
                    break
            # A later reply may show that there is room sooner.
            self._stopped.wait(min(wait, 0.25))
        try:
            yield totals
        finally:
            with self._lock:
                self.n_in_flight -= 1

    def observe(self, headers: Mapping[str, str], totals: Totals) -> None:
        for pattern, unit in _LIMIT_HEADERS.items():
            try:
                remaining = float(headers[pattern.format("remaining")])
                reset_seconds = _seconds_until(headers[pattern.format("reset")])
                size = float(headers.get(pattern.format("limit"), "inf"))
            except (KeyError, ValueError):
                continue
            with self._lock:
                last = self._readings.get(pattern)
                if last and last.sent > totals[unit]:
                    continue
                # Tell a token bucket from a fixed window: a window's reset only comes nearer, while a bucket
                # takes longer to refill as it empties.
                is_bucket = last is not None and (
                    last.refills_steadily
                    or (remaining < last.remaining and reset_seconds > last.reset_seconds)
                )
                self._readings[pattern] = _Reading(
                    size, remaining, reset_seconds, time.monotonic(), totals[unit], is_bucket
                )

    def pause(self, seconds: float) -> None:
        """Hold every request back."""
        with self._lock:
            if seconds >= _ANNOUNCED_PAUSE_SECONDS and self._paused_until < time.monotonic():
                _log.warning("%s asks for a pause of %.0f s. Waiting.", self._address, seconds)
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _wait_seconds(self, costs: Totals) -> float:
        longest = self._paused_until - time.monotonic()
        for pattern, reading in self._readings.items():
            unit = _LIMIT_HEADERS[pattern]
            # A very long wait, as for a daily limit, is skipped:
            # the request is sent, so that the service's refusal is shown.
            if (wait := reading.wait_seconds(self._sent[unit], costs[unit])) <= LONGEST_PAUSE_SECONDS:
                longest = max(longest, wait)
        return longest


def asked_pause_seconds(headers: Mapping[str, str], body: str) -> float:
    """The pause that the service asks for, in seconds, or 0.

    Retry-After holds seconds or a date, OpenAI adds a header in milliseconds, and Gemini says it in the body.
    """
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    with suppress(IndexError, ValueError):
        return float(_RETRY_DELAY.findall(body)[0])
    return 0


def _seconds_until(reset: str) -> float:
    """Seconds until a limit resets, from its header.

    OpenAI writes `1m30s`, Anthropic an ISO timestamp, and others seconds or a Unix time.
    """
    if re.fullmatch(r"([\d.]+(ms|[smh]))+", reset):
        parts = re.findall(r"([\d.]+)(ms|[smh])", reset)
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
    if "T" in reset:
        return datetime.fromisoformat(reset).timestamp() - time.time()
    number = float(reset)
    if number > 10**12:
        return number / 1000 - time.time()
    return number - time.time() if number > 10**9 else number
