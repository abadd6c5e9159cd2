"""What a sweep records of a run itself: that it has begun, what its engine has shown, and how it ended."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from thinkledger.evidence.measured_points import refresh_summaries
from thinkledger.ledger.attempt_counts import count_attempts, count_services
from thinkledger.ledger.attempt_store import stored_budgets
from thinkledger.ledger.catalog_store import describe
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.problem_store import update_problems
from thinkledger.ledger.run_store import every_run, supersede, update_run
from thinkledger.ledger.run_writer import mark_cut_while_thinking, write_run
from thinkledger.runs.sweep.borrowing import origin_of
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.study import ModelPlan, Study
from thinkledger.schema.catalog_records import Model
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import COPIED_FROM, HIDES_THINKING, UNRECORDED, Attempt, Run
from thinkledger.schema.thinking import shows_thinking
from thinkledger.schema.vocabulary import Budget, RunState, budget_order
from thinkledger.schema.wording import some_names

_GATHERED = ("concurrency", "refused_fields", "apis")
"""Lists in an engine's environment that can grow while a run goes on."""
_COPIED = ("reward", HIDES_THINKING, UNRECORDED)
"""What a run's environment says of its replies, and so of copies of them."""


def resume_run(study: Study, plan: RunPlan) -> None:
    """Bring what is stored of a run up to date, and hand it to the scoring."""
    if plan.reuse is None:
        return
    source, scorer = plan.reuse.source, study.scorers[plan]
    both = [(source.problems[one], plan.problems[one]) for one in plan.reuse.kept_ids(plan.problems)]
    edited = {new.id for old, new in both if old.columns != new.columns}
    changed = [
        new for old, new in both if new.id in edited or (old.level, old.group) != (new.level, new.group)
    ]
    if plan.replaces or plan.borrowed.attempts or not plan.reuse.continues:
        begin_run(study, plan)
    if changed and plan.reuse.continues:
        with study.ledger.transaction():
            update_problems(study.ledger, plan.run.id, changed)
    study.scoring.add_run(plan.run.id, scorer, edited=edited, largest_budget=plan.budgets[-1])


def begin_run(study: Study, plan: RunPlan) -> None:
    """Store a new run before it has any result of its own."""
    with study.ledger.transaction():
        run = _begin(study, plan)
    plan.note_stored(run, plan.borrowed.traces, (), 0)


def ensure_run_stored(study: Study, model: ModelPlan, plan: RunPlan, attempts: Sequence[Attempt]) -> Run:
    """The run that is to take these new attempts. The first call stores it, with its problems and golds.

    Call it in the transaction that stores the attempts.
    """
    run = plan.run if plan.is_begun else _begin(study, plan)
    return _with_service_facts(study.ledger, run, model, attempts)


def _begin(study: Study, plan: RunPlan) -> Run:
    """Store a new run with what it reuses, or mark a stored one as running again."""
    ledger, run, problems = study.ledger, plan.run, plan.problems
    if not (run.id or plan.reuse or plan.replaces):
        # Claims hold on one machine only, so a sweep on another may have begun the run meanwhile.
        found = plan.find_reuse()
        run = found.source.run if found and found.continues else run
    if run.id:
        (run,) = every_run(ledger, id=run.id)
        write_run(ledger, run, problems.values())
    elif plan.reuse:
        # Copied verdicts and rewards are those of the source's scorer, until the scoring renews them.
        source, problems = plan.reuse.source, plan.problems_of_run()
        kept = {key: one for key, one in source.run.environment.items() if key in _COPIED}
        run = run.replace(environment=run.environment | kept | {COPIED_FROM: origin_of(source.run)})
        traces = source.traces(plan.reuse.kept_ids(problems))
        run = write_run(ledger, run, problems.values(), traces, plan.reuse.copies(problems)).run
    else:
        scorer = study.scorers[plan]
        run = run.replace(scorer=scorer.record, environment=run.environment | scorer.reward_record)
        run = write_run(ledger, run, problems.values()).run
    write_run(ledger, run, traces=plan.borrowed.traces, attempts=plan.borrowed.attempts)
    for replaced in plan.replaces:
        supersede(ledger, replaced.id, run.id)
        lost_budgets = _budgets_of(ledger, replaced) - _budgets_of(ledger, run) - set(plan.budgets)
        if lost := sorted(lost_budgets, key=budget_order):
            message = (
                f"The superseded run {replaced.name} also had the budgets {some_names(list(map(str, lost)))},"
                " which are now in no decision. Sweep them too, without --fresh, to add them to the new run."
            )
            study.notices.append(Notice("left-out", message))
    update_run(
        ledger, run.id, state="running", planned_attempts=count_attempts(ledger, run.id) + plan.n_lacking
    )
    return run


