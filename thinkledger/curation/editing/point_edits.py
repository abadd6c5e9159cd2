"""Adding, amending and retracting points by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from thinkledger.curation.editing.typed_columns import (
    POINT_COLUMNS,
    explaining_invalid_values,
    read_changes,
    read_point,
    refuse_unknown_columns,
)
from thinkledger.ledger.catalog_store import describe
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.corrections import amend_point, find_point, restore_point, retract_point
from thinkledger.ledger.point_store import add_points, standing_ids
from thinkledger.readers.cell_values import plain_text
from thinkledger.schema.catalog_records import Benchmark, Model, Source
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.rows import Rows

# The column that names a thing → its record, that record's key, and the columns that describe it.
_DESCRIBED: dict[str, tuple[Any, str, tuple[str, ...]]] = {
    "model": (
        Model,
        "name",
        ("family", "type", "parameters_billion", "active_parameters_billion", "release_date"),
    ),
    "benchmark": (Benchmark, "name", ("contamination",)),
    "source_id": (Source, "id", ("title", "url", "credit", "authors", "year")),
}


@dataclass(frozen=True)
class Added:
    id: str | None
    added: int
    unchanged: int
    point: Point | None
    described: tuple[str, ...]
    """The names of the model, benchmark and source whose descriptions were given."""
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Corrected:
    action: Literal["amended", "retracted", "restored"]
    id: str
    """The point's id. After an amendment, it is the id of the new point."""
    former_id: str
    point: Point


def add_by_hand(ledger: Ledger, typed: Mapping[str, str]) -> Added:
    """Store a point, given as text by column, and what is said of its model, benchmark and source."""
    describing = {subject: columns for subject, (_, _, columns) in _DESCRIBED.items()}
    if "score" not in typed:
        describing["benchmark"] += ("n_problems",)
    descriptive = {column for columns in describing.values() for column in columns}
    refuse_unknown_columns(typed, {*POINT_COLUMNS, *descriptive})
    of_point = {column: text for column, text in typed.items() if column not in descriptive}
    with ledger.transaction():
        described = tuple(
            _describe(ledger, subject, typed.get(subject, "").strip(), said)
            for subject, columns in describing.items()
            if (said := {column: typed[column] for column in columns if column in typed})
        )
        if described and of_point.keys() <= _DESCRIBED.keys():
            return Added(None, 0, 0, None, described)
        point, warnings = read_point(of_point)
        stored = add_points(ledger, [point])
        (point_id,) = stored.ids
        if point_id not in standing_ids(ledger):
            message = f"This point was corrected, and stays so. `thinkledger history {point_id}` shows why."
            warnings.append(Notice("merge-conflict", message))
        return Added(
            point_id, stored.added, stored.unchanged, find_point(ledger, point_id), described, tuple(warnings)
        )


def amend_by_hand(
    ledger: Ledger, point_ids: Sequence[str], typed: Mapping[str, str], *, reason: str
) -> Rows[Corrected]:
    """Amend the points in one transaction: if one fails, none is changed."""
    if not typed:
        raise ThinkledgerError("There is nothing to change. Give a new value, as in --score 57.")
    rows, warnings = [], []
    with ledger.transaction(), explaining_invalid_values():
        for point in _find_points(ledger, point_ids):
            changes, notices = read_changes(typed, point)
            replacement = find_point(ledger, amend_point(ledger, point, changes, reason))
            rows.append(Corrected("amended", replacement.id, point.id, replacement))
            warnings += notices
    if "disputed" not in typed and any(row.point.disputed for row in rows):
        warnings.append(
            Notice("disputed", "A point is still marked as disputed. --set disputed= clears that.")
        )
    return Rows(rows, list(dict.fromkeys(warnings)))


def retract_by_hand(
    ledger: Ledger, point_ids: Sequence[str], *, reason: str, undo: bool = False
) -> Rows[Corrected]:
    """Retract the points or, with `undo`, restore them. If one fails, none is changed."""
    with ledger.transaction(), explaining_invalid_values():
        points = _find_points(ledger, point_ids)
        for point in points:
            (restore_point if undo else retract_point)(ledger, point, reason)
    return Rows(
        [Corrected("restored" if undo else "retracted", point.id, point.id, point) for point in points]
    )


def _find_points(ledger: Ledger, point_ids: Sequence[str]) -> list[Point]:
    found = (find_point(ledger, typed) for typed in point_ids)
    return list({point.id: point for point in found}.values())


def _describe(ledger: Ledger, subject: str, name: str, said: Mapping[str, str]) -> str:
    if not name:
        raise ThinkledgerError(f"{', '.join(said)}: say of what, with --{subject.replace('_', '-')}.")
    kind, key, _ = _DESCRIBED[subject]
    with explaining_invalid_values():
        describe(
            ledger, kind, [kind(**{column: plain_text(text) for column, text in {key: name, **said}.items()})]
        )
    return name
