"""Gathering a whole report, or one chart of it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from itertools import chain, count, islice

from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.evidence.workloads import TIERS
from thinkledger.fitting.curves.forms import FORMS
from thinkledger.ledger.catalog_store import descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.reports.figures.answers import answer_of
from thinkledger.reports.figures.contents import Answer, Gallery, Gap, Report, Section
from thinkledger.reports.figures.evidence_tables import audit_table, ledger_table
from thinkledger.reports.figures.glossary import explain
from thinkledger.reports.figures.kinds import CHOICE, GROUPS, KINDS, OUTLINE, Kind
from thinkledger.reports.figures.problem_grids import gather_problem_sets
from thinkledger.reports.figures.scope import Filters, Scope, flag_words
from thinkledger.reports.figures.shapes import Basis, Figure, Heatmap, Lines, Tiers
from thinkledger.reports.figures.titles import sentences
from thinkledger.schema.catalog_records import Source
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import NO_LIMITS, Limits
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.rows import Rows
from thinkledger.schema.spellings import slug
from thinkledger.schema.wording import counted


@dataclass(frozen=True)
class ChartRow:
    chart: str
    title: str
    basis: tuple[Basis, ...]


@dataclass(frozen=True)
class FoundFigure:
    figure: Figure
    models: Sequence[str]
    warnings: Sequence[Notice]


def gather_report(
    ledger: Ledger,
    filters: Filters,
    limits: Limits,
    *,
    seed: int = 0,
    by: str | None = None,
    with_text: bool = True,
    progress: Progress = silent,
) -> Report:
    scope = Scope(ledger, filters, limits, seed, by=by, with_text=with_text)
    progress("Choosing what to run", 0, len(OUTLINE) + 1)
    answers = [
        answer_of(scope, benchmark)
        for benchmark, points in scope.benchmarks.items()
        if any(point.is_percent_level for point in points)
    ]
    sections, own = [], []
    for done, part in enumerate(OUTLINE, start=1):
        progress(part.title, done, len(OUTLINE) + 1)
        galleries = [gallery for kind in part.kinds for gallery in _galleries(scope, kind)]
        own += [gallery for leads, gallery in galleries if leads]
        others = tuple(gallery for leads, gallery in galleries if not leads)
        tables = tuple(table for gather in part.tables if (table := gather(scope)).rows)
        sections.append(Section(f"section-{slug(part.title)}", part.title, others, tables))
    drawn = {gallery.name for gallery in chain(own, *(section.galleries for section in sections))}
    cited = {point.source_id for point in scope.points}
    return Report(
        ledger_name=ledger.path.name,
        made_on=date.today().isoformat(),
        scope=_scope_words(scope),
        limit_flags=" ".join(flag_words(_question_flags(limits, by))),
        answers=_with_evidence(scope, answers, own),
        sections=tuple(section for section in sections if section.galleries or section.tables),
        tables=tuple(table for table in (ledger_table(scope), audit_table(scope)) if table.rows),
        attempt_commands={one.run.id: scope.command("attempts", run=one.run.name) for one in scope.runs},
        gaps=tuple(
            Gap(kind.title, kind.needs, kind.command)
            for part in OUTLINE
            for kind in part.kinds
            if kind.name not in drawn
        ),
        sources=tuple(source for source in descriptions(ledger, Source).values() if source.id in cited),
        models=scope.models,
        warnings=_warnings(scope),
    )


def list_charts(ledger: Ledger, name: str | None, filters: Filters, by: str | None = None) -> Rows[ChartRow]:
    """List the charts of the kind `name`, or of all kinds."""
    kinds = KINDS.values() if name is None else [_kind(name)]
    scope = Scope(ledger, filters, by=by)
    return Rows([ChartRow(one.name, one.title, one.basis) for kind in kinds for one in _figures(scope, kind)])


def find_figure(
    ledger: Ledger,
    name: str,
    filters: Filters,
    *,
    tier: str,
    seed: int = 0,
    limits: Limits = NO_LIMITS,
    by: str | None = None,
    form: str | None = None,
) -> FoundFigure:
    """The figure of this name or, given only a kind, its first."""
    kind, passed = _kind(name), []
    listing = f"`thinkledger plot {kind.name}` lists them."
    if (limits != NO_LIMITS or by) and kind not in (CHOICE, GROUPS):
        raise ThinkledgerError(
            f"Limits and --by change only the charts `{CHOICE.name}` and `{GROUPS.name}`."
            f" Drop them for `{kind.name}`."
        )
    if form is not None and form not in FORMS:
        raise unknown_name("form", form, FORMS)
    if form and not kind.fitted:
        fitted = ", ".join(one.name for one in KINDS.values() if one.fitted)
        raise ThinkledgerError(f"A {kind.name} chart draws no fit, so drop --form. It is for {fitted}.")
    scope = Scope(ledger, filters, limits, seed, by=by, form=form)
    figures = _figures(scope, kind)
    for figure in figures:
        if name in (kind.name, figure.name):
            several = Notice("assumption", f"This is {figure.name}, the first of several. {listing}")
            warnings = [several] if name == kind.name and next(figures, None) else []
            return FoundFigure(_in_tier(figure, tier), scope.models, warnings)
        passed.append(figure.name)
    if passed:
        raise unknown_name("chart", name, passed, listing)
    where = f"for {filters}" if str(filters) else f"in {ledger.path}"
    raise ThinkledgerError(f"There is no {kind.name} chart {where}. It needs {kind.needs}: `{kind.command}`.")


def _in_tier(figure: Figure, tier: str) -> Figure:
    if tier not in (tiers := [scenario.name for scenario in TIERS]):
        raise unknown_name("tier", tier, tiers)
    return (
        replace(figure, plot=replace(figure.plot, chosen=tier)) if isinstance(figure.plot, Tiers) else figure
    )


def _with_evidence(scope: Scope, answers: Sequence[Answer], own: Sequence[Gallery]) -> tuple[Answer, ...]:
    """The answers with their charts attached. Measured benchmarks come first, then those with a choice."""
    charts = {figure.benchmark: figure for figure in _figures(scope, CHOICE)}
    problem_sets = gather_problem_sets(scope)
    return tuple(
        replace(
            answer,
            figure=charts.get(answer.benchmark),
            problem_sets=tuple(problem_sets.get(answer.benchmark, ())),
            galleries=tuple(one for one in own if one.figures[0].benchmark == answer.benchmark),
        )
        for answer in sorted(answers, key=lambda answer: (not answer.measured, answer.choice is None))
    )


def _galleries(scope: Scope, kind: Kind) -> Iterator[tuple[bool, Gallery]]:
    """The kind's galleries, each with whether it goes under its benchmark's answer as the user's own
    evidence.
    """
    figures = tuple(islice(_figures(scope, kind), kind.most))
    homes = grouped(figures, lambda one: one.benchmark if kind.leads and "measured" in one.basis else None)
    for benchmark, members in homes.items():
        yield (
            benchmark is not None,
            Gallery(
                kind.name, kind.title, kind.caption, tuple(members), len(figures) < kind.most, kind.first
            ),
        )


def _kind(name: str) -> Kind:
    kind = name.partition("/")[0]
    if kind not in KINDS:
        raise unknown_name("kind of chart", kind, KINDS, "`thinkledger plot` lists the charts.")
    return KINDS[kind]


def _figures(scope: Scope, kind: Kind) -> Iterator[Figure]:
    """Yield the kind's figures, each computed only when it is asked for, and each with a unique name."""
    taken: set[str] = set()
    for figure in kind.figures(scope):
        stem = f"{kind.name}/{slug(figure.key)}"
        name = next(name for name in chain([stem], (f"{stem}-{n}" for n in count(2))) if name not in taken)
        taken.add(name)
        # The `choice` chart's command gets no limits here: the page adds them from its controls.
        asked = _question_flags(scope.limits_on(figure.benchmark), scope.by) if kind is GROUPS else {}
        command = scope.command("plot", name, **asdict(scope.filters), **asked, seed=scope.seed or None)
        caption = figure.caption if kind is CHOICE else sentences(figure.caption, explain(*_named_in(figure)))
        yield replace(figure, name=name, command=command, caption=caption)


