"""From settings to a study: its models and their runs, claimed and checked before anything is spent."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from thinkledger.curation.scoring.score_pending import Scoring
from thinkledger.engines.interface import EngineError
from thinkledger.engines.remote.workers import RemoteEngine
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.ledger.attempt_counts import problems_with
from thinkledger.ledger.attempt_store import stored_budgets
from thinkledger.ledger.claims import claim_runs
from thinkledger.ledger.connection import Ledger, timestamp
from thinkledger.ledger.names import Names
from thinkledger.ledger.run_store import list_runs
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.runs.judge_service import JudgeService
from thinkledger.runs.methods.chat_method import Chat
from thinkledger.runs.methods.job import Job
from thinkledger.runs.methods.searching import StepReward
from thinkledger.runs.problems import Dataset, load_dataset
from thinkledger.runs.prompts import NO_STYLE, Style, choose_styles, is_plain_text
from thinkledger.runs.spending import check_limit_can_hold
from thinkledger.runs.sweep.identity import (
    asked_settings,
    engine_settings,
    is_asked_for,
    local_engine_hash,
    method_label,
    run_name,
)
from thinkledger.runs.sweep.reuse import compare_problems, matching_runs
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.runs.sweep.study import ModelPlan, Study
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress
from thinkledger.schema.run_records import Run
from thinkledger.schema.spellings import content_hash
from thinkledger.schema.spending_limit import SpendingLimit
from thinkledger.schema.vocabulary import NATURAL, counted_budget


@contextmanager
def plan_study(
    ledger: Ledger,
    sweeps: Sequence[Sweep],
    *,
    max_usd: float | None,
    fresh: bool,
    progress: Progress,
    dry_run: bool = False,
) -> Iterator[Study]:
    """Yield a study whose runs are all named, claimed and checked.

    A fault in the last model therefore shows here, and not after the others have been paid for.
    """
    limit = SpendingLimit(max_usd)

    def open_judge(settings: ScorerSettings) -> JudgeService:
        """Open a judge. Unless it has its own server, it uses that of the first model that it judges."""
        judged = (
            model.spec
            for model in study.models
            for sweep, _ in model.sweeps
            if sweep.scoring.judge_model == settings.judge_model
        )
        return JudgeService(ledger, limit, settings, next(judged))

    with ExitStack() as held:
        scoring = held.enter_context(Scoring(ledger, open_judge))
        study = Study(ledger, limit, scoring, progress)
        for sweep, dataset in _with_datasets(sweeps):
            study.notices += [*dataset.warnings, *_setting_notices(sweep)]
            _model_for(study, sweep).sweeps.append((sweep, dataset))
        for model in study.models:
            held.callback(model.close)
            if max_usd is not None:
                _check_limit_can_hold(model)
        for model in study.models:
            _name_runs(study, model, fresh)
        if not dry_run:
            waiting = partial(progress, "Waiting for another sweep that is writing the same run", 0, None)
            asked, stored = [plan.run for plan in study.runs], list_runs(ledger, origin="sweep")
            claimed = [*asked, *(run for one in asked for run in matching_runs(stored, one))]
            held.enter_context(claim_runs(ledger, [run.identity for run in claimed], waiting))
        # In reverse: the last model is still open, and the first then stays open for its turn.
        for model in reversed(study.models):
            for plan in model.runs:
                _prepare(study, model, plan, fresh)
        yield study


def _with_datasets(sweeps: Sequence[Sweep]) -> Iterator[tuple[Sweep, Dataset]]:
    """Each sweep with its data set, which is read once.

    A scorer that needs labels gets them from the golds.
    """
    datasets: dict[str, Dataset] = {}
    for sweep in sweeps:
        source = sweep.dataset if isinstance(sweep.dataset, str) else id(sweep.dataset)
        kind = sweep.scoring.scorer_kind
        key = repr((source, sweep.limit, sweep.map, sweep.level, sweep.turns, sweep.seed, kind))
        if key not in datasets:
            datasets[key] = _read_dataset(sweep)
        dataset = datasets[key]
        if not dataset.problems:
            raise ThinkledgerError(
                f"{dataset.benchmark}: there are no problems to run. Check the file and --level."
            )
        if sweep.engine_kind.takes_tokens:
            sweep = _for_plain_text(sweep, dataset)
        yield replace(sweep, scoring=sweep.scoring.knowing(dataset.golds)), dataset


def _read_dataset(sweep: Sweep) -> Dataset:
    read = partial(
        load_dataset,
        sweep.dataset,
        limit=sweep.limit,
        mapping=sweep.map,
        level=sweep.level,
        turns=sweep.turns,
        seed=sweep.seed,
    )
    try:
        return read(scorer=sweep.scoring.scorer_kind)
    except ThinkledgerError:
        if not sweep.may_score_itself:
            raise
        return read(scorer=sweep.scoring.scorer_kind._replace(needs_gold=False))


def _for_plain_text(sweep: Sweep, dataset: Dataset) -> Sweep:
    """The sweep, switched to chat if its problems have tools or images, which token ids cannot carry.

    Only a server whose engine was not named is switched. Any other engine is an error.
    """
    rich = next((problem for problem in dataset.problems if not is_plain_text(problem)), None)
    if rich is None:
        return sweep
    splices = any(METHODS[method].splices for method in sweep.method)
    if sweep.engine.base_url and not (sweep.engine.kind or splices):
        return replace(sweep, engine=replace(sweep.engine, kind="chat"))
    raise ThinkledgerError(
        f"{dataset.benchmark}, problem {rich.id}: it has tools, tool calls, images or a response format, and"
        " this engine sends plain text only. Serve the model, and pass --engine chat and its --base-url, with"
        " no method that splices tokens."
    )


def _setting_notices(sweep: Sweep) -> Iterator[Notice]:
    for name, value in vars(sweep.method_settings).items():
        owners = [method for method, kind in METHODS.items() if name in kind.settings]
        if value is not None and not set(owners) & set(sweep.method):
            flag = f"--{name.replace('_', '-')}"
            yield Notice("unused-setting", f"{flag} does nothing without --method {' or '.join(owners)}.")
    if sweep.prompt.cue is not None and not any(METHODS[method].splices for method in sweep.method):
        yield Notice("unused-setting", "--cue does nothing without a method that asks for the answer.")
    sampling = sweep.sampling
    if sampling and sampling.temperature and sweep.temperature is None:
        message = f"No --temperature was given, so samples are drawn at {sampling.temperature:g}."
        yield Notice("sampling-settings", message)
    if sampling and not sampling.temperature and sweep.samples > 1:
        message = "At --temperature 0 a problem's samples are all alike, so pass@k and votes say nothing."
        yield Notice("sampling-settings", message)


def _model_for(study: Study, sweep: Sweep) -> ModelPlan:
    spec = sweep.engine_spec
    for model in study.models:
        if (model.spec, model.cluster) == (spec, sweep.cluster):
            return model
    study.models.append(ModelPlan(study.ledger, study.limit, sweep, spec))
    return study.models[-1]


def _check_limit_can_hold(model: ModelPlan) -> None:
    check_limit_can_hold(model.rates, model.spec)
    is_uncapped = any(not (sweep.output_cap or _caps_replies(sweep)) for sweep, _ in model.sweeps)
    if is_uncapped and not (model.rates.by_the_hour or model.app.is_given):
        raise ThinkledgerError(
            "--max-usd cannot hold while nothing caps the length of a reply. Pass --output-cap TOKENS too."
        )


def _caps_replies(sweep: Sweep) -> bool:
    """Whether the sweep limits the length of a reply even without --output-cap."""
    if METHODS[sweep.method[0]].counts:
        return sweep.engine_kind.takes_tokens
    return sweep.chat_control == "cap"


def _asked_runs(study: Study, model: ModelPlan) -> Iterator[tuple[Sweep, Dataset, Run]]:
    """Each method and style of the model's sweeps, with only the settings that need no engine."""
    for sweep, dataset in model.sweeps:
        benchmark = Names(study.ledger).resolve("benchmark", dataset.benchmark)
        asks_for_box = sweep.scoring.scorer_kind.finds_answer
        names = (NO_STYLE,) if sweep.app.is_given else sweep.prompt.style
        styles = choose_styles(names, sweep.prompt.style_file, asks_for_box, dataset.problems)
        for method, style in product(sweep.method, styles):
            run = _asked_run(sweep, benchmark, method, style)
            if reward := _step_reward(study, sweep):
                # The reward steers what is generated, so another function makes another run.
                run = run.replace(settings=run.settings | {"reward": reward.record})
            yield sweep, dataset, run


