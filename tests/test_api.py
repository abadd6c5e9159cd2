import json
import subprocess
import sys

import numpy as np
import pytest

import thinkledger

ATTEMPTS = "model,benchmark,problem_id,sample,budget,tokens,answer,gold\n" + "".join(
    f"{model},b,{problem},{sample},{budget},{budget},{int(problem + sample < budget // cost)},1\n"
    for model, cost in (("quick", 50), ("slow", 100))
    for problem in range(8)
    for sample in range(3)
    for budget in (100, 200, 400)
)


@pytest.fixture
def filled(db, tmp_path):
    (tmp_path / "attempts.csv").write_text(ATTEMPTS)
    assert thinkledger.ingest(tmp_path / "attempts.csv", db=db).added == 144
    return db


@pytest.mark.parametrize(
    ("function", "arguments", "command"),
    [
        ("points", {"model": "quick", "grade": "A1"}, "points --model quick --grade A1"),
        ("series", {"run": 2}, "series --run 2"),
        ("list_runs", {}, "runs"),
        ("attempts", {"problem": 3, "status": "wrong"}, "attempts --problem 3 --status wrong"),
        ("audit", {}, "audit"),
        ("fit", {"model": "slow", "at": 300, "seed": 4}, "fit --model slow --at 300 --seed 4"),
        ("returns", {"model": "quick", "margin": 60}, "returns --model quick --margin 60"),
        ("sampling", {"run": 1, "k": [1, 3], "budget": 200}, "sampling --run 1 --k 1,3 --budget 200"),
        ("allocate", {"model": "slow"}, "allocate --model slow"),
        (
            "compare",
            {"first": "quick", "second": "slow", "budgets": [200]},
            "compare quick slow --budgets 200",
        ),
        ("frontier", {"benchmark": "b"}, "frontier --benchmark b"),
        ("recommend", {"benchmark": "b", "max_tokens": np.int64(250)}, "recommend --max-tokens 250"),
    ],
)
def test_a_function_gives_what_its_command_prints(filled, cli, function, arguments, command):
    result = getattr(thinkledger, function)(**arguments, db=filled)
    assert json.loads(json.dumps(thinkledger.to_dict(result))) == cli.json(*command.split())


def test_from_the_literature_to_a_chart_and_a_report(db, tmp_path):
    thinkledger.ingest(db=db)
    assert thinkledger.fit("o1-aime", db=db).fits[0].params["beta"] == pytest.approx(2.749, abs=1e-3)
    assert [row.usd for row in thinkledger.cost(model="o1", db=db).rows] == pytest.approx([3.6, 18, 1152])
    with pytest.warns(UserWarning, match=r"^\["):
        assert "56.67" in thinkledger.chart("curves", series="s1-aime", db=db).to_json()
    assert thinkledger.report(tmp_path / "s1.html", series="s1-aime", db=db).path.stat().st_size > 100_000


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("recommend", {"max_tokens": float("nan")}, r"recommend\(max_tokens=nan\)"),
        ("sampling", {"k": [0]}, "greater than or equal to 1"),
        ("points", {"model": "quik"}, "Did you mean 'quick'"),
        ("run_budget_sweep", {"model": "m", "dataset": "arithmetic", "budgets": [9], "limt": 1}, "'limit'"),
    ],
)
def test_bad_arguments_raise_the_one_exception(filled, function, arguments, message):
    with pytest.raises(thinkledger.ThinkledgerError, match=message):
        getattr(thinkledger, function)(**arguments, db=filled)


def test_every_public_name_is_callable_and_none_needs_torch():
    program = (
        "import sys, thinkledger\n"
        "assert 'numpy' not in sys.modules\n"
        "for name in thinkledger.__all__ * 2: assert callable(getattr(thinkledger, name))\n"
        "assert not {'torch', 'transformers', 'ray', 'vllm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
