"""OpenAI's chat completions, which most services and servers speak. Problems are stored in its form."""

from collections.abc import Callable, Iterator
from typing import Any

from thinkledger.engines.interface import ChatCompletion, ChatRequest
from thinkledger.engines.remote.chat_replies import (
    BROKEN_STREAM,
    completion_of,
    text_of,
    thinking_of,
    tool_call,
)
from thinkledger.engines.remote.chat_service import ChatService
from thinkledger.engines.remote.client import END_OF_STREAM, TransientError
from thinkledger.engines.remote.providers import Fields


class ChatCompletions(ChatService):
    api_name = "chat completions"
    route = "/chat/completions"

    def prompt_fields(self, request: ChatRequest) -> Fields:
        fields = {
            "messages": [dict(message) for message in request.messages],
            "tools": list(request.tools),
            "tool_choice": request.tools and request.tool_choice,
            "response_format": request.response_format,
            "stream_options": {"include_usage": True},
        }
        return {name: value for name, value in fields.items() if value}

    def join(self, events: Iterator[Fields], saw_answer: Callable[[str], None]) -> Fields:
        texts: dict[str, list[str]] = {"content": [], "reasoning": [], "refusal": []}
        calls: list[Fields] = []
        logprobs: list[Fields] = []
        reason, is_closed = None, False
        for event in events:
            for choice in event.get("choices") or ():
                delta = choice.get("delta") or {}
                texts["content"].append(answer := text_of(delta.get("content")))
                texts["reasoning"].append(_reasoning_of(delta))
                texts["refusal"].append(delta.get("refusal") or "")
                for piece in delta.get("tool_calls") or ():
                    _add_to_call(calls, piece)
                saw_answer(answer or (calls[-1]["function"]["name"] if calls else ""))
                tokens = (choice.get("logprobs") or {}).get("content") or ()
                logprobs += [{"logprob": token.get("logprob")} for token in tokens]
                reason = _stop_reason(choice) or reason
            # The token counts come after the finish reason, so a stream can also break between the two.
            is_closed |= event is END_OF_STREAM or bool(reason and event.get("usage"))
        if not (reason and is_closed):
            raise TransientError(BROKEN_STREAM)
        message = {name: "".join(pieces) for name, pieces in texts.items()} | {"tool_calls": calls}
        return {"choices": [{"message": message, "finish_reason": reason, "logprobs": {"content": logprobs}}]}

    def read(self, reply: Any) -> ChatCompletion:
        return read_chat_reply(reply)


def read_chat_reply(reply: Any) -> ChatCompletion:
    choice = reply["choices"][0]
    # Gemini leaves the message out when the cap falls inside the thinking.
    message = choice.get("message") or {}
    return completion_of(
        reply,
        _stop_reason(choice),
        content=text_of(message.get("content")),
        reasoning=_reasoning_of(message),
        tool_calls=tuple(
            tool_call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
            for call in message.get("tool_calls") or ()
        ),
        declined=message.get("refusal"),
        logprobs=(choice.get("logprobs") or {}).get("content") or (),
    )


def _stop_reason(choice: Fields) -> str | None:
    return "error" if choice.get("error") else choice.get("finish_reason")


def _reasoning_of(message: Fields) -> str:
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return text_of(reasoning) or thinking_of(message.get("content"))


def _add_to_call(calls: list[Fields], piece: Fields) -> None:
    """Add a streamed piece to its tool call in `calls`, or start a new call.

    Pieces of one call share an index. Gemini gives no index, or the same to all, and sends each call whole.
    """
    index, identifier, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
    call = next((one for one in reversed(calls) if one["index"] == index), None)
    starts_another = function.get("name") and (
        index is None or (call and identifier not in (None, call["id"]))
    )
    if call is None or (starts_another and call["function"]["name"]):
        call = {"index": index, "id": identifier, "function": {"name": "", "arguments": ""}}
        calls.append(call)
    call["id"] = call["id"] or identifier
    call["function"]["name"] = call["function"]["name"] or function.get("name") or ""
    call["function"]["arguments"] += function.get("arguments") or ""
