"""The kinds of engine, and what each can do. Other code asks this table, and never for an engine's name."""

from typing import NamedTuple


class EngineKind(NamedTuple):
    implementation: str
    """`module:Class` in this package. The class takes an `EngineSpec`."""
    remote: bool = False
    """Whether it sends requests to a server, which loads its own model and may ignore settings."""
    takes_tokens: bool = True
    resumes_for_free: bool = False
    """Whether a stopped sequence can be continued without reading its prompt again."""
    extra: str = ""
    """The extra that installs its `packages`."""
    packages: tuple[str, ...] = ()
    default_url: str | None = None
    variable_prefix: str = "OPENAI"
    """Other clients of its API read an address and a key from PREFIX_BASE_URL and PREFIX_API_KEY."""
    assumes_temperature: bool = True
    """Whether a sweep of caps sends a temperature even if the user gave none."""


_MAKERS_API = EngineKind("", remote=True, takes_tokens=False, extra="hosted", assumes_temperature=False)
ENGINES = {
    "transformers": EngineKind(
        "embedded.engine:EmbeddedEngine",
        resumes_for_free=True,
        extra="local",
        packages=("torch", "transformers"),
    ),
    "vllm": EngineKind("vllm_engine:VllmEngine", extra="vllm", packages=("vllm",)),
    "server": EngineKind("remote.server:ServerEngine", remote=True),
    "chat": EngineKind("remote.chat_completions:ChatCompletions", remote=True, takes_tokens=False),
    "anthropic": _MAKERS_API._replace(
        implementation="remote.anthropic_messages:AnthropicMessages",
        packages=("anthropic",),
        default_url="https://api.anthropic.com",
        variable_prefix="ANTHROPIC",
    ),
    "responses": _MAKERS_API._replace(
        implementation="remote.openai_responses:OpenAIResponses",
        packages=("openai",),
        default_url="https://api.openai.com/v1",
    ),
}
CHAT_ENGINES = tuple(name for name, kind in ENGINES.items() if not kind.takes_tokens)
