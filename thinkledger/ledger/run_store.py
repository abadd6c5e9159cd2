"""Storing and finding runs."""

from collections.abc import Collection, Iterable
from typing import Any

from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.names import Names
from thinkledger.ledger.record_store import insert_records, select_records, update_records
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.run_records import OUTDATED_BY, Run, Withdrawal
from thinkledger.schema.spellings import name_key


def add_run(ledger: Ledger, run: Run) -> Run:
    """Store a run and return it with its id. A name that is taken gets a number."""
    with ledger.transaction():
        names = Names(ledger)
        (last_id,) = ledger.raw.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()
        name, number = run.name, 1
        while ledger.raw.execute("SELECT 1 FROM runs WHERE name = ?", [name]).fetchone():
            number += 1
            name = f"{run.name}-{number}"
        stored = run.replace(
            id=last_id + 1,
            name=name,
            model=names.register("model", run.model),
            benchmark=names.register("benchmark", run.benchmark),
        )
        insert_records(ledger, Run, [stored])
    return stored


def update_run(ledger: Ledger, run_id: int, **changes: Any) -> None:
    update_records(ledger, Run, {"id": run_id}, **changes)


def mark_checked(ledger: Ledger, run_id: int) -> None:
    """Note that the run's server still answers as it did."""
    (run,) = every_run(ledger, id=run_id)
    environment = {name: value for name, value in run.environment.items() if name != OUTDATED_BY}
    update_run(ledger, run_id, checked_at=timestamp(), environment=environment)


def mark_outdated(ledger: Ledger, run: Run, finder: str) -> None:
    """Note, until this run's next check, that the run named `finder` found its model changed."""
    update_run(ledger, run.id, environment=run.environment | {OUTDATED_BY: finder})


def supersede(ledger: Ledger, run_id: int, successor_id: int) -> None:
    """Take a run out of every decision, because another has measured its setting again."""
    update_run(ledger, run_id, superseded_by=successor_id)


def mark_changed(ledger: Ledger, run_ids: Iterable[int]) -> None:
    """Note, in the transaction that changes their attempts, that these runs' points are out of date."""
    ledger.raw.executemany(
        "UPDATE runs SET revision = revision + 1 WHERE id = ?", [(run,) for run in run_ids]
    )


def list_runs(ledger: Ledger, **equal: Any) -> list[Run]:
    """The runs that results rest on: all but the withdrawn and the superseded."""
    current = current_run_ids(ledger)
    return [run for run in every_run(ledger, **equal) if run.id in current]


def current_run_ids(ledger: Ledger) -> set[int]:
    return {run_id for (run_id,) in ledger.raw.execute("SELECT id FROM current_runs")}


def every_run(ledger: Ledger, **equal: Any) -> list[Run]:
    """All runs, withdrawn and superseded ones too, under today's names."""
    names = Names(ledger)
    return [renamed_run(run, names) for run in select_records(ledger, Run, **equal)]


def renamed_run(run: Run, names: Names) -> Run:
    model, benchmark = names.resolve("model", run.model), names.resolve("benchmark", run.benchmark)
    return run.model_copy(update={"model": model, "benchmark": benchmark})


def runs_of_models(ledger: Ledger, models: Collection[str]) -> list[Run]:
    """Those of `every_run` whose model has one of these names today."""
    names = Names(ledger)
    stored = [model for (model,) in ledger.raw.execute("SELECT DISTINCT model FROM runs")]
    spellings = [model for model in stored if names.resolve("model", model) in models]
    return sorted(
        (run for model in spellings for run in every_run(ledger, model=model)), key=lambda run: run.id
    )


def imported_models(ledger: Ledger) -> set[str]:
    """The `name_key` of each model with a current imported run, as it was stored and before any alias."""
    rows = ledger.raw.execute("SELECT model FROM current_runs WHERE origin = 'import'")
    return {name_key(model) for (model,) in rows}


