"""The comparisons of the output-length study: method, style, size, model type and latency."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, pairwise
from typing import NamedTuple

from thinkledger.evidence.model_sizes import same_size
from thinkledger.evidence.query_samples import samples_of
from thinkledger.evidence.workloads import workload_of
from thinkledger.reports.figures.leads import leading_spans
from thinkledger.reports.figures.marks import (
    SCORE,
    basis_of,
    chunks,
    has_numeric_axis,
    labels_of,
    line_of,
    mark_of,
    numeric_points,
    origin_of,
    points_of,
    proxy_axis,
    short_name,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Cell, Figure, Heatmap, Line, Lines, Span, Stroke
from thinkledger.reports.figures.titles import in_brackets, shaded_leaders, widest_gap
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series

_STROKES: tuple[Stroke, ...] = ("solid", "dashed", "dotted")
_MOST_BUDGETS = 16


class _Setting(NamedTuple):
    """What must be equal for two curves to be compared. The field that is being compared is set to None."""

    benchmark: str
    source: str | None
    model: str | None
    method: str | None
    style: str | None
    rest: tuple[object, ...]

    @property
    def words(self) -> str:
        conditions = ", ".join(filter(None, (self.method, self.style)))
        return title(self.model and short_name(self.model), self.benchmark, conditions)

    @property
    def place(self) -> str:
        conditions = ", ".join(filter(None, (self.method, self.style)))
        model = f"{short_name(self.model)} on " if self.model else ""
        return model + self.benchmark + in_brackets(conditions)


def _cohorts(scope: Scope, *varied: str) -> dict[_Setting, list[Series]]:
    def setting(series: Series) -> _Setting:
        point = series.points[0]
        rest = (point.subset, point.metric, samples_of(point), point.token_basis or "cap")
        source = None if point.measured else point.source_id
        whole = _Setting(point.benchmark, source, series.model, point.method, point.style, rest)
        return whole._replace(**dict.fromkeys(varied))  # type: ignore[arg-type]

    curves = (one for one in scope.sound_series if one.proxy == "C_tok" and has_numeric_axis(one))
    return grouped((one for one in curves if one.points[0].unit == "percent"), setting)


def _figure(
    key: str, finding: str, series: Sequence[Series], lines: Sequence[Line], spans: Sequence[Span] = ()
) -> Figure:
    plot = Lines(proxy_axis(series), SCORE, tuple(lines), tuple(spans))
    return Figure(key, finding, series[0].benchmark, basis_of(points_of(series)), plot)


def method_figures(scope: Scope) -> Iterator[Figure]:
    return _variants(scope, "method")


def style_figures(scope: Scope) -> Iterator[Figure]:
    return _variants(scope, "style")


def _variants(scope: Scope, field: str) -> Iterator[Figure]:
    for setting, cohort in _cohorts(scope, field).items():
        named = [one for one in cohort if getattr(one.points[0], field)]
        named.sort(key=scope.variant_order)
        for series in chunks(named):
            names = [getattr(one.points[0], field) for one in series]
            if len(set(names)) > 1 and _overlap(series):
                labels = names if len(set(names)) == len(names) else labels_of(series)
                lines = [line_of(*parts) for parts in zip(series, labels, cycle(_STROKES))]
                yield _figure(setting.words, widest_gap(setting.place, lines), series, lines)


def _overlap(series: Sequence[Series]) -> bool:
    """Whether the budgets of some two of the curves overlap. Otherwise they cannot be compared."""
    ranges = sorted([point.proxy_value or 0 for point in numeric_points(one)] for one in series)
    return any(later[0] <= earlier[-1] for earlier, later in pairwise(ranges))


def smaller_model_figures(scope: Scope) -> Iterator[Figure]:
    """A figure for each two neighbours in size within a family. Those where the smaller leads most come
    first.
    """
    found = []
    for setting, cohort in _cohorts(scope, "model").items():
        sized = sorted(
            (one for one in cohort if scope.family_order(one.model)[1]),
            key=lambda one: scope.family_order(one.model),
        )
        for pair in pairwise(sized):
            (family, small, _), (other_family, large, _) = (scope.family_order(one.model) for one in pair)
            if family == other_family and small < large:
                lines = [line_of(*parts) for parts in zip(pair, labels_of(pair), strict=True)]
                spans = [span for span in leading_spans(lines) if span.subject == pair[0].model]
                name = title(
                    f"{scope.book.describe(pair[0].model).family} {small:g}B and {large:g}B", setting.words
                )
                finding = f"On {setting.place}, {lines[0].label} leads {lines[1].label} {_lead_words(spans)}"
                figure = _figure(name, finding, pair, lines, spans)
                found.append((sum(math.log(span.end / span.start) for span in spans), figure))
    return (
        figure for _, figure in sorted(found, key=lambda item: ("measured" not in item[1].basis, -item[0]))
    )


def _lead_words(spans: Sequence[Span]) -> str:
    if not spans:
        return "nowhere in the range that both cover"
    rounded = ((float(f"{span.start:.3g}"), float(f"{span.end:.3g}")) for span in spans[:3])
    ranges = ", ".join(f"{start:,.0f}–{end:,.0f}" for start, end in rounded)
    return f"at about {ranges}{' and more' if spans[3:] else ''} tokens"


def model_type_figures(scope: Scope) -> Iterator[Figure]:
    for setting, cohort in _cohorts(scope, "model").items():
        models = {one.id: scope.book.describe(one.model) for one in cohort}
        sizes = {one.id: models[one.id].parameters_billion or 0 for one in cohort}
        sized = sorted(
            (one for one in cohort if sizes[one.id] and models[one.id].type), key=lambda one: sizes[one.id]
        )
        reached = 0.0
        for size in sorted({sizes[one.id] for one in sized}):
            peers = [one for one in sized if size <= sizes[one.id] and same_size(size, sizes[one.id])]
            if sizes[peers[-1].id] == reached:
                continue  # The figure before has all of these.
            reached = sizes[peers[-1].id]
            types = grouped(peers, lambda one: scope.book.describe(one.model).type)
            if len(types) > 1:
                best = [max(members, key=_mean_score) for members in types.values()]
                lines = [line_of(one, f"{short_name(one.model)}, {models[one.id].type}") for one in best]
                spans = leading_spans(lines)
                finding = shaded_leaders(setting.place, lines, spans, "tokens")
                yield _figure(title(f"About {size:g}B", setting.words), finding, best, lines, spans)


def _mean_score(series: Series) -> float:
    return sum(point.score for point in series.points) / len(series.points)


def latency_figures(scope: Scope) -> Iterator[Figure]:
    for setting, cohort in _cohorts(scope, "model").items():
        timed = [one for one in cohort if one.measured and scope.book.of(one.model).latency]
        devices = grouped(timed, lambda one: _device(scope, one.model))
        for device, members in devices.items():
            for series in chunks(members):
                lines = [_timed_line(scope, *parts) for parts in zip(series, labels_of(series), strict=True)]
                if not (lines := [line for line in lines if line.marks]):
                    continue
                spans = leading_spans(lines, unused_allowed=True) if len(lines) > 1 else ()
                plot = Lines(Axis("Mean seconds per query, log scale", "log"), SCORE, tuple(lines), spans)
                caption = f"Seconds follow from the tokens used and the speed measured on {device}."
                yield Figure(
                    setting.words,
                    shaded_leaders(setting.place, lines, spans, "seconds"),
                    setting.benchmark,
                    ("measured", "derived"),
                    plot,
                    caption,
                )


def _device(scope: Scope, model: str) -> str:
    profile = scope.book.of(model).latency
    return f"{profile.hardware} at concurrency {profile.concurrency}" if profile else ""


def _timed_line(scope: Scope, series: Series, label: str) -> Line:
    rates, marks = scope.book.of(series.model), []
    for point in series.points:
        if point.mean_tokens and (seconds := rates.seconds(workload_of(point))):
            mark = mark_of(point, seconds)
            marks.append(replace(mark, note=title(point.budget_text, mark.note)))
    return Line(label, series.model, tuple(sorted(marks, key=lambda mark: mark.x)))


def best_style_figures(scope: Scope) -> Iterator[Figure]:
    words = (*sorted({point.style for point in scope.points if point.style}), "tie")
    for setting, cohort in _cohorts(scope, "model", "style").items():
        styled = [point for one in cohort for point in numeric_points(one) if point.style]
        contests = {
            key: points
            for key, points in grouped(styled, lambda point: (point.model, point.proxy_value or 0)).items()
            if len({point.style for point in points}) > 1
        }
        if not contests:
            continue
        budgets = sorted({budget for _, budget in contests})
        shown = budgets[:: -(-len(budgets) // _MOST_BUDGETS)]
        models = sorted({model for model, _ in contests}, key=scope.family_order)
        cells = [
            _best_style(model, budget, contests.get((model, budget), []))
            for model in models
            for budget in shown
        ]
        columns = Axis("Token budget", "labels", tuple(f"{budget:,.0f}" for budget in shown))
        plot = Heatmap(columns, Axis("", "labels", tuple(models)), "Best style", tuple(cells), words=words)
        thinned = Notice("left-out", f"{len(shown)} of {len(budgets)} budgets are shown.")
        warnings = (thinned,) if shown != budgets else ()
        wins = Counter(cell.value for cell in cells if cell.value)
        ((style, count),) = wins.most_common(1)
        verdict = "the styles tie" if style == "tie" else f"{style} is the best style"
        finding = f"On {setting.place}, {verdict} in {count} of {wins.total()} settings"
        yield Figure(setting.words, finding, setting.benchmark, basis_of(styled), plot, warnings=warnings)


def _best_style(model: str, budget: float, points: Sequence[Point]) -> Cell:
    if not points:
        return Cell(f"{budget:,.0f}", model, None, "")
    ranked = sorted(points, key=lambda point: -point.score)
    winners = {point.style for point in ranked if point.score == ranked[0].score}
    style = "tie" if len(winners) > 1 else str(ranked[0].style)
    scores = ", ".join(f"{point.style} {point.score:.1f}" for point in ranked)
    return Cell(
        f"{budget:,.0f}", model, style, f"{style} {ranked[0].score:.0f}", scores, origin_of(ranked[0])
    )
