"""`demo`: the whole job once, on a model that a laptop can run."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import thinkledger
from thinkledger.cli import flags
from thinkledger.cli.output import emit, sweeping, wants_json

if TYPE_CHECKING:
    from thinkledger.api.demo_functions import Demo


@flags.command()
@click.option("-o", "--output", metavar="FILE", default="report.html", show_default=True, help="The report.")
def demo(**arguments: Any) -> None:
    """Load the literature, measure a small model, fit its curves and report.

    This needs the [local] extra, downloads a model of 0.7 GB once, and takes a few minutes without a GPU.

    \b
    Example:
      thinkledger demo
    """
    from thinkledger.api.demo_functions import SWEEP

    typed = " ".join(f"--{name} {value}" for name, value in SWEEP.items())
    click.echo(f"$ thinkledger run-budget-sweep {typed}\n", err=True)
    with sweeping():
        result = thinkledger.demo(**arguments)
    show = partial(_show, db=arguments["db"])
    emit(result, show) if wants_json() else show(result)


def _show(result: "Demo", db: str | None) -> None:
    """Print the demo's result, with warnings first so that the last thing seen is what to do next."""
    from thinkledger.reports.terminal import print_answer, print_line, print_warnings
    from thinkledger.reports.text.deployment_text import answer_lines
    from thinkledger.reports.text.sweep_text import show_swept_curves

    show_swept_curves(result.sweep)
    print_warnings(result.warnings)
    first = result.sweep.runs[0]
    print_line(f"\nWhat thinking buys {first.model} on {first.benchmark}", "bold")
    for run in result.sweep.runs:
        print_line(f"{run.method}: {thinkledger.returns(series=run.series, db=db).stop.sentence}")
    advice = thinkledger.recommend(first.benchmark, model=first.model, db=db)
    if advice.choice:
        print_line()
        print_answer(answer_lines(advice, advice.choice))
    print_line(f"\nThe ledger holds these runs and {result.literature_points:,} published points. Try:")
    print_line(f"  thinkledger recommend --benchmark {first.benchmark} --max-tokens 100")
    print_line("  thinkledger returns --series s1-math")
    print_line(f"Open the report in a browser: {Path(result.report).resolve()}", "bold")
