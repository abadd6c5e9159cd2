"""`direct` and `early-stop`: decode once to the largest budget, cut, and fork only the conclusions."""

from collections.abc import Mapping
from typing import NamedTuple

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import TokenCompletion, TokenEngine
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
from thinkledger.runs.prompts import INTERRUPTION, INTERRUPTION_NOTICE, Prompter
from thinkledger.schema.method_table import LONG_ANSWER_TOKENS, METHODS
from thinkledger.schema.run_records import PENDING, Attempt
from thinkledger.schema.vocabulary import Budget

_LEAST_ALPHA: int = METHODS["early-stop"].settings["alpha"]


class _Cut(NamedTuple):
    """A trace up to one budget."""

    budget: int
    token_ids: Ids
    text: str
    logprobs: Logprobs
    completions: tuple[TokenCompletion, ...]
    whole: bool
    """Whether this is all of the trace so far."""
    truncated: bool


class Direct(TokenMethod):
    def start(self, job: Job) -> Task:
        unanswered = list(job.token_budgets)
        return unless_refused(job, self._cut_trace(job, unanswered), unanswered)

    def _cut_trace(self, job: Job, unanswered: list[int]) -> Task:
        """Extend the trace as far as each budget needs, and make an attempt of what fits in that budget.

        Each budget is then removed from `unanswered`, so that a refusal counts only against the rest.
        """
        prompt = self.prompt(job.problem)
        trace, completions = job.trace or job.new_trace((), "", False), []
        for budget, goal in zip(job.token_budgets, self._goals(job), strict=True):
            length, stored = budget - self._reserved(budget), len(trace.token_ids)
            if stored < length and not trace.finished:
                request = job.request(prompt + trace.token_ids, goal - stored, "trace", stored)
                more = yield from self.generate(request)
                completions.append(more)
                token_ids, finished = trace.token_ids + more.token_ids, more.finish != "length"
                logprobs = one_each(one_each(trace.logprobs, trace.token_ids) + more.logprobs, token_ids)
                trace = job.new_trace(
                    token_ids, self.text(token_ids), finished, logprobs=if_any_known(logprobs)
                )
                yield trace
            kept = trace.token_ids[:length]
            whole = len(kept) == len(trace.token_ids)
            text, truncated = trace.text if whole else self.text(kept), not (whole and trace.finished)
            cut = _Cut(budget, kept, text, trace.logprobs[:length], tuple(completions), whole, truncated)
            unanswered.remove(budget)
            yield self._attempt_at(job, prompt, cut)

    def extra_tokens(self) -> int:
        return 0

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling:
        if job.trace and job.trace.finished:
            return Ceiling(0, 0)
        stored = len(job.trace.token_ids) if job.trace else 0
        lengths = sorted({stored, *(goal for goal in self._goals(job) if goal > stored)})
        return Ceiling(lengths[-1] - stored, sum(prompt_tokens + length for length in lengths[:-1]))

    def _reserved(self, budget: int) -> int:
        """The part of a budget that is kept back from the trace."""
        return 0

    def _goals(self, job: Job) -> list[int]:
        """For each budget, the length in tokens to extend the trace to, if it is too short for that budget.

        The embedded engine resumes from its cache at no cost, so there a greedy trace pauses at each budget,
        and forks share its batch. Elsewhere a pause would send the prompt again, or change a sample.
        """
        budgets, is_greedy = job.token_budgets, not (job.sampling and job.sampling.temperature)
        if is_greedy and ENGINES[self.engine.info.kind].resumes_for_free:
            return [budget - self._reserved(budget) for budget in budgets]
        return [budgets[-1] - self._reserved(budgets[-1])] * len(budgets)

    def _attempt_at(self, job: Job, prompt: Ids, cut: _Cut) -> "Attempt | Task":
        """The attempt at a cut, or a task that goes on from there to make it."""
        tokens = len(cut.token_ids)
        return Attempt(
            0,
            job.problem.id,
            job.sample,
            cut.budget,
            PENDING,
            response=cut.text,
            truncated=cut.truncated,
            thinking_tokens=self._thinking_tokens(cut.token_ids, cut.text),
            thinking_open=self.opens_thinking,
            **observed(
                cut.logprobs, cut.completions, len(prompt), tokens, fresh=not job.trace, whole=cut.whole
            ),
        )

    def _thinking_tokens(self, token_ids: Ids, text: str) -> int | None:
        """The number of thinking tokens, markers included. 0 if it is empty, None if there are no markers."""
        if self.markers is None:
            return None
        if not self.has_thought(text):
            return 0
        if (stop := self.markers.stop) not in text:
            return len(token_ids)
        if len(self.stop_ids) == 1 and self.stop_ids[0] in token_ids:
            return token_ids.index(self.stop_ids[0]) + 1
        return self.shortest_prefix(token_ids, lambda said: stop in said)


