"""A run's attempts as arrays, and the one place that decides what an attempt is at a given budget."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from thinkledger.fitting.groups import group_numbers
from thinkledger.ledger.attempt_columns import MAY_BE_UNKNOWN
from thinkledger.schema.arrays import NO_VOTE, Bools, Floats, Ints
from thinkledger.schema.run_records import Problem, Run
from thinkledger.schema.vocabulary import NATURAL, STATUSES, Budget, Status, budget_order

BLANK_ROW: dict[str, Any] = {
    "status": np.int8(STATUSES.index("no-answer")),
    "vote": np.int64(NO_VOTE),
    "score": 0.0,
    "spliced_tokens": 0.0,
    "truncated": False,
    "over_budget": False,
    "reward_calls": np.nan,
    **dict.fromkeys(MAY_BE_UNKNOWN, np.nan),
}
"""The fields of a row, and what they are where there is no attempt."""
_ALWAYS_HELD = ("status", "vote", "score", "tokens", "prompt_tokens", "thinking_tokens", "truncated")
_OBSERVED_COSTS = ("usd", "seconds", "steps")
_OF_THE_PROMPT = ("prompt_tokens", "cached_tokens", "cache_write_tokens")
FEW_GAPS_PERCENT = 5
"""If at most this share of the attempts at a budget lack a token count, the others' mean stands in."""
_NEARLY_ALL = 0.9
_MOST_CAPS = 16
_LEAST_TOKEN_CAP = 10

Number = TypeVar("Number", int, float)


def row_type(filled: Collection[str]) -> np.dtype[np.void]:
    """The dtype of a run's rows. It has only the usual fields and the `filled` ones, to keep large runs
    small.
    """
    held = (name for name in BLANK_ROW if name in _ALWAYS_HELD or name in filled)
    return np.dtype([(name, np.asarray(BLANK_ROW[name]).dtype) for name in held])


@dataclass(frozen=True)
class Outcomes:
    """One run at one budget. Arrays are (problems, samples); unknown numbers are NaN.

    Problems are in the order of `RunAttempts.problems`. Read a cell only where `present`.
    """

    budget: Budget
    present: Bools
    unscored: Bools
    """True for an attempt that is pending, or whose scorer failed. Such an attempt is not `present`."""
    stated: Bools
    """True where a stored row has exactly this budget. For a probed trace, it means a probe was made here."""
    status: NDArray[np.int8]
    """An index into `STATUSES`."""
    vote: Ints
    """Equal within a problem for equal answers; `NO_VOTE` where there is no answer."""
    score: Floats
    """From 0 to 1."""
    tokens: Floats
    prompt_tokens: Floats
    thinking_tokens: Floats
    spliced_tokens: Floats
    reward: Floats
    truncated: Bools
    over_budget: Bools
    usd: Floats
    seconds: Floats
    steps: Floats
    cached_tokens: Floats
    confidence: Floats
    cache_write_tokens: Floats
    reward_calls: Floats
    tier: Floats
    """An index into `SERVICE_TIERS`."""

    def has_status(self, status: Status) -> Bools:
        matches: Bools = self.status == STATUSES.index(status)
        return matches & self.present

    @property
    def correct(self) -> Bools:
        return self.has_status("correct")

    @property
    def shares(self) -> Floats:
        """(problems,) mean scores from 0 to 1; NaN where a problem has no scored attempt."""
        return self.per_problem(self.score)

    @cached_property
    def n_samples(self) -> Ints:
        """(problems,)"""
        counts: Ints = self.present.sum(axis=1)
        return counts

    def total_per_problem(self, values: Floats | Bools) -> Floats:
        """(problems,) sums over the samples; NaN where a problem has none, or a value is unknown."""
        return np.where(self.n_samples > 0, np.where(self.present, values, 0).sum(axis=1), np.nan)

    def per_problem(self, values: Floats | Bools) -> Floats:
        """(problems,) means over the samples; NaN where a problem has none, or a value is unknown."""
        means: Floats = self.total_per_problem(values) / self.n_samples.clip(1)
        return means

    def filled(self, name: str) -> Floats:
        """A column with the gaps that a service leaves filled in. A column that is all gaps stays so.

        Cached tokens are left out where there are none, and become 0. Counts are left out of some errors, and
        become the mean of the others. For generated tokens, that holds only if few lack it and none was cut.
        """
        values: Floats = getattr(self, name)
        gaps, known = np.isnan(values) & self.present, ~np.isnan(values) & self.present
        if not (gaps.any() and known.any()):
            return values
        if name == "cached_tokens":
            return np.where(gaps, 0, values)
        are_few = 100 * gaps.sum() <= FEW_GAPS_PERCENT * self.present.sum() and not self.truncated[gaps].any()
        if name == "prompt_tokens" or (name == "tokens" and are_few):
            return np.where(gaps, values[known].mean(), values)
        return values

    @property
    def tokens_or_cap(self) -> Floats:
        """Tokens generated. Where that is not known, the cap: the most that the attempt can have used."""
        tokens = self.filled("tokens")
        return tokens if isinstance(self.budget, str) else np.where(np.isnan(tokens), self.budget, tokens)

    @cached_property
    def tokens_read(self) -> Floats:
        """The prompt and what was spliced in. Where no prompt's length is known, prompts count as 0."""
        read: Floats = np.nan_to_num(self.filled("prompt_tokens")) + self.spliced_tokens
        return read

    def mean(self, values: Floats | Bools) -> float | None:
        """The mean with each attempted problem weighing the same; None if any value is unknown."""
        means = self.per_problem(values)[self.n_samples > 0]
        return float(means.mean()) if means.size and not np.isnan(means).any() else None

    def share_of_replies(self, flagged: Bools) -> float:
        """The share of replies that are `flagged`. Unlike `mean` it counts unscored attempts too, because a
        reply can be cut off whether or not it has a score.
        """
        replied = self.present | self.unscored
        counts = replied.sum(axis=1)
        return float(((flagged & replied).sum(axis=1)[counts > 0] / counts[counts > 0]).mean())

    def capped(self, cost: str, cap: float, label: str) -> "Outcomes":
        """These outcomes under a hard limit on one observed cost, such as `usd`.

        An attempt that took more than `cap` has no answer, and its other costs are unknown. An attempt whose
        cost is unknown is not present.
        """
        used = getattr(self, cost)
        cut = used > cap
        lost = ("status", "vote", "score", "tokens", "thinking_tokens", *_OF_THE_PROMPT, *_OBSERVED_COSTS)
        changes = {name: np.where(cut, BLANK_ROW[name], getattr(self, name)) for name in lost}
        changes |= {cost: np.minimum(used, cap), "truncated": self.truncated | cut}
        return replace(self, budget=label, present=self.present & ~np.isnan(used), **changes)


