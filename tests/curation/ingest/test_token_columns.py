"""Logs that count the cache apart from the prompt, or the thinking apart from the output."""

import pytest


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


def test_one_file_shows_how_another_of_the_same_model_counts(cli, tmp_path):
    for budget, thinking in (("low", 150), ("high", 3000)):
        headings = "model,benchmark,problem_id,correct,budget,output_tokens,thinking_tokens"
        (tmp_path / f"{budget}.csv").write_text(f"{headings}\nm,b,1,1,{budget},200,{thinking}\n")
    cli("ingest", tmp_path / "low.csv", tmp_path / "high.csv", "--set", "run=joined")
    assert {row["budget"]: row["tokens"] for row in cli.json("attempts")["rows"]} == {
        "low": 350,
        "high": 3200,
    }
