"""The exact least-squares knee (Hudson, 1966).

With the points split in two, the best knee is where the two sides' own lines meet, if that is between
the two points at the split, and at one of them otherwise. Running sums give every split at once.
"""

import numpy as np

from thinkledger.fitting.curves.separable import SeriesBatch, Solution
from thinkledger.schema.arrays import Floats


def solve_knee(batch: SeriesBatch) -> Solution:
    span = batch.x[:, -1:] - 1
    u = (batch.x - 1) / span
    # A knee before the second x, or after the last but one, fits no better than a knee at that x.
    first = np.where(u > 0, u, 1).min(axis=1, keepdims=True)
    last = np.where(u < 1, u, 0).max(axis=1, keepdims=True)
    knee = _best_knee(batch, u, first, last)
    before, after = np.minimum(u - knee, 0), np.maximum(u - knee, 0)
    columns = np.stack([np.ones_like(before), before, after], axis=2)
    # Short segments are stretched to unit length, which keeps the solution accurate.
    lengths = np.stack([np.ones_like(knee), knee, 1 - knee], axis=2)
    root = np.sqrt(batch.weights)[..., None]
    design = columns / lengths * root
    rises = np.linalg.solve(design.mT @ design, design.mT @ (batch.centred[..., None] * root))
    # A plateau's slope must be 0: rounding noise there would pass for a return, and be given a price.
    solved = np.where(np.abs(rises) < 1e-10 * np.abs(rises).max(axis=1, keepdims=True), 0, rises) / lengths.mT
    left = batch.mean((batch.centred - (columns @ solved)[..., 0]) ** 2)
    level, beta1, beta2 = solved[:, 0, 0], solved[:, 1, 0] / span[:, 0], solved[:, 2, 0] / span[:, 0]
    at = (1 + knee * span)[:, 0]
    is_line = np.abs(beta1 - beta2) <= 1e-7 * np.abs(beta1)
    at_edge = ((knee <= first * (1 + 1e-9)) | (knee >= last * (1 - 1e-9)))[:, 0]
    limit = np.where(is_line, "line", np.where(at_edge, "edge", ""))
    return Solution((batch.y_mean + level - beta1 * at, beta1, beta2, at), left, limit)


def _best_knee(batch: SeriesBatch, u: Floats, first: Floats, last: Floats) -> Floats:
    """(series, 1): the knee that fits best, on the 0 to 1 scale of `u`.

    A knee at t adds the column t·a − b to a straight-line fit. Before the split a is 1 and b is u, and after
    it both are 0.
    """
    centre = batch.mean(u)[:, None]
    spread = batch.mean((u - centre) ** 2)[:, None]
    residual = batch.centred - batch.regress(u[:, None])[1] * (u - centre)

    def running(values: Floats | float) -> Floats:
        return np.cumsum(batch.weights * values, axis=1)[:, :-1]

    a, b, a_line, b_line = running(1), running(u), running(u - centre), running(u * (u - centre))
    # Products of the two columns, less what the line explains of them.
    aa = a - a * a - a_line**2 / spread
    ab = b - a * b - a_line * b_line / spread
    bb = running(u**2) - b * b - b_line**2 / spread
    ra, rb = running(residual), running(residual * u)
    low, high = u[:, :-1], u[:, 1:]
    with np.errstate(all="ignore"):
        meeting = (ab * rb - bb * ra) / (aa * rb - ab * ra)
        between = (meeting > low) & (meeting < high) & (high <= last)
        knees = np.stack([np.broadcast_to(low, meeting.shape), np.where(between, meeting, low)], axis=1)
        gain = (knees * ra[:, None] - rb[:, None]) ** 2
        gain /= knees**2 * aa[:, None] - 2 * knees * ab[:, None] + bb[:, None]
    gain = np.where(((low >= first) & (low <= last))[:, None], np.nan_to_num(gain, posinf=0), -np.inf)
    best = gain.reshape(len(gain), -1).argmax(axis=1)
    return np.take_along_axis(knees.reshape(len(knees), -1), best[:, None], axis=1)
