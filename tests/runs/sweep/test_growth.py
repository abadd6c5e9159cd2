"""Nothing is generated twice, and nothing stale is used again."""

import json
from dataclasses import replace

import pytest

from tests.runs.scripted import ScriptedEngine, decode, rambler, write_problems
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.run_store import every_run

METHODS = ["direct", "early-stop", "force --waits 2"]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("method", METHODS)
def test_no_share_is_a_run_of_its_own_with_the_same_attempts(bench, method):
    bench.engine.script = rambler
    flags = f"--method {method} --budgets 30,60,120 --samples 2 --temperature 1"
    shared, separate = bench.sweep(flags), bench.sweep(f"{flags} --no-share")
    assert {request.cache_scope for request in bench.engine.requests} == {"30", "60", "120"}
    assert bench.attempts(1) == bench.attempts(2)
    assert len({row["response"] for row in bench.attempts(1).values()}) > 12
    assert shared["decoded_tokens"] < separate["decoded_tokens"]


@pytest.mark.parametrize("method", METHODS)
def test_a_finished_sweep_loads_no_model(bench, method):
    first = bench.sweep(f"--method {method} --budgets 30,100")
    bench.engine, before = ScriptedEngine(), bench.cli.db.read_bytes()
    again = bench.sweep(f"--method {method} --budgets 100,30 --batch-size 3 --retries 1")
    assert (bench.engine.loads, again["decoded_tokens"], again["prefill_tokens"]) == (0, 0, 0)
    assert again["runs"] == [first["runs"][0] | {"new_attempts": 0}]
    assert bench.cli.db.read_bytes() == before


@pytest.mark.parametrize("method", METHODS[:2])
def test_growing_costs_no_more_than_one_go(bench, method):
    steps = ["--budgets 60 --limit 2", "--budgets 30,60,150 --limit 2", "--budgets 30,60,150"]
    grown = sum(bench.sweep(f"--method {method} {step}")["decoded_tokens"] for step in steps)
    at_once = bench.sweep(f"--method {method} {steps[-1]} --style c2f")["decoded_tokens"]
    assert grown == at_once
    assert [run["decoded_tokens"] for run in bench.runs()] == [at_once, at_once]
    assert [(one["response"], one["tokens"]) for one in bench.attempts(1).values()] == [
        (one["response"], one["tokens"]) for one in bench.attempts(2).values()
    ]


def test_forced_thinking_goes_on_from_the_ledger(bench):
    bench.sweep("--method force --waits 2 --budgets 23 --limit 1")
    bench.sweep("--method force --waits 2 --budgets 23,90 --limit 1")
    assert decode(bench.engine.requests[0].prompt_ids).endswith("\\boxed{11}Wait~~")
    assert "\\boxed{11}Wait~~~~~Wait~~~~~\n" in bench.attempts()["p0", 0, 90]["response"]


def test_more_samples_keep_the_old_ones_and_every_seed_differs(bench):
    bench.engine.script = rambler
    bench.sweep("--budgets 10 --samples 2 --temperature 0.8")
    first, seeds = bench.attempts(), [request.sampling.seed for request in bench.engine.requests]
    bench.sweep("--budgets 10,200 --samples 4 --temperature 0.8")
    seeds += [request.sampling.seed for request in bench.engine.requests]
    assert len(set(seeds)) == len(seeds) == 6 + 12
    rows = bench.attempts()
    assert first.items() <= rows.items()
    assert all(
        rows[problem, sample, 200]["response"].startswith(row["response"])
        for (problem, sample, _), row in first.items()
    )


def test_samples_do_not_depend_on_the_batch(bench):
    for capacity in (1, 64):
        bench.engine = ScriptedEngine(rambler, capacity=capacity, template=f"its own run {capacity}")
        bench.sweep("--budgets 200 --samples 4 --limit 2")
    first, second = ([row["response"] for row in bench.attempts(run).values()] for run in (1, 2))
    assert first == second
    assert len(set(first)) == 8


def test_samples_are_not_greedy_unless_asked(bench):
    assert codes(bench.sweep("--budgets 30 --samples 2")) == ["sampling-settings"]
    assert {request.sampling.temperature for request in bench.engine.requests} == {0.7}
    assert codes(bench.sweep("--budgets 30 --samples 2 --temperature 0")) == ["sampling-settings"]


def test_one_right_sample_in_four_scores_the_same_both_times(bench):
    answers = iter([11, 0, 0, 0])
    bench.engine.script = lambda *_: f"\\boxed{{{next(answers)}}}</s>"
    for _ in range(2):
        bench.sweep("--budgets 30 --samples 4 --limit 1")
        rows = bench.cli.json("sampling", "--run", "1", "--k", "1,4")["rows"]
        assert [row["pass_at_k"] for row in rows] == [25, 100]


@pytest.mark.parametrize(
    "change",
    ["--temperature 0.5", "--top-p 0.5", "--seed 1", "--waits 1", "--answer-tokens 9", "--think-end X"],
)
def test_what_changes_outputs_makes_another_run(bench, change):
    flags = "--method force --budgets 30 --temperature 1"
    names = [bench.sweep(words)["runs"][0]["name"] for words in (flags, f"{flags} {change}")]
    assert names[0] != names[1]


