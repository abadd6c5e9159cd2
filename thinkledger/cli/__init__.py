"""The command line. A command parses, calls its function in `api`, which it imports late, and prints."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from thinkledger.schema.errors import ThinkledgerError, UsageError

# Section of the help → command → its module in this package.
SECTIONS = {
    "Start here": {"demo": "demo_command"},
    "Measure a model": {
        "run-budget-sweep": "sweep_commands",
        "profile-latency": "sweep_commands",
        "runs": "listing_commands",
        "attempts": "listing_commands",
        "regrade": "regrade_command",
    },
    "Collect evidence": {
        "ingest": "ingest_commands",
        "add": "edit_commands",
        "amend": "edit_commands",
        "retract": "edit_commands",
        "alias": "edit_commands",
        "prices": "cost_commands",
    },
    "Check evidence": {
        "points": "listing_commands",
        "series": "listing_commands",
        "history": "edit_commands",
        "audit": "audit_commands",
        "replicate": "audit_commands",
    },
    "Decide": {
        "fit": "curve_commands",
        "returns": "curve_commands",
        "sampling": "sampling_commands",
        "allocate": "sampling_commands",
        "compare": "compare_command",
        "cost": "cost_commands",
        "frontier": "deployment_commands",
        "recommend": "deployment_commands",
    },
    "Share": {
        "report": "report_commands",
        "plot": "report_commands",
        "table": "table_command",
        "export": "export_command",
    },
}
_MODULES = {name: module for commands in SECTIONS.values() for name, module in commands.items()}


class _Program(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A legacy encoding, as of a pipe on Windows, has no place for a true minus sign or for many names.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from thinkledger.schema.errors import unknown_name

            ctx.fail(str(unknown_name("command", args[0], _MODULES)))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(section):
                formatter.write_dl(
                    [(name.ljust(16), one.get_short_help_str(90)) for name, one in commands.items() if one]
                )

    def invoke(self, ctx: click.Context) -> Any:
        failure: type[click.ClickException] = click.ClickException
        try:
            return super().invoke(ctx)
        except UsageError as error:
            message, failure = str(error), click.UsageError
        except ThinkledgerError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message = f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
        from thinkledger.reports.terminal import visible

        raise failure(visible(message))


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--db", metavar="FILE", help="The ledger.  [default: $THINKLEDGER_DB, else ./thinkledger.db]")
@click.version_option(package_name="thinkledger")
def main(db: str | None) -> None:
    """Find out what more inference-time compute buys an LLM, and where to stop paying."""
