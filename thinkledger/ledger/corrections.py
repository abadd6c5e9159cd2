"""Amending and retracting points. Nothing is overwritten: a correction is one more row."""

from collections.abc import Iterable, Mapping
from typing import Any

from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.point_store import every_point, insert_points, refuse_mixed_proxies, standing_ids
from thinkledger.ledger.record_store import insert_records, select_records
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.vocabulary import READING_ERROR_POINTS, label_order

SHORTEST_PREFIX = 4


def find_point(ledger: Ledger, typed: str) -> Point:
    """The point whose id is `typed` or begins with it, even if it was retracted or superseded."""
    points, prefix = every_point(ledger), typed.strip().lower()
    matches = [point for point in points if point.id.startswith(prefix)]
    if len(prefix) < SHORTEST_PREFIX or not matches:
        remedy = f"Give {SHORTEST_PREFIX} or more characters of an id; `thinkledger points` lists them."
        raise unknown_name("point", typed, (point.id for point in points), remedy)
    if len(matches) > 1:
        listing = ", ".join(point.id for point in matches[:5])
        raise ThinkledgerError(
            f"{len(matches)} ids begin with {typed!r}, among them {listing}. Give more of it."
        )
    return matches[0]


def standing_versions(ledger: Ledger) -> dict[str, Point]:
    """For each point's id, its current version: itself or its latest amendment. Retracted ones have none."""
    points, standing = {point.id: point for point in every_point(ledger)}, standing_ids(ledger)
    successors = {one.point_id: one.replacement_id for one in select_records(ledger, Correction)}
    versions = {}
    for identifier in points:
        latest: str | None = identifier
        # Each step leads to a point that was corrected later or stands, so this ends.
        while latest is not None and latest not in standing:
            latest = successors.get(latest)
        if latest is not None:
            versions[identifier] = points[latest]
    return versions


def point_versions(point_id: str, corrections: Iterable[Correction]) -> set[str]:
    """The ids of the point and of all its earlier and later versions."""
    links = [{one.point_id, one.replacement_id} for one in corrections if one.replacement_id]
    versions = {point_id}
    while joining := [link for link in links if link & versions and not link <= versions]:
        versions = versions.union(*joining)
    return versions


def amend_point(ledger: Ledger, point: Point, changes: Mapping[str, Any], reason: str) -> str:
    """Supersede a point by a copy with `changes`, and return the copy's id."""
    with ledger.transaction():
        _refuse_unless_standing(ledger, point)
        (replacement_id,) = insert_points(ledger, [_changed(point, changes)]).ids
        if replacement_id in _twin_ids(ledger, point):
            raise ThinkledgerError(f"Point {point.id} has these values already. Give one that differs.")
        _correct(ledger, point, replacement_id, reason)
    return replacement_id


def retract_point(ledger: Ledger, point: Point, reason: str) -> None:
    with ledger.transaction():
        _refuse_unless_standing(ledger, point)
        _correct(ledger, point, None, reason)


def restore_point(ledger: Ledger, point: Point, reason: str) -> None:
    """Undo a retraction."""
    with ledger.transaction():
        if point.run_id is not None:
            _refuse_unless_standing(ledger, point)
        if point.id in standing_ids(ledger):
            raise ThinkledgerError(f"Point {point.id} is not retracted, so there is nothing to undo.")
        if successor := _successor(ledger, point):
            raise ThinkledgerError(f"Point {point.id} was not retracted but amended. Amend {successor} back.")
        _correct(ledger, point, point.id, reason)


def checked_reason(reason: str) -> str:
    if not reason.strip():
        raise ThinkledgerError("The reason is empty. Say why with --reason.")
    return reason


def _correct(ledger: Ledger, point: Point, replacement_id: str | None, reason: str) -> None:
    correction = Correction(
        point_id=point.id, replacement_id=replacement_id, reason=checked_reason(reason), made_at=timestamp()
    )
    twins = _twin_ids(ledger, point) & standing_ids(ledger) - {point.id}
    insert_records(
        ledger, Correction, [correction, *(correction.replace(point_id=twin) for twin in sorted(twins))]
    )
    refuse_mixed_proxies(ledger)


def _twin_ids(ledger: Ledger, point: Point) -> set[str]:
    """The ids of the point and of its duplicates, as aliases reveal them. A correction applies to all."""
    fingerprint = point.fingerprint()
    alike = (other for other in every_point(ledger) if other.score == point.score)
    return {other.id for other in alike if other.fingerprint() == fingerprint}


def _changed(point: Point, changes: Mapping[str, Any]) -> Point:
    """A copy of the point with `changes`. Columns that derive from a changed one are updated too."""
    following: dict[str, Any] = {"id": ""}
    if point.series_id == point.derived_series_id():
        following["series"] = None
    if "grade" in changes and point.uncertainty == READING_ERROR_POINTS.get(point.grade):
        following["uncertainty"] = READING_ERROR_POINTS.get(changes["grade"])
    if "budget_label" in changes:
        following["budget_order"] = label_order(changes["budget_label"] or "")
    if "proxy_value" in changes and point.proxy_value is not None:
        value = changes["proxy_value"] if changes.get("proxy", point.proxy) == point.proxy else None
        for column in ("samples",) if point.proxy == "C_samp" else ("budget", "mean_tokens"):
            if getattr(point, column) == point.proxy_value:
                following[column] = value if value is None or column == "mean_tokens" else round(value)
    return point.replace(**following | dict(changes))


def _refuse_unless_standing(ledger: Ledger, point: Point) -> None:
    if point.run_id is not None:
        raise ThinkledgerError(
            f"Point {point.id} is computed from the attempts of run {point.exact_location!r}, so it cannot"
            " be edited. If their verdicts are wrong, run `thinkledger regrade`."
            f" `thinkledger retract --run {point.run_id}` withdraws the whole run."
        )
    if point.id in standing_ids(ledger):
        return
    if successor := _successor(ledger, point):
        raise ThinkledgerError(f"Point {point.id} was superseded by {successor}. Correct that one.")
    raise ThinkledgerError(f"Point {point.id} was retracted. `thinkledger retract --undo` brings it back.")


def _successor(ledger: Ledger, point: Point) -> str | None:
    return select_records(ledger, Correction, point_id=point.id)[-1].replacement_id
