"""`report`, `plot` and `chart`."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import altair

from thinkledger.api.arguments import File, Name, RunName, Seed, checked
from thinkledger.ledger.connection import open_ledger
from thinkledger.reports.charts import Look
from thinkledger.reports.figures.gather import ChartRow, list_charts
from thinkledger.reports.figures.scope import Filters
from thinkledger.reports.publish import WrittenChart, WrittenReport, make_chart, write_chart, write_report
from thinkledger.reports.terminal import progress_bar
from thinkledger.schema.errors import UsageError
from thinkledger.schema.limits import Limits
from thinkledger.schema.rows import Rows

Tier = Literal["low", "medium", "high"]
Size = str | tuple[int, int]
"""Width and height in pixels, as `640x400` or a pair."""
_LEAST_PIXELS, _MOST_PIXELS = (300, 150), 4000


@checked
def report(
    output: File = "report.html",
    *,
    benchmark: Name = None,
    model: Name = None,
    series: Name = None,
    run: RunName = None,
    by: str | None = None,
    without: str | Sequence[str] = (),
    no_text: bool = False,
    seed: Seed = 0,
    db: File | None = None,
    **limits: Any,
) -> WrittenReport:
    """Write the HTML report. `no_text` leaves out every prompt, reply and answer.

    `limits`, `by` and `without` are those of `recommend`, and say where the page's controls start.
    """
    filters = Filters(benchmark, model, series, run)
    asked = _limits(limits, without)
    with open_ledger(db) as ledger, progress_bar() as progress:
        return write_report(
            ledger, output, filters, asked, seed=seed, by=by, with_text=not no_text, progress=progress
        )


@checked
def plot(
    chart: Name = None,
    output: File | None = None,
    *,
    benchmark: Name = None,
    model: Name = None,
    series: Name = None,
    run: RunName = None,
    tier: Tier = "medium",
    by: str | None = None,
    without: str | Sequence[str] = (),
    title: str | None = None,
    size: Size | None = None,
    form: Name = None,
    no_warnings: bool = False,
    seed: Seed = 0,
    db: File | None = None,
    **limits: Any,
) -> WrittenChart | Rows[ChartRow]:
    """Save one chart as SVG, PNG, PDF or Vega-Lite JSON. Without `output`, list the charts."""
    if output is not None and chart is None:
        raise UsageError("Name the chart to save, as in `plot curves -o FILE`. `plot` alone lists them.")
    filters, look = Filters(benchmark, model, series, run), Look(title, _pixels(size), not no_warnings)
    asked = _limits(limits, without)
    if output is None and (look, asked, form) != (Look(), Limits(), None):
        raise UsageError("Without -o the charts are only listed, so these flags do nothing. Add -o FILE.")
    with open_ledger(db) as ledger:
        if chart is None or output is None:
            return list_charts(ledger, chart, filters, by)
        return write_chart(
            ledger, chart, output, filters, look, tier=tier, seed=seed, limits=asked, by=by, form=form
        )


@checked
def chart(
    name: str,
    *,
    benchmark: Name = None,
    model: Name = None,
    series: Name = None,
    run: RunName = None,
    tier: Tier = "medium",
    by: str | None = None,
    without: str | Sequence[str] = (),
    title: str | None = None,
    size: Size | None = None,
    form: Name = None,
    no_warnings: bool = False,
    seed: Seed = 0,
    db: File | None = None,
    **limits: Any,
) -> altair.LayerChart:
    """The Altair chart that the command `plot` saves. Its warnings are raised as Python warnings."""
    filters, look = Filters(benchmark, model, series, run), Look(title, _pixels(size), not no_warnings)
    asked = _limits(limits, without)
    with open_ledger(db) as ledger:
        made = make_chart(ledger, name, filters, look, tier=tier, seed=seed, limits=asked, by=by, form=form)
    for notice in made.warnings:
        warnings.warn(f"[{notice.code}] {notice.message}", stacklevel=3)
    return made.chart


def _limits(given: dict[str, Any], without: str | Sequence[str]) -> Limits:
    return replace(Limits.of(given), without=(without,) if isinstance(without, str) else tuple(without))


def _pixels(size: Size | None) -> tuple[int, int] | None:
    if size is None:
        return None
    text = size if isinstance(size, str) else f"{size[0]}x{size[1]}"
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*[xX×,]\s*([0-9]{1,6})\s*", text)
    width, height = map(int, found.groups()) if found else (0, 0)
    if not (_LEAST_PIXELS[0] <= width <= _MOST_PIXELS and _LEAST_PIXELS[1] <= height <= _MOST_PIXELS):
        raise UsageError(
            f"--size {text}: give width and height in pixels, as in 640x400, from"
            f" {_LEAST_PIXELS[0]}x{_LEAST_PIXELS[1]} to {_MOST_PIXELS}x{_MOST_PIXELS}."
        )
    return width, height
