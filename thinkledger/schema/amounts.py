"""Budgets and costs as people say them: `1,024 tokens`, `$0.25`, `30.5 TFLOPs`."""

import math

import numpy as np

from thinkledger.schema.vocabulary import NATURAL, counted_budget

_FLOP_PREFIXES = ("", "k", "M", "G", "T", "P", "E", "Z", "Y")
_SMALLEST_WRITTEN_OUT, _LARGEST_WRITTEN_OUT = 1e-8, 1e15


def figure(value: float) -> str:
    """A number to three significant digits, or whole from 100 up. Only extreme values get an exponent."""
    if value and not _SMALLEST_WRITTEN_OUT < abs(value) < _LARGEST_WRITTEN_OUT:
        return f"{value:.3g}"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value + 0.0, 3, fractional=False, trim="-")


def dollars(usd: float) -> str:
    """Dollars to the cent, or below a dollar to three digits: `$11.84`, `$0.50`, `$0.0724`.

    A trailing zero is added only where it is the true digit of the cents.
    """
    if usd < 0:
        return f"-{dollars(-usd)}"
    if 1 <= usd < _LARGEST_WRITTEN_OUT:
        return f"${usd:,.2f}"
    text = figure(usd)
    if text == "1" or text[-2:-1] == ".":
        return f"${usd:.2f}"
    return f"${text}"


def amount(value: float, unit: str | None) -> str:
    """A value with its unit, which is one of tokens, samples, steps, seconds, usd and flops."""
    if unit == "usd":
        return dollars(value)
    if unit == "flops":
        power = min(int(math.log10(max(value, 1)) // 3), len(_FLOP_PREFIXES) - 1)
        return f"{figure(value / 1000**power)} {_FLOP_PREFIXES[power]}FLOPs"
    noun = unit or "units"
    return f"{figure(value)} {noun.removesuffix('s') if value == 1 else noun}"


def budget_words(budget: float | str, unit: str | None) -> str:
    """A budget in words that can follow `at`, such as `1,024 tokens` or `the setting high`."""
    if not isinstance(budget, str):
        return amount(budget, unit)
    if budget == NATURAL:
        return "the natural length"
    return f"the setting {budget}" if counted_budget(budget) is None else budget


def slope_unit(unit: str | None, largest: float | None) -> tuple[str, float]:
    """A slope's unit and its size, such as (`per 1,000 tokens`, 1000), since one token buys very little."""
    power = int(math.log10(max(largest or 1, 1)) // 3) if unit in ("tokens", "flops") else 0
    return f"per {amount(1000**power, unit) if power else unit_name(unit)}", 1000.0**power


def unit_name(unit: str | None) -> str:
    """The unit's name in the singular, as in `per dollar`."""
    return {"usd": "dollar", "flops": "FLOP"}.get(unit or "", (unit or "unit").removesuffix("s"))
