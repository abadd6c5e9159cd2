"""What a model is told. No prompt names a budget, which is why one trace serves them all."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from thinkledger.engines.interface import Message
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.run_records import Problem
from thinkledger.schema.text_files import read_text
from thinkledger.schema.thinking import ASKS_FOR_ANSWER, TIME_IS_UP

INTERRUPTION = f"\n\n{TIME_IS_UP}\n{ASKS_FOR_ANSWER}"
ANSWER_CUE = f"\n\n{ASKS_FOR_ANSWER}"
WAIT = "Wait"

INTERRUPTION_NOTICE = (
    f"You may be cut off by the words {TIME_IS_UP} If so, give your best final answer at once."
)

DEFAULT_STYLE, NO_STYLE = "sbs", "none"
APPROACHES = {
    DEFAULT_STYLE: "Solve the problem step by step.",
    "c2f": (
        "Answer in two parts. Under **Coarse-Grained Reasoning**, sketch the solution in a line or two and"
        " give a first answer. Under **Fine-Grained Reasoning**, work through every step with care and"
        " refine that answer."
    ),
    "aav": (
        "Answer in two parts. Under **Quick Answer**, give your first guess straight away. Under"
        " **Verification**, check it step by step and put right any mistake."
    ),
}
# It shows no box, full or empty, because a small model would give that as its answer.
_ENDING = "Put your whole final answer in one \\boxed expression."
STYLES = {name: f"{approach} {_ENDING}" for name, approach in APPROACHES.items()} | {NO_STYLE: ""}


@dataclass(frozen=True)
class Prompter:
    """Turns a problem into the messages that are sent, for every engine."""

    instruction: str = ""
    system: str | None = None
    instruction_role: str = "user"
    """The role that carries the instruction.

    It is `user` because a system message would replace the one in which some templates ask for thinking.
    """

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a run's settings."""
        return cls(
            settings["instruction"],
            settings.get("system"),
            settings.get("instruction_role", cls.instruction_role),
        )

    def messages(self, problem: Problem) -> tuple[Message, ...]:
        turns: list[Message] = [*problem.messages] or [{"role": "user", "content": problem.question or ""}]
        system = self.instruction if self.instruction_role == "system" else self.system
        if self.instruction and self.instruction_role == "user":
            last = max((index for index, turn in enumerate(turns) if turn["role"] == "user"), default=-1)
            turns[last] = _beginning_with(self.instruction, turns[last])
        if system and turns[0]["role"] in ("system", "developer"):
            turns[0] = _beginning_with(system, turns[0])
        elif system:
            turns.insert(0, {"role": "system", "content": system})
        return tuple(turns)


def _beginning_with(text: str, turn: Message) -> Message:
    content = turn["content"] or ""
    if isinstance(content, str):
        return {**turn, "content": f"{text}\n\n{content}"}
    return {**turn, "content": [{"type": "text", "text": text}, *content]}


def is_plain_text(problem: Problem) -> bool:
    """Whether it is free of tools, tool calls, images and a response format, which need a chat service."""
    return not (problem.tools or problem.response_format) and all(
        isinstance(turn.get("content"), str) and turn["role"] != "tool" and not turn.get("tool_calls")
        for turn in problem.messages
    )


class Style(NamedTuple):
    name: str
    wording: str


def choose_styles(
    names: Sequence[str], style_file: Path | None, asks_for_box: bool, problems: Sequence[Problem]
) -> list[Style]:
    """The styles that are named; else all in the file; else the default.

    Problems that are requests already, with messages or tools, are by default sent as they are.
    """
    own = read_styles(style_file) if style_file else {}
    wordings = {**(STYLES if asks_for_box else STYLES | APPROACHES), **own}
    if not (names or own):
        are_requests = any(one.messages or one.reference or not is_plain_text(one) for one in problems)
        names = [DEFAULT_STYLE if asks_for_box and not are_requests else NO_STYLE]
    for name in names:
        if name not in wordings:
            raise unknown_name("style", name, wordings, "Load your own with --style-file.")
    return [Style(name, wordings[name]) for name in names or own]


def read_styles(path: Path) -> Mapping[str, str]:
    """A TOML file of `name = "wording"` lines, or any other file as one style named after it."""
    if path.suffix.lower() != ".toml":
        return {path.stem: _read_text(path).strip()}
    styles = read_toml(path)
    if not styles or not all(isinstance(wording, str) for wording in styles.values()):
        raise ThinkledgerError(f'{path}: a file of styles holds lines of the form name = "wording" only.')
    return {name: str(wording).strip() for name, wording in styles.items()}


def read_toml(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        raise ThinkledgerError(
            f"{path}: this is not valid TOML: {error}. Text with backslashes goes in 'single quotes'."
        ) from None


def _read_text(path: Path) -> str:
    if path.stat().st_size > 1_000_000:
        raise ThinkledgerError(f"{path}: a plan or a file of styles may hold at most 1 MB. Check the path.")
    return read_text(path)
