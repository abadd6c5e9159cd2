"""The interface between a sweep and an engine.

Requests are submitted and their results collected later, so that an engine keeps its batch full while the
sweep forks, grades and stores what has come back. Only one thread uses an engine.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Call, Problem, ToolCalls
from thinkledger.schema.vocabulary import Budget

ChatControl = Literal["cap", "thinking-budget", "effort"]
Message = Mapping[str, Any]
"""A message in OpenAI's chat form. Only chat engines take tool calls, their results and images."""
Finish = Literal["end", "stop", "length"]
"""Why a reply ended. `end`: the model ended its turn. `stop`: a stop condition of the request held. `length`:
the reply was cut off.
"""
LostTry = Callable[[Any], bool]
"""A callback that gets the request after each try that failed but may have been billed, such as a 504.

It counts that try as spent, and says whether the spending limit has room for another. It is called from the
request's own thread, and may wait there.
"""


class EngineError(ThinkledgerError):
    """The engine gave no completion. This does not count as an attempt, and is never scored."""


@dataclass(frozen=True)
class EngineSpec:
    """How to open an engine. It can be pickled. Store or print only `keys.without_secrets` of it."""

    model: str
    kind: str | None = None
    """A key of `ENGINES`. None leaves the choice to `engine_kind`."""
    revision: str | None = None
    dtype: str = "auto"
    batch_size: int | None = None
    """Sequences decoded together, or requests in flight. None: the engine's own choice."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the variable that holds the key."""
    unnamed_keys: Literal["any", "providers", "none"] = "any"
    """Which keys may be sent when `api_key_env` is not set. `providers` leaves out THINKLEDGER_API_KEY."""
    retries: int = 5
    trust_remote_code: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    """Passed through: vLLM's engine arguments, or more fields for a server's request body."""
    temperature_was_given: bool = False
    """Whether the user set the temperature. If not, it is left out for a chat service that refuses one."""


@dataclass(frozen=True)
class EngineInfo:
    kind: str
    identity: Mapping[str, Any]
    """What changes outputs: revision, dtype, quantisation. Part of a run's identity."""
    environment: Mapping[str, Any]
    """`version` and `hardware`: recorded, and no part of the identity."""
    capacity: int
    """Requests that must be pending to keep the engine busy."""
    context_length: int | None = None


@dataclass
class Usage:
    """What an engine has spent since it was opened."""

    decoded_tokens: int = 0
    prefill_tokens: int = 0
    """Prompt tokens that were computed; those found in a cache are left out where the engine says so."""


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0
    top_p: float = 1
    seed: int = 0
    """Below 2**31. The same request with the same seed gives the same sample, whatever its batch."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        """From a run's settings. None where the run leaves a chat service's own defaults."""
        return cls(**settings["sampling"]) if settings["sampling"] else None


class TokenRequest(NamedTuple):
    prompt_ids: tuple[int, ...]
    max_tokens: int
    """The most tokens to generate. It must be at least 1."""
    sampling: Sampling = Sampling()
    stop_ids: frozenset[int] = frozenset()
    """Tokens to stop at, besides those that end a turn."""
    stop_text: str | None = None
    stop_at_box: bool = False
    """Stop once a boxed answer is complete. This and `stop_text` only save work: an engine may run on, so the
    caller cuts the ids itself.
    """
    cache_scope: str = ""
    """A cached prefix may be reused only within one scope."""
    affinity: int = 0
    """Requests with the same value continue each other, so a pool sends them all to the same replica."""
    ignore_end: bool = False
    """Go on past the end of the turn, to time a given length."""


@dataclass(frozen=True)
class TokenCompletion:
    token_ids: tuple[int, ...]
    """The generated tokens, including the one that ended the turn or stopped it."""
    finish: Finish
    logprobs: tuple[float, ...] = field(default=(), compare=False)
    """Each token's log-probability, before temperature and top-p. It is empty if the engine gives none, and
    NaN for a token that lacks one.
    """
    cached_tokens: int | None = field(default=None, compare=False)
    """How many of the prompt's tokens were read from a cache."""
    model_version: str | None = None
    """The model's name and version, as the reply gives them."""
    seconds: float | None = field(default=None, compare=False)
    """How long the request took, where it was timed on its own, as on a server."""
    refusal: str | None = None
    """The server's message, if it refused this one prompt. There are no tokens then."""


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    control: ChatControl
    budget: Budget
    max_tokens: int | None = None
    """The cap on all output, where `control` is not itself the cap."""
    sampling: Sampling | None = None
    """None leaves the provider's defaults, which some reasoning models insist on."""
    tools: tuple[Mapping[str, Any], ...] = ()
    tool_choice: str | Mapping[str, Any] | None = None
    response_format: Mapping[str, Any] | None = None
    """`tools`, `tool_choice` and `response_format` are in OpenAI's chat form, whichever API they
    are sent to.
    """
    problem: Problem | None = field(default=None, compare=False, repr=False)
    """The problem being asked. A user's app is given the whole of it."""


