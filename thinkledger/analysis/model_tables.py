"""Tables of models for a paper: best scores, scores by condition, ways to spend, and prompts' lengths.

A row never mixes sources, since their prompts and graders differ. The ledger's own runs count as one source.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from thinkledger.analysis.audit.agreement import restatements
from thinkledger.analysis.ways_to_spend import compare_ways
from thinkledger.curation.export.table_files import Table
from thinkledger.evidence.eligibility import usable_for
from thinkledger.evidence.partial_sources import partial_notices
from thinkledger.evidence.point_errors import interval_of
from thinkledger.evidence.points import group_series, load_points
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.fitting.intervals import Estimate
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import find_runs
from thinkledger.schema.amounts import dollars, figure
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import NATURAL, counted_budget
from thinkledger.schema.wording import counted, some_names

_OWN_RUNS = "measured"
_SECTION_KEYS = ("model", "benchmark", "level")


def best_scores(ledger: Ledger, **filters: Any) -> Table:
    """Each model's best score, and its gain along the curve that it lies on, as in the synthesis paper's
    Table 6.
    """
    points, notices = _one_benchmark(ledger, filters)
    curves = {series.id: series.points for series in group_series(points)}
    bests = [max(own, key=_merit) for own in grouped(points, _row_key).values()]
    repeats = restatements(point for point in bests if not point.measured)
    rows, printed = [], []
    for best in sorted((one for one in bests if one.id not in repeats), key=lambda point: -point.score):
        base = _baseline(curves[best.series_id], best)
        gain = None if base is None else round(best.score - base.score, 9)
        low, high = interval_of(best)
        rows.append(
            {
                "model": best.model,
                "source": _source(best),
                "baseline_score": base and base.score,
                "baseline_condition": base and _condition(base),
                "score": best.score,
                "low": low,
                "high": high,
                "gain": gain,
                "condition": _condition(best),
                "mean_tokens": best.mean_tokens,
                "mean_usd": best.mean_usd,
                "grade": best.grade,
            }
        )
        printed.append(
            {
                "Model": best.model,
                "Base": "" if base is None else _score(base),
                "Base at": "" if base is None else _condition(base),
                "Best": _score(best),
                "Best at": _condition(best),
                "Δ": "" if gain is None else f"{gain:+z.1f}",
                "Tokens": _tokens(best),
                "Cost": _cost(best),
                "Grade": best.grade,
                "Source": _source(best),
            }
        )
    notes = [
        "Scores are in percent. Base is the start of the curve on which the best score lies, and Δ the gain"
        " over it. The best of several noisy scores runs a little high."
    ]
    if any(point.mean_tokens or point.mean_usd for point in bests):
        notes.append("Tokens and cost are the means for one query at the best score.")
    return Table(f"{points[0].benchmark} across models.", rows, printed, notes, notices)


def scores_by_condition(ledger: Ledger, **filters: Any) -> Table:
    """A column for each condition. Below a model's scores stand the tokens and dollars of a query."""
    points, notices = _one_benchmark(ledger, filters)
    # A run's curve over samples starts with one sample, which its curve over budgets has already.
    single = {point.run_id for point in points if point.measured and point.proxy != "C_samp"}
    points = [
        one for one in points if not (one.run_id in single and one.proxy == "C_samp" and one.samples == 1)
    ]
    in_order = sorted(
        points, key=lambda point: (point.proxy == "C_samp", point.method or "", _compute(point))
    )
    conditions = dict.fromkeys(map(_condition, in_order))
    measures = (
        ("score", "score", _score),
        ("tokens", "mean_tokens", _tokens),
        ("cost", "mean_usd", _cost),
    )
    rows, printed = [], []
    for own in _unambiguous_rows(points):
        model, source = own[0].model, own[0].source_id if own[0].run_id is None else _runs(own)
        cells = {_condition(point): point for point in own}
        for measure, column, shown in measures:
            if all(getattr(point, column) is None for point in own):
                continue
            values = {name: getattr(cells[name], column) if name in cells else None for name in conditions}
            texts = {name: shown(cells[name]) if name in cells else "" for name in conditions}
            rows.append({"model": model, "source": source, "measure": column} | values)
            if measure == "score":
                printed.append({"Model": model, "Measure": measure, **texts, "Source": source or ""})
            else:
                printed.append({"Model": "", "Measure": measure, **texts, "Source": ""})
    note = "Scores are in percent. Tokens and cost are the means for one query."
    return Table(f"{points[0].benchmark} by model and condition.", rows, printed, [note], notices)


