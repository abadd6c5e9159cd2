"""Storing and finding sources, models, benchmarks, prices and latency profiles."""

from collections.abc import Iterable
from typing import TypeVar

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.record_store import insert_records, select_records, update_records
from thinkledger.schema.catalog_records import Benchmark, LatencyProfile, Model, Price, PrintedFit, Source
from thinkledger.schema.vocabulary import NameKind

Described = TypeVar("Described", Source, Model, Benchmark)
Observed = TypeVar("Observed", Price, LatencyProfile, PrintedFit)


def describe(
    ledger: Ledger, kind: type[Described], records: Iterable[Described], *, overwrite: bool = True
) -> int:
    """Store what `records` say of a source, model or benchmark, and return how many changed the ledger.

    An empty field never replaces a stored value. Without `overwrite`, no field does.
    """
    key = "id" if kind is Source else "name"
    changed = 0
    with ledger.transaction():
        names = Names(ledger)
        for record in records:
            if not isinstance(record, Source):
                record = record.replace(name=names.register(_name_kind(kind), record.name))
            where = {key: getattr(record, key)}
            stored = select_records(ledger, kind, **where)
            news = record.model_dump(exclude_none=True)
            if stored and not overwrite:
                news |= stored[0].model_dump(exclude_none=True)
            if not stored:
                insert_records(ledger, kind, [record])
            elif stored[0].replace(**news) != stored[0]:
                update_records(ledger, kind, where, **news)
            else:
                continue
            changed += 1
    return changed


def descriptions(ledger: Ledger, kind: type[Described]) -> dict[str, Described]:
    """Sources by id, or models or benchmarks by name, with what their aliases' rows add."""
    names = Names(ledger)
    found: dict[str, Described] = {}
    for record in select_records(ledger, kind):
        if isinstance(record, Source):
            found[record.id] = record
        else:
            name = names.resolve(_name_kind(kind), record.name)
            found[name] = found.get(name, record).replace(
                **record.model_dump(exclude_none=True) | {"name": name}
            )
    return found


def add_observations(ledger: Ledger, kind: type[Observed], records: Iterable[Observed]) -> int:
    """Append prices, latency profiles or printed fits; return how many were new."""
    with ledger.transaction():
        names = Names(ledger)
        known = {record.model_dump_json() for record in observations(ledger, kind)}
        new = []
        for record in records:
            if not isinstance(record, PrintedFit):
                record = record.replace(model=names.register("model", record.model))
            if record.model_dump_json() not in known:
                known.add(record.model_dump_json())
                new.append(record)
        insert_records(ledger, kind, new)
    return len(new)


def observations(ledger: Ledger, kind: type[Observed]) -> list[Observed]:
    """The prices, latency profiles or printed fits, in the order in which they were stored."""
    names = Names(ledger)
    return [
        record
        if isinstance(record, PrintedFit)
        else record.replace(model=names.resolve("model", record.model))
        for record in select_records(ledger, kind)
    ]


def _name_kind(kind: type[object]) -> NameKind:
    return "model" if kind is Model else "benchmark"
