"""What format 2 stores of an attempt, and what that means for its point."""

import pytest

from tests.builders import add_attempts, store_run, token_profile
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.workloads import Workload
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.ledger.catalog_store import add_observations
from thinkledger.ledger.problem_store import add_problems, load_problems
from thinkledger.schema.catalog_records import LatencyProfile, Model, Price
from thinkledger.schema.run_records import Attempt, Problem, Verdict


def run_of(ledger, verdicts, **measures):
    run = store_run(ledger, [])
    add_problems(ledger, run.id, [Problem(str(number), None) for number in range(len(verdicts))])
    attempts = [
        Attempt(run.id, str(number), 0, 100, one, 50, **measures) for number, one in enumerate(verdicts)
    ]
    add_attempts(ledger, attempts)
    return attempts


def scored(status, partial_score=None):
    return Verdict(status, None, None, None, "test", partial_score)


def test_a_score_is_the_mean_of_the_attempts_that_have_one(cli, ledger):
    statuses = [
        ("correct",),
        ("partial", 0.75),
        ("partial", 0.25),
        ("refused",),
        ("pending",),
        ("scorer-error",),
    ]
    run_of(ledger, [scored(*one) for one in statuses])
    (point,) = cli.json("points")["rows"]
    assert [point[key] for key in ("score", "n_problems", "n_unscored", "n_refused")] == [50, 4, 2, 1]
    assert cli.json("recommend")["choice"]["score"] == 50
    scores = [1, 0.75, 0.25, 0, None, None]
    assert [row["score"] for row in cli.json("attempts")["rows"]] == scores
    assert [score for (score,) in ledger.raw.execute("SELECT score FROM attempt_log")] == scores
    for command in ("sampling", "allocate"):
        assert "right or wrong" in cli.refusal(command)


def test_observed_dollars_and_seconds_come_before_a_price_and_a_profile(cli, ledger):
    stored = run_of(ledger, [scored("correct")] * 3, usd=0.5, seconds=7, steps=3, confidence=-0.25)
    assert list(read_attempts(ledger, stored[0].run_id)) == stored
    cli("prices", "--model", "m", "--output-price", 1)
    add_observations(ledger, LatencyProfile, [token_profile("m", 1)])
    (step,) = cli.json("returns", "--run", 1)["rows"]
    advice = cli.json("recommend", "--max-seconds", 8)
    assert (step["usd"], step["seconds"]) == (0.5, 7)
    assert (advice["choice"]["usd_per_1k"], advice["choice"]["seconds"]) == (500, 7)
    assert all("observed" in sentence for sentence in advice["assumptions"])
    assert cli.json("cost", "--measured")["rows"][0]["usd_per_query"] == 0.5


@pytest.mark.parametrize(("prompt_tokens", "usd"), [(1000, 0.00146), (3000, 0.00626)])
def test_cached_and_long_prompts_have_their_own_rates(prompt_tokens, usd):
    """400 × 1 + 600 × 0.1 + 100 × 10 millionths; and 2,400 × 2 + 600 × 0.1 + 100 × 14."""
    price = Price(
        model="m",
        as_of="2026-01-01",
        source_id="s",
        usd_per_million_input_tokens=1,
        usd_per_million_output_tokens=10,
        usd_per_million_cached_tokens=0.1,
        long_prompt_tokens=2000,
        long_usd_per_million_input_tokens=2,
        long_usd_per_million_output_tokens=14,
    )
    workload = Workload(100, prompt_tokens, cached_tokens=600)
    assert Rates(Model(name="m"), price).usd(workload) == pytest.approx(usd)


def test_a_problem_keeps_its_messages_and_columns(ledger):
    problem = Problem(
        "a", None, messages=({"role": "user", "content": "Hi"},), columns={"tests": ["x"], "n": 1}
    )
    run = store_run(ledger, [])
    add_problems(ledger, run.id, [problem])
    assert list(load_problems(ledger, run.id).values()) == [problem]
