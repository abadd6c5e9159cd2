"""The part of a ledger that a report is about, read once."""

import shlex
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from thinkledger.analysis.curves.curve_data import CurveAxis, read_curve
from thinkledger.analysis.deployment.candidates import gather_candidates
from thinkledger.analysis.deployment.choosing import Decision, decide, goal_of
from thinkledger.analysis.deployment.options import Candidate, Candidates
from thinkledger.analysis.deployment.recommend import recommendation_of
from thinkledger.analysis.deployment.recommendation import Recommendation
from thinkledger.analysis.deployment.routing import routed_recommendation
from thinkledger.evidence.eligibility import usable_for
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.points import group_series, load_points
from thinkledger.evidence.problem_columns import group_values
from thinkledger.evidence.query_samples import needs_verifier
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.run_loading import load_outcomes
from thinkledger.evidence.run_samples import samples_at
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.run_store import list_runs
from thinkledger.reports.figures.fitted_series import FittedSeries
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped, take_turns
from thinkledger.schema.limits import NO_LIMITS, Limits
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.vocabulary import FITTED_GRADES, Budget


@dataclass(frozen=True)
class Filters:
    benchmark: str | None = None
    model: str | None = None
    series: str | None = None
    run: str | None = None

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in asdict(self).items() if value is not None)


EVERYTHING = Filters()
_BY_STEPS = " by steps"


def flag_words(flags: dict[str, object]) -> list[str]:
    """The flags as command-line words. A tuple repeats its flag, and a flag that is None is left out."""
    words = []
    for name, given in flags.items():
        for value in given if isinstance(given, tuple) else (given,):
            if value is not None:
                text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
                words += [f"--{name.replace('_', '-')}", text]
    return words


