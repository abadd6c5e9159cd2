"""OpenTelemetry's GenAI spans, as OTLP JSON: one export on each line, or one in the whole file."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from thinkledger.readers.traffic.logged_call import CUT_OFF, FAILED, NO_CONTENT, LoggedCall, parsed

_CHAT_OPERATIONS = ("chat", "generate_content")
_ERROR_CODES = (2, "STATUS_CODE_ERROR")


def recognises(record: Mapping[str, Any]) -> bool:
    return "resourceSpans" in record or "scopeSpans" in record


def calls_in(record: Mapping[str, Any]) -> Iterator[LoggedCall]:
    # A file that is one export is read as the list of its resources.
    for resource in record.get("resourceSpans") or [record]:
        service = _attributes((resource.get("resource") or {}).get("attributes")).get("service.name")
        for scope in resource.get("scopeSpans") or ():
            for span in scope.get("spans") or ():
                yield _call(span, service)


def _call(span: Mapping[str, Any], service: Any) -> LoggedCall:
    attributes = _attributes(span.get("attributes"))
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    if operation not in _CHAT_OPERATIONS:
        return LoggedCall(is_chat=False)
    if (span.get("status") or {}).get("code") in _ERROR_CODES:
        return LoggedCall(fault=FAILED)
    inputs, outputs = (parsed(attributes.get(f"gen_ai.{side}.messages")) for side in ("input", "output"))
    if not inputs and "gen_ai.prompt.0.role" in attributes:
        return LoggedCall(fault="its messages are in the deprecated form gen_ai.prompt.N, which is not read")
    if not inputs or not outputs:
        return LoggedCall(fault=NO_CONTENT)
    instructions = parsed(attributes.get("gen_ai.system_instructions")) or []
    tools = parsed(attributes.get("gen_ai.tool.definitions")) or []
    if not all(isinstance(one, list) for one in (inputs, outputs, tools)):
        return LoggedCall(fault="the messages or tools are no valid JSON, as when a limit cuts an attribute")
    # One instrumentation logs a message of several parts, such as text and an image, as having none.
    if any(one.get("parts") == [] and one.get("role") != "assistant" for one in inputs):
        return LoggedCall(fault="a message was logged without its content")
    if outputs[0].get("finish_reason") == "length":
        return LoggedCall(fault=CUT_OFF)
    if isinstance(instructions, str):
        instructions = [{"type": "text", "content": instructions}]
    if instructions and inputs[0].get("role") != "system":
        inputs = [{"role": "system", "parts": instructions}, *inputs]
    messages = [message for logged in inputs for message in _messages(logged)]
    response_format = parsed(attributes.get("gen_ai.request.structured_output_schema"))
    if isinstance(response_format, dict) and response_format.get("type") not in (
        "json_object",
        "json_schema",
    ):
        response_format = {"type": "json_schema", "json_schema": {"name": "reply", "schema": response_format}}
    if not response_format and attributes.get("gen_ai.output.type") == "json":
        # OpenAI takes a request for JSON with no schema only if a message asks for JSON.
        if "json" not in json.dumps(messages).casefold():
            return LoggedCall(fault="the span asks for JSON, and does not record its schema")
        response_format = {"type": "json_object"}
    conversation = attributes.get("gen_ai.conversation.id") or attributes.get("session.id")
    return LoggedCall(
        request={"messages": messages, "tools": tools, "response_format": response_format},
        reply=next(_messages({"role": "assistant"} | outputs[0]), None),
        id=span.get("spanId"),
        conversation=conversation,
        trace=span.get("traceId"),
        columns={
            "service": service,
            "recorded_model": attributes.get("gen_ai.request.model"),
            "recorded_effort": attributes.get("gen_ai.request.reasoning_effort"),
        },
    )


def _messages(logged: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """One logged message in OpenAI's form, where each result of a tool is a message of its own."""
    if "parts" not in logged:
        yield dict(logged)
        return
    content, calls = [], []
    for part in logged["parts"]:
        kind = part.get("type")
        if kind == "tool_call":
            function = {"name": part.get("name"), "arguments": part.get("arguments")}
            calls.append({"id": part.get("id"), "type": "function", "function": function})
        elif kind == "tool_call_response":
            result = part.get("response", part.get("result"))
            text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            yield {"role": "tool", "tool_call_id": part.get("id"), "content": text}
        elif kind != "reasoning":
            content.append(_content_part(part))
    if content or calls:
        yield {"role": logged.get("role"), "content": content or None, "tool_calls": calls}


def _content_part(part: Mapping[str, Any]) -> Mapping[str, Any]:
    if part.get("type") == "text":
        return {"type": "text", "text": part.get("content")}
    if part.get("modality") == "image" and part.get("type") in ("blob", "uri"):
        url = part.get("uri") or f"data:{part.get('mime_type')};base64,{part.get('content')}"
        return {"type": "image_url", "image_url": {"url": url}}
    return part


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: Mapping[str, Any]) -> Any:
    """OTLP wraps each value in an object whose one key names its type."""
    if "arrayValue" in typed:
        return [_value(one) for one in typed["arrayValue"].get("values", ())]
    if "kvlistValue" in typed:
        return _attributes(typed["kvlistValue"].get("values"))
    if "intValue" in typed:
        return json.loads(str(typed["intValue"]))
    return next(iter(typed.values()), None)
