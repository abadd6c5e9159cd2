"""Is the second configuration worse than the first by more than is allowed? A gate for CI.

It asks the rule behind every promise, at each budget and in each group. It passes only where the data shows
that it should, so attempts without a score count against the second.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from thinkledger.analysis.comparison.contrasts import Contrast
from thinkledger.fitting.selection.rule import Claim, needed_z, pair_z, times_as_many
from thinkledger.schema.amounts import budget_words, figure
from thinkledger.schema.wording import some_names


@dataclass(frozen=True)
class RegressionCheck:
    points: float
    """The loss that is allowed, in points."""
    verdict: Literal["worse", "not-worse", "undecided"]
    """`worse` if the loss is too large at some budget, and `not-worse` if it is within the limit at every
    one. Either holds at `confidence` over all the budgets.
    """
    budget: float | str
    """The budget that `sentence` is about: where a loss is surest, or may be greatest."""
    problems_needed: int | None
    """Roughly how many problems in all would settle an `undecided` check, if the loss stays as it is."""
    sentence: str
    confidence: float
    chance: float | None
    """In percent: the highest confidence at which the check would pass."""


class _Test(NamedTuple):
    row: Contrast
    z: float
    """The z-score that the second loses at most the allowed points. NaN where the error is not known."""
    hopeful_z: float
    """The same, with missing scores counted in the second's favour."""


def check_regression(
    rows: Sequence[Contrast],
    points: float,
    confidence: float,
    second: str,
    axis: str | None,
    uncompared: Sequence[str] = (),
) -> RegressionCheck:
    """`uncompared` names what should have been compared, and could not be."""
    tests = [_tested(row, points) for row in rows]
    known = [test for test in tests if not math.isnan(test.z)]
    chance = (
        Claim(0, min(test.z for test in known), 1).chance
        if len(known) == len(tests) and not uncompared
        else None
    )
    allowed = f"more than {points:g} point{'' if points == 1 else 's'}"

    def check(
        verdict: Literal["worse", "not-worse", "undecided"],
        row: Contrast,
        words: str,
        needed: int | None = None,
    ) -> RegressionCheck:
        return RegressionCheck(points, verdict, row.budget, needed, words, confidence, chance)

    # A loss in any one row fails the check, so the rows share that risk. A pass needs them all.
    failing_z, passing_z = -needed_z(confidence, len(rows)), needed_z(confidence)
    surest = min(known, key=lambda test: test.hopeful_z, default=None)
    if surest and surest.hopeful_z <= failing_z:
        words = f"Check failed: {second} is worse by {allowed}. It {_loss(surest.row, axis)}."
        return check("worse", surest.row, words)
    if surest is None or len(known) < len(tests):
        row = next(test.row for test in tests if math.isnan(test.z))
        words = f"Check undecided: the error of the scores at {budget_words(row.budget, axis)} is not known."
        return check("undecided", row, words)
    weakest = min(tests, key=lambda test: test.z)
    missing = max(row.missing_percent for row in rows)
    if uncompared or (missing and weakest.z < passing_z):
        lacking = some_names(uncompared) if uncompared else f"up to {figure(missing)}% of the attempts"
        words = (
            f"Check undecided: there is no usable score for {lacking}, and what is missing counts against"
            f" {second}. Finish the sweep, or score the attempts with `thinkledger regrade`."
        )
        return check("undecided", weakest.row, words)
    if weakest.z >= passing_z:
        words = f"Check passed: {second} is not worse by {allowed}, with {confidence:g}% confidence."
        return check("not-worse", weakest.row, words)
    if weakest.z < 0:
        needed = _problems_needed(weakest.row, -weakest.z, -failing_z)
    else:
        needed = max(_problems_needed(test.row, test.z, passing_z) for test in tests if test.z < passing_z)
    words = f"Check undecided: too few problems to tell whether {second} is worse by {allowed}."
    words += f" It {_loss(weakest.row, axis)}."
    if math.isinf(needed):
        return check(
            "undecided",
            weakest.row,
            f"{words} That is too near the limit for any practical number of problems.",
        )
    rounded = math.ceil(float(f"{needed:.2g}"))
    where = " in all" if weakest.row.value is None else " in that group"
    return check("undecided", weakest.row, f"{words} About {rounded:,} problems{where} would tell.", rounded)


def _tested(row: Contrast, points: float) -> _Test:
    if row.board is not None:
        z, hopeful_z = (
            pair_z(row.board, [1], [0], min(points, 100), hopeful)[0, 0] for hopeful in (False, True)
        )
        return _Test(row, float(z), float(hopeful_z))
    z = math.nan if row.standard_error is None else (points - row.difference) / max(row.standard_error, 1e-9)
    return _Test(row, z, z)


def _loss(row: Contrast, axis: str | None) -> str:
    where = "" if row.value is None else f" on {row.value or 'the problems without a value'}"
    verb = "loses" if row.difference >= 0 else "gains"
    return f"{verb} {abs(row.difference):.1f} points at {budget_words(row.budget, axis)}{where}"


def _problems_needed(row: Contrast, z: float, needed: float) -> float:
    factor = times_as_many(z, needed, row.n_problems) if row.n_problems else None
    return math.inf if factor is None else factor * (row.n_problems or 0)
