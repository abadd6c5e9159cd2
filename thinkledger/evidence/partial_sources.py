"""Warning when the ledger holds only part of a source's points, since a frontier may then miss the best."""

from collections.abc import Iterable

from thinkledger.ledger.catalog_store import descriptions
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.catalog_records import Source
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.wording import some_names


def partial_notices(ledger: Ledger, points: Iterable[Point]) -> list[Notice]:
    """A notice to show beside a frontier or ranking of `points` if any of their sources is incomplete."""
    cited = {point.source_id for point in points if not point.measured}
    partial = [one for one in descriptions(ledger, Source).values() if one.id in cited and one.omits]
    if not partial:
        return []
    if len(partial) == 1:
        lacking = f"Of {partial[0].id}, the ledger lacks {partial[0].omits}"
    else:
        lacking = f"The ledger holds only some rows of {some_names([one.id for one in partial])}"
    return [Notice("left-out", f"This is partial, so a better option may be missing. {lacking}.")]
