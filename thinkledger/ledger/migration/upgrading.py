"""From an older format to today's: a copy of the file, then the tables, then what they hold."""

import logging
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from thinkledger.ledger.connection import APPLICATION_ID, FORMAT_VERSION, Ledger
from thinkledger.ledger.migration.formats import migrate
from thinkledger.ledger.migration.old_literature import upgrade_literature
from thinkledger.ledger.migration.old_sweeps import upgrade_sweeps
from thinkledger.ledger.run_store import mark_changed


def upgrade_file(ledger: Ledger) -> None:
    """Upgrade the ledger's own file, all or nothing, keep a copy of it as it was, and say so."""
    copy = None
    try:
        with ledger.transaction():
            # Read under the lock: another process may have upgraded it meanwhile.
            if 0 < (version := _version(ledger)) < FORMAT_VERSION:
                # A file that cannot be written fails here, before it is copied.
                ledger.raw.execute(f"PRAGMA user_version = {version}")
                copy = _free_name(ledger.path, version)
                _copy(ledger.path, copy)
            had_secrets, n_amended = upgrade(ledger)
    except BaseException:
        if copy:
            copy.unlink(missing_ok=True)
        raise
    if not copy:
        return
    message = (
        f"{ledger.path} was migrated from format {version} to format {FORMAT_VERSION}, which older versions"
        f" of thinkledger cannot read. A copy of the old file is at {copy}."
    )
    if had_secrets:
        message += (
            " Headers and parts of addresses that may be secrets were removed, and are still in the copy."
        )
    if n_amended:
        message += (
            f" {n_amended:,} bundled points were corrected, as `thinkledger history` shows, and"
            " `thinkledger ingest` adds the new ones."
        )
    logging.getLogger("thinkledger").warning(message)
    if had_secrets:
        # Earlier versions of a row can linger in the file's free space.
        ledger.raw.execute("VACUUM")


def upgrade(ledger: Ledger) -> tuple[bool, int]:
    """Returns whether secrets were removed, and how many bundled points were amended."""
    with ledger.transaction():
        version = _version(ledger)
        ledger.raw.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        migrate(ledger.raw)
        if 0 < version < 3:
            _renew_points(ledger)
            return upgrade_sweeps(ledger), upgrade_literature(ledger)
    return False, 0


def _renew_points(ledger: Ledger) -> None:
    """Have a run's points made again where today's rules give other figures.

    An older format scored a shorter, uncapped attempt in place of a capped one, and one blank count left the
    mean unknown.
    """
    rows = ledger.raw.execute(
        "SELECT DISTINCT run_id FROM attempts AS uncapped JOIN attempts AS capped USING (problem_key, sample)"
        " JOIN problems ON key = problem_key WHERE coalesce(uncapped.budget, uncapped.budget_label) IS NULL"
        " AND uncapped.tokens <= capped.budget"
        " AND (uncapped.verdict_key, uncapped.tokens) IS NOT (capped.verdict_key, capped.tokens)"
        " UNION SELECT run_id FROM attempts JOIN problems ON key = problem_key GROUP BY run_id"
        " HAVING count(tokens) NOT IN (0, count(*)) OR count(prompt_tokens) NOT IN (0, count(*))"
    )
    mark_changed(ledger, [run_id for (run_id,) in rows])


def _version(ledger: Ledger) -> int:
    return int(ledger.raw.execute("PRAGMA user_version").fetchone()[0])


def _free_name(file: Path, version: int) -> Path:
    endings = (f".format-{version}" if number == 1 else f".format-{version}-{number}" for number in count(1))
    return next(
        copy for ending in endings if not (copy := file.with_name(f"{file.name}{ending}.bak")).exists()
    )


def _copy(file: Path, copy: Path) -> None:
    # Through SQLite, because closing any other handle on the file would give up this process's lock on it.
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        shutil.copymode(file, copy)
        source.backup(target)
