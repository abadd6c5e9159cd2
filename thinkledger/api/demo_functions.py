"""`demo`: the whole job once, on a model that a laptop can run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from thinkledger.analysis.curves.fits import SeriesFit, fit_series
from thinkledger.api.arguments import File, checked
from thinkledger.evidence.points import load_series
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.literature import load_literature
from thinkledger.reports.publish import write_report
from thinkledger.reports.terminal import progress_bar
from thinkledger.runs.sweep.loop import run_sweeps
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.runs.sweep.sweep_results import SweepResult
from thinkledger.schema.notices import Notice

SWEEP = {
    "model": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "dataset": "arithmetic",
    "limit": 32,
    "budgets": "32,48,64,96,128,160,192,224",
    "method": "direct,early-stop",
}


@dataclass(frozen=True)
class Demo:
    literature_points: int
    sweep: SweepResult
    fits: Sequence[SeriesFit]
    report: Path
    warnings: Sequence[Notice]


@checked
def demo(output: File = "report.html", *, db: File | None = None) -> Demo:
    """Measure a small model, load the literature, fit the curves and write a report."""
    with open_ledger(db, create=True) as ledger, progress_bar() as progress:
        # The sweep comes first because only it can be refused, and then the ledger stays as it was.
        swept = run_sweeps(ledger, [Sweep.of(SWEEP)], progress=progress)
        literature = load_literature(ledger)
        fits = [fit_series(ledger, load_series(ledger, run.series)) for run in swept.runs if run.series]
        report = write_report(ledger, output, progress=progress)
    return Demo(len(literature.ids), swept, fits, report.path, [*swept.warnings, *report.warnings])
