"""The published numbers that come with the package, read from the TOML files in `data/`.

A file holds blocks named for a table of the ledger, such as `[[points]]`. A block's keys hold for all of
its `rows`, which are a table with `|` between cells. A column that is named under `columns` holds scores,
and gives a point for each cell that is not empty. `[every_point]` holds for all points of the file.
A ledger knows a point by its content, so a released row changes only with a migration that amends it.
"""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from thinkledger.ledger.catalog_store import add_observations, describe, descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names, add_alias, offer_aliases
from thinkledger.ledger.point_store import Stored, add_points
from thinkledger.ledger.record_store import R
from thinkledger.ledger.table_models import TABLES
from thinkledger.schema.catalog_records import Alias, Benchmark, Model, Price, PrintedFit, Source
from thinkledger.schema.point_records import Point
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import LABEL_ORDER


def load_literature(ledger: Ledger) -> Stored:
    """Store what the ledger lacks. What its owner has amended, retracted or described stays as it is."""
    with ledger.transaction():
        add_bundled_names(ledger, {point.model for point in bundled_points()})
        describe(ledger, Source, bundled(Source), overwrite=False)
        describe(ledger, Model, bundled(Model), overwrite=False)
        describe(ledger, Benchmark, bundled(Benchmark), overwrite=False)
        add_observations(ledger, Price, bundled(Price))
        add_observations(ledger, PrintedFit, bundled(PrintedFit))
        return add_points(ledger, bundled_points())


def add_bundled_names(ledger: Ledger, models: set[str]) -> None:
    """Store the bundled aliases. Those for `models` apply even if the ledger uses that spelling as a name."""
    offer_aliases(ledger, bundled(Alias))
    names = Names(ledger)
    for alias in bundled(Alias):
        if alias.spelling in models and name_key(names.resolve("model", alias.spelling)) == name_key(
            alias.spelling
        ):
            add_alias(ledger, "model", alias.spelling, alias.name)


def bundled(kind: type[R]) -> list[R]:
    blocks = (
        block for document in _documents() for block in document.get(str(TABLES[kind].__tablename__), ())
    )
    return [kind(**fields) for block in blocks for fields in _rows(block)]


@cache
def bundled_points() -> tuple[Point, ...]:
    """The points that come with the package, with models named as their sources print them."""
    sizes = {benchmark.name: benchmark.n_problems for benchmark in bundled(Benchmark)}
    return tuple(
        Point(**_implied(fields, sizes) | fields)
        for document in _documents()
        for block in document.get("points", ())
        for fields in _rows(document["every_point"] | block)
    )


@cache
def _documents() -> tuple[dict[str, Any], ...]:
    folder = files(__package__) / "data"
    names = sorted(file.name for file in folder.iterdir() if file.name.endswith(".toml"))
    return tuple(tomllib.loads((folder / name).read_text(encoding="utf-8")) for name in names)


def _rows(block: dict[str, Any]) -> Iterator[dict[str, Any]]:
    common = {key: value for key, value in block.items() if key not in ("rows", "columns")}
    if "rows" not in block:
        yield common
        return
    header, *lines = ([cell.strip() for cell in line.split("|")] for line in block["rows"].splitlines())
    score_columns = block.get("columns", {})
    for line in lines:
        cells = {name: cell for name, cell in zip(header, line, strict=True) if cell}
        scores = {name: cells.pop(name) for name in score_columns if name in cells}
        if not score_columns:
            yield common | cells
        for name, score in scores.items():
            yield common | cells | score_columns[name] | {"score": score}


def _implied(fields: dict[str, Any], sizes: dict[str, int | None]) -> dict[str, Any]:
    """The columns that follow from others, which the files need not repeat."""
    implied: dict[str, Any] = {"budget_order": LABEL_ORDER.get(fields.get("budget_label", ""))}
    # On a first-hand row, `n_problems` claims that the score is a count of them. A mean of runs is not.
    if "subset" not in fields and ("averaged_over" in fields or fields.get("second_hand")):
        implied["n_problems"] = sizes.get(fields["benchmark"])
    if fields.get("proxy") == "C_samp":
        implied["samples"] = fields.get("proxy_value")
    elif fields.get("token_basis") == "cap":
        implied["budget"] = fields.get("proxy_value")
    elif fields.get("token_basis") == "mean" and fields.get("budget_scope") != "thinking":
        implied["mean_tokens"] = fields.get("proxy_value")
    return implied


def known_benchmarks(ledger: Ledger) -> dict[str, Benchmark]:
    """Benchmarks by name: the bundled ones, even if the ledger lacks them, with what the ledger adds."""
    names = Names(ledger)
    known = {names.resolve("benchmark", benchmark.name): benchmark for benchmark in bundled(Benchmark)}
    for name, stored in descriptions(ledger, Benchmark).items():
        known[name] = known.get(name, stored).replace(**stored.model_dump(exclude_none=True))
    return known
