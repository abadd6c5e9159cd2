"""The answer to "where do the returns stop?", and the cases in which a level curve must not give one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from thinkledger.analysis.curves.capped_points import capped_percents
from thinkledger.analysis.curves.curve_data import THINKING_OFF, CurveData, attempts_behind
from thinkledger.evidence.budget_effect import alike_budgets
from thinkledger.evidence.eligibility import objection_to
from thinkledger.evidence.outcomes import Outcomes
from thinkledger.fitting.curves.stopping import Stopping, StopStatus, find_stop
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.amounts import amount
from thinkledger.schema.arrays import Bools
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import NATURAL

_MUCH_TRUNCATED_PERCENT = 10
_SMALLEST_PILE = 3
_STEERED = 1.1


@dataclass(frozen=True)
class Stop:
    """Where returns stop. Budgets are numbers in the proxy's unit, or labels if the series has only those."""

    status: StopStatus
    sentence: str
    margin: float
    budget: float | str | None = None
    """The least budget within `margin` of the best score; None unless `reached` or `falls`."""
    low: float | str | None = None
    high: float | str | None = None
    """`low` and `high` are the 95% interval of `budget`, among the budgets observed."""
    score: float | None = None
    best_score: float | None = None
    best_budget: float | str | None = None
    still_rising: bool = False
    """The status is `not-reached`, and the last doubling of the budget gains more than chance would."""


def describe_stop(
    ledger: Ledger, curve: CurveData, margin: float, seed: int = 0
) -> tuple[Stop, list[Notice]]:
    """Find where returns stop, and say it in a sentence. `curve` must have one point for each budget."""
    if obstacle := _obstacle(curve):
        return Stop("unknown", f"Where returns stop is not known: {obstacle}.", margin), []
    points = curve.points
    labelled = isinstance(curve.budget(0), str)
    budgets = np.exp2(np.arange(len(points), dtype=np.float64)) if labelled else curve.x
    cut_percent = cut_at_the_end(ledger, curve)
    found = find_stop(budgets, curve.y, margin, curve.resamples, cut_percent == 0, curve.shares, seed)
    best = points[found.best]
    if sentence := _ends_at_a_cap(ledger, curve, found, margin):
        best_budget = curve.budget(found.best)
        return Stop("not-reached", sentence, margin, best_score=best.score, best_budget=best_budget), []
    if sentence := _one_setting_at_the_top(ledger, curve, found):
        best_budget = curve.budget(found.best)
        return Stop("unknown", sentence, margin, best_score=best.score, best_budget=best_budget), []
    off = _labelled_point(curve, THINKING_OFF)
    if off and found.status in ("reached", "falls") and off.score >= best.score - margin:
        sentence = (
            f"Thinking is not shown to pay: with none the score is {off.score:.1f}%, and the best with any is"
            f" {best.score:.1f}% at {curve.budget_text(found.best)}."
        )
        top = curve.budget(found.best) if best.score > off.score else THINKING_OFF
        best_score = max(best.score, off.score)
        return Stop("reached", sentence, margin, THINKING_OFF, None, None, off.score, best_score, top), []
    if (best.budget_order or 0) > (points[-1].budget_order or 0) and curve.basis == "used":
        # A lower effort that uses more and scores less is no sign that more effort does harm.
        found = replace(found, status="reached" if found.status == "falls" else found.status, drop=0)
    uncapped = _labelled_point(curve, NATURAL)
    beyond = uncapped if uncapped and uncapped.score > best.score + margin else None
    status: StopStatus = "not-reached" if beyond and found.status == "reached" else found.status
    settled = status in ("reached", "falls")

    def budget(index: int | None) -> float | str | None:
        return None if index is None else curve.budget(index)

    stop = Stop(
        status=status,
        sentence=_sentence(curve, found, margin, beyond),
        margin=margin,
        budget=budget(found.at) if settled else None,
        low=budget(found.low),
        high=budget(found.high) if settled else None,
        score=points[found.at].score if settled else None,
        best_score=best.score,
        best_budget=budget(found.best),
        still_rising=status == "not-reached" and _still_rises(found),
    )
    if (
        status == "not-reached"
        and curve.basis == "replayed"
        and cut_percent
        and not points[-1].truncated_percent
    ):
        message = (
            f"{cut_percent:.0f}% of attempts end at or near {curve.budget_text(-1)}, so they look cut off"
            " by a limit. If the run had none, a larger cap gains nothing."
        )
        return stop, [Notice("cut-off", message)]
    return stop, list(_warnings(curve, found, margin, cut_percent)) if status == "reached" else []


