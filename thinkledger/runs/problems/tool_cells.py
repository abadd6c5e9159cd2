"""Tools, calls and reply formats, from the forms that files give them in to OpenAI's chat form."""

import json
from pathlib import Path
from typing import Any

from thinkledger.grading.scorers.literals import read_literal
from thinkledger.readers.cell_values import CellError, quoted
from thinkledger.readers.input_files import open_source
from thinkledger.readers.tools.documents import read_document
from thinkledger.schema.errors import ThinkledgerError

_CALL_EXAMPLE = '{"name": "set_lamp", "arguments": {"room": "hall"}}'
_SCHEMA_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
"""BFCL writes Python's names in place of JSON Schema's."""


def structured(cell: Any) -> Any:
    """The list or object that a cell of text spells out. Any other cell is returned as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    if (value := read_literal(cell)) is None:
        raise CellError(f"{quoted(cell)} is not valid JSON. Mend it.")
    return value


def read_tools(cell: Any) -> tuple[dict[str, Any], ...]:
    """The tools that a cell defines. Empty if it defines none, as when it only names tools in words."""
    value = structured(cell)
    listed = [value] if value and isinstance(value, dict) else value
    if not isinstance(listed, list):
        return ()
    definitions = [structured(one) for one in listed]
    return tuple(map(_tool, definitions)) if any(isinstance(one, dict) for one in definitions) else ()


def read_tools_file(path: Path) -> tuple[dict[str, Any], ...]:
    """The tools in a JSON file, which holds a list of definitions or a request with one."""
    with open_source(path) as source:
        document = read_document(source)
    try:
        tools = read_tools(document.get("tools", document) if isinstance(document, dict) else document)
    except CellError as error:
        raise ThinkledgerError(f"{path}: {error}") from error
    if not tools:
        raise ThinkledgerError(
            f"{path} defines no tool. Give the JSON list that your requests have as `tools`."
        )
    return tools


def _tool(given: Any) -> dict[str, Any]:
    function = given.get("function") or given if isinstance(given, dict) else None
    is_function = isinstance(function, dict) and given.get("type") in (None, "function")
    if not function or not is_function or not isinstance(function.get("name"), str):
        raise CellError(
            f'the tool {quoted(given)} is no function with a name. Write it as {{"type": "function",'
            ' "function": {"name": …, "parameters": …}}.'
        )
    fields = {
        key: function[key] for key in ("name", "description", "strict") if function.get(key) is not None
    }
    if (schema := structured(function.get("parameters", function.get("input_schema")))) is not None:
        if not isinstance(schema, dict):
            raise CellError(
                f"the parameters of {quoted(function['name'])} are no JSON Schema. Give an object."
            )
        fields["parameters"] = _json_schema(schema)
    return {"type": "function", "function": fields}


def _json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    found = dict(schema)
    if found.get("type") == "any":
        del found["type"]
    elif isinstance(found.get("type"), str):
        found["type"] = _SCHEMA_TYPES.get(found["type"], found["type"])
    if isinstance(found.get("properties"), dict):
        # Parquet gives every tool the properties of all, with None for those that it lacks.
        properties = found["properties"].items()
        found["properties"] = {name: _json_schema(one) for name, one in properties if one is not None}
    if found.get("items"):
        found["items"] = _json_schema(found["items"])
    return {key: value for key, value in found.items() if value is not None or key in ("default", "const")}


def read_tool_choice(cell: Any, tools: tuple[dict[str, Any], ...]) -> str | dict[str, Any] | None:
    choice = structured(cell)
    if not choice or not tools:
        return None
    if choice in ("auto", "none", "required"):
        return str(choice)
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        return choice
    named = choice.get("function") or choice if isinstance(choice, dict) else None
    name = named.get("name") if isinstance(named, dict) else choice
    if name not in [tool["function"]["name"] for tool in tools]:
        raise CellError(f"the tool_choice {quoted(cell)} is not auto, none, required or one of the tools.")
    return {"type": "function", "function": {"name": name}}


def read_response_format(cell: Any) -> dict[str, Any] | None:
    """The cell's `response_format`. None for words such as "short answer", which are no part of a request."""
    value = {"type": cell} if cell == "json_object" else structured(cell)
    if not value or not isinstance(value, dict):
        return None
    if value.get("type") not in ("text", "json_object", "json_schema"):
        raise CellError(
            f"the response_format {quoted(cell)} is not of the type text, json_object or json_schema."
            ' Write a schema as {"type": "json_schema", "json_schema": {"name": …, "schema": …}}.'
        )
    return {key: part for key, part in value.items() if part is not None}


def read_call(given: Any) -> dict[str, Any]:
    """A tool call in OpenAI's form, from that form or from a bare name and arguments. Its `id`
    may be None.
    """
    function = given.get("function") or given if isinstance(given, dict) else None
    if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
        raise CellError(f"the tool call {quoted(given)} has no name. Write it as in {_CALL_EXAMPLE}.")
    keys = [key for key in ("arguments", "args", "parameters", "input") if function.get(key) is not None]
    arguments = (function[keys[0]] if keys else None) or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    try:
        is_object = isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    if not is_object:
        raise CellError(
            f"the arguments of the call to {quoted(name)} are no JSON object: {quoted(arguments)}. Mend them."
        )
    return {"id": given.get("id"), "type": "function", "function": {"name": name, "arguments": arguments}}


def gold_calls(cell: Any) -> str:
    """The calls of a cell or of an assistant's message, as a JSON list of names and arguments."""
    value = structured(cell)
    if isinstance(value, dict) and ("tool_calls" in value or value.get("role") == "assistant"):
        value = value.get("tool_calls") or []
    if value in (None, ""):
        raise CellError("the gold is empty. Write the right calls, or [] where no call is right.")
    functions = [read_call(one)["function"] for one in (value if isinstance(value, list) else [value])]
    calls = [{"name": one["name"], "arguments": json.loads(one["arguments"])} for one in functions]
    return json.dumps(calls, ensure_ascii=False)
