"""The ledger's points and series, as lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from thinkledger.analysis.curves.curve_data import fitted_points
from thinkledger.evidence.points import group_series, stated_points
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.rows import Rows
from thinkledger.schema.vocabulary import GRADES, Grade, Proxy

_NO_MATCH = Notice("no-match", "No point meets all of these filters.")


@dataclass(frozen=True)
class SeriesRow:
    id: str
    model: str
    benchmark: str
    proxy: Proxy | None
    n: int
    n_fittable: int
    """The number of points that `fit` uses: of grade A1 to B, with a numeric budget or an effort's recorded
    use.
    """
    n_disputed: int
    grades: tuple[Grade, ...]
    measured: bool


def list_points(ledger: Ledger, **filters: Any) -> Rows[Point]:
    """The current points, series by series and in order of budget."""
    points = stated_points(ledger, **filters)
    rows = [point for one in group_series(points) for point in one.points]
    return Rows(rows, _warnings(ledger, points, filters))


def list_series(ledger: Ledger, **filters: Any) -> Rows[SeriesRow]:
    points = stated_points(ledger, **filters)
    return Rows([_row(one) for one in group_series(points)], _warnings(ledger, points, filters))


def _warnings(ledger: Ledger, points: Sequence[Point], filters: Mapping[str, Any]) -> list[Notice]:
    if not points and any(filters.values()):
        return [_NO_MATCH]
    return stored_run_warnings(ledger, (point.run_id for point in points))


def _row(series: Series) -> SeriesRow:
    grades = {point.grade for point in series.points}
    return SeriesRow(
        id=series.id,
        model=series.model,
        benchmark=series.benchmark,
        proxy=series.proxy,
        n=len(series.points),
        n_fittable=len(fitted_points(series)),
        n_disputed=sum(bool(point.disputed) for point in series.points),
        grades=tuple(grade for grade in GRADES if grade in grades),
        measured=series.measured,
    )
