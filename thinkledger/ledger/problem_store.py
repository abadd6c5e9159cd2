"""Storing and reading a run's problems.

Every turn of a conversation repeats the turns before it, and every run repeats the problems. So each message,
image and list of tools is stored once, in the table `contents`, and problems hold its key.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import mark_changed
from thinkledger.schema.run_records import Problem


class ContentWriter:
    """Stores JSON values and returns their keys. Use one inside a single transaction."""

    def __init__(self, raw: sqlite3.Connection) -> None:
        self._raw = raw
        # By `id`, so that an object which many problems share is serialised once. Holding the object
        # keeps its id from being used again.
        self._seen: dict[int, tuple[object, int]] = {}

    def key(self, value: object) -> int | None:
        if value is None:
            return None
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, self._store(value))
        return self._seen[id(value)][1]

    def message_key(self, message: Mapping[str, Any]) -> int:
        """Store a message and return its key. Images are stored apart, since messages may share one."""
        if id(message) not in self._seen:
            self._seen[id(message)] = (message, self._store(_with_images(message, self.key)))
        return self._seen[id(message)][1]

    def _store(self, value: object) -> int:
        # The order of keys is kept: it changes the prompt that a schema or a tool becomes.
        text = json.dumps(value, separators=(",", ":"))
        digest = hashlib.sha256(text.encode()).digest()[:16]
        row = self._raw.execute("SELECT key FROM contents WHERE hash = ?", [digest]).fetchone()
        if row:
            return int(row[0])
        added = self._raw.execute("INSERT INTO contents (hash, json) VALUES (?, ?)", (digest, text))
        return added.lastrowid or 0


class ContentReader:
    """Reads each stored value once, and gives the same object to all who ask for its key."""

    def __init__(self, raw: sqlite3.Connection) -> None:
        self._raw = raw
        self.value = cache(self._value)
        self.message = cache(self._message)

    def _value(self, key: int | None) -> Any:
        if key is None:
            return None
        (text,) = self._raw.execute("SELECT json FROM contents WHERE key = ?", [key]).fetchone()
        value = json.loads(text)
        return tuple(value) if isinstance(value, list) else value

    def _message(self, key: int) -> Mapping[str, Any]:
        return _with_images(self.value(key), self.value)


def _with_images(message: Mapping[str, Any], change: Callable[[Any], Any]) -> Mapping[str, Any]:
    """The message with `change` applied to each `image_url` of its content."""
    if not isinstance(message.get("content"), list):
        return message
    parts = [
        part | {"image_url": change(part["image_url"])}
        if isinstance(part, dict) and "image_url" in part
        else part
        for part in message["content"]
    ]
    return {**message, "content": parts}


def add_problems(ledger: Ledger, run_id: int, problems: Collection[Problem]) -> int:
    """Store the problems that the run lacks and return their number. The caller checks for conflicts."""
    if not problems:
        return 0
    with ledger.transaction():
        held = {
            row[0] for row in ledger.raw.execute("SELECT problem_id FROM problems WHERE run_id = ?", [run_id])
        }
        contents = ContentWriter(ledger.raw)
        rows = [_problem_row(problem, contents) for problem in problems if problem.id not in held]
        _complete_problems(ledger, run_id, [problem for problem in problems if problem.id in held])
        if not rows:
            return 0
        added = ledger.raw.executemany(
            f"INSERT INTO problems (run_id, {', '.join(rows[0])}) VALUES ({run_id:d}, :{', :'.join(rows[0])})"
            " ON CONFLICT DO NOTHING",
            rows,
        ).rowcount
        mark_changed(ledger, [run_id])
    return added


def _complete_problems(ledger: Ledger, run_id: int, problems: Iterable[Problem]) -> None:
    """Fill in the level, group and columns of stored problems that lack them."""
    n_completed = ledger.raw.executemany(
        "UPDATE problems SET level = coalesce(level, :level), group_id = coalesce(group_id, :group),"
        " columns = coalesce(columns, :columns) WHERE run_id = :run AND problem_id = :id AND ("
        " (level IS NULL AND :level IS NOT NULL) OR (group_id IS NULL AND :group IS NOT NULL)"
        " OR (columns IS NULL AND :columns IS NOT NULL))",
        (
            {
                "run": run_id,
                "id": one.id,
                "level": one.level,
                "group": one.group,
                "columns": _to_json(one.columns),
            }
            for one in problems
        ),
    ).rowcount
    if n_completed > 0:
        mark_changed(ledger, [run_id])


def update_problems(ledger: Ledger, run_id: int, problems: Iterable[Problem]) -> None:
    """Overwrite what cannot have changed a reply: the level, group and columns of stored problems."""
    rows = [(one.level, one.group, _to_json(one.columns), run_id, one.id) for one in problems]
    if rows:
        with ledger.transaction():
            ledger.raw.executemany(
                "UPDATE problems SET level = ?, group_id = ?, columns = ?"
                " WHERE run_id = ? AND problem_id = ?",
                rows,
            )
            mark_changed(ledger, [run_id])


def _problem_row(problem: Problem, contents: ContentWriter) -> dict[str, object]:
    return {
        "problem_id": problem.id,
        "gold": problem.gold,
        "question": problem.question,
        "text_hash": problem.text_hash,
        "answer_type": problem.answer_type,
        "choices": _to_json(problem.choices),
        "level": problem.level,
        "n_samples": problem.n_samples,
        "n_correct": problem.n_correct,
        "columns": _to_json(problem.columns),
        "group_id": problem.group,
        "accepted": _to_json(problem.accepted),
        "message_keys": _to_json([contents.message_key(message) for message in problem.messages]),
        "reference_key": None if problem.reference is None else contents.message_key(problem.reference),
        "tools_key": contents.key(problem.tools or None),
        "tool_choice_key": contents.key(problem.tool_choice),
        "response_format_key": contents.key(problem.response_format),
    }


def load_problems(ledger: Ledger, run_id: int, only_id: str | None = None) -> dict[int, Problem]:
    """A run's problems by their key in the file, in the order in which they were stored.

    Problems that share a message or tools share the object too, so do not change one in place.
    """
    query = "SELECT * FROM problems WHERE run_id = ? AND problem_id = coalesce(?, problem_id) ORDER BY key"
    cursor = ledger.raw.cursor()
    cursor.row_factory = sqlite3.Row
    contents = ContentReader(ledger.raw)
    with ledger.snapshot():
        return {
            row["key"]: Problem(
                id=row["problem_id"],
                gold=row["gold"],
                question=row["question"],
                answer_type=row["answer_type"],
                choices=_from_json_list(row["choices"]),
                level=row["level"],
                n_samples=row["n_samples"],
                n_correct=row["n_correct"],
                columns=json.loads(row["columns"]) if row["columns"] else {},
                group=row["group_id"],
                accepted=_from_json_list(row["accepted"]),
                messages=tuple(map(contents.message, _from_json_list(row["message_keys"]))),
                reference=row["reference_key"] and contents.message(row["reference_key"]),
                tools=contents.value(row["tools_key"]) or (),
                tool_choice=contents.value(row["tool_choice_key"]),
                response_format=contents.value(row["response_format_key"]),
            )
            for row in cursor.execute(query, (run_id, only_id))
        }


def _to_json(value: object) -> str | None:
    return json.dumps(value, separators=(",", ":")) if value else None


def _from_json_list(text: str | None) -> tuple[Any, ...]:
    return tuple(json.loads(text)) if text else ()


def problem_key(ledger: Ledger, run_id: int, problem_id: str) -> int:
    (key,) = ledger.raw.execute(
        "SELECT key FROM problems WHERE run_id = ? AND problem_id = ?", (run_id, problem_id)
    ).fetchone()
    return int(key)
