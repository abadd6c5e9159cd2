"""What reading another tool's file gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from thinkledger.schema.notices import Notice

Row = Mapping[str, object]
"""Values under the ledger's own column names. Scores are in percent already; what is unknown is absent."""


@dataclass(frozen=True)
class ToolFile:
    tool: str
    points: Sequence[Row] = ()
    attempts: Sequence[Row] = ()
    notices: Sequence[Notice] = ()
