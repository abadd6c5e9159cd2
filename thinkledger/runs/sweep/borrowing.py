"""Replies that a run lacks, and that a related run holds.

Runs are related if one began with copies from the other, or both from a third. That happens when problems are
edited or the output cap changes. A run that began afresh is related to none before it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from thinkledger.ledger.attempt_store import traced_samples
from thinkledger.ledger.run_store import every_run, withdrawals
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.runs.sweep.reuse import Reuse, SampleKey, Wanted, cap_of, compare_problems, lower_cap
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


def origin_of(run: Run) -> str:
    """A mark that related runs share. It is no name, since a merge may change names."""
    return str(run.environment.get(COPIED_FROM, f"{run.identity} {run.created_at}"))


def lenders_to(
    run: Run, source: StoredRun, problems: Mapping[str, Problem], lacking: Wanted, for_app: bool
) -> Iterator[Reuse]:
    """What `run`, which is `source` or begins with copies from it, could reuse of each relative."""
    for relative in _relatives(source):
        reuse = compare_problems(relative, problems, for_app=for_app)
        is_scored_alike = (relative.run.grading, relative.run.scorer) == (run.grading, run.scorer)
        # A scorer may read any column.
        rescored = {
            one
            for one in reuse.kept_ids(problems)
            if one in reuse.rescored
            or not is_scored_alike
            or relative.problems[one].columns != problems[one].columns
        }
        yield replace(reuse, rescored=rescored, below_tokens=lower_cap(relative.run, run), wanted=lacking)


def borrow(lenders: Iterable[Reuse], lacking: Wanted, begun: Collection[SampleKey]) -> Borrowed:
    """What the lenders hold of the attempts that a run is `lacking`.

    `begun` are the samples of which the run holds something. The cuts of one trace, or the revisions of one
    answer, belong together, so they are borrowed only for other samples, and all from one lender.
    """
    borrowed, begun = Borrowed(), set(begun)
    lacking = {key: set(budgets) for key, budgets in lacking.items()}
    for lender in lenders:
        is_chain = METHODS[lender.source.run.settings["method"]].is_chain
        problem_ids = sorted({problem_id for (problem_id, _), budgets in lacking.items() if budgets})
        traced = traced_samples(lender.source.ledger, lender.source.run.id)
        taken: set[SampleKey] = set()
        for attempt in lender.copies(problem_ids):
            key = attempt.problem_id, attempt.sample
            would_mix = key in begun and (is_chain or key in traced)
            if attempt.budget in lacking.get(key, ()) and not would_mix:
                lacking[key].remove(attempt.budget)
                borrowed.attempts.append(attempt)
                taken.add(key)
        borrowed.traces += filter(None, (lender.source.trace(*key) for key in sorted(taken & traced)))
        begun |= taken
    return borrowed


def _relatives(source: StoredRun) -> Iterator[StoredRun]:
    """The related runs whose replies still count, newest first.

    Once one of them has been measured afresh, as after a change of the server, no older one counts.
    """
    runs, withdrawn = every_run(source.ledger, origin="sweep"), withdrawals(source.ledger)
    related = [run for run in runs if origin_of(run) == origin_of(source.run)]
    successor_ids = {run.superseded_by for run in related}
    afresh_id = max(
        (run.id for run in runs if run.id in successor_ids and COPIED_FROM not in run.environment), default=0
    )
    for run in reversed(related):
        counts = run.id >= afresh_id and run.id not in withdrawn and OUTDATED_BY not in run.environment
        if counts and run.id != source.run.id and _conditions(run) == _conditions(source.run):
            yield StoredRun(source.ledger, run)


def _conditions(run: Run) -> object:
    """All that a stored reply and its reward depend on, besides its problem and the output cap."""
    settings = {name: value for name, value in run.settings.items() if name not in cap_of(run)}
    return settings, run.environment.get("reward"), HIDES_THINKING in run.environment
