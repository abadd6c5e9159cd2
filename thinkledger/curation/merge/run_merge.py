"""Another ledger's runs: each completes its copy in this ledger, or else becomes a run of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.record_store import insert_records, select_records
from thinkledger.ledger.run_matching import (
    Overlap,
    began_as_one,
    compare_runs,
    graded_alike,
    holds_counts,
    is_copy,
    same_conditions,
)
from thinkledger.ledger.run_store import every_run, renamed_run, supersede, update_run, withdrawals
from thinkledger.ledger.run_writer import write_run
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Run, Withdrawal

_SPENDING = ("decoded_tokens", "prefill_tokens", "seconds", "scorer_usd")


@dataclass
class MergedRuns:
    added: int = 0
    unchanged: int = 0
    names: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def conflict(self, message: str) -> None:
        self.notices.append(Notice("merge-conflict", message))


def merge_runs(ledger: Ledger, other: Ledger) -> MergedRuns:
    """Merge the other ledger's runs. Call it inside a transaction, after the aliases have been merged."""
    names, merged = Names(ledger), MergedRuns()
    runs = [renamed_run(run, names) for run in select_records(other, Run)]
    copies = _find_copies(ledger, other, runs)
    our_runs: dict[int, Run] = {}
    for run in runs:
        theirs = StoredRun(other, run)
        if run.id in copies:
            ours, overlap = copies[run.id]
            _complete(ledger, ours, theirs, overlap, merged)
        else:
            # Its sweep is not running on this file.
            state = "interrupted" if run.state == "running" else run.state
            new = run.replace(id=0, revision=0, summarised_revision=0, state=state, superseded_by=None)
            ours, added = _copy_rows(ledger, new, theirs)
            merged.added += added
            if ours.name != run.name:
                merged.conflict(f"Its run {run.name!r} is not yours of that name, and became {ours.name!r}.")
        _merge_withdrawals(StoredRun(ledger, ours), theirs, merged, is_new=run.id not in copies)
        merged.names.append(ours.name)
        our_runs[run.id] = ours
    for run in runs:
        if run.superseded_by is None:
            continue
        ours, successor = our_runs[run.id], our_runs[run.superseded_by]
        # What this ledger says of either run holds, so the two can never supersede each other.
        if ours.superseded_by is None and successor.superseded_by is None:
            supersede(ledger, ours.id, successor.id)
            if run.id in copies:
                merged.conflict(
                    f"Your run {ours.name!r} is now superseded by {successor.name!r}, as it is there."
                )
    return merged


def _find_copies(ledger: Ledger, other: Ledger, runs: Sequence[Run]) -> dict[int, tuple[Run, Overlap]]:
    """For each of their runs that we have a copy of, by its id: our run, and how the two overlap.

    The closest pairs are matched first, and each run only once, so two identical runs stay two.
    """
    pairs, own_runs = [], grouped(every_run(ledger), lambda run: (run.model, run.benchmark))
    our_withdrawn, their_withdrawn = withdrawals(ledger), withdrawals(other)
    for theirs in runs:
        for ours in own_runs.get((theirs.model, theirs.benchmark), ()):
            if not same_conditions(ours, theirs):
                continue
            overlap = compare_runs(StoredRun(ledger, ours), StoredRun(other, theirs))
            withdrawn = (ours.id in our_withdrawn, theirs.id in their_withdrawn)
            if is_copy(ours, theirs, overlap, any(withdrawn)):
                distance = (
                    not began_as_one(ours, theirs),
                    overlap.only_theirs,
                    ours.identity != theirs.identity,
                    not overlap.is_exact,
                    overlap.only_ours,
                    len(set(withdrawn)),
                )
                pairs.append((distance, ours, theirs, overlap))
    copies: dict[int, tuple[Run, Overlap]] = {}
    taken = set()
    for _, ours, theirs, overlap in sorted(pairs, key=lambda pair: pair[0]):
        if theirs.id not in copies and ours.id not in taken:
            copies[theirs.id] = ours, overlap
            taken.add(ours.id)
    return copies


def _complete(ledger: Ledger, ours: Run, theirs: StoredRun, overlap: Overlap, merged: MergedRuns) -> None:
    has_news = overlap.only_theirs or (graded_alike(ours, theirs.run) and not overlap.is_exact)
    added = _copy_rows(ledger, ours, theirs)[1] if has_news else 0
    merged.added += added
    merged.unchanged += overlap.shared + overlap.only_theirs - added
    if added:
        update_run(ledger, ours.id, **_grown(ours, theirs.run, overlap))
    if (theirs.run.checked_at or "") > (ours.checked_at or ""):
        update_run(ledger, ours.id, checked_at=theirs.run.checked_at)
    if overlap.scored_differently:
        merged.conflict(
            f"It scores {overlap.scored_differently:,} attempts of run {ours.name!r} differently, and"
            " your verdicts were kept. `thinkledger regrade` makes them afresh."
        )


def _copy_rows(ledger: Ledger, ours: Run, theirs: StoredRun) -> tuple[Run, int]:
    """Copy their rows into our run. Returns it as stored, and how many attempts or counts were new or
    completed.
    """
    problems = theirs.problems
    written = write_run(
        ledger, ours, problems.values(), theirs.traces(problems), theirs.attempts_of(problems)
    )
    if holds_counts(theirs):
        return written.run, written.n_problems
    return written.run, written.n_attempts + written.n_completed


def _grown(ours: Run, theirs: Run, overlap: Overlap) -> dict[str, Any]:
    """The fields of our run to update once their attempts are added.

    If both copies have attempts of their own, their spending is added in proportion to the new attempts.
    """
    changes: dict[str, Any] = {"model_version": ours.model_version or theirs.model_version}
    share = overlap.only_theirs / max(overlap.shared + overlap.only_theirs, 1)
    for name in _SPENDING:
        own, other = getattr(ours, name), getattr(theirs, name)
        total = own + share * other if overlap.only_ours else max(own, other)
        changes[name] = round(total) if name.endswith("tokens") else total
    if overlap.only_theirs:
        is_finished = theirs.state == "finished" and (ours.state == "finished" or not overlap.only_ours)
        changes["state"] = "finished" if is_finished else "interrupted"
        changes["planned_attempts"] = max(ours.planned_attempts or 0, theirs.planned_attempts or 0) or None
        changes["race"] = ours.race if overlap.only_ours else theirs.race
    return changes


def _merge_withdrawals(ours: StoredRun, theirs: StoredRun, merged: MergedRuns, is_new: bool) -> None:
    """Add their withdrawals and restorations of a run if that history continues ours. Otherwise
    ours is kept.
    """
    own, given = (select_records(one.ledger, Withdrawal, run_id=one.run.id) for one in (ours, theirs))
    new = [one.replace(run_id=ours.run.id) for one in given[len(own) :]]
    was_withdrawn = ours.run.id in withdrawals(ours.ledger)
    their_decision = withdrawals(theirs.ledger).get(theirs.run.id)
    if [one.undone for one in own] == [one.undone for one in given[: len(own)]]:
        insert_records(ours.ledger, Withdrawal, new)
        merged.added += len(new)
        if not is_new and was_withdrawn != bool(their_decision):
            action = "withdrawn" if their_decision else "restored"
            message = f"Your run {ours.run.name!r} is now {action}, as it is there: {new[-1].reason}"
            merged.notices.append(Notice("withdrawn-run", message))
    elif was_withdrawn != bool(their_decision):
        here, there = ("withdrawn", "stands") if was_withdrawn else ("standing", "is withdrawn")
        merged.conflict(f"Run {ours.run.name!r} {there} there, and stays {here} here, as you decided.")
