"""What thinking longer and sampling more gain at each level of difficulty."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.run_samples import Samples
from thinkledger.fitting.intervals import Estimate, mean_difference
from thinkledger.fitting.sampling.votes import majority_at_k
from thinkledger.schema.arrays import Bools, Floats, Ints
from thinkledger.schema.vocabulary import Budget

_FEWEST_SAMPLES_TO_SPLIT = 4
_BANDS = ("easy", "medium", "hard")


@dataclass(frozen=True)
class LevelGain:
    level: str
    n_problems: int
    score: float
    """The score in percent of one sample at the full budget."""
    thinking_gain: Estimate | None
    """In points, from `Difficulty.from_budget` to the full budget."""
    sampling_gain: Estimate | None
    """In points, from one sample to a vote of `Difficulty.k`."""


@dataclass(frozen=True)
class Difficulty:
    basis: Literal["level", "pass-rate"]
    """What sets a problem's difficulty: the data set's own levels, or its pass rate on half of the samples.
    In that case the scores come from the other half.
    """
    from_budget: Budget | None
    k: int
    rows: tuple[LevelGain, ...]


def gains_by_difficulty(attempts: RunAttempts, samples: Samples, most_samples: int) -> Difficulty | None:
    """The gains at each level of difficulty. None if there are no levels and too few samples to estimate
    them.
    """
    full = samples.outcomes
    has_levels = any(problem.level for problem in attempts.problems)
    if full is None or not (has_levels or samples.largest_k >= _FEWEST_SAMPLES_TO_SPLIT):
        return None
    if has_levels:
        levels = np.array([problem.level or "no level" for problem in attempts.problems])
        names, scored = sorted(set(levels.tolist()), key=_level_order), full.present
    else:
        # Scoring on the samples that chose the bin would make hard problems look harder than they are.
        scored = full.present & (np.cumsum(full.present, axis=1) % 2 == 1)
        rate = _share_right(full, full.present & ~scored)
        levels, names = np.select([rate > 2 / 3, rate >= 1 / 3], _BANDS[:2], _BANDS[2]), list(_BANDS)
    k = min(most_samples, int(scored.sum(axis=1)[samples.attempted].min())) if attempts.has_votes else 1
    from_budget = attempts.budgets[0] if attempts.budgets[0] != samples.budget else None
    single = _share_right(full, scored)
    short = np.nan if from_budget is None else _share_right(attempts.at(from_budget), scored)
    voted = np.full(len(levels), np.nan)
    for problem in np.flatnonzero(samples.attempted) if k > 1 else ():
        (voted[problem],) = majority_at_k(full.vote[problem, scored[problem]], [k])
    rows = tuple(
        LevelGain(
            level=name,
            n_problems=int(members.sum()),
            score=100 * float(single[members].mean()),
            thinking_gain=_gain(np.where(members, single - short, np.nan), attempts.groups),
            sampling_gain=_gain(np.where(members, voted - single, np.nan), attempts.groups),
        )
        for name in names
        if (members := samples.attempted & (levels == name)).any()
    )
    return Difficulty("level" if has_levels else "pass-rate", from_budget, k, rows)


def _share_right(outcomes: Outcomes, among: Bools) -> Floats:
    counted = (among & outcomes.present).sum(axis=1)
    shares: Floats = outcomes.score.sum(axis=1, where=among & outcomes.present) / np.where(
        counted, counted, np.nan
    )
    return shares


def _gain(differences: Floats, groups: Ints | None) -> Estimate | None:
    return None if np.isnan(differences).all() else mean_difference(differences, groups=groups)


def _level_order(level: str) -> tuple[int, str]:
    band = _BANDS.index(level.casefold()) if level.casefold() in _BANDS else len(_BANDS)
    return band, re.sub(r"\d+", lambda number: number[0].zfill(12), level)
