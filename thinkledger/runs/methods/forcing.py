"""`force`: s1's budget forcing. The thinking is one trace, and each budget forks an answer from it.

The end of a stretch of thinking was generated, so it counts against the budget although `Wait` replaces
it. A stored trace keeps those ends in its ids, and leaves them out of its text.
"""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

from thinkledger.engines.interface import TokenCompletion, TokenEngine, TokenRequest
from thinkledger.engines.templates import SWITCH_ON
from thinkledger.runs.methods.cues import Cue
from thinkledger.runs.methods.job import Ceiling, Job, Task
from thinkledger.runs.methods.markers import Markers
from thinkledger.runs.methods.token_method import (
    Ids,
    Logprobs,
    TokenMethod,
    if_any_known,
    observed,
    one_each,
    unless_refused,
)
from thinkledger.runs.prompts import ANSWER_CUE, WAIT, Prompter
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import PENDING, Attempt, Trace
from thinkledger.schema.vocabulary import Budget


class _Stretch(NamedTuple):
    """Thinking that was generated without a splice."""

    token_ids: Ids
    kept: int
    """The number of tokens before the one that ended the thinking."""
    ended: bool
    logprobs: Logprobs = ()


class _Thinking(NamedTuple):
    """The thinking as the model is shown it."""

    token_ids: Ids
    generated: int
    spliced: int


