"""Logs that count the cache apart from the prompt, or the thinking apart from the output."""

import pytest

from thinkledger.schema.token_counts import read_token_counts


@pytest.fixture
def ingest(cli, tmp_path):
    """Ingest rows that each begin with their model, and return the result with each row's counts."""

    def ingest(headings, rows):
        lines = "".join(f"b,{number},1,{row}\n" for number, row in enumerate(rows))
        (log := tmp_path / "log.csv").write_text(f"benchmark,problem_id,correct,model,{headings}\n{lines}")
        result = cli.json("ingest", log)
        attempts = [
            one
            for run in cli.json("runs")["rows"]
            for one in cli.json("attempts", "--run", run["id"])["rows"]
        ]
        attempts.sort(key=lambda one: int(one["problem_id"]))
        return result, [(one["prompt_tokens"], one["tokens"]) for one in attempts]

    return ingest


@pytest.mark.parametrize(
    ("headings", "cells", "generated", "is_ambiguous"),
    [
        ("output_tokens,thinking_tokens", "220,3000", 3220, False),
        ("output_tokens,thinking_tokens", "220,100", 220, False),
        ("output_tokens,thinking_tokens", ",100", None, False),
        ("prompt_tokens,output_tokens,thinking_tokens,total_tokens", "50,220,100,370", 320, False),
        ("prompt_tokens,output_tokens,thinking_tokens,total_tokens", "50,220,100,270", 220, False),
        ("prompt_tokens,output_tokens,thinking_tokens,total_tokens", "50,220,100,9370", 320, True),
        (
            "promptTokenCount,candidatesTokenCount,thoughtsTokenCount,totalTokenCount",
            "100,,200,1300",
            200,
            False,
        ),
        ("candidatesTokenCount,thoughtsTokenCount", "500,300", 800, False),
        ("input_tokens,output_tokens,cache_read_input_tokens,total_tokens", "900,200,800,1100", 200, True),
        ("prompt_tokens,total_tokens", "50,270", 220, False),
        ("prompt_tokens,completion_tokens,total_tokens", "50,200,9250", 9200, True),
        ("input_tokens,output_tokens,total_tokens", "50,200,9250", 200, True),
        ("input_tokens,output_tokens,cached_tokens,total_tokens", "50,200,9000,9250", 200, False),
    ],
)
def test_the_tokens_are_all_that_was_generated(ingest, headings, cells, generated, is_ambiguous):
    result, [(_, tokens)] = ingest(headings, [f"m,{cells}"])
    assert tokens == generated
    assert ("ambiguous-value" in {one["code"] for one in result["warnings"]}) == is_ambiguous


def test_one_models_way_of_counting_says_nothing_of_anothers(ingest):
    rows = ["apart,10,900,100,1300", "within,1000,900,1000,900", "apart,1000,900,1000,900"]
    _, counts = ingest("prompt_tokens,cached_tokens,output_tokens,thinking_tokens", rows)
    assert counts == [(910, 1400), (1000, 1000), (1900, 1900)]


def test_a_late_row_shows_how_the_early_ones_count(ingest):
    rows = ["m,500,100,300,200"] * 600 + ["m,500,900,300,2000"]
    _, counts = ingest("prompt_tokens,cached_tokens,output_tokens,thinking_tokens", rows)
    assert set(counts) == {(600, 500), (1400, 2300)}


@pytest.mark.parametrize("order", [("low", "high"), ("high", "low")])
def test_a_file_counts_the_same_whatever_is_ingested_with_it(cli, tmp_path, order):
    for budget, thinking in (("low", 150), ("high", 3000)):
        headings = "model,benchmark,problem_id,correct,budget,output_tokens,thinking_tokens"
        (tmp_path / f"{budget}.csv").write_text(f"{headings}\nm,b,1,1,{budget},200,{thinking}\n")
    cli("ingest", tmp_path / "low.csv", "--set", "run=joined")
    both = cli.json("ingest", *(tmp_path / f"{budget}.csv" for budget in order), "--set", "run=joined")
    (warning,) = [one["message"] for one in both["warnings"] if one["code"] == "ambiguous-value"]
    assert "counts the thinking tokens apart. Nothing in low.csv" in warning
    assert sorted(row["tokens"] for row in cli.json("attempts")["rows"]) == [200, 3200]


def test_what_geminis_tools_return_is_read_and_not_generated(ingest):
    usage = {
        "promptTokenCount": 100,
        "candidatesTokenCount": 500,
        "thoughtsTokenCount": 300,
        "toolUsePromptTokenCount": 10_000,
        "totalTokenCount": 10_900,
    }
    _, counts = ingest(",".join(usage), [",".join(map(str, ["m", *usage.values()]))])
    assert counts == [(10_100, 800)]
    assert read_token_counts(usage)[:2] == (10_100, 800)
