"""Files of attempts whose headings mislead, or whose rows hold lists and objects."""

import errno
import io
import json
import shutil
import tempfile
from pathlib import Path

import pytest

import thinkledger
from thinkledger.curation.ingest.ingesting import ingest_files
from thinkledger.ledger.problem_store import load_problems
from thinkledger.schema.errors import ThinkledgerError

NAMES = {"model": "m", "benchmark": "b"}


@pytest.fixture
def ingest(db, write, stored):
    def ingest(rows, name="log.jsonl", **arguments):
        text = rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)
        arguments["set"] = NAMES | arguments.get("set", {})
        result = thinkledger.ingest(write(text, name), db=db, **arguments)
        attempts = [one for run in stored().values() for one in run]
        return attempts, " ".join([*(warning.code for warning in result.warnings), *result.notes])

    return ingest


def scores(attempts):
    return [one.verdict.score for one in attempts]


@pytest.mark.parametrize(
    "row",
    [
        lambda n: {"answer": n, "ground_truth": f"{n}", "response": "So \\boxed{1}."},
        lambda n: {"final_answer": n, "target": f"Adding gives {n}.\n#### {n}", "output": "So \\boxed{1}."},
        lambda n: {"answer": n, "gt": n, "pred": 1},
        lambda n: {"answer": n, "prediction": 1},
        lambda n: {"answer": n, "prediction": "We add them, so the answer is 1."},
        lambda n: {"gold": n, "answer": "Not 2 or 3, so \\boxed{1}."},
    ],
)
def test_only_the_models_own_answer_is_graded(ingest, row):
    attempts, said = ingest([{"problem_id": n} | row(n) for n in (1, 2, 3)])
    assert (scores(attempts), "takes it for the model's answer" in said) == ([1, 0, 0], True)


@pytest.mark.parametrize(
    "solution",
    [lambda n: f"Adding gives \\boxed{{{n}}}.", lambda n: f"We add, and the answer is {n}.", "{}.0".format],
)
def test_an_answer_that_repeats_the_gold_in_another_form_is_not_graded(ingest, solution):
    rows = [
        {"id": n, "answer": n, "solution": solution(n), "response": "So \\boxed{1}."} for n in range(1, 5)
    ]
    assert scores(ingest(rows, map={"gold": "solution"})[0]) == [1, 0, 0, 0]


@pytest.mark.parametrize("negative", ["(7)", "7-", "($7.00)"])
def test_a_spreadsheets_negative_gold_is_negative(ingest, negative):
    attempts, _ = ingest(f"id,gold,response\n1,4,4\n2,{negative},-7\n3,{negative},7\n", "log.csv")
    assert scores(attempts) == [1, 1, 0]


def test_positions_that_may_count_from_0_or_1_are_refused(ingest):
    with pytest.raises(ThinkledgerError, match="from 0 or from 1"):
        ingest([{"id": 1, "choices": ["iron", "tin", "lead"], "gold": 2, "response": "tin"}])


def test_max_tokens_beside_an_effort_is_a_cap_and_no_budget(ingest):
    text = "id,reasoning_effort,max_tokens,tokens,correct\n1,low,900,40,1\n1,high,900,900,0\n"
    attempts, _ = ingest(text, "log.csv")
    assert {one.budget: one.truncated for one in attempts} == {"low": False, "high": True}


def test_rows_without_ids_are_told_apart_by_their_questions(ingest, ledger):
    rows = [
        {"input": question, "target": "4", "prediction": "4"} for question in ("2 + 2?", "1 + 3?", "2 + 2?")
    ]
    attempts, _ = ingest(rows)
    assert sorted(one.sample for one in attempts) == [0, 0, 1]
    assert {one.question for one in load_problems(ledger, 1).values()} == {"2 + 2?", "1 + 3?"}


def test_rows_with_neither_ids_nor_questions_are_numbered_on_request(ingest):
    rows = [{"target": "4", "prediction": answer} for answer in "45"]
    with pytest.raises(ThinkledgerError, match=r"problem_id=\{row\}"):
        ingest(rows)
    assert [one.problem_id for one in ingest(rows, set={"problem_id": "{row}"})[0]] == ["0", "1"]


@pytest.mark.parametrize("retyped", ["français ", "franc\u0327ais"])
def test_a_problem_keeps_a_column_that_one_row_pads_or_encodes_otherwise(ingest, ledger, retyped):
    languages = enumerate(["français", retyped])
    ingest([{"id": 1, "sample": n, "correct": True, "language": language} for n, language in languages])
    (problem,) = load_problems(ledger, 1).values()
    assert problem.columns["language"] == "français"


def test_a_problem_keeps_its_group_and_its_own_columns(ingest, ledger):
    common = {"id": 1, "conversation_id": "c", "language": "nl", "correct": True, "service_tier": "flex"}
    attempts, _ = ingest([common | {"sample": n, "started": n, "calls": 3, "tool_calls": 2} for n in (0, 1)])
    (problem,) = load_problems(ledger, 1).values()
    assert (problem.group, problem.columns["language"], "started" in problem.columns) == ("c", "nl", False)
    assert (attempts[0].tier, attempts[0].steps, attempts[0].tool_calls) == ("flex", 3, ())


def test_answers_that_all_equal_their_golds_are_doubted(ingest):
    attempts, said = ingest([{"id": n, "answer": n, "ground_truth": n} for n in (1, 2, 3)])
    assert (scores(attempts), said) == ([1, 1, 1], "ambiguous-value")


