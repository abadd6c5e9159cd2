"""Whether two runs are the same: an imported file and a stored run, or the runs of two ledgers.

They are if they have the `same_conditions`, and `compare_runs` finds no conflict in what they share.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol

from thinkledger.ledger.stored_run import StoredRun
from thinkledger.schema.run_records import (
    EXTERNAL_GRADER,
    GIVEN,
    PENDING,
    Attempt,
    Problem,
    Run,
    Trace,
    Verdict,
)
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import Budget

_COUNTED = ("tokens", "prompt_tokens", "thinking_tokens", "reward", "steps", "reward_calls", "tool_calls")
_OBSERVED = (
    "usd",
    "seconds",
    "first_token_seconds",
    "cached_tokens",
    "cache_write_tokens",
    "confidence",
    "tier",
    "host",
    "model_version",
    "calls",
)
"""Fields in which two sweeps can differ although they gave the same response."""
_READINGS = ("truncated", "thinking_open", "over_budget", "spliced_tokens", "graded_from")
"""Fields that interpret a response, and may change while the response stays the same."""
_UNKNOWN: tuple[object, ...] = (None, (), {})


class RunRows(Protocol):
    """A run with its rows, wherever they are kept."""

    @property
    def run(self) -> Run: ...

    @property
    def problems(self) -> Mapping[str, Problem]: ...

    def attempts_of(self, problem_ids: Iterable[str]) -> Iterator[Attempt]: ...

    def traces(self, problem_ids: Iterable[str]) -> Iterator[Trace]: ...


class Difference(NamedTuple):
    field: str
    problem_id: str
    sample: int | None = None
    """None for a difference in the problem itself."""
    budget: Budget | None = None


@dataclass
class Overlap:
    """How two runs overlap, in numbers of attempts, or of problems where a run holds only counts.

    The numbers mean nothing if there is a conflict.
    """

    conflict: Difference | None = None
    """The first contradiction in a problem, a response, a given score, a measure or a trace."""
    other_reading: Difference | None = None
    """The first shared response that they interpret differently, as when only one marks it as cut off."""
    shared: int = 0
    only_ours: int = 0
    only_theirs: int = 0
    scored_differently: int = 0
    is_exact: bool = True
    """Whether the shared rows are identical, even in their verdicts and in which values are missing."""


def same_conditions(one: Run, other: Run) -> bool:
    """Whether two runs measured the same thing. Resolve their names with the same aliases first.

    A sweep that was exported and ingested again is an import with the sweep's conditions.
    """
    if any(getattr(one, name) != getattr(other, name) for name in ("model", "benchmark", "method", "style")):
        return False
    if _contradict(one.model_version, other.model_version):
        return False
    if one.origin == other.origin == "sweep":
        # A migrated run has the identity of its command, but keeps the wording that it was asked in.
        return (one.identity, one.settings) == (other.identity, other.settings)
    return one.settings.get("budget") == other.settings.get("budget")


def compare_runs(ours: StoredRun, theirs: RunRows) -> Overlap:
    are_sweeps = ours.run.origin == theirs.run.origin == "sweep"
    shared_ids = [one for one in theirs.problems if one in ours.problems]
    if conflict := _conflict_of_problems(ours, theirs, shared_ids, are_sweeps):
        return Overlap(conflict)
    overlap = Overlap(is_exact=all(ours.problems[one] == theirs.problems[one] for one in shared_ids))
    if holds_counts(ours) or holds_counts(theirs):
        overlap.shared = len(shared_ids)
        overlap.only_ours = len(ours.problems) - overlap.shared
        overlap.only_theirs = len(theirs.problems) - overlap.shared
        return overlap
    # Shared problems first: runs that differ then show it at once.
    for problem_id in sorted(theirs.problems, key=lambda one: one not in ours.problems):
        given = list(theirs.attempts_of([problem_id]))
        held = ours.attempts_like(given)
        for attempt in given:
            twin = held.get((attempt.sample, attempt.budget))
            if twin is None:
                overlap.only_theirs += 1
                continue
            overlap.shared += 1
            if twin[1:] != attempt[1:]:
                _note_differences(overlap, twin, attempt, are_sweeps)
                if overlap.conflict:
                    return overlap
    overlap.only_ours = ours.count_attempts() - overlap.shared
    overlap.conflict = _conflict_of_traces(ours, theirs, shared_ids)
    return overlap


def is_copy(ours: Run, theirs: Run, overlap: Overlap, is_withdrawn: bool) -> bool:
    """Whether a run of another ledger may be merged into ours. `is_withdrawn` says if either is withdrawn."""
    if overlap.conflict:
        return False
    is_within = not overlap.only_theirs or not overlap.only_ours
    if is_withdrawn and not began_as_one(ours, theirs):
        # A run that was made again after a withdrawal must not share the fate of the withdrawn one.
        return overlap.is_exact and not overlap.only_ours and not overlap.only_theirs
    if overlap.only_theirs and not graded_alike(ours, theirs):
        return False  # One run must not hold verdicts of two kinds.
    if ours.origin == theirs.origin == "sweep":
        # One sweep would have put them into one run, unless it had superseded one of them.
        return began_as_one(ours, theirs) or not (ours.superseded_by or theirs.superseded_by)
    if began_as_one(ours, theirs):
        return is_within or overlap.shared > 0
    return is_within and overlap.shared > 0


def began_as_one(ours: Run, theirs: Run) -> bool:
    return (ours.identity, ours.created_at) == (theirs.identity, theirs.created_at)


def graded_alike(ours: Run, theirs: Run) -> bool:
    return (ours.grading, ours.scorer) == (theirs.grading, theirs.scorer)


def holds_counts(rows: RunRows) -> bool:
    """Whether the run holds, in place of attempts, only each problem's counts of samples and right ones."""
    return any(problem.n_samples is not None for problem in rows.problems.values())


