"""Logs with blanks, separate arms and unequal problems. Each expected figure is worked out by hand."""

from dataclasses import asdict

import pytest

from tests.builders import store_run
from thinkledger.analysis.deployment.candidates import benchmark_points, gather_candidates


def price(cli, *more, model="m"):
    cli("prices", "--model", model, "--input-price", 1, "--output-price", 4, *more)


def by_budget(rows, key):
    return {row["budget"]: row[key] for row in rows}


def options(ledger):
    return [asdict(one) for one in gather_candidates(ledger, benchmark_points(ledger)).options]


def unknown_costs(result):
    return " ".join(one["message"] for one in result["warnings"] if one["code"] == "unknown-cost")


def test_a_row_at_a_budget_counts_even_where_an_uncapped_attempt_was_shorter(ledger, cli):
    capped = [(at, 0, 500, "1" if at < 10 else "0", 500) for at in range(40)]
    store_run(ledger, [*capped, *((at, 0, "natural", "1", 300) for at in range(40))])
    assert by_budget(options(ledger), "score") == {500: 25, "natural": 100}


def test_a_few_blank_token_counts_take_the_mean_of_the_others(ledger, cli):
    store_run(
        ledger, [(at, 0, 40_000, "1", 1000 if at else None, {"prompt_tokens": 500}) for at in range(40)]
    )
    price(cli)
    result = cli.json("recommend")
    assert result["choice"]["usd_per_1k"] == pytest.approx(4.5)
    assert "blank for 1 of 40 attempts" in unknown_costs(result)


def test_many_blank_token_counts_are_costed_at_their_budget(ledger, cli):
    store_run(ledger, [(at, 0, 3000, "1", 1000 if at % 2 else None) for at in range(40)])
    result = cli.json("recommend")
    assert result["choice"]["mean_tokens"] == 2000
    assert "blank for 20 of 40 attempts" in unknown_costs(result)


def test_a_blank_in_a_column_of_dollars_is_priced_alone(ledger, cli):
    rows = [(at, 0, "low", "1", 100, {"prompt_tokens": 600, "usd": 0.005 if at else None}) for at in range(4)]
    store_run(ledger, rows)
    price(cli)
    assert cli.json("cost", "--measured")["rows"][0]["usd_per_1k"] == pytest.approx((3 * 5 + 1) / 4)
    assert cli.json("recommend")["choice"]["usd_per_1k"] == pytest.approx((3 * 5 + 1) / 4)


def test_a_replayed_cap_costs_its_share_of_the_observed_dollars(ledger, cli):
    """The host billed three times the stored price, and would have done so for a cut reply too."""
    lengths = range(500, 4500, 100)
    rows = [
        (at, 0, "natural", "1", tokens, {"prompt_tokens": 1000, "usd": 3 * (1000 + 4 * tokens) / 1e6})
        for at, tokens in enumerate(lengths)
    ]
    store_run(ledger, rows)
    price(cli)
    caps = {cap: usd for cap, usd in by_budget(options(ledger), "usd_per_1k").items() if cap != "natural"}
    assert caps
    for cap, usd in caps.items():
        assert usd == pytest.approx(3 * (1000 + 4 * sum(min(cap, one) for one in lengths) / 40) / 1000)


def test_a_replayed_cap_does_not_save_on_a_prompt_of_unknown_length(ledger, cli):
    lengths = range(500, 4500, 100)
    store_run(
        ledger, [(at, 0, "natural", "1", one, {"usd": 0.02 + 4e-6 * one}) for at, one in enumerate(lengths)]
    )
    price(cli)
    assert by_budget(options(ledger), "usd_per_1k")[1000] == pytest.approx(
        20 + 4e-3 * (35 * 1000 + 3500) / 40
    )


def test_an_agents_prompts_do_not_add_up_to_a_long_one(ledger, cli):
    store_run(ledger, [(at, 0, "low", "1", 1000, {"prompt_tokens": 50_000, "steps": 50}) for at in range(4)])
    price(cli, "--long-prompt-tokens", 2000, "--long-input-price", 10, "--long-output-price", 40)
    assert cli.json("cost", "--measured")["rows"][0]["usd_per_1k"] == pytest.approx(54)
    assert cli.json("recommend")["choice"]["usd_per_1k"] == pytest.approx(54)


def test_an_option_that_ran_only_the_short_problems_is_not_cheaper_for_that(ledger, cli):
    store_run(ledger, [(at, 0, "low", "1", 100 if at < 60 else 1100) for at in range(100)], model="whole")
    store_run(ledger, [(at, 0, "low", "1", 120) for at in range(60)], name="part", model="part")
    result = cli.json("recommend")
    assert {one["model"]: one["mean_tokens"] for one in options(ledger)} == pytest.approx(
        {"whole": 500, "part": 600}
    )
    assert any("costs are scaled" in one["message"] for one in result["warnings"])


