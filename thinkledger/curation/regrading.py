"""Scoring stored attempts again, or for the first time, without the model that made them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from thinkledger.curation.scoring.score_pending import LimitReachedError, Scoring
from thinkledger.curation.scoring.scorer_choice import ChosenScorer, OpenJudge
from thinkledger.evidence.measured_points import refresh_summaries
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.ledger.attempt_counts import count_verdicts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import every_run, find_runs
from thinkledger.ledger.verdict_store import count_changes, is_ours, problems_scored_here, verdict_keys
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.run_records import Run, Verdict
from thinkledger.schema.scorer_table import DEFAULT_SCORER, is_outdated
from thinkledger.schema.vocabulary import UNSCORED, GradingMode
from thinkledger.schema.wording import some_names


@dataclass(frozen=True)
class RegradedRun:
    """What regrading did to one run. Every integer field is a count of attempts."""

    run: str
    grading: GradingMode
    regraded: int = 0
    changed: int = 0
    """Attempts whose status or score has changed."""
    correct_before: int = 0
    correct_after: int = 0
    undecided: int = 0
    external: int = 0
    """Attempts that another tool scored. They are in none of the other counts."""
    scorer: str = DEFAULT_SCORER
    partial: int = 0
    unscored: int = 0


@dataclass(frozen=True)
class Regrading:
    regraded: int
    changed: int
    rows: Sequence[RegradedRun]
    warnings: Sequence[Notice] = ()
    scorer_usd: float | None = None
    """The dollars spent on a judge in this call, if the judge has a price."""


def regrade(
    ledger: Ledger,
    *,
    grading: GradingMode | None = None,
    settings: ScorerSettings | None = None,
    open_judge: OpenJudge | None = None,
    progress: Progress = silent,
    **filters: Any,
) -> Regrading:
    """Regrade the matching runs. Without `grading` or a scorer, each keeps its own."""
    runs, settings = find_runs(ledger, **filters), settings or ScorerSettings()
    benchmarks = sorted({run.benchmark for run in runs})
    if (settings.scorer or settings.reward) and len(benchmarks) > 1 and filters.get("run") is None:
        raise ThinkledgerError(
            f"A scorer suits one task, and these runs are on {some_names(benchmarks)}. Choose with"
            " --benchmark or --run."
        )
    with Scoring(ledger, open_judge) as scoring:
        return _score_runs(ledger, scoring, runs, settings, grading, progress)


def choose_scorer(ledger: Ledger, scoring: Scoring, run: Run, settings: ScorerSettings) -> ChosenScorer:
    """The scorer to use for a stored run. Raises if it cannot score that run."""
    return scoring.scorers.scorer_for(run, settings, problems_scored_here(ledger, run.id), before_sweep=False)


def _score_runs(
    ledger: Ledger,
    scoring: Scoring,
    runs: Sequence[Run],
    settings: ScorerSettings,
    grading: GradingMode | None,
    progress: Progress,
) -> Regrading:
    """Score the runs. With a quick scorer a run changes all at once or not at all; a slow one's scores are
    stored as they come.
    """
    scorers = [
        choose_scorer(ledger, scoring, run.replace(grading=grading or run.grading), settings) for run in runs
    ]
    rows: list[RegradedRun] = []
    warnings = []
    for run, scorer in zip(runs, scorers, strict=True):
        former_keys = verdict_keys(ledger, run.id)
        afresh = _is_done_afresh(ledger, run, scorer)
        at_once = scorer.verdicts and scorer.settings.scorer_kind.quick and not scorer.rewards
        try:
            with ledger.transaction() if at_once else nullcontext():
                scoring.add_run(run.id, scorer, afresh=afresh)
                scoring.score_pending(most_waiting=0, progress=progress)
        except LimitReachedError as error:
            if not rows:
                raise
            warnings.append(Notice("spending-limit", f"{error} The same command goes on from here."))
            continue
        refresh_summaries(ledger, [run.id])
        (stored,) = every_run(ledger, id=run.id)
        rows.append(_row(stored, count_changes(ledger, run.id, former_keys), scorer))
    kept = [run for run, scorer in zip(runs, scorers, strict=True) if scorer.verdicts is None]
    warnings += [
        *scoring.warnings(),
        *_notices(rows, kept),
        *stored_run_warnings(ledger, (run.id for run in runs)),
    ]
    regraded, changed = sum(row.regraded for row in rows), sum(row.changed for row in rows)
    return Regrading(regraded, changed, rows, warnings, scoring.usd or None)


def _is_done_afresh(ledger: Ledger, run: Run, scorer: ChosenScorer) -> bool:
    """Whether to score all of a run's attempts again, and not only those without a score.

    A slow scorer with work left only finishes that, and a paid judge's verdicts are kept, unless
    an older version of it gave them.
    """
    kind = scorer.settings.scorer_kind
    if kind.quick or scorer.grading != run.grading:
        return True
    verdicts = count_verdicts(ledger, run.id)
    if kind.paid:
        return any(is_outdated(version) for status, version in verdicts if status not in UNSCORED)
    return not any(status in UNSCORED for status, _ in verdicts)


def _row(run: Run, changes: Counter[tuple[Verdict, Verdict]], scorer: ChosenScorer) -> RegradedRun:
    counts: Counter[str] = Counter()
    for (before, after), count in changes.items():
        tallies = {
            "regraded": scorer.verdicts is not None,
            "changed": (after.status, after.score) != (before.status, before.score),
            "correct_before": before.status == "correct",
            "correct_after": after.status == "correct",
            "undecided": after.status == "grader-timeout",
            "partial": after.status == "partial",
            "unscored": after.status in UNSCORED,
        }
        if not is_ours(before.status, before.grader_version):
            tallies = {"external": before.status != "refused"}
        counts.update({name: count for name, applies in tallies.items() if applies})
    return RegradedRun(run.name, run.grading, scorer=run.scorer.get("name", DEFAULT_SCORER), **counts)


def _notices(rows: Sequence[RegradedRun], kept: Sequence[Run]) -> Iterator[Notice]:
    if external := sum(row.external for row in rows):
        yield Notice(
            "left-out",
            f"{external:,} verdicts came from another tool, and were left as they are. `ingest --scorer`"
            " scores a file's responses here.",
        )
    if undecided := sum(row.undecided for row in rows):
        yield Notice(
            "scorer-failed", f"{undecided:,} answers were too complex to decide, and count as not correct."
        )
    if kept:
        yield Notice(
            "left-out",
            f"{some_names([run.name for run in kept])}: the verdicts stay, because a scorer that runs code or"
            f" costs money must be named each time. Pass --scorer, which was {kept[0].scorer['name']}.",
        )
