"""lighteval's `results_<time>.json`."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from thinkledger.readers.input_files import InputFile
from thinkledger.readers.tools.documents import Document, checked, read_document, required
from thinkledger.readers.tools.tool_file import (
    Row,
    ToolFile,
    budget_columns,
    budget_in,
    left_out,
    percent,
    row,
)

TOOL = "lighteval"


class _Model(Document):
    model_name: str | None = None
    generation_parameters: dict[str, Any] = Field(default_factory=dict)


class _General(_Model):
    # pydantic keeps the name `model_config` for itself.
    model: _Model = Field(default=_Model(), alias="model_config")
    max_samples: int | None = None


class _Task(Document):
    generation_size: int | None = None
    effective_num_docs: int = 0


class _Results(Document):
    config_general: _General
    results: dict[str, dict[str, Any]]
    config_tasks: dict[str, _Task] = Field(default_factory=dict)

    def task(self, key: str) -> _Task:
        return self.config_tasks.get(key) or self.config_tasks.get(key.rpartition("|")[0]) or _Task()

    def settings(self, key: str) -> dict[str, Any]:
        general, size = self.config_general, self.task(key).generation_size
        settings = general.generation_parameters | general.model.generation_parameters
        # Tasks that score by likelihood give their generation size as 1 or −1.
        return settings | {"generation_size": size if (size or 0) > 1 else None}


def task_name(key: str) -> str:
    """The task's name in a key such as `suite|task|shots`, `task|shots` or `task`."""
    return re.sub(r"\|\d+$", "", key).rpartition("|")[2]


def settings_of_task(results: InputFile, key: str) -> dict[str, Any]:
    return checked(_Results, read_document(results), results.name).settings(key)


def read_results(source: InputFile, given: Mapping[str, str]) -> ToolFile:
    file = checked(_Results, read_document(source), source.name)
    general = file.config_general
    model = required(
        source, given, "model", general.model_name or general.model.model_name, "it names no model"
    )
    points: list[Row] = []
    skipped: list[str] = []
    for key, scores in file.results.items():
        # `suite|task|shots`, or `task|shots`. The other keys are means over tasks.
        named = re.fullmatch(r"(?:[^|]+\|)?([^|]+)\|(\d+)", key)
        if named is None or ":_average" in key:
            continue
        task = file.task(key)
        counts = [count for count in (task.effective_num_docs, general.max_samples) if count and count > 0]
        for metric, value in scores.items():
            if metric.endswith("_stderr"):
                continue
            if (score := percent(value, metric)) is None:
                skipped.append(f"{metric} of {named[1]} ({value})")
                continue
            columns = row(
                source_id=TOOL,
                source_type="evaluation-log",
                extraction_method="tool-file",
                exact_location=f"results, {key}",
                model=model,
                benchmark=named[1],
                metric=metric,
                score=score,
                standard_error=percent(scores.get(f"{metric}_stderr")),
                n_problems=min(counts) if task.effective_num_docs > 0 else None,
                style=f"{named[2]}-shot" if named[2] != "0" else None,
            )
            points.append(columns | budget_columns(budget_in(file.settings(key)), metric))
    notices = left_out(source.name, skipped, "no accuracy between 0 and 1")
    return ToolFile(TOOL, points=points, notices=notices)
