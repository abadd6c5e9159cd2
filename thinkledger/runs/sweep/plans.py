"""From flags and a plan's TOML file to sweeps. A plan may be someone else's, so it is not trusted."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from thinkledger.engines.keys import check_key_named_by_file
from thinkledger.grading.scorers.scorer_settings import FUNCTION_IN_FILE, is_rubric_file
from thinkledger.runs.judge_service import judge_spec
from thinkledger.runs.prompts import read_toml
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.settings import flag_of

_OTHER_NAMES = {
    "models": "model",
    "datasets": "dataset",
    "methods": "method",
    "styles": "style",
    "engine_options": "engine_option",
    "kind": "engine",
}


def make_sweeps(settings: Mapping[str, Any]) -> Iterator[Sweep]:
    """A sweep for each pair of a model and a data set in `settings`."""
    axes = {key: _listed(settings[key]) for key in ("model", "dataset") if key in settings}
    if not all(axes.values()):
        raise ThinkledgerError("a list of models or data sets is empty. Name at least one.")
    for values in product(*axes.values()):
        yield Sweep.of({**settings, **dict(zip(axes, values, strict=True))})


def read_plan(
    path: Path, flags: Mapping[str, Any] | None = None, *, trusted: bool = False, dry_run: bool = False
) -> list[Sweep]:
    """The sweeps of each `[[sweep]]` table. Keys above the tables are defaults, and flags override both.

    Unless it is `trusted`, a plan may not name a file outside its folder or another host's API key, and its
    dry run sends no key to a server that it names.
    """
    flags = _renamed(flags or {})
    defaults = _renamed(read_toml(path))
    tables = defaults.pop("sweep", [{}])
    if not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
        raise ThinkledgerError(f"{path}: each part of a plan begins with [[sweep]], in double brackets.")
    sweeps: list[Sweep] = []
    for number, table in enumerate(tables, start=1):
        try:
            planned = defaults | _renamed(table)
            _refuse_running_code(planned, flags)
            planned = {name: value for name, value in planned.items() if name not in flags}
            for sweep in make_sweeps(_with_paths(planned, path.parent, trusted) | flags):
                if not trusted:
                    _check_keys(sweep, planned)
                if dry_run and "base_url" in planned and not trusted:
                    sweep = _without_keys(sweep, flags)
                if sweep not in sweeps:
                    sweeps.append(sweep)
        except ThinkledgerError as error:
            place = f", sweep {number}" if len(tables) > 1 else ""
            raise ThinkledgerError(f"{path}{place}: {error}") from None
    return sweeps


def _renamed(table: Mapping[str, Any]) -> dict[str, Any]:
    spelled = {key.replace("-", "_"): value for key, value in table.items()}
    return {_OTHER_NAMES.get(key, key): value for key, value in spelled.items()}


def _refuse_running_code(planned: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
    for name, declared in Sweep.declared().items():
        if not declared.metadata["in_plan"] and planned.get(name, False) is not False:
            raise ThinkledgerError(f"a plan cannot set {name}. Pass {flag_of(declared)} instead.")
    if "trust" in str(planned.get("engine_option", "")):
        raise ThinkledgerError("a plan cannot switch remote code on. Pass --trust-remote-code instead.")
    for name in sorted({"scorer", "reward"} & (planned.keys() - flags.keys())):
        if (found := FUNCTION_IN_FILE.fullmatch(str(planned[name]))) and not flags.get("allow_code"):
            raise ThinkledgerError(
                f"its {name} would run the code in {found['file']}. Read it, then pass --allow-code."
            )


def _with_paths(planned: Mapping[str, Any], folder: Path, trusted: bool) -> dict[str, Any]:
    """The settings with their paths resolved against the plan's folder."""

    def place(name: str, written: object) -> Path:
        file = folder / Path(str(written)).expanduser()
        if not (trusted or file.resolve().is_relative_to(folder.resolve())):
            raise ThinkledgerError(
                f"its {name} is {written}, which is outside the plan's folder. To allow that, pass it as"
                f" --{name.replace('_', '-')}, or read the plan and pass --trust-plan."
            )
        return file

    placed = dict(planned)
    if "style_file" in planned:
        placed["style_file"] = place("style_file", planned["style_file"])
    if is_rubric_file(planned.get("rubric")):
        placed["rubric"] = place("rubric", planned["rubric"])
    for name in ("scorer", "reward"):
        if found := FUNCTION_IN_FILE.fullmatch(str(planned.get(name))):
            placed[name] = f"{place(name, found['file'])}:{found['function']}"
    if "dataset" in planned:
        placed["dataset"] = [
            str(place("dataset", name)) if _is_file_name(name, folder) else name
            for name in map(str, _listed(planned["dataset"]))
        ]
    return placed


def _is_file_name(dataset: str, folder: Path) -> bool:
    """Whether `dataset` names a file. Any other name is that of a built-in data set."""
    path = Path(dataset).expanduser()
    return (folder / path).is_file() or (path.exists() and not path.is_dir())


def _check_keys(sweep: Sweep, planned: Mapping[str, Any]) -> None:
    spec = sweep.engine_spec
    if "api_key_env" in planned:
        check_key_named_by_file(spec, "it", "--api-key-env NAME, or read the plan and pass --trust-plan")
    if "judge_api_key_env" in planned and sweep.scoring.judge_model:
        remedy = "--judge-api-key-env NAME, or read the plan and pass --trust-plan"
        check_key_named_by_file(judge_spec(sweep.scoring, spec), "it", remedy)


def _without_keys(sweep: Sweep, flags: Mapping[str, Any]) -> Sweep:
    """The sweep, with no API key but one that a flag names.

    A dry run asks a token server for its chat template. It asks a chat service nothing, so that is unchanged.
    """
    if not sweep.engine_kind.takes_tokens:
        return sweep
    engine = replace(sweep.engine, api_key_env=flags.get("api_key_env"), unnamed_keys="none")
    return replace(sweep, engine=engine)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
