"""Which key goes to which host, and what of an engine's address and options may be stored or printed."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote_plus, unquote, urlencode, urlsplit

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import EngineSpec
from thinkledger.schema.errors import ThinkledgerError

OWN_PREFIX = "THINKLEDGER_"
OWN_KEY_VARIABLE = f"{OWN_PREFIX}API_KEY"
HEADERS_OPTION, QUERY_OPTION = "extra_headers", "extra_query"
HIDDEN = "REDACTED"
"""In a stored address, this replaces any part of the path that looked like a secret token."""

_CREDENTIAL = re.compile("auth|key|token|secret|pass|cookie|sig|code|cred", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"(?=.{,15}\Z)[A-Za-z _-]+|[\d.,]{,9}|\d{4}-\d\d-\d\d")
_SHORTEST_SECRET = 8
"""Shorter keys are stand-ins such as EMPTY, and wiping them would change a model's words."""
_AZURE_DOMAINS = ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com")
_PROVIDER_VARIABLES = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
    "api.deepseek.com": "DEEPSEEK_API_KEY",
    "api.x.ai": "XAI_API_KEY",
    "api.groq.com": "GROQ_API_KEY",
    "api.together.xyz": "TOGETHER_API_KEY",
    "api.fireworks.ai": "FIREWORKS_API_KEY",
    "api.mistral.ai": "MISTRAL_API_KEY",
    "router.huggingface.co": "HF_TOKEN",
    **dict.fromkeys(_AZURE_DOMAINS, "AZURE_OPENAI_API_KEY"),
}
_PUBLIC_NAMES = {
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "api-version",
    "content-type",
    "http-referer",
    "openai-beta",
    "user-agent",
    "x-title",
}
"""Headers and query parameters that hold no secret. Any other may."""
_TOKEN_IN_PATH = re.compile(
    r"(?<=/)(?:(?:sk|key|tok|token|secret)[-_][^/]{6,}|[^/]*(?=[a-z]*\d)[a-z\d]{16,}[^/]*"
    r"|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",
    re.IGNORECASE,
)


def base_url_of(spec: EngineSpec) -> str | None:
    """The address to send requests to, or None if there is none.

    A maker's own API needs no --base-url: its address is found as the maker's SDK would find it.
    """
    row = ENGINES.get(spec.kind or "")
    if spec.base_url or not (row and row.default_url):
        return spec.base_url
    return os.environ.get(f"{row.variable_prefix}_BASE_URL") or row.default_url


def key_variable(spec: EngineSpec) -> str | None:
    """The variable whose key is sent, or would be if it were set. None if no key may be sent."""
    if spec.api_key_env:
        if not os.environ.get(spec.api_key_env):
            # The name is not repeated: people paste the key itself here.
            raise ThinkledgerError(
                "The variable that --api-key-env names is not set. Export the key, and pass the name alone."
            )
        return spec.api_key_env
    if spec.unnamed_keys == "none":
        return None
    usual = provider_variable(spec)
    if spec.unnamed_keys == "providers":
        return usual
    if usual and (os.environ.get(usual) or not os.environ.get(OWN_KEY_VARIABLE)):
        return usual
    return OWN_KEY_VARIABLE


def read_key(spec: EngineSpec) -> str:
    """The API key from the environment, or an empty string if none is to be sent."""
    variable = key_variable(spec)
    key = os.environ.get(variable or "", "").strip()
    if not re.fullmatch("[ -~]*", key):
        raise ThinkledgerError(f"${variable} holds characters that no key has. Set it again.")
    return key


def provider_variable(spec: EngineSpec) -> str | None:
    """The provider's usual key variable for this host, such as OPENAI_API_KEY, or None.

    It applies to the provider's own host, and to the host that the matching PREFIX_BASE_URL names.
    """
    url = _split(base_url_of(spec))
    prefix = ENGINES.get(spec.kind or "", ENGINES["chat"]).variable_prefix
    paired = _split(os.environ.get(f"{prefix}_BASE_URL"))
    if url.netloc and (paired.scheme, paired.netloc) == (url.scheme, url.netloc):
        return f"{prefix}_API_KEY"
    if url.scheme != "https":
        return None
    host = url.hostname or ""
    return next((name for domain, name in _PROVIDER_VARIABLES.items() if is_within(host, [domain])), None)


def check_key_named_by_file(spec: EngineSpec, source: str, remedy: str) -> None:
    """Raise if a file names a key variable that it may not send to its host.

    A plan, policy or ledger may be someone else's, so it cannot send just any variable. `source` names the
    file, as in "The plan", and `remedy` the flag with which the user can allow it.
    """
    name = spec.api_key_env
    if name and not name.startswith(OWN_PREFIX) and name != provider_variable(spec):
        shown = f"${name}" if re.fullmatch(r"[A-Z_][A-Z\d_]*", name) else "a variable"
        raise ThinkledgerError(
            f"{source} would send {shown} to {origin(base_url_of(spec))}. A file may name only a provider's"
            f" own variable for that provider's host, or one that starts with {OWN_PREFIX}. To allow it,"
            f" pass {remedy}."
        )


