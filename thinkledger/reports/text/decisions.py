"""`frontier` and `recommend` in a terminal."""

from collections.abc import Sequence
from itertools import groupby

from thinkledger.analysis.deployment.frontier import Frontier, PriceOnlyRow
from thinkledger.analysis.deployment.options import Option
from thinkledger.analysis.deployment.recommend import Recommendation
from thinkledger.reports.terminal import print_line, print_table
from thinkledger.reports.text.sampling import print_columns, score_text, whole

_MOST_TIES = 8
_SHORT_FRONTIER = 15
_LEAST_STEP_POINTS = 2
_AXIS_NAMES = {"tokens": "tokens", "usd": "dollars", "seconds": "seconds", "flops": "FLOPs"}


def show_frontier(frontier: Frontier) -> None:
    for axis, on_axis in groupby(frontier.rows, key=lambda row: row.axis):
        rows = list(on_axis)
        shown = _in_steps(rows)
        part = f"; {len(shown)} of {len(rows)} steps, --json has all" if len(shown) < len(rows) else ""
        title = f"{frontier.benchmark}: the frontier over {_AXIS_NAMES[axis]} ({frontier.evidence}{part})"
        _show_options(shown, title, with_flops=axis == "flops")
    if frontier.price_only:
        _show_price_only(frontier.benchmark, frontier.price_only)
    for assumption in frontier.assumptions:
        print_line(assumption)


def show_recommendation(recommendation: Recommendation) -> None:
    print_line(recommendation.reason)
    if recommendation.choice is None:
        return
    print_line()
    _show_options([recommendation.choice], "The choice, as observed")
    cheapest: dict[tuple[str | None, ...], Option] = {}
    for tie in recommendation.ties:
        cheapest.setdefault((tie.model, tie.source, tie.method, tie.style), tie)
    if shown := list(cheapest.values())[:_MOST_TIES]:
        n_ties = len(recommendation.ties)
        part = f": the cheapest from each source (--json lists all {n_ties:,})" if len(shown) < n_ties else ""
        _show_options(shown, f"Tied with it{part}")
    for assumption in recommendation.assumptions:
        print_line(assumption)


def _in_steps(frontier: Sequence[Option]) -> list[Option]:
    """Enough of a long frontier to show its shape, with both its ends."""
    if len(frontier) <= _SHORT_FRONTIER:
        return list(frontier)
    shown = [frontier[0]]
    for option in frontier[1:-1]:
        if option.score >= shown[-1].score + _LEAST_STEP_POINTS:
            shown.append(option)
    return [*shown, frontier[-1]]


def _show_options(options: Sequence[Option], title: str, with_flops: bool = False) -> None:
    columns: dict[str, list[object]] = {
        "model": [one.model for one in options],
        "prompt": [", ".join(filter(None, (one.method, one.style))) or None for one in options],
        "budget": [one.budget for one in options],
        "k": [one.k for one in options],
        "selection": [one.selection if one.k > 1 else None for one in options],
        "score": [score_text(one.score, one.low, one.high) for one in options],
        "tokens": [whole(one.mean_tokens) for one in options],
        "$ per 1k": [one.usd_per_1k for one in options],
        "seconds": [one.seconds for one in options],
        "% on time": [score_text(one.deadline_chance) for one in options],
        "FLOPs": [one.flops if with_flops else None for one in options],
        "grade": [None if one.evidence == "measured" else one.grade for one in options],
        "source": [one.source for one in options],
    }
    print_columns(columns, title)


def _show_price_only(benchmark: str, rows: Sequence[PriceOnlyRow]) -> None:
    tiers = list(dict.fromkeys(row.tier for row in rows))
    usd = {(row.model, row.tier): row.usd for row in rows}
    print_table(
        ("model", "score", "evidence", "$ per M", "as of", *(f"$ {tier}" for tier in tiers), "on frontier"),
        (
            (
                *(row.model, score_text(row.score), f"{row.evidence}, {row.grade}"),
                *(row.usd_per_million_output_tokens, row.price_as_of),
                *(f"{usd[row.model, tier]:,.2f}" for tier in tiers),
                row.on_frontier,
            )
            for row in rows
            if row.tier == tiers[0]
        ),
        f"{benchmark}: the price-only frontier (a scenario, for each tier)",
    )
