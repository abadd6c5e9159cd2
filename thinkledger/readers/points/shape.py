"""Which columns of a table hold scores, and what tells those columns apart."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from thinkledger.readers.cell_numbers import Numbers, is_number
from thinkledger.readers.cell_values import CellError, plain_text
from thinkledger.readers.columns import Layout, heading_key
from thinkledger.readers.notes import note
from thinkledger.readers.paths import is_nested
from thinkledger.readers.points.converters import given_proxy
from thinkledger.readers.points.headings import (
    Heading,
    read_heading,
    states_a_budget,
    with_counts_of_siblings,
)
from thinkledger.readers.points.measures import Measure, belongs_to, measures_of, read_measure
from thinkledger.readers.table_reader import Row
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

_NO_SCORE = re.compile(
    r"(model)?size|#?(active|total)?(params|parameters)|year|rank|index|seed|n|temp(erature)?|topp|version"
    r"|(column|unnamed)\d+|avg|average|mean|latency|time|seconds"
)
_A_SPREAD = re.compile(r"(?<!± )(?<![a-z±])(std|stdev|stderr|sd|se|sem|ci)\W*$", re.I)
_A_MEASURE_OF_SUCCESS = re.compile(r"match|\b(em|f1)\b|solve|success|\bwin|pass|coverage|correct", re.I)
_SCORE_HINT = "Name its heading with --map score=HEADER."
_AXIS_FIELDS = {"count", "samples", "budget", "budget_label"}
_MOST_SAMPLES_AT_THE_START = 4
_FEWEST_TOKENS_AT_THE_START = 64


@dataclass(frozen=True)
class ScoreColumn:
    position: int
    fields: dict[str, Any]
    """What the heading says of every score in the column."""
    measures: dict[int, Measure]
    """The columns with its tokens or dollars, by position."""

    @property
    def meaning(self) -> str:
        said = (
            f"{name} {value}" for name, value in self.fields.items() if (name, value) != ("unit", "percent")
        )
        return ", ".join(("score", *said))


def find_scores(
    layout: Layout, rows: Sequence[Row], numbers: Numbers
) -> tuple[list[ScoreColumn], list[Notice]]:
    """The columns of scores: one in a long table, and several in a wide one."""
    measures = _measures(layout)
    headings = _score_headings(layout, rows, numbers, measures)
    # What sets nested records apart lies inside them, where no heading shows it.
    is_hidden = "score" not in layout and not layout.chosen and any(is_nested(cell) for cell in rows[0][1])
    if not headings or (is_hidden and "model" not in layout.positions):
        layout.refuse_missing("score", hint=_SCORE_HINT)
    is_named = "score" in layout.positions and len(headings) == 1
    rest_column = None if is_named else _column_for_names(layout, list(headings.values()))
    if rest_column == "model" and len(rows) > 1 and not layout.positions.keys() - {"id", "notes"}:
        # Nothing would tell the rows apart, so it is they that are the models.
        layout.refuse_missing("model")
    counts = [one.fields["count"] for one in headings.values() if "count" in one.fields]
    count_column, notices = _column_for_counts(layout, counts)
    scores = []
    for position, heading in headings.items():
        fields = {count_column if name == "count" else name: value for name, value in heading.fields.items()}
        if fields.get("budget") == 0:
            fields |= {"budget": None, "budget_label": "none"}
        fields |= {rest_column: heading.rest} if rest_column and heading.rest else {}
        scores.append(ScoreColumn(position, fields, measures_of(layout.table.columns[position], measures)))
    if not is_named:
        names = ", ".join(repr(layout.table.columns[score.position]) for score in scores[:12])
        by = f", and the names in them as the {rest_column}" if rest_column else ""
        advice = "--dry-run shows how, and --map score=HEADER chooses."
        notices.insert(0, note(f"These headings were read as scores{by}: {names}. {advice}"))
    return scores, notices


def _measures(layout: Layout) -> dict[int, Measure]:
    """The columns that hold tokens, dollars or the like in place of scores, keyed by their position.

    `512 tokens` heads scores at a budget. So does `MATH 500 tokens`, unless there is a column `MATH 500`.
    """
    columns = layout.table.columns
    found = {at: measure for at in layout.unused if (measure := read_measure(columns[at]))}
    others = [heading for at, heading in enumerate(columns) if at not in found]
    return {
        at: measure
        for at, measure in found.items()
        if at not in layout.chosen.get("score", ())
        and (any(belongs_to(measure, other) for other in others) or not states_a_budget(columns[at]))
    }


def _score_headings(
    layout: Layout, rows: Sequence[Row], numbers: Numbers, measures: Collection[int]
) -> dict[int, Heading]:
    columns = layout.table.columns
    positions = layout.chosen.get("score") or [
        at for at in _score_positions(layout, rows) if at not in measures
    ]
    for position in positions:
        if "score" not in layout.chosen and f"{columns[position]} (2)" in columns:
            raise ThinkledgerError(
                f"{layout.table.name}: two columns are headed {columns[position]!r}. Rename one."
            )
    try:
        found = {position: read_heading(columns[position], numbers) for position in positions}
        return _without_bystanders(layout, with_counts_of_siblings(found, numbers))
    except CellError as error:
        raise ThinkledgerError(f"{layout.table.name}, in the header: {error}") from error


def _score_positions(layout: Layout, rows: Sequence[Row]) -> list[int]:
    named = layout.heading("score")
    positions = [layout.positions["score"]] if named else []
    for position in layout.unused:
        heading = layout.table.columns[position]
        if position in layout.chosen.get("notes", ()) or _NO_SCORE.fullmatch(heading_key(heading)):
            continue
        if _A_SPREAD.search(heading):
            continue
        if named and (
            "proxy_value" in layout or ("@" not in heading and heading_key(heading) != heading_key(named))
        ):
            continue
        # One number is enough: a column with a slip in it must be refused, and not taken for text.
        if any(is_number(cells[position]) for _, cells in rows):
            positions.append(position)
    return sorted(positions)


def _without_bystanders(layout: Layout, found: dict[int, Heading]) -> dict[int, Heading]:
    """If several headings are plain budgets, drop the others, such as `Size (GB)`: they hold no scores."""
    of_budgets = {
        position: heading
        for position, heading in found.items()
        if heading.fields.keys() & _AXIS_FIELDS - {"samples"} and not heading.rest
    }
    return of_budgets if len(of_budgets) > 1 and "score" not in layout else found


def _column_for_names(layout: Layout, headings: Sequence[Heading]) -> str | None:
    """The column, such as `benchmark` or `model`, that the names in the score headings fill."""
    names = [heading.rest for heading in headings]
    for column in ("benchmark", "model"):
        if column not in layout and all(names):
            return column
    if len(set(names)) == 1:
        has_other_signs = "score" in layout or len(names) > 1 or headings[0].fields.keys() - {"unit"}
        if names[0] and not has_other_signs and not _A_MEASURE_OF_SUCCESS.search(names[0]):
            # It may be an error rate or a time, and nothing shows that it is a score.
            layout.refuse_missing("score", hint=_SCORE_HINT)
        return "metric" if names[0] and not has_other_signs and "metric" not in layout else None
    return next((column for column in ("method", "subset") if column not in layout), "metric")


def _column_for_counts(layout: Layout, counts: Sequence[int]) -> tuple[str, list[Notice]]:
    if "proxy" in layout and counts:
        return {"C_tok": "budget", "C_samp": "samples"}.get(given_proxy(layout) or "", "proxy_value"), []
    if not counts:
        return "budget", []
    are_samples = "budget" in layout or (
        "samples" not in layout and 0 < min(counts) <= _MOST_SAMPLES_AT_THE_START
    )
    if not are_samples and "samples" not in layout and 0 < min(counts) < _FEWEST_TOKENS_AT_THE_START:
        raise ThinkledgerError(
            f"{layout.table.name}: the headings' numbers, from {min(counts)} up, may be tokens or samples."
            " Pass --set proxy=C_tok or --set proxy=C_samp."
        )
    meaning, other = ("samples", "C_tok") if are_samples else ("token budgets", "C_samp")
    message = (
        f"The numbers in the headings were read as {meaning}. --set proxy={other} reads them the other way."
    )
    return "samples" if are_samples else "budget", [note(message)]


def without_sections(rows: Sequence[Row]) -> list[tuple[Row, str | None]]:
    """Each row with its section, in a table that begins with a row holding nothing but a name."""

    def name_alone(cells: Sequence[Any]) -> str | None:
        return (
            None if any(str(cell or "").strip() or cell == 0 for cell in cells[1:]) else plain_text(cells[0])
        )

    if not name_alone(rows[0][1]) or all(name_alone(cells) for _, cells in rows):
        return [(row, None) for row in rows]
    section, found = None, []
    for row in rows:
        if name := name_alone(row[1]):
            section = name
        else:
            found.append((row, section))
    return found
