"""Withdrawing runs, and bringing them back. Nothing is deleted: each decision is one more row."""

from dataclasses import dataclass
from typing import Literal

from thinkledger.evidence.measured_points import refresh_summaries
from thinkledger.ledger.claims import is_claimed
from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.corrections import checked_reason
from thinkledger.ledger.record_store import insert_records
from thinkledger.ledger.run_store import find_runs, match_runs, withdrawals
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.rows import Rows
from thinkledger.schema.run_records import Withdrawal


@dataclass(frozen=True)
class RetractedRun:
    action: Literal["withdrawn", "restored"]
    run_id: int
    run: str
    model: str
    benchmark: str


def retract_runs(ledger: Ledger, name: str, *, reason: str, undo: bool = False) -> Rows[RetractedRun]:
    """Withdraw the run with this name or number, or all runs under `name/`. With `undo`, restore them."""
    with ledger.transaction():
        if undo:
            runs = [run for run in match_runs(ledger, run=name) if run.id in withdrawals(ledger)]
        else:
            runs = find_runs(ledger, run=name)
        if not runs:
            raise ThinkledgerError(f"Run {name!r} is not withdrawn, so there is nothing to undo.")
        for run in runs:
            if not undo and run.state == "running" and is_claimed(ledger, run.identity):
                raise ThinkledgerError(f"A sweep is writing the run {run.name!r}. Stop it first.")
        decision = Withdrawal(run_id=0, undone=undo, reason=checked_reason(reason), made_at=timestamp())
        insert_records(ledger, Withdrawal, [decision.replace(run_id=run.id) for run in runs])
    refresh_summaries(ledger, [run.id for run in runs])
    action: Literal["withdrawn", "restored"] = "restored" if undo else "withdrawn"
    return Rows([RetractedRun(action, run.id, run.name, run.model, run.benchmark) for run in runs])
