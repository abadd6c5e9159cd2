"""`frontier` in a terminal."""

from collections.abc import Iterator, Sequence

import numpy as np

from thinkledger.analysis.deployment import reasons
from thinkledger.analysis.deployment.choosing import ladder_of
from thinkledger.analysis.deployment.frontier import Frontier, PriceOnlyRow
from thinkledger.analysis.deployment.options import Axis
from thinkledger.reports.terminal import print_answer, print_line, print_table
from thinkledger.reports.text.formatting import print_assumptions, print_known_columns, score_text
from thinkledger.reports.text.option_text import cost_columns, full_row, setting_rows
from thinkledger.schema.limits import COSTS
from thinkledger.schema.notices import Notice
from thinkledger.schema.wording import counted

_MOST_ROWS = 10


def show_frontier(frontier: Frontier, asked: Sequence[Axis] = (), details: bool = False) -> None:
    axes = _answering_axes(frontier, asked)
    for axis in axes:
        _show_answer(frontier, axis, details)
    if frontier.price_only and not axes:
        print_answer(_price_only_answer(frontier.price_only))
        print_line()
    if details:
        axes = list(dict.fromkeys(row.axis for row in frontier.rows))
        for axis in axes:
            rows = [full_row(row, axis == "flops") for row in frontier.rows if row.axis == axis]
            print_known_columns(rows, f"{frontier.benchmark}: the frontier over {COSTS[axis].name}")
    if frontier.price_only and (details or not axes):
        _show_price_only(frontier.benchmark, frontier.price_only)
    print_assumptions(words for axis in axes for words in frontier.assumptions_by_cost.get(axis, ()))
    if axes and not details:
        more = ", the other costs" if any(row.axis not in axes for row in frontier.rows) else ""
        if frontier.price_only:
            more += " and the price-only frontier"
        print_line(f"Brackets are 95% intervals. --details gives every step{more}.")


def is_about_details(frontier: Frontier, asked: Sequence[Axis], notice: Notice) -> bool:
    """Whether the warning is about a frontier that only --details shows."""
    if asked or not (axes := _answering_axes(frontier, asked)):
        return False
    if notice.code == "derived-budget":
        return not any(isinstance(row.budget, int) for row in frontier.rows if row.axis in axes)
    return notice.axis is not None and notice.axis not in axes


def _answering_axes(frontier: Frontier, asked: Sequence[Axis]) -> list[Axis]:
    known = list(dict.fromkeys(row.axis for row in frontier.rows))
    if asked:
        return known
    return [frontier.cheapest_by] if frontier.cheapest_by in known else known[:1]


def _show_answer(frontier: Frontier, axis: Axis, details: bool) -> None:
    rows = [row for row in frontier.rows if row.axis == axis]
    ladder = ladder_of(rows, range(len(rows)), axis)
    print_answer(
        (
            rung.capitalize(),
            f"{one.in_words(brief=True)}: {one.score:.1f}% for {reasons.cost_in_words(one, axis)}",
        )
        for rung, one in ((rung, rows[index]) for rung, index in ladder.items())
    )
    print_line()
    if details:
        return
    shown = [rows[index] for index in _in_steps([row.ranking_score for row in rows], set(ladder.values()))]
    table = [
        setting
        | {"score": score_text(row.score, row.low, row.high)}
        | {"problems": row.n_problems if any(one.own_score is not None for one in shown) else None}
        | cost_columns(row, (axis, "tokens", "usd"))
        for setting, row in zip(setting_rows(shown), shown, strict=True)
    ]
    some = f"{len(shown)} of " if len(shown) < len(rows) else ""
    kind = frontier.evidence if rows[0].measure == "accuracy" else f"{rows[0].measure} with a recording"
    about = f"{kind}; {some}{counted(len(rows), 'step')}"
    print_known_columns(table, f"{frontier.benchmark}: the frontier over {COSTS[axis].name} ({about})")


def _in_steps(scores: Sequence[float], rungs: set[int]) -> list[int]:
    """The indices of the rungs, and of enough others to show the frontier's shape in even steps of score."""
    solving = [index for index, score in enumerate(scores) if score > 0]
    if len(solving) <= _MOST_ROWS:
        return sorted({*solving, *rungs})
    levels = np.linspace(scores[solving[0]], scores[-1], _MOST_ROWS - len(rungs), endpoint=False)
    return sorted({*rungs, *(next(index for index in solving if scores[index] >= level) for level in levels)})


def _price_only_answer(rows: Sequence[PriceOnlyRow]) -> Iterator[tuple[str, str]]:
    steps = [row for row in rows if row.on_frontier and row.tier == rows[0].tier]
    for label, row in zip(("Best", "Cheapest"), dict.fromkeys((steps[-1], steps[0])), strict=False):
        price = row.usd_per_million_output_tokens
        words = f"{row.model}: {row.score:.1f}%"
        yield label, f"{words} at ${price:g} per million output tokens" if price else words


def _show_price_only(benchmark: str, rows: Sequence[PriceOnlyRow]) -> None:
    tiers = list(dict.fromkeys(row.tier for row in rows))
    usd = {(row.model, row.tier): row.usd for row in rows}
    print_table(
        ("model", "score", "evidence", "$ per M", "as of", *(f"$ {tier}" for tier in tiers), "on frontier"),
        (
            (
                row.model,
                score_text(row.score),
                f"{row.evidence}, {row.grade}",
                row.usd_per_million_output_tokens,
                row.price_as_of,
                *(f"{usd[row.model, tier]:,.2f}" for tier in tiers),
                row.on_frontier,
            )
            for row in rows
            if row.tier == tiers[0]
        ),
        f"{benchmark}: the price-only frontier (a scenario, for each tier)",
    )
