"""`formats/N-used.db.gz` was made by the release of that format, and is never edited.

It holds the bundled literature with two retractions, an amendment and, in format 1, an alias. It also holds
sweeps of a scripted chat service, three of them with a made-up secret in a header or in the address.
"""

import gzip
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.runs.sweep.test_chat import reply, service  # noqa: F401
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.literature import bundled_points, load_literature
from thinkledger.ledger.migration.old_literature import content_key, released, setting_key
from thinkledger.ledger.point_store import stored_points
from thinkledger.ledger.problem_store import load_problems
from thinkledger.ledger.run_store import find_run

FORMATS = Path(__file__).parent / "formats"
SECRETS = (b"hunter2", b"swordfish", b"opensesame")


@pytest.fixture(params=[1, 2])
def old(request, db):
    """The format of the ledger that now lies at `db`."""
    db.write_bytes(gzip.decompress((FORMATS / f"{request.param}-used.db.gz").read_bytes()))
    return request.param


def published(path):
    with open_ledger(path) as ledger:
        points = [point for point in stored_points(ledger) if not point.measured]
    return Counter((content_key(point), point.score, point.notes) for point in points)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    path = tmp_path_factory.mktemp("fresh") / "fresh.db"
    with open_ledger(path, create=True) as ledger:
        load_literature(ledger)
    return published(path)


def dump(path):
    with closing(sqlite3.connect(path)) as raw:
        return list(raw.iterdump()), raw.execute("PRAGMA user_version").fetchone()


def test_opening_says_once_where_the_old_file_is_and_leaves_no_secret(old, db, caplog):
    before, copy = dump(db), db.with_name(f"ledger.db.format-{old}-2.bak")
    (taken := db.with_name(f"ledger.db.format-{old}.bak")).write_text("An earlier copy.")
    db.chmod(0o600)
    assert SECRETS[0] in db.read_bytes()
    for _ in range(2):
        with open_ledger(db):
            pass
    (message,) = caplog.messages
    assert f"migrated from format {old} to format 3" in message
    assert str(copy) in message
    assert (dump(copy), copy.stat().st_mode) == (before, db.stat().st_mode)
    assert taken.read_text() == "An earlier copy."
    assert [secret for secret in SECRETS if secret in db.read_bytes()] == []


def test_a_migration_that_fails_leaves_the_file_as_it_was(old, db, monkeypatch):
    before = db.read_bytes()
    monkeypatch.setattr("thinkledger.ledger.migration.upgrading.upgrade_literature", lambda ledger: 1 / 0)
    with pytest.raises(ZeroDivisionError), open_ledger(db):
        pass
    assert (db.read_bytes(), list(db.parent.iterdir())) == (before, [db])


def test_the_literature_is_not_doubled_and_the_owners_corrections_hold(old, db, fresh):
    with open_ledger(db) as ledger:
        load_literature(ledger)
        assert load_literature(ledger).added == 0
    now = published(db)
    assert [(score, notes) for _, score, notes in (now - fresh).elements()] == [(11.6, "Mine.")]
    assert sorted(score for _, score, _ in (fresh - now).elements()) == [11.6, 75.7, 75.83]


@pytest.mark.parametrize("old", [1], indirect=True)
def test_merging_an_old_ledger_brings_no_doubles_and_no_secret(old, db, fresh, cli, tmp_path):
    other = db.rename(tmp_path / "other.db")
    before = other.read_bytes()
    cli("ingest")
    cli("ingest", other)
    assert published(db).total() == fresh.total() - 2
    assert [secret for secret in SECRETS if secret in db.read_bytes()] == []
    assert other.read_bytes() == before


def test_every_released_point_has_a_bundled_one_to_take_its_place():
    assert set(released().values()) - {""} <= {setting_key(point) for point in bundled_points()}


def test_a_chat_that_format_2_stored_with_its_problem_is_whole(db):
    db.write_bytes(gzip.decompress((FORMATS / "2-used.db.gz").read_bytes()))
    with open_ledger(db) as ledger:
        problems = load_problems(ledger, find_run(ledger, model="chats").id).values()
    assert [[message["content"] for message in problem.messages] for problem in problems] == [
        ["Be brief.", "What is 2+2?"],
        ["Be brief.", "What is 2+3?"],
    ]


@pytest.fixture
def sums(service, tmp_path):  # noqa: F811
    """The service and the problems on which the old sweeps were made."""
    service.dataset = tmp_path / "sums.jsonl"
    service.dataset.write_text(
        '{"id": "a", "question": "What is 2+2?", "answer": "4", "level": "easy"}\n'
        '{"id": "b", "question": "What is 2+3?", "answer": "5", "level": "hard"}\n'
    )

    def as_before(body):
        thinking = {"low": 20, "high": 200}[body["reasoning_effort"]]
        return reply("So it is \\boxed{4}", output=thinking + 8, thinking=thinking)

    service.answer = as_before
    return service


def test_finished_chat_sweeps_stay_finished(old, sums):
    sweeps = {
        1: "--model plain",
        2: "--model styled --style c2f --temperature 0.7 --samples 2",
        3: "--model capped --output-cap 5000",
        4: '--model header --engine-option extra_headers={"X-Gate":"hunter2hunter2"}',
    }
    for run_id, flags in sweeps.items():
        (run,) = sums.sweep(f"--budgets low,high {flags}")["runs"]
        assert (run["id"], run["new_attempts"]) == (run_id, 0)


@pytest.mark.parametrize("old", [1], indirect=True)
def test_a_run_in_the_old_wording_is_not_merged_into_one_in_todays(old, db, sums, cli, tmp_path):
    other = db.rename(tmp_path / "other.db")
    sums.sweep("--budgets low --model plain")
    cli("ingest", other)
    assert [row["attempts"] for row in cli.json("runs", "--model", "plain")["rows"]] == [2, 4]
    (run,) = sums.sweep("--budgets low,high --model plain")["runs"]
    assert run["new_attempts"] == 0


@pytest.mark.parametrize("old", [1], indirect=True)
def test_a_new_run_that_copies_old_replies_asks_in_their_wording(old, sums):
    sums.dataset.write_text(sums.dataset.read_text().replace("2+3", "1+4"))
    for n_new in (2, 0):
        (run,) = sums.sweep("--budgets low,high --model plain")["runs"]
        assert (run["id"] > 4, run["new_attempts"]) == (True, n_new)
    asked = [body["messages"] for body in sums.bodies if "1+4" in str(body)]
    assert {tuple(turn["role"] for turn in messages) for messages in asked} == {("system", "user")}


def test_points_are_made_again_where_a_cap_was_scored_by_an_uncapped_attempt(db, cli):
    shutil.copy(FORMATS / "2.db", db)
    with closing(sqlite3.connect(db)) as raw, raw:
        raw.execute(
            "INSERT INTO attempts (problem_key, sample, budget, verdict_key, tokens)"
            " SELECT problem_key, sample, 77777, (SELECT key FROM verdicts WHERE status = 'wrong'), 77777"
            " FROM attempts WHERE budget IS NULL AND budget_label IS NULL AND tokens IS NOT NULL"
        )
    assert {row["score"] for row in cli.json("points")["rows"] if row["proxy_value"] == 77777} == {0}


def test_a_higher_cap_reuses_an_old_runs_replies(old, sums):
    for _ in range(2):
        (run,) = sums.sweep("--budgets low,high --model capped --output-cap 9000")["runs"]
        assert (run["id"] > 4, run["new_attempts"]) == (True, 0)
