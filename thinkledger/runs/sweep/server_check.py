"""Checks that a server is unchanged before its stored replies are reused, by asking for a few again.

If the server is unchanged, a stored reply and a new one to the same request are two draws of one
distribution. Their difference is then as likely to be negative as positive, whatever the model.
"""

import math
import random
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from thinkledger.engines.interface import Sampling
from thinkledger.engines.keys import origin
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.ledger.attempt_counts import count_services
from thinkledger.ledger.attempt_store import read_attempts, stored_budgets
from thinkledger.ledger.run_store import add_spending, list_runs, mark_checked, mark_outdated
from thinkledger.runs.methods.job import Job
from thinkledger.runs.sweep.asking import Asking, Results
from thinkledger.runs.sweep.pace import Pace, most_tokens
from thinkledger.runs.sweep.reuse import Reuse
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.run_states import begin_run
from thinkledger.runs.sweep.study import ModelPlan, Study
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import EXTERNAL_GRADER, Attempt, Run, with_cut_thinking_marked
from thinkledger.schema.vocabulary import budget_order
from thinkledger.schema.wording import some_names

MOST_REQUESTS = 20
_LEAST_SHARE = 0.05
"""The smallest share of a run's attempts to which a spending limit can shrink a check."""
_FALL_ERRORS, _OTHER_ERRORS = 2.3, 3.0
"""How many standard errors count as a change: for a fall in score, and for anything else.

A fall needs fewer, since a gate must not miss it. benchmarks/sweep_server_check.py measures how often each
mistake is made.
"""
_FALL_CHANCE = 0.005


class Observed(NamedTuple):
    """What the check compares of one reply."""

    score: float | None
    tokens: int | None
    version: str | None = None
    host: str | None = None


def check_server(study: Study, model: ModelPlan, plan: RunPlan) -> None:
    """If the server no longer answers as it did, the plan starts a new run that supersedes the stored one."""
    if not (model.kind.remote and plan.reuse):
        return
    if not (stored := pick_attempts(study, model, plan)):
        _reuse_without_bias(study, plan)
        return
    source = plan.reuse.source.run
    try:
        again = _ask_again(study, model, plan, stored)
        before, now = (_observe(study, plan, plan.reuse, attempts) for attempts in (stored, again))
    except ThinkledgerError as error:
        raise ThinkledgerError(
            f"{error}\nThe stored replies of {source.name} could not be checked against their server, so they"
            " were not reused. `thinkledger runs` still shows them."
        ) from error
    services = count_services(study.ledger, source.id)
    versions = {*source.environment.get("model_versions", ()), *(one.model_version for one in services)}
    change = (
        changed_service(versions, {one.host for one in services}, before, now)
        or changed_replies(before, now)
        or _fell_below_its_run(study, plan.reuse, stored, before, now)
    )
    if change is None:
        mark_checked(study.ledger, source.id)
        has_same_lengths = [one.tokens for one in before] == [one.tokens for one in now]
        # Replies that were cut off have the same length at any service.
        if not has_same_lengths or all(one.truncated for one in again):
            _reuse_without_bias(study, plan)
        return
    plan.start_afresh(source)
    plan.use(study.engine_of(model))
    # At once, so that the old replies are in no decision even if this sweep gets no further.
    begin_run(study, plan)
    message = (
        f"{model.name} has changed since the run {source.name} was measured: {change}. The new run"
        f" {plan.run.name} supersedes it in every decision."
    )
    if others := _others_on_the_server(study, model, source):
        for run in others:
            mark_outdated(study.ledger, run, plan.run.name)
        message += (
            f" Its other runs ({some_names([run.name for run in others])}) are in no decision until you"
            " repeat their sweeps, which checks them too."
        )
    study.notices.append(Notice("model-changed", message))


def _reuse_without_bias(study: Study, plan: RunPlan) -> None:
    n_lacking = plan.n_lacking
    plan.reuse_without_bias()
    if n_more := plan.n_lacking - n_lacking:
        message = (
            f"{plan.run.name}: the service was not seen to repeat its replies, so keeping only the short"
            f" ones from another --output-cap would bias the scores. {n_more:,} more are asked for."
        )
        study.notices.append(Notice("new-run", message))


def _others_on_the_server(study: Study, model: ModelPlan, changed: Run) -> list[Run]:
    """The model's runs that this command does not check. None for an app, which may itself have changed."""
    if model.app.is_given:
        return []

    def server_of(run: Run) -> str:
        return origin(run.environment["opened"].get("base_url"))

    own = {run_id for plan in study.runs for run_id in (plan.source_id, plan.run.id)}
    return [
        run
        for run in list_runs(study.ledger, origin="sweep")
        if run.id not in own and (run.model, server_of(run)) == (changed.model, server_of(changed))
    ]


