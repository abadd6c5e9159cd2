"""What a heading such as `AIME 2024 cons@64`, `16k` or `Pass@1 (Avg@64)` says about the scores under it."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from thinkledger.readers.cell_numbers import Numbers, is_number
from thinkledger.readers.cell_values import budget_label, plain_text
from thinkledger.schema.vocabulary import Proxy

_COUNT = r"(\d+(?:[.,]\d+)?(?:ki?)?)(?![a-z\d])"
_AVERAGED = re.compile(
    rf"(?<![a-z])(?:avg|average|mean)(?:\.? ?@ ?|[ _-](?:of|over)[ _-]|\.? (?=\d+[)\]]|\d+ runs))"
    rf"{_COUNT}(?: runs)?",
    re.I,
)
_SELECTIONS = {
    "verifier": r"pass|coverage",
    "weighted-vote": r"weighted(?:[ _-](?:majority|vot\w+))*",
    "vote": r"maj(?:ority)?(?:[ _-]vot\w+)?|cons(?:ensus)?|vot(?:e|ing)|sc|self[ -]consistency",
    "rerank": r"best(?:[ _-]of[ _-]n)?|bon|rerank\w*",
}
_SELECTED = {
    selection: re.compile(rf"(?<![a-z])(?:{words})(?: ?@ ?|[ _-](?:at|of)[ _-])(?:{_COUNT}|[kn]\b)", re.I)
    for selection, words in _SELECTIONS.items()
}
_BY_REWARD_MODEL = re.compile(rf"(?:(?<=rm)|(?<=verifier)|(?<=genselect)) ?@ ?{_COUNT}", re.I)
_ANOTHER_METRIC = re.compile(r"(?<![a-z])(?:m?g-pass ?@ ?|pass\^\{?)\d[\d._{}τ=]*", re.I)
"""These count how often several samples are all right, which is the opposite of pass@k."""
# A k needs its = or has to begin the heading, or `Kimi K2` would be two samples.
_SAMPLES = re.compile(
    rf"(?:(?<![a-z\d])(?:[kn] ?= ?|samples[ =_:]*)|^[kn][ _]?){_COUNT}|(?<![\w.]){_COUNT} ?samples?", re.I
)
_TOKENS = re.compile(
    rf"(?<![a-z])(?:budget|(?:max[ _])?tokens?|cap|b ?=)[ =_:]*{_COUNT}"
    rf"|(?<![a-z\d.]){_COUNT}[ _]?tok(?:ens?)?",
    re.I,
)
_UNITLESS = re.compile(rf"(?:@ ?|^(?:acc|accuracy|score)[ _]){_COUNT}", re.I)
_AFTER_A_NAME = re.compile(rf"(.+?)[ _]*(?:\({_COUNT}\)|(?<=[ _])(\d{{3,}}|\d+k))", re.I)
_RATING = re.compile(r"(?<![a-z])(?:rating|elo)(?![a-z])", re.I)
_PERCENT = re.compile(r"%|(?<![a-z])(?:pct|percent)(?![a-z])", re.I)
_SCORE_WORD = re.compile(r"(?<![a-z])(?:accuracy|acc|score|effort)(?![a-z])\.?", re.I)
_EMPTY_BRACKETS = re.compile(r"[(\[][\s,]*[)\]]")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_YEAR = re.compile(r"20[123]\d")

# Of each group, the first pattern that matches is cut from the heading. Its number goes to the column
# named, and the dict is what else it says.
_RULES: tuple[list[tuple[re.Pattern[str], str | None, dict[str, Any]]], ...] = (
    [(_AVERAGED, "averaged_over", {"samples": 1})],
    [
        *((pattern, "samples", {"selection": selection}) for selection, pattern in _SELECTED.items()),
        (_BY_REWARD_MODEL, "samples", {"selection": "rerank"}),
        (_SAMPLES, "samples", {}),
    ],
    [(_TOKENS, "budget", {}), (_UNITLESS, "count", {})],
    [(_RATING, None, {"unit": "elo", "metric": "rating"}), (_PERCENT, None, {"unit": "percent"})],
    [(_SCORE_WORD, None, {})],
)


@dataclass(frozen=True)
class Heading:
    fields: dict[str, Any]
    """Columns of a point. `count` is a number that may be of tokens or of samples."""
    rest: str | None
    """The name that is left, such as that of a benchmark."""


def read_heading(heading: str, numbers: Numbers) -> Heading:
    text = plain_text(heading[:300]) or ""
    if is_number(text) and not (_YEAR.fullmatch(text) or _SAMPLES.search(text) or _TOKENS.search(text)):
        return Heading({"count": numbers.count(text)}, None)
    fields: dict[str, Any] = {}
    if other := _ANOTHER_METRIC.search(text):
        fields["metric"], text = other[0], text.replace(other[0], " ")
    for alternatives in _RULES:
        for pattern, column, implied in alternatives:
            if match := pattern.search(text):
                count = next(filter(None, match.groups()), None)
                fields |= implied | ({column: numbers.count(count)} if column and count else {})
                text = f"{text[: match.start()]} {text[match.end() :]}"
                break
    if fields.get("samples") == 1:
        fields["selection"] = "single"
    # Two header rows can leave one pair of empty brackets inside another.
    text = _EMPTY_BRACKETS.sub(" ", _EMPTY_BRACKETS.sub(" ", re.sub("[↑↓]", "", text)))
    for part in (text, *_BRACKETED.findall(text)):
        if label := budget_label(part.strip("() ")):
            fields["budget_label"], text = label, text.replace(f"({part})", "").replace(part, "")
    rest = " ".join(text.split()).strip("_-/:, ")
    return Heading(fields, (whole[1].strip() if (whole := _BRACKETED.fullmatch(rest)) else rest) or None)


def states_a_budget(heading: str) -> bool:
    return bool(_TOKENS.search(heading) or _SAMPLES.search(heading))


def is_plain_name(heading: str) -> bool:
    """Whether a heading is only a name, with no budget or metric in it."""
    return not budget_label(heading) and not any(
        rule.search(heading) for group in _RULES for rule, _, _ in group
    )


def with_counts_of_siblings(headings: dict[int, Heading], numbers: Numbers) -> dict[int, Heading]:
    """`GSM8K 512` holds a budget if `GSM8K 1024` stands beside it. `MATH 500` alone is a name."""
    matches = {
        position: match
        for position, heading in headings.items()
        if (match := _AFTER_A_NAME.fullmatch(heading.rest or ""))
        and not _YEAR.fullmatch(match[2] or match[3])
    }
    uses = Counter(match[1] for match in matches.values())
    return headings | {
        position: Heading(
            headings[position].fields | {"count": numbers.count(match[2] or match[3])}, match[1]
        )
        for position, match in matches.items()
        if uses[match[1]] > 1
    }


@dataclass(frozen=True)
class AxisUnit:
    """What stands in brackets in a heading such as `Tokens (mean, thousands)`."""

    proxy: Proxy | None = None
    factor: int = 1
    is_mean: bool = False


def read_axis_unit(heading: str) -> AxisUnit:
    words = set(re.findall(r"[a-z]+|\$|1,?000", " ".join(_BRACKETED.findall(heading.casefold()))))
    proxies: dict[Proxy, set[str]] = {
        "C_tok": {"tokens", "tok"},
        "C_samp": {"samples"},
        "C_usd": {"usd", "$", "dollars"},
        "C_flops": {"flops", "flop"},
    }
    proxy = next((proxy for proxy, spellings in proxies.items() if words & spellings), None)
    in_thousands = words & {"thousands", "thousand", "1000", "1,000", "k"} and "per" not in words
    return AxisUnit(proxy, 1000 if in_thousands else 1, bool(words & {"mean", "avg", "average", "used"}))
