"""What to run on each benchmark, with all that the page needs to choose again under other limits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from thinkledger.analysis.deployment.choosing import rule_arrays
from thinkledger.analysis.deployment.cost_caveats import unknown_cost
from thinkledger.analysis.deployment.options import Option
from thinkledger.fitting.selection.rule import MOST_UNITS
from thinkledger.fitting.significance import POWER
from thinkledger.reports.figures.choice_figures import marked_option
from thinkledger.reports.figures.contents import Answer, Offer, Slider
from thinkledger.reports.figures.disagreements import disagreements_on
from thinkledger.reports.figures.evidence_tables import stop_table
from thinkledger.reports.figures.glossary import explain
from thinkledger.reports.figures.group_figures import group_table
from thinkledger.reports.figures.marks import run_label, short_names
from thinkledger.reports.figures.offers import offers_on
from thinkledger.reports.figures.scope import Scope
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import COSTS, DEFAULT_CONFIDENCE, LIMIT_NAMES, Limits


def answer_of(scope: Scope, benchmark: str) -> Answer:
    """A benchmark's answer without its figures and grids, which are gathered for all benchmarks at once."""
    candidates, limits = scope.candidates(benchmark), scope.limits_on(benchmark)
    options, advice, decision = candidates.options, scope.advice(benchmark), scope.decision(benchmark)
    _, marked = marked_option(options, limits, decision)
    offers = offers_on(scope, benchmark, marked) if options else []
    today = decision.goal.against
    first = (None, None) if marked is None else (options[marked].source, options[marked].budget)
    return Answer(
        benchmark=benchmark,
        measured=candidates.evidence == "measured",
        headline=advice.headline,
        offers=offers,
        ladder=decision.ladder,
        choice=decision.choice,
        sliders=tuple(_sliders(limits, options)),
        settings=_settings(options),
        today=None if today is None else options[today].setting,
        models=short_names(sorted({one.model for one in options}, key=scope.family_order)),
        without=limits.without,
        script_data=_script_data(scope, benchmark, offers) if options else {},
        command=_command(scope, benchmark),
        terms=explain(*{word for one in options for word in (one.method, one.style)}),
        assumptions=tuple(advice.assumptions),
        warnings=tuple(sorted(candidates.warnings, key=lambda one: one.code in ("left-out", "contaminated"))),
        groups=group_table(advice),
        disagreements=tuple(disagreements_on(scope, benchmark, first)),
        stops=stop_table(scope, benchmark),
        left_out=" ".join(_missing_charts(scope, benchmark)),
    )


def _missing_charts(scope: Scope, benchmark: str) -> Iterator[str]:
    runs = {run_label(one.run, scope.runs): one for one in scope.runs if one.run.benchmark == benchmark}
    if partial := [name for name, one in runs.items() if not one.is_right_or_wrong]:
        yield (
            f"There is no chart of pass@k, votes or adaptive policies for {', '.join(partial)}. Those need"
            " attempts that are right or wrong, and these have partial scores."
        )
    if dropped := [name for name, one in runs.items() if scope.was_dropped(one.run.id, one.full_budget)]:
        yield f"Runs that left the race early have no charts of their own: {', '.join(dropped)}."


def _sliders(limits: Limits, options: Sequence[Option]) -> Iterator[Slider]:
    yield Slider("within", "Points that I can lose", 0, 20, False, limits.within)
    yield Slider("min_score", "Least score, in %", 0, 100, False, limits.min_score)
    for axis, name in LIMIT_NAMES.items():
        limit = limits.costs.get(axis)
        if known := list(filter(None, (*(one.limited_cost(axis) for one in options), limit))):
            yield Slider(name, COSTS[axis].slider, min(known), max(known), True, limit)
    confidence = None if limits.confidence == DEFAULT_CONFIDENCE else limits.confidence
    yield Slider("confidence", "Confidence, in %", 50, 99.9, False, confidence)


def _settings(options: Sequence[Option]) -> dict[str, list[str]]:
    """By model, the settings that --against can name.

    One that two sources publish is ambiguous and omitted.
    """
    counts = Counter(one.setting for one in options)
    named = sorted(
        (one for one in options if one.setting and counts[one.setting] == 1),
        key=lambda one: one.model.casefold(),
    )
    return {
        model: [one.setting or "" for one in own]
        for model, own in grouped(named, lambda one: one.model).items()
    }


def _script_data(scope: Scope, benchmark: str, offers: Sequence[Offer]) -> dict[str, Any]:
    """What `answer.js` reads."""
    candidates, advice, decision = (
        scope.candidates(benchmark),
        scope.advice(benchmark),
        scope.decision(benchmark),
    )
    routed = {"by": advice.by, "headline": advice.headline, "choice": decision.choice}
    return {
        "rule": rule_arrays(candidates) | {"power": POWER, "mostUnits": MOST_UNITS},
        "offers": offers,
        "measured": candidates.evidence == "measured",
        "measure": candidates.options[0].measure,
        "unknownCosts": {axis: unknown_cost(candidates.members, axis) for axis in LIMIT_NAMES},
        "routed": routed | {"made": bool(decision.ruling and decision.ruling.verdict == "holds")}
        if advice.by
        else None,
    }


def _command(scope: Scope, benchmark: str) -> str:
    """The matching `recommend` command. It has no --series, so a series becomes its run or its model."""
    filters, first = replace(scope.filters, benchmark=benchmark, series=None), scope.benchmarks[benchmark][0]
    if scope.filters.series and first.measured:
        filters = replace(filters, run=first.exact_location)
    elif scope.filters.series:
        filters = replace(filters, model=first.model)
    return scope.command("recommend", **asdict(filters), seed=scope.seed or None)
