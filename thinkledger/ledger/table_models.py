"""The ledger's tables as sqlmodel tables. The SQL in `sql/` creates them, and a test holds the two together.

A row is addressed by SQLite's own rowid, which is also the order in which rows were stored. Attempts,
which come by the million, have no model. A column is declared again where sqlmodel cannot tell its type.
"""

from typing import Any

from sqlmodel import JSON, Field, SQLModel, String

from thinkledger.schema.catalog_records import (
    Alias,
    Benchmark,
    LatencyProfile,
    Model,
    Price,
    PrintedFit,
    Source,
)
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.record import Record
from thinkledger.schema.run_records import Run, Withdrawal
from thinkledger.schema.vocabulary import (
    BudgetScope,
    Grade,
    GradingMode,
    Kind,
    Mechanism,
    ModelType,
    NameKind,
    Proxy,
    RunOrigin,
    RunState,
    TokenBasis,
    Unit,
)


class StoredRow(SQLModel):
    rowid: int | None = Field(default=None, primary_key=True)


class PointTable(Point, StoredRow, table=True):
    __tablename__ = "points"
    mechanism: Mechanism | None = Field(sa_type=String)
    proxy: Proxy | None = Field(sa_type=String)
    grade: Grade = Field(sa_type=String)
    unit: Unit = Field(sa_type=String)
    kind: Kind = Field(sa_type=String)
    token_basis: TokenBasis | None = Field(sa_type=String)
    budget_scope: BudgetScope | None = Field(sa_type=String)


class CorrectionTable(Correction, StoredRow, table=True):
    __tablename__ = "corrections"


class RunTable(Run, StoredRow, table=True):
    __tablename__ = "runs"
    origin: RunOrigin = Field(sa_type=String)
    grading: GradingMode = Field(sa_type=String)
    state: RunState = Field(sa_type=String)
    settings: dict[str, Any] = Field(sa_type=JSON)
    environment: dict[str, Any] = Field(sa_type=JSON)
    scorer: dict[str, Any] = Field(sa_type=JSON)
    race: dict[str, Any] = Field(sa_type=JSON)


class WithdrawalTable(Withdrawal, StoredRow, table=True):
    __tablename__ = "withdrawals"


class SourceTable(Source, StoredRow, table=True):
    __tablename__ = "sources"


class PrintedFitTable(PrintedFit, StoredRow, table=True):
    __tablename__ = "printed_fits"


class ModelTable(Model, StoredRow, table=True):
    __tablename__ = "models"
    type: ModelType | None = Field(sa_type=String)


class BenchmarkTable(Benchmark, StoredRow, table=True):
    __tablename__ = "benchmarks"


class AliasTable(Alias, StoredRow, table=True):
    __tablename__ = "aliases"
    kind: NameKind = Field(sa_type=String)


class PriceTable(Price, StoredRow, table=True):
    __tablename__ = "prices"


class LatencyProfileTable(LatencyProfile, StoredRow, table=True):
    __tablename__ = "latency_profiles"


TABLES: dict[type[Record], type[StoredRow]] = {
    table.__bases__[0]: table for table in StoredRow.__subclasses__()
}
"""The table for each type of record."""