def changed_service(
    versions: Collection[str | None],
    hosts: Collection[str | None],
    before: Sequence[Observed],
    now: Sequence[Observed],
) -> str | None:
    """How the model version or the host has changed, in words, or None if neither has.

    `versions` and `hosts` are all that the stored run names, since a service may use several at a time.
    """
    old, new = sorted(filter(None, versions)), [one.version for one in now if one.version]
    if old and new:
        n_unknown = sum(version not in old for version in new)
        n_gone = sum(one.version not in new for one in before if one.version)
        if 2 * max(n_unknown, n_gone) > len(new):
            return f"its replies name {some_names(sorted(set(new)))}, where they named {some_names(old)}"
    old, new = sorted(filter(None, hosts)), [one.host for one in now if one.host]
    if old and new and not set(old) & set(new):
        return f"it is served by {some_names(sorted(set(new)))}, where it was served by {some_names(old)}"
    return None


def changed_replies(before: Sequence[Observed], now: Sequence[Observed]) -> str | None:
    pairs = list(zip(before, now, strict=True))
    scores = [(old.score, new.score) for old, new in pairs if old.score is not None and new.score is not None]
    changes = [new - old for old, new in scores]
    # The difference of two draws of a score has a variance of at most a half, which lets a few pairs tell.
    error = min(math.hypot(*changes), math.sqrt(len(changes) / 2))
    if not -_FALL_ERRORS * error <= sum(changes) <= _OTHER_ERRORS * error:
        was, is_now = (100 * sum(column) / len(scores) for column in zip(*scores, strict=True))
        return f"on {len(scores)} attempts made again it scores {is_now:.0f}%, where it scored {was:.0f}%"
    tokens = [
        (old.tokens, new.tokens) for old, new in pairs if old.tokens is not None and new.tokens is not None
    ]
    changes = [math.log1p(new) - math.log1p(old) for old, new in tokens]
    if abs(sum(changes)) > _OTHER_ERRORS * math.hypot(*changes):
        was, is_now = (sum(column) / len(tokens) for column in zip(*tokens, strict=True))
        return f"on {len(tokens)} attempts made again it takes {is_now:,.0f} tokens, and not {was:,.0f}"
    return None


def fell_below(run_score: float, n_problems: int, now: Sequence[Observed]) -> str | None:
    """How the new replies fall below the whole run's score, in words, or None if chance explains it.

    Where a run was nearly always right, even two wrong replies show a change that a paired test would miss.
    `run_score` is from 0 to 1. The number of misses that it leads one to expect is beta-binomial.
    """
    scores = [one.score for one in now if one.score is not None]
    n_missed = math.floor(len(scores) - sum(scores) + 1e-9)
    missed, solved = (1 - run_score) * n_problems + 0.5, run_score * n_problems + 0.5
    if not n_missed:
        return None
    from scipy.stats import betabinom

    if betabinom.sf(n_missed - 1, len(scores), missed, solved) > _FALL_CHANCE:
        return None
    return (
        f"on {len(scores)} attempts made again it scores {100 * fmean(scores):.0f}%, where the run scored"
        f" {100 * run_score:.0f}%"
    )


def _fell_below_its_run(
    study: Study, reuse: Reuse, stored: Sequence[Attempt], before: Sequence[Observed], now: Sequence[Observed]
) -> str | None:
    if reuse.below_tokens or [one.verdict.score for one in stored] != [one.score for one in before]:
        return None  # The run's scores are not those of today's cap or scorer.
    attempts = load_outcomes(study.ledger, reuse.source.run.id)
    shares = {budget: attempts.at(budget).shares for budget in {one.budget for one in stored}}
    counts = [int(np.isfinite(own).sum()) for own in shares.values()]
    if not min(counts):
        return None
    return fell_below(fmean(np.nanmean(shares[one.budget]) for one in stored), min(counts), now)


