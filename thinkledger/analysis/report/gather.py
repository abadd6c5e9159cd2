"""Gathering a whole report, or one chart of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import count

from thinkledger.analysis.report.answers import Limits, gather_answers
from thinkledger.analysis.report.contents import Gallery, Gap, Report, Section
from thinkledger.analysis.report.figures import Basis, Figure, Tiers
from thinkledger.analysis.report.kinds import KINDS, OUTLINE, Kind
from thinkledger.analysis.report.scope import Filters, Scope
from thinkledger.analysis.report.traces import gather_examples
from thinkledger.ledger.catalog import descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.catalog import Source
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.names import slug
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.results import Rows

MOST_FIGURES = 30
"""Of one kind in one report. `plot` reaches the rest."""


@dataclass(frozen=True)
class ChartRow:
    chart: str
    title: str
    basis: tuple[Basis, ...]


@dataclass(frozen=True)
class FoundFigure:
    figure: Figure
    peers: Sequence[Figure]
    """All the figures of its kind."""
    models: Sequence[str]
    warnings: Sequence[Notice]


def gather_report(
    ledger: Ledger, filters: Filters, limits: Limits, *, seed: int = 0, progress: Progress = silent
) -> Report:
    scope = Scope(ledger, filters, seed)
    progress("Choosing what to run", 0, len(OUTLINE) + 1)
    answers = gather_answers(scope, limits)
    sections, gaps = [], []
    for done, part in enumerate(OUTLINE, start=1):
        progress(part.title, done, len(OUTLINE) + 1)
        galleries = []
        for kind in part.kinds:
            if figures := _figures(scope, kind):
                left_out = len(figures[MOST_FIGURES:])
                galleries.append(
                    Gallery(kind.name, kind.title, kind.caption, figures[:MOST_FIGURES], left_out)
                )
            else:
                gaps.append(Gap(kind.title, kind.needs, kind.command))
        tables = tuple(table for gather in part.tables if (table := gather(scope)).rows)
        if galleries or tables:
            sections.append(Section(f"section-{slug(part.title)}", part.title, tuple(galleries), tables))
    cited = {point.source_id for point in scope.points}
    return Report(
        ledger_name=ledger.path.name,
        made_on=date.today().isoformat(),
        scope=_scope_words(scope),
        limits=limits.words,
        answers=answers,
        sections=tuple(sections),
        examples=gather_examples(scope),
        gaps=tuple(gaps),
        sources=tuple(source for source in descriptions(ledger, Source).values() if source.id in cited),
        models=scope.models,
        warnings=_doubts(scope),
    )


def list_charts(ledger: Ledger, name: str | None, filters: Filters) -> Rows[ChartRow]:
    kinds = KINDS.values() if name is None else [_kind(name)]
    scope = Scope(ledger, filters)
    figures = [figure for kind in kinds for figure in _figures(scope, kind)]
    return Rows([ChartRow(figure.name, figure.title, figure.basis) for figure in figures])


def find_figure(ledger: Ledger, name: str, filters: Filters, *, tier: str, seed: int = 0) -> FoundFigure:
    """The figure of this name or, given only a kind, its first."""
    kind, scope = _kind(name), Scope(ledger, filters, seed)
    figures = _figures(scope, kind)
    if not figures:
        where = f"for {filters}" if str(filters) else f"in {ledger.path}"
        raise ThinkledgerError(
            f"There is no {kind.name} chart {where}. It needs {kind.needs}: `{kind.command}`."
        )
    matches = [figure for figure in figures if name in (kind.name, figure.name)]
    if not matches:
        raise unknown_name(
            "chart", name, (one.name for one in figures), f"`thinkledger plot {kind.name}` lists them."
        )
    figure = matches[0]
    if isinstance(figure.plot, Tiers):
        if tier not in (tiers := [one.name for one in figure.plot.tiers]):
            raise unknown_name("tier", tier, tiers)
        figure = replace(figure, plot=replace(figure.plot, chosen=tier))
    several = (
        f"This is {figure.name}, the first of {len(matches)}. `thinkledger plot {kind.name}` lists them."
    )
    return FoundFigure(
        figure, figures, scope.models, [Notice("several-charts", several)] if matches[1:] else []
    )


def _kind(name: str) -> Kind:
    kind = name.partition("/")[0]
    if kind not in KINDS:
        raise unknown_name("kind of chart", kind, KINDS, "`thinkledger plot` lists the charts.")
    return KINDS[kind]


def _figures(scope: Scope, kind: Kind) -> tuple[Figure, ...]:
    """The user's own come first. Each gets a name that no other has."""
    named: dict[str, Figure] = {}
    for figure in sorted(kind.figures(scope), key=lambda figure: "measured" not in figure.basis):
        stem = f"{kind.name}/{slug(figure.title)}"
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in named)
        named[name] = replace(figure, name=name)
    return tuple(named.values())


def _scope_words(scope: Scope) -> str:
    def counted(number: int, noun: str) -> str:
        return f"{number:,} {noun}{'s' * (number != 1)}"

    published = [point for point in scope.points if not point.measured]
    attempts = sum(
        run.rows.size + sum(problem.n_samples or 0 for problem in run.problems) for run in scope.runs
    )
    parts = []
    if scope.runs:
        parts.append(f"{counted(attempts, 'attempt')} in {counted(len(scope.runs), 'run')}")
    if published:
        sources = len({point.source_id for point in published})
        parts.append(f"{counted(len(published), 'published point')} from {counted(sources, 'source')}")
    models, benchmarks = (
        len({getattr(point, key) for point in scope.points}) for key in ("model", "benchmark")
    )
    narrowed = f" Narrowed to {scope.filters}." if str(scope.filters) else ""
    span = f"{counted(models, 'model')} and {counted(benchmarks, 'benchmark')}"
    return f"From {scope.ledger.path.name}: {' and '.join(parts) or 'no points'}, on {span}.{narrowed}"


def _doubts(scope: Scope) -> tuple[Notice, ...]:
    if not scope.points:
        return (Notice("no-points", "The ledger holds no points. `thinkledger ingest` adds the literature."),)
    unfinished = [one.run.name for one in scope.runs if one.run.state != "finished"]
    message = f"These runs are not finished, so their figures may change: {', '.join(unfinished)}."
    return (Notice("unfinished-run", message),) if unfinished else ()
