"""From the arguments of `ask` to a problem like those that were measured."""

from collections.abc import Mapping, Sequence
from typing import Any

from thinkledger.readers.cell_values import CellError
from thinkledger.runs.problems.chats import last_question, read_chat
from thinkledger.runs.problems.tool_cells import read_response_format, read_tool_choice, read_tools
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.policy_records import SharedPrompt
from thinkledger.schema.run_records import Problem
from thinkledger.schema.spellings import content_hash

Messages = str | Sequence[Mapping[str, Any]]

_SENT_WITH_THE_PROMPT = ("tools", "tool_choice", "response_format")
_REQUEST_FIELDS = {
    "extra_body",
    "extra_headers",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "model",
    "n",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning",
    "reasoning_effort",
    "seed",
    "service_tier",
    "stop",
    "stream",
    "stream_options",
    "system",
    "temperature",
    "thinking",
    "timeout",
    "top_k",
    "top_p",
}
"""API fields that people pass out of habit.

Each is refused unless the measured problems had such a column.
"""


def check_arguments(arguments: Mapping[str, Any], columns: Sequence[str], has_check: bool) -> None:
    """An argument must be one of the measured problems' `columns`, or be meant for a verifier or a reward."""
    for name in arguments:
        is_known = name == "id" or name in columns or name in _SENT_WITH_THE_PROMPT
        if not is_known and (name in _REQUEST_FIELDS or not has_check):
            raise ThinkledgerError(
                f"ask({name}=…) cannot be honoured. A policy sends the request that was measured, and returns"
                " whole replies. Leave it out, or send the request that `recommend` prints yourself."
            )


def read_query(messages: Messages, arguments: Mapping[str, Any], prompt: SharedPrompt) -> Problem:
    turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else [*messages]
    try:
        chat = _with_opening(read_chat(turns), tuple(prompt.messages))
        tools = read_tools(arguments.get("tools", prompt.tools))
        tool_choice = read_tool_choice(arguments.get("tool_choice", prompt.tool_choice), tools)
        response_format = read_response_format(arguments.get("response_format", prompt.response_format))
    except CellError as error:
        raise ThinkledgerError(f"ask: {error}") from None
    for name, read in {
        "tools": tools,
        "tool_choice": tool_choice,
        "response_format": response_format,
    }.items():
        if arguments.get(name) and not read:
            raise ThinkledgerError(
                f"ask({name}=…) cannot be honoured. Write it as JSON, in OpenAI's chat form."
            )
    question = last_question(chat)
    return Problem(
        str(arguments.get("id", content_hash(chat))),
        None,
        question,
        messages=chat,
        columns={"messages": turns, "question": question, **arguments},
        tools=tools,
        tool_choice=tool_choice,
        response_format=response_format,
    )


def _with_opening(
    chat: tuple[Mapping[str, Any], ...], opening: tuple[Mapping[str, Any], ...]
) -> tuple[Mapping[str, Any], ...]:
    """`chat` with the measured system message and examples in front, unless the caller has sent them."""
    own_system, own_turns = _split_system(chat)
    system, examples = _split_system(opening)
    if own_turns[: len(examples)] == examples:
        examples = ()
    return (own_system or system) + examples + own_turns


def _split_system(
    chat: tuple[Mapping[str, Any], ...],
) -> tuple[tuple[Mapping[str, Any], ...], tuple[Mapping[str, Any], ...]]:
    end = next((at for at, turn in enumerate(chat) if turn["role"] not in ("system", "developer")), len(chat))
    return chat[:end], chat[end:]
