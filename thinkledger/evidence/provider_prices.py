"""List prices from the table that comes inside genai-prices. Nothing is fetched."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from genai_prices import data
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider, TieredPrices

from thinkledger.evidence.price_terms import ROUTED_NOTE
from thinkledger.schema.catalog_records import Price
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.vocabulary import SERVICE_TIERS

_LISTED_AT = re.compile(r"Listed as \S+ at (\S+)\.")
_ROUTED = re.compile(r"(\d{4}-\d\d-\d\d)[^;]{0,60}? rout(?:es|ed) `?(?P<name>[\w.-]+)")
"""How the table's comments say from which day a name is served by another model."""
_RELEASE_DATE = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|[01]\d[0-3]\d|latest)$")
_BEDROCK_ID = re.compile(r"([a-z-]+\.)?[a-z]+\.[a-z][\w.-]*(:\d+)?")
"""A maker and a model, perhaps after a region: us.anthropic.claude-sonnet-4-5-20250929-v1:0."""


class ListedPrices:
    def __init__(self, provider: str | None = None) -> None:
        """Without a `provider`, each model's price is looked up at the provider that makes it."""
        by_id = {one.id: one for one in data.providers}
        if provider is not None and provider not in by_id:
            raise unknown_name("provider", provider, by_id)
        self._provider = None if provider is None else by_id[provider]
        self._source = f"genai-prices {version('genai-prices')}"
        # The table states no date. It cannot be newer than the day on which it was installed.
        self._as_of = min(date.fromtimestamp(Path(data.__file__).stat().st_mtime), date.today())

    @property
    def dating(self) -> str:
        return (
            f"These prices come with {self._source} and are dated {self._as_of}, when it was installed; they"
            " may be older. For newer ones, run `pip install -U genai-prices` and refresh again."
        )

    def find(self, model: str, *, before_routing: bool = False) -> Price | None:
        """The model's list price, or None if it has none.

        If the name now serves another model, `before_routing` gives the original model's last price.
        """
        for provider, listed in self._listings(model):
            if price := self._price(model, provider, listed, before_routing):
                return price
        return None

    def multiples(self, model: str) -> dict[str, float]:
        """What each listed service tier costs as a multiple of the standard one, and what writing to the
        cache costs as a multiple of input, under the key `cache_write`.
        """
        now, found = datetime.now(UTC), {}
        for _, listed in islice(self._listings(model), 1):
            standard = listed.get_prices(now)
            if (writing := _base(standard.cache_write_mtok)) and (reading := _base(standard.input_mtok)):
                found["cache_write"] = writing / reading
            for tier in SERVICE_TIERS:
                output = _base(listed.get_prices(now, {"service_tier": tier, "processing": tier}).output_mtok)
                if output and (usual := _base(standard.output_mtok)) and output != usual:
                    found[tier] = output / usual
        return found

    def not_found(self, model: str) -> ThinkledgerError:
        names = [one.id for provider in self._providers(model) or data.providers for one in provider.models]
        remedy = "Name a host with --provider, or set the price with --output-price."
        return unknown_name(f"model in {self._source}", model, names, remedy)

    def _listings(self, model: str) -> Iterator[tuple[Provider, ModelInfo]]:
        for provider in self._providers(model):
            if listed := _listing(provider, model):
                yield provider, listed

    def _providers(self, model: str) -> list[Provider]:
        if self._provider:
            return [self._provider]
        if _BEDROCK_ID.fullmatch(model):
            return [one for one in data.providers if one.id == "aws"]
        if model.startswith("text-embedding-"):
            return [one for one in data.providers if one.id in ("openai", "google")]
        reference = model.rpartition("/")[2].casefold().replace(" ", "-")
        if makers := [
            one for one in data.providers if one.model_match and one.model_match.is_match(reference)
        ]:
            return makers
        # A maker's pattern can miss some of its own models, as Perplexity's misses `sonar`.
        listing = [one for one in data.providers if any(listed.id == model for listed in one.models)]
        return listing if len(listing) == 1 and listing[0].model_match else []

    def _price(self, model: str, provider: Provider, listed: ModelInfo, before_routing: bool) -> Price | None:
        routed_on = _routed_on(listed, self._as_of)
        day = routed_on - timedelta(days=1) if routed_on and before_routing else self._as_of
        by_hour = [listed.get_prices(datetime.combine(day, time(hour), UTC)) for hour in range(24)]
        dearest = max(by_hour, key=lambda prices: _base(prices.output_mtok) or 0)
        if dearest.output_mtok is None and "embed" not in listed.id:
            return None
        notes = [f"Listed as {listed.id} at {provider.id}."]
        if any(prices != dearest for prices in by_hour):
            notes.append("Some hours cost less.")
        if routed_on:
            notes.append(f"{ROUTED_NOTE} {routed_on}.")
        return Price(
            model=model,
            as_of=day,
            source_id=self._source,
            notes=" ".join(notes),
            **_rates(dearest),
        )


