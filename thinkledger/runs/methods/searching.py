"""`search`: beam search over the lines of a solution, ranked by the user's reward (Snell et al., 2024).

Each round draws a budget's number of candidates for the next step, scores each solution so far, and keeps the
best few. Those that are kept go on from their own token ids, so an engine computes a shared prefix once.
"""

import math
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import TokenCompletion, TokenEngine, TokenRequest
from thinkledger.engines.templates import PromptRefused
from thinkledger.grading.scorers.user_function import UserFunction
from thinkledger.runs.methods.job import Ceiling, Job, Reward, Task, refusal
from thinkledger.runs.methods.markers import Markers
from thinkledger.runs.methods.token_method import Ids, TokenMethod, reply_cap
from thinkledger.runs.prompts import Prompter
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import PENDING, Attempt, Problem, Submission, Verdict
from thinkledger.schema.vocabulary import Budget, counted_budget

_STEP_END = "\n"
_MOST_STEP_TOKENS = 256
"""The most tokens of one step. A longer line is scored in parts."""


class _Candidate(NamedTuple):
    """A solution so far."""

    token_ids: Ids = ()
    path: tuple[int, ...] = ()
    """For each step so far, its index among its parent's draws. The path seeds the next step."""
    finished: bool = False
    reward: float = 0


@dataclass
class _Beam:
    """One search: one sample of one problem, at one budget."""

    job: Job
    budget: Budget
    prompt: Ids
    kept: list[_Candidate] = field(default_factory=lambda: [_Candidate()])
    drawn: list[_Candidate] = field(default_factory=list)
    """The candidates drawn so far in this round."""
    n_asked: int = 0
    tokens: int = 0
    sent_tokens: int = 0
    cached_tokens: int = 0
    reward_calls: int = 0
    model_version: str | None = None
    refusal: str | None = None


