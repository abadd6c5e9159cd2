"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float, float | None], None]
"""Called with a label, the amount done, and the total if that is known."""


def silent(label: str, done: float, total: float | None) -> None:
    """The default `Progress`."""
