"""Sweeps of formats 1 and 2, rewritten so that the command which made one still finds it."""

from typing import Any

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.keys import public_options, public_url
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.record_store import select_records
from thinkledger.ledger.run_store import mark_changed, update_run
from thinkledger.schema.run_records import UNRECORDED, Run
from thinkledger.schema.spellings import content_hash

_FIRST_ENDING = "Finish with: Therefore, the final answer is: \\boxed{answer}"
_SECOND_ENDING = "Put your whole final answer in one \\boxed expression."
_EMPTY_THINKING_TOKENS = 4
_GPT_OSS_END = "<|channel|>final"


def upgrade_sweeps(ledger: Ledger) -> bool:
    """Rewrite the stored sweeps. Returns whether a header or address that may be a secret was removed."""
    had_secrets = False
    for run in select_records(ledger, Run, origin="sweep"):
        if "identity_version" not in run.settings:
            continue
        engine = run.settings["engine"]
        opened = run.environment.get("opened") or _first_opened(engine)
        public = opened | {"options": public_options(opened["options"])}
        if "base_url" in opened:
            public["base_url"] = public_url(opened["base_url"])
        had_secrets |= public != opened or public_options(engine) != engine
        environment = run.environment | {"opened": public}
        settings = run.settings
        if engine["kind"] in ENGINES and ENGINES[engine["kind"]].remote:
            settings = settings | {"engine": public_options(engine)}
            if engine.get("service_tier") == "flex":
                del settings["engine"]["service_tier"]  # It changes the price, and no reply.
            environment.pop("request", None)  # A hash of the address and the options, secrets included.
        if "control" in settings:
            # Chat requests carried no top_k then, so none may be sent or printed for this run.
            environment["refused_fields"] = sorted({*environment.get("refused_fields", ()), "top_k"})
        asked = settings
        if settings["identity_version"] == 1:
            # The run keeps its own wording, but gets the identity that its command would have today.
            environment[UNRECORDED] = unrecorded = _unrecorded(settings)
            asked = {name: one for name, one in _as_asked_today(settings).items() if name not in unrecorded}
            settings = settings | {"instruction_role": "system", "system": None}
            if settings.get("thinking_markers") and "control" not in settings:
                _clear_empty_thinking(ledger, run.id)
        update_run(ledger, run.id, identity=content_hash(asked), settings=settings, environment=environment)
    return had_secrets


def _first_opened(engine: dict[str, Any]) -> dict[str, Any]:
    """The `opened` record of a format 1 run, which kept no address, and options only in its identity."""
    options = {name: value for name, value in engine.items() if name not in ("kind", "host", "revision")}
    return {"kind": engine["kind"], "options": options if engine["kind"] == "chat" else {}}


def _as_asked_today(settings: dict[str, Any]) -> dict[str, Any]:
    instruction = settings["instruction"]
    if settings["style"] in ("sbs", "c2f", "aav"):
        instruction = instruction.replace(_FIRST_ENDING, _SECOND_ENDING)
    return settings | {
        "identity_version": 2,
        "instruction": instruction,
        "instruction_role": "user",
        "system": None,
    }


def _unrecorded(settings: dict[str, Any]) -> list[str]:
    """The settings for which a format 1 run holds no value that can be compared with today's."""
    names = []
    if settings["engine"]["kind"] == "server" and settings["engine"]["server"] != "llama.cpp":
        names.append("template")  # These servers hide it, and format 1 hashed another sample of its output.
    # Format 1 spliced gpt-oss wrongly, so that its runs must not go on.
    if _GPT_OSS_END not in (settings.get("thinking_markers") or ()):
        names.append("thinking_splices")
    return names


def _clear_empty_thinking(ledger: Ledger, run_id: int) -> None:
    """Set `thinking_tokens` to 0 where format 1 counted the markers around an empty thinking."""
    cleared = ledger.raw.execute(
        "UPDATE attempts SET thinking_tokens = 0 WHERE thinking_tokens BETWEEN 1 AND ?"
        " AND problem_key IN (SELECT key FROM problems WHERE run_id = ?)",
        (_EMPTY_THINKING_TOKENS, run_id),
    )
    if cleared.rowcount:
        mark_changed(ledger, [run_id])
