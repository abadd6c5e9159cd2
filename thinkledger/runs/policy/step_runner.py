"""One step of a policy on its engine, with the method and the reading of answers that measured it."""

import logging
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple

from thinkledger.curation.scoring.scorer_choice import open_scorer
from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import ChatRequest, Engine, EngineSpec, Sampling, TokenRequest
from thinkledger.engines.keys import base_url_of, check_key_named_by_file, destination
from thinkledger.engines.opening import engine_kind, open_engine, stored_spec
from thinkledger.engines.remote.request_fields import identity_options, merge_fields
from thinkledger.engines.shared_engine import SharedEngine
from thinkledger.evidence.rates import Rates
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.runs.methods.job import Job, Method, Task
from thinkledger.runs.methods.making import make_method
from thinkledger.runs.prompts import is_plain_text
from thinkledger.schema.catalog_records import Model
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.policy_records import PolicyStep
from thinkledger.schema.run_records import Attempt, Problem, Run, with_cut_thinking_marked
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import NATURAL

Check = Callable[[str, dict[str, Any]], Any]
"""A verifier or a reward.

Like a scorer, it gets the response without its thinking, and the query's columns.
"""

_log = logging.getLogger("thinkledger")


class Sample(NamedTuple):
    reply: Attempt
    text: str
    """The response without its thinking."""
    answer: str | None
    canonical: str | None
    """The form of the answer that a vote compares."""
    usd: float | None


class OpenEngines:
    """A policy's engines. Each is opened when it is first needed, and steps with the same model share one."""

    def __init__(self) -> None:
        self._engines: dict[str, SharedEngine] = {}
        self._locks: dict[str, Lock] = {}

    def get(self, spec: EngineSpec) -> SharedEngine:
        key = repr(spec)
        # Each has its own lock, so that a model which is slow to load holds up only those who need it.
        with self._locks.setdefault(key, Lock()):
            if key not in self._engines:
                engine = open_engine(spec)
                engine.load()
                self._engines[key] = SharedEngine(engine)
            return self._engines[key]

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()


class StepRunner:
    """Draws samples for one step of a policy. Any number of threads may `draw` at once."""

    def __init__(
        self, step: PolicyStep, overrides: Mapping[str, Any], engines: OpenEngines, reward: Check | None
    ) -> None:
        self._reward = reward
        self.step = step
        self._run = _run_of(step)
        self._spec = _spec_of(self._run, overrides)
        self._engines = engines
        self._opened: tuple[SharedEngine, Method] | None = None
        self._rates = Rates(Model(name=step.model), step.price)
        markers = step.settings.get("thinking_markers")
        self._markers = tuple(markers) if markers else None
        self._scorer = None
        self._scorer_lock = Lock()
        kind = scorer_kind(step.scorer)
        # A scorer that runs code or costs money finds no answers, and is not opened.
        if kind.comparable and (step.example_gold is not None or not kind.needs_gold):
            settings = ScorerSettings().as_recorded(step.scorer)
            self._scorer = open_scorer(settings, step.grading, self._markers)
        if "base_url" not in overrides and (sentence := destination(self._spec, "The policy")):
            _log.warning(sentence)

    def draw(self, problem: Problem, samples: range) -> list[Sample]:
        if ENGINES[engine_kind(self._spec)].takes_tokens and not is_plain_text(problem):
            raise ThinkledgerError(
                f"ask: {self.step.model} was measured on an engine that sends plain text, so the query cannot"
                " have tools, images or a response format."
            )
        engine, method = self._open()
        sampling, budgets = Sampling.of(self._run.settings), (self.step.budget or NATURAL,)
        tasks = {sample: method.start(Job(problem, sample, budgets, sampling)) for sample in samples}
        replies = _complete(engine, tasks)
        return [self._read(problem, replies[sample]) for sample in samples]

    def close(self) -> None:
        if self._scorer:
            self._scorer.close()

    def _open(self) -> tuple[SharedEngine, Method]:
        shared = self._engines.get(self._spec)
        if self._opened is None or self._opened[0] is not shared:
            self._check(shared.engine)
            self._opened = (
                shared,
                make_method(shared.engine, self._run.settings, reward=self._reward and self._rate),
            )
        return self._opened

    def _rate(self, problem: Problem, text: str) -> float:
        assert self._reward is not None
        return float(self._reward(text, dict(problem.columns)))

    def _check(self, engine: Engine[Any, Any]) -> None:
        was_chat, now = "control" in self._run.settings, {"kind": engine.info.kind, **engine.info.identity}
        if was_chat == ENGINES[engine.info.kind].takes_tokens:
            kind = "a chat service" if was_chat else "an engine that takes token ids, such as 'server'"
            raise ThinkledgerError(
                f"{self.step.model} at {self.step.budget} needs {kind}. Pass it as engine=."
            )
        measured = self._run.settings.get("engine", now)
        if changed := [name for name in {**measured, **now} if measured.get(name) != now.get(name)]:
            _log.warning(
                f"The engine of {self.step.model} differs from the one that was measured, in its"
                f" {', '.join(changed)}. Its answers may differ too."
            )

    def _read(self, problem: Problem, reply: Attempt) -> Sample:
        step = self.step
        if reply.model_version and step.model_version and reply.model_version != step.model_version:
            _log.warning(
                f"{step.model} answered as {reply.model_version}, and was measured as {step.model_version}."
            )
        (reply,) = with_cut_thinking_marked(self._run, [reply])
        whole = reply.submission(replace(problem, gold=step.example_gold, answer_type=step.answer_type))
        shown = whole.without_thinking(step.grading, self._markers)
        answer, canonical = None, shown.text or None
        if self._scorer:
            with self._scorer_lock:
                verdict = self._scorer.grade(whole if scorer_kind(step.scorer).finds_answer else shown)
            answer, canonical = verdict.answer, verdict.canonical
        usd = reply.usd
        if usd is None and reply.tokens is not None:
            read = (reply.prompt_tokens or 0) + reply.spliced_tokens
            usd = self._rates.request_usd(
                read, reply.tokens, reply.cached_tokens, reply.cache_write_tokens, reply.tier
            )
        return Sample(reply, shown.text, answer, canonical, usd)


