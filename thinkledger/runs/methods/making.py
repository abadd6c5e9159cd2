"""Builds a run's method from its settings alone, so that a stored run goes on as it began."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from thinkledger.engines.interface import Engine, TokenEngine
from thinkledger.runs.methods.chat_method import Chat
from thinkledger.runs.methods.cues import Cue
from thinkledger.runs.methods.job import Method, Reward
from thinkledger.runs.methods.markers import Markers
from thinkledger.runs.methods.token_method import method_class
from thinkledger.runs.prompts import Prompter
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.run_records import Problem


def make_method(
    engine: Engine[Any, Any],
    settings: Mapping[str, Any],
    problems: Sequence[Problem] = (),
    reward: Reward | None = None,
) -> Method:
    name = settings["method"]
    if METHODS[name].counts:
        counting: Callable[..., Method] = method_class(name)
        return counting(engine, settings, reward)
    if not isinstance(engine, TokenEngine):
        return Chat.of(settings)
    own = {setting: settings[setting] for setting in METHODS[name].settings}
    if "cue" in settings:
        own["cue"] = Cue.of(settings)
    method = method_class(name)(engine, Prompter.of(settings), Markers.of(settings), **own)
    method.upcoming = problems
    return method
