"""Telling a ledger that two names are one model, or one benchmark."""

from dataclasses import dataclass
from typing import get_args

from thinkledger.curation.editing.typed_columns import explaining_invalid_values
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names, add_alias
from thinkledger.ledger.point_store import refuse_mixed_proxies
from thinkledger.ledger.record_store import select_records, update_records
from thinkledger.schema.catalog_records import Alias
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.rows import Rows
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import NameKind

_KINDS: tuple[NameKind, ...] = get_args(NameKind)


@dataclass(frozen=True)
class Aliased:
    kind: NameKind
    spelling: str
    name: str
    """What the spelling means now."""
    changed: bool
    warnings: tuple[Notice, ...] = ()


def list_aliases(ledger: Ledger, kind: NameKind | None = None) -> Rows[Alias]:
    """List the aliases, except spellings that differ from their name only in case and punctuation."""
    aliases = [
        alias
        for alias in select_records(ledger, Alias)
        if kind in (None, alias.kind) and name_key(alias.spelling) != name_key(alias.name)
    ]
    return Rows(sorted(aliases, key=lambda alias: (alias.kind, alias.name, alias.spelling)))


def make_alias(ledger: Ledger, spelling: str, name: str, *, kind: NameKind | None = None) -> Aliased:
    """Make `spelling` an alias of `name`. `kind` may be left out if the ledger knows either name."""
    with ledger.transaction(), explaining_invalid_values():
        names = Names(ledger)
        kinds = [one for one in _KINDS if names.knows(one, spelling) or names.knows(one, name)]
        if kind is None and len(kinds) != 1:
            cause = "both a model and a benchmark" if kinds else "no model or benchmark of this ledger"
            raise ThinkledgerError(
                f"{spelling!r} and {name!r} name {cause}. Pass --kind model or --kind benchmark."
            )
        kind, warnings = kind or kinds[0], []
        former = names.resolve(kind, spelling)
        if name_key(former) != name_key(spelling) and former != names.resolve(kind, name):
            raise ThinkledgerError(
                f"{spelling!r} already means {former!r}. Free it with `alias --remove`,"
                f" or make {former!r} the alias."
            )
        if names.knows(kind, spelling) and not names.knows(kind, name):
            warnings.append(
                Notice("renamed", f"No {kind} was named {name!r}, so {former!r} now has that name.")
            )
        changed = add_alias(ledger, kind, spelling, name)
        refuse_mixed_proxies(ledger)
        return Aliased(kind, spelling, Names(ledger).resolve(kind, spelling), changed, tuple(warnings))


def remove_alias(ledger: Ledger, spelling: str, *, kind: NameKind | None = None) -> Aliased:
    """Make a spelling a name of its own again. What was stored under it before the alias goes back to it."""
    with ledger.transaction():
        aliases = list_aliases(ledger, kind).rows
        matches = [alias for alias in aliases if name_key(alias.spelling) == name_key(spelling)]
        if not matches:
            raise unknown_name(
                "alias", spelling, (one.spelling for one in aliases), "`thinkledger alias` lists them."
            )
        if len(matches) > 1:
            raise ThinkledgerError(f"{spelling!r} is an alias of a model and of a benchmark. Pass --kind.")
        (alias,) = matches
        update_records(ledger, Alias, {"kind": alias.kind, "spelling": alias.spelling}, name=alias.spelling)
    message = (
        f"What was stored while the alias held stays with {alias.name!r}; `thinkledger amend` moves a point."
    )
    return Aliased(alias.kind, spelling, alias.spelling, True, (Notice("renamed", message),))
