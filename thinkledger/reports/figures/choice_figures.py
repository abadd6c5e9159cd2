"""The report's first chart: score against cost for each model, with the choice and the ladder marked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from thinkledger.analysis.deployment.choosing import Decision, best_within, by_cost, cost_axis
from thinkledger.analysis.deployment.options import Option
from thinkledger.analysis.deployment.reasons import cost_in_words
from thinkledger.fitting.selection.pareto import rising
from thinkledger.reports.figures.marks import (
    MEASURE_AXES,
    MOST_LINES,
    basis_of,
    option_mark,
    setting_words,
    short_name,
    short_names,
)
from thinkledger.reports.figures.model_stops import is_one_curve, model_stop
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Basis, Callout, Figure, Line, Lines, Mark, Ranking
from thinkledger.reports.figures.titles import score_words, sentences
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import COSTS, NO_LIMITS, Limits
from thinkledger.schema.limits import Axis as CostAxis
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import NATURAL
from thinkledger.schema.wording import counted

_MOST_COLOURED = 8
_MOST_RANKED = 14
_MOST_BEATEN = 60
"""The most options drawn below their models' lines. More would be a cloud, so then none is drawn."""
_VERBS = {"accuracy": "scored", "agreement": "agreed", "win rate": "won"}


def choice_figures(scope: Scope) -> Iterator[Figure]:
    for benchmark in scope.benchmarks:
        if scope.candidates(benchmark).members:
            yield _figure(scope, benchmark)


def _figure(scope: Scope, benchmark: str) -> Figure:
    options, points = (
        scope.candidates(benchmark).options,
        {one.id: one for one in scope.benchmarks[benchmark]},
    )
    axis, limits, decision = cost_axis(options), scope.limits_on(benchmark), scope.decision(benchmark)
    role, marked = marked_option(options, limits, decision)
    title = f"Nothing fits on {benchmark}"
    if marked is not None:
        title = f"{role}: {option_finding(options[marked], benchmark, axis)}"
    basis: tuple[Basis, ...] = basis_of(points[one.point_id] for one in options if one.point_id in points)
    basis = basis or ("measured",)
    callouts = tuple(_callouts(scope, benchmark, role, marked))
    drawn = [options[index] for index in by_cost(options, axis) if options[index].cost(axis)]
    if not drawn:
        caption = "No cost is known, so the best models are ranked by their scores. Bars are 95% intervals."
        return Figure(benchmark, title, benchmark, basis, _ranking(options, points, callouts), caption)
    lines, remarks = _lines(options, drawn, points)
    if missing := len(options) - len(drawn):
        remarks.append(f"Not drawn, for lack of a cost: {counted(missing, 'option')} of {len(options):,}.")
    if any(one.assumed_cost for one in drawn):
        remarks.append("Where a source counts no tokens, dollars are assumed.")
        basis = (*basis, "scenario")
    plot = Lines(
        Axis(f"{COSTS[axis].title}, log scale", "log", dollars=axis == "usd"),
        MEASURE_AXES[options[0].measure],
        lines,
        callouts=callouts,
        reach=tuple(Mark(one.cost(axis) or drawn[0].cost(axis) or 0, one.score) for one in options),
        faded=limits.without,
        most_with_intervals=2,
    )
    return Figure(benchmark, title, benchmark, basis, plot, sentences(*remarks, plot.interval_words))


def _ranking(options: Sequence[Option], points: dict[str, Point], callouts: tuple[Callout, ...]) -> Ranking:
    names = short_names(one.model for one in options)
    bests = {one.model: one for one in sorted(options, key=lambda one: one.ranking_score)}.values()
    rows = tuple(
        Line(names[one.model], one.model, (option_mark(one, setting_words(one), points),))
        for one in sorted(bests, key=lambda one: -one.ranking_score)[:_MOST_RANKED]
    )
    return Ranking(MEASURE_AXES[options[0].measure], rows, callouts, tuple(one.score for one in options))


def _lines(
    options: Sequence[Option], drawn: Sequence[Option], points: dict[str, Point]
) -> tuple[tuple[Line, ...], list[str]]:
    """The chart's lines, and the sentences that explain them."""
    axis, groups = cost_axis(options), _line_groups(options, drawn)
    lines, remarks = [], []
    for rank, (label, members) in enumerate(groups.items()):
        is_coloured, model = rank < _MOST_COLOURED, members[0].model
        marks = tuple(
            replace(option_mark(one, one.cost(axis) or 0, points), tag=_effort(one) if is_coloured else "")
            for one in members
        )
        line = Line(label, model if is_coloured else None, marks, model=model)
        lines.append(line if is_one_curve(members) else _best_at_each_cost(line))
    if not all(map(is_one_curve, groups.values())):
        remarks.append("A line follows the best that its model does at each cost.")
    if sum(len(line.beaten) for line in lines) > _MOST_BEATEN:
        lines = [replace(line, beaten=()) for line in lines]
    if len(lines) > 2 and all(len(line.marks) == 1 for line in lines):
        edge = (drawn[index] for index in rising(range(len(drawn)), [one.ranking_score for one in drawn]))
        lines.append(Line("", None, tuple(Mark(one.cost(axis) or 0, one.score) for one in edge), "dotted"))
        remarks.append("The dotted line joins the models that no cheaper one beats.")
    if any(one.own_score is not None for one in drawn):
        remarks.append("Some options saw fewer problems than others, so their scores are rougher.")
    return tuple(lines), remarks


