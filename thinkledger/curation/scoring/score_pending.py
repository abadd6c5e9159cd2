"""The one step that scores. A sweep, `ingest` and `regrade` store attempts as pending, and then call it.

with Scoring(ledger) as scoring:
    scorer = scoring.scorers.scorer_for(run, settings, problems)
    scoring.add_run(run.id, scorer)
    scoring.score_pending(most_waiting=0)
"""

import hashlib
import logging
import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple, Self

from thinkledger.curation.scoring.scorer_choice import ChosenScorer, OpenJudge, OpenScorers
from thinkledger.curation.scoring.scoring_warnings import EARLY_PROBLEMS, nearly_all_zero, scoring_warnings
from thinkledger.curation.scoring.stale_scores import renew_rewards, renew_verdicts
from thinkledger.grading.scorers.scorer import SCORER_FAILED, Scorer, ScorerError
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.run_store import add_scorer_spending, every_run, mark_changed
from thinkledger.ledger.run_writer import StoredReply, last_rowid, read_replies, set_rewards, set_verdicts
from thinkledger.ledger.verdict_store import Standing, read_standings
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.run_records import GIVEN, Problem, Run, Submission, Verdict
from thinkledger.schema.spending_limit import SpendingLimitError
from thinkledger.schema.vocabulary import UNSCORED, Budget
from thinkledger.schema.worker_threads import WorkerThreads

_BATCH_ATTEMPTS = 1_000
_WAIT_SECONDS = 0.2
_TRIED_PROBLEMS = 5
_FAILED_PROBLEMS = 10
"""A scorer is taken to be broken once it fails on this many problems in a row, plus one per worker."""


class LimitReachedError(ThinkledgerError):
    """No money is left to begin scoring a run, which stays as it was."""


class _Scored(NamedTuple):
    outcome: Verdict | float | None
    """A verdict, or a reward. None where the scorer was not asked, being broken or out of money."""
    usd: float = 0


class _Workers:
    """Runs one scorer, and turns its failures into verdicts. Its threads score each distinct reply once."""

    def __init__(self, scorer: Scorer, work: Callable[[Submission], Verdict | float]) -> None:
        self.scorer = scorer
        self.kind = scorer.settings.scorer_kind
        self.threads = WorkerThreads(scorer.settings.n_workers)
        self.is_broken = False
        self.failed_problems: set[str] = set()
        """The problems on which it has failed or run out of time since its last success."""
        self._work = work
        self._known: dict[bytes, Future[_Scored]] = {}
        self._paid_for: set[Future[_Scored]] = set()

    def score(self, submission: Submission) -> _Scored:
        """Score a reply in the caller's thread."""
        if self.is_broken:
            return _Scored(None)
        outcome: Verdict | float | None
        try:
            outcome = self._work(submission)
            self.failed_problems.clear()
        except SpendingLimitError:
            outcome = None
        except TimeoutError:
            seconds = self.scorer.settings.timeout_seconds
            outcome = self.scorer.broken_by_reply(
                f"it took more than {seconds:g} s, which --scorer-timeout sets"
            )
            self._note_failure(submission.problem)
        except RecursionError:
            outcome = self.scorer.broken_by_reply("the reply is nested too deeply to be read")
        except Exception as error:
            outcome = self.scorer.failure(str(error) if isinstance(error, ScorerError) else repr(error))
            # A problem that needs a judge, where there is none, says nothing about the next one.
            if not self.kind.paid or self.scorer.settings.judge_model:
                self._note_failure(submission.problem)
        return _Scored(outcome, self.scorer.bill(submission))

    def submit(self, submission: Submission) -> Future[_Scored]:
        """Score a reply in one of the threads."""
        key = _key(submission)
        future = self._known.get(key)
        if future is None or (future.done() and future.result().outcome is None):
            future = self._known[key] = self.threads.submit(self.score, submission)
        return future

    def take(self, future: Future[_Scored]) -> _Scored:
        """Wait for a result. Of the attempts that share it, only the first is billed."""
        scored = future.result()
        if future in self._paid_for:
            return _Scored(scored.outcome)
        if scored.usd:
            self._paid_for.add(future)
        return scored

    def remember(self, submission: Submission, verdict: Verdict) -> None:
        future = self._known[_key(submission)] = Future()
        future.set_result(_Scored(verdict))

    def is_blank(self, submission: Submission) -> bool:
        """Whether the reply is blank, and so gets `no-answer` without asking the scorer."""
        if submission.text or self.kind.finds_answer:
            return False
        return not (submission.tool_calls and self.kind.reads_calls)

    def _note_failure(self, problem: Problem) -> None:
        self.failed_problems.add(problem.id)
        self.is_broken |= len(self.failed_problems) >= _FAILED_PROBLEMS + self.threads.max_workers


