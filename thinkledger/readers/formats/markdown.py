"""The tables of a Markdown file, among them those written in HTML."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.rules_block.table import escapedSplit

from thinkledger.readers.cell_values import without_markup
from thinkledger.readers.formats.grid import Row, Table, filled, typed_table
from thinkledger.schema.errors import ThinkledgerError

_LINE_BREAK = re.compile(r"\r\n?|\n")
_BOLD_LINE = re.compile(r"\*\*([^*]+)\*\*:?")
_HTML_TABLE = re.compile(r"<(/?)table\b", re.I)


def read_markdown(name: str, text: str) -> Iterator[Table]:
    """Cells are not parsed as Markdown, which would find emphasis in `PaLM-2-S*` and `C_{tok}`."""
    # Stripped, so that an indented table is not taken for code.
    lines = [line.strip() for line in _LINE_BREAK.split(text)]
    rows: list[Row] = []
    cells: list[str] = []
    titles: dict[int, str] = {}
    tokens = (
        MarkdownIt("zero").enable(["table", "heading", "lheading"]).disable("inline").parse("\n".join(lines))
    )
    for token, before in zip(tokens, [None, *tokens], strict=False):
        if token.type == "table_open":
            rows = []
        elif token.type == "tr_open" and token.map:
            cells = []
            rows.append((token.map[0] + 1, cells))
        elif token.type == "inline" and token.level > 2:
            cells.append(unescapeAll(without_markup(token.content)))
        elif token.type == "inline" and token.map and before:
            bold = _BOLD_LINE.fullmatch(token.content)
            if bold or before.type == "heading_open":
                titles[token.map[0] + 1] = without_markup(bold[1] if bold else token.content).rstrip(":")
        elif token.type == "table_close":
            # Prose that follows a table without a blank line is no row of it.
            rows = [(line, row) for line, row in rows if "|" in lines[line - 1]]
            for line, row in rows:
                _refuse_extra_cells(f"{name}, line {line}", lines[line - 1], len(row))
            yield from typed_table(name, rows, next(reversed(titles.values()), None))
    yield from _html_tables(name, lines, titles)


def _html_tables(name: str, lines: list[str], titles: dict[int, str]) -> Iterator[Table]:
    start, depth, title = 0, 0, None
    for index, line in enumerate(lines):
        title = titles.get(index + 1, title)
        if not (closings := _HTML_TABLE.findall(line)):
            continue
        start = start if depth else index
        depth = max(depth + closings.count("") - closings.count("/"), 0)
        if not depth:
            from thinkledger.readers.formats.html_tables import read_html

            yield from read_html(name, "\n".join(lines[start : index + 1]), start + 1, title)
    if depth and any("<td" in line.casefold() for line in lines[start:]):
        raise ThinkledgerError(f"{name}, line {start + 1}: this <table> never ends. Close it with </table>.")


def _refuse_extra_cells(place: str, line: str, width: int) -> None:
    """Refuse a row with more cells than the header, since Markdown would silently drop them."""
    if filled(escapedSplit(line.removeprefix("|"))[width:]):
        raise ThinkledgerError(
            f"{place}: the row has more cells than the header. Write a | in a cell as \\|."
        )
