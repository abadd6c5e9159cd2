"""The options of a multiple-choice problem, in their several layouts."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from thinkledger.readers.cell_values import CellError, exact_text, quoted
from thinkledger.schema.spellings import slug

_LONGEST_LIST = 50_000


@dataclass(frozen=True)
class Options:
    texts: tuple[str, ...]
    labels: tuple[str, ...]
    """As the file names them; letters where it does not."""
    place: str = ""
    """Where the gold is in the file, for messages."""


def option_columns(headers: Sequence[str], taken: Collection[str]) -> list[str]:
    """Headers such as A, B, C or option_1, option_2, in order."""
    by_label = {
        re.sub(r"^(?:option|choice|answer)-?", "", slug(one)): one for one in headers if one not in taken
    }
    for labels in (ascii_uppercase.lower(), "123456789"):
        count = next((index for index, label in enumerate(labels) if label not in by_label), len(labels))
        if count > 1:
            return [by_label[label] for label in labels[:count]]
    return []


def read_options(cell: Any) -> Options | None:
    """From a list, `{"text": […], "label": […]}`, `{"A": …}`, or any of them written in a cell."""
    if isinstance(cell, str):
        cell = _written_list(cell.strip())
    labels: Any = ascii_uppercase
    if isinstance(cell, dict):
        labels, cell = (
            (cell.get("label", labels), cell["text"]) if "text" in cell else (list(cell), list(cell.values()))
        )
    if not isinstance(cell, list | tuple) or not isinstance(labels, list | str):
        raise CellError(f'{quoted(cell)} is no list of options. Write it as ["first", "second"].')
    texts = [
        (exact_text(item.get("text") if isinstance(item, dict) else item) or "").strip() for item in cell
    ]
    while texts and not texts[-1]:
        texts.pop()
    if not texts:
        return None
    if not 2 <= len(texts) <= min(len(labels), len(ascii_uppercase)):
        raise CellError(f"there are {len(texts)} options. Give 2 to 26, each with a label if any has one.")
    return Options(tuple(texts), tuple(str(label) for label in labels[: len(texts)]))


def _written_list(text: str) -> Any:
    # A literal, not JSON, because pandas writes lists with single quotes. It runs no code.
    if text[:1] not in ("[", "{") or len(text) > _LONGEST_LIST or re.search(r"'\s+'", text):
        return text.split("|") if "|" in text[1:] and text[0] not in "[{" else text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
