"""Majority vote over every subset of k samples, so that the order of samples cannot matter.

Samples without an answer are drawn but do not vote. A tie of t answers gives each 1/t.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from thinkledger.schema.arrays import NO_VOTE, RIGHT_VOTE, Bools, Floats, Ints

LARGEST_EXACT_K = 128
_DRAWS = 2000


def majority_at_k(votes: Ints, ks: Sequence[int]) -> Floats:
    """(ks,): the expected score, from 0 to 1, of a majority vote of k of one problem's (samples,) votes.

    No k may exceed the number of samples.
    """
    tallies = Counter(votes.tolist())
    tallies.pop(NO_VOTE, None)
    right = [vote for vote in tallies if vote <= RIGHT_VOTE]
    if sum(tallies[vote] for vote in right) in (0, len(votes)):
        return np.full(len(ks), float(bool(right)))
    # Right answers that differ compete like any others. Those with equal tallies are equally likely to win,
    # so each tally is computed once.
    shares = np.zeros(len(ks))
    for tally, n_answers in Counter(tallies[vote] for vote in right).items():
        rivals = sorted(tallies.values(), reverse=True)
        rivals.remove(tally)
        shares += n_answers * _majority(len(votes), tally, tuple(rivals), tuple(ks))
    return np.minimum(shares, 1)


def leaders_share(tallies: Floats | Ints, right: Bools) -> Floats:
    """The share of the tied leaders that are right. `tallies` is (…, answers), and `right` is (answers,)."""
    leading = tallies == tallies.max(axis=-1, keepdims=True)
    share: Floats = (leading & right & (tallies > 0)).sum(axis=-1) / leading.sum(axis=-1)
    return share


@lru_cache(maxsize=20_000)
def _majority(n: int, n_right: int, rivals: tuple[int, ...], ks: tuple[int, ...]) -> Floats:
    largest = max((k for k in ks if k <= LARGEST_EXACT_K and k < n), default=0)
    exact = _counted(n, n_right, rivals, largest)
    shares = np.array([exact[k] if k <= largest else _drawn(n, n_right, rivals, k) for k in ks])
    shares.flags.writeable = False
    return shares


def _drawn(n: int, n_right: int, rivals: tuple[int, ...], k: int) -> float:
    """The chance that the right answer wins a vote of k, estimated by seeded draws where counting would be
    slow.

    For k = n there is one possible draw, so the result is exact.
    """
    urn = [n - n_right - sum(rivals), n_right, *rivals]
    tallies = (
        np.array([urn]) if k == n else np.random.default_rng(0).multivariate_hypergeometric(urn, k, _DRAWS)
    )
    return float(leaders_share(tallies[:, 1:], np.arange(len(urn) - 1) == 0).mean())


def _counted(n: int, n_right: int, rivals: tuple[int, ...], largest_k: int) -> Floats:
    """The exact chance that the right answer wins a vote of k, for k = 0 … largest_k.

    The arrays are polynomials in which the coefficient of x^k counts subsets of k samples.
    """
    size = largest_k + 1
    right = _subsets(n_right, n, size)
    # With more right votes than this, no rival can draw level.
    contested = min(n_right, max(rivals, default=0), largest_k // 2)
    outright = np.where(np.arange(size) > contested, right, 0)
    wins = np.convolve(outright, _subsets(n - n_right, n, size))[:size]
    for lead in range(1, contested + 1):
        threats = tuple(count for count in rivals if count >= lead)
        wins[lead:] += right[lead] * _not_overtaken(n, n - n_right - sum(threats), threats, lead, size)
    shares: Floats = np.minimum(wins / _subsets(n, n, size), 1)
    return shares


@lru_cache(maxsize=20_000)
def _not_overtaken(n: int, n_harmless: int, threats: tuple[int, ...], lead: int, size: int) -> Floats:
    """Count, by size, the subsets of the other samples in which no rival has more than `lead` votes.

    A subset in which t rivals have exactly `lead` counts as 1 / (1 + t).
    """
    room = size - lead
    most_ties = min(len(threats), (room - 1) // lead)
    # Row t holds the subsets with t ties. The spare columns let one convolution serve every row.
    by_ties = np.zeros((most_ties + 1, room + lead))
    by_ties[0, :room] = _subsets(n_harmless, n, size)[:room]
    for count in threats:
        ways = _subsets(count, n, size)
        grown = np.convolve(by_ties.ravel(), ways[:lead])[: by_ties.size].reshape(by_ties.shape)
        grown[1:, lead:] += ways[lead] * by_ties[:-1, :room]
        grown[:, room:] = 0
        by_ties = grown
    weighed: Floats = (1 / np.arange(1, most_ties + 2)) @ by_ties[:, :room]
    return weighed


@lru_cache(maxsize=20_000)
def _subsets(count: int, n: int, size: int) -> Floats:
    """C(count, k) for k < size, times (size / n)^k: that cancels in the end and averts overflow."""
    drawn = np.arange(size - 1)
    return np.concatenate([[1.0], np.cumprod(np.maximum(count - drawn, 0) / (drawn + 1) * size / n)])
