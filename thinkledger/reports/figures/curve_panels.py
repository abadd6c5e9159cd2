"""Which series share a chart, and what such a chart says of them all."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from thinkledger.evidence.query_samples import needs_verifier, samples_of
from thinkledger.reports.figures.fitted_series import FittedSeries
from thinkledger.reports.figures.marks import (
    MOST_LINES,
    chunks,
    numeric_points,
    proxy_axis,
    short_name,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import GRAVE_WARNINGS, Axis
from thinkledger.reports.figures.titles import in_brackets, sentences
from thinkledger.schema.amounts import unit_name
from thinkledger.schema.grouping import grouped, take_turns
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Series

_MOST_FITTED_LINES = 4

# Too many lines for one figure are split by each of these keys in turn, and finally by family and size.
_PANEL_KEYS: tuple[Callable[[Series], Hashable], ...] = (
    lambda series: len(series.points) > 2,
    lambda series: series.measured or series.points[0].source_id,
    lambda series: (series.points[0].method, series.points[0].style),
    lambda series: series.points[0].budget if series.proxy == "C_samp" else samples_of(series.points[0]),
)


class Panel(NamedTuple):
    key: str
    axes: str
    series: Sequence[Series]


def place_of(panel: Sequence[Series]) -> str:
    point = panel[0].points[-1]
    way = (
        point.metric
        if point.proxy == "C_samp" and len({one.points[-1].metric for one in panel}) == 1
        else None
    )
    place = point.benchmark + in_brackets(point.subset)
    return place if way in (None, "accuracy") else f"{place}, by {way}"


def provenance_of(panel: Sequence[Series]) -> str:
    """A caption with the sources, and any method and style that all the lines share and their labels omit."""
    sources = ", ".join(dict.fromkeys(filter(None, map(_source, panel))))
    traits = zip(*((one.points[0].method, one.points[0].style) for one in panel), strict=True)
    shared = ", ".join(values[0] for values in traits if values[0] and len(set(values)) == 1)
    return sentences(sources and f"From {sources}.", shared and f"Run with {shared}.")


def curve_panels(scope: Scope) -> list[Panel]:
    """Series that share their axes, a few at a time. Of those measured, the best models come first."""
    asked_for = scope.filters.series or scope.filters.model
    bests = {
        one.run.model: scope.best_scores[one.run.id]
        for one in sorted(scope.runs, key=lambda one: scope.best_scores[one.run.id])
    }
    drawn = [
        series
        for series in sorted(
            [*scope.series, *scope.step_series],
            key=lambda one: (
                -bests[one.model] if one.measured else 0,
                scope.family_order(one.model),
                scope.variant_order(one),
            ),
        )
        if series.measured or asked_for or len({point.budget_text for point in series.points}) > 1
        if is_labelled(scope, series) or scope.read(series).data.points
    ]
    panels = []
    for (name, _), members in grouped(drawn, lambda one: (_axes_title(scope, one), one.measured)).items():
        parts = sorted(_split_into_panels(members, _PANEL_KEYS), key=lambda part: -_length(part))
        for words, alike in grouped(parts, lambda part: _shared_words(scope, part)).items():
            for number, part in enumerate(alike, start=1):
                place = f"{number} of {len(alike)}" if alike[1:] else None
                panels.append(Panel(title(name, words if parts[1:] else None, place), name, part))
    return _varied_first(panels)


def _varied_first(panels: Sequence[Panel]) -> list[Panel]:
    """Order the panels with long curves first. Benchmarks, sources and proxies take turns, so that none fills
    the opening charts.
    """
    longest = sorted(panels, key=lambda panel: -_length(panel.series))
    measured = [panel for panel in longest if panel.series[0].measured]
    measured = take_turns(grouped(measured, lambda panel: panel.axes).values())
    measured = take_turns(grouped(measured, lambda panel: panel.series[0].benchmark).values())
    published = [panel for panel in longest if not panel.series[0].measured]
    published = take_turns(grouped(published, lambda panel: _source(panel.series[0])).values())
    published = take_turns(grouped(published, lambda panel: panel.series[0].proxy == "C_samp").values())
    return [
        *sorted(
            measured,
            key=lambda panel: (
                _is_single(panel),
                panel.series[0].proxy != "C_tok",
                needs_verifier(panel.series[0].points[-1]),
            ),
        ),
        *sorted(published, key=lambda panel: _length(panel.series) < 3),
    ]


def _is_single(panel: Panel) -> bool:
    """Whether the panel has just one budget, and no recorded tokens or dollars from which to
    replay others.
    """
    first = panel.series[0].points[0]
    return _length(panel.series) == 1 and not (
        first.proxy_value is None and (first.mean_tokens or first.mean_usd)
    )


def _source(series: Series) -> str | None:
    return None if series.measured else series.points[0].source_id


def _length(panel: Sequence[Series]) -> int:
    return max(len(series.points) for series in panel)


def is_labelled(scope: Scope, series: Series) -> bool:
    """Whether the series needs an axis of labels: it has no numeric budget, stored, replayed or
    from its use.
    """
    return not numeric_points(series) and not scope.read(series).data.points


def curve_axis(readings: Sequence[FittedSeries]) -> Axis:
    data = readings[0].data
    if data.basis == "used":
        return Axis(
            f"Mean {unit_name(data.unit)}s used by one query, log scale", "log", dollars=data.unit == "usd"
        )
    if data.basis == "replayed" and data.unit != "tokens":
        return Axis(
            f"Cap on one query's {unit_name(data.unit)}s, log scale", "log", dollars=data.unit == "usd"
        )
    return proxy_axis([Series(one.data.series.id, one.data.points) for one in readings])


def _axes_title(scope: Scope, series: Series) -> str:
    point = series.points[-1]
    along = "effort"
    if not is_labelled(scope, series):
        data = scope.read(series).data
        along = data.unit or "tokens"
        along = f"mean {along}" if series.points[0].token_basis == "mean" else along
        along = f"effort, by {data.unit}" if data.basis == "used" else along
    metric = point.metric if series.measured and series.proxy == "C_samp" else None
    return title(
        series.benchmark, point.subset, None if point.unit == "percent" else point.unit, along, metric
    )


def _split_into_panels(
    series: Sequence[Series], keys: Sequence[Callable[[Series], Hashable]]
) -> Iterator[Sequence[Series]]:
    most = _MOST_FITTED_LINES if _length(series) > 2 or series[0].measured else MOST_LINES
    if len(series) <= most or not keys:
        yield from chunks(series, most)
        return
    for members in grouped(series, keys[0]).values():
        yield from _split_into_panels(members, keys[1:])


def _shared_words(scope: Scope, panel: Sequence[Series]) -> str:
    one_model = len({one.model for one in panel}) == 1
    traits = (
        (
            _source(one),
            short_name(one.model) if one_model else scope.book.describe(one.model).family,
            one.points[0].method,
            one.points[0].style,
        )
        for one in panel
    )
    return ", ".join(values[0] for values in zip(*traits, strict=True) if values[0] and len(set(values)) == 1)


def merged_notices(notices: Sequence[Sequence[Notice]], labels: Sequence[str]) -> tuple[Notice, ...]:
    """The warnings of all the lines, with one of each code first. One that is about only some lines names
    them.
    """
    owners: dict[Notice, list[str]] = {}
    for own, label in zip(notices, labels, strict=True):
        for notice in dict.fromkeys(own):
            owners.setdefault(notice, []).append(label)
    by_code = grouped(
        sorted(owners, key=lambda notice: notice.code not in GRAVE_WARNINGS), lambda notice: notice.code
    )
    return tuple(
        notice
        if len(owners[notice]) == len(labels)
        else replace(notice, message=f"{'; '.join(owners[notice])}: {notice.message}")
        for notice in take_turns(by_code.values())
    )
