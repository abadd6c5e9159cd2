"""What the one writer stores comes back whole: from the ledger, from a merge and from an export."""

from dataclasses import replace

import pytest

import thinkledger
from tests.builders import store_run, verdict
from tests.conftest import Program
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.run_store import find_run, list_runs, mark_checked, supersede
from thinkledger.ledger.run_writer import write_run
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.ledger.verdict_store import get_paid_verdict, put_paid_verdict
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import (
    EXTERNAL_GRADER,
    PENDING,
    Attempt,
    Call,
    Problem,
    Run,
    Trace,
    Verdict,
)

RUN = Run(name="agent", identity="agent", origin="sweep", model="m", benchmark="b", created_at="2026-01-01")
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 50_000, "detail": "low"}}
CALL = {"id": "c1", "type": "function", "function": {"name": "book", "arguments": '{"seat": "9Ä"}'}}
PROBLEM = Problem(
    "p",
    "1",
    "Book it.",
    messages=({"role": "user", "content": [{"type": "text", "text": "Book it."}, IMAGE]},),
    columns={"language": "ja"},
    tools=({"type": "function", "function": {"parameters": {"z": 1, "a": 2}, "name": "book"}},),
    tool_choice="required",
    response_format={"type": "json_object"},
    group="conversation 7",
    accepted=("one", "I"),
    reference={"role": "assistant", "content": None, "tool_calls": [CALL]},
)
ATTEMPT = Attempt(
    1,
    "p",
    0,
    "high",
    Verdict("correct", None, None, None, EXTERNAL_GRADER),
    tokens=30,
    prompt_tokens=900,
    response="Done.",
    tool_calls=(CALL,),
    tier="flex",
    host="Fireworks",
    model_version="m-0601",
    cache_write_tokens=800,
    first_token_seconds=1.5,
    reward_calls=4,
    calls=(Call("m", 800, 20, 12, 0, 0.25, 1.5), Call("embedder", 100, swept=False)),
)


def held(path):
    with open_ledger(path) as ledger:
        stored = StoredRun(ledger, find_run(ledger))
        return stored.problems["p"], list(stored.attempts_of(["p"]))


@pytest.fixture
def other(tmp_path):
    return Program(tmp_path / "other.db")


@pytest.fixture
def agent(ledger):
    return write_run(ledger, RUN, [PROBLEM], attempts=[ATTEMPT]).run


def test_every_field_survives_storing_and_merging(agent, ledger, cli, other):
    put_paid_verdict(ledger, "asked", "replied")
    other("ingest", cli.db)
    assert other.json("ingest", cli.db)["added"] == 0
    for path in (cli.db, other.db):
        problem, attempts = held(path)
        assert (repr(problem), attempts) == (repr(PROBLEM), [ATTEMPT])
    with open_ledger(other.db) as merged:
        assert get_paid_verdict(merged, "asked") == "replied"


@pytest.mark.parametrize("name", ["all.csv", "all.jsonl"])
def test_every_field_of_an_attempt_survives_an_export(agent, cli, other, tmp_path, name):
    cli("export", "--attempts", "-o", tmp_path / name)
    other("ingest", tmp_path / name)
    problem, attempts = held(other.db)
    assert (problem.group, problem.accepted, attempts) == (PROBLEM.group, PROBLEM.accepted, [ATTEMPT])
    assert cli.json("ingest", tmp_path / name)["added"] == 0


def test_attempts_shows_tool_calls_the_service_and_each_call_of_an_app(agent, cli):
    (row,) = cli.json("attempts")["rows"]
    assert (row["tool_calls"], row["tier"], row["calls"][0]["usd"]) == ([CALL], "flex", 0.25)
    assert all(word in cli("attempts").stdout for word in ("book", "flex", "Fireworks", "m-0601"))
    whole = cli("attempts", "--problem", "p").stdout
    assert 'book({"seat": "9Ä"})' in whole
    assert "embedder (not swept)" in whole


def test_a_conversation_and_its_images_are_stored_once(ledger, db):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": f"{n} " * 500}, IMAGE]} for n in range(100)
    ]
    turns = [replace(PROBLEM, id=str(n), messages=tuple(messages[: n + 1])) for n in range(100)]
    empty = db.stat().st_size
    for _ in range(2):
        run = write_run(ledger, RUN, turns).run
    # Once: 145 kB of text and a 50 kB image. For each turn and run, it would be 520 MB.
    assert db.stat().st_size - empty < 400_000
    assert list(StoredRun(ledger, run).problems.values()) == turns


