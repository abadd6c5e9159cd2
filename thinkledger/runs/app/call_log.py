"""What the gateway has seen of one attempt: its calls, and whatever has stopped it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from thinkledger.engines.interface import ChatRequest
from thinkledger.engines.remote.metering import Metered
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Call


class Stopwatch:
    """Adds up the time during which at least one of several overlapping things is under way."""

    def __init__(self) -> None:
        self.n_running = 0
        self._ended_seconds = self._started_at = 0.0

    @property
    def seconds(self) -> float:
        return self._ended_seconds + (perf_counter() - self._started_at if self.n_running else 0)

    @contextmanager
    def running(self) -> Iterator[None]:
        if not self.n_running:
            self._started_at = perf_counter()
        self.n_running += 1
        try:
            yield
        finally:
            self.n_running -= 1
            if not self.n_running:
                self._ended_seconds += perf_counter() - self._started_at


class CallLog:
    def __init__(self, request: ChatRequest | None) -> None:
        self.request = request
        """The attempt's request, or None while the app is loading. Calls made then pass unchanged, and belong
        to no attempt.
        """
        self.calls: list[Call] = []
        self.last_swept: Metered | None = None
        self.is_cut_off = False
        """Whether the reply to the last swept call ran to its cap."""
        self.n_steps = 0
        """The calls that have begun, less those that the service failed on."""
        self.outages: dict[int, str] = {}
        """The service's error for each request that failed and has not succeeded since, by the request's
        hash.
        """
        self.in_calls = Stopwatch()
        self.waiting_for_money = Stopwatch()
        self.stopped: asyncio.Future[str | ThinkledgerError] = asyncio.get_running_loop().create_future()
        """Why the attempt was stopped. A string is the app's own fault, and the attempt scores 0. With an
        error, the attempt does not count.
        """

    def stop(self, cause: str | ThinkledgerError) -> None:
        if not self.stopped.done():
            self.stopped.set_result(cause)
