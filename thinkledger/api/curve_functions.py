"""`fit` and `returns`."""

from thinkledger.analysis.curves.curve_data import CurveAxis, choose_series
from thinkledger.analysis.curves.fits import FitOptions, SeriesFit, fit_all, fit_series
from thinkledger.analysis.curves.returns import Returns, find_returns
from thinkledger.api.arguments import Amount, Count, File, Name, Positive, RunName, Seed, checked
from thinkledger.curation.export.table_files import TableFormat, save_table
from thinkledger.ledger.connection import open_ledger
from thinkledger.reports.text.fit_text import fit_table
from thinkledger.schema.errors import UsageError
from thinkledger.schema.rows import Rows


@checked
def fit(
    series: Name = None,
    *,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    all: bool = False,
    at: Positive | None = None,
    axis: CurveAxis | None = None,
    tokens_per_sample: Count | None = None,
    weighted: bool = False,
    output: File | None = None,
    format: TableFormat | None = None,
    seed: Seed = 0,
    db: File | None = None,
) -> SeriesFit | Rows[SeriesFit]:
    """Every form fitted to a series or a run's curve, and the score to expect at the budget `at`.

    With `output`, the fits are also saved as a table, in LaTeX, Markdown or CSV.
    """
    if all and (series or weighted):
        raise UsageError("--series and --weighted do not go with --all.")
    if format and output is None:
        raise UsageError(
            "--format is that of a saved table. Name its file with -o, or pass -o - to print it."
        )
    options = FitOptions(at, axis, tokens_per_sample, weighted)
    with open_ledger(db) as ledger:
        if all:
            fits = fit_all(ledger, options, model=model, benchmark=benchmark, run=run)
        else:
            chosen = choose_series(ledger, series, model, benchmark, run)
            fits = Rows([fit_series(ledger, chosen, options, seed)])
    if output is not None:
        save_table(fit_table(fits), output, format)
    return fits if all else fits.rows[0]


@checked
def returns(
    series: Name = None,
    *,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    margin: Amount = 1.0,
    at: Positive | None = None,
    axis: CurveAxis | None = None,
    tokens_per_sample: Count | None = None,
    seed: Seed = 0,
    db: File | None = None,
) -> Returns:
    """What each step of compute buys, and the least budget within `margin` points of the best."""
    with open_ledger(db) as ledger:
        chosen = choose_series(ledger, series, model, benchmark, run)
        return find_returns(
            ledger, chosen, margin=margin, at=at, axis=axis, tokens_per_sample=tokens_per_sample, seed=seed
        )
