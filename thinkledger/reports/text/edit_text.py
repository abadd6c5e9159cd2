"""Changes made by hand, in a terminal."""

from thinkledger.analysis.history import Event
from thinkledger.curation.editing.aliases import Aliased
from thinkledger.curation.editing.point_edits import Added, Corrected
from thinkledger.curation.editing.run_edits import RetractedRun
from thinkledger.reports.terminal import cell, print_line, print_table
from thinkledger.reports.text.point_text import print_points
from thinkledger.schema.catalog_records import Alias
from thinkledger.schema.rows import Rows


def show_added(result: Added) -> None:
    if result.point:
        print_points([result.point])
        print_line(
            f"Added {result.id}." if result.added else f"The ledger has this point already, as {result.id}."
        )
    for name in result.described:
        print_line(f"Described {name}.")


def show_corrected(result: Rows[Corrected]) -> None:
    print_points([row.point for row in result.rows])
    for row in result.rows:
        amended = row.action == "amended"
        print_line(
            f"{row.id} supersedes {row.former_id}." if amended else f"{row.action.capitalize()} {row.id}."
        )


def show_retracted_runs(result: Rows[RetractedRun]) -> None:
    for row in result.rows:
        print_line(f"Run {row.run} is {row.action}.")
    if result.rows[0].action == "withdrawn":
        print_line("Its attempts stay in the file, and --undo brings it back.")


def show_history(result: Rows[Event]) -> None:
    if not result.rows:
        print_line("There are no corrections.")
        return
    print_table(
        ("when", "action", "point or run", "replacement", "model", "benchmark", "change", "reason"),
        (
            (
                event.made_at[:16].replace("T", " "),
                event.action,
                event.point_id or event.run,
                event.replacement_id if event.action == "amended" else None,
                event.model,
                event.benchmark,
                "; ".join(
                    f"{one.column} {_value(one.before)} → {_value(one.after)}" for one in event.changes
                ),
                event.reason,
            )
            for event in result.rows
        ),
    )


def show_aliased(result: Aliased) -> None:
    if result.changed and result.spelling == result.name:
        print_line(f"The {result.kind} {result.name} is a name of its own again.")
        return
    print_line(
        f"The {result.kind} {result.spelling} {'now' if result.changed else 'already'} means {result.name}."
    )


def show_aliases(result: Rows[Alias]) -> None:
    print_table(("kind", "spelling", "name"), ((one.kind, one.spelling, one.name) for one in result.rows))


def _value(value: object) -> str:
    """A value without rounding, since a correction can lie in the last digit."""
    return (
        f"{value:.12g}"
        if isinstance(value, float)
        else str(value)
        if isinstance(value, bool)
        else cell(value)
    )
