"""Returns in a terminal."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from thinkledger.analysis.curves.returns import Returns, Step
from thinkledger.analysis.revisions import revisions_in_words
from thinkledger.reports.terminal import print_line
from thinkledger.reports.text.curve_text import (
    estimate,
    evenly_spread,
    print_form_warnings,
    print_interval_method,
    print_sentences,
    print_subject,
)
from thinkledger.reports.text.formatting import bracketed, print_assumptions, print_known_columns
from thinkledger.schema.amounts import amount, slope_unit, unit_name

_MOST_ROWS = 8


def show_returns(result: Returns, details: bool = False) -> None:
    print_sentences(result.stop.sentence)
    stop = next((step for step in result.rows if step.budget == result.stop.budget), None)
    if stop and (use := _use(stop)):
        last = result.rows[-1]
        most = _use(last if stop.mean_tokens else replace(last, mean_tokens=None))
        against = f", against {most} at {_budget(result, last)}" if most not in ("", use) else ""
        print_line(f"At {_budget(result, stop)} a query takes {use} on average{against}.")
    if result.revisions:
        print_line(revisions_in_words(result.revisions))
    print_line()
    print_subject(result)
    print_line()
    if details:
        _show_details(result)
        return
    shown = {*evenly_spread(result.rows, _MOST_ROWS - 1), stop}
    rows = [step for step in result.rows if step in shown or len(result.rows) <= _MOST_ROWS]
    print_known_columns([_row(result, step) | _gain(before, step) for before, step in _steps(result, rows)])
    print_assumptions(result.assumptions_by_cost.get("usd", ()))
    if result.rows:
        some = f"all {len(result.rows)} budgets, " if len(rows) < len(result.rows) else ""
        print_line(f"Brackets are 95% intervals. --details gives {some}the cost of a point, and the slopes.")


def _steps(result: Returns, rows: Sequence[Step]) -> list[tuple[Step | None, Step]]:
    """Each row with the one shown before it, or with None if no row is skipped, so its own gain applies."""
    skipped = len(rows) < len(result.rows)
    return [(before if skipped else None, step) for before, step in pairwise([None, *rows]) if step]


def _gain(before: Step | None, step: Step) -> dict[str, object]:
    if before:
        return {"gain": f"{step.score - before.score:+z.1f}"}
    return {"gain": bracketed(step.gain, step.gain_low, step.gain_high, "+.1f")}


def _budget(result: Returns, step: Step) -> str:
    return step.budget if isinstance(step.budget, str) else amount(step.budget, result.axis)


def _amount(value: float | None, unit: str | None) -> str | None:
    return None if value is None else amount(value, unit)


def _use(step: Step) -> str:
    return " and ".join(filter(None, (_amount(step.mean_tokens, "tokens"), _amount(step.usd, "usd"))))


def _row(result: Returns, step: Step) -> dict[str, object]:
    revision = next((one for one in result.revisions if one.budget == step.budget), None)
    return {
        "cap" if result.axis_basis == "replayed" else "budget": _budget(result, step),
        "score": bracketed(step.score, step.low, step.high, ".1f"),
        "gain": None,
        "turned right": revision and revision.turned_right,
        "turned wrong": revision and revision.turned_wrong,
        "tokens used": estimate(step.mean_tokens),
        "cost a query": _amount(step.usd, "usd"),
    }


def _show_details(result: Returns) -> None:
    per, factor = slope_unit(result.axis, max((step.proxy_value or 0 for step in result.rows), default=1))
    utility = f"points {per}" + (" used" if result.axis_basis == "used" else " of budget")
    # On an axis of dollars, the next column says the same.
    units = f"{unit_name(result.axis)}s a point" if result.axis != "usd" else "cost a point"
    steps = [
        _row(result, step)
        | _gain(None, step)
        | {
            "seconds": estimate(step.seconds),
            "FLOPs": _amount(step.flops, "flops"),
            utility: estimate(step.marginal_utility, factor=factor, decimals=6),
            "elasticity": estimate(step.elasticity, decimals=2),
            units: _per_point(step.units_per_point, result.axis),
            "cost a point": _amount(step.usd_per_point, "usd"),
        }
        for step in result.rows
    ]
    print_known_columns(steps, "From each budget to the next")
    fits = [
        {
            "form": fit.form + (" (least AICc)" if fit.form == result.best else ""),
            utility: estimate(
                fit.marginal_utility,
                fit.marginal_utility_low,
                fit.marginal_utility_high,
                factor=factor,
                decimals=6,
            ),
            "elasticity": estimate(fit.elasticity, fit.elasticity_low, fit.elasticity_high, decimals=2),
            "half-saturation": _amount(fit.half_saturation, result.axis),
        }
        # Where a form is all but level, a point's cost is a huge number that means "never".
        | {units: _per_point(fit.units_per_point, result.axis) if gains else None}
        | {"cost a point": _amount(fit.usd_per_point, "usd") if gains else None}
        for fit in result.fits
        for gains in [(fit.marginal_utility or 0) * (result.at or 0) >= 0.01]
    ]
    print_known_columns(fits, f"From the fits, at {amount(result.at or 0, result.axis)}")
    basis = "what a query uses" if result.cost_basis == "used" else "the whole budget: no use is recorded"
    if any(step.units_per_point or step.usd_per_point for step in result.rows):
        print_line(f"The cost of a point follows {basis}.")
    print_interval_method(result.interval_method)
    print_assumptions(result.assumptions)
    print_form_warnings((fit.form, fit.warnings) for fit in result.fits)


def _per_point(value: float | None, axis: str | None) -> str | None:
    return _amount(value, axis) if axis == "flops" else estimate(value)
