"""Titles that state what a chart shows. They read its marks, and test nothing."""

from collections.abc import Sequence

from thinkledger.reports.figures.shapes import Axis, Line, Mark, Span
from thinkledger.schema.amounts import amount


def score_words(score: float, axis: Axis | None = None) -> str:
    number = f"{score:z.1f}".removesuffix(".0")
    return f"{number}%" if axis is None or axis.percent else number


def in_brackets(words: str | None) -> str:
    """The words in brackets after a space, to follow a name. Empty if there are no words."""
    return f" ({words})" if words else ""


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def place_words(mark: Mark, unit: str | None) -> str:
    return mark.x if isinstance(mark.x, str) else amount(mark.x, unit)


def course(marks: Sequence[Mark], unit: str | None, axis: Axis | None = None) -> str:
    """Words for how the score goes from the first mark to the highest or, if the first is highest, to the
    last.
    """
    first, peak = marks[0], max(marks, key=lambda mark: mark.y)
    end = marks[-1] if peak is first else peak
    start = f"{score_words(first.y, axis)} at {place_words(first, unit)}"
    if end.x == first.x:
        return f"gets {score_words(end.y, axis)} at {place_words(end, unit)}"
    if end.y == first.y:
        return f"gets {start}, and the same at {place_words(end, unit)}"
    return f"goes from {start} to {score_words(end.y, axis)} at {place_words(end, unit)}"


def leader(place: str, lines: Sequence[Line], unit: str | None, axis: Axis | None = None) -> str:
    """A title about the line with the highest undisputed score."""
    sound = [line for line in lines if line.marks and not is_disputed(line)]
    if not sound:
        return f"On {place}, these scores are disputed"
    ranked = sorted(sound, key=lambda line: _height(line.marks), reverse=True)
    first, top = ranked[0], _height(ranked[0].marks)[0]
    opening = f"On {place}"
    if any(mark.y > top for line in lines if is_disputed(line) for mark in line.marks):
        opening += ", disputed scores aside"
    elif any(level.y > top for line in lines for level in line.levels):
        opening += ", among stated budgets"
    if len(ranked) == 1:
        return f"{opening}, {_name(first)} {course(first.marks, unit, axis)}"
    tied = [_name(line) for line in ranked if _height(line.marks)[0] == top]
    if len(tied) > 1:
        return f"{opening}, {' and '.join(tied)} share the highest score, {score_words(top, axis)}"
    return f"{opening}, {_name(first)} reaches the highest score: it {course(first.marks, unit, axis)}"


def shaded_leaders(place: str, lines: Sequence[Line], spans: Sequence[Span], unit: str) -> str:
    """A title for a chart that shades each range by the line that leads there."""
    names = {line.subject: _name(line) for line in lines}
    if len({span.subject for span in spans}) < 2:
        if spans and len(lines) > 1:
            start, end = (amount(float(f"{x:.3g}"), unit) for x in (spans[0].start, spans[-1].end))
            return f"On {place}, {names[spans[0].subject]} leads from {start} to {end}"
        return leader(place, lines, unit)
    first, last = spans[0], spans[-1]
    end = amount(float(f"{first.end:.2g}"), unit)
    opening = f"On {place}, {names[first.subject]} leads up to about {end}"
    if first.subject == last.subject:
        return f"{opening}, and again at the largest budgets"
    return f"{opening}, and {names[last.subject]} at the largest budgets"


def _name(line: Line) -> str:
    model, _, details = line.label.partition(", ")
    return model + in_brackets(details)


def is_disputed(line: Line) -> bool:
    return any(mark.origin and mark.origin.disputed for mark in line.marks)


def _height(marks: Sequence[Mark]) -> tuple[float, float]:
    """A sort key for lines: the higher peak wins and, of equal peaks, the one that is reached sooner."""
    peak = max(marks, key=lambda mark: mark.y)
    return peak.y, 0 if isinstance(peak.x, str) else -peak.x


def widest_gap(subject: str, lines: Sequence[Line]) -> str:
    """A title about the token budget at which the lines lie furthest apart."""
    contests = [
        sorted((mark.y, line.label, x) for line in lines for mark in line.marks if mark.x == x)
        for x in sorted({float(mark.x) for line in lines for mark in line.marks})
    ]
    widest = max(contests, key=lambda contest: contest[-1][0] - contest[0][0])
    (low, loser, x), (high, winner, _) = widest[0], widest[-1]
    if high == low:
        return f"For {subject}, no budget sets {' and '.join(line.label for line in lines)} apart"
    scores = f"{score_words(high)} against {score_words(low)}"
    finding = f"For {subject}, {winner} leads {loser} most at {amount(x, 'tokens')}: {scores}"
    highest = max(lines, key=lambda line: _height(line.marks))
    if highest.label != winner:
        finding += f"; {highest.label} reaches the highest score"
    return finding
