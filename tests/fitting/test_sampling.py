"""Selection rules against listing every subset, and the forecast against known difficulty."""

from collections import defaultdict
from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from thinkledger.fitting.sampling.coverage import pass_at_k
from thinkledger.fitting.sampling.forecast import forecast_pass_at_k
from thinkledger.fitting.sampling.rewards import best_of_k, weighted_vote_at_k
from thinkledger.fitting.sampling.votes import majority_at_k

# A vote of −1 is no answer and 0 is right; rewards are few, so that they tie.
SAMPLES = st.lists(
    st.tuples(st.integers(-1, 3), st.sampled_from([0.0, 0.1, 0.2, 0.3])), min_size=1, max_size=8
)


def over_subsets(samples, share):
    return [np.mean([share(one) for one in combinations(samples, k)]) for k in range(1, len(samples) + 1)]


def share_of_win(ballots):
    totals = defaultdict(float)
    for vote, weight in ballots:
        if vote >= 0:
            totals[vote] += round(10 * weight)
    leaders = [vote for vote in totals if totals[vote] == max(totals.values())]
    return (0 in leaders) / max(len(leaders), 1)


def columns(samples):
    votes, rewards = map(np.array, zip(*samples, strict=True))
    return votes, rewards, range(1, len(samples) + 1)


@given(SAMPLES)
def test_the_vote_is_the_mean_over_all_subsets(samples):
    votes, _, ks = columns(samples)
    expected = over_subsets([(vote, 1) for vote in votes], share_of_win)
    assert majority_at_k(votes, ks) == pytest.approx(expected)


@given(SAMPLES)
def test_the_weighted_vote_is_the_mean_over_all_subsets(samples):
    assert weighted_vote_at_k(*columns(samples)) == pytest.approx(over_subsets(samples, share_of_win))


@given(SAMPLES)
def test_best_of_n_is_the_mean_over_all_subsets(samples):
    def share_of_pick(drawn):
        answered = [(vote, reward) for vote, reward in drawn if vote >= 0]
        picks = [vote == 0 for vote, reward in answered if reward == max(one for _, one in answered)]
        return np.mean(picks or [0])

    votes, rewards, ks = columns(samples)
    found = best_of_k(np.where(votes >= 0, rewards, -np.inf), votes == 0, ks)
    assert found == pytest.approx(over_subsets(samples, share_of_pick))


@pytest.mark.parametrize(("n", "k", "tolerance"), [(128, 63, 1e-9), (100_000, 127, 1e-9), (1000, 301, 0.03)])
def test_a_vote_between_two_answers_is_a_hypergeometric_tail(n, k, tolerance):
    n_right = round(0.52 * n)
    votes = np.repeat([0, 1], [n_right, n - n_right])
    assert majority_at_k(votes, [k])[0] == pytest.approx(hypergeom.sf(k // 2, n, n_right, k), abs=tolerance)


def test_a_drawn_weighted_vote_does_not_depend_on_the_order_of_samples():
    rng = np.random.default_rng(0)
    votes, weights, order = rng.integers(-1, 3, 40), rng.random(40), rng.permutation(40)
    assert weighted_vote_at_k(votes, weights, [9]) == weighted_vote_at_k(votes[order], weights[order], [9])


def test_pass_at_k_is_exact_for_large_counts_and_undefined_past_them():
    found = pass_at_k(np.array([10_000, 3, 0]), np.array([7, 3, 0]), [1, 1000])
    expected = [[0.0007, 1 - comb(9993, 1000) / comb(10_000, 1000)], [1, np.nan], [np.nan, np.nan]]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(("a", "b"), [(0.15, 0.3), (0.25, 5), (1, 10)])
def test_enough_problems_overrule_the_prior(a, b):
    rng = np.random.default_rng(1)
    rates = rng.beta(a, b, 2000)
    (forecast,) = forecast_pass_at_k(np.full(2000, 8), rng.binomial(8, rates), [64])
    truth = 100 * (1 - (1 - rates) ** 64).mean()
    assert forecast.low < truth < forecast.high < forecast.low + 10


def test_the_interval_holds_on_few_problems_of_an_unusual_spread():
    rng = np.random.default_rng(0)
    # For Beta(1, 9) rates, 9 / (9 + k) of the problems stay unsolved.
    truth = 100 * (1 - 9 / (9 + 64))
    counts = rng.binomial(8, rng.beta(1, 9, (60, 30)))
    forecasts = [forecast_pass_at_k(np.full(30, 8), correct, [64])[0] for correct in counts]
    assert np.mean([one.low <= truth <= one.high for one in forecasts]) >= 0.87


def test_a_forecast_starts_from_what_was_seen_and_rises():
    correct = np.array([0, 0, 0, 1, 2, 8, 8, 8, 5, 0])
    values = [one.value for one in forecast_pass_at_k(np.full(10, 8), correct, [8, 9, 64, 10_000_000])]
    assert values[0] == pytest.approx(60)
    assert values[0] < values[1] < 62
    assert values[1] < values[2] < values[3] < 100