def test_dear_problems_that_only_one_option_ran_do_not_count_against_it(ledger, cli):
    store_run(ledger, [(at, 0, "low", "1", 100 if at < 60 else 1100) for at in range(100)], model="whole")
    rows = [(at, 0, "low", "1", 50 if at < 60 else 550) for at in (*range(60), *range(100, 135))]
    store_run(ledger, rows, name="part", model="part")
    costs = {one["model"]: one["mean_tokens"] for one in options(ledger)}
    assert cli.json("recommend")["choice"]["mean_tokens"] == pytest.approx(250)
    assert costs["whole"] == 500


def test_an_option_that_ran_only_the_quick_problems_does_not_meet_a_deadline_for_that(ledger, cli):
    rows = [(at, 0, "low", "1", 100, {"seconds": 2 if at < 60 else 22}) for at in range(100)]
    store_run(ledger, rows, model="whole")
    store_run(
        ledger, [(at, 0, "low", "1", 100, {"seconds": 1}) for at in range(60)], name="part", model="part"
    )
    none_fits = cli.json("recommend", "--max-seconds", 4)
    assert (none_fits["model"], "(part" in none_fits["reason"]) == (None, True)
    choice = cli.json("recommend", "--max-seconds", 12)["choice"]
    assert (choice["model"], choice["on_time_seconds"]) == ("part", pytest.approx(11))


def test_a_short_options_dollars_follow_the_tokens_where_the_full_one_has_none(ledger, cli):
    store_run(ledger, [(at, 0, "low", "1", 100 if at < 60 else 1100) for at in range(100)], model="whole")
    store_run(
        ledger, [(at, 0, "low", "1", 50, {"usd": 0.001}) for at in range(60)], name="part", model="part"
    )
    assert {one["model"]: one["usd_per_1k"] for one in options(ledger)}["part"] == pytest.approx(5)


def test_a_short_options_prompts_cost_no_more_on_the_long_problems(ledger, cli):
    store_run(ledger, [(at, 0, "low", "1", 100 if at < 60 else 1100) for at in range(100)], model="whole")
    rows = [(at, 0, "low", "1", 50, {"prompt_tokens": 10_000}) for at in range(60)]
    store_run(ledger, rows, name="part", model="part")
    cli("prices", "--model", "part", "--input-price", 1, "--output-price", 4)
    # $10 for the prompts, and $1 for 250 tokens a reply.
    assert {one["model"]: one["usd_per_1k"] for one in options(ledger)}["part"] == pytest.approx(11)


def test_observed_dollars_count_however_many_rows_are_blank(ledger, cli):
    rows = [
        (at, 0, 1000, "1", None if at < 4 else 900, {"prompt_tokens": 500, "usd": None if at < 4 else 0.0135})
        for at in range(40)
    ]
    store_run(ledger, rows)
    price(cli)
    assert cli.json("recommend")["choice"]["usd_per_1k"] == pytest.approx(0.9 * 13.5 + 0.1 * 4.5)


def test_each_group_meets_a_deadline_by_its_own_times(ledger, cli):
    """Only the 4% of problems that are hard miss the deadline at `high`, so all together meet it."""
    rows = []
    for at in range(500):
        rows.append((at, 0, "low", "1" if at % 2 else "0", 100, {"seconds": 1}))
        rows.append((at, 0, "high", "1", 900, {"seconds": 60 if at < 20 else 2}))
    store_run(ledger, rows, levels={at: "hard" if at < 20 else "easy" for at in range(500)})
    result = cli.json("recommend", "--max-seconds", 10, "--by", "level")
    assert {group["value"]: group["budget"] for group in result["groups"]} == {"easy": "high", "hard": "low"}
    assert "limit-not-reached" not in {one["code"] for one in result["warnings"]}


def test_one_lost_attempt_does_not_make_allocate_replay_a_smaller_budget(ledger, cli):
    places = [(at, sample, budget) for at in range(10) for sample in range(4) for budget in ("low", "high")]
    store_run(ledger, [(*place, "1", 100) for place in places if place != (0, 0, "high")])
    assert cli.json("allocate")["budget"] == "high"
    assert "budget high" in cli("allocate").stdout


def test_a_price_list_may_give_the_price_of_writing_to_the_cache(cli, tmp_path):
    (prices := tmp_path / "prices.csv").write_text(
        "model,as_of,source_id,input_price,output_price,cache_write_price\nm,2026-03-01,page,1,4,1.5\n"
    )
    cli("ingest", prices)
    assert cli.json("prices", "--model", "m")["rows"][0]["usd_per_million_cache_write_tokens"] == 1.5
