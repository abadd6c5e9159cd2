"""From a spec to an engine. Only the chosen engine's libraries are imported."""

import re
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from math import prod
from pkgutil import resolve_name
from typing import Any

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.interface import ChatEngine, EngineSpec, LostTry, TokenEngine
from thinkledger.engines.keys import base_url_of as base_url_of
from thinkledger.engines.keys import public_options, without_secrets
from thinkledger.engines.templates import TEMPLATE_OPTION
from thinkledger.schema.errors import MissingExtraError, ThinkledgerError, unknown_name
from thinkledger.schema.run_records import Run

_KEPT_FIELDS = ("revision", "dtype", "base_url", "api_key_env")
_SECRET = re.compile(
    r"api.?key|hf.?token|access.?token|authorization|password|secret|bearer |'(token|(default_)?headers)':",
    re.IGNORECASE,
)


def engine_kind(spec: EngineSpec) -> str:
    if spec.kind:
        if spec.kind not in ENGINES:
            raise unknown_name("engine", spec.kind, ENGINES)
        return spec.kind
    if spec.base_url:
        return "server"
    return "vllm" if find_spec("vllm") else "transformers"


def open_engine(spec: EngineSpec, lost_try: LostTry | None = None) -> TokenEngine | ChatEngine:
    """Open the engine. This reads the tokenizer and configuration, or asks the server, but loads
    no weights.
    """
    kind = engine_kind(spec)
    spec = replace(spec, base_url=base_url_of(spec))
    _refuse_unused_flags(spec, kind)
    _check_options(spec)
    row = ENGINES[kind]
    if not all(map(find_spec, row.packages)):
        asked = (
            f"The {kind} engine" if spec.kind else "Running a model in this process (there is no --base-url)"
        )
        raise MissingExtraError(asked, row.extra)
    engine_class = resolve_name(f"{__package__}.{row.implementation}")
    engine: TokenEngine | ChatEngine = engine_class(spec, lost_try) if row.remote else engine_class(spec)
    public = without_secrets(spec)
    opened = {name: value for name in _KEPT_FIELDS if (value := getattr(public, name))}
    opened |= {"kind": kind, "options": public.options}
    environment = {**engine.info.environment, "opened": opened, "concurrency": [engine.info.capacity]}
    engine.info = replace(engine.info, environment=environment)
    return engine


def stored_spec(run: Run) -> EngineSpec | None:
    """The spec that opens a run's engine again, or None for an imported run.

    A ledger may be somebody else's, so the spec never allows remote code to run.
    """
    if run.origin != "sweep":
        return None
    opened = run.environment["opened"]
    return EngineSpec(
        run.settings["model"],
        opened["kind"],
        options={name: value for name, value in opened["options"].items() if "trust" not in name},
        **{name: opened[name] for name in _KEPT_FIELDS if name in opened},
    )


def gpus_per_model(options: Mapping[str, Any]) -> int:
    """The GPUs that one replica needs: vLLM's tensor-parallel size times its pipeline-parallel size.

    The options may be spelt as vLLM's flags are, and a plan may give their values as text.
    """
    sizes = (
        str(size) for name, size in options.items() if re.fullmatch("-*(tensor|pipeline).parallel.size", name)
    )
    return prod(int(size) for size in sizes if size.isdecimal())


def _refuse_unused_flags(spec: EngineSpec, kind: str) -> None:
    """Raise if a flag does not apply to this engine. If it were ignored, the user would think that it had
    worked.
    """
    if ENGINES[kind].remote:
        if not spec.base_url:
            raise ThinkledgerError(
                f"The {kind} engine needs the server's address. Pass --base-url, such as"
                " http://127.0.0.1:8000/v1."
            )
        if spec.dtype != "auto" or spec.trust_remote_code:
            raise ThinkledgerError(
                "--dtype and --trust-remote-code say how to load a model, and a server has loaded its own."
                " Leave them out, and set them where the server is started."
            )
    elif spec.base_url or spec.api_key_env:
        raise ThinkledgerError(
            f"The {kind} engine runs the model in this process, so it takes no --base-url or --api-key-env."
            " Leave them out, or pass --engine server or --engine chat."
        )


def _check_options(spec: EngineSpec) -> None:
    if secret := _SECRET.search(repr(public_options(spec.options))):
        raise ThinkledgerError(
            f"--engine-option mentions {secret[0]}, and options are stored with the run. Keep keys in the"
            " environment: HF_TOKEN for the hub, or the variable that --api-key-env names. A header goes"
            " in extra_headers, which is not stored."
        )
    if not isinstance(spec.options.get(TEMPLATE_OPTION, {}), Mapping):
        raise ThinkledgerError(
            f'--engine-option {TEMPLATE_OPTION} takes a JSON object, such as {{"enable_thinking": false}}.'
        )
