"""JSON Lines, and JSON that holds a list of records or of columns."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

from thinkledger.readers import bounds
from thinkledger.readers.cell_values import exact_text
from thinkledger.readers.formats.grid import (
    FENCE,
    IsHeading,
    Table,
    check_width,
    count_known,
    table_from_grid,
)
from thinkledger.readers.input_files import InputFile
from thinkledger.schema.errors import ThinkledgerError

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SPACES_IN_A_SENTENCE = 12
_MOST_HEADINGS_OF_TOTALS = 2
_NO_RECORD = (FENCE, "#", "//")
_FENCES = re.compile(rf"\A{FENCE}\w*|{FENCE}\s*\Z")

Records = Iterator[tuple[int, dict[str, Any]]]


def parse_json(text: str, name: str, line: int = 1) -> Any:
    """The value of `text`, which begins on `line` of the file, within the limit on nesting."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}, character {error.colno}"
        raise ThinkledgerError(
            f"{place}: this is not valid JSON ({error.msg}). Mend or remove it."
        ) from error
    except RecursionError:
        raise _too_deep(name, line) from None
    except ValueError as error:
        cause = str(error).partition(";")[0]
        raise ThinkledgerError(f"{name}, line {line}: {cause}. Mend or remove that value.") from error
    if len(text) > bounds.CELL_CHARACTERS or text.count("{") + text.count("[") > bounds.NESTING_DEPTH:
        _check_limits(value, name, line)
    return value


def read_json(source: InputFile, text: TextIO, is_heading: IsHeading | None) -> Iterator[Table]:
    if _has_a_value_on_each_line(source, text):
        yield table_of_records(
            source.name,
            lambda: _lines(source.name, text),
            share_read=lambda: text.buffer.tell() / source.size_bytes,
        )
        return
    if source.size_bytes > bounds.DOCUMENT_BYTES:
        raise ThinkledgerError(
            f"{source.name}: one JSON value may take {bounds.DOCUMENT_BYTES // bounds.MEGABYTE} MB at most."
            " Save it as JSON Lines, which may be of any length."
        )
    text.seek(0)
    document = parse_json(_FENCES.sub("", text.read()), source.name)
    is_one_line = source.suffix in _LINES_SUFFIXES and isinstance(document, dict)
    items = [document] if is_one_line else _items(source.name, document, is_heading)
    if items and all(isinstance(item, list) for item in items):
        if table := table_from_grid(source.name, enumerate(items, start=1), is_heading, row_word="record"):
            yield table
        return
    for number, item in enumerate(items, start=1):
        _require_object(item, f"{source.name}, record {number}")
    word = "line" if is_one_line else "record"
    yield table_of_records(source.name, lambda: enumerate(items, start=1), row_word=word)


def _has_a_value_on_each_line(source: InputFile, text: TextIO) -> bool:
    if source.longest_line_bytes > bounds.LINE_BYTES:
        return False
    lines = (line for line in map(str.strip, text) if line and not line.startswith(_NO_RECORD))
    first, second = next(lines, ""), next(lines, None)
    named_so = source.suffix in _LINES_SUFFIXES and first not in ("{", "[") and first[:1] == "{"
    return second is not None and (named_so or (first[:1], first[-1:]) == ("{", "}"))


def _lines(name: str, text: TextIO) -> Records:
    text.seek(0)
    for line, content in enumerate(text, start=1):
        # Files that were joined with cat keep their byte-order marks.
        content = content.strip().lstrip("\ufeff")
        if content and not content.startswith(_NO_RECORD):
            record = parse_json(content, name, line)
            if not isinstance(record, dict):
                _require_object(record, f"{name}, line {line}")
            yield line, record


def table_of_records(name: str, read: Callable[[], Records], **details: Any) -> Table:
    """A table with a column for each key. `read` is called twice: for the keys, and then for the rows."""
    keys: dict[str, Any] = {}
    for _, record in read():
        keys.update(record)
        check_width(name, len(keys))
    columns = tuple(keys)
    rows = ((line, list(map(record.get, columns))) for line, record in read() if record)
    return Table(name, tuple(exact_text(key) or "" for key in columns), rows, **details)


def _items(name: str, document: Any, is_heading: IsHeading | None) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    lists = [key for key, value in document.items() if _is_records(value) and key != "warnings"]
    # Beside its records, a tool may list totals, which have fewer of the headings that we know.
    n_known = {key: count_known(document[key][0], is_heading) for key in lists}
    rich = [key for key in lists if n_known[key] > _MOST_HEADINGS_OF_TOTALS]
    if len(rich) == 1:
        lists = rich
    if len(lists) == 1:
        # What stands beside the list, such as the model's name, holds for each record in it.
        shared = {key: value for key, value in document.items() if _is_shared(key, value)}
        return [shared | record for record in document[lists[0]]]
    if lists[1:] and all(key in document[key][0].values() for key in lists):
        # Records that are grouped by one of their own cells, as EvalPlus groups them by task.
        return [record for key in lists for record in document[key]]
    if lists:
        raise ThinkledgerError(
            f"{name} holds several lists ({', '.join(lists[:5])}). Give each its own file."
        )
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) and value and "".join(value).isdigit() for value in values):
        # pandas' default: {column: {row number: cell}}.
        return [{key: column.get(row) for key, column in document.items()} for row in values[0]]
    if not is_heading:
        return [document]
    are_records = all(isinstance(value, dict) and count_known(value, is_heading) for value in values)
    if values[1:] and are_records and not count_known(document, is_heading):
        return [{"id": key} | record for key, record in document.items()]
    wrappers = [
        value for value in values if isinstance(value, dict) and any(map(_is_records, value.values()))
    ]
    shared = {key: value for key, value in document.items() if _is_shared(key, value)}
    # One attempt can hold a list too, as a reply holds its choices, but then it has an id or a gold.
    if len(wrappers) == 1 and count_known(shared.keys() - {"model", "benchmark", "date"}, is_heading) == 0:
        return _items(name, shared | wrappers[0], is_heading)
    return [document]


def _is_shared(key: str, value: Any) -> bool:
    """Whether a value beside the list of records applies to each record.

    Lists and objects do not, and neither does a long sentence, which describes the file.
    """
    is_prose = isinstance(value, str) and value.count(" ") >= _SPACES_IN_A_SENTENCE and key != "notes"
    return not is_prose and not isinstance(value, list | dict)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _require_object(value: Any, place: str) -> None:
    if not isinstance(value, dict):
        raise ThinkledgerError(f'{place}: this is no JSON object. Write each row as {{"column": value, …}}.')


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] is not value and record[key] != value:
                raise ValueError(f"the key {key[:60]!r} has two values in one object")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)


def _check_limits(value: Any, name: str, line: int) -> None:
    level: list[Any] = [value]
    for _ in range(bounds.NESTING_DEPTH + 1):
        if any(isinstance(item, str) and len(item) > bounds.CELL_CHARACTERS for item in level):
            raise ThinkledgerError(
                f"{name}, line {line}: a value is longer than the limit of {bounds.CELL_CHARACTERS:,}"
                " characters. Shorten it."
            )
        if not (level := [child for item in level for child in _children(item)]):
            return
    raise _too_deep(name, line)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _too_deep(name: str, line: int) -> ThinkledgerError:
    return ThinkledgerError(
        f"{name}, line {line}: values are nested more than {bounds.NESTING_DEPTH} deep, which is the limit."
        " Give each row as a flat object."
    )
