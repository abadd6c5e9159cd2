"""`cost` and `prices`."""

from dataclasses import replace
from datetime import date
from typing import Any

from pydantic import PositiveInt

from thinkledger.analysis.cost import MeasuredCosts, ScenarioCosts, measured_costs, scenario_costs
from thinkledger.api.arguments import Amount, Count, File, Name, RunName, checked
from thinkledger.curation.pricing import PriceList, list_prices, refresh_prices, set_price
from thinkledger.evidence.workloads import TIERS, Scenario
from thinkledger.ledger.connection import open_ledger
from thinkledger.schema.errors import UsageError


@checked
def cost(
    *,
    tokens: Count | None = None,
    prompt_tokens: Count | None = None,
    samples: Count | None = None,
    problems: PositiveInt | None = None,
    measured: bool = False,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    as_of: date | None = None,
    db: File | None = None,
) -> ScenarioCosts | MeasuredCosts:
    """Dollars for the low, medium and high workloads, for one of your own, or for the measured runs."""
    workload = {"tokens": tokens, "prompt_tokens": prompt_tokens, "samples": samples, "problems": problems}
    given: dict[str, Any] = {name: value for name, value in workload.items() if value is not None}
    measured = measured or benchmark is not None or run is not None
    if measured and given:
        raise UsageError("Measured runs have their own tokens. Drop the flags that describe a scenario.")
    with open_ledger(db) as ledger:
        if measured:
            return measured_costs(ledger, model=model, benchmark=benchmark, run=run, as_of=as_of)
        scenarios = [Scenario("custom", **given)] if tokens else [replace(tier, **given) for tier in TIERS]
        return scenario_costs(ledger, scenarios=scenarios, model=model, as_of=as_of)


@checked
def prices(
    *,
    model: Name = None,
    input_price: Amount | None = None,
    output_price: Amount | None = None,
    cached_price: Amount | None = None,
    cache_write_price: Amount | None = None,
    long_prompt_tokens: Count | None = None,
    long_input_price: Amount | None = None,
    long_output_price: Amount | None = None,
    long_cached_price: Amount | None = None,
    gpu_hour_price: Amount | None = None,
    as_of: date | None = None,
    source: Name = None,
    refresh: bool = False,
    provider: Name = None,
    db: File | None = None,
) -> PriceList:
    """List dated prices, set one, or refresh them. Token prices are in dollars per million."""
    stated: dict[str, Any] = {
        "input_price": input_price,
        "output_price": output_price,
        "cached_price": cached_price,
        "cache_write_price": cache_write_price,
        "long_prompt_tokens": long_prompt_tokens,
        "long_input_price": long_input_price,
        "long_output_price": long_output_price,
        "long_cached_price": long_cached_price,
        "gpu_hour_price": gpu_hour_price,
        "as_of": as_of,
        "source": source,
    }
    by_hand = any(value is not None for value in stated.values())
    if by_hand and (refresh or model is None):
        raise UsageError("To set a price, name its model with --model, and leave out --refresh.")
    if provider is not None and not refresh:
        raise UsageError("--provider goes with --refresh.")
    with open_ledger(db, create=model is not None and (by_hand or refresh)) as ledger:
        if by_hand and model is not None:
            return set_price(ledger, model, **stated)
        if refresh:
            return refresh_prices(ledger, model=model, provider=provider)
        return list_prices(ledger, model=model)
