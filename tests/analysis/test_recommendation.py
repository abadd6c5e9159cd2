import json
from itertools import permutations

import numpy as np
import pytest

import thinkledger
from tests.builders import store_run
from thinkledger.evidence.run_loading import votes_of
from thinkledger.fitting.allocation.voting import _running_vote, stop_when_settled
from thinkledger.fitting.sampling.rewards import weighted_vote_at_k
from thinkledger.fitting.sampling.votes import majority_at_k
from thinkledger.fitting.selection.picking import pick, wants_another
from thinkledger.schema.errors import CheckFailedError
from thinkledger.schema.policy_records import PolicyStep, SavedPolicy


def recommend(ledger, **arguments):
    return thinkledger.recommend(db=ledger.path, **arguments)


def marks(right, budget="high", tokens=100, **more):
    return [(problem, 0, budget, "1" if won else "2", tokens, more) for problem, won in enumerate(right)]


def codes(result):
    return {warning.code for warning in result.warnings}


@pytest.mark.parametrize("one_run", [True, False])
def test_a_dropped_options_lucky_start_does_not_win(ledger, one_run):
    leader, lucky = marks(np.arange(200) % 5 > 0, tokens=900), marks([True] * 15, "low")
    race = {"dropped": {"low": {"after_problems": 15, "reason": "costlier", "by": "m"}}, "ended": "clear"}
    if one_run:
        store_run(ledger, leader + lucky, race=race)
    else:
        store_run(ledger, leader, name="leader", race={"dropped": {}, "ended": "clear"})
        store_run(ledger, lucky, name="lucky", race=race)
    result = recommend(ledger)
    assert (result.budget, result.score, result.choice.n_problems) == ("high", 80, 200)
    assert "different-problems" in codes(result)
    assert "unfinished-run" not in codes(result)
    cheap, best = thinkledger.frontier(axis="tokens", db=ledger.path).rows
    assert (cheap.score, cheap.n_problems, best.budget) == (100, 15, "high")
    assert not recommend(ledger, min_score=85).promise.made


def test_a_short_run_that_is_clearly_better_wins(ledger):
    store_run(ledger, marks(np.arange(200) % 2), name="long")
    store_run(ledger, marks([True] * 40), name="short", model="new")
    assert recommend(ledger).model == "new"


def test_a_limit_is_a_mean_that_single_queries_pass(ledger, cli):
    rows = [
        (problem, 0, "high", "1", 1000 if problem < 10 else 100, {"usd": problem / 1000})
        for problem in range(40)
    ]
    store_run(ledger, rows)
    assert recommend(ledger, max_tokens=400, max_usd_per_1k=19.5).over_limit_percent == {
        "tokens": 25,
        "usd": 50,
    }
    said = cli("recommend", "--max-tokens", 400).stdout
    assert "400 tokens a query is a mean, which 25% of queries exceed" in said


def test_a_vote_passes_a_limit_by_the_sum_of_its_samples(ledger):
    samples = [("1", 100), ("1", 100), ("1", 100), ("2", 500)]
    store_run(ledger, [(one, n, "high", *sample) for one in range(10) for n, sample in enumerate(samples)])
    result = recommend(ledger, max_tokens=650)
    # Three of the four ways to draw three samples hold the long one.
    assert (result.k, result.over_limit_percent["tokens"]) == (3, pytest.approx(75, abs=1.5))
    assert (result.request, result.needs) == (None, ["a vote among 3 samples"])


def test_the_chance_of_a_bar_follows_the_interval(ledger):
    store_run(ledger, marks(np.arange(100) < 75))
    # 65.7 is the low end of Wilson's interval for 75 of 100.
    chances = [recommend(ledger, min_score=bar).min_score_chance for bar in (65.7, 75, 82.45)]
    assert chances == pytest.approx([97.5, 50, 2.5], abs=0.1)


def test_an_open_choice_says_what_would_settle_it(ledger):
    problems = np.arange(100)
    dear, cheap = marks(problems < 80, usd=0.02), marks((problems >= 10) & (problems < 85), "low", usd=0.01)
    store_run(ledger, dear + cheap)
    more = recommend(ledger).more_problems
    # Connor's formula for a gap of 5 points with 15% discordant: (2.239 √.15 + .8416 √.1475)² / .05² = 566.8,
    # where 2.239 allows for the pick of one of two.
    assert (more.n_problems, more.usd) == pytest.approx((467, 467 * 0.03), rel=0.01)


def test_luck_of_a_tenth_of_a_point_goes_unsaid(ledger, cli):
    problems = np.arange(2000)
    store_run(ledger, marks(problems < 1500) + marks((problems >= 6) & (problems < 1504), "low", 50))
    result = recommend(ledger, max_tokens=100)
    assert 0.05 < result.choice.score - result.score < 0.3
    assert "luck" not in cli("recommend", "--max-tokens", 100, "--details").stdout


def test_strict_fails_where_nothing_fits_and_saves_nothing(ledger, cli, tmp_path):
    store_run(ledger, marks([True] * 30))
    file = tmp_path / "policy.json"
    failed = cli.invoke("recommend", "--max-tokens", 5, "--strict", "--json", "-o", file)
    assert (failed.exit_code, json.loads(failed.stdout)["model"], file.exists()) == (1, None, False)
    with pytest.raises(CheckFailedError, match="Nothing fits"):
        recommend(ledger, max_tokens=5, strict=True)
    cli("recommend", "--strict", "-o", file)
    (step,) = SavedPolicy.model_validate_json(file.read_text()).steps
    assert (step.run, step.budget, step.request) == (
        "run",
        "high",
        {"model": "m", "reasoning_effort": "high"},
    )
    assert "is a ledger" in cli.refusal("recommend", "-o", ledger.path)


