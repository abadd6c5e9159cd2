"""The two kinds of app, a Python function and a command, and the processes that run them."""

import ast
import asyncio
import hashlib
import json
import os
import shlex
import signal
import sys
from abc import ABC, abstractmethod
from asyncio.subprocess import PIPE, Process
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from thinkledger.grading.worker_processes import python_path
from thinkledger.runs.app.app_settings import AppSettings
from thinkledger.schema.errors import ThinkledgerError

_WORKER = f"{__package__}.app_worker"
_LONGEST_ANSWER_BYTES = 2**28


class AppAnswer(NamedTuple):
    response: str = ""
    score: float | None = None
    error: str | None = None


class Program(ABC):
    """One copy of the app. It works on one problem at a time, so all its calls belong to that problem."""

    def __init__(self, text: str, environment: Mapping[str, str]) -> None:
        self._text, self._environment = text, environment
        self._process: Process | None = None

    @abstractmethod
    async def prepare(self) -> str | None:
        """Do whatever is no part of an attempt, such as loading the app. Returns what went wrong."""

    @abstractmethod
    async def answer(self, problem: Mapping[str, Any]) -> AppAnswer: ...

    async def kill(self) -> None:
        """End the process and all that it has started. The next problem gets a new one."""
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(psutil.Error):
            # A child may have left the process group.
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 1)

    async def _start(self, *command: str, stderr: int | None = None) -> Process:
        # In a session of its own, so that Ctrl-C is not recorded as the app's failure.
        self._process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
            env=self._environment,
            start_new_session=True,
            limit=_LONGEST_ANSWER_BYTES,
        )
        return self._process


class FunctionProgram(Program):
    async def prepare(self) -> str | None:
        if self._process:
            return None
        path, function_name = _function_in_file(self._text)
        await self._start(sys.executable, "-P", "-m", _WORKER, str(path), function_name)
        return (await self._read_answer()).error

    async def answer(self, problem: Mapping[str, Any]) -> AppAnswer:
        assert self._process is not None
        assert self._process.stdin is not None
        self._process.stdin.write(_json_line(problem))
        return await self._read_answer()

    async def _read_answer(self) -> AppAnswer:
        process = self._process
        assert process is not None
        assert process.stdout is not None
        if line := await process.stdout.readline():
            return AppAnswer(**json.loads(line))
        await self.kill()
        return AppAnswer(error=f"The app's process ended with status {process.returncode}")


class CommandProgram(Program):
    async def prepare(self) -> str | None:
        return None  # There is nothing to load: each problem starts the command anew.

    async def answer(self, problem: Mapping[str, Any]) -> AppAnswer:
        process = await self._start("/bin/sh", "-c", self._text, stderr=PIPE)
        printed, complaint = await process.communicate(_json_line(problem))
        await self.kill()
        if process.returncode:
            last_words = " ".join(complaint.decode(errors="replace").split())[-500:]
            return AppAnswer(error=f"The app ended with status {process.returncode}: {last_words}")
        return AppAnswer(printed.decode(errors="replace").strip())


def new_program(settings: AppSettings, environment: Mapping[str, str]) -> Program:
    if settings.app:
        return FunctionProgram(settings.app, {**environment, "PYTHONPATH": python_path()})
    return CommandProgram(settings.app_command or "", environment)


def app_identity(settings: AppSettings) -> dict[str, str]:
    """The app's name, and a hash that changes when its files are edited."""
    if settings.app:
        path, function_name = _function_in_file(settings.app)
        name, text, files = f"{path.name}:{function_name}", function_name, [path]
    else:
        text = settings.app_command or ""
        try:
            files = list(map(Path, filter(os.path.isfile, shlex.split(text))))
        except ValueError as error:
            raise ThinkledgerError(f"--app-command: {error}. Write it as you would in a shell.") from None
        # The other words of a command may be secret.
        name = " ".join(file.name for file in files) or "a command"
    digest = hashlib.sha256(text.encode())
    for file in _with_local_imports(files):
        digest.update(file.read_bytes())
    return {"app": name, "app_hash": digest.hexdigest()[:16]}


def _function_in_file(text: str) -> tuple[Path, str]:
    file, _, function_name = text.rpartition(":")
    if not (file.endswith(".py") and function_name.isidentifier()):
        raise ThinkledgerError(f"--app {text}: write the file and the function, as in support.py:answer.")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise ThinkledgerError(f"--app {text}: there is no file {file}. Check the path.")
    return path, function_name


def _with_local_imports(files: Iterable[Path]) -> list[Path]:
    """The files, and the Python modules under their folders that they import, directly or not."""
    found = {file: file.parent for file in files}
    unread = [file for file in found if file.suffix == ".py"]
    while unread:
        file = unread.pop()
        for module in _imported_modules(file, found[file]):
            for path in (module.parent / f"{module.name}.py", module / "__init__.py"):
                if path not in found and path.is_file():
                    found[path] = found[file]
                    unread.append(path)
    return list(found)


def _imported_modules(file: Path, root: Path) -> Iterable[Path]:
    """The path, without a suffix, at which each module that `file` imports would lie if it were local."""
    with suppress(SyntaxError):  # Loading the app reports it.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (root.joinpath(*alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                folder = file.parents[node.level - 1] if 0 < node.level <= len(file.parents) else root
                module = folder.joinpath(*(node.module or "").split("."))
                yield module
                yield from (module / alias.name for alias in node.names)


def _json_line(problem: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(problem, default=str)}\n".encode()
