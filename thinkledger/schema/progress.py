"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float, float | None], None]
"""Called with a label, the amount done, and the total if that is known."""


def silent(label: str, done: float, total: float | None) -> None:
    """The default `Progress`."""
