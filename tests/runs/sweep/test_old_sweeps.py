"""Sweeps of a token engine that are stored as format 1 stored them, and then migrated."""

import pytest

from thinkledger.engines.interface import EngineInfo
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.migration.old_sweeps import upgrade_sweeps
from thinkledger.ledger.run_store import every_run, update_run
from thinkledger.runs.methods.markers import Markers, Splices

FLAGS = "--budgets 100 --style none"


def as_of_format_1(bench, **changes):
    with open_ledger(bench.cli.db) as ledger:
        (run,) = every_run(ledger)
        later = ("instruction_role", "system", "thinking_splices")
        settings = {name: value for name, value in run.settings.items() if name not in later}
        with ledger.transaction():
            update_run(ledger, run.id, identity="old", settings=settings | {"identity_version": 1} | changes)
            upgrade_sweeps(ledger)


@pytest.mark.parametrize(("server", "n_new"), [("vLLM", 0), ("llama.cpp", 3)])
def test_a_template_that_its_server_hid_does_not_make_a_sweep_run_again(bench, server, n_new):
    bench.engine.info = EngineInfo("server", {"server": server}, bench.engine.info.environment, 8, None)
    bench.sweep(FLAGS)
    as_of_format_1(bench, template="0123456789abcdef")
    assert bench.sweep(FLAGS)["runs"][0]["new_attempts"] == n_new


@pytest.mark.parametrize(("end", "n_new"), [("</think>", 0), ("<|channel|>final", 3)])
def test_splices_that_were_not_recorded_make_only_gpt_oss_run_again(bench, monkeypatch, end, n_new):
    markers = Markers("<think>", end, Splices("", f"{end}\n"))
    monkeypatch.setattr("thinkledger.runs.sweep.identity.find_markers", lambda engine, model: markers)
    bench.sweep(FLAGS)
    as_of_format_1(bench)
    assert bench.sweep(FLAGS)["runs"][0]["new_attempts"] == n_new
    bench.sweep(f"{FLAGS} --fresh")
    assert [run["superseded_by"] for run in bench.runs()] == ([None, 3, None] if n_new else [2, None])
