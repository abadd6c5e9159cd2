"""`ingest`."""

from typing import Any, Literal

from thinkledger.api.arguments import File, Pairs, Positive, checked, listed
from thinkledger.api.regrade_function import judge_opener
from thinkledger.curation.ingest.ingesting import Ingested, ingest_files
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.ledger.connection import open_ledger
from thinkledger.readers.columns import Choices
from thinkledger.readers.given_rows import RowSource
from thinkledger.reports.terminal import progress_bar
from thinkledger.schema.errors import UsageError
from thinkledger.schema.vocabulary import GradingMode


@checked
def ingest(
    *files: RowSource,
    set: Pairs | None = None,
    map: Pairs | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    grading: GradingMode = "answer",
    dry_run: bool = False,
    max_usd: Positive | None = None,
    db: File | None = None,
    **settings: Any,
) -> Ingested:
    """Add points, attempts or prices from files, lists of dicts or data frames.

    With none, add the bundled literature. `settings` are the scorer's flags, such as `scorer`.
    """
    values = dict(listed(set))
    if len(values) < len({*listed(set)}):
        raise UsageError("--set: one column is given two values. Choose one.")
    choices, scoring = Choices(values, listed(map), date_order), ScorerSettings.of(settings)
    with open_ledger(db, create=True) as ledger, progress_bar() as progress:
        return ingest_files(
            ledger,
            files,
            choices=choices,
            grading=grading,
            scoring=scoring,
            open_judge=judge_opener(ledger, max_usd),
            dry_run=dry_run,
            progress=progress,
        )
