"""A sweep from end to end: decide what is next, ask, store and score.

To follow one attempt, read on from `measure`. Here its problem becomes part of a step. `asking.py` makes a
job of that, and sends the requests of the run's method, which makes an attempt of the reply. The default
method is `runs/methods/chat_method.py` at a chat service, and `runs/methods/cutting.py` on a token engine.
`ledger/run_writer.py` stores the attempt as pending, and `curation/scoring/score_pending.py` scores it.
"""

import logging
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import NamedTuple

from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import add_spending
from thinkledger.ledger.run_writer import write_run
from thinkledger.runs.app.app_settings import ATTEMPTS_AT_ONCE
from thinkledger.runs.sweep.asking import Asking, Results, jobs_of
from thinkledger.runs.sweep.pace import Pace, most_tokens
from thinkledger.runs.sweep.planning import plan_study
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.run_states import close_runs, ensure_run_stored, resume_run
from thinkledger.runs.sweep.server_check import check_server, pick_attempts
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.runs.sweep.study import ModelPlan, Study
from thinkledger.runs.sweep.summary import summarise
from thinkledger.runs.sweep.sweep_results import SweepResult
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.progress import Progress, silent
from thinkledger.schema.run_records import HIDES_THINKING, Problem, with_cut_thinking_marked
from thinkledger.schema.vocabulary import Budget, RunState
from thinkledger.schema.wording import counted

_MOST_UNJUDGED = 8
_FASTEST_GROWTH = 4


class Part(NamedTuple):
    """One problem of a run, at some of its budgets."""

    plan: RunPlan
    problem: Problem
    budgets: Sequence[Budget]


class Step(NamedTuple):
    """What one model is asked before anything more is decided. Attempts that are stored are skipped."""

    model: ModelPlan
    parts: Sequence[Part]
    label: str
    """What the progress bar says."""