class Search(TokenMethod):
    def __init__(self, engine: TokenEngine, settings: Mapping[str, Any], reward: Reward | None) -> None:
        if reward is None:
            raise ThinkledgerError("A search ranks its steps by your reward function. Pass it as reward=.")
        super().__init__(engine, Prompter.of(settings), Markers.of(settings))
        self._reward = reward
        self._width: int = settings["beam_width"]
        self._most_steps: int = settings["search_steps"]
        self._cap = reply_cap(settings)

    def start(self, job: Job) -> Task:
        for budget in job.budgets:
            try:
                yield self._next_round(_Beam(job, budget, self.prompt(job.problem)))
            except PromptRefused as error:
                yield job.refused(budget, str(error))

    def extra_tokens(self) -> int:
        return self._cap

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling:
        candidates = sum(map(_n_candidates, job.budgets))
        decoded = (self._most_steps - 1) * min(_MOST_STEP_TOKENS, self._cap) + self._cap
        # A step that begins with an empty line takes two requests.
        sent = 2 * self._most_steps * (prompt_tokens + self._cap)
        return Ceiling(candidates * decoded, candidates * sent)

    def most_requests(self, budget: Budget) -> int:
        return 1 if _n_candidates(budget) == 1 else 2 * self._most_steps * _n_candidates(budget)

    def _next_round(self, beam: _Beam) -> Task:
        """Start a round of draws, or yield the attempt if the search is over.

        The budget is shared evenly among the kept solutions. The share of one that has ended is not spent.
        """
        n_candidates = _n_candidates(beam.budget)
        draws = [(beam.kept[draw % len(beam.kept)], draw // len(beam.kept)) for draw in range(n_candidates)]
        draws = [(parent, draw) for parent, draw in draws if not self._has_ended(parent)]
        if beam.refusal is not None or not draws:
            yield self._attempt(beam)
            return
        beam.drawn, beam.n_asked = [], len(draws)
        for parent, draw in draws:
            yield self._draw(beam, parent, draw)

    def _draw(self, beam: _Beam, parent: _Candidate, draw: int) -> Task:
        """Draw one candidate. The last draw of a round to end ranks them all and starts the next round."""
        try:
            candidate = yield from self._step(beam, parent, (*parent.path, draw))
        except PromptRefused as error:
            candidate, beam.refusal = parent, str(error)
        beam.drawn.append(candidate)
        if len(beam.drawn) == beam.n_asked:
            if beam.refusal is None:
                beam.kept = self._best(beam)
            yield self._next_round(beam)

    def _step(
        self, beam: _Beam, parent: _Candidate, path: tuple[int, ...]
    ) -> Generator[TokenRequest, TokenCompletion, _Candidate]:
        """Extend `parent` by one line that is not empty. The last step allowed runs to the reply's end."""
        room = self._cap - len(parent.token_ids)
        is_last = len(path) == self._most_steps or _n_candidates(beam.budget) == 1
        stop_text, room = (None, room) if is_last else (_STEP_END, min(room, _MOST_STEP_TOKENS))
        step: Ids = ()
        finished = False
        for part in range(2):
            context = beam.prompt + parent.token_ids + step
            request = beam.job.request(context, room - len(step), f"step {path}", part, stop_text=stop_text)
            completion = yield from self.generate(request)
            more = completion.token_ids
            if stop_text and stop_text in self.engine.decode(more):
                more = more[: self.shortest_prefix(more, lambda said: _STEP_END in said)]
            step += more
            finished = completion.finish == "end" and more == completion.token_ids
            beam.tokens += len(more)
            beam.sent_tokens += len(context)
            beam.cached_tokens += min(completion.cached_tokens or 0, len(context))
            beam.model_version = completion.model_version
            if finished or len(step) == room or self.engine.decode(step).strip():
                break
        return _Candidate(parent.token_ids + step, path, finished)

    def _best(self, beam: _Beam) -> list[_Candidate]:
        """The best solutions, to keep for the next round.

        Identical solutions are scored once. A tie goes to the one that ended or was drawn first.
        """
        new = sorted(beam.drawn, key=lambda one: one.path)
        if _n_candidates(beam.budget) > 1:
            distinct = dict.fromkeys(one.token_ids for one in new)
            rewards = {ids: self._reward(beam.job.problem, self.text(ids)) for ids in distinct}
            new = [one._replace(reward=rewards[one.token_ids]) for one in new]
            beam.reward_calls += len(rewards)
        ranked = sorted([*filter(self._has_ended, beam.kept), *new], key=self._rank)
        return ranked[: math.ceil(_n_candidates(beam.budget) / self._width)]

    def _rank(self, candidate: _Candidate) -> tuple[bool, float]:
        """The sort key: by reward, but with cut-off solutions last, since they can reach no answer."""
        return self._has_ended(candidate) and not candidate.finished, -candidate.reward

    def _has_ended(self, candidate: _Candidate) -> bool:
        is_cut = len(candidate.token_ids) >= self._cap or len(candidate.path) >= self._most_steps
        return candidate.finished or is_cut

    def _attempt(self, beam: _Beam) -> Attempt:
        best = beam.kept[0]
        # A server bills the context of every request. A model in this process reads a shared prefix once.
        is_billed = ENGINES[self.engine.info.kind].remote
        return Attempt(
            0,
            beam.job.problem.id,
            beam.job.sample,
            beam.budget,
            PENDING if beam.refusal is None else refusal(beam.refusal),
            response="" if beam.refusal is not None else self.text(best.token_ids),
            tokens=beam.tokens,
            prompt_tokens=beam.sent_tokens if is_billed else len(beam.prompt),
            cached_tokens=beam.cached_tokens if is_billed else None,
            truncated=not best.finished and beam.refusal is None,
            thinking_open=self.opens_thinking,
            reward_calls=beam.reward_calls,
            model_version=beam.model_version,
        )


def _n_candidates(budget: Budget) -> int:
    return counted_budget(budget) or 1


class StepReward:
    def __init__(self, function: UserFunction) -> None:
        self._function = function
        self.record = function.record

    def __call__(self, problem: Problem, solution: str) -> float:
        """The reward of a partial solution.

        A failure ends the sweep, since a search that went on without its reward would pass for one with it.
        """
        try:
            reward = self._function.reward(Submission(solution, problem))
        except Exception as error:
            fault = str(error) or type(error).__name__
        else:
            if not isinstance(reward, Verdict):
                return reward
            fault = reward.detail or "it raised"
        raise ThinkledgerError(
            f"--reward failed on problem {problem.id}: {fault}. It must give a number for any beginning of a"
            f" solution, such as {solution[-200:]!r}."
        )
