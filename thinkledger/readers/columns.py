"""What a table holds, and which of its headings stands for which of the ledger's columns."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NoReturn

from thinkledger.readers.cell_numbers import Numbers, is_number
from thinkledger.readers.cell_values import CellError, plain_text
from thinkledger.readers.dates import DateOrder
from thinkledger.readers.formats.grid import Row, Table
from thinkledger.readers.paths import paths_hint, with_paths
from thinkledger.readers.points.typed_layouts import with_plain_headings
from thinkledger.readers.synonyms import SYNONYMS
from thinkledger.schema.errors import ThinkledgerError, unknown_name
from thinkledger.schema.scorer_table import ScorerKind

Content = Literal["points", "attempts", "counts", "prices"]

SECTION = "section"
"""What `--map` and `--set` call the text of a row that heads the rows below it."""

_FAULTS_SHOWN = 10
_REMARK_IN_HEADING = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\\text|\\mathrm")


@dataclass(frozen=True)
class Choices:
    """What the user says about the files of one call."""

    values: Mapping[str, str] = field(default_factory=dict)
    """Column → its value in every row."""
    headings: Sequence[tuple[str, str]] = ()
    """Column and the heading that holds it. `score` and `notes` may have several."""
    date_order: DateOrder | None = None
    scorer: ScorerKind | None = None
    """None for the built-in grader."""

    def __post_init__(self) -> None:
        known = {column for columns in SYNONYMS.values() for column in columns}
        for column in (*self.values, *(column for column, _ in self.headings)):
            if column not in known:
                raise unknown_name("column", column, known, "--set and --map take the ledger's column first.")

    def is_heading(self, text: str) -> bool:
        key = heading_key(text)
        return key in _KNOWN or any(key == heading_key(heading) for _, heading in self.headings)


@dataclass(frozen=True)
class ColumnReading:
    heading: str | None
    """None for a value that was given, or that a rule supplied."""
    read_as: str
    example: str | None = None


@dataclass(frozen=True)
class Layout:
    """The columns of one table. A column is in `positions` or in `values`, never in both."""

    table: Table
    content: Content
    positions: Mapping[str, int]
    values: Mapping[str, str]
    chosen: Mapping[str, Sequence[int]]
    """All the positions that the user named for each column."""
    replaced: Mapping[str, int]
    """Positions of columns that the table has and the user's values override."""
    top: Sequence[Row]
    """The first rows, which `table` still begins with."""
    gathered: Sequence[int] = ()
    """Positions that are read as parts of another column."""

    def __contains__(self, column: str) -> bool:
        return column in self.positions or column in self.values

    @property
    def unused(self) -> list[int]:
        used = {*self.positions.values(), *self.replaced.values(), *self.gathered}
        return [position for position in range(len(self.table.columns)) if position not in used]

    def heading(self, column: str) -> str | None:
        return self.table.columns[self.positions[column]] if column in self.positions else None

    def first_unused(self, keys: Iterable[str]) -> int | None:
        """The position of the first of these heading keys that no column has taken."""
        unused = {heading_key(self.table.columns[at]): at for at in reversed(self.unused)}
        return next((unused[key] for key in keys if key in unused), None)

    def cells(self, column: str) -> list[Any]:
        """The column's cells in the first rows. Empty if no heading gives the column."""
        return [cells[self.positions[column]] for _, cells in self.top if column in self.positions]

    def moved(self, **positions: int | None) -> "Layout":
        """With these columns read from other positions or, for None, not at all."""
        merged = {**self.positions, **positions}
        return replace(self, positions={column: at for column, at in merged.items() if at is not None})

    def of(self, table: Table, **positions: int) -> "Layout":
        """The same layout for a table with further columns."""
        top, table = table.peek()
        return replace(self.moved(**positions), table=table, top=top)

    def place(self, line: int, column: str | None) -> str:
        if column in self.values:
            return f"{self.table.name}, --set {column}"
        return self.table.place(line, column and (self.heading(column) or column))

    def refuse_missing(self, *columns: str, hint: str = "", also: str = "") -> NoReturn:
        unused = ", ".join(repr(self.table.columns[position]) for position in self.unused[:8])
        wanted = " or ".join(map(repr, columns))
        usual = f"Name its heading with --map {columns[0]}=HEADER, or pass --set {columns[0]}=VALUE."
        raise ThinkledgerError(
            f"{self.table.name}: read as {self.content}, but no column gives {wanted}. {hint or usual}"
            + (f" Its other headings are {unused}." if unused else "")
            + f" {also or paths_hint(self.table, self.top)}".rstrip()
        )

    def readings(self, first_row: Sequence[Any], others: Mapping[int, str]) -> list[ColumnReading]:
        meanings = {position: f"{column}, replaced by --set" for column, position in self.replaced.items()}
        meanings |= {position: column for column, position in self.positions.items()} | dict(others)
        return [
            ColumnReading(heading, meanings[position], _example(first_row[position]))
            for position, heading in enumerate(self.table.columns)
            if position in meanings
        ] + [ColumnReading(None, column, value) for column, value in self.values.items()]


