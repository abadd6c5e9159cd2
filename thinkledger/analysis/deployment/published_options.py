"""Options from published points, for benchmarks on which nothing has been run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from thinkledger.analysis.audit.agreement import restatements
from thinkledger.analysis.deployment.options import Candidate, Option, leaves_answer_out, option_of
from thinkledger.evidence.cost_warnings import latency_extrapolation
from thinkledger.evidence.eligibility import objection_to, usable_for
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.workloads import TIERS, workload_of
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point

_ASSUMED_TIER = next(tier for tier in TIERS if tier.name == "medium")


def usable_points(points: Sequence[Point]) -> tuple[list[Point], list[Notice]]:
    """The points that say what a deployment would score on the whole benchmark, and warnings on the rest."""
    repeats = restatements(point for point in usable_for("deployment", points) if not point.measured)
    objections = [
        "repeating another" if point.id in repeats else found and found.reason
        for point in points
        for found in [objection_to(point, "deployment")]
    ]
    counts = Counter(reason for reason in objections if reason)
    listed = "; ".join(f"{count} {reason}" for reason, count in counts.items())
    notices = [Notice("left-out", f"Points left out: {listed}.")] if counts else []
    usable = [point for point, reason in zip(points, objections, strict=True) if not reason]
    if len(metrics := sorted({point.metric for point in usable if not point.measured})) > 1:
        notices.append(
            Notice("mixed-conditions", f"The scores are of several metrics: {', '.join(metrics[:6])}.")
        )
    return usable, notices


def published_candidates(
    points: Sequence[Point], book: RateBook, deadline_seconds: float | None
) -> list[Candidate]:
    return [_candidate(point, book.of(point.model), deadline_seconds) for point in points]


def _candidate(point: Point, rates: Rates, deadline_seconds: float | None) -> Candidate:
    option = option_of(point, rates, deadline_seconds)
    assumed = replace(workload_of(point), output_tokens=option.k * _assumed_tokens(option))
    if option.usd_per_1k is None and (usd := rates.usd(assumed)) is not None:
        option = replace(option, usd_per_1k=1000 * usd, assumed_cost=True)
    return Candidate(option, rates, tuple(_warnings(point, option, rates)))


def _assumed_tokens(option: Option) -> float:
    return max(_ASSUMED_TIER.tokens, option.budget if isinstance(option.budget, int) else 0)


def _warnings(point: Point, option: Option, rates: Rates) -> Iterator[Notice]:
    if option.assumed_cost:
        yield Notice(
            "assumption",
            f"The source gives no token count, so dollars assume {_assumed_tokens(option):,.0f} tokens a"
            " sample. The real cost can be far higher or lower.",
        )
    if leaves_answer_out(point):
        message = "The budget limits the thinking alone, and the source does not count the answer's tokens."
        yield Notice("unknown-cost", message)
    if point.proxy == "C_usd" and point.proxy_value:
        yield Notice("assumption", "The source's dollar figure is read as the cost of one query.")
    if point.proxy == "C_tok" and point.token_basis == "mean":
        yield Notice(
            "published-scores", "The budget shown is the mean that the source used, not a cap that it set."
        )
    if option.low is None:
        message = "The source gives no n_problems or standard_error, so there is no interval and no promise."
        yield Notice("no-sampling-error", message)
    if point.grade == "C":
        yield Notice(
            "published-scores", "The choice rests on a grade C point, which is good for ranking only."
        )
    if point.second_hand:
        yield Notice(
            "published-scores", "The chosen point was copied from a summary, not from its own source."
        )
    profile = rates.latency
    if profile and option.mean_tokens and option.mean_tokens / option.k > profile.max_output_tokens:
        yield latency_extrapolation(profile)
