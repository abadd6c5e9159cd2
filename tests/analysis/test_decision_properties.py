"""What must hold of every recommendation, on seeded random studies."""

from itertools import pairwise

import numpy as np
import pytest

from tests.builders import store_run, token_profile
from thinkledger.analysis.deployment.candidates import benchmark_points, gather_candidates
from thinkledger.analysis.deployment.choosing import NEGLIGIBLE_POINTS, decide
from thinkledger.analysis.deployment.recommend import recommendation_of
from thinkledger.evidence.run_loading import votes_of
from thinkledger.fitting.selection.scoreboard import paired_scores
from thinkledger.ledger.catalog_store import add_observations
from thinkledger.ledger.connection import open_ledger
from thinkledger.schema.catalog_records import LatencyProfile, Price
from thinkledger.schema.limits import Limits

FLAGS = {"tokens": "max_tokens", "usd": "max_usd_per_1k", "seconds": "max_seconds"}


@pytest.fixture(scope="module", params=range(4))
def study(request, tmp_path_factory):
    """Four models of unrelated skill, price and speed; one has fewer problems, and one has votes."""
    rng = np.random.default_rng(request.param)
    hardness = rng.normal(size=40)
    with open_ledger(tmp_path_factory.mktemp("study") / "ledger.db", create=True) as ledger:
        for model, n_problems, n_samples in zip("abcd", (40, 40, 40, 15), (1, 1, 4, 1), strict=True):
            skill = rng.normal(scale=0.5) + np.array([-1, 0, 0.3, 0.4])
            rows = [
                (problem, sample, budget, "1" if right else str(rng.integers(2, 5)), int(budget * used))
                for problem in range(n_problems)
                for sample in range(n_samples)
                for budget, level in zip((100, 200, 400, 800), skill, strict=True)
                for right, used in [(level + rng.normal() > hardness[problem], rng.uniform(0.5, 1))]
            ]
            store_run(ledger, rows, name=model, model=model)
            rate = {"usd_per_million_output_tokens": rng.uniform(1, 20)}
            add_observations(
                ledger, Price, [Price(model=model, as_of="2026-01-01", source_id="list", **rate)]
            )
            add_observations(ledger, LatencyProfile, [token_profile(model, rng.uniform(0.01, 0.05))])
        return gather_candidates(ledger, benchmark_points(ledger))


def chosen(study, **limits):
    index = decide(study, Limits(**limits)).choice
    return None if index is None else study.options[index]


@pytest.mark.parametrize("axis", FLAGS)
@pytest.mark.parametrize("others", [{}, {"max_tokens": 500}])
def test_a_looser_limit_never_gives_a_worse_choice(study, axis, others):
    limits = sorted(one.on_time_seconds if axis == "seconds" else one.cost(axis) for one in study.options)
    choices = [chosen(study, **others | {FLAGS[axis]: limit}) for limit in limits]
    assert choices[-1]
    for tight, loose in pairwise(choices):
        if tight and loose.ranking_score < tight.ranking_score - 1e-9:
            assert loose.ranking_score >= tight.ranking_score - NEGLIGIBLE_POINTS
            assert loose.usd_per_1k < tight.usd_per_1k


def promised_cost(study, **limits):
    result = recommendation_of(study, Limits(**limits))
    return result.choice.usd_per_1k if result.promise.made else np.inf


@pytest.mark.parametrize("name", ["min_score", "confidence"])
def test_asking_for_much_more_never_costs_less(study, name):
    asked = {"min_score": range(5, 100, 15), "confidence": (60, 80, 95, 99.9)}[name]
    others = {"within": 15} if name == "confidence" else {}
    costs = [promised_cost(study, **others, **{name: value}) for value in asked]
    assert costs == sorted(costs)
    assert costs[0] < costs[-1]


def test_a_promised_option_scored_within_the_margin(study):
    best = max(one.ranking_score for one in study.options)
    results = [recommendation_of(study, Limits(within=within)) for within in (2, 10, 30, 60)]
    assert results[-1].promise.made
    for result in results:
        assert not result.promise.made or result.choice.score >= best - result.limits.within


def test_the_expected_score_is_the_options_own_and_no_rung_is_beaten(study):
    expected = {}
    for limits in (Limits(), Limits(max_tokens=300), *(Limits(min_score=bar) for bar in range(20, 90, 5))):
        result = recommendation_of(study, limits)
        if result.choice and result.choice.own_score is None:
            assert (
                expected.setdefault(result.choice, result.score) == result.score <= result.choice.score + 1e-9
            )
        for rung in result.ladder:
            cheaper = [one for one in study.options if one.fits(limits) and one.usd_per_1k < rung.usd_per_1k]
            assert all(one.ranking_score < rung.ranking_score for one in cheaper)


@pytest.mark.parametrize("seed", range(20))
def test_a_short_option_neither_shrinks_the_others_nor_outranks_one_that_beats_it(seed):
    rng = np.random.default_rng(seed)
    hardness = np.sort(rng.normal(size=60))
    shares = (rng.normal(size=(6, 1)) + rng.normal(size=(6, 60)) > hardness).astype(float)
    shares[4, 45:] = shares[5, rng.integers(3, 30) :] = np.nan
    board = paired_scores(shares)
    scores = board.score - board.caution
    assert scores[:4] == pytest.approx(100 * shares[:4].mean(axis=1))
    for short in (4, 5):
        for whole in np.flatnonzero(np.nansum(shares[:4] - shares[short], axis=1) > 0):
            assert scores[short] < scores[whole]


@pytest.mark.parametrize("seed", range(20))
def test_which_samples_vote_together_does_not_depend_on_the_verdicts(seed):
    rng = np.random.default_rng(seed)
    problem, answer = np.arange(5).repeat(8), rng.integers(-1, 4, 40)
    is_right = rng.random((5, 4)) < 0.5
    votes = votes_of(problem, answer, is_right[problem, answer] & (answer >= 0)).reshape(5, 8)
    answers = answer.reshape(5, 8)
    assert ((votes[:, :, None] == votes[:, None]) == (answers[:, :, None] == answers[:, None])).all()
