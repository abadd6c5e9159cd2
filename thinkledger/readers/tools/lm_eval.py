"""lm-evaluation-harness: `results_<time>.json`, and `samples_<task>_<time>.jsonl` from `--log_samples`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from thinkledger.readers.cell_values import exact_text, plain_text
from thinkledger.readers.input_files import InputFile, open_source
from thinkledger.readers.notes import note
from thinkledger.readers.tools.documents import Document, checked, read_document, read_lines, required
from thinkledger.readers.tools.tool_file import (
    Row,
    ToolFile,
    budget_columns,
    budget_in,
    left_out,
    percent,
    request_columns,
    row,
    verdict_in,
)
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.thinking import KNOWN_MARKERS, closes_unopened_thinking

TOOL = "lm-evaluation-harness"

_SAMPLES_NAME = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]*\d))?\.jsonl?(?:\.gz)?")
_VERDICTS = ("math_verify", "exact_match", "acc", "pass@1", "pass_at_1", "acc_norm")
_THINKING_REMOVED = (
    "The responses were read as what follows the thinking, which think_end_token removes. The log does not"
    " show which were cut off before that token, so an answer in unfinished thinking counts, as it does in"
    " the harness. If all were cut off, pass --set thinking_open=true."
)
_NO_METRICS = ("alias", "name", "samples", "sample_len", "sample_count", " ")


class _Task(Document):
    output_type: str = "generate_until"
    generation_kwargs: dict[str, Any] = Field(default_factory=dict)
    num_fewshot: int = 0


class _Config(Document):
    model: str | None = None
    model_args: str | dict[str, Any] = ""
    gen_kwargs: str | dict[str, Any] = ""


class _Count(Document):
    effective: int | None = None


class _Results(Document):
    results: dict[str, dict[str, Any]]
    config: _Config = _Config()
    configs: dict[str, _Task] = Field(default_factory=dict)
    n_samples: dict[str, _Count] = Field(default_factory=dict, alias="n-samples")
    higher_is_better: dict[str, dict[str, bool | None]] = Field(default_factory=dict)
    model_name: str | None = None
    date: float | None = Field(default=None, ge=0, lt=1e11)

    @property
    def template_settings(self) -> dict[str, Any]:
        """Models such as gpt-oss get their effort through the chat template."""
        written = _arguments(self.config.model_args).get("chat_template_args")
        return {"chat_template_args": written} if written else {}

    @property
    def model(self) -> str | None:
        arguments = _arguments(self.config.model_args)
        return self.model_name or exact_text(arguments.get("pretrained") or arguments.get("model"))


class _Sample(Document):
    model_config = ConfigDict(extra="allow")

    doc_id: str
    doc: dict[str, Any] = Field(default_factory=dict)
    target: Any = None
    arguments: Any = None
    resps: list[Any]
    filtered_resps: list[Any] = Field(default_factory=list)
    filter: str = "none"
    metrics: list[str] = Field(default_factory=list)


def read_results(source: InputFile, given: Mapping[str, str]) -> ToolFile:
    file = checked(_Results, read_document(source), source.name)
    model = required(source, given, "model", file.model, "it names no model")
    started = datetime.fromtimestamp(file.date, UTC) if file.date else None
    points: list[Row] = []
    skipped: list[str] = []
    for task, scores in file.results.items():
        config = file.configs.get(task)
        settings = file.template_settings | _arguments(file.config.gen_kwargs)
        settings |= config.generation_kwargs if config else {}
        if config and config.output_type != "generate_until":
            settings = {}
        for key, value in scores.items():
            metric, comma, kept_by = key.partition(",")
            if key in _NO_METRICS or metric.endswith("_stderr"):
                continue
            score = percent(value, metric)
            if score is None or file.higher_is_better.get(task, {}).get(metric) is False:
                skipped.append(f"{metric} of {task} ({value})")
                continue
            columns = row(
                model=model,
                benchmark=task,
                metric=metric if kept_by in ("", "none") else f"{metric} ({kept_by})",
                score=score,
                standard_error=percent(scores.get(f"{metric}_stderr{comma}{kept_by}")),
                n_problems=file.n_samples.get(task, _Count()).effective or None,
                style=_style(config),
                method=_method(settings),
                access_date=started and started.date(),
                exact_location=f"results of {started:%Y-%m-%d %H:%M:%S}" if started else "results",
            )
            origin = {"source_id": TOOL, "source_type": "evaluation-log", "extraction_method": "tool-file"}
            points.append(origin | columns | budget_columns(budget_in(settings), key))
    reason = "no accuracy between 0 and 1"
    if any(name.startswith("bypass ") for name in skipped):
        reason = "`bypass` means that nothing was scored. Ingest the samples files, which are graded here"
    return ToolFile(TOOL, points=points, notices=left_out(source.name, skipped, reason))


def read_samples(source: InputFile, given: Mapping[str, str]) -> ToolFile:
    named = _SAMPLES_NAME.fullmatch(Path(source.name).name)
    results = _results_beside(source, named[2]) if named and named[2] else None
    task = named[1] if named else None
    run = row(
        model=required(
            source,
            given,
            "model",
            results.model if results else None,
            "no results file beside it names the model",
        ),
        benchmark=required(source, given, "benchmark", task, "its name no longer gives the task"),
        style=_style(results.configs.get(task or "") if results else None),
    )
    samples = list(read_lines(source, _Sample))
    # The harness logs every problem once for each of a task's filters.
    filters = list(dict.fromkeys(sample.filter for sample in samples))
    chosen = "flexible-extract" if "flexible-extract" in filters else filters[0]
    samples = [sample for sample in samples if sample.filter == chosen]
    notices = []
    if filters[1:]:
        notices.append(note(f"{source.name}: of its {len(filters)} filters, {chosen} was read."))
    metric = _verdict_metric(samples)
    template = results.template_settings if results else {}
    attempts = [
        run | attempt for sample in samples for attempt in _attempts(source, sample, metric, template)
    ]
    if "thinking_open" not in given and _is_thinking_removed(results, attempts):
        attempts = [attempt | {"thinking_open": False} for attempt in attempts]
        notices += [] if metric else [Notice("ambiguous-value", _THINKING_REMOVED)]
    if metric:
        notices.append(note(f"{source.name}: the verdicts are the harness's {metric}."))
    return ToolFile(TOOL, attempts=attempts, notices=notices)


def _is_thinking_removed(results: _Results | None, attempts: Sequence[Row]) -> bool:
    """With `think_end_token`, the harness logs only what follows that token."""
    if results and results.config.model_args:
        return bool(_arguments(results.config.model_args).get("think_end_token"))
    is_closed = any(closes_unopened_thinking(str(attempt.get("response"))) for attempt in attempts)
    return not is_closed and any(attempt.get("thinking_open") for attempt in attempts)


def _arguments(written: str | dict[str, Any]) -> dict[str, Any]:
    return dict(re.findall(r"(\w+)=([^,]*)", written)) if isinstance(written, str) else written


def _style(task: _Task | None) -> str | None:
    return f"{task.num_fewshot}-shot" if task and task.num_fewshot else None


def _method(settings: Mapping[str, Any]) -> str | None:
    """`max_tokens_thinking` is how s1's fork of the harness asks for budget forcing."""
    return "force" if "max_tokens_thinking" in settings else None


