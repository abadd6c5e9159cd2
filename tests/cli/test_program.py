"""What holds for every command."""

import subprocess
import sys
from pathlib import Path

import click
import pytest

from thinkledger.cli import main


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_the_help_of_a_command_ends_in_an_example(name):
    assert f"thinkledger {name}" in main.get_command(click.Context(main), name).help


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_no_two_settings_of_a_command_share_a_flag(name):
    flags = [flag for one in main.get_command(click.Context(main), name).params for flag in one.opts]
    assert sorted(flags) == sorted(set(flags))


@pytest.mark.parametrize(
    "command",
    [
        *("points", "series", "runs", "attempts", "history", "alias", "prices", "audit", "cost", "regrade"),
        *("fit --all", "returns --series s", "sampling", "allocate", "compare --findings", "frontier"),
        *("recommend", "plot", "report -o r.html", "export -o e.csv", "replicate -o s.csv"),
    ],
)
def test_a_reading_command_never_creates_a_ledger(cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no ledger here" in cli.refusal(*command.split())
    assert list(tmp_path.iterdir()) == []


def test_a_misspelt_command_gets_the_nearest(cli):
    assert "Did you mean 'recommend'" in cli.refusal("recomend")


def test_help_from_a_clone_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", Path(__file__).parents[2] / "cli.py", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown.stdout.startswith("Usage: thinkledger")
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pydantic", "rich", "sqlalchemy", "httpx"}
