import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from thinkledger.runs.problems import load_dataset
from thinkledger.schema.baselines import constant_answer_notice
from thinkledger.schema.errors import ThinkledgerError


@pytest.fixture
def load(tmp_path):
    def one(content, name="mine.csv", **options):
        if not isinstance(content, str):
            name, content = "mine.jsonl", "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / name).write_text(content, encoding="utf-8")
        return load_dataset(tmp_path / name, **options)

    return one


def golds(dataset):
    return [problem.gold for problem in dataset.problems]


def test_golds_stay_text(load):
    dataset = load('Problem,Answer\na,025\nb,"1,024"\nc,16k\nd,1/2\ne,"So 3.\n#### 3"\nf,None\n')
    assert golds(dataset) == ["025", "1,024", "16k", "1/2", "3", "None"]
    assert (dataset.benchmark, dataset.problems[1].id) == ("mine", "1")


def test_decimal_commas_of_a_spreadsheet_are_said(load):
    dataset = load("question;answer\na;2,5\nb;1, 2\n")
    assert (golds(dataset), dataset.warnings[0].code) == (["2.5", "1, 2"], "ambiguous-value")


def test_parquet_with_a_mapping(tmp_path):
    pq.write_table(
        pa.table({"text": ["a", "b"], "answer": ["x", "y"], "y": [4.0, 0.5]}), tmp_path / "p.parquet"
    )
    assert golds(load_dataset(tmp_path / "p.parquet", mapping={"problem": "text", "gold": "y"})) == [
        "4",
        "0.5",
    ]


@pytest.mark.parametrize(
    "content",
    [
        [{"question": "q", "choices": ["red", "blue"], "answer": gold} for gold in (0, 1)],
        [{"question": "q", "options": ["red", "blue"], "answer": gold} for gold in (1, 2)],
        [{"question": "q", "choices": {"A": "red", "B": "blue"}, "answer": gold} for gold in ("red", "blue")],
        [
            {"question": "q", "choices": {"text": ["red", "blue"], "label": ["1", "2"]}, "answerKey": n}
            for n in "12"
        ],
        "question,option_a,option_b,option_c,answer\nq,red,blue,,a\nq,red,blue,,(B)\n",
        "question,choices,answer\nq,\"['red', 'blue']\",A\nq,red|blue,B\n",
    ],
)
def test_layouts_of_options(load, content):
    dataset = load(content)
    assert golds(dataset) == ["A", "B"]
    assert {(one.question, one.choices) for one in dataset.problems} == {
        ("q\nA. red\nB. blue", ("red", "blue"))
    }
    assert not dataset.warnings


def test_a_position_that_may_count_from_0_or_1_is_refused(load):
    with pytest.raises(ThinkledgerError, match="positions from 0 or positions from 1"):
        load([{"question": "q", "choices": ["a1", "b1", "c1"], "answer": gold} for gold in (1, 2)])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["4", "(7)", "8-", "(1,200.50)"], ["4", "-7", "-8", "-1,200.50"]),
        (["x + 1", "(7)", "(1,200)"], ["x + 1", "(7)", "(1,200)"]),
    ],
)
def test_a_spreadsheets_negative_numbers_are_negative_among_numbers(load, column, expected):
    assert golds(load([{"question": "q", "answer": gold} for gold in column])) == expected


def test_a_row_without_a_question_is_left_out_and_named(load):
    dataset = load("question,answer\na,1\n,2\nc,3\n")
    assert [(one.id, one.gold) for one in dataset.problems] == [("0", "1"), ("2", "3")]
    assert "left out 1 record, the first on line 3" in dataset.warnings[0].message


def test_a_row_of_totals_is_no_problem(load):
    dataset = load("question,answer\nWhat is the total of 1 and 1?,2\nTotal,2\n")
    assert [one.question for one in dataset.problems] == ["What is the total of 1 and 1?"]
    assert "on line 3, because it is a spreadsheet's row of totals" in dataset.warnings[0].message