def _complete(engine: SharedEngine, tasks: Mapping[int, Task]) -> dict[int, Attempt]:
    """Run each sample's task, and its forks, to its one reply."""
    ready: list[tuple[int, Task, object]] = [(sample, task, None) for sample, task in tasks.items()]
    waiting: dict[Future[Any], tuple[int, Task]] = {}
    replies = {}
    while ready or waiting:
        if not ready:
            for future in wait(waiting, return_when=FIRST_COMPLETED).done:
                ready.append((*waiting.pop(future), future.result()))
        sample, task, completion = ready.pop(0)
        try:
            step = task.send(completion)
        except StopIteration:
            continue
        if isinstance(step, TokenRequest | ChatRequest):
            waiting[engine.start(step)] = sample, task
            continue
        ready.append((sample, task, None))
        if isinstance(step, Attempt):
            replies[sample] = step
        elif isinstance(step, Generator):
            ready.append((sample, step, None))
    return replies


def _run_of(step: PolicyStep) -> Run:
    """The run that a step repeats. One not from a sweep goes to a chat service with no added instruction."""
    settings = step.settings
    if step.origin == "sweep" and not _says_how_it_ran(step):
        raise ThinkledgerError(
            "The policy does not say how its model was run. Save it again with `recommend -o`."
        )
    if app := (settings.get("engine") or {}).get("app"):
        raise ThinkledgerError(
            f"This choice was measured inside {app}, which a policy does not run. Make the change that"
            " `recommend` printed in the app itself."
        )
    if step.origin != "sweep":
        if step.request is None:
            raise ThinkledgerError(
                f"No request gives {step.model} at {step.budget} as its source measured it. Measure it with"
                " `thinkledger run-budget-sweep`, and save the policy again."
            )
        control = "thinking-budget" if step.method == "thinking-budget" else "cap"
        sampling = {name: settings[name] for name in ("temperature", "top_p") if name in settings}
        settings = {
            "method": "direct",
            "instruction": "",
            "sampling": sampling if "temperature" in sampling else None,
            "control": control if isinstance(step.budget, int) else "effort",
            "output_cap": settings.get("output_cap"),
        }
    return Run(
        name=step.run or step.model,
        identity="",
        origin=step.origin or "import",
        model=step.environment.get("model_id", step.model),
        benchmark="",
        created_at="",
        settings=settings,
        **step.model_dump(include={"grading", "environment", "scorer"}),
    )


def _says_how_it_ran(step: PolicyStep) -> bool:
    match step.settings, step.environment:
        case (
            {"model": str(), "method": str(), "instruction": str(), "sampling": _, "engine": dict()},
            {"opened": {"kind": str(), "options": dict()}},
        ):
            return True
    return False


def _spec_of(run: Run, overrides: Mapping[str, Any]) -> EngineSpec:
    """The engine that was measured, with what the caller changes. Options are added to the measured ones."""
    spec = stored_spec(run) or EngineSpec(run.model, "chat")
    was_remote = ENGINES[engine_kind(spec)].remote
    if "kind" in overrides and overrides["kind"] != spec.kind:
        spec = EngineSpec(spec.model)
    elif "base_url" in overrides:
        # The key of one host is not sent to another.
        spec = replace(spec, api_key_env=None) if was_remote else EngineSpec(spec.model, "server")
    options = merge_fields(identity_options(spec.options), dict(overrides.get("options", {})))
    spec = replace(spec, **{**overrides, "options": options})
    if "trust" in str(spec.options) and not spec.trust_remote_code:
        raise ThinkledgerError("A policy cannot switch remote code on. Pass trust_remote_code=True instead.")
    if ENGINES[engine_kind(spec)].remote and base_url_of(spec) is None:
        raise ThinkledgerError(f"The policy does not say where {run.model} is served. Pass base_url=.")
    if "api_key_env" not in overrides:
        check_key_named_by_file(spec, "The policy", "api_key_env= to load_policy")
    return spec
