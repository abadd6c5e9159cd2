"""Reading a full export back. Its values are exact, so nothing in it is interpreted or defaulted."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from thinkledger.curation.export.point_tables import FULL_COLUMNS
from thinkledger.curation.export.record_lines import RECORD_TYPES, TYPE_KEY
from thinkledger.curation.merge.point_merge import merge_points
from thinkledger.ledger.catalog_store import add_observations, describe
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.migration.old_literature import upgrade_literature
from thinkledger.ledger.names import offer_aliases
from thinkledger.ledger.point_store import Stored, refuse_mixed_proxies
from thinkledger.ledger.record_store import R
from thinkledger.readers.cell_values import unguarded
from thinkledger.schema.catalog_records import (
    Alias,
    Benchmark,
    LatencyProfile,
    Model,
    Price,
    PrintedFit,
    Source,
)
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.record import Record

_ID = re.compile("p[0-9a-f]{12}")
_MOST_FAULTS_SHOWN = 10


def is_export(header: Sequence[str]) -> bool:
    """Whether a header is that of a full export, from this release or an earlier one.

    Each release adds its columns at the end, and `source_row` was the last column of the first.
    """
    return TYPE_KEY in header or ("source_row" in header and tuple(header) == FULL_COLUMNS[: len(header)])


def is_intact(rows: Iterable[tuple[int, Mapping[str, object]]]) -> bool:
    """Whether all the rows validate. They do not if a spreadsheet has rewritten their dates or numbers."""
    try:
        _validated(rows, "")
    except ThinkledgerError:
        return False
    return True


@dataclass(frozen=True)
class Restored:
    n_points_added: int
    n_others_added: int
    notices: Sequence[Notice]


def restore(ledger: Ledger, rows: Iterable[tuple[int, Mapping[str, object]]], place: str) -> Stored:
    """Store an export's records, given by line number.

    The counts are of its points, corrected ones included, or of its other records if it has no point.
    """
    records = _validated(rows, place)
    stored = store_records(ledger, records, place, overwrite=True)
    # An export does not say which release wrote it, so its bundled points may need upgrading.
    upgrade_literature(ledger)
    if n_points := sum(isinstance(record, Point) for record in records):
        return Stored(("",) * n_points, stored.n_points_added, stored.notices)
    return Stored(("",) * len(records), stored.n_others_added, stored.notices)


def store_records(ledger: Ledger, records: Sequence[Record], place: str, *, overwrite: bool) -> Restored:
    """Store the records. With `overwrite`, their descriptions of sources, models and benchmarks
    replace ours.
    """

    def of(kind: type[R]) -> list[R]:
        return [record for record in records if isinstance(record, kind)]

    with ledger.transaction():
        news = offer_aliases(ledger, of(Alias))
        news += describe(ledger, Source, of(Source), overwrite=overwrite)
        news += describe(ledger, Model, of(Model), overwrite=overwrite)
        news += describe(ledger, Benchmark, of(Benchmark), overwrite=overwrite)
        news += add_observations(ledger, Price, of(Price))
        news += add_observations(ledger, PrintedFit, of(PrintedFit))
        news += add_observations(ledger, LatencyProfile, of(LatencyProfile))
        n_points, n_corrections, notices = merge_points(ledger, of(Point), of(Correction), place)
        refuse_mixed_proxies(ledger)
    return Restored(n_points, news + n_corrections, notices)


def _validated(rows: Iterable[tuple[int, Mapping[str, object]]], place: str) -> list[Record]:
    records, faults = [], []
    for line, cells in rows:
        try:
            records.append(_record(cells))
        except ValidationError as error:
            for fault in error.errors():
                column = f", column {fault['loc'][0]}" if fault["loc"] else ""
                faults.append(f"{place}, line {line}{column}: {fault['msg']}.")
        except ThinkledgerError as error:
            faults.append(f"{place}, line {line}: {error}")
    if faults:
        more = len(faults) - _MOST_FAULTS_SHOWN
        ending = (
            f"And {more:,} more. " if more > 0 else ""
        ) + "Nothing was stored. Mend the file, or export again."
        raise ThinkledgerError("\n".join([*faults[:_MOST_FAULTS_SHOWN], ending]))
    return records


def _record(cells: Mapping[str, object]) -> Record:
    fields: dict[str, Any] = {name: value for name, value in cells.items() if value is not None}
    if TYPE_KEY in fields:
        name = str(fields.pop(TYPE_KEY))
        if name not in RECORD_TYPES:
            raise unknown_name("type of record", name, RECORD_TYPES)
        kind = RECORD_TYPES[name]
    else:
        kind = Point
        fields = {name: unguarded(str(value)) for name, value in fields.items() if value != ""}
    if kind is Point:
        fields |= {"run_id": None, "id": fields["id"] if _ID.fullmatch(str(fields.get("id"))) else ""}
    if kind is PrintedFit and isinstance(fields.get("params"), dict):
        fields["params"] = json.dumps(fields["params"])
    return kind(**fields)
