"""Options from runs. Each run stands alone; runs share their errors only on problems that are the same."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thinkledger.analysis.deployment.adaptive_options import settled_options
from thinkledger.analysis.deployment.options import (
    Candidate,
    Candidates,
    Measurement,
    Option,
    ProblemSet,
    option_of,
)
from thinkledger.analysis.deployment.setting_names import run_differences
from thinkledger.evidence.budget_effect import alike_budgets
from thinkledger.evidence.cost_warnings import blank_tokens, latency_extrapolation
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.pairing import group_runs
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_samples import NO_VOTES, Samples, sampled_point
from thinkledger.evidence.run_settings import Setting, run_settings
from thinkledger.fitting.groups import group_numbers
from thinkledger.schema.arrays import Floats
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import COSTS
from thinkledger.schema.notices import Notice
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import Budget


def measured_candidates(
    runs: Sequence[RunAttempts], book: RateBook, deadline_seconds: float | None = None, seed: int = 0
) -> Candidates:
    """The options of runs on one benchmark, not yet `ranked`."""
    problems, places, notices = group_runs(runs)
    sets = [
        ProblemSet(number, own, group_numbers([one.group for one in own]))
        for number, own in enumerate(problems)
    ]
    differences = run_differences([attempts.run for attempts in runs])
    members: list[Candidate] = []
    unscored: list[str] = []
    for attempts, (number, columns) in zip(runs, places, strict=True):
        run, settings = attempts.run, list(run_settings(attempts))
        if not attempts.has_votes and any(
            one.samples.outcomes and one.samples.largest_k > 1 for one in settings
        ):
            notices.append(replace(NO_VOTES, message=f"Run {run.name!r}: {NO_VOTES.message}"))
        notices += blank_tokens(attempts)
        rates, measure = book.of(run.model, run.id), scorer_kind(run.scorer).measure
        first = len(members)
        by_budget, lacks_any = grouped(settings, lambda setting: setting.samples.budget), False
        for alike in by_budget.values():
            samples, missing = alike[0].samples, np.zeros(len(problems[number]))
            if samples.outcomes:
                missing[columns] = attempts.missing_shares(samples.outcomes)
            lacks_any |= bool(missing.any())
            warnings = tuple(_warnings(attempts, samples, rates))
            for option, own_shares, draws in _options(attempts, alike, rates, deadline_seconds, seed):
                shares = np.full(len(missing), np.nan)
                shares[columns] = own_shares
                measurement = Measurement(attempts, samples, sets[number], shares, missing, columns, draws)
                named = replace(
                    option,
                    differences=differences[run.id],
                    measure=measure,
                    n_groups=_n_groups(attempts, samples),
                )
                members.append(Candidate(named, rates, warnings, measurement))
        for budgets in alike_budgets(attempts) if "control" in run.settings else ():
            members[first:] = _at_one_cost(members[first:], budgets)
        unscored += [f"{run.name}@{budget}" for budget in attempts.budgets if budget not in by_budget]
        # A sweep that stopped with no gap in what it has stored had not begun some budget.
        if attempts.is_unfinished and not lacks_any:
            unscored.append(run.name)
    return Candidates(runs[0].run.benchmark, "measured", members, notices, unscored)


def _n_groups(attempts: RunAttempts, samples: Samples) -> int | None:
    return None if attempts.groups is None else len(np.unique(attempts.groups[samples.attempted]))


def _at_one_cost(members: Sequence[Candidate], budgets: Sequence[Budget]) -> list[Candidate]:
    """The members, with those at `budgets` given their mean costs.

    The service treats these efforts alike, so they differ in cost only by chance, which must not pass for a
    saving.
    """
    pooled = list(members)
    places = [place for place, one in enumerate(members) if one.option.budget in budgets]
    for same in grouped(
        places, lambda place: (members[place].option.k, members[place].option.selection)
    ).values():
        costs: dict[str, Any] = {}
        for name in (cost.field for cost in COSTS.values() if not cost.is_deadline):
            values = [getattr(members[place].option, name) for place in same]
            costs[name] = None if None in values else float(np.mean(values))
        for place in same:
            pooled[place] = replace(members[place], option=replace(members[place].option, **costs))
    return pooled


def _options(
    attempts: RunAttempts, settings: Sequence[Setting], rates: Rates, deadline: float | None, seed: int
) -> Iterator[tuple[Option, Floats, Floats | None]]:
    """The options at one budget, each with its (problems,) scores from 0 to 1, and any `draws`."""
    samples = settings[0].samples
    for setting in settings:
        point = sampled_point(attempts, samples, setting.selection, setting.k, setting.shares, seed)
        option = option_of(point, rates, deadline, samples.outcomes)
        ranks = setting.selection in ("rerank", "weighted-vote")
        yield replace(option, ranked_by=samples.ranked_by if ranks else None), setting.shares, None
    if samples.budget == attempts.full_budget:
        yield from settled_options(attempts, samples, rates, deadline, seed)


def _warnings(attempts: RunAttempts, samples: Samples, rates: Rates) -> Iterator[Notice]:
    if (outcomes := samples.outcomes) is None:
        return
    if samples.budget in attempts.derived_caps:
        yield Notice(
            "derived-budget",
            f"The cap of {samples.budget:,} tokens was replayed on finished attempts: a longer one counts as"
            " unanswered. Asking for an answer at the cap may score more.",
        )
    if (outcomes.over_budget & outcomes.present).any():
        message = "The engine ignored this budget on some attempts. The costs are those of what it did use."
        yield Notice("budget-not-enforced", message)
    if isinstance(samples.budget, int) and np.isnan(outcomes.tokens[outcomes.present]).all():
        yield Notice(
            "assumption", "The attempts have no token count, so they are costed at their full budget."
        )
    profile = rates.latency if outcomes.mean(outcomes.seconds) is None else None
    if profile and (
        (outcomes.tokens_or_cap[outcomes.present] > profile.max_output_tokens).any()
        or (outcomes.prompt_tokens[outcomes.present] > profile.max_prompt_tokens).any()
    ):
        yield latency_extrapolation(profile)