def _obstacle(curve: CurveData) -> str | None:
    if len(curve.points) < 2:
        unenforced = any(notice.code == "budget-not-enforced" for notice in curve.notices)
        return "the budgets were not enforced" if unenforced else "it takes two usable budgets"
    if not curve.comparable:
        return "the points rest on different problems"
    if curve.is_percent and not curve.y.any():
        return "no problem is solved at any budget"
    return None


def _ends_at_a_cap(ledger: Ledger, curve: CurveData, found: Stopping, margin: float) -> str | None:
    """The sentence to show if the replies that a cap cut off could have raised the score past the margin."""
    if curve.basis == "replayed":
        return None
    for index, percent in capped_percents(ledger, curve.points).items():
        if index >= found.at and curve.y[index] + percent > curve.y[found.at] + margin:
            return (
                f"Not reached: a cap ends the curve, cutting off {percent:.0f}% of the replies at"
                f" {curve.budget_text(index)}. The best score under it is {curve.y[found.best]:.1f}% at"
                f" {curve.budget_text(found.best)}. Raise --output-cap, or the service's own limit, to see"
                " what lies beyond."
            )
    return None


def _one_setting_at_the_top(ledger: Ledger, curve: CurveData, found: Stopping) -> str | None:
    """The sentence to show if the plateau consists of efforts that the service treats alike."""
    levels = sorted(
        (point for point in curve.points if point.budget_label), key=lambda one: one.budget_order or 0
    )
    attempts = attempts_behind(ledger, levels) if len(levels) == len(curve.points) else None
    for group in alike_budgets(attempts) if attempts else ():
        if {curve.budget(found.at), levels[-1].budget_label} <= set(group):
            return (
                f"Where returns stop is not known: {' and '.join(map(str, group))} use about the same"
                f" tokens, so they act as one setting. The best score is {curve.y[found.best]:.1f}%"
                f" at {curve.budget_text(found.best)}, and more thinking than that was not measured."
            )
    return None


def cut_at_the_end(ledger: Ledger, curve: CurveData) -> float | None:
    """The percentage of attempts that are cut off at the largest budget, or None if that cannot be told.

    At 0, a larger budget could change nothing.
    """
    last = curve.points[-1]
    attempts = attempts_behind(ledger, curve.points) if last.proxy == "C_tok" else None
    if attempts is not None and curve.basis == "replayed":
        ends = attempts.at(attempts.full_budget)
        # Dollars and seconds overshoot a harness's limit by varying amounts,
        # while tokens and steps stop exactly at it.
        nearly = 1 if curve.unit in ("tokens", "steps") else 0.95
        return _cut_percent(ends, getattr(ends, curve.unit or "tokens") >= nearly * curve.x[-1])
    if attempts is None or last.budget is None or curve.basis == "used" or len(curve.points) < 2:
        return last.truncated_percent or None
    before, at_last = (attempts.at(int(budget)) for budget in curve.x[-2:])
    cut_before, cut = (
        # An import need not flag what was cut.
        _cut_percent(one, one.tokens == budget, one.stated & ~(one.tokens < 0.9 * budget))
        for one, budget in zip((before, at_last), curve.x[-2:], strict=True)
    )
    # A model that is told its budget thinks longer under a larger one, though nothing is cut.
    if_cut = at_last.mean(at_last.tokens.clip(max=curve.x[-2])) or 0
    steered = if_cut > _STEERED * (before.mean(before.tokens) or 0)
    return None if not cut and (steered or (not cut_before and curve.y[-1] > curve.y[-2])) else cut


