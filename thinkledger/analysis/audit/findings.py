"""What an audit finds, and the words that its rules share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Self, get_args

from thinkledger.schema.point_records import Point
from thinkledger.schema.spellings import slug

Code = Literal[
    "impossible-score",
    "conflict",
    "fit-mismatch",
    "two-grades",
    "grade-mismatch",
    "mixed-selection",
    "mixed-metric",
    "missing-provenance",
    "contaminated",
    "stale-price",
    "answers-are-golds",
    "repeated-run",
]
CODES: tuple[Code, ...] = get_args(Code)

_ACCURACY = re.compile(r"acc|accuracy|em|exact-match|pass-1|p-1|(avg|mean)-\d+|pass-1-(avg|mean)-\d+")
_VOTE = re.compile(r"(cons|consensus|maj|majority|majority-vote|vote)(-(\d+|k|n))?")


@dataclass(frozen=True)
class Finding:
    code: Code
    point_ids: tuple[str, ...]
    message: str
    runs: tuple[str, ...] = ()
    """The names of the runs at fault, if the finding is about attempts."""

    @classmethod
    def of(cls, code: Code, points: Iterable[Point], message: str) -> Self:
        return cls(code, tuple(point.id for point in points), message)


def subject(point: Point) -> str:
    """The words that name a point in a finding, such as `o1 on AIME 2024 (vote, 64 samples)`."""
    details = ", ".join(filter(None, (point.conditions_text, point.budget_text)))
    return f"{point.model} on {point.benchmark}" + (f" ({details})" if details else "")


def subject_and_more(points: Sequence[Point]) -> str:
    return subject(points[0]) + (f" and {len(points) - 1:,} more" if len(points) > 1 else "")


def origin(point: Point) -> str:
    return ", ".join(filter(None, (point.source_id, point.exact_location))) or "no source"


def metric_family(point: Point) -> str:
    """One name for the spellings of a metric, and for `pass@8` and `pass@64`."""
    name = slug(point.metric)
    if _ACCURACY.fullmatch(name):
        return "accuracy"
    return (
        "majority" if _VOTE.fullmatch(name) else re.sub(r"(@|best.of.)\d+", r"\1k", point.metric.casefold())
    )


def rounding_error(printed: float | Decimal) -> float:
    """Half a unit of the last printed digit. A float has lost its trailing zeros, so 57.0 counts
    as 57 ± 0.5.
    """
    exact = printed if isinstance(printed, Decimal) else Decimal(repr(printed)).normalize()
    return 0.5 * 10.0 ** min(int(exact.as_tuple().exponent), 0)
