"""Which columns of a table hold scores, and what tells those columns apart."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from thinkledger.ledger.readers.columns import Layout, heading_key
from thinkledger.ledger.readers.points.headings import Heading, read_heading
from thinkledger.ledger.readers.tables import Row
from thinkledger.ledger.readers.values import CellError, Numbers, is_number, plain_text
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

_NO_SCORE = re.compile(
    r"(model)?size|#?(active|total)?(params|parameters)|year|rank|index|seed|n|temp(erature)?|topp|version"
    r"|(column|unnamed)\d+|avg|average|mean|latency|time|seconds|.*(std|stdev|stderr)"
)
_AXIS_FIELDS = {"count", "samples", "budget", "budget_label"}
_MOST_SAMPLES_AT_THE_START = 4


@dataclass(frozen=True)
class ScoreColumn:
    position: int
    fields: dict[str, Any]
    """What the heading says of every score in the column."""

    @property
    def meaning(self) -> str:
        said = (
            f"{name} {value}" for name, value in self.fields.items() if (name, value) != ("unit", "percent")
        )
        return ", ".join(("score", *said))


def find_scores(
    layout: Layout, rows: Sequence[Row], numbers: Numbers
) -> tuple[list[ScoreColumn], list[Notice]]:
    """One column of a long table, or those of a wide one."""
    headings = _score_headings(layout, rows, numbers)
    if not headings:
        layout.refuse_missing("score", hint="Name its heading with --map score=HEADER.")
    is_named = "score" in layout.positions and len(headings) == 1
    rest_column = None if is_named else _column_for_names(layout, [one.rest for one in headings.values()])
    counts = [one.fields["count"] for one in headings.values() if "count" in one.fields]
    count_column, notices = _column_for_counts(layout, counts)
    scores = []
    for position, heading in headings.items():
        fields = {count_column if name == "count" else name: value for name, value in heading.fields.items()}
        if fields.get("budget") == 0:
            fields["budget_label"], _ = "none", fields.pop("budget")
        scores.append(
            ScoreColumn(
                position, fields | ({rest_column: heading.rest} if rest_column and heading.rest else {})
            )
        )
    if not is_named:
        names = ", ".join(repr(layout.table.columns[score.position]) for score in scores[:12])
        by = f", and their names as the {rest_column}" if rest_column else ""
        message = f"These columns were read as scores{by}: {names}. --dry-run shows how; --map score=HEADER chooses."
        notices.insert(0, Notice("wide-table", message))
    return scores, notices


def _score_headings(layout: Layout, rows: Sequence[Row], numbers: Numbers) -> dict[int, Heading]:
    def heading_at(position: int) -> Heading:
        try:
            return read_heading(layout.table.columns[position], numbers)
        except CellError as error:
            raise ThinkledgerError(f"{layout.table.name}, heading {position + 1}: {error}") from error

    if "score" in layout.chosen:
        return {position: heading_at(position) for position in layout.chosen["score"]}
    named = layout.heading("score")
    found = {layout.positions["score"]: heading_at(layout.positions["score"])} if named else {}
    for position in layout.unused:
        key = heading_key(layout.table.columns[position])
        cells = [cells[position] for _, cells in rows if plain_text(cells[position])]
        if position in layout.chosen.get("notes", ()) or _NO_SCORE.fullmatch(key):
            continue
        # One number is enough: a column with a slip in it must be refused, and not taken for text.
        if any(map(is_number, cells)):
            is_of_a_kind = named is None or key == heading_key(named) or "@" in layout.table.columns[position]
            if (is_of_a_kind and "proxy_value" not in layout.positions) or named is None:
                found[position] = heading_at(position)
    return _without_bystanders(layout, found)


def _without_bystanders(layout: Layout, found: dict[int, Heading]) -> dict[int, Heading]:
    """Beside columns for plain budgets, one named `Size (GB)` is no score."""
    of_budgets = {
        position: heading
        for position, heading in found.items()
        if heading.fields.keys() & _AXIS_FIELDS - {"samples"} and not heading.rest
    }
    return of_budgets if len(of_budgets) > 1 and "score" not in layout else found


def _column_for_names(layout: Layout, names: Sequence[str | None]) -> str | None:
    """The names in the headings supply what the rows lack."""
    for column in ("benchmark", "model"):
        if column not in layout and all(names):
            return column
    if len(set(names)) == 1:
        return None
    return next((column for column in ("method", "subset") if column not in layout), "metric")


def _column_for_counts(layout: Layout, counts: Sequence[int]) -> tuple[str, list[Notice]]:
    if "proxy" in layout and counts:
        return "proxy_value", []
    if not counts:
        return "budget", []
    are_samples = "budget" in layout or (
        "samples" not in layout and 0 < min(counts) <= _MOST_SAMPLES_AT_THE_START
    )
    meaning, other = ("samples", "C_tok") if are_samples else ("token budgets", "C_samp")
    message = (
        f"The numbers in the headings were read as {meaning}. --set proxy={other} reads them the other way."
    )
    return "samples" if are_samples else "budget", [Notice("heading-numbers", message)]


def without_sections(rows: Sequence[Row]) -> list[tuple[Row, str | None]]:
    """Each row with its section, in a table that begins with a row holding nothing but a name."""

    def name_alone(cells: Sequence[Any]) -> str | None:
        return (
            None if any(str(cell or "").strip() or cell == 0 for cell in cells[1:]) else plain_text(cells[0])
        )

    if len(rows) < 2 or not name_alone(rows[0][1]):
        return [(row, None) for row in rows]
    section, found = None, []
    for row in rows:
        if name := name_alone(row[1]):
            section = name
        else:
            found.append((row, section))
    return found
