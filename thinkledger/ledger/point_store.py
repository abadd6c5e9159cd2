"""Storing and reading points. A stored point is never overwritten, unless it is a run's own summary."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.record_store import insert_records, select_records, update_records
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import Run
from thinkledger.schema.spellings import content_hash
from thinkledger.schema.vocabulary import NameKind, Proxy


@dataclass(frozen=True)
class Stored:
    ids: tuple[str, ...]
    """The id of each point given, whether it was new or not."""
    added: int
    notices: Sequence[Notice] = ()

    @property
    def unchanged(self) -> int:
        return len(self.ids) - self.added


def add_points(ledger: Ledger, points: Iterable[Point]) -> Stored:
    """Store the points that are new. One that was retracted or superseded is not new."""
    with ledger.transaction():
        stored = insert_points(ledger, (point.replace(id="") if point.id else point for point in points))
        if stored.added:
            refuse_mixed_proxies(ledger)
    return stored


def insert_points(ledger: Ledger, points: Iterable[Point]) -> Stored:
    """Store the new points without `add_points`' check for mixed proxies, so corrections can come first.

    A point that comes with an id keeps it, if it is free, and gets its own row even if another one given has
    the same content.
    """
    names = Names(ledger)
    fingerprints = {point.id: point.fingerprint() for point in every_point(ledger)}
    known = {fingerprint: identifier for identifier, fingerprint in fingerprints.items()}
    earlier = set(known)
    new, ids = [], []
    for given in points:
        point = renamed_point(given, names.register)
        fingerprint = point.fingerprint()
        if fingerprints.get(point.id) == fingerprint:
            identifier = point.id
        elif fingerprint in earlier or (fingerprint in known and not point.id):
            identifier = known[fingerprint]
        else:
            identifier = point.id or fingerprint
            # An export that was edited brings old ids with new content.
            while identifier in fingerprints:
                identifier = "p" + content_hash([identifier, fingerprint])[:12]
            fingerprints[identifier], known[fingerprint] = fingerprint, identifier
            new.append(point.replace(id=identifier))
        ids.append(identifier)
    insert_records(ledger, Point, new)
    return Stored(tuple(ids), len(new))


def replace_summary(ledger: Ledger, run: Run, points: Sequence[Point]) -> None:
    """Store a run's measured points, which were computed from it at `run.revision`."""
    with ledger.transaction():
        ledger.raw.execute("DELETE FROM points WHERE run_id = ?", [run.id])
        # An export may have brought these very points before their run came.
        ledger.raw.executemany(
            "UPDATE points SET run_id = :run WHERE id = :id AND run_id IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM corrections WHERE :id IN (point_id, replacement_id))",
            [{"run": run.id, "id": point.id} for point in points],
        )
        is_taken = "SELECT 1 FROM points WHERE id = ?"
        insert_records(
            ledger, Point, [one for one in points if not ledger.raw.execute(is_taken, [one.id]).fetchone()]
        )
        update_records(ledger, Run, {"id": run.id}, summarised_revision=run.revision)


def standing_ids(ledger: Ledger) -> set[str]:
    return {identifier for (identifier,) in ledger.raw.execute("SELECT id FROM current_points")}


def stored_points(ledger: Ledger) -> list[Point]:
    """The points that are not retracted or superseded, under today's names and with `series` filled in.

    A run's points lag behind its attempts while it runs or after a crash, so results are computed from
    `evidence.points.load_points`, which makes up for that.
    """
    with ledger.snapshot():
        names = Names(ledger)
        standing = standing_ids(ledger)
        points = [point for point in select_records(ledger, Point) if point.id in standing]
    distinct: dict[str, Point] = {}
    for point in points:
        renamed = renamed_point(point, names.resolve)
        # An alias added later can show two rows to be one fact.
        distinct.setdefault(point.id if renamed is point else renamed.fingerprint(), renamed)
    return list(distinct.values())


def every_point(ledger: Ledger, **equal: Any) -> list[Point]:
    """All points, retracted and superseded ones too, under today's names and in the order of storing."""
    names = Names(ledger)
    return [renamed_point(point, names.resolve) for point in select_records(ledger, Point, **equal)]


def renamed_point(point: Point, name_of: Callable[[NameKind, str], str]) -> Point:
    model, benchmark = name_of("model", point.model), name_of("benchmark", point.benchmark)
    if (model, benchmark) == (point.model, point.benchmark) and point.series:
        return point
    named_series = None if point.series_id == point.derived_series_id() else point.series
    renamed = point.replace(model=model, benchmark=benchmark, series=named_series)
    return renamed.replace(series=renamed.series_id)


def refuse_mixed_proxies(ledger: Ledger) -> None:
    """Raise if a series mixes proxies. Call it in the writing transaction, which the error then undoes."""
    proxies: dict[str, Proxy] = {}
    for point in stored_points(ledger):
        if point.proxy and (first := proxies.setdefault(point.series_id, point.proxy)) != point.proxy:
            raise ThinkledgerError(
                f"Series {point.series_id!r} would mix the proxies {first} and {point.proxy}."
                " Give each proxy a series of its own."
            )