@dataclass
class _ScoredRun:
    scorer: ChosenScorer
    verdicts: _Workers | None
    rewards: _Workers | None
    largest_budget: Budget | None
    problems: dict[int, Problem] = field(default_factory=dict)
    reward_faults: dict[str, str] = field(default_factory=dict)
    n_zeros: int = 0
    next_look: float = EARLY_PROBLEMS
    """The number of zero scores at which to check next whether nearly all of the run's scores are 0."""


class _Task(NamedTuple):
    """A reply on its way to a verdict, or to a reward."""

    workers: _Workers
    reply: StoredReply
    submission: Submission


class Scoring:
    """Scores the pending attempts of the runs added to it. Use it only in the thread that holds `ledger`."""

    def __init__(self, ledger: Ledger, open_judge: OpenJudge | None = None) -> None:
        self.usd = 0.0
        """What judges with a price have cost."""
        self.scorers = OpenScorers(ledger, open_judge)
        self._ledger = ledger
        self._runs: dict[int, _ScoredRun] = {}
        self._workers: dict[Scorer, _Workers] = {}
        self._last_rowid = 0
        self._unread: deque[int] = deque()
        """The rowids of attempts that may be pending."""
        self._n_running = 0
        self._finished: SimpleQueue[tuple[_Task, Future[_Scored]]] = SimpleQueue()
        self._unaffordable: list[_Task] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, KeyboardInterrupt):
                self._store(self._collect(wait=False))
        finally:
            for workers in self._workers.values():
                workers.threads.shutdown(wait=False, cancel_futures=True)
            self.scorers.close()

    @property
    def waiting(self) -> int:
        """The number of attempts that have been found, and have no result yet."""
        return len(self._unread) + self._n_running

    @property
    def out_of_money(self) -> bool:
        return bool(self._unaffordable)

    def add_run(
        self,
        run_id: int,
        scorer: ChosenScorer,
        *,
        edited: Collection[str] = (),
        afresh: bool = False,
        largest_budget: Budget | None = None,
    ) -> None:
        """Have `score_pending` score this stored run from now on.

        A run never holds two scorers' verdicts, so those that `scorer` did not give become pending. So do
        those of the problems whose columns were `edited`, or all if `afresh`. With `largest_budget`, a
        warning is logged as soon as nearly all attempts score 0.
        """
        known = self._runs.get(run_id)
        if not scorer.settings.scorer_kind.reads_columns:
            edited = ()
        is_same = known and (known.scorer.verdicts, known.scorer.rewards) == (scorer.verdicts, scorer.rewards)
        if is_same and not (edited or afresh):
            return
        if known:
            # A score that is still on its way would overwrite a newer one.
            self.score_pending(most_waiting=0)
        self._find_new_attempts()
        verdicts = self._workers_of(scorer.verdicts, scorer.verdicts.grade) if scorer.verdicts else None
        rewards = self._workers_of(scorer.rewards, scorer.rewards.reward) if scorer.rewards else None
        largest_budget = largest_budget or (known.largest_budget if known else None)
        self._runs[run_id] = _ScoredRun(scorer, verdicts, rewards, largest_budget)
        try:
            rowids = self._renew(run_id, edited, afresh)
        except ThinkledgerError:
            del self._runs[run_id]
            raise
        self._unread = deque(dict.fromkeys([*self._unread, *rowids]))

    def score_pending(self, most_waiting: int | None = None, progress: Progress = silent) -> None:
        """Hand every pending attempt to its scorer, and store the scores that have come back.

        Quick scorers finish within the call. For slow ones, it waits until at most `most_waiting`
        attempts lack their score, or not at all if that is None.
        """
        self._find_new_attempts()
        if most_waiting is not None:
            # Money that was set aside for other requests may have come free.
            retried, self._unaffordable = self._unaffordable, []
            for task in retried:
                self._submit(task)
        total = self.waiting
        while True:
            results = self._start_batch() if self._n_running < _BATCH_ATTEMPTS else []
            can_start = bool(self._unread) and self._n_running < _BATCH_ATTEMPTS
            must_wait = most_waiting is not None and self.waiting > most_waiting
            self._store(results + self._collect(wait=must_wait and not can_start))
            progress("Scoring", max(total - self.waiting, 0), total)
            if not (can_start or must_wait):
                break
        if most_waiting != 0:
            self._warn_early()

    def score_now(self, scorer: ChosenScorer, submissions: Sequence[Submission]) -> list[float | None]:
        """Scores from 0 to 1 for replies that are not stored, with None for one that got no score."""
        assert scorer.verdicts is not None
        workers = self._workers_of(scorer.verdicts, scorer.verdicts.grade)
        if not workers.kind.finds_answer:
            submissions = [one.without_thinking(scorer.grading, scorer.markers) for one in submissions]
        futures = [None if workers.is_blank(one) else workers.submit(one) for one in submissions]
        results = [workers.take(one) if one else _Scored(workers.scorer.no_answer()) for one in futures]
        self.usd += sum(result.usd for result in results)
        return [outcome.score if isinstance(outcome, Verdict) else None for outcome, _ in results]

    def warnings(self) -> list[Notice]:
        """What went wrong in scoring the runs that were added."""
        notices = list(self.scorers.judge_warnings)
        for run_id, scored in self._runs.items():
            (run,) = every_run(self._ledger, id=run_id)
            is_broken = bool(scored.verdicts and scored.verdicts.is_broken)
            notices += scoring_warnings(self._ledger, run, scored.scorer, scored.reward_faults, is_broken)
        if self.out_of_money:
            message = (
                "Scoring more replies could pass --max-usd, so they are stored and in no score yet. The same"
                " command goes on from here."
            )
            notices.append(Notice("spending-limit", message))
        return list(dict.fromkeys(notices))

    def _find_new_attempts(self) -> None:
        last = last_rowid(self._ledger)
        if self._runs:
            self._unread.extend(range(self._last_rowid + 1, last + 1))
        self._last_rowid = last

    def _start_batch(self) -> list[tuple[_Task, _Scored]]:
        """Read some pending replies, and start to score them. Returns the results that needed no thread."""
        rowids = [self._unread.popleft() for _ in range(min(len(self._unread), _BATCH_ATTEMPTS))]
        results = []
        for reply in self._read(rowids):
            run = self._runs.get(reply.run_id)
            if run is None or reply.verdict.status == "refused":
                continue
            if run.verdicts and reply.verdict.status in UNSCORED:
                task = self._task(run.verdicts, reply)
                if run.verdicts.is_blank(task.submission):
                    results.append((task, _Scored(run.verdicts.scorer.no_answer())))
                elif run.verdicts.kind.quick:
                    results.append((task, run.verdicts.score(task.submission)))
                else:
                    self._submit(task)
            if run.rewards and reply.text is not None and not reply.has_reward:
                self._submit(self._task(run.rewards, reply))
        return results

    def _read(self, rowids: Sequence[int]) -> Iterator[StoredReply]:
        for start in range(0, len(rowids), _BATCH_ATTEMPTS):
            yield from read_replies(self._ledger, rowids[start : start + _BATCH_ATTEMPTS])

    def _task(self, workers: _Workers, reply: StoredReply) -> _Task:
        """A task that shows the scorer the response or, where there is none, the imported answer."""
        run = self._runs[reply.run_id]
        if reply.problem_key not in run.problems:
            run.problems = load_problems(self._ledger, reply.run_id)
        problem = run.problems[reply.problem_key]
        has_response = reply.text is not None or reply.tool_calls
        if workers is run.verdicts and (reply.verdict.extraction == GIVEN or not has_response):
            submission = Submission(reply.verdict.answer or "", problem, extracted=True)
        else:
            text = reply.text or ""
            submission = Submission(
                text, problem, False, reply.thinking_open, reply.tool_calls, reply.truncated
            )
        if not workers.kind.finds_answer:
            submission = submission.without_thinking(run.scorer.grading, run.scorer.markers)
        return _Task(workers, reply, submission)

    def _submit(self, task: _Task) -> None:
        self._n_running += 1
        task.workers.submit(task.submission).add_done_callback(partial(self._note_finished, task))

    def _note_finished(self, task: _Task, future: Future[_Scored]) -> None:
        self._finished.put((task, future))

    def _collect(self, wait: bool) -> list[tuple[_Task, _Scored]]:
        results: list[tuple[_Task, _Scored]] = []
        with suppress(Empty):
            while self._n_running:
                task, future = self._finished.get(block=wait and not results, timeout=_WAIT_SECONDS)
                self._n_running -= 1
                scored = task.workers.take(future)
                if scored.outcome is None and not task.workers.is_broken:
                    self._unaffordable.append(task)
                results.append((task, scored))
        return results

    def _store(self, results: Sequence[tuple[_Task, _Scored]]) -> None:
        verdicts: dict[int, Verdict] = {}
        rewards: dict[int, float] = {}
        changed = set()
        bills: dict[int, float] = defaultdict(float)
        for (workers, reply, submission), (outcome, usd) in results:
            run = self._runs[reply.run_id]
            if usd:
                bills[reply.run_id] += usd
            if outcome is None:
                continue
            changed.add(reply.run_id)
            if not isinstance(outcome, Verdict):
                rewards[reply.rowid] = outcome
            elif workers is run.rewards:
                run.reward_faults[submission.problem.id] = outcome.detail or ""
            else:
                verdicts[reply.rowid] = reply.verdict.replaced_by(outcome)
                run.n_zeros += outcome.score == 0
        if changed or bills:
            with self._ledger.transaction():
                set_verdicts(self._ledger, verdicts)
                set_rewards(self._ledger, rewards)
                for run_id, usd in bills.items():
                    add_scorer_spending(self._ledger, run_id, usd)
                mark_changed(self._ledger, changed)
            self.usd += sum(bills.values())

    def _warn_early(self) -> None:
        """Warn if nearly all of a run's scores are 0. It checks after the first few, then ever less often."""
        for run_id, scored in self._runs.items():
            if scored.largest_budget is not None and scored.n_zeros >= scored.next_look:
                (run,) = every_run(self._ledger, id=run_id)
                notice = nearly_all_zero(
                    self._ledger, run, scored.scorer, EARLY_PROBLEMS, scored.largest_budget
                )
                scored.next_look = math.inf if notice else 1.5 * scored.n_zeros
                if notice:
                    logging.getLogger("thinkledger").warning(f"warning [{notice.code}] {notice.message}")

    def _workers_of(self, scorer: Scorer, work: Callable[[Submission], Verdict | float]) -> _Workers:
        if scorer not in self._workers:
            self._workers[scorer] = _Workers(scorer, work)
        return self._workers[scorer]

    def _renew(self, run_id: int, edited: Collection[str], afresh: bool) -> list[int]:
        """Make a run's stale scores pending, and return the rowids of all its attempts that lack one."""
        ledger, scored = self._ledger, self._runs[run_id]
        rowids: list[int] = []
        (run,) = every_run(ledger, id=run_id)
        standings = [one for one in read_standings(ledger, run_id) if one.verdict.status != "refused"]
        if workers := scored.verdicts:
            try_first = partial(self._try_first, run, workers)
            rowids, kept = renew_verdicts(
                ledger, run, scored.scorer, standings, edited=edited, afresh=afresh, try_first=try_first
            )
            # A new attempt that repeats a stored response then takes its verdict.
            for reply in () if workers.kind.quick else self._read(kept):
                workers.remember(self._task(workers, reply).submission, reply.verdict)
        if workers := scored.rewards:
            try_first = partial(self._try_first, run, workers)
            rowids += renew_rewards(ledger, run, scored.scorer, standings, afresh=afresh, try_first=try_first)
        return rowids

    def _try_first(self, run: Run, workers: _Workers, stale: Sequence[Standing]) -> None:
        """Try a scorer before stale scores are dropped, and raise if it does not work.

        One that fails on every problem, or slowly on the first few, thus leaves the run as it was.
        """
        faults = []
        for reply in self._read([*{one.problem_id: one.rowid for one in stale}.values()]):
            task = self._task(workers, reply)
            if workers.is_blank(task.submission):
                continue
            outcome, usd = workers.take(workers.submit(task.submission))
            self._store([(task, _Scored(None, usd))])
            if outcome is None and not workers.is_broken:
                raise LimitReachedError(f"Scoring {run.name} could pass --max-usd, so it stays as it was.")
            if outcome is not None and not _is_failure(outcome):
                return
            cause = outcome.detail if isinstance(outcome, Verdict) else "it had failed too often to be asked"
            faults.append(f"problem {task.submission.problem.id}, {cause}")
            if len(workers.failed_problems) >= _TRIED_PROBLEMS:
                break
        if faults:
            raise ThinkledgerError(
                f"{workers.scorer.settings.scorer_name} failed on all {len(faults)} problems that were tried,"
                f" so the run {run.name} stays as it was. On {faults[0]}."
            )


def _is_failure(outcome: Verdict | float) -> bool:
    return isinstance(outcome, Verdict) and (outcome.score is None or outcome.extraction == SCORER_FAILED)


def _key(submission: Submission) -> bytes:
    """A reply's cache key. It hashes the whole problem, since two data sets may use the same ids.

    It leaves out the run, so that runs on the same problems share their scores.
    """
    flags = (bool(submission.truncated), bool(submission.thinking_open))
    shown = (submission.text, submission.problem, submission.tool_calls, *flags)
    return hashlib.blake2b(repr(shown).encode(), digest_size=16).digest()
