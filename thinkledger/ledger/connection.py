"""Opening a ledger, and transactions on it.

The file keeps SQLite's rollback journal, not WAL: a ledger is then one file that can be mailed, read
from a read-only folder, or kept on a cluster's network disk.
"""

import gzip
import logging
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.pool import StaticPool
from sqlmodel import Session

from thinkledger.schema.errors import ThinkledgerError

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"thnk")
SQLITE_HEADER = b"SQLite format 3\0"
BUSY_TIMEOUT_SECONDS = 300
OLDEST_SQLITE = (3, 37)

_TURN_SECONDS = 1.5
_log = logging.getLogger("thinkledger")
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and run the command again",
    sqlite3.SQLITE_IOERR: "the disk refused a read or write. Check its free space and run the command again",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only. Allow writing, or pass --db with a copy",
    sqlite3.SQLITE_BUSY: "another program keeps it locked. Close that one and run the command again",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check that its folder exists and that you may use it",
    sqlite3.SQLITE_NOTADB: "it is not a thinkledger ledger. Pass --db with another file",
    sqlite3.SQLITE_CORRUPT: "the file is damaged. Restore a copy, or try the sqlite3 program's .recover",
}


class Ledger:
    """An open ledger, for one thread at a time. `session` and `raw` are the same connection."""

    def __init__(self, path: Path, raw: sqlite3.Connection) -> None:
        self.path = path
        self.raw = raw
        engine = sqlalchemy.create_engine(
            "sqlite://", creator=lambda: raw, poolclass=StaticPool, isolation_level="AUTOCOMMIT"
        )
        # SQLAlchemy would answer Ctrl-C by closing the connection, before the work at hand is stored.
        sqlalchemy.event.listen(engine, "handle_error", lambda error: setattr(error, "is_disconnect", False))
        self.session = Session(engine)
        # Connecting rolls back, so it must not wait for the first query, which may be inside a transaction.
        self.session.connection()
        self.run_cache: dict[int, Any] = {}
        """The attempts of runs that have been read, by run id. Only `evidence.run_loading` uses it."""

    @contextmanager
    def transaction(self, *, keep: bool = True, patient: bool = False) -> Iterator[None]:
        """A transaction; a nested one joins the outer. `keep=False` rolls it back, for a dry run.

        With `patient`, it waits for a locked ledger however long that takes, as is right for paid replies.
        """
        if self.raw.in_transaction:
            yield
            return
        # Another writer can block BEGIN, and a reader can block COMMIT.
        self._execute_when_free("BEGIN IMMEDIATE", patient)
        try:
            yield
            if keep:
                self._execute_when_free("COMMIT", patient)
        finally:
            self.raw.rollback()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """A block whose reads see one state of the file. Writers wait meanwhile, so compute outside it."""
        if self.raw.in_transaction:
            yield
            return
        self.raw.execute("BEGIN")
        try:
            yield
            self.raw.execute("COMMIT")
        finally:
            self.raw.rollback()

    @contextmanager
    def savepoint(self) -> Iterator[Callable[[], object]]:
        """Inside a transaction: yields a function that undoes what the block has written so far."""
        self.raw.execute("SAVEPOINT trial")
        yield lambda: self.raw.execute("ROLLBACK TO trial")
        self.raw.execute("RELEASE trial")

    def close(self) -> None:
        self.session.close()
        self.raw.close()

    def _execute_when_free(self, statement: str, patient: bool) -> None:
        """Execute a statement once the file is unlocked. It retries, as Ctrl-C cannot end SQLite's wait."""
        deadline = math.inf if patient else time.monotonic() + BUSY_TIMEOUT_SECONDS
        self.raw.execute(f"PRAGMA busy_timeout = {min(_TURN_SECONDS, BUSY_TIMEOUT_SECONDS) * 1000:.0f}")
        try:
            for turn in count():
                try:
                    self.raw.execute(statement)
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                if turn == 0:
                    _log.warning(f"Waiting to write to {self.path}, which another program may have locked.")
        finally:
            self.raw.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_SECONDS * 1000:.0f}")


def ledger_path(path: str | os.PathLike[str] | None = None) -> Path:
    return Path(path or os.environ.get("THINKLEDGER_DB") or "thinkledger.db").expanduser()


