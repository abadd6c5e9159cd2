"""Listing prices, and adding dated ones by hand or from genai-prices. No stored price is overwritten."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from thinkledger.evidence.cost_warnings import price_warnings, stale_prices
from thinkledger.evidence.points import stated_points
from thinkledger.evidence.price_terms import routed_on
from thinkledger.evidence.rate_book import RateBook, latest_prices
from thinkledger.ledger.catalog_store import add_observations, observations
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.schema.catalog_records import Price
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.wording import some_names


@dataclass(frozen=True)
class PriceList:
    rows: Sequence[Price]
    added: int = 0
    warnings: Sequence[Notice] = ()


def list_prices(ledger: Ledger, *, model: str | None = None) -> PriceList:
    """The price in force for each model or, for one model, all that it has had, the latest last."""
    stored = observations(ledger, Price)
    rows = list(latest_prices(stored).values())
    if model is not None:
        name = Names(ledger).match("model", model, (price.model for price in stored))
        rows = sorted((price for price in stored if price.model == name), key=lambda price: price.as_of)
    return PriceList(rows, warnings=stale_prices(latest_prices(rows).values()))


def set_price(
    ledger: Ledger,
    model: str,
    *,
    input_price: float | None = None,
    output_price: float | None = None,
    cached_price: float | None = None,
    cache_write_price: float | None = None,
    long_prompt_tokens: int | None = None,
    long_input_price: float | None = None,
    long_output_price: float | None = None,
    long_cached_price: float | None = None,
    gpu_hour_price: float | None = None,
    as_of: date | None = None,
    source: str | None = None,
) -> PriceList:
    """Store a price. Token prices are in dollars per million, and the date defaults to today."""
    if not model.strip():
        raise ThinkledgerError("A price needs a model, and --model is empty.")
    has_long_rate = any(rate is not None for rate in (long_input_price, long_output_price, long_cached_price))
    has_other_rate = has_long_rate or any(
        rate is not None for rate in (input_price, cached_price, cache_write_price)
    )
    if (output_price is None) == (gpu_hour_price is None) or (has_other_rate and output_price is None):
        raise ThinkledgerError(
            "A price is for tokens or for time. Give --output-price, with --input-price if you know it,"
            " or else --gpu-hour-price."
        )
    if has_long_rate != (long_prompt_tokens is not None):
        raise ThinkledgerError(
            "A rate for long prompts needs both the length and the rate. Give --long-prompt-tokens with"
            " --long-input-price, --long-output-price or --long-cached-price."
        )
    if as_of and as_of > date.today():
        raise ThinkledgerError(f"--as-of {as_of} is in the future. Give the day on which you saw the price.")
    price = Price(
        model=_known_spelling(ledger, model),
        as_of=as_of or date.today(),
        source_id=source or "set by hand",
        usd_per_million_input_tokens=input_price,
        usd_per_million_output_tokens=output_price,
        usd_per_gpu_hour=gpu_hour_price,
        usd_per_million_cached_tokens=cached_price,
        usd_per_million_cache_write_tokens=cache_write_price,
        long_prompt_tokens=long_prompt_tokens,
        long_usd_per_million_input_tokens=long_input_price,
        long_usd_per_million_output_tokens=long_output_price,
        long_usd_per_million_cached_tokens=long_cached_price,
    )
    notices = []
    if price.model not in _models(ledger):
        message = f"The ledger has no points for {price.model!r} yet. If it should have, check the spelling."
        notices.append(Notice("no-match", message))
    return _store(ledger, [price], notices)


def refresh_prices(ledger: Ledger, *, model: str | None = None, provider: str | None = None) -> PriceList:
    """Store list prices from the installed genai-prices, for one model or for all that the ledger knows."""
    from thinkledger.evidence.provider_prices import ListedPrices

    listed = ListedPrices(provider)
    models = [_known_spelling(ledger, model)] if model else sorted(_models(ledger))
    points = stated_points(ledger)
    published = {point.model for point in points if not point.measured}
    # A published score belongs to the model that had the name then, and so does the price beside it.
    of_then = set() if model else published - {point.model for point in points if point.measured}
    prices = [price for name in models if (price := listed.find(name, before_routing=name in of_then))]
    if model and not prices:
        raise listed.not_found(model)
    notices = [Notice("stale-price", listed.dating)]
    if missing := len(models) - len(prices):
        message = f"{missing:,} of {len(models):,} models are not listed under their exact names."
        notices.append(Notice("left-out", f"{message} Try --provider, or set their prices by hand."))
    if retired := [price.model for price in prices if price.model in of_then and routed_on(price)]:
        message = (
            f"Other models now serve the names {some_names(retired)}. Their published scores keep the last"
            " price from before that; `prices --refresh --model NAME` takes what the name costs today."
        )
        notices.append(Notice("stale-price", message))
    stored, book = _store(ledger, prices, notices), RateBook(ledger)
    joined = (book.of(price.model) for price in prices if price.model in published)
    return replace(stored, warnings=[*stored.warnings, *price_warnings(joined, published=True)])


def _models(ledger: Ledger) -> set[str]:
    return {point.model for point in stated_points(ledger)} | set(RateBook(ledger).prices)


def _known_spelling(ledger: Ledger, typed: str) -> str:
    names = Names(ledger)
    try:
        return names.match("model", typed, _models(ledger))
    except ThinkledgerError:
        return names.resolve("model", typed.strip())


def _store(ledger: Ledger, prices: Sequence[Price], notices: list[Notice]) -> PriceList:
    with ledger.transaction():
        added = add_observations(ledger, Price, prices)
        in_force = RateBook(ledger).prices
        for price in prices:
            current = in_force[price.model]
            if current.as_of > price.as_of:
                message = f"{price.model} has a later price, from {current.as_of}, which stays in force."
                notices.append(Notice("stale-price", message))
            elif current != price.replace(notes=current.notes):
                # The ledger does not store an identical row twice, so going back to a price from earlier that
                # day needs a row that differs.
                again = f"{price.notes or ''} Set again as row {len(observations(ledger, Price)) + 1}."
                added += add_observations(ledger, Price, [price.replace(notes=again.strip())])
    return PriceList(prices, added, notices)
