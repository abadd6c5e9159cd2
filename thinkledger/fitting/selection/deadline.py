"""How long a query of k samples takes, and its chance of meeting a deadline."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from thinkledger.schema.arrays import Floats


@dataclass(frozen=True)
class QueryTiming:
    mean_seconds: float
    on_time_percent: float | None
    on_time: Callable[[float], float] | None = field(default=None, compare=False)
    """Takes a deadline in seconds, and returns the percentage of queries that meet it."""

    def least_deadline(self, percent: float) -> float | None:
        """The seconds within which this percentage of queries finish."""
        if self.on_time is None:
            return None
        early, late = 0.0, self.mean_seconds + 1e-6
        while self.on_time(late) < percent:
            early, late = late, 2 * late
        while late - early > 1e-5 * late + 1e-9:
            middle = (early + late) / 2
            early, late = (middle, late) if self.on_time(middle) < percent else (early, middle)
        # Observed times have few digits, and a deadline of exactly such a time is met. So prefer the rounded
        # value where it is enough.
        rounded = float(f"{late:.4g}")
        return rounded if early < rounded < late and self.on_time(rounded) >= percent else late


def query_timing(
    seconds: Floats, k: int, concurrency: int, residual_seconds: float, deadline_seconds: float | None
) -> QueryTiming:
    """The timing of a query of k samples, from the (problems, samples) seconds of single requests. Each row
    of `seconds` must be rising, and padded with NaN.

    Samples run in waves of up to `concurrency`, and a wave lasts as long as its slowest sample.
    """
    n_waves = math.ceil(k / concurrency)
    n_samples = (~np.isnan(seconds)).sum(axis=1, keepdims=True)
    none_slower = np.minimum(np.arange(seconds.shape[1] + 1) / n_samples, 1) ** math.ceil(k / n_waves)
    slowest, seconds = np.diff(none_slower, axis=1), np.nan_to_num(seconds)
    wave = (slowest * seconds).sum(axis=1)
    mean_seconds = n_waves * float(wave.mean())
    weights: Floats
    if n_waves == 1:
        centres, places = np.unique(seconds[slowest > 0], return_inverse=True)
        weights, spread = (
            np.bincount(places, slowest[slowest > 0]).astype(np.float64),
            np.array(residual_seconds),
        )
    else:
        # A sum of waves is taken to be normal.
        variance = (slowest * (seconds - wave[:, None]) ** 2).sum(axis=1) + residual_seconds**2
        centres, weights, spread = n_waves * wave, np.ones(len(wave)), np.sqrt(n_waves * variance)

    def on_time(deadline: float) -> float:
        return round(100 * float(weights @ _below(deadline - centres, spread)) / len(wave), 9)

    return QueryTiming(mean_seconds, None if deadline_seconds is None else on_time(deadline_seconds), on_time)


def _below(slack: Floats, spread: Floats | float) -> Floats:
    """The chance that normal noise stays within the slack; with no noise, whether there is any slack."""
    if not np.any(spread):
        return (slack >= -1e-9).astype(np.float64)
    # Imported here because every command loads this module, and few have a deadline.
    from scipy.special import ndtr

    chance: Floats = ndtr((slack + 1e-9) / np.maximum(spread, 1e-12))
    return chance
