"""The axes, legends, markers and tooltips that the charts share."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import altair as alt

from thinkledger.reports.charts.theme import MARKERS, MEASURED_MARKER, MUTED, ROOM, text_pixels
from thinkledger.reports.figures.glossary import GRADE_WORDS
from thinkledger.reports.figures.shapes import Axis, Mark, Origin

Row = dict[str, Any]

_NUMBER_LABEL = (
    "abs(datum.value) >= 1e6 ? replace(format(datum.value, '.3~s'), 'G', 'B') : format(datum.value, ',.4~r')"
)
_ROW_NAME_SHARE = 0.48
_LEAST_SCORE_RANGE = 8
"""The least range of a score axis, in points. On a narrower axis, noise would look like a trend."""
_TOOLTIP = {
    "label": "Series",
    "note": "Details",
    "source": "Source",
    "location": "Location",
    "grade": "Grade",
}


def layer(name: str) -> alt.Chart:
    """A chart of the rows that `assemble` is given under this name."""
    return alt.Chart(alt.NamedData(name))


def assemble(layers: Sequence[alt.Chart], height: float, **datasets: list[Row]) -> alt.LayerChart:
    """Combine the layers and their rows into a chart. Layers without rows are left out, or each would add an
    empty legend.
    """
    chart = alt.LayerChart(height=height)
    # Set afterwards: the constructor would copy every layer twice.
    chart.layer = [one for one in layers if datasets[one.data.name]]
    chart.datasets = {name: [_compact(row) for row in rows] for name, rows in datasets.items() if rows}
    return chart


def _compact(row: Row) -> Row:
    """The row without its Nones, and with floats cut to six digits. No chart shows more, and it halves the
    size.
    """
    known = {key: value for key, value in row.items() if value is not None}
    return {key: float(f"{value:.6g}") if isinstance(value, float) else value for key, value in known.items()}


def mark_row(mark: Mark, label: str, colour: str) -> Row:
    interval = "" if mark.low is None or mark.high is None else f" ({mark.low:.3g} to {mark.high:.3g})"
    row = {"x": mark.x, "y": mark.y, "low": mark.low, "high": mark.high, "colour": colour, "label": label}
    return row | {"value": f"{mark.y:.4g}{interval}", "note": mark.note or "—"} | origin_row(mark.origin)


def origin_row(origin: Origin | None) -> Row:
    if origin is None:
        return {"source": "—", "location": "—", "grade": "—"}
    marker = "disputed" if origin.disputed else MEASURED_MARKER if origin.measured else origin.grade
    grade = f"{origin.grade}, measured" if origin.measured else f"{origin.grade}, {GRADE_WORDS[origin.grade]}"
    if origin.disputed:
        grade += f", disputed: {origin.disputed}"
    return {"source": origin.source, "location": origin.location, "grade": grade, "marker": marker}


def tooltip(**titles: str) -> list[alt.Tooltip]:
    """A tooltip with the row's label, then the fields in `titles`, and then its details and origin."""
    fields = {"label": "", **titles} | _TOOLTIP
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in fields.items()]


def markers(name: str, rows: Sequence[Row]) -> alt.Chart:
    """The layer of markers. Shape gives the grade; a measured point is filled and a published one hollow."""
    kinds = [kind for kind in MARKERS if any(row["marker"] == kind for row in rows)]
    words = {grade: f"{grade}, {meaning}" for grade, meaning in GRADE_WORDS.items()}
    legend = alt.Legend(
        title=None,
        symbolSize=55,
        symbolStrokeWidth=1.4,
        symbolStrokeColor=MUTED,
        symbolFillColor=alt.ExprRef(f"datum.value == '{MEASURED_MARKER}' ? '{MUTED}' : 'white'"),
        labelExpr=f"({json.dumps(words)})[datum.value] || datum.value",
        columns=alt.ExprRef(f"{ROOM} < 500 ? 2 : 3"),
    )
    for row in rows:
        row["fill"] = row["colour"] if row["marker"] == MEASURED_MARKER else "white"
        row.setdefault("size", 48)
    chart: alt.Chart = (
        layer(name)
        .mark_point(opacity=1, strokeWidth=1.5)
        .encode(
            shape=alt.Shape(
                "marker:N",
                scale=lookup({kind: MARKERS[kind] for kind in kinds}),
                legend=None if kinds == [MEASURED_MARKER] else legend,
            ),
            stroke=alt.Stroke("colour:N", scale=None),
            fill=alt.Fill("fill:N", scale=None),
            size=alt.Size("size:Q", scale=None),
        )
    )
    return chart


def lookup(values: Mapping[Any, Any]) -> alt.Scale:
    return alt.Scale(domain=list(values), range=list(values.values()))


def wrapping_legend(labels: Iterable[str], **settings: Any) -> alt.Legend:
    """A legend with as many columns as the longest label allows. A label may have several lines."""
    longest = max((text_pixels(part) for label in labels for part in label.split("\n")), default=1)
    return alt.Legend(
        title=None,
        columns=alt.ExprRef(f"max(1, floor(({ROOM} - 40) / {longest + 38:.0f}))"),
        labelLimit=alt.ExprRef(f"{ROOM} - 80"),
        labelExpr="split(datum.label, '\\n')",
        gridAlign="each",
        **settings,
    )


