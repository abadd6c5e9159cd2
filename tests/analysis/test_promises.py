"""Promises and gates, as users ask for them."""

import json
from dataclasses import replace

import numpy as np
import pytest

import thinkledger
from tests import builders
from tests.builders import point, store_run
from thinkledger.ledger.point_store import add_points
from thinkledger.ledger.problem_store import load_problems, update_problems
from thinkledger.ledger.run_store import supersede
from thinkledger.schema.policy_records import SavedPolicy
from thinkledger.schema.run_records import PENDING


def marks(right, budget="natural", usd=0.01):
    """None is an attempt without a score."""
    answers = {True: "1", False: "2", None: "unscored"}
    return [(problem, 0, budget, answers[won], 100, {"usd": usd}) for problem, won in enumerate(right)]


@pytest.fixture(autouse=True)
def _unscored_answers(monkeypatch):
    scored = builders.verdict
    monkeypatch.setattr(
        builders, "verdict", lambda answer, gold: PENDING if answer == "unscored" else scored(answer, gold)
    )


def efforts(ledger, low, high, **fields):
    return store_run(ledger, marks(low, "low", 0.001) + marks(high, "high", 0.004), **fields)


def describe(ledger, run, fields_of):
    problems = load_problems(ledger, run.id).values()
    update_problems(ledger, run.id, [replace(one, **fields_of(int(one.id))) for one in problems])


def status(cli, *words):
    return cli.invoke(*words).exit_code


def solved(percent, n_problems):
    return list(np.arange(n_problems) % 100 < percent)


def test_a_cheaper_setting_is_promised_with_its_saving(ledger, cli):
    efforts(ledger, solved(80, 400), solved(80, 400))
    result = cli.json("recommend", "--against", "m@high")
    promise = result["promise"]
    assert (result["budget"], promise["made"], promise["within"], promise["against"]) == (
        "low",
        True,
        2,
        "m@high",
    )
    assert (promise["saving_percent"], promise["min_score"]) == (pytest.approx(75), None)
    assert "saves 75% of the cost" in cli("recommend", "--against", "M@HIGH").stdout.splitlines()[0]
    assert cli.json("recommend")["promise"] is None


def test_equal_scores_on_few_problems_keep_what_is_run_today(ledger, cli):
    """A setting that fails on 2% more problems would show none of that on 100 of them, 13 times in 100."""
    efforts(ledger, solved(80, 100), solved(80, 100))
    result = thinkledger.recommend(against="m@high", db=ledger.path)
    assert (result.budget, result.promise.keep, result.promise.likeliest.budget) == ("high", True, "low")
    assert result.headline.startswith("Keep m at the setting high")
    assert result.more_problems.usd == pytest.approx(0.005 * result.more_problems.n_problems)
    assert thinkledger.recommend(against="m@high", confidence=80, db=ledger.path).budget == "low"


def test_no_promise_is_the_first_line_and_status_3(ledger, cli, tmp_path):
    efforts(ledger, solved(60, 100), solved(75, 100))
    failed = cli.invoke("recommend", "--min-score", 70, "--strict", "-o", tmp_path / "policy.json")
    first = failed.stdout.splitlines()[0]
    assert all(
        words in first for words in ("no promise", "setting high", "a chance of 86%", "more problems", "$")
    )
    assert (failed.exit_code, (tmp_path / "policy.json").exists()) == (3, False)
    assert [status(cli, "recommend", "--strict", "--min-score", bar) for bar in (65, 77, 90)] == [0, 3, 1]


def test_an_absurd_number_of_problems_is_not_printed(ledger):
    problems = np.arange(2000)
    efforts(ledger, problems % 2 == 0, (problems % 4 < 2) | (problems == 2))
    result = thinkledger.recommend(within=0, db=ledger.path)
    assert (result.promise.made, result.more_problems) == (False, None)
    assert "alike" in result.headline


