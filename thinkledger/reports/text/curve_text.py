"""What `fit`, `returns` and `compare` print alike."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from thinkledger.analysis.curves.fits import SeriesFit
from thinkledger.analysis.curves.returns import Returns
from thinkledger.reports.terminal import print_line, print_warnings
from thinkledger.schema.amounts import figure
from thinkledger.schema.notices import Notice

T = TypeVar("T")

_INTERVAL_WORDS = {
    "resampled-problems": "Brackets are 95% intervals from resampling the problems, all budgets together.",
    "propagated-errors": "Brackets are 95% intervals from the points' reading and sampling errors.",
}


def print_sentences(text: str) -> None:
    """Print one sentence to a line. The first is the answer, and is bold."""
    for place, sentence in enumerate(re.split(r"(?<=\.) (?=[A-Z])", text)):
        print_line(sentence, "" if place else "bold")


def print_subject(result: SeriesFit | Returns, style: str = "") -> None:
    """Print the line that names the series. It begins with the id that --series takes."""
    origin = "measured" if result.measured else "published"
    print_line(f"{result.series}: {result.model} on {result.benchmark} ({origin})", style)


def print_interval_method(method: str | None) -> None:
    if method:
        print_line(_INTERVAL_WORDS[method])


def print_form_warnings(by_form: Iterable[tuple[str, Sequence[Notice]]]) -> None:
    """Print each fitted form's warnings, and one that several forms share only once."""
    forms: dict[Notice, list[str]] = {}
    for form, notices in by_form:
        for notice in notices:
            forms.setdefault(notice, []).append(form)
    print_warnings(Notice(one.code, f"{', '.join(names)}: {one.message}") for one, names in forms.items())


def estimate(
    value: float | None,
    low: float | None = None,
    high: float | None = None,
    *,
    factor: float = 1,
    decimals: int | None = None,
) -> str:
    """`value [low, high]`, without exponents. If only one bound is None, it is shown as infinite."""

    def text(number: float | None, otherwise: str) -> str:
        if number is None or not math.isfinite(number):
            return otherwise
        return figure(number * factor if decimals is None else round(number * factor, decimals))

    if value is None or (low is None and high is None):
        return text(value, "—")
    return f"{text(value, '—')} [{text(low, '−∞')}, {text(high, '∞')}]"


def evenly_spread(rows: Sequence[T], most: int) -> list[T]:
    """At most `most` rows, including the first and the last, spaced as on a logarithmic axis."""
    if len(rows) <= most:
        return list(rows)
    indices = [0]
    for left in range(most - 1, 0, -1):
        place = indices[-1] + 1
        indices.append(max(round(place * (len(rows) / place) ** (1 / left)) - 1, place))
    return [rows[index] for index in indices]