class Scope:
    """The points, series and runs of one report. In every list, what was measured comes before what was
    published.
    """

    def __init__(
        self,
        ledger: Ledger,
        filters: Filters,
        limits: Limits = NO_LIMITS,
        seed: int = 0,
        *,
        by: str | None = None,
        form: str | None = None,
        with_text: bool = True,
    ) -> None:
        """`by` is a column that groups the problems. `form` is the one to draw, in place of each series'
        closest. Without `with_text`, no prompt, reply or answer may be shown.
        """
        self.ledger = ledger
        self.filters = filters
        self.seed = seed
        self.by = by
        self.form = form
        self.with_text = with_text
        self.book = RateBook(ledger)
        self._candidates: dict[str, Candidates] = {}
        self._advice: dict[str, Recommendation] = {}
        self._readings: dict[str, FittedSeries] = {}
        everything = load_points(ledger)
        matching = load_points(ledger, **asdict(filters)) if str(filters) else everything
        self.points = sorted(matching, key=lambda point: not point.measured)
        if not self.points and str(filters):
            raise ThinkledgerError(f"No point matches {filters} together. `thinkledger series` lists them.")
        names, in_scope = Names(ledger), {point.model for point in self.points}
        self.limits = replace(
            limits, without=tuple(names.match("model", one, in_scope) for one in limits.without)
        )
        measured = {point.model for point in everything if point.measured}
        self.models = tuple(
            sorted(
                {point.model for point in everything},
                key=lambda name: (name not in measured, self.family_order(name)),
            )
        )

    def family_order(self, model: str) -> tuple[str, float, str]:
        """Sort key that puts a family together, by size."""
        known = self.book.describe(model)
        return ((known.family or model).casefold(), known.parameters_billion or 0, model)

    def variant_order(self, series: Series) -> tuple[float, str, bool, str]:
        """Sort key that gives a model's method or style one colour in every figure. Its best run is first."""
        point = series.points[0]
        best = self.best_scores[point.run_id] if point.measured else 0
        return (-best, point.method or "", point.style != "sbs", point.style or "")

    def command(self, *words: str, **flags: object) -> str:
        """A `thinkledger` command line, as it would be typed in the folder that the report was made from."""
        flags["db"] = None if str(self.ledger.path) == "thinkledger.db" else self.ledger.path
        return shlex.join(["thinkledger", *words, *flag_words(flags)])

    @cached_property
    def raced_runs(self) -> dict[int | None, Collection[str]]:
        """The budgets that each raced run dropped, by run id."""
        return {run.id: run.race.get("dropped", ()) for run in list_runs(self.ledger) if run.race}

    def was_dropped(self, run_id: int | None, budget: Budget | None) -> bool:
        return str(budget) in self.raced_runs.get(run_id, ())

    def on_equal_terms(self, point: Point) -> Point:
        is_raced = point.run_id in self.raced_runs
        return self.candidates(point.benchmark).on_equal_terms(point) if is_raced else point

    @cached_property
    def best_scores(self) -> dict[int | None, float]:
        """Each run's best score, by run id. pass@k counts only for a run that has nothing else."""
        ranked = sorted(
            map(self.on_equal_terms, self.points), key=lambda one: (not needs_verifier(one), one.score)
        )
        return {point.run_id: point.score for point in ranked}

    @cached_property
    def scores(self) -> list[Point]:
        """The points that are scores, as opposed to changes and ratios, and whose grades may be shown."""
        return [
            self.on_equal_terms(point)
            for point in usable_for("display", self.points)
            if point.kind == "level"
            # A dropped budget's pass@k is left out.
            # Scores are put on equal terms through their options, and pass@k has none.
            if not (
                needs_verifier(point) and self.was_dropped(point.run_id, point.budget or point.budget_label)
            )
        ]

    @cached_property
    def series(self) -> list[Series]:
        """The series of the scores that are of grades A1 to B and state a budget."""
        return group_series(
            point for point in self.scores if point.grade in FITTED_GRADES and point.budget_text
        )

    @cached_property
    def runs(self) -> list[RunAttempts]:
        """The runs, with sweeps before runs of one or two budgets. Benchmarks take turns, each with its best
        first.
        """
        best = self.best_scores
        runs = [load_outcomes(self.ledger, run.id) for run in list_runs(self.ledger) if run.id in best]
        runs.sort(key=lambda one: (len(one.budgets) < 3, -best[one.run.id]))
        ordered = take_turns(grouped(runs, lambda one: one.run.benchmark).values())
        return sorted(ordered, key=lambda one: len(one.budgets) < 3)

    @cached_property
    def whole_runs(self) -> list[RunAttempts]:
        """The runs without those that left a race early. A chart of their few problems alone
        would mislead.
        """
        return [one for one in self.runs if not self.was_dropped(one.run.id, one.full_budget)]

    @cached_property
    def sampled_runs(self) -> list[RunAttempts]:
        """The whole runs that are scored right or wrong and have several samples of every problem."""
        return [
            run
            for run in self.whole_runs
            if run.is_right_or_wrong and samples_at(run, run.full_budget).largest_k > 1
        ]

    @cached_property
    def sound_series(self) -> list[Series]:
        """The series without the points that no summary uses: disputed ones, and those with an unenforced
        budget.
        """
        return group_series(usable_for("advice", (point for one in self.series for point in one.points)))

    @cached_property
    def benchmarks(self) -> dict[str, list[Point]]:
        """The points of each benchmark, with measured benchmarks first and then the most current ones.

        A point has no date, but those of current models tend to state both tokens and dollars. So benchmarks
        are ordered by their number of such points, then of points with dollars, and then of sources.
        """

        def place(points: list[Point]) -> tuple[int, ...]:
            costed = [one for one in points if one.mean_usd]
            in_full = sum(bool(one.mean_tokens) for one in costed)
            return not points[0].measured, -in_full, -len(costed), -len({one.source_id for one in points})

        groups = grouped(self.points, lambda point: point.benchmark).items()
        return dict(sorted(groups, key=lambda group: place(group[1])))

    def candidates(self, benchmark: str) -> Candidates:
        if benchmark not in self._candidates:
            found = gather_candidates(
                self.ledger,
                self.benchmarks[benchmark],
                deadline_seconds=self.limits.max_seconds,
                seed=self.seed,
                book=self.book,
            )
            if not self.with_text:
                found = replace(found, members=[_without_prompt(one) for one in found.members])
            self._candidates[benchmark] = found
        return self._candidates[benchmark]

    def limits_on(self, benchmark: str) -> Limits:
        """The limits for one benchmark, without any baseline setting or excluded model that it
        does not have.
        """
        models = {point.model for point in self.benchmarks[benchmark]}
        return replace(
            self.limits,
            against=self.limits.against if benchmark in self._with_baseline else None,
            without=tuple(model for model in self.limits.without if model in models),
        )

    @cached_property
    def _with_baseline(self) -> list[str]:
        if self.limits.against is None:
            return []
        return self._benchmarks_that_take(
            lambda benchmark: goal_of(self.candidates(benchmark), self.limits).against is not None
        )

    @cached_property
    def _with_groups(self) -> list[str]:
        if (column := self.by) is None:
            return []
        runs = grouped(self.runs, lambda one: one.run.benchmark)
        return self._benchmarks_that_take(
            lambda benchmark: bool(group_values([one.problems for one in runs.get(benchmark, ())], column))
        )

    def _benchmarks_that_take(self, takes: Callable[[str], bool]) -> list[str]:
        """The benchmarks for which `takes` is true. A flag need suit only one; if it suits none, the first
        error is raised.
        """
        taking, refusals = [], []
        for benchmark in self.benchmarks:
            try:
                if takes(benchmark):
                    taking.append(benchmark)
            except ThinkledgerError as refusal:
                refusals.append(refusal)
        if refusals and not taking:
            raise refusals[0]
        return taking

    def advice(self, benchmark: str) -> Recommendation:
        """What `recommend` says under the report's own flags."""
        if benchmark not in self._advice:
            candidates, limits = self.candidates(benchmark), self.limits_on(benchmark)
            if self.by and benchmark in self._with_groups:
                self._advice[benchmark] = routed_recommendation(candidates, limits, self.by, self.seed)
            else:
                self._advice[benchmark] = recommendation_of(candidates, limits, self.seed)
        return self._advice[benchmark]

    def decision(self, benchmark: str) -> Decision:
        """The decision on a benchmark. With groups, it is the one setting for all, and must be promised in
        each.
        """
        candidates = self.candidates(benchmark)
        decision = decide(candidates, self.limits_on(benchmark))
        if benchmark not in self._with_groups or (advice := self.advice(benchmark)).choice is None:
            return decision
        holds = advice.routing is not None and advice.routing.single_holds
        ruling = decision.ruling and replace(decision.ruling, verdict="holds" if holds else "undecided")
        return replace(decision, choice=candidates.options.index(advice.choice), ruling=ruling)

    @cached_property
    def step_series(self) -> list[Series]:
        """A second series for each agent's run, which `read` caps on steps."""
        agents = (one for one in self.series if one.measured and one.points[0].mean_steps)
        return [
            Series(one.id + _BY_STEPS, one.points)
            for one in agents
            if self.read(one).data.basis == "replayed" and self.read(one).data.unit != "steps"
        ]

    def read(self, series: Series) -> FittedSeries:
        if series.id not in self._readings:
            axis: CurveAxis | None = "steps" if series.id.endswith(_BY_STEPS) else None
            data = read_curve(self.ledger, series, axis=axis, seed=self.seed)
            if data.basis != "replayed":
                data = replace(data, points=tuple(map(self.on_equal_terms, data.points)))
            self._readings[series.id] = FittedSeries(self.ledger, self.book, data, self.seed, axis, self.form)
        return self._readings[series.id]


def _without_prompt(candidate: Candidate) -> Candidate:
    """The candidate, described by its run's name if the words that tell it from the others quote
    its prompt.
    """
    option = candidate.option
    if not any('"' in phrase for phrase in option.differences):
        return candidate
    return replace(candidate, option=replace(option, differences=(f"run {option.source}",)))
