"""`compare`."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from thinkledger.analysis.comparison import pairs
from thinkledger.analysis.comparison.study_findings import FindingCheck, check_findings
from thinkledger.api.arguments import Amount, Count, File, Name, Positive, Seed, checked
from thinkledger.ledger.connection import open_ledger
from thinkledger.schema.errors import CheckFailedError, UndecidedError, UsageError
from thinkledger.schema.limits import DEFAULT_CONFIDENCE
from thinkledger.schema.rows import Rows


@checked
def compare(
    first: str | int | None = None,
    second: str | int | None = None,
    *,
    findings: bool = False,
    benchmark: Name = None,
    budgets: Sequence[Count] = (),
    difference: Positive | None = None,
    fail_if_worse: Amount | None = None,
    confidence: Annotated[float, Field(ge=50, le=99.99)] = DEFAULT_CONFIDENCE,
    by: str | None = None,
    seed: Seed = 0,
    db: File | None = None,
) -> pairs.Comparison | Rows[FindingCheck]:
    """Two settings, or two runs, series or models at each budget; or,
    with `findings`, the output-length study's five.

    It raises `CheckFailedError` where `second` is shown to be worse by more than `fail_if_worse` points, and
    `UndecidedError` where the data shows neither that nor the opposite.
    """
    n_named = (first is not None) + (second is not None)
    if n_named != (0 if findings else 2) or (
        findings and (budgets or difference or by or fail_if_worse is not None)
    ):
        raise UsageError("Name two runs, settings or series to compare, or pass --findings without any.")
    with open_ledger(db) as ledger:
        if findings:
            return check_findings(ledger, benchmark=benchmark)
        result = pairs.compare(
            ledger,
            str(first),
            str(second),
            benchmark=benchmark,
            budgets=budgets,
            to_detect=difference,
            allowed_loss=fail_if_worse,
            confidence=confidence,
            by=by,
            seed=seed,
        )
    if result.check and result.check.verdict == "worse":
        raise CheckFailedError(result.check.sentence, result)
    if result.check and result.check.verdict == "undecided":
        raise UndecidedError(result.check.sentence, result)
    return result
