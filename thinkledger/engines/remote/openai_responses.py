"""OpenAI's Responses API, through its SDK."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
import openai

from thinkledger.engines.interface import ChatCompletion, ChatRequest, EngineSpec, Message
from thinkledger.engines.remote.chat_replies import BROKEN_STREAM, completion_of, text_of, tool_call
from thinkledger.engines.remote.chat_service import ChatService, cannot_carry
from thinkledger.engines.remote.client import STAND_IN_KEY, Client, TransientError
from thinkledger.engines.remote.providers import Fields
from thinkledger.engines.templates import content_parts

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _OpenAIClient(Client):
    def __init__(self, spec: EngineSpec) -> None:
        super().__init__(spec)
        self._sdk = openai.OpenAI(
            api_key=STAND_IN_KEY,
            admin_api_key="",
            base_url=self.address + self.versioned_path,
            timeout=self._http.timeout,
            max_retries=0,
            http_client=self._http,
        )

    @contextmanager
    def post(self, path: str, body: Fields) -> Iterator[httpx2.Response]:
        try:
            with self._sdk.responses.with_streaming_response.create(extra_body=body) as response:
                yield response.http_response
        except openai.APIStatusError as error:
            yield error.response
        except openai.APIConnectionError as error:
            raise error.__cause__ or error from None


class OpenAIResponses(ChatService):
    api_name = f"responses, openai {openai.__version__}"
    route = "/responses"
    client_class = _OpenAIClient

    def prompt_fields(self, request: ChatRequest) -> Fields:
        fields = {
            "input": [item for message in request.messages for item in _items(message)],
            "tools": [_tool(tool) for tool in request.tools],
            "tool_choice": request.tools and request.tool_choice and _tool_choice(request.tool_choice),
            "text": request.response_format and {"format": _flattened(request.response_format)},
        }
        # Unlike chat completions, this API keeps prompts and replies unless it is told not to.
        store = self.spec.options.get("store", False)
        return {name: value for name, value in fields.items() if value} | {"store": store}

    def join(self, events: Iterator[Fields], saw_answer: Callable[[str], None]) -> Fields:
        """Take the reply from the last event. If a server leaves the items out there, use the
        streamed ones.
        """
        reply, items, phase = None, [], None
        for event in events:
            if event.get("type") == "response.output_item.added":
                phase = event["item"].get("phase")
                saw_answer(event["item"].get("name") or "")
            elif event.get("type") == "response.output_text.delta" and phase != "commentary":
                saw_answer(event["delta"])
            elif event.get("type") == "response.output_item.done":
                items.append(event["item"])
            elif event.get("type") in _LAST_EVENTS:
                reply = {"status": event["type"].removeprefix("response."), **event["response"]}
        if reply is None:
            raise TransientError(BROKEN_STREAM)
        return reply | {"output": reply.get("output") or items}

    def read(self, reply: Any) -> ChatCompletion:
        items = reply["output"]
        messages = [item for item in items if item["type"] == "message"]
        parts = [part for item in messages if item.get("phase") != "commentary" for part in item["content"]]
        answer = text_of(parts, "output_text")
        thoughts = [
            text_of(item.get("content"), "reasoning_text") or text_of(item.get("summary"), "summary_text")
            for item in items
            if item["type"] == "reasoning"
        ]
        # Commentary is kept with the thinking, but not where the thinking is all that there is to grade.
        if answer.strip():
            remarks = (item for item in messages if item.get("phase") == "commentary")
            thoughts += [text_of(item["content"], "output_text") for item in remarks]
        status = reply.get("status")
        reason = (reply.get("incomplete_details") or {}).get("reason")
        return completion_of(
            reply,
            reason if (status, reason) == ("incomplete", "content_filter") else status,
            content=answer,
            reasoning="\n\n".join(filter(None, thoughts)),
            tool_calls=tuple(
                tool_call(item.get("call_id"), item["name"], item.get("arguments"))
                for item in items
                if item["type"] == "function_call"
            ),
            declined="".join(part.get("refusal") or "" for part in parts),
            logprobs=[token for part in parts for token in part.get("logprobs") or ()],
        )


def _items(message: Message) -> Iterator[Fields]:
    """A message as this API's input items. Tool calls and their results are items of their own."""
    parts = content_parts(message)
    is_text = all(part["type"] == "text" for part in parts)
    content = text_of(parts) if is_text else [_part(part) for part in parts]
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
    elif content or not message.get("tool_calls"):
        yield {"role": message["role"], "content": content}
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
        yield {"type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments}


def _part(part: Fields) -> Fields:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if part["type"] == "image_url":
        image = part["image_url"]
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail") or "auto"}
    raise cannot_carry("The Responses API", f"a message's part of type {part['type']!r}")


def _tool(tool: Mapping[str, Any]) -> Fields:
    """A tool in this API's form. `strict` defaults to False as in chat completions; this API's default is
    True.
    """
    defaults = {"strict": False, "parameters": None} if tool.get("type") == "function" else {}
    return defaults | _flattened(tool)


def _tool_choice(choice: str | Mapping[str, Any]) -> str | Fields:
    if isinstance(choice, str):
        return choice
    flat = _flattened(choice)
    return flat | {"tools": [_flattened(tool) for tool in flat["tools"]]} if "tools" in flat else flat


def _flattened(typed: Mapping[str, Any]) -> Fields:
    """Lift the fields that chat completions nests under a type's name to the top level, as this API wants."""
    kind = typed.get("type", "")
    return {name: value for name, value in typed.items() if name != kind} | dict(typed.get(kind) or {})
