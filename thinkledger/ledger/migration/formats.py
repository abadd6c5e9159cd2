"""The ledger's format, one migration for each version.

The SQL of a released version is frozen: a change is a new file, a new migration and a new version.
"""

import json
import sqlite3
from importlib.resources import files

from sqlite_utils import Database, Migrations

from thinkledger.ledger.problem_store import ContentWriter

migrations = Migrations("thinkledger")


@migrations()
def format_1(db: Database) -> None:
    _run_scripts(db, "1-attempts.sql", "1-evidence.sql", "1-views.sql")
    db.execute("PRAGMA user_version = 1")


@migrations()
def format_2(db: Database) -> None:
    _run_scripts(db, "2-attempts.sql", "2-evidence.sql")
    db.execute("PRAGMA user_version = 2")


@migrations()
def format_3(db: Database) -> None:
    _run_scripts(db, "3-attempts.sql", "3-evidence.sql")
    problems = db.execute("SELECT key, messages FROM problems WHERE messages IS NOT NULL").fetchall()
    writer = ContentWriter(db.conn)
    for key, messages in problems:
        keys = [writer.message_key(message) for message in json.loads(messages)]
        db.execute("UPDATE problems SET message_keys = ? WHERE key = ?", [json.dumps(keys), key])
    db.execute("ALTER TABLE problems DROP COLUMN messages")
    db.execute("PRAGMA user_version = 3")


def migrate(connection: sqlite3.Connection, up_to: int | None = None) -> None:
    """Apply what is pending, inside the caller's transaction."""
    stop_before = None if up_to is None else f"format_{up_to + 1}"
    migrations.apply(Database(connection, execute_plugins=False), stop_before=stop_before)


def _run_scripts(db: Database, *names: str) -> None:
    # Statement by statement, because `executescript` would commit the transaction.
    for name in names:
        statement = ""
        for line in (
            (files("thinkledger.ledger") / "sql" / name).read_text(encoding="utf-8").splitlines(keepends=True)
        ):
            statement += line
            if sqlite3.complete_statement(statement):
                db.execute(statement)
                statement = ""
