"""A run of a ledger as a source of rows, to be compared with another run or written to another ledger."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from thinkledger.ledger.attempt_counts import count_attempts
from thinkledger.ledger.attempt_store import load_trace, read_attempts, traced_samples
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.schema.run_records import Attempt, Problem, Run, Trace
from thinkledger.schema.vocabulary import Budget


class StoredRun:
    def __init__(self, ledger: Ledger, run: Run) -> None:
        self.ledger = ledger
        self.run = run

    @cached_property
    def problems(self) -> dict[str, Problem]:
        """The run's problems, by id."""
        return {problem.id: problem for problem in load_problems(self.ledger, self.run.id).values()}

    def count_attempts(self) -> int:
        return count_attempts(self.ledger, self.run.id)

    def attempts_of(self, problem_ids: Iterable[str]) -> Iterator[Attempt]:
        for problem_id in problem_ids:
            yield from read_attempts(self.ledger, self.run.id, problem_id)

    def attempts_like(self, others: Sequence[Attempt]) -> dict[tuple[int, Budget], Attempt]:
        """The stored attempts that may duplicate `others`, by (sample, budget).

        `others` share one problem.
        """
        if not others or others[0].problem_id not in self.problems:
            return {}
        samples = {one.sample for one in others}
        only_sample = samples.pop() if len(samples) == 1 else None
        found = read_attempts(self.ledger, self.run.id, others[0].problem_id, only_sample)
        return {(one.sample, one.budget): one for one in found}

    def trace(self, problem_id: str, sample: int) -> Trace | None:
        return load_trace(self.ledger, self.run.id, problem_id, sample)

    def traces(self, problem_ids: Iterable[str]) -> Iterator[Trace]:
        wanted = set(problem_ids)
        for problem_id, sample in sorted(traced_samples(self.ledger, self.run.id)):
            if problem_id in wanted and (trace := self.trace(problem_id, sample)):
                yield trace
