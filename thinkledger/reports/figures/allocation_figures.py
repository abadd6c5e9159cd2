"""Figures of how to spend one run's tokens: budget × samples, adaptive policies, and difficulty."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from thinkledger.analysis.allocation.allocate import BASELINE_SAMPLES, Allocation, PolicyRow, allocation_of
from thinkledger.analysis.allocation.difficulty import Difficulty, gains_by_difficulty
from thinkledger.evidence.eligibility import usable_for
from thinkledger.evidence.run_samples import samples_at
from thinkledger.evidence.run_settings import GridCell, budget_grid
from thinkledger.reports.figures.marks import (
    REPLAYED,
    SCORE,
    basis_of,
    budget_label,
    disputed_notices,
    mark_of,
    run_key,
    run_origin,
    run_words,
    title,
)
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import (
    Axis,
    Cell,
    Companion,
    Figure,
    Heatmap,
    Line,
    Lines,
    Mark,
    Origin,
    Ranking,
    Stroke,
)
from thinkledger.reports.figures.titles import is_disputed, score_words
from thinkledger.schema.grouping import grouped

_MOST_CONTOURS = 3
_MOST_LEVELS = 12


def budget_sample_figures(scope: Scope) -> Iterator[Figure]:
    for attempts in scope.sampled_runs:
        if len(attempts.curve_budgets) < 2 or not attempts.has_votes:
            continue
        grid = [cell for cell in budget_grid(attempts) if not scope.was_dropped(attempts.run.id, cell.budget)]
        origin = run_origin(attempts.run)
        budgets = list(dict.fromkeys(budget_label(cell.budget or "") for cell in grid))
        ks = sorted({cell.k for cell in grid}, reverse=True)
        cells = tuple(
            Cell(
                budget_label(cell.budget or ""),
                str(cell.k),
                cell.score,
                f"{cell.score:.0f}",
                _cost(cell),
                origin,
            )
            for cell in grid
        )
        axes = (
            Axis("Token budget of each sample", "labels", tuple(budgets)),
            Axis("Samples", "labels", tuple(map(str, ks))),
        )
        yield Figure(
            run_key(attempts.run, scope.runs),
            _grid_finding(run_words(attempts.run, scope.runs), grid),
            attempts.run.benchmark,
            ("measured", "derived") if attempts.derived_caps else ("measured",),
            Heatmap(*axes, "Score (%)", cells, _equal_costs(grid, ks)),
            warnings=(REPLAYED,) if attempts.derived_caps else (),
        )


def _grid_finding(subject: str, grid: Sequence[GridCell]) -> str:
    single = [cell for cell in grid if cell.k == 1]
    start, longer, voted = (score_words(cell.score) for cell in (single[0], single[-1], grid[-1]))
    vote = f"a vote of {grid[-1].k:,} then gives {voted}"
    return f"Thinking longer takes {subject} from {start} to {longer}, and {vote}"


def _cost(cell: GridCell) -> str:
    return "" if cell.mean_tokens is None else f"{cell.mean_tokens:,.0f} tokens a query"


def _equal_costs(grid: Sequence[GridCell], ks: Sequence[int]) -> tuple[Companion, ...]:
    """Lines of equal cost across the grid of budgets and samples. `ks` fall from the top row down.

    At each budget, a cost buys cost / (tokens of one sample) samples.
    """
    each = np.array([cell.mean_tokens or np.nan for cell in grid if cell.k == 1])
    if np.isnan(each).any():
        return ()
    costs = np.geomspace(each.min(), each.max() * ks[0], _MOST_CONTOURS + 2)[1:-1]
    # Past the outer rows the scale goes on at one row a doubling, so that a line leaves the grid straight.
    log_ks = [-64, *np.log2(ks[::-1]), math.log2(ks[0]) + 64]
    rows = [len(ks) - 1 + 64, *range(len(ks) - 1, -1, -1), -64]
    return tuple(
        Companion(
            f"{cost:,.0f} tokens a query",
            tuple(
                Mark(column, float(row))
                for column, row in enumerate(np.interp(np.log2(cost / each), log_ks, rows))
            ),
        )
        for cost in dict.fromkeys(float(f"{cost:.1g}") for cost in costs)
    )


def policy_figures(scope: Scope) -> Iterator[Figure]:
    sampled = {one.run.id for one in scope.sampled_runs}
    for attempts in scope.whole_runs:
        if not attempts.has_votes or (attempts.run.id not in sampled and len(attempts.budgets) < 2):
            continue
        allocation, origin = allocation_of(attempts, seed=scope.seed), run_origin(attempts.run)
        costed = sorted(
            (row for row in allocation.rows if row.mean_tokens), key=lambda row: row.mean_tokens or 0
        )
        if adaptive := [row for row in costed if row.kind == "adaptive"]:
            best = max(adaptive, key=lambda row: row.score)
            lines = _policy_lines(allocation.model, costed, origin)
            yield Figure(
                run_key(attempts.run, scope.runs),
                f"For {run_words(attempts.run, scope.runs)}, the best adaptive policy scores"
                f" {score_words(best.score)} with {best.mean_tokens:,.0f} tokens a query",
                allocation.benchmark,
                ("measured", "derived"),
                Lines(Axis("Mean tokens per query, log scale", "log"), SCORE, lines),
                _policy_words(allocation),
                tuple(allocation.warnings),
            )


def _policy_lines(model: str, rows: Sequence[PolicyRow], origin: Origin) -> tuple[Line, ...]:
    def family(row: PolicyRow) -> str:
        return " + ".join(part.partition("@")[0] for part in row.policy.split("+"))

    fixed: dict[str, tuple[str, Stroke]] = {
        "budget": ("fixed budget", "dotted"),
        "majority": ("fixed vote", "solid"),
    }
    families = grouped(rows, family)
    # One sample at the full budget ends the line of budgets and begins that of votes.
    if "budget" in families and "majority" in families:
        families["budget"].append(families["majority"][0])
        if len(families["majority"]) == 1:
            del families["majority"]
    lines = []
    for name, members in families.items():
        label, stroke = fixed.get(name, (name, "none"))
        marks = tuple(
            Mark(
                row.mean_tokens or 0,
                row.score,
                origin=origin,
                note=f"{row.policy}, {row.low:.1f} to {row.high:.1f}. {row.description}",
            )
            for row in members
        )
        lines.append(Line(label, None if name in fixed else f"policy {name}", marks, stroke))
    return tuple(sorted(lines, key=lambda line: (line.subject is not None, line.label)))


def _policy_words(allocation: Allocation) -> str:
    baseline = next(row for row in allocation.rows if row.policy == allocation.baseline)
    interval = f"95% interval {baseline.low:.1f}–{baseline.high:.1f}"
    words = f"{baseline.policy} scores {baseline.score:.1f}% ({interval})."
    if allocation.overthinking:
        words += (
            f" {allocation.overthinking.token_percent:.0f}% of tokens come after the answer last changed."
        )
    return words


def difficulty_figures(scope: Scope) -> Iterator[Figure]:
    for attempts in scope.whole_runs:
        samples = samples_at(attempts, attempts.full_budget)
        difficulty = gains_by_difficulty(attempts, samples, BASELINE_SAMPLES)
        if difficulty and (rows := _gain_rows(difficulty, attempts.run.model, run_origin(attempts.run))):
            plot = Ranking(Axis("Gain (points)"), rows)
            caption = _difficulty_words(difficulty, budget_label(attempts.full_budget))
            yield Figure(
                run_key(attempts.run, scope.runs),
                _largest_gain(run_words(attempts.run, scope.runs), rows),
                attempts.run.benchmark,
                ("measured",),
                plot,
                caption,
            )
    stated = [
        point for point in usable_for("display", scope.points) if point.kind != "level" and point.subset
    ]
    groups = grouped(
        stated, lambda point: (point.model, point.benchmark, point.kind, point.unit, point.source_id)
    )
    for (model, benchmark, kind, unit, source), points in groups.items():
        rows = tuple(
            Line(label, model, tuple(mark_of(point, point.budget_text) for point in members))
            for label, members in grouped(points, lambda point: point.conditions_text).items()
        )
        axis = Axis(
            {"change": "Gain (points)"}.get(kind, "Relative change (%)") if unit == "percent" else unit
        )
        name = title(model, benchmark, source)
        yield Figure(
            name,
            _largest_gain(f"{model} on {benchmark}", rows, unit=""),
            benchmark,
            basis_of(points),
            Ranking(axis, rows),
            warnings=disputed_notices(points),
        )


def _largest_gain(subject: str, rows: Sequence[Line], unit: str = " points") -> str:
    gain, label = max((mark.y, row.label) for row in rows for mark in row.marks)
    way, _, level = label.rpartition(": ")
    level = re.sub(r" \([0-9,]+\)$", " problems", level)
    finding = f"For {subject}, {way or 'more compute'} gains most on {level}: {gain:+z.1f}{unit}"
    return f"{finding}, by figures that are disputed" if any(map(is_disputed, rows)) else finding


def _gain_rows(difficulty: Difficulty, model: str, origin: Origin) -> tuple[Line, ...]:
    rows = []
    for way, field in (("thinking longer", "thinking_gain"), ("voting", "sampling_gain")):
        for level in difficulty.rows[:_MOST_LEVELS]:
            if gain := getattr(level, field):
                note = f"{level.n_problems:,} problems, {level.score:.1f}% with one full sample"
                mark = Mark(way, gain.value, gain.low, gain.high, origin, note)
                name = f"level {level.level}" if level.level.isdigit() else level.level
                rows.append(Line(f"{way}: {name} ({level.n_problems:,})", model, (mark,)))
    return tuple(rows)


def _difficulty_words(difficulty: Difficulty, full_budget: str) -> str:
    sentences = []
    if difficulty.from_budget:
        start = budget_label(difficulty.from_budget)
        sentences.append(f"Thinking longer is from the budget {start} to {full_budget}.")
    if difficulty.k > 1:
        sentences.append(f"Voting is {difficulty.k} samples against one.")
    if difficulty.basis == "pass-rate":
        sentences.append("Levels come from the pass rate on half the samples, gains from the rest.")
    if len(difficulty.rows) > _MOST_LEVELS:
        sentences.append(f"{_MOST_LEVELS} of {len(difficulty.rows)} levels are shown.")
    return " ".join(sentences)
