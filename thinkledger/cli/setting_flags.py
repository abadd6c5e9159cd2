"""Flags made from records of settings, and a `--help` that shows them in their groups."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from thinkledger.cli.flags import POSITIVE, FiniteRange
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.schema.settings import Settings, flag_of

Flag = Callable[[Any], Any]


class _GroupedOption(click.Option):
    def __init__(self, *names: Any, group: str, **options: Any) -> None:
        super().__init__(*names, **options)
        self.group = group


class GroupedCommand(click.Command):
    """Its help begins with the options named in `first`, and then has a section for each group."""

    first: Sequence[str] = ()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = {one.name: one for one in self.get_params(ctx)}
        sections = {"Most sweeps need only these": [options.pop(name) for name in self.first]}
        for option in options.values():
            title = option.group if isinstance(option, _GroupedOption) else "Other options"
            sections.setdefault(title, []).append(option)
        for title, members in sections.items():
            if rows := [row for option in members if (row := option.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(rows)


def flags_of(record: type[Settings], **changes: Mapping[str, Any]) -> tuple[Flag, ...]:
    """One click option for each setting. A flag that is not typed arrives as None.

    `changes` are further arguments of `click.option`, by the name of the setting.
    """
    return tuple(
        click.option(
            _spelling(declared),
            cls=_GroupedOption,
            group=group.title,
            **(_arguments(declared) | dict(changes.get(declared.name, {}))),
        )
        for group in record.groups()
        for declared in group.own_settings()
    )


def with_flags(*flags: Flag) -> Callable[[click.Command], click.Command]:
    """Add flags to a command, in this order, after its own."""

    def add(command: click.Command) -> click.Command:
        for flag in flags:
            flag(command)
        return command

    return add


def _spelling(declared: Field[Any]) -> str:
    flag = flag_of(declared)
    return f"{flag}/--no-{flag.removeprefix('--')}" if declared.default is True else flag


def _arguments(declared: Field[Any]) -> dict[str, Any]:
    facts, kind = declared.metadata, declared.type
    if get_origin(kind) in (Union, UnionType):
        kind = next(one for one in get_args(kind) if one is not NoneType)
    arguments = {"help": _help(declared), "metavar": facts["metavar"], "default": None}
    if kind is bool:
        return arguments | {"is_flag": True}
    if get_origin(kind) is dict:
        callback = _json_pairs if get_args(kind)[1] is Any else _text_pairs
        return arguments | {"multiple": True, "default": (), "callback": callback}
    return arguments | {"type": _click_type(kind, facts)}


def _help(declared: Field[Any]) -> str:
    words: str = declared.metadata["help"]
    default = declared.default
    if default in (MISSING, None, ()) or isinstance(default, bool) or "[default:" in words:
        return words
    shown = ",".join(default) if isinstance(default, tuple) else default
    return f"{words}  [default: {shown}]"


def _click_type(kind: Any, facts: Mapping[str, Any]) -> click.ParamType[Any]:
    least = facts.get("ge", facts.get("gt"))
    if kind is int:
        return _Unlisted(click.IntRange(least, facts.get("le"), min_open="gt" in facts))
    if kind is float:
        return _Unlisted(FiniteRange(least, facts.get("le"), min_open="gt" in facts))
    if kind is Path:
        return click.Path(exists=True, dir_okay=False, path_type=Path)
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if facts["choices"] and kind is str:
        return click.Choice(list(facts["choices"]))
    return click.STRING


class _Unlisted(click.ParamType[Any]):
    """A range that is checked, but does not clutter the help."""

    def __init__(self, checked: click.ParamType[Any]) -> None:
        self.name = "number"
        self._checked = checked

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._checked.convert(value, param, ctx)


def _text_pairs(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> dict[str, str] | None:
    pairs = {}
    for pair in typed:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{pair!r} is not {option.metavar}.")
        pairs[name.strip()] = text
    return pairs or None


def _json_pairs(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> dict[str, Any] | None:
    """Parse NAME=VALUE pairs, reading each value as JSON or else as text."""
    values: dict[str, Any] = {}
    for name, text in (_text_pairs(ctx, option, typed) or {}).items():
        try:
            values[name] = json.loads(text.lower() if text in ("True", "False") else text)
        except (ValueError, RecursionError):
            if text.startswith(("{", "[")):
                raise click.BadParameter(f"the value of {name} is not valid JSON.") from None
            values[name] = text
    return values or None


def typed(arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the flags that were left out, so that their defaults have one home."""
    return {name: value for name, value in arguments.items() if value is not None}


SCORER_FLAGS = flags_of(ScorerSettings)
JUDGE_LIMIT = click.option(
    "--max-usd", type=POSITIVE, metavar="D", help="Stop before the judge could cost more than this."
)
