"""`--race`: measure a plan's options in turns on the same problems, until one can be chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from thinkledger.analysis.deployment.measured_options import measured_candidates
from thinkledger.analysis.deployment.ranking import ranked, with_setting_names
from thinkledger.analysis.deployment.recommend import recommendation_of
from thinkledger.analysis.deployment.recommendation import Recommendation
from thinkledger.analysis.deployment.setting_names import NamedSetting, find_setting
from thinkledger.evidence.cost_words import cost_remedy
from thinkledger.evidence.outcomes import Outcomes
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.rates import Rates
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.fitting.groups import group_numbers
from thinkledger.fitting.intervals import mean_score
from thinkledger.fitting.selection.racing import (
    LONG_STRIDE,
    SHORT_STRIDE,
    Budgeting,
    Ending,
    Field,
    Load,
    Standing,
    Stride,
    final_standing,
    means_of,
    next_round,
    standing_of,
)
from thinkledger.fitting.selection.rule import Goal
from thinkledger.ledger.attempt_counts import count_attempts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import list_runs, update_run
from thinkledger.runs.sweep.loop import Part, Step, first_app_step, measure, usable_usd
from thinkledger.runs.sweep.planning import plan_study
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.runs.sweep.study import ModelPlan, Study
from thinkledger.runs.sweep.summary import summarise
from thinkledger.runs.sweep.sweep_results import RacedOption, RaceResult, SweepResult
from thinkledger.schema.arrays import Floats, Ints
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import COSTS, LIMIT_NAMES, ON_TIME_PERCENT, Axis, Limits
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.run_records import Problem
from thinkledger.schema.settings import flag_of
from thinkledger.schema.spellings import content_hash
from thinkledger.schema.vocabulary import Budget
from thinkledger.schema.wording import some_names


def race_sweeps(
    ledger: Ledger,
    sweeps: Sequence[Sweep],
    limits: Limits,
    *,
    max_usd: float | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> SweepResult:
    with plan_study(ledger, sweeps, max_usd=max_usd, fresh=fresh, progress=progress) as study:
        if study.unopened:
            raise ThinkledgerError(
                f"--race needs every model, and {study.unopened[0].model} cannot be opened."
            )
        race = Race(study, limits)
        measure(study, race.steps())
        ending, standing = final_standing(race.field(), race.goal)
        race.record(standing, ending)
        stored = {plan.run.id for plan in study.runs}
        for run in list_runs(ledger, state="interrupted"):
            if run.id in stored:
                update_run(ledger, run.id, state="finished", planned_attempts=count_attempts(ledger, run.id))
        study.limit_reached = ending == "max-usd"
        result, described = summarise(study), _described(race, ending, standing)
    return replace(
        result,
        warnings=[notice for notice in result.warnings if notice.code != "different-problems"],
        race=described,
    )


@dataclass(frozen=True, eq=False)
class Racer:
    """One option in a race: one budget of one run."""

    model: ModelPlan
    plan: RunPlan
    budget: Budget

    @property
    def label(self) -> str:
        return f"{self.plan.run.name} at {self.budget}"


class Measures(NamedTuple):
    """Each array is (options, problems), and holds means over the samples."""

    scores: Floats
    tokens: Floats
    usd: Floats
    limited: dict[Axis, Floats]
    """Each cost that has a limit, in the limit's unit. For a deadline, it is the share that was late."""


