"""`frontier` and `recommend`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from thinkledger.analysis.deployment.candidates import benchmark_points, gather_candidates
from thinkledger.analysis.deployment.escalation import escalation_of
from thinkledger.analysis.deployment.frontier import Frontier, find_frontier
from thinkledger.analysis.deployment.options import Axis
from thinkledger.analysis.deployment.recommend import recommendation_of
from thinkledger.analysis.deployment.recommendation import Recommendation
from thinkledger.analysis.deployment.routing import routed_recommendation
from thinkledger.api.arguments import File, Name, RunName, Seed, checked
from thinkledger.curation.export.output_files import draft_of
from thinkledger.ledger.connection import open_ledger
from thinkledger.ledger.names import Names
from thinkledger.schema.errors import CheckFailedError, UndecidedError, UsageError
from thinkledger.schema.limits import Limits
from thinkledger.schema.notices import Notice
from thinkledger.schema.policy_records import Trigger


@checked
def frontier(
    benchmark: Name = None,
    *,
    model: Name = None,
    run: RunName = None,
    axis: Axis | Sequence[Axis] = (),
    seed: Seed = 0,
    db: File | None = None,
) -> Frontier:
    """The options that no cheaper option beats."""
    axes = [axis] if isinstance(axis, str) else axis
    with open_ledger(db) as ledger:
        return find_frontier(ledger, benchmark=benchmark, model=model, run=run, axes=axes, seed=seed)


@checked
def recommend(
    benchmark: Name = None,
    *,
    model: Name = None,
    run: RunName = None,
    escalate: Trigger | None = None,
    by: str | None = None,
    without: str | Sequence[str] = (),
    output: File | None = None,
    strict: bool = False,
    seed: Seed = 0,
    db: File | None = None,
    **limits: Any,
) -> Recommendation:
    """The model, prompt, budget and samples to deploy, and what can be promised of them.

    `limits` are `max_tokens`, `max_usd_per_1k`, `max_seconds`, `min_score`, `within`, `against` and
    `confidence`. `output` saves the choice for `load_policy`. With `strict`, it raises `CheckFailedError`
    where nothing fits, and `UndecidedError` where the data shows neither that nor the promise.
    """
    asked = Limits.of(limits)
    if escalate and asked.min_score is not None:
        raise UsageError(
            "--escalate keeps near one option, not above a score. Give --within, not --min-score."
        )
    if escalate and by:
        raise UsageError("--escalate and --by are two ways to route a query. Give one of them.")
    with open_ledger(db) as ledger:
        points = benchmark_points(ledger, benchmark=benchmark, model=model, run=run)
        models = {point.model for point in points}
        left_out = [without] if isinstance(without, str) else without
        asked = replace(asked, without=tuple(Names(ledger).match("model", name, models) for name in left_out))
        candidates = gather_candidates(ledger, points, deadline_seconds=asked.max_seconds, seed=seed)
        if escalate:
            result = escalation_of(candidates, asked, escalate, seed)
        elif by:
            result = routed_recommendation(candidates, asked, by, seed)
        else:
            result = recommendation_of(candidates, asked, seed)
    failure = _failure(result) if strict else None
    if output is not None:
        result = _saved(result, output, may_save=failure is None)
    if failure:
        raise failure(result.reason, result)
    return result


def _failure(result: Recommendation) -> type[CheckFailedError] | None:
    if result.promise:
        return {"holds": None, "undecided": UndecidedError, "fails": CheckFailedError}[result.promise.verdict]
    fits = result.choice is not None and all(group.choice for group in result.groups)
    return None if fits else CheckFailedError


def _saved(result: Recommendation, output: File, may_save: bool) -> Recommendation:
    """Save the policy to `output`. If there is none or a check failed, warn and leave the file as it is."""
    if (policy := result.policy) is None or not may_save:
        cause = "There is no choice to save" if policy is None else "The check did not pass"
        notice = Notice("left-out", f"{cause}, so {output} was not written.")
        return replace(result, warnings=[*result.warnings, notice])
    with draft_of(output) as draft:
        draft.write_text(policy.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return replace(result, output=str(output))
