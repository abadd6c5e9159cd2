"""The one way into the ledger for attempts, whether they come from a sweep, an import or a merge.

`write_run` stores them, most as pending. The scoring fetches those with `read_replies`, and stores what it
makes of them with `set_verdicts` and `set_rewards`.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from thinkledger.ledger.attempt_store import (
    BUDGET,
    LOGPROB,
    MEASURES,
    TOKEN_ID,
    VERDICT_COLUMNS,
    load_verdicts,
)
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import add_problems, problem_key
from thinkledger.ledger.run_store import add_run, mark_changed
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Attempt, Problem, Run, ToolCalls, Trace, Verdict
from thinkledger.schema.vocabulary import NATURAL

# Larger batches are slower: they outlive the young generations of the garbage collector.
_BATCH_ATTEMPTS = 250
_MAY_BE_FILLED_IN = {
    name for name in (*MEASURES, "tool_calls", "calls") if Attempt._field_defaults[name] in (None, ())
}
_SAME_VERDICT = " AND ".join(f"{name} IS ?" for name in Verdict._fields)
_HAS_SCORE = "(SELECT score IS NOT NULL FROM verdicts WHERE key = {}.verdict_key)"
_BRINGS_SCORE = f"{_HAS_SCORE.format('excluded')} AND NOT {_HAS_SCORE.format('attempts')}"


class Written(NamedTuple):
    run: Run
    """The stored run, with its id and the name that it was stored under."""
    n_problems: int
    n_attempts: int
    """The number of new attempts. `n_problems` likewise counts only new problems."""
    n_completed: int
    """Stored attempts that gained a value which they lacked, such as a cost or a score."""


class StoredReply(NamedTuple):
    """What the scoring needs of a stored attempt."""

    rowid: int
    run_id: int
    problem_key: int
    verdict: Verdict
    text: str | None
    """The graded part of the response. None where only a bare answer or a verdict was stored."""
    thinking_open: bool
    truncated: bool
    tool_calls: ToolCalls
    has_reward: bool


def write_run(
    ledger: Ledger,
    run: Run,
    problems: Collection[Problem] = (),
    traces: Iterable[Trace] = (),
    attempts: Iterable[Attempt] = (),
) -> Written:
    """Store what the run lacks, all or nothing. A run whose id is 0 is new, and is stored first.

    Rows that the run holds only gain what they lack, such as a cost or, if they are pending, a score. The
    caller has made sure, with `run_matching`, that the rows belong to this run. Their `run_id` is ignored.
    """
    with ledger.transaction():
        if not run.id:
            run = add_run(ledger, run)
        n_problems = add_problems(ledger, run.id, problems)
        for trace in traces:
            _save_trace(ledger, run.id, trace)
        n_before, n_written = last_rowid(ledger), 0
        for columns in _column_batches(ledger, run.id, attempts):
            n_written += _insert(ledger, columns)
        n_added = last_rowid(ledger) - n_before
        if n_written:
            mark_changed(ledger, [run.id])
    return Written(run, n_problems, n_added, n_written - n_added)


def last_rowid(ledger: Ledger) -> int:
    """The highest rowid of an attempt, or 0. Every attempt that is stored later has a higher one."""
    return int(ledger.raw.execute("SELECT coalesce(max(rowid), 0) FROM attempts").fetchone()[0])


def read_replies(ledger: Ledger, rowids: Collection[int]) -> list[StoredReply]:
    text_of_trace = cache(partial(_trace_text, ledger))
    replies = []
    with ledger.snapshot():
        rows = ledger.raw.execute(
            "SELECT attempts.rowid, run_id, problem_key, verdict_key, sample, trace_chars, tail, graded_from,"
            " thinking_open, truncated, tool_calls, reward IS NOT NULL FROM json_each(?) AS wanted"
            " CROSS JOIN attempts ON attempts.rowid = wanted.value"
            " CROSS JOIN problems ON problems.key = problem_key",
            [json.dumps(list(rowids))],
        ).fetchall()
        verdicts = load_verdicts(ledger, {row[3] for row in rows})
        for row in rows:
            rowid, run_id, key, verdict_key, sample, trace_chars, text, graded_from = row[:8]
            thinking_open, truncated, calls, has_reward = row[8:]
            if trace_chars:
                text = text_of_trace(key, sample)[:trace_chars] + text
            graded, tool_calls = text and text[graded_from:], tuple(json.loads(calls)) if calls else ()
            verdict = verdicts[verdict_key]
            replies.append(
                StoredReply(
                    rowid, run_id, key, verdict, graded, thinking_open, truncated, tool_calls, has_reward
                )
            )
    return replies


def set_verdicts(ledger: Ledger, verdicts: Mapping[int, Verdict]) -> None:
    """Replace attempts' verdicts, by rowid. The caller marks their runs as changed, in one transaction.

    An attempt points to a shared row of `verdicts`. SQLite derives that row's `score` from its status and
    partial score, as `Verdict.score` does.
    """
    keys = {verdict: _verdict_key(ledger, verdict) for verdict in dict.fromkeys(verdicts.values())}
    # One statement for all takes half the time of executemany.
    ledger.raw.execute(
        "UPDATE attempts SET verdict_key = new.value FROM json_each(?) AS new"
        " WHERE attempts.rowid = CAST(new.key AS INTEGER)",
        [json.dumps({rowid: keys[verdict] for rowid, verdict in verdicts.items()})],
    )


def set_rewards(ledger: Ledger, rewards: Mapping[int, float | None]) -> None:
    """As `set_verdicts`, for rewards."""
    updates = [(reward, rowid) for rowid, reward in rewards.items()]
    ledger.raw.executemany("UPDATE attempts SET reward = ? WHERE rowid = ?", updates)


def mark_cut_while_thinking(ledger: Ledger, run_id: int) -> None:
    """Mark a run's truncated responses as beginning inside the thinking."""
    ledger.raw.execute(
        "UPDATE attempts SET thinking_open = 1 WHERE truncated AND NOT thinking_open"
        " AND problem_key IN (SELECT key FROM problems WHERE run_id = ?)",
        [run_id],
    )