@pytest.mark.parametrize(
    ("method", "markers", "request_fields", "vllm"),
    [
        ("direct", None, {"model": "m", "max_tokens": 100}, "max_tokens=100"),
        ("force", ["<think>", "</think>"], None, "thinking_token_budget=100"),
        ("force", None, None, ""),
    ],
)
def test_a_swept_budget_is_a_request_or_says_what_more_it_needs(
    ledger, method, markers, request_fields, vllm
):
    settings = {"model": "m", "method": method, "sampling": None, "share": True, "engine": {"kind": "vllm"}}
    settings["thinking_markers"] = markers
    environment = {"opened": {"kind": "vllm", "options": {}}}
    rows = marks([True] * 30, 100)
    store_run(ledger, rows, origin="sweep", method=method, settings=settings, environment=environment)
    result = recommend(ledger)
    assert (result.request, bool(result.needs)) == (request_fields, request_fields is None)
    assert result.server_settings.get("vllm", "").partition(",")[0] == vllm


def test_an_imported_probe_needs_a_forced_answer(ledger):
    probed = marks([True] * 40, 100)[10:]
    ends = [(problem, 0, "natural", "1", 80 if problem < 10 else 900) for problem in range(40)]
    store_run(ledger, probed + ends)
    result = recommend(ledger)
    assert (result.budget, result.score, result.plain_cap_score, result.request) == (100, 100, 25, None)


def test_a_settled_vote_competes_at_what_it_draws(ledger):
    rows = [
        (problem, sample, "high", answer, 100)
        for problem in range(40)
        for sample, answer in enumerate("11111234" if problem % 4 == 0 else "11111111")
    ]
    store_run(ledger, rows)
    result = recommend(ledger)
    (step,) = result.steps
    assert (step.selection, result.choice.score) == ("settled-vote", pytest.approx(100, abs=0.05))
    # No fixed vote of under 5 is always right, and two samples settle three problems in four.
    assert 200 < result.choice.mean_tokens == pytest.approx(100 * result.choice.mean_samples)
    assert result.choice.mean_samples < 3


def test_confidence_gives_best_of_n_and_the_weighted_vote(ledger):
    samples = [("1", -0.1), ("2", -2), ("2", -3)]
    rows = [
        (problem, sample, "high", answer, 100, {"confidence": confidence})
        for problem in range(10)
        for sample, (answer, confidence) in enumerate(samples)
    ]
    store_run(ledger, rows)
    (row,) = thinkledger.sampling(k=[3], db=ledger.path).rows
    assert (row.majority, row.best_of_n, row.weighted_vote) == (0, 100, 100)
    result = recommend(ledger)
    assert (result.k, result.steps[0].ranked_by) == (3, "confidence")
    assert "needs-verifier" not in codes(result)


def test_partial_scores_are_ranked_and_not_voted_on(db, cli):
    rows = [
        {"problem_id": problem, "sample": sample, "score": score, "confidence": score, "tokens": 10}
        for problem in range(10)
        for sample, score in enumerate((0.25, 0.75))
    ]
    thinkledger.ingest(rows, set={"model": "m", "benchmark": "b"}, db=db)
    frontier = thinkledger.frontier(db=db)
    assert [(row.k, row.selection, row.score) for row in frontier.rows] == [
        (1, "single", 50),
        (2, "rerank", 75),
    ]
    assert "left-out" in codes(frontier)
    assert "right or wrong" in cli.refusal("recommend", "--escalate", "verifier")


@pytest.mark.parametrize("answers", ["aabbc", "aabc-", "abcdd", "bbcc-"])
def test_the_deployed_rules_score_what_was_measured(answers):
    """`a` and `b` are both right, and differ. The policy's rules are run on every order."""
    drawn = [None if one == "-" else one for one in answers]
    right, weights = np.isin(drawn, ["a", "b"]), np.array([0.1, 0.2, 0.45, 0.35, 0.9])
    votes = votes_of(np.zeros(5, int), np.array([ord(one) if one else -1 for one in drawn]), right)
    orders = np.array(list(permutations(range(5))))

    def deployed(**rule):
        step, results = PolicyStep(model="m", **rule), []
        for order in orders:
            seen = []
            while wants_another(step, seen):
                seen.append(drawn[order[len(seen)]])
            results.append((right[order[pick(step, seen, weights[order[: len(seen)]])]], len(seen)))
        return np.mean(results, axis=0)

    assert deployed(k=4, selection="vote")[0] == pytest.approx(majority_at_k(votes, [4])[0])
    weighted = deployed(k=3, selection="weighted-vote", ranked_by="reward")[0]
    assert weighted == pytest.approx(weighted_vote_at_k(votes, weights, [3])[0])
    share, _, samples = stop_when_settled(_running_vote(votes, np.ones(5), orders), 0.8)
    assert deployed(k=5, selection="settled-vote", stop_confidence=0.8) == pytest.approx([share, samples])