def _step_reward(study: Study, sweep: Sweep) -> StepReward | None:
    if not METHODS[sweep.method[0]].needs_reward:
        return None
    return StepReward(study.scoring.scorers.open_rewards(sweep.scoring))


def _asked_run(sweep: Sweep, benchmark: str, method: str, style: Style) -> Run:
    return Run(
        name=run_name(sweep, benchmark, method, style.name),
        identity="",
        origin="sweep",
        model=sweep.model,
        benchmark=benchmark,
        method=method_label(sweep, method),
        style=style.name,
        grading=sweep.grading or "answer",
        settings=asked_settings(sweep, benchmark, method, style),
        environment={} if sweep.engine_kind.remote else {"request": local_engine_hash(sweep)},
        created_at=timestamp(),
        state="running",
    )


def _name_runs(study: Study, model: ModelPlan, fresh: bool) -> None:
    """Give the model a plan for each of its runs.

    This opens the engine, since a run's identity includes the model's revision and its chat template.
    """
    asked = list(_asked_runs(study, model))
    try:
        engine = study.engine_of(model)
    except EngineError as error:
        # A local model's stored replies can be used without it. A server's must first be checked against it.
        finished = [_finished_run(study.ledger, *one) for one in asked if not (fresh or model.kind.remote)]
        if not finished or None in finished:
            raise
        study.unopened += filter(None, finished)
        message = f"These are the stored results; whether {model.name} has changed is not known. {error}"
        study.notices.append(Notice("engine-unreachable", message))
        return
    plans: dict[str, RunPlan] = {}
    for sweep, dataset, run in asked:
        settings = run.settings | engine_settings(sweep, engine)
        identity = content_hash(settings)
        if identity not in plans:
            environment = {**engine.info.environment, **run.environment}
            whole = run.replace(identity=identity, settings=settings, environment=environment)
            plans[identity] = RunPlan(study.ledger, sweep, whole, _step_reward(study, sweep))
        plans[identity].ask_for(sweep, dataset.problems, dataset.whole)
    model.runs += plans.values()