def run_sweeps(
    ledger: Ledger,
    sweeps: Sequence[Sweep],
    *,
    max_usd: float | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> SweepResult:
    """Generate what the ledger lacks of `sweeps`. `max_usd` bounds this call, all its models together."""
    with plan_study(ledger, sweeps, max_usd=max_usd, fresh=fresh, progress=progress) as study:
        measure(study, every_problem(study))
        return summarise(study)


def measure(study: Study, steps: Iterable[Step]) -> None:
    """A sweep's main loop: ask, store and score each of `steps` before drawing the next."""
    unfinished: RunState = "interrupted"
    _say_that_tools_run(study)
    try:
        for model in study.models:
            for plan in model.runs:
                check_server(study, model, plan)
                resume_run(study, plan)
        study.scoring.score_pending(most_waiting=0, progress=study.progress)
        for step in steps:
            if study.scoring.out_of_money or not _take_step(study, step):
                study.limit_reached = True
                break
        study.limit_reached |= study.scoring.out_of_money
    except ThinkledgerError as error:
        unfinished = "failed"
        if not (n_stored := sum(plan.n_added for plan in study.runs)):
            raise
        study.scoring.score_pending(most_waiting=0)
        raise ThinkledgerError(
            f"{error}\n{n_stored:,} new attempts are stored, and the same command goes on from them."
        ) from error
    except KeyboardInterrupt:
        study.scoring.score_pending()
        raise
    finally:
        close_runs(study, unfinished)


def _take_step(study: Study, step: Step) -> bool:
    """Ask, store and score what the ledger lacks of a step. False if the spending limit stopped it."""
    if not any(plan.lacks(problem, budgets) for plan, problem, budgets in step.parts):
        return True
    model, scoring = step.model, study.scoring
    engine = study.loaded_engine_of(model)
    expected = sum(
        most_tokens(plan.ceiling(job).decoded_tokens, len(job.budgets))
        for plan, problem, budgets in step.parts
        for job in jobs_of(plan, problem, budgets)
    )
    pace = Pace(step.label, expected, engine.usage, study.progress)
    jobs = (
        (plan, job)
        for plan, problem, budgets in step.parts
        if plan.admits(problem)
        for job in jobs_of(plan, problem, budgets)
    )
    asking = Asking(engine, model.meter, jobs, pace)
    was_stopped = False
    try:
        while asking.is_busy:
            most_waiting = _most_waiting(study, step)
            asking.work(one_by_one=most_waiting is not None)
            _store(study, model, asking.take_results())
            # It finds the new attempts in the ledger, where they are safe whatever the scorer does.
            scoring.score_pending(most_waiting)
            if scoring.out_of_money:
                was_stopped = True
                asking.stop()
    finally:
        study.spent.add(**vars(asking.close()))
        _store(study, model, asking.take_results())
    scoring.score_pending(most_waiting=0)
    return not (asking.is_out_of_money or was_stopped or scoring.out_of_money)


def _store(study: Study, model: ModelPlan, results: Mapping[RunPlan, Results]) -> None:
    """Store results in one transaction. A run enters the ledger with its first result, and not before."""
    results = {plan: own for plan, own in results.items() if plan.is_begun or own.traces or own.attempts}
    if not results:
        return
    ledger, written = study.ledger, {}
    with _ctrl_c_deferred():
        with ledger.transaction(patient=True):
            for plan, own in results.items():
                run, spent = ensure_run_stored(study, model, plan, own.attempts), own.spent
                traces = own.traces if plan.sweep.share else ()
                attempts = with_cut_thinking_marked(run, own.attempts)
                written[plan] = write_run(ledger, run, traces=traces, attempts=attempts)
                add_spending(ledger, run.id, spent.decoded_tokens, round(spent.prefill_tokens), spent.seconds)
        for plan, own in results.items():
            run, scorer = written[plan].run, study.scorers[plan]
            # Earlier replies that were cut off have been scored as answers, and now turn out to be thinking.
            is_news = HIDES_THINKING in run.environment and HIDES_THINKING not in plan.run.environment
            was_misread = is_news and bool(plan.source_id)
            plan.note_stored(run, own.traces, own.attempts, written[plan].n_attempts)
            study.scoring.add_run(run.id, scorer, afresh=was_misread, largest_budget=plan.budgets[-1])
    for plan, own in results.items():
        plan.check_can_be_scored(one.problem_id for one in own.attempts if one.verdict.status == "pending")


def _most_waiting(study: Study, step: Step) -> int | None:
    """How many attempts may wait unscored while generation goes on, or None for any number.

    Under a spending limit, generation waits for a judge, or it would spend the money that the verdicts need.
    """
    limit = study.limit
    if limit.max_usd is None or not any(plan.sweep.scoring.judge_model for plan in step.model.runs):
        return None
    return 0 if limit.spent_usd + limit.reserved_usd > limit.max_usd / 2 else _MOST_UNJUDGED


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Delay the first Ctrl-C until the block ends, so that no paid reply is lost. A second acts at once."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
    try:
        yield
    finally:
        was_pressed = signal.signal(signal.SIGINT, signal.default_int_handler) is signal.default_int_handler
    if was_pressed:
        raise KeyboardInterrupt


def _say_that_tools_run(study: Study) -> None:
    runs = [(model, plan) for model in study.models if model.app.is_given for plan in model.runs]
    n_checked = sum(len(pick_attempts(study, model, plan)) for model, plan in runs)
    if n_times := n_checked + sum(plan.n_lacking for _, plan in runs):
        message = f"The app runs up to {counted(n_times, 'time')}, and its tools really run each time."
        if n_checked:
            n_afresh = n_checked + sum(plan.n_wanted for _, plan in runs)
            message += (
                f" {n_checked} of these check stored attempts. If they differ, it runs {n_afresh:,} times."
            )
        logging.getLogger("thinkledger").warning(message)


def every_problem(study: Study) -> Iterator[Step]:
    """The steps of a plain sweep: one for each model. A race, in `race.py`, is the other way to decide.

    Under a spending limit, served models take turns on the same problems.
    """
    served = [model for model in study.models if model.kind.remote]
    if study.limit.max_usd is None or len(served) < 2:
        served = []
    yield from _in_turns(study, served)
    for model in study.models:
        if model not in served:
            yield Step(model, _parts(model, slice(None)), _label(study, model))


def _in_turns(study: Study, models: Sequence[ModelPlan]) -> Iterator[Step]:
    """Steps in which the models take turns on the same batches of problems.

    The batches shrink as the money runs out, so that the models can still be compared if the study stops.
    """
    for model in models:
        yield from first_app_step(model, list(model.runs[0].problems.values()))
    n_problems = max((len(plan.problems) for model in models for plan in model.runs), default=0)
    usd_per_problem: dict[ModelPlan, float] = {}
    done, turn = 0, 1
    while done < n_problems:
        for model in models:
            parts, usd_before = _parts(model, slice(done, done + turn)), study.limit.spent_usd
            n_new = len({problem.id for plan, problem, budgets in parts if plan.lacks(problem, budgets)})
            yield Step(model, parts, f"{model.name}, from problem {done + 1:,} of {n_problems:,}")
            if n_new:
                usd_per_problem[model] = (study.limit.spent_usd - usd_before) / n_new
        done += turn
        # Until each model that has work left has shown its cost, a turn is one problem.
        if all(
            model in usd_per_problem or not any(plan.n_lacking for plan in model.runs) for model in models
        ):
            affordable = usable_usd(study) / max(sum(usd_per_problem.values()), 1e-12)
            turn = max(1, int(min(affordable / 2, _FASTEST_GROWTH * turn)))


def first_app_step(model: ModelPlan, problems: Sequence[Problem]) -> Iterator[Step]:
    """A step to go before small ones, if the model is swept in an app.

    An app is refused if its first step makes no call, and it may answer a problem or two without one.
    """
    if model.app.is_given:
        plan = model.runs[0]
        parts = [Part(plan, problem, plan.budgets[:1]) for problem in problems[:ATTEMPTS_AT_ONCE]]
        yield Step(model, parts, f"Trying the app with {model.name}")


def usable_usd(study: Study) -> float:
    """The dollars left under the limit, less the most that one request can cost, which may go unspent."""
    dearest = 0.0
    for model in study.models:
        for plan in model.runs:
            caps = [cap for cap in (plan.sweep.output_cap, *plan.budgets) if isinstance(cap, int)]
            dearest = max(dearest, model.meter.most_usd(plan.longest_prompt_tokens, max(caps, default=0)))
    return (study.limit.max_usd or 0) - study.limit.spent_usd - dearest


def _parts(model: ModelPlan, span: slice) -> list[Part]:
    """The parts for a span of problems. Runs alternate, so a sweep that stops early has pairs to compare."""
    each_run = [
        [Part(plan, problem, plan.budgets) for problem in list(plan.problems.values())[span]]
        for plan in model.runs
    ]
    return [part for parts in zip_longest(*each_run) for part in parts if part]


def _label(study: Study, model: ModelPlan) -> str:
    label = model.name
    if len(study.models) > 1:
        label += f" ({study.models.index(model) + 1} of {len(study.models)})"
    if n_stored := sum(plan.n_wanted - plan.n_lacking for plan in model.runs):
        label += f", going on from {n_stored:,} stored attempts"
    return label
