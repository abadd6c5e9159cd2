"""Columns that were typed as flags, read by the same rules as the cells of a file."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from thinkledger.readers.cell_numbers import Numbers, Quantity
from thinkledger.readers.cell_values import CellError, plain_text
from thinkledger.readers.columns import Choices, lay_out
from thinkledger.readers.dates import Dates
from thinkledger.readers.formats.grid import Table
from thinkledger.readers.notes import notes_and_warnings
from thinkledger.readers.points.converters import FRACTION, point_converters
from thinkledger.readers.points.drafts import READ_AS_FRACTIONS
from thinkledger.readers.points.point_reader import read_points
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point

POINT_COLUMNS = tuple(column for column in Point.model_fields if column not in ("id", "run_id"))


def refuse_unknown_columns(typed: Collection[str], known: Collection[str]) -> None:
    for column in typed:
        if column not in known:
            raise unknown_name("column", column, known, "Check --set.")


def read_point(typed: Mapping[str, str]) -> tuple[Point, list[Notice]]:
    if lacking := [
        name for name in ("model", "benchmark", "score", "grade") if not typed.get(name, "").strip()
    ]:
        raise ThinkledgerError(f"A point needs {', '.join(f'--{name}' for name in lacking)}.")
    table = Table("The point", tuple(typed), iter([(1, list(typed.values()))]), row_word="row")
    read = read_points(lay_out(table, Choices(headings=[(column, column) for column in typed]), "points"))
    if any(notice.message.startswith(READ_AS_FRACTIONS) for notice in read.notices):
        # One score is not enough to tell fractions from percent, and the flag is documented as percent.
        point, notices = read_point({**typed, "unit": "percent"})
        return point, [*notices, _small_score(point.score)]
    return read.records[0], notes_and_warnings(read.notices)[1]


def read_changes(typed: Mapping[str, str], point: Point) -> tuple[dict[str, Any], list[Notice]]:
    """The new values of a point's columns. An empty one gives the column its default."""
    refuse_unknown_columns(typed, POINT_COLUMNS)
    numbers, dates = Numbers(typed.values()), Dates()
    converters = point_converters(numbers, dates)
    converters["score"] = numbers.quantity
    changes: dict[str, Any] = {}
    for column, text in typed.items():
        try:
            value, field = converters.get(column, plain_text)(text), Point.model_fields[column]
            if value is None and field.is_required():
                raise CellError("it cannot be empty.")
            if (column, value) == ("unit", FRACTION):
                raise CellError("scores are stored in percent. Give the score so.")
        except CellError as error:
            raise ThinkledgerError(f"{column}: {error}") from error
        changes[column] = field.default if value is None else value
    notices = [*numbers.notices, *dates.notices]
    if "score" in changes:
        changes = _score_columns(changes.pop("score"), changes.get("grade", point.grade)) | changes
        if 0 < changes["score"] <= 1 < point.score:
            notices.append(_small_score(changes["score"]))
    if isinstance(changes.get("proxy_value"), str):
        changes |= {"budget_label": changes["proxy_value"], "proxy_value": None}
    elif changes.get("proxy_value") and point.proxy_value is None:
        changes.setdefault("budget_label", None)
    return changes, notes_and_warnings(notices)[1]


@contextmanager
def explaining_invalid_values() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = (
            f"{fault['loc'][0]}: {fault['input']!r} is refused. {fault['msg']}."
            if fault["loc"]
            else f"{fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise ThinkledgerError("\n".join(faults)) from error


def _small_score(score: float) -> Notice:
    return Notice(
        "ambiguous-value", f"The score was read as {score:g}%. If you meant {100 * score:g}%, amend it."
    )


def _score_columns(score: Quantity, grade: str) -> dict[str, Any]:
    columns: dict[str, Any] = {"score": score.value}
    if score.out_of == 0:
        raise ThinkledgerError("score: this is a count out of 0. Correct it.")
    if score.out_of:
        columns = {"score": 100 * score.value / score.out_of, "n_problems": score.out_of}
    if score.plus_minus is not None:
        columns["uncertainty" if grade in ("A3", "B") else "standard_error"] = score.plus_minus
    return columns
