"""Replies that a run lacks, and that a related run holds.

Runs are related if one began with copies from the other, or both from a third. That happens when problems are
edited or the output cap changes. A run that began afresh is related to none before it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from thinkledger.ledger.run_store import every_run, withdrawals
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.runs.sweep.reuse import SampleKey, Wanted, cap_of, compare_problems, lower_cap
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.run_records import (
    COPIED_FROM,
    HIDES_THINKING,
    OUTDATED_BY,
    Attempt,
    Problem,
    Run,
    Trace,
)


@dataclass
class Borrowed:
    attempts: list[Attempt] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)


def borrow(
    source: StoredRun,
    run: Run,
    problems: Mapping[str, Problem],
    lacking: Wanted,
    begun: Collection[SampleKey],
) -> Borrowed:
    """What the relatives of `source` hold of the attempts that `run` is `lacking`.

    `begun` are the samples of which `run` holds something. The cuts of one trace, or the revisions of one
    answer, belong together, so they are borrowed only for other samples, and all from one relative.
    """
    borrowed, begun = Borrowed(), set(begun)
    lacking = {key: set(budgets) for key, budgets in lacking.items() if budgets}
    is_chain = METHODS[run.settings["method"]].is_chain
    for relative in _relatives(source) if lacking else ():
        # With `for_app`, a changed column counts as well, since a scorer may have read it.
        reuse = compare_problems(relative, problems, for_app=True)
        reuse = replace(reuse, below_tokens=lower_cap(relative.run, run), wanted=lacking)
        problem_ids = {problem_id for (problem_id, _), budgets in lacking.items() if budgets}
        traces = {(one.problem_id, one.sample): one for one in relative.traces(reuse.kept_ids(problem_ids))}
        taken: set[SampleKey] = set()
        for attempt in reuse.copies(sorted(problem_ids)):
            key = attempt.problem_id, attempt.sample
            would_mix = key in begun and (is_chain or key in traces)
            if attempt.budget in lacking.get(key, ()) and not would_mix:
                lacking[key].remove(attempt.budget)
                borrowed.attempts.append(attempt)
                taken.add(key)
        borrowed.traces += [trace for key, trace in traces.items() if key in taken]
        begun |= taken
    return borrowed


def _relatives(source: StoredRun) -> Iterator[StoredRun]:
    """The related runs whose replies still count, and are read and scored like the source's. Newest first."""
    runs, withdrawn = every_run(source.ledger, origin="sweep"), withdrawals(source.ledger)
    first_of: dict[str, str] = {}
    for run in runs:
        first_of[run.name] = first_of.get(run.environment.get(COPIED_FROM, ""), run.name)
    for run in reversed(runs):
        is_related = run.id != source.run.id and first_of[run.name] == first_of[source.run.name]
        counts = run.id not in withdrawn and OUTDATED_BY not in run.environment
        if is_related and counts and _conditions(run) == _conditions(source.run):
            yield StoredRun(source.ledger, run)


def _conditions(run: Run) -> object:
    """All that a stored attempt and its verdict depend on, besides its problem and the output cap."""
    settings = {name: value for name, value in run.settings.items() if name not in cap_of(run)}
    return settings, run.grading, run.scorer, run.environment.get("reward"), HIDES_THINKING in run.environment