def test_a_gold_headed_answer_does_not_vote(ingest):
    rows = [{"id": 1, "sample": n, "answer": "4", "response": f"{n}", "correct": n == 4} for n in (4, 5, 6)]
    attempts, _ = ingest(rows)
    assert [one.verdict.answer for one in attempts] == [None] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"options": ["iron", "tin", "lead"], "gold": "C"},
        {"choices": {"text": ["iron", "tin", "lead"], "label": ["A", "B", "C"]}, "answerKey": "C"},
        {"A": "iron", "B": "tin", "C": "lead", "gold": "C"},
        {"choices": "['iron', 'tin', 'lead']", "gold": 3},
    ],
)
def test_options_in_each_layout(ingest, options):
    rows = [{"id": name, "response": f"The answer is {name}."} | options for name in ("lead", "tin")]
    assert scores(ingest(rows)[0]) == [1, 0]


@pytest.mark.parametrize("gold", [float("nan"), "NaN", "#N/A"])
def test_a_gold_of_nan_is_refused(ingest, gold):
    with pytest.raises(ThinkledgerError, match=r"line 2, column 'gold'.*NaN"):
        ingest([{"id": 1, "gold": 1, "answer": 1}, {"id": 2, "gold": gold, "answer": "nan"}])


def test_a_gold_with_a_point_follows_the_files_other_numbers(ingest):
    attempts, said = ingest("id;gold;answer\n1;1.250;1250\n2;2,5;3\n", "log.csv")
    assert (scores(attempts), "ambiguous-value" in said) == ([1, 0], True)


@pytest.mark.parametrize(("gold", "score", "is_warned"), [("2,5", 0, True), ("2.5", 1, False)])
def test_a_decimal_comma_between_tabs_is_a_list_with_a_warning(ingest, gold, score, is_warned):
    attempts, said = ingest(f"id\tgold\tanswer\n1\t{gold}\t2.5\n2\t7\t8\n", "log.tsv")
    assert (scores(attempts), "ambiguous-value" in said) == ([score, 0], is_warned)


def test_a_file_for_each_seed_joins_as_samples_once(ingest):
    for seed in (0, 1, 2, 1, 0):
        rows = [{"id": n, "gold": n, "generation": f"\\boxed{{{seed}}}"} for n in (0, 1)]
        attempts, _ = ingest(rows, f"rs{seed}.jsonl", set={"run": "x"})
    assert [(one.problem_id, one.sample, one.verdict.answer) for one in attempts] == [
        (problem, seed, str(seed)) for problem in "01" for seed in range(3)
    ]
    with pytest.raises(ThinkledgerError, match="--set sample=N"):
        ingest([{"id": 0, "gold": 0, "generation": "corrected"}], "rs1.jsonl", set={"run": "x"})


@pytest.mark.parametrize("names", [("seed10", "seed1"), ("a-2", "a"), ("a/b", "a")])
def test_runs_whose_names_begin_alike_stay_apart(ingest, stored, names):
    rows = [
        {"run": name, "id": n, "correct": True} for size, name in enumerate(names, 1) for n in range(size)
    ]
    ingest(rows)
    assert {name: len(attempts) for name, attempts in stored().items()} == {names[0]: 1, names[1]: 2}


def test_lists_of_samples_are_read_side_by_side(ingest):
    rows = [
        {"id": 1, "gold": 4, "responses": ["4", "5"], "tokens": [10, 20], "cost": 0.5},
        {"id": 2, "gold": 7, "responses": ["7"], "tokens": [30], "cost": 0.1},
    ]
    attempts, said = ingest(rows)
    assert [(one.sample, one.verdict.score, one.tokens, one.usd) for one in attempts] == [
        (0, 1, 10, None),
        (1, 0, 20, None),
        (0, 1, 30, 0.1),
    ]
    assert said == "left-out"


def test_one_verdict_for_several_responses_is_refused(ingest):
    with pytest.raises(ThinkledgerError, match="'correct': 1 value"):
        ingest([{"id": 1, "output": ["4", "5"], "correct": True}])


NESTED = [
    {"id": 1, "gold": 4, "response": {"choices": [{"message": {"content": "4"}}], "token usage": {"out": 40}}}
]


def test_paths_reach_into_rows(ingest):
    paths = {"response": "response.choices[0].message.content", "tokens": 'response."token usage".out'}
    (one,), _ = ingest(NESTED, map=paths)
    assert (one.verdict.score, one.tokens) == (1, 40)


@pytest.mark.parametrize("path", [None, "response.text", "response.[", "content", "response.choices[::0]"])
def test_a_refusal_shows_the_paths(ingest, path):
    with pytest.raises(ThinkledgerError) as refusal:
        ingest(NESTED, map={"response": path} if path else None)
    assert 'response.choices[0].message.content, response."token usage".out' in str(refusal.value)


def test_a_full_temporary_folder_is_named(ledger, write, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: Path("/dev/full").open("r+b", **options))  # noqa: SIM115
    rows = "".join(f"m,b,{n},4,{'long ' * 200}\n" for n in range(300))
    with pytest.raises(ThinkledgerError, match=f"temporary folder {tempfile.gettempdir()} is full"):
        ingest_files(ledger, [write(f"model,benchmark,problem_id,gold,response\n{rows}")])


def test_no_room_for_standard_input_names_the_folder(db, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", fail)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,b")))
    with pytest.raises(ThinkledgerError, match=f"temporary folder {tempfile.gettempdir()} is full"):
        thinkledger.ingest("-", db=db)
