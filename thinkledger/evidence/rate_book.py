"""Finding the price, speed and size that a ledger holds for a model or a run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TypeVar

from thinkledger.evidence.cost_warnings import host_warnings
from thinkledger.evidence.model_sizes import model_from_name
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.price_terms import routed_on
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.ledger.attempt_columns import has_unswept_calls
from thinkledger.ledger.catalog_store import descriptions, observations
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import every_run
from thinkledger.schema.catalog_records import LatencyProfile, Model, Price
from thinkledger.schema.grouping import grouped
from thinkledger.schema.run_records import Run
from thinkledger.schema.spellings import name_key

T = TypeVar("T")


class RateBook:
    """The latest price and latency profile, and the size, of every model in a ledger."""

    def __init__(self, ledger: Ledger, as_of: date | None = None, as_billed: bool = False) -> None:
        self._as_of, self._as_billed = as_of, as_billed
        stored = observations(ledger, Price)
        stored = [price for price in stored if as_of is None or price.as_of <= as_of]
        self.prices = latest_prices(stored)
        self._histories = grouped(sorted(stored, key=lambda price: price.as_of), lambda price: price.model)
        self.profiles = sorted(observations(ledger, LatencyProfile), key=lambda profile: profile.measured_at)
        self._latest_profiles = {profile.model: profile for profile in self.profiles}
        self._models = descriptions(ledger, Model)
        self._ledger = ledger

    def of(self, model: str, run_id: int | None = None) -> Rates:
        price, profile = _entry(self.prices, model), _entry(self._latest_profiles, model)
        earlier = self._histories[price.model][:-1] if price else []
        rates = Rates(self.describe(model), price, profile, earlier_prices=earlier, as_billed=self._as_billed)
        runs = [] if run_id is None else every_run(self._ledger, id=run_id)
        if not runs:
            return rates
        (run,) = runs
        base_url = run.environment.get("opened", {}).get("base_url")
        if "control" in run.settings and self._as_of is None:
            rates = with_list_price(rates, base_url, is_new_request=False)
        is_app = "app" in run.settings.get("engine", ())
        if is_app and has_unswept_calls(self._ledger, run.id):
            # Its tokens are those of several models, so only the dollars of its calls can price it.
            rates = replace(rates, price=None, has_several_models=True)
        return replace(
            rates,
            swept_seconds_per_token=run.seconds / run.decoded_tokens if run.decoded_tokens else None,
            seen_concurrency=run.environment.get("concurrency", ()),
            timed_requests="control" in run.settings and "concurrency" in run.environment,
            is_app=is_app,
            base_url=base_url,
            swept_on=date.fromisoformat(run.created_at[:10]),
            attempts=self._with_own_rates(run, rates.price),
            load_attempts=partial(load_outcomes, self._ledger, run.id) if run.origin == "import" else None,
        )

    def at_service(self, model: str, base_url: str | None) -> Rates:
        """The model's rates for new requests to the chat service at `base_url`."""
        return with_list_price(self.of(model), base_url, is_new_request=True)

    def _with_own_rates(self, run: Run, price: Price | None) -> RunAttempts | None:
        attempts = load_outcomes(self._ledger, run.id)
        if {"usd", "tier", "cache_write_tokens"} & set(attempts.rows.dtype.names or ()):
            return attempts
        if not (price and price.long_prompt_tokens):
            return None
        return attempts if (attempts.rows["prompt_tokens"] > price.long_prompt_tokens).any() else None

    def describe(self, model: str) -> Model:
        """The catalogue's entry, with the size and family that the name states where it has none."""
        stored = _entry(self._models, model)
        if stored is None:
            return model_from_name(model)
        return model_from_name(model).replace(**stored.model_dump(exclude_none=True) | {"name": model})


def with_list_price(rates: Rates, base_url: str | None, is_new_request: bool) -> Rates:
    """`rates` with the stored price if that is complete and suits the host. Otherwise it gets the list price
    of the model's host or, failing that, of its maker.
    """
    rates, own = replace(rates, base_url=base_url), rates.price
    is_whole = own is not None and (rates.by_the_hour or own.usd_per_million_input_tokens is not None)
    if own and is_new_request and routed_on(own):
        is_whole = False  # It is the last price of a model whose name now serves another.
    if is_whole and not host_warnings(rates):
        return rates
    from thinkledger.evidence.provider_prices import ListedPrices, host_at

    host = host_at(base_url or "")
    listed = ListedPrices(host).find(rates.model.name) if host else None
    if not (listed or is_whole):
        listed = ListedPrices().find(rates.model.name)
    return replace(rates, price=listed or own)


def latest_prices(prices: Iterable[Price]) -> dict[str, Price]:
    """Each model's latest price, by model name. Of two prices with one date, the one stored later wins."""
    return {price.model: price for price in sorted(prices, key=lambda price: price.as_of)}


def _entry(by_model: Mapping[str, T], model: str) -> T | None:
    """Look up a model, with or without its publisher: `Qwen/Qwen3-4B` and `Qwen3-4B` share an entry.

    The same name under two publishers does not.
    """
    if model in by_model:
        return by_model[model]
    short = name_key(model.rpartition("/")[2])
    matches = [
        name
        for name in by_model
        if ("/" in name) != ("/" in model) and name_key(name.rpartition("/")[2]) == short
    ]
    return by_model[matches[0]] if len(matches) == 1 else None