def pick_attempts(study: Study, model: ModelPlan, plan: RunPlan) -> list[Attempt]:
    """The stored attempts to make again: a random few, half of them at their sample's largest budget."""
    if not (model.kind.remote and plan.reuse):
        return []
    source = plan.reuse.source.run
    held = stored_budgets(study.ledger, source.id)
    draws = random.Random(f"{source.identity} {source.revision}")
    samples = draws.sample(sorted(held), min(len(held), MOST_REQUESTS))
    places = []
    for index, sample in enumerate(samples):
        # A first answer shows the server as well as a long chain does, and leaves room for more attempts.
        fewest = min(map(plan.method.most_requests, held[sample]))
        budgets = sorted(
            (one for one in held[sample] if plan.method.most_requests(one) == fewest), key=budget_order
        )
        places.append((sample, draws.choice(budgets) if index % 2 else budgets[-1]))
    # A small run gives more than one of each sample, unless its attempts are cuts of one trace or chain.
    if plan.method.asks_each_budget_alone:
        others = [
            (sample, one)
            for sample, first in places
            for one in sorted(held[sample] - {first}, key=budget_order)
        ]
        places += draws.sample(others, len(others))
    picked: list[Attempt] = []
    requests_left = MOST_REQUESTS
    for sample, budget in places:
        requests_left -= plan.method.most_requests(budget)
        if requests_left < 0 and picked:
            break
        picked += [one for one in read_attempts(study.ledger, source.id, *sample) if one.budget == budget]
    if study.limit.max_usd is None or not any(one.n_lacking for one in study.runs):
        return picked
    # A sweep that has work left keeps at least half of its limit for that.
    usd_left, n_affordable = study.limit.max_usd / 2 / len(study.runs), 0
    for attempt in picked:
        usd_left -= attempt.usd or model.meter.most_usd(attempt.prompt_tokens or 0, attempt.tokens or 0)
        n_affordable += usd_left >= 0
    return picked[: max(n_affordable, math.ceil(_LEAST_SHARE * sum(map(len, held.values()))))]


def repetition_of(
    study: Study, model: ModelPlan, plan: RunPlan, attempts: Sequence[Attempt]
) -> tuple[RunPlan, list[Job]]:
    """A plan and its jobs that make stored attempts again, with their run's own problems and wording."""
    assert plan.reuse is not None
    source, settings = plan.reuse.source, plan.reuse.source.run.settings
    if plan.reuse.below_tokens:
        settings = settings | {"output_cap": plan.reuse.below_tokens}
    sampling = Sampling.of(settings)
    jobs = [Job(source.problems[one.problem_id], one.sample, (one.budget,), sampling) for one in attempts]
    again = RunPlan(study.ledger, plan.sweep, source.run.replace(settings=settings), plan.reward)
    again.ask_for(plan.sweep, [job.problem for job in jobs])
    again.use(study.engine_of(model))
    return again, jobs


def _ask_again(study: Study, model: ModelPlan, plan: RunPlan, stored: Sequence[Attempt]) -> list[Attempt]:
    """New attempts in the order of `stored`. They are not kept, and what they cost is added to the run."""
    engine = study.loaded_engine_of(model)
    again, jobs = repetition_of(study, model, plan, stored)
    run = again.run
    expected = sum(most_tokens(again.ceiling(job).decoded_tokens, 1) for job in jobs)
    pace = Pace(f"Checking {run.name} against its server", expected, engine.usage, study.progress)
    asking = Asking(engine, model.meter, ((again, job) for job in jobs), pace)
    try:
        while asking.is_busy:
            asking.work()
    finally:
        spent = asking.close()
        study.spent.add(**vars(spent))
    attempts = with_cut_thinking_marked(run, asking.take_results().get(again, Results()).attempts)
    study.n_checked += len(attempts)
    add_spending(study.ledger, run.id, spent.decoded_tokens, round(spent.prefill_tokens), spent.seconds)
    if len(attempts) < len(stored):
        raise ThinkledgerError(f"--max-usd is too low to ask for {len(stored)} replies again. Raise it.")
    by_place = {(one.problem_id, one.sample, one.budget): one for one in attempts}
    return [by_place[one.problem_id, one.sample, one.budget] for one in stored]


def _observe(study: Study, plan: RunPlan, reuse: Reuse, attempts: Sequence[Attempt]) -> list[Observed]:
    """Score the attempts for the check. Stored ones are scored again, so an edited scorer is not a change."""
    submissions = [
        one.submission(reuse.source.problems[one.problem_id]) for one in attempts if not _has_own_score(one)
    ]
    scores = iter(study.scoring.score_now(study.scorers[plan], submissions))
    observed, cap = [], reuse.below_tokens
    for attempt in attempts:
        score, tokens = attempt.verdict.score if _has_own_score(attempt) else next(scores), attempt.tokens
        if cap and tokens and tokens >= cap:
            score, tokens = 0, cap  # The two had different caps, so both are seen as under the lower one.
        observed.append(Observed(score, tokens, attempt.model_version, attempt.host))
    if 2 * sum(one.score is None for one in observed) > len(observed):
        raise ThinkledgerError(
            "Most of the replies got no score: the scorer failed, or --max-usd is too low."
        )
    return observed


def _has_own_score(attempt: Attempt) -> bool:
    return attempt.verdict.status == "refused" or attempt.verdict.grader_version == EXTERNAL_GRADER
