"""A user's `function(response, problem)`, as a scorer or as a reward.

One in a file runs in processes of its own, which can crash or be killed. A Python callable may hold
what cannot be sent to a process, so it runs in a thread, which is abandoned when its time is up.
"""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from copy import deepcopy
from inspect import getclosurevars, isfunction
from pathlib import Path
from types import CodeType
from typing import Any

from thinkledger.grading.scorers import function_worker
from thinkledger.grading.scorers.function_worker import Returned
from thinkledger.grading.scorers.scorer import Scorer, ScorerError
from thinkledger.grading.scorers.scorer_settings import FUNCTION_IN_FILE, Function, ScorerSettings
from thinkledger.grading.worker_processes import WorkerEndedError, WorkerProcesses
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Problem, Submission, Verdict
from thinkledger.schema.worker_threads import WorkerThreads


class UserFunction(Scorer):
    def __init__(self, settings: ScorerSettings) -> None:
        super().__init__(settings)
        function = settings.scorer
        assert function is not None
        self._caller = _InProcesses(function) if isinstance(function, str) else _InThreads(function)
        self.version = f"function-{hashlib.sha256(self._caller.source).hexdigest()[:8]}"

    def grade(self, submission: Submission) -> Verdict:
        score = self.reward(submission)
        if isinstance(score, Verdict):
            return score
        # A sum of weights or a cosine can pass its bound by a rounding error.
        if not 0 <= round(score, 9) <= 1:
            raise ScorerError(f"it returned {score:g}, and a score is from 0 to 1, or True or False")
        return self.verdict(round(score, 12) if 0 < round(score, 9) < 1 else round(score))

    @property
    def record(self) -> list[str]:
        """Its name and version, as a run stores them."""
        return [self.settings.scorer_name, self.version]

    def reward(self, submission: Submission) -> float | Verdict:
        """The number that the function returns, or a verdict of 0 if the reply kept it from giving one."""
        response = submission.text
        if not response and submission.tool_calls:
            response = json.dumps(submission.tool_calls)
        returned = self._caller.call(response, _row(submission.problem), self.settings.timeout_seconds)
        if returned.other_value:
            raise ScorerError(f"it returned {returned.other_value}, which is no number")
        if returned.number is None or not math.isfinite(returned.number):
            return self.broken_by_reply(returned.fault or f"it returned {returned.number}")
        return returned.number

    def close(self) -> None:
        self._caller.close()


def _row(problem: Problem) -> dict[str, Any]:
    """The problem as the user's function gets it: its columns, else the usual ones, and any recorded chat."""
    usual = {"id": problem.id, "question": problem.question, "level": problem.level}
    row = dict(problem.columns) or usual | dict.fromkeys(("answer", "gold"), problem.gold)
    if problem.reference is not None:
        row = {
            "messages": [*problem.messages],
            "tools": [*problem.tools],
            "reference": problem.reference,
        } | row
    return deepcopy(row)


def _fingerprint(value: Any, names: Mapping[str, Any], seen: set[int]) -> object:
    """What changes when a function is edited: its code, its constants, and the helpers beside it.

    Lists and dicts are left out, since a function may fill them as it runs.
    """
    if isinstance(value, str | int | float | re.Pattern):
        return repr(value)
    if isinstance(value, tuple | frozenset):
        parts = [repr(_fingerprint(one, names, seen)) for one in value]
        return parts if isinstance(value, tuple) else sorted(parts)
    if isinstance(value, CodeType):
        used = tuple(map(names.get, value.co_names))
        return value.co_code, value.co_names, _fingerprint((value.co_consts, used), names, seen)
    if not isfunction(value) or id(value) in seen or (names and value.__globals__ is not names):
        return None
    seen.add(id(value))
    given = (*(value.__kwdefaults__ or {}).values(), *getclosurevars(value).nonlocals.values())
    # A decorator holds the user's function, which is of another module.
    wrapped = _fingerprint(getattr(value, "__wrapped__", None), {}, seen)
    return wrapped, _fingerprint((value.__code__, value.__defaults__, given), value.__globals__, seen)


class _InThreads:
    def __init__(self, function: Function) -> None:
        self._function = function
        self.source = repr(_fingerprint(function, {}, set()) or function).encode()

    def call(self, response: str, row: dict[str, Any], seconds: float) -> Returned:
        thread = WorkerThreads(1)
        future = thread.submit(function_worker.call, self._function, response, row)
        thread.shutdown(wait=False)
        return future.result(seconds)

    def close(self) -> None:
        """Nothing to close, since daemon threads end with the program."""


class _InProcesses:
    def __init__(self, name: str) -> None:
        found = FUNCTION_IN_FILE.fullmatch(name)
        assert found is not None
        path = Path(found["file"]).expanduser().resolve()
        if not path.is_file():
            raise ThinkledgerError(f"{found['file']}: there is no such file for {name}. Check the path.")
        self.source = path.read_bytes() + found["function"].encode()
        self._workers = WorkerProcesses([function_worker.__file__, str(path), found["function"]])
        try:
            self._workers.start_one()
        except WorkerEndedError as error:
            raise ThinkledgerError(f"{found['file']}: {error}. Mend the file or the name.") from None

    def call(self, response: str, row: dict[str, Any], seconds: float) -> Returned:
        try:
            return Returned(*self._workers.ask([response, row], seconds))
        except WorkerEndedError as error:
            return Returned(fault=str(error))

    def close(self) -> None:
        self._workers.close()
