"""The look that every chart shares: fonts, greys, markers and the colours of models."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, Literal

from thinkledger.reports.figures.shapes import Stroke

WIDTH_PIXELS = 520
HEIGHT_PIXELS = 260
ROOM = "room"
"""The Vega parameter that holds the chart's whole width. The page sets it; legends and labels adapt to it."""

INK = "#1f2933"
MUTED = "#5f6b76"
GREY = "#a5aeb6"
FADED = "#dfe3e6"
"""The colour of a model that the reader has left out."""
NO_EVIDENCE = "#ececec"
FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"

# From the colour-blind safe schemes of Okabe and Ito, and of Paul Tol, less those too pale for thin lines.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#332288",
    "#56b4e9",
    "#882255",
    "#666633",
)
SEQUENTIAL = ("#d5e9f8", "#8ec3e6", "#2f89c0", "#0a3d66")
CATEGORIES = ("#88ccee", "#eecc66", "#ee99aa", "#99ddbb", "#bbaadd", "#dddddd")

DASHES: dict[Stroke, list[float]] = {"solid": [1, 0], "dashed": [6, 4], "dotted": [2, 2.5], "none": [1, 0]}
MEASURED_MARKER = "measured"
MARKERS = {
    MEASURED_MARKER: "circle",
    "A1": "circle",
    "A2": "square",
    "A3": "diamond",
    "B": "triangle-up",
    "C": "triangle-down",
    "disputed": "M-1,-1L1,1M-1,1L1,-1",
}

# Lines of one model in one chart: the colour itself, then mixed with this share of black (−) or white (+).
_SHADES_OF_LIGHT = (0, -0.62, 0.42, -0.32, -0.8, 0.2)
_SHADES_OF_DARK = (0, 0.5, 0.26, 0.68, -0.6, 0.13)
_DARK_BELOW = 260

_TEXT = {
    "labelColor": MUTED,
    "labelFontSize": 11.5,
    "titleColor": MUTED,
    "titleFontSize": 11.5,
    "titleFontWeight": "normal",
}
_CONFIG: dict[str, Any] = {
    "font": FONT,
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        "domainColor": GREY,
        "tickColor": GREY,
        "tickSize": 4,
        "gridColor": "#eceff1",
        "labelPadding": 4,
        "labelSeparation": 8,
        "titlePadding": 8,
    },
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6, "labelSeparation": 2},
    "legend": {
        **_TEXT,
        "labelColor": INK,
        "orient": "bottom",
        "direction": "horizontal",
        "titleOrient": "left",
        "offset": 10,
        "columnPadding": 14,
        "rowPadding": 2,
        "labelOffset": 6,
        "symbolLimit": 0,
        "symbolOpacity": 1,
    },
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 11,
        "subtitleLineHeight": 14,
        "subtitlePadding": 5,
        "offset": 12,
    },
}


def text_pixels(text: str) -> float:
    """About how wide a label is, erring on the wide side."""
    narrow = sum(letter in " ,.:-()fijlrt" for letter in text)
    wide = sum(letter.isupper() or letter in "mw@" for letter in text)
    return 6.4 * len(text) - 2.8 * narrow + 2.4 * wide


def text_colour(colour: str) -> str:
    """A line's colour, darkened where it is too pale for small type."""
    channels = bytes.fromhex(colour[1:])
    brightness = 0.3 * channels[0] + 0.6 * channels[1] + 0.1 * channels[2]
    return "#" + bytes(round(value * min(1, 112 / max(brightness, 1))) for value in channels).hex()


def configuration(legend_anchor: Literal["start", "end"]) -> dict[str, Any]:
    """Legends are stacked under the chart, in line with one of its sides."""
    layout = f"{{bottom: {{direction: 'vertical', margin: 6, anchor: '{legend_anchor}'}}}}"
    return _CONFIG | {"legend": _CONFIG["legend"] | {"layout": {"expr": layout}}}


class Palette:
    """Gives each model a colour, from its place in the ledger and the other models in the same chart.

    No other chart has a say, so a chart that is saved on its own looks as it does in the report.
    """

    def __init__(self, models: Sequence[str]) -> None:
        self._colours = dict(zip(models, cycle(COLOURS), strict=False))

    def colour(self, subject: str | None) -> str:
        return GREY if subject is None else self._colours.get(subject, COLOURS[0])

    def shades(self, subjects: Iterable[str | None]) -> list[str]:
        """A colour for each line of a chart.

        A model's further lines get other shades of its colour. A model whose colour is taken gets a free one.
        If the chart has only one model, its lines use all the colours.
        """
        subjects, seen = list(subjects), Counter[str | None]()
        if len(models := set(filter(None, subjects))) == 1:
            first = self.colour(models.pop())
            turns = cycle([first, *(one for one in COLOURS if one != first)])
            return [next(turns) if subject else GREY for subject in subjects]
        wanted, own = {self.colour(subject) for subject in subjects}, dict[str | None, str]()
        colours = []
        for subject in subjects:
            if subject not in own:
                free = (one for one in COLOURS if one not in wanted and one not in own.values())
                colour = self.colour(subject)
                own[subject] = next(free, colour) if colour in own.values() else colour
            colours.append(_shade(own[subject], seen[subject]))
            seen[subject] += subject is not None
        return colours


def _shade(colour: str, turn: int) -> str:
    channels = bytes.fromhex(colour[1:])
    shares = _SHADES_OF_DARK if sum(channels) < _DARK_BELOW else _SHADES_OF_LIGHT
    share = shares[turn % len(shares)]
    target = 255 if share > 0 else 0
    return "#" + bytes(round(value + (target - value) * abs(share)) for value in channels).hex()
