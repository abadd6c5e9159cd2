"""A linear model of a request's seconds against its prompt tokens and output tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from thinkledger.schema.errors import ThinkledgerError

N_PARAMETERS = 3


@dataclass(frozen=True)
class Timing:
    """The mean tokens and seconds of requests that were sent together."""

    prompt_tokens: float
    output_tokens: float
    seconds: float


@dataclass(frozen=True)
class LatencyPlane:
    base_seconds: float
    seconds_per_prompt_token: float
    seconds_per_output_token: float
    residual_seconds: float
    """Standard deviation around the plane, corrected for its three parameters."""
    r2: float | None


def fit_latency(timings: Sequence[Timing]) -> LatencyPlane:
    """Fit the plane by least squares. Slopes are kept at 0 or above, so that noise cannot make a longer
    request look quicker.
    """
    design = np.array([(1, timing.prompt_tokens, timing.output_tokens) for timing in timings], float)
    if len(timings) <= N_PARAMETERS or np.linalg.matrix_rank(design) < N_PARAMETERS:
        raise ThinkledgerError(
            "The replies did not vary enough in length to tell the time of a prompt token from that of an"
            " output token. Pass smaller --output-tokens, which the model will fill."
        )
    seconds = np.array([timing.seconds for timing in timings])
    weights = lsq_linear(design, seconds, bounds=([-np.inf, 0, 0], np.inf), method="bvls").x
    unexplained = float(np.sum((seconds - design @ weights) ** 2))
    spread = float(np.sum((seconds - seconds.mean()) ** 2))
    base, per_prompt_token, per_output_token = map(float, weights)
    return LatencyPlane(
        base,
        per_prompt_token,
        per_output_token,
        residual_seconds=(unexplained / (len(timings) - N_PARAMETERS)) ** 0.5,
        r2=1 - unexplained / spread if spread else None,
    )
