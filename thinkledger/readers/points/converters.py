"""How the cell of each column of a point is read."""

import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from typing import Any

from thinkledger.readers.cell_numbers import Numbers, is_number
from thinkledger.readers.cell_values import (
    CellError,
    Converter,
    budget_label,
    identifier,
    name,
    plain_text,
    quoted,
    required,
    truth,
    without_footnote,
)
from thinkledger.readers.columns import Layout
from thinkledger.readers.dates import Dates
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.vocabulary import GRADES, LABEL_ORDER, MECHANISM_NAMES

FRACTION = "fraction"
"""A unit in which a file may give scores. They are stored in percent."""

COUNTS = ("n_problems", "averaged_over", "samples", "n_unscored", "n_refused")
IN_THE_SCORES_UNIT = ("uncertainty", "standard_error", "score_low", "score_high")
AMOUNTS = (
    "usd",
    "flops",
    "mean_prompt_tokens",
    "mean_spliced_tokens",
    "mean_flops",
    "mean_usd",
    "mean_seconds",
    "mean_steps",
    "mean_cached_tokens",
    "truncated_percent",
    "no_answer_percent",
    "over_budget_percent",
    "thought_percent",
)

_VOCABULARIES: dict[str, Mapping[str, str]] = {
    "grade": {grade: f"grade{grade}" for grade in GRADES},
    "mechanism": {
        mechanism: f"{name.replace(' ', '')} {mechanism}{name.replace(' ', '')}"
        for mechanism, name in MECHANISM_NAMES.items()
    },
    "proxy": {
        "C_tok": "tok token tokens ctokens thinkingtokens outputtokens",
        "C_samp": "samp sample samples csamples k",
        "C_usd": "c$ $ usd dollars cost",
        "C_flops": "flop flops cflop",
    },
    "unit": {"percent": "% pct percentage", FRACTION: "fractions proportion", "elo": "rating", "ratio": ""},
    "kind": {"level": "", "change": "gain delta difference", "relative-change": "relative"},
    "budget_scope": {"output": "all total", "thinking": "reasoning"},
    "token_basis": {"cap": "budget max", "mean": "average avg used"},
}


def point_converters(numbers: Numbers, dates: Dates) -> dict[str, Converter]:
    """The function that reads each column's cells. A column that is not listed is text."""

    def amount(cell: Any) -> float | str | None:
        if is_number(cell) or plain_text(cell) is None:
            value = numbers.number(cell)
            if value is not None and value <= 0:
                raise CellError(f"{quoted(cell)} is not above 0. For a budget of nothing, write `none`.")
            return value
        if label := budget_label(cell):
            return label
        raise CellError(
            f"{quoted(cell)} is neither a number nor one of {', '.join(LABEL_ORDER)}."
            " Other labels go in a column named budget_label."
        )

    def margin(cell: Any) -> float | None:
        return numbers.number(
            re.sub(r"^(±|\+/?-)", "", plain_text(cell) or "") if isinstance(cell, str) else cell
        )

    return {
        **{column: partial(_word, column) for column in _VOCABULARIES},
        **dict.fromkeys(COUNTS, partial(numbers.count, least=1)),
        **dict.fromkeys(AMOUNTS, numbers.number),
        **dict.fromkeys(IN_THE_SCORES_UNIT, margin),
        **dict.fromkeys(("proxy_value", "tokens", "mean_tokens"), amount),
        **dict.fromkeys(("model", "benchmark"), lambda cell: without_footnote(name(cell))),
        "id": identifier,
        "metric": _metric,
        "budget": numbers.budget,
        "grade": required(partial(_word, "grade")),
        "access_date": dates.read,
        "budget_label": lambda cell: budget_label(cell) or plain_text(cell),
        "budget_order": numbers.count,
        "second_hand": truth,
        "run_id": lambda cell: None,
    }


def given_proxy(layout: Layout) -> str | None:
    """The proxy that `--set proxy` gives, if any."""
    try:
        return _word("proxy", layout.values.get("proxy"))
    except CellError as error:
        raise ThinkledgerError(f"--set proxy: {error}") from error


def _metric(cell: Any) -> str | None:
    text = plain_text(cell)
    return "accuracy" if text and _key(text) in ("accuracy", "acc", "accuracy%") else text


def _word(column: str, cell: Any) -> str | None:
    if (text := plain_text(cell)) is None:
        return None
    key = _key(re.sub(r"^\$(.+)\$$", r"\1", re.sub(r"\\(text|mathrm)", "", text[:80])))
    for word, others in _VOCABULARIES[column].items():
        if key == _key(word) or key in others.casefold().split():
            return word
    if key == "none" and column != "grade":
        return None
    raise CellError(f"{quoted(cell)} is no {column}. Write one of {', '.join(_VOCABULARIES[column])}.")


def _key(text: str) -> str:
    return re.sub(r"[^a-z\d$%]", "", unicodedata.normalize("NFKC", text).casefold())
