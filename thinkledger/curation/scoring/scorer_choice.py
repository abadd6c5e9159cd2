"""Which scorer a run gets, and whether it can score the run's problems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from thinkledger.grading import scorers
from thinkledger.grading.scorers.judge import JudgeModel
from thinkledger.grading.scorers.scorer import Scorer
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.grading.scorers.user_function import UserFunction
from thinkledger.ledger.attempt_counts import count_verdicts
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.verdict_store import is_ours
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Problem, Run
from thinkledger.schema.scorer_table import DEFAULT_SCORER, scorer_kind
from thinkledger.schema.thinking import Markers
from thinkledger.schema.vocabulary import UNSCORED, GradingMode
from thinkledger.schema.wording import some_names
from thinkledger.schema.worker_threads import WorkerThreads

OpenJudge = Callable[[ScorerSettings], JudgeModel]


@dataclass(frozen=True, eq=False)
class ChosenScorer:
    settings: ScorerSettings
    grading: GradingMode
    markers: Markers | None
    verdicts: Scorer | None
    """The open scorer. None if the run's own scorer runs code or costs money, and was not asked for."""
    rewards: UserFunction | None

    @property
    def record(self) -> dict[str, Any]:
        """What is stored as `Run.scorer`."""
        return self.settings.scorer_record

    @property
    def reward_record(self) -> dict[str, object]:
        """What is added to `Run.environment`, to tell which function gave the run's rewards."""
        return {"reward": self.rewards.record} if self.rewards else {}


def open_scorer(
    settings: ScorerSettings,
    grading: GradingMode = "answer",
    markers: Markers | None = None,
    judge: JudgeModel | None = None,
) -> Scorer:
    kind = settings.scorer_kind
    scorer_class: Callable[..., Scorer] = resolve_name(f"{scorers.__name__}.{kind.implementation}")
    if kind.finds_answer:
        return scorer_class(settings, grading, markers)
    return scorer_class(settings, judge) if kind.paid else scorer_class(settings)


class OpenScorers:
    """Opens each scorer once. Runs with the same settings share it, so a shared response is scored once."""

    def __init__(self, ledger: Ledger, open_judge: OpenJudge | None) -> None:
        self.judge_warnings: list[Notice] = []
        self._ledger = ledger
        self._open_judge = open_judge
        self._scorers: dict[str, Scorer] = {}
        self._rewards: dict[str, UserFunction] = {}

    def close(self) -> None:
        for scorer in (*self._scorers.values(), *self._rewards.values()):
            scorer.close()

    def scorer_for(
        self, run: Run, settings: ScorerSettings, problems: Sequence[Problem], *, before_sweep: bool = True
    ) -> ChosenScorer:
        """The scorer in `settings`, or else the run's own. Refuses problems that it cannot score.

        A sweep must go on with the scorer that its run has, while `ingest` and `regrade` may replace it.
        """
        markers = tuple(run.settings.get("thinking_markers") or ()) or None
        rewards = self.open_rewards(settings) if settings.reward else None
        if before_sweep:
            self._check_same_scorer(run, settings)
        if settings.scorer is None and run.scorer:
            if scorer_kind(run.scorer).must_be_asked_for:
                return ChosenScorer(settings, run.grading, markers, None, rewards)
            settings = settings.as_recorded(run.scorer)
        golds = [gold for problem in problems for gold in (problem.gold, *problem.accepted)]
        settings = settings.knowing([*run.scorer.get("labels", ()), *golds])
        verdicts = self._open_verdicts(settings, run.grading, markers)
        _check_problems(run, verdicts, problems, before_sweep)
        return ChosenScorer(settings, run.grading, markers, verdicts, rewards)

    def _open_verdicts(
        self, settings: ScorerSettings, grading: GradingMode, markers: Markers | None
    ) -> Scorer:
        kind = settings.scorer_kind
        reading = (grading, markers) if kind.finds_answer else ()
        key = repr((settings.scorer, settings.scorer_record, settings.timeout_seconds, reading))
        if key not in self._scorers:
            judge = None
            if kind.paid and settings.judge_model and self._open_judge:
                judge = self._open_judge(settings)
                self.judge_warnings += judge.notices
            self._scorers[key] = open_scorer(settings, grading, markers, judge)
        return self._scorers[key]

    def open_rewards(self, settings: ScorerSettings) -> UserFunction:
        key = repr(settings.reward)
        if key not in self._rewards:
            self._rewards[key] = UserFunction(settings.with_scorer(settings.reward))
        return self._rewards[key]

    def _check_same_scorer(self, run: Run, settings: ScorerSettings) -> None:
        """Raise if the run has been scored, and the scorer is not its own."""
        name = run.scorer.get("name", DEFAULT_SCORER)
        if settings.scorer is None:
            if scorer_kind(name).must_be_asked_for:
                raise ThinkledgerError(
                    f"The run {run.name} is scored by {name}, which must be named each time."
                    " Pass it as --scorer."
                )
        elif not _is_scorer_of(run, settings) and any(
            is_ours(status, version) and status not in UNSCORED
            for status, version in count_verdicts(self._ledger, run.id)
        ):
            if name == settings.scorer_name:
                name += " with another rubric, model or options"
            own_flags = " and its flags" if settings.scorer_kind.settings else ""
            raise ThinkledgerError(
                f"The run {run.name} is scored by {name}. Go on with that, or first score its replies anew"
                f" with `thinkledger regrade --run {run.name} --scorer {settings.scorer_name}`{own_flags}."
            )


def _is_scorer_of(run: Run, settings: ScorerSettings) -> bool:
    """Whether `settings` name the run's own scorer. They do with more labels, or an edited function."""
    if settings.scorer_name != run.scorer.get("name", DEFAULT_SCORER):
        return False
    recorded = settings.as_recorded(run.scorer).scorer_record
    return settings.scorer_record | {"labels": None} == recorded | {"labels": None}


def _check_problems(run: Run, scorer: Scorer, problems: Sequence[Problem], before_sweep: bool) -> None:
    settings = scorer.settings
    if settings.scorer_kind.needs_gold and (lacking := [one for one in problems if one.gold is None]):
        faults = {one.id: "it has no gold answer. Choose a scorer that needs none." for one in lacking}
    else:
        complaints = zip(problems, _complaints(scorer, problems, before_sweep), strict=True)
        faults = {problem.id: complaint for problem, complaint in complaints if complaint}
    if faults:
        first, *others = faults
        message = (
            f"{run.benchmark}, problem {first}: --scorer {settings.scorer_name} cannot score it,"
            f" as {faults[first]}"
        )
        if others:
            message += (
                f" Nor can it score {len(others):,} more of the {len(problems):,}: {some_names(others, 10)}."
            )
        raise ThinkledgerError(message)


def _complaints(scorer: Scorer, problems: Sequence[Problem], before_sweep: bool) -> list[str | None]:
    """The scorer's complaint about each problem, or None. Slow checks, which run code, run in parallel."""
    complaint = scorer.complaint_before_sweep if before_sweep else scorer.complaint
    if not scorer.settings.scorer_kind.runs_reply:
        return list(map(complaint, problems))
    threads = WorkerThreads(scorer.settings.n_workers)
    try:
        return list(threads.map(complaint, problems))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
