"""Names beside their lines and points, placed clear of each other at any width of the chart."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, product
from typing import Any

import altair as alt
import numpy as np

from thinkledger.reports.charts.encodings import Row, layer
from thinkledger.reports.charts.theme import INK, ROOM, text_colour, text_pixels
from thinkledger.schema.arrays import Floats

# Vega-Lite cannot place text, so there is one placement for each range of widths.
_ROOMS = (270, 335, 420, 520, 660, 860)
_AXIS_PIXELS = 52
_LINE_PIXELS = 13
_NAME_COLUMNS = 24
_NOTE_SHARE = 0.87
_SMALL_SHARE = 0.8
_MOST_ANCHORS = 7
_CELL_PIXELS = 3
_FEWEST_OPTIONAL = 9
"""From this many names on, a name that finds no clear place is shown only in its tooltip."""
_MOST_NAME_COST = 60
_MOST_SMALL_COST = 9
CALLOUT_ROW = "datum.kind == 'choice' ? -24 : -10"
"""A Vega expression for how many pixels above the plot a callout's words stand."""


@dataclass(frozen=True)
class Tag:
    name: str
    colour: str
    points: Sequence[tuple[Any, float]]
    joined: bool = False
    notes: Sequence[str] = ()
    """Further lines, in smaller type under the name."""
    gap: float = 9
    """The distance from the point to the name, in pixels."""
    model: str | None = None
    is_small: bool = False
    """Whether it is a small word for one point. It is placed after all names, right beside its point or not
    at all.
    """

    @cached_property
    def rows(self) -> list[tuple[str, float]]:
        """Each line of text, with its size as a share of the usual one."""
        if self.is_small:
            return [(self.name[:_NAME_COLUMNS], _SMALL_SHARE)]
        lines = textwrap.wrap(self.name, _NAME_COLUMNS, max_lines=3, placeholder="…")
        return [(line, 1.0) for line in lines or [""]] + [(note, _NOTE_SHARE) for note in self.notes]

    @cached_property
    def size(self) -> tuple[float, float]:
        return max(text_pixels(text) * share for text, share in self.rows), len(self.rows) * _LINE_PIXELS


