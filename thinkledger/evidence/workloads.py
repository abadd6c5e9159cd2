"""What one query of a point reads and writes. `Rates` turns that into dollars, seconds and FLOPs."""

from dataclasses import dataclass

from thinkledger.evidence.query_samples import samples_of
from thinkledger.schema.point_records import Point
from thinkledger.schema.vocabulary import NATURAL, Budget


@dataclass(frozen=True)
class Workload:
    """What one query uses, all its samples together. A cost that is given here takes precedence over any
    rate.
    """

    output_tokens: float | None
    """The tokens generated, thinking included. None where that is not known."""
    prompt_tokens: float = 0
    """The tokens read. That includes tokens spliced into the model's turn."""
    samples: int = 1
    cached_tokens: float = 0
    """How many of the `prompt_tokens` were read from a cache."""
    usd: float | None = None
    seconds: float | None = None
    flops: float | None = None
    basis: str = ""
    """A sentence for the user that says where `output_tokens` comes from."""
    budget: Budget | None = None
    """The budget, if the point comes from a run. The run's attempts can then be priced one by one."""
    steps: float | None = None
    """The requests that an agent makes, all samples together."""

    @property
    def requests(self) -> float:
        return max(self.steps or 0, self.samples)


@dataclass(frozen=True)
class Scenario:
    """An assumed evaluation. Token counts are those of one sample, thinking included."""

    name: str
    tokens: float
    samples: int = 1
    problems: int = 30
    prompt_tokens: float = 0

    @property
    def workload(self) -> Workload:
        """The workload of all the scenario's problems together."""
        requests = self.samples * self.problems
        return Workload(self.tokens * requests, self.prompt_tokens * requests, requests)


TIERS = (Scenario("low", 2_000), Scenario("medium", 10_000), Scenario("high", 10_000, samples=64))
"""The synthesis paper's three scenarios: short replies, long replies, and 64 samples of long replies."""


def workload_of(point: Point, tokens_per_sample: float | None = None) -> Workload:
    """The workload of one query of a point. If the point has no mean tokens, its token cap is used.

    `tokens_per_sample` is the length to assume for such a point on a curve of samples (`C_samp`).
    """
    samples, tokens = samples_of(point), point.mean_tokens
    basis = "A query generates the mean tokens that were recorded for its budget."
    stated = {point.proxy: point.proxy_value}
    assumed = tokens_per_sample if point.proxy == "C_samp" else None
    if tokens is None and (each := stated.get("C_tok") or assumed or point.budget):
        length = "the mean tokens stated" if point.token_basis == "mean" else "its whole token budget"
        tokens = each * samples
        basis = f"Each sample generates {length if 'C_tok' in stated else f'{each:,g} tokens'}."
    return Workload(
        tokens,
        (point.mean_prompt_tokens or 0) + (point.mean_spliced_tokens or 0),
        samples,
        point.mean_cached_tokens or 0,
        usd=stated.get("C_usd") if point.mean_usd is None else point.mean_usd,
        seconds=point.mean_seconds,
        flops=stated.get("C_flops") or point.mean_flops,
        basis=basis,
        steps=point.mean_steps,
        budget=None if point.run_id is None else point.budget or point.budget_label or NATURAL,
    )
