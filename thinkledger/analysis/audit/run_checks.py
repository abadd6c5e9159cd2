"""Runs that are not what they seem: golds that were read as answers, and attempts that were stored twice."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from thinkledger.analysis.audit.findings import Code, Finding
from thinkledger.grading import Grader
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import GIVEN, Attempt, Problem, Run, Submission

_MOST_REGRADED = 200
_EXTRACTION_MISSES = 0.1
"""The share of right responses in which the grader may find another answer, or none."""

_REPEATED_SHARE = 0.9
_FEWEST_WITNESSES = 5
_ENOUGH_TO_TELL_APART = 100
_LONG_CHARACTERS = 80
_LONG_TOKENS = 32


class _Signature(NamedTuple):
    content: int
    is_telling: bool
    """Whether the content is distinctive enough that chance would hardly produce it twice."""
    is_right: bool


def run_findings(ledger: Ledger, runs: Sequence[Run], points: Sequence[Point]) -> Iterator[Finding]:
    def finding(code: Code, message: str, *named: Run) -> Finding:
        ids = tuple(point.id for point in points if any(point.run_id == run.id for run in named))
        return Finding(code, ids, message, tuple(run.name for run in named))

    problems = {run.id: {one.id: one for one in load_problems(ledger, run.id).values()} for run in runs}
    for run in runs:
        if message := _copied_golds(ledger, run, problems[run.id]):
            yield finding("answers-are-golds", message, run)
    signatures = cache(lambda run_id, name: _signatures(ledger, run_id, problems[run_id][name]))
    reported: set[int] = set()
    for first, second in combinations(runs, 2):
        names = [name for name in problems[first.id] if name in problems[second.id]]
        fewest = min(len(problems[first.id]), len(problems[second.id]))
        if second.id in reported or len(names) < _REPEATED_SHARE * fewest:
            continue
        if n_repeated := _repeated(first, second, names, signatures):
            reported.add(second.id)
            message = (
                f"Runs {first.name!r} and {second.name!r} hold the same {n_repeated:,} attempts, so they are"
                " one piece of evidence. Withdraw one of them with `thinkledger retract --run`."
            )
            yield finding("repeated-run", message, first, second)


def _copied_golds(ledger: Ledger, run: Run, problems: dict[str, Problem]) -> str | None:
    submissions: list[Submission] = []
    for attempt in read_attempts(ledger, run.id) if run.origin == "import" else ():
        verdict, problem = attempt.verdict, problems.get(attempt.problem_id)
        if verdict.score is None or verdict.status == "refused":
            continue
        if not (problem and problem.gold and verdict.answer):
            return None
        if verdict.status != "correct" and verdict.answer.strip() != problem.gold.strip():
            return None
        if verdict.extraction == GIVEN and attempt.response and len(submissions) < _MOST_REGRADED:
            text = attempt.response[attempt.graded_from :]
            submissions.append(
                Submission(text, problem, thinking_open=attempt.thinking_open, truncated=attempt.truncated)
            )
    if not submissions:
        return None
    with Grader(run.grading) as grader:
        n_right = sum(verdict.status == "correct" for verdict in grader.grade_all(submissions))
    if len(submissions) - n_right <= _EXTRACTION_MISSES * len(submissions):
        return None
    return (
        f"In run {run.name!r}, every answer equals its gold, but only {n_right:,} of {len(submissions):,}"
        " responses give it. The column of golds was probably read as the answer. Withdraw the run with"
        f" `thinkledger retract --run {run.id}`, and ingest its file again with --map."
    )


def _repeated(
    first: Run, second: Run, names: Sequence[str], signatures: Callable[[int, str], Counter[_Signature]]
) -> int:
    """The number of attempts that both runs hold, if chance cannot explain it; else 0."""
    are_sweeps = first.origin == second.origin == "sweep"
    if are_sweeps and first.model == second.model and first.method != second.method:
        return 0  # Methods differ only in what they do to an attempt that reaches its budget.
    shared: list[_Signature] = []
    n_compared = n_telling = 0
    for name in names:
        one, other = signatures(first.id, name), signatures(second.id, name)
        shared += (one & other).elements()
        n_compared += min(one.total(), other.total())
        n_telling += min(sum(each.is_telling for each in side.elements()) for side in (one, other))
        if n_compared >= _ENOUGH_TO_TELL_APART and 2 * len(shared) < n_compared:
            return 0
    telling = [one.content for one in shared if one.is_telling]
    # One length or one cost for all attempts tells nothing.
    is_diverse = len(set(telling)) >= max(_FEWEST_WITNESSES, len(names) / 2)
    if is_diverse and len(telling) >= _REPEATED_SHARE * n_telling:
        return len(shared)
    # Short answers and bare verdicts often agree, above all where nearly all are right or wrong.
    n_right = sum(one.is_right for one in shared)
    is_varied = min(n_right, len(shared) - n_right) >= _FEWEST_WITNESSES
    is_one_setting = all(getattr(first, key) == getattr(second, key) for key in ("model", "benchmark"))
    return n_compared if len(shared) == n_compared and (is_varied or is_one_setting) else 0


def _signatures(ledger: Ledger, run_id: int, problem: Problem) -> Counter[_Signature]:
    if problem.n_samples is not None:
        content = hash((problem.n_samples, problem.n_correct))
        return Counter([_Signature(content, False, bool(problem.n_correct))])
    return Counter(map(_signature, read_attempts(ledger, run_id, problem.id)))


def _signature(attempt: Attempt) -> _Signature:
    """A fingerprint of an attempt. It leaves out the sample's number, which an import may have changed."""
    score, budget = attempt.verdict.score, attempt.budget
    if attempt.response and len(attempt.response) >= _LONG_CHARACTERS:
        return _Signature(hash((budget, attempt.response)), True, True)
    observed = (attempt.usd, attempt.seconds, attempt.confidence)
    is_long = (attempt.tokens or 0) >= _LONG_TOKENS and attempt.tokens != budget
    content = (budget, attempt.response or attempt.verdict.answer, score, attempt.tokens, *observed)
    return _Signature(hash(content), is_long or any(observed), score == 1)
