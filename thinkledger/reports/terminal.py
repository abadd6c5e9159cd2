"""Tables, warnings and progress in a terminal. Users' text is never read as markup or escapes."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from thinkledger.schema.amounts import figure
from thinkledger.schema.notices import Notice

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMERIC = re.compile(r"[-+−$]*\d[\d,.e+-]*[%×]?|—")
_LABEL_WIDTH = 9
_PIPE_WIDTH = 10_000
_LOG_EVERY_SECONDS = 15


def visible(text: str) -> str:
    """`text` with control characters written out, so that they cannot act on the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def cell(value: object) -> str:
    """A value as a table shows it. Pass a string to choose the rounding yourself."""
    if value is None or value != value:
        return "—"
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:.4g}" if 0.001 <= abs(value) < 1000 else figure(value)
    return f"{value:,}" if isinstance(value, int) else visible(str(value))


def print_line(text: str = "", style: str = "") -> None:
    _console().print(Text(visible(text), style), soft_wrap=True)


def print_answer(lines: Iterable[tuple[str, str]]) -> None:
    """Print (label, text) pairs in two columns. A line of JSON is never wrapped, so that it can be copied."""
    console = _console()
    for label, words in lines:
        text, width = visible(words), max(console.width - _LABEL_WIDTH, 20)
        if len(text) > width and not text.startswith("{"):
            parts = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
            text = ("\n" + " " * _LABEL_WIDTH).join(parts)
        console.print(Text.assemble((label.ljust(_LABEL_WIDTH), "bold"), text), soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    cells = [[cell(value) for value in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, header in enumerate(headers):
        numeric = all(_NUMERIC.fullmatch(row[index]) for row in cells if row[index])
        table.add_column(Text(visible(header)), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(Text(text) for text in row))
    if title:
        print_line(title, "bold")
    _console().print(table)
    print_line()


def print_remark(text: str) -> None:
    """Print on standard error, so that the text is seen at once and does not mix with --json."""
    _console(stderr=True).print(Text(visible(text)), soft_wrap=True)


def print_warnings(warnings: Iterable[Notice]) -> None:
    for notice in warnings:
        line = Text.assemble((f"warning [{notice.code}] ", "yellow"), visible(notice.message))
        _console(stderr=True).print(line, soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, float | None], None]]:
    """Yields `report(label, done, total)`. Shows a bar on a terminal, and an occasional line in a log."""
    console = _console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=1800,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=None, visible=False)
    logged_at = monotonic()

    def report(label: str, done: float, total: float | None) -> None:
        nonlocal logged_at
        if done < bar.tasks[0].completed:
            bar.reset(task)
        bar.update(task, description=visible(label), completed=done, total=total, visible=True)
        if bar.disable and total and monotonic() - logged_at >= _LOG_EVERY_SECONDS:
            logged_at, left = monotonic(), bar.tasks[0].time_remaining
            time_left = "" if left is None else f", about {left:.0f} s left"
            console.print(Text(f"{visible(label)}: {done / total:.0%}{time_left}"))

    with bar:
        yield report


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False)
    # A pipe has no width to fit, and an id that is folded cannot be found with grep.
    return console if console.is_terminal else Console(stderr=stderr, highlight=False, width=_PIPE_WIDTH)
