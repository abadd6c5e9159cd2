"""Warnings about what is left out of a run's score, or uncertain in it, for every command that
reads a run.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from thinkledger.evidence.budget_effect import service_warnings
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.grading import GRADER_VERSION
from thinkledger.ledger.attempt_counts import count_verdicts, verdict_kinds
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import list_runs
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Run
from thinkledger.schema.scorer_table import is_outdated
from thinkledger.schema.vocabulary import Status
from thinkledger.schema.wording import some_names

_OLD = "old"
_WARNINGS = {
    "pending": Notice(
        "unscored-attempts",
        "Attempts that are not scored yet are in no score, and count against any promise: {}."
        " `thinkledger regrade` scores them.",
    ),
    "scorer-error": Notice(
        "unscored-attempts",
        "Attempts on which the scorer failed are in no score, and count against any promise: {}."
        " `thinkledger attempts --status scorer-error` says why, and `regrade` tries them again.",
    ),
    "refused": Notice(
        "refused-attempts",
        "Attempts that the service refused score 0: {}. `thinkledger attempts --status refused` says why.",
    ),
    _OLD: Notice(
        "old-verdicts",
        "Verdicts are from an older version of their scorer, and `thinkledger regrade` would change any that"
        " it misread: {}.",
    ),
}


def stored_run_warnings(ledger: Ledger, run_ids: Iterable[int | None]) -> list[Notice]:
    """The warnings for these runs. A None among `run_ids`, as from a published point, is ignored."""
    wanted = set(run_ids) - {None}
    runs = [run for run in list_runs(ledger) if run.id in wanted] if wanted else []
    notices = _verdict_warnings(ledger, runs)
    # A race is left out: it completes each round, so its scores do not favour short replies.
    if unfinished := [run.name for run in runs if run.state != "finished" and not run.race]:
        message = (
            "Short replies finish first, so the scores of an unfinished run can be far from its final ones:"
            f" {some_names(unfinished)}. Run its sweep again to complete it."
        )
        notices.append(Notice("unfinished-run", message))
    for run in runs:
        if len(versions := run.environment.get("model_versions", {})) > 1:
            listed = some_names([f"{name} ({count:,})" for name, count in versions.items()])
            message = f"Run {run.name} pools the replies of several versions of its model: {listed}."
            notices.append(Notice("model-changed", message))
        if "control" in run.settings:
            notices += service_warnings(load_outcomes(ledger, run.id))
    return notices


def _verdict_warnings(ledger: Ledger, runs: Sequence[Run]) -> list[Notice]:
    if not runs or not any(_warning(*kind) for kind in verdict_kinds(ledger)):
        return []
    places: dict[str, list[str]] = {warning: [] for warning in _WARNINGS}
    for run in runs:
        counts: Counter[str | None] = Counter()
        for kind, count in count_verdicts(ledger, run.id).items():
            counts[_warning(*kind)] += count
        for warning in places.keys() & counts.keys():
            places[warning].append(f"{counts[warning]:,} of {counts.total():,} in run {run.name}")
    return [
        Notice(notice.code, notice.message.format(some_names(places[warning])))
        for warning, notice in _WARNINGS.items()
        if places[warning]
    ]


def built_in_version(grader_version: str) -> int | None:
    """The built-in grader's version number, or None if the verdict came from another tool or scorer."""
    found = re.fullmatch(r"([0-9]{1,9})(-paper)?", grader_version)
    return int(found[1]) if found else None


def _warning(status: Status, grader_version: str) -> str | None:
    if status in _WARNINGS:
        return status
    version = built_in_version(grader_version)
    is_old = is_outdated(grader_version) if version is None else version < int(GRADER_VERSION)
    return _OLD if is_old else None
