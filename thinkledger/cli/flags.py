"""Flags that mean the same in every command."""

import math
from collections.abc import Callable
from typing import Any

import click

from thinkledger.schema.vocabulary import GRADES

LARGEST_COUNT = 10_000_000


def _ledger_file(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """The value of `--db`, which may stand before the command's name as well as after it."""
    return value or ctx.find_root().params.get("db")


def pairs(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    """The callback of a repeatable COLUMN=TEXT flag."""
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} has no =. Write it as {parameter.metavar}.")
    return tuple((column.strip(), text) for column, _, text in (value.partition("=") for value in values))


class FiniteRange(click.FloatRange):
    """A range of finite numbers: click's own lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class CommaList(click.ParamType[tuple[Any, ...]]):
    """`a,b,c` as a tuple without repeats, each item converted by another type."""

    name = "list"

    def __init__(self, item: click.ParamType[Any]) -> None:
        self._item = item

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[Any, ...]:
        if isinstance(value, tuple):
            return value
        parts = [part.strip() for part in str(value).split(",") if part.strip()]
        if not parts:
            self.fail("the list is empty. Give one or more values, with commas between them.", param, ctx)
        return tuple(dict.fromkeys(self._item.convert(part, param, ctx) for part in parts))


POSITIVE = FiniteRange(min=0, min_open=True)
COUNT = click.IntRange(1, LARGEST_COUNT)

db = click.option(
    "--db",
    metavar="FILE",
    callback=_ledger_file,
    help="The ledger.  [default: $THINKLEDGER_DB, else ./thinkledger.db]",
)
as_json = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _, value: ctx.meta.update(json=value),
    help="Print one JSON object.",
)
model = click.option("--model", metavar="NAME", help="Only this model.")
benchmark = click.option("--benchmark", metavar="NAME", help="Only this benchmark.")
series = click.option("--series", metavar="ID", help="Only this series; `thinkledger series` lists them.")
run = click.option(
    "--run", metavar="NAME", help="Only this run, by name or number; `thinkledger runs` lists them."
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seed of every random draw."
)
grade = click.option(
    "--grade",
    type=CommaList(click.Choice(["A", *GRADES], case_sensitive=False)),
    default=(),
    metavar="A1,B,…",
    help="Only these grades; A stands for A1, A2 and A3.",
)
details = click.option("--details", is_flag=True, help="Print the full tables below the answer.")
filters = (model, benchmark, run)


def command(*shared: Callable[[Any], Any]) -> Callable[[Callable[..., None]], click.Command]:
    """A command with its own flags, then these `shared` ones, and then --db and --json."""

    def make(function: Callable[..., None]) -> click.Command:
        made = click.command()(function)
        for flag in (*shared, db, as_json):
            flag(made)
        return made

    return make
