"""Another ledger's points and corrections, whether they come in its file or in its export."""

from collections import Counter
from collections.abc import Sequence

from thinkledger.evidence.points import stated_points
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.corrections import point_versions
from thinkledger.ledger.names import Names
from thinkledger.ledger.point_store import every_point, insert_points, renamed_point
from thinkledger.ledger.record_store import insert_records, select_records
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Correction, Point


def merge_points(
    ledger: Ledger, points: Sequence[Point], corrections: Sequence[Correction], place: str
) -> tuple[int, int, list[Notice]]:
    """Returns the numbers of new points and new corrections. Call it inside a transaction."""
    named = {name for one in corrections for name in (one.point_id, one.replacement_id) if name}
    if lacking := named - {point.id for point in points}:
        raise ThinkledgerError(
            f"{place}: a correction names the point {min(lacking)}, which the file lacks. Export again."
        )
    points, notices = _keep_runs_apart(ledger, points, named)
    with ledger.savepoint() as undo:
        ids = dict(zip((point.id for point in points), insert_points(ledger, points).ids, strict=True))
        undo()
    given = [
        one.replace(point_id=ids[one.point_id], replacement_id=one.replacement_id and ids[one.replacement_id])
        for one in corrections
    ]
    own = select_records(ledger, Correction)
    new, only_own = _beyond(given, own), _beyond(own, given)
    refused: set[str] = set()
    for correction in new:
        versions = point_versions(correction.point_id, [*own, *given])
        if correction.point_id not in refused and any(one.point_id in versions for one in only_own):
            refused |= versions
            message = (
                f"It corrects the point {correction.point_id} otherwise than you did ({correction.reason})."
                " Yours holds; `thinkledger history` shows it."
            )
            notices.append(Notice("merge-conflict", message))
    new = [one for one in new if one.point_id not in refused]
    stored = insert_points(ledger, [point for point in points if ids[point.id] not in refused])
    insert_records(ledger, Correction, new)
    return stored.added, len(new), notices


def _beyond(corrections: Sequence[Correction], others: Sequence[Correction]) -> list[Correction]:
    """The corrections that `others` lack. The same change counts as one, whatever its time and reason."""
    known, beyond = Counter((one.point_id, one.replacement_id) for one in others), []
    for one in corrections:
        known[one.point_id, one.replacement_id] -= 1
        if known[one.point_id, one.replacement_id] < 0:
            beyond.append(one)
    return beyond


def _keep_runs_apart(
    ledger: Ledger, points: Sequence[Point], corrected: set[str]
) -> tuple[list[Point], list[Notice]]:
    """The points to store, and warnings, after renaming any run whose name clashes with a different run here.

    Measured points are named after their run, and two ledgers can each have a run of one name. Points that
    this ledger computes from a run of its own are left out.
    """
    if not any(point.measured for point in points):
        return list(points), []
    names = Names(ledger)
    held = [point for point in (*every_point(ledger), *stated_points(ledger)) if point.measured]
    held_of_run = grouped(held, lambda point: point.exact_location)
    kept: dict[int, Point | None] = dict(enumerate(points))
    notices = []
    places = (index for index, point in enumerate(points) if point.measured)
    for name, indices in grouped(places, lambda index: points[index].exact_location).items():
        group = [renamed_point(points[index], names.resolve) for index in indices]
        for number in range(1, len(held_of_run) + 2):
            moved = [_in_run(one, f"{name}-{number}", corrected) if number > 1 else one for one in group]
            rivals = held_of_run.get(moved[0].exact_location, [])
            results = {_result(point) for point in rivals}
            news = [one for one in moved if _result(one) not in results or one.id in corrected]
            if all(one.id in corrected for one in news) or _has_grown(rivals, moved):
                break
        if news and number > 1:
            message = f"Its run {name!r} is not yours of that name, and became {moved[0].exact_location!r}."
            notices.append(Notice("merge-conflict", message))
        kept |= {index: one if one in news else None for index, one in zip(indices, moved, strict=True)}
    return [point for point in kept.values() if point], notices


def _in_run(point: Point, name: str, corrected: set[str]) -> Point:
    is_derived = point.series_id == point.derived_series_id()
    moved = point.replace(exact_location=name, source_id=name, series=None if is_derived else point.series)
    return moved.replace(series=moved.series_id, id=point.id if point.id in corrected else "")


def _has_grown(held: Sequence[Point], given: Sequence[Point]) -> bool:
    """Whether `given` only adds points to the series that an earlier export brought in."""
    series, results = {point.series_id for point in given}, {_result(point) for point in given}
    return all(
        point.run_id is None and (point.series_id not in series or _result(point) in results)
        for point in held
    )


def _result(point: Point) -> tuple[object, ...]:
    """A key to compare points by. It leaves out derived values, such as FLOPs and intervals, which can
    change.
    """
    setting = (point.series_id, point.model, point.benchmark, point.proxy_value, point.budget_label)
    return *setting, point.score, point.n_problems, point.mean_tokens
