"""Reading somebody else's ledger, which is never written to and whose own SQL is never run.

Its rows are copied into a temporary ledger of our making, so our types, checks and keys hold for them.
"""

import json
import sqlite3
from collections import deque
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, NonNegativeInt, StrictInt, TypeAdapter
from sqlalchemy.exc import DBAPIError

from thinkledger.ledger.attempt_store import MEASURES
from thinkledger.ledger.connection import APPLICATION_ID, BUSY_TIMEOUT_SECONDS, FORMAT_VERSION, Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.record_store import select_records
from thinkledger.ledger.run_store import every_run
from thinkledger.ledger.table_models import TABLES
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Call, Problem
from thinkledger.schema.vocabulary import LARGEST_STORED, NATURAL

_JSON_COLUMNS: dict[tuple[str, str], TypeAdapter[Any]] = {
    ("traces", "splices"): TypeAdapter(list[tuple[NonNegativeInt, NonNegativeInt]]),
    ("attempts", "tool_calls"): TypeAdapter(list[dict[str, Any]]),
}
_CALLS = TypeAdapter(list[Call])
_PROBLEM = TypeAdapter(Problem)
_SIGNED = ("reward", "confidence")
_UNSIGNED = [name for name in MEASURES if name not in (*_SIGNED, "tier", "host", "model_version")]
_FAULTS = {
    "attempts": " OR ".join(
        [f"{name} NOT BETWEEN 0 AND {LARGEST_STORED}" for name in (*_UNSIGNED, "sample", "trace_chars")]
        + [f"{name} NOT BETWEEN -1e308 AND 1e308" for name in _SIGNED]
        + [f"budget > {LARGEST_STORED} OR budget_label = '{NATURAL}'", "(tail IS NULL AND trace_chars)"]
    ),
    "runs": "superseded_by = id",
    "traces": "length(token_ids) % 4 OR length(logprobs) % 4",
    "problems": "(n_samples IS NULL) != (n_correct IS NULL) OR n_samples < 1",
}


class _RunDetails(BaseModel):
    """The types that commands assume in a run's settings and environment."""

    budget: StrictInt | str | None = None
    thinking_markers: tuple[str, str] | None = None
    files: list[str] = []
    model_versions: dict[str, int] = {}
    concurrency: list[StrictInt | None] = []
    opened: dict[str, Any] = {}


def copy_ledger(file: Path, name: str) -> Ledger:
    """A checked copy in today's format, which is gone once it is closed. `name` is for messages."""
    raw = sqlite3.connect("", uri=True, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
    copy = Ledger(file, raw)
    try:
        _fill(copy, file, name)
        _check(copy)
    except (
        sqlite3.Error,
        DBAPIError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
    ) as error:
        copy.close()
        cause = " ".join(str(error).split())[:200]
        raise ThinkledgerError(
            f"{name}: this ledger cannot be read ({cause}). Nothing was added. Ask for a new copy, made"
            " while nothing writes to it."
        ) from error
    return copy


def copy_paid_verdicts(ledger: Ledger, other: Ledger) -> None:
    rows = other.raw.execute("SELECT hash, reply FROM paid_verdicts")
    ledger.raw.executemany("INSERT OR IGNORE INTO paid_verdicts (hash, reply) VALUES (?, ?)", rows)


def _fill(copy: Ledger, file: Path, name: str) -> None:
    # Imported here because sqlite-utils loads pandas, which most commands never need.
    from thinkledger.ledger.migration.formats import migrate
    from thinkledger.ledger.migration.upgrading import upgrade

    raw = copy.raw
    raw.execute("PRAGMA trusted_schema = OFF")
    raw.execute("PRAGMA cell_size_check = ON")
    attach = ("ATTACH ? AS other", [f"{file.resolve().as_uri()}?mode=ro"])
    raw.execute(*attach)
    (owner,), (version,) = (
        raw.execute(f"PRAGMA other.{key}").fetchone() for key in ("application_id", "user_version")
    )
    if owner != APPLICATION_ID or version < 1:
        raise ThinkledgerError(
            f"{name} is a SQLite file, but no ledger. Save its table as CSV, and ingest that."
        )
    if version > FORMAT_VERSION:
        raise ThinkledgerError(
            f"{name}: this ledger has format {version}, and this thinkledger reads up to {FORMAT_VERSION}."
            " Upgrade thinkledger."
        )
    # The migrations name their tables without a schema, so they must not see the other file's.
    raw.execute("DETACH other")
    migrate(raw, up_to=version)
    raw.execute(*attach)
    raw.execute("BEGIN")
    stored = _tables(raw, "other")
    for table, columns in _tables(raw, "main").items():
        if not set(columns) <= set(stored.get(table, ())):
            raise ValueError(f"its table {table} is missing or was altered")
        listed = ", ".join(columns)
        raw.execute(f"INSERT INTO main.{table} ({listed}) SELECT {listed} FROM other.{table} ORDER BY rowid")
    raw.execute("COMMIT")
    raw.execute("DETACH other")
    upgrade(copy)


def _tables(raw: sqlite3.Connection, schema: str) -> dict[str, list[str]]:
    """Plain tables with their stored columns: no view, virtual table or computed column."""
    names = raw.execute(
        f"SELECT name FROM {schema}.sqlite_schema WHERE type = 'table' AND rootpage > 0"
        " AND name != '_sqlite_migrations'"
    ).fetchall()
    query = "SELECT name FROM pragma_table_info(?, ?)"
    return {name: [column for (column,) in raw.execute(query, (name, schema))] for (name,) in names}


def _check(copy: Ledger) -> None:
    if orphan := copy.raw.execute("PRAGMA foreign_key_check").fetchone():
        raise ValueError(f"a row of {orphan[0]} refers to one that {orphan[2]} lacks")
    for table, fault in _FAULTS.items():
        if found := copy.raw.execute(f"SELECT rowid FROM {table} WHERE {fault}").fetchone():
            raise ValueError(f"row {found[0]} of {table} holds an impossible value")
    # SQLite stores any bytes as text, and only reading them shows that they are no UTF-8.
    for query in (
        "SELECT text FROM traces",
        "SELECT * FROM verdicts",
        "SELECT * FROM paid_verdicts",
        "SELECT DISTINCT budget_label, tier, host, model_version FROM attempts",
        "SELECT tail FROM attempts WHERE tail IS NOT NULL",
    ):
        deque(copy.raw.execute(query), maxlen=0)
    for (table, column), shape in _JSON_COLUMNS.items():
        for (text,) in copy.raw.execute(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"):
            shape.validate_json(text)
    for (calls,) in copy.raw.execute("SELECT calls FROM attempts WHERE calls IS NOT NULL"):
        _CALLS.validate_python([Call(**call) for call in json.loads(calls)], strict=True)
    for kind in TABLES:
        select_records(copy, kind)
    for run in every_run(copy):
        _RunDetails.model_validate(run.settings)
        _RunDetails.model_validate(run.environment)
        datetime.fromisoformat(run.created_at)
        for problem in load_problems(copy, run.id).values():
            _PROBLEM.validate_python(vars(problem))
