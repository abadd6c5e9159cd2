"""What a user can say about scoring. A sweep, `ingest` and `regrade` take these under the same names."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.scorer_table import DEFAULT_SCORER, SCORER_USAGE, SCORERS, ScorerKind, scorer_kind
from thinkledger.schema.settings import Settings, default_of, flag_of, setting

_DEFAULT_WORKERS = 8

Function = Callable[[str, dict[str, Any]], Any]

FUNCTION_IN_FILE = re.compile(r"(?!regex:)(?P<file>.+\.py):(?P<function>\w+)")
_LONGEST_RUBRIC_BYTES = 100_000
_OPTIONS_WITH_SECRETS = ("extra_headers", "extra_query")


def _known_scorer(value: object) -> object:
    if isinstance(value, str) and not FUNCTION_IN_FILE.fullmatch(value):
        name, _, argument = value.partition(":")
        if name not in SCORERS or bool(argument) != bool(SCORERS[name].argument):
            raise unknown_name("scorer", value, SCORER_USAGE, "Your own is named as in score.py:score.")
    return value


def _known_reward(value: object) -> object:
    if isinstance(value, str) and not FUNCTION_IN_FILE.fullmatch(value):
        raise ThinkledgerError(f"--reward: {value!r} names no function. Write it as in reward.py:reward.")
    return value


def is_rubric_file(rubric: object) -> bool:
    """Whether `rubric` looks like a path, existing or not, so that a mistyped one is not taken for text."""
    return isinstance(rubric, Path) or bool(
        re.fullmatch(r"\S*[/\\]\S*|[^\n]*\w\.(txt|md)|\S+\.\w+", str(rubric))
    )


def _rubric_text(value: object) -> object:
    if not is_rubric_file(value):
        return value
    from thinkledger.schema.text_files import read_text

    path = Path(str(value)).expanduser()
    if path.is_file() and path.stat().st_size > _LONGEST_RUBRIC_BYTES:
        raise ThinkledgerError(f"--rubric: {path} holds over 100 kB. Check the path.")
    return read_text(path).strip()


@dataclass(frozen=True, kw_only=True)
class ScorerSettings(Settings):
    title = "Scoring"

    scorer: str | Function | None = setting(
        None,
        f"{', '.join(SCORER_USAGE)}.  [default: a stored run's own, else {DEFAULT_SCORER}]",
        metavar="NAME",
        read=_known_scorer,
    )
    reward: str | Function | None = setting(
        None, "Gives each response a reward, for best-of-N.", metavar="FILE.py:FUNCTION", read=_known_reward
    )
    allow_code: bool = setting(False, "Run the model's code, and functions that a plan names.", in_plan=False)
    scorer_timeout: float | None = setting(
        None,
        "For one response.  [default: 10 for tests, 30 for a function, 300 for a judge]",
        metavar="SECONDS",
        gt=0,
        le=86_400,
    )
    scorer_workers: int | None = setting(
        None,
        "Responses scored at the same time.  [default: 8; for tests, one a core]",
        metavar="N",
        ge=1,
        le=256,
    )
    labels: tuple[str, ...] = setting(
        (), "label: further labels, which are no problem's gold.", metavar="A,B"
    )
    rubric: str | None = setting(
        None, "What a good response does, for the judge.", metavar="TEXT|FILE", read=_rubric_text
    )
    judge_model: str | None = setting(None, "The chat model for judge, agree and pairwise.", metavar="NAME")
    judge_engine: str | None = setting(
        None, "The API that the judge speaks: chat, anthropic or responses.  [default: chat]", metavar="NAME"
    )
    judge_base_url: str | None = setting(None, "The judge's server.  [default: the sweep's]", metavar="URL")
    judge_api_key_env: str | None = setting(
        None, "The variable that holds the judge's key.", metavar="VARIABLE"
    )
    judge_option: dict[str, Any] = setting(
        {}, "A field of the judge's requests, such as reasoning_effort=low. Repeatable.", metavar="NAME=VALUE"
    )
    judge_max_tokens: int = setting(1024, "The cap on the judge's reply.", metavar="N", ge=1, le=1_000_000)

    def __post_init__(self) -> None:
        kind, declared = self.scorer_kind, self.declared()
        if kind.runs_reply and not self.allow_code:
            raise ThinkledgerError(
                f"--scorer {self.scorer} runs code that a model wrote, which can reach your files and the"
                " network. Pass --allow-code to accept that, best in a container."
            )
        if missing := [declared[name] for name in kind.required if not getattr(self, name)]:
            flags = " and ".join(f"{flag_of(one)} {one.metadata['metavar']}" for one in missing)
            raise ThinkledgerError(f"--scorer {self.scorer} needs {flags}.")
        # A setting of another scorer may be a plan's default. With no scorer at all, it is a mistake.
        if self.scorer is None:
            for name, other in SCORERS.items():
                for one in (declared[setting_name] for setting_name in other.settings):
                    if getattr(self, one.name) != default_of(one):
                        raise ThinkledgerError(
                            f"{flag_of(one)} does nothing without --scorer {name}. Pass that too."
                        )

    @property
    def scorer_name(self) -> str:
        return function_name(self.scorer or DEFAULT_SCORER)

    @property
    def n_workers(self) -> int:
        """How many replies are scored at once. Code that had to share a core could run out of time."""
        if self.scorer_workers:
            return self.scorer_workers
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _DEFAULT_WORKERS) if self.scorer_kind.runs_reply else _DEFAULT_WORKERS

    @property
    def scorer_kind(self) -> ScorerKind:
        return scorer_kind(self.scorer_name)

    @property
    def scorer_record(self) -> dict[str, Any]:
        """As `Run.scorer` holds it: the name, and the settings that change verdicts."""
        if self.scorer_name == DEFAULT_SCORER:
            return {}
        as_stored = vars(self) | {"labels": list(self.labels), "judge_option": self.public_judge_options}
        return {"name": self.scorer_name} | {name: as_stored[name] for name in self.scorer_kind.settings}

    @property
    def public_judge_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.judge_option.items() if name not in _OPTIONS_WITH_SECRETS}

    @property
    def timeout_seconds(self) -> float:
        return self.scorer_timeout or self.scorer_kind.timeout_seconds

    def with_scorer(self, scorer: str | Function | None) -> Self:
        return replace(self, scorer=scorer)

    def as_recorded(self, record: Mapping[str, Any]) -> Self:
        """A copy with the scorer of a `scorer_record`. A setting that the record lacks has its default."""
        declared = self.declared()
        own: dict[str, Any] = {}
        for name in scorer_kind(record).settings:
            value = record.get(name, default_of(declared[name]))
            own[name] = tuple(value) if isinstance(value, list) else value
        return replace(self, scorer=record.get("name", DEFAULT_SCORER), **own)

    def knowing(self, golds: Iterable[str | None]) -> Self:
        """A copy with these golds added to the labels, if the scorer uses labels."""
        if "labels" not in self.scorer_kind.settings:
            return self
        return replace(self, labels=tuple(sorted({*self.labels, *filter(None, golds)})))


def function_name(function: str | Function) -> str:
    """A function's name without its folder, so that a run can go on from another folder or machine."""
    if not isinstance(function, str):
        return f"python:{getattr(function, '__name__', type(function).__name__)}"
    found = FUNCTION_IN_FILE.fullmatch(function)
    return f"{Path(found['file']).name}:{found['function']}" if found else function
