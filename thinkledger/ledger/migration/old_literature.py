"""Points and sources as earlier releases bundled them, amended to what the package holds today.

`released.txt` has a line for each: the `content_key` that it was released with and, for a point, the
`setting_key` of the bundled point that takes its place. Neither holds a name, which an alias may change.
"""

from functools import cache
from importlib.resources import files

from thinkledger.ledger.catalog_store import describe
from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.corrections import standing_versions
from thinkledger.ledger.literature import add_bundled_names, bundled, bundled_points
from thinkledger.ledger.names import Names
from thinkledger.ledger.point_store import every_point, insert_points, renamed_point, standing_ids
from thinkledger.ledger.record_store import insert_records, select_records
from thinkledger.schema.catalog_records import Source
from thinkledger.schema.grouping import grouped
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.spellings import content_hash

_NAMES = {"id", "run_id", "model", "benchmark", "series"}
_SETTING = {
    "source_id",
    "metric",
    "kind",
    "subset",
    "method",
    "style",
    "selection",
    "budget_label",
    "proxy_value",
    "score",
}
_CORRECTED = "A later release of the bundled literature has this point, read again from its source."
_KEPT = "A later release has this version of a point that you had corrected. Your correction holds."


def content_key(record: Point | Source) -> str:
    excluded = _NAMES if isinstance(record, Point) else None
    return content_hash(record.model_dump(mode="json", exclude=excluded, exclude_defaults=True))[:10]


def setting_key(point: Point) -> str:
    return content_hash(point.model_dump(mode="json", include=_SETTING))[:10]


@cache
def released() -> dict[str, str]:
    lines = (files(__package__) / "released.txt").read_text(encoding="utf-8").splitlines()
    return {content: setting for content, _, setting in (line.partition(" ") for line in lines)}


def upgrade_literature(ledger: Ledger) -> int:
    """Amend old bundled points to today's, and return how many. The owner's corrections are kept."""
    old = [point for point in select_records(ledger, Point, run_id=None) if content_key(point) in released()]
    if not old:
        return 0
    add_bundled_names(ledger, {point.model for point in old})
    unedited = {source.id for source in select_records(ledger, Source) if content_key(source) in released()}
    describe(ledger, Source, [source for source in bundled(Source) if source.id in unedited])
    resolve = Names(ledger).resolve
    todays = (renamed_point(point, resolve) for point in bundled_points())
    by_setting = grouped(todays, setting_key)
    pairs = []
    for point in (renamed_point(point, resolve) for point in old):
        alike = by_setting.get(released()[content_key(point)], [])
        if len(alike) > 1:
            alike = [one for one in alike if (one.model, one.benchmark) == (point.model, point.benchmark)]
        successor = alike[0] if alike else None
        if successor and successor.fingerprint() != point.fingerprint():
            pairs.append((point.id, successor))
    held = {point.id for point in every_point(ledger)}
    standing, versions = standing_ids(ledger), standing_versions(ledger)
    successor_ids = insert_points(ledger, [successor for _, successor in pairs]).ids
    links = [(former, successor) for (former, _), successor in zip(pairs, successor_ids, strict=True)]

    def current_id(point_id: str) -> str | None:
        return versions[point_id].id if point_id in versions else None

    # A successor that the ledger had already may itself have been amended or retracted.
    amended = {former: current_id(new) if new in held else new for former, new in links if former in standing}
    amended = {former: new for former, new in amended.items() if former != new}
    # The successor of a point that the owner corrected must not be current, now or at the next `ingest`.
    in_force = held | set(amended.values())
    kept = {new: current_id(former) for former, new in links if new not in in_force}
    corrections = [
        Correction(point_id=point_id, replacement_id=replacement_id, reason=reason, made_at=timestamp())
        for changes, reason in ((amended, _CORRECTED), (kept, _KEPT))
        for point_id, replacement_id in changes.items()
    ]
    insert_records(ledger, Correction, corrections)
    return len(amended)