class Race:
    """The options, and their scores and costs as the ledger holds them."""

    def __init__(self, study: Study, limits: Limits) -> None:
        self.racers = [
            Racer(model, plan, budget)
            for model in study.models
            for plan in model.runs
            for budget in plan.budgets
        ]
        self.problems = _shared_problems(study)
        self._study = study
        self._limits = limits
        self.groups = group_numbers([problem.group for problem in self.problems])
        settings = [NamedSetting(one.plan.run.model, one.plan.run.name, one.budget) for one in self.racers]
        against = None if limits.against is None else find_setting(limits.against, settings)
        self.goal = Goal(limits.min_score, limits.allowed_loss, against, limits.confidence)
        self._asked = np.zeros(len(self.racers), int)
        """(options,): how many problems each option has been asked in completed steps."""

    def steps(self) -> Iterator[Step]:
        for model in self._study.models:
            yield from first_app_step(model, self.problems)
        for number in count(1):
            field = self.field()
            standing = standing_of(field, self.goal)
            if (chosen := next_round(field, self.goal, self._budgeting(), self._stride(standing))) is None:
                return
            self.record(standing)
            yield from self._round(number, chosen.options, chosen.n_problems)

    def advice(self) -> Recommendation | None:
        """What `recommend` says of the race's options alone. None while they have no scores."""
        ledger, raced = self._study.ledger, {(one.plan.run.name, one.budget) for one in self.racers}
        if not (run_ids := sorted({one.plan.run.id for one in self.racers} - {0})):
            return None
        runs = [load_outcomes(ledger, run_id) for run_id in run_ids]
        found = measured_candidates(runs, RateBook(ledger), self._limits.max_seconds)
        members = {(one.option.source, one.option.budget): one for one in found.members if one.is_setting}
        if not raced <= members.keys():
            # A setting without a score cannot be promised against, and could be the best.
            found = replace(
                found,
                unscored=[f"{name}@{budget}" for name, budget in sorted(raced - members.keys(), key=str)],
            )
            baseline = None if self.goal.against is None else self.racers[self.goal.against]
            if baseline and (baseline.plan.run.name, baseline.budget) not in members:
                return None
        own = with_setting_names([one for key, one in members.items() if key in raced])
        return recommendation_of(ranked(replace(found, members=own)), self._limits) if own else None

    def _round(self, number: int, options: Ints, n_problems: int) -> Iterator[Step]:
        racers = [self.racers[option] for option in options]
        label = (
            f"Round {number}, to {n_problems:,} problems; {len(racers)} of {len(self.racers)} in:"
            f" {some_names([self.short_label(racer) for racer in racers])}"
        )
        by_model = grouped(options, lambda option: self.racers[option].model)
        # A model that is still loaded goes first.
        for model in sorted(by_model, key=lambda model: not model.is_loaded):
            by_plan = grouped((self.racers[option] for option in by_model[model]), lambda racer: racer.plan)
            budgets = {plan: [racer.budget for racer in own] for plan, own in by_plan.items()}
            parts = [
                Part(plan, problem, own)
                for problem in self.problems[:n_problems]
                for plan, own in budgets.items()
            ]
            yield Step(model, parts, label)
            self._asked[by_model[model]] = np.maximum(self._asked[by_model[model]], n_problems)

    def reached(self) -> Ints:
        """(options,): how many problems each has done, in the race's order. A run given up has fewer."""
        held = []
        for racer in self.racers:
            lacking = (racer.plan.lacks(problem, [racer.budget]) for problem in self.problems)
            held.append(next((index for index, lacks in enumerate(lacking) if lacks), len(self.problems)))
        return np.maximum(held, self._asked)

    def field(self) -> Field:
        measures, loads = self.measures(), []
        for axis, limit in self._limits.costs.items():
            self._require(measures, axis)
            if COSTS[axis].is_deadline:
                loads.append(Load(measures.limited[axis], 1 - ON_TIME_PERCENT / 100, 1))
            else:
                loads.append(Load(measures.limited[axis], limit, 2 * limit))
        costs = measures.usd if is_priced(measures) else measures.tokens
        return Field(self.reached(), measures.scores, costs, loads, self.groups)

    def _budgeting(self) -> Budgeting | None:
        study = self._study
        if study.limit.max_usd is None:
            return None
        # A judge takes its share of what is left.
        share = 1 - study.scoring.usd / study.limit.spent_usd if study.limit.spent_usd else 1
        return self.bill(self.measures().usd, usable_usd(study) * share)

    def bill(self, costs: Floats, left: float = 0) -> Budgeting:
        """What each option costs to measure on one problem, in the units of `costs`, and what is `left`."""
        keys = [
            racer.plan.run.identity
            if racer.plan.sweep.share and racer.model.kind.takes_tokens
            else str(index)
            for index, racer in enumerate(self.racers)
        ]
        per_problem = means_of(costs) * [racer.plan.samples for racer in self.racers]
        return Budgeting(per_problem, np.unique(keys, return_inverse=True)[1], left)

    def _stride(self, standing: Standing) -> Stride:
        models = {racer.model for option, racer in enumerate(self.racers) if option not in standing.out}
        return LONG_STRIDE if sum(not model.kind.remote for model in models) > 1 else SHORT_STRIDE

    def record(self, standing: Standing, ending: str | None = None) -> None:
        """Store which budgets the race dropped, so that other commands know they are short on purpose."""
        n_problems, reached = len(self.problems), self.reached().tolist()
        for run_id, entries in grouped(enumerate(self.racers), lambda entry: entry[1].plan.run.id).items():
            short = [(option, racer) for option, racer in entries if reached[option] < n_problems]
            dropped = {
                str(racer.budget): {
                    "after_problems": reached[option],
                    "reason": drop.reason,
                    "by": self.racers[drop.by].label if drop.by is not None else None,
                }
                for option, racer in short
                if (drop := standing.out.get(option))
            }
            if run_id:
                race = {"dropped": dropped, "ended": ending, "problems": n_problems}
                update_run(self._study.ledger, run_id, race=race if short else {})

    def measures(self) -> Measures:
        limits = self._limits.costs
        found = np.full((3 + len(limits), len(self.racers), len(self.problems)), np.nan)
        book, reached = RateBook(self._study.ledger), self.reached()
        for option, racer in enumerate(self.racers):
            if racer.plan.run.id:
                attempts = load_outcomes(self._study.ledger, racer.plan.run.id)
                rows = {problem.id: row for row, problem in enumerate(attempts.problems)}
                places = [rows[problem.id] for problem in self.problems[: reached[option]]]
                at = attempts.at(racer.budget)
                rates = replace(book.of(attempts.run.model, racer.plan.run.id), price=racer.model.rates.price)
                limited = [_against_limit(rates, at, axis, limit) for axis, limit in limits.items()]
                values = (at.score, at.tokens, rates.attempt_costs(at, "usd") / 1000, *limited)
                found[:, option, : reached[option]] = [at.per_problem(one)[places] for one in values]
            if racer.plan.is_mostly_refused:
                found[0, option, : reached[option]] = np.nan_to_num(found[0, option, : reached[option]])
        scores, tokens, usd, *limited = found
        return Measures(scores, tokens, usd, dict(zip(limits, limited, strict=True)))

    def short_label(self, racer: Racer) -> str:
        """A racer's label, without the parts of its run's name that all racers have in common."""
        common = set.intersection(*(set(one.plan.run.name.split("/")) for one in self.racers))
        own = [part for part in racer.plan.run.name.split("/") if part not in common]
        return " ".join(own or racer.plan.run.name.split("/")[:1]) + f" at {racer.budget}"

    def _require(self, measures: Measures, axis: Axis) -> None:
        cost, flag = COSTS[axis], flag_of(Limits.declared()[LIMIT_NAMES[axis]])
        for racer, tokens, own in zip(self.racers, measures.tokens, measures.limited[axis], strict=True):
            if np.isnan(own).all() and np.nansum(tokens):
                lacking = f"The replies of {racer.model.name} have no {cost.needs}."
                remedy = lacking if cost.is_counted else cost_remedy(racer.model.rates, axis)
                raise ThinkledgerError(f"{flag} cannot be checked. {remedy}")