class Force(TokenMethod):
    wording: Mapping[str, str] = {"wait": WAIT, "cue": ANSWER_CUE}

    def __init__(
        self,
        engine: TokenEngine,
        prompter: Prompter,
        markers: Markers | None,
        waits: int,
        answer_tokens: int,
        cue: Cue,
    ) -> None:
        super().__init__(engine, prompter, markers)
        if markers and self.thinking_is_off:
            raise ThinkledgerError(
                f"This model's chat template closes the thinking with {markers.stop} before it begins, so"
                f" there is none to force. {SWITCH_ON} Or pass --think-end '' to treat its whole turn as"
                " thinking."
            )
        self._waits = waits
        self._answer_tokens = answer_tokens
        self._cue = cue
        self._opening = engine.encode(markers.splices.opening) if markers and not self.opens_thinking else ()
        self._wait = engine.encode(WAIT)
        self._closing = self.closing_and(cue) if markers else cue.text
        self._closing_ids = engine.encode(self._closing)

    def start(self, job: Job) -> Task:
        return unless_refused(job, self._think_and_fork(job), job.token_budgets)

    def _think_and_fork(self, job: Job) -> Task:
        prompt = self.prompt(job.problem)
        stretches, completions = yield from self._think(job, prompt, job.token_budgets[-1])
        logprobs = if_any_known(sum((stretch.logprobs for stretch in stretches), ()))
        generated = sum(len(stretch.token_ids) for stretch in stretches)
        # Budgets that the thinking never reached all get the one answer.
        budgets_of: dict[_Thinking, list[int]] = {}
        for budget in job.token_budgets:
            budgets_of.setdefault(self._up_to(stretches, budget), []).append(budget)
        for thinking, budgets in budgets_of.items():
            whole = thinking.generated == generated
            answering = self._answer(job, prompt, thinking, budgets, logprobs, completions, whole)
            yield unless_refused(job, answering, budgets)

    def extra_tokens(self) -> int:
        spliced = len(self._opening) + self._waits * len(self._wait) + len(self._closing_ids)
        return spliced + self._answer_tokens

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling:
        budgets, trace = job.token_budgets, job.trace
        stored = len(trace.token_ids) - sum(length for _, length in trace.splices) if trace else 0
        thinking = 0 if trace and trace.finished else max(budgets[-1] - stored, 0)
        passes = min(self._waits + 1, thinking)
        around = prompt_tokens + self.extra_tokens() - self._answer_tokens
        sent = passes * around + max(passes - (not stored), 0) * budgets[-1]
        sent += sum(around + budget for budget in budgets)
        return Ceiling(thinking + self._answer_tokens * len(budgets), sent)

    def most_requests(self, budget: Budget) -> int:
        return self._waits + 2

    def _think(
        self, job: Job, prompt: Ids, budget: int
    ) -> Generator[TokenRequest | Trace, Any, tuple[list[_Stretch], list[TokenCompletion]]]:
        completions = []
        stretches = self._stored(job.trace) if job.trace else [_Stretch((), 0, False)]
        while (generated := sum(len(one.token_ids) for one in stretches)) < budget:
            if stretches[-1].ended:
                if len(stretches) > self._waits:
                    break
                stretches.append(_Stretch((), 0, False))
            context = prompt + self._up_to(stretches, budget).token_ids
            request = job.request(
                context,
                budget - generated,
                f"thinking {len(stretches)}",
                generated,
                stop_ids=frozenset(self.stop_ids if len(self.stop_ids) == 1 else ()),
                stop_text=self.markers.stop if self.markers else None,
            )
            more, last = (yield from self.generate(request)), stretches[-1]
            completions.append(more)
            stretches[-1] = self._stretch(
                last.token_ids + more.token_ids, last.logprobs + more.logprobs, more.finish != "length"
            )
            yield self._as_trace(job, stretches)
        return stretches, completions

    def _answer(
        self,
        job: Job,
        prompt: Ids,
        thinking: _Thinking,
        budgets: Sequence[int],
        logprobs: Logprobs,
        completions: Sequence[TokenCompletion],
        whole: bool,
    ) -> Task:
        before = self.engine.decode(thinking.token_ids)
        # Where it was left to the model whether to think, there may be nothing to close.
        spliced, spliced_ids = self._closing, self._closing_ids
        if self.markers and not (self._opening or self.is_thinking(before)):
            spliced, spliced_ids = self._cue.text, self.engine.encode(self._cue.text)
        context = prompt + (thinking.token_ids + spliced_ids)
        answer = yield from self.conclude(job, context, thinking.generated, self._answer_tokens, self._cue)
        scored = spliced if self._cue.scored is None else self._cue.scored
        thought = self.markers is None or self.has_thought(before)
        seen = observed(
            logprobs[: thinking.generated] + answer.logprobs,
            (*completions, answer.completion),
            len(prompt),
            thinking.generated + answer.tokens,
            fresh=not job.trace,
            whole=whole,
        )
        for budget in budgets:
            yield Attempt(
                0,
                job.problem.id,
                job.sample,
                budget,
                PENDING,
                response=before + spliced + answer.text,
                truncated=answer.truncated,
                thinking_tokens=thinking.generated if thought else 0,
                spliced_tokens=thinking.spliced + len(spliced_ids),
                graded_from=len(before) + len(spliced) - len(scored),
                **seen,
            )

    def _up_to(self, stretches: Sequence[_Stretch], budget: int) -> _Thinking:
        """The thinking as it would be in a run with only this budget."""
        token_ids, generated, spliced = self._opening, 0, len(self._opening)
        for index, stretch in enumerate(stretches):
            if generated == budget:
                break
            if index:
                token_ids, spliced = token_ids + self._wait, spliced + len(self._wait)
            taken = min(len(stretch.token_ids), budget - generated)
            token_ids += stretch.token_ids[: stretch.kept if taken == len(stretch.token_ids) else taken]
            generated += taken
        return _Thinking(token_ids, generated, spliced)

    def _stretch(self, token_ids: Ids, logprobs: Logprobs, stopped: bool) -> _Stretch:
        """A stretch of these tokens, cut at the end-of-thinking marker or else at the end of the turn."""
        kept = len(token_ids)
        if self.markers and (marker := self.markers.stop) in (text := self.engine.decode(token_ids)):
            token_ids = token_ids[: self.shortest_prefix(token_ids, lambda said: marker in said)]
            if token_ids[-len(self.stop_ids) :] == self.stop_ids:
                kept = len(token_ids) - len(self.stop_ids)
            else:
                begins = text.index(marker)
                kept = self.shortest_prefix(token_ids, lambda said: len(said) > begins) - 1
        elif token_ids and token_ids[-1] in self.engine.end_ids:
            kept -= 1
        return _Stretch(token_ids, kept, stopped or kept < len(token_ids), one_each(logprobs, token_ids))

    def _as_trace(self, job: Job, stretches: Sequence[_Stretch]) -> Trace:
        token_ids: Ids = ()
        logprobs: Logprobs = ()
        splices = []
        for index, stretch in enumerate(stretches):
            splice = self._wait if index else self._opening
            splices.append((len(token_ids), len(splice)))
            token_ids += splice + stretch.token_ids
            logprobs += one_each((), splice) + stretch.logprobs
        text = self.engine.decode(self._up_to(stretches, len(token_ids) + 1).token_ids)
        finished = stretches[-1].ended and len(stretches) > self._waits
        return job.new_trace(
            token_ids, text, finished, splices=tuple(splices), logprobs=if_any_known(logprobs)
        )

    def _stored(self, trace: Trace) -> list[_Stretch]:
        """Split a stored trace into stretches, one after each splice. The first splice may be empty."""
        stops = [start for start, _ in trace.splices[1:]] + [len(trace.token_ids)]
        spans = [
            slice(start + length, stop) for (start, length), stop in zip(trace.splices, stops, strict=True)
        ]
        return [
            self._stretch(
                trace.token_ids[span], trace.logprobs[span], span is not spans[-1] or trace.finished
            )
            for span in spans
        ]
