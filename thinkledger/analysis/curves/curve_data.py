"""Which points of a series form its curve, and how uncertain they are. What is left out is always said."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from thinkledger.analysis.curves.capped_points import capped_percents
from thinkledger.analysis.curves.curve_warnings import series_warnings
from thinkledger.analysis.curves.replayed_caps import replay_caps
from thinkledger.evidence.eligibility import OBJECTIONS, Purpose
from thinkledger.evidence.measured_points import budget_point, problem_shares
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.point_errors import sampling_error
from thinkledger.evidence.points import group_series, load_points, load_series
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.fitting.curves.resampling import (
    Resamples,
    linked_scores,
    propagate_errors,
    resample_problems,
)
from thinkledger.fitting.groups import by_group
from thinkledger.fitting.intervals import mean_score
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import find_run
from thinkledger.schema.amounts import amount, unit_name
from thinkledger.schema.arrays import Bools, Floats
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.vocabulary import NATURAL, PROXY_UNITS, Proxy
from thinkledger.schema.wording import counted

IntervalMethod = Literal["resampled-problems", "propagated-errors"]
CurveAxis = Literal["tokens", "steps", "seconds", "usd", "flops"]
AxisBasis = Literal["stated", "replayed", "used"]
"""What a curve's x is. `stated`: the budgets that its points state. `replayed`: caps replayed on finished
attempts. `used`: the mean that each effort level used.
"""

THINKING_OFF = "none"
_FEW_PROBLEMS = 20
_LARGEST_NUMBER = 1e40
_MOST_RESAMPLED_POINTS = 500


@dataclass(frozen=True)
class CurveData:
    series: Series
    points: tuple[Point, ...]
    x: Floats
    """(points,), rising: each point's place on the axis. All NaN for labels that have none."""
    unit: str | None
    """The unit of `x`: tokens, samples, usd, flops, steps or seconds."""
    basis: AxisBasis
    notices: tuple[Notice, ...]
    shares: Floats | None = None
    """(problems, points) scores from 0 to 1, if the series' attempts are stored. Only a race leaves any NaN.

    Where problems come in groups, a row stands for a group, so that the rows are independent.
    """
    resamples: Resamples | None = None
    comparable: bool = True
    """False if the points rest on different problems, so that their shape may be no effect of the budget."""

    @property
    def y(self) -> Floats:
        return np.array([point.score for point in self.points], dtype=np.float64)

    @property
    def proxy(self) -> Proxy | None:
        return next((proxy for proxy, unit in PROXY_UNITS.items() if unit == self.unit), None)

    def budget(self, index: int) -> float | str:
        """What a user sets to get this point: a number in `unit`, or a label."""
        if self.basis == "used" or np.isnan(self.x[index]):
            return self.points[index].budget_label or self.points[index].budget_text
        return float(self.x[index])

    def budget_text(self, index: int) -> str:
        budget = self.budget(index)
        return budget if isinstance(budget, str) else amount(budget, self.unit)

    def one_point_a_budget(self) -> "CurveData":
        """This curve sorted by x, with points at the same x averaged, so that every step has a width."""
        places = [self.budget(index) if np.isnan(x) else x for index, x in enumerate(self.x)]
        groups = list(grouped(np.argsort(self.x, kind="stable").tolist(), places.__getitem__).values())
        if groups == [[index] for index in range(len(places))]:
            return self
        y = self.y
        points = [self.points[members[0]].replace(score=y[members].mean()) for members in groups]
        resamples = self.resamples
        if resamples is not None:
            means = [resamples.scores[:, members].mean(axis=1) for members in groups]
            resamples = Resamples(np.column_stack(means), resamples.assumptions)
            for index, (low, high) in enumerate(zip(*resamples.interval(resamples.scores), strict=True)):
                if len(set(y[groups[index]])) > 1:
                    points[index] = points[index].replace(score_low=low, score_high=high, uncertainty=0)
        x = self.x[[members[0] for members in groups]]
        return replace(self, points=tuple(points), x=x, resamples=resamples, shares=None)

    def rates(self, book: RateBook) -> Rates:
        return book.of(self.series.model, self.series.points[0].run_id)

    @property
    def is_percent(self) -> bool:
        return all(point.is_percent_level for point in self.points)

    @property
    def interval_method(self) -> IntervalMethod | None:
        if self.resamples is None:
            return None
        return "propagated-errors" if self.shares is None else "resampled-problems"


