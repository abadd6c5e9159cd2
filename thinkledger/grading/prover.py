"""The grader's slow questions, asked of a process that ends itself at its deadline."""

import sys

from thinkledger.grading.worker_processes import WorkerEndedError, WorkerProcesses
from thinkledger.schema.errors import ThinkledgerError

_WORKER = "thinkledger.grading.maths.algebra"


class Prover:
    """Asks algebra questions of worker processes, which start when first needed. Any thread may use it."""

    def __init__(self, deadline_seconds: float) -> None:
        self._deadline_seconds = deadline_seconds
        self._workers = WorkerProcesses(["-m", _WORKER], quiet=True)
        self._can_start = False

    def ask(self, question: str, *subjects: object) -> bool | None:
        """The answer of `algebra.QUESTIONS[question]`; None if there was none in time."""
        try:
            if not self._can_start:
                self._workers.start_one()
                self._can_start = True
            answer: bool | None = self._workers.ask([question, self._deadline_seconds, subjects])
        except WorkerEndedError:
            if self._can_start:
                return None
            raise ThinkledgerError(
                f"The grader's algebra process did not start. Run `{sys.executable} -m {_WORKER}` to see why."
            ) from None
        return answer

    def close(self) -> None:
        self._workers.close()
