"""One call of `ingest`: all files are read and checked, stored in one transaction, and then scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from thinkledger.curation.export.restore import restore
from thinkledger.curation.ingest.import_warnings import import_warnings
from thinkledger.curation.ingest.pending import Pending, read_file
from thinkledger.curation.ingest.placing import Placed, place_runs
from thinkledger.curation.ingest.restating import add_or_complete
from thinkledger.curation.ingest.staged_run import StagedRun
from thinkledger.curation.ingest.staging import open_staging
from thinkledger.curation.merge.ledger_merge import merge_ledger
from thinkledger.curation.regrading import choose_scorer
from thinkledger.curation.scoring.score_pending import Scoring
from thinkledger.curation.scoring.scorer_choice import ChosenScorer, OpenJudge
from thinkledger.evidence.measured_points import refresh_summaries
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.ledger.catalog_store import add_observations
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.literature import load_literature
from thinkledger.ledger.names import Names
from thinkledger.ledger.point_store import renamed_point
from thinkledger.ledger.run_store import withdrawals
from thinkledger.readers.columns import Choices, ColumnReading
from thinkledger.readers.given_rows import RowSource
from thinkledger.readers.notes import notes_and_warnings
from thinkledger.readers.synonyms import SYNONYMS
from thinkledger.schema.catalog_records import Price
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.vocabulary import GradingMode


@dataclass(frozen=True)
class IngestedTable:
    name: str
    content: str
    """What the table holds: points, attempts, counts, prices or ledger."""
    added: int
    unchanged: int
    tool: str | None = None
    """The evaluation tool that wrote the file."""
    columns: Sequence[ColumnReading] = ()
    runs: Sequence[str] = ()
    series: Sequence[str] = ()


@dataclass(frozen=True)
class Ingested:
    added: int
    """The number of new points, attempts, counts and prices, not counting points computed from attempts."""
    unchanged: int
    dry_run: bool
    rows: Sequence[IngestedTable]
    warnings: Sequence[Notice]
    scorer_usd: float | None = None
    """What a judge with a price has cost in this call."""
    notes: Sequence[str] = ()
    """How the files were read."""


def ingest_files(
    ledger: Ledger,
    paths: Sequence[RowSource],
    *,
    grading: GradingMode = "answer",
    choices: Choices | None = None,
    scoring: ScorerSettings | None = None,
    open_judge: OpenJudge | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Ingested:
    """Read, store and score the files at `paths` or, if there are none, store the bundled literature."""
    scoring = scoring or ScorerSettings()
    choices = replace(choices or Choices(), scorer=scoring.scorer_kind if scoring.scorer else None)
    if not paths:
        return _ingest_literature(ledger, choices, dry_run)
    with open_staging(ledger, grading) as staging, Scoring(ledger, open_judge) as scorers:
        pending = [table for path in paths for table in read_file(ledger, path, choices, staging, progress)]
        tables, notices = [], list(_unused_values(pending, choices))
        chosen: dict[int, ChosenScorer] = {}
        with ledger.transaction(keep=not dry_run):
            for done, one in enumerate(pending):
                progress("Storing", done, len(pending))
                placed = list(place_runs(ledger, one.runs))
                table, own = _store(ledger, one, placed)
                tables.append(table)
                notices += [_with_place(notice, one.name) for notice in (*one.notices, *own)]
                # Inside the transaction, so that nothing is added if it cannot be scored.
                chosen |= _choose_scorers(ledger, scorers, scoring, one.runs, placed)
        if not dry_run:
            for run_id, scorer in chosen.items():
                scorers.add_run(run_id, scorer)
                scorers.score_pending(most_waiting=0, progress=progress)
            notices += scorers.warnings()
    if not dry_run:
        progress("Computing measured points", 0, None)
        refresh_summaries(ledger)
    added, unchanged = sum(table.added for table in tables), sum(table.unchanged for table in tables)
    notes, warnings = notes_and_warnings(notices)
    return Ingested(added, unchanged, dry_run, tables, warnings, scorers.usd or None, notes)


def _choose_scorers(
    ledger: Ledger,
    scorers: Scoring,
    settings: ScorerSettings,
    table: Sequence[StagedRun],
    placed: Sequence[Placed],
) -> dict[int, ChosenScorer]:
    """The scorer for each of a table's runs that may have something to score, by run id."""
    chosen, withdrawn = {}, withdrawals(ledger)
    for staged, one in zip(table, placed, strict=True):
        run = one.run
        is_asked_for = settings.scorer or settings.reward
        if run.id in withdrawn or not (is_asked_for or staged.n_to_score or (run.scorer and one.added)):
            continue
        chosen[run.id] = choose_scorer(ledger, scorers, run, settings)
        if chosen[run.id].verdicts is None and one.added:
            raise ThinkledgerError(
                f"The run {run.name} is scored by {run.scorer['name']}, which must be named each time. Pass"
                " it as --scorer. Nothing was added."
            )
    return chosen


