"""A second reader extracts a random draw of grade A points again, without seeing the first reading."""

import os
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from thinkledger.curation.export.escaping import write_csv
from thinkledger.curation.export.output_files import output_stream
from thinkledger.evidence.points import stated_points
from thinkledger.ledger.catalog_store import descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.point_store import every_point
from thinkledger.readers.cell_numbers import Numbers, Quantity
from thinkledger.readers.cell_values import CellError, plain_text, quoted
from thinkledger.readers.notes import notes_and_warnings
from thinkledger.readers.table_reader import open_table
from thinkledger.schema.catalog_records import Source
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.spellings import content_hash

# Notes and disputes are left out with the score, because they often quote it.
_SHOWN = (
    "exact_location",
    "model",
    "benchmark",
    "metric",
    "subset",
    "method",
    "style",
    "selection",
    "proxy",
    "proxy_value",
    "budget_label",
)


@dataclass(frozen=True)
class Sheet:
    path: str
    n: int
    seed: int
    point_ids: tuple[str, ...]
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class Disagreement:
    id: str
    model: str
    benchmark: str
    source_id: str | None
    exact_location: str | None
    score: float
    second_score: float
    deviation: float
    """The second reading minus the ledger's, in points."""
    within_uncertainty: bool


@dataclass(frozen=True)
class Replication:
    n: int
    """The number of rows with a second reading."""
    mean_absolute_deviation: float
    rows: tuple[Disagreement, ...]
    notes: tuple[str, ...]
    """Notes on how the sheet was parsed."""
    warnings: tuple[Notice, ...]


def draw_sheet(ledger: Ledger, path: str | os.PathLike[str], *, count: int = 20, seed: int = 0) -> Sheet:
    """Write a CSV sheet of published grade A scores, whose last column is left for the second reader."""
    eligible = [
        point
        for point in stated_points(ledger, grades=("A1", "A2", "A3"))
        if point.is_percent_level and not point.measured
    ]
    if not eligible:
        raise ThinkledgerError(f"{ledger.path} holds no published score of grade A. Ingest some first.")
    if Path(path).is_file():
        raise ThinkledgerError(
            f"{path} exists, and may hold a reader's work. Remove it, or name another file."
        )
    if Path(path).suffix.lower() not in (".csv", ".txt", ""):
        raise ThinkledgerError(f"{path}: the sheet is written as CSV. Give it a name that ends in .csv.")
    # Ranking by a hash gives the same draw on every platform, whatever the order of ingesting.
    drawn = sorted(eligible, key=lambda point: content_hash([seed, point.id]))[:count]
    drawn.sort(key=lambda point: (point.source_id or "", point.exact_location or ""))
    sources = descriptions(ledger, Source)
    with output_stream(path) as stream:
        header = ("id", "source_id", "title", "url", *_SHOWN, "score")
        write_csv(stream, header, (_sheet_row(point, sources.get(point.source_id or "")) for point in drawn))
    few = Notice("left-out", f"The ledger has only {len(drawn)} such points, so all are in the sheet.")
    warnings = (few,) if len(drawn) < count else ()
    return Sheet(str(path), len(drawn), seed, tuple(point.id for point in drawn), warnings)


def compare_sheet(ledger: Ledger, path: str | os.PathLike[str]) -> Replication:
    """Compare a filled sheet with the points as they were drawn, even if they were corrected since."""
    readings, notices = _read_sheet(path, {point.id: point for point in every_point(ledger)})
    notes, warnings = notes_and_warnings(notices)
    filled = [(point, score) for point, score in readings if score is not None]
    if not filled:
        raise ThinkledgerError(
            f"{path}: the column score is empty. Have the second reader fill it in, in percent."
        )
    if all(score <= 1 for _, score in filled) and all(point.score > 2 for point, _ in filled):
        raise ThinkledgerError(f"{path}: the scores look like fractions. Write them in percent, as in 74.5.")
    if len(filled) < len(readings):
        message = f"{len(readings) - len(filled)} of {len(readings)} rows have no score, and are left out."
        warnings.append(Notice("left-out", message))
    compared = [_compared(point, score) for point, score in filled]
    return Replication(
        n=len(filled),
        mean_absolute_deviation=round(fmean(abs(row.deviation) for row in compared), 10),
        rows=tuple(sorted((row for row in compared if row.deviation), key=lambda row: -abs(row.deviation))),
        notes=tuple(notes),
        warnings=tuple(warnings),
    )


def _sheet_row(point: Point, source: Source | None) -> list[object]:
    described = (source.title, source.url) if source else (None, None)
    return [point.id, point.source_id, *described, *(getattr(point, column) for column in _SHOWN), None]


def _read_sheet(
    path: str | os.PathLike[str], points: dict[str, Point]
) -> tuple[list[tuple[Point, float | None]], list[Notice]]:
    with open_table(path) as table:
        headers = {column.strip().casefold(): column for column in table.columns}
        if not {"id", "score"} <= headers.keys():
            raise ThinkledgerError(
                f"{path} lacks the column id or score. Give a sheet that `thinkledger replicate -o` wrote."
            )
        records = list(table.records())
        numbers = Numbers((record.get(headers["score"]) for _, record in records), table.separator)
        readings: dict[str, tuple[Point, float | None]] = {}
        for line, record in records:
            column = headers["id"]
            try:
                identifier = plain_text(record.get(column)) or ""
                if identifier not in points or identifier in readings:
                    cause = (
                        "stands in the sheet twice" if identifier in readings else "is no id in this ledger"
                    )
                    raise CellError(
                        f"{quoted(identifier)} {cause}. Leave the sheet's ids as they were drawn."
                    )
                column = headers["score"]
                readings[identifier] = points[identifier], _percent(numbers.quantity(record.get(column)))
            except CellError as error:
                raise ThinkledgerError(f"{table.place(line, column)}: {error}") from error
        return list(readings.values()), [*table.notices, *numbers.notices]


def _percent(quantity: Quantity | None) -> float | None:
    if quantity is None:
        return None
    score = 100 * quantity.value / quantity.out_of if quantity.out_of else quantity.value
    if not 0 <= score <= 100 or quantity.out_of == 0:
        raise CellError("this is no score from 0 to 100. Write it in percent.")
    return score


def _compared(point: Point, second_score: float) -> Disagreement:
    deviation = round(second_score - point.score, 8)
    return Disagreement(
        id=point.id,
        model=point.model,
        benchmark=point.benchmark,
        source_id=point.source_id,
        exact_location=point.exact_location,
        score=point.score,
        second_score=second_score,
        deviation=deviation,
        within_uncertainty=abs(deviation) <= (point.uncertainty or 0),
    )
