"""Decisions use the newest run of a setting, even where a script still names an older one."""

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import every_run, withdrawals
from thinkledger.schema.run_records import Run


def newest_run(ledger: Ledger, run_id: int) -> Run:
    """The newest run that supersedes this one and is not withdrawn, or else the run itself."""
    (run,) = every_run(ledger, id=run_id)
    newest = run
    while run.superseded_by is not None:
        (run,) = every_run(ledger, id=run.superseded_by)
        if run.id not in withdrawals(ledger):
            newest = run
    return newest
