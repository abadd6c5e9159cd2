"""Best-of-N and the reward-weighted vote. A sample without an answer is drawn, but never chosen."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from thinkledger.fitting.sampling.votes import leaders_share
from thinkledger.schema.arrays import NO_VOTE, Bools, Floats, Ints, is_right
from thinkledger.schema.policy_records import Ranker, Weighting

_DRAWS = 1000


def best_of_k(rewards: Floats, scores: Floats | Bools, ks: Sequence[int]) -> Floats:
    """(ks,): one problem's exact expected score, from 0 to 1, if the highest reward of k samples is picked.

    Give a reward of −inf to a sample without an answer. Samples with equal rewards are equally likely picks.
    """
    _, rank, tied = np.unique(rewards, return_inverse=True, return_counts=True)
    right_share = np.bincount(rank, weights=scores) / tied
    # Row m holds C(m, k) / C(n, k): the chance that all k come from the m lowest rewards.
    left = np.arange(len(rewards), 0, -1)[:, None]
    falling = np.cumprod(np.maximum(left - np.array(ks), 0) / left, axis=0)
    all_among = np.vstack([falling[::-1], np.ones(len(ks))])
    shares: Floats = right_share @ np.diff(all_among[np.append(0, np.cumsum(tied))], axis=0)
    return shares


def weighting_for(ranks: Floats, ranked_by: Ranker) -> Weighting:
    """Choose how to turn the samples' rewards or confidences into vote weights.

    Negative values need a transform, or a sample would count against the answer that it gives.
    """
    if not (ranks < 0).any():
        return "plain"
    return "log-probability" if ranked_by == "confidence" and not (ranks > 0).any() else "logit"


def vote_weights(ranks: Floats, weighting: Weighting) -> Floats:
    if weighting == "plain":
        return ranks
    return np.exp(ranks if weighting == "log-probability" else -np.logaddexp(0, -np.nan_to_num(ranks)))


def weighted_vote_at_k(votes: Ints, weights: Floats, ks: Sequence[int]) -> Floats:
    """(ks,): one problem's expected score, from 0 to 1, under a weighted vote of k samples.

    It is the mean over all subsets of k where they are few, and otherwise over seeded random subsets.
    """
    right = is_right(votes)
    if right.all() or not right.any():
        return np.full(len(ks), float(right[0]))
    # Sorted, so that the seeded subsets do not depend on how the samples were numbered.
    order = np.lexsort((weights, votes))
    answers = np.unique(votes[votes != NO_VOTE])
    ballots = votes[order, None] == answers
    weighted = np.where(ballots, weights[order, None], 0)
    shares = []
    for k in ks:
        if k == 1:
            shares.append(right.mean())
            continue
        subsets = _subsets_of(len(votes), k)
        # The 1 keeps an answer of weight 0 above one that nobody gave; rounding lets equal sums tie.
        tallies = np.round(subsets @ weighted, 12) + (subsets @ ballots > 0)
        shares.append(leaders_share(tallies, is_right(answers)).mean())
    return np.array(shares)


@lru_cache(maxsize=32)
def _subsets_of(n: int, k: int) -> Floats:
    """(subsets, n): a row of 0s and 1s for each subset of k samples, or for a seeded draw if
    there are many.
    """
    if math.comb(n, k) <= _DRAWS:
        members = np.array(list(itertools.combinations(range(n), k)))
    else:
        members = np.random.default_rng(0).random((_DRAWS, n)).argsort(axis=1)[:, :k]
    subsets = np.zeros((len(members), n))
    np.put_along_axis(subsets, members, 1, axis=1)
    return subsets
