"""Every command costs a query by the same samples and the same prompts."""

import pytest

from tests.builders import store_run
from thinkledger.analysis.deployment.candidates import benchmark_points, gather_candidates


def votes(ledger, more=lambda problem, sample: {}, **fields):
    """Half the problems are settled at once. On the others, wrong samples are long and disagree."""
    rows = []
    for problem in range(60):
        for sample in range(16):
            is_right = problem % 2 or sample < 9
            answer, tokens = ("1", 100) if is_right else (str(sample), 900)
            observed = {"prompt_tokens": 1000, "seconds": tokens / 50} | more(problem, sample)
            rows.append((problem, sample, "natural", answer, tokens, observed))
    return store_run(ledger, rows, **fields)


def settled(ledger):
    candidates = gather_candidates(ledger, benchmark_points(ledger))
    options = [one for one in candidates.options if one.stop_confidence]
    assert options
    return options


@pytest.mark.parametrize(
    "more",
    [
        lambda problem, sample: {},
        lambda problem, sample: {"prompt_tokens": None} if (problem, sample) == (3, 3) else {},
        lambda problem, sample: {"tier": "flex"},
    ],
    ids=["plain", "one prompt of unknown length", "measured on the flex tier"],
)
def test_a_settled_vote_pays_for_the_prompt_and_tokens_of_each_sample_that_it_draws(ledger, cli, more):
    votes(ledger, more, model="m-2B")
    cli("prices", "--model", "m-2B", "--input-price", 1, "--output-price", 4)
    for option in settled(ledger):
        read = 1000 * option.mean_samples
        assert option.usd_per_1k == pytest.approx((read + 4 * option.mean_tokens) / 1000)
        assert option.flops == pytest.approx(4e9 * (read + option.mean_tokens))
        assert option.seconds == pytest.approx(option.mean_tokens / 50)


def test_a_settled_votes_prompts_do_not_add_up_to_a_long_one(ledger, cli):
    votes(ledger)
    long_rates = ("--long-prompt-tokens", 1500, "--long-input-price", 10, "--long-output-price", 40)
    cli("prices", "--model", "m", "--input-price", 1, "--output-price", 4, *long_rates)
    for option in settled(ledger):
        assert option.usd_per_1k == pytest.approx(option.mean_samples + 4 * option.mean_tokens / 1000)


def test_a_settled_votes_observed_dollars_are_those_of_the_samples_that_it_draws(ledger):
    votes(ledger, lambda problem, sample: {"usd": 0.001 if problem % 2 or sample < 9 else 0.009})
    for option in settled(ledger):
        assert option.usd_per_1k == pytest.approx(option.mean_tokens / 100)


@pytest.mark.parametrize("tier", [None, "default"])
def test_a_prompt_of_unknown_length_costs_as_much_as_the_others(ledger, cli, tier):
    rows = [
        (at, 0, "low", "1", 100, {"prompt_tokens": 1000 if at else None, "tier": tier}) for at in range(4)
    ]
    store_run(ledger, rows)
    cli("prices", "--model", "m", "--input-price", 1, "--output-price", 4)
    assert cli.json("cost", "--measured")["rows"][0]["usd_per_1k"] == pytest.approx(1.4)
    assert cli.json("recommend")["choice"]["usd_per_1k"] == pytest.approx(1.4)


@pytest.mark.parametrize("command", [["cost", "--measured"], ["recommend"], ["frontier"]])
def test_costs_say_that_they_leave_out_prompts_until_those_are_ingested(cli, tmp_path, command):
    def ingest(heading, cell):
        rows = "".join(f"m-2B,b,{at},low,1,100{cell}\n" for at in range(4))
        (tmp_path / "log.csv").write_text(
            f"model,benchmark,problem_id,budget,correct,tokens{heading}\n{rows}"
        )
        cli("ingest", tmp_path / "log.csv")

    def said():
        result = cli.json(*command)
        return (
            any("no prompt_tokens" in warning["message"] for warning in result["warnings"]),
            any(
                "FLOPs" in words and "Prompt tokens are not known" in words for words in result["assumptions"]
            ),
        )

    ingest("", "")
    cli("prices", "--model", "m-2B", "--input-price", 1, "--output-price", 4)
    assert said() == (True, True)
    ingest(",prompt_tokens", ",1000")
    assert said() == (False, False)
