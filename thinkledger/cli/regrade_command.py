"""`regrade`."""

from typing import Any

import click

import thinkledger
from thinkledger.cli import flags
from thinkledger.cli.output import emit
from thinkledger.cli.setting_flags import JUDGE_LIMIT, SCORER_FLAGS, typed


@flags.command(*flags.filters, *SCORER_FLAGS, JUDGE_LIMIT)
@click.option(
    "--grading",
    type=click.Choice(["answer", "paper"]),
    help="`answer` never takes thinking for an answer; `paper` reads it too.  [default: each run's own]",
)
def regrade(**arguments: Any) -> None:
    """Score stored attempts again, or with another scorer.

    Nothing is generated, and attempts that a scorer failed on are tried again. Measured points follow the
    new verdicts. Verdicts that another tool gave are left as they are.

    \b
    Examples:
      thinkledger regrade --grading paper
      thinkledger regrade --run 2 --scorer score.py:score
    """
    from thinkledger.reports.text.ingest_text import show_regrading

    emit(thinkledger.regrade(**typed(arguments)), show_regrading)