def destination(spec: EngineSpec, sender: str) -> str | None:
    """A sentence to show before the first request, where a file and not the user chose the host."""
    if (base_url := base_url_of(spec)) is None:
        return None
    variable = key_variable(spec)
    key = f"the key in ${variable}" if os.environ.get(variable or "") else "no key"
    return f"{sender} sends requests for {spec.model} to {origin(base_url)}, with {key}."


def request_headers(spec: EngineSpec) -> dict[str, str]:
    """The key, in the header where the service looks for it, and the headers that the user gave."""
    url, key = _split(base_url_of(spec)), read_key(spec)
    headers = {}
    if key and spec.kind == "anthropic":
        headers["X-Api-Key"] = key
    elif key:
        headers["Authorization"] = f"Bearer {key}"
        is_azure = is_within(url.hostname or "", _AZURE_DOMAINS) or "api-version=" in url.query
        # Azure takes a key in a header of its own, and a signed token (eyJ…) as everyone else does.
        if (is_azure or spec.options.get("provider") == "azure") and not key.startswith("eyJ"):
            headers["api-key"] = key
    if url.username or url.password:
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    own = _pairs(spec, HEADERS_OPTION)
    return {name: value for name, value in headers.items() if name.lower() not in map(str.lower, own)} | own


def request_query(spec: EngineSpec) -> dict[str, str]:
    in_url = parse_qsl(_split(base_url_of(spec)).query, keep_blank_values=True)
    return dict(in_url) | _pairs(spec, QUERY_OPTION)


def secrets_of(spec: EngineSpec) -> set[str]:
    """Every text that is sent and must not be shown, to be wiped from what a server says."""
    url = _split(base_url_of(spec))
    sent = _sent_values(spec)
    values = [value for name, value in sent if name.lower() not in _PUBLIC_NAMES]
    values += [unquote(url.password or url.username or ""), *_TOKEN_IN_PATH.findall(url.path)]
    bare = (re.sub("^(Bearer|Basic|Token) +", "", value) for value in values)
    return {value for value in bare if len(value) >= _SHORTEST_SECRET}


def secrets_in_replies(spec: EngineSpec) -> set[str]:
    """Those of `secrets_of` that can be wiped from a model's reply without changing its answer.

    A plain word is left out unless its header's name suggests a credential: `X-Env: production` is no secret.
    """
    sent = _sent_values(spec)
    words = {value for name, value in sent if _PLAIN_WORDS.fullmatch(value) and not _CREDENTIAL.search(name)}
    return secrets_of(spec) - words


def wiped(text: str, secrets: Iterable[str]) -> str:
    """`text` with each secret replaced by `[key]`, whether it is plain, JSON-escaped or URL-encoded.

    The longest goes first, because it may contain another.
    """
    for secret in sorted(secrets, key=len, reverse=True):
        in_json = json.dumps(secret)[1:-1]
        for spelling in (secret, in_json, in_json.replace("/", r"\/"), quote_plus(secret)):
            text = text.replace(spelling, "[key]")
    return text


def without_secrets(spec: EngineSpec) -> EngineSpec:
    """A copy of `spec` that may be stored, hashed into an identity or printed."""
    return replace(
        spec, base_url=spec.base_url and public_url(spec.base_url), options=public_options(spec.options)
    )


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    public = dict(options)
    for option in (HEADERS_OPTION, QUERY_OPTION):
        given = public.pop(option, None)
        if isinstance(given, Mapping) and (kept := _public_pairs(given.items())):
            public[option] = kept
    return public


def public_url(base_url: str) -> str:
    url = _split(base_url)
    return url._replace(
        netloc=url.netloc.rpartition("@")[2],
        path=_TOKEN_IN_PATH.sub(HIDDEN, url.path),
        query=urlencode(_public_pairs(parse_qsl(url.query))),
        fragment="",
    ).geturl()


def origin(base_url: str | None) -> str:
    """The scheme, host and port. Two addresses with one origin are one server, and may share a key."""
    url = _split(base_url)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"


def is_within(host: str, domains: Iterable[str]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


def is_known_provider(host: str) -> bool:
    return is_within(host, _PROVIDER_VARIABLES)


def host_of(spec: EngineSpec) -> str:
    return _split(base_url_of(spec)).hostname or ""


def _sent_values(spec: EngineSpec) -> list[tuple[str, str]]:
    """The name and value of each header and query parameter."""
    return [*request_headers(spec).items(), *request_query(spec).items()]


def _split(base_url: str | None) -> SplitResult:
    try:
        return urlsplit((base_url or "").strip())
    except ValueError:
        # The message does not repeat the address, since it may hold a password.
        raise ThinkledgerError(
            "--base-url is no web address. Write it like http://127.0.0.1:8000/v1."
        ) from None


def _public_pairs(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in pairs if name.lower() in _PUBLIC_NAMES}


def _pairs(spec: EngineSpec, option: str) -> dict[str, str]:
    given = spec.options.get(option, {})
    if not isinstance(given, Mapping) or not all(
        re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch("[ -~]*", str(value))
        for name, value in given.items()
    ):
        raise ThinkledgerError(
            f'--engine-option {option} takes a JSON object of plain texts, such as {{"X-Team": "search"}}.'
        )
    return {name: str(value).strip() for name, value in given.items()}
