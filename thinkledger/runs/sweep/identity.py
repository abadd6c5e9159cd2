"""A run's settings: all that changes its replies. Their hash says which stored run a sweep continues."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from thinkledger.engines.interface import Engine, TokenEngine
from thinkledger.engines.templates import TEMPLATE_SAMPLE, without_dates
from thinkledger.runs.methods.cues import task_cue
from thinkledger.runs.methods.markers import find_markers, overridden
from thinkledger.runs.methods.token_method import method_class
from thinkledger.runs.prompts import Prompter, Style
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.run_records import UNRECORDED, Run
from thinkledger.schema.spellings import content_hash, name_key, slug

IDENTITY_VERSION = 2


def asked_settings(sweep: Sweep, benchmark: str, method: str, style: Style) -> dict[str, Any]:
    """The settings that are known without the engine. They omit budgets and counts, so a run can grow."""
    scorer = sweep.scoring.scorer_kind
    cue = task_cue(sweep.prompt.cue, scorer) if METHODS[method].splices else None
    notice = "" if cue else method_class(method).notice
    settings: dict[str, Any] = {
        "identity_version": IDENTITY_VERSION,
        "model": sweep.model,
        "benchmark": name_key(benchmark),
        "method": method,
        "style": style.name,
        "instruction": f"{style.wording}\n\n{notice}".strip() if style.wording else "",
        "instruction_role": Prompter.instruction_role,
        "system": sweep.prompt.system or None,
        "sampling": sweep.sampling and asdict(sweep.sampling),
    }
    if METHODS[method].counts:
        settings |= {"output_cap": sweep.output_cap, **method_class(method).wording}
    if not sweep.engine_kind.takes_tokens:
        return settings | {"control": sweep.chat_control, "output_cap": sweep.output_cap}
    own: dict[str, Any] = {**sweep.settings_of(method), **method_class(method).wording}
    if not scorer.short_answer:
        defaults = METHODS[method].for_long_answers
        own |= {name: one for name, one in defaults.items() if getattr(sweep.method_settings, name) is None}
    return settings | own | (cue.settings if cue else {}) | {"share": sweep.share}


def engine_settings(sweep: Sweep, engine: Engine[Any, Any]) -> dict[str, Any]:
    """The settings that only the open engine can tell."""
    settings: dict[str, Any] = {"engine": {"kind": engine.info.kind, **engine.info.identity}}
    start, end = sweep.prompt.think_start, sweep.prompt.think_end
    if not isinstance(engine, TokenEngine):
        return settings | ({"thinking_markers": [start or "", end]} if end else {})
    # A server may not show its template, but what the template does can always be seen.
    template = engine.chat_template or without_dates(engine.decode(engine.render(TEMPLATE_SAMPLE)))
    settings["template"] = content_hash(template)[:16]
    if markers := overridden(find_markers(engine, sweep.model), start, end):
        return settings | markers.settings
    return settings | {"thinking_markers": None if end is None else []}


def is_asked_for(stored: Run, settings: Mapping[str, Any], benchmark: str) -> bool:
    """Whether a stored sweep has these settings, on the benchmark that has this name today."""
    return stored.benchmark == benchmark and stored.identity == identity_beside(stored, settings)


def identity_beside(stored: Run, settings: Mapping[str, Any]) -> str:
    """The identity that these settings would have had when `stored` was made.

    An alias may have renamed the benchmark since, and a migrated run may not have recorded every setting.
    """
    as_stored = {**settings, "benchmark": stored.settings.get("benchmark")}
    for name in stored.environment.get(UNRECORDED, ()):
        as_stored.pop(name, None)
    return content_hash(as_stored)


def local_engine_hash(sweep: Sweep) -> str:
    """A hash of the user's settings for a local engine. It identifies one that cannot be opened."""
    engine, prompt = sweep.engine, sweep.prompt
    asked = {
        "engine": engine.kind,
        "revision": engine.revision,
        "dtype": engine.dtype,
        "base_url": None,
        "engine_options": engine.engine_options,
        "think_start": prompt.think_start,
        "think_end": prompt.think_end,
    }
    return content_hash(asked)[:16]


def run_name(sweep: Sweep, benchmark: str, method: str, style: str) -> str:
    """A name such as `qwen3-4b/gsm8k/force-2-waits/sbs-t0.7`. The ledger adds a number if it is taken."""
    model = sweep.model.replace("\\", "/").rstrip("/").rpartition("/")[2]
    how, values = method_label(sweep, method), sweep.settings_of(method)
    for name in METHODS[method].in_run_name:
        if values[name]:
            how += f" {values[name]} {name}"
    if METHODS[method].needs_reward:
        reward = sweep.scoring.reward
        how += f" {reward.rpartition(':')[2] if isinstance(reward, str) else getattr(reward, '__name__', '')}"
    if sweep.sampling and sweep.sampling.temperature:
        style += f" t{sweep.sampling.temperature:g}"
    if not sweep.share and sweep.engine_kind.takes_tokens:
        style += " separate"
    return "/".join(slug(part) for part in (model, benchmark, how, style))


def method_label(sweep: Sweep, method: str) -> str:
    """The method that a run is listed under. A chat service's effort or thinking budget counts as one."""
    return method if sweep.chat_control == "cap" else sweep.chat_control