def _listing(provider: Provider, model: str) -> ModelInfo | None:
    """The provider's entry for a model, found by its exact id, else by an alias or a dated release, else by a
    name with the same words.

    The library's own match is not enough, because it would price a distilled R1 as R1.
    """
    if exact := next((one for one in provider.models if one.id.casefold() == model.casefold()), None):
        return exact
    name = model.rpartition("/")[2].casefold()
    matched = provider.find_model(name, all_providers=data.providers)
    if matched and (
        _BEDROCK_ID.fullmatch(name)
        or ClauseEquals(name) in getattr(matched.match, "or_", ())
        or _words(_RELEASE_DATE.sub("", name)) == _words(matched.id)
    ):
        return matched
    return next(
        (one for one in provider.models if _words(name) in map(_words, (one.id, one.name or ""))), None
    )


def host_at(base_url: str) -> str | None:
    """The id of the provider that serves this address, if the table knows it."""
    return next((one.id for one in data.providers if re.match(one.api_pattern, base_url.strip())), None)


def listed_host(price: Price) -> str | None:
    found = _LISTED_AT.match(price.notes or "")
    return found[1] if found else None


def _routed_on(listed: ModelInfo, today: date) -> date | None:
    mentions = _ROUTED.finditer(listed.price_comments or "")
    days = (date.fromisoformat(found[1]) for found in mentions if found["name"] == listed.id)
    return next((day for day in days if day <= today), None)


def _rates(listed: ModelPrice) -> dict[str, Any]:
    """The listed rates as fields of a `Price`.

    Where there are more than two tiers of prompt length, the costliest stands for all above the first, so
    that no cost is understated.
    """
    by_kind = {
        "input": listed.input_mtok,
        "output": listed.output_mtok,
        "cached": listed.cache_read_mtok,
        "cache_write": listed.cache_write_mtok,
    }
    tiers = {
        kind: rate.tiers for kind, rate in by_kind.items() if isinstance(rate, TieredPrices) and rate.tiers
    }
    return {
        **{f"usd_per_million_{kind}_tokens": _base(rate) for kind, rate in by_kind.items()},
        **{f"long_usd_per_million_{kind}_tokens": float(steps[-1].price) for kind, steps in tiers.items()},
        # An embedding model writes no tokens, and lists no price for them.
        "usd_per_million_output_tokens": _base(listed.output_mtok) or 0,
        "long_prompt_tokens": min((steps[0].start for steps in tiers.values()), default=None),
        "usd_per_1k_requests": _base(listed.requests_kcount),
    }


def _base(price: Decimal | TieredPrices | None) -> float | None:
    return None if price is None else float(price.base if isinstance(price, TieredPrices) else price)


def _words(name: str) -> tuple[tuple[str, ...], ...]:
    """A key to compare names by, equal for `Claude 3.7 Sonnet` and `claude-sonnet-3-7`.

    The order of the words is ignored, and the order of the numbers is kept.
    """
    parts = re.findall(r"[a-z\d]+", name.rpartition("/")[2].casefold())
    return tuple(sorted(filter(str.isalpha, parts))), tuple(part for part in parts if not part.isalpha())
