"""Warnings travel with results, so that no caller can get a number without them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Notice:
    """A coded warning. The code is one of `warning_codes.toml`; the message is one or two plain sentences."""

    code: str
    message: str
    axis: str | None = field(default=None, repr=False)
    """The one cost that the warning is about, such as `usd`. A view of another cost leaves it out."""
