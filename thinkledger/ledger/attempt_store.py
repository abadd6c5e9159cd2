"""Reading attempts, and the traces that they are cut from."""

import json
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from thinkledger.ledger.connection import Ledger
from thinkledger.schema.run_records import Attempt, Call, Trace, Verdict
from thinkledger.schema.vocabulary import NATURAL, Budget

BUDGET = f"coalesce(budget, budget_label, '{NATURAL}')"
"""An attempt's `Budget` in SQL, written as in the index `attempts_once` so that queries use it."""

VERDICT_COLUMNS = ", ".join(Verdict._fields)
MEASURES = tuple(
    name
    for name in Attempt._fields[Attempt._fields.index("tokens") :]
    if name not in ("response", "tool_calls", "calls")
)
"""Fields of an `Attempt` that are stored as they are, under their own names."""
OF_RUN = "FROM problems JOIN attempts ON problem_key = problems.key WHERE run_id = ?"
OF_RUN_WITH_VERDICTS = (
    "FROM problems JOIN attempts ON problem_key = problems.key"
    " JOIN verdicts ON verdicts.key = verdict_key WHERE run_id = ?"
)
_FLAGS = ("truncated", "thinking_open", "over_budget")
TOKEN_ID = np.dtype("<u4")
LOGPROB = np.dtype("<f4")


def load_trace(ledger: Ledger, run_id: int, problem_id: str, sample: int) -> Trace | None:
    row = ledger.raw.execute(
        "SELECT token_ids, text, finished, splices, logprobs FROM traces JOIN problems ON key = problem_key"
        " WHERE run_id = ? AND problem_id = ? AND sample = ?",
        (run_id, problem_id, sample),
    ).fetchone()
    if row is None:
        return None
    token_ids, text, finished, splices, logprobs = row
    spans = tuple((start, length) for start, length in json.loads(splices))
    ids = tuple(np.frombuffer(token_ids, TOKEN_ID).tolist())
    chances = tuple(np.frombuffer(logprobs or b"", LOGPROB).tolist())
    return Trace(run_id, problem_id, sample, ids, text, bool(finished), spans, chances)


def stored_budgets(ledger: Ledger, run_id: int) -> dict[tuple[str, int], set[Budget]]:
    """The budgets at which each (problem id, sample) of a run has an attempt."""
    found: dict[tuple[str, int], set[Budget]] = {}
    for problem_id, sample, budget in ledger.raw.execute(
        f"SELECT problem_id, sample, {BUDGET} {OF_RUN}", [run_id]
    ):
        found.setdefault((problem_id, sample), set()).add(budget)
    return found


def read_attempts(
    ledger: Ledger,
    run_id: int,
    problem_id: str | None = None,
    only_sample: int | None = None,
    budgets: Collection[Budget] | None = None,
) -> Iterator[Attempt]:
    """A run's attempts with their responses, by problem, sample and budget.

    Each problem is read in a snapshot of its own, so a slow reader never holds up a sweep.
    """
    chosen = ":problem IS NULL" if problem_id is None else "problem_id = :problem"
    problems = ledger.raw.execute(
        f"SELECT key, problem_id FROM problems WHERE run_id = :run AND {chosen} ORDER BY key",
        {"run": run_id, "problem": problem_id},
    ).fetchall()
    where = "problem_key = :key" if only_sample is None else "problem_key = :key AND sample = :sample"
    at_budgets = "" if budgets is None else f"AND {BUDGET} IN (SELECT value FROM json_each(:budgets))"
    names = ("sample", "budget", "verdict_key", "trace_chars", "tail", "tool_calls", "calls", *MEASURES)
    selected = ", ".join(BUDGET if name == "budget" else name for name in names)
    verdict_of = lru_cache(1 << 16)(lambda key: load_verdicts(ledger, [key])[key])
    for key, identifier in problems:
        values = {"key": key, "sample": only_sample, "budgets": json.dumps(list(budgets or ()))}
        with ledger.snapshot():
            texts = dict(ledger.raw.execute(f"SELECT sample, text FROM traces WHERE {where}", values))
            rows = ledger.raw.execute(
                f"SELECT {selected} FROM attempts WHERE {where} {at_budgets} ORDER BY sample, {BUDGET}",
                values,
            ).fetchall()
            if not rows:
                continue
            # A column at a time, which is several times quicker than a row at a time.
            columns: dict[str, Any] = dict(zip(names, zip(*rows, strict=True), strict=True))
            columns["verdict"] = list(map(verdict_of, columns["verdict_key"]))
        columns |= {name: map(bool, columns[name]) for name in _FLAGS}
        columns |= {"run_id": repeat(run_id), "problem_id": repeat(identifier)}
        columns["response"] = [
            None if tail is None else texts.get(sample, "")[:length] + tail
            for sample, length, tail in zip(
                columns["sample"], columns["trace_chars"], columns["tail"], strict=True
            )
        ]
        columns["tool_calls"] = [tuple(json.loads(text)) if text else () for text in columns["tool_calls"]]
        columns["calls"] = [
            tuple(Call(**call) for call in json.loads(text)) if text else () for text in columns["calls"]
        ]
        yield from map(Attempt._make, zip(*(columns[name] for name in Attempt._fields), strict=False))


def load_verdicts(ledger: Ledger, keys: Collection[int]) -> dict[int, Verdict]:
    """The verdicts with these keys. Attempts with the same answer and verdict share one."""
    rows = ledger.raw.execute(
        f"SELECT key, {VERDICT_COLUMNS} FROM verdicts WHERE key IN (SELECT value FROM json_each(?))",
        [json.dumps(list(keys))],
    )
    return {row[0]: Verdict._make(row[1:]) for row in rows}


def traced_samples(ledger: Ledger, run_id: int) -> set[tuple[str, int]]:
    """The (problem id, sample) of each trace that a run holds."""
    return set(
        ledger.raw.execute(
            "SELECT problem_id, sample FROM problems JOIN traces ON problem_key = key WHERE run_id = ?",
            [run_id],
        )
    )