def choose_series(
    ledger: Ledger, series: str | None, model: str | None, benchmark: str | None, run: str | None
) -> Series:
    """A series by its id, or else the one run's token curve or the one published curve that matches."""
    if series is not None:
        if model or benchmark or run:
            raise ThinkledgerError("--series names one curve already. Drop --model, --benchmark and --run.")
        return load_series(ledger, series)
    if run is None and (model or benchmark):
        points = load_points(ledger, model=model, benchmark=benchmark)
        if points and all(point.run_id is None for point in points):
            return _the_published_curve(group_series(points))
    chosen = find_run(ledger, run=run, model=model, benchmark=benchmark)
    curves = group_series(point for point in load_points(ledger) if point.run_id == chosen.id)
    if not curves:
        raise ThinkledgerError(f"Run {chosen.name!r} has no attempts yet. Run its sweep again to get some.")
    return next((curve for curve in curves if curve.proxy == "C_tok"), curves[0])


def _the_published_curve(matches: list[Series]) -> Series:
    curves = [one for one in matches if len(one.points) > 1] or matches
    if len(curves) > 1:
        listing = "".join(f"\n  --series {one.id}" for one in curves[:20])
        raise ThinkledgerError(f"{len(curves)} series match. Choose one:{listing}")
    return curves[0]


def attempts_behind(ledger: Ledger, points: Sequence[Point]) -> RunAttempts | None:
    """The attempts, if all the points were computed from those of one run."""
    run_ids = {point.run_id for point in points}
    run_id = run_ids.pop() if len(run_ids) == 1 else None
    return None if run_id is None else load_outcomes(ledger, run_id)


def read_curve(
    ledger: Ledger,
    series: Series,
    purpose: Purpose = "fit",
    *,
    axis: str | None = None,
    intervals: bool = True,
    seed: int = 0,
) -> CurveData:
    """The points of a series that suit `purpose`, placed on an axis and resampled.

    Finished attempts are capped on `axis`, and effort levels are placed on it, if they record that cost. For
    advice, ordered labels serve where there are no numbers.
    """
    notices: list[Notice] = []
    only_ends = len(series.points) == 1 and series.proxy == "C_tok" and series.points[0].proxy_value is None
    attempts = attempts_behind(ledger, series.points) if only_ends else None
    shares, comparable = None, True
    basis: AxisBasis
    unit: str | None
    if attempts and (replay := replay_caps(attempts, axis)):
        points, x, unit, basis = replay.points, replay.caps, replay.unit, "replayed"
        shares = _independent_rows(replay.shares, np.asarray(~np.isnan(replay.shares).any(axis=1)), attempts)
        notices += replay.notices
    else:
        points, x, used = _select(list(series.points), purpose, axis, notices)
        if purpose == "fit" and (capped := capped_percents(ledger, points)):
            notices.append(_capped_notice(points, capped))
            points = [point for index, point in enumerate(points) if index not in capped]
            x = np.delete(x, list(capped))
        unit = used or (PROXY_UNITS[series.proxy] if series.proxy else None)
        basis = "used" if used else "stated"
        uneven = len({point.n_problems for point in points} - {None}) > 1
        if attempts := attempts_behind(ledger, points) if intervals or uneven else None:
            points, shares = _on_equal_terms(points, attempts, seed, notices)
            if used:
                x = np.array([_used(point, used) or place for point, place in zip(points, x, strict=True)])
                order = np.argsort(x, kind="stable")
                points, x = [points[index] for index in order], x[order]
                shares = None if shares is None else shares[:, order]
        comparable = shares is not None if attempts else not uneven
    if not comparable:
        message = "The points rest on different sets of problems, so a change along the curve"
        notices.append(Notice("different-problems", f"{message} need not come from the budget."))
    notices += series_warnings(points)
    notices += stored_run_warnings(ledger, (point.run_id for point in series.points))
    resamples = _resample(points, shares, seed, notices) if intervals and len(points) > 1 else None
    return CurveData(series, tuple(points), x, unit, basis, tuple(notices), shares, resamples, comparable)


