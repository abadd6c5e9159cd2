"""Asking a policy: its steps in order, each with its own rule for taking one answer from its samples."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from pydantic import ValidationError

from thinkledger.evidence.problem_columns import value_text
from thinkledger.fitting.selection.picking import pick, wants_another
from thinkledger.runs.policy.queries import Messages, check_arguments, read_query
from thinkledger.runs.policy.step_runner import Check, OpenEngines, Sample, StepRunner
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.policy_records import PolicyStep, SavedPolicy
from thinkledger.schema.run_records import Problem, ToolCalls
from thinkledger.schema.text_files import read_text
from thinkledger.schema.vocabulary import Budget
from thinkledger.schema.worker_threads import WorkerThreads

_MOST_ASYNC_QUERIES = 256
"""The most async queries that run at once. Others wait their turn."""


@dataclass(frozen=True)
class PolicyAnswer:
    """The sample that was taken, and what the whole query spent in all its steps and samples."""

    text: str
    """The response without its thinking."""
    answer: str | None
    """The answer that the run's scorer finds in `text`. None if it finds none, or looks for none."""
    response: str
    """The whole response, with its thinking."""
    tool_calls: ToolCalls
    """The reply's tool calls in OpenAI's chat form, whichever API answered."""
    model: str
    budget: Budget | None
    step: int
    """The index of the step that answered, from 0."""
    confidence: float | None
    truncated: bool
    refusal: str | None
    samples: int
    tokens: int | None
    prompt_tokens: int | None
    usd: float | None
    seconds: float


class Policy:
    """A saved policy that answers queries.

    Any number of threads and tasks may ask at once. Close it when done, or use it in a `with` block.
    """

    def __init__(
        self, saved: SavedPolicy, overrides: Mapping[str, Any], verifier: Check | None, reward: Check | None
    ) -> None:
        routes = dict([(None, saved.steps), *saved.routes.items()])
        if saved.escalate == "verifier" and verifier is None and max(map(len, routes.values())) > 1:
            raise ThinkledgerError("This policy moves up when your check fails. Pass it as verifier=.")
        if reward is None and any(_needs_reward(step) for steps in routes.values() for step in steps):
            raise ThinkledgerError("This policy ranks samples by your reward function. Pass it as reward=.")
        self.saved = saved
        self._verifier, self._reward = verifier, reward
        self._engines = OpenEngines()
        self._routes = {
            value: [StepRunner(step, overrides, self._engines, reward) for step in steps]
            for value, steps in routes.items()
        }
        self._threads = WorkerThreads(_MOST_ASYNC_QUERIES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._threads = WorkerThreads(_MOST_ASYNC_QUERIES)
        for runner in chain.from_iterable(self._routes.values()):
            runner.close()
        self._engines.close()

    async def ask_async(self, messages: Messages, **arguments: Any) -> PolicyAnswer:
        """`ask`, without blocking the event loop."""
        return await asyncio.wrap_future(self._threads.submit(self.ask, messages, **arguments))

    def ask(self, messages: Messages, **arguments: Any) -> PolicyAnswer:
        """Answer one query, trying the policy's steps in order until one's answer is accepted.

        `arguments` are the query's `tools`, `tool_choice` and `response_format`, and its columns. A column
        picks the route, or goes to a verifier or a reward. An `id` seeds the samples as in a sweep.
        """
        started_at, runners = perf_counter(), self._route(arguments)
        columns = [*runners[0].step.prompt.columns, self.saved.by or "id"]
        check_arguments(arguments, columns, has_check=bool(self._verifier or self._reward))
        spent: list[Sample] = []
        for index, runner in enumerate(runners):
            problem = read_query(messages, arguments, runner.step.prompt)
            samples = _draw(runner, problem)
            spent += samples
            ranks = [self._rank(runner, sample, problem) for sample in samples if runner.step.ranked_by]
            taken = samples[pick(runner.step, [sample.canonical for sample in samples], ranks)]
            if index == len(runners) - 1 or self._accepts(runner, taken, problem):
                break
        reply = taken.reply
        return PolicyAnswer(
            text=taken.text,
            answer=taken.answer,
            response=reply.response or "",
            tool_calls=reply.tool_calls,
            model=runner.step.model,
            budget=runner.step.budget,
            step=index,
            confidence=reply.confidence,
            truncated=reply.truncated,
            refusal=reply.verdict.detail if reply.verdict.status == "refused" else None,
            samples=len(spent),
            tokens=_total([sample.reply.tokens for sample in spent]),
            prompt_tokens=_total([sample.reply.prompt_tokens for sample in spent]),
            usd=_total([sample.usd for sample in spent]),
            seconds=perf_counter() - started_at,
        )

    def _route(self, arguments: Mapping[str, Any]) -> list[StepRunner]:
        by = self.saved.by
        if by is None:
            return self._routes[None]
        if by not in arguments:
            raise ThinkledgerError(f"This policy picks its setting by {by}. Pass it, as in ask(…, {by}=…).")
        return self._routes.get(value_text(arguments[by]), self._routes[None])

    def _rank(self, runner: StepRunner, sample: Sample, problem: Problem) -> float:
        if self._reward and runner.step.ranked_by == "reward":
            return float(self._reward(sample.text, dict(problem.columns)))
        if sample.reply.confidence is None and sample.canonical is not None:
            raise _no_confidence(runner)
        return -math.inf if sample.reply.confidence is None else sample.reply.confidence

    def _accepts(self, runner: StepRunner, sample: Sample, problem: Problem) -> bool:
        if self._verifier and self.saved.escalate == "verifier":
            return float(self._verifier(sample.text, dict(problem.columns))) >= 1
        if sample.reply.confidence is None and sample.text:
            raise _no_confidence(runner)
        return sample.reply.confidence is not None and sample.reply.confidence >= (runner.step.accept_at or 0)


def read_policy(path: Path) -> SavedPolicy:
    try:
        return SavedPolicy.model_validate_json(read_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip()
        raise ThinkledgerError(
            f"{path} cannot be read as a policy: {cause}. `thinkledger recommend -o FILE` writes one."
        ) from None


def _needs_reward(step: PolicyStep) -> bool:
    return step.ranked_by == "reward" or (step.method in METHODS and METHODS[step.method].needs_reward)


def _draw(runner: StepRunner, problem: Problem) -> list[Sample]:
    samples: list[Sample] = []
    at_once = runner.step.k if runner.step.stop_confidence is None else 1
    while wants_another(runner.step, [sample.canonical for sample in samples]):
        samples += runner.draw(problem, range(len(samples), len(samples) + at_once))
    return samples


def _total(amounts: Sequence[Any]) -> Any:
    return None if None in amounts else sum(amounts)


def _no_confidence(runner: StepRunner) -> ThinkledgerError:
    return ThinkledgerError(
        f"{runner.step.model} gave no log-probabilities, and the policy needs its confidence. For a chat"
        " service, pass engine_options={'logprobs': True}."
    )
