"""What the methods on a token engine have in common. They splice ids, never text."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from math import fsum, isnan, nan
from pkgutil import resolve_name
from typing import Any, NamedTuple

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import EngineError, TokenCompletion, TokenEngine, TokenRequest
from thinkledger.engines.templates import PromptRefused, TemplateRefusal
from thinkledger.grading.boxes import first_box_end
from thinkledger.runs.methods.cues import Cue
from thinkledger.runs.methods.job import Job, Method, Task
from thinkledger.runs.methods.markers import Markers
from thinkledger.runs.prompts import Prompter
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.run_records import Problem
from thinkledger.schema.worker_threads import WorkerThreads

Ids = tuple[int, ...]
Logprobs = tuple[float, ...]
"""One for each token, NaN where it is not known. Unknown ones at the end may be left out."""

_TEMPLATE_TAIL_TOKENS = 64
_RENDERING_THREADS = 64
_REPLY_TOKENS, _THINKING_REPLY_TOKENS = 1_024, 8_192
_LEAST_KNOWN_SHARE = 0.9
"""The share of an attempt's tokens that must have log-probabilities for it to get a confidence.

It is below 1 because llama.cpp gives none for a token that is only part of a character.
"""


class Conclusion(NamedTuple):
    text: str
    tokens: int
    truncated: bool
    logprobs: Logprobs
    completion: TokenCompletion


def reply_cap(settings: Mapping[str, Any]) -> int:
    """The cap on a reply in tokens, where the budget counts something else. Thinking models get more."""
    return settings["output_cap"] or (
        _THINKING_REPLY_TOKENS if settings["thinking_markers"] else _REPLY_TOKENS
    )


def method_class(name: str) -> "type[TokenMethod]":
    found: type[TokenMethod] = resolve_name(f"{__package__}.{METHODS[name].implementation}")
    return found


class TokenMethod(Method):
    notice = ""
    """What the model is told of the method's own cue, after the style's instruction."""
    wording: Mapping[str, str] = {}
    """What the method splices in by default, which is part of a run's identity."""

    def __init__(self, engine: TokenEngine, prompter: Prompter, markers: Markers | None) -> None:
        self.engine = engine
        self.prompter = prompter
        self.markers = markers
        self.upcoming: Sequence[Problem] = ()
        """The problems that will be asked for, in their order."""
        self._prompts: dict[Problem, Sequence[int] | PromptRefused] = {}
        tail = engine.decode(
            engine.render(prompter.messages(Problem("", None, "?")))[-_TEMPLATE_TAIL_TOKENS:]
        ).rstrip()
        self.thinking_is_off = bool(markers) and _ends_closed(tail, markers)
        self.opens_thinking = bool(
            markers and markers.start and tail.endswith(markers.start.strip()) and not self.thinking_is_off
        )
        self.stop_ids = engine.encode(markers.stop) if markers else ()

    def prompt(self, problem: Problem) -> Ids:
        if problem not in self._prompts:
            if ENGINES[self.engine.info.kind].remote and problem in self.upcoming:
                self._render_ahead(self.upcoming[self.upcoming.index(problem) :])
            else:
                self._prompts[problem] = self._render(problem)
        prompt = self._prompts[problem]
        if isinstance(prompt, PromptRefused):
            raise prompt
        return tuple(prompt)

    def _render_ahead(self, problems: Sequence[Problem]) -> None:
        """Render these prompts in parallel. One at a time, each would cost a round trip to the server."""
        missing = [problem for problem in problems if problem not in self._prompts]
        with WorkerThreads(_RENDERING_THREADS) as threads:
            self._prompts.update(zip(missing, threads.map(self._render, missing), strict=True))

    def _render(self, problem: Problem) -> Sequence[int] | PromptRefused:
        try:
            return array("i", self.engine.render(self.prompter.messages(problem)))
        except PromptRefused as refusal:
            return refusal
        except TemplateRefusal as refusal:
            raise TemplateRefusal(f"Problem {problem.id}: {refusal}") from None

    def prompt_tokens(self, problem: Problem) -> int:
        try:
            return len(self.prompt(problem))
        except PromptRefused:
            return 0

    def text(self, token_ids: Ids) -> str:
        """Decode the tokens without the end of the turn, which counts as generated but is not text."""
        if not token_ids or token_ids[-1] not in self.engine.end_ids:
            return self.engine.decode(token_ids)
        return self.engine.decode(token_ids[:-1]).removesuffix(
            self.markers.splices.ending if self.markers else ""
        )

    def is_thinking(self, text: str) -> bool:
        """Whether a turn that begins with this text has begun to think."""
        return self.markers is not None and (self.opens_thinking or self.markers.start in text)

    def has_thought(self, text: str) -> bool:
        """Whether there is anything between the markers."""
        if self.markers is None or not (self.is_thinking(text) or self.markers.end in text):
            return False
        inside = text.partition(self.markers.stop)[0].replace(self.markers.splices.opening.strip(), "", 1)
        return bool(inside.replace(self.markers.start, "", 1).strip())

    def closing_and(self, cue: Cue) -> str:
        """The text that closes the thinking, followed by the cue."""
        return (self.markers.splices.closing if self.markers else "\n\n") + cue.text.lstrip("\n")

    def generate(self, request: TokenRequest) -> Generator[TokenRequest, TokenCompletion, TokenCompletion]:
        """Send a request. Returns at most `max_tokens` ids, with the finish `length` if they were cut off."""
        completion = yield request
        if completion.refusal is not None:
            raise PromptRefused(completion.refusal)
        token_ids = completion.token_ids[: request.max_tokens]
        if completion.finish == "length" and len(token_ids) < request.max_tokens:
            raise EngineError(
                f"The engine cut a reply at {len(token_ids)} tokens where {request.max_tokens} were allowed,"
                " which would pass for a plateau. Raise its own limits, or lower --budgets."
            )
        finish = completion.finish if token_ids == completion.token_ids else "length"
        # Some engines say `length` when the very last token allowed is the one that ends the turn.
        if token_ids and token_ids[-1] in self.engine.end_ids:
            finish = "end"
        if finish == completion.finish and token_ids == completion.token_ids and not completion.logprobs:
            return completion
        # Rounded as a trace stores them, so that a later cut has the confidence of an earlier one.
        logprobs = tuple(array("f", completion.logprobs[: len(token_ids)]))
        return replace(completion, token_ids=token_ids, finish=finish, logprobs=logprobs)

    def conclude(
        self, job: Job, context: Ids, position: int, cap: int, cue: Cue
    ) -> Generator[TokenRequest, TokenCompletion, Conclusion]:
        """What the model says after `context`, up to its first closed box if the cue asks for one."""
        request = job.request(context, cap, "conclusion", position, stop_at_box=cue.stop_at_box)
        completion = yield from self.generate(request)
        token_ids, cut = completion.token_ids, completion.finish == "length"
        text = self.text(token_ids)
        if cue.stop_at_box and (end := first_box_end(text)) is not None:
            boxed = text[:end]
            length, cut = self.shortest_prefix(token_ids, lambda said: said.startswith(boxed)), False
            if length < len(token_ids):
                token_ids, text = token_ids[:length], self.text(token_ids[:length])
        elif cue.scored is not None and self.markers:
            # We have closed the thinking already. If the model closes it again, the text before that is its
            # answer.
            answer, stop, _ = text.partition(self.markers.stop)
            if stop and answer.strip():
                text, cut = answer.rstrip(), False
        return Conclusion(text, len(token_ids), cut, completion.logprobs[: len(token_ids)], completion)

    def shortest_prefix(self, token_ids: Sequence[int], holds: Callable[[str], bool]) -> int:
        """The length of the shortest prefix whose text satisfies `holds`, given that the whole text does."""
        last = len(token_ids)
        # Most engines have stopped at the right token.
        if not holds(self.engine.decode(token_ids[:-1])):
            return last
        return bisect_left(
            range(last), True, key=lambda length: holds(self.engine.decode(token_ids[:length]))
        )


