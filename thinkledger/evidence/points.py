"""The points and series that every result starts from."""

from collections.abc import Iterable, Sequence
from typing import Any

from thinkledger.evidence.measured_points import summarise, with_flops
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.literature import known_benchmarks
from thinkledger.ledger.names import Names
from thinkledger.ledger.point_store import every_point, stored_points
from thinkledger.ledger.run_store import (
    current_run_ids,
    every_run,
    find_runs,
    list_runs,
    withdrawals,
    withdrawn_text,
)
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.grouping import grouped
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.spellings import slug


def load_points(ledger: Ledger, **filters: Any) -> list[Point]:
    """`stated_points`, ready for statistics: a point without `n_problems` gets its benchmark's number."""
    sizes = {name: benchmark.n_problems for name, benchmark in known_benchmarks(ledger).items()}
    return [
        point
        if point.n_problems or point.subset
        else point.model_copy(update={"n_problems": sizes.get(point.benchmark)})
        for point in stated_points(ledger, **filters)
    ]


def stated_points(
    ledger: Ledger,
    *,
    series: str | None = None,
    model: str | None = None,
    benchmark: str | None = None,
    run: str | None = None,
    grades: Sequence[str] = (),
) -> list[Point]:
    """The current points that match the filters, as a user typed them. A name that matches nothing is an
    error.

    Points of a run that is under way, or was killed, are computed afresh from its attempts.
    """
    with ledger.snapshot():
        stale = {one.id for one in list_runs(ledger) if one.revision != one.summarised_revision}
        points = [point for point in stored_points(ledger) if point.run_id not in stale]
        run_ids = None if run is None else {one.id for one in find_runs(ledger, run=run)}
        superseded = (run_ids or set()) - current_run_ids(ledger)
    for run_id in sorted(stale | superseded):
        points += summarise(ledger, load_outcomes(ledger, run_id))
    # A model's size may have been set since its runs were summarised.
    book = RateBook(ledger)
    points = [with_flops(point, book.of(point.model)) if point.measured else point for point in points]
    names = Names(ledger)
    if series or model or benchmark:
        _refuse_withdrawn(ledger, points, series, model, benchmark)
    if series is not None:
        series = _match_series(names, series, {point.series_id for point in points})
    if model is not None:
        model = names.match("model", model, (point.model for point in points))
    if benchmark is not None:
        benchmark = names.match("benchmark", benchmark, (point.benchmark for point in points))
    return [
        point
        for point in points
        if series in (None, point.series_id)
        and model in (None, point.model)
        and benchmark in (None, point.benchmark)
        and (run_ids is None or point.run_id in run_ids)
        and (not grades or point.grade in grades)
    ]


def group_series(points: Iterable[Point]) -> list[Series]:
    """Group points into series, in order of first appearance.

    Within a series, the point without thinking comes first, then numeric budgets rising, and then labels.
    """
    groups = grouped(points, lambda point: point.series_id)
    return [Series(name, tuple(sorted(members, key=_along_the_axis))) for name, members in groups.items()]


def load_series(ledger: Ledger, series: str) -> Series:
    return group_series(load_points(ledger, series=series))[0]


def _refuse_withdrawn(
    ledger: Ledger, points: Sequence[Point], series: str | None, model: str | None, benchmark: str | None
) -> None:
    """Raise if a name belongs only to a withdrawn run, so that it is not reported as a misspelling."""
    names = Names(ledger)
    asked = {
        "series_id": series,
        "model": model and names.resolve("model", model),
        "benchmark": benchmark and names.resolve("benchmark", benchmark),
    }
    for run_id, withdrawal in withdrawals(ledger).items():
        own = every_point(ledger, run_id=run_id)
        for column, name in asked.items():
            if name in {getattr(one, column) for one in own} - {getattr(one, column) for one in points}:
                raise ThinkledgerError(withdrawn_text(every_run(ledger, id=run_id)[0], withdrawal))


def _along_the_axis(point: Point) -> tuple[bool, bool, float, int]:
    return (
        point.proxy_value is not None or point.budget_label != "none",
        point.proxy_value is None,
        point.proxy_value or 0,
        point.budget_order or 0,
    )


def _match_series(names: Names, typed: str, known: set[str]) -> str:
    """The id of the series that the user typed.

    The typed id may hold a model or benchmark name that has since become an alias. It may also lack its last
    part, such as `/tokens`, if only one series has the rest.
    """
    parts = (names.resolve("benchmark", names.resolve("model", part)) for part in typed.split("/"))
    candidates = (typed, "/".join(map(slug, parts)))
    for candidate in candidates:
        if candidate in known:
            return candidate
    with_unit = [one for one in known if one.rpartition("/")[0] in candidates]
    if len(with_unit) == 1:
        return with_unit[0]
    raise unknown_name("series", typed, known, "`thinkledger series` lists them.")
