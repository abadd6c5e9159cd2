"""A table for a paper, saved as CSV, Markdown or LaTeX."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TextIO

from thinkledger.curation.export.escaping import latex_cell, markdown_cell, write_csv
from thinkledger.curation.export.output_files import output_stream
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

TableFormat = Literal["csv", "markdown", "latex"]

_FORMAT_OF_SUFFIX: dict[str, TableFormat] = {".csv": "csv", ".md": "markdown", ".tex": "latex"}
_NUMBER = re.compile(r"[-+$]*\d[\d,.e+-]*[%×]?|—|")
_LINE_CHARACTERS = 82
"""About how many characters fit on a line of LaTeX's article class in scriptsize."""
_LONGEST_UNBROKEN = 13
_WIDEST_COLUMN = 40


@dataclass(frozen=True)
class Table:
    caption: str
    rows: Sequence[Mapping[str, object]]
    """The values, unrounded. CSV and JSON hold these."""
    printed: Sequence[Mapping[str, str]] = field(repr=False)
    """The same rows, formatted for a reader and keyed by heading."""
    notes: Sequence[str] = ()
    """Notes on how to read the table. They follow the caption."""
    warnings: Sequence[Notice] = ()
    section: str = field(default="", repr=False)
    """The heading of a column that names groups of rows. In LaTeX each name takes a line of its own."""


def save_table(table: Table, path: str | os.PathLike[str], format: TableFormat | None = None) -> None:
    """Write the table to `path`. `-` is standard output, where the format is CSV unless one is given."""
    format = format or ("csv" if path == "-" else _FORMAT_OF_SUFFIX.get(Path(path).suffix.lower()))
    if format is None:
        raise ThinkledgerError(
            f"{path}: its name tells no format. End it in .tex, .md or .csv, or pass --format."
        )
    if not table.rows:
        raise ThinkledgerError("The table has no rows, so nothing was written. Drop a filter.")
    caption = " ".join((table.caption, *table.notes))
    with output_stream(path) as stream:
        if format == "csv":
            keys = list(dict.fromkeys(key for row in table.rows for key in row))
            write_csv(stream, keys, ([row.get(key) for key in keys] for row in table.rows))
        elif format == "markdown":
            write_markdown(stream, table.printed)
            stream.write(f"\n{markdown_cell(caption)}\n")
        else:
            write_latex(stream, table.printed, caption, table.section)


def write_markdown(stream: TextIO, rows: Sequence[Mapping[str, str]]) -> None:
    columns = _filled_columns(rows)
    rule = ["---:" if _is_numeric(cells) else "---" for cells in columns.values()]
    body = (map(markdown_cell, row) for row in zip(*columns.values(), strict=True))
    for line in (map(markdown_cell, columns), rule, *body):
        stream.write(f"| {' | '.join(line)} |\n")


def write_latex(
    stream: TextIO, rows: Sequence[Mapping[str, str]], caption: str = "", section: str = ""
) -> None:
    """A table that is as wide as the text, wraps its cells, and may run over several pages."""
    columns = _filled_columns(rows)
    sections = columns.pop(section, [""] * len(rows))
    layout = ""
    for cells, share in zip(columns.values(), _width_shares(columns), strict=True):
        side = r"\raggedleft" if _is_numeric(cells) else r"\raggedright"
        layout += rf">{{{side}\arraybackslash}}p{{\dimexpr{share:.3f}\linewidth-4pt}}"
    heading = f"\\toprule\n{' & '.join(map(latex_cell, columns))} \\\\\n\\midrule\n"
    stream.write(
        "% Needs \\usepackage{array,longtable}. With booktabs too, it takes that package's rules.\n"
        "\\begingroup\\scriptsize\\setlength{\\tabcolsep}{2pt}\n"
        "\\providecommand{\\toprule}{\\hline}\\providecommand{\\midrule}{\\hline}"
        "\\providecommand{\\bottomrule}{\\hline}\n"
        f"\\begin{{longtable}}{{@{{}}{layout}@{{}}}}\n"
    )
    if caption:
        stream.write(f"\\caption{{{latex_cell(caption)}}} \\\\\n{heading}\\endfirsthead\n")
    stream.write(f"{heading}\\endhead\n")
    for name, *row in zip(sections, *columns.values(), strict=True):
        if name:
            stream.write(
                f"\\multicolumn{{{len(row)}}}{{@{{}}l@{{}}}}{{\\itshape {latex_cell(name)}}} \\\\*\n"
            )
        stream.write(f"{' & '.join(map(latex_cell, row))} \\\\\n")
    stream.write("\\bottomrule\n\\end{longtable}\n\\endgroup\n")


def _filled_columns(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """The cells of each column, by heading, without the columns that are empty in every row."""
    headings = dict.fromkeys(heading for row in rows for heading in row)
    columns = {heading: [row.get(heading, "") for row in rows] for heading in headings}
    return {heading: cells for heading, cells in columns.items() if set(cells) - {"", "—"}}


def _is_numeric(cells: Sequence[str]) -> bool:
    return all(map(_NUMBER.fullmatch, cells))


def _width_shares(columns: Mapping[str, Sequence[str]]) -> list[float]:
    """Each column's share of the line's width: room for its longest word, and more where its cells are
    longer.
    """
    least, wanted = [], []
    for heading, cells in columns.items():
        words = re.split(r"[\s/]|(?<=\w-)", " ".join((heading, *cells)))
        least.append(min(max(map(len, words)), _LONGEST_UNBROKEN) + 2)
        wanted.append(max(min(max(map(len, cells)), _WIDEST_COLUMN) + 2 - least[-1], 0))
    spare = min(max(_LINE_CHARACTERS - sum(least), 0) / (sum(wanted) or 1), 1)
    widths = [needed + spare * more for needed, more in zip(least, wanted, strict=True)]
    return [width / max(sum(widths), _LINE_CHARACTERS) for width in widths]