def _ends_closed(tail: str, markers: Markers | None) -> bool:
    return markers is not None and (
        tail.endswith(markers.end.strip()) or (tail.endswith(markers.stop) and markers.start in tail)
    )


def unless_refused(job: Job, task: Task, budgets: Iterable[int]) -> Task:
    """Run `task`. If a request is refused, yield a refused attempt for each of the `budgets` still left."""
    try:
        yield from task
    except PromptRefused as refusal:
        for budget in budgets:
            yield job.refused(budget, str(refusal))


def one_each(logprobs: Logprobs, token_ids: Ids) -> Logprobs:
    return logprobs[: len(token_ids)] + (nan,) * (len(token_ids) - len(logprobs))


def if_any_known(logprobs: Logprobs) -> Logprobs:
    return () if all(map(isnan, logprobs)) else logprobs


def observed(
    logprobs: Logprobs,
    completions: Sequence[TokenCompletion],
    prompt_tokens: int,
    tokens: int,
    *,
    fresh: bool,
    whole: bool,
) -> dict[str, Any]:
    """The fields of an `Attempt` that come from the requests behind it.

    `fresh` means that the requests began with the bare prompt, and `whole` that they generated nothing beyond
    this attempt.
    """
    known = list(filterfalse(isnan, logprobs))
    enough = known and len(known) >= _LEAST_KNOWN_SHARE * tokens
    cached = completions[0].cached_tokens if fresh and completions else None
    seconds = [one.seconds for one in completions if one.seconds is not None] if fresh and whole else None
    return {
        "tokens": tokens,
        "prompt_tokens": prompt_tokens,
        "confidence": fsum(known) / len(known) if enough else None,
        "cached_tokens": cached and min(cached, prompt_tokens),
        "seconds": sum(seconds) if seconds and len(seconds) == len(completions) else None,
        "model_version": completions[-1].model_version if completions else None,
    }