def _column_batches(
    ledger: Ledger, run_id: int, attempts: Iterable[Attempt]
) -> Iterator[dict[str, Sequence[Any]]]:
    """The attempts as columns of their table. Most columns are empty in any one run, and are left out."""
    key_of_problem = cache(lambda problem_id: problem_key(ledger, run_id, problem_id))
    key_of_verdict = lru_cache(1 << 16)(lambda verdict: _verdict_key(ledger, verdict))
    text_of_trace = lru_cache(64)(lambda key, sample: _trace_text(ledger, key, sample))
    remaining = iter(attempts)
    while batch := list(islice(remaining, _BATCH_ATTEMPTS)):
        given = dict(zip(Attempt._fields, zip(*batch, strict=True), strict=True))
        filled = {
            name for name, empty in Attempt._field_defaults.items() if given[name].count(empty) < len(batch)
        }
        keys = list(map(key_of_problem, given["problem_id"]))
        columns: dict[str, Sequence[Any]] = {
            "problem_key": keys,
            "sample": given["sample"],
            "budget": [one if isinstance(one, int) else None for one in given["budget"]],
            "budget_label": [
                None if isinstance(one, int) or one == NATURAL else one for one in given["budget"]
            ],
            "verdict_key": list(map(key_of_verdict, given["verdict"])),
        }
        columns |= {name: given[name] for name in MEASURES if name in filled}
        if "response" in filled:
            # The part of a response that repeats its sample's trace is not stored again.
            responses = given["response"]
            traced = map(text_of_trace, keys, given["sample"])
            shared = list(map(_traced_length, traced, responses, given["graded_from"]))
            columns["trace_chars"] = shared
            columns["tail"] = [text and text[length:] for text, length in zip(responses, shared, strict=True)]
        if "tool_calls" in filled:
            columns["tool_calls"] = [json.dumps(calls) if calls else None for calls in given["tool_calls"]]
        if "calls" in filled:
            columns["calls"] = [
                json.dumps([call._asdict() for call in calls]) if calls else None for calls in given["calls"]
            ]
        yield columns