def _question_flags(limits: Limits, by: str | None) -> dict[str, object]:
    defaults = asdict(NO_LIMITS)
    return {name: value for name, value in asdict(limits).items() if value != defaults[name]} | {"by": by}


def _named_in(figure: Figure) -> Iterator[str]:
    yield from (figure.title, figure.caption)
    if isinstance(figure.plot, Lines):
        yield from (line.label for line in figure.plot.lines)
    if isinstance(figure.plot, Heatmap):
        yield from figure.plot.columns.labels
        yield from (cell.text for cell in figure.plot.cells)


def _scope_words(scope: Scope) -> str:
    published = [point for point in scope.points if not point.measured]
    attempts = sum(run.rows.size for run in scope.runs)
    samples = sum(problem.n_samples or 0 for run in scope.runs for problem in run.problems)
    parts = []
    if scope.runs:
        held = (
            attempts and counted(attempts, "attempt"),
            samples and f"counts of {counted(samples, 'sample')}",
        )
        parts.append(
            f"{counted(len(scope.runs), 'run')} with {' and '.join(str(one) for one in held if one)}"
        )
    if published:
        sources = len({point.source_id for point in published})
        parts.append(f"{counted(len(published), 'published point')} from {counted(sources, 'source')}")
    models, benchmarks = (
        len({getattr(point, key) for point in scope.points}) for key in ("model", "benchmark")
    )
    narrowed = f" Narrowed to {scope.filters}." if str(scope.filters) else ""
    span = f"{counted(models, 'model')} and {counted(benchmarks, 'benchmark')}"
    return f"From {scope.ledger.path.name}: {'; '.join(parts) or 'no points'}. In all, {span}.{narrowed}"


def _warnings(scope: Scope) -> tuple[Notice, ...]:
    if not scope.points:
        return (Notice("no-match", "The ledger holds no points. `thinkledger ingest` adds the literature."),)
    return tuple(stored_run_warnings(scope.ledger, (one.run.id for one in scope.runs)))
