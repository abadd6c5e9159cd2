"""Figures across models and benchmarks, made from points alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from thinkledger.analysis.audit.findings import metric_family
from thinkledger.evidence.eligibility import usable_for
from thinkledger.evidence.query_samples import needs_verifier, samples_of
from thinkledger.ledger.catalog_store import descriptions
from thinkledger.reports.figures.glossary import explain_grades
from thinkledger.reports.figures.marks import (
    MOST_LINES,
    basis_of,
    mark_of,
    numeric_points,
    origin_of,
    score_axis,
    short_names,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Cell, Figure, Heatmap, Line, Lines, Ranking
from thinkledger.reports.figures.titles import in_brackets, leader, score_words
from thinkledger.schema.catalog_records import Benchmark
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.vocabulary import GRADES, MECHANISM_NAMES, NATURAL

_MOST_RANKED = 20
_MOST_BENCHMARKS = 30
_LOCAL = "Run"
_MECHANISMS = {str(code): name for code, name in MECHANISM_NAMES.items()}


def ranking_figures(scope: Scope) -> Iterator[Figure]:
    benchmarks = descriptions(scope.ledger, Benchmark)
    for (benchmark, subset, _), points in grouped(_standing(scope), _contest).items():
        entries = list(grouped(points, lambda point: (point.model, point.measured)).values())
        if len(entries) < 2:
            continue
        ranked = sorted((_bests(entry) for entry in entries), key=lambda bests: -bests[0].score)
        # The user's own models are shown wherever they rank.
        room = max(_MOST_RANKED - sum(bests[0].measured for bests in ranked), 5)
        published = [bests for bests in ranked if not bests[0].measured][:room]
        shown = [bests for bests in ranked if bests[0].measured or bests in published]
        mixed = len({bests[0].measured for bests in shown}) > 1
        note = benchmarks[benchmark].contamination if benchmark in benchmarks else None
        rows, axis = _ranked_rows(shown, mixed), score_axis(points[0])
        yield Figure(
            title(benchmark, subset),
            f"On {benchmark}{in_brackets(subset)}, {_ranking_finding(rows, axis)}",
            benchmark,
            basis_of(point for bests in shown for point in bests),
            Ranking(axis, rows),
            f"{len(shown)} of {len(ranked)} are shown." if len(shown) < len(ranked) else "",
            tuple(_ranking_warnings([bests[0] for bests in shown], note)),
        )


def _ranking_finding(rows: Sequence[Line], axis: Axis) -> str:
    first, second = rows[:2]
    score = score_words(first.marks[0].y, axis)
    if first.marks[0].y == second.marks[0].y:
        finding = f"{first.label} and {second.label} rank first, at {score}"
    else:
        runner_up = f"{second.label} at {score_words(second.marks[0].y, axis)}"
        finding = f"{first.label} at {score} ranks first, before {runner_up}"
    highest = max(rows, key=lambda row: row.marks[-1].y)
    if highest is not first:
        finding += f"; with several samples, {highest.label} gets {score_words(highest.marks[-1].y, axis)}"
    return finding


def _ranking_warnings(points: Sequence[Point], contamination: str | None) -> Iterator[Notice]:
    if contamination:
        yield Notice("contaminated", contamination)
    # With one sample, pass@k and a vote are plain accuracy.
    families = {metric_family(point) for point in points if samples_of(point) == 1 and not point.measured}
    metrics = sorted({"accuracy" if name in ("pass@k", "majority") else name for name in families})
    if len(metrics) > 1:
        yield Notice("mixed-conditions", f"The scores are of several metrics: {', '.join(metrics[:6])}.")


def _standing(scope: Scope) -> list[Point]:
    """The points that may be ranked. pass@k is left out, because it needs a verifier that knows
    the answer.
    """
    places = {benchmark: place for place, benchmark in enumerate(scope.benchmarks)}
    return sorted(
        map(scope.on_equal_terms, usable_for("ranking", scope.points)),
        key=lambda point: places[point.benchmark],
    )


def _contest(point: Point) -> tuple[str, str | None, str]:
    return (point.benchmark, point.subset, point.unit)


def _bests(points: Sequence[Point]) -> list[Point]:
    """The best point with one sample and, if it is higher, the best with several."""
    best = max(points, key=lambda point: point.score)
    single = max((one for one in points if samples_of(one) == 1), key=lambda point: point.score, default=best)
    return [single, best] if best.score > single.score else [single]


def _ranked_rows(entries: Sequence[Sequence[Point]], mixed: bool) -> tuple[Line, ...]:
    names = short_names(bests[0].model for bests in entries)
    rows = []
    for bests in entries:
        first = bests[0]
        label = names[first.model]
        label += f" ({samples_of(first):,} samples)" if samples_of(first) > 1 else ""
        label += " (measured)" if mixed and first.measured else ""
        marks = tuple(mark_of(point, point.budget_text or "default") for point in bests)
        rows.append(Line(label, first.model if first.measured else None, marks))
    return tuple(rows)


def size_figures(scope: Scope) -> Iterator[Figure]:
    """Figures of score against model size, each for one source and the setting that most of its
    models share.
    """
    sized = [
        point
        for point in _standing(scope)
        if samples_of(point) == 1 and scope.book.describe(point.model).parameters_billion
    ]
    by_source = grouped(sized, lambda point: (*_contest(point), None if point.measured else point.source_id))
    for (benchmark, subset, _, source), stated in by_source.items():
        setting, points = max(grouped(stated, _setting).items(), key=lambda item: _coverage(item[1]))
        bests = [_bests(one)[0] for one in grouped(points, lambda point: point.model).values()]
        bests.sort(key=lambda point: scope.family_order(point.model))
        families = grouped(bests, lambda point: scope.book.describe(point.model).family or point.model)
        ladders = sorted(
            ((family, members) for family, members in families.items() if len(members) > 1),
            key=lambda ladder: -len(ladder[1]),
        )[:MOST_LINES]
        if not ladders:
            continue
        lines = [_size_line(scope, family, family, members) for family, members in ladders]
        if others := [point for point in bests if all(point not in members for _, members in ladders)]:
            lines.append(_size_line(scope, "other models", None, others))
        axis = Axis("Billions of parameters, log scale", "log")
        plot = Lines(axis, score_axis(points[0]), tuple(lines))
        finding = leader(benchmark, lines[: len(ladders)], "billion parameters", plot.y)
        best = max(bests, key=lambda point: point.score)
        if best in others:
            score = score_words(best.score, plot.y)
            finding = f"On {benchmark}, {best.model}, which is drawn in grey, scores highest at {score}"
        origin = source or "local runs"
        yield Figure(
            title(benchmark, subset, origin, setting),
            finding,
            benchmark,
            basis_of(bests),
            plot,
            f"From {origin}, with {setting}." if setting else f"From {origin}.",
        )


def _setting(point: Point) -> str:
    budget = point.budget_text if point.proxy != "C_samp" else point.budget_label or point.budget
    parts = (point.method, point.style, None if budget == NATURAL else budget)
    return ", ".join(str(part) for part in parts if part)


def _coverage(points: Sequence[Point]) -> tuple[int, float]:
    return len({point.model for point in points}), sum(point.score for point in points) / len(points)


def _size_line(scope: Scope, label: str, subject: str | None, points: Sequence[Point]) -> Line:
    marks = []
    for point in points:
        mark = mark_of(point, scope.book.describe(point.model).parameters_billion or 0)
        marks.append(replace(mark, note=title(point.model, point.budget_text, mark.note)))
    return Line(label, subject, tuple(marks), "solid" if subject else "none")


def sensitivity_figures(scope: Scope) -> Iterator[Figure]:
    gains = [gain for series in scope.sound_series for gain in _gains(series)]
    gains += [
        (point.score, point, f"{point.model}: a change as the source states it")
        for point in usable_for("advice", scope.points)
        if (point.kind, point.unit) == ("change", "percent") and not point.subset
    ]
    largest = {
        key: max(group, key=lambda gain: gain[0])
        for key, group in grouped(gains, lambda gain: (_row_name(gain[1]), gain[1].mechanism)).items()
        if key[1]
    }
    rows = list(dict.fromkeys(row for row, _ in sorted(largest, key=lambda key: -largest[key][0])))
    if not rows:
        return
    cells = []
    for row in rows[:_MOST_BENCHMARKS]:
        for mechanism in MECHANISM_NAMES:
            if found := largest.get((row, mechanism)):
                points_gained, point, note = found
                cells.append(
                    Cell(mechanism, row, points_gained, f"{points_gained:+z.1f}", note, origin_of(point))
                )
            else:
                cells.append(Cell(mechanism, row, None, "no evidence"))
    axes = Axis("", "labels", tuple(MECHANISM_NAMES)), Axis("", "labels", tuple(rows[:_MOST_BENCHMARKS]))
    cut = f" The first {_MOST_BENCHMARKS} of {len(rows)} rows." if len(rows) > _MOST_BENCHMARKS else ""
    basis = basis_of((point for _, point, _ in largest.values()), "derived")
    plot = Heatmap(*axes, "Gain (points)", tuple(cells))
    top = max(cells, key=lambda cell: float(cell.value or 0))
    finding = f"More compute gains most on {top.row}: {top.text} points, by {_MECHANISMS[top.column]}"
    yield Figure("Largest gain, by benchmark and mechanism", finding, "", basis, plot, cut.strip())


def _row_name(point: Point) -> str:
    """The heatmap row of a point. pass@k gets a row of its own, because it needs a verifier and a vote does
    not.
    """
    marks = {"measured": point.measured, "pass@k": needs_verifier(point)}
    listed = ", ".join(mark for mark, holds in marks.items() if holds)
    return f"{point.benchmark} ({listed})" if listed else point.benchmark


def _gains(series: Series) -> Iterator[tuple[float, Point, str]]:
    """Yield the gain from a series' least budget to its best larger one, with that point and a note.

    Numbers and labels cannot be ordered together, so labels are used only if there are under two numbers.
    """
    numeric = numeric_points(series)
    labelled = [point for point in series.points if point.proxy_value is None]
    points = numeric if len(numeric) > 1 else labelled
    later = [point for point in points if point.budget_text != points[0].budget_text]
    if not later or points[0].unit != "percent":
        return
    for alike in grouped(later, _row_name).values():
        first, best = points[0], max(alike, key=lambda point: point.score)
        span = f"{first.score:.1f} at {first.budget_text}, {best.score:.1f} at {best.budget_text}"
        yield best.score - first.score, best, title(best.model, best.conditions_text, span)


def evidence_figures(scope: Scope) -> Iterator[Figure]:
    if not scope.points:
        return
    counts: Counter[tuple[str | None, str]] = Counter(
        (point.mechanism, _LOCAL if point.measured else point.grade) for point in scope.points
    )
    columns = (_LOCAL, *GRADES) if scope.points[0].measured else GRADES
    rows = {code: f"{code} {name}" for code, name in MECHANISM_NAMES.items()} | {None: "no mechanism"}
    cells = tuple(
        Cell(column, row, counts[code, column] or None, f"{counts[code, column]:,}")
        for code, row in rows.items()
        for column in columns
    )
    plot = Heatmap(
        Axis("Grade", "labels", columns), Axis("", "labels", tuple(rows.values())), "Points", cells
    )
    caption = "Measured points, which are all A1, are counted apart under Run." if _LOCAL in columns else ""
    most = max(cells, key=lambda cell: float(cell.value or 0))
    kind = "measured" if most.column == _LOCAL else f"of grade {most.column}"
    finding = (
        f"The largest group of points, {most.text} of {len(scope.points):,}, is {kind} and on {most.row}"
    )
    yield Figure(
        "Points by mechanism and grade",
        finding,
        "",
        basis_of(scope.points),
        plot,
        f"{explain_grades()} {caption}",
    )
