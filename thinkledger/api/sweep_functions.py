"""`run-budget-sweep` and `profile-latency`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from thinkledger.api.arguments import Count, File, Name, Positive, checked
from thinkledger.engines.keys import destination
from thinkledger.evidence.cost_warnings import host_warnings
from thinkledger.ledger.connection import Ledger, open_ledger
from thinkledger.readers.given_rows import RowSource
from thinkledger.reports.terminal import print_remark, progress_bar
from thinkledger.runs import profiling
from thinkledger.runs.judge_service import judge_spec
from thinkledger.runs.problems.datasets import named_or_rows
from thinkledger.runs.profiling import LatencyResult
from thinkledger.runs.spending import rates_for
from thinkledger.runs.sweep.estimate import estimate_sweeps
from thinkledger.runs.sweep.loop import run_sweeps
from thinkledger.runs.sweep.plans import make_sweeps, read_plan
from thinkledger.runs.sweep.race import race_sweeps
from thinkledger.runs.sweep.settings import EngineSettings, Sweep
from thinkledger.runs.sweep.sweep_results import SweepEstimate, SweepResult
from thinkledger.schema.errors import CheckFailedError, UsageError
from thinkledger.schema.limits import NO_LIMITS, Limits
from thinkledger.schema.wording import some_names


@checked
def run_budget_sweep(
    model: File | Sequence[File] | None = None,
    dataset: RowSource | None = None,
    budgets: Sequence[int | str] | str | None = None,
    *,
    plan: Path | None = None,
    trust_plan: bool = False,
    dry_run: bool = False,
    max_usd: Positive | None = None,
    fresh: bool = False,
    race: bool = False,
    db: File | None = None,
    **settings: Any,
) -> SweepResult | SweepEstimate:
    """Measure models at many budgets. `settings` are the other flags, such as `method` and `limit`."""
    limits = Limits.of({name: settings.pop(name, None) for name in Limits.declared()})
    if limits != NO_LIMITS and not race:
        raise UsageError(
            "The limits of `recommend`, --within and --against steer a race. Pass --race too, or give them to"
            " `recommend` afterwards. --budgets caps the tokens of a sweep, and --max-usd its dollars."
        )
    models = [model] if isinstance(model, str | Path) else model or ()
    named = {
        "model": list(dict.fromkeys(map(str, models))) or None,
        "dataset": None if dataset is None else named_or_rows(dataset),
        "budgets": budgets,
    }
    given = {name: value for name, value in (named | settings).items() if value is not None}
    sweeps = read_plan(plan, given, trusted=trust_plan, dry_run=dry_run) if plan else list(make_sweeps(given))
    with open_ledger(db, create=True) as ledger, progress_bar() as progress:
        for sentence in _announcements(ledger, sweeps, planned=bool(plan), limited=max_usd is not None):
            print_remark(sentence)
        if dry_run:
            return estimate_sweeps(ledger, sweeps, fresh=fresh, progress=progress)
        if race:
            result = race_sweeps(ledger, sweeps, limits, max_usd=max_usd, fresh=fresh, progress=progress)
        else:
            result = run_sweeps(ledger, sweeps, max_usd=max_usd, fresh=fresh, progress=progress)
    if failed := [
        run.name for run in result.runs if run.new_attempts and (run.state == "failed" or not run.curve)
    ]:
        raise CheckFailedError(
            f"{some_names(failed)} could not be measured. The result's warnings say why.", result
        )
    return result


def _announcements(ledger: Ledger, sweeps: Sequence[Sweep], *, planned: bool, limited: bool) -> list[str]:
    """What to say before any request: where a plan sends which key, and warnings on a limit's prices."""
    remote = [sweep.engine_spec for sweep in sweeps if sweep.engine_kind.remote]
    sentences = []
    if planned:
        judges = [judge_spec(one.scoring, one.engine_spec) for one in sweeps if one.scoring.judge_model]
        sentences += [destination(spec, "The plan") for spec in (*remote, *judges)]
    if limited:
        sentences += [notice.message for spec in remote for notice in host_warnings(rates_for(ledger, spec))]
    return list(dict.fromkeys(filter(None, sentences)))


@checked
def profile_latency(
    model: File,
    *,
    prompt_tokens: Sequence[Count] = profiling.PROMPT_TOKENS,
    output_tokens: Sequence[Count] = profiling.OUTPUT_TOKENS,
    concurrency: Count = 1,
    repeats: Count = 1,
    hardware: Name = None,
    db: File | None = None,
    **engine: Any,
) -> LatencyResult:
    """Time a model on this device, and store the mapping from its tokens to seconds.

    `engine` are the flags that say where it runs, such as `base_url`.
    """
    spec = EngineSettings.of(engine).spec(str(model))
    with open_ledger(db, create=True) as ledger, progress_bar() as progress:
        return profiling.profile_latency(
            ledger,
            spec,
            prompt_tokens=prompt_tokens,
            output_tokens=output_tokens,
            concurrency=concurrency,
            repeats=repeats,
            hardware=hardware,
            progress=progress,
        )
