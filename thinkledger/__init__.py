"""What more inference-time compute buys an LLM, and where to stop paying.

The names in `__all__` are the public API. They are imported on first use, so that the command line
starts quickly. Every other module is private, and may change.
"""

from typing import TYPE_CHECKING, Any

from thinkledger.schema.errors import ThinkledgerError

if TYPE_CHECKING:
    from thinkledger.api import (
        allocate,
        attempts,
        audit,
        chart,
        compare,
        cost,
        fit,
        frontier,
        ingest,
        list_runs,
        points,
        recommend,
        report,
        returns,
        run_budget_sweep,
        sampling,
        series,
        to_dict,
    )

__all__ = [
    "ThinkledgerError",
    "allocate",
    "attempts",
    "audit",
    "chart",
    "compare",
    "cost",
    "fit",
    "frontier",
    "ingest",
    "list_runs",
    "points",
    "recommend",
    "report",
    "returns",
    "run_budget_sweep",
    "sampling",
    "series",
    "to_dict",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from thinkledger import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