def withdrawals(ledger: Ledger) -> dict[int, Withdrawal]:
    """The withdrawals that have not been undone, by run id."""
    rows = ledger.raw.execute(
        "SELECT run_id, reason, made_at FROM withdrawals WHERE run_id IN withdrawn_runs ORDER BY rowid"
    )
    return {run: Withdrawal(run_id=run, reason=reason, made_at=made_at) for run, reason, made_at in rows}


def withdrawn_text(run: Run, withdrawal: Withdrawal) -> str:
    return (
        f"Run {run.name!r} was withdrawn on {withdrawal.made_at[:10]} ({withdrawal.reason})."
        f" `thinkledger retract --run {run.id} --undo` brings it back."
    )


def find_runs(ledger: Ledger, **filters: Any) -> list[Run]:
    """Like `match_runs`, but only current runs. A superseded run is found only if `run` names it."""
    matching, current = match_runs(ledger, **filters), current_run_ids(ledger)
    if runs := [run for run in matching if run.id in current]:
        return runs
    withdrawn = withdrawals(ledger)
    superseded = [run for run in matching if run.id not in withdrawn]
    if not superseded:
        raise ThinkledgerError(withdrawn_text(matching[0], withdrawn[matching[0].id]))
    if filters.get("run") is None:
        raise ThinkledgerError(
            f"Run {superseded[0].name!r} is superseded. Name it with --run {superseded[0].id} to read it."
        )
    return superseded


def match_runs(
    ledger: Ledger, *, run: str | None = None, model: str | None = None, benchmark: str | None = None
) -> list[Run]:
    """The runs that match what a user typed, withdrawn or not; at least one. `run` is a name or a number.

    Files joined under one name give a run for each model, benchmark, method and style in them; these
    are `NAME/…`, and NAME finds them all.
    """
    everything = runs = every_run(ledger)
    if not runs:
        raise ThinkledgerError(
            f"{ledger.path} holds no attempts. Make some with `run-budget-sweep`, or `ingest` a file of them."
        )
    names = Names(ledger)
    if run is not None:
        runs = [one for one in runs if one.name == run or one.name.startswith(f"{run}/")] or [
            one for one in runs if str(one.id) == run
        ]
        if not runs:
            raise unknown_name("run", run, (one.name for one in everything), "`thinkledger runs` lists them.")
    if model is not None:
        model = names.match("model", model, (one.model for one in everything))
    if benchmark is not None:
        benchmark = names.match("benchmark", benchmark, (one.benchmark for one in everything))
    runs = [one for one in runs if model in (None, one.model) and benchmark in (None, one.benchmark)]
    if not runs:
        wanted = " and ".join(repr(name) for name in (run, model, benchmark) if name)
        raise ThinkledgerError(f"No run matches {wanted} together. `thinkledger runs` lists them.")
    return runs


def find_run(
    ledger: Ledger, *, run: str | None = None, model: str | None = None, benchmark: str | None = None
) -> Run:
    """The one run that matches. Several are never pooled: the user must choose."""
    runs = find_runs(ledger, run=run, model=model, benchmark=benchmark)
    if len(runs) > 1:
        listing = "".join(f"\n  --run {one.id}  {one.name}" for one in runs[:20])
        raise ThinkledgerError(
            f"{len(runs)} runs match, and runs are never pooled. Choose one with --run:{listing}"
        )
    return runs[0]


def add_spending(
    ledger: Ledger, run_id: int, decoded_tokens: int, prefill_tokens: int, seconds: float
) -> None:
    ledger.raw.execute(
        "UPDATE runs SET decoded_tokens = decoded_tokens + ?, prefill_tokens = prefill_tokens + ?,"
        " seconds = seconds + ? WHERE id = ?",
        (decoded_tokens, prefill_tokens, seconds, run_id),
    )


def add_scorer_spending(ledger: Ledger, run_id: int, usd: float) -> None:
    ledger.raw.execute("UPDATE runs SET scorer_usd = scorer_usd + ? WHERE id = ?", (usd, run_id))
