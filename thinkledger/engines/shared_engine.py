"""One engine for many callers at once, as a deployed policy needs."""

from concurrent.futures import Future
from itertools import count
from queue import SimpleQueue
from typing import Any

from thinkledger.engines.interface import Engine, EngineError
from thinkledger.engines.remote.workers import RemoteEngine
from thinkledger.schema.worker_threads import WorkerThreads

_MOST_IN_FLIGHT = 64


class SharedEngine:
    """Takes a loaded engine, and closes it. Any thread may start a request.

    On a server each request fails alone. In this process requests join one batch, so a failure of the model
    ends all that are in it, and the engine is loaded again for the next.
    """

    def __init__(self, engine: Engine[Any, Any]) -> None:
        self.engine = engine
        is_remote = isinstance(engine, RemoteEngine)
        self._threads = WorkerThreads(max(engine.info.capacity, _MOST_IN_FLIGHT) if is_remote else 1)
        self._asked: SimpleQueue[tuple[Any, Future[Any]]] = SimpleQueue()
        self._tickets = count()
        self._is_closed = False

    def start(self, request: Any) -> Future[Any]:
        self._require_open()
        if isinstance(self.engine, RemoteEngine):
            return self._threads.submit(self.engine.complete, request)
        future: Future[Any] = Future()
        self._asked.put((request, future))
        self._threads.submit(self._run_batch)
        return future

    def close(self) -> None:
        self._is_closed = True
        # A model in this process must end its step first. Requests that still wait fail at once.
        self._threads.shutdown(wait=not isinstance(self.engine, RemoteEngine))
        self.engine.close()

    def _require_open(self) -> None:
        if self._is_closed:
            raise EngineError("The engine has been closed.")

    def _run_batch(self) -> None:
        """Run the engine until no request is waiting or running. Only this one thread touches the engine."""
        running: dict[int, Future[Any]] = {}
        while running or not self._asked.empty():
            try:
                self._admit(running)
                self._require_open()
                for ticket, completion in self.engine.collect() if running else ():
                    running.pop(ticket).set_result(completion)
            except Exception as failure:
                while running:
                    running.popitem()[1].set_exception(failure)
                self.engine.close()

    def _admit(self, running: dict[int, Future[Any]]) -> None:
        while not self._asked.empty():
            request, future = self._asked.get()
            if not future.set_running_or_notify_cancel():
                continue
            try:
                self._require_open()
                self.engine.load()
                self.engine.submit(ticket := next(self._tickets), request)
                running[ticket] = future
            except Exception as failure:
                future.set_exception(failure)
