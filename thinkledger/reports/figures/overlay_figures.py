"""The user's measured curves over what has been published for the same benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from thinkledger.evidence.eligibility import objection_to
from thinkledger.evidence.query_samples import needs_verifier, samples_of
from thinkledger.reports.figures.marks import (
    SCORE,
    basis_of,
    chunks,
    labels_of,
    line_of,
    mark_of,
    numeric_points,
    points_of,
    proxy_axis,
    short_name,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Figure, Line, Lines, Mark
from thinkledger.reports.figures.titles import score_words
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import PROXY_UNITS

_MOST_MEASURED = 4
_MOST_LEVELS = 3
_PROTOCOLS = Notice(
    "published-scores", "Sources differ from the local runs in prompt, grading and choice of problems."
)


def overlay_figures(scope: Scope) -> Iterator[Figure]:
    published = [one for one in scope.series if not one.measured and one.points[0].unit == "percent"]
    measured = [one for one in scope.sound_series if one.measured and numeric_points(one)]
    contests = grouped(measured, lambda one: (one.benchmark, one.proxy, _needs_verifier(one)))
    for (benchmark, proxy, verified), members in contests.items():
        others = [one for one in published if one.benchmark == benchmark and not one.points[0].subset]
        curves = [one for one in others if one.proxy == proxy and numeric_points(one)]
        curves = [one for one in curves if _needs_verifier(one) == verified]
        for own in chunks(
            sorted(members, key=lambda one: (scope.family_order(one.model), scope.variant_order(one))),
            _MOST_MEASURED,
        ):
            models = {_key(one.model): one.model for one in own}
            levels = [
                point
                for one in others
                for point in one.points
                if _key(one.model) in models and proxy == "C_tok" and _is_unbudgeted(point)
            ]
            if curves or levels:
                lines = [line_of(*parts) for parts in zip(own, labels_of(own), strict=True)]
                best, name = max((mark.y, line.label) for line in lines for mark in line.marks)
                top = max(point.score for point in (*points_of(curves), *levels[:_MOST_LEVELS]))
                lines = [*lines, *_published_lines(curves, levels[:_MOST_LEVELS], models)]
                yield Figure(
                    title(benchmark, "pass@k" if verified else PROXY_UNITS[proxy or "C_tok"]),
                    f"On {benchmark}, {name} reaches {score_words(best)} here,"
                    f" and the published points {score_words(top)}",
                    benchmark,
                    basis_of([*points_of([*own, *curves]), *levels]),
                    Lines(proxy_axis([*own, *curves]), SCORE, tuple(lines)),
                    warnings=(_PROTOCOLS,),
                )


def _published_lines(curves: Sequence[Series], levels: Sequence[Point], models: dict[str, str]) -> list[Line]:
    """The published points as lines. They are grey, except those of models that were also measured."""
    points = [point for one in curves for point in numeric_points(one)]
    by_model = grouped([*points, *levels], lambda point: models.get(_key(point.model)))
    return [
        Line(
            f"{short_name(model)}, published" if model else "other models, published",
            model,
            tuple(_named(point, point.proxy_value or 0) for point in members if point not in levels),
            "none",
            levels=tuple(_named(point, "no budget stated") for point in members if point in levels),
        )
        for model, members in sorted(by_model.items(), key=lambda item: item[0] or "")
    ]


def _named(point: Point, x: float | str) -> Mark:
    mark = mark_of(point, x)
    return replace(mark, low=None, high=None, note=title(point.model, mark.note))


def _is_unbudgeted(point: Point) -> bool:
    has_no_cap = point.proxy == "C_samp" or point.proxy_value is None
    return has_no_cap and samples_of(point) == 1 and not objection_to(point, "ranking")


def _needs_verifier(series: Series) -> bool:
    return needs_verifier(series.points[-1])


def _key(model: str) -> str:
    return name_key(short_name(model))
