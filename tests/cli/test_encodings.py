"""Standard output in an encoding other than UTF-8, as a pipe has on Windows."""

import os
import subprocess
import sys

import pytest

POINTS = "model,benchmark,proxy,proxy_value,score,grade\n通义-7B,quiz,C_tok,100,50,A1\n"


@pytest.fixture
def printed(cli):
    cli("ingest", "-", input=POINTS)

    def run(encoding, *arguments):
        command = [sys.executable, "-m", "thinkledger", "--db", cli.db, *arguments]
        environment = os.environ | {"PYTHONIOENCODING": encoding}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout

    return run


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_what_the_encoding_lacks_is_written_out(printed, encoding):
    assert rb"\u901a\u4e49-7B" in printed(encoding, "points")


def test_an_export_to_standard_output_is_that_of_a_file(printed, cli, tmp_path):
    cli("export", "--format", "csv", "-o", tmp_path / "points.csv")
    exported = printed("cp1252", "export", "--format", "csv", "-o", "-")
    assert exported == (tmp_path / "points.csv").read_bytes()
    assert "通义-7B".encode() in exported