def position(axis: Axis, values: Iterable[Any], *, budgets: Sequence[Any] = ()) -> dict[str, Any]:
    """The arguments of `alt.X` or `alt.Y`, for an axis that must hold `values`.

    `budgets` are those of the values that were observed, and make the best ticks. The scale and the axis are
    plain dicts, because Altair copies them for every layer, and its own classes are slow to copy.
    """
    if axis.scale == "labels":
        scale = {"type": "point", "domain": list(axis.labels), "padding": 0.4}
        return {"type": "ordinal", "scale": scale, "axis": label_axis(axis)}
    numbers = [float(value) for value in values if value is not None]
    if axis.with_zero:
        numbers.append(0.0)
    low, high = min(numbers), max(numbers)
    guide: dict[str, Any] = {"title": axis.title, "labelExpr": _NUMBER_LABEL, "labelOverlap": "greedy"}
    if not 1e-4 < (max(high, -low) or 1) < 1e11:
        guide["labelExpr"] = "format(datum.value, '.2~e')"
    if axis.percent:
        guide |= {"title": axis.title.removesuffix(" (%)"), "labelExpr": f"({guide['labelExpr']}) + '%'"}
    if axis.dollars:
        in_cents = "datum.value >= 0.1 && datum.value < 100 && datum.value % 1"
        guide["labelExpr"] = f"'$' + ({in_cents} ? format(datum.value, '.2f') : {guide['labelExpr']})"
    if axis.scale == "log":
        margin = max((high / low) ** 0.04, 1.05 if high > low else 2)
        low, high = low / margin, high * margin
        scale = {"type": "log", "domain": [low, high], "nice": False}
        observed = [float(budget) for budget in budgets] if len(set(budgets)) > 2 else numbers
        guide["values"] = _own_ticks(observed) or _log_ticks(low, high)
    else:
        margin = (high - low) * 0.04 or abs(high) * 0.1 or 1
        if axis.percent:
            margin = max(margin, (_LEAST_SCORE_RANGE - (high - low)) / 2)
        floor, ceiling = (0, 100) if axis.percent else (0 if low >= 0 else low - margin, high + margin)
        domain = [max(low - margin, floor), min(high + margin, ceiling)]
        scale = {"type": "linear", "domain": domain, "nice": False, "zero": False}
        guide["tickCount"] = 5
    return {"type": "quantitative", "scale": scale, "axis": guide | {"labelFlush": False}}


def label_axis(axis: Axis, rows: Sequence[str] = ()) -> alt.Axis:
    """An axis of labels, which turn upright if they would overlap, so that none is left out.

    `rows` are the names on the chart's left, which take up some of its width.
    """
    longest, beside = (max(map(text_pixels, labels), default=0) for labels in (axis.labels, rows))
    # Not from `width`, which Vega knows only after it has made room for the labels.
    each = f"({ROOM} - 48 - min({beside:.0f}, {ROOM} * {_ROW_NAME_SHARE})) / {len(axis.labels) or 1}"
    crowded = f"{each} < {min(longest, 110) + 2:.0f}"
    return alt.Axis(
        title=axis.title or None,
        labelAngle=alt.ExprRef(f"{crowded} ? 270 : 0"),
        labelAlign=alt.ExprRef(f"{crowded} ? 'right' : 'center'"),
        labelBaseline=alt.ExprRef(f"{crowded} ? 'middle' : 'top'"),
        labelFontSize=alt.ExprRef(f"clamp({each} - 1.5, 7, 11.5)"),
        labelOverlap=False,
        labelLimit=110,
        grid=False,
    )


def row_axis(axis: Axis) -> alt.Axis:
    """Names down the left side, which never take more than their share of a narrow chart."""
    return alt.Axis(
        title=axis.title or None, labelLimit=alt.ExprRef(f"{ROOM} * {_ROW_NAME_SHARE}"), maxExtent=400
    )


def _own_ticks(numbers: Sequence[float]) -> list[float]:
    """The numbers themselves as ticks if they are small, whole and well apart, or else an empty list."""
    ticks = sorted(set(numbers))
    least_step = (ticks[-1] / ticks[0]) ** 0.11
    apart = all(later >= earlier * least_step for earlier, later in pairwise(ticks))
    return ticks if apart and all(tick.is_integer() and tick < 1e4 for tick in ticks) else []


def _log_ticks(low: float, high: float) -> list[float]:
    """Round numbers, few enough to be told apart on a phone."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7), (1, 1.2, 1.5, 2, 3, 4, 5, 6, 8)):
        ticks = [
            tick for power in powers for step in steps if low <= (tick := float(f"{step}e{power}")) <= high
        ]
        # Tokens and samples are whole numbers, so fractional ticks are dropped.
        ticks = [tick for tick in ticks if tick.is_integer() or low < 0.5]
        if len(ticks) >= 4:
            return ticks
    return sorted({float(f"{low * (high / low) ** share:.2g}") for share in (0.08, 0.36, 0.64, 0.92)})
