"""Results as the plain data that JSON can hold."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import date
from pathlib import PurePath
from typing import Any


def plain(value: Any) -> Any:
    """Dicts, lists, strings and finite numbers. An undefined number becomes None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, date | PurePath):
        return str(value)
    # Records, named tuples and numpy values, known by their methods so that nothing heavy is imported.
    for method in ("model_dump", "_asdict", "tolist"):
        if hasattr(value, method):
            return plain(getattr(value, method)())
    return [plain(item) for item in value]