def prompt_lengths(ledger: Ledger, **filters: Any) -> Table:
    """As the output-length study's Table 3: the median tokens of a prompt, by benchmark and style."""
    rows, unknown = [], []
    for run in find_runs(ledger, **filters):
        attempts = load_outcomes(ledger, run.id)
        # A revision or a search reads the prompt many times, and its attempts count them all.
        budgets = [budget for budget in attempts.budgets if counted_budget(budget) is None]
        lengths = np.full(len(attempts.problems), np.nan)
        for outcomes in map(attempts.at, budgets):
            counts = np.where(outcomes.present | outcomes.unscored, outcomes.prompt_tokens, np.nan)
            lengths = np.fmin(lengths, np.fmin.reduce(np.where(counts > 0, counts, np.nan), axis=1))
        if np.isnan(lengths).all():
            unknown.append(run.name)
            continue
        rows.append(
            {
                "model": run.model,
                "method": run.method,
                "benchmark": run.benchmark,
                "style": run.style,
                "median_prompt_tokens": float(np.nanmedian(lengths)),
                "n_problems": int((~np.isnan(lengths)).sum()),
                "run": run.name,
            }
        )
    if not rows:
        raise ThinkledgerError(
            "No run records its prompts' tokens. Measure one, as with `run-budget-sweep --style sbs,c2f,aav`."
        )
    printed = []
    for (model, method), own in grouped(rows, lambda row: (row["model"], row["method"])).items():
        by_column = grouped(
            own, lambda row: ", ".join(map(str, filter(None, (row["benchmark"], row["style"]))))
        )
        cells = {
            column: " / ".join(dict.fromkeys(f"{row['median_prompt_tokens']:,.10g}" for row in runs))
            for column, runs in by_column.items()
        }
        printed.append({"Model": str(model), "Method": str(method or ""), **cells})
    message = (
        f"Left out {counted(len(unknown), 'run')} without the length of a prompt: {some_names(unknown)}."
    )
    return Table(
        "Median tokens of a prompt, by benchmark and style.",
        rows,
        printed,
        ["Each problem counts once, with its instruction and the model's chat template."],
        [Notice("left-out", message)] if unknown else [],
    )


def ways_at_equal_tokens(ledger: Ledger, **filters: Any) -> Table:
    """A table of revision, search, voting and longer thinking at equal tokens, for all problems
    and by level.
    """
    runs = find_runs(ledger, **filters)
    rows, printed = [], []
    for ways in compare_ways([load_outcomes(ledger, run.id) for run in runs]):
        for level in ways.levels:
            for way in level.ways:
                stage, lead = way.at_equal_tokens, way.against_voting
                if stage is None:
                    continue
                rows.append(
                    {
                        "model": ways.model,
                        "benchmark": ways.benchmark,
                        "level": level.name,
                        "n_problems": level.n_problems,
                        "way": way.name,
                        "run": way.run.name,
                        "setting": stage.setting,
                        "mean_tokens": stage.mean_tokens,
                        "score": stage.score.value,
                        "low": stage.score.low,
                        "high": stage.score.high,
                        "against_voting": lead and lead.value,
                        "against_voting_low": lead and lead.low,
                        "against_voting_high": lead and lead.high,
                    }
                )
                is_first = len(rows) == 1 or any(rows[-2][key] != rows[-1][key] for key in _SECTION_KEYS)
                section = f"{ways.model}, {ways.benchmark}: {level.label} ({level.n_problems:,})"
                printed.append(
                    {
                        "Problems": section if is_first else "",
                        "Way": way.name,
                        "Setting": stage.setting,
                        "Tokens": figure(stage.mean_tokens),
                        "Score": _estimate(stage.score, ".1f"),
                        "Against voting": "" if lead is None else _estimate(lead, "+z.1f"),
                    }
                )
    if not rows:
        raise ThinkledgerError(
            "No run of revisions or of a search has attempts with their tokens. Measure one, as with"
            " `run-budget-sweep --method revise --budgets 3`."
        )
    note = (
        "Scores are in percent, with 95% intervals, on the problems that every way has tried. Between two"
        " settings, the queries are shared out between them so that the mean tokens are equal. A way that"
        " cannot spend so many stands at its largest setting."
    )
    notices = stored_run_warnings(ledger, (run.id for run in runs))
    return Table(
        "Ways to spend compute, at equal tokens.", rows, printed, [note], notices, section="Problems"
    )


