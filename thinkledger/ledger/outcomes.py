"""Reading a run's attempts into arrays, a million at a time."""

import numpy as np
from numpy.typing import NDArray

from thinkledger.ledger.attempts import BUDGET
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.runs import list_runs, load_problems
from thinkledger.schema.outcomes import NO_VOTE, RIGHT_VOTE, ROW, Floats, Ints, RunAttempts
from thinkledger.schema.vocabulary import STATUSES, budget_order

_OF_RUN = "FROM problems JOIN attempts ON problem_key = problems.key WHERE run_id = ?"
_MEASURES = (
    "tokens",
    "prompt_tokens",
    "thinking_tokens",
    "spliced_tokens",
    "reward",
    "truncated",
    "over_budget",
)
_CHUNK_ROWS = 20_000


def load_outcomes(ledger: Ledger, run_id: int) -> RunAttempts:
    """The run as it is now; its `run.revision` says which state that is."""
    with ledger.snapshot():
        (run,) = list_runs(ledger, id=run_id)
        problems = load_problems(ledger, run_id)
        named = ledger.raw.execute(f"SELECT DISTINCT {BUDGET} {_OF_RUN}", [run_id])
        budgets = tuple(sorted((budget for (budget,) in named), key=budget_order))
        # Labels become negative numbers, so that every column is numeric.
        codes = [budget if isinstance(budget, int) else -index for index, budget in enumerate(budgets)]
        labels = [(budget, code) for budget, code in zip(budgets, codes, strict=True) if code <= 0]
        columns = _read_columns(ledger, run_id, labels)
        verdicts = ledger.raw.execute(
            f"SELECT key, status, canonical FROM verdicts WHERE key IN (SELECT verdict_key {_OF_RUN})"
            " ORDER BY key",
            [run_id],
        ).fetchall()
    problem = np.searchsorted(np.array(list(problems)), columns["problem_key"])
    sample_ids, cell = _lay_out(problem, columns["sample"].astype(np.int64), len(problems))
    by_code = np.argsort(codes)
    row_keys = cell * len(budgets) + by_code[np.searchsorted(np.sort(codes), columns["budget"])]
    order = np.argsort(row_keys, kind="stable")
    rows = _rows(columns, verdicts)[order]
    return RunAttempts(run, tuple(problems.values()), budgets, sample_ids, row_keys[order], rows)


def _read_columns(ledger: Ledger, run_id: int, labels: list[tuple[int | str, int]]) -> dict[str, Floats]:
    budget = f"CASE {BUDGET}{' WHEN ? THEN ?' * len(labels)} ELSE budget END" if labels else "budget"
    names = ("problem_key", "sample", "verdict_key", *_MEASURES)
    cursor = ledger.raw.execute(
        f"SELECT {budget}, {', '.join(names)} {_OF_RUN}",
        [*(part for pair in labels for part in pair), run_id],
    )
    chunks = [np.empty((0, len(names) + 1))]
    while rows := cursor.fetchmany(_CHUNK_ROWS):
        chunks.append(np.array(rows, dtype=np.float64))
    return dict(zip(("budget", *names), np.concatenate(chunks).T, strict=True))


def _lay_out(problem: Ints, sample: Ints, n_problems: int) -> tuple[Ints, Ints]:
    """The (problems, samples) table of sample numbers, and each row's flat index into it."""
    numbers, rank = np.unique(sample, return_inverse=True)
    span = max(len(numbers), 1)
    pairs, pair_of_row = np.unique(problem * span + rank, return_inverse=True)
    owner = pairs // span
    place = np.arange(len(pairs)) - np.searchsorted(owner, owner)
    width = int(place.max(initial=-1)) + 1
    sample_ids = np.full((n_problems, width), -1, dtype=np.int64)
    sample_ids[owner, place] = numbers[pairs % span]
    return sample_ids, (owner * width + place)[pair_of_row]


def _rows(columns: dict[str, Floats], verdicts: list[tuple[int, str, str | None]]) -> NDArray[np.void]:
    # Numbered in sorted order, so that votes do not depend on the order in which attempts were stored.
    answers = sorted({canonical for _, _, canonical in verdicts if canonical is not None})
    vote_of = {canonical: number for number, canonical in enumerate(answers, start=RIGHT_VOTE + 1)}
    votes = [
        NO_VOTE if canonical is None else RIGHT_VOTE if status == "correct" else vote_of[canonical]
        for _, status, canonical in verdicts
    ]
    verdict = np.searchsorted(np.array([key for key, _, _ in verdicts]), columns["verdict_key"])
    rows = np.empty(len(verdict), ROW)
    rows["status"] = np.array([STATUSES.index(status) for _, status, _ in verdicts])[verdict]
    rows["vote"] = np.array(votes)[verdict]
    for name in _MEASURES:
        rows[name] = columns[name]
    return rows
