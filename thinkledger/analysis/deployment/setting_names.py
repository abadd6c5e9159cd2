"""Settings by name: reading `MODEL@BUDGET`, writing it, and saying what else tells two runs apart."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.run_records import Run
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import NATURAL, Budget
from thinkledger.schema.wording import some_names

_CHOSEN_BY_USER = ("system", "sampling.temperature")
"""Settings that are named even between different models, whose other settings differ anyway."""
_SHOWN_CHARACTERS = 50


class NamedSetting(NamedTuple):
    model: str
    run: str | None
    """The run's name, or a published point's id."""
    budget: Budget | None


def find_setting(typed: str, settings: Sequence[NamedSetting]) -> int:
    """The index of the one setting that `MODEL`, `MODEL@BUDGET` or `RUN@BUDGET` names."""
    found = matching_settings(typed, settings)
    if len(found) == 1:
        return found[0]
    names = names_of(settings)
    if found:
        listed = some_names([names[index] for index in found], most=12)
        raise ThinkledgerError(f"{typed!r} could be {len(found)} settings. Name one of them: {listed}.")
    if others := _of_model_or_run(typed.rpartition("@")[0], settings):
        listed = some_names([names[index] for index in others], most=12)
        raise ThinkledgerError(f"{typed!r} is in no current run. These are: {listed}.")
    remedy = "Write it as MODEL or MODEL@BUDGET, or with a name that `thinkledger runs` lists."
    raise unknown_name("setting", typed, names, remedy)


def matching_settings(typed: str, settings: Sequence[NamedSetting]) -> list[int]:
    """The indices of the settings that `typed` may name.

    It is first tried whole as a model or a run, since some names hold an `@`. Without a budget, it means no
    limit on thinking, where that was measured.
    """
    if whole := _of_model_or_run(typed, settings):
        unlimited = [index for index in whole if settings[index].budget in (NATURAL, None)]
        return unlimited or whole
    name, _, budget = typed.rpartition("@")
    return [index for index in _of_model_or_run(name, settings) if is_budget(budget, settings[index].budget)]


def is_budget(typed: str, budget: Budget | None) -> bool:
    """Whether `typed` names this budget. `2` also stands for a label such as `2 revisions`."""
    text, label = typed.replace(",", "").strip().casefold(), str(budget).casefold()
    return text == label or (text.isdigit() and text == label.partition(" ")[0])


def names_of(settings: Sequence[NamedSetting]) -> list[str]:
    """The shortest name of each that `find_setting` takes."""
    budgets = [None if one.budget == NATURAL else one.budget for one in settings]
    counts = Counter((one.model, budget) for one, budget in zip(settings, budgets, strict=True))
    names = []
    for one, budget in zip(settings, budgets, strict=True):
        name = one.run if one.run and counts[one.model, budget] > 1 else one.model
        names.append(name if budget is None else f"{name}@{budget}")
    return names


def _of_model_or_run(name: str, settings: Sequence[NamedSetting]) -> list[int]:
    """The indices of the settings of this model or run. An exact name wins, but the maker may be left out."""
    models, key = {one.model for one in settings}, name_key(name)
    alike = {model for model in models if key in (name_key(model), name_key(model.rpartition("/")[2]))}
    readings = (
        lambda one: one.model == name,
        lambda one: one.run == name,
        lambda one: one.model in alike,
    )
    for reading in readings:
        if name and (found := [index for index, one in enumerate(settings) if reading(one)]):
            return found
    return []


def run_differences(runs: Sequence[Run]) -> dict[int, tuple[str, ...]]:
    """By run id, phrases such as `system "Be brief."` for all that differs beside model, method and style."""
    settings = {run.id: dict(_flattened({**run.settings, "scorer": run.scorer})) for run in runs}
    phrases = {}
    for run in runs:
        same_origin = [other for other in runs if other.origin == run.origin] if settings[run.id] else []
        alike = [other for other in same_origin if _kind(other) == _kind(run)]
        own = []
        for name in dict.fromkeys(
            [*_CHOSEN_BY_USER, *(name for other in alike for name in settings[other.id])]
        ):
            values = [
                settings[other.id].get(name) for other in (same_origin if name in _CHOSEN_BY_USER else alike)
            ]
            if any(value != values[0] for value in values):
                own.append(_phrase(name, settings[run.id].get(name), values))
        phrases[run.id] = tuple(own)
    counts = Counter((_kind(run), phrases[run.id]) for run in runs)
    return {
        run.id: (*phrases[run.id], f"run {run.name}")
        if counts[_kind(run), phrases[run.id]] > 1
        else phrases[run.id]
        for run in runs
    }


def _kind(run: Run) -> tuple[str, str | None, str | None]:
    return run.model, run.method, run.style


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _phrase(name: str, value: Any, all_values: Sequence[Any]) -> str:
    """A setting and its value in words. A long text is shown from where the runs' texts begin to differ."""
    name = name.removeprefix("sampling.").replace("_", " ").replace(".", " ")
    if value is None:
        return f"no {name} set"
    if not isinstance(value, str):
        return f"{name} {json.dumps(value, ensure_ascii=False):.{_SHOWN_CHARACTERS}}"
    words, texts = value.split(), {one for one in all_values if isinstance(one, str)}
    if len(texts) > 1 and len(value) > _SHOWN_CHARACTERS:
        columns = zip(*(text.split() for text in texts), strict=False)
        if n_shared := len(list(takewhile(lambda column: len(set(column)) == 1, columns))):
            words = ["…", *words[n_shared - 1 :]]
    text = " ".join(words)
    return f'{name} "{text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"}"'
