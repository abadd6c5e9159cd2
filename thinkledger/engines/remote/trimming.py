"""Detecting that Ollama has silently cut a prompt down to its context, and answered what was left."""

from dataclasses import replace
from typing import Any

from thinkledger.engines.interface import ChatCompletion, ChatRequest, EngineError
from thinkledger.engines.remote.client import Client, text_length
from thinkledger.engines.templates import content_parts

_DEFAULT_CONTEXT = 4096
_USUAL_CONTEXTS = [2**power for power in range(11, 18)]
_FEWEST_CHARACTERS_PER_TOKEN, _MOST_CHARACTERS_PER_TOKEN = 3, 5
"""The range of characters per token in ordinary text."""
_SLACK_TOKENS = 4


class TrimCheck:
    def __init__(self, client: Client, model: str) -> None:
        self._client, self._model = client, model
        self._context: int | None = None

    def checked(self, request: ChatRequest, completion: ChatCompletion) -> ChatCompletion:
        """A reply to a trimmed prompt becomes a refusal, and keeps its counts."""
        n_read = completion.prompt_tokens
        if not n_read or not self._was_trimmed(request, n_read, completion.model_version or ""):
            return completion
        refusal = (
            f"The prompt is longer than the server's context, and it read only {n_read:,} tokens of it."
            " For Ollama, raise OLLAMA_CONTEXT_LENGTH."
        )
        return replace(completion, content="", reasoning="", tool_calls=(), finish="stop", refusal=refusal)

    def _was_trimmed(self, request: ChatRequest, n_read: int, model_version: str) -> bool:
        if "fp_ollama" in model_version or self._client.url.port == 11434:
            # It cuts one long message at the context, and drops whole messages from a long conversation.
            context, n_characters = self._ollama_context(), text_length([*request.messages, *request.tools])
            is_too_long = n_characters > _MOST_CHARACTERS_PER_TOKEN * context
            may_be_too_long = n_characters > _FEWEST_CHARACTERS_PER_TOKEN * context
            return (
                abs(n_read - context) <= _SLACK_TOKENS
                or (is_too_long and n_read < context)
                or (may_be_too_long and n_read < _n_words(request))
            )
        # Behind a gateway, the only sign is a token count that equals a usual context
        # size and is too small for the prompt.
        is_a_context = any(abs(n_read - size) <= _SLACK_TOKENS for size in _USUAL_CONTEXTS)
        return is_a_context and n_read < _n_words(request)

    def _ollama_context(self) -> int:
        """The model's context length in tokens. Ollama lists it for loaded models, so ask after a reply."""
        if self._context is None:
            root = self._client.url.path.rstrip("/").removesuffix("/v1")
            try:
                context = self._client.call(f"{root}/api/ps", None, self._listed_context)
            except EngineError:
                context = None
            self._context = context or _DEFAULT_CONTEXT
        return self._context

    def _listed_context(self, reply: Any) -> int | None:
        names = (self._model, f"{self._model}:latest")
        cards = (card for card in reply.get("models", ()) if card.get("name") in names)
        return next((card.get("context_length") for card in cards), None)


def _n_words(request: ChatRequest) -> int:
    """The number of words in the prompt, which is a lower bound on its tokens."""
    parts = (part for message in request.messages for part in content_parts(message))
    return sum(len(part.get("text", "").split()) for part in parts)
