"""A point is one graded score under stated conditions; a series is points that form one curve."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

from pydantic import model_validator
from sqlmodel import Field

from thinkledger.schema.record import Record
from thinkledger.schema.spellings import content_hash, name_key, slug
from thinkledger.schema.vocabulary import (
    FITTED_GRADES,
    LARGEST_STORED,
    MEASURED,
    PROXY_UNITS,
    READING_ERROR_POINTS,
    BudgetScope,
    Grade,
    Kind,
    Mechanism,
    Proxy,
    TokenBasis,
    Unit,
)


class Point(Record):
    """The first 14 fields are the synthesis's ledger columns, in its order. Percent runs from 0 to 100."""

    id: str = ""
    """The fingerprint that the point had when it was stored; empty before that."""
    source_id: str | None = None
    source_type: str | None = None
    access_date: date | None = None
    model: str = Field(min_length=1)
    benchmark: str = Field(min_length=1)
    metric: str = "accuracy"
    mechanism: Mechanism | None = None
    proxy: Proxy | None = None
    proxy_value: float | None = Field(default=None, gt=0)
    score: float
    uncertainty: float | None = Field(default=None, ge=0)
    """The error of reading the score from its source, in the score's unit.

    Sampling error is separate: see `n_problems` and `standard_error`.
    """
    extraction_method: str | None = None
    exact_location: str | None = None

    grade: Grade
    notes: str | None = None
    series: str | None = None
    budget_label: str | None = None
    """A budget that is no number, such as `high` or `natural`."""
    budget_order: int | None = Field(default=None, ge=-LARGEST_STORED, le=LARGEST_STORED)
    unit: Unit = "percent"
    kind: Kind = "level"
    n_problems: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    averaged_over: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    """How many repeats of each problem the score is the mean of."""
    standard_error: float | None = Field(default=None, ge=0)
    score_low: float | None = None
    score_high: float | None = None
    """With `score_low`, a 95% interval."""

    subset: str | None = None
    style: str | None = None
    method: str | None = None
    selection: str | None = None
    """How one answer is taken from several samples: single, vote, weighted-vote, verifier or rerank."""
    samples: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    """Samples spent on one query."""
    budget: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    """The token cap of one sample."""
    token_basis: TokenBasis | None = None
    """For `C_tok`: whether `proxy_value` is the cap or the mean used."""

    mean_tokens: float | None = Field(default=None, ge=0)
    """Tokens generated for one query, all its samples together. The next three are per query too."""
    mean_prompt_tokens: float | None = Field(default=None, ge=0)
    mean_spliced_tokens: float | None = Field(default=None, ge=0)
    mean_flops: float | None = Field(default=None, ge=0)
    truncated_percent: float | None = Field(default=None, ge=0, le=100)
    no_answer_percent: float | None = Field(default=None, ge=0, le=100)
    over_budget_percent: float | None = Field(default=None, ge=0, le=100)
    """The percent of attempts on which the engine ignored the budget."""

    second_hand: bool = False
    disputed: str | None = None
    """Why the point is disputed. It is then shown as such, and never enters a recommendation or a summary."""
    source_row: str | None = None
    """The row's own id in the file that it came from."""
    run_id: int | None = None

    budget_scope: BudgetScope | None = None
    mean_usd: float | None = Field(default=None, ge=0)
    """Dollars observed for one query, all its samples together. The next three are observed likewise."""
    mean_seconds: float | None = Field(default=None, ge=0)
    mean_steps: float | None = Field(default=None, ge=0)
    mean_cached_tokens: float | None = Field(default=None, ge=0)
    thought_percent: float | None = Field(default=None, ge=0, le=100)
    """The percent of attempts in which a model that marks its thinking did think."""
    n_unscored: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    """Attempts that are pending or whose scorer failed, which are not in the score."""
    n_refused: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    """Attempts that the service refused, which score 0."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_percent_level and not 0 <= self.score <= 100:
            raise ValueError(
                f"score {self.score:g} is outside 0–100; set `unit` or `kind` if it is no percentage"
            )
        if self.proxy_value is not None and self.proxy is None:
            raise ValueError("proxy_value has no unit; set `proxy` to C_tok, C_samp, C_usd or C_flops")
        return self

    @property
    def measured(self) -> bool:
        return self.source_type == MEASURED

    @property
    def is_percent_level(self) -> bool:
        return self.unit == "percent" and self.kind == "level"

    @property
    def reading_error(self) -> float:
        """The reading error in points: as stated, or else what the grade implies."""
        return READING_ERROR_POINTS.get(self.grade, 0) if self.uncertainty is None else self.uncertainty

    @property
    def samples_spent(self) -> float | None:
        """Samples per query, by the columns.

        Results use `evidence.query_samples`, which reads the metric too.
        """
        return self.proxy_value if self.proxy == "C_samp" and self.proxy_value else self.samples

    @property
    def fittable(self) -> bool:
        """Whether its grade and budget allow a fit. Results use `evidence.eligibility`, which checks more."""
        return self.grade in FITTED_GRADES and self.proxy_value is not None

    @property
    def budget_text(self) -> str:
        """As in `1,024 tokens` or `high`; empty where no budget is known."""
        if self.proxy and self.proxy_value is not None:
            unit = "sample" if self.proxy == "C_samp" and self.proxy_value == 1 else PROXY_UNITS[self.proxy]
            return f"{self.proxy_value:,.8g} {unit}"
        return self.budget_label or ""

    @property
    def score_text(self) -> str:
        """As in `74`, `+21.6 points ±2` or `954 Elo`. A bare number is a level in percent."""
        number = f"{round(self.score, 2):{'' if self.kind == 'level' or self.unit == 'ratio' else '+'}g}"
        percent = {"level": "", "change": " points", "relative-change": "%"}[self.kind]
        unit = {"percent": percent, "elo": " Elo", "ratio": "×"}[self.unit]
        return number + unit + (f" ±{self.uncertainty:g}" if self.uncertainty else "")

    @property
    def conditions_text(self) -> str:
        """What, beside its budget, tells this point from others of its model and benchmark."""
        metric = self.metric if slug(self.metric) != "accuracy" else None
        selection = self.selection if self.selection != "single" else None
        conditions = (self.subset, metric, self.method, self.style, selection, self._axis_held_fixed())
        return ", ".join(condition for condition in conditions if condition)

    @property
    def series_id(self) -> str:
        return self.series or self.derived_series_id()

    def derived_series_id(self) -> str:
        """An id made of all that is fixed along a curve: `deepseek-2025/r1-zero/aime-2024/samples`."""
        if self.measured and self.exact_location:
            origin = [self.exact_location]
        else:
            names = (self.source_id, self.model, self.benchmark, self.method, self.style)
            origin = [slug(name) for name in names if name]
        conditions = (
            self.subset,
            self.metric if slug(self.metric) != "accuracy" else None,
            self.unit if self.unit != "percent" else None,
            self.kind if self.kind != "level" else None,
            PROXY_UNITS[self.proxy] if self.proxy else None,
            "mean" if self.token_basis == "mean" else None,
            self._axis_held_fixed(),
        )
        return "/".join([*origin, *(slug(condition) for condition in conditions if condition)])

    def _axis_held_fixed(self) -> str | None:
        if self.proxy == "C_samp":
            budget = self.budget or self.budget_label
            return f"at {budget}" if budget else None
        return f"k{self.samples}" if self.samples and self.samples > 1 else None

    def fingerprint(self) -> str:
        """A hash of the content. Defaults are left out, so a column added later changes no id.

        It starts with a letter, because a spreadsheet would take `123456e78901` for a number.
        """
        content = self.model_dump(mode="json", exclude={"id", "run_id", "source_row"}, exclude_defaults=True)
        content |= {"model": name_key(self.model), "benchmark": name_key(self.benchmark)}
        return "p" + content_hash(content | {"series": self.series_id})[:12]


@dataclass(frozen=True)
class Series:
    """Points with one series id, in order of budget. All have the same proxy."""

    id: str
    points: tuple[Point, ...]

    @cached_property
    def model(self) -> str:
        return ", ".join(dict.fromkeys(point.model for point in self.points))

    @cached_property
    def benchmark(self) -> str:
        return ", ".join(dict.fromkeys(point.benchmark for point in self.points))

    @property
    def proxy(self) -> Proxy | None:
        return next((point.proxy for point in self.points if point.proxy), None)

    @property
    def measured(self) -> bool:
        return all(point.measured for point in self.points)


class Correction(Record):
    """A point was retracted or, with `replacement_id`, superseded. The point itself stays in the file.

    A point that is its own replacement was restored.
    """

    point_id: str
    replacement_id: str | None = None
    reason: str = Field(min_length=1)
    made_at: str