def contradicted_field(one: Problem, other: Problem, names: Iterable[str]) -> str | None:
    """The first of `names` that both state, and state differently."""
    return next((name for name in names if _contradict(getattr(one, name), getattr(other, name))), None)


def _conflict_of_problems(
    ours: RunRows, theirs: RunRows, shared_ids: list[str], are_sweeps: bool
) -> Difference | None:
    if ours.problems and theirs.problems and holds_counts(ours) != holds_counts(theirs):
        return Difference("content", next(iter(theirs.problems)))
    stated = [field.name for field in fields(Problem) if field.compare]
    if not are_sweeps:
        stated.remove("question")  # A log has the question in its own tool's wording.
    elif scorer_kind(ours.run.scorer).reads_columns:
        stated.append("columns")
    for problem_id in shared_ids:
        if name := contradicted_field(ours.problems[problem_id], theirs.problems[problem_id], stated):
            return Difference(name, problem_id)
    return None


def _note_differences(overlap: Overlap, ours: Attempt, theirs: Attempt, are_sweeps: bool) -> None:
    place = (theirs.problem_id, theirs.sample, theirs.budget)
    if name := _contradiction(ours, theirs, _COUNTED if are_sweeps else (*_COUNTED, *_OBSERVED)):
        overlap.conflict = Difference(name, *place)
        return
    if not overlap.other_reading and (name := _other_reading(ours, theirs)):
        overlap.other_reading = Difference(name, *place)
    overlap.scored_differently += _contradict(ours.verdict.score, theirs.verdict.score)
    if theirs.verdict == PENDING:
        theirs = theirs._replace(verdict=ours.verdict)
    overlap.is_exact &= _unversioned(ours) == _unversioned(theirs)


def _contradiction(one: Attempt, other: Attempt, measures: tuple[str, ...]) -> str | None:
    """The first field in which two attempts conflict, or None. Our own verdicts may differ, by regrading."""
    # A file cannot tell an empty response from none.
    if (one.response or "") != (other.response or ""):
        return "response"
    verdicts = (one.verdict, other.verdict)
    scores_differ = _contradict(one.verdict.score, other.verdict.score)
    has_given_answer = not one.response or any(verdict.extraction == GIVEN for verdict in verdicts)
    answers = {verdict.answer for verdict in verdicts}
    if has_given_answer and len(answers) > 1 and (scores_differ or None not in answers):
        return "answer"
    if scores_differ and any(map(_has_given_score, verdicts)):
        return "correct"
    return next((name for name in measures if _contradict(getattr(one, name), getattr(other, name))), None)


def _other_reading(one: Attempt, other: Attempt) -> str | None:
    if (one.verdict.status == "refused") != (other.verdict.status == "refused"):
        return "status"
    if _has_given_score(one.verdict) != _has_given_score(other.verdict):
        return "correct"
    if one.response is None and one.verdict.answer != other.verdict.answer:
        return "answer"
    return next((name for name in _READINGS if getattr(one, name) != getattr(other, name)), None)


def _conflict_of_traces(ours: StoredRun, theirs: RunRows, shared_ids: list[str]) -> Difference | None:
    """The first sample with two traces of which neither is a prefix of the other, or None."""
    for trace in theirs.traces(shared_ids):
        held = ours.trace(trace.problem_id, trace.sample)
        if held and held.token_ids[: len(trace.token_ids)] != trace.token_ids[: len(held.token_ids)]:
            return Difference("trace", trace.problem_id, trace.sample)
    return None


def _has_given_score(verdict: Verdict) -> bool:
    return verdict.grader_version == EXTERNAL_GRADER and verdict.score is not None


def _contradict(one: Any, other: Any) -> bool:
    return one != other and one not in _UNKNOWN and other not in _UNKNOWN


def _unversioned(attempt: Attempt) -> Attempt:
    return attempt._replace(run_id=0, verdict=attempt.verdict._replace(grader_version="", canonical=None))
