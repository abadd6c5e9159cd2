"""The tables of a LaTeX file. Macros are not expanded, and no other file is read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

from thinkledger.readers.formats.grid import Table, typed_table
from thinkledger.readers.formats.spans import SpanningCell, spread, whole_number
from thinkledger.schema.errors import ThinkledgerError

# The arguments that each takes: `{` for one in braces, `[` for an optional one, `*` for a star.
_TABLES = {
    **dict.fromkeys(("tabular", "longtable", "NiceTabular", "tblr"), "[{"),
    **dict.fromkeys(("tabular*", "tabularx", "tabulary"), "{[{"),
}
_KEEP_THEIR_LAST = {
    "multicolumn": "{{{",
    "multirow": "[{[{[{",
    "textcolor": "[{{",
    "colorbox": "[{{",
    "href": "{{",
    "rotatebox": "[{{",
    "raisebox": "{[[{",
    "scalebox": "{[{",
    "parbox": "[{{",
    "caption": "*[{",
    **dict.fromkeys(("makecell", "thead", "shortstack", "num"), "[{"),
    **dict.fromkeys(("textbf", "textit", "texttt", "textsc", "textrm", "textsf", "emph", "text"), "{"),
    **dict.fromkeys(("mathbf", "mathrm", "boldsymbol", "bm", "underline", "uline", "mbox"), "{"),
    **dict.fromkeys(("section", "subsection", "subsubsection", "paragraph"), "*[{"),
}
_SHOW_NOTHING = {
    **dict.fromkeys(("toprule", "midrule", "bottomrule", "addlinespace", "hdashline"), "["),
    **dict.fromkeys(("cline", "cdashline", "hhline", "Xhline", "noalign", "label", "phantom", "tnote"), "{"),
    **dict.fromkeys(("rowcolor", "cellcolor", "color", "arrayrulecolor", "footnote"), "[{"),
    **dict.fromkeys(("cite", "citep", "citet"), "*[[{"),
    "specialrule": "{{{",
    "rule": "[{{",
    "vspace": "*{",
    "hspace": "*{",
    "footnotemark": "[",
    **dict.fromkeys(("hline", "bf", "bfseries", "it", "itshape", "centering", "small", "footnotesize"), ""),
    **dict.fromkeys(("scriptsize", "tiny", "endhead", "endfirsthead", "endfoot", "endlastfoot"), ""),
}
_TITLES = ("caption", "section", "subsection", "subsubsection", "paragraph")
_ROW_ENDS = ("\\", "tabularnewline")
# Its argument in round brackets is a kind that the parser does not have.
_TRIMMED_RULE = re.compile(r"\\cmidrule(?:\[[^\[\]]{0,20}\])?(?:\([^()]{0,40}\))?")

_CONTEXT = latexwalker.get_default_latex_context_db()
_CONTEXT.add_context_category(
    "tables",
    macros=[macrospec.MacroSpec(*macro) for macro in (_KEEP_THEIR_LAST | _SHOW_NOTHING).items()],
    environments=[macrospec.EnvironmentSpec(*table) for table in _TABLES.items()],
    prepend=True,
)
_SYMBOLS = latex2text.LatexNodes2Text()


def read_latex(name: str, text: str) -> list[Table]:
    source = _TRIMMED_RULE.sub(r"\\cline", text)
    walker = latexwalker.LatexWalker(source, _CONTEXT, tolerant_parsing=False)
    try:
        return [
            table
            for node, title in _tables(walker.get_latex_nodes()[0], None)
            for table in typed_table(name, spread(name, _rows(walker, node), has_placeholders=True), title)
        ]
    except latexwalker.LatexWalkerError as error:
        place = f"{name}, line {line}" if (line := getattr(error, "lineno", None)) else name
        cause = str(getattr(error, "msg", None) or "it ends too soon")[:100]
        raise ThinkledgerError(
            f"{place}: the LaTeX cannot be read ({cause}). Mend it, or give only the tabular environment."
        ) from error
    except RecursionError:
        raise ThinkledgerError(f"{name}: the LaTeX is nested too deeply. Give only the table.") from None


def _tables(nodes: Sequence[Any], title: str | None) -> Iterator[tuple[Any, str | None]]:
    """Each table's node, with its caption or else the heading above it."""
    captions = [node for node in nodes if _macro(node) == "caption"]
    title = _text(captions) if len(captions) == 1 else title
    for node in nodes:
        if _macro(node) in _TITLES:
            title = _text([node])
        elif getattr(node, "environmentname", None) in _TABLES:
            yield node, title
        elif _macro(node) not in ("newcommand", "renewcommand"):
            yield from _tables(getattr(node, "nodelist", None) or _arguments(node), title)


def _rows(walker: Any, table: Any) -> list[tuple[int, list[SpanningCell]]]:
    rows: list[list[list[Any]]] = [[[]]]
    for node in table.nodelist:
        if _macro(node) in _ROW_ENDS:
            rows.append([[]])
        elif getattr(node, "specials_chars", None) == "&":
            rows[-1].append([])
        else:
            rows[-1][-1].append(node)

    def line(nodes: Sequence[Any]) -> int:
        shown = (node.pos + node.len - len(node.latex_verbatim().lstrip()) for node in nodes if _text([node]))
        return int(walker.pos_to_lineno_colno(next(shown, table.pos))[0])

    return [(line([node for cell in row for node in cell]), list(map(_cell, row))) for row in rows]


def _cell(nodes: Sequence[Any]) -> SpanningCell:
    def span(macro: str, among: Sequence[Any]) -> int:
        for node in among:
            if _macro(node) == macro:
                braced = (one for one in _arguments(node) if getattr(one, "delimiters", "{")[0] == "{")
                return whole_number(_text([next(braced, None)]))
            if _macro(node) == "multicolumn" and (inner := _arguments(node)):
                return span(macro, getattr(inner[-1], "nodelist", []))
        return 1

    return SpanningCell(_text(nodes), span("multicolumn", nodes), span("multirow", nodes))


def _text(nodes: Sequence[Any]) -> str:
    return " ".join("".join(map(_shown, nodes)).split())


def _shown(node: Any) -> str:
    macro = _macro(node)
    if node is None or macro in _SHOW_NOTHING or isinstance(node, latexwalker.LatexCommentNode):
        return ""
    if macro in _KEEP_THEIR_LAST:
        return "".join(map(_shown, _arguments(node)[-1:]))
    if macro in _ROW_ENDS:
        return " "
    if macro == "textsuperscript":
        return "^"
    if hasattr(node, "nodelist"):
        return "".join(map(_shown, node.nodelist))
    # Accents have names of one character, and belong inside their word.
    if macro and macro[1:] and getattr(node.nodeargd, "argspec", ""):
        return f" {('/' if macro == 'frac' else ' ').join(map(_shown, _arguments(node)))} "
    if macro and _SYMBOLS.latex_context.get_macro_spec(macro) is None:
        # The author's own: `\ours` is a name, and `\best{52}` wraps a value.
        is_wrapper = node.parsing_state.s[node.pos + node.len :][:1] == "{" and not _stands_alone(node)
        return " " if is_wrapper else f" {macro} "
    return str(_SYMBOLS.node_to_text(node))


def _stands_alone(node: Any) -> bool:
    return bool(node.parsing_state.s.startswith("{}", node.pos + node.len))


def _macro(node: Any) -> str | None:
    return getattr(node, "macroname", None)


def _arguments(node: Any) -> list[Any]:
    return [
        one for one in getattr(getattr(node, "nodeargd", None), "argnlist", None) or () if one is not None
    ]
