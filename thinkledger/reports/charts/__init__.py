"""Figures as Altair charts."""

import textwrap
from dataclasses import dataclass
from typing import Any

import altair as alt

from thinkledger.reports.charts.heatmap import draw_heatmap
from thinkledger.reports.charts.lines import draw_lines
from thinkledger.reports.charts.ranking import draw_ranking
from thinkledger.reports.charts.shares import draw_shares
from thinkledger.reports.charts.theme import HEIGHT_PIXELS, ROOM, WIDTH_PIXELS, Palette, configuration
from thinkledger.reports.charts.tiers import draw_tiers
from thinkledger.reports.figures.shapes import GRAVE_WARNINGS, Figure, Heatmap, Lines, Ranking, Shares, Tiers
from thinkledger.reports.figures.titles import sentences

_TITLE_LETTER_PIXELS = 7.5
_SUBTITLE_LETTER_PIXELS = 5.7
_PADDING_PIXELS = 12
_CHOICE_PIXELS = 370


@dataclass(frozen=True)
class Look:
    """How a chart looks when it is saved on its own, outside a report."""

    title: str | None = None
    """The title. None means the figure's own, and an empty one leaves out all the text above the chart."""
    size: tuple[int, int] | None = None
    """The width and height of the whole picture, in pixels."""
    warnings: bool = True


AS_IN_THE_REPORT = Look()


def draw(
    figure: Figure, palette: Palette, width: int = WIDTH_PIXELS, height: float | None = None
) -> alt.LayerChart:
    """The chart without a title, for a page that gives it one. `height` is that of the plot alone."""
    opens_report = isinstance(figure.plot, Lines) and figure.plot.callouts is not None
    tall = height or (_CHOICE_PIXELS if opens_report else HEIGHT_PIXELS)
    match figure.plot:
        case Lines():
            chart = draw_lines(figure.plot, palette, tall)
        case Ranking():
            chart = draw_ranking(figure.plot, palette)
        case Heatmap():
            chart = draw_heatmap(figure.plot)
        case Shares():
            chart = draw_shares(figure.plot, tall)
        case Tiers():
            chart = draw_tiers(figure.plot, palette, tall)
    own = chart.params if isinstance(chart.params, list) else []
    chart.params = [alt.VariableParameter(name=ROOM, value=width), *own]
    chart.width, chart.height = width, height or chart.height
    chart.autosize = alt.AutoSizeParams(type="fit-x", contains="padding")
    # Beside long row names there is no room for a legend that starts where the plot does.
    chart.config = configuration("end" if isinstance(figure.plot, Ranking | Heatmap) else "start")
    return chart


def draw_alone(
    figure: Figure, palette: Palette, look: Look = AS_IN_THE_REPORT, height: float | None = None
) -> alt.LayerChart:
    """The chart with its title, its basis and any grave warning, to stand outside a report."""
    chart = draw(figure, palette, look.size[0] - 2 * _PADDING_PIXELS if look.size else WIDTH_PIXELS, height)
    for name, value in framing(figure, chart, look).items():
        chart[name] = value
    return chart


def title_columns(chart: alt.LayerChart) -> int:
    return int(chart.width / _TITLE_LETTER_PIXELS)


def framing(figure: Figure, chart: alt.LayerChart, look: Look = AS_IN_THE_REPORT) -> dict[str, Any]:
    """The properties that turn the chart of a page into one that stands alone."""
    remarks = [f"{', '.join(figure.basis).capitalize()}."]
    if {"bars", "bands"} & set(chart.datasets) and "95%" not in figure.caption:
        remarks.append("Intervals are 95%.")
    remarks.append(figure.caption)
    if isinstance(figure.plot, Lines) and figure.plot.callouts is not None:
        remarks.append("1 marks the best option; 2 and 3, if shown, are good and cheaper.")
    if look.warnings:
        remarks += [notice.message for notice in figure.warnings if notice.code in GRAVE_WARNINGS][:1]
    subtitle = sentences(*remarks).replace("`", "")
    title = {
        "text": textwrap.wrap(look.title or figure.title, title_columns(chart), break_on_hyphens=False),
        "subtitle": textwrap.wrap(subtitle, int(chart.width / _SUBTITLE_LETTER_PIXELS)),
    }
    frame = {"width": chart.width + 2 * _PADDING_PIXELS, "padding": _PADDING_PIXELS}
    return frame if look.title == "" else frame | {"title": title}
