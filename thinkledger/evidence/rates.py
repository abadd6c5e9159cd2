"""What a model's tokens cost in dollars, seconds and FLOPs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.evidence.price_terms import token_usd
from thinkledger.evidence.workloads import Workload
from thinkledger.fitting.selection.deadline import QueryTiming, query_timing
from thinkledger.schema.arrays import Floats, Ints
from thinkledger.schema.catalog_records import LatencyProfile, Model, Price
from thinkledger.schema.limits import COSTS, Axis
from thinkledger.schema.vocabulary import (
    MEASURING_TIERS,
    NATURAL,
    SERVICE_TIERS,
    STANDARD,
    USUAL_MULTIPLES,
    Budget,
)

SECONDS_PER_HOUR = 3600


@dataclass(frozen=True)
class Rates:
    """All that is known of one model's costs. Every figure is for one query, and None means unknown."""

    model: Model
    price: Price | None = None
    latency: LatencyProfile | None = None
    swept_seconds_per_token: float | None = None
    """The run's own device seconds per token, which price its GPU hours where there is no profile."""
    seen_concurrency: Sequence[int] = ()
    """The most requests in flight while a run's seconds were observed, for each way that it was run."""
    timed_requests: bool = False
    """Whether each attempt of the run was a request of its own, and was timed."""
    base_url: str | None = None
    """Where the run's model was served."""
    swept_on: date | None = None
    earlier_prices: Sequence[Price] = ()
    """The model's earlier prices, oldest first."""
    attempts: RunAttempts | None = field(default=None, compare=False, repr=False)
    """The run's attempts, if their mean tokens cannot price them: some have their own dollars, a long
    prompt, a cache write or a tier."""
    is_app: bool = False
    has_several_models: bool = False
    """The run is of an app that calls other models beside the swept one."""
    as_billed: bool = False
    """Price attempts on the tier that served them. If not, flex and batch are priced as the standard tier,
    on which they would be deployed."""
    load_attempts: Callable[[], RunAttempts] | None = field(default=None, compare=False, repr=False)
    _known_usd: dict[tuple[Budget, bool], float | None] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @property
    def active_parameters_billion(self) -> float | None:
        return self.model.active_parameters_billion or self.model.parameters_billion

    @cached_property
    def by_the_hour(self) -> bool:
        price = self.price
        return bool(
            price and price.usd_per_million_output_tokens is None and price.usd_per_gpu_hour is not None
        )

    @property
    def was_timed(self) -> bool:
        """Whether the run's own speed was observed, and so takes precedence over a profile's."""
        return bool(self.by_the_hour and self.timed_requests and self.swept_seconds_per_token)

    @cached_property
    def served_tier(self) -> str | None:
        """The service tier of most of the run's attempts, where their replies name one."""
        if not self.attempts or "tier" not in (self.attempts.rows.dtype.names or ()):
            return None
        return SERVICE_TIERS[int(np.bincount(self.attempts.rows["tier"].astype(int)).argmax())]

    @property
    def tier(self) -> str | None:
        """The service tier that the dollars are for."""
        return self.served_tier and self._priced_tier(self.served_tier)

    def usd(self, workload: Workload) -> float | None:
        or_cap = workload.output_tokens is not None
        if workload.budget and (each := self._usd_at(workload.budget, or_cap)) is not None:
            return workload.samples * each
        if workload.usd is not None or self.price is None or workload.output_tokens is None:
            return workload.usd
        if self.price.usd_per_million_output_tokens is None:
            hours = self.gpu_hours(workload)
            return None if hours is None else self.usd_for_hours(hours)
        totals = (workload.prompt_tokens, workload.output_tokens, workload.cached_tokens)
        per_request = token_usd(self.price, *(total / workload.requests for total in totals))
        return workload.requests * float(per_request) * self.tier_multiple(self.tier or STANDARD)

    def _usd_at(self, budget: Budget, or_cap: bool) -> float | None:
        """The mean dollars of an attempt at a budget, if the attempts are priced one by one.

        With `or_cap`, an attempt with neither dollars nor tokens is priced at its cap.
        """
        if self.attempts and (budget, or_cap) not in self._known_usd:
            outcomes = self.attempts.at(budget)
            if or_cap:
                outcomes = replace(outcomes, tokens=outcomes.tokens_or_cap)
            self._known_usd[budget, or_cap] = outcomes.mean(self.attempt_usd(outcomes))
        return self._known_usd.get((budget, or_cap))

    def request_usd(
        self,
        prompt_tokens: int,
        output_tokens: int,
        cached_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        tier: str | None = None,
    ) -> float | None:
        """What a service bills for one request on the tier that its reply names, if tokens have a price."""
        if not (price := self._token_price(has_cache_writes=bool(cache_write_tokens))):
            return None
        usd = token_usd(price, prompt_tokens, output_tokens, cached_tokens or 0, cache_write_tokens or 0)
        return float(usd) * self.tier_multiple((tier or STANDARD).lower())

    def most_usd(self, prompt_tokens: int, output_tokens: int, tier: str | None = None) -> float:
        """The most dollars that a request of this size can cost, even if its prompt is written to a cache."""
        plain = self.request_usd(prompt_tokens, output_tokens, tier=tier)
        written = self.request_usd(prompt_tokens, output_tokens, cache_write_tokens=prompt_tokens, tier=tier)
        return max(plain or 0.0, written or 0.0)

    def attempt_costs(self, outcomes: Outcomes, axis: Axis) -> Floats:
        """(problems, samples): each attempt's cost as recorded, else from its own lengths, else NaN.

        Dollars are for 1,000 such attempts, as an option's are.
        """
        if COSTS[axis].is_counted:
            counts: Floats = getattr(outcomes, axis)
            return counts
        read, written = outcomes.tokens_read, outcomes.filled("tokens")
        if axis == "flops":
            return (self._flops_per_token or np.nan) * (read + written)
        if axis == "seconds":
            profiled = _profiled_seconds(self.latency, read, written) if self.latency else np.nan
            return np.where(np.isnan(outcomes.seconds), profiled, outcomes.seconds)
        usd, usd_per_hour = self.attempt_usd(outcomes), self.usd_for_hours(1)
        if usd_per_hour is not None:
            usd = np.where(np.isnan(usd), usd_per_hour * self._request_gpu_hours(read, written), usd)
        return 1000 * usd

    def attempt_usd(self, outcomes: Outcomes) -> Floats:
        """(problems, samples): each attempt's dollars as observed, else by its tokens' price, else NaN."""
        usd = outcomes.usd
        if np.isnan(usd[outcomes.present]).any():
            usd = np.where(np.isnan(usd), self._unobserved_usd(outcomes), usd)
        tiers = _tiers(outcomes)
        if not tiers.any():
            return usd
        ratios = [
            self.tier_multiple(self._priced_tier(tier)) / self.tier_multiple(tier) for tier in SERVICE_TIERS
        ]
        on_priced_tier: Floats = usd * np.array(ratios)[tiers]
        return on_priced_tier

    def _usd_by_price(self, outcomes: Outcomes) -> Floats:
        """(problems, samples): each attempt's tokens at their price, on the tier that served it."""
        cached, written = np.nan_to_num(outcomes.cached_tokens), np.nan_to_num(outcomes.cache_write_tokens)
        if not (price := self._token_price(has_cache_writes=bool(written.any()))):
            return np.full(cached.shape, np.nan)
        # An agent's tokens are those of many requests, whose prompts do not add up to one long one.
        requests = np.fmax(outcomes.steps, 1)
        totals = (outcomes.tokens_read, outcomes.filled("tokens"), cached, written)
        usd: Floats = requests * token_usd(price, *(total / requests for total in totals))
        if (tiers := _tiers(outcomes)).any():
            usd *= np.array([self.tier_multiple(tier) for tier in SERVICE_TIERS])[tiers]
        return usd

    def _unobserved_usd(self, outcomes: Outcomes) -> Floats:
        """(problems, samples): by price, and for a replayed cut in line with its whole reply's dollars."""
        usd = self._usd_by_price(outcomes)
        if not (self.attempts and isinstance(outcomes.budget, int) and NATURAL in self.attempts.budgets):
            return usd
        ends = self.attempts.at(NATURAL)
        whole = self._usd_by_price(ends)
        with np.errstate(divide="ignore", invalid="ignore"):
            in_proportion: Floats = usd * np.nan_to_num(ends.usd / whole, nan=1, posinf=1)
        if not np.isnan(ends.prompt_tokens).all():
            return in_proportion
        # What the output's price does not explain may be the prompt's, which a cut does not save.
        return np.fmax(in_proportion, usd + ends.usd - whole)

    def _priced_tier(self, served_on: str) -> str:
        return STANDARD if served_on in MEASURING_TIERS and not self.as_billed else served_on

    def tier_multiple(self, tier: str) -> float:
        """What a service tier costs, as a multiple of the standard price."""
        if tier == STANDARD or tier not in USUAL_MULTIPLES:
            return 1.0
        return self._listed_multiples.get(tier, USUAL_MULTIPLES[tier])

    def _token_price(self, has_cache_writes: bool) -> Price | None:
        """The price of tokens, or None.

        If it lacks a rate for cache writes, the maker's surcharge is used.
        """
        price = self.price
        if price is None or price.usd_per_million_output_tokens is None:
            return None
        if not has_cache_writes or price.usd_per_million_cache_write_tokens is not None:
            return price
        multiple = self._listed_multiples.get("cache_write", 1)
        short, long = price.usd_per_million_input_tokens, price.long_usd_per_million_input_tokens
        return price.replace(
            usd_per_million_cache_write_tokens=short and short * multiple,
            long_usd_per_million_cache_write_tokens=long and long * multiple,
        )

    @cached_property
    def _listed_multiples(self) -> dict[str, float]:
        from thinkledger.evidence.provider_prices import ListedPrices

        return ListedPrices().multiples(self.model.name)

    def usd_for_hours(self, hours: float) -> float | None:
        return hours * (self.price.usd_per_gpu_hour or 0) if self.price and self.by_the_hour else None

    def gpu_hours(self, workload: Workload) -> float | None:
        """The GPU hours of one query, as its share of a device kept as busy as when it was timed."""
        if workload.output_tokens is None:
            return None
        lengths = (workload.prompt_tokens / workload.samples, workload.output_tokens / workload.samples)
        each = float(self._request_gpu_hours(*lengths))
        return None if np.isnan(each) else workload.samples * each

    def _request_gpu_hours(self, read: Floats | float, written: Floats | float) -> Floats | float:
        """The GPU hours of requests that read and write so many tokens. NaN if no speed is known."""
        if self.latency and not self.was_timed:
            return (
                _profiled_seconds(self.latency, read, written) / self.latency.concurrency / SECONDS_PER_HOUR
            )
        seconds_per_token = self.swept_seconds_per_token if self.by_the_hour else None
        return written * (seconds_per_token or np.nan) / SECONDS_PER_HOUR

    def seconds(self, workload: Workload) -> float | None:
        timing = self.timing(workload)
        return timing.mean_seconds if timing else None

    def timing(
        self, workload: Workload, deadline_seconds: float | None = None, attempts: Outcomes | None = None
    ) -> QueryTiming | None:
        """A query's latency: from each of the `attempts`' own time or length if given, else from the mean."""
        profile, each = self.latency, self._request_seconds(workload)
        if attempts is not None and attempts.mean(attempts.seconds) is not None:
            seen, together = (
                _rising(attempts, attempts.seconds),
                min(self.seen_concurrency, default=workload.samples),
            )
            return query_timing(seen, workload.samples, together, 0, deadline_seconds)
        if workload.seconds is not None:
            return QueryTiming(workload.seconds, None)
        if profile is None or each is None:
            return None
        seconds = np.array([[each]])
        if attempts is not None and attempts.mean(written := attempts.filled("tokens")) is not None:
            seconds = _rising(attempts, _profiled_seconds(profile, attempts.tokens_read, written))
        return query_timing(
            seconds, workload.samples, profile.concurrency, profile.residual_seconds, deadline_seconds
        )

    def flops(self, workload: Workload) -> float | None:
        if workload.flops or not self._flops_per_token or workload.output_tokens is None:
            return workload.flops
        return self._flops_per_token * (workload.prompt_tokens + workload.output_tokens)

    @property
    def _flops_per_token(self) -> float | None:
        """Two for each active parameter, whether the token is read or written. Attention is ignored."""
        size = self.active_parameters_billion
        return size and 2e9 * size

    def cost(self, workload: Workload, currency: Axis) -> float | None:
        return {"usd": self.usd, "seconds": self.seconds, "flops": self.flops}[currency](workload)

    def _request_seconds(self, workload: Workload) -> float | None:
        if self.latency is None or workload.output_tokens is None:
            return None
        lengths = (workload.prompt_tokens / workload.samples, workload.output_tokens / workload.samples)
        return float(_profiled_seconds(self.latency, *lengths))


def _tiers(attempts: Outcomes) -> Ints:
    """(problems, samples): indices into `SERVICE_TIERS`, where 0 is the standard tier."""
    return np.nan_to_num(attempts.tier).astype(np.int64)


def _rising(attempts: Outcomes, seconds: Floats) -> Floats:
    """(attempted problems, samples): the seconds, with each row sorted and padded with NaN."""
    return np.sort(np.where(attempts.present, seconds, np.nan)[attempts.n_samples > 0], axis=1)


def _profiled_seconds(profile: LatencyProfile, read: Floats | float, written: Floats | float) -> Floats:
    per_token = profile.seconds_per_prompt_token * read + profile.seconds_per_output_token * written
    return np.asarray(profile.base_seconds + per_token, dtype=np.float64).clip(0)