def _insert(ledger: Ledger, columns: dict[str, Sequence[Any]]) -> int:
    """Returns the number of attempts that were added or completed."""
    optional = [name for name in columns if name in _MAY_BE_FILLED_IN]
    changes = [f"{name} = coalesce({name}, excluded.{name})" for name in optional]
    changes.append(f"verdict_key = iif({_BRINGS_SCORE}, excluded.verdict_key, verdict_key)")
    news = [f"({name} IS NULL AND excluded.{name} IS NOT NULL)" for name in optional]
    # One statement for the whole batch takes half the time of executemany.
    marks = ",".join([f"({','.join('?' * len(columns))})"] * len(columns["sample"]))
    return ledger.raw.execute(
        f"INSERT INTO attempts ({', '.join(columns)}) VALUES {marks}"
        f" ON CONFLICT (problem_key, sample, {BUDGET}) DO UPDATE SET {', '.join(changes)}"
        f" WHERE {' OR '.join([*news, _BRINGS_SCORE])}",
        list(chain.from_iterable(zip(*columns.values(), strict=True))),
    ).rowcount


def _verdict_key(ledger: Ledger, verdict: Verdict) -> int:
    """The key of this verdict's row, which is stored if it is new."""
    found = ledger.raw.execute(f"SELECT key FROM verdicts WHERE {_SAME_VERDICT}", verdict).fetchone()
    if found is None:
        marks = ", ".join("?" * len(verdict))
        found = ledger.raw.execute(
            f"INSERT INTO verdicts ({VERDICT_COLUMNS}) VALUES ({marks}) RETURNING key", verdict
        ).fetchone()
    return int(found[0])


def _save_trace(ledger: Ledger, run_id: int, trace: Trace) -> None:
    """Store a trace, or a longer version of a stored one. Stored responses stay as they were."""
    sample = (problem_key(ledger, run_id, trace.problem_id), trace.sample)
    token_ids = np.array(trace.token_ids, TOKEN_ID).tobytes()
    held_ids, held_text, held_finished = ledger.raw.execute(
        "SELECT token_ids, text, finished FROM traces WHERE problem_key = ? AND sample = ?", sample
    ).fetchone() or (b"", "", -1)
    # A sweep's claim on its run does not reach another machine, but this check does.
    if not (token_ids.startswith(held_ids) or held_ids.startswith(token_ids)):
        raise ThinkledgerError(
            f"{ledger.path}: another program is writing the same run, and its trace of problem"
            f" {trace.problem_id} differs from this one. Let it finish, then run the command again."
        )
    if (len(held_ids), held_finished) >= (len(token_ids), trace.finished):
        return
    # More tokens can change the end of the text, as when they complete a character.
    kept = _shared_length(held_text, trace.text)
    cut_later = ledger.raw.execute(
        "SELECT rowid, trace_chars, tail FROM attempts"
        " WHERE problem_key = ? AND sample = ? AND trace_chars > ?",
        (*sample, kept),
    ).fetchall()
    ledger.raw.executemany(
        "UPDATE attempts SET trace_chars = ?, tail = ? WHERE rowid = ?",
        [(kept, held_text[kept:chars] + tail, rowid) for rowid, chars, tail in cut_later],
    )
    logprobs = np.array(trace.logprobs, LOGPROB).tobytes() or None
    ledger.raw.execute(
        "INSERT OR REPLACE INTO traces VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*sample, token_ids, trace.text, trace.finished, json.dumps(trace.splices), logprobs),
    )


def _trace_text(ledger: Ledger, key: int, sample: int) -> str:
    row = ledger.raw.execute(
        "SELECT text FROM traces WHERE problem_key = ? AND sample = ?", (key, sample)
    ).fetchone()
    return str(row[0]) if row else ""


def _traced_length(trace: str, response: str | None, graded_from: int) -> int:
    """How many characters of a response repeat its trace. Mostly it is all, or all before the graded part."""
    if not (trace and response):
        return 0
    for part in (response, response[:graded_from]):
        if part and trace.startswith(part):
            return len(part)
    return _shared_length(trace, response)


def _shared_length(first: str, second: str) -> int:
    """The length of the common prefix, by binary search: traces are long, and comparing slices runs in C."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first.startswith(second[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low
