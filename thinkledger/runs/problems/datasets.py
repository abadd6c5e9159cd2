"""From what a user types after `--dataset` to a named list of problems."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkledger.readers.given_rows import GIVEN_ROWS, RowSource, read_given_rows
from thinkledger.readers.notes import notes_and_warnings
from thinkledger.runs.problems import arithmetic
from thinkledger.runs.problems.conversations import Turns, drawn_across_groups
from thinkledger.runs.problems.named_datasets import (
    PUBLISHED,
    download_problems,
    find_published,
    fingerprint,
    recognise,
)
from thinkledger.runs.problems.problem_files import read_problems
from thinkledger.schema.baselines import constant_answer_notice
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Problem
from thinkledger.schema.scorer_table import DEFAULT_SCORER, SCORERS, ScorerKind

ARITHMETIC = "arithmetic"


@dataclass(frozen=True)
class Dataset:
    benchmark: str
    problems: tuple[Problem, ...]
    warnings: tuple[Notice, ...] = ()
    golds: frozenset[str] = frozenset()
    """The golds of all its problems, including those past the limit. They serve as a classifier's labels."""
    notes: tuple[str, ...] = ()
    """Notes on how the file was read."""
    whole: tuple[Problem, ...] = ()
    """All its problems at the level, including those past the limit."""


def named_or_rows(source: RowSource) -> str | tuple[dict[str, Any], ...]:
    """The source as a name or path, or else as a tuple of its rows.

    Rows are copied because a data frame cannot be compared, and an iterator can be read only once.
    """
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return tuple(row for _, row in read_given_rows(source).records())


def load_dataset(
    name_or_file: RowSource,
    *,
    limit: int | None = None,
    mapping: Mapping[str, str] | None = None,
    level: str | int | Sequence[str | int] | None = None,
    seed: int = 0,
    scorer: ScorerKind = SCORERS[DEFAULT_SCORER],
    turns: Turns = "last",
    tools: Path | None = None,
) -> Dataset:
    """Load the first `limit` problems at `level`, which may be several levels, as in "1,2".

    `mapping` maps our column names to a file's headers. Only `arithmetic` uses the seed. For recorded
    conversations, `turns` says which turns become problems, and the limit draws across the conversations.
    `tools` is a file of tool definitions, for records that have none.
    """
    rows = None if isinstance(name_or_file, str | os.PathLike) else name_or_file
    name = os.fspath(name_or_file) if isinstance(name_or_file, str | os.PathLike) else GIVEN_ROWS
    levels = _levels(level)
    if limit is not None and limit < 1:
        raise ThinkledgerError(f"A limit of {limit} leaves no problem. Give 1 or more.")
    if turns not in ("last", "all"):
        raise unknown_name("value of --turns", str(turns), ("last", "all"))
    is_file = (
        rows is not None
        or name == "-"
        or (Path(name).expanduser().exists() and not Path(name).expanduser().is_dir())
    )
    published = None if is_file else find_published(name)
    is_generated = not is_file and name.casefold() == ARITHMETIC
    if (mapping or tools) and (published or is_generated):
        flag = "--map" if mapping else "--tools"
        raise ThinkledgerError(f"{flag} is for a file of problems, and {name} is built in. Leave it out.")
    notices: list[Notice] = []
    if is_generated:
        _check_levels(name, levels, [str(known) for known in arithmetic.LEVELS])
        steps = [int(one) for one in levels] or arithmetic.LEVELS
        benchmark = ARITHMETIC
        problems = arithmetic.arithmetic_problems(limit or arithmetic.DEFAULT_COUNT, steps, seed)
    elif published:
        benchmark, problems = published.benchmark, download_problems(published)
    elif is_file or Path(name).suffix or len(Path(name).parts) > 1:
        problems, notices = read_problems(
            name if rows is None else rows, mapping or {}, scorer=scorer, turns=turns, tools=tools
        )
        own_name = _name_of_file(name) if rows is None else f"problems {fingerprint(problems[:1])[:6]}"
        benchmark = recognise(problems) or own_name
    else:
        remedy = "A file of problems can stand in its place."
        raise unknown_name("data set", name, [ARITHMETIC, *PUBLISHED], remedy)
    golds = frozenset(gold for problem in problems for gold in (problem.gold, *problem.accepted) if gold)
    if levels:
        if not is_generated:
            _check_levels(name, levels, [_level_key(one.level) for one in problems if one.level])
        problems = [one for one in problems if one.level and _level_key(one.level) in levels]
        # A score on some levels must never be set beside scores on the whole benchmark.
        benchmark = f"{benchmark} level {','.join(levels)}"
    whole = tuple(problems)
    groups = [problem.group for problem in problems if problem.reference and problem.group]
    if limit and len(set(groups)) < len(groups):
        problems = drawn_across_groups(problems, limit)
    chosen = tuple(problems[:limit])
    if notice := constant_answer_notice(benchmark, (problem.gold for problem in chosen)):
        notices.append(notice)
    notes, warnings = notes_and_warnings(notices)
    return Dataset(benchmark, chosen, tuple(warnings), golds, tuple(notes), whole)


def _levels(level: str | int | Sequence[str | int] | None) -> list[str]:
    parts = [] if level is None else str(level).split(",") if isinstance(level, str | int) else level
    return sorted({_level_key(str(part)) for part in parts})


def _level_key(level: str) -> str:
    return level.casefold().strip().removeprefix("level").strip()


def _check_levels(name: str, wanted: Sequence[str], known: Sequence[str]) -> None:
    if not known:
        raise ThinkledgerError(f"{name} has no levels. Leave out --level, or add --map level=HEADER.")
    for level in wanted:
        if level not in known:
            raise unknown_name(f"level of {name}", level, known)


def _name_of_file(name: str) -> str:
    return "problems" if name == "-" else re.sub(r"\.\w+(?:\.gz)?$", "", Path(name).name) or name
