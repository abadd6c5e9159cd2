import numpy as np
import pytest
from scipy.stats import binom

import thinkledger
from tests.builders import store_run
from thinkledger.fitting.selection.cascades import Stage
from thinkledger.fitting.selection.promised_chain import ChainTest, promised_chain
from thinkledger.schema.policy_records import SavedPolicy


def store(ledger, model, right, usd, confidence=None):
    rows = [
        (problem, 0, "natural", "1" if won else "2", None, {"usd": usd, "confidence": sure})
        for problem, (won, sure) in enumerate(zip(right, confidence or [None] * len(right), strict=True))
    ]
    store_run(ledger, rows, name=model, model=model)


def test_the_cheap_model_answers_where_it_is_sure(ledger, cli, tmp_path):
    sure = np.arange(400) < 300
    store(ledger, "small", sure, 0.001, np.where(sure, -0.1, -2).tolist())
    store(ledger, "large", [True] * 400, 0.01)
    result = cli.json("recommend", "--escalate", "confidence", "--within", 2, "-o", tmp_path / "policy.json")
    assert [(one["model"], one["accept_at"]) for one in result["steps"]] == [("small", -0.1), ("large", None)]
    assert (result["choice"]["usd_per_1k"], result["score"]) == pytest.approx((1 + 10 / 4, 100))
    assert (result["escalation"]["answered_percent"], result["request"]) == ([75, 25], None)
    assert SavedPolicy.model_validate_json((tmp_path / "policy.json").read_text()).escalate == "confidence"
    assert "at most 2 points against large" in cli("recommend", "--escalate", "confidence").stdout


def test_steps_cost_the_flops_of_the_prompts_that_reach_them(cli):
    """The quarter of the problems that the small model fails have the long prompts."""
    rows = [
        {"model": model, "benchmark": "b", "problem_id": problem, "tokens": tokens}
        | {"correct": model == "large" or problem % 4 > 0, "prompt_tokens": 20 if problem % 4 else 4000}
        for model, tokens in (("small", 20), ("large", 100))
        for problem in range(200)
    ]
    thinkledger.ingest(rows, db=cli.db)
    for model, billions in (("small", 1), ("large", 10)):
        cli("add", "--model", model, "--set", f"parameters_billion={billions}")
    steps = cli.json("recommend", "--escalate", "verifier")["choice"]
    assert steps["flops"] == pytest.approx(2e9 * (1015 + 20) + 2e10 * (4000 + 100) / 4)


def test_too_few_problems_fall_back_on_the_best(ledger):
    sure = np.arange(40) < 30
    store(ledger, "small", sure, 0.001, np.where(sure, -0.1, -2).tolist())
    store(ledger, "large", [True] * 40, 0.01)
    result = thinkledger.recommend(escalate="confidence", within=2, db=ledger.path)
    assert ([step.model for step in result.steps], result.request) == (["large"], {"model": "large"})
    assert "no-escalation" in {warning.code for warning in result.warnings}


@pytest.mark.parametrize(("n_problems", "models"), [(400, ["one", "two"]), (20, ["one", "two", "large"])])
def test_with_a_check_the_best_is_left_out_only_where_that_is_shown_safe(ledger, n_problems, models):
    kind = np.arange(n_problems) % 10
    store(ledger, "one", kind < 5, 0.001)
    store(ledger, "two", (kind >= 5) & (kind < 9), 0.001)
    store(ledger, "large", kind < 9, 0.1)
    result = thinkledger.recommend(escalate="verifier", within=2, db=ledger.path)
    assert [step.model for step in result.steps] == models
    assert result.choice.usd_per_1k == pytest.approx(1 + 0.5 + 10 * ("large" in models))
    assert "perfect check" in result.warnings[-1].message


@pytest.mark.parametrize(
    ("limit", "models", "score", "usd_per_1k"),
    [(30, ["small", "medium", "large"], 90, 1 + 2.5 + 20), (20, ["small", "medium"], 80, 1 + 2.5)],
)
def test_a_step_may_exceed_a_limit_that_the_steps_together_keep(ledger, limit, models, score, usd_per_1k):
    kind = np.arange(400) % 10
    store(ledger, "small", kind < 5, 0.001)
    store(ledger, "medium", kind < 8, 0.005)
    store(ledger, "large", kind < 9, 0.1)
    result = thinkledger.recommend(escalate="verifier", max_usd_per_1k=limit, db=ledger.path)
    assert [step.model for step in result.steps] == models
    assert (result.choice.score, result.choice.usd_per_1k) == pytest.approx((score, usd_per_1k))
    over = [one.message for one in result.warnings if one.code == "no-escalation"]
    assert ["90.0%" in one and "$23.50" in one for one in over] == [True] * (limit == 20)


def test_what_escalation_lacks_is_named(ledger, cli):
    store(ledger, "large", [True] * 5, 0.1)
    assert "confidence column" in cli.refusal("recommend", "--escalate", "confidence")
    assert "--within" in cli.refusal("recommend", "--escalate", "verifier", "--min-score", 5)


@pytest.mark.parametrize(("lost", "won"), [(0.02, 0), (0.03, 0.01), (0.06, 0.04), (0.12, 0.1)])
def test_a_loss_of_just_the_margin_passes_about_one_time_in_twenty(lost, won):
    """Exactly, over every count of losses and wins among 300 problems."""
    losses, wins = (one.ravel() for one in np.mgrid[:70, :70])
    places = np.arange(300)
    passes = ChainTest(0.02).passes(1.0 * (places < losses[:, None]) - (places >= 300 - wins[:, None]))
    chance = binom.pmf(losses, 300, lost) * binom.pmf(wins, 300 - losses, won / (1 - lost))
    assert 0.03 < chance[passes].sum() < 0.062


def test_the_luckiest_of_many_cheap_options_is_not_promised():
    """Each is truly 4 points behind the best, and its confidence says nothing."""
    broken = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        scores = rng.random((13, 150, 1)) < np.array([0.76] * 12 + [0.8])[:, None, None]
        costs = [*np.linspace(0.1, 0.11, 12), 1]
        stages = [
            Stage(1.0 * own, rng.random((150, 1)), np.full(150, cost))
            for own, cost in zip(scores, costs, strict=True)
        ]
        chain, _ = promised_chain(stages, "confidence", ChainTest(0.02), 0)
        escalated = np.prod(np.clip(chain.thresholds, 0, 1)) if chain.stages[-1] == 12 else 0
        broken += 4 * (1 - escalated) > 2
    assert broken <= 2
