"""Pareto frontiers over each kind of cost, and the synthesis's price-only one: the `frontier` command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from thinkledger.analysis.deployment.candidates import benchmark_points, gather_candidates
from thinkledger.analysis.deployment.choosing import cost_axis
from thinkledger.analysis.deployment.cost_caveats import axis_assumptions, price_warnings_of, unknown_cost
from thinkledger.analysis.deployment.options import Axis, Candidate, Candidates, Evidence, Option
from thinkledger.analysis.deployment.published_options import usable_points
from thinkledger.evidence.cost_warnings import price_warnings, stale_prices
from thinkledger.evidence.query_samples import samples_of
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.workloads import TIERS
from thinkledger.fitting.selection.pareto import undominated
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.limits import COSTS
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import Grade


@dataclass(frozen=True, kw_only=True)
class FrontierRow(Option):
    axis: Axis
    """The cost whose frontier this row is on: no other option is both as cheap in it and better."""


@dataclass(frozen=True)
class PriceOnlyRow:
    """A model's best one-sample score, at what a tier's assumed tokens would cost."""

    tier: str
    model: str
    score: float
    usd: float
    """The dollars for the tier's whole evaluation, as `cost` gives them."""
    usd_per_million_output_tokens: float | None
    price_as_of: date
    on_frontier: bool
    evidence: Evidence
    grade: Grade
    point_id: str


@dataclass(frozen=True)
class Frontier:
    benchmark: str
    evidence: Evidence
    n_options: int
    rows: Sequence[FrontierRow]
    """The options on each frontier, sorted by axis and then by rising cost."""
    price_only: Sequence[PriceOnlyRow]
    assumptions: Sequence[str]
    warnings: Sequence[Notice]
    cheapest_by: Axis
    """The cost by which `recommend` ranks these options."""
    assumptions_by_cost: Mapping[Axis, Sequence[str]]


def find_frontier(ledger: Ledger, *, axes: Sequence[Axis] = (), seed: int = 0, **filters: Any) -> Frontier:
    """The frontiers on `axes`. Without any, those on every axis with figures, and the price-only one."""
    points = benchmark_points(ledger, **filters)
    candidates = gather_candidates(ledger, points, seed=seed)
    return frontier_of(candidates, points, RateBook(ledger), axes)


def frontier_of(
    candidates: Candidates, points: Sequence[Point], book: RateBook, axes: Sequence[Axis] = ()
) -> Frontier:
    """`points` are those that the candidates were gathered from."""
    # A scenario's dollars belong to the price-only frontier, which is labelled as one.
    members = [one for one in candidates.members if not one.option.assumed_cost]
    rows: list[FrontierRow] = []
    assumptions, warnings = {}, list(candidates.warnings)
    for axis in axes or COSTS:
        best = _undominated(members, axis)
        rows += [FrontierRow(**vars(one.option), axis=axis) for one in best]
        assumptions[axis] = axis_assumptions(best, axis)
        warnings += unknown_cost(members, axis) if best or axes else []
        warnings += _warnings(best, axis) + (price_warnings_of(best) if axis == "usd" else [])
    price_only = [] if axes else price_only_frontier(list(map(candidates.on_equal_terms, points)), book)
    priced = [row.model for row in price_only] + [row.model for row in rows if row.axis == "usd"]
    warnings += stale_prices(price for name in priced if (price := book.of(name).price))
    warnings += price_warnings(
        [book.of(row.model) for row in price_only if row.evidence == "published"], published=True
    )
    warnings += _general_warnings(bool(rows), bool(price_only), len(candidates.members) - len(members))
    return Frontier(
        benchmark=candidates.benchmark,
        evidence=candidates.evidence,
        n_options=len(members),
        rows=rows,
        price_only=price_only,
        assumptions=[words for on_axis in assumptions.values() for words in on_axis],
        warnings=list(dict.fromkeys(warnings)),
        cheapest_by=cost_axis([one.option for one in members]),
        assumptions_by_cost={axis: words for axis, words in assumptions.items() if words},
    )


def price_only_frontier(points: Sequence[Point], book: RateBook) -> list[PriceOnlyRow]:
    """The synthesis's Definition 5.5 for each tier, on one benchmark. Dominated models are kept."""
    single = [point for point in usable_points(points)[0] if samples_of(point) == 1]
    best = {point.model: point for point in sorted(single, key=lambda point: point.score)}
    rows = []
    for tier in TIERS:
        priced = [
            (usd, price, point)
            for point in best.values()
            if (price := (rates := book.of(point.model)).price)
            and not rates.by_the_hour
            and (usd := rates.usd(tier.workload)) is not None
        ]
        priced.sort(key=lambda entry: (entry[0], -entry[2].score))
        frontier = undominated([usd for usd, _, _ in priced], [point.score for _, _, point in priced])
        rows += [
            PriceOnlyRow(
                tier=tier.name,
                model=point.model,
                score=point.score,
                usd=usd,
                usd_per_million_output_tokens=price.usd_per_million_output_tokens,
                price_as_of=price.as_of,
                on_frontier=index in frontier,
                evidence="measured" if point.measured else "published",
                grade=point.grade,
                point_id=point.id,
            )
            for index, (usd, price, point) in enumerate(priced)
        ]
    return rows


def _undominated(members: Sequence[Candidate], axis: Axis) -> list[Candidate]:
    placed = [(cost, one) for one in members if (cost := one.option.cost(axis)) is not None]
    frontier = undominated([cost for cost, _ in placed], [one.option.ranking_score for _, one in placed])
    return [placed[index][1] for index in frontier]


def _warnings(best: Sequence[Candidate], axis: Axis) -> list[Notice]:
    warnings = {warning.code: warning for one in best for warning in one.warnings}
    codes = ["derived-budget", "budget-not-enforced", "assumption"]
    if axis == "seconds":
        codes.append("extrapolation")
    return [warnings[code] for code in codes if code in warnings]


def _general_warnings(has_pareto: bool, has_price_only: bool, n_without_tokens: int) -> list[Notice]:
    notices = []
    if has_pareto:
        message = "A frontier picks the best of noisy scores, so they run high."
        notices.append(Notice("selected-scores", message))
    if has_price_only:
        message = (
            "The price-only frontier assumes that all models use the same tokens, and shows one-sample scores"
            " in every tier. It is a scenario, not a measured cost."
        )
        notices.append(Notice("assumption", message, axis="price"))
    if n_without_tokens:
        message = f"{n_without_tokens} priced points give no token count, and can appear only by price."
        notices.append(Notice("unknown-cost", message, axis="usd"))
    if not (has_pareto or has_price_only):
        message = "No option has a known cost. Ingest token counts, or set a price with `thinkledger prices`."
        notices.append(Notice("unknown-cost", message))
    return notices
