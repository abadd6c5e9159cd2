"""The APIs of the servers that take and return token ids: vLLM, SGLang and llama.cpp.

Every sampling value is sent, because a server fills what is missing from the model's or its own defaults.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import nan
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from thinkledger.engines.interface import EngineError, Message, TokenRequest
from thinkledger.engines.remote.client import Client, Refusal, TransientError
from thinkledger.engines.remote.providers import Fields
from thinkledger.engines.templates import TemplateRefusal, ends_with_own_turn, render_closed
from thinkledger.engines.token_requests import scope_salt
from thinkledger.schema.errors import unknown_name

_LEAST_LOGPROB = -100.0
"""Log-probabilities are raised to this floor. Servers write a probability of 0 as -9999 or less, which would
swamp a mean.
"""


class Served(NamedTuple):
    """What a server says of itself."""

    server: str
    weights: str
    version: str | None = None
    context_length: int | None = None
    slots: int | None = None
    chat_template: str | None = None
    end_text: str = ""
    parameters_billion: float | None = None


class Stretch(NamedTuple):
    """What one call generated."""

    token_ids: tuple[int, ...]
    ended_turn: bool
    hit_cap: bool
    prefill_tokens: int
    cached_tokens: int | None
    logprobs: tuple[float, ...]
    """One for each token, NaN where the server gave none."""
    model_version: str | None
    seconds: float = 0


class OpenAIStyle:
    """The API of vLLM and SGLang."""

    def __init__(
        self, client: Client, root: str, model: str, cards: list[Fields], context_length: int | None
    ) -> None:
        self._client, self._root, self._model = client, root, model
        self._gives_logprobs = True
        card = next((card for card in cards if card.get("id") == model), {})
        server = "sglang" if card.get("owned_by") == "sglang" else "vllm"
        version_path = "/server_info" if server == "sglang" else "/version"
        version = client.call_if_offered(root + version_path, lambda reply: (reply or {}).get("version"))
        context_length = card.get("max_model_len") or context_length
        self.served = Served(server, card.get("root") or model, version, context_length)

    def render(self, messages: Sequence[Message], variables: Fields) -> tuple[int, ...]:
        fields = {"messages": messages, "chat_template_kwargs": variables}
        if ends_with_own_turn(messages):
            # SGLang refuses this field, whatever its value, for a model without a Jinja template.
            with suppress(Refusal):
                return self._tokenize(fields | {"add_generation_prompt": False})
        return self._tokenize(fields)

    def encode(self, text: str) -> tuple[int, ...]:
        return self._tokenize({"prompt": text})

    def decode(self, token_ids: Sequence[int]) -> str:
        body = {"model": self._model, "tokens": token_ids, "skip_special_tokens": False}
        return self._client.call(
            f"{self._root}/detokenize",
            body,
            lambda reply: str(reply["prompt" if "prompt" in reply else "text"]),
        )

    def generate(
        self, request: TokenRequest, stop_texts: list[str], extra: Fields, count_lost_try: Callable[[], bool]
    ) -> Stretch:
        body = {
            "model": self._model,
            "prompt": request.prompt_ids,
            "max_tokens": request.max_tokens,
            **_sampling_fields(request),
            "top_k": -1,
            "repetition_penalty": 1,
            "stop": [request.stop_text] if request.stop_text else [],
            "stop_token_ids": sorted(request.stop_ids),
            "skip_special_tokens": False,
            "return_token_ids": True,
            **({"logprobs": 1} if self._gives_logprobs else {}),
            **scope_salt(request),
            **extra,
        }
        try:
            stretch, seconds = self._client.timed_call(
                f"{self._root}/v1/completions", body, lambda reply: self._read(reply, request), count_lost_try
            )
        except Refusal as refusal:
            # Try again without log-probabilities. A server can be started without them, and speculative
            # decoding may rule them out.
            if "logprobs" in extra or "logprobs" not in body or "logprob" not in refusal.said.lower():
                raise
            self._gives_logprobs = False
            return self.generate(request, stop_texts, extra, count_lost_try)
        return stretch._replace(seconds=seconds)

    def _read(self, reply: Any, request: TokenRequest) -> Stretch:
        choice = reply["choices"][0]
        if choice["finish_reason"] not in ("stop", "length"):
            raise TransientError(f"it gave the request up ({choice['finish_reason']})")
        if choice.get("token_ids") is None:
            raise EngineError(
                f"{self._client.address} returns no token ids. Upgrade the server, or pass --engine chat."
            )
        token_ids = _ids(choice["token_ids"])
        matched = choice.get("stop_reason", choice.get("matched_stop"))
        stopped_early = isinstance(matched, str) or token_ids[-1] in request.stop_ids
        details = (reply.get("usage") or {}).get("prompt_tokens_details") or {}
        logprobs = (choice.get("logprobs") or {}).get("token_logprobs") or ()
        return Stretch(
            token_ids,
            ended_turn=choice["finish_reason"] == "stop" and not stopped_early,
            hit_cap=choice["finish_reason"] == "length",
            prefill_tokens=len(request.prompt_ids) - (details.get("cached_tokens") or 0),
            cached_tokens=details.get("cached_tokens"),
            logprobs=tuple(
                map(_logprob, logprobs if len(logprobs) == len(token_ids) else [None] * len(token_ids))
            ),
            model_version=reply.get("model"),
        )

    def _tokenize(self, fields: Fields) -> tuple[int, ...]:
        body = {"model": self._model, "add_special_tokens": False, **fields}
        return self._client.call(f"{self._root}/tokenize", body, lambda reply: _ids(reply["tokens"]))


class LlamaCpp:
    """llama.cpp's API. Its own `/completion` is used, since its `/v1/completions` returns no token ids."""

    def __init__(
        self, client: Client, root: str, model: str, cards: list[Fields], properties: Fields
    ) -> None:
        self._client, self._root, self._model = client, root, model
        self._start_text = properties.get("bos_token")
        n_parameters = (cards[0].get("meta") or {}).get("n_params") if len(cards) == 1 else None
        self.served = Served(
            "llama.cpp",
            weights=PureWindowsPath(properties.get("model_path") or model).name,  # Takes either separator.
            version=properties.get("build_info"),
            context_length=properties.get("default_generation_settings", {}).get("n_ctx") or None,
            slots=properties.get("total_slots"),
            chat_template=properties.get("chat_template"),
            end_text=properties.get("eos_token") or "",
            parameters_billion=n_parameters / 1e9 if n_parameters else None,
        )

    def render(self, messages: Sequence[Message], variables: Fields) -> tuple[int, ...]:
        turns = messages
        # llama.cpp would continue a last assistant message, so render the template here if possible.
        # Otherwise add a further turn, which closes that message but drops its thinking.
        if ends_with_own_turn(messages):
            if template := self.served.chat_template:
                tokens = {"bos_token": self._start_text or "", "eos_token": self.served.end_text}
                with suppress(TemplateRefusal):
                    return self.encode(render_closed(template, messages, tokens | variables))
            turns = [*messages, messages[0]]
        body = {"model": self._model, "messages": turns, "chat_template_kwargs": variables}
        text = self._client.call(f"{self._root}/apply-template", body, lambda reply: str(reply["prompt"]))
        # It takes the start token out of a template where the tokenizer adds one.
        return self._tokenize(text, add_start=not (self._start_text and text.startswith(self._start_text)))

    def encode(self, text: str) -> tuple[int, ...]:
        return self._tokenize(text, add_start=False)

    def decode(self, token_ids: Sequence[int]) -> str:
        body = {"model": self._model, "tokens": token_ids}
        return self._client.call(f"{self._root}/detokenize", body, lambda reply: str(reply["content"]))

    def generate(
        self, request: TokenRequest, stop_texts: list[str], extra: Fields, count_lost_try: Callable[[], bool]
    ) -> Stretch:
        body = {
            "model": self._model,
            "prompt": request.prompt_ids,
            "n_predict": request.max_tokens,
            **_sampling_fields(request),
            "top_k": 0,
            "repeat_penalty": 1,
            # By default it cuts the nucleus before it applies the temperature, unlike the other engines.
            "samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"],
            # It stops on text alone, and leaves special tokens out of the text unless they are preserved.
            "stop": stop_texts,
            "preserved_tokens": stop_texts,
            "return_tokens": True,
            "n_probs": 1,
            "cache_prompt": not request.cache_scope,
            **extra,
        }
        stretch, seconds = self._client.timed_call(
            f"{self._root}/completion", body, lambda reply: self._read(reply, request), count_lost_try
        )
        return stretch._replace(seconds=seconds)

    def _read(self, reply: Any, request: TokenRequest) -> Stretch:
        token_ids, timings = _ids(reply["tokens"]), reply.get("timings") or {}
        # It leaves out the tokens of a stop text, and those that end inside a character.
        listed = deque(reply.get("completion_probabilities") or ())
        logprobs = tuple(
            _logprob(listed.popleft().get("logprob")) if listed and listed[0].get("id") == token else nan
            for token in token_ids
        )
        return Stretch(
            token_ids,
            ended_turn=reply["stop_type"] == "eos",
            hit_cap=reply["stop_type"] == "limit",
            prefill_tokens=timings.get("prompt_n", len(request.prompt_ids)),
            cached_tokens=timings.get("cache_n"),
            logprobs=logprobs,
            model_version=reply.get("model"),
        )

    def _tokenize(self, text: str, add_start: bool) -> tuple[int, ...]:
        body = {"model": self._model, "content": text, "add_special": add_start, "parse_special": True}
        return self._client.call(f"{self._root}/tokenize", body, lambda reply: _ids(reply["tokens"]))


