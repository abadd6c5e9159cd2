"""What would a workload cost at the stored prices, and what do the measured runs really cost?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from thinkledger.evidence.cost_warnings import (
    blank_tokens,
    price_warnings,
    stale_prices,
    unknown_prompts,
    unpriced_input,
)
from thinkledger.evidence.cost_words import PROMPTS_LEFT_OUT, cost_assumption, cost_remedy, observed_words
from thinkledger.evidence.points import load_points
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import SECONDS_PER_HOUR, Rates
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.evidence.workloads import TIERS, Scenario, Workload, workload_of
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.run_store import find_runs
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import COPIED_FROM, Run
from thinkledger.schema.wording import some_names

FLOPS_ASSUMPTION = "FLOPs are 2 × parameters × tokens, with the size from the ledger or else the name."


@dataclass(frozen=True)
class ScenarioCost:
    model: str
    tier: str
    usd: float
    """For the whole scenario: every problem and sample."""
    usd_per_million_input_tokens: float | None
    usd_per_million_output_tokens: float | None
    usd_per_gpu_hour: float | None
    as_of: date
    source_id: str


@dataclass(frozen=True)
class ScenarioCosts:
    rows: tuple[ScenarioCost, ...]
    """The rows, with the most expensive model first."""
    scenarios: tuple[Scenario, ...]
    price_ratio: float | None
    """The highest output price over the lowest."""
    assumptions: tuple[str, ...]
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class MeasuredCost:
    """One sample of every problem of a run, at one budget. Tokens and FLOPs are means for one query."""

    model: str
    tier: str
    usd: float | None
    run: str
    benchmark: str
    budget: int | str | None
    score: float
    n_problems: int
    mean_prompt_tokens: float | None
    mean_tokens: float | None
    mean_flops: float | None
    gpu_hours: float | None
    usd_per_query: float | None
    usd_per_1k: float | None
    usd_per_correct: float | None
    mean_cached_tokens: float | None = None
    mean_seconds: float | None = None
    """The observed mean seconds of a query."""


@dataclass(frozen=True)
class SweepCost:
    """What it cost to make a run. That is less than the sum over its budgets if they share one trace."""

    run: str
    prefill_tokens: int
    decoded_tokens: int
    device_hours: float
    usd: float | None
    has_copies: bool = False
    """Its dollars include replies that were copied from another run, and paid for there."""


@dataclass(frozen=True)
class MeasuredCosts:
    rows: tuple[MeasuredCost, ...]
    sweeps: tuple[SweepCost, ...]
    assumptions: tuple[str, ...]
    warnings: tuple[Notice, ...]


def scenario_costs(
    ledger: Ledger,
    *,
    scenarios: Sequence[Scenario] = TIERS,
    model: str | None = None,
    as_of: date | None = None,
) -> ScenarioCosts:
    """The cost of every priced model under each scenario; by default the synthesis paper's three tiers."""
    book = RateBook(ledger, as_of)
    if not book.prices:
        raise ThinkledgerError(
            f"{ledger.path} holds no prices{f' from {as_of} or before' if as_of else ''}."
            " `thinkledger ingest` loads the bundled ones, and `thinkledger prices` sets your own."
            " For the dollars that your runs recorded, use `cost --measured`."
        )
    priced = [book.of(name) for name in ([_priced_model(ledger, book, model)] if model else book.prices)]
    priced.sort(key=lambda rates: -(rates.usd(Workload(1e6)) or 0))
    rows = [row for rates in priced for scenario in scenarios if (row := _under(scenario, rates))]
    outputs = [row.usd_per_million_output_tokens for row in rows if row.usd_per_million_output_tokens]
    notices = [
        Notice("unknown-cost", cost_remedy(rates, "usd"))
        for rates in priced
        if not cost_assumption(rates, "usd")
    ]
    if any(scenario.prompt_tokens for scenario in scenarios):
        notices += unpriced_input(priced)
    hourly = [rates for rates in priced if rates.by_the_hour and rates.latency]
    return ScenarioCosts(
        rows=tuple(rows),
        scenarios=tuple(scenarios),
        price_ratio=max(outputs) / min(outputs) if len(set(outputs)) > 1 else None,
        assumptions=(
            "Every model takes the same tokens, which real ones do not: see `cost --measured`.",
            *(f"{rates.model.name}: {cost_assumption(rates, 'usd')}" for rates in hourly),
        ),
        warnings=(*notices, *stale_prices((rates.price for rates in priced if rates.price), as_of)),
    )


