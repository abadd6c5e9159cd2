"""`ingest`."""

from typing import Any

import click

import thinkledger
from thinkledger.cli import flags
from thinkledger.cli.output import emit
from thinkledger.cli.setting_flags import JUDGE_LIMIT, SCORER_FLAGS, typed


@flags.command(*SCORER_FLAGS, JUDGE_LIMIT)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--set",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=flags.pairs,
    help="Give every row this value. run=NAME joins files of attempts into one run.",
)
@click.option(
    "--map",
    metavar="COLUMN=HEADER",
    multiple=True,
    callback=flags.pairs,
    help="Read this column from the one that the file calls HEADER, or from a path such as usage.tokens.",
)
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 03/04/2026."
)
@click.option(
    "--grading",
    type=click.Choice(["answer", "paper"]),
    default="answer",
    show_default=True,
    help="Grade what follows the thinking, or all of a response.",
)
@click.option("--dry-run", is_flag=True, help="Show how each column is read, and store nothing.")
def ingest(files: tuple[str, ...], **arguments: Any) -> None:
    """Add points, attempts or prices from files, or the bundled literature.

    A FILE is CSV, TSV, xlsx, JSON, JSON Lines, Markdown, HTML, LaTeX or Parquet, plain or gzipped, another
    evaluation tool's output, or another ledger; - is standard input. With no FILE, the published numbers that
    come with thinkledger are added. All files go in or none does, and rows that the ledger holds are not
    added again.

    \b
    Examples:
      thinkledger ingest
      thinkledger ingest attempts.jsonl.gz
      thinkledger ingest table.md --set grade=A1 --set source_id=my-paper --dry-run
    """
    from thinkledger.reports.text.ingest_text import show_ingested

    emit(thinkledger.ingest(*files, **typed(arguments)), show_ingested)