@pytest.mark.parametrize("lacking", ["unscored", "unfinished"])
def test_what_is_missing_counts_against_promises_and_gates(ledger, cli, lacking):
    rows = marks([True] * 240 + [None] * 160, "low", 0.001)
    state = "finished" if lacking == "unscored" else "interrupted"
    store_run(
        ledger, rows[: 400 if lacking == "unscored" else 240] + marks([True] * 400, "high"), state=state
    )
    assert cli.json("recommend", "--against", "m@high")["promise"]["keep"]
    assert cli.json("recommend", "--min-score", 90)["budget"] == "high"
    assert status(cli, "recommend", "--min-score", 90, "--max-usd-per-1k", 2, "--strict") == 3
    gate = cli.invoke("compare", "m@high", "m@low", "--fail-if-worse", 2)
    assert (gate.exit_code, "40% of the attempts" in gate.stdout) == (3, True)


def test_a_setting_without_any_score_could_be_the_best(ledger, cli):
    efforts(ledger, solved(50, 400), [None] * 400)
    assert status(cli, "recommend", "--within", 2, "--strict") == 3
    assert status(cli, "compare", "m@low", "m@high", "--fail-if-worse", 2) == 3


def test_truncated_replies_are_counted_whether_or_not_they_have_a_score(ledger):
    cut = [(problem, 0, "natural", "unscored", 100, {"truncated": True}) for problem in range(6, 10)]
    store_run(ledger, marks([True] * 6) + cut)
    assert thinkledger.points(db=ledger.path).rows[0].truncated_percent == 40


@pytest.mark.parametrize(
    ("second", "n_problems", "expected"), [(80, 400, 0), (60, 400, 1), (80, 30, 3), (77, 100, 3)]
)
def test_a_gate_passes_only_where_the_data_shows_that_it_should(ledger, cli, second, n_problems, expected):
    store_run(ledger, marks(solved(80, n_problems)), name="old")
    store_run(ledger, marks(solved(second, n_problems)), name="new", model="n")
    gate = cli.invoke("compare", "old", "new", "--fail-if-worse", 2, "--json")
    needed = json.loads(gate.stdout)["check"]["problems_needed"]
    assert (gate.exit_code, (needed or 0) > n_problems) == (expected, expected == 3)


def test_a_superseded_run_passes_no_gate(ledger, cli):
    store_run(ledger, marks([True] * 400), name="base", model="base")
    good, bad = (
        store_run(ledger, marks([won] * 400), name=name) for name, won in (("good", True), ("bad", False))
    )
    supersede(ledger, good.id, bad.id)
    assert [status(cli, "compare", "base", name, "--fail-if-worse", 2) for name in ("m", "good")] == [1, 1]
    assert status(cli, "compare", "good", "bad", "--fail-if-worse", 2) == 1
    assert status(cli, "recommend", "--run", "good", "--min-score", 50, "--strict") == 1


