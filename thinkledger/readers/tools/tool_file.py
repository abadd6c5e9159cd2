"""What reading another tool's file gives, and the rules that hold for every tool."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import LABEL_ORDER, Budget
from thinkledger.schema.wording import some_names

Row = Mapping[str, object]
"""Values under the ledger's own column names. Scores are in percent already; what is unknown is absent."""

_THINKING_CAPS = (
    "max_tokens_thinking",
    "reasoning_tokens",
    "thinking_budget",
    "thinking_token_budget",
    "budget_tokens",
)
_EFFORTS = ("reasoning_effort", "effort")
_OUTPUT_CAPS = (
    "max_gen_toks",
    "max_new_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxOutputTokens",
    "max_tokens",
    "num_predict",
    "generation_size",
)
_SAMPLED_METRIC = re.compile(r"(pass|maj|cons)(?:@|_at_)(?:k\D{1,3})?(\d{1,7})")
_NO_SHARE = re.compile(
    r"perplexity|bits_per|bleu|chrf|^ter$|mcc|brier|^std$|^var$|loss|logprob|length|tokens"
)


@dataclass(frozen=True)
class ToolFile:
    tool: str
    points: Sequence[Row] = ()
    attempts: Sequence[Row] = ()
    notices: Sequence[Notice] = ()


def row(**columns: object) -> dict[str, object]:
    return {name: value for name, value in columns.items() if value is not None}


def budget_in(settings: Mapping[str, Any]) -> Budget | None:
    """What limits a run's thinking: its own cap, else an effort, else the cap on all output."""
    return _first_of(settings, (*_THINKING_CAPS, *_EFFORTS, *_OUTPUT_CAPS))


def request_columns(settings: Mapping[str, Any]) -> dict[str, object]:
    """An attempt's budget, and what else a log shows of its request."""
    sampling = {name: settings.get(name) for name in ("temperature", "top_p")}
    return row(
        budget=budget_in(settings),
        output_cap=_first_of(settings, _OUTPUT_CAPS),
        **{name: value for name, value in sampling.items() if isinstance(value, int | float)},
    )


def _first_of(settings: Mapping[str, Any], keys: Sequence[str]) -> Budget | None:
    # As in `thinking: {budget_tokens: …}`, `reasoning: {effort: …}` and a chat template's arguments.
    inner = (one for one in settings.values() if isinstance(one, dict))
    settings = {key: value for one in (*inner, settings) for key, value in one.items() if value is not None}
    for key in keys:
        value = str(settings.get(key)).casefold().removesuffix(".0")
        if re.fullmatch(r"[1-9][0-9]{0,8}", value):
            return int(value)
        if key in _EFFORTS and settings.get(key) and value in LABEL_ORDER:
            return value
    return None


def budget_columns(budget: Budget | None, metric: str = "") -> dict[str, object]:
    """A point's budget, and its grade: without a stated budget it can be ranked, but not fitted."""
    columns: dict[str, object] = {"grade": "C", "uncertainty": 0}
    if isinstance(budget, int):
        columns |= {"proxy": "C_tok", "proxy_value": budget, "budget": budget, "token_basis": "cap"}
    elif budget:
        columns |= {"proxy": "C_tok", "budget_label": budget, "budget_order": LABEL_ORDER[budget]}
    if budget:
        columns |= {"grade": "A1", "mechanism": "M3" if isinstance(budget, int) else "M1"}
    if (sampled := _SAMPLED_METRIC.search(metric)) and int(sampled[2]) > 1:
        selection = "verifier" if sampled[1] == "pass" else "vote"
        columns |= {"samples": int(sampled[2]), "selection": selection}
    return columns


def percent(share: object, metric: str = "") -> float | None:
    """A share of 0–1 in percent. None for all else, such as a perplexity or a placeholder."""
    if isinstance(share, str) and re.fullmatch(r"[01](?:\.[0-9]+)?(?:e-[0-9]+)?", share):
        share = float(share)
    if isinstance(share, int | float) and 0 <= share <= 1 and not _NO_SHARE.search(metric):
        return round(100 * share, 10)
    return None


def verdict_in(score: object) -> bool | None:
    """Right or wrong, if a sample's score is plainly one of them."""
    share = percent(score)
    return share == 100 if share in (0, 100) else None


def left_out(file: str, names: Sequence[str], reason: str) -> list[Notice]:
    """The warning that says which things were not taken in, if any."""
    return [Notice("left-out", f"{file}: left out {_some(names)}: {reason}.")] if names else []


def failed_attempt(problem: Row) -> dict[str, object]:
    """An attempt that ended in an error, to be stored without a score.

    If it were dropped, a model that often fails would look as good as any other.
    """
    return {**problem, "status": "scorer-error", "detail": "The tool recorded an error."}


def failures(file: str, names: Sequence[str]) -> list[Notice]:
    message = f"{file}: {_some(names)} ended in an error. Such attempts have no score."
    return [Notice("unscored-attempts", message)] if names else []


def _some(names: Sequence[str]) -> str:
    return some_names([name[:60] for name in names], most=4)
