"""`add`, `amend`, `retract`, `history` and `alias`."""

from collections.abc import Mapping, Sequence

from thinkledger.analysis.history import Event, ledger_history
from thinkledger.api.arguments import Cell, File, Name, Pairs, RunName, checked, listed
from thinkledger.curation.editing.aliases import Aliased, list_aliases, make_alias, remove_alias
from thinkledger.curation.editing.point_edits import (
    Added,
    Corrected,
    add_by_hand,
    amend_by_hand,
    retract_by_hand,
)
from thinkledger.curation.editing.run_edits import RetractedRun, retract_runs
from thinkledger.ledger.connection import open_ledger
from thinkledger.schema.catalog_records import Alias
from thinkledger.schema.errors import UsageError
from thinkledger.schema.rows import Rows
from thinkledger.schema.vocabulary import NameKind


@checked
def add(*, set: Pairs | None = None, db: File | None = None, **columns: Cell | None) -> Added:
    """Add one point, or describe a model, benchmark or source. `columns` are those such as `score`."""
    typed = _typed(columns, set)
    with open_ledger(db, create=True) as ledger:
        return add_by_hand(ledger, typed)


@checked
def amend(
    *point_ids: str, reason: str, set: Pairs | None = None, db: File | None = None, **columns: Cell | None
) -> Rows[Corrected]:
    """Supersede points by copies with other `columns`. An empty text clears a column."""
    typed = _typed(columns, set)
    with open_ledger(db) as ledger:
        return amend_by_hand(ledger, _at_least_one(point_ids), typed, reason=reason)


@checked
def retract(
    *point_ids: str, run: RunName = None, reason: Name = None, undo: bool = False, db: File | None = None
) -> Rows[Corrected] | Rows[RetractedRun]:
    """Take points, or a run, out of every result. They stay in the history."""
    if bool(point_ids) == (run is not None):
        raise UsageError("Give either the ID of one point or more, or --run with the name of a run.")
    if reason is None and not undo:
        raise UsageError("Say why with --reason; it is kept in the history.")
    reason = "Undone." if reason is None else reason
    with open_ledger(db) as ledger:
        if run is not None:
            return retract_runs(ledger, run, reason=reason, undo=undo)
        return retract_by_hand(ledger, point_ids, reason=reason, undo=undo)


@checked
def history(point_id: Name = None, *, run: RunName = None, db: File | None = None) -> Rows[Event]:
    """Corrections and withdrawals with their reasons: all, or those of one point or run."""
    if point_id is not None and run is not None:
        raise UsageError("Give the ID of a point or --run, not both.")
    with open_ledger(db) as ledger:
        return ledger_history(ledger, point_id, run)


@checked
def alias(
    spelling: Name = None,
    name: Name = None,
    *,
    kind: NameKind | None = None,
    remove: bool = False,
    db: File | None = None,
) -> Aliased | Rows[Alias]:
    """Make `spelling` another name of the model or benchmark `name`. With neither, list the aliases."""
    if (name is None) != (spelling is None or remove) or (remove and spelling is None):
        raise UsageError("Give SPELLING and NAME, or --remove SPELLING, or nothing to list the aliases.")
    with open_ledger(db, create=name is not None) as ledger:
        if spelling is None:
            return list_aliases(ledger, kind)
        if name is None:
            return remove_alias(ledger, spelling, kind=kind)
        return make_alias(ledger, spelling, name, kind=kind)


def _typed(columns: Mapping[str, Cell | None], others: Pairs | None) -> dict[str, str]:
    typed = {column: str(value) for column, value in columns.items() if value is not None}
    for spelling, text in listed(others):
        if (column := spelling.replace("-", "_")) in typed:
            raise UsageError(f"--set gives {column} a second time. Write it once, as in --set n_problems=30.")
        typed[column] = text
    return typed


def _at_least_one(point_ids: Sequence[str]) -> Sequence[str]:
    if not point_ids:
        raise UsageError("Give the ID of one point or more; `thinkledger points` lists them.")
    return point_ids