@dataclass(frozen=True)
class ChatCompletion:
    content: str
    reasoning: str
    finish: Finish
    prompt_tokens: int | None
    output_tokens: int | None
    """The tokens generated, including thinking, even if the provider reports that separately."""
    thinking_tokens: int | None
    cached_tokens: int | None = None
    """How many of the `prompt_tokens` were read from a cache."""
    usd: float | None = None
    """The dollars charged, if the service reports them."""
    seconds: float | None = field(default=None, compare=False)
    """How long the successful try took, without any wait before it."""
    confidence: float | None = None
    """The mean log-probability of the reply's tokens."""
    model_version: str | None = None
    refusal: str | None = None
    """The service's message, if it refused this one prompt."""
    tool_calls: ToolCalls = ()
    tier: str | None = None
    host: str | None = None
    """The host that served the request, if a router such as OpenRouter reports it."""
    cache_write_tokens: int | None = None
    """How many of the `prompt_tokens` were written to a cache. They are not among the `cached_tokens`."""
    first_token_seconds: float | None = field(default=None, compare=False)
    """Seconds until the answer or a tool call began, after any thinking. None if the reply was
    not streamed.
    """
    calls: tuple[Call, ...] = ()
    """The requests that the user's app made."""
    steps: int | None = None
    """Their number, which can be 0. None if no app answered."""
    score: float | None = None
    """From 0 to 1, where the app scored itself."""
    error: str | None = None
    """The error, if the app failed. A failure counts as an attempt, and scores 0."""


Request = TypeVar("Request", contravariant=True)
Completion = TypeVar("Completion", covariant=True)


class Engine(Protocol[Request, Completion]):
    """What every engine offers. Opening one is cheap: only `load` reads weights, and a finished sweep never
    calls it.
    """

    info: EngineInfo
    usage: Usage

    def load(self) -> None:
        """Load the weights, once. Must come before `submit`."""

    def parameters_billion(self) -> float | None:
        """The model's size in billions of parameters, or None if the engine cannot tell. Call
        `load` first.
        """

    def submit(self, ticket: int, request: Request) -> None: ...

    def collect(self) -> Sequence[tuple[int, Completion]]:
        """Work or wait for a moment, then return what has finished, which may be nothing.

        After a failure, what did finish is returned first; the call after that raises `EngineError`.
        """

    def close(self) -> None: ...


@runtime_checkable
class TokenEngine(Engine[TokenRequest, TokenCompletion], Protocol):
    chat_template: str | None
    end_ids: frozenset[int]
    """Tokens that end the model's turn."""

    def render(self, messages: Sequence[Message]) -> tuple[int, ...]:
        """The token ids of a prompt, up to the start of the model's turn, with at most one start token.

        Messages that end with the model's own turn are rendered to the end of that turn. Where the template
        has no system role, the system text goes before the user's.
        """

    def encode(self, text: str) -> tuple[int, ...]:
        """The token ids of `text`. No start token is added, so that they can be spliced into a sequence."""

    def decode(self, token_ids: Sequence[int]) -> str:
        """The text of the tokens. Special tokens are kept, because thinking markers can be among them."""


ChatEngine = Engine[ChatRequest, ChatCompletion]
