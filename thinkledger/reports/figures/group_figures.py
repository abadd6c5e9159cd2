"""Scores and choices for each value of a problems' column, as `--by` asks for them."""

from collections.abc import Iterator

from thinkledger.analysis.deployment import reasons
from thinkledger.analysis.deployment.choosing import by_cost, cost_axis
from thinkledger.analysis.deployment.options import Option
from thinkledger.analysis.deployment.promises import Promise
from thinkledger.analysis.deployment.recommendation import GroupChoice, Recommendation
from thinkledger.reports.figures.choice_figures import option_label
from thinkledger.reports.figures.contents import ReportTable, SortedNumber
from thinkledger.reports.figures.evidence_tables import number
from thinkledger.reports.figures.marks import MEASURE_AXES
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Cell, Figure, Heatmap, Origin
from thinkledger.reports.figures.titles import score_words
from thinkledger.schema.wording import counted

_MOST_OPTIONS = 10
_NO_VALUE = "(none)"


def group_table(advice: Recommendation) -> ReportTable | None:
    if not advice.by:
        return None
    caption = (
        f"{advice.headline} The last column is what the one setting for all scored in the group. These"
        " answers are for the flags that the report was made with, and do not follow the controls above."
    )
    headers = (advice.by, "Problems", "Choice", "Scored", "Cost", "Promise", "One for all")
    return ReportTable(
        "groups", f"What to run for each {advice.by}", caption, headers, tuple(map(_row, advice.groups))
    )


def _row(group: GroupChoice) -> tuple[str | SortedNumber, ...]:
    choice = group.choice
    return (
        group.value or _NO_VALUE,
        number(group.n_problems, ",d"),
        choice.in_words(brief=True) if choice else "nothing fits",
        SortedNumber(choice.score, _with_interval(choice)) if choice else number(None, ""),
        reasons.costs_in_words(choice) if choice else "",
        _promise_words(group.promise),
        SortedNumber(group.single_score, "—" if group.single_score is None else f"{group.single_score:.1f}%"),
    )


def _with_interval(option: Option) -> str:
    interval = "" if option.low is None else f" ({option.low:.1f} to {option.high:.1f})"
    return f"{option.score:.1f}%{interval}"


def _promise_words(promise: Promise | None) -> str:
    if promise is None:
        return "not asked for"
    if promise.made:
        return "keep it" if promise.keep else "made"
    return "none" if promise.chance is None else f"none, with {reasons.chance_in_words(promise.chance)}"


def group_figures(scope: Scope) -> Iterator[Figure]:
    for benchmark in scope.benchmarks if scope.by else ():
        if (advice := scope.advice(benchmark)).groups:
            yield _figure(scope, benchmark, advice)


def _figure(scope: Scope, benchmark: str, advice: Recommendation) -> Figure:
    """A heatmap of groups by options: the one setting for all, the baseline, each group's choice and the best
    others.
    """
    options, decision = scope.candidates(benchmark).options, scope.decision(benchmark)
    places = {_identity(one): index for index, one in enumerate(options)}
    in_groups = [{places[_identity(one)]: one for one in group.options} for group in advice.groups]
    chosen = [places[_identity(group.choice)] for group in advice.groups if group.choice]
    others = sorted(
        range(len(options)), key=lambda index: (options[index].k > 1, -options[index].ranking_score)
    )
    wanted = [
        index for index in (decision.choice, decision.goal.against, *chosen, *others) if index is not None
    ]
    shown = list(dict.fromkeys(wanted))[:_MOST_OPTIONS]
    several_models = len({one.model for one in options}) > 1
    labels = {index: option_label(options[index], several_models) for index in shown}
    if len(set(labels.values())) < len(labels):
        labels = {index: options[index].in_words(brief=True) for index in shown}
    rows = [index for index in by_cost(options, cost_axis(options)) if index in labels]
    groups = list(zip(advice.groups, in_groups, strict=True))
    cells = [_cell(group, labels[index], found.get(index)) for group, found in groups for index in rows]
    own = {group.value or _NO_VALUE: found[shown[0]].score for group, found in groups if shown[0] in found}
    lowest, highest = min(own, key=own.__getitem__), max(own, key=own.__getitem__)
    finding = (
        f"By {advice.by}, {labels[shown[0]]} ranges from {score_words(own[lowest])} ({lowest}) to"
        f" {score_words(own[highest])} ({highest})"
    )
    plot = Heatmap(
        Axis("", "labels", tuple(labels[index] for index in rows)),
        Axis("", "labels", tuple(group.value or _NO_VALUE for group in advice.groups)),
        MEASURE_AXES[options[0].measure].title,
        tuple(cells),
    )
    caption = f"{len(shown)} of {len(options):,} options are shown." if len(shown) < len(options) else ""
    return Figure(benchmark, finding, benchmark, ("measured",), plot, caption)


def _identity(option: Option) -> tuple[object, ...]:
    return option.source, option.budget, option.k, option.selection, option.ranked_by, option.stop_confidence


def _cell(group: GroupChoice, label: str, option: Option | None) -> Cell:
    if option is None:
        return Cell(label, group.value or _NO_VALUE, None, "not measured")
    text = f"{option.score:.0f} ★" if option == group.choice else f"{option.score:.0f}"
    note = f"{_with_interval(option)}, from {counted(option.n_problems or 0, 'problem')}"
    origin = Origin("local run", option.source or "", "A1", measured=True)
    return Cell(label, group.value or _NO_VALUE, option.score, text, note, origin)
