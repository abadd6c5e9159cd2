"""Which points may be used for what."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from thinkledger.evidence.query_samples import needs_verifier
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import FITTED_GRADES

Purpose = Literal["display", "fit", "advice", "comparison", "ranking", "deployment"]

_MOST_OVER_BUDGET_PERCENT = 5
_MOST_IMPORTED_OVERRUN = 1.5


class Objection(NamedTuple):
    code: str
    """The code of the warning that reports a point as left out."""
    reason: str
    applies: Callable[[Point], object]


def _budget_ignored(point: Point) -> bool:
    """Whether too many of the point's attempts ran past their budget.

    An imported run may go somewhat over, since its tokens may include an answer after the capped thinking.
    """
    if (point.over_budget_percent or 0) <= _MOST_OVER_BUDGET_PERCENT:
        return False
    if point.extraction_method == "import" and point.budget and point.mean_tokens:
        return point.mean_tokens > _MOST_IMPORTED_OVERRUN * point.budget
    return True


_GRADE_D = Objection("left-out", "of grade D", lambda point: point.grade == "D")
_LOW_GRADE = Objection("left-out", "of grade C or D", lambda point: point.grade not in FITTED_GRADES)
_DISPUTED = Objection("disputed", "disputed", lambda point: point.disputed)
_UNENFORCED = Objection(
    "budget-not-enforced",
    "run past the budget, so that a level score is no sign of saturation",
    _budget_ignored,
)
_CHANGE = Objection("left-out", "with a change, not a score", lambda point: point.kind != "level")
_RATING = Objection(
    "left-out", "with a rating, not a score in percent", lambda point: point.unit != "percent"
)
_SUBSET = Objection("left-out", "on a subset", lambda point: point.subset)
_COVERAGE = Objection("left-out", "in need of a verifier", needs_verifier)

OBJECTIONS: dict[Purpose, tuple[Objection, ...]] = {
    "display": (_GRADE_D,),
    # A fit describes what a source says, so it keeps disputed points and warns of them.
    "fit": (_LOW_GRADE, _UNENFORCED),
    "advice": (_LOW_GRADE, _DISPUTED, _UNENFORCED),
    "comparison": (_GRADE_D, _DISPUTED, _UNENFORCED),
    "ranking": (_DISPUTED, _GRADE_D, _CHANGE, _COVERAGE),
    # An option is costed by the tokens that it did use, so an ignored budget does not bar it.
    "deployment": (_DISPUTED, _GRADE_D, _CHANGE, _RATING, _SUBSET, _COVERAGE),
}


def objection_to(point: Point, purpose: Purpose) -> Objection | None:
    return next((objection for objection in OBJECTIONS[purpose] if objection.applies(point)), None)


def usable_for(purpose: Purpose, points: Iterable[Point]) -> list[Point]:
    return [point for point in points if not objection_to(point, purpose)]


def fittable(points: Iterable[Point]) -> list[Point]:
    return [point for point in usable_for("fit", points) if point.fittable]