def test_turns_of_one_conversation_count_as_one(ledger, cli):
    run = efforts(ledger, solved(80, 400), solved(80, 400))
    describe(ledger, run, lambda problem: {"group": str(problem // 20)})
    result = cli.json("recommend", "--against", "m@high")
    assert (result["promise"]["keep"], result["high"] - result["low"] > 30) == (True, True)
    assert status(cli, "compare", "m@high", "m@low", "--fail-if-worse", 2) == 3


def test_two_encodings_of_an_accent_are_one_group(ledger, cli):
    run = efforts(ledger, [True] * 40, [True] * 40)
    describe(ledger, run, lambda problem: {"columns": {"city": ("Li\u00e8ge", "Lie\u0300ge")[problem % 2]}})
    assert [group["value"] for group in cli.json("recommend", "--by", "city")["groups"]] == ["Li\u00e8ge"]


def test_a_vote_that_stops_early_costs_more_in_a_hard_group(ledger):
    """Where all samples agree it stops after a few. Where all differ it draws as many as it may."""
    rows = [
        (problem, sample, "natural", "1" if problem % 2 or sample < 2 else str(sample), 100)
        for problem in range(60)
        for sample in range(16)
    ]
    describe(ledger, store_run(ledger, rows), lambda problem: {"columns": {"easy": problem % 2}})
    hard, easy = (
        max((one for one in group.options if one.stop_confidence), key=lambda one: one.k)
        for group in thinkledger.recommend(by="easy", db=ledger.path).groups
    )
    # With n votes to 0, the leader is ahead with a probability of 1 - 1 / 2 ** (n + 1).
    n_agreeing = next(n for n in range(1, 17) if 1 - 0.5 ** (n + 1) >= easy.stop_confidence)
    assert easy.mean_tokens == pytest.approx(100 * n_agreeing)
    assert hard.mean_tokens > 2 * easy.mean_tokens


def test_each_language_gets_its_own_setting(ledger, cli, tmp_path):
    is_english = np.arange(800) < 600
    run = efforts(ledger, is_english | (np.arange(800) % 2 == 0), [True] * 800)
    describe(ledger, run, lambda problem: {"columns": {"Language": "en" if problem < 600 else "ja"}})
    assert cli.json("recommend", "--against", "m@high", "--within", 20)["budget"] == "low"
    asked = ("recommend", "--against", "m@high", "--within", 20, "--by", "language")
    result = cli.json(*asked, "-o", tmp_path / "policy.json")
    assert [(one["value"], one["budget"], one["score"]) for one in result["groups"]] == [
        ("en", "low", 100),
        ("ja", "high", 100),
    ]
    assert (result["promise"]["made"], result["budget"]) == (True, "high")
    assert result["routing"]["saving_percent"] == pytest.approx(100 * (1 - (0.75 * 1 + 0.25 * 4) / 4))
    assert "saves 56% of the cost" in cli(*asked).stdout.splitlines()[0]
    routes = SavedPolicy.model_validate_json((tmp_path / "policy.json").read_text()).routes
    assert {value: steps[0].budget for value, steps in routes.items()} == {"en": "low", "ja": "high"}
    assert "Language" in cli.refusal("recommend", "--by", "customer")

    gate = ("compare", "m@high", "m@low", "--fail-if-worse", 20)
    assert [status(cli, *gate), status(cli, *gate, "--by", "language")] == [0, 1]
    groups = cli.json("compare", "m@high", "m@low", "--by", "language")["groups"]
    assert [(one["value"], one["score"], one["difference"]) for one in groups] == [
        ("en", 100, 0),
        ("ja", 50, 50),
    ]


def test_settings_are_found_in_a_ledger_of_many_runs(ledger, cli):
    efforts(ledger, solved(50, 100), solved(90, 100), name="first", model="org/m@v1")
    store_run(ledger, marks(solved(70, 100), 100) + marks(solved(75, 100), 200), name="caps", model="other")
    store_run(ledger, marks(solved(10, 100), 100), name="elsewhere", model="other", benchmark="c")

    def difference(*names):
        (row,) = cli.json("compare", *names)["rows"]
        return row["difference"]

    assert difference("org/m@v1@high", "first@low") == pytest.approx(40)
    assert difference("org/m@v1@high", "other@100") == pytest.approx(20)
    assert difference("caps@200", "caps@100") == pytest.approx(5)
    assert "first@low" in cli.refusal("compare", "first@medium", "first@high")
    assert "org/m@v1@low" in cli.refusal("recommend", "--benchmark", "b", "--against", "org/m@v1")


def test_the_answer_names_the_system_prompt_that_won(ledger, cli):
    preamble = "You are a careful assistant for an airline's customers, and you always"
    for name, percent in (("answer briefly.", 90), ("explain at length.", 40)):
        store_run(
            ledger, marks(solved(percent, 100)), name=name[:6], settings={"system": f"{preamble} {name}"}
        )
    assert 'system "… always answer briefly."' in cli("recommend").stdout.splitlines()[0]


def test_agreement_is_given_beside_the_recorded_settings_own(ledger, cli):
    efforts(ledger, solved(81, 2000), solved(84, 2000), scorer={"name": "agree"})
    shown = " ".join(cli("recommend", "--against", "m@high", "--within", 5).stdout.split())
    assert "agrees 81%, where the recorded setting agrees with itself 84%" in shown
    assert "accura" not in shown


def test_a_published_score_is_shown_as_published(ledger):
    scores = [73.7, *np.linspace(60, 72, 30)]
    add_points(
        ledger, [point(model=f"m{rank}", score=score, n_problems=100) for rank, score in enumerate(scores)]
    )
    result = thinkledger.recommend(within=2, db=ledger.path)
    assert (result.score, result.promise.made) == (73.7, False)
