"""Dollars for an app's calls. Each is reserved before it is sent, so that --max-usd always holds."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from thinkledger.engines.remote.metering import Metered
from thinkledger.evidence.cost_words import cost_remedy
from thinkledger.evidence.rates import Rates
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.spending_limit import SpendingLimit, SpendingLimitError

LONGEST_REPLY_TOKENS = 128_000
"""The output tokens that are assumed as the worst case for a call without a cap."""
_POLL_SECONDS = 0.02


class Reservation(NamedTuple):
    model: str
    usd: float = 0
    added_cap: int | None = None
    """The cap in tokens to add to a call that has none, if the spending limit cannot cover the
    longest reply.
    """


class CallCosts:
    def __init__(self, rates_of: Callable[[str], Rates], limit: SpendingLimit) -> None:
        self._rates_of, self._limit = cache(rates_of), limit
        self._n_reserved = 0
        self._has_settled = False
        self._longest_reply_tokens = 1
        self._overrun_usd = 0.0
        """The most by which a call has cost more than was reserved, as when a service ignores a cap."""

    async def reserve(
        self, model: str, prompt_tokens: int, cap: int | None, n_replies: int, tier: str | None
    ) -> Reservation:
        """Wait until calls in flight have left room for this one, or raise `SpendingLimitError`."""
        limit, rates = self._limit, self._rates_of(model)
        if limit.max_usd is None:
            return Reservation(model)
        if not (rates.price and rates.price.usd_per_million_input_tokens is not None):
            raise ThinkledgerError(
                f"--max-usd needs a price for each model of the app. {cost_remedy(rates, 'usd')}"
            )

        def most_usd(output_tokens: int) -> float:
            return rates.most_usd(prompt_tokens, n_replies * output_tokens, tier) + self._overrun_usd

        while True:
            tokens = LONGEST_REPLY_TOKENS if cap is None else cap
            room_usd = (limit.max_usd - limit.spent_usd) * (1 - 1e-9)
            if cap is None and most_usd(tokens) > room_usd:
                tokens = bisect_right(range(tokens), room_usd, key=most_usd) - 1
                # Never cap below the longest reply so far:
                # that would probably cut this one off and waste the rest of the money.
                tokens = max(tokens, self._longest_reply_tokens)
            if (usd := most_usd(tokens)) > room_usd:
                raise SpendingLimitError("The app's next call could pass --max-usd.")
            # The first call goes alone, to show whether the service keeps to its caps.
            if (self._has_settled or not self._n_reserved) and limit.reserve(usd):
                self._n_reserved += 1
                added_cap = tokens if cap is None and tokens < LONGEST_REPLY_TOKENS else None
                return Reservation(model, usd, added_cap)
            await asyncio.sleep(_POLL_SECONDS)

    def settle(self, reservation: Reservation, used: Metered) -> float | None:
        """Record and return a call's dollars. If they are unknown, return None and count the whole
        reservation.
        """
        usd = used.usd
        if usd is None and used.prompt_tokens is not None and used.output_tokens is not None:
            usd = self._rates_of(reservation.model).request_usd(
                used.prompt_tokens, used.output_tokens, used.cached_tokens, used.cache_write_tokens, used.tier
            )
        self._limit.settle(reservation.usd, reservation.usd if usd is None else usd)
        self._has_settled = True
        self._longest_reply_tokens = max(self._longest_reply_tokens, used.output_tokens or 0)
        if usd is not None and usd > reservation.usd > 0:
            self._overrun_usd += usd - reservation.usd
        return usd

    def give_up(self, reservation: Reservation, may_be_billed: bool) -> None:
        self._n_reserved -= 1
        self._limit.settle(reservation.usd, reservation.usd if may_be_billed else 0)
