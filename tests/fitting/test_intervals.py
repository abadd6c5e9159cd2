import numpy as np
import pytest

from thinkledger.fitting.curves.resampling import Resamples, propagate_errors, resample_problems
from thinkledger.fitting.curves.stopping import find_stop
from thinkledger.fitting.intervals import mean_difference, mean_score, wilson


@pytest.mark.parametrize(("right", "n"), [(0, 30), (1, 30), (17, 30), (30, 30), (412, 500), (1, 1)])
def test_one_sample_a_problem_gives_wilsons_interval(right, n):
    from statsmodels.stats.proportion import proportion_confint

    estimate = mean_score([1] * right + [0] * (n - right))
    assert estimate == wilson(right, n)
    expected = 100 * np.array(proportion_confint(right, n, method="wilson"))
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-8)


def test_many_samples_of_few_problems_are_no_surer_than_the_problems():
    estimate = mean_score([127 / 128] * 15 + [1 / 128] * 15)
    assert (estimate.low, estimate.high) == pytest.approx((33.2, 66.8), abs=1.5)


def test_absent_problems_and_order_do_not_matter():
    assert mean_score([0.25, np.nan, 1, 0.5]) == mean_score([1, 0.5, 0.25])


@pytest.mark.parametrize("n_problems", [30, 500, 1319])
def test_coverage_of_a_score_and_of_a_difference(n_problems):
    generator, held = np.random.default_rng(1), []
    for _ in range(500):
        chance = generator.beta(0.6, 0.4, n_problems)
        first, second = generator.binomial(8, chance) / 8, generator.binomial(8, 0.9 * chance) / 8
        score, gap = mean_score(first), mean_difference(first - second)
        held.append((score.low <= 60 <= score.high, gap.low <= 6 <= gap.high))
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_two_runs_that_never_differ_are_not_known_to_be_equal():
    estimate = mean_difference(np.zeros(30))
    assert estimate.low < -5 < 5 < estimate.high


def test_a_problem_keeps_its_weight_across_budgets():
    shares = np.repeat([[0, 0.1], [0.9, 1]], 100, axis=0)
    resamples = resample_problems(shares)
    (level_low, _), (level_high, _) = resamples.interval(resamples.scores)
    gain_low, gain_high = resamples.interval(np.diff(resamples.scores)[:, 0])
    assert level_high - level_low == pytest.approx(2 * 1.96 * 45 / np.sqrt(200), rel=0.1)
    assert 8 < gain_low < 10 < gain_high < 12


def test_published_errors_are_wide_enough_for_both_level_and_slope():
    resamples = propagate_errors(np.full(9, 50.0), np.zeros(9), np.full(9, 2.0))
    assert resamples.interval(resamples.scores.mean(axis=1)) == pytest.approx((46.1, 53.9), abs=0.5)
    assert resamples.interval(np.diff(resamples.scores)[:, 0]) == pytest.approx((-5.5, 5.5), abs=0.6)


def test_reading_error_alone_stays_within_its_bounds():
    resamples = propagate_errors(np.array([20.0, 40.0]), np.array([2.0, 0.0]), np.zeros(2))
    assert np.ravel(resamples.interval(resamples.scores)) == pytest.approx([18.1, 40, 21.9, 40], abs=0.1)


def test_a_statistic_that_is_often_undefined_has_no_interval():
    values = np.append(np.arange(90.0), [np.nan] * 10)
    assert np.isnan(Resamples(values[:, None]).interval(values)).all()


@pytest.mark.parametrize(
    ("budgets", "scores", "status", "at"),
    [
        ([1, 2, 4, 8], [20, 59.5, 60, 60.5], "reached", 1),
        ([1, 2, 4, 8], [20, 40, 50, 60], "not-reached", 3),
        ([1, 2, 4, 8], [20, 60, 55, 40], "falls", 1),
        ([1, 2, 4, 8], [50, 50, 50, 50], "reached", 0),
        ([64, 128, 160, 192], [20, 40, 60, 59.5], "not-reached", 2),
        (range(1, 101), np.arange(1, 101) / 2, "not-reached", 97),
    ],
)
def test_where_returns_stop(budgets, scores, status, at):
    found = find_stop(np.array(budgets, dtype=float), np.array(scores, dtype=float), 1, None)
    assert (found.status, found.at) == (status, at)


@pytest.mark.parametrize(("standard_error", "status"), [(0.5, "falls"), (9, "reached")])
def test_a_fall_must_be_more_than_chance(standard_error, status):
    scores = np.array([20, 60, 55.0])
    resamples = propagate_errors(scores, np.zeros(3), np.full(3, standard_error))
    assert find_stop(np.array([1, 2, 4.0]), scores, 1, resamples).status == status
