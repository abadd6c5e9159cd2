"""The program in which a reply's code meets its tests. It imports nothing of thinkledger.

For each line of JSON that it is sent, it forks a child, and afterwards ends every process that the child
started. Passing is shown by a report that the child writes after the last test, since code can exit with
any status.
"""

import ctypes
import inspect
import json
import math
import os
import re
import resource
import select
import signal
import sys
import traceback
import unittest
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

TESTS_FILE = "<tests>"

_LIMITS = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_FSIZE: 64 << 20, resource.RLIMIT_CORE: 0}
_PR_SET_CHILD_SUBREAPER = 36


def _serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform == "linux":
        # Orphans then become this process's children, so that not even a daemon can get away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    print("null", flush=True)
    for line in sys.stdin:
        job = json.loads(line)
        if job["with_pytest"]:
            import pytest  # noqa: F401 (loaded once, for all the children)
        print(json.dumps(_supervise(job)), flush=True)


def _supervise(job: dict[str, Any]) -> str | None:
    """The child's report, which is empty if it gave none. None if it ran out of time."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            _confine(job)
            os.write(writing, json.dumps(_outcome(job)).encode())
        finally:
            os._exit(0)
    try:
        os.close(writing)
        has_ended = select.select([reading], [], [], job["seconds"])[0]
        return os.read(reading, 4096).decode(errors="replace") if has_ended else None
    finally:
        os.close(reading)
        _end_descendants(child)


def _end_descendants(child: int) -> None:
    """Kill the child and all its descendants. The loop ends when `os.wait` fails because none is left."""
    with suppress(ChildProcessError):
        if sys.platform == "linux":
            # Listing all processes is slow, and here needed only if the child leaves orphans.
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            os.waitpid(-1, os.WNOHANG)
        while True:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            os.wait()


def _confine(job: dict[str, Any]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    work = Path(job["folder"], "work")
    work.mkdir()
    os.chdir(work)
    os.environ.update(HOME=str(work), TMPDIR=str(work))
    for limit, most in (_LIMITS | {resource.RLIMIT_CPU: math.ceil(job["seconds"]) + 1}).items():
        # The system refuses to raise a stricter limit, and macOS has none on memory.
        with suppress(ValueError):
            resource.setrlimit(limit, (most, most))


def _outcome(job: dict[str, Any]) -> dict[str, Any]:
    try:
        _run(job)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        return {
            "error": next(one.__name__ for one in type(error).__mro__ if one.__module__ == "builtins"),
            "name": getattr(error, "name", None) or getattr(error, "argname", None),
            "line": next((one.lineno for one in reversed(frames) if one.filename == TESTS_FILE), None),
            "in_tests": frames[-1].filename == TESTS_FILE,
            "lacks_fixture": type(error).__name__ == "FixtureLookupError",
        }
    return {"passed": job["token"]}


def _run(job: dict[str, Any]) -> None:
    """Run the reply and then the tests, in one module as HumanEval and MBPP do."""
    module = sys.modules["solution"] = ModuleType("solution")
    names = vars(module)
    for helper in job["helpers"]:
        with suppress(Exception):
            exec(helper, names)
    exec(compile(job["solution"], "<reply>", "exec"), names)
    of_reply = dict(names)
    # The tests' main guard runs too. A test runner that it starts is disabled, since pytest follows.
    names.update(__name__="__main__", __file__=f"{job['folder']}/test_problem.py")
    sys.modules["__main__"] = module
    runners = {one: one.main for one in (unittest, sys.modules.get("pytest")) if one}
    for runner in runners:
        vars(runner)["main"] = lambda *arguments, **options: 0
    try:
        exec(compile(job["tests"], TESTS_FILE, "exec"), names)
    except SystemExit as ending:
        if ending.code or traceback.extract_tb(ending.__traceback__)[-1].filename != TESTS_FILE:
            raise
    for runner, main in runners.items():
        vars(runner)["main"] = main
    if job["with_pytest"]:
        _run_pytest(module, of_reply, job)


def _run_pytest(module: ModuleType, of_reply: dict[str, Any], job: dict[str, Any]) -> None:
    """Run the tests with pytest, and raise the first error of any."""
    import asyncio

    import pytest

    errors: list[BaseException] = []

    class TestsModule(pytest.Module):
        def _getobj(self) -> ModuleType:
            return module

    class Plugin:
        @pytest.fixture
        def candidate(self) -> object:
            return eval(job["entry_point"], of_reply)

        def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> Any:
            return TestsModule.from_parent(parent, path=module_path)

        @pytest.hookimpl(tryfirst=True)
        def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[Any] | None:
            """The reply's own tests, and a function such as `test_prime`, are not the problem's tests."""
            return [] if name in of_reply and of_reply[name] is obj else None

        def pytest_itemcollected(self, item: Any) -> None:
            if inspect.iscoroutinefunction(test := item.obj) and not isinstance(
                item.instance, unittest.TestCase
            ):
                item.obj = lambda **fixtures: asyncio.run(test(**fixtures))

        def pytest_exception_interact(self, call: Any) -> None:
            errors.append(call.excinfo.value)

        def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
            errors.append(excinfo.value)

        def pytest_runtest_logreport(self, report: Any) -> None:
            """Tests may skip themselves, but a reply cannot pass by skipping them."""
            if report.skipped and not re.search("skip|xfail|expectedFailure", job["tests"], re.I):
                errors.append(AssertionError())

    if not job["entry_point"]:
        del Plugin.candidate
    path = str(module.__file__)
    Path(path).touch()
    options = ["-xs", "--tb=no", "--assert=plain", "--noconftest", "-p", "no:cacheprovider", "-c", os.devnull]
    status = pytest.main(
        [path, "--rootdir", job["folder"], "-o", "python_classes=*Test*", *options], [Plugin()]
    )
    if errors or status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise errors[0] if errors else AssertionError


if __name__ == "__main__":
    _serve()
