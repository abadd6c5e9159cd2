"""What a chart shows, in five shapes that know nothing of colours or pixels."""

from dataclasses import dataclass
from typing import Literal

from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import Grade

Basis = Literal["measured", "published", "digitised", "derived", "scenario"]
Stroke = Literal["solid", "dashed", "dotted", "none"]

GRAVE_WARNINGS = ("disputed", "mixed-conditions", "budget-not-enforced", "derived-budget")
"""Codes of the warnings without which a chart would be misread. They come first, and a saved chart states
one.
"""


@dataclass(frozen=True)
class Origin:
    """Where a number comes from."""

    source: str
    location: str
    grade: Grade
    measured: bool = False
    disputed: str | None = None


@dataclass(frozen=True)
class Mark:
    x: float | str
    y: float
    low: float | None = None
    high: float | None = None
    origin: Origin | None = None
    """Where the number comes from. None along a computed curve, which has no markers."""
    note: str = ""
    tag: str = ""
    """A word such as its effort, written beside it where there is room."""


@dataclass(frozen=True)
class Companion:
    """A line's dashed companion: its fit or its forecast."""

    label: str
    marks: tuple[Mark, ...]


@dataclass(frozen=True)
class Line:
    label: str
    subject: str | None
    """The model, or family of models, whose colour it takes. None is grey."""
    marks: tuple[Mark, ...]
    stroke: Stroke = "solid"
    curve: Companion | None = None
    levels: tuple[Mark, ...] = ()
    """Scores whose budget is a label, and so has no place on a numeric axis."""
    beaten: tuple[Mark, ...] = ()
    """The options of its model that lie under the line."""
    model: str | None = None
    """The line's model. It is set on the report's first chart, where the reader can leave a model out."""


@dataclass(frozen=True)
class Callout:
    kind: Literal["rung", "choice", "stop", "other"]
    text: str
    x: float | None
    """None where the cost is not known, and only the score can be marked."""
    y: float


@dataclass(frozen=True)
class Span:
    """A shaded range of the x axis, over which `subject` leads."""

    start: float
    end: float
    subject: str


@dataclass(frozen=True)
class Axis:
    title: str
    scale: Literal["linear", "log", "labels"] = "linear"
    labels: tuple[str, ...] = ()
    percent: bool = False
    """Values lie in 0–100, so the axis never runs past those."""
    with_zero: bool = False
    """The sign is what matters, so the axis always shows zero."""
    dollars: bool = False

    @property
    def name(self) -> str:
        return self.title.removesuffix(", log scale")


@dataclass(frozen=True)
class Lines:
    x: Axis
    y: Axis
    lines: tuple[Line, ...]
    spans: tuple[Span, ...] = ()
    callouts: tuple[Callout, ...] | None = None
    """The marked options, or None on a chart that never has any. The page replaces them when a
    limit changes.
    """
    reach: tuple[Mark, ...] = ()
    """Other places to which a callout may move. The axes are wide enough for these too."""
    faded: tuple[str, ...] = ()
    """The models that the reader has left out, which are drawn faded."""
    most_with_intervals: int = 6
    """With more lines than this, only the first has its intervals drawn, since all of them would hide the
    lines.
    """

    @property
    def interval_words(self) -> str:
        first = self.lines[0]
        marks = (*first.marks, *(first.curve.marks if first.curve else ()))
        if len(self.lines) <= self.most_with_intervals or all(mark.low is None for mark in marks):
            return ""
        return f"Only {first.label} has its 95% interval drawn."


@dataclass(frozen=True)
class Ranking:
    """A row for each line, from the top. A mark's `y` is its value, and its `x` says what it is."""

    axis: Axis
    rows: tuple[Line, ...]
    callouts: tuple[Callout, ...] | None = None
    reach: tuple[float, ...] = ()
    """`callouts` and `reach` are as in `Lines`."""


@dataclass(frozen=True)
class Cell:
    column: str
    row: str
    value: float | str | None
    """A number is shaded by size and a word by kind. None is grey: evidence is lacking."""
    text: str
    note: str = ""
    origin: Origin | None = None


@dataclass(frozen=True)
class Heatmap:
    columns: Axis
    rows: Axis
    value_title: str
    cells: tuple[Cell, ...]
    contours: tuple[Companion, ...] = ()
    """Lines over the grid, in units of cells: (0, 0) is the middle of the first column and row."""
    words: tuple[str, ...] = ()
    """Every word that a cell of this kind of figure may hold, so that each keeps its colour."""


@dataclass(frozen=True)
class Shares:
    """Percentages that add up to 100 at each label of `x`. Each line is one outcome, named by its subject."""

    x: Axis
    outcomes: tuple[Line, ...]


@dataclass(frozen=True)
class Tier:
    name: str
    workload: str
    models: tuple[Line, ...]
    """A line for each model, with one mark at its dollars in this tier. The mark's `low` and `high` are its
    dollars in the lowest and highest tiers.
    """
    frontier: tuple[Mark, ...]


@dataclass(frozen=True)
class Tiers:
    y: Axis
    tiers: tuple[Tier, ...]
    chosen: str


Plot = Lines | Ranking | Heatmap | Shares | Tiers


@dataclass(frozen=True)
class Figure:
    key: str
    """What tells it from other figures of its kind. Its name comes from this, so it stays when the title
    changes.
    """
    title: str
    """A sentence that states what it shows."""
    benchmark: str
    """Empty where the figure spans benchmarks."""
    basis: tuple[Basis, ...]
    plot: Plot
    caption: str = ""
    warnings: tuple[Notice, ...] = ()
    name: str = ""
    """The name that `plot` takes, such as `curves/aime-2024-tokens`. It is set when the figures
    are gathered.
    """
    command: str = ""
    """The `plot` command that saves this figure, without its output file."""
