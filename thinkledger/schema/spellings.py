"""When two spellings are one name, and the readable ids made from names."""

import hashlib
import json
import re
import unicodedata

_SEPARATORS = re.compile(r"(?:[^\w+*#]|_)+")


def slug(name: str) -> str:
    """The name in lower case with hyphens. `+`, `*`, `#` and decimal points stay, as in HumanEval+."""
    text = unicodedata.normalize("NFKC", name).casefold()
    hyphenated = _SEPARATORS.sub(lambda gap: "." if gap[0] == "." and _joins_digits(gap) else "-", text)
    return hyphenated.strip("-") or text


def name_key(name: str) -> str:
    """A key that is equal for spellings of one name, such as `AIME 2024` and `aime-2024`.

    Breaks between digits count: Qwen3-4B is not Qwen-34B.
    """
    return re.sub(r"(?<!\d)-|-(?!\d)", "", slug(name)) or name


def content_hash(content: object) -> str:
    """SHA-256, in hex, of anything that JSON can hold, whatever the order of its keys."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def _joins_digits(gap: re.Match[str]) -> bool:
    return gap.string[: gap.start()][-1:].isdigit() and gap.string[gap.end() :][:1].isdigit()