def _ingest_literature(ledger: Ledger, choices: Choices, dry_run: bool) -> Ingested:
    if choices.values or choices.headings or choices.scorer:
        raise ThinkledgerError(
            "--set, --map and --scorer need a FILE. Name one, or pass - for standard input."
        )
    with ledger.transaction(keep=not dry_run):
        stored = load_literature(ledger)
    table = IngestedTable("the bundled literature", "points", stored.added, stored.unchanged)
    notes, warnings = notes_and_warnings(stored.notices)
    return Ingested(stored.added, stored.unchanged, dry_run, [table], warnings, notes=notes)


def _store(ledger: Ledger, pending: Pending, placed: Sequence[Placed]) -> tuple[IngestedTable, list[Notice]]:
    """Store all of a table but its runs, which are `placed` already."""
    added, given, runs = 0, pending.n_own_rows, []
    notices: list[Notice] = []
    if pending.exported:
        stored = restore(ledger, pending.exported, pending.name)
        added, given, notices = stored.added, len(stored.ids), list(stored.notices)
    if pending.other_ledger:
        merged = merge_ledger(ledger, pending.other_ledger, pending.name)
        added, given = merged.added, merged.added + merged.unchanged
        runs, notices = merged.names, merged.notices
    if pending.points:
        try:
            (added, notices), given = add_or_complete(ledger, pending.points), len(pending.points)
        except ThinkledgerError as error:
            raise ThinkledgerError(f"{pending.name}: {error} Nothing was added.") from error
    if pending.prices:
        added, given = add_observations(ledger, Price, pending.prices), len(pending.prices)
    for staged, one in zip(pending.runs, placed, strict=True):
        added, given = added + one.added, given + staged.n_rows
        runs.append(one.run.name)
        notices += [*one.notices, *import_warnings(staged, one.run.name)]
    series = _series_ids(ledger, pending)
    table = IngestedTable(
        pending.name, pending.content, added, given - added, pending.tool, pending.columns, runs, series
    )
    return table, notices


def _series_ids(ledger: Ledger, pending: Pending) -> list[str]:
    names = Names(ledger)
    return list(dict.fromkeys(renamed_point(point, names.resolve).series_id for point in pending.points))


def _unused_values(pending: Sequence[Pending], choices: Choices) -> Iterator[Notice]:
    used = {column for one in pending if one.content != "ledger" for column in SYNONYMS[one.content]}
    for column in sorted({*choices.values, *(column for column, _ in choices.headings)} - used):
        kinds = " or ".join(dict.fromkeys(one.content for one in pending))
        yield Notice("unused-setting", f"{column!r} is no column of {kinds}, so it was not stored.")


def _with_place(notice: Notice, name: str) -> Notice:
    is_placed = name in notice.message or notice.message.startswith("In run ")
    return notice if is_placed else Notice(notice.code, f"{name}: {notice.message}")
