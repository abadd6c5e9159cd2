"""Drawing samples one at a time, in many seeded orders, and stopping when the vote is settled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from thinkledger.fitting.allocation.stable_answer import Answers
from thinkledger.schema.arrays import NO_VOTE, Floats, Ints, is_right


@dataclass(frozen=True)
class Spending:
    """What a policy scores and spends. The arrays have one shape, whose first axis is the problem."""

    share: Floats
    tokens: Floats
    samples: Floats


@dataclass(frozen=True)
class RunningVote:
    """One problem's vote after each sample. Arrays are (orders, steps)."""

    orders: Ints
    """Which of the problem's stored samples is drawn at each step."""
    leader: Ints
    runner_up: Ints
    """`leader` and `runner_up` are the vote counts of the two most frequent answers."""
    share: Floats
    """The score, from 0 to 1, if sampling stopped at this step."""
    tokens: Floats


def running_votes(answers: Answers, most_samples: int, n_orders: int, seed: int) -> Iterator[RunningVote]:
    """Yield each problem's vote in `n_orders` random orders. Each problem needs at least `most_samples`."""
    rng = np.random.default_rng(seed)
    for present, votes, tokens in zip(answers.present, answers.vote, answers.tokens, strict=True):
        orders = rng.random((n_orders, present.sum())).argsort(axis=1)[:, :most_samples]
        yield _running_vote(votes[present], tokens[present], orders)


def lead_confidence(leader: Ints | int, runner_up: Ints | int) -> Floats:
    """The Beta rule of Adaptive-Consistency (Aggarwal et al., 2023): the probability, from a flat prior,
    that the answer with the larger of these tallies is the likelier of the two.
    """
    confidence: Floats = _confidence_table(int(np.max([leader, runner_up])))[leader, runner_up]
    return confidence


def settled_after(vote: RunningVote, confidences: Sequence[float]) -> Ints:
    """(orders, confidences): the samples drawn until `lead_confidence` reaches each confidence, or all of
    them if it never does.
    """
    reached = np.maximum.accumulate(
        _confidence_table(vote.leader.shape[1])[vote.leader, vote.runner_up], axis=1
    )
    drawn: Ints = 1 + (reached[:, None, :-1] < np.array(confidences)[:, None]).sum(axis=2)
    return drawn


def stop_when_settled(vote: RunningVote, confidence: float) -> tuple[float, float, float]:
    """The score, tokens and samples of a vote that stops at `confidence`, each averaged over the orders."""
    drawn = settled_after(vote, [confidence])[:, 0]
    stop = (np.arange(len(drawn)), drawn - 1)
    return float(vote.share[stop].mean()), float(vote.tokens[stop].mean()), float(drawn.mean())


@lru_cache(maxsize=8)
def _confidence_table(most_samples: int) -> Floats:
    """A table of `lead_confidence`, indexed by [leader's votes, runner-up's votes].

    It is built from the Beta function's recurrence, which saves importing scipy.
    """
    table = np.empty((most_samples + 2, most_samples + 2))
    table[0], table[:, 0] = 0, 1
    for total in range(2, 2 * most_samples + 3):
        row = np.arange(max(total - most_samples - 1, 1), min(total, most_samples + 2))
        table[row, total - row] = (table[row - 1, total - row] + table[row, total - row - 1]) / 2
    return table[1:, 1:].round(12)


def _running_vote(votes: Ints, tokens: Floats, orders: Ints) -> RunningVote:
    drawn = votes[orders]
    tally = _times_seen(np.unique(votes, return_inverse=True)[1][orders]) * (drawn != NO_VOTE)
    # The second answer to reach a tally is a runner-up; all that reach the leader's tally are tied.
    place = _times_seen(tally)
    leader = np.maximum.accumulate(tally, axis=1)
    runner_up = np.maximum.accumulate(tally * (place > 1), axis=1)
    last_to_lead = np.maximum.accumulate(np.arange(orders.shape[1]) * (tally == leader), axis=1)
    n_leaders = np.take_along_axis(place, last_to_lead, axis=1)
    # The score is the share of the tied leaders that are right. So count the right answers that have drawn
    # level or ahead since the leader's tally last rose.
    leading = is_right(drawn) & (tally == leader)
    so_far, rose = np.cumsum(leading, axis=1), np.diff(leader, axis=1, prepend=0) > 0
    share = (so_far - np.maximum.accumulate((so_far - leading) * rose, axis=1)) / n_leaders
    return RunningVote(orders, leader, runner_up, share, np.cumsum(tokens[orders], axis=1))


def _times_seen(values: Ints) -> Ints:
    """For each entry, how often its row has held that value up to and including it."""
    n_rows, width = values.shape
    keys = (values + (values.max() + 1) * np.arange(n_rows)[:, None]).ravel()
    # In the smallest type that holds the keys, numpy sorts by radix, which is several times faster.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    counts = np.bincount(keys)
    seen = np.empty_like(keys)
    seen[order] = np.arange(1, len(keys) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
    table: Ints = seen.reshape(n_rows, width)
    return table
