"""`revise`: the model sees its last answer and tries again. One chain gives every number of revisions.

It is told nothing of whether an answer was right, and the chain goes on after a right one, just as it must
where nobody knows the gold. So a revision can spoil an answer as well as mend it.
"""

import json
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any

from thinkledger.engines.interface import ChatRequest, Engine, Message, TokenEngine, TokenRequest
from thinkledger.runs.methods.chat_method import Chat
from thinkledger.runs.methods.cutting import Direct
from thinkledger.runs.methods.job import Ceiling, Job, Method, Reward, Task
from thinkledger.runs.methods.markers import Markers
from thinkledger.runs.methods.token_method import reply_cap
from thinkledger.runs.prompts import Prompter
from thinkledger.schema.run_records import Attempt, Problem
from thinkledger.schema.thinking import KNOWN_MARKERS, answer_part
from thinkledger.schema.vocabulary import NATURAL, Budget, counted_budget
from thinkledger.schema.wording import counted

REVISION_REQUEST = (
    "Check your answer for mistakes; it may be right or wrong. Then solve the problem again, and give your"
    " whole answer in the same form as before."
)
_NO_ANSWER = "I did not reach an answer."
_TURN_TOKENS = 32
"""Tokens allowed for what a chat template puts around the two turns that a revision adds."""
_SUMMED = ("tokens", "prompt_tokens", "thinking_tokens", "usd", "seconds")
_SUMMED_IF_STATED = ("cached_tokens", "cache_write_tokens")
"""Counts that a service omits when they are zero, so a missing one is summed as 0."""


class Revise(Method):
    notice = ""
    wording: Mapping[str, str] = {"revision_request": REVISION_REQUEST}

    def __init__(self, engine: Engine[Any, Any], settings: Mapping[str, Any], reward: Reward | None) -> None:
        self._prompter = Prompter.of(settings)
        self._request: str = settings["revision_request"]
        own = settings.get("thinking_markers")
        self._markers = ((own[0], own[1]), *KNOWN_MARKERS) if own else KNOWN_MARKERS
        # Each turn is one plain reply to a conversation that is already worded.
        self._one_reply: Method
        self._cap: int | None
        self._budget: Budget
        if isinstance(engine, TokenEngine):
            self._cap = self._budget = reply_cap(settings)
            self._one_reply = Direct(engine, Prompter(), Markers.of(settings))
        else:
            self._cap, self._budget = settings["output_cap"], NATURAL
            self._one_reply = Chat(Prompter(), "effort", self._cap)

    def start(self, job: Job) -> Task:
        last = job.earlier
        for number in self._revisions(job):
            reply = yield from _reply_of(self._one_reply.start(self._turn(job, number, last)))
            last = _with_costs_of(last, reply._replace(budget=counted(number, "revision")))
            if last.budget in job.budgets:
                yield last

    def prompt_tokens(self, problem: Problem) -> int:
        return self._one_reply.prompt_tokens(replace(problem, messages=self._prompter.messages(problem)))

    def extra_tokens(self) -> int:
        """The tokens for the last answer, the request to revise it, and the new reply."""
        return 2 * (self._cap or 0) + self._request_tokens

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling:
        numbers = self._revisions(job)
        shown_again = sum(number > 0 for number in numbers) * ((self._cap or 0) + self._request_tokens)
        return Ceiling(self._cap and self._cap * len(numbers), prompt_tokens * len(numbers) + shown_again)

    def most_requests(self, budget: Budget) -> int:
        return _number(budget) + 1

    @property
    def _request_tokens(self) -> int:
        return len(self._request.encode()) + _TURN_TOKENS

    def _revisions(self, job: Job) -> range:
        """The numbers of the replies that are still to be made. The first answer is 0."""
        first = _number(job.earlier.budget) + 1 if job.earlier else 0
        return range(first, max(map(_number, job.budgets)) + 1)

    def _turn(self, job: Job, number: int, last: Attempt | None) -> Job:
        messages: tuple[Message, ...] = self._prompter.messages(job.problem)
        sampling = job.sampling
        if last is not None:
            answer = {"role": "assistant", "content": self._answer_in(last)}
            messages += (answer, {"role": "user", "content": self._request})
            sampling = sampling and job.sampling_for("revision", number)
        problem = replace(job.problem, messages=messages)
        return Job(problem, job.sample, (self._budget,), sampling, cache_scope=job.cache_scope)

    def _answer_in(self, last: Attempt) -> str:
        """The last answer as text, with its tool calls but no thinking, as templates show earlier turns."""
        text = answer_part(last.response or "", last.thinking_open, self._markers).strip()
        calls = json.dumps([call["function"] for call in last.tool_calls]) if last.tool_calls else ""
        return "\n".join(filter(None, (text, calls))) or _NO_ANSWER


def _number(budget: Budget) -> int:
    return counted_budget(budget) or 0


def _reply_of(task: Task) -> Generator[TokenRequest | ChatRequest, Any, Attempt]:
    """Run a task that makes one reply, and return the reply.

    Neither it nor its trace is yielded for storage.
    """
    replies: list[Attempt] = []
    tasks, completion = [task], None
    while tasks:
        try:
            step = tasks[-1].send(completion)
        except StopIteration:
            tasks.pop()
            step = None
        completion = None
        if isinstance(step, TokenRequest | ChatRequest):
            completion = yield step
        elif isinstance(step, Attempt):
            replies.append(step)
        elif isinstance(step, Generator):
            tasks.append(step)
    return replies[0]


def _with_costs_of(earlier: Attempt | None, reply: Attempt) -> Attempt:
    """`reply` with the costs of `earlier` added, since a revised answer costs the whole chain up to it."""
    if earlier is None:
        return reply
    totals: dict[str, Any] = {}
    is_refused = reply.verdict.status == "refused"
    for name in (*_SUMMED, *_SUMMED_IF_STATED):
        parts = [part for part in (getattr(earlier, name), getattr(reply, name)) if part is not None]
        is_known = len(parts) == 2 or (parts and (name in _SUMMED_IF_STATED or is_refused))
        totals[name] = sum(parts) if is_known else None
    # The answer that counts begins only after all the earlier ones have ended.
    waits = (earlier.seconds, reply.first_token_seconds)
    totals["first_token_seconds"] = None if None in waits else sum(filter(None, waits))
    return reply._replace(**totals)
