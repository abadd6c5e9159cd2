"""What a model's requests cost. One is sent only if `--max-usd` covers all in flight at their caps."""

from dataclasses import replace
from threading import RLock

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import (
    ChatCompletion,
    ChatRequest,
    EngineSpec,
    TokenCompletion,
    TokenRequest,
)
from thinkledger.engines.keys import base_url_of
from thinkledger.engines.opening import engine_kind
from thinkledger.engines.remote.request_fields import output_cap
from thinkledger.evidence.cost_warnings import host_warnings, stale_prices
from thinkledger.evidence.price_terms import is_listed
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import SECONDS_PER_HOUR, Rates
from thinkledger.ledger.connection import Ledger
from thinkledger.runs.methods.chat_method import most_prompt_tokens
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.spending_limit import SpendingLimit
from thinkledger.schema.vocabulary import MEASURING_TIERS

Request = TokenRequest | ChatRequest


def rates_for(ledger: Ledger, spec: EngineSpec) -> Rates:
    """The model's rates: the user's price or else, for a chat service, its list price."""
    book, base_url = RateBook(ledger), base_url_of(spec)
    if ENGINES[engine_kind(spec)].takes_tokens:
        return replace(book.of(spec.model), base_url=base_url)
    return book.at_service(spec.model, base_url)


def rate_notices(rates: Rates) -> list[Notice]:
    if (price := rates.price) is None:
        return []
    notices = [*stale_prices([price]), *host_warnings(rates)]
    if price.usd_per_million_output_tokens is not None and price.usd_per_million_input_tokens is None:
        message = f"{price.model} has no input price, so its prompts are left out of the cost."
        notices.append(Notice("unknown-cost", message))
    if is_listed(price):
        message = f"{price.model} is priced as in {price.source_id}; `thinkledger prices` sets your own."
        notices.append(Notice("list-price", message))
    return notices


def check_limit_can_hold(rates: Rates, spec: EngineSpec) -> None:
    price = rates.price
    by_token = price and None not in (price.usd_per_million_input_tokens, price.usd_per_million_output_tokens)
    if not (by_token or rates.by_the_hour):
        raise ThinkledgerError(
            f"--max-usd needs the price of {spec.model}. Set it with `thinkledger prices --model"
            f" '{spec.model}' --input-price USD --output-price USD`."
        )


class Meter:
    """Counts one model's spending against a shared limit. Any thread may use it.

    `tier` is the service tier that the requests ask for. A device that is paid by the hour is charged through
    `count_seconds`, and its requests are free.
    """

    def __init__(self, rates: Rates, limit: SpendingLimit, tier: str | None = None) -> None:
        self.spent_usd = 0.0
        self.is_priced = True
        """False once a reply has come that neither had a price nor said what it cost."""
        self.lost_tries = 0
        self.lost_usd = 0.0
        """The part of `spent_usd` that failed tries may have cost."""
        self.tokens_allowed = 0
        """The sum of `max_tokens` over the settled requests of a token engine."""
        self._rates = rates
        self._limit = limit
        self._tier = None if tier in MEASURING_TIERS else tier
        """The tier assumed if a reply names none. A service may ignore a request for a cheaper tier."""
        self._lock = RLock()
        self._reserved: dict[int, float] = {}
        """The dollars reserved for each request in flight, by its `id`."""
        self._overrun_usd: float | None = None
        """The most dollars by which a reply has cost more than its cap allowed. None before any reply."""
        self._markup = 1.0
        """The most that the service has charged, as a multiple of what its price gives."""

    def reserve(self, request: Request) -> bool:
        """Reserve the request's highest possible cost, and return whether it may be sent now.

        If not, it may be allowed once those in flight are settled.
        """
        if self._limit.max_usd is None:
            return True
        if self._rates.by_the_hour:
            return self._limit.spent_usd < self._limit.max_usd
        with self._lock:
            # The first request goes alone, to show whether the service keeps to its caps.
            if self._overrun_usd is None and self._reserved:
                return False
            usd = self._usd_to_reserve(request)
            room_for_a_retry = usd if self._reserved else 0
            if not self._limit.reserve(usd + room_for_a_retry):
                return False
            self._limit.settle(room_for_a_retry, 0)
            self._reserved[id(request)] = usd
            return True

    def settle(self, request: Request, completion: TokenCompletion | ChatCompletion | None) -> float:
        """Give back the request's reservation, and count and return what its reply cost."""
        with self._lock:
            if isinstance(request, TokenRequest):
                self.tokens_allowed += request.max_tokens
            usd = 0.0 if completion is None or self._rates.by_the_hour else self._cost(request, completion)
            self._spend(usd, self._reserved.pop(id(request), 0))
            return usd

    def lost_try(self, request: Request) -> bool:
        """Count a failed try at the most that it can have been billed. Returns whether another may follow."""
        if self._rates.by_the_hour:
            return True
        with self._lock:
            usd = self._usd_to_reserve(request)
            self._spend(usd, self._reserved.pop(id(request), 0))
            self.lost_tries += 1
            self.lost_usd += usd
            if not self._limit.reserve(usd):
                return False
            self._reserved[id(request)] = usd
            return True

    def most_usd(self, prompt_tokens: int, output_tokens: int) -> float:
        return self._rates.most_usd(prompt_tokens, output_tokens, self._tier)

    def count_seconds(self, device_seconds: float) -> bool:
        """Charge a device that is paid by the hour for these seconds, and return whether it may go on."""
        if not self._rates.by_the_hour:
            return True
        with self._lock:
            self._spend(self._rates.usd_for_hours(device_seconds / SECONDS_PER_HOUR) or 0)
        return self._limit.max_usd is None or self._limit.spent_usd < self._limit.max_usd

    def _spend(self, usd: float, reserved_usd: float = 0) -> None:
        if usd or reserved_usd:
            self._limit.settle(reserved_usd, usd)
            self.spent_usd += usd

    def _usd_to_reserve(self, request: Request) -> float:
        return self._markup * self.most_usd(*_most_tokens(request)) + (self._overrun_usd or 0)

    def _cost(self, request: Request, completion: TokenCompletion | ChatCompletion) -> float:
        prompt, output = most_prompt, most_output = _most_tokens(request)
        if isinstance(completion, TokenCompletion):
            output = len(completion.token_ids)
            usd = self._rates.request_usd(prompt, output, completion.cached_tokens)
        else:
            # A reply without counts is taken to have cost all that it could.
            prompt = prompt if completion.prompt_tokens is None else completion.prompt_tokens
            output = output if completion.output_tokens is None else completion.output_tokens
            usd = completion.usd
            if usd is None:
                cached, written = completion.cached_tokens, completion.cache_write_tokens
                usd = self._rates.request_usd(prompt, output, cached, written, completion.tier or self._tier)
        if usd is None:
            self.is_priced = False
            return 0.0
        # A refused prompt has no tokens, and shows nothing of how the service keeps to its caps.
        if self._limit.max_usd is not None and (prompt or output):
            if listed := self.most_usd(prompt, output):
                self._markup = max(self._markup, usd / listed)
            past_caps = listed - self.most_usd(min(prompt, most_prompt), min(output, most_output))
            self._overrun_usd = max(self._overrun_usd or 0, self._markup * past_caps)
        return usd


def _most_tokens(request: Request) -> tuple[int, int]:
    """Upper bounds on the request's prompt tokens and output tokens. An uncapped output counts as 0."""
    if isinstance(request, TokenRequest):
        return len(request.prompt_ids), request.max_tokens
    prompt = most_prompt_tokens(request.messages, request.tools, request.response_format)
    return prompt, output_cap(request) or 0
