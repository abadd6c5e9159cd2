"""From a run's stored attempts to its arrays, and the one cache of those."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from thinkledger.evidence.outcomes import BLANK_ROW, RunAttempts, row_type
from thinkledger.ledger.attempt_columns import read_columns, read_verdicts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.run_store import every_run
from thinkledger.schema.arrays import NO_VOTE, RIGHT_VOTE, Bools, Floats, Ints
from thinkledger.schema.run_records import Attempt
from thinkledger.schema.vocabulary import STATUSES, Budget, Status, budget_order

_MOST_UNDETERMINED_SHARE = 0.05
"""If more than this share of the problems have an answer that is judged both right and wrong, no votes are
counted. The answers are then not what was judged, as where tests judge a whole program.
"""

_MEASURES = [name for name in BLANK_ROW if name in Attempt._fields]
"""The fields of a row that are stored as they are."""


def load_outcomes(ledger: Ledger, run_id: int) -> RunAttempts:
    """The run as it is now. While the ledger is open, it is read again only when it has changed."""
    kept: RunAttempts | None = ledger.run_cache.get(run_id)
    (run,) = every_run(ledger, id=run_id)
    if kept is None or kept.run.revision != run.revision:
        kept = read_outcomes(ledger, run_id)
    elif kept.run != run:
        kept = replace(kept, run=run)
    ledger.run_cache[run_id] = kept
    return kept


def read_outcomes(ledger: Ledger, run_id: int) -> RunAttempts:
    """Past the cache, for a pass over many runs that must hold only one at a time."""
    with ledger.snapshot():
        (run,) = every_run(ledger, id=run_id)
        problems = load_problems(ledger, run_id)
        labels, columns = read_columns(ledger, run_id, _MEASURES)
        verdicts = read_verdicts(ledger, np.unique(columns["verdict_key"]).astype(np.int64).tolist())
    budgets, sample_ids, row_keys = _row_keys(columns, labels, list(problems))
    order = np.argsort(row_keys, kind="stable")
    # In place, a column at a time: a second copy of a large run would set the peak of an ingest's memory.
    for column in (row_keys, *columns.values()):
        column[:] = column[order]
    return RunAttempts(run, tuple(problems.values()), budgets, sample_ids, row_keys, _rows(columns, verdicts))


def _row_keys(
    columns: dict[str, Floats], labels: list[str], problem_keys: list[int]
) -> tuple[tuple[Budget, ...], Ints, Ints]:
    """The budgets, sample ids and unsorted row keys of `RunAttempts`."""
    codes = np.unique(columns["budget"]).astype(np.int64)
    named: list[Budget] = [code if code > 0 else labels[-code] for code in codes.tolist()]
    budgets = tuple(sorted(set(named), key=budget_order))
    place = {budget: index for index, budget in enumerate(budgets)}
    problem = np.searchsorted(np.array(problem_keys), columns["problem_key"])
    sample_ids, row_keys = _lay_out(problem, columns["sample"].astype(np.int64), len(problem_keys))
    row_keys *= len(budgets)
    row_keys += np.array([place[one] for one in named], np.int64)[np.searchsorted(codes, columns["budget"])]
    return budgets, sample_ids, row_keys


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


def _rows(
    columns: dict[str, Floats], verdicts: list[tuple[int, Status, str | None, float | None]]
) -> NDArray[np.void]:
    # Numbered in sorted order, so that votes do not depend on the order in which attempts were stored.
    answers = sorted({canonical for _, _, canonical, _ in verdicts if canonical is not None})
    number_of: dict[str | None, int] = {canonical: number for number, canonical in enumerate(answers)}
    verdict = np.searchsorted(np.array([key for key, *_ in verdicts]), columns["verdict_key"])
    rows = np.empty(len(verdict), row_type(columns))
    rows["score"] = np.array([score for *_, score in verdicts], np.float64)[verdict]
    rows["status"] = np.array([STATUSES.index(status) for _, status, *_ in verdicts])[verdict]
    answer = np.array([number_of.get(canonical, -1) for _, _, canonical, _ in verdicts], np.int64)[verdict]
    problem = columns["problem_key"].astype(np.int64)
    rows["vote"] = votes_of(problem, answer, rows["status"] == STATUSES.index("correct"))
    for name in {*_MEASURES} & {*(rows.dtype.names or ())}:
        rows[name] = columns.get(name, BLANK_ROW[name])
    return rows


def votes_of(problem: Ints, answer: Ints, correct: Bools) -> Ints:
    """(rows,) votes, from each row's problem number, answer number (−1 for no answer) and verdict.

    Samples vote together by their answers, never by their verdicts. An answer that is judged both right and
    wrong within one problem counts as wrong. Where that is common, every row gets `NO_VOTE`.
    """
    span = int(answer.max(initial=0)) + 2
    pairs, pair_of_row = np.unique(problem * span + answer + 1, return_inverse=True)
    owner, votes = np.divmod(pairs, span)
    right_share = np.bincount(pair_of_row, correct) / np.bincount(pair_of_row)
    mixed = (votes > 0) & (right_share > 0) & (right_share < 1)
    if len(np.unique(owner[mixed])) > _MOST_UNDETERMINED_SHARE * len(np.unique(owner)):
        return np.full(len(answer), NO_VOTE)
    right = np.flatnonzero((votes > 0) & (right_share == 1))
    votes[votes == 0] = NO_VOTE
    place = np.arange(len(right)) - np.searchsorted(owner[right], owner[right])
    votes[right] = np.where(place == 0, RIGHT_VOTE, NO_VOTE - place)
    by_row: Ints = votes[pair_of_row]
    return by_row
