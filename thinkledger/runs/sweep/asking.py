"""From problems to attempts: make jobs of what a run lacks, and keep an engine busy with their requests.

A job is one sample of one problem, at some budgets. The run's method does it as a task, which is a generator:
it yields a request and is sent the completion, yields another task to fork, and yields its traces and
attempts. Their `run_id` is 0 until they are stored.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from time import monotonic, perf_counter
from typing import Any, NamedTuple

from thinkledger.engines.interface import Engine, Sampling, TokenCompletion
from thinkledger.runs.methods.job import Job, Task
from thinkledger.runs.spending import Meter, Request
from thinkledger.runs.sweep.pace import Pace
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.schema.run_records import Attempt, Problem, Trace
from thinkledger.schema.spending_limit import SpendingLimitError
from thinkledger.schema.vocabulary import Budget

_TURN_SECONDS = 0.1
"""How long results gather before they are stored. Each commit waits for the disk."""


def jobs_of(plan: RunPlan, problem: Problem, budgets: Sequence[Budget]) -> Iterator[Job]:
    """A job for each sample of the problem that lacks an attempt at any of these budgets."""
    sampling = Sampling.of(plan.run.settings)
    for sample in range(plan.samples):
        lacking = plan.lacking(problem, sample, budgets)
        if not plan.sweep.share:
            yield from (Job(problem, sample, (one,), sampling, cache_scope=str(one)) for one in lacking)
        elif lacking:
            trace = plan.stored_trace(problem.id, sample)
            earlier = plan.earlier_attempt(problem.id, sample, lacking[0])
            yield Job(problem, sample, lacking, sampling, trace, earlier=earlier)


@dataclass
class Spent:
    """What an engine has used. Runs share its batches, so the prefill and seconds are split among them."""

    decoded_tokens: int = 0
    prefill_tokens: float = 0
    seconds: float = 0

    def add(self, decoded_tokens: int, prefill_tokens: float, seconds: float) -> None:
        self.decoded_tokens += decoded_tokens
        self.prefill_tokens += prefill_tokens
        self.seconds += seconds


@dataclass
class Results:
    """What has come back for one run, and is not stored yet."""

    traces: list[Trace] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    spent: Spent = field(default_factory=Spent)


@dataclass
class _OpenJob:
    """A job and its forks."""

    plan: RunPlan
    most_tokens: int
    open_tasks: int = 1
    decoded_tokens: int = 0


class _Asked(NamedTuple):
    open_job: _OpenJob
    task: Task
    request: Request


class Asking:
    """Keeps an engine busy with the requests of some jobs, and gathers their results.

    Call `work` while it `is_busy`, and `take_results` after each call of `work` and after any error.
    """

    def __init__(
        self, engine: Engine[Any, Any], meter: Meter, jobs: Iterable[tuple[RunPlan, Job]], pace: Pace
    ) -> None:
        self.is_busy = True
        self.is_out_of_money = False
        self._engine = engine
        self._meter = meter
        self._jobs = iter(jobs)
        self._pace = pace
        self._replicas = engine.info.environment.get("replicas", 1)
        self._tickets = count()
        self._waiting: deque[_Asked] = deque()
        self._in_flight: dict[int, _Asked] = {}
        self._results: dict[RunPlan, Results] = defaultdict(Results)
        self._usage_at_start = replace(engine.usage)
        self._started_at = perf_counter()
        self._prefill_counted = engine.usage.prefill_tokens
        self._counted_at = monotonic()

    def work(self, *, one_by_one: bool = False) -> None:
        """Send requests and receive replies for about `_TURN_SECONDS`.

        With `one_by_one`, return at the first reply, without sending a request in its place.
        """
        until = monotonic() + _TURN_SECONDS
        self._send()
        while self._in_flight:
            try:
                self._receive()
            except SpendingLimitError:
                self.is_busy, self.is_out_of_money = False, True
                return
            if one_by_one and self._results:
                return
            self._send()
            if monotonic() > until:
                self._pace.report()
                return
        # With nothing in flight, a request can only be waiting because the limit has no room for it.
        self.is_busy, self.is_out_of_money = False, bool(self._waiting)

    def stop(self) -> None:
        """Let the requests in flight finish, and begin no other job."""
        self._jobs = iter(())

    def take_results(self) -> dict[RunPlan, Results]:
        results, self._results = self._results, defaultdict(Results)
        return results

    def close(self) -> Spent:
        """Give back the dollars reserved for requests that got no reply, and return all that was spent."""
        for sent in self._in_flight.values():
            self._meter.settle(sent.request, None)
        usage, before = self._engine.usage, self._usage_at_start
        return Spent(
            usage.decoded_tokens - before.decoded_tokens,
            usage.prefill_tokens - before.prefill_tokens,
            perf_counter() - self._started_at,
        )

    def _send(self) -> None:
        """Fill the engine. Forks go first, since their prefixes are cached and they complete attempts."""
        while True:
            while self._waiting and self._meter.reserve(self._waiting[0].request):
                ticket = next(self._tickets)
                self._in_flight[ticket] = self._waiting.popleft()
                self._engine.submit(ticket, self._in_flight[ticket].request)
            if self._waiting or len(self._in_flight) >= self._engine.info.capacity:
                return
            if (entry := next(self._jobs, None)) is None:
                return
            self._start(*entry)

    def _start(self, plan: RunPlan, job: Job) -> None:
        most_tokens = self._pace.begin(plan.ceiling(job).decoded_tokens, len(job.budgets))
        task: Task
        if cause := plan.too_long.get(job.problem.id):
            task = (job.refused(budget, cause) for budget in job.budgets)
        else:
            task = plan.method.start(job)
        self._advance(_OpenJob(plan, most_tokens), task, None)

    def _receive(self) -> None:
        finished = [(self._in_flight.pop(ticket), answer) for ticket, answer in self._engine.collect()]
        if not finished:
            return
        lengths = [
            len(answer.token_ids) if isinstance(answer, TokenCompletion) else answer.output_tokens or 0
            for _, answer in finished
        ]
        prefill, seconds = (
            self._engine.usage.prefill_tokens - self._prefill_counted,
            monotonic() - self._counted_at,
        )
        self._prefill_counted += prefill
        self._counted_at += seconds
        whole = sum(lengths) + len(lengths)
        for ((open_job, task, request), completion), length in zip(finished, lengths, strict=True):
            part = (length + 1) / whole
            open_job.decoded_tokens += length
            self._results[open_job.plan].spent.add(length, part * prefill, part * seconds)
            self._meter.settle(request, completion)
            self._advance(open_job, task, completion)
        if not self._meter.count_seconds(seconds * self._replicas):
            raise SpendingLimitError("The device has used up --max-usd.")

    def _advance(self, open_job: _OpenJob, task: Task, completion: object) -> None:
        """Run a task up to its next request."""
        while True:
            try:
                yielded, completion = task.send(completion), None
            except StopIteration:
                open_job.open_tasks -= 1
                if not open_job.open_tasks:
                    self._pace.finish(open_job.most_tokens, open_job.decoded_tokens)
                return
            if isinstance(yielded, Attempt):
                self._results[open_job.plan].attempts.append(yielded)
                if yielded.verdict.status == "refused":
                    # At once, so that a run whose problems are mostly refused can stop early.
                    open_job.plan.note_refused(yielded.problem_id)
            elif isinstance(yielded, Trace):
                self._results[open_job.plan].traces.append(yielded)
            elif isinstance(yielded, Request):
                self._waiting.append(_Asked(open_job, task, yielded))
                return
            else:
                # A fork: another task of the same job, which runs beside this one.
                open_job.open_tasks += 1
                self._advance(open_job, yielded, None)
