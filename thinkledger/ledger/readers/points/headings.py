"""What a heading such as `AIME 2024 cons@64`, `16k` or `Pass@1 (Avg@64)` says about the scores under it."""

import re
from dataclasses import dataclass
from typing import Any

from thinkledger.ledger.readers.values import Numbers, budget_label, is_number, plain_text
from thinkledger.schema.vocabulary import Proxy

_COUNT = r"(\d+(?:[.,]\d+)?(?:ki?)?)(?![a-z\d])"
_AVERAGED = re.compile(rf"(?<![a-z])(?:avg|average|mean)\.? ?@ ?{_COUNT}", re.I)
_SELECTIONS = {
    "verifier": r"pass|coverage",
    "weighted-vote": r"weighted(?:[ _-](?:majority|vot\w+))*",
    "vote": r"maj(?:ority)?(?:[ _-]vot\w+)?|cons(?:ensus)?|vot(?:e|ing)|sc|self[ -]consistency",
    "rerank": r"best(?:[ _-]of[ _-]n)?|bon|rerank\w*",
}
_SELECTED = {
    selection: re.compile(rf"(?<![a-z])(?:{words})(?: ?@ ?|[ _-](?:at|of)[ _-]){_COUNT}", re.I)
    for selection, words in _SELECTIONS.items()
}
_BY_REWARD_MODEL = re.compile(rf"(?:(?<=rm)|(?<=verifier)|(?<=genselect)) ?@ ?{_COUNT}", re.I)
_SAMPLES = re.compile(rf"(?<![a-z])(?:k|n|samples)[ =_:]*{_COUNT}|{_COUNT} ?samples?", re.I)
_TOKENS = re.compile(
    rf"(?<![a-z])(?:budget|(?:max[ _])?tokens?|cap|b ?=)[ =_:]*{_COUNT}|{_COUNT}[ _]?tok(?:ens?)?", re.I
)
_UNITLESS = re.compile(rf"(?:@ ?|^(?:acc|accuracy|score)[ _]){_COUNT}|\({_COUNT}\)", re.I)
_RATING = re.compile(r"(?<![a-z])(?:rating|elo)(?![a-z])", re.I)
_PERCENT = re.compile(r"%|(?<![a-z])(?:pct|percent)(?![a-z])", re.I)
_SCORE_WORD = re.compile(r"(?<![a-z])(?:accuracy|acc|score|effort)(?![a-z])\.?|[↑↓]", re.I)
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_YEAR = re.compile(r"20[12]\d|203\d")


@dataclass(frozen=True)
class Heading:
    fields: dict[str, Any]
    """Columns of a point; `count` is a number of tokens or of samples, and the heading does not say which."""
    rest: str | None
    """The name that is left, such as that of a benchmark."""


def read_heading(text: str, numbers: Numbers) -> Heading:
    fields: dict[str, Any] = {}
    text = plain_text(text[:300]) or ""

    def take(pattern: re.Pattern[str], column: str | None = None, **implied: Any) -> bool:
        nonlocal text
        match = pattern.search(text)
        count = match and next(filter(None, match.groups()), "")
        if not match or (column == "count" and _YEAR.fullmatch(count or "")):
            return False
        fields.update(implied | ({column: numbers.count(count, least=1)} if column else {}))
        text = f"{text[: match.start()]} {text[match.end() :]}"
        return True

    if is_number(text) and not _SAMPLES.search(text) and not _TOKENS.search(text):
        return Heading({"count": numbers.count(text)}, None)
    if take(_AVERAGED, "averaged_over"):
        fields |= {"samples": 1, "selection": "single"}
    _ = (
        any(take(pattern, "samples", selection=selection) for selection, pattern in _SELECTED.items())
        or take(_BY_REWARD_MODEL, "samples", selection="rerank")
        or take(_SAMPLES, "samples")
    )
    _ = take(_TOKENS, "budget") or take(_UNITLESS, "count")
    _ = take(_RATING, unit="elo", metric="rating") or take(_PERCENT, unit="percent")
    take(_SCORE_WORD)
    if fields.get("samples") == 1:
        fields["selection"] = "single"
    text = re.sub(r"[(\[][\s,]*[)\]]", " ", text)
    for part in (text, *_BRACKETED.findall(text)):
        if label := budget_label(part.strip("() ")):
            fields["budget_label"], text = label, text.replace(f"({part})", "").replace(part, "")
    rest = " ".join(text.split()).strip("_-/:, ")
    return Heading(fields, (whole[1].strip() if (whole := _BRACKETED.fullmatch(rest)) else rest) or None)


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
