"""What is known about sources, models, benchmarks, prices and devices."""

from datetime import date

from pydantic import FiniteFloat, TypeAdapter, field_validator
from sqlmodel import Field

from thinkledger.schema.record import Record
from thinkledger.schema.vocabulary import LARGEST_STORED, ModelType, NameKind

_PARAMS = TypeAdapter(dict[str, FiniteFloat])

NOISY_SHARE = 0.15
"""The largest error of a latency mapping, as a share of the time, at which that time is still given."""


class Source(Record):
    id: str = Field(min_length=1)
    title: str | None = None
    url: str | None = None
    credit: str | None = None
    """Authors and licence, where they must be named."""
    authors: str | None = None
    """The authors as BibTeX lists them: `A and B`."""
    year: int | None = Field(default=None, gt=0, le=9999)
    omits: str | None = None
    """The parts of the source's tables that were left out. None if nothing was."""


class PrintedFit(Record):
    """A fit as a source prints it, kept so that it can be checked against the source's own points."""

    source_id: str
    series: str
    form: str
    params: str
    """A JSON object, with the form's parameter names."""
    proxy_scale: float = Field(default=1, gt=0)
    """The source divides the proxy value by this before it applies the form."""
    r2: float | None = None
    exact_location: str

    @field_validator("params")
    @classmethod
    def _check_params(cls, text: str) -> str:
        _PARAMS.validate_json(text, strict=True)
        return text


class Model(Record):
    name: str = Field(min_length=1)
    family: str | None = None
    type: ModelType | None = None
    parameters_billion: float | None = Field(default=None, gt=0)
    active_parameters_billion: float | None = Field(default=None, gt=0)
    """For a mixture of experts, the billions of parameters that one token passes through."""
    release_date: date | None = None


class Benchmark(Record):
    name: str = Field(min_length=1)
    n_problems: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    contamination: str | None = None
    """What is known of the benchmark's leaking into training data, with the source."""


class Alias(Record):
    kind: NameKind
    spelling: str = Field(min_length=1)
    """It stands for all spellings with the same `name_key`."""
    name: str = Field(min_length=1)


class Price(Record):
    """A model's prices, used where no cost was observed. Thinking tokens are billed as output."""

    model: str = Field(min_length=1)
    as_of: date
    source_id: str
    usd_per_million_input_tokens: float | None = Field(default=None, ge=0)
    usd_per_million_output_tokens: float | None = Field(default=None, ge=0)
    usd_per_gpu_hour: float | None = Field(default=None, ge=0)
    notes: str | None = None
    usd_per_million_cached_tokens: float | None = Field(default=None, ge=0)
    long_prompt_tokens: int | None = Field(default=None, gt=0, le=LARGEST_STORED)
    """A request with a longer prompt than this is billed at the `long_` rates, where they are given."""
    long_usd_per_million_input_tokens: float | None = Field(default=None, ge=0)
    long_usd_per_million_output_tokens: float | None = Field(default=None, ge=0)
    long_usd_per_million_cached_tokens: float | None = Field(default=None, ge=0)
    usd_per_million_cache_write_tokens: float | None = Field(default=None, ge=0)
    long_usd_per_million_cache_write_tokens: float | None = Field(default=None, ge=0)
    usd_per_1k_requests: float | None = Field(default=None, ge=0)


class LatencyProfile(Record):
    """Seconds for one request, linear in its tokens, while `concurrency` requests run together."""

    model: str
    engine: str
    hardware: str
    concurrency: int = Field(gt=0, le=LARGEST_STORED)
    base_seconds: float
    seconds_per_prompt_token: float
    seconds_per_output_token: float
    residual_seconds: float = Field(ge=0)
    """The standard deviation of the measurements around the linear fit."""
    r2: float | None = None
    n_measurements: int = Field(ge=0, le=LARGEST_STORED)
    max_prompt_tokens: int = Field(ge=0, le=LARGEST_STORED)
    max_output_tokens: int = Field(ge=0, le=LARGEST_STORED)
    """The longest output that was measured.

    Past it, or past `max_prompt_tokens`, the mapping extrapolates.
    """
    measured_at: str
