"""Runs and attempts in a terminal. A column appears only where some row has it."""

from collections.abc import Mapping, Sequence
from typing import Any

from thinkledger.analysis.run_listing import AttemptRow, RunRow
from thinkledger.reports.terminal import cell, print_line
from thinkledger.reports.text.formatting import print_known_columns
from thinkledger.schema.grouping import grouped
from thinkledger.schema.rows import Rows
from thinkledger.schema.run_records import Call, ToolCalls
from thinkledger.schema.vocabulary import NATURAL

_DETAIL_CHARACTERS = 100
_RESPONSE_END_CHARACTERS = 48


def show_runs(result: Rows[RunRow]) -> None:
    if not result.rows:
        print_line("No runs. Make one with `thinkledger run-budget-sweep`, or `ingest` a file of attempts.")
    print_known_columns([_run_cells(run) for run in result.rows])
    for run in result.rows:
        if run.withdrawn:
            print_line(f"{run.name} is withdrawn: {run.withdrawn}")
        elif run.state == "superseded":
            print_line(f"{run.name} is in no decision: run {run.superseded_by} measured its setting again.")


def show_attempts(result: Rows[AttemptRow], full: bool = False) -> None:
    """With `full`, each response is printed whole."""
    if not result.rows:
        print_line("No attempts match.")
    for name, rows in grouped(result.rows, lambda row: row.run).items():
        if full:
            for row in rows:
                _show_whole(row)
        else:
            _show_table(name, rows)


def _show_table(run: str, rows: Sequence[AttemptRow]) -> None:
    """Print a run's attempts. Their version, host and tier go in the title if they are all the same."""
    table = [_attempt_cells(row) for row in rows]
    common = [name for name in ("version", "host", "tier") if len({cells[name] for cells in table}) == 1]
    title = ", ".join([run, *(f"{name} {table[0][name]}" for name in common if table[0][name])])
    print_known_columns([cells | dict.fromkeys(common) for cells in table], title=title)
    if any(row.calls for row in rows):
        print_line("--problem ID shows each call that the app made.")


def _show_whole(row: AttemptRow) -> None:
    heading = f"{row.run}, problem {row.problem_id}, sample {row.sample}, budget {row.budget or NATURAL}"
    known = {"answer": row.answer or "—", "gold": row.gold or "—"} | _observed(row)
    facts = ", ".join(f"{column} {cell(value)}" for column, value in known.items() if value is not None)
    print_line(f"{heading}: {_status(row)} ({facts})", "bold")
    if row.detail:
        print_line(row.detail)
    print_line(_reply_text(row.response, row.tool_calls))
    if row.reference:
        print_line("The recorded reply:", "bold")
        print_line(_reply_text(row.reference.get("content"), row.reference.get("tool_calls") or ()))
    if row.calls:
        print_known_columns([_call_cells(number, call) for number, call in enumerate(row.calls, start=1)])
    print_line("")


def _reply_text(content: object, tool_calls: ToolCalls) -> str:
    lines = [str(content)] if content else []
    return "\n".join(lines + [f"Calls {_tool_name(call)}({_arguments(call)})" for call in tool_calls])


def _call_cells(number: int, call: Call) -> dict[str, object]:
    return {
        "call": number,
        "model": call.model if call.swept else f"{call.model} (not swept)",
        "prompt": call.prompt_tokens,
        "cached": call.cached_tokens,
        "tokens": call.tokens,
        "thinking": call.thinking_tokens,
        "$": call.usd,
        "seconds": call.seconds,
    }


def _tool_name(call: Mapping[str, Any]) -> str:
    return str(call.get("function", call).get("name"))


def _arguments(call: Mapping[str, Any]) -> str:
    return str(call.get("function", call).get("arguments", ""))


def _run_cells(run: RunRow) -> dict[str, object]:
    planned = run.planned_attempts or 0
    return {
        "id": run.id,
        "name": run.name,
        "state": run.state,
        "problems": run.problems,
        "samples": run.samples,
        "budgets": _budgets(run),
        "attempts": f"{run.attempts:,}" + (f" of {planned:,}" if planned > run.attempts else ""),
        "partial": run.n_partial or None,
        "pending": run.n_pending or None,
        "scorer errors": run.n_scorer_errors or None,
        "refused": run.n_refused or None,
        "$": run.usd,
        "scorer": run.scorer.get("name"),
        "scorer $": run.scorer_usd or None,
    }


def _budgets(run: RunRow) -> str:
    if len(run.budgets) <= 4:
        return ", ".join(map(str, run.budgets))
    return f"{run.budgets[0]} … {run.budgets[-1]} ({len(run.budgets)})"


def _attempt_cells(row: AttemptRow) -> dict[str, object]:
    return {
        "problem": row.problem_id,
        "sample": row.sample,
        "budget": row.budget or NATURAL,
        "tokens": row.tokens,
        **_observed(row),
        "status": _status(row),
        "answer": row.answer,
        "gold": row.gold,
        "detail": row.detail and _clipped(row.detail),
        "tools called": ", ".join(map(_tool_name, row.tool_calls)) or None,
        "response ends": row.response and " ".join(row.response[-_RESPONSE_END_CHARACTERS:].split()),
    }


def _observed(row: AttemptRow) -> dict[str, object]:
    return {
        "cached": row.cached_tokens,
        "cache writes": row.cache_write_tokens or None,
        "$": row.usd,
        "seconds": row.seconds,
        "first token": row.first_token_seconds,
        "steps": row.steps,
        "reward calls": row.reward_calls,
        "confidence": row.confidence,
        "tier": row.tier,
        "host": row.host,
        "version": row.model_version,
    }


def _status(row: AttemptRow) -> str:
    status = f"partial {cell(row.score)}" if row.status == "partial" else row.status
    if row.truncated:
        status += ", truncated"
    if row.over_budget:
        status += ", over budget"
    return status


def _clipped(detail: str) -> str:
    """The detail, cut to fit a table. `--problem` shows it whole."""
    return detail if len(detail) <= _DETAIL_CHARACTERS else f"{detail[:_DETAIL_CHARACTERS]}…"