def _budgets_of(ledger: Ledger, run: Run) -> set[Budget]:
    return {budget for own in stored_budgets(ledger, run.id).values() for budget in own}


def _with_service_facts(ledger: Ledger, run: Run, model: ModelPlan, attempts: Sequence[Attempt]) -> Run:
    """Add to the run what its engine has learnt, and how that was opened this time."""
    assert model.engine is not None
    now, known = model.engine.info.environment, run.environment
    facts: dict[str, Any] = {key: sorted({*known.get(key, ()), *now[key]}) for key in _GATHERED if key in now}
    if "opened" in now:
        facts["opened"] = now["opened"]
    other = {key: now[key] for key in ("version", "hardware") if key in now and now[key] != known.get(key)}
    if other and other not in known.get("continued_with", ()):
        facts["continued_with"] = [*known.get("continued_with", ()), other]
    may_show = not (model.kind.takes_tokens or model.app.is_given or HIDES_THINKING in run.environment)
    if may_show and any(shows_thinking(one.response or "") for one in attempts):
        facts[HIDES_THINKING] = True
        mark_cut_while_thinking(ledger, run.id)
    return run if known | facts == known else _add_to_environment(ledger, run.id, facts)


def _add_to_environment(ledger: Ledger, run_id: int, facts: Mapping[str, Any]) -> Run:
    (run,) = every_run(ledger, id=run_id)
    update_run(ledger, run_id, environment={**run.environment, **facts})
    return run.replace(environment={**run.environment, **facts})


def close_runs(study: Study, unfinished: RunState) -> None:
    """Store each run's last state, which is `unfinished` for one that was begun and still lacks attempts."""
    ledger = study.ledger
    for model in study.models:
        stored = [plan for plan in model.runs if plan.run.id]
        if stored and model.parameters_billion:
            size = Model(name=stored[0].run.model, parameters_billion=model.parameters_billion)
            describe(ledger, Model, [size], overwrite=False)
        for plan in stored:
            _close_run(ledger, plan, unfinished)
    refresh_summaries(ledger, [plan.run.id for plan in study.runs if plan.run.id], keep=True)


def _close_run(ledger: Ledger, plan: RunPlan, unfinished: RunState) -> None:
    (run,) = every_run(ledger, id=plan.run.id)
    state: RunState = "failed" if plan.is_mostly_refused else unfinished if plan.n_lacking else "finished"
    if state == "finished" and plan.inherits_gaps:
        state = "interrupted"
    # A sweep may have been killed after it stored its last attempt, and before it could say so.
    was_killed = run.state == "running" and count_attempts(ledger, run.id) == run.planned_attempts
    if plan.is_begun or was_killed:
        _note_versions(ledger, run)
        update_run(ledger, run.id, state=state)
    if run.race and state == "finished":
        is_whole = len(plan.problems) >= run.race.get("problems", 0)
        if is_whole and set(map(str, plan.budgets)) >= set(run.race.get("dropped", ())):
            update_run(ledger, run.id, race={})


def _note_versions(ledger: Ledger, run: Run) -> None:
    """Record the model's most common version, and how many attempts each version and host gave."""
    versions: Counter[str] = Counter()
    hosts: Counter[str] = Counter()
    for service, count in count_services(ledger, run.id).items():
        if service.model_version:
            versions[service.model_version] += count
        if service.host:
            hosts[service.host] += count
    if versions:
        update_run(ledger, run.id, model_version=run.model_version or versions.most_common()[0][0])
        known = run.environment.get("model_versions", {})
        _add_to_environment(ledger, run.id, {"model_versions": known | versions})
    if hosts:
        _add_to_environment(ledger, run.id, {"hosts": dict(hosts)})
