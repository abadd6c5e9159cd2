"""The tokens and dollars that the rest of a run is likely to take, judged by its stored attempts."""

from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.workloads import Workload
from thinkledger.fitting.significance import ALPHA, POWER, critical_z
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.schema.arrays import Floats
from thinkledger.schema.grouping import grouped
from thinkledger.schema.method_table import METHODS, limits_thinking
from thinkledger.schema.run_records import Problem
from thinkledger.schema.vocabulary import Budget

_GUESSED_DISAGREEMENT, _GUESS_WEIGHT = 0.25, 4
"""A prior for the share of problems on which two options differ, and the prior's weight in problems."""
_LEAST_RELATIVE_SPREAD = 0.25
"""A prior for the costs' standard deviation over their mean, with the weight of one problem.

It is needed because a few attempts that all reached their cap do not show that every one will.
"""


class Expectation(NamedTuple):
    """An expected amount, with its 95% interval."""

    value: float
    low: float
    high: float

    def at_most(self, ceiling: float | None) -> "Expectation":
        return self if ceiling is None else Expectation(*(min(one, ceiling) for one in self))


class _Added(NamedTuple):
    """What one budget adds to each sample. Arrays are (problems, samples)."""

    at: Outcomes
    tokens: Floats
    usd: Floats


def expected_spending(
    plan: RunPlan, attempts: RunAttempts, rates: Rates
) -> tuple[Expectation | None, Expectation | None]:
    """The decoded tokens and the dollars expected for the attempts that a run lacks. None if unknown."""
    if METHODS[plan.run.settings["method"]].counts:
        return None, None  # These budgets are not tokens, so one says nothing of what another takes.
    tokens, usd = [], []
    trace: Floats | float = 0.0
    sweep = plan.sweep
    for budget in plan.budgets:
        if (found := _nearest(attempts, budget, limits_thinking(attempts.run.method))) is None:
            return None, None
        at, own_trace, rest = found
        if sweep.engine_kind.takes_tokens:
            added = _cut_from_trace(at, trace if sweep.share else 0.0, own_trace, rest, rates)
            trace = own_trace if np.isscalar(trace) else np.where(at.present, own_trace, trace)
        else:
            per_token = rates.usd(Workload(1)) or 0
            added = _Added(
                at, own_trace + rest, rates.attempt_usd(at) + per_token * (own_trace + rest - at.tokens)
            )
        n_lacking = plan.count_lacking(budget)
        tokens.append(_total(added.at, added.tokens, n_lacking, plan.samples))
        usd.append(_total(added.at, added.usd, n_lacking, plan.samples))
    return add_up(tokens), add_up(usd)


def add_up(parts: list[Expectation | None]) -> Expectation | None:
    """The sum of the parts, or None if any is unknown.

    The parts rest on the same problems, so their errors are taken to be fully correlated.
    """
    known = [part for part in parts if part is not None]
    return Expectation(*map(sum, zip(*known, strict=True))) if known and len(known) == len(parts) else None


def smallest_difference(runs: Sequence[RunAttempts], problems: Sequence[Problem]) -> float:
    """The smallest difference in score, in points, that a comparison on `problems` is likely to detect.

    It assumes that options differ as the stored ones do. The problems of one group count as one.
    """
    columns: dict[tuple[str, str], int] = {}
    cells = [
        (row, columns.setdefault((attempts.run.benchmark, problem.group or problem.id), len(columns)), share)
        for row, (attempts, budget) in enumerate(
            (one, budget) for one in runs for budget in one.coarse_budgets(8)
        )
        for problem, share in zip(attempts.problems, attempts.at(budget).shares, strict=True)
        if not np.isnan(share)
    ]
    shares = np.full((cells[-1][0] + 1 if cells else 0, len(columns)), np.nan)
    for place, own in grouped(cells, lambda cell: cell[:2]).items():
        shares[place] = fmean(share for _, _, share in own)
    gaps = [
        known
        for one, other in combinations(shares, 2)
        if (known := (one - other)[~np.isnan(one - other)]).size
    ]
    variances = [
        (gap.size * gap.var() + _GUESS_WEIGHT * _GUESSED_DISAGREEMENT) / (gap.size - 1 + _GUESS_WEIGHT)
        for gap in gaps
    ]
    variance = np.mean(variances) if variances else _GUESSED_DISAGREEMENT
    errors = critical_z(ALPHA) + NormalDist().inv_cdf(POWER)
    n_groups = len({problem.group or problem.id for problem in problems})
    return min(100 * errors * float(np.sqrt(variance / n_groups)), 100)


def _nearest(
    attempts: RunAttempts, budget: Budget, of_thinking: bool
) -> tuple[Outcomes, Floats, Floats] | None:
    """Predict the tokens at `budget` from the nearest stored budget, or return None if there is none.

    Returns the stored outcomes, the predicted tokens that `budget` limits, and the other tokens. Both arrays
    are (problems, samples). An attempt that used all of a smaller budget is taken to use all of this one.
    """
    numbers = attempts.token_budgets if isinstance(budget, int) else ()
    if not numbers and budget not in attempts.budgets:
        return None
    stored = next((one for one in numbers if one >= int(budget)), numbers[-1]) if numbers else budget
    at = attempts.at(stored)
    limited = (
        np.where(np.isnan(at.thinking_tokens), at.tokens, at.thinking_tokens) if of_thinking else at.tokens
    )
    rest = at.tokens - limited
    if stored != budget:
        was_cut = (limited >= int(stored)) | ((at.spliced_tokens > 0) & (not of_thinking))
        limited = np.where(was_cut, budget, np.minimum(limited, budget))
    return at, limited, rest


def _cut_from_trace(
    at: Outcomes, before: Floats | float, trace: Floats, rest: Floats, rates: Rates
) -> _Added:
    """What one budget adds to a shared trace that has `before` tokens already.

    It adds the trace's new tokens and, if there are any, a fork that reads the whole trace again.
    """
    prompt, grown = np.nan_to_num(at.prompt_tokens), (trace - before).clip(0)
    forks = (grown > 0) & (at.spliced_tokens > 0)
    decoded = grown + forks * rest
    sent = prompt * (np.asarray(before) == 0) + forks * (prompt + trace + at.spliced_tokens)
    writing, reading = rates.usd(Workload(1)), rates.usd(Workload(0, 1))
    return _Added(
        at, decoded, np.nan * decoded if writing is None else writing * decoded + (reading or 0) * sent
    )


def _total(at: Outcomes, values: Floats, n_attempts: int, samples: int) -> Expectation | None:
    """The expected total of `n_attempts` more values. Costs are skewed, so the interval is on a log scale."""
    from scipy.special import stdtrit

    if not n_attempts:
        return Expectation(0, 0, 0)
    seen = at.per_problem(values)
    seen = seen[~np.isnan(seen)]
    if not seen.size:
        return None
    mean = float(seen.mean())
    spread = np.sqrt(
        (seen.size * seen.var() / (mean or 1) ** 2 + _LEAST_RELATIVE_SPREAD**2) / max(seen.size - 1, 1)
    )
    error = stdtrit(max(seen.size - 1, 1), 0.975) * spread * np.sqrt(1 / seen.size + samples / n_attempts)
    total, factor = mean * n_attempts, float(np.exp(min(error, 10)))
    return Expectation(total, total / factor, total * factor)
