"""`tests`: the reply's code against the problem's tests, in a fresh process and folder. It is no sandbox."""

import builtins
import json
import os
import re
import secrets
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ValidationError

from thinkledger.grading.scorers.code_layouts import Code, Tests, find_code, find_tests, parsed
from thinkledger.grading.scorers.scorer import Scorer, ScorerError
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.grading.worker_processes import WorkerEndedError, WorkerProcesses
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Problem, Submission, Verdict

_RUNNER = Path(__file__).with_name("code_runner.py")
_MAY_BE_COLLECTED = re.compile(r"\bdef test|\bTestCase\b|\bpytest\b|^test\w* *=", re.M)
_SPARE_SECONDS = 60
"""Seconds beyond the reply's own limit, for the runner to load pytest and to clear up."""


class _Report(BaseModel):
    """The report of the process that ran the reply. It may hold whatever that code could read, such as a key.

    So none of its text is ever stored. A name in it is repeated only if the reply or the tests have it too.
    """

    passed: str = ""
    error: str = ""
    name: str | None = None
    line: int | None = None
    in_tests: bool = False
    lacks_fixture: bool = False


class CodeTests(Scorer):
    def __init__(self, settings: ScorerSettings) -> None:
        super().__init__(settings)
        self.version += f"-{settings.timeout_seconds:g}s"
        packages = [spec.origin for spec in map(find_spec, ("psutil", "pytest")) if spec and spec.origin]
        environment = {
            "PATH": os.defpath,
            "PYTHONPATH": os.pathsep.join(str(Path(file).parents[1]) for file in packages),
            "PYTHONUTF8": "1",
            "PYTHONHASHSEED": "0",
            "OMP_NUM_THREADS": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        self._runners = WorkerProcesses(["-s", "-B", str(_RUNNER)], environment=environment, quiet=True)
        try:
            self._runners.start_one()
        except WorkerEndedError as error:
            raise ThinkledgerError(f"--scorer tests needs Linux or macOS, and here {error}.") from None
        self._complaint_about = cache(self._try_on_stub)

    def complaint(self, problem: Problem) -> str | None:
        if (tests := find_tests(problem.columns)) is None:
            return (
                "it has no tests. Give HumanEval's columns `test` and `entry_point` or asserts in MBPP's"
                " `test_list`, or name the column with --map test=HEADING."
            )
        if tests.language or parsed(tests.source) is None:
            language = f"in {tests.language}" if tests.language else "no valid Python"
            return (
                f"its tests are {language}, and only Python is run. Score others with a function of your own."
            )
        return self._complaint_about(tests)

    def grade(self, submission: Submission) -> Verdict:
        tests = find_tests(submission.problem.columns)
        assert tests is not None
        if (code := find_code(submission.text, tests)) is None:
            return self.no_answer()
        failure = self._failure(code, tests)
        return self.verdict(failure is None, detail=failure)

    def close(self) -> None:
        self._runners.close()

    def _try_on_stub(self, tests: Tests) -> str | None:
        stub = "def {}(*arguments, **options): pass"
        names = [tests.entry_point] if tests.entry_point and tests.entry_point.isidentifier() else []
        # The prompt runs after the stubs, so what it defines or imports replaces them.
        helpers = [*map(stub.format, sorted(tests.wanted - set(dir(builtins)))), tests.prompt]
        try:
            failure = self._failure(Code(helpers, "\n".join(map(stub.format, names))), tests)
        except ScorerError as error:
            return f"{error}. Mend the tests, or install what they need."
        if failure is None:
            return "its tests pass on code that does nothing. Mend them, or take the problem out."
        return None

    def _failure(self, code: Code, tests: Tests) -> str | None:
        """Why the code fails, or None if it passes. Raises `ScorerError` if the tests are at fault."""
        token, seconds = secrets.token_hex(16), self.settings.timeout_seconds
        job = code._asdict() | {
            "tests": tests.source,
            "entry_point": tests.entry_point,
            "with_pytest": bool(_MAY_BE_COLLECTED.search(tests.source)),
            "token": token,
            "seconds": seconds,
        }
        with TemporaryDirectory(prefix="thinkledger-", ignore_cleanup_errors=True) as folder:
            try:
                answer = self._runners.ask(job | {"folder": folder}, seconds + _SPARE_SECONDS)
                if answer is None:
                    return f"it took more than {seconds:g} s"
                report = _Report.model_validate_json(answer)
            except (WorkerEndedError, TimeoutError, ValidationError, json.JSONDecodeError):
                return "it ended before its tests did"
        return None if report.passed == token else _described(report, code, tests)


def _described(report: _Report, code: Code, tests: Tests) -> str:
    words = re.findall(r"\w+", f"{code.solution} {tests.source}")
    name = report.name if report.name in words else None
    if name and report.lacks_fixture:
        raise ScorerError(f"its tests need the fixture {name}, which nothing defines")
    if name and report.in_tests and report.error == "ModuleNotFoundError":
        raise ScorerError(f"its tests import {name}, which is not installed")
    description = report.error if report.error in dir(builtins) else "Exception"
    if name:
        description += f" ({name})"
    lines = tests.source.split("\n")
    if report.line and 0 < report.line <= len(lines):
        description += f" at: {lines[report.line - 1].strip()}"
    return description
