"""Costs and prices in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from thinkledger.analysis.cost import FLOPS_ASSUMPTION, MeasuredCost, MeasuredCosts, ScenarioCosts
from thinkledger.curation.pricing import PriceList
from thinkledger.reports.terminal import print_answer, print_line
from thinkledger.reports.text.curve_text import evenly_spread
from thinkledger.reports.text.formatting import print_assumptions, print_known_columns, whole
from thinkledger.schema.amounts import amount, budget_words, figure
from thinkledger.schema.catalog_records import Price
from thinkledger.schema.grouping import grouped

_MOST_ROWS = 10
_MOST_BENCHMARKS = 3
_NEARLY_ALL = 0.95


def show_costs(result: ScenarioCosts | MeasuredCosts, details: bool = False) -> None:
    if isinstance(result, ScenarioCosts):
        _show_scenario_costs(result, details)
        return
    if result.rows:
        print_answer(_measured_answer(result))
        print_line()
    _show_measured_costs(result) if details else _show_some_measured_costs(result)


def _scenario_answer(result: ScenarioCosts) -> Iterator[tuple[str, str]]:
    by_model = [
        f"{model}: " + ", ".join(f"{_dollars(row.usd)} {row.tier}".removesuffix(" custom") for row in costs)
        for model, costs in grouped(result.rows, lambda row: row.model).items()
    ]
    if len(by_model) > 1:
        return zip(("Cheapest", "Dearest"), (by_model[-1], by_model[0]), strict=True)
    return (("Costs", words) for words in by_model)


def _show_scenario_costs(result: ScenarioCosts, details: bool) -> None:
    if result.rows:
        print_answer(_scenario_answer(result))
        print_line()
    rows = []
    for model, group in groupby(result.rows, lambda row: row.model):
        costs = list(group)
        price = {
            "$/M in": _rate(costs[0].usd_per_million_input_tokens),
            "$/M out": _rate(costs[0].usd_per_million_output_tokens),
            "$/GPU hour": _rate(costs[0].usd_per_gpu_hour),
        }
        tiers = {row.tier: _dollars(row.usd) for row in costs}
        rows.append(
            {"model": model, **price, **tiers, "price of": costs[0].as_of, "source": costs[0].source_id}
        )
    shown = rows if details else evenly_spread(rows, _MOST_ROWS)
    some = f" ({len(shown)} of {len(rows)} models; --details gives all)" if len(shown) < len(rows) else ""
    print_known_columns(shown, f"Cost of a scenario{some}")
    for scenario in result.scenarios:
        prompt = f"{scenario.prompt_tokens:,} input and " if scenario.prompt_tokens else ""
        tokens = f"{prompt}{scenario.tokens:,} output tokens"
        print_line(f"{scenario.name}: {scenario.problems:,} problems × {scenario.samples:,} × {tokens}")
    if result.price_ratio:
        print_line(f"The highest output price is {result.price_ratio:.1f}× the lowest.")
    print_assumptions(result.assumptions)


def _measured_answer(result: MeasuredCosts) -> Iterator[tuple[str, str]]:
    def described(row: MeasuredCost) -> str:
        return f"{row.run}{'' if row.budget is None else ' at ' + budget_words(row.budget, 'tokens')}"

    by_benchmark = grouped(result.rows, lambda row: row.benchmark)
    for rows in list(by_benchmark.values())[:_MOST_BENCHMARKS]:
        top = _highest(rows)
        cost = (
            "a cost that is not known"
            if top.mean_tokens is None
            else f"{top.mean_tokens:,.0f} tokens a query"
        )
        cost = cost if top.usd_per_1k is None else f"{_dollars(top.usd_per_1k)} per 1,000 queries"
        yield "Highest", f"{described(top)}: {top.score:.1f}% from one sample, for {cost}"
        fullest = _fullest(rows)
        solving = [row for row in fullest if row.usd_per_correct is not None]
        if solving and len(by_benchmark) == 1:
            least = min(solving, key=lambda row: row.usd_per_correct or 0)
            words = f"{described(least)}: {_dollars(least.usd_per_correct)} per right answer"
            if len(fullest) < len(rows):
                words += ", of the budgets that have a score on nearly all the problems"
            yield "Cheapest", words
    if spent := [sweep.usd for sweep in result.sweeps if sweep.usd is not None]:
        sweeps = "the sweeps" if len(spent) == len(result.sweeps) else "the sweeps that have a price"
        words = f"{_dollars(sum(spent))} on {sweeps}, for their stored attempts"
        if len(spent) > 1 and any(sweep.has_copies for sweep in result.sweeps):
            words = f"At most {words}: a reply that one run copied from another counts in both"
        yield "Spent", words


def _fullest(rows: Sequence[MeasuredCost]) -> list[MeasuredCost]:
    """The rows with nearly all the problems. One that lacks many may have had only the easy ones."""
    most = max(row.n_problems for row in rows)
    return [row for row in rows if row.n_problems >= _NEARLY_ALL * most]


def _highest(rows: Sequence[MeasuredCost]) -> MeasuredCost:
    return min(
        _fullest(rows), key=lambda row: (-round(row.score, 9), row.usd_per_1k or 0, row.mean_tokens or 0)
    )


def _show_some_measured_costs(result: MeasuredCosts) -> None:
    """Every row if they are few. Else some budgets of the one run, or each run at its highest score."""
    by_run, rows = grouped(result.rows, lambda row: row.run), list(result.rows)
    if len(by_run) == 1:
        rows = evenly_spread(rows, _MOST_ROWS)
    elif len(rows) > _MOST_ROWS:
        rows = sorted(map(_highest, by_run.values()), key=lambda row: -row.score)[:_MOST_ROWS]
    uneven = ["problems"] if len({row.n_problems for row in rows}) > 1 else []
    wanted = ("budget", "score", *uneven, "tokens out", "per 1,000 queries", "per right answer")
    print_known_columns(
        [
            {"run": row.run if len(by_run) > 1 else None}
            | {name: _measured_row(row)[name] for name in wanted}
            for row in rows
        ]
    )
    unseen = {row.model for row in result.rows} - {row.model for row in rows}
    others = (FLOPS_ASSUMPTION, "Seconds ", *(f"{model}: " for model in unseen))
    print_assumptions(words for words in result.assumptions if not words.startswith(others))
    if rows:
        some = f"all {len(result.rows):,} rows, " if len(rows) < len(result.rows) else ""
        print_line(f"--details gives {some}the other costs, and what the sweeps themselves took.")


def _measured_row(row: MeasuredCost) -> dict[str, object]:
    return {
        "budget": row.budget,
        "score": f"{row.score:.1f}",
        "problems": row.n_problems,
        "tokens in": whole(row.mean_prompt_tokens),
        "cached": whole(row.mean_cached_tokens or None),
        "tokens out": whole(row.mean_tokens),
        "seconds": row.mean_seconds,
        "FLOPs": None if row.mean_flops is None else amount(row.mean_flops, "flops"),
        "per 1,000 queries": _dollars(row.usd_per_1k),
        "per right answer": _dollars(row.usd_per_correct),
        "all problems": _dollars(row.usd),
        "GPU hours": row.gpu_hours,
    }


def _show_measured_costs(result: MeasuredCosts) -> None:
    for run, group in groupby(result.rows, lambda row: row.run):
        print_known_columns([_measured_row(row) for row in group], run)
    sweeps = [
        {
            "run": sweep.run,
            "tokens in": sweep.prefill_tokens,
            "tokens out": sweep.decoded_tokens,
            "hours": sweep.device_hours,
            "cost": _dollars(sweep.usd),
        }
        for sweep in result.sweeps
    ]
    print_known_columns(sweeps, "What the sweeps themselves took")
    print_assumptions(result.assumptions)


def show_prices(result: PriceList) -> None:
    print_known_columns(
        [
            {
                "model": price.model,
                "$/M in": _rate(price.usd_per_million_input_tokens),
                "$/M cached": _rate(price.usd_per_million_cached_tokens),
                "$/M out": _rate(price.usd_per_million_output_tokens),
                "long prompts": _long_rates(price),
                "$/GPU hour": _rate(price.usd_per_gpu_hour),
                "as of": price.as_of,
                "source": price.source_id,
                "notes": price.notes,
            }
            for price in result.rows
        ]
    )
    if result.added:
        print_line(f"Added {result.added:,} price{'' if result.added == 1 else 's'}.")
    elif not result.rows:
        print_line("No prices. Set one with `thinkledger prices --model NAME --output-price USD`.")


def _long_rates(price: Price) -> str | None:
    if price.long_prompt_tokens is None:
        return None
    rates = {
        "in": price.long_usd_per_million_input_tokens,
        "cached": price.long_usd_per_million_cached_tokens,
        "out": price.long_usd_per_million_output_tokens,
    }
    given = ", ".join(f"{_rate(usd)} {kind}" for kind, usd in rates.items() if usd is not None)
    return f"over {price.long_prompt_tokens:,}: {given}"


def _rate(usd: float | None) -> str | None:
    """A price with all its digits, so that $0.125 is not shown as $0.12."""
    return _dollars(usd) if usd is None or usd == round(usd, 2) else f"${usd:.6g}"


def _dollars(usd: float | None) -> str | None:
    if usd is None:
        return None
    return f"${usd:,.2f}" if usd >= 0.1 or usd == 0 else f"${figure(usd)}"
