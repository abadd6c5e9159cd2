"""Headings of numbers that are no scores: tokens, dollars, times and counts."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from thinkledger.readers.points.headings import read_axis_unit
from thinkledger.schema.spellings import slug

_MEAN = r"(?:(?:#|avg|average|mean|num|n|number of)[ _.]*)*"
_OF_THE_REPLY = (
    r"(?:(?:output|completion|generated|generation|gen|response|resp|thinking|reasoning|cot)[ _.]*)?"
)
_UNIT = r"(?: ?[(\[](?:[^()\[\]\d]|1,?000){1,20}[)\]])?"
_END = rf"(?:[ _](?:used|usage|count|mean|avg)|(?: ?/ ?|[ _]per[ _])[a-z]+)?\.?{_UNIT}[ ↑↓)\]]*$"
_KINDS = {
    "mean_tokens": rf"{_MEAN}{_OF_THE_REPLY}(?:tok(?:en)?s?|len(?:gth)?)",
    "usd": rf"{_MEAN}(?:cost(?:[ _]usd)?|usd|\$)",
    None: r"(?:run)?time|latency|duration|seconds|secs?|ms|minutes|hours|speed-?up|speed|throughput|steps"
    r"|turns|calls|words|chars|characters|count|params|parameters|size|memory|[gtp]?flops|price|rank"
    r"|timeouts?|no[ _-]answer|unanswered|truncat(?:ed|ion)(?:[ _]rate)?|errors?(?:[ _]rate)?"
    r"|ci[ _](?:lo|low|hi|high|half)",
}
_MEASURES = {column: re.compile(rf"(?<![a-z])(?:{words}){_END}", re.I) for column, words in _KINDS.items()}
_A_COUNT = re.compile(r"#|(?:n_|n |num[ _.]|number of |total[ _])(?!\d|score|acc)", re.I)
_LONGEST_HEADING = 120


class Measure(NamedTuple):
    column: str | None
    """The column of a point that stores this measure. None if there is none, as for a time."""
    rest: str
    """What it is the measure of, such as a benchmark."""
    factor: int = 1


def read_measure(heading: str) -> Measure | None:
    """`AIME24 (Avg. tokens)` is the tokens of AIME24."""
    if len(heading) > _LONGEST_HEADING:
        return None
    for column, pattern in _MEASURES.items():
        if match := pattern.search(heading):
            rest = re.sub(r"[()\[\]]", " ", heading[: match.start()])
            factor = read_axis_unit(match[0]).factor if column == "mean_tokens" else 1
            return Measure(column, " ".join(rest.split()).strip("_-/:, "), factor)
    return Measure(None, heading) if _A_COUNT.match(heading) else None


def belongs_to(measure: Measure, score_heading: str) -> bool:
    return bool(measure.rest) and _words(measure.rest) <= _words(score_heading)


def measures_of(score_heading: str, measures: Mapping[int, Measure]) -> dict[int, Measure]:
    """The measures of tokens and dollars that best match a score's heading, keyed by their position."""
    fitting = sorted(
        (len(_words(one.rest)), at)
        for at, one in measures.items()
        if one.column and belongs_to(one, score_heading)
    )
    return {at: measures[at] for at in {measures[at].column: at for _, at in fitting}.values()}


def _words(text: str) -> set[str]:
    return set(slug(text).split("-"))
