"""Printing a result: as one JSON object, or for people."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import click

if TYPE_CHECKING:
    from thinkledger.schema.notices import Notice


class Result(Protocol):
    """A frozen dataclass. Its field names are the JSON keys."""

    @property
    def warnings(self) -> "Sequence[Notice]": ...


R = TypeVar("R", bound=Result)


def emit(result: R, as_json: bool, show: Callable[[R], None]) -> None:
    """`show` prints the result for people; its warnings follow on standard error."""
    if as_json:
        import json

        from thinkledger.schema.plain import plain

        click.echo(json.dumps(plain(result), allow_nan=False))
    else:
        from thinkledger.reports.terminal import print_warnings

        show(result)
        print_warnings(result.warnings)