def label_layers(x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """The layers that draw the rows from `place_labels`."""
    now = f"datum.least <= {ROOM} && {ROOM} < datum.most"
    dx, dy, size, align = (alt.ExprRef(f"datum.{field}") for field in ("dx", "dy", "size", "align"))
    type_: dict[str, Any] = {
        "dx": dx,
        "dy": dy,
        "align": align,
        "baseline": "middle",
        "fontSize": size,
        "aria": False,
    }
    names = layer("labels").transform_filter(now).encode(x, y, alt.Text("text:N"))
    return [
        layer("leaders")
        .transform_filter(now)
        .mark_rule(strokeWidth=0.7, x2Offset=dx, y2Offset=dy, opacity=0.7, aria=False)
        .encode(x, y, alt.Stroke("colour:N", scale=None), x2=alt.X2("x"), y2=alt.Y2("y")),
        # A halo, so that a line passes behind a name and not through it.
        names.mark_text(
            **type_, fill="white", stroke="white", strokeWidth=3, strokeJoin="round", opacity=0.8
        ),
        names.mark_text(**type_).encode(alt.Fill("colour:N", scale=None)),
    ]


def callout_words(callouts: alt.Chart, place: str, **position: Any) -> alt.Chart:
    """The layer of callouts' words. `place` is a Vega expression for their x in pixels, and the words go on
    whichever side of it has more room.
    """
    on_the_right = f"{place} > width / 2"
    chart: alt.Chart = callouts.mark_text(
        y=alt.ExprRef(CALLOUT_ROW),
        align=alt.ExprRef(f"{on_the_right} ? 'right' : 'left'"),
        dx=alt.ExprRef(f"{on_the_right} ? -5 : 5"),
        limit=alt.ExprRef(f"max({place}, width - {place}) - 6"),
        fontWeight=alt.ExprRef("datum.kind == 'choice' ? 'bold' : 'normal'"),
        fontSize=12,
        fill=INK,
        **position,
    ).encode(alt.Text("text:N"))
    return chart


def place_labels(
    tags: Sequence[Tag],
    x: dict[str, Any],
    y: dict[str, Any],
    height: float,
    *,
    widen: bool = True,
    words_above: bool = False,
) -> dict[str, list[Row]]:
    """Place the tags, and return the rows for `label_layers`. With `widen`, the scale `x` is changed to leave
    room for names on the right.

    A name may stand a line above the plot, unless there are `words_above`.
    """
    ends = (-3 if words_above else -_LINE_PIXELS - 1, height)
    across, up = _shares(x), _shares(y)
    spots = [np.array([(across(a), height * (1 - up(b))) for a, b in tag.points]) for tag in tags]
    ink = np.concatenate([_ink(own, tag) for tag, own in zip(tags, spots, strict=True) if not tag.is_small])
    order = [index for index, tag in enumerate(tags) if tag.name and not tag.is_small]
    is_crowded = len(order) >= _FEWEST_OPTIONAL
    if not is_crowded:
        order.sort(key=lambda index: spots[index][-1, 1])
    order += [index for index, tag in enumerate(tags) if tag.is_small]
    rows: dict[str, list[Row]] = {"labels": [], "leaders": []}
    lines = [own for tag, own in zip(tags, spots, strict=True) if not tag.is_small]
    margins, crowds = (
        "",
        [np.zeros(1) if tag.is_small else _crowding(lines, index) for index, tag in enumerate(tags)],
    )
    for least, most in pairwise(_ROOMS):
        overhangs = (
            tag.size[0] + tag.gap + 6 - (1 - own[-1, 0]) * least * 0.6
            for tag, own in zip(tags, spots, strict=True)
        )
        margin = round(min(max(0, *overhangs), least * 0.3)) if widen and least >= _ROOMS[2] else 0
        margins += f"{ROOM} < {most} ? {margin} : " if most < _ROOMS[-1] else str(margin)
        widths = np.array([least, most]) - _AXIS_PIXELS - margin
        bounds = {"least": least if least > _ROOMS[0] else 0, "most": most if most < _ROOMS[-1] else 99_999}
        taken, totals = np.empty((0, 2, 4)), _running_totals(ink, widths, height)
        for index in order:
            tag = tags[index]
            cost, box, (anchor, dx, dy, side) = _best_place(
                tag, spots[index], totals, taken, widths, margin, ends, crowds[index]
            )
            if cost > _MOST_SMALL_COST if tag.is_small else is_crowded and cost > _MOST_NAME_COST:
                continue
            taken = np.concatenate([taken, box[None]])
            at = dict(zip("xy", tag.points[int(anchor)], strict=True)) | bounds | {"model": tag.model}
            align = ("left", "center", "right")[round(2 * side)]
            for line, (text, share) in enumerate(tag.rows):
                shift = dy + (line - (len(tag.rows) - 1) / 2) * _LINE_PIXELS
                look = {"text": text, "size": 11.5 * share, "colour": text_colour(tag.colour)}
                rows["labels"].append(at | look | {"dx": dx, "dy": shift, "align": align})
            if abs(dx) > 7 and abs(dy) > 7:
                rows["leaders"].append(at | {"dx": dx - 2 * np.sign(dx), "dy": dy, "colour": tag.colour})
    x["range"] = [0, alt.ExprRef(f"width - ({margins})")]
    return rows


def _shares(scale: dict[str, Any]) -> Callable[[Any], float]:
    """A function from a value to its position along the axis, from 0 to 1."""
    domain = scale["domain"]
    if scale["type"] == "point":
        padding = scale["padding"]
        return lambda label: float((domain.index(label) + padding) / (len(domain) - 1 + 2 * padding))
    stretch = math.log if scale["type"] == "log" else float
    low, high = stretch(domain[0]), stretch(domain[1])
    return lambda value: float((stretch(value) - low) / (high - low))


def _crowding(spots: Sequence[Floats], index: int) -> Floats:
    """(points,): the cost of naming a line at a point that other lines pass close to."""
    others = np.concatenate([np.empty((0, 2)), *spots[:index], *spots[index + 1 :]])
    near = np.hypot(*((spots[index][:, None] - others) * (400, 1)).T).T < 20
    cost: Floats = 4.0 * near.sum(axis=1).clip(max=4)
    cost -= cost.min()
    return cost


def _ink(spots: Floats, tag: Tag) -> Floats:
    """(n, 3): the x, y and weight of each place along this line that a name should not cover."""
    # A wider gap is kept for a point that may get a badge, and such a point matters more.
    weight = 6 if len(spots) >= 12 else 20 if tag.gap == Tag.gap else 70
    points = np.column_stack([spots, np.full(len(spots), weight)])
    if not tag.joined or len(spots) < 2:
        return points
    way = np.concatenate([[0], np.cumsum(np.hypot(*(np.diff(spots, axis=0) * (400, 1)).T))])
    steps = np.arange(0, way[-1], 5)
    path = [np.interp(steps, way, along) for along in spots.T]
    return np.concatenate([points, np.column_stack([*path, np.full(len(steps), 3)])])


def _running_totals(ink: Floats, widths: Floats, height: float) -> Floats:
    """(widths, columns, rows): a summed-area table of the ink, so that the ink in a box takes
    four look-ups.
    """
    totals = np.zeros((len(widths), *(int(side // _CELL_PIXELS) + 2 for side in (widths.max(), height))))
    for own, width in zip(totals, widths, strict=True):
        cells = (ink[:, :2].clip((0, 0), (1, height)) * (width, 1) // _CELL_PIXELS).astype(int) + 1
        np.add.at(own, tuple(cells.T), ink[:, 2])
    return totals.cumsum(axis=1).cumsum(axis=2)


# The places for a small tag, in the form of `_offers`: below, above, left and right of its point.
_SMALL_OFFERS = np.array([(0, 0, 0, 17, 0.5), (1, 0, 0, -17, 0.5), (2, 0, -13, 0, 1), (2, 0, 13, 0, 0)])


@cache
def _offers(n_points: int, tall: float, gap: float) -> Floats:
    """The candidate places for a name, of which those at the line's end cost least.

    Each row is (cost, index of the anchor point, dx, dy, the share of the name that lies left of that spot).
    """
    last, offers = n_points - 1, list[tuple[float, ...]]()
    for step in range(-14, 15):
        reach = gap + 5 * (abs(step) > 1)
        offers += [
            (abs(step) * (1 + 0.4 * (step < 0)), last, reach, 6 * step, 0),
            (9 + 2.5 * abs(step), 0, -reach, 6 * step, 1),
        ]
    # A narrow chart has no margin, so names are stacked over or under the line's end.
    offers += [(20 + step, last, -8, 6 * sign * step, 1) for step in range(6, 33, 2) for sign in (-1, 1)]
    anchors = dict.fromkeys(np.linspace(last, 0, _MOST_ANCHORS).round().tolist())
    for (rank, anchor), side, sign in product(enumerate(anchors), (0, 0.5, 1), (-1, 1)):
        offers.append((9 + rank + (sign > 0), anchor, 6 * (side - 0.5), sign * (tall / 2 + gap - 3), side))
    return np.array(offers)


def _best_place(
    tag: Tag,
    spots: Floats,
    totals: Floats,
    taken: Floats,
    widths: Floats,
    margin: float,
    ends: tuple[float, float],
    crowding: Floats,
) -> tuple[float, Floats, list[float]]:
    """The cheapest place for a tag: its cost, its boxes, and its (anchor, dx, dy, side).

    Boxes are (left, top, right, bottom), one at the least and one at the greatest of the `widths`.
    """
    wide, tall = tag.size
    offers = _SMALL_OFFERS if tag.is_small else _offers(len(spots), tall, tag.gap)
    cost, anchor, dx, dy, side = offers.T
    at = spots[anchor.astype(int)]
    left = at[:, :1] * widths + (dx - side * wide)[:, None]
    top = np.broadcast_to((at[:, 1] + dy - tall / 2)[:, None], left.shape)
    boxes = np.stack([left, top, left + wide, top + tall], axis=-1)
    outside = np.maximum.reduce(
        [-left, left + wide - widths - margin, ends[0] - top, top + tall - ends[1], 0 * left]
    )
    # Two boxes must be apart on the same side at both widths, or they would overlap at some width between.
    mine, theirs = boxes[:, None], taken[None] + (-4, -1, 4, 1)
    before, after = mine[..., 2:] <= theirs[..., :2], mine[..., :2] >= theirs[..., 2:]
    apart = (before[:, :, 0] & before[:, :, 1]) | (after[:, :, 0] & after[:, :, 1])
    corners = (
        (np.add(boxes, (-2, -2, 4, 4)) // _CELL_PIXELS).astype(int).clip(0, np.tile(totals.shape[1:], 2) - 1)
    )
    (x0, y0, x1, y1), each = np.moveaxis(corners, -1, 0), np.arange(len(widths))
    covered = totals[each, x1, y1] - totals[each, x0, y1] - totals[each, x1, y0] + totals[each, x0, y0]
    cost = (
        cost
        + crowding[anchor.astype(int)]
        + covered.mean(axis=1)
        + 5000 * (~(apart[..., 0] | apart[..., 1])).sum(axis=1)
    )
    cost += np.where(outside.max(axis=1) > 0, 1000 + 10 * outside.max(axis=1), 0)
    best = int(cost.argmin())
    return float(cost[best]), boxes[best], offers[best, 1:].tolist()
