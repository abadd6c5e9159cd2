"""`audit` and `replicate`."""

from collections.abc import Sequence

from thinkledger.analysis.audit import audit_ledger
from thinkledger.analysis.audit.findings import Finding
from thinkledger.api.arguments import Count, File, Name, Seed, checked
from thinkledger.curation.replication import Replication, Sheet, compare_sheet, draw_sheet
from thinkledger.ledger.connection import open_ledger
from thinkledger.schema.errors import CheckFailedError, UsageError
from thinkledger.schema.rows import Rows
from thinkledger.schema.wording import counted


@checked
def audit(
    *,
    series: Name = None,
    model: Name = None,
    benchmark: Name = None,
    ignore: str | Sequence[str] = (),
    strict: bool = False,
    db: File | None = None,
) -> Rows[Finding]:
    """Impossible scores, conflicts and other faults. With `strict`, any of them raises `CheckFailedError`."""
    codes = ignore.split(",") if isinstance(ignore, str) else ignore
    with open_ledger(db) as ledger:
        result = audit_ledger(ledger, series=series, model=model, benchmark=benchmark, ignore=codes)
    if strict and result.rows:
        raise CheckFailedError(f"The audit has {counted(len(result.rows), 'finding')}.", result)
    return result


@checked
def replicate(
    sheet: File | None = None,
    *,
    output: File | None = None,
    count: Count = 20,
    seed: Seed = 0,
    db: File | None = None,
) -> Sheet | Replication:
    """Draw grade A points into `output` for a second reader, or compare the filled `sheet`."""
    if (sheet is None) == (output is None) or output == "-":
        raise UsageError("Give either -o FILE, to draw a sheet, or the filled SHEET, to compare it.")
    with open_ledger(db) as ledger:
        if sheet is not None:
            return compare_sheet(ledger, sheet)
        return draw_sheet(ledger, str(output), count=count, seed=seed)