def _estimate(estimate: Estimate, spec: str) -> str:
    return f"{estimate.value:{spec}} [{estimate.low:{spec}}, {estimate.high:{spec}}]"


def _one_benchmark(ledger: Ledger, filters: dict[str, Any]) -> tuple[list[Point], list[Notice]]:
    """The scores that can stand in a ranking, and the warnings that go with them."""
    found = load_points(ledger, **filters)
    points = usable_for("deployment", found)
    n_barred = len(found) - len(points)
    benchmarks = sorted({point.benchmark for point in points})
    if not points:
        raise ThinkledgerError(
            "No score in percent meets these filters. `thinkledger points` lists them all."
        )
    if len(benchmarks) > 1:
        raise ThinkledgerError(
            f"A table is of one benchmark. Pass --benchmark: {some_names(benchmarks, 20)}."
        )
    notices = [
        *partial_notices(ledger, points),
        *stored_run_warnings(ledger, (point.run_id for point in points)),
    ]
    if n_barred:
        message = (
            f"Left out {counted(n_barred, 'point')}: disputed, of grade D, on a subset, in need of a"
            " verifier, or not a score in percent."
        )
        notices.append(Notice("left-out", message))
    return points, notices


def _source(point: Point) -> str:
    return _OWN_RUNS if point.measured else point.source_id or ""


def _runs(points: Iterable[Point]) -> str:
    names = {point.source_id or "" for point in points}
    return names.pop() if len(names) == 1 else _OWN_RUNS


def _row_key(point: Point) -> tuple[str, str]:
    return point.model, _source(point)


def _unambiguous_rows(points: Sequence[Point]) -> Iterable[list[Point]]:
    """Where two series of one model and source share a condition, each series gets a row."""
    for own in grouped(points, _row_key).values():
        if len(set(map(_condition, own))) == len(own):
            yield own
        else:
            yield from grouped(own, lambda point: point.series_id).values()


def _merit(point: Point) -> tuple[float, float]:
    """A sort key: the higher score wins and, of equal scores, the one that used less."""
    return point.score, -(point.mean_tokens or point.mean_usd or point.proxy_value or 0)


def _baseline(curve: Sequence[Point], best: Point) -> Point | None:
    """The point from which `best`'s gain is measured: the one with the least compute. None if that is `best`.

    If `best` is the least and was forced past the natural length, the natural length is the baseline.
    """
    base = min(curve, key=_compute)
    if base is best and best.method == "force":
        return next((point for point in curve if point.budget_label == NATURAL), None)
    return None if base is best else base


def _compute(point: Point) -> tuple[float, int]:
    is_natural = point.budget_label == NATURAL and point.proxy_value is None
    place = np.inf if is_natural else point.proxy_value or 0
    return (place, point.budget_order or 0)


def _condition(point: Point) -> str:
    conditions = point.conditions_text.removeprefix("at ")
    return ", ".join(filter(None, (conditions, point.budget_text))) or "not stated"


def _score(point: Point) -> str:
    return f"{point.score:.1f}"


def _tokens(point: Point) -> str:
    return "" if point.mean_tokens is None else figure(point.mean_tokens)


def _cost(point: Point) -> str:
    return "" if point.mean_usd is None else dollars(point.mean_usd)
