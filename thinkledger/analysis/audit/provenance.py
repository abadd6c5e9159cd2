"""Where points come from: what is missing, what does not fit the grade, and what is tainted."""

import re
from collections.abc import Iterable, Iterator, Mapping

from thinkledger.analysis.audit.findings import Finding, subject_and_more
from thinkledger.schema.catalog_records import Benchmark
from thinkledger.schema.grouping import grouped
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import Grade

_PLACES = {
    "a table": re.compile(r"\b(tables?|tab|tbl)(\b|\d)|\bT\d+\b", re.I),
    "prose": re.compile(r"\b(text|prose|abstract|paragraph)\b", re.I),
    "a figure": re.compile(r"\b(fig|figs|figures?|plot|chart|graph)(\b|\d)", re.I),
}
_PLACE_OF_GRADE: dict[Grade, str] = {"A1": "a table", "A2": "prose", "A3": "a figure", "B": "a figure"}
_CHANGES_OVER_TIME = re.compile(r"https?:|www\.|blog|leaderboard|web|repositor|readme", re.I)


def unfitting_grades(points: Iterable[Point]) -> Iterator[Finding]:
    for (source, faults), group in grouped(points, lambda point: (point.source_id, _faults(point))).items():
        if faults:
            message = f"{subject_and_more(group)} from {source or 'no source'}: {'; '.join(faults)}."
            yield Finding.of("grade-mismatch", group, message)


def missing_provenance(points: Iterable[Point]) -> Iterator[Finding]:
    for (source, columns), group in grouped(points, lambda point: (point.source_id, _lacking(point))).items():
        if columns:
            yield Finding.of(
                "missing-provenance",
                group,
                f"{subject_and_more(group)}{f' from {source}' if source else ''}: no {', no '.join(columns)}."
                " Without that, a reader cannot check the score.",
            )


def contaminated(points: Iterable[Point], benchmarks: Mapping[str, Benchmark]) -> Iterator[Finding]:
    for name, group in grouped(points, lambda point: point.benchmark).items():
        if name in benchmarks and (known := benchmarks[name].contamination):
            yield Finding.of("contaminated", group, f"{name} is known to be contaminated. {known}")


def _lacking(point: Point) -> tuple[str, ...]:
    """The provenance columns that the point lacks. An editable page needs an access date; a paper
    does not.
    """
    is_living = _CHANGES_OVER_TIME.search(f"{point.source_type} {point.source_id}")
    required = ("source_id", "exact_location", *(("access_date",) if is_living else ()))
    return tuple(column for column in required if not getattr(point, column))


def _faults(point: Point) -> tuple[str, ...]:
    if point.grade not in _PLACE_OF_GRADE:
        return ()
    grade, expected, faults = point.grade, _PLACE_OF_GRADE[point.grade], []
    # What follows "via" is where the number was repeated, and the grade is about where it first stood.
    location = re.split(r"\bvia\b", point.exact_location or "")[0]
    places = [place for place, pattern in _PLACES.items() if pattern.search(location)]
    if places and expected not in places:
        faults.append(f"grade {grade} means {expected}, but the location is {places[0]}")
    if (error := point.uncertainty) is not None and point.unit == "percent":
        if expected != "a figure" and error > 0:
            faults.append(f"grade {grade} means an exact value, but the reading error is ±{error:g}")
        elif expected == "a figure" and error == 0:
            faults.append(f"grade {grade} means a value read off a figure, but the reading error is 0")
        elif grade == "A3" and error > 1:
            faults.append(f"grade A3 allows a reading error of ±1, not ±{error:g}")
    return tuple(faults)
