"""Chat messages, checked and put in OpenAI's form."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from thinkledger.grading.scorers.literals import read_literal, storable_row
from thinkledger.readers.cell_values import CellError, exact_text, quoted
from thinkledger.runs.problems.images import image_url
from thinkledger.runs.problems.tool_cells import read_call, read_tools

Message = dict[str, Any]
T = TypeVar("T")

_ROLES = ("system", "developer", "user", "assistant", "tool")
_WRITTEN_CHAT = re.compile(r"""\s*(?:\[\s*){1,2}\{\s*["'](?:role|content)["']""")
_EXAMPLE = '[{"role": "user", "content": "…"}]'
_NOT_SENT = ("weight", "annotations", "parsed", "finish_reason", "function_call", "tool_calls")
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_IMAGE_PARTS = ("image_url", "input_image", "image")


def is_chat(cell: Any) -> bool:
    """Whether a cell holds a list of messages, either as a list or written out as text."""
    if isinstance(cell, str) and not _WRITTEN_CHAT.match(cell):
        return False
    turns = given_turns(cell)
    if turns and isinstance(turns[0], list):
        turns = turns[0]
    return any(isinstance(turn, dict) and "role" in turn for turn in turns)


def given_turns(cell: Any) -> list[Any]:
    """The messages of a cell, unchecked. Empty if it holds no list."""
    turns = read_literal(cell) if isinstance(cell, str) else cell
    if not isinstance(turns, list):
        return []
    # BFCL puts the messages of each round in a list of their own.
    return turns[0] if len(turns) == 1 and isinstance(turns[0], list) else turns


def text_of(message: Mapping[str, Any]) -> str:
    content = message["content"]
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def last_question(messages: Sequence[Mapping[str, Any]]) -> str:
    """The last thing that the user wrote, which stands for the problem where it is shown."""
    asked = (text_of(turn).strip() for turn in reversed(messages) if turn["role"] == "user")
    return next(filter(None, asked), "")


def read_chat(cell: Any) -> tuple[Message, ...]:
    """Read one chat. Its images must be data URLs."""
    return ChatReader(None).chat(cell)


class ChatReader:
    """Reads the chats of one data set. Equal messages and tools become one object, which all share.

    A log repeats its whole conversation in every call, and would not fit in memory otherwise.
    """

    def __init__(self, folder: Path | None, tools: tuple[dict[str, Any], ...] = ()) -> None:
        """Image paths are relative to `folder`. `tools` are the default for every record that
        defines none.
        """
        self._folder, self._tools = folder, tools
        self._read: dict[tuple[str, bytes], Any] = {}

    def chat(self, cell: Any) -> tuple[Message, ...]:
        turns = given_turns(cell)
        if not turns:
            raise CellError(f"{quoted(cell)} is no list of messages. Write it as in {_EXAMPLE}.")
        if isinstance(turns[0], list):
            raise CellError(
                f"the chat has {len(turns)} rounds, and each waits for the reply to the last."
                " Give one list of messages, with the earlier replies in it."
            )
        messages: list[Message] = []
        unanswered: list[str] = []
        for number, turn in enumerate(turns, start=1):
            try:
                message = self._with_call_ids(self._once(self._message, turn), number, unanswered)
            except CellError as error:
                raise CellError(f"message {number}: {error}") from error
            messages.append(message)
        if not any(message["role"] == "user" and message["content"] for message in messages):
            raise CellError(
                f"the chat has no turn of the user's that says anything. Write it as in {_EXAMPLE}."
            )
        return tuple(messages)

    def tools(self, cell: Any) -> tuple[dict[str, Any], ...]:
        return (self._once(read_tools, cell) if cell else ()) or self._tools

    def with_images(self, messages: Sequence[Mapping[str, Any]], urls: Sequence[str]) -> tuple[Any, ...]:
        """The messages with the images added to the user's last turn."""
        last = max(index for index, turn in enumerate(messages) if turn["role"] == "user")
        content = messages[last]["content"]
        if isinstance(content, str):
            content = [{"type": "text", "text": content}] if content else []
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return (*messages[:last], {**messages[last], "content": [*content, *images]}, *messages[last + 1 :])

    def image(self, cell: Any) -> str:
        return self._once(self._image, cell)

    def _image(self, cell: Any) -> str:
        return image_url(cell, self._folder)

    def _once(self, read: Callable[[Any], T], given: Any) -> T:
        key = read.__name__, hashlib.blake2b(repr(given).encode(), digest_size=16).digest()
        if key not in self._read:
            self._read[key] = read(given)
        found: T = self._read[key]
        return found

    def _with_call_ids(self, message: Message, number: int, unanswered: list[str]) -> Message:
        """The message with the ids that services need to tie each tool result to its call. Where a file has
        none, results are matched to calls in order.

        `unanswered` holds the ids of the calls that have no result yet, and is kept up to date.
        """
        if calls := message.get("tool_calls"):
            if not all(call["id"] for call in calls):
                calls = [
                    call | {"id": call["id"] or f"call{number:03}{at:02}"} for at, call in enumerate(calls)
                ]
                message = self._once(dict, message | {"tool_calls": calls})
            unanswered[:] = [call["id"] for call in calls]
        elif message["role"] == "tool":
            if "tool_call_id" not in message and unanswered:
                message = self._once(dict, message | {"tool_call_id": unanswered[0]})
            if message.get("tool_call_id") not in unanswered:
                raise CellError("this result of a tool answers no call. Put the assistant's call before it.")
            unanswered.remove(message["tool_call_id"])
        return message

    def _message(self, turn: Any) -> Message:
        if isinstance(turn, dict) and turn.get("role") == "function":
            turn = turn | {"role": "tool"}
        if not isinstance(turn, dict) or turn.get("role") not in _ROLES:
            raise CellError(f"{quoted(turn)} needs a role of {', '.join(_ROLES)}. Write it as in {_EXAMPLE}.")
        calls = turn.get("tool_calls") or turn.get("function_call") or []
        calls = [read_call(call) for call in (calls if isinstance(calls, list) else [calls])]
        content = turn.get("content")
        if content is None and not calls:
            content = "" if turn["role"] in ("assistant", "tool") else None
        if isinstance(content, list) and (turn["role"] != "tool" or all(map(_is_part, content))):
            content = self._parts(content)
        elif turn["role"] != "tool" and (isinstance(content, dict) or (content is None and not calls)):
            raise CellError(f"it has no text as its content. Write it as in {_EXAMPLE}.")
        elif content is not None:
            content = exact_text(content) or ""
        # Keys that are None are dropped, because Parquet gives every message the keys of all the others.
        others = {
            key: value
            for key, value in turn.items()
            if value is not None and key not in (*_NOT_SENT, "content")
        }
        return storable_row(others) | {"content": content} | ({"tool_calls": calls} if calls else {})

    def _parts(self, given: list[Any]) -> str | list[dict[str, Any]]:
        parts: list[dict[str, Any]] = []
        for part in given:
            if not _is_part(part):
                kind = part.get("type", part) if isinstance(part, dict) else part
                raise CellError(f"the part {quoted(kind)} is neither text nor an image, and cannot be sent.")
            if part.get("type") in _TEXT_PARTS:
                parts.append({"type": "text", "text": exact_text(part["text"]) or ""})
                continue
            source = part.get("image_url") or part.get("image") or part.get("url") or part.get("path")
            detail = (source if isinstance(source, dict) else part).get("detail")
            image = {"url": self.image(source)} | ({"detail": detail} if detail else {})
            parts.append({"type": "image_url", "image_url": image})
        return "\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else parts


def _is_part(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    is_text = part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)
    return is_text or part.get("type") in _IMAGE_PARTS
