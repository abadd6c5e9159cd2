"""Programs of ours that answer each line of JSON with another, and that can be ended at a deadline."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Timer
from time import monotonic
from typing import Any

_STARTING_SECONDS = 600


def python_path() -> str:
    """A worker's PYTHONPATH. It includes `sys.path`, on which a notebook or a bare clone may rely."""
    return os.pathsep.join([str(Path(__file__).parents[2]), *map(os.path.abspath, sys.path)])


class WorkerEndedError(Exception):
    """The process could not start, or ended without an answer."""


class WorkerProcesses:
    """Each thread that asks gets a process of its own, which is kept for the next question.

    A worker first writes `null`, or why it cannot work. It is a plain subprocess, because multiprocessing
    would run the caller's script again on Windows and macOS.
    """

    def __init__(
        self, arguments: Sequence[str], *, environment: Mapping[str, str] | None = None, quiet: bool = False
    ) -> None:
        """`arguments` go to the Python interpreter. Workers inherit our environment unless one is given."""
        self._command = [sys.executable, "-P", *arguments]
        self._environment = environment or os.environ | {"PYTHONPATH": python_path()}
        self._errors = subprocess.DEVNULL if quiet else None
        self._all: set[subprocess.Popen[str]] = set()
        self._idle: list[subprocess.Popen[str]] = []

    def start_one(self) -> None:
        """Start a worker now, to learn early whether workers can start."""
        self._idle.append(self._start())

    def ask(self, question: object, seconds: float | None = None) -> Any:
        """A worker's answer. Raises `TimeoutError` after `seconds`, and `WorkerEndedError` if it dies."""
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = self._start()
        answer = self._exchange(worker, json.dumps(question) + "\n", seconds)
        self._idle.append(worker)
        return answer

    def close(self) -> None:
        self._idle.clear()
        for worker in list(self._all):
            self._end(worker)

    def _start(self) -> subprocess.Popen[str]:
        # In a session of its own, so that Ctrl-C is not recorded as the worker's failure.
        worker = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env=self._environment,
            start_new_session=True,
        )
        self._all.add(worker)
        try:
            fault = self._exchange(worker, "", _STARTING_SECONDS)
        except TimeoutError:
            fault = f"loading it took more than {_STARTING_SECONDS} s"
        if fault:
            self._end(worker)
            raise WorkerEndedError(fault)
        return worker

    def _exchange(self, worker: subprocess.Popen[str], question: str, seconds: float | None) -> Any:
        assert worker.stdin is not None
        assert worker.stdout is not None
        killer, started_at, line = Timer(seconds or 0, worker.kill), monotonic(), ""
        if seconds:
            killer.daemon = True
            killer.start()
        try:
            with suppress(OSError, ValueError):
                print(question, end="", file=worker.stdin, flush=True)
                line = worker.stdout.readline()
        finally:
            killer.cancel()
            is_late = seconds and monotonic() - started_at >= seconds
            if is_late or not line:
                self._end(worker)
        if is_late:
            raise TimeoutError
        if not line:
            raise WorkerEndedError(f"its process ended with status {worker.returncode}")
        return json.loads(line)

    def _end(self, worker: subprocess.Popen[str]) -> None:
        """End a worker, first by SIGTERM so that it can end its own children."""
        self._all.discard(worker)
        worker.terminate()
        with suppress(subprocess.TimeoutExpired):
            worker.wait(2)
        worker.kill()
        # What it has started is in its process group, even once it has ended itself.
        with suppress(OSError, AttributeError):
            os.killpg(worker.pid, signal.SIGKILL)
        with suppress(OSError, ValueError), worker:
            pass
