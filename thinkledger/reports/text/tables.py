"""Estimates, sparse tables and assumptions, printed alike by every command."""

from collections.abc import Iterable, Mapping, Sequence

from thinkledger.reports.terminal import cell, print_line, print_table


def bracketed(value: float | None, low: float | None, high: float | None, spec: str = "") -> str:
    """`value [low, high]`. A bound that is None, beside one that is not, is open."""

    def text(number: float | None, missing: str) -> str:
        if number is None:
            return missing
        if abs(number) < 1e-9 * min(max(abs(low or 0), abs(high or 0)), abs(value or 0) * 1e9):
            number = 0.0
        return format(number, spec) if spec else cell(number)

    if value is None or (low is None and high is None):
        return text(value, "—")
    return f"{text(value, '')} [{text(low, '−∞')}, {text(high, '∞')}]"


def print_known_columns(rows: Sequence[Mapping[str, object]], title: str | None = None) -> None:
    """A table without the columns that are empty in every row."""
    if rows:
        headers = [name for name in rows[0] if any(cell(row[name]) not in ("—", "") for row in rows)]
        print_table(headers, [[row[name] for name in headers] for row in rows], title)


def print_assumptions(assumptions: Iterable[str]) -> None:
    for assumption in assumptions:
        print_line(f"Assumed: {assumption}")