def _results_beside(source: InputFile, time: str) -> _Results | None:
    for suffix in ("json", "json.gz"):
        if (path := source.path.with_name(f"results_{time}.{suffix}")).is_file():
            with open_source(path) as beside:
                return checked(_Results, read_document(beside), beside.name)
    return None


def _responses(sample: _Sample) -> list[str]:
    """Empty for a task that scores options by likelihood."""
    first = sample.resps[0] if len(sample.resps) == 1 else None
    texts = first if isinstance(first, list) else [first]
    return [exact_text(text) or "" for text in texts] if all(isinstance(text, str) for text in texts) else []


def _verdict_metric(samples: Sequence[_Sample]) -> str | None:
    """The name of the metric that says whether each response is right.

    None if a sample has several responses, because its scores are then for all of them together.
    """
    if any(len(_responses(sample)) > 1 for sample in samples):
        return None
    scores = [sample.model_extra or {} for sample in samples]
    names = (name for name in (*_VERDICTS, *samples[0].metrics) if name != "bypass")
    return next(
        (name for name in names if all(verdict_in(one.get(name)) is not None for one in scores)), None
    )


def _attempts(
    source: InputFile, sample: _Sample, metric: str | None, template: Mapping[str, Any]
) -> Iterator[dict[str, object]]:
    prompt, own = _request(sample.arguments)
    settings = {**template, **own}
    responses, scores = _responses(sample), sample.model_extra or {}
    problem = request_columns(settings) | row(
        problem_id=sample.doc_id,
        level=plain_text(sample.doc.get("level")),
        method=_method(settings),
    )
    # A test suite is no gold to grade against, but pass@1 of n responses says how many passed.
    if not metric and responses and (share := percent(scores.get("pass@1"))) is not None:
        yield problem | {"n_samples": len(responses), "n_correct": round(share * len(responses) / 100)}
        return
    gold = exact_text(sample.target)
    if not metric and (not responses or gold is None):
        raise ThinkledgerError(
            f"{source.name}, doc_id {sample.doc_id}: there is neither a right-or-wrong score nor a response"
            " and target to grade. Ingest the results file instead."
        )
    opened = any(prompt.rstrip().endswith(opening) for opening, _ in KNOWN_MARKERS)
    kept = sample.filtered_resps[0] if metric and sample.filter != "none" and sample.filtered_resps else None
    for number in range(len(responses) or 1):
        yield problem | row(
            sample=number,
            gold=gold,
            response=responses[number] if responses else None,
            answer=exact_text(kept) if isinstance(kept, str) and kept != "[invalid]" else None,
            correct=verdict_in(scores[metric]) if metric else None,
            thinking_open=opened or None,
        )


def _request(arguments: Any) -> tuple[str, dict[str, Any]]:
    """The prompt and its generation settings. Older releases wrote lists where there now are keys."""
    for _ in range(2):
        parts = list(arguments.values()) if isinstance(arguments, dict) else arguments
        if not isinstance(parts, list) or not parts:
            return "", {}
        arguments = parts[0]
    prompt = next((part for part in parts if isinstance(part, str)), "")
    return prompt, next((part for part in parts if isinstance(part, dict)), {})
