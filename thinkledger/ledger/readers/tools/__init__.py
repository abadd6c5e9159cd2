"""Files that other evaluation tools write, recognised by their content."""

from collections.abc import Mapping
from pathlib import Path

from thinkledger.ledger.readers.tools.records import Row, ToolFile

__all__ = ["Row", "ToolFile", "read_tool_file"]


def read_tool_file(path: Path, given: Mapping[str, str] | None = None) -> ToolFile | None:
    """The file's points and attempts, or None if no known tool wrote it.

    `given` holds the columns that the user sets. They settle what the file leaves open; the caller
    still lays them over every row.
    """
    return None