def is_database(file: Path) -> bool:
    """Whether it is a SQLite file, as every ledger is, or one that was gzipped."""
    if not file.is_file():
        return False
    for opener in (open, gzip.open):
        with suppress(gzip.BadGzipFile, EOFError, zlib.error), opener(file, "rb") as stream:
            if stream.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                return True
    return False


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def open_ledger(path: str | os.PathLike[str] | None = None, *, create: bool = False) -> Iterator[Ledger]:
    """Open `path`, else THINKLEDGER_DB, else ./thinkledger.db, migrating an older format.

    A ledger that this call creates is removed again if nothing was stored in it.
    """
    file = ledger_path(path)
    is_new = not file.exists()
    if is_new and not create:
        raise _no_ledger(file)
    try:
        with closing(_connect(file, create)) as raw, closing(_current(file, raw, create)) as ledger:
            try:
                yield ledger
            finally:
                if is_new:
                    _remove_if_empty(ledger)
    except (sqlite3.Error, sqlalchemy.exc.DBAPIError) as error:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        if code not in _CAUSES:
            raise
        raise ThinkledgerError(f"{file}: {_CAUSES[code]}.") from error


def _no_ledger(file: Path) -> ThinkledgerError:
    return ThinkledgerError(
        f"{file}: there is no ledger here. Start one with `thinkledger ingest`, or pass --db with yours."
    )


def _connect(file: Path, create: bool) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise ThinkledgerError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a ledger needs 3.37."
            " Use a newer build of Python."
        )
    # Readers open for writing too: that lets them roll back what a killed writer left half done.
    address = f"{file.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
    return sqlite3.connect(
        address, uri=True, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
    )


def _current(file: Path, raw: sqlite3.Connection, create: bool) -> Ledger:
    """The ledger in today's format. An older one that cannot be written is read from a temporary copy."""
    version = _format_of(file, raw, create)
    ledger = Ledger(file, raw)
    if version < FORMAT_VERSION:
        # Imported here because sqlite-utils loads pandas, which most commands never need.
        from thinkledger.ledger.migration.upgrading import upgrade, upgrade_file

        try:
            upgrade_file(ledger)
        except sqlite3.OperationalError as error:
            is_read_only = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
            if not (version and is_read_only):
                raise
            copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            raw.backup(copy)
            ledger.session.close()
            ledger = Ledger(file, copy)
            upgrade(ledger)
            copy.execute("PRAGMA query_only = ON")
    ledger.raw.execute("PRAGMA foreign_keys = ON")
    return ledger


def _format_of(file: Path, raw: sqlite3.Connection, create: bool) -> int:
    owner, version, n_objects = raw.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (owner or version or n_objects):
        # SQLite reads a file of one byte as an empty database, and would overwrite it.
        if file.stat().st_size == 1:
            raise ThinkledgerError(f"{file}: {_CAUSES[sqlite3.SQLITE_NOTADB]}.")
        if not create:
            raise _no_ledger(file)
    elif owner != APPLICATION_ID:
        raise ThinkledgerError(f"{file}: {_CAUSES[sqlite3.SQLITE_NOTADB]}.")
    elif version > FORMAT_VERSION:
        raise ThinkledgerError(
            f"{file}: this ledger has format {version}, and this thinkledger reads up to {FORMAT_VERSION}."
            " Upgrade thinkledger."
        )
    return int(version)


def _remove_if_empty(ledger: Ledger) -> None:
    # Nobody can lose a write by this: SQLite refuses to write to a file that has been unlinked.
    try:
        with ledger.transaction(keep=False):
            tables = ledger.raw.execute(
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != '_sqlite_migrations'"
            ).fetchall()
            if not any(ledger.raw.execute(f'SELECT 1 FROM "{name}"').fetchone() for (name,) in tables):
                ledger.path.unlink()
    except (OSError, sqlite3.Error):
        pass  # An empty ledger is harmless, and must not hide the error that left it empty.


def check_writable(ledger: Ledger) -> None:
    """Raise now if a later write would fail, without changing anything."""
    with ledger.transaction(keep=False):
        ledger.raw.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
