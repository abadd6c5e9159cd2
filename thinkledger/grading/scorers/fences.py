"""A reply as Markdown: its fenced blocks, and the prose between them."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

# Without HTML, a fence inside a tag such as <answer> is still a fence.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("inline")
_GLUED_FENCE = re.compile(r"(?<=[^\s`>])[ \t]?(?=```\w+[ \t]*$)|(?<=[^\s`>])(?=```[ \t]*$)", re.M)


class Piece(NamedTuple):
    text: str
    language: str | None = None
    """The fence's language. None for prose, and empty for a fence that names none."""
    is_closed: bool = True


def split_at_fences(reply: str) -> list[Piece]:
    if "```" not in reply and "~~~" not in reply:
        return [Piece(reply)]
    # Models often put a fence at the end of a line, where Markdown would not recognise it.
    lines = _GLUED_FENCE.sub("\n", re.sub(r"\r\n?", "\n", reply)).split("\n")
    pieces, position = [], 0
    for token in _MARKDOWN.parse("\n".join(lines) + "\n"):
        is_indented_fence = token.type == "code_block" and token.content.startswith("```")
        if token.map and (token.type == "fence" or is_indented_fence):
            first, end = token.map
            pieces.append(Piece("\n".join(lines[position:first])))
            if is_indented_fence:
                pieces += split_at_fences(token.content)
            else:
                language = (token.info.split() or [""])[0].lower()
                pieces.append(Piece(token.content, language, token.content.count("\n") < end - first - 1))
            position = end
    return [*pieces, Piece("\n".join(lines[position:]))]
