"""Merging another ledger, for `ingest other.db`. Where the two disagree, this one wins, and the
user is told.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory

from thinkledger.curation.export.restore import store_records
from thinkledger.curation.merge.run_merge import MergedRuns, merge_runs
from thinkledger.evidence.measured_points import refresh_summaries
from thinkledger.evidence.rate_book import RateBook
from thinkledger.ledger.catalog_store import descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.foreign_files import copy_ledger, copy_paid_verdicts
from thinkledger.ledger.names import Names, add_alias, offer_aliases
from thinkledger.ledger.record_store import select_records
from thinkledger.readers.columns import Choices
from thinkledger.readers.input_files import InputFile
from thinkledger.schema.catalog_records import (
    Alias,
    Benchmark,
    LatencyProfile,
    Model,
    Price,
    PrintedFit,
    Source,
)
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.record import Record
from thinkledger.schema.spellings import name_key
from thinkledger.schema.wording import some_names

_DESCRIBED = (Source, Model, Benchmark)


def read_ledger(source: InputFile, choices: Choices) -> Ledger:
    """Open a checked copy of the ledger in `source`, to pass to `merge_ledger`."""
    if choices.values or choices.headings:
        raise ThinkledgerError(f"{source.name} is a ledger, which is merged as it is. Drop --set and --map.")
    if not source.gzipped:
        return copy_ledger(source.path, source.name)
    with TemporaryDirectory() as folder, source.open_bytes() as packed:
        with (file := Path(folder) / "ledger").open("wb") as unpacked:
            copyfileobj(packed, unpacked)
        return copy_ledger(file, source.name)


def merge_ledger(ledger: Ledger, other: Ledger, place: str) -> MergedRuns:
    """Store all that `other` holds, and close it. The counts are of attempts and records together."""
    with closing(other), ledger.transaction():
        said = list(_merge_aliases(ledger, other))
        rates_before = RateBook(ledger)
        merged = merge_runs(ledger, other)
        copy_paid_verdicts(ledger, other)
        kinds: tuple[type[Record], ...] = (*_DESCRIBED, Price, PrintedFit, LatencyProfile, Correction)
        records = [record for kind in kinds for record in select_records(other, kind)]
        # The points of runs are computed again from the attempts.
        records += select_records(other, Point, run_id=None)
        stored = store_records(ledger, records, place, overwrite=False)
        merged.added += stored.n_points_added + stored.n_others_added
        merged.unchanged += len(records) - stored.n_points_added - stored.n_others_added
        merged.notices += stored.notices
        try:
            # Inside the transaction: a run that gives no valid points would stop every later command.
            refresh_summaries(ledger)
        except ValueError as error:
            cause = " ".join(str(error).split())[:200]
            raise ThinkledgerError(
                f"{place}: a run in it cannot be scored ({cause}). Nothing was added."
            ) from error
        for message in (*said, *_other_descriptions(ledger, other), *_other_rates(rates_before, ledger)):
            merged.notices.append(Notice("merge-conflict", message))
    return merged


def _merge_aliases(ledger: Ledger, other: Ledger) -> Iterator[str]:
    known, aliases = Names(ledger), select_records(other, Alias)
    in_use = {(one.kind, name_key(one.spelling)) for one in select_records(ledger, Alias)}
    offer_aliases(ledger, aliases)
    for alias in (one for one in aliases if name_key(one.spelling) != name_key(one.name)):
        names = Names(ledger)
        ours, theirs = (names.resolve(alias.kind, name) for name in (alias.spelling, alias.name))
        if ours == theirs or (alias.kind, name_key(alias.spelling)) not in in_use:
            continue
        if name_key(known.resolve(alias.kind, alias.spelling)) == name_key(alias.spelling):
            add_alias(ledger, alias.kind, alias.spelling, alias.name)
            yield f"Your {alias.kind} {ours!r} now means {theirs!r}, as there. `alias --remove` parts them."
        else:
            yield f"The {alias.kind} {alias.spelling!r} means {alias.name!r} there, and stays {ours!r} here."


def _other_descriptions(ledger: Ledger, other: Ledger) -> Iterator[str]:
    names = Names(ledger)
    for kind in _DESCRIBED:
        own, differing = descriptions(ledger, kind), []  # type: ignore[type-var]
        for key, record in descriptions(other, kind).items():  # type: ignore[type-var]
            name = key if kind is Source else names.resolve("model" if kind is Model else "benchmark", key)
            given = record.model_dump(exclude_none=True, exclude={"name"})
            if columns := [one for one in given if name in own and getattr(own[name], one) != given[one]]:
                differing.append(f"{name} ({', '.join(columns)})")
        if differing:
            subject = f"{kind.__name__.lower()} {some_names(differing)}"
            yield f"It describes the {subject} differently. Yours holds."


def _other_rates(before: RateBook, ledger: Ledger) -> Iterator[str]:
    """A message for each kind of rate that the merge has changed. A model's latest price and latency profile
    are the ones in use, whichever ledger they came from.
    """
    now = _rates_in_use(RateBook(ledger))
    for what, own in _rates_in_use(before).items():
        if changed := [model for model in own if now[what].get(model, own[model]) != own[model]]:
            yield f"Its {what} of {some_names(changed)} is no older than yours, and is now the one in use."


def _rates_in_use(book: RateBook) -> dict[str, Mapping[str, Record]]:
    return {"price": book.prices, "latency profile": {profile.model: profile for profile in book.profiles}}
