"""`sampling` and `allocate`."""

from collections.abc import Sequence
from dataclasses import replace

from thinkledger.analysis.allocation.allocate import DEFAULT_PROBE_TOKENS, Allocation, allocation_of
from thinkledger.analysis.sampling_curve import SamplingCurve, sampling_curve_of
from thinkledger.api.arguments import Amount, Count, File, Name, RunName, Seed, checked
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.run_store import find_run


@checked
def sampling(
    *,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    k: Sequence[Count] = (),
    budget: Count | str | None = None,
    seed: Seed = 0,
    db: File | None = None,
) -> SamplingCurve:
    """pass@k, majority vote and best-of-N for one run."""
    with open_ledger(db) as ledger:
        attempts = load_outcomes(ledger, find_run(ledger, run=run, model=model, benchmark=benchmark).id)
        about_the_run = stored_run_warnings(ledger, [attempts.run.id])
    curve = sampling_curve_of(attempts, k=k, budget=budget, seed=seed)
    return replace(curve, warnings=[*about_the_run, *curve.warnings])


@checked
def allocate(
    *,
    model: Name = None,
    benchmark: Name = None,
    run: RunName = None,
    probe_tokens: Amount = DEFAULT_PROBE_TOKENS,
    seed: Seed = 0,
    db: File | None = None,
) -> Allocation:
    """Adaptive stopping policies replayed on one run, against fixed budgets."""
    with open_ledger(db) as ledger:
        attempts = load_outcomes(ledger, find_run(ledger, run=run, model=model, benchmark=benchmark).id)
        about_the_run = stored_run_warnings(ledger, [attempts.run.id])
    allocation = allocation_of(attempts, probe_tokens=probe_tokens, seed=seed)
    return replace(allocation, warnings=[*about_the_run, *allocation.warnings])
