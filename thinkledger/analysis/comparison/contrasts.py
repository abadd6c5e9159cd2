"""The difference between two configurations at each budget, with its tests."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any

import numpy as np

from thinkledger.analysis.comparison.sides import Key, Side
from thinkledger.evidence.pairing import Pairing, paired_problems
from thinkledger.evidence.point_errors import difference_error, sampling_error
from thinkledger.evidence.problem_columns import group_values
from thinkledger.fitting.groups import by_group, group_numbers
from thinkledger.fitting.many_budgets import DifferenceTest, paired_tests, unpaired_test
from thinkledger.fitting.selection.scoreboard import Scoreboard, joined, paired_scores
from thinkledger.fitting.significance import ALPHA, paired_problems_needed, unpaired_problems_needed
from thinkledger.schema.arrays import Bools
from thinkledger.schema.point_records import Point


@dataclass(frozen=True)
class Contrast:
    budget: float | str
    first_score: float
    second_score: float
    difference: float
    """The first score minus the second, in points."""
    low: float | None = None
    high: float | None = None
    """`low` and `high` are a 95% interval that holds at all budgets together. It leaves out 0 where one side
    leads.
    """
    p_value: float | None = None
    """The p-value of this budget alone. `own_low` and `own_high` are its interval alone."""
    n_problems: int | None = None
    problems_needed: int | None = None
    """The problems needed to detect `Comparison.to_detect`, or else this row's difference, with 80% power."""
    p_adjusted: float | None = None
    """The p-value, adjusted for testing all the rows."""
    leader: str | None = None
    """The name of the side that is ahead, or None unless `p_adjusted` is under 0.05."""
    own_low: float | None = None
    own_high: float | None = None
    value: str | None = None
    """The value of the --by column, if the row is about one group of problems."""
    missing_percent: float = 0
    """The percentage of attempts that are unscored or unfinished, on the side that has more of them."""
    board: Scoreboard | None = field(default=None, repr=False, compare=False)
    """The scoreboard of the first and the second side, if both have attempts."""
    standard_error: float | None = field(default=None, repr=False)
    """The standard error of the difference, if the sides are not paired."""


def paired_contrasts(
    keys: Sequence[Key],
    one: Side,
    other: Side,
    pairing: Pairing,
    to_detect: float | None,
    seed: int,
    by: str | None = None,
) -> list[Contrast]:
    """A row for each budget, compared on the problems that both runs tried there.

    With `by`, there is a row for each value of that column and each budget, and the tests allow for them all.
    """
    problems = paired_problems(one.problems, other.problems, pairing)
    groups = group_numbers([problem.group for problem in problems])
    parts: dict[str | None, Bools] = {None: np.ones(len(problems), bool)}
    if by is not None:
        names, (values,) = group_values([problems], by)
        parts = {name: values == name for name in names}
    found = []
    for (value, among), key in product(parts.items(), keys):
        shares = np.array([one.shares[key][pairing.first], other.shares[key][pairing.second]])
        missing = np.array([one.missing[key][pairing.first], other.missing[key][pairing.second]])
        asked = among & (~np.isnan(shares) | (missing > 0)).all(axis=0)
        if not np.isnan(shares[0, asked] - shares[1, asked]).all():
            found.append((value, key, np.where(asked, shares, np.nan), missing * asked))
    if not found:
        return []
    differences = by_group(np.column_stack([shares[0] - shares[1] for _, _, shares, _ in found]), groups)
    rows = []
    for (value, key, shares, missing), column, test in zip(
        found, differences.T, paired_tests(differences, seed), strict=True
    ):
        ones, others = shares[:, ~np.isnan(shares).any(axis=0)]
        scores = (round(100 * float(each.mean()), 10) + 0.0 for each in (ones, others, ones - others))
        first_score, second_score, difference = scores
        units, board = column[~np.isnan(column)], paired_scores(shares, missing, groups)
        needed = paired_problems_needed(units, (to_detect or abs(difference)) / 100, test.comparisons)
        known = _tested(test, difference, one, other) | _scoreboard_fields(board)
        known.update(
            value=value,
            n_problems=len(ones),
            problems_needed=needed and round(needed * len(ones) / len(units)),
        )
        rows.append(Contrast(key, first_score, second_score, difference, **known))
    return rows


def unpaired_contrasts(
    keys: Sequence[Key], one: Side, other: Side, to_detect: float | None
) -> list[Contrast]:
    pairs = {key: (one.points[key], other.points[key]) for key in keys}
    n_tests = sum(difference_error(pair) is not None for pair in pairs.values())
    rows = []
    for key, (first, second) in pairs.items():
        difference, error = round(first.score - second.score, 10) + 0.0, difference_error((first, second))
        n_problems = min(first.n_problems or 0, second.n_problems or 0) or None
        known: dict[str, Any] = {"n_problems": n_problems, "standard_error": error}
        if one.attempts and other.attempts:
            boards = [
                paired_scores(side.shares[key][None], side.missing[key][None], attempts.groups)
                for side, attempts in ((one, one.attempts), (other, other.attempts))
            ]
            known |= _scoreboard_fields(joined(boards))
        if error is not None:
            known |= _tested(unpaired_test(difference, error, n_tests), difference, one, other)
        if error is not None and n_problems and first.unit == "percent":
            variance, share = _variance(first) + _variance(second), (to_detect or abs(difference)) / 100
            known["problems_needed"] = unpaired_problems_needed(variance, share, n_tests)
        rows.append(Contrast(key, first.score, second.score, difference, **known))
    return rows


def _scoreboard_fields(board: Scoreboard) -> dict[str, Any]:
    return {"board": board, "missing_percent": float((board.best - board.worst).max())}


def _variance(point: Point) -> float:
    """The variance of one problem's score, on a scale of 0 to 1."""
    return (point.n_problems or 0) * ((sampling_error(point) or 0) / 100) ** 2


def _tested(test: DifferenceTest, difference: float, one: Side, other: Side) -> dict[str, Any]:
    leader = None if test.p_adjusted >= ALPHA else one.name if difference > 0 else other.name
    return {name: value for name, value in asdict(test).items() if name != "comparisons"} | {"leader": leader}
