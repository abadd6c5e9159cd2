"""Sweeping a chat service, which takes messages and returns no token ids: one request for each budget."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from thinkledger.engines.interface import ChatCompletion, ChatControl, ChatRequest, Message
from thinkledger.runs.methods.job import Ceiling, Job, Method, Task, refusal
from thinkledger.runs.prompts import Prompter
from thinkledger.schema.run_records import EXTERNAL_GRADER, LONGEST_DETAIL, PENDING, Attempt, Problem, Verdict
from thinkledger.schema.vocabulary import Budget

THINKING_OFF = "none"
"""The budget that switches thinking off, whether the others are efforts or numbers of tokens."""

_TEMPLATE_TOKENS = 100
"""Tokens allowed for what a service's template puts around the messages."""

_TURN_TOKENS = 8
"""Tokens allowed for what the template puts around each message past the first two."""

_TOOL_INSTRUCTION_TOKENS = 600
"""Tokens allowed for a service's own instructions on how to call tools."""

_IMAGE_TOKENS = 50_000
"""Tokens allowed for one image. Most models count a few thousand, but gpt-4o-mini counts up to 48,169."""

_CLOSING_TOKENS = 8
"""Tokens allowed over a thinking budget, since a service may count the thinking markers on top of it."""


class Chat(Method):
    asks_each_budget_alone = True

    def __init__(self, prompter: Prompter, control: ChatControl, output_cap: int | None) -> None:
        self._prompter = prompter
        self._control: ChatControl = control
        self._output_cap = output_cap

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        return cls(Prompter.of(settings), settings["control"], settings["output_cap"])

    def start(self, job: Job) -> Task:
        for budget in job.budgets:
            yield self._ask(job, budget)

    def prompt_tokens(self, problem: Problem) -> int:
        return most_prompt_tokens(self._prompter.messages(problem), problem.tools, problem.response_format)

    def extra_tokens(self) -> int:
        return 0

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling:
        capped = self._output_cap and self._output_cap * len(job.budgets)
        decoded = sum(job.token_budgets) if self._control == "cap" else capped
        return Ceiling(decoded, prompt_tokens * len(job.budgets))

    def request(self, job: Job, budget: Budget) -> ChatRequest:
        problem = job.problem
        return replace(
            budget_request(self._control, budget, self._output_cap),
            messages=self._prompter.messages(problem),
            sampling=job.sampling and job.sampling_for("trace"),
            tools=problem.tools,
            tool_choice=problem.tool_choice,
            response_format=problem.response_format,
            problem=problem,
        )

    def _ask(self, job: Job, budget: Budget) -> Task:
        request = self.request(job, budget)
        completion: ChatCompletion = yield request
        # A cap can fall between the halves of a surrogate pair, which UTF-8 cannot hold.
        response = _response(completion).encode(errors="replace").decode()
        yield Attempt(
            0,
            job.problem.id,
            job.sample,
            budget,
            _first_verdict(completion),
            response=response,
            tokens=completion.output_tokens,
            prompt_tokens=completion.prompt_tokens,
            truncated=completion.finish == "length",
            thinking_tokens=completion.thinking_tokens,
            over_budget=self._is_over_budget(completion, response, request.budget),
            usd=completion.usd,
            seconds=completion.seconds,
            cached_tokens=completion.cached_tokens,
            confidence=completion.confidence,
            model_version=completion.model_version,
            tool_calls=completion.tool_calls,
            tier=completion.tier,
            host=completion.host,
            cache_write_tokens=completion.cache_write_tokens,
            first_token_seconds=completion.first_token_seconds,
            steps=completion.steps,
            calls=completion.calls,
        )

    def _is_over_budget(self, completion: ChatCompletion, response: str, budget: Budget) -> bool:
        if completion.calls or not completion.output_tokens:
            return False  # An app's totals cover many calls, and its response need not be a model's.
        if is_undercounted(response, completion.output_tokens):
            return True
        if budget == THINKING_OFF:
            budget = 0
        return isinstance(budget, int) and self._exceeds(completion, budget)

    def _exceeds(self, completion: ChatCompletion, budget: int) -> bool:
        if self._control == "cap":
            return (completion.output_tokens or 0) > budget
        thinking = completion.thinking_tokens
        if not thinking and completion.reasoning:
            # Only the total is known, so it is shared out by the lengths of the two texts.
            share = len(completion.reasoning) / (len(completion.reasoning) + len(completion.content))
            return share * (completion.output_tokens or 0) > 1.25 * budget + _CLOSING_TOKENS
        return (thinking or 0) > budget + _CLOSING_TOKENS


def budget_request(control: ChatControl, budget: Budget, output_cap: int | None) -> ChatRequest:
    """A request with no prompt yet."""
    is_zero = control == "thinking-budget" and budget == THINKING_OFF
    return ChatRequest((), control, 0 if is_zero else budget, output_cap)


def most_prompt_tokens(
    conversation: Sequence[Message],
    tools: Sequence[Mapping[str, Any]] = (),
    response_format: Mapping[str, Any] | None = None,
) -> int:
    """An upper bound on a prompt's tokens, since no tokeniser makes more tokens than there are bytes."""
    tokens = _TEMPLATE_TOKENS + _TURN_TOKENS * max(len(conversation) - 2, 0)
    for message in conversation:
        content = message.get("content") or ""
        parts = [{"text": content}] if isinstance(content, str) else content
        tokens += sum(_bytes(part["text"]) if "text" in part else _IMAGE_TOKENS for part in parts)
        if calls := message.get("tool_calls"):
            tokens += _bytes(json.dumps(calls))
    if tools or response_format:
        tokens += _TOOL_INSTRUCTION_TOKENS + _bytes(json.dumps([tools, response_format]))
    return tokens


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def is_undercounted(response: str, tokens: int | None) -> bool:
    """Whether the reply has far more words than counted tokens, a sign that the count omits the thinking."""
    return tokens is not None and len(response.split()) > 1.25 * tokens + _CLOSING_TOKENS


def _first_verdict(completion: ChatCompletion) -> Verdict:
    """Pending, unless the service refused the problem, or an app failed or scored itself."""
    if completion.refusal is not None:
        return refusal(completion.refusal)
    apps_own = Verdict("wrong", None, None, None, EXTERNAL_GRADER)
    if completion.error is not None:
        return apps_own._replace(detail=completion.error[:LONGEST_DETAIL])
    return PENDING if completion.score is None else apps_own.with_score(completion.score)


def _response(completion: ChatCompletion) -> str:
    if not completion.reasoning:
        return completion.content
    if completion.content.strip() or completion.tool_calls:
        return f"<think>{completion.reasoning}</think>{completion.content}"
    # Some servers put an answer that follows no thinking into the reasoning field.
    return f"<think>{completion.reasoning}" if completion.finish == "length" else completion.reasoning
