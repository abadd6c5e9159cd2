"""The verdicts that a ledger holds: whose they are, how they have changed, and what judges were paid for."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np

from thinkledger.ledger.attempt_store import OF_RUN, OF_RUN_WITH_VERDICTS, load_verdicts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.schema.arrays import Ints
from thinkledger.schema.run_records import EXTERNAL_GRADER, Problem, Verdict
from thinkledger.schema.vocabulary import UNSCORED, Status


def is_ours(status: Status, grader_version: str) -> bool:
    """Whether we may replace a verdict: it is neither another tool's nor a service's refusal."""
    return status in UNSCORED or (status != "refused" and grader_version != EXTERNAL_GRADER)


def problems_scored_here(ledger: Ledger, run_id: int) -> list[Problem]:
    """The run's problems that have at least one verdict which we may replace."""
    kinds = ledger.raw.execute(
        f"SELECT DISTINCT problem_key, status, grader_version {OF_RUN_WITH_VERDICTS}", [run_id]
    )
    keys = {key for key, *kind in kinds if is_ours(*kind)}
    return [problem for key, problem in load_problems(ledger, run_id).items() if key in keys]


def verdict_keys(ledger: Ledger, run_id: int) -> Ints:
    """The key of each attempt's verdict, in the order in which the attempts were stored."""
    rows = ledger.raw.execute(f"SELECT verdict_key {OF_RUN} ORDER BY attempts.rowid", [run_id])
    return np.fromiter(chain.from_iterable(rows), np.int64)


def count_changes(ledger: Ledger, run_id: int, former_keys: Ints) -> Counter[tuple[Verdict, Verdict]]:
    """How many attempts went from one verdict to another, or kept theirs, since `verdict_keys` was read."""
    pairs = Counter(zip(former_keys.tolist(), verdict_keys(ledger, run_id).tolist(), strict=False))
    verdicts = load_verdicts(ledger, {*chain.from_iterable(pairs)})
    return Counter({(verdicts[before], verdicts[after]): count for (before, after), count in pairs.items()})


class Standing(NamedTuple):
    """A stored attempt's verdict, and whether it has a response and a reward."""

    rowid: int
    problem_id: str
    verdict: Verdict
    has_response: bool
    has_reward: bool


def read_standings(ledger: Ledger, run_id: int) -> list[Standing]:
    """The verdict of every attempt of a run, problem by problem. It reads no response."""
    with ledger.snapshot():
        rows = ledger.raw.execute(
            "SELECT attempts.rowid, problem_id, verdict_key, tail IS NOT NULL, reward IS NOT NULL"
            f" {OF_RUN} ORDER BY problems.key",
            [run_id],
        ).fetchall()
        verdicts = load_verdicts(ledger, {row[2] for row in rows})
    return [
        Standing(rowid, problem_id, verdicts[key], has_response, has_reward)
        for rowid, problem_id, key, has_response, has_reward in rows
    ]


def get_paid_verdict(ledger: Ledger, key: str) -> str | None:
    """A judge's stored reply. `key` is a hash of all that it was asked, so none is paid for twice."""
    row = ledger.raw.execute("SELECT reply FROM paid_verdicts WHERE hash = ?", [key]).fetchone()
    return None if row is None else str(row[0])


def put_paid_verdict(ledger: Ledger, key: str, reply: str) -> None:
    """Store a judge's reply. Outside a transaction, it is on disk when this returns."""
    ledger.raw.execute("INSERT OR REPLACE INTO paid_verdicts (hash, reply) VALUES (?, ?)", (key, reply))