class EarlyStop(Direct):
    notice = INTERRUPTION_NOTICE
    wording: Mapping[str, str] = {"cue": INTERRUPTION}

    def __init__(
        self, engine: TokenEngine, prompter: Prompter, markers: Markers | None, alpha: int | None, cue: Cue
    ) -> None:
        """`alpha` is the tokens kept for the answer. If None, it is half of each budget, within limits."""
        super().__init__(engine, prompter, markers)
        self._alpha = alpha
        self._cue = cue
        self._after_closing = self.closing_and(cue) if markers else cue.text
        self._ids_of = {text: engine.encode(text) for text in (cue.text, self._after_closing)}

    def extra_tokens(self) -> int:
        may_close = self.markers and (self._cue.scored is not None or self.markers.stop != self.markers.end)
        return len(self._ids_of[self._after_closing if may_close else self._cue.text])

    def ceiling(self, job: Job, prompt_tokens: int) -> Ceiling:
        decoded, sent = super().ceiling(job, prompt_tokens)
        cuts = {budget: budget - self._reserved(budget) for budget in job.token_budgets}
        if job.trace and job.trace.finished:
            cuts = {budget: cut for budget, cut in cuts.items() if cut < len(job.trace.token_ids)}
        kept = sum(cuts.values())
        sent += kept + len(cuts) * (prompt_tokens + self.extra_tokens())
        return Ceiling((decoded or 0) + sum(cuts) - kept, sent)

    def most_requests(self, budget: Budget) -> int:
        return 2

    def _reserved(self, budget: int) -> int:
        return self._alpha or max(_LEAST_ALPHA, min(budget // 2, LONG_ANSWER_TOKENS))

    def _attempt_at(self, job: Job, prompt: Ids, cut: _Cut) -> "Attempt | Task":
        if not cut.truncated:
            return super()._attempt_at(job, prompt, cut)
        return unless_refused(job, self._interrupt(job, prompt, cut), [cut.budget])

    def _interrupt(self, job: Job, prompt: Ids, cut: _Cut) -> Task:
        reasoning, kept = cut.text, cut.token_ids
        spliced = self._splice_after(reasoning)
        spliced_ids = self._ids_of.get(spliced) or self.engine.encode(spliced)
        conclusion = yield from self.conclude(
            job, prompt + (kept + spliced_ids), len(kept), self._reserved(cut.budget), self._cue
        )
        # The study's cue tells the grader that the answer comes first, whatever the model adds after it.
        scored = spliced if self._cue.scored is None else self._cue.scored
        yield Attempt(
            0,
            job.problem.id,
            job.sample,
            cut.budget,
            PENDING,
            response=reasoning + spliced + conclusion.text,
            truncated=conclusion.truncated,
            spliced_tokens=len(spliced_ids),
            thinking_tokens=self._thinking_tokens(kept, reasoning),
            graded_from=len(reasoning) + len(spliced) - len(scored),
            **observed(
                cut.logprobs + conclusion.logprobs,
                (*cut.completions, conclusion.completion),
                len(prompt),
                len(kept) + conclusion.tokens,
                fresh=not job.trace,
                whole=cut.whole,
            ),
        )

    def _splice_after(self, reasoning: str) -> str:
        if self.markers is None or not self.is_thinking(reasoning) or self.markers.end in reasoning:
            return self._cue.text
        _, stop, rest = reasoning.partition(self.markers.stop)
        if not stop:
            # The study's cue interrupts the thinking itself. Any other answer must come after it.
            return self._cue.text if self._cue.scored is None else self._after_closing
        # The cut has fallen inside the closing, which is completed.
        closing = self._after_closing.lstrip()
        return closing.removeprefix(stop + rest) if closing.startswith(stop + rest) else self._cue.text
