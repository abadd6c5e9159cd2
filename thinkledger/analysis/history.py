"""The corrections of points, with what each one changed, and the withdrawals of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from heapq import merge
from typing import Literal

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.corrections import find_point, point_versions
from thinkledger.ledger.point_store import every_point
from thinkledger.ledger.record_store import select_records
from thinkledger.ledger.run_store import every_run, match_runs
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.rows import Rows
from thinkledger.schema.run_records import Withdrawal


@dataclass(frozen=True)
class Change:
    column: str
    before: object
    after: object


@dataclass(frozen=True)
class Event:
    made_at: str
    action: Literal["amended", "retracted", "withdrawn", "restored"]
    point_id: str | None
    replacement_id: str | None
    model: str
    benchmark: str
    score: float | None
    """The point's score before the correction."""
    changes: tuple[Change, ...]
    reason: str
    run: str | None = None
    """The run's name, if the event is about a run and not a point."""


def ledger_history(ledger: Ledger, point_id: str | None = None, run: str | None = None) -> Rows[Event]:
    """The corrections and withdrawals, oldest first: all, those of one point's versions, or those
    of one run.
    """
    with ledger.snapshot():
        of_points = _point_events(ledger, point_id) if run is None else []
        of_runs = _run_events(ledger, run) if point_id is None else []
    return Rows(list(merge(of_points, of_runs, key=lambda event: event.made_at)))


def _point_events(ledger: Ledger, point_id: str | None) -> list[Event]:
    points = {point.id: point for point in every_point(ledger)}
    corrections = select_records(ledger, Correction)
    if point_id is not None:
        versions = point_versions(find_point(ledger, point_id).id, corrections)
        corrections = [correction for correction in corrections if correction.point_id in versions]
    return [_event(correction, points) for correction in corrections]


def _run_events(ledger: Ledger, name: str | None) -> list[Event]:
    runs = {run.id: run for run in (every_run(ledger) if name is None else match_runs(ledger, run=name))}
    return [
        Event(
            made_at=one.made_at,
            action="restored" if one.undone else "withdrawn",
            point_id=None,
            replacement_id=None,
            model=run.model,
            benchmark=run.benchmark,
            score=None,
            changes=(),
            reason=one.reason,
            run=run.name,
        )
        for one in select_records(ledger, Withdrawal)
        if (run := runs.get(one.run_id))
    ]


def _event(correction: Correction, points: Mapping[str, Point]) -> Event:
    former = points[correction.point_id]
    replacement = points[correction.replacement_id or former.id]
    unsaid = {"id", "series"} if replacement.series_id == replacement.derived_series_id() else {"id"}
    before, after = former.model_dump(exclude=unsaid), replacement.model_dump(exclude=unsaid)
    return Event(
        made_at=correction.made_at,
        action="retracted"
        if not correction.replacement_id
        else "restored"
        if replacement is former
        else "amended",
        point_id=former.id,
        replacement_id=correction.replacement_id,
        model=former.model,
        benchmark=former.benchmark,
        score=former.score,
        changes=tuple(
            Change(column, old, after[column]) for column, old in before.items() if old != after[column]
        ),
        reason=correction.reason,
    )
