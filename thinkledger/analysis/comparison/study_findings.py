"""Do the output-length study's five findings hold in this ledger?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from thinkledger.analysis.comparison import study_matches
from thinkledger.analysis.comparison.study_matches import Match
from thinkledger.evidence.eligibility import fittable
from thinkledger.evidence.point_errors import difference_error
from thinkledger.evidence.points import load_points
from thinkledger.evidence.rate_book import RateBook
from thinkledger.fitting.significance import ALPHA, holm, normal_p_value
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.rows import Rows

Support = Literal["supported", "within-noise", "mixed", "not-supported", "no-data"]


@dataclass(frozen=True)
class FindingCell:
    benchmark: str
    favoured: str
    other: str
    difference: float
    """The favoured score minus the other, in points."""
    p_adjusted: float | None
    """The p-value of an unpaired test, adjusted for every pair that the finding was tested on."""
    seconds: float | None
    disputed: bool
    point_ids: tuple[str, str]


@dataclass(frozen=True)
class FindingCheck:
    finding: str
    claim: str
    verdict: Support
    """The verdict, which rests on the undisputed cells alone."""
    holds: int
    ties: int
    n_cells: int
    """`holds`, `ties` and `n_cells` count as the study does: every cell as printed, whatever its noise."""
    n_disputed: int
    clearly_for: int
    clearly_against: int
    sentence: str
    cells: tuple[FindingCell, ...]


@dataclass(frozen=True)
class _Finding:
    name: str
    claim: str
    event: str
    needs: str
    matches: Callable[[Sequence[Point], RateBook], Iterator[Match]]
    scope: Literal["always", "mostly", "sometimes"]


_FINDINGS = (
    _Finding(
        "method",
        "Stopping early beats cutting the output off.",
        "early-stop beats direct",
        "both methods at one budget, as from `run-budget-sweep --method direct,early-stop`",
        study_matches.method_matches,
        "always",
    ),
    _Finding(
        "style",
        "Under a budget, aav or c2f mostly beats sbs.",
        "aav or c2f beats sbs",
        "sbs and another style at one budget, as from `run-budget-sweep --style sbs,c2f,aav`",
        study_matches.style_matches,
        "mostly",
    ),
    _Finding(
        "size",
        "Under a budget, larger is not always better.",
        "a smaller model beats a larger one of its family",
        "two sizes of one family at one budget",
        study_matches.size_matches,
        "sometimes",
    ),
    _Finding(
        "type",
        "Under a budget, reasoning models are not always better.",
        "an instruction or math model beats a reasoning model of its size",
        "a reasoning model and another of its size at one budget, with their types in the ledger",
        study_matches.type_matches,
        "sometimes",
    ),
    _Finding(
        "latency",
        "Under a tight deadline, a mid-sized model is best, not the largest.",
        "a middle size, or the smaller of two, leads at a deadline",
        "token curves of two or more sizes, each with a `profile-latency` on the same device",
        study_matches.latency_matches,
        "sometimes",
    ),
)


def check_findings(ledger: Ledger, *, benchmark: str | None = None) -> Rows[FindingCheck]:
    """Test the five findings on every score, published or measured, that could be fitted along a token
    budget.
    """
    scores = [
        point
        for point in load_points(ledger, benchmark=benchmark)
        if point.proxy == "C_tok" and point.proxy_value and point.is_percent_level
    ]
    usable, book = fittable(scores), RateBook(ledger)
    rows = [_check(finding, list(finding.matches(usable, book))) for finding in _FINDINGS]
    notices = []
    if len(usable) < len(scores):
        message = f"Left out {len(scores) - len(usable):,} points: grade C or D, or a budget not enforced."
        notices.append(Notice("left-out", message))
    for row in rows:
        if row.n_disputed:
            kept = [cell for cell in row.cells if not cell.disputed]
            count = f"{sum(cell.difference > 0 for cell in kept):,} of {len(kept):,}"
            message = (
                f"Disputed points are in {row.n_disputed:,} of the {row.finding} cells. The verdict leaves"
            )
            notices.append(Notice("disputed", f"{message} those out, and rests on {count}."))
    if any(row.n_cells for row in rows):
        message = (
            "Cells are tested unpaired, which misses small leads. `compare FIRST SECOND` pairs two runs."
        )
        notices.append(Notice("unpaired", message))
    return Rows(rows, notices)


def _check(finding: _Finding, found: Sequence[Match]) -> FindingCheck:
    adjusted = holm([_p_value(match) for match in found])
    cells = tuple(_cell(match, p) for match, p in zip(found, adjusted, strict=True))
    undisputed = [cell for cell in cells if not cell.disputed]
    clear = [cell for cell in undisputed if cell.p_adjusted is not None and cell.p_adjusted < ALPHA]
    clearly_for = sum(cell.difference > 0 for cell in clear)
    holds = sum(cell.difference > 0 for cell in cells)
    sentence = (
        f"{finding.event} in {holds:,} of {len(cells):,} cells; beyond chance in {clearly_for:,},"
        f" and the reverse in {len(clear) - clearly_for:,}."
    )
    return FindingCheck(
        finding=finding.name,
        claim=finding.claim,
        verdict=_verdict(finding, undisputed, clearly_for, len(clear) - clearly_for),
        holds=holds,
        ties=sum(cell.difference == 0 for cell in cells),
        n_cells=len(cells),
        n_disputed=len(cells) - len(undisputed),
        clearly_for=clearly_for,
        clearly_against=len(clear) - clearly_for,
        sentence=sentence if cells else f"Testing it needs {finding.needs}.",
        cells=cells,
    )


def _p_value(match: Match) -> float | None:
    error = difference_error((match.favoured, match.other))
    if error is None:
        return None
    return min(1.0, match.tried * normal_p_value(match.favoured.score - match.other.score, error))


def _cell(match: Match, p_adjusted: float | None) -> FindingCell:
    def text(point: Point) -> str:
        return ", ".join(filter(None, (point.model, point.conditions_text, point.budget_text)))

    favoured, other = match.favoured, match.other
    return FindingCell(
        benchmark=favoured.benchmark,
        favoured=text(favoured),
        other=text(other),
        difference=round(favoured.score - other.score, 9),
        p_adjusted=p_adjusted,
        seconds=match.seconds,
        disputed=bool(favoured.disputed or other.disputed),
        point_ids=(favoured.id, other.id),
    )


def _verdict(
    finding: _Finding, cells: Sequence[FindingCell], clearly_for: int, clearly_against: int
) -> Support:
    if not cells:
        return "no-data"
    wins, losses = sum(cell.difference > 0 for cell in cells), sum(cell.difference < 0 for cell in cells)
    if finding.scope == "sometimes":
        return "supported" if clearly_for else "within-noise" if wins else "not-supported"
    if not (clearly_for or clearly_against):
        return "within-noise"
    if not clearly_for:
        return "not-supported"
    outnumbered = clearly_against > 0 if finding.scope == "always" else clearly_against >= clearly_for
    return "mixed" if outnumbered or losses >= wins else "supported"
