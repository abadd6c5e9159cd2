"""Scores along an axis: points with intervals, dashed fits, and shaded ranges."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import altair as alt

from thinkledger.reports.charts.encodings import (
    Row,
    assemble,
    layer,
    lookup,
    mark_row,
    markers,
    position,
    tooltip,
)
from thinkledger.reports.charts.labels import CALLOUT_ROW, Tag, callout_words, label_layers, place_labels
from thinkledger.reports.charts.theme import DASHES, FADED, GREY, INK, MUTED, Palette
from thinkledger.reports.figures.shapes import Line, Lines, Mark

# Past this many points on a line, error bars become a band and markers shrink.
_DENSE = 9
_CALLOUT_PIXELS = 15


def draw_lines(plot: Lines, palette: Palette, height: float) -> alt.LayerChart:
    subjects = [line.subject for line in plot.lines]
    colours = palette.shades(subjects)
    rows = _rows(plot, colours)
    rows["spans"] = [
        {
            "x": span.start,
            "end": span.end,
            "colour": colours[subjects.index(span.subject)],
            "label": span.subject,
        }
        for span in plot.spans
    ]
    placed = rows["points"] + rows["beaten"] + rows["paths"] + rows["curves"]
    observed = [row["x"] for row in rows["paths"]]
    horizontal = position(
        plot.x, [*(row["x"] for row in placed), *(mark.x for mark in plot.reach)], budgets=observed
    )
    heights = _heights(placed + rows["levels"] + rows["bars"] + rows["bands"])
    vertical = position(plot.y, [*heights, *(mark.y for mark in plot.reach)])
    tags = [_tag(line, colour, placed[0]["x"]) for line, colour in zip(plot.lines, colours, strict=True)]
    if has_callouts := plot.callouts is not None:
        tags = [replace(tag, gap=_CALLOUT_PIXELS) if tag.colour != MUTED else tag for tag in tags]
    tags += [
        Tag(mark.tag, colour, [(mark.x, mark.y)], model=line.model, is_small=True)
        for line, colour in zip(plot.lines, colours, strict=True)
        for mark in line.marks
        if mark.tag and len(line.marks) > 1
    ]
    rows |= place_labels(tags, horizontal["scale"], vertical["scale"], height, words_above=has_callouts)
    x = alt.X("x", **horizontal)
    y, low = alt.Y("y", **vertical), alt.Y("low", **vertical)
    stroke, fill = alt.Stroke("colour:N", scale=None), alt.Fill("colour:N", scale=None)
    dash = alt.StrokeDash("dash:N", scale=lookup(DASHES), legend=None)
    hover = tooltip(at=plot.x.name, value=plot.y.title)
    leader = alt.Tooltip("label:N", title="Leads here")
    layers = [
        layer("spans").mark_rect(opacity=0.13, clip=True).encode(x, fill, x2=alt.X2("end"), tooltip=leader),
        layer("bands")
        .mark_area(opacity=0.12 if len(plot.lines) < 3 else 0.08, clip=True)
        .encode(x, low, fill, y2=alt.Y2("high"), detail=alt.Detail("key:N")),
        layer("bars").mark_rule(opacity=0.45, strokeWidth=1.2).encode(x, low, stroke, y2=alt.Y2("high")),
        layer("levels")
        .mark_rule(strokeDash=DASHES["dotted"], strokeWidth=1.6)
        .encode(y, stroke, tooltip=hover),
        layer("curves")
        .mark_line(strokeDash=DASHES["dashed"], strokeWidth=1.5, clip=True)
        .encode(x, y, stroke, detail=alt.Detail("key:N")),
        layer("paths")
        .mark_line(strokeJoin="round")
        .encode(x, y, stroke, dash, alt.StrokeWidth("width:Q", scale=None), alt.Detail("key:N")),
        layer("beaten").mark_circle(size=22, opacity=0.4).encode(x, y, fill, tooltip=hover),
        markers("points", rows["points"]).encode(x, y, tooltip=hover),
    ]
    chart = assemble([*layers, *label_layers(x, y)], height, **rows)
    if plot.callouts is not None:
        rules, *others = _callout_layers(x, y)
        chart.layer = [rules, *chart.layer, *others]
        chart.datasets["callouts"] = [asdict(callout) for callout in plot.callouts]
        # The page fades a model in the same way, when the reader leaves it out.
        for row in (row for own in chart.datasets.values() for row in own if row.get("model") in plot.faded):
            row |= {"colour": FADED, "fill": FADED}
    return chart


def _tag(line: Line, colour: str, any_x: float) -> Tag:
    points = [(mark.x, mark.y) for mark in line.marks] or [(any_x, mark.y) for mark in line.levels]
    # A forecast carries the line on, and so does the fit beside loose points. The name goes to its end.
    curve = line.curve.marks if line.curve else ()
    points += [
        (mark.x, mark.y) for mark in curve if mark.origin or (line.stroke == "none" and mark is curve[-1])
    ]
    notes = [f"- - {line.curve.label}"] if line.curve else []
    if line.levels:
        notes.append("dotted: " + ", ".join(dict.fromkeys(str(level.x) for level in line.levels)))
    return Tag(
        line.label,
        MUTED if colour == GREY else colour,
        points,
        line.stroke != "none",
        notes,
        model=line.model,
    )


def _callout_layers(x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """The layers of the callouts, with their rules first. Words stand above the plot in rows of their own, so
    that they overlap nothing.
    """
    worded = layer("callouts").transform_filter("datum.kind != 'rung' && isValid(datum.x)")
    costless = layer("callouts").transform_filter("!isValid(datum.x)")
    rungs = layer("callouts").transform_filter("datum.kind == 'rung'")
    dash = alt.ExprRef("datum.kind == 'choice' ? [1, 0] : [3, 3]")
    ring = alt.ExprRef("datum.kind == 'choice' ? 520 : datum.kind == 'other' ? 330 : 130")
    return [
        worded.mark_rule(
            stroke=INK, strokeWidth=0.9, strokeDash=dash, y2=alt.ExprRef(f"({CALLOUT_ROW}) - 5")
        ).encode(x, y),
        callout_words(worded, "scale('x', datum.x)").encode(x),
        costless.mark_rule(stroke=INK, strokeWidth=1.4, strokeDash=dash).encode(y),
        callout_words(
            costless.transform_calculate(text="datum.text + ' (the line; cost not known)'"), "0", x=0
        ),
        worded.mark_point(size=ring, stroke=INK, strokeWidth=1.4, opacity=1, aria=False).encode(x, y),
        rungs.mark_circle(size=250, fill=INK, opacity=1, aria=False).encode(x, y),
        rungs.mark_text(fill="white", fontSize=10.5, fontWeight="bold", dy=0.5).encode(
            x, y, alt.Text("text:N")
        ),
    ]


def _heights(rows: Sequence[Row]) -> list[float]:
    """What the y axis must hold. A fit that runs far from all that was observed is clipped."""
    seen = [
        row[key]
        for row in rows
        if "fitted" not in row
        for key in ("y", "low", "high")
        if row[key] is not None
    ]
    low, high = min(seen), max(seen)
    reach = max(high - low, abs(high), abs(low))
    fitted = [row[key] for row in rows if "fitted" in row for key in ("y", "low", "high")]
    return seen + [min(max(value, low - reach), high + reach) for value in fitted if value is not None]


def _rows(plot: Lines, colours: Sequence[str]) -> dict[str, list[Row]]:
    lines, opens_report = plot.lines, plot.callouts is not None
    rows: dict[str, list[Row]] = {
        name: [] for name in ("points", "paths", "bars", "bands", "curves", "levels", "beaten")
    }
    longest = max(len(line.marks) for line in lines)
    dense = longest > _DENSE
    for index, (line, colour) in enumerate(zip(lines, colours, strict=True)):
        key, start = str(index), {name: len(own) for name, own in rows.items()}
        rows["beaten"] += [_hovered(mark, line, colour) for mark in line.beaten]
        for mark in line.marks:
            if mark.origin:
                # A published marker must stay large enough for its shape to be read.
                small = {"size": 9 if longest > 3 * _DENSE else 22} if dense and mark.origin.measured else {}
                rows["points"].append(_hovered(mark, line, colour) | small)
        rows["levels"] += [_hovered(mark, line, colour) for mark in line.levels]
        joined = () if line.stroke == "none" else line.marks
        pen = {"dash": line.stroke, "width": 2.8 if opens_report and index == 0 else 1.8}
        rows["paths"] += [_plain(Mark(mark.x, mark.y), key, colour) | pen for mark in joined]
        banded = (dense or opens_report) and line.stroke != "none" and len(line.marks) > 1
        with_intervals = index == 0 or len(lines) <= plot.most_with_intervals
        if with_intervals:
            rows["bands" if banded else "bars"] += _intervals(line.marks, key, colour)
        if line.curve:
            fitted = {} if any(mark.origin for mark in line.curve.marks) else {"fitted": True}
            band = _intervals(line.curve.marks, f"{key} curve", colour) if with_intervals else []
            rows["bands"] += [row | fitted for row in band]
            rows["curves"] += [_plain(mark, key, colour) | fitted for mark in line.curve.marks]
            rows["points"] += [
                _hovered(mark, line, colour) | {"size": 9} for mark in line.curve.marks if mark.origin
            ]
        for name, own in rows.items():
            for row in own[start[name] :]:
                row["model"] = line.model
    return rows


def _hovered(mark: Mark, line: Line, colour: str) -> Row:
    at = mark.x if isinstance(mark.x, str) else f"{mark.x:,.0f}" if 1e3 <= mark.x < 1e12 else f"{mark.x:.4g}"
    return mark_row(mark, line.label, colour) | {"at": at}


def _plain(mark: Mark, key: str, colour: str) -> Row:
    return {"x": mark.x, "y": mark.y, "low": mark.low, "high": mark.high, "key": key, "colour": colour}


def _intervals(marks: Sequence[Mark], key: str, colour: str) -> list[Row]:
    return [_plain(mark, key, colour) for mark in marks if mark.low is not None and mark.high is not None]
