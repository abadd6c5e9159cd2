"""Points as one table: the paper's columns, every column, Markdown or LaTeX."""

from collections.abc import Sequence
from typing import TextIO

from thinkledger.curation.export.escaping import Numeral, write_csv
from thinkledger.curation.export.table_files import write_latex, write_markdown
from thinkledger.schema.amounts import dollars, figure
from thinkledger.schema.point_records import Point

PAPER_COLUMNS = tuple(Point.model_fields)[:15]
"""The synthesis paper's 14 columns, and the grade."""
FULL_COLUMNS = tuple(column for column in Point.model_fields if column != "run_id")


def write_full_csv(stream: TextIO, points: Sequence[Point]) -> None:
    write_csv(stream, FULL_COLUMNS, ([getattr(point, name) for name in FULL_COLUMNS] for point in points))


def write_paper_csv(stream: TextIO, points: Sequence[Point]) -> None:
    write_csv(stream, PAPER_COLUMNS, map(_paper_row, points))


def write_markdown_points(stream: TextIO, points: Sequence[Point]) -> None:
    write_markdown(stream, [_printed_row(point) for point in points])


def write_latex_points(stream: TextIO, points: Sequence[Point]) -> None:
    write_latex(stream, [_printed_row(point) for point in points])


TABLE_WRITERS = {
    "csv": write_full_csv,
    "paper": write_paper_csv,
    "markdown": write_markdown_points,
    "latex": write_latex_points,
}


def _paper_row(point: Point) -> list[object]:
    """A point's cells as the paper writes them: a label replaces a missing value, and a change
    has its sign.
    """
    cells = {column: getattr(point, column) for column in PAPER_COLUMNS}
    if point.proxy_value is None:
        cells["proxy_value"] = point.budget_label
    if point.kind != "level" and point.unit != "ratio":
        cells["score"] = Numeral(f"{point.score:+}")
    if point.unit != "percent" or point.kind == "relative-change":
        cells["metric"] = f"{point.metric} ({point.unit if point.unit != 'percent' else 'relative change'})"
    return list(cells.values())


def _printed_row(point: Point) -> dict[str, str]:
    remarks = (
        "Measured." if point.measured else None,
        "Second-hand." if point.second_hand else None,
        f"Disputed: {point.disputed}" if point.disputed else None,
        point.notes,
    )
    return {
        "Grade": point.grade,
        "Source": point.source_id or "",
        "Model": point.model,
        "Benchmark": point.benchmark,
        "Conditions": point.conditions_text,
        "Mech.": point.mechanism or "",
        "Budget": point.budget_text,
        "Score": point.score_text,
        "Tokens": "" if point.mean_tokens is None else figure(point.mean_tokens),
        "Cost": "" if point.mean_usd is None else dollars(point.mean_usd),
        "Location": point.exact_location or "",
        "Remarks": " ".join(filter(None, remarks)),
    }
