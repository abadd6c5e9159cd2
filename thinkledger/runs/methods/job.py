"""What a method is given, and what it yields.

A method does a job as a task, which is a generator. It yields a request and is sent the completion. It yields
another task to fork. And it yields traces and attempts, whose `run_id` is 0 until they are stored.
"""

import hashlib
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

from thinkledger.engines.interface import ChatRequest, Sampling, TokenRequest
from thinkledger.schema.run_records import LONGEST_DETAIL, Attempt, Problem, Trace, Verdict
from thinkledger.schema.vocabulary import Budget


@dataclass(frozen=True)
class Job:
    """One sample of one problem, at the budgets that it still lacks."""

    problem: Problem
    sample: int
    budgets: tuple[Budget, ...]
    sampling: Sampling | None = None
    """The sampling settings, with the run's seed. None leaves a chat service's own defaults."""
    trace: Trace | None = None
    """What earlier sweeps have generated of this sample."""
    cache_scope: str = ""
    earlier: Attempt | None = None
    """The stored attempt that a chain of revisions goes on from."""

    @cached_property
    def token_budgets(self) -> tuple[int, ...]:
        return tuple(sorted(map(int, self.budgets)))

    def refused(self, budget: Budget, cause: str) -> Attempt:
        place = (0, self.problem.id, self.sample, budget)
        return Attempt(*place, refusal(cause), response="", tokens=0, prompt_tokens=0)

    def new_trace(self, token_ids: tuple[int, ...], text: str, finished: bool, **fields: Any) -> Trace:
        return Trace(0, self.problem.id, self.sample, token_ids, text, finished, **fields)

    def request(
        self, context: tuple[int, ...], max_tokens: int, part: str, position: int, **stops: Any
    ) -> TokenRequest:
        sampling, affinity = self.sampling_for(part, position), hash((self.problem.id, self.sample))
        return TokenRequest(
            context, max_tokens, sampling, cache_scope=self.cache_scope, affinity=affinity, **stops
        )

    def sampling_for(self, part: str, position: int = 0) -> Sampling:
        """The sampling settings for one request, with a seed of its own.

        The seed depends only on the run's seed and the place in the sample, never on workers, batches or
        budgets. Each part and each extension of a trace gets a new one, since reusing one would repeat its
        random numbers.
        """
        sampling = self.sampling or Sampling()
        if not sampling.temperature:
            return sampling
        place = repr((sampling.seed, self.problem.id, self.sample, part, position))
        return replace(sampling, seed=int.from_bytes(hashlib.sha256(place.encode()).digest()[:4]) >> 1)


def refusal(cause: str) -> Verdict:
    """The verdict of an attempt whose problem the service would not take. `cause` is what it said."""
    return Verdict("refused", None, None, None, "none", detail=cause[:LONGEST_DETAIL])


Task: TypeAlias = "Generator[TokenRequest | ChatRequest | Task | Trace | Attempt, Any, None]"


Reward = Callable[[Problem, str], float]
"""The user's judgement of a solution so far. Higher is better."""


class Ceiling(NamedTuple):
    """Upper bounds on the tokens that a job can use."""

    decoded_tokens: int | None
    """None where nothing caps the output."""
    sent_tokens: int
    """The prompts of all its requests, which is what a service bills if it caches nothing."""


class Method(Protocol):
    asks_each_budget_alone: bool = False
    """Each budget gets a request of its own, so that a sample's attempts are independent."""

    def start(self, job: Job) -> Task: ...

    def prompt_tokens(self, problem: Problem) -> int:
        """The length of the prompt: exact on a token engine, and an upper bound for a chat service."""

    def extra_tokens(self) -> int:
        """The tokens of context that a sample needs besides its prompt and its budget."""

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling: ...

    def most_requests(self, budget: Budget) -> int:
        """How many requests one attempt can take, if nothing of its sample is stored."""
        return 1
