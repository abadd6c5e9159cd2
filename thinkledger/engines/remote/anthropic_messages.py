"""Anthropic's Messages API, through its SDK."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import anthropic
import httpx2

from thinkledger.engines.interface import ChatCompletion, ChatRequest, EngineSpec, Message
from thinkledger.engines.remote.chat_replies import (
    BROKEN_STREAM,
    completion_of,
    text_of,
    thinking_of,
    tool_call,
)
from thinkledger.engines.remote.chat_service import ChatService, cannot_carry
from thinkledger.engines.remote.client import STAND_IN_KEY, Client, TransientError
from thinkledger.engines.remote.providers import Fields
from thinkledger.engines.templates import content_parts

_API = "Anthropic's API"
_INSTRUCTING_ROLES = ("system", "developer")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_GROWING_FIELDS = {"text": "text", "thinking": "thinking", "partial_json": "input"}
"""From a field of a stream's delta to the field of the block that it adds to."""
_LEAST_CACHED_CHARACTERS = 4096
"""About 1,024 tokens. Anthropic caches nothing shorter."""


class _AnthropicClient(Client):
    def __init__(self, spec: EngineSpec) -> None:
        super().__init__(spec)
        self._sdk = anthropic.Anthropic(
            api_key=STAND_IN_KEY,
            base_url=self.address + self.url.path.rstrip("/").removesuffix("/v1"),
            timeout=self._http.timeout,
            max_retries=0,
            open_telemetry=False,
            http_client=self._http,
        )

    @contextmanager
    def post(self, path: str, body: Fields) -> Iterator[httpx2.Response]:
        rest = dict(body)
        required = {name: rest.pop(name) for name in ("model", "messages", "max_tokens")}
        try:
            with self._sdk.messages.with_streaming_response.create(**required, extra_body=rest) as response:
                yield response.http_response
        except anthropic.APIStatusError as error:
            yield error.response
        except anthropic.APIConnectionError as error:
            raise error.__cause__ or error from None


class AnthropicMessages(ChatService):
    api_name = f"messages, anthropic {anthropic.__version__}"
    route = "/messages"
    client_class = _AnthropicClient

    def prompt_fields(self, request: ChatRequest) -> Fields:
        instructions = [one for one in request.messages if one["role"] in _INSTRUCTING_ROLES]
        system = [block for message in instructions for block in _blocks(message)]
        tools = [_tool(tool) for tool in request.tools]
        # The tools come first in a prompt and then the system text, so one mark caches both.
        shared = tools + system
        if len(json.dumps(shared)) >= _LEAST_CACHED_CHARACTERS and "cache_control" not in self.spec.options:
            shared[-1]["cache_control"] = {"type": "ephemeral"}
        fields = {
            "system": system,
            "messages": _turns([one for one in request.messages if one["role"] not in _INSTRUCTING_ROLES]),
            "tools": tools,
            "tool_choice": tools and request.tool_choice and _tool_choice(request.tool_choice),
            "output_config": request.response_format and _output_config(request.response_format),
        }
        return {name: value for name, value in fields.items() if value}

    def join(self, events: Iterator[Fields], saw_answer: Callable[[str], None]) -> Fields:
        blocks: dict[int, Fields] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        reason, is_closed = None, False
        for event in events:
            if event.get("type") == "content_block_start":
                block = blocks[event["index"]] = event["content_block"]
                saw_answer(block.get("text") or block.get("name") or "")
            elif event.get("type") == "content_block_delta":
                for name in _GROWING_FIELDS.keys() & event["delta"].keys():
                    pieces[event["index"], _GROWING_FIELDS[name]].append(event["delta"][name])
                saw_answer(event["delta"].get("text") or "")
            elif event.get("type") == "message_delta":
                reason = event["delta"].get("stop_reason") or reason
            is_closed |= event.get("type") == "message_stop"
        if not (reason and is_closed):
            raise TransientError(BROKEN_STREAM)
        for (index, name), texts in pieces.items():
            blocks[index][name] = text_of(blocks[index].get(name)) + "".join(texts)
        return {"content": list(blocks.values()), "stop_reason": reason}

    def read(self, reply: Any) -> ChatCompletion:
        blocks = reply["content"]
        return completion_of(
            reply,
            reply["stop_reason"],
            content=text_of(blocks),
            reasoning=thinking_of(blocks),
            tool_calls=tuple(
                tool_call(block.get("id"), block["name"], block.get("input"))
                for block in blocks
                if block["type"] == "tool_use"
            ),
        )


def _turns(messages: Sequence[Message]) -> list[Fields]:
    """The messages as Anthropic's turns. Tool results get the user's role, and those of one turn share a
    message.
    """
    turns: list[Fields] = []
    uses: Counter[str] = Counter()

    def call_id(given: str) -> str:
        """A unique id that Anthropic accepts. Logs repeat ids, and use characters that it refuses."""
        plain = re.sub(r"[^\w-]", "_", given, flags=re.ASCII) or "call"
        return f"{plain}-{uses[given]}" if uses[given] > 1 else plain

    for message in messages:
        role, blocks = "assistant" if message["role"] == "assistant" else "user", _blocks(message)
        if message["role"] == "tool":
            blocks = [
                {"type": "tool_result", "tool_use_id": call_id(message["tool_call_id"]), "content": blocks}
            ]
        for call in message.get("tool_calls") or ():
            uses[call["id"]] += 1
            name, arguments = call["function"]["name"], _arguments(call["function"])
            blocks.append({"type": "tool_use", "id": call_id(call["id"]), "name": name, "input": arguments})
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> list[Fields]:
    blocks: list[Fields] = []
    for part in content_parts(message):
        if part["type"] == "image_url":
            header, _, data = part["image_url"]["url"].partition(",")
            media_type = header.removeprefix("data:").partition(";")[0]
            blocks.append(
                {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
            )
        elif part["type"] != "text":
            raise cannot_carry(_API, f"a message's part of type {part['type']!r}")
        elif part["text"].strip():  # It refuses a blank block.
            blocks.append({"type": "text", "text": part["text"]})
    return blocks


def _arguments(function: Mapping[str, Any]) -> Fields:
    with suppress(ValueError):
        if isinstance(arguments := json.loads(function.get("arguments") or "{}"), dict):
            return arguments
    raise cannot_carry(_API, f"an earlier call of {function['name']} whose arguments are no JSON object")


def _tool(tool: Mapping[str, Any]) -> Fields:
    if "function" not in tool:
        raise cannot_carry(_API, f"a tool of type {tool.get('type')!r}")
    function = tool["function"]
    fields = {name: function[name] for name in ("name", "description", "strict") if function.get(name)}
    return fields | {"input_schema": {"type": "object", **(function.get("parameters") or {})}}


def _tool_choice(choice: str | Mapping[str, Any]) -> Fields:
    if isinstance(choice, str) and choice in _TOOL_CHOICES:
        return {"type": _TOOL_CHOICES[choice]}
    if isinstance(choice, Mapping) and "function" in choice:
        return {"type": "tool", "name": choice["function"]["name"]}
    raise cannot_carry(_API, f"the tool_choice {choice}")


def _output_config(response_format: Mapping[str, Any]) -> Fields:
    if response_format.get("type") == "text":
        return {}
    if schema := response_format.get("json_schema", {}).get("schema"):
        return {"format": {"type": "json_schema", "schema": schema}}
    raise cannot_carry(_API, "a response_format without a JSON schema")
