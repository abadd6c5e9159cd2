"""Logs in which each record is one call to a model, as tracing tools and gateways write them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from thinkledger.readers.formats.grid import Table
from thinkledger.readers.traffic import langfuse, openai_calls, otel_spans
from thinkledger.readers.traffic.logged_call import LoggedCall

__all__ = ["CallLog", "LoggedCall", "find_call_log"]

_FORMATS: tuple[tuple[str, Callable[[Any], bool], Callable[[Any], Iterator[LoggedCall]]], ...] = (
    ("OpenTelemetry spans", otel_spans.recognises, otel_spans.calls_in),
    ("a Langfuse export", langfuse.recognises, langfuse.calls_in),
    ("OpenAI requests and responses", openai_calls.recognises, openai_calls.calls_in),
)


class CallLog(NamedTuple):
    format: str
    calls: Iterator[tuple[int, LoggedCall]]
    """Each with the line that holds it."""


def find_call_log(table: Table) -> CallLog | Table:
    """The table's calls, if it is a log of calls. Otherwise a table to read in place of the given one."""
    # One line of spans can take megabytes, so only the first is looked at.
    first = next(table.rows, None)
    if first is None:
        return table
    table = replace(table, rows=chain([first], table.rows))
    record = dict(zip(table.columns, first[1], strict=True))
    for name, recognises, calls_in in _FORMATS:
        if recognises(record):
            return CallLog(name, _calls(table, calls_in))
    return table


def _calls(table: Table, calls_in: Callable[[Any], Iterator[LoggedCall]]) -> Iterator[tuple[int, LoggedCall]]:
    for line, record in table.records():
        try:
            calls = list(calls_in(record))
        # A record can have any shape, and each way of being wrong raises one of these.
        except (AttributeError, LookupError, TypeError, ValueError):
            calls = [LoggedCall(fault="the record does not have the form of this log")]
        for call in calls:
            yield line, call
