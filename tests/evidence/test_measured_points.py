import numpy as np
import pytest

from tests.builders import store_run
from thinkledger.evidence.measured_points import problem_shares, refresh_summaries
from thinkledger.evidence.points import group_series, load_points
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.ledger.point_store import stored_points
from thinkledger.ledger.problem_store import add_problems
from thinkledger.schema.run_records import Problem


def test_attempts_that_hit_the_cap_count_as_wrong_and_are_shown(ledger):
    finished = [(n, 0, 100, "1" if n else "2", 50, {"prompt_tokens": 30}) for n in range(6)]
    cut = [(n, 0, 100, None, 100, {"prompt_tokens": 30, "truncated": True}) for n in range(6, 10)]
    store_run(ledger, finished + cut, model="m-7B")
    (point,) = load_points(ledger)
    assert (point.score, point.truncated_percent, point.mean_tokens) == (50, 40, 70)
    assert (point.score_low, point.score_high) == pytest.approx((23.66, 76.34), abs=0.01)
    assert point.mean_flops == pytest.approx(2 * 7e9 * 100)
    assert "if the model is no mixture of experts" in point.notes
    assert (point.grade, point.source_type, point.exact_location) == ("A1", "local-run", "run")


def test_stored_points_are_those_computed_afresh(ledger):
    store_run(ledger, [(n, k, 100, str((n + k) % 3), 50) for n in range(8) for k in range(4)])
    fresh = load_points(ledger)
    refresh_summaries(ledger)
    assert stored_points(ledger) == fresh
    assert {point.proxy for point in fresh} == {"C_tok", "C_samp"}


def test_the_shares_behind_each_series_average_to_its_points(ledger):
    run = store_run(
        ledger, [(n, k, b, str(n * k % b), 1) for n in range(8) for k in range(4) for b in (3, 4)]
    )
    for series in group_series(load_points(ledger)):
        shares = problem_shares(load_outcomes(ledger, run.id), series.points)
        assert 100 * np.mean(shares, axis=0) == pytest.approx([point.score for point in series.points])


def test_a_run_of_counts_has_pass_at_k_points_alone(ledger):
    run = store_run(ledger, [])
    add_problems(ledger, run.id, [Problem("0", None, n_samples=4, n_correct=1)])
    assert [(point.proxy_value, point.score) for point in load_points(ledger)] == [(1, 25), (2, 50), (4, 100)]