def measured_costs(ledger: Ledger, *, as_of: date | None = None, **filters: Any) -> MeasuredCosts:
    """What each run costs at each budget, from the input and output tokens that its attempts really took."""
    book = RateBook(ledger, as_of, as_billed=True)
    runs = {one.id: one for one in find_runs(ledger, **filters)}
    points = [point for point in load_points(ledger) if point.run_id in runs and point.proxy == "C_tok"]
    rates = {one.name: book.of(one.model, one.id) for one in runs.values()}
    rows = [_measured(point, rates[runs[point.run_id or 0].name]) for point in points]
    derived = [row for row, point in zip(rows, points, strict=True) if point.mean_usd is None]
    observed = [rates[row.run] for row, point in zip(rows, points, strict=True) if point.mean_usd is not None]
    priced = list({row.model: rates[row.run] for row in derived if row.usd is not None}.values())
    assumptions = [f"{one.model.name}: {cost_assumption(one, 'usd')}" for one in priced]
    assumptions += dict.fromkeys(observed_words(one, "usd") for one in observed)
    assumptions += dict.fromkeys(
        observed_words(rates[row.run], "seconds") for row in rows if row.mean_seconds
    )
    if any(row.mean_flops and row.mean_prompt_tokens is None for row in rows):
        assumptions.append(f"{FLOPS_ASSUMPTION} {PROMPTS_LEFT_OUT}")
    elif any(row.mean_flops for row in rows):
        assumptions.append(FLOPS_ASSUMPTION)
    stale = stale_prices((one.price for one in priced if one.price), as_of)
    return MeasuredCosts(
        rows=tuple(rows),
        sweeps=tuple(
            _sweep_cost(ledger, one, rates[one.name]) for one in runs.values() if one.decoded_tokens
        ),
        assumptions=tuple(assumptions),
        warnings=(
            *_gaps(rows, derived, list(runs.values()), rates),
            *(notice for run_id in runs for notice in blank_tokens(load_outcomes(ledger, run_id))),
            *unpriced_input(priced),
            *stale,
            *stored_run_warnings(ledger, runs),
            *price_warnings((rates[row.run] for row in derived if row.usd is not None), published=False),
        ),
    )


def _gaps(
    rows: Sequence[MeasuredCost],
    derived: Sequence[MeasuredCost],
    runs: Sequence[Run],
    rates: dict[str, Rates],
) -> Iterator[Notice]:
    counted = [row for row in rows if row.mean_tokens is not None or row.usd is not None]
    if unpriced := sorted({row.model for row in counted if row.usd is None}):
        others = f" Likewise {some_names(unpriced[1:])}." if unpriced[1:] else ""
        first = next(one for one in rates.values() if one.model.name == unpriced[0])
        yield Notice("unknown-cost", cost_remedy(first, "usd") + others)
    if uncounted := sorted({run.name for run in runs} - {row.run for row in counted}):
        yield Notice(
            "unknown-cost", f"No cost for {some_names(uncounted)}: the attempts have no token counts."
        )
    yield from unknown_prompts(
        {row.run: rates[row.run] for row in derived if row.usd is not None and row.mean_prompt_tokens is None}
    )


def _priced_model(ledger: Ledger, book: RateBook, typed: str) -> str:
    names = Names(ledger)
    name = names.resolve("model", typed)
    if book.of(name).price:
        return name
    try:
        return names.match("model", typed, book.prices)
    except ThinkledgerError:
        raise unknown_name("priced model", typed, book.prices, cost_remedy(book.of(typed), "usd")) from None


def _under(scenario: Scenario, rates: Rates) -> ScenarioCost | None:
    usd = rates.usd(scenario.workload)
    if usd is None or rates.price is None:
        return None
    price = rates.price.model_dump(include=set(ScenarioCost.__dataclass_fields__) - {"model"})
    return ScenarioCost(rates.model.name, scenario.name, _tidy(usd), **price)


def _measured(point: Point, rates: Rates) -> MeasuredCost:
    n_problems = point.n_problems or 0
    # What was measured is priced, and a cap does not stand in for it.
    workload = replace(workload_of(point), output_tokens=point.mean_tokens)
    usd, hours, flops = rates.usd(workload), rates.gpu_hours(workload), rates.flops(workload)
    return MeasuredCost(
        model=point.model,
        tier="measured",
        usd=None if usd is None else _tidy(usd * n_problems),
        run=point.source_id or "",
        benchmark=point.benchmark,
        budget=point.budget or point.budget_label,
        score=point.score,
        n_problems=n_problems,
        mean_prompt_tokens=None if point.mean_prompt_tokens is None else workload.prompt_tokens,
        mean_tokens=point.mean_tokens,
        mean_flops=flops,
        gpu_hours=None if hours is None else hours * n_problems,
        usd_per_query=None if usd is None else _tidy(usd),
        usd_per_1k=None if usd is None else _tidy(1000 * usd),
        usd_per_correct=None if usd is None or not point.score else _tidy(100 * usd / point.score),
        mean_cached_tokens=point.mean_cached_tokens,
        mean_seconds=point.mean_seconds,
    )


def _sweep_cost(ledger: Ledger, run: Run, rates: Rates) -> SweepCost:
    hours, attempts = run.seconds / SECONDS_PER_HOUR, load_outcomes(ledger, run.id)
    usd = math.nan
    if "control" in run.settings:  # At a chat service, each attempt was a request of its own.
        made = (attempts.at(budget) for budget in attempts.budgets)
        usd = sum(float(rates.attempt_usd(one)[one.present | one.unscored].sum()) for one in made)
    in_all = Workload(run.decoded_tokens, run.prefill_tokens, samples=max(len(attempts.rows), 1))
    derived = rates.usd_for_hours(hours) if rates.by_the_hour else rates.usd(in_all)
    has_copies = "control" in run.settings and COPIED_FROM in run.environment
    total = derived if math.isnan(usd) else _tidy(usd)
    return SweepCost(run.name, run.prefill_tokens, run.decoded_tokens, hours, total, has_copies)


def _tidy(usd: float) -> float:
    """Round away floating-point noise, so that $3.60 is 3.6."""
    return float(f"{usd:.12g}")