class Faults:
    """Collects bad rows, so that one message can list them."""

    def __init__(self) -> None:
        self._messages: dict[str, int] = {}

    def add(self, line: int, place: str, cause: str) -> None:
        self._messages.setdefault(f"{place}: {cause}", line)

    def read(self, layout: Layout, line: int, column: str, convert: Callable[[Any], Any], cell: Any) -> Any:
        """The converted cell, or None after noting why it cannot be read."""
        try:
            return convert(cell)
        except CellError as error:
            self.add(line, layout.place(line, column), str(error))
            return None

    def __len__(self) -> int:
        return len(self._messages)

    def refuse_any(self) -> None:
        if self._messages:
            shown = sorted(self._messages, key=self._messages.__getitem__)[:_FAULTS_SHOWN]
            more = [f"There are at least {len(self) - len(shown):,} more."] if len(self) > len(shown) else []
            raise ThinkledgerError("\n".join(["Nothing was added, because of these rows:", *shown, *more]))


@lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """Equal for `Proxy value`, `proxyValue` and `**proxy_value** (tokens)`."""
    text = (plain_text(heading[:200]) or "").casefold()
    return re.sub(r"[^\w#$±]|_", "", _REMARK_IN_HEADING.sub("", text) or text)


_HEADINGS = {
    content: {
        column: [heading_key(heading) for heading in (column, *others.split())]
        for column, others in columns.items()
    }
    for content, columns in SYNONYMS.items()
}
_KNOWN = {key for columns in _HEADINGS.values() for keys in columns.values() for key in keys}


def headings_of(content: Content, column: str) -> Sequence[str]:
    """The keys of the headings that stand for a column, best first."""
    return _HEADINGS[content][column]


def lay_out(table: Table, choices: Choices, content: Content | None = None) -> Layout:
    top, table = with_paths(table, (heading for _, heading in choices.headings)).peek()
    chosen: dict[str, list[int]] = {}
    for column, heading in choices.headings:
        chosen.setdefault(column, []).append(_position(table, heading, top))
        if len(set(chosen[column])) > 1 and column not in ("score", "notes"):
            raise ThinkledgerError(f"--map gives {column} two headings. Choose one.")
    if content is None:
        content = _content(table.columns, {*chosen, *choices.values})
        if content == "points" and "grade" not in choices.values and _holds_verdicts(table, chosen, top):
            content = "attempts"
    if content == "points":
        top, table = with_plain_headings(table, choices.is_heading).peek()
    positions = _match(table.columns, content, chosen)
    _refuse_repeated_headings(table, positions, chosen)
    values = {column: value for column, value in choices.values.items() if column in SYNONYMS[content]}
    replaced = {column: positions.pop(column) for column in values if column in positions}
    return Layout(table, content, positions, values, chosen, replaced, top)


