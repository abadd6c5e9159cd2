"""Points that come again with other details, as when a table is ingested once more with one more --set.

Their hashes differ, so without this a curve would silently hold every point twice.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.corrections import standing_versions
from thinkledger.ledger.names import Names
from thinkledger.ledger.point_store import add_points, every_point, insert_points, renamed_point
from thinkledger.ledger.record_store import insert_records
from thinkledger.readers.cell_values import without_footnote
from thinkledger.readers.columns import heading_key
from thinkledger.readers.efforts import split_efforts
from thinkledger.readers.notes import note
from thinkledger.readers.synonyms import SYNONYMS
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Correction, Point
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import NATURAL
from thinkledger.schema.wording import some_names

_DETAILS = (
    "source_type",
    "access_date",
    "mechanism",
    "extraction_method",
    "exact_location",
    "notes",
    "disputed",
    "uncertainty",
    "n_problems",
    "averaged_over",
    "standard_error",
    "score_low",
    "score_high",
)
"""Two points can be the same result although only one of them fills these columns."""
_SCORE_HEADINGS = {heading_key(heading) for heading in SYNONYMS["points"]["score"].split()}


def add_or_complete(ledger: Ledger, given: Sequence[Point]) -> tuple[int, list[Notice]]:
    """Store points, and return how many brought news. Call it inside a transaction.

    A point that agrees with a stored one wherever both have a value is that point: its details go to the
    version that stands, as an amendment, so a correction made since is kept.
    """
    names = Names(ledger)
    points = [renamed_point(point, names.resolve) for point in given]
    fingerprints = [point.fingerprint() for point in points]
    stored = {point.fingerprint(): point for point in every_point(ledger) if point.run_id is None}
    standing = standing_versions(ledger)
    earlier: dict[tuple[object, ...], list[Point]] = {}
    # A stored point that this table repeats exactly is accounted for, and a row beside it is another.
    for fingerprint in sorted(stored.keys() - set(fingerprints)):
        earlier.setdefault(_setting(stored[fingerprint]), []).append(stored[fingerprint])
    unmatched = [point for others in earlier.values() for point in others]
    by_reading = dict(zip(_plain_readings(unmatched), unmatched, strict=True))

    new, rivals, completed, reread = [], [], {}, {}
    for point, fingerprint, reading in zip(points, fingerprints, _plain_readings(points), strict=True):
        former = None if fingerprint in stored else by_reading.get(reading)
        if former and _names(former) != _names(point):
            del by_reading[reading]
            # One that the user has corrected since stays as they left it.
            if former.id in standing and standing[former.id].id == former.id:
                reread[former.id] = (point.replace(id=""), "with its names read otherwise")
            continue
        others = [] if fingerprint in stored else earlier.get(_setting(point), [])
        same = next((other for other in others if _agree(point, other)), None)
        if same is None:
            new.append(point)
            rivals += [standing[other.id].id for other in others if other.id in standing]
            continue
        others.remove(same)
        if (current := standing.get(same.id)) and (news := _news(point, same, current)):
            completed[current.id] = (current.replace(id="", **news), f"with {', '.join(news)}")
    _supersede(ledger, completed | reread)
    added = add_points(ledger, new).added + len(completed) + len(reread)
    return added, list(_notices(len(completed), len(reread), list(dict.fromkeys(rivals))))


def _names(point: Point) -> tuple[str, str, str]:
    return name_key(point.model), name_key(point.benchmark), point.metric


def _plain_readings(points: Sequence[Point]) -> Iterator[tuple[object, ...]]:
    """A key for each point that stays the same if its row's names are read in another way.

    A table that has grown may read a footnote mark, an effort in a name or a score's heading differently.
    """
    models = [without_footnote(point.model) for point in points]
    efforts = split_efforts(models)
    for point, name in zip(points, models, strict=True):
        budget = point.budget or point.budget_label
        model, budget = efforts[name] if name in efforts and budget in (None, NATURAL) else (name, budget)
        metric = heading_key(without_footnote(point.metric))
        yield (
            point.source_id,
            name_key(model),
            name_key(without_footnote(point.benchmark)),
            None if metric in _SCORE_HEADINGS else metric,
            None if budget == NATURAL else budget or point.proxy_value,
            point.score,
            point.method,
            point.style,
            point.subset,
            point.selection,
            point.samples,
        )


def _setting(point: Point) -> tuple[object, ...]:
    return (
        point.source_id,
        point.model,
        point.series_id,
        point.proxy_value,
        point.budget_label,
        point.selection,
    )


def _agree(one: Point, other: Point) -> bool:
    if any(len({getattr(one, column), getattr(other, column)} - {None}) > 1 for column in _DETAILS):
        return False
    blank = dict.fromkeys(_DETAILS)
    return one.replace(**blank).fingerprint() == other.replace(**blank).fingerprint()


def _news(given: Point, stored: Point, current: Point) -> dict[str, Any]:
    """The details that `given` adds. One that an amendment has cleared is not brought back."""
    return {
        column: value
        for column in _DETAILS
        if (value := getattr(given, column)) is not None
        and getattr(stored, column) is None
        and getattr(current, column) is None
    }


def _supersede(ledger: Ledger, completed: dict[str, tuple[Point, str]]) -> None:
    ids = insert_points(ledger, [point for point, _ in completed.values()]).ids
    corrections = [
        Correction(
            point_id=former,
            replacement_id=new,
            reason=f"Ingested again {change}",
            made_at=timestamp(),
        )
        for (former, (_, change)), new in zip(completed.items(), ids, strict=True)
    ]
    insert_records(ledger, Correction, corrections)


def _notices(n_completed: int, n_reread: int, rivals: list[str]) -> Iterator[Notice]:
    for count, how in ((n_completed, "with fewer details"), (n_reread, "under other names")):
        if count:
            message = f"The ledger held {count:,} of these points {how}. They were amended,"
            yield note(f"{message} not added twice; `thinkledger history` shows how.")
    if rivals:
        listed = some_names(rivals, 8)
        yield Notice(
            "looks-repeated",
            f"The ledger holds other values from the same source at the same budgets ({listed}), and both"
            " now count. If this table corrects them, `thinkledger retract` those.",
        )
