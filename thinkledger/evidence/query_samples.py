"""How many samples one query of a point takes, and whether picking among them needs the right answer."""

import re

from thinkledger.schema.point_records import Point

_SAMPLES_IN_METRIC = re.compile(r"(?:pass|maj\w*|cons\w*|vote|rerank|best\W*of)\W*(\d+)", re.IGNORECASE)
_COVERAGE_METRIC = re.compile(r"pass\W*(?:\d+|k|n)\b|coverage", re.IGNORECASE)


def stated_samples(point: Point) -> int | None:
    """The samples a query takes, from the proxy, a column, or a metric such as cons@64. None if
    not stated.
    """
    named = _SAMPLES_IN_METRIC.search(point.metric)
    samples = point.samples_spent or (int(named[1]) if named else None)
    return None if samples is None else max(round(samples), 1)


def samples_of(point: Point) -> int:
    return stated_samples(point) or 1


def needs_verifier(point: Point) -> bool:
    """Whether the score counts a problem as solved when any of several samples is right."""
    covers = point.selection == "verifier" or bool(_COVERAGE_METRIC.search(point.metric))
    return covers and samples_of(point) > 1