def recognise(client: Client, model: str) -> OpenAIStyle | LlamaCpp:
    """Find out which kind of server this is, and return its dialect.

    Only /tokenize has to answer, because a proxy may pass on none of the pages that describe a server.
    """
    root = client.url.path.rstrip("/").removesuffix("/v1")
    cards = client.call_if_offered(f"{root}/v1/models", lambda reply: list(map(dict, reply["data"]))) or []
    owners, properties = {card.get("owned_by") for card in cards}, {}
    if not owners & {"vllm", "sglang"}:
        properties = client.call_if_offered(f"{root}/props", lambda reply: dict(reply or {})) or {}
        if "default_generation_settings" in properties or "llamacpp" in owners:
            return LlamaCpp(client, root, model, cards, properties)
    tokenized = _try_tokenizer(client, root, model)
    names = [str(card.get("id")) for card in cards]
    # vLLM refuses a name that it does not serve. SGLang would answer with another model.
    if names and model not in names and (tokenized is None or "sglang" in owners):
        raise unknown_name(f"model at {client.address}", model, names)
    if tokenized is None:
        raise EngineError(
            f"{client.address} has no /tokenize for {model}, as vLLM, SGLang and llama.cpp servers have."
            " Check --base-url and --model, or pass --engine chat for an OpenAI-compatible chat service."
        )
    # llama.cpp reads `content`, and so finds nothing to tokenize.
    if tokenized.get("tokens") == []:
        return LlamaCpp(client, root, model, cards, properties)
    return OpenAIStyle(client, root, model, cards, tokenized.get("max_model_len"))


def _try_tokenizer(client: Client, root: str, model: str) -> Fields | None:
    try:
        return client.call(f"{root}/tokenize", {"model": model, "prompt": "Hello"}, dict)
    except Refusal as refusal:
        if refusal.status not in (404, 405, 501):
            raise
        return None


def _sampling_fields(request: TokenRequest) -> Fields:
    return {
        "temperature": request.sampling.temperature,
        "top_p": request.sampling.top_p,
        "seed": request.sampling.seed,
        "min_p": 0,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "ignore_eos": request.ignore_end,
    }


def _logprob(given: Any) -> float:
    return nan if given is None else max(float(given), _LEAST_LOGPROB)


def _ids(listed: Any) -> tuple[int, ...]:
    return tuple(map(int, listed))
