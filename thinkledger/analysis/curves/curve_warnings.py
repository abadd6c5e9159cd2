"""The coded warnings about a curve's points, and about a form fitted to them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from thinkledger.fitting.curves.least_squares import Curve
from thinkledger.schema.arrays import Floats
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.wording import counted

_POOR_R2 = 0.8
_SMALLEST_MEASURED_DIP = 0.25
_CONDITIONS: dict[str, Callable[[Point], object]] = {
    "model": lambda point: point.model,
    "benchmark": lambda point: point.benchmark,
    "subset": lambda point: point.subset,
    "method": lambda point: point.method,
    "style": lambda point: point.style,
    "token basis": lambda point: point.token_basis,
}
_LIMITS = {
    "flat": "The scores do not change, so nothing determines this form's shape.",
    "line": "The best fit is a straight line, so the points show no bend for this form to measure.",
    "log": "There is no finite optimum: gamma tends to 0, which is the log form. A and B mean nothing.",
    "step": "The best fit is a step between two neighbouring points, so its steepness is not determined.",
    "edge": "One side of the knee holds a single budget, so a knee further out would fit as well.",
    "tail": "The points lie on one tail of the S, so its midpoint and its far end are not determined.",
}


def series_warnings(points: Sequence[Point]) -> Iterator[Notice]:
    def distinct(of: Callable[[Point], object]) -> list[str]:
        return [str(value) for value in dict.fromkeys(map(of, points)) if value]

    if reasons := distinct(lambda point: point.disputed):
        count = sum(bool(point.disputed) for point in points)
        yield Notice("disputed", f"Disputed: {count} of the {len(points)} points. {' '.join(reasons[:2])}")
    if len(rules := distinct(lambda point: point.selection)) > 1:
        message = f"The points mix selection rules ({', '.join(rules)}), so the change between them"
        yield Notice("mixed-conditions", f"{message} is not the effect of compute alone.")
    elif len(metrics := distinct(lambda point: point.metric.casefold())) > 1:
        yield Notice("mixed-conditions", f"The points mix metrics ({', '.join(metrics[:4])}).")
    if mixed := [name for name, of in _CONDITIONS.items() if len(distinct(of)) > 1]:
        yield Notice("mixed-conditions", f"The points differ in {' and '.join(mixed)} as well as in budget.")
    if points and not points[0].is_percent_level:
        message = f"The scores are of unit {points[0].unit} and kind {points[0].kind}, not percent right."
        yield Notice(
            "mixed-conditions", f"{message} Gains are in that unit, and elasticity depends on its zero."
        )
    if over := max((point.over_budget_percent or 0 for point in points), default=0):
        yield Notice("budget-not-enforced", f"Up to {over:.2g}% of a point's attempts ran past the budget.")
    yield from _shape_warnings(points)


def _shape_warnings(points: Sequence[Point]) -> Iterator[Notice]:
    if len(points) < 2:
        return
    by_budget: dict[str, list[float]] = {}
    for point in points:
        by_budget.setdefault(point.budget_text, []).append(point.score)
    if len(by_budget) < len(points):
        message = f"The {len(points)} points lie at {counted(len(by_budget), 'budget')}"
        yield Notice("mixed-conditions", f"{message}; a repeat adds weight there, and no shape.")
    if len({point.score for point in points}) == 1:
        yield Notice("non-monotonic", f"Every score is {points[0].score:g}, so R² is undefined.")
    scores = np.array([np.mean(at_one_budget) for at_one_budget in by_budget.values()])
    dips = np.maximum.accumulate(scores) - scores
    if dips.max() > (_SMALLEST_MEASURED_DIP if points[0].measured else 1e-9):
        where = list(by_budget)[int(dips.argmax())]
        yield Notice("non-monotonic", f"At {where} the score is {dips.max():.3g} below an earlier one.")


def fit_warnings(curve: Curve, df: int, budgets: Floats, is_percent: bool) -> Iterator[Notice]:
    """Warnings about one fit. `budgets` are where it is read: the points' own, and any that was asked for."""
    if df == 0:
        yield Notice(
            "too-few-points", "As many parameters as points: the fit can pass through them and tests nothing."
        )
    if curve.limit:
        yield Notice("degenerate", _LIMITS[curve.limit])
    if shape := _unexpected_shape(curve):
        yield Notice("degenerate", f"This is no curve of diminishing gains: {shape}.")
    if curve.r2 is not None and curve.r2 < _POOR_R2:
        yield Notice("poor-fit", f"The form explains only {max(curve.r2, 0):.0%} of the scores' variance.")
    if is_percent:
        scores = curve.score(budgets)
        asymptote = curve.params.get("A", 0) if curve.limit not in ("line", "log") else 0
        if scores.max() > 100 + 1e-6:
            yield Notice("degenerate", f"The curve reaches {scores.max():.4g}%, which no score can.")
        elif asymptote > 100 + 1e-6:
            yield Notice("degenerate", f"The asymptote A is {asymptote:.4g}%, which no score can reach.")
        if scores.min() < -1:
            yield Notice("degenerate", f"The curve goes down to {scores.min():.3g}%, which no score can.")


def _unexpected_shape(curve: Curve) -> str | None:
    params = curve.params
    if "knee" in params and curve.limit not in ("flat", "line"):
        if params["beta2"] > params["beta1"]:
            return "it is steeper after the knee than before"
        return "it falls after the knee" if params["beta2"] < -1e-6 * abs(params["beta1"]) else None
    rise = params["A"] - params["floor"] if "floor" in params else params.get("B", params.get("beta", 0))
    return "it falls as the budget grows" if rise < 0 else None