def _effort(option: Option) -> str:
    is_effort = isinstance(option.budget, str) and option.budget != NATURAL and option.k == 1
    return str(option.budget) if is_effort else ""


def _line_groups(options: Sequence[Option], drawn: Sequence[Option]) -> dict[str, list[Option]]:
    """The options of each line, by label: one line per model, with the ladder's models first.

    If there is only one model, it gets a line for each way of running it.
    """
    names = short_names(one.model for one in options)
    ways = grouped(drawn, lambda one: (one.method, one.style, ", ".join(one.differences)))
    if len(names) == 1 and 1 < len(ways) <= MOST_LINES:
        varied = [len(set(column)) > 1 for column in zip(*ways, strict=True)]
        return {
            ", ".join(filter(None, (*names.values(), *compress(way, varied)))): members
            for way, members in sorted(
                ways.items(), key=lambda way: -max(one.ranking_score for one in way[1])
            )
        }
    decision, by_model = best_within(options, NO_LIMITS), grouped(drawn, lambda one: one.model)
    leading = [options[index].model for index in (*decision.ladder.values(), *decision.frontier[::-1])]
    others = sorted(by_model, key=lambda model: -max(one.ranking_score for one in by_model[model]))
    return {names[model]: by_model[model] for model in (*leading, *others) if model in by_model}


def _best_at_each_cost(line: Line) -> Line:
    """The line through only the best marks, continued level to the dearest option so that a plateau shows."""
    marks = line.marks
    kept = rising(range(len(marks)), [mark.y for mark in marks])
    best = [marks[index] for index in kept]
    if best[-1] is not marks[-1]:
        best.append(Mark(marks[-1].x, best[-1].y, best[-1].low, best[-1].high))
    beaten = tuple(mark for index, mark in enumerate(marks) if index not in kept)
    return replace(line, marks=tuple(best), beaten=beaten)


# What follows is repeated by the page's `answer.js`, for when a control moves.


def marked_option(options: Sequence[Option], limits: Limits, decision: Decision) -> tuple[str, int | None]:
    """The word for the option that the first screen is about, and its index."""
    if decision.choice is not None:
        is_unpromised = decision.ruling and decision.ruling.verdict != "holds"
        return "Likeliest" if is_unpromised else "Choice", decision.choice
    if decision.ruling:
        return "Nearest", decision.ruling.claim.option
    excesses = {}
    for index, option in enumerate(options):
        costs = [option.limited_cost(axis) for axis in limits.costs]
        if costs and None not in costs and option.model not in limits.without:
            ratios = ((cost or 0) / limit for cost, limit in zip(costs, limits.costs.values(), strict=True))
            excesses[index] = (max(ratios), -option.ranking_score)
    return "Nearest", min(excesses, key=excesses.__getitem__, default=None)


def _callouts(scope: Scope, benchmark: str, role: str, marked: int | None) -> Iterator[Callout]:
    options, decision = scope.candidates(benchmark).options, scope.decision(benchmark)
    axis, today = cost_axis(options), decision.goal.against
    several_models = len({one.model for one in options}) > 1
    for number, index in enumerate(decision.ladder.values(), start=1):
        if cost := options[index].cost(axis):
            yield Callout("rung", str(number), cost, options[index].score)
    if marked is not None:
        label = option_label(options[marked], several_models)
        yield Callout("choice", f"{role}: {label}", options[marked].cost(axis) or None, options[marked].score)
    if today is not None and today != marked:
        label = option_label(options[today], several_models)
        yield Callout("other", f"Today: {label}", options[today].cost(axis) or None, options[today].score)
    elif marked is not None and (stop := model_stop(scope, benchmark, options[marked].model).callout):
        yield stop


def option_label(option: Option, with_model: bool) -> str:
    if with_model and option.budget in (None, NATURAL) and option.k == 1:
        return short_name(option.model)
    return f"{short_name(option.model)}, {setting_words(option)}" if with_model else setting_words(option)


def option_finding(option: Option, benchmark: str, axis: CostAxis) -> str:
    result = f"{_VERBS[option.measure]} {score_words(option.score)}"
    finding = f"{option_label(option, with_model=True)}, which {result} on {benchmark}"
    return finding if option.cost(axis) is None else f"{finding} for {cost_in_words(option, axis)}"
