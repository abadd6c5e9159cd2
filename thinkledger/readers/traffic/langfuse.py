"""Langfuse's observations: exported from its tables, written to blob storage, or returned by its API."""

from collections.abc import Iterator, Mapping
from typing import Any

from thinkledger.readers.cell_values import identifier
from thinkledger.readers.columns import heading_key
from thinkledger.readers.traffic.logged_call import FAILED, NO_CONTENT, LoggedCall, parsed
from thinkledger.readers.traffic.openai_calls import reply_in


def recognises(record: Mapping[str, Any]) -> bool:
    fields = _fields(record)
    return {"traceid", "type", "starttime"} <= fields.keys() or {"traceid", "type", "input", "output"} <= {
        *fields
    }


def calls_in(record: Mapping[str, Any]) -> Iterator[LoggedCall]:
    yield _call(_fields(record))


def _fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """The record with its keys in one spelling: blob storage writes `trace_id`, and the others `traceId`."""
    return {heading_key(name): cell for name, cell in record.items()}


def _call(fields: Mapping[str, Any]) -> LoggedCall:
    if _keyword(fields["type"]) != "GENERATION":
        return LoggedCall(is_chat=False)
    if _keyword(fields.get("level")) == "ERROR":
        return LoggedCall(fault=FAILED)
    # CSV exports encode the JSON text of a payload a second time.
    given, output = (parsed(parsed(fields.get(name))) for name in ("input", "output"))
    if not given or not output:
        return LoggedCall(fault=NO_CONTENT)
    if isinstance(given, str) and not given.startswith(("[{", '{"')):
        given = [{"role": "user", "content": given}]
    # Its OpenAI integration logs the bare messages unless there are tools, and the format as metadata.
    request = given if isinstance(given, dict) else {"messages": given}
    parameters, metadata = (_object(fields.get(name)) for name in ("modelparameters", "metadata"))
    for name in ("response_format", "tool_choice"):
        request.setdefault(name, parsed(parameters.get(name) or metadata.get(name)))
    reply, fault = reply_in(output)
    return LoggedCall(
        request=request,
        reply=reply or {"role": "assistant", "content": fields["output"]},
        id=fields.get("id"),
        conversation=fields.get("sessionid"),
        trace=fields["traceid"],
        columns={
            "name": identifier(fields.get("name")),
            "trace_name": identifier(fields.get("tracename")),
            "environment": identifier(fields.get("environment")),
            "recorded_model": identifier(fields.get("providedmodelname") or fields.get("model")),
            "recorded_effort": parameters.get("reasoning_effort"),
        },
        fault=fault,
    )


def _keyword(cell: Any) -> str:
    return (identifier(cell) or "").upper()


def _object(cell: Any) -> Mapping[str, Any]:
    value = parsed(cell)
    return value if isinstance(value, dict) else {}
