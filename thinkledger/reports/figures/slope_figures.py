"""The slopes of scores against compute: marginal utility and elasticity."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal

from thinkledger.analysis.curves.returns import Step
from thinkledger.reports.figures.curve_panels import (
    curve_axis,
    curve_panels,
    is_labelled,
    merged_notices,
    place_of,
    provenance_of,
)
from thinkledger.reports.figures.fitted_series import FittedSeries
from thinkledger.reports.figures.marks import basis_of, labels_of, origin_of, points_of
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Companion, Figure, Line, Lines, Mark
from thinkledger.reports.figures.titles import sentences
from thinkledger.schema.amounts import slope_unit
from thinkledger.schema.point_records import Series

Slope = Literal["marginal_utility", "elasticity"]

_MOST_PEAK_RATIO = 1.25
"""A fit's peak slope may be at most this many times the steepest step's. A step is a mean over its range, so
it is lower.
"""
_LEFT_OUT = "A fit or its band is left out where it has a peak that the steps lack, or would dwarf them."


def marginal_utility_figures(scope: Scope) -> Iterator[Figure]:
    return _slope_figures(scope, "marginal_utility")


def elasticity_figures(scope: Scope) -> Iterator[Figure]:
    return _slope_figures(scope, "elasticity")


def _slope_figures(scope: Scope, slope: Slope) -> Iterator[Figure]:
    for name, _, panel in curve_panels(scope):
        sound = [one for one in panel if not any(point.disputed for point in one.points)]
        readings = [
            reading for one in sound if not is_labelled(scope, one) and (reading := scope.read(one)).shown
        ]
        if not readings:
            continue
        series = [Series(one.data.series.id, one.data.points) for one in readings]
        axis, factor, per = Axis("Elasticity"), 1.0, ""
        if slope == "marginal_utility":
            per, factor = slope_unit(readings[0].data.unit, max(one.data.x.max() for one in readings))
            axis = Axis(f"Points {per}")
        labels = labels_of(series)
        lines = [_slope_line(*parts, slope, factor) for parts in zip(readings, labels, strict=True)]
        if lines := [line for line in lines if line.marks]:
            held = _within_reach([_without_false_peak(line) for line in lines])
            plot = Lines(curve_axis(readings), replace(axis, with_zero=True), held, most_with_intervals=2)
            first, last = lines[0].marks[0].y, lines[0].marks[-1].y
            start = f"gains {first:z.2f} points {per}" if per else f"has an elasticity of {first:z.2f}"
            course = f"{start} at its first step and {last:z.2f} at its last"
            yield Figure(
                name,
                f"On {place_of(panel)}, {lines[0].label} {course}",
                panel[0].benchmark,
                basis_of(points_of(series), "derived"),
                plot,
                sentences(
                    _LEFT_OUT if list(held) != lines else "", plot.interval_words, provenance_of(panel)
                ),
                merged_notices([reading.warnings for reading in readings], labels),
            )


def _without_false_peak(line: Line) -> Line:
    """The line without its fit if the fit has a peak that the steps do not show at about that place and
    height.

    A form that bends sharply between two budgets has a peak in its slope where nothing was measured.
    """
    fitted, steps = line.curve.marks if line.curve else (), line.marks
    peak = max(fitted, key=lambda mark: mark.y, default=None)
    if peak is None or peak.y <= max(fitted[0].y, fitted[-1].y) + 1e-9:
        return line
    top = max(range(len(steps)), key=lambda index: steps[index].y)
    same_place = 0 < top < len(steps) - 1 and float(steps[top - 1].x) < float(peak.x) < float(
        steps[top + 1].x
    )
    return line if same_place and peak.y <= _MOST_PEAK_RATIO * steps[top].y else replace(line, curve=None)


def _within_reach(lines: Sequence[Line]) -> tuple[Line, ...]:
    """The lines without the parts of their fits and bands that lie far outside the range of the steps.

    A slope near a score of zero can be thousands of times the others, and would flatten them all.
    """
    steps = [0, *(mark.y for line in lines for mark in line.marks)]
    reach = max(steps) - min(steps)

    def near(*values: float | None) -> bool:
        return all(value is None or min(steps) - reach <= value <= max(steps) + reach for value in values)

    def held(curve: Companion) -> Companion:
        stretches = groupby(curve.marks, lambda mark: near(mark.low, mark.high))
        banded = max((list(marks) for fits, marks in stretches if fits), key=len, default=[])
        marks = (mark if mark in banded else Mark(mark.x, mark.y) for mark in curve.marks)
        return replace(curve, marks=tuple(mark for mark in marks if near(mark.y)))

    return tuple(replace(line, curve=line.curve and held(line.curve)) for line in lines)


def _slope_line(reading: FittedSeries, label: str, slope: Slope, factor: float) -> Line:
    def scaled(value: float | None) -> float | None:
        return None if value is None else value * factor

    origins = dict(zip(reading.data.x.tolist(), map(origin_of, reading.data.points), strict=True))
    steps = tuple(
        Mark(_middle(before, step), value, origin=origins[step.proxy_value], note=_step_words(before, step))
        for before, step in pairwise(reading.returns.rows)
        if (value := scaled(getattr(step, slope))) is not None
    )
    fitted = tuple(
        Mark(
            one.proxy_value,
            value,
            scaled(getattr(one, f"{slope}_low")),
            scaled(getattr(one, f"{slope}_high")),
        )
        for one in reading.banded
        if (value := scaled(getattr(one, slope))) is not None
    )
    return Line(label, reading.data.series.model, steps, "none", Companion(reading.label, fitted))


def _middle(before: Step, step: Step) -> float:
    return math.sqrt((before.proxy_value or 0) * (step.proxy_value or 0))


def _step_words(before: Step, step: Step) -> str:
    start, end = (
        one.budget if isinstance(one.budget, str) else f"{one.budget:,.8g}" for one in (before, step)
    )
    return f"{step.gain:+z.1f} points from {start} to {end}"