@dataclass(frozen=True)
class RunAttempts:
    """Every attempt of a run, without its text. A run that stores only counts has problems and no rows."""

    run: Run
    problems: tuple[Problem, ...]
    budgets: tuple[Budget, ...]
    """The budgets that occur in the rows, sorted by `budget_order`."""
    sample_ids: Ints
    """(problems, samples): the stored number of each sample, rising; -1 pads shorter problems."""
    row_keys: Ints
    """(rows,) keys, rising. A key is (flat index into `sample_ids`) × len(budgets) + (index into
    `budgets`).
    """
    rows: NDArray[np.void]
    """(rows,) of `row_type`."""

    @cached_property
    def groups(self) -> Ints | None:
        """(problems,) group numbers, for the functions that resample. None where every problem
        stands alone.
        """
        return group_numbers([problem.group for problem in self.problems])

    @property
    def is_unfinished(self) -> bool:
        """Whether the sweep was stopped or is still running. Never true of a race, which leaves budgets
        incomplete on purpose.
        """
        return self.run.state != "finished" and not self.run.race

    def missing_shares(self, outcomes: Outcomes) -> Floats:
        """(problems,): the share of attempts that should have a score and do not, from 0 to 1."""
        planned = outcomes.n_samples + outcomes.unscored.sum(axis=1)
        if self.is_unfinished:
            planned = np.full(len(planned), planned.max(initial=1))
        shares: Floats = (planned - outcomes.n_samples) / planned.clip(1)
        return shares

    @property
    def token_budgets(self) -> tuple[int, ...]:
        return tuple(budget for budget in self.budgets if isinstance(budget, int))

    @cached_property
    def derived_caps(self) -> tuple[int, ...]:
        """Round token caps that span the attempts' lengths, if the run has only natural ends. Otherwise
        empty.

        They replay a hard stop: an attempt that is longer than the cap has no answer.
        """
        tokens = self.rows["tokens"]
        if self.budgets != (NATURAL,) or np.isnan(tokens).any() or not (tokens > 0).any():
            return ()
        return tuple(int(cap) for cap in round_caps(tokens, whole=True) if cap >= _LEAST_TOKEN_CAP)

    @property
    def curve_budgets(self) -> tuple[Budget, ...]:
        """Every budget at which the run can be scored, in `budget_order`."""
        return (*self.derived_caps, *self.budgets)

    def coarse_budgets(self, most: int) -> tuple[Budget, ...]:
        """`curve_budgets`, with the numeric ones thinned to at most `most`, about evenly spaced on a log
        scale.
        """
        labels = (budget for budget in self.budgets if isinstance(budget, str))
        return tuple(
            sorted((*_spread(self.derived_caps or self.token_budgets, most), *labels), key=budget_order)
        )

    @cached_property
    def full_budget(self) -> Budget:
        """The last budget with nearly as many scored attempts as any. It is usually the natural end or the
        largest budget.
        """
        counts = {}
        for budget in reversed(self.budgets):
            counts[budget] = self.at(budget).present.sum()
            if counts[budget] == (self.sample_ids >= 0).sum():
                break
        enough = max(_NEARLY_ALL * max(counts.values(), default=0), 1)
        return next((budget for budget, count in counts.items() if count >= enough), NATURAL)

    @cached_property
    def is_right_or_wrong(self) -> bool:
        """False where an attempt has a score between 0 and 1."""
        return not (self.rows["status"] == STATUSES.index("partial")).any()

    @cached_property
    def has_votes(self) -> bool:
        """False where the attempts' answers are not known, or are not simply right or wrong."""
        judged = np.isin(self.rows["status"], (STATUSES.index("correct"), STATUSES.index("wrong")))
        return bool(
            self.rows.size and self.is_right_or_wrong and (self.rows["vote"][judged] != NO_VOTE).all()
        )

    def at(self, budget: Budget) -> Outcomes:
        """The outcome of each attempt at `budget`.

        An attempt whose natural end is known has an outcome at every token budget. That is its row at that
        budget, else its end if that fits, else its last earlier answer, else no answer. Any other attempt is
        present only where it has a row at the budget, so an unfinished sweep is never scored as wrong.
        """
        source = self._row_named(budget)
        stated = source >= 0
        present = stated
        cut = np.zeros_like(stated)
        if isinstance(budget, int):
            ended = (self._ends["tokens"] <= budget) & ~stated
            cut = (self._ends["tokens"] > budget) & ~stated
            source = np.where(ended, self._end_rows, np.where(cut, self._row_before(budget), source))
            present = stated | ended | cut
        rows, held = self._take(source), set(self.rows.dtype.names or ())
        if cut.any():
            rows["tokens"][cut] = budget
            for name in held.intersection((*_OF_THE_PROMPT, "tier")):
                rows[name][cut] = self._ends[name][cut]
            rows["thinking_tokens"][cut] = np.minimum(self._ends["thinking_tokens"][cut], budget)
            rows["truncated"][cut] = True
            for name in held.intersection(_OBSERVED_COSTS):
                rows[name][cut] = np.nan
        columns = {
            name: np.ascontiguousarray(rows[name]) if name in held else np.broadcast_to(blank, rows.shape)
            for name, blank in BLANK_ROW.items()
        }
        unscored = present & np.isnan(columns["score"])
        return Outcomes(budget, present & ~unscored, unscored, stated & ~unscored, **columns)

    def _take(self, indices: Ints) -> NDArray[np.void]:
        """The rows at `indices`, with a blank one for −1."""
        blank = np.array(tuple(BLANK_ROW[name] for name in self.rows.dtype.names or ()), self.rows.dtype)
        # On a structured array, `take` is many times faster than indexing.
        rows: NDArray[np.void] = (self.rows if self.rows.size else blank[None]).take(indices)
        rows[indices < 0] = blank
        return rows

    @cached_property
    def _end_rows(self) -> Ints:
        return self._row_named(NATURAL)

    @cached_property
    def _ends(self) -> NDArray[np.void]:
        return self._take(self._end_rows)

    @property
    def end_tokens(self) -> Floats:
        """(problems, samples): the length at which each attempt ended by itself, or NaN."""
        tokens: Floats = self._ends["tokens"]
        return tokens

    def _row_named(self, budget: Budget) -> Ints:
        if budget not in self.budgets:
            return np.full(self.sample_ids.shape, -1)
        index = self.budgets.index(budget)
        return self._last_row_between(index, index)

    def _row_before(self, budget: int) -> Ints:
        earlier = [index for index, one in enumerate(self.budgets) if isinstance(one, int) and one < budget]
        if not earlier:
            return np.full(self.sample_ids.shape, -1)
        return self._last_row_between(earlier[0], earlier[-1])

    def _last_row_between(self, first: int, last: int) -> Ints:
        """For each attempt, its last row with a budget index in first..last, or -1."""
        starts = np.arange(self.sample_ids.size).reshape(self.sample_ids.shape) * len(self.budgets)
        if last not in self._last_rows:
            self._last_rows[last] = np.searchsorted(self.row_keys, starts + last, side="right") - 1
        found = self._last_rows[last]
        if not self.row_keys.size:
            return found.copy()
        return np.where((found >= 0) & (self.row_keys[found] >= starts + first), found, -1)

    @cached_property
    def _last_rows(self) -> dict[int, Ints]:
        """A cache of the row search, by budget index. It is the slowest part of `at`, which reports call
        often.
        """
        return {}


def round_caps(used: Floats, *, whole: bool) -> tuple[float, ...]:
    """Round numbers from about the least of what attempts `used` to just under the most."""
    used = used[used > 0]
    least, most = np.quantile(used, 0.01), used.max()
    steps = (1, 1.5, 2, 3, 4, 5, 6, 8)
    numbers = (float(f"{step}e{power}") for power in range(-8, 9) for step in steps)
    caps = (cap for cap in numbers if least <= cap < most and not (whole and cap % 1))
    return _spread(tuple(caps), _MOST_CAPS)


def _spread(budgets: tuple[Number, ...], most: int) -> tuple[Number, ...]:
    if len(budgets) <= most:
        return budgets
    logs = np.log(budgets)
    nearest = np.abs(logs[:, None] - np.linspace(logs[0], logs[-1], most)).argmin(axis=0)
    return tuple(budgets[index] for index in np.unique(nearest))