def _capped_notice(points: Sequence[Point], capped: dict[int, float]) -> Notice:
    shares = "; ".join(f"{percent:.0f}% at {points[index].budget_text}" for index, percent in capped.items())
    return Notice(
        "cut-off",
        f"Left out {counted(len(capped), 'point')} whose replies a cap cut off ({shares}), since that would"
        " pass for a plateau. Raise --output-cap, or the service's own limit, and measure again.",
    )


def fitted_points(series: Series) -> list[Point]:
    """Those of its own points that `fit` uses."""
    return _select(list(series.points), "fit", None, [])[0]


def _resample(
    points: Sequence[Point], shares: Floats | None, seed: int, notices: list[Notice]
) -> Resamples | None:
    if len(points) > _MOST_RESAMPLED_POINTS:
        message = f"A curve of over {_MOST_RESAMPLED_POINTS} points gets no intervals. Keep fewer budgets."
        notices.append(Notice("no-sampling-error", message))
        return None
    if shares is not None:
        if len(shares) < _FEW_PROBLEMS:
            message = f"Intervals from {counted(len(shares), 'independent problem')} are rough."
            message += " Measure 30 or more."
            notices.append(Notice("few-problems", message))
        return resample_problems(shares, seed)
    reading = np.array([point.reading_error for point in points])
    sampling = [sampling_error(point) for point in points]
    if None in sampling:
        known = reading.any() or any(sampling)
        message = "A point has no n_problems or standard_error, so no interval allows for its sampling error."
        notices.append(Notice("no-sampling-error", f"{message} Ingest it with either."))
        if not known:
            return None
    scores = np.array([point.score for point in points])
    return propagate_errors(scores, reading, np.array([error or 0.0 for error in sampling]), seed)


def _select(
    points: list[Point], purpose: Purpose, axis: str | None, notices: list[Notice]
) -> tuple[list[Point], Floats, str | None]:
    """The usable points and their x values, with the unit of x if it is what effort levels used,
    else None.
    """

    def drop(unwanted: Callable[[Point], object], code: str, reason: str) -> None:
        if dropped := [point for point in points if unwanted(point)]:
            budgets = "; ".join(point.budget_text or "no budget" for point in dropped[:4])
            budgets += "; …" if len(dropped) > 4 else ""
            notices.append(Notice(code, f"Left out {counted(len(dropped), 'point')} ({budgets}): {reason}."))
            points[:] = [point for point in points if not unwanted(point)]

    for objection in OBJECTIONS[purpose]:
        drop(objection.applies, objection.code, objection.reason)
    drop(_out_of_range, "left-out", "a curve takes budgets from 1e-40 to 1e40, and scores up to that size")
    unnumbered = sum(point.proxy_value is not None for point in points) < 2
    used = _unit_of_levels(points, axis, all_of_them=purpose == "advice") if unnumbered else None
    # A point with thinking off has no numeric budget, but it can be placed by what it used.
    is_off_too = any(point.budget_label == THINKING_OFF for point in points)
    if axis and is_off_too and all(getattr(point, f"mean_{axis}") for point in points):
        used = axis

    def place(point: Point) -> float | None:
        if not used:
            return point.proxy_value
        return _used(point, used) if point.budget_label or is_off_too else None

    if used:
        drop(
            lambda point: not place(point),
            "left-out",
            f"no effort level with its {unit_name(used)}s recorded",
        )
        points.sort(key=lambda point: place(point) or 0)
    elif purpose == "advice" and unnumbered and sum(point.budget_order is not None for point in points) > 1:
        drop(lambda point: point.budget_order is None, "left-out", "no place in the order of the labels")
    else:
        reason = "a curve needs a number for the budget"
        if unnumbered:
            reason += ", or the tokens or dollars used"
        drop(lambda point: point.proxy_value is None, "left-out", reason)
    if points:
        ((usual, _),) = Counter((point.unit, point.kind) for point in points).most_common(1)
        reason = f"the others are of unit {usual[0]} and kind {usual[1]}"
        drop(lambda point: (point.unit, point.kind) != usual, "left-out", reason)
    return points, np.array([place(point) for point in points], dtype=np.float64), used


