"""The base of every validated record."""

from typing import Any, Self

from sqlmodel import SQLModel


class Record(SQLModel):
    """A frozen record that rejects unknown fields, NaN and infinity."""

    model_config = {"frozen": True, "extra": "forbid", "allow_inf_nan": False}

    def replace(self, **changes: Any) -> Self:
        """A copy with `changes`, validated again (`model_copy` would skip that)."""
        return type(self)(**{**self.model_dump(), **changes})
