"""What every engine on a server does alike: it keeps a bounded number of requests in flight."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Generic, TypeVar

from thinkledger.engines.interface import EngineError, EngineInfo, EngineSpec, LostTry, Usage
from thinkledger.engines.remote.client import Client
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.worker_threads import WorkerThreads

Request = TypeVar("Request")
Completion = TypeVar("Completion")

_WAIT_SECONDS = 0.25
_MOST_FAILED_PROBLEMS = 8
_SWEPT_FIELDS = (
    "model", "prompt", "messages", "stream", "n", "max_tokens", "max_completion_tokens", "n_predict",
    "temperature", "top_p", "seed", "input", "max_output_tokens", "background",
)  # fmt: skip


class ProblemError(EngineError):
    """A service objects to one problem's request, and has not said that the prompt is at fault."""

    def __init__(self, message: str, problem_id: str) -> None:
        super().__init__(message)
        self.problem_id = problem_id


class RemoteEngine(ABC, Generic[Request, Completion]):
    """The base of engines that ask a server. A failed request does not stop the others, until so many have
    failed that the fault must be a general one.
    """

    client_class = Client
    info: EngineInfo

    def __init__(self, spec: EngineSpec, lost_try: LostTry | None = None) -> None:
        for name in _SWEPT_FIELDS:
            if name in spec.options:
                raise ThinkledgerError(
                    f"--engine-option {name} would override what the run is recorded with. Leave it out;"
                    " the command's own flags set it."
                )
        self.client = self.client_class(spec)
        self.lost_try: LostTry = lost_try or (lambda request: True)
        self.usage = Usage()
        self.info_lock = Lock()
        self._threads: WorkerThreads | None = None
        self._outcomes: SimpleQueue[tuple[int, tuple[Completion, Usage] | None]] = SimpleQueue()
        self._n_pending = 0
        self._failures: list[Exception] = []

    @abstractmethod
    def exchange(self, request: Request) -> tuple[Completion, Usage]:
        """Send the request, and wait for its reply. Runs in any thread."""

    @abstractmethod
    def check(self, request: Request) -> None:
        """Raise `EngineError` if the request cannot be sent as it is. Nothing is sent."""

    def complete(self, request: Request) -> Completion:
        """One request, outside `submit` and `collect`. Any thread may call this, and each fails alone."""
        self.check(request)
        return self.exchange(request)[0]

    def load(self) -> None:
        """Do nothing: the server has loaded its own weights."""
        return

    def parameters_billion(self) -> float | None:
        return None

    def submit(self, ticket: int, request: Request) -> None:
        self.check(request)
        self._threads = self._threads or WorkerThreads(self.info.capacity)
        self._n_pending += 1
        self._threads.submit(self._work, ticket, request)

    def collect(self) -> Sequence[tuple[int, Completion]]:
        finished: list[tuple[int, Completion]] = []
        was_pending = bool(self._n_pending)
        with suppress(Empty):
            while self._n_pending:
                ticket, outcome = self._outcomes.get(block=not finished, timeout=_WAIT_SECONDS)
                self._n_pending -= 1
                if outcome:
                    completion, spent = outcome
                    self.usage.decoded_tokens += spent.decoded_tokens
                    self.usage.prefill_tokens += spent.prefill_tokens
                    finished.append((ticket, completion))
        # Requests that were under way at a failure are paid for, so their replies are handed over first.
        if self._failures and not was_pending:
            raise self._failures[0]
        return finished

    def close(self) -> None:
        self.client.close()
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)

    def _work(self, ticket: int, request: Request) -> None:
        outcome = None
        try:
            outcome = self.exchange(request)
        except Exception as failure:
            self._note_failure(failure)
        self._outcomes.put((ticket, outcome))

    def _note_failure(self, failure: Exception) -> None:
        assert self._threads is not None
        with self.info_lock:
            self._failures.append(failure)
            problems = [one.problem_id for one in self._failures if isinstance(one, ProblemError)]
            n_others = len(self._failures) - len(problems)
            if n_others >= self._threads.max_workers or len(set(problems)) >= _MOST_FAILED_PROBLEMS:
                self.client.abandoned.set()
            elif isinstance(failure, ProblemError):
                # Its ticket never comes back, so the caller must have one more out to keep the engine busy.
                self.info = replace(self.info, capacity=self.info.capacity + 1)
