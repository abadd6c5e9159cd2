"""The ranges of a logarithmic axis over which each line is the highest."""

from collections.abc import Sequence
from itertools import combinations, groupby, pairwise

import numpy as np

from thinkledger.reports.figures.shapes import Line, Span


def leading_spans(lines: Sequence[Line], *, unused_allowed: bool = False) -> tuple[Span, ...]:
    """The ranges of x over which one line, as drawn, is the highest. Where the highest are tied, none leads.

    Only the range that all lines cover counts. With `unused_allowed`, as under a deadline, a line counts from
    its first point on, and keeps its last score past its end.
    """
    logs = [np.log([float(mark.x) for mark in line.marks]) for line in lines]
    scores = [[mark.y for mark in line.marks] for line in lines]

    def heights(at: np.ndarray) -> np.ndarray:
        """(lines, len(at)); −1 before a line begins."""
        return np.array([np.interp(at, x, y, left=-1) for x, y in zip(logs, scores, strict=True)])

    knots = np.unique(np.concatenate(logs))
    if not unused_allowed:
        knots = knots[(knots >= max(x[0] for x in logs)) & (knots <= min(x[-1] for x in logs))]
    edges = [knots]
    for first, second in combinations(heights(knots), 2):
        gap = np.where((first < 0) | (second < 0), 0, first - second)
        (crossed,) = np.nonzero(gap[:-1] * gap[1:] < 0)
        edges.append(knots[crossed] + np.diff(knots)[crossed] * gap[crossed] / -np.diff(gap)[crossed])
    bounds = np.unique(np.concatenate(edges))
    leaders = []
    for column in heights((bounds[:-1] + bounds[1:]) / 2).T:
        highest = {
            line.subject for line, score in zip(lines, column, strict=True) if score >= column.max() - 1e-9
        }
        leaders.append(highest.pop() if len(highest) == 1 else None)
    spans = []
    for leader, run in groupby(zip(leaders, pairwise(np.exp(bounds)), strict=True), lambda piece: piece[0]):
        pieces = [piece for _, piece in run]
        if leader:
            spans.append(Span(float(pieces[0][0]), float(pieces[-1][1]), leader))
    return tuple(spans)