def is_priced(measures: Measures) -> bool:
    return bool((np.isnan(measures.usd) <= np.isnan(measures.tokens)).all() and np.nansum(measures.usd))


def _against_limit(rates: Rates, at: Outcomes, axis: Axis, limit: float) -> Floats:
    costs = rates.attempt_costs(at, axis)
    return np.where(np.isnan(costs), np.nan, costs > limit) if COSTS[axis].is_deadline else costs


def _shared_problems(study: Study) -> list[Problem]:
    """The problems, which all runs must share, in an order that depends on the seed and not on the file."""
    first, *others = study.runs
    for plan in others:
        if (
            plan.problems != first.problems
            or plan.sweep.scoring.scorer_record != first.sweep.scoring.scorer_record
        ):
            raise ThinkledgerError(
                f"--race compares options on the same problems with the same scorer, and those of"
                f" {plan.run.model} on {plan.run.benchmark} differ from the first sweep's. Race one"
                " data set at a time, with --dataset."
            )
    return sorted(first.problems.values(), key=lambda problem: content_hash([first.sweep.seed, problem.id]))


def _described(race: Race, ending: Ending, standing: Standing) -> RaceResult:
    measures, field, advice = race.measures(), race.field(), race.advice()
    options = [_option(race, field, standing, measures, index) for index in range(len(race.racers))]
    chosen = advice.choice if advice else None
    choice = None
    for index, option in enumerate(options):
        if chosen and (option.run, option.budget) == (chosen.source, chosen.budget):
            choice = options[index] = replace(option, dropped=None, by=None)
    everyone, n_problems = np.arange(len(options)), len(race.problems)

    def to_the_end(costs: Floats, starts: Ints) -> float:
        return float(race.bill(costs).cumulative_usd(everyone, starts, n_problems)[-1])

    reached, costs = field.reached, field.costs
    whole = to_the_end(costs, 0 * reached)
    return RaceResult(
        ended=ending,
        choice=choice,
        headline=advice.headline if advice else "There are too few scores to choose by.",
        promise=advice.promise if advice else None,
        options=sorted(
            options, key=lambda option: (bool(option.dropped), -option.n_problems, -(option.score or 0))
        ),
        n_problems=n_problems,
        spent_percent=100 * (1 - to_the_end(costs, reached) / whole) if whole else None,
        saved_tokens=round(to_the_end(measures.tokens, reached)),
        saved_usd=to_the_end(measures.usd, reached) if is_priced(measures) else None,
    )


def _option(race: Race, field: Field, standing: Standing, measures: Measures, index: int) -> RacedOption:
    racer, drop = race.racers[index], standing.out.get(index)
    scores = measures.scores[index]
    score = None if np.isnan(scores).all() else mean_score(scores, groups=race.groups)
    return RacedOption(
        label=race.short_label(racer),
        run=racer.plan.run.name,
        model=racer.model.name,
        budget=racer.budget,
        n_problems=int(field.reached[index]),
        score=score.value if score else None,
        low=score.low if score else 0,
        high=score.high if score else 100,
        mean_tokens=_mean(measures.tokens[index]),
        usd_per_1k=_mean(1000 * measures.usd[index]),
        dropped=drop.reason if drop else None,
        by=race.short_label(race.racers[drop.by]) if drop and drop.by is not None else None,
    )


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))
