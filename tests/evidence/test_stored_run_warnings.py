"""Every command that reads a run warns of what is left out of its score, or doubtful in it."""

import pytest

from tests.builders import replace_attempts, store_run, verdict
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.grading import GRADER_VERSION
from thinkledger.schema.run_records import EXTERNAL_GRADER, Attempt, Verdict

CODES = {"unscored-attempts", "refused-attempts", "old-verdicts", "unfinished-run"}


@pytest.fixture
def filled(ledger, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("doubtful", "sound"):
        rows = [
            (problem, sample, budget, "1" if problem + sample < budget // 70 else "2", budget)
            for problem in range(8)
            for sample in range(2)
            for budget in (100, 200, 400)
        ]
        store_run(ledger, rows, name=name, model=name, state="finished" if name == "sound" else "interrupted")
    verdicts = [
        Verdict(status, None, None, None, "test") for status in ("pending", "scorer-error", "refused")
    ]
    verdicts += [verdict("1", "1")._replace(grader_version="0")] * 2
    replace_attempts(ledger, [Attempt(1, str(index), 0, 200, one, 200) for index, one in enumerate(verdicts)])
    return cli


@pytest.mark.parametrize(
    "command",
    [
        *("runs", "attempts", "points", "series", "audit", "fit", "fit --all", "returns", "sampling"),
        *("allocate", "cost --measured", "frontier", "recommend", "export -o points.md"),
        *(pytest.param(command, marks=pytest.mark.slow) for command in ("plot curves -o a.json", "report")),
    ],
)
def test_a_command_warns_of_the_runs_that_it_reads(filled, command):
    warned = filled.json(*command.split(), "--model", "doubtful")["warnings"]
    assert {warning["code"] for warning in warned} >= CODES
    others = filled.json(*command.split(), "--model", "sound")["warnings"]
    assert not CODES & {warning["code"] for warning in others}


def test_compare_and_recommend_print_it_without_being_asked(filled):
    for command in (("compare", "sound", "doubtful"), ("recommend",)):
        assert all(code in filled(*command).stderr for code in CODES)


def test_the_attempts_are_counted(filled, ledger):
    messages = [notice.message for notice in stored_run_warnings(ledger, [1, 2, None])]
    counts = [message.partition(" of 48 in run doubtful")[0][-1] for message in messages[:-1]]
    assert counts == ["1", "1", "1", "2"]
    (row, _) = filled.json("runs")["rows"]
    assert [row[key] for key in ("n_pending", "n_scorer_errors", "n_refused", "n_partial")] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("version", "is_old"),
    [
        ("0-paper", True),
        (GRADER_VERSION, False),
        ("99", False),
        (EXTERNAL_GRADER, False),
        ("judge-1-0a1b2c3d", True),
        ("tests-1-10s", True),
        ("json-1", True),
        ("json-2", False),
        ("tool-call-1", False),
        ("function-00000001", False),
    ],
)
def test_verdicts_of_an_earlier_version_of_their_scorer_are_old(ledger, version, is_old):
    run = store_run(ledger, [(1, 0, 9, "1", 9)])
    replace_attempts(ledger, [Attempt(run.id, "1", 0, 9, verdict("1", "1")._replace(grader_version=version))])
    assert [notice.code for notice in stored_run_warnings(ledger, [run.id])] == ["old-verdicts"] * is_old


def test_a_run_of_two_model_versions_says_so(ledger):
    run = store_run(ledger, [(1, 0, 9, "1", 9)], environment={"model_versions": {"may": 1200, "june": 3}})
    (notice,) = stored_run_warnings(ledger, [run.id])
    assert (notice.code, "may (1,200), june (3)" in notice.message) == ("model-changed", True)