def test_so_do_the_revision_the_template_and_the_wording(bench, tmp_path):
    (style := tmp_path / "mine.txt").write_text("Be brief.")
    flags = f"--budgets 30 --style-file {style}"
    bench.sweep(flags)
    style.write_text("Be long.")
    bench.sweep(flags)
    assert decode(bench.engine.requests[0].prompt_ids).startswith("<s>Be long.")
    bench.engine.chat_template = "another"
    bench.sweep(flags)
    bench.engine.info = replace(bench.engine.info, identity={"revision": "2"})
    bench.sweep(flags)
    assert [(run["style"], run["attempts"]) for run in bench.runs()] == [("mine", 3)] * 4


def test_other_hardware_continues_the_run_and_is_recorded(bench):
    bench.sweep("--budgets 30")
    bench.engine.info = replace(bench.engine.info, environment={"version": "newer"})
    bench.sweep("--budgets 30,60")
    (run,) = bench.runs()
    assert (run["environment"]["version"], run["environment"]["continued_with"]) == (
        "scripted",
        [{"version": "newer"}],
    )


def test_a_changed_problem_never_reuses_its_attempts(bench):
    bench.sweep("--budgets 50,300")
    before = bench.attempts()
    write_problems(bench.dataset, [10, 20, 200])
    result = bench.sweep("--budgets 50,300")
    assert codes(result) == ["new-run"]
    assert (len(bench.engine.requests), result["runs"][0]["new_attempts"]) == (1, 2)
    assert bench.attempts(1) == before
    assert [key[0] for key, row in bench.attempts(2).items() if row != before[key]] == ["p1", "p1"]
    assert len(bench.attempts(2)) == 6
    write_problems(bench.dataset, [10, 60, 200])
    assert (bench.sweep("--budgets 50,300")["runs"][0]["id"], bench.engine.requests) == (3, [])
    assert bench.attempts(3) == before


def test_a_changed_gold_scores_the_stored_replies_in_a_new_run(bench):
    bench.sweep("--budgets 300")
    write_problems(bench.dataset, [10, 60, 200], gold=lambda index: 5 if index == 1 else index + 11)
    result = bench.sweep("--budgets 300")
    assert (codes(result), bench.engine.requests, result["runs"][0]["state"]) == (["new-run"], [], "finished")
    statuses = [[row["status"] for row in bench.attempts(run).values()] for run in (1, 2)]
    assert statuses == [["correct"] * 3, ["correct", "wrong", "correct"]]


def test_mapping_one_more_column_goes_on_with_the_run(bench):
    rows = [{"question": f"Work for 5 and say {n}.", "answer": n, "how": f"tier {n % 2}"} for n in range(4)]
    bench.dataset.write_text("\n".join(map(json.dumps, rows)))
    bench.sweep("--budgets 50")
    result = bench.sweep("--budgets 50 --map level=how")
    assert (bench.engine.requests, result["runs"][0]["id"]) == ([], 1)
    with open_ledger(bench.cli.db) as ledger:
        assert [one.level for one in load_problems(ledger, 1).values()] == ["tier 0", "tier 1"] * 2


def test_fresh_measures_again_and_supersedes(bench):
    bench.sweep("--budgets 300")
    bench.engine.script = lambda *_: "\\boxed{0}</s>"
    (run,) = bench.sweep("--budgets 300 --fresh")["runs"]
    assert (run["id"], run["new_attempts"], run["curve"][0]["score"]) == (2, 3, 0)
    with open_ledger(bench.cli.db) as ledger:
        assert [one.superseded_by for one in every_run(ledger)] == [2, None]
    assert (bench.sweep("--budgets 300")["runs"][0]["id"], bench.engine.requests) == (2, [])


def test_budgets_on_different_problems_are_flagged(bench):
    bench.sweep("--budgets 30")
    assert codes(bench.sweep("--budgets 60 --limit 2")) == ["different-problems"]


def test_a_run_keeps_its_grading(bench):
    bench.sweep("--budgets 30 --grading paper")
    assert "regrade" in bench.refusal("--budgets 60 --grading answer")
    bench.sweep("--budgets 60")
    assert [(run["grading"], run["attempts"]) for run in bench.runs()] == [("paper", 6)]


def test_the_models_size_gives_flops(bench):
    series = bench.sweep("--budgets 5 --limit 1")["runs"][0]["series"]
    (point,) = bench.cli.json("points", "--series", series)["rows"]
    assert point["mean_flops"] == pytest.approx(2 * 0.5e9 * (len(bench.engine.requests[0].prompt_ids) + 5))


def test_a_sweep_stays_finished_when_its_benchmark_gets_another_name(bench):
    bench.sweep("--budgets 100")
    bench.cli("alias", "problems", "Sums", "--kind", "benchmark")
    (run,) = bench.sweep("--budgets 100")["runs"]
    assert (run["id"], run["new_attempts"], bench.runs()[0]["benchmark"]) == (1, 0, "Sums")
    bench.sweep("--budgets 100 --fresh")
    assert [row["superseded_by"] for row in bench.runs()] == [2, None]
