"""A curve's budgets in another currency, with the assumptions that this takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thinkledger.analysis.curves.curve_data import CurveAxis
from thinkledger.evidence.cost_warnings import latency_extrapolation, price_warnings, stale_prices
from thinkledger.evidence.cost_words import PROMPTS_LEFT_OUT, cost_assumption, cost_remedy, observed_words
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.workloads import workload_of
from thinkledger.schema.arrays import Floats
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point


@dataclass(frozen=True)
class Converted:
    values: Floats | None
    """(points,): the cost of one query. None if it cannot be known, and `obstacle` then says why."""
    assumptions: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    obstacle: str = ""


def convert(
    points: Sequence[Point], rates: Rates, currency: CurveAxis, tokens_per_sample: float | None = None
) -> Converted:
    """Each point's cost in `currency`, at the tokens that a query uses, as in `frontier` and `cost`."""
    workloads = [workload_of(point, tokens_per_sample) for point in points]
    remedy = " Assume a length with --tokens-per-sample." if points[0].proxy == "C_samp" else ""
    unknown = f"The points do not say how many tokens a query takes.{remedy}"
    if currency == "steps":
        steps = [point.mean_steps for point in points]
        return _counts(steps, (), "The points do not say how many steps a query takes.")
    if currency == "tokens":
        bases = tuple(dict.fromkeys(workload.basis for workload in workloads))
        return _counts([workload.output_tokens for workload in workloads], bases, unknown)
    values = [rates.cost(workload, currency) for workload in workloads]
    rate = cost_assumption(rates, currency)
    if currency == "seconds" and any(values) and any(workload.samples > 1 for workload in workloads):
        return Converted(None, obstacle="Only a token curve of single samples can be shown in seconds.")
    if None in values:
        return Converted(None, obstacle=unknown if rate else cost_remedy(rates, currency))
    converted = np.array(values, dtype=np.float64)
    # The FLOPs that a measured point carries follow from the rate too.
    derived = currency == "flops" and points[0].measured
    if rate is None or not (derived or any(vars(workload)[currency] is None for workload in workloads)):
        observed = observed_words(rates, currency) if points[0].measured and currency != "flops" else None
        return Converted(converted, (observed,) if observed else ())
    assumptions = [rate, *dict.fromkeys(workload.basis for workload in workloads)]
    if any(point.mean_prompt_tokens is None for point in points):
        assumptions.append(PROMPTS_LEFT_OUT)
    notices = []
    if currency == "usd" and rates.price:
        notices = [*stale_prices([rates.price]), *price_warnings([rates], published=not points[0].measured)]
    longest, profile = max(workload.output_tokens or 0 for workload in workloads), rates.latency
    if currency == "seconds" and profile and longest > profile.max_output_tokens:
        notices.append(latency_extrapolation(profile))
    return Converted(converted, tuple(assumptions), tuple(notices))


def _counts(values: Sequence[float | None], assumptions: tuple[str, ...], obstacle: str) -> Converted:
    if None in values:
        return Converted(None, obstacle=obstacle)
    return Converted(np.array(values, dtype=np.float64), assumptions)
