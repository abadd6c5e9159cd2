"""lighteval's `details_<task>_<time>.parquet`, from `--save-details`."""

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from pydantic import Field

from thinkledger.readers.cell_values import exact_text
from thinkledger.readers.input_files import InputFile, open_source
from thinkledger.readers.notes import note
from thinkledger.readers.table_reader import read_tables
from thinkledger.readers.tools.documents import Document, checked, required
from thinkledger.readers.tools.lighteval import TOOL, settings_of_task, task_name
from thinkledger.readers.tools.tool_file import Row, ToolFile, percent, request_columns, row
from thinkledger.schema.errors import ThinkledgerError

_COLUMNS = frozenset({"doc", "model_response", "metric"})
_PATH = re.compile(r"(.*)/details/(.+)/(\d{4}-[^/]+)/details_([^/]+)_\3\.parquet")
_REPEATS_CHECKED = 50
_LONGEST_TOKEN_CHARS = 33


class _Doc(Document):
    id: str = ""
    task_name: str = ""
    generation_size: int = 0
    choices: list[Any] = Field(default_factory=list)
    gold_index: int | list[int] = Field(default_factory=list)


class _Generated(Document):
    text: list[str] = Field(default_factory=list)
    input_tokens: list[Any] = Field(default_factory=list)
    output_tokens: list[Any] = Field(default_factory=list)
    padded_tokens_count: int = 0


class _Detail(Document):
    doc: _Doc
    model_response: _Generated = _Generated()
    metric: dict[str, Any] = Field(default_factory=dict)


def read_details(source: InputFile, given: Mapping[str, str]) -> ToolFile | None:
    """None for any other Parquet file."""
    path = _PATH.fullmatch(source.path.resolve().as_posix())
    attempts: list[Row] = []
    metric = None
    with read_tables(source) as (table,):
        if not _COLUMNS.issubset(table.columns):
            return None
        model = required(
            source, given, "model", path and path[2], "it has left the folder that names its model"
        )
        settings = _settings(path) if path else {}
        for line, record in table.records():
            detail = checked(_Detail, record, table.place(line))
            task = task_name(detail.doc.task_name or (path[4] if path else ""))
            benchmark = required(source, given, "benchmark", task, "it names no task")
            # A score of several responses together says nothing of any one.
            if not attempts and len(detail.model_response.text) <= 1:
                metric = next(
                    (name for name, value in detail.metric.items() if percent(value, name) is not None), None
                )
            problem = row(model=model, benchmark=benchmark, problem_id=detail.doc.id or line - 1)
            size = detail.doc.generation_size
            problem |= request_columns(settings or {"generation_size": size if size > 1 else None})
            attempts += [problem | one for one in _attempts(detail, metric, table.place(line))]
    notices = [note(f"{source.name}: the verdicts are lighteval's {metric}.")]
    return ToolFile(TOOL, attempts=attempts, notices=notices if metric else []) if attempts else None


def _settings(path: re.Match[str]) -> dict[str, Any]:
    """The task's generation settings, from the run's results file. Empty if that file is missing.

    A model's settings override a task's, and only the results file has them.
    """
    root, model, time, task = path.groups()
    if not (results := Path(root, "results", model, f"results_{time}.json")).is_file():
        return {}
    with open_source(results) as beside:
        return settings_of_task(beside, task)


def _attempts(detail: _Detail, metric: str | None, place: str) -> Iterator[dict[str, object]]:
    doc, generated = detail.doc, detail.model_response
    indexes = [doc.gold_index] if isinstance(doc.gold_index, int) else doc.gold_index
    gold = doc.choices[indexes[0]] if len(indexes) == 1 and 0 <= indexes[0] < len(doc.choices) else None
    share = percent(detail.metric.get(metric)) if metric and len(generated.text) <= 1 else None
    if share is None and not (generated.text and isinstance(gold, str) and gold.strip()):
        raise ThinkledgerError(
            f"{place}: there is neither a score of one response nor a response and one gold to grade."
            " Ingest the results file instead."
        )
    # For a task that is scored by likelihood, the output tokens are the options'.
    lengths = list(map(_generated_tokens, generated.output_tokens, generated.text))
    for sample, text in enumerate(generated.text or [""]):
        yield row(
            sample=sample,
            gold=exact_text(gold) if isinstance(gold, str) else None,
            response=exact_text(text),
            correct=None if share is None else share / 100,
            tokens=lengths[sample] or None if sample < len(lengths) else None,
            prompt_tokens=max(len(generated.input_tokens) - generated.padded_tokens_count, 0) or None,
        )


def _generated_tokens(token_ids: Any, text: str) -> int:
    """The number of tokens in a reply, without the padding that transformers adds to a batch."""
    if not isinstance(token_ids, list) or not token_ids:
        return 0
    repeats = sum(1 for _ in takewhile(lambda one: one == token_ids[-1], reversed(token_ids)))
    # A model that repeats one token shows it in its text, and padding does not.
    shown = min(repeats, _REPEATS_CHECKED)
    is_written = any(text.endswith(text[-size:] * shown) for size in range(1, _LONGEST_TOKEN_CHARS) if text)
    return len(token_ids) if is_written else len(token_ids) - repeats + 1
