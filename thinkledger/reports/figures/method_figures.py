"""Figures of revision and search beside voting and longer thinking."""

from collections.abc import Iterator

from thinkledger.analysis.ways_to_spend import ALL_LEVELS, Level, Stage, Way, Ways, compare_ways
from thinkledger.reports.figures.marks import SCORE, run_origin, short_name, title
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Figure, Line, Lines, Mark
from thinkledger.reports.figures.titles import score_words
from thinkledger.schema.amounts import amount
from thinkledger.schema.wording import counted

_MOST_LEVELS = 5


def way_figures(scope: Scope) -> Iterator[Figure]:
    """All problems, then every level at equal tokens in one chart, and then the curves of each level."""
    for ways in compare_ways(scope.whole_runs):
        whole, *levels = ways.levels[: 1 + _MOST_LEVELS]
        yield _curves(ways, whole)
        if levels:
            yield _by_difficulty(ways, levels)
        yield from (_curves(ways, level) for level in levels)


def _curves(ways: Ways, level: Level) -> Figure:
    lines = tuple(
        Line(way.name, f"way {way.name}", tuple(_mark(way, stage, stage.mean_tokens) for stage in way.stages))
        for way in level.ways
    )
    problems = ways.benchmark if level.name == ALL_LEVELS else f"{ways.benchmark}, {level.label}"
    return Figure(
        title(short_name(ways.model), problems),
        f"At {amount(level.equal_tokens, 'tokens')} a query, {_leaders(level, scored=True)} for"
        f" {short_name(ways.model)} on {problems}",
        ways.benchmark,
        ("measured",),
        Lines(Axis("Mean tokens per query, log scale", "log"), SCORE, lines),
        f"{counted(level.n_problems, 'problem')}, which every way has tried.",
    )


def _by_difficulty(ways: Ways, levels: list[Level]) -> Figure:
    marks: dict[str, list[Mark]] = {}
    for level in levels:
        for way in level.ways:
            if stage := way.at_equal_tokens:
                marks.setdefault(way.name, []).append(_mark(way, stage, level.label))
    lines = tuple(Line(name, f"way {name}", tuple(own)) for name, own in marks.items())
    first, last = levels[0], levels[-1]
    sizes = "; ".join(
        f"{level.label} has {counted(level.n_problems, 'problem')}, at {amount(level.equal_tokens, 'tokens')}"
        for level in levels
    )
    left_out = (
        f" {len(levels)} of {len(ways.levels) - 1} levels are shown."
        if len(ways.levels) > 1 + len(levels)
        else ""
    )
    return Figure(
        title(short_name(ways.model), ways.benchmark, "by difficulty"),
        f"At equal tokens, {_leaders(first)} on {first.label} problems, and {_leaders(last)} on"
        f" {last.label} problems, for {short_name(ways.model)} on {ways.benchmark}",
        ways.benchmark,
        ("measured", "derived"),
        Lines(Axis("Difficulty", "labels", tuple(level.label for level in levels)), SCORE, lines),
        f"{sizes[0].upper()}{sizes[1:]}.{left_out}",
    )


def _mark(way: Way, stage: Stage, x: float | str) -> Mark:
    note = f"{stage.setting}; {amount(stage.mean_tokens, 'tokens')} used"
    return Mark(x, stage.score.value, stage.score.low, stage.score.high, run_origin(way.run), note)


def _leaders(level: Level, scored: bool = False) -> str:
    """Words that name the ways with the highest score, as rounded for print.

    The intervals in the chart say whether the lead is sure.
    """
    scores = {
        way.name: round(way.at_equal_tokens.score.value, 1) for way in level.ways if way.at_equal_tokens
    }
    best = max(scores.values())
    names = [name for name, score in scores.items() if score == best]
    verb = "scores highest" if len(names) == 1 else "tie"
    return f"{' and '.join(names)} {verb}" + (f" ({score_words(best)})" if scored else "")
