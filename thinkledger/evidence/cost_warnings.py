"""Warnings about costs that are derived from a price or a latency profile, and were not observed."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from urllib.parse import urlsplit

import numpy as np

from thinkledger.evidence.outcomes import FEW_GAPS_PERCENT, RunAttempts
from thinkledger.evidence.price_terms import is_listed, routed_on
from thinkledger.evidence.rates import Rates
from thinkledger.schema.catalog_records import LatencyProfile, Price
from thinkledger.schema.notices import Notice
from thinkledger.schema.wording import some_names

STALE_AFTER_DAYS = 180


def price_warnings(priced: Iterable[Rates], *, published: bool) -> list[Notice]:
    """Warnings about the prices behind dollar figures that were computed and not observed."""
    by_source = {(rates.model.name, rates.base_url): rates for rates in priced}.values()
    later = list(dict.fromkeys(words for rates in by_source if (words := _later_price(rates, published))))
    notices = [warning for rates in by_source for warning in host_warnings(rates)]
    if later:
        message = (
            f"Scores are joined to prices from after they were measured: {some_names(later)}. A host can"
            " route a name to another model, so check that the price is that of the model that was scored."
        )
        notices.append(Notice("stale-price", message, axis="usd"))
    return notices


def host_warnings(rates: Rates) -> list[Notice]:
    """A warning if the list price is another host's, since hosts' prices can differ severalfold."""
    if not (rates.price and rates.base_url and is_listed(rates.price)):
        return []
    from thinkledger.evidence.provider_prices import host_at, listed_host

    if (listed := listed_host(rates.price)) == host_at(rates.base_url):
        return []
    message = (
        f"{rates.model.name} runs at {urlsplit(rates.base_url).netloc}, but is priced at the rate of"
        f" {listed}, which may be far from that host's. Set the right one: `thinkledger prices --model"
        f" '{rates.model.name}' --input-price USD --output-price USD`."
    )
    return [Notice("list-price", message)]


def _later_price(rates: Rates, published: bool) -> str | None:
    """Words that name the model and say how its price postdates its scores, or None if it does not.

    A list price is that of whichever model a name serves today. A published source does not say when it took
    its scores.
    """
    price, swept_on = rates.price, rates.swept_on
    if price is None or price.usd_per_million_output_tokens is None:
        return None
    if (routed := routed_on(price)) and price.as_of < routed:
        return None
    if routed and (published or (swept_on and swept_on < routed)):
        return f"{rates.model.name} (the price is that of the model which has served the name since {routed})"
    if published:
        old = next((one for one in rates.earlier_prices if not is_listed(one)), None)
        if old is None and is_listed(price):
            return f"{rates.model.name} (listed on {price.as_of})"
    elif is_listed(price) and swept_on and swept_on < price.as_of:
        old = next((one for one in reversed(rates.earlier_prices) if one.as_of <= swept_on), None)
    else:
        return None
    now, then = price.usd_per_million_output_tokens, old and old.usd_per_million_output_tokens
    if old is None or old.as_of == price.as_of or then in (None, now):
        return None
    change = f"${now:g} per million output tokens on {price.as_of}, but ${then:g} on {old.as_of}"
    return f"{rates.model.name} ({change})"


def stale_prices(prices: Iterable[Price], today: date | None = None) -> list[Notice]:
    old = [price for price in prices if ((today or date.today()) - price.as_of).days > STALE_AFTER_DAYS]
    if not old:
        return []
    named = some_names(list(dict.fromkeys(price.model for price in old)))
    return [
        Notice(
            "stale-price",
            f"The price of {named} is over {STALE_AFTER_DAYS} days old (the oldest is from"
            f" {min(price.as_of for price in old)}). `thinkledger prices --refresh` looks for newer ones.",
            axis="usd",
        )
    ]


def latency_extrapolation(profile: LatencyProfile) -> Notice:
    return Notice(
        "extrapolation",
        f"Speed was measured up to {profile.max_prompt_tokens:,} prompt and {profile.max_output_tokens:,}"
        " output tokens. These requests go past that, so their seconds are extrapolated and may be too low.",
        axis="seconds",
    )


def unpriced_input(priced: Sequence[Rates]) -> list[Notice]:
    names = [
        rates.model.name
        for rates in priced
        if rates.price and not rates.by_the_hour and rates.price.usd_per_million_input_tokens is None
    ]
    message = f"No input price is stored for {some_names(names)}, so prompts cost nothing here."
    return [Notice("unknown-cost", message)] if names else []


def unknown_prompts(runs: Mapping[str, Rates]) -> list[Notice]:
    """A warning for those of the runs, which have no prompt lengths, whose prompts have a price."""
    names = [name for name, rates in runs.items() if rates.price and rates.price.usd_per_million_input_tokens]
    if not names:
        return []
    message = (
        f"The attempts of {some_names(names)} have no prompt_tokens, so those without dollars of their own"
        " are priced by their output alone, and look too cheap. Ingest them again with that column."
    )
    return [Notice("unknown-cost", message, axis="usd")]


def blank_tokens(attempts: RunAttempts) -> list[Notice]:
    """A warning if some of a run's attempts have a token count, and others do not."""
    blank = int(np.isnan(attempts.rows["tokens"]).sum())
    if blank in (0, len(attempts.rows)):
        return []
    message = (
        f"The tokens of run {attempts.run.name} are blank for {blank:,} of {len(attempts.rows):,} attempts."
        f" Where at most {FEW_GAPS_PERCENT}% of a budget's are blank, the others' mean stands in. Elsewhere"
        " the cost is unknown, or a decision counts their whole budget, which may be far too much."
    )
    return [Notice("unknown-cost", message)]
