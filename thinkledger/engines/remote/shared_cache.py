"""Avoiding overflow on llama.cpp, whose slots may share one cache while each reports all of it as its
context.
"""

from collections.abc import Callable
from threading import Condition
from typing import TypeVar

from thinkledger.engines.interface import TokenRequest
from thinkledger.engines.remote.client import Refusal

Result = TypeVar("Result")

_OVERFLOW = "Context size has been exceeded"


class SharedCache:
    """After the first overflow, limits the requests in flight to those whose prompts and caps fit
    together.
    """

    def __init__(self, context_length: int | None) -> None:
        self._context_length = context_length or 0
        self._is_shared = False
        self._held = 0
        self._changed = Condition()

    def run(self, request: TokenRequest, send: Callable[[], Result]) -> Result:
        tokens = len(request.prompt_ids) + request.max_tokens
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: (
                        not (self._is_shared and self._held and self._held + tokens > self._context_length)
                    )
                )
                self._held += tokens
                was_careful = self._is_shared
            try:
                return send()
            except Refusal as refusal:
                if was_careful or _OVERFLOW not in refusal.said:
                    raise
                self._is_shared = True
            finally:
                with self._changed:
                    self._held -= tokens
                    self._changed.notify_all()
