"""An answer given as a field of a JSON object. Models write invalid JSON too often for `json` to read it."""

import re

_KEY = re.compile(r"""(["'])(?:(?:final|correct)[_ ]?)?answer\1\s{0,20}:\s*""", re.IGNORECASE)
_VALUE = re.compile(
    r""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|\[((?:[^\[\]]|\[[^\[\]]*+\])*+)\]"""
    r"|(?!null\b|None\b)([^\"'\[{,}\n]++)(?=[,}\n])",
    re.DOTALL,
)
# `\frac`, `\times` and `\neq` are LaTeX whose backslash was not doubled, though JSON has `\f`, `\t` and `\n`.
_ESCAPE = re.compile(r"""\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|([\\"'/])|n(?![a-z]))""")
_OBJECT_END = re.compile(r"\} ?(?:\n|`|$)")


def without_json(text: str) -> str:
    """The text's last `"answer"` field as `Final answer: …`, plus what follows its object.

    A text with no such field is returned unchanged.
    """
    keys = list(_KEY.finditer(text)) if '"' in text or "{'" in text else []
    if not keys:
        return text
    written = _VALUE.match(text, keys[-1].end())
    if written is None:
        return "" if text[keys[-1].end() : keys[-1].end() + 1] != "{" else text
    value = _ESCAPE.sub(_unescaped, written[written.lastindex or 0]).strip()
    if written[3]:
        value = value.replace('"', "").replace("'", "")
    end = _OBJECT_END.search(text, written.end())
    return f"Final answer: {value}\n\n{text[end.end() :] if end else ''}"


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[2] or "\n"
