"""Calls a user's function. As a program, it does so for each line of JSON that it is sent.

It imports nothing of thinkledger, so that it starts at once.
"""

import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple, TextIO

_ASYNCIO_FOLDER = str(Path(os.__file__).with_name("asyncio"))


class Returned(NamedTuple):
    """What a call gave: a number, another value's repr, or a fault. All are None if it returned nothing."""

    number: float | None = None
    other_value: str | None = None
    fault: str | None = None


def call(function: Callable[..., Any], response: str, problem: dict[str, Any]) -> Returned:
    try:
        value = function(response, problem)
        if inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
        if hasattr(value, "__float__"):
            return Returned(float(value))
        # `found and found[0] == gold` gives None, "" or [] for a reply with nothing in it.
        return Returned(other_value=f"{value!r:.80}") if value else Returned()
    except BaseException as error:
        return Returned(fault=f"it raised {described(error)}")


def described(error: BaseException) -> str:
    """The error's type and message, with the line of the user's code from which it came."""
    package = str(Path(__file__).parents[2])
    frames = traceback.extract_tb(error.__traceback__)
    own = [one for one in frames if not one.filename.startswith((package, "<frozen", _ASYNCIO_FOLDER))]
    place = f" ({Path(own[0].filename).name}, line {own[0].lineno})" if own else ""
    return f"{type(error).__name__}: {error!s:.300}{place}"


def load_function(path: Path, name: str) -> Callable[..., Any] | str:
    """The function, or else why it cannot be loaded."""
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.parent))
    # A file that is edited within a second of its last use would be run from its cached bytecode.
    sys.dont_write_bytecode = True
    spec = spec_from_file_location(path.stem if path.stem not in sys.modules else "user_module", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException as error:
        return f"loading it raised {described(error)}"
    function: Callable[..., Any] | None = getattr(module, name, None)
    return function if callable(function) else f"it has no function {name!r}"


def take_standard_streams() -> tuple[TextIO, TextIO]:
    """Take stdin and stdout for the protocol, so that the function's own input and output cannot mix in."""
    questions, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return questions, answers


def _serve(path: str, name: str) -> None:
    questions, answers = take_standard_streams()
    function = load_function(Path(path), name)
    print(json.dumps(function if isinstance(function, str) else None), file=answers, flush=True)
    if not isinstance(function, str):
        for line in questions:
            answer = call(function, *json.loads(line))
            sys.stdout.flush()
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