def _unit_of_levels(points: Sequence[Point], axis: str | None, all_of_them: bool) -> str | None:
    """The unit in which to place effort levels, or None if too few record one.

    It is `axis` if enough of them have that, and otherwise whichever of tokens and dollars more of them have.
    """
    levels = [point for point in points if point.budget_label]
    known = {
        unit: sum(bool(_used(point, unit)) for point in levels) for unit in (axis, "tokens", "usd") if unit
    }
    needed = max(len(levels) * all_of_them, 2)
    unit = axis if axis and known[axis] >= needed else max(known, key=known.__getitem__)
    return unit if known[unit] >= needed else None


def _used(point: Point, unit: str) -> float | None:
    mean: float | None = getattr(point, f"mean_{unit}")
    return mean


def _out_of_range(point: Point) -> bool:
    budget = point.proxy_value or 1
    return max(budget, 1 / budget, abs(point.score), point.uncertainty or 0) > _LARGEST_NUMBER


def _using_only(problems: Bools, point: Point, attempts: RunAttempts) -> Point:
    """The point with its means and percentages recomputed on these problems alone.

    They differ from the whole set's, because the problems that a sweep finishes first are the short ones.
    """
    if point.proxy != "C_tok":
        return point
    outcomes = attempts.at(point.budget or point.budget_label or NATURAL)
    own = budget_point(attempts, replace(outcomes, present=outcomes.present & problems[:, None]))
    names = (name for name in Point.model_fields if name.startswith("mean_") or name.endswith("_percent"))
    return point.replace(**{name: getattr(own, name) for name in names})


def _on_equal_terms(
    points: list[Point], attempts: RunAttempts, seed: int, notices: list[Notice]
) -> tuple[list[Point], Floats | None]:
    """The points, scored again if they do not all have the same problems, and their (problems, points)
    scores.

    The scores are None if no problem was tried at every budget.
    """
    shares = problem_shares(attempts, points)
    tried = ~np.isnan(shares)
    ever, always = np.asarray(tried.any(axis=1)), np.asarray(tried.all(axis=1))
    if not always.any():
        return points, None
    if (always == ever).all():
        return points, _independent_rows(shares, always, attempts)
    message = f"Only {always.sum():,} of {ever.sum():,} problems were tried at every budget."
    # A race takes its problems in a random order. Otherwise those that were reached may be the easy ones.
    if attempts.run.race:
        rule = "A budget that saw fewer is scored by its difference from one that saw more."
        rows = _independent_rows(shares, ever, attempts)
        resamples = resample_problems(rows, seed)
        scores = zip(linked_scores(shares[ever]), *resamples.interval(resamples.scores), strict=True)
        points = [
            point.replace(score=score, score_low=min(low, score), score_high=max(high, score))
            if np.isnan(column).any()
            else point
            for point, column, (score, low, high) in zip(points, shares[ever].T, scores, strict=True)
        ]
    else:
        rule = "The curve is scored on those alone."
        rows = _independent_rows(shares, always, attempts)
        common = np.where(always[:, None], shares, np.nan)
        estimates = (mean_score(column, groups=attempts.groups) for column in common.T)
        points = [
            _using_only(always, point, attempts).replace(
                score=one.value, score_low=one.low, score_high=one.high, n_problems=int(always.sum())
            )
            for point, one in zip(points, estimates, strict=True)
        ]
    notices.append(Notice("different-problems", f"{message} {rule}"))
    return points, rows


def _independent_rows(shares: Floats, kept: Bools, attempts: RunAttempts) -> Floats:
    """The (problems, points) shares of the `kept` problems, with one row for each group of them."""
    rows = by_group(np.where(kept[:, None], shares, np.nan), attempts.groups)
    independent: Floats = rows[~np.isnan(rows).all(axis=1)]
    return independent
