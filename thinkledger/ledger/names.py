"""One name for each model and benchmark, whichever way a file or a flag spells it."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.record_store import insert_records, update_records
from thinkledger.schema.catalog_records import Alias
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import NameKind

_COMMON_BENCHMARKS = {
    "AIME 2024": ("AIME24",),
    "AIME 2025": ("AIME25",),
    "GSM8K": (),
    "MATH500": (),
    "GPQA Diamond": ("GPQA D",),
    "MMLU STEM": (),
    "ACPBench": (),
}
# Every point that is read has its two names resolved, and few names differ.
_cached_key = lru_cache(maxsize=4096)(name_key)
_BUILT_IN: dict[tuple[NameKind, str], str] = {
    ("benchmark", name_key(spelling)): name
    for name, others in _COMMON_BENCHMARKS.items()
    for spelling in (name, *others)
}


@lru_cache(maxsize=2)
def _parsed(rows: str) -> dict[tuple[NameKind, str], str]:
    return {(kind, _cached_key(spelling)): name for kind, spelling, name in json.loads(rows)}


class Names:
    """The aliases of a ledger at one moment. The first spelling stored becomes the name."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # Read as one JSON text, so that parsing it can be cached: every read of a run resolves its names.
        (rows,) = ledger.raw.execute(
            "SELECT json_group_array(json_array(kind, spelling, name))"
            " FROM (SELECT * FROM aliases ORDER BY rowid)"
        ).fetchone()
        stored = _parsed(rows)
        self._built_in = {key for key in _BUILT_IN if key not in stored}
        self._names = _BUILT_IN | stored

    def resolve(self, kind: NameKind, spelling: str) -> str:
        name = self._names.get((kind, _cached_key(spelling)), spelling)
        # A built-in spelling leads to a name that the user may have made an alias in turn.
        return self._names.get((kind, _cached_key(name)), name)

    def knows(self, kind: NameKind, spelling: str) -> bool:
        return (kind, name_key(spelling)) in self._names

    def register(self, kind: NameKind, spelling: str) -> str:
        """Resolve a spelling that is about to be stored, and remember it if it is new."""
        key = name_key(spelling)
        if (kind, key) not in self._names:
            insert_records(self._ledger, Alias, [Alias(kind=kind, spelling=spelling, name=spelling)])
            self._names[kind, key] = spelling
        return self.resolve(kind, spelling)

    def offer(self, alias: Alias) -> bool:
        """Store an alias unless its spelling has a stored meaning already."""
        name, key = self.register(alias.kind, alias.name), (alias.kind, name_key(alias.spelling))
        if key in self._names and key not in self._built_in:
            return False
        insert_records(self._ledger, Alias, [alias.replace(name=name)])
        self._names[key] = name
        self._built_in.discard(key)
        return True

    def match(self, kind: NameKind, spelling: str, known: Iterable[str]) -> str:
        """The one of `known` that a user means; a model may lack its publisher and its `-Instruct`."""
        candidates = set(known)
        name = self.resolve(kind, spelling)
        if name in candidates:
            return name
        for shorten in (_without_publisher, _without_tuning):
            short = [full for full in candidates if name_key(shorten(full)) == name_key(spelling)]
            if len(short) == 1:
                return short[0]
        raise unknown_name(kind, spelling, candidates)


def add_alias(ledger: Ledger, kind: NameKind, spelling: str, name: str) -> bool:
    """Make `spelling` and its existing aliases mean `name`. Returns False if they did already."""
    if not spelling.strip() or not name.strip():
        raise ThinkledgerError("An alias needs two names, and one of these is empty.")
    with ledger.transaction():
        names = Names(ledger)
        target = names.register(kind, name)
        former = names.register(kind, spelling)
        if former == target:
            return False
        names.offer(Alias(kind=kind, spelling=former, name=former))
        update_records(ledger, Alias, {"kind": kind, "name": former}, name=target)
    return True


def offer_aliases(ledger: Ledger, aliases: Iterable[Alias]) -> int:
    """Store the aliases whose spelling is new to the ledger, and count them. No name in use changes."""
    with ledger.transaction():
        names = Names(ledger)
        return sum(map(names.offer, aliases))


def _without_publisher(name: str) -> str:
    return name.rpartition("/")[2]


def _without_tuning(name: str) -> str:
    return re.sub(r"(-\d+k)?-(instruct|it)(-\d{4})?$", "", _without_publisher(name), flags=re.IGNORECASE)