def test_an_empty_input_beside_its_context_is_a_problem(load):
    (one,) = load(
        [{"code": "def f(): return 1", "input": "", "output": "1"}],
        mapping={"context": "code", "gold": "output"},
    ).problems
    assert one.question == "def f(): return 1"


def test_levels_are_chosen_before_the_limit_and_named_in_the_benchmark(load):
    dataset = load("question,answer,level\na,1,Level 1\nb,2,Level 2\nc,3,2.0\nd,4,2\n", level=2, limit=2)
    assert (golds(dataset), dataset.benchmark) == (["2", "3"], "mine level 2")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("words,answer\na,1\n", {}, "--map question=HEADER"),
        ("text,answer\na,1\n", {"mapping": {"question": "txt"}}, "Did you mean 'text'"),
        ("text,answer\na,1\n", {"mapping": {"qestion": "text"}}, "Did you mean 'question'"),
        ("question,answer\na,1\nb,\n", {}, "line 3, column 'answer': the answer is empty"),
        ("question,answer\na,#DIV/0!\n", {}, "line 2.*is no answer"),
        ("id,question,answer\n7,a,1\n7,b,2\n", {}, "line 3.*used twice"),
        ("question,answer\na,(7)\n", {}, r"line 2, column 'answer': '\(7\)' may be -7"),
        ("question;answer\na;1.200\n", {}, "line 2.*may be 1.2 or 1200"),
        ("question,answer\n", {}, "holds no problem"),
        ("question,A,B,answer\nq,x,y,A\nq,x,y,E\n", {}, "line 3.*names none of the 2 options"),
        ("question,answer\na,1\n", {"level": "1"}, "has no levels"),
    ],
)
def test_refusals(load, content, options, message):
    with pytest.raises(ThinkledgerError, match=message):
        load(content, **options)


@pytest.mark.parametrize(("name", "message"), [("gsm8", "Did you mean 'gsm8k'"), ("x.csv", "no such file")])
def test_unknown_names(name, message):
    with pytest.raises(ThinkledgerError, match=message):
        load_dataset(name)


def test_a_gold_that_is_always_c(load):
    (warning,) = load(
        [{"question": f"q{n}", "choices": list("wxyz"), "answer": "C"} for n in range(40)]
    ).warnings
    assert (warning.code, "'C' scores 100%" in warning.message) == ("constant-answer", True)


@pytest.mark.parametrize(
    ("answers", "warned"),
    [("ABCD" * 10, False), ("AAABCDABCA", False), ("yn" * 30 + "y" * 8, False), ("y" * 90 + "n" * 10, True)],
)
def test_chance_imbalance_is_not_warned_about(answers, warned):
    assert (constant_answer_notice("b", answers) is not None) == warned


@pytest.mark.parametrize(
    ("file", "benchmark", "count", "first_gold"),
    [
        ("gsm8k_test.jsonl", "GSM8K", 1319, "18"),
        ("math500_test.jsonl", "MATH500", 500, r"\left( 3, \frac{\pi}{2} \right)"),
        ("aime2024.jsonl", "AIME 2024", 30, "204"),
        ("aime2025.jsonl", "AIME 2025", 30, "468"),
        ("mmlu_stem_test.jsonl", "MMLU STEM", 3018, "C"),
        ("acpbench/app.test.bool.json.gz", "app.test.bool", 130, "yes"),
        ("acpbench/app.test.mcq.json.gz", "app.test.mcq", 130, "A"),
    ],
)
def test_published_files(shared, file, benchmark, count, first_gold):
    dataset = load_dataset(shared / "data/benchmarks" / file)
    assert (dataset.benchmark, len(dataset.problems), golds(dataset)[0]) == (benchmark, count, first_gold)
    assert not dataset.warnings
    assert dataset.problems[0].question.count("A. ") <= 1
