"""Choosing what to export and in which form, and saying what that form leaves out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkledger.curation.export.attempt_rows import write_attempts
from thinkledger.curation.export.bibtex import bibtex
from thinkledger.curation.export.output_files import output_stream
from thinkledger.curation.export.point_tables import TABLE_WRITERS
from thinkledger.curation.export.record_lines import write_records
from thinkledger.evidence.points import group_series, stated_points
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.catalog_store import descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_matching import holds_counts
from thinkledger.ledger.run_store import find_runs
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.schema.catalog_records import Source
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.vocabulary import EXPORT_FORMATS

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".md": "markdown",
    ".tex": "latex",
    ".bib": "bibtex",
}


@dataclass(frozen=True)
class Exported:
    path: str
    format: str
    content: str
    """What was exported, and what `n` counts: points, sources, attempts or counts."""
    n: int
    warnings: tuple[Notice, ...]


def export_points(
    ledger: Ledger, path: str | os.PathLike[str], *, format: str | None = None, **filters: Any
) -> Exported:
    """Write the current points. Unfiltered JSON Lines also holds history, prices and all descriptions."""
    format = _format(path, format)
    points = stated_points(ledger, **filters)
    whole = not any(filters.values())
    if not points and not whole:
        raise ThinkledgerError(
            "No point meets all of these filters, so nothing was written. Drop one of them."
        )
    if format == "bibtex":
        return _export_sources(ledger, path, points)
    if format in ("markdown", "latex"):
        points = [point for curve in group_series(points) for point in curve.points]
    with output_stream(path) as stream:
        if format == "jsonl":
            write_records(stream, ledger, points, whole=whole)
        else:
            TABLE_WRITERS[format](stream, points)
    return Exported(
        str(path),
        format,
        "points",
        len(points),
        (*_losses(format, points), *stored_run_warnings(ledger, (point.run_id for point in points))),
    )


def _export_sources(ledger: Ledger, path: str | os.PathLike[str], points: Sequence[Point]) -> Exported:
    cited = dict.fromkeys(point.source_id for point in points if point.source_id and not point.measured)
    if not cited:
        raise ThinkledgerError("None of these points names a published source, so nothing was written.")
    known = descriptions(ledger, Source)
    with output_stream(path) as stream:
        stream.write(bibtex(known.get(one, Source(id=one)) for one in cited))
    return Exported(str(path), "bibtex", "sources", len(cited), ())


def export_attempts(
    ledger: Ledger,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    progress: Progress = silent,
    **filters: Any,
) -> Exported:
    """Write the attempts of the matching runs, each row with the name of its run."""
    format = _format(path, format)
    if format not in ("csv", "jsonl"):
        raise ThinkledgerError(f"Attempts cannot be written as {format}. Name a .csv or .jsonl file.")
    runs = [StoredRun(ledger, run) for run in find_runs(ledger, **filters)]
    sampled = [one for one in runs if not holds_counts(one)]
    warnings = []
    if sampled and len(sampled) < len(runs):
        message = (
            f"{len(runs) - len(sampled)} runs hold only counts, and were left out. Export them with --run."
        )
        warnings.append(Notice("left-out", message))
    with output_stream(path) as stream:
        written = write_attempts(stream, sampled or runs, as_csv=format == "csv", progress=progress)
    return Exported(str(path), format, "attempts" if sampled else "counts", written, tuple(warnings))


def _format(path: str | os.PathLike[str], given: str | None) -> str:
    if given is not None and given not in EXPORT_FORMATS:
        raise unknown_name("format", given, EXPORT_FORMATS)
    suffix = ".csv" if path == "-" else Path(str(path).lower().removesuffix(".gz")).suffix
    if given is None and suffix not in _FORMAT_OF_SUFFIX:
        raise ThinkledgerError(
            f"{path}: its name tells no format. End it in .csv, .jsonl, .md, .tex or .bib, or pass --format."
        )
    return given or _FORMAT_OF_SUFFIX[suffix]


def _losses(format: str, points: Sequence[Point]) -> list[Notice]:
    notices = []
    if format == "paper" and any(point.disputed or point.conditions_text for point in points):
        disputed = sum(bool(point.disputed) for point in points)
        message = (
            "The paper's columns have no place for series, conditions such as style and method, or marks"
            f"{f' ({disputed} of these points are disputed)' if disputed else ''}. --format csv keeps them."
        )
        notices.append(Notice("left-out", message))
    if format in ("csv", "jsonl") and any(point.run_id is not None for point in points):
        message = "Measured points were written without the attempts behind them. --attempts exports those."
        notices.append(Notice("left-out", message))
    return notices
