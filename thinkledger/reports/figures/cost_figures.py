"""What scores cost: Pareto frontiers, the price-only frontier of the three tiers, and the cost table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from thinkledger.analysis.cost import scenario_costs
from thinkledger.analysis.deployment.frontier import (
    FrontierRow,
    PriceOnlyRow,
    frontier_of,
    price_only_frontier,
)
from thinkledger.evidence.cost_warnings import stale_prices
from thinkledger.evidence.workloads import TIERS, Scenario
from thinkledger.reports.figures.contents import ReportTable, SortedNumber
from thinkledger.reports.figures.marks import (
    MOST_LINES,
    SCORE,
    basis_of,
    option_mark,
    origin_of,
    short_name,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Basis, Figure, Line, Lines, Mark, Tier, Tiers
from thinkledger.reports.figures.titles import course, score_words
from thinkledger.schema.amounts import dollars
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import COSTS
from thinkledger.schema.point_records import Point

_MOST_PRICED_COLOURS = 8


def frontier_figures(scope: Scope) -> Iterator[Figure]:
    for benchmark, points in scope.benchmarks.items():
        frontier = frontier_of(scope.candidates(benchmark), points, scope.book)
        by_id = {point.id: point for point in points}
        for axis, every_row in grouped(frontier.rows, lambda row: row.axis).items():
            rows = [row for row in every_row if row.cost(axis)]
            if len(rows) < 2:
                continue
            name, axis_title = COSTS[axis].name, COSTS[axis].title
            cited = [by_id[row.point_id] for row in rows if row.point_id]
            basis: tuple[Basis, ...] = basis_of(cited) or ("measured",)
            # What could not be placed on another axis is no concern of this one.
            warnings = [notice for notice in frontier.warnings if notice.axis in (None, axis)]
            lines = _frontier_lines(rows, by_id)
            each = " per 1,000 queries" if axis == "usd" else ""
            yield Figure(
                title(benchmark, name),
                f"On {benchmark}, the best score {course(lines[0].marks, axis)}{each}",
                benchmark,
                basis if COSTS[axis].is_counted else (*basis, "derived"),
                Lines(Axis(f"{axis_title}, log scale", "log", dollars=axis == "usd"), SCORE, lines),
                f"{len(rows):,} of {frontier.n_options:,} options are on it.",
                tuple(sorted(warnings, key=lambda notice: notice.code != "selected-scores")),
            )


def _frontier_lines(rows: Sequence[FrontierRow], points: dict[str, Point]) -> tuple[Line, ...]:
    by_model = grouped(rows, lambda row: row.model)
    coloured = sorted(by_model, key=lambda model: -len(by_model[model]))[:MOST_LINES]
    edge = tuple(Mark(row.cost(row.axis) or 0, row.score, row.low, row.high) for row in rows)
    lines = [Line("", None, edge)]
    for model, members in grouped(rows, lambda row: row.model if row.model in coloured else None).items():
        marks = tuple(
            replace(option_mark(row, row.cost(row.axis) or 0, points), low=None, high=None) for row in members
        )
        lines.append(Line(short_name(model) if model else "other models", model, marks, "none"))
    return tuple(lines)


def price_figures(scope: Scope) -> Iterator[Figure]:
    for benchmark, points in scope.benchmarks.items():
        rows = [
            row
            for row in price_only_frontier(list(map(scope.on_equal_terms, points)), scope.book)
            if row.usd > 0
        ]
        if not rows:
            continue
        by_id = {point.id: point for point in points}
        prices = (scope.book.of(model).price for model in dict.fromkeys(row.model for row in rows))
        dates = sorted({str(row.price_as_of) for row in rows})
        best, cheapest = max(rows, key=lambda row: row.score), min(rows, key=lambda row: row.usd)
        finding = f"Of the priced models on {benchmark}, {short_name(best.model)} scores best"
        other = (
            "is the cheapest"
            if cheapest.model == best.model
            else f"the cheapest, {short_name(cheapest.model)}, gets {score_words(cheapest.score)}"
        )
        yield Figure(
            title(benchmark, "price only"),
            f"{finding} at {score_words(best.score)}, and {other}",
            benchmark,
            basis_of((by_id[row.point_id] for row in rows), "scenario"),
            Tiers(SCORE, tuple(_tier(scenario, rows, by_id) for scenario in TIERS), "medium"),
            f"Bands span the tiers. Prices of {' to '.join(dict.fromkeys((dates[0], dates[-1])))}.",
            tuple(stale_prices(filter(None, prices))),
        )


def _tier(scenario: Scenario, rows: Sequence[PriceOnlyRow], points: dict[str, Point]) -> Tier:
    own = [row for row in rows if row.tier == scenario.name]
    coloured = sorted(own, key=lambda row: (not row.on_frontier, -row.score))[:_MOST_PRICED_COLOURS]
    models = []
    for row in own:
        costs = [other.usd for other in rows if other.model == row.model]
        note = f"${row.usd_per_million_output_tokens:g} per million output tokens, {row.price_as_of}"
        mark = Mark(row.usd, row.score, min(costs), max(costs), origin_of(points[row.point_id]), note)
        models.append(Line(short_name(row.model), row.model if row in coloured else None, (mark,)))
    edge = [Mark(row.usd, row.score) for row in own if row.on_frontier]
    edge += [Mark(own[-1].usd, last.y) for last in edge[-1:]]
    return Tier(
        scenario.name, f"{scenario.name.capitalize()} tier: {_workload(scenario)}", tuple(models), tuple(edge)
    )


def _workload(scenario: Scenario) -> str:
    return f"{scenario.problems} problems × {scenario.samples} × {scenario.tokens:,.0f} tokens"


def cost_table(scope: Scope) -> ReportTable:
    headers = (
        "Model",
        "$ per million out",
        *(f"{tier.name.capitalize()} tier" for tier in TIERS),
        "Date",
        "Source",
    )
    workloads = "; ".join(f"{tier.name}: {_workload(tier)}" for tier in TIERS)
    caption = f"A scenario, in dollars for one evaluation ({workloads})."
    table = ReportTable("costs", "Cost by tier", caption, headers, ())
    if not scope.book.prices:
        return table
    costs = scenario_costs(scope.ledger)
    shown = {price.model for point in scope.points if (price := scope.book.of(point.model).price)}
    wanted = [row for row in costs.rows if row.model in shown or not str(scope.filters)]
    rows: tuple[tuple[str | SortedNumber, ...], ...] = tuple(
        (
            model,
            _dollar_cell(own[0].usd_per_million_output_tokens),
            *(_dollar_cell(row.usd) for row in own),
            str(own[0].as_of),
            own[0].source_id,
        )
        for model, own in grouped(wanted, lambda row: row.model).items()
    )
    return replace(table, caption=" ".join((caption, *costs.assumptions)), rows=rows, warnings=costs.warnings)


def _dollar_cell(usd: float | None) -> str | SortedNumber:
    return "" if usd is None else SortedNumber(usd, dollars(usd))
