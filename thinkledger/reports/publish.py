"""From an open ledger to a report or a chart, in memory or in a file."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from thinkledger.curation.export.output_files import draft_of
from thinkledger.ledger.connection import Ledger
from thinkledger.reports.charts import AS_IN_THE_REPORT, Look, draw_alone
from thinkledger.reports.charts.theme import Palette
from thinkledger.reports.figures.gather import find_figure, gather_report
from thinkledger.reports.figures.scope import EVERYTHING, Filters
from thinkledger.reports.page import VEGA_LITE_VERSION, render_page
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.limits import NO_LIMITS, Limits
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent

CHART_SUFFIXES = (".svg", ".png", ".pdf", ".json")
_PNG_SCALE = 2
_LEAST_PLOT_PIXELS = 80


@dataclass(frozen=True)
class WrittenReport:
    path: Path
    bytes: int
    charts: int
    holds_text: bool
    """Whether prompts, replies or answers are in the file."""
    warnings: Sequence[Notice]


@dataclass(frozen=True)
class WrittenChart:
    path: Path
    chart: str
    warnings: Sequence[Notice]


@dataclass(frozen=True)
class NamedChart:
    name: str
    chart: alt.LayerChart
    warnings: Sequence[Notice]


def write_report(
    ledger: Ledger,
    path: str | os.PathLike[str],
    filters: Filters = EVERYTHING,
    limits: Limits = NO_LIMITS,
    *,
    seed: int = 0,
    by: str | None = None,
    with_text: bool = True,
    progress: Progress = silent,
) -> WrittenReport:
    """One HTML file that works offline."""
    if Path(path).suffix.lower() in {*CHART_SUFFIXES, ".md", ".docx"}:
        raise ThinkledgerError(
            f"{path}: a report is HTML, so end its name in .html. A browser prints it as PDF, and"
            " `thinkledger plot` saves single charts in other formats."
        )
    with draft_of(path) as draft:
        report = gather_report(
            ledger, filters, limits, seed=seed, by=by, with_text=with_text, progress=progress
        )
        progress("Drawing", 0, None)
        size = draft.write_bytes(render_page(report).encode(errors="replace"))
    return WrittenReport(Path(path), size, len(report.figures), report.holds_text, report.warnings)


def make_chart(
    ledger: Ledger,
    name: str,
    filters: Filters = EVERYTHING,
    look: Look = AS_IN_THE_REPORT,
    *,
    tier: str = "medium",
    **settings: Any,
) -> NamedChart:
    """One chart. `name` is a kind, as in `curves`, or one chart of it. `settings` go to `find_figure`."""
    found = find_figure(ledger, name, filters, tier=tier, **settings)
    palette = Palette(found.models)
    chart = draw_alone(found.figure, palette, look)
    if look.size:
        # Names are placed for the plot's own height, which is what the title, axis and legend leave.
        drawn = re.search(r'height="([0-9.]+)"', _converted(chart.to_dict(), ".svg").decode())
        around = float(drawn[1] if drawn else 0) - chart.height
        if look.size[1] < around + _LEAST_PLOT_PIXELS:
            raise ThinkledgerError(
                f"At this width, the chart needs a height of {around + _LEAST_PLOT_PIXELS:.0f} or more."
                " Raise --size, or give --title '' to leave out the text above it."
            )
        chart = draw_alone(found.figure, palette, look, look.size[1] - around)
        chart.height, chart.autosize = look.size[1], alt.AutoSizeParams(type="fit", contains="padding")
    return NamedChart(found.figure.name, chart, (*found.warnings, *found.figure.warnings))


def write_chart(
    ledger: Ledger,
    name: str,
    path: str | os.PathLike[str],
    filters: Filters = EVERYTHING,
    look: Look = AS_IN_THE_REPORT,
    **settings: Any,
) -> WrittenChart:
    """The file's suffix chooses among SVG, PNG, PDF and Vega-Lite JSON."""
    file = Path(path)
    if file.suffix.lower() not in CHART_SUFFIXES:
        raise ThinkledgerError(
            f"{file}: the name must end in {', '.join(CHART_SUFFIXES)} to choose a format."
        )
    with draft_of(path) as draft:
        made = make_chart(ledger, name, filters, look, **settings)
        draft.write_bytes(_converted(made.chart.to_dict(), file.suffix.lower()))
    return WrittenChart(file, made.name, made.warnings)


def _converted(specification: Any, suffix: str) -> bytes:
    if suffix == ".png":
        return vl_convert.vegalite_to_png(specification, VEGA_LITE_VERSION, _PNG_SCALE, allowed_base_urls=[])
    if suffix == ".pdf":
        return vl_convert.vegalite_to_pdf(specification, VEGA_LITE_VERSION, allowed_base_urls=[])
    if suffix == ".svg":
        return vl_convert.vegalite_to_svg(specification, VEGA_LITE_VERSION, allowed_base_urls=[]).encode()
    return json.dumps(specification, indent=1).encode()
