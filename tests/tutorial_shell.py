"""Runs the tutorial's commands for cog, in a folder of their own and in this process."""

import contextlib
import shlex
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from click.testing import CliRunner

from thinkledger.cli import main

ROOT = Path(__file__).resolve().parents[1]
_WIDTH = 110


class Shell:
    """Knows `python`, `thinkledger` and `head -N`, joined by `|` or ending in `> FILE`."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()

    def session(self, *commands):
        with contextlib.chdir(self._folder.name):
            lines = [line for command in commands for line in (f"$ {command}", *self._run(command))]
        return "\n".join(["```console", *lines, "```\n"])

    def _run(self, command):
        pipeline, _, target = command.partition(" > ")
        output, warnings = "", []
        for stage in pipeline.split(" | "):
            output = self._stage(shlex.split(stage), output, warnings)
        if target and target != "/dev/null":
            Path(target).write_text(output, encoding="utf-8")
        lines = [*([] if target else output.rstrip().splitlines()), *warnings]
        return [part for line in lines for part in _wrapped(line.rstrip())]

    def _stage(self, words, piped, warnings):
        program, *arguments = words
        if program == "python":
            return subprocess.run(
                [sys.executable, ROOT / arguments[0]], capture_output=True, text=True, check=True
            ).stdout
        if program == "head":
            text = Path(arguments[1]).read_text(encoding="utf-8") if arguments[1:] else piped
            return "\n".join(text.splitlines()[: -int(arguments[0])])
        result = CliRunner().invoke(main, ["--db", "thinkledger.db", *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        # Whether a price is stale depends on the day on which this runs.
        warnings += [
            line
            for line in result.stderr.splitlines()
            if line.startswith("warning") and "stale-price" not in line
        ]
        return result.stdout


def _wrapped(line):
    """Prose is folded as a terminal would fold it; tables are left whole."""
    return [line] if "   " in line or "──" in line else textwrap.wrap(line, _WIDTH) or [""]
