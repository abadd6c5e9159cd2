"""`frontier` and `recommend`: which options are worth their cost, and which one to deploy."""

from functools import partial
from typing import Any

import click

import thinkledger
from thinkledger.cli import flags
from thinkledger.cli.output import emit, emit_check
from thinkledger.cli.setting_flags import flags_of
from thinkledger.schema.limits import COSTS, Limits


@flags.command(*flags.filters, flags.details, flags.seed)
@click.option(
    "--axis",
    type=flags.CommaList(click.Choice(list(COSTS))),
    default=(),
    metavar=",".join(COSTS),
    help="Only the Pareto frontiers over these costs.",
)
def frontier(details: bool, **arguments: Any) -> None:
    """List the options that no cheaper option beats.

    Thinking longer and sampling more share one Pareto frontier, over dollars where they are known and else
    over tokens. --details adds the other costs, and the price-only frontier of the three cost tiers.

    \b
    Example:
      thinkledger frontier --benchmark aime24
    """
    from thinkledger.reports.text.frontier_text import is_about_details, show_frontier

    result, asked = thinkledger.frontier(**arguments), arguments["axis"]
    emit(
        result,
        lambda one: show_frontier(one, asked, details),
        partial(is_about_details, result, asked),
    )


@flags.command(*flags.filters, *flags_of(Limits), flags.details, flags.seed)
@click.option("--by", metavar="COLUMN", help="Answer for each value of this column of the problems.")
@click.option("--without", metavar="MODEL", multiple=True, help="Leave this model out. May be repeated.")
@click.option(
    "--escalate",
    type=click.Choice(["confidence", "verifier"]),
    help="Try a cheap option first, and move up when it is unsure or fails your check. This is promised"
    " to lose at most --within points (2 unless given) against the best option, or against --against.",
)
@click.option("-o", "--output", metavar="FILE", help="Save the choice as JSON, for thinkledger.load_policy.")
@click.option(
    "--strict",
    is_flag=True,
    help="Exit with status 1 where nothing fits, and 3 where the data cannot tell if the promise holds.",
)
def recommend(details: bool, **arguments: Any) -> None:
    """Choose the model, prompt, budget and samples to deploy, with a promise.

    With no limit, this is the cheapest option that is expected within a point of the best. --against,
    --within and --min-score ask for the cheapest option that can be promised to be good enough. It uses your
    runs or, where a benchmark has none, published points.

    \b
    Examples:
      thinkledger recommend --benchmark aime24 --max-tokens 8000
      thinkledger recommend --benchmark aime24 --within 2 -o policy.json
    """
    from thinkledger.reports.text.deployment_text import show_recommendation

    emit_check(
        lambda: thinkledger.recommend(**arguments),
        lambda result: show_recommendation(result, details),
    )
