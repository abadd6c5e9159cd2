"""Attempts' answers as votes. Samples vote together by their answers, never by their verdicts."""

import numpy as np

from thinkledger.schema.arrays import NO_VOTE, RIGHT_VOTE, Bools, Ints

_MOST_UNDETERMINED_SHARE = 0.05
"""If more than this share of the problems have an answer that is judged both right and wrong, no votes are
counted. The answers are then not what was judged, as where tests judge a whole program.
"""


def votes_of(problem: Ints, answer: Ints, correct: Bools) -> Ints:
    """(rows,) votes, from each row's problem number, answer number (−1 for no answer) and verdict.

    An answer that is judged both right and wrong within one problem counts as wrong. Where that is common,
    every row gets `NO_VOTE`.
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
