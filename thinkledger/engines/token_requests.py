"""The parts of a token request that every engine reads alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from thinkledger.engines.interface import EngineError, Finish, TokenRequest
from thinkledger.grading.boxes import first_box_end
from thinkledger.schema.spellings import content_hash

_MOST_BYTES_PER_CHARACTER = 4


@dataclass(frozen=True)
class StopRule:
    end_ids: frozenset[int]
    decode: Callable[[Sequence[int]], str]

    def finish(self, request: TokenRequest, generated: Sequence[int]) -> Finish | None:
        """Why the sequence ends here, or None. Call it after every token, since only the newest
        is checked.
        """
        if generated[-1] in self.end_ids and not request.ignore_end:
            return "end"
        if generated[-1] in request.stop_ids or self._stops_on_text(request, generated):
            return "stop"
        return "length" if len(generated) >= request.max_tokens else None

    def _stops_on_text(self, request: TokenRequest, generated: Sequence[int]) -> bool:
        if request.stop_text:
            tail = generated[-_MOST_BYTES_PER_CHARACTER * len(request.stop_text) - 1 :]
            if request.stop_text in self.decode(tail):
                return True
        return (
            request.stop_at_box
            and "}" in self.decode(generated[-1:])
            and first_box_end(self.decode(generated)) is not None
        )


def scope_salt(request: TokenRequest) -> dict[str, str]:
    """The field that tells vLLM and SGLang a cache scope. It is hashed, as they limit its length and
    characters.
    """
    return {"cache_salt": content_hash(request.cache_scope)} if request.cache_scope else {}


def require_room(request: TokenRequest, context_length: int | None) -> None:
    """Raise if the prompt and `max_tokens` do not fit the context.

    Past its context a model writes nonsense, and some servers silently trim the prompt or the cap instead.
    """
    n_prompt = len(request.prompt_ids)
    if context_length is not None and n_prompt + request.max_tokens > context_length:
        raise EngineError(
            f"A prompt of {n_prompt} tokens and {request.max_tokens} more exceed the model's context of"
            f" {context_length}. At most {max(0, context_length - n_prompt)} fit: lower the budget."
        )