def _cut_percent(outcomes: Outcomes, at_the_top: Bools, filled: Bools | bool = False) -> float:
    """The percentage of attempts that are truncated or `filled`, or that end `at_the_top`.

    The last count only if several do, since ends that pile up at one length suggest a cap.
    """
    piled = at_the_top & (at_the_top.sum() >= _SMALLEST_PILE)
    return 100 * (outcomes.mean(outcomes.truncated | piled | filled) or 0)


def _labelled_point(curve: CurveData, label: str) -> Point | None:
    """The series' point with this label, if it is not on the curve but can be compared with it. Else None."""
    last = curve.points[-1]
    if any(point.budget_label == label for point in curve.points) and curve.basis != "replayed":
        return None
    for point in curve.series.points:
        alike = (point.unit, point.kind, point.n_problems) == (last.unit, last.kind, last.n_problems)
        usable = alike and not objection_to(point, "advice") and point.grade == last.grade
        if point.budget_label == label and point.proxy_value is None and usable:
            return point
    return None


def _still_rises(found: Stopping) -> bool:
    return found.last_gain is not None and found.last_gain[0] > 0


def _sentence(curve: CurveData, found: Stopping, margin: float, beyond: Point | None) -> str:
    y, name, sign = curve.y, curve.budget_text, "%" if curve.is_percent else ""
    by_use = curve.basis == "used"
    top = "which uses the most" if by_use else "the largest budget"
    within = f"within {margin:g} point{'' if margin == 1 else 's'} of the best"

    def scored(index: int) -> str:
        used = f" ({amount(curve.x[index], curve.unit)})" if by_use else ""
        return f"{y[index]:.1f}{sign} at {name(index)}{used}"

    if found.status in ("not-reached", "unknown"):
        span = f"from {scored(found.earlier)} to {scored(-1)}"
        if found.last_gain is None:
            return f"Not reached: the score goes {span}, {top}. Its error is not known."
        low, high = found.last_gain
        gain = f"{y[-1] - y[found.earlier]:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f})"
        if _still_rises(found):
            return f"Not reached: the score still rises {span}, {top}: {gain}."
        change = f"{span} is {gain}, which chance could explain"
        if found.rises:
            return f"No stop is seen, nor a sure gain at the end: the change {change}."
        return (
            f"Where returns stop is not known: no budget is shown to beat the smallest. The change {change}."
        )
    if beyond and found.status == "reached":
        uncapped = f"with none it is {beyond.score:.1f}{sign}"
        return f"Not reached: the best under a cap is {scored(found.best)}, and {uncapped}."
    place = name(found.at)
    if found.low is not None and found.high is not None and found.low < found.high:
        start = name(found.low).removesuffix(f" {curve.unit}")
        place += f" (95% interval {start} to {name(found.high)})"
    if found.status == "falls":
        chance = " The scores' error is not known." if found.rises is None else ""
        fall = f"The score falls from {scored(found.best)} to {scored(-1)}."
        return f"{fall} Stop at {place}, the least budget {within}.{chance}"
    scores = f"{y[found.at]:.1f}{sign} is {within}, {y[found.best]:.1f}{sign}"
    if y[found.at] == y[found.best]:
        scores = f"{y[found.at]:.1f}{sign} is the best score"
    caveat = f" Its lead over {scored(0)} could be chance." if found.at and found.rises is False else ""
    if by_use and y[-1] < y[found.at] and not found.drop:
        caveat += f" The score is {scored(-1)}, {top}."
    return f"Returns stop at {place}, where {scores}.{caveat}"


def _warnings(
    curve: CurveData, found: Stopping, margin: float, cut_percent: float | None
) -> Iterator[Notice]:
    last = curve.budget_text(-1)
    if found.drop > margin:
        message = f"The score falls by {found.drop:.1f} points from its best to {last}"
        yield Notice("possible-fall", f"{message}, which chance could explain.")
    if cut_percent == 0:
        return
    if found.high == len(curve.points) - 1:
        yield Notice(
            "open-interval", "The interval reaches the largest budget, so returns may go on past it."
        )
    if cut_percent and cut_percent >= _MUCH_TRUNCATED_PERCENT:
        message = f"{cut_percent:.0f}% of attempts are, or look, cut off at {last}"
        yield Notice("cut-off", f"{message}, so a much larger budget may gain again.")
