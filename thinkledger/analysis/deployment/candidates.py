"""Gathering a benchmark's options: from its runs or, where it has none, from published points."""

from dataclasses import replace
from typing import Any

from thinkledger.analysis.deployment.measured_options import measured_candidates
from thinkledger.analysis.deployment.options import Candidates
from thinkledger.analysis.deployment.published_options import published_candidates, usable_points
from thinkledger.analysis.deployment.ranking import ranked, with_setting_names
from thinkledger.evidence.newest_runs import newest_run
from thinkledger.evidence.partial_sources import partial_notices
from thinkledger.evidence.points import load_points
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.literature import known_benchmarks
from thinkledger.ledger.run_store import list_runs
from thinkledger.schema.catalog_records import Benchmark
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import OUTDATED_BY
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.wording import some_names


def benchmark_points(ledger: Ledger, **filters: Any) -> list[Point]:
    """The points that match, all on one benchmark; at least one."""
    points = load_points(ledger, **filters)
    if not points:
        wanted = " and ".join(repr(name) for name in filters.values() if name)
        raise ThinkledgerError(
            f"No result matches {wanted} together. `thinkledger series` lists what there is."
            if wanted
            else f"{ledger.path} holds no results. Add some with `ingest` or `run-budget-sweep`."
        )
    if len(names := sorted({point.benchmark for point in points})) > 1:
        listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
        raise ThinkledgerError(
            f"The ledger has {len(names)} benchmarks. Choose one with --benchmark: {listed}"
        )
    return points


def gather_candidates(
    ledger: Ledger,
    points: list[Point],
    *,
    deadline_seconds: float | None = None,
    seed: int = 0,
    book: RateBook | None = None,
) -> Candidates:
    """The ranked options for `points`, which come from `benchmark_points`.

    If any point is from a run, only runs are used: they are never ranked together with published points.
    """
    name, book = points[0].benchmark, book or RateBook(ledger)
    if any(point.run_id is not None for point in points):
        found = _from_runs(ledger, points, book, deadline_seconds, seed)
    else:
        usable, notices = usable_points(points)
        message = (
            "There are no runs, so this rests on published scores. Their prompts and graders differ, they"
            " cannot be paired, and the best of many is partly luck."
        )
        notices += [Notice("published-scores", message), *partial_notices(ledger, points)]
        found = Candidates(name, "published", published_candidates(usable, book, deadline_seconds), notices)
    warnings = list(found.warnings)
    if contamination := known_benchmarks(ledger).get(name, Benchmark(name=name)).contamination:
        warnings.append(Notice("contaminated", f"{name}: {contamination}"))
    return ranked(replace(found, members=with_setting_names(found.members), warnings=warnings), seed)


def _from_runs(
    ledger: Ledger, points: list[Point], book: RateBook, deadline_seconds: float | None, seed: int
) -> Candidates:
    run_ids = sorted({newest_run(ledger, point.run_id).id for point in points if point.run_id is not None})
    runs, notices = [load_outcomes(ledger, run_id) for run_id in run_ids], []
    if any(point.run_id not in (None, *run_ids) for point in points):
        notices.append(
            Notice("left-out", "A superseded run is in no decision, so its successor stands for it.")
        )
    if any(point.run_id is None for point in points):
        message = "Published points are left out, because there are runs. --model finds a model without any."
        notices.append(Notice("left-out", message))
    if outdated := [one.run for one in runs if OUTDATED_BY in one.run.environment]:
        message = (
            f"{outdated[0].model} has changed on its server, as {outdated[0].environment[OUTDATED_BY]} found."
            f" Until you repeat their sweeps, its earlier runs are in no decision:"
            f" {some_names([run.name for run in outdated])}."
        )
        notices.append(Notice("model-changed", message))
        if len(outdated) == len(runs):
            return Candidates(outdated[0].benchmark, "measured", [], notices)
        runs = [one for one in runs if OUTDATED_BY not in one.run.environment]
    measure = scorer_kind(runs[-1].run.scorer).measure
    if others := [one.run.name for one in runs if scorer_kind(one.run.scorer).measure != measure]:
        message = (
            f"The newest run measures {measure}, so runs that do not are left out: {some_names(others)}."
        )
        notices.append(Notice("left-out", message))
        runs = [one for one in runs if one.run.name not in others]
    found = measured_candidates(runs, book, deadline_seconds, seed)
    notices += stored_run_warnings(ledger, [one.run.id for one in runs])
    unscored = [*found.unscored, *_runs_without_scores(ledger, found.benchmark, run_ids)]
    return replace(found, warnings=[*found.warnings, *notices], unscored=unscored)


def _runs_without_scores(ledger: Ledger, benchmark: str, run_ids: list[int]) -> list[str]:
    """The names of the benchmark's runs that have no scores yet, and so no points to be found by.

    It is empty if a filter has left other runs out, since that leaves these out too.
    """
    others = {
        run.id: run.name for run in list_runs(ledger) if run.benchmark == benchmark and run.id not in run_ids
    }
    if others and any(point.run_id in others for point in load_points(ledger, benchmark=benchmark)):
        return []
    return list(others.values())
