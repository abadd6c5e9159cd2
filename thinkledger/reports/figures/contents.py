"""A report before it is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from thinkledger.analysis.deployment.choosing import RungName
from thinkledger.reports.figures.shapes import Callout, Figure
from thinkledger.schema.catalog_records import Source
from thinkledger.schema.limits import Axis
from thinkledger.schema.notices import Notice


@dataclass(frozen=True)
class SortedNumber:
    """A table's cell that is sorted by `value` and shown as `text`."""

    value: float | None
    text: str


@dataclass(frozen=True)
class ReportTable:
    name: str
    title: str
    caption: str
    headers: tuple[str, ...]
    rows: tuple[tuple[str | SortedNumber, ...], ...]
    warnings: tuple[Notice, ...] = ()
    exact: tuple[str, ...] = ()
    """The headers of the columns that can be filtered to one value."""


@dataclass(frozen=True)
class Gallery:
    """The figures of one kind, the most informative first."""

    name: str
    title: str
    caption: str
    figures: tuple[Figure, ...]
    complete: bool
    """False if its kind has reached a report's limit on figures, so that there may be more."""
    first: bool
    """Whether it stands right under the answer."""


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    galleries: tuple[Gallery, ...]
    tables: tuple[ReportTable, ...]


@dataclass(frozen=True)
class Gap:
    """A kind of chart that the ledger has no data for."""

    title: str
    needs: str
    command: str


@dataclass(frozen=True)
class Fact:
    """A row of an option's card."""

    label: str
    text: str
    is_code: bool = False


@dataclass(frozen=True, kw_only=True)
class Offer:
    """One option in words, ready for any role on the first screen, such as the choice or a rung."""

    words: str
    """The option as `recommend` names it."""
    name: str
    setting: str
    against: str | None
    """The option as --against names it."""
    label: str
    """The label of its mark on the chart."""
    finding: str
    """The chart's title when it is saved with this option marked."""
    score: float
    score_text: str
    low: float | None
    """The lower end of the 95% interval of its expected score, in percent."""
    n_problems: int | None
    cost: str
    facts: tuple[Fact, ...]
    """The rows of its card, beginning with the score to expect."""
    query_costs: Mapping[Axis, list[float]]
    """Evenly spaced quantiles of what a single query costs."""
    stop: Callout | None
    warnings: tuple[Notice, ...]
    price_warnings: tuple[Notice, ...]
    """Warnings about its price, which are shown even when it is only a rung of the ladder."""


@dataclass(frozen=True)
class Slider:
    name: str
    """A field of `Limits`."""
    label: str
    least: float
    most: float
    is_cost: bool
    """A cost's slider is logarithmic, and its right end means no limit. For the others, the left end does."""
    value: float | None


@dataclass(frozen=True)
class ProblemGrid:
    title: str
    columns: list[dict[str, Any]]
    """Each has a `label`, a `run`, a `budget`, and `scores` in percent for the problems of its set."""


@dataclass(frozen=True)
class ProblemSet:
    """The problems of runs that can be paired. A place is an index into `previews`."""

    n_problems: int
    previews: list[tuple[str, str]]
    """The id and the start of the question, for as many problems as the page holds."""
    grids: list[ProblemGrid] = field(default_factory=list)
    texts: dict[int, dict[str, str]] = field(default_factory=dict)
    """The `question`, the `gold` and the `recorded` reply, by place."""
    samples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The samples that the page shows, by `run/place`."""
    against_recording: bool = False
    """Its scores say how a reply compares with the recorded one, and not whether it is right."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[tuple[str, bool], ...]
    """The lines of its tool calls, each with whether the reply beside it lacks that line."""


@dataclass(frozen=True)
class Turn:
    problem: str
    question: str
    recorded: Reply
    replied: Reply
    remark: str


@dataclass(frozen=True)
class Disagreements:
    """The turns on which one setting disagrees with a recording."""

    setting: str
    summary: str
    turns: tuple[Turn, ...]
    command: str
    """The command that lists all the disagreements of its run, if there are any."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What to run on one benchmark, and the evidence for it. `ladder` and `choice` index `offers`."""

    benchmark: str
    measured: bool
    headline: str
    offers: Sequence[Offer]
    ladder: Mapping[RungName, int]
    choice: int | None
    sliders: tuple[Slider, ...]
    settings: Mapping[str, Sequence[str]]
    """By model, the settings that the reader may be running today."""
    today: str | None
    models: Mapping[str, str]
    """Each model's short name, by its full name."""
    without: tuple[str, ...]
    script_data: Mapping[str, Any]
    command: str
    """The `recommend` command without the limits, which the page adds."""
    terms: str
    assumptions: tuple[str, ...]
    warnings: tuple[Notice, ...]
    """The warnings that no control on the page changes."""
    groups: ReportTable | None
    disagreements: tuple[Disagreements, ...]
    stops: ReportTable
    left_out: str
    """Why some runs lack charts that others have."""
    figure: Figure | None = None
    problem_sets: tuple[ProblemSet, ...] = ()
    galleries: tuple[Gallery, ...] = ()


@dataclass(frozen=True)
class Report:
    ledger_name: str
    made_on: str
    scope: str
    """What the ledger holds, and the filters that narrow it."""
    limit_flags: str
    answers: tuple[Answer, ...]
    sections: tuple[Section, ...]
    tables: tuple[ReportTable, ...]
    attempt_commands: Mapping[int, str]
    """For each run, the command that lists its attempts."""
    gaps: tuple[Gap, ...]
    sources: tuple[Source, ...]
    models: tuple[str, ...]
    """Every model of the ledger, whatever the filters, in the order in which they get colours."""
    warnings: tuple[Notice, ...]

    @property
    def holds_text(self) -> bool:
        """Whether any prompt, reply or answer is in it."""
        sets = [one for answer in self.answers for one in answer.problem_sets]
        samples = (sample for one in sets for kept in one.samples.values() for sample in kept)
        return (
            any(question for one in sets for _, question in one.previews)
            or any(text for one in sets for text in one.texts.values())
            or any(sample["holds_text"] for sample in samples)
            or any(one.turns for answer in self.answers for one in answer.disagreements)
        )

    @property
    def figures(self) -> tuple[Figure, ...]:
        parts: tuple[Answer | Section, ...] = (*self.answers, *self.sections)
        figures = [figure for part in parts for gallery in part.galleries for figure in gallery.figures]
        return (*(answer.figure for answer in self.answers if answer.figure), *figures)
