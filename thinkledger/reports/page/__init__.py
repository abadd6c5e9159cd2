"""The report as one HTML file, which asks nothing of the network."""

import base64
import gzip
import json
from dataclasses import asdict, replace
from importlib.metadata import version
from importlib.resources import files

import altair as alt
import jinja2
import vl_convert
from altair.utils.schemapi import debug_mode

from thinkledger.reports.charts import draw, framing, title_columns
from thinkledger.reports.charts.theme import FADED, Palette
from thinkledger.reports.figures.contents import Report, SortedNumber
from thinkledger.reports.figures.problem_grids import ATTEMPT_LIMITS
from thinkledger.reports.figures.shapes import Figure, Lines, Tiers
from thinkledger.schema.spellings import slug

VEGA_LITE_VERSION = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
"""The version that Altair writes for, as vl-convert names it."""

_SCRIPTS = ("controls.js", "tables.js", "drawing.js", "choosing.js", "wording.js", "answer.js", "problems.js")
# What these say is in the chart itself, in its kind's caption, or in the table of fits.
_QUIET_WARNINGS = {
    "left-out",
    "no-clear-best",
    "non-monotonic",
    "degenerate",
    "too-few-points",
    "no-sampling-error",
    "selected-scores",
    "pairing-unchecked",
}


def render_page(report: Report) -> str:
    """The report as HTML. Users' text reaches it only through Jinja's escaping, `tojson` and base 64."""
    palette = Palette(report.models)

    def specification(figure: Figure) -> str:
        # Altair would copy the rows twice and validate them, at ten times the cost. The tests do validate.
        with debug_mode(False):
            chart = draw(_unfaded(figure), palette)
            for_script = {
                "alone": framing(figure, chart),
                "titleColumns": title_columns(chart),
                "faded": FADED,
            }
            datasets, chart.datasets = chart.datasets, alt.Undefined
            return _packed(chart.to_dict(validate=False) | {"datasets": datasets, "usermeta": for_script})

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests |= {
        "number_cell": lambda cell: isinstance(cell, SortedNumber),
        "tiered": lambda plot: isinstance(plot, Tiers),
        "web_address": _is_web_address,
        "changes_the_reading": lambda notice: notice.code not in _QUIET_WARNINGS,
    }
    environment.filters |= {
        "fields": lambda problems: vars(problems) | {"grids": [asdict(grid) for grid in problems.grids]},
        "packed": _packed,
        "slug": slug,
        "plain_number": lambda value: "" if value is None else repr(float(value)).removesuffix(".0"),
    }
    return environment.get_template("report.html").render(
        report=report,
        specification=specification,
        attempt_limits=ATTEMPT_LIMITS,
        version=version("thinkledger"),
        style=_asset("report.css"),
        script="".join(map(_asset, _SCRIPTS)),
        libraries=vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", VEGA_LITE_VERSION),
    )


def _unfaded(figure: Figure) -> Figure:
    """The figure with no model faded. The page fades excluded ones itself, so the reader can restore them."""
    return replace(figure, plot=replace(figure.plot, faded=())) if isinstance(figure.plot, Lines) else figure


def _packed(value: object) -> str:
    """`value` as gzipped JSON in base 64. Records repeat their keys and words, so they shrink to a sixth."""
    text = json.dumps(value, default=vars, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _is_web_address(url: str | None) -> bool:
    return (url or "").lower().startswith(("https://", "http://"))