def test_a_stored_attempt_only_gains_what_it_lacks(ledger):
    first = Attempt(1, "p", 0, 8, PENDING, tokens=5, response="1")
    run = write_run(ledger, RUN, [PROBLEM], attempts=[first]).run
    later = first._replace(verdict=verdict("1", "1"), tokens=6, usd=0.5, response="2")
    assert write_run(ledger, run, attempts=[later, later._replace(sample=1)])[2:] == (1, 1)
    assert write_run(ledger, run, attempts=[later._replace(verdict=verdict("2", "1"), usd=9)])[2:] == (0, 0)
    assert next(StoredRun(ledger, run).attempts_of(["p"])) == first._replace(verdict=later.verdict, usd=0.5)


def test_a_trace_only_grows_and_one_that_differs_stores_nothing(ledger):
    trace = Trace(1, "p", 0, (1, 2, 3), "abc", False)
    run = write_run(ledger, RUN, [PROBLEM], [trace, trace._replace(token_ids=(1,), text="a")]).run
    with pytest.raises(ThinkledgerError, match="another program"):
        write_run(ledger, run, traces=[trace._replace(token_ids=(1, 9, 3, 4))], attempts=[ATTEMPT])
    stored = StoredRun(ledger, run)
    assert (stored.trace("p", 0), stored.count_attempts()) == (trace, 0)


def measure(ledger, name, answer, day):
    rows = [(problem, 0, "high", answer, 9) for problem in range(3)]
    return store_run(ledger, rows, name=name, identity="same", origin="sweep", created_at=f"2026-01-0{day}")


def scores(cli, *filters):
    return [row["score"] for row in cli.json("points", *filters)["rows"]]


def test_a_superseded_run_is_listed_and_in_no_result_unless_it_is_named(ledger, cli):
    supersede(ledger, measure(ledger, "old", "1", 1).id, measure(ledger, "new", "2", 2).id)
    assert (scores(cli), scores(cli, "--model", "m"), scores(cli, "--run", "old")) == ([0], [0], [100])
    assert {row["run"] for row in cli.json("attempts", "--model", "m")["rows"]} == {"new"}
    assert len(cli.json("attempts", "--run", "old")["rows"]) == 3
    listed = [(row["state"], row["superseded_by"]) for row in cli.json("runs")["rows"]]
    assert listed == [("superseded", 2), ("finished", None)]


def test_a_superseded_run_comes_back_only_when_all_its_successors_are_withdrawn(ledger, cli):
    first, second, third = (measure(ledger, name, name, day) for day, name in enumerate("abc", 1))
    supersede(ledger, first.id, second.id)
    supersede(ledger, second.id, third.id)
    for name, current in (("b", ["c"]), ("c", ["a"])):
        cli("retract", "--run", name, "--reason", "A test")
        assert [run.name for run in list_runs(ledger)] == current


def test_a_merge_brings_the_successor_of_a_run_that_both_hold(ledger, cli, other):
    old = measure(ledger, "old", "1", 1)
    with open_ledger(other.db, create=True) as theirs:
        store_run(theirs, [(1, 0, 9, "1", 5)], name="unrelated", model="x")
    other("ingest", cli.db)
    mark_checked(ledger, old.id)
    supersede(ledger, old.id, measure(ledger, "new", "2", 2).id)
    other("ingest", cli.db)
    rows = other.json("runs", "--model", "m")["rows"]
    assert [(row["name"], row["superseded_by"], bool(row["checked_at"])) for row in rows] == [
        ("old", 3, True),
        ("new", None, False),
    ]
    assert other.json("ingest", cli.db)["added"] == 0


def test_the_records_that_an_ingest_reads_grow_in_step_with_its_runs(tmp_path, monkeypatch):
    """Each run once made all earlier ones be read again, so 600 of them took two minutes."""
    made, make = [], Run.__init__
    monkeypatch.setattr(Run, "__init__", lambda run, **fields: made.append(make(run, **fields)))
    counts = []
    for n_runs in (5, 20):
        rows = [
            {"model": f"m{n}", "benchmark": "b", "problem_id": 1, "gold": 1, "response": "1"}
            for n in range(n_runs)
        ]
        thinkledger.ingest(rows, db=tmp_path / f"{n_runs}.db")
        counts.append(len(made) - sum(counts))
    assert 0 < counts[1] <= 4 * counts[0]