def _match(headings: Sequence[str], content: Content, chosen: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """Each column takes the free heading that comes first in its list of synonyms."""
    wanted = _HEADINGS[content]
    positions = {column: chosen[column][0] for column in chosen if column in wanted}
    free: dict[str, int] = {}
    for position, heading in enumerate(headings):
        if not any(position in taken for taken in chosen.values()):
            free.setdefault(heading_key(heading), position)
    for rank in range(max(map(len, wanted.values()))):
        for column, keys in wanted.items():
            if column not in positions and rank < len(keys) and keys[rank] in free:
                positions[column] = free.pop(keys[rank])
    return positions


def _content(headings: Sequence[str], named: Collection[str]) -> Content:
    points, attempts, counts, prices = (
        {*_match(headings, content, {}), *named} for content in ("points", "attempts", "counts", "prices")
    )
    keys = {*map(heading_key, [*headings, *named])}
    # Points have ids too.
    by_problem = bool(keys & set(_HEADINGS["attempts"]["problem_id"]) - {"id"})
    is_tallied = "ncorrect" in keys or ({"n_correct", "n_samples"} <= counts and "sample" not in attempts)
    if is_tallied and "n_samples" in counts and (by_problem or "score" not in points):
        return "counts"
    if by_problem or ("gold" in attempts and attempts & {"answer", "response"}):
        return "attempts"
    if "score" not in points and attempts & {"response", "correct"} and "problem_id" in attempts:
        return "attempts"
    is_priced = any(column.startswith("usd_per_") for column in prices)
    return "prices" if is_priced and not points & {"score", "benchmark"} else "points"


def _holds_verdicts(table: Table, chosen: Mapping[str, Sequence[int]], top: Sequence[Row]) -> bool:
    """Whether over a quarter of the scores are just right or wrong, as in attempts and not in a paper.

    The headings alone cannot show this: `task,result,cost` fits both.
    """
    found = _match(table.columns, "attempts", chosen)
    position = found.get("correct", found.get("score"))
    if position is None or "grade" in _match(table.columns, "points", chosen):
        return False
    numbers, cells = Numbers(separator=table.separator), [row[position] for _, row in top]
    cells = [one for cell in cells for one in (cell if isinstance(cell, list) else [cell])]
    shares = [numbers.share(cell) for cell in cells if numbers.is_share(cell)]
    # A word such as `error` among the verdicts is refused later, by its line.
    if len(shares) <= len(cells) / 2 or any(is_number(cell) and not numbers.is_share(cell) for cell in cells):
        return False
    return sum(share in (0, 1) for share in shares) > len(cells) / 4


def _position(table: Table, heading: str, top: Sequence[Row]) -> int:
    for same in (str, str.casefold, heading_key):
        found = [position for position, own in enumerate(table.columns) if same(own) == same(heading)]
        if len(found) == 1:
            return found[0]
    remedy = paths_hint(table, top) or "Check --map."
    raise ThinkledgerError(f"{table.name}: {unknown_name('heading', heading, table.columns, remedy)}")


def _refuse_repeated_headings(table: Table, positions: Mapping[str, int], chosen: Collection[str]) -> None:
    folded = [heading.casefold() for heading in table.columns]
    for column, position in positions.items():
        own = folded[position]
        if column not in chosen and (folded.count(own) > 1 or f"{own} (2)" in folded):
            heading = table.columns[position]
            raise ThinkledgerError(
                f"{table.name}: two columns are headed {heading!r}. Rename one, or take the first with"
                f" --map '{column}={heading}'."
            )


def _example(cell: Any) -> str | None:
    text = " ".join((plain_text(cell) or "")[:200].split())
    return (text if len(text) <= 40 else f"{text[:40]}…") or None