def _finished_run(ledger: Ledger, sweep: Sweep, dataset: Dataset, asked: Run) -> Run | None:
    """The stored run that holds all that is asked for, as far as that can be told without the engine."""
    problems = {problem.id: problem for problem in dataset.problems}
    for run in reversed(list_runs(ledger, origin="sweep")):
        if (
            run.environment.get("request") == asked.environment["request"]
            and is_asked_for(run, run.settings | asked.settings, asked.benchmark)
            and sweep.grading in (None, run.grading)
            and compare_problems(StoredRun(ledger, run), problems).continues
        ):
            held = stored_budgets(ledger, run.id)
            if all(
                held.get(key, set()) >= set(sweep.budgets) for key in product(problems, range(sweep.samples))
            ):
                return run
    return None


def _prepare(study: Study, model: ModelPlan, plan: RunPlan, fresh: bool) -> None:
    study.progress(f"Checking {plan.run.name}", 0, None)
    plan.read_ledger()
    if fresh:
        plan.start_afresh()
    sweep, run = plan.sweep, plan.run
    if sweep.grading not in (None, run.grading):
        raise ThinkledgerError(
            f"The run {run.name} is graded with --grading {run.grading}. Drop the flag, or first change"
            f" the run with `thinkledger regrade --run {run.name} --grading {sweep.grading}`."
        )
    if sweep.may_score_itself:
        plan.check_can_be_scored(problems_with(study.ledger, plan.source_id, "scorer-error"))
    engine = study.engine_of(model)
    plan.use(engine)
    plan.check_context(engine.info.context_length)
    if isinstance(engine, RemoteEngine) and not model.kind.takes_tokens:
        _check_requests(engine, plan)
    problems = plan.problems_of_run().values()
    scored = [one for one in problems if one.gold is not None or not sweep.may_score_itself]
    study.scorers[plan] = study.scoring.scorers.scorer_for(run, sweep.scoring, scored)
    study.notices += plan.notices()


def _check_requests(engine: RemoteEngine[Any, Any], plan: RunPlan) -> None:
    """Fail early if the service's API cannot carry a problem's tool calls, images or response format."""
    chat, budget = Chat.of(plan.run.settings), plan.sweep.budgets[-1]
    if counted_budget(budget) is not None:
        chat, budget = Chat.of(plan.run.settings | {"control": "effort"}), NATURAL
    for problem in plan.problems.values():
        if not is_plain_text(problem) and plan.lacks(problem, plan.budgets):
            try:
                engine.check(chat.request(Job(problem, 0, (budget,)), budget))
            except EngineError as error:
                raise ThinkledgerError(f"{plan.run.benchmark}, problem {problem.id}: {error}") from None
