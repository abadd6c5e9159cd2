"""Estimates, sparse tables and assumptions, printed alike by every command."""

from collections.abc import Iterable, Mapping, Sequence

from thinkledger.curation.export.table_files import Table
from thinkledger.evidence.cost_words import AS_OBSERVED
from thinkledger.reports.terminal import cell, print_line, print_table


def bracketed(value: float | None, low: float | None, high: float | None, spec: str = "") -> str:
    """`value [low, high]`. If only one bound is None, it is shown as infinite.

    `spec` is a format such as `.1f` or `+.1f`. A number that rounds to zero gets no minus sign.
    """

    def text(number: float) -> str:
        if not spec:
            return cell(number)
        printed = format(number, spec)
        return format(0.0, spec) if printed == format(-0.0, spec) else printed

    def bound(number: float | None, open_end: str) -> str:
        # A slope of 1e-171 at the end of a steep resample is 0 to any reader.
        return open_end if number is None else text(number if abs(number) > 1e-9 * abs(value or 0) else 0.0)

    if value is None:
        return "—"
    if low is None and high is None:
        return text(value)
    return f"{text(value)} [{bound(low, '−∞')}, {bound(high, '∞')}]"


def score_text(score: float | None, low: float | None = None, high: float | None = None) -> str:
    return bracketed(score, low, high, ".1f")


def whole(count: float | None) -> int | None:
    return None if count is None else round(count)


def print_known_columns(rows: Sequence[Mapping[str, object]], title: str | None = None) -> None:
    """A table without the columns that are empty in every row."""
    if rows:
        headers = [name for name in rows[0] if any(cell(row[name]) not in ("—", "") for row in rows)]
        print_table(headers, [[row[name] for name in headers] for row in rows], title)


def print_paper_table(table: Table) -> None:
    headings = dict.fromkeys(heading for row in table.printed for heading in row)
    rows = [{heading: row.get(heading, "") for heading in headings} for row in table.printed]
    print_known_columns(rows, table.caption)
    for note in table.notes:
        print_line(note)


def print_assumptions(assumptions: Iterable[str]) -> None:
    for assumption in assumptions:
        print_line(assumption if AS_OBSERVED in assumption else f"Assumed: {assumption}")


def score_heading(measure: str) -> str:
    """The heading of a score column. It names agreement or a win rate, lest they pass for accuracy."""
    return "score %" if measure == "accuracy" else f"{measure} %"
