"""Choosing the tokens of each forward pass: one for every running sequence, and a share of new prompts."""

from array import array
from collections import deque
from dataclasses import dataclass, field

from thinkledger.engines.embedded.prefix_tree import PrefixTree
from thinkledger.engines.interface import Finish, TokenCompletion, TokenRequest

PROMPT_TOKENS_PER_STEP = 512
_ADMITTED_SHARE = 0.8
"""Running sequences may reserve this share of the cache. The rest keeps finished traces until their forks are
admitted.
"""


@dataclass(eq=False)
class Decoding:
    ticket: int
    request: TokenRequest
    generated: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    path: "array[int]" = field(default_factory=lambda: array("q"))
    """The slots of the tokens that are in the cache."""

    @property
    def length(self) -> int:
        return len(self.request.prompt_ids) + len(self.generated)

    @property
    def most_slots(self) -> int:
        return len(self.request.prompt_ids) + self.request.max_tokens

    def append(self, token: int, logprob: float) -> None:
        self.generated.append(token)
        self.logprobs.append(logprob)

    def completion(self, finish: Finish) -> TokenCompletion:
        return TokenCompletion(tuple(self.generated), finish, tuple(self.logprobs))


@dataclass(frozen=True)
class RowSpan:
    """One sequence's rows in a step. They are the last tokens of its `path`."""

    rows: range
    path: "array[int]"


@dataclass
class ForwardPass:
    """One forward pass. Its rows are tokens of many sequences, side by side and without padding."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    row_of_slot: dict[int, int] = field(default_factory=dict)
    spans: list[RowSpan] = field(default_factory=list)
    next_token_rows: dict[Decoding, int] = field(default_factory=dict)
    known_tokens: dict[Decoding, tuple[int, float]] = field(default_factory=dict)
    """Next tokens that need no computing, with their log-probabilities, because another greedy sequence has
    already taken the same path. One method's trace may repeat another's in this way.
    """
    n_prompt_tokens: int = 0


class PassPlanner:
    def __init__(self, n_slots: int, batch_size: int) -> None:
        self.tree = PrefixTree(n_slots)
        self.waiting: deque[Decoding] = deque()
        self.running: list[Decoding] = []
        self._batch_size = batch_size

    def add(self, generation: Decoding) -> None:
        """Queue a sequence. One that continues a sequence that has just stopped goes to the front, so that it
        runs before new ones evict its prefix from the cache.
        """
        path = self.tree.cached_prefix(generation.request.cache_scope, generation.request.prompt_ids)
        if self.tree.count_held(path) < len(path) and 2 * len(path) > generation.length:
            self.waiting.appendleft(generation)
        else:
            self.waiting.append(generation)

    def next_step(self) -> ForwardPass:
        step = ForwardPass()
        for generation in self.running:
            self._advance(generation, step)
        while self.waiting and step.n_prompt_tokens < PROMPT_TOKENS_PER_STEP and self._fits(self.waiting[0]):
            self.running.append(self.waiting.popleft())
            self._advance(self.running[-1], step)
        return step

    def retire(self, generation: Decoding) -> None:
        self.running.remove(generation)
        self.tree.release(generation.path)

    def _fits(self, candidate: Decoding) -> bool:
        """Whether the batch and the cache have room for `candidate`.

        Room is reserved up to each request's `max_tokens`, so no request is ever evicted and computed twice.
        """
        if not self.running:
            return True
        if len(self.running) >= self._batch_size:
            return False
        request = candidate.request
        promised = sum(generation.most_slots - len(generation.path) for generation in self.running)
        cached = self.tree.cached_prefix(request.cache_scope, request.prompt_ids)
        needed = candidate.most_slots - self.tree.count_held(cached)
        return self.tree.n_held + promised + needed <= _ADMITTED_SHARE * self.tree.n_slots

    def _advance(self, generation: Decoding, step: ForwardPass) -> None:
        """Add a sequence's uncached tokens to `step`. A slot that an earlier sequence fills in this same step
        counts as cached.
        """
        prompt, path, first_row = generation.request.prompt_ids, generation.path, len(step.tokens)
        for position in range(len(path), generation.length):
            in_prompt = position < len(prompt)
            if in_prompt and step.n_prompt_tokens >= PROMPT_TOKENS_PER_STEP:
                break
            token = prompt[position] if in_prompt else generation.generated[-1]
            slot, is_new = self.tree.hold(path[-1] if path else generation.request.cache_scope, token)
            path.append(slot)
            is_last = len(path) == generation.length
            if is_last and slot in self.tree.likeliest and not generation.request.sampling.temperature:
                step.known_tokens[generation] = self.tree.likeliest[slot]
                break
            # Logits are not cached, so a last token is computed even if its keys are there.
            if is_new or (is_last and slot not in step.row_of_slot):
                step.row_of_slot[slot] = len(step.tokens)
                step.tokens.append(token)
                step.positions.append(position)
                step.n_prompt_tokens += in_prompt
            if is_last:
                step.next_token_rows[generation] = step.row_of_slot[slot]
        if len(step.tokens) > first_row:
            step.spans.append(RowSpan(range(first_row, len(step.tokens)), path))
