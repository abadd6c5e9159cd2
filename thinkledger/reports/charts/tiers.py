"""The price-only frontier, with a parameter that chooses among its cost tiers."""

from itertools import pairwise

import altair as alt

from thinkledger.reports.charts.encodings import Row, assemble, layer, mark_row, markers, position, tooltip
from thinkledger.reports.charts.labels import Tag, label_layers, place_labels
from thinkledger.reports.charts.theme import DASHES, INK, MUTED, Palette
from thinkledger.reports.figures.shapes import Axis, Tiers
from thinkledger.schema.amounts import dollars


def draw_tiers(plot: Tiers, palette: Palette, height: float) -> alt.LayerChart:
    models = plot.tiers[0].models
    colours = dict(
        zip((line.label for line in models), palette.shades(line.subject for line in models), strict=True)
    )
    points = [
        mark_row(mark, line.label, colours[line.label])
        | {"tier": tier.name}
        | {"value": f"{mark.y:.4g}", "usd": dollars(float(mark.x))}
        for tier in plot.tiers
        for line in tier.models
        for mark in line.marks
    ]
    steps = [{"x": mark.x, "y": mark.y, "tier": tier.name} for tier in plot.tiers for mark in tier.frontier]
    along = position(
        Axis("Dollars for one evaluation, log scale", "log", dollars=True), [row["x"] for row in points]
    )
    upright = position(plot.y, [row["y"] for row in points])
    named: dict[str, list[Row]] = {"labels": [], "leaders": []}
    for tier in plot.tiers:
        tags = [
            Tag(
                line.label,
                colours[line.label] if line.subject else MUTED,
                [(line.marks[0].x, line.marks[0].y)],
            )
            for line in sorted(tier.models, key=lambda line: line.subject is None)
        ]
        corners = [(mark.x, one.y) for before, mark in pairwise(tier.frontier) for one in (before, mark)]
        tags.append(Tag("", MUTED, [(tier.frontier[0].x, tier.frontier[0].y), *corners], joined=True))
        for name, rows in place_labels(tags, along["scale"], upright["scale"], height, widen=False).items():
            named[name] += [row | {"tier": tier.name} for row in rows]
    x, y = alt.X("x", **along), alt.Y("y", **upright)
    names = [{"tier": tier.name, "words": tier.workload} for tier in plot.tiers]
    layers = [
        layer("names")
        .mark_text(align="left", x=0, y=-24, fontSize=11.5, color=INK)
        .encode(text=alt.Text("words:N")),
        layer("points")
        .mark_rule(opacity=0.14, strokeWidth=6)
        .encode(
            alt.X("low", **along),
            y,
            alt.Stroke("colour:N", scale=None),
            x2=alt.X2("high"),
        ),
        layer("steps")
        .mark_line(color=MUTED, interpolate="step-after", strokeDash=DASHES["dashed"], strokeWidth=1.3)
        .encode(x, y),
        markers("points", points).encode(x, y, tooltip=tooltip(usd="Cost", value=plot.y.title)),
        *label_layers(x, y),
    ]
    chosen = [one.transform_filter("datum.tier == tier") for one in layers]
    chart = assemble(chosen, height, points=points, steps=steps, names=names, **named)
    chart.params = [alt.VariableParameter(name="tier", value=plot.chosen)]
    return chart
