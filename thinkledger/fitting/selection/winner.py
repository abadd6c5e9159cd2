"""The winner's curse.

The best of many noisy scores is too high, because luck helped to choose it. So the evidence is split:
draw an error with the scores' own covariance, choose on score + error, and read the choice off
score − error. The two are independent, as two halves of the problems would be, so the mean over draws is
a fair estimate of what the choice is worth. It errs low, by what choosing on half the evidence loses.

That estimate is noisy. Where many options differ by no more than chance, shrinking the winner towards
their mean (James–Stein) is far steadier, and takes its place. A winner that is clearly ahead of every
other option would have won without luck, so it keeps its score.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thinkledger.fitting.intervals import TAIL, Z
from thinkledger.fitting.selection.pareto import rising
from thinkledger.fitting.selection.scoreboard import Scoreboard
from thinkledger.schema.arrays import Bools, Floats, Ints

_DRAWS = 1000
_MOST_ERRORS = 5_000_000
"""The limit on draws × contenders. A very large study gets fewer draws, to stay within memory."""


class Contest:
    def __init__(self, board: Scoreboard, seed: int = 0) -> None:
        self._scores = board.score.round(9)
        errors = np.round(_draw_errors(board, np.random.default_rng(seed)), 9)
        # With each error's negative beside it, a lone contender gets exactly its own score.
        self._errors = np.concatenate([errors, -errors])

    def expected_scores(self, orders: Sequence[Sequence[int]]) -> Floats:
        """Each contender's score in points, corrected for the luck of being chosen.

        Each order lists the contenders by one kind of cost, rising. A leader is a contender that scores more
        than all before it. It is corrected as the winner of its field: all contenders before the next leader.
        The others get the correction of the leaders with similar scores. The result is never above the
        observed score, and never falls as that rises.
        """
        won = [self._leaders_worth(np.array(order)) for order in orders]
        seen, worth = np.concatenate(won, axis=1)
        levels = np.unique(seen)
        ceilings = np.array([worth[seen >= level].min() for level in levels])
        luck = np.interp(self._scores, levels, levels - ceilings)
        expected: Floats = np.clip(self._scores - luck, 0, None).round(9)
        return expected

    def _leaders_worth(self, order: Ints) -> Floats:
        """(2, leaders): the leaders' observed and corrected scores. Most arrays inside are
        (draws, fields).
        """
        scores, errors = self._scores[order], self._errors[:, order]
        leaders = np.array(rising(range(len(order)), scores.tolist()))
        sizes = np.append(leaders[1:], len(order))

        def field_mean(values: Floats) -> Floats:
            means: Floats = np.cumsum(np.add.reduceat(values, leaders, axis=-1), axis=-1) / sizes
            return means

        lucky = scores + errors
        ahead = np.where(lucky == np.maximum.accumulate(lucky, axis=1), np.arange(len(order)), 0)
        chosen = _field_max(ahead, leaders)
        fresh = (scores[chosen] - np.take_along_axis(errors, chosen, axis=1)).mean(axis=0)
        seen, mean, mean_error = scores[leaders], field_mean(scores), field_mean(errors)
        by_chance = field_mean(errors**2) - mean_error**2
        trust = _trust(by_chance, _field_max(errors, leaders) - mean_error >= seen - mean)
        luck_share = np.minimum(by_chance.mean(axis=0) / np.maximum(field_mean(scores**2) - mean**2, 1e-9), 1)
        luck = trust * luck_share * (seen - mean) + (1 - trust) * (seen - fresh)
        closeness = _closeness(scores, errors, leaders, sizes)
        return np.array([seen, np.clip(seen - luck * closeness, 0, seen)])


def corrected_interval(low: float, high: float, luck: float) -> tuple[float, float]:
    """The winner's interval, given the points that the correction took off its score.

    The top stays: a winner that really is better is corrected too far, and must still be covered.
    """
    return max(low - luck, 0), high


def _field_max(values: NDArray[Any], leaders: Ints) -> NDArray[Any]:
    return np.maximum.accumulate(np.maximum.reduceat(values, leaders, axis=1), axis=1)


def _trust(by_chance: Floats, led_as_far: Bools) -> Floats:
    """For each field, the weight from 0 to 1 of the James–Stein estimate.

    It is high where the field has many independent options, and chance alone could give the leader its lead.
    """
    variance = by_chance.var(axis=0)
    # As for a chi-squared variable. Nested budgets count for far fewer than their number.
    degrees_of_freedom = 2 * by_chance.mean(axis=0) ** 2 / np.where(variance > 1e-12, variance, np.inf)
    enough = 1 - 2 / np.maximum(degrees_of_freedom, 2)
    trust: Floats = enough * np.minimum(led_as_far.mean(axis=0) / (2 * TAIL), 1)
    return trust


def _closeness(scores: Floats, errors: Floats, leaders: Ints, sizes: Ints) -> Floats:
    """For each leader, the share of the correction that applies.

    It is 1 with a rival inside one standard error, and falls to 0 as the smallest lead becomes significant.
    """
    squares = (errors**2).mean(axis=0)
    variance = squares[leaders, None] + squares - 2 * errors[:, leaders].T @ errors / len(errors)
    spread, gaps = np.sqrt(variance.round(9).clip(0)), scores[leaders, None] - scores
    # Copies of the winner are no rivals: choosing among them takes no luck.
    rivals = ((spread > 0) | (gaps != 0)) & (np.arange(len(scores)) < sizes[:, None])
    leads = np.where(rivals, gaps / np.maximum(spread, 1e-12), Z)
    closeness: Floats = np.interp(leads.min(axis=1), (1, Z), (1, 0))
    return closeness


def _draw_errors(board: Scoreboard, rng: np.random.Generator) -> Floats:
    """(draws, options) random errors, in points. Each problem gets one normal weight, shared by
    all options.
    """
    # Three right out of three has no spread, but is no more certain than one problem more would make it.
    unseen = np.where(board.errors.any(axis=1), 0, 100 / (board.units + 2))
    loadings = np.column_stack(
        [board.errors * np.sqrt(board.units / (board.units - 1).clip(1))[:, None], unseen]
    )
    n_draws = max(min(_DRAWS, _MOST_ERRORS // max(loadings.shape)), _DRAWS // 5)
    errors: Floats = rng.standard_normal((n_draws, loadings.shape[1])) @ loadings.T
    return errors
