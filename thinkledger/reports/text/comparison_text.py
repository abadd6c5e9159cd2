"""Comparisons in a terminal."""

from collections.abc import Sequence

from thinkledger.analysis.comparison.contrasts import Contrast
from thinkledger.analysis.comparison.pairs import Comparison
from thinkledger.analysis.comparison.study_findings import FindingCheck
from thinkledger.reports.terminal import cell, print_line
from thinkledger.reports.text.curve_text import evenly_spread, print_sentences
from thinkledger.reports.text.formatting import bracketed, print_known_columns
from thinkledger.schema.amounts import amount
from thinkledger.schema.rows import Rows

_MOST_CROSSINGS = 3
_MOST_ROWS = 8


def show_comparison(result: Comparison, details: bool = False) -> None:
    if result.check:
        print_sentences(result.check.sentence)
    (print_line if result.check else print_sentences)(result.summary)
    if not result.rows:
        return
    print_line()
    for letter, name, differences in zip(
        "AB", (result.first, result.second), result.differences, strict=True
    ):
        print_line(f"{letter}: {name} ({', '.join(differences)})" if differences else f"{letter}: {name}")
    if result.measure != "accuracy":
        print_line(f"Each score is the {result.measure} against the recorded replies.")
    print_line()
    rows = result.rows if details else _telling(result.rows)
    print_known_columns([_row(result, row, details) for row in rows])
    if result.groups:
        group_rows = [
            row for group in result.groups for row in group.rows if details or row.budget == group.budget
        ]
        print_known_columns(
            [{result.by or "": row.value or "(none)"} | _row(result, row, details) for row in group_rows]
        )
    crossings = [crossing for crossing in result.crossings if crossing.significant or details]
    for crossing in sorted(crossings, key=lambda crossing: not crossing.significant)[:_MOST_CROSSINGS]:
        name = "B" if crossing.overtaker == result.second else "A"
        caveat = "" if crossing.significant else ", which chance could explain"
        place = f"near {amount(crossing.budget, result.axis)}"
        print_line(f"{name} overtakes {place}{caveat}.")
    if len(crossings) > _MOST_CROSSINGS:
        print_line(f"The curves cross {len(crossings)} times in all; --json lists each.")
    widest = max(result.rows, key=lambda row: abs(row.difference))
    is_open = result.to_detect or not (result.check or any(row.leader for row in result.rows))
    if is_open and widest.problems_needed:
        gap = (
            f"A gap of {result.to_detect:g} points" if result.to_detect else "The largest gap, if it is real,"
        )
        print_line(f"{gap} would take about {widest.problems_needed:,} problems to show, four times in five.")
    together = f" that hold at all {len(result.rows)} budgets together" if len(result.rows) > 1 else ""
    print_line(
        f"{'Paired by problem' if result.paired else 'Unpaired'}. Brackets are 95% intervals{together}."
    )
    if not details:
        print_line("--details gives every budget, with its tests.")


def _telling(rows: Sequence[Contrast]) -> list[Contrast]:
    """The rows to show: an even spread, the most significant one, and each side's largest lead."""
    chosen = {
        min(rows, key=lambda row: 1 if row.p_adjusted is None else row.p_adjusted),
        *(pick(rows, key=lambda row: row.difference) for pick in (min, max)),
        *evenly_spread(rows, _MOST_ROWS - 3),
    }
    return [row for row in rows if row in chosen or len(rows) <= _MOST_ROWS]


def _row(result: Comparison, row: Contrast, details: bool) -> dict[str, object]:
    needed = f"problems for {result.to_detect:g} points" if result.to_detect else "problems needed"
    tests = {"p": _p(row.p_value), "p adjusted": _p(row.p_adjusted), needed: row.problems_needed}
    cells: dict[str, object] = {
        "budget": row.budget if isinstance(row.budget, str) else amount(row.budget, result.axis),
        "A": f"{row.first_score:.1f}",
        "B": f"{row.second_score:.1f}",
        "A − B": bracketed(row.difference, row.low, row.high, "+.1f"),
        "leader": {result.first: "A", result.second: "B"}.get(row.leader or "", ""),
        "problems": row.n_problems,
    }
    return {**cells, **tests} if details else cells


def show_findings(result: Rows[FindingCheck]) -> None:
    for number, row in enumerate(result.rows, start=1):
        print_line(f"{number}. {row.claim} [{row.verdict}]", "bold")
        print_line(f"   {row.sentence}")
        widest = max(
            (one for one in row.cells if not one.disputed), key=lambda one: one.difference, default=None
        )
        if widest and widest.difference > 0:
            deadline = f" within {cell(widest.seconds)} s" if widest.seconds else ""
            lead = f"{widest.difference:.1f} points on {widest.benchmark}{deadline}"
            print_line(f"   Widest: {lead}, for ({widest.favoured}) over ({widest.other}).")
        print_line()


def _p(p_value: float | None) -> str | None:
    return None if p_value is None else f"{p_value:.2g}" if p_value >= 1e-4 else "<0.0001"
