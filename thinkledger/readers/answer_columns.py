"""Which columns hold the gold, the response and the answer in it, where the headings leave that open.

Data sets call their gold `answer`, and some tools so call the whole response. Taking either for the model's
answer gives a wrong score that nothing else would show.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from thinkledger.grading.golds import bare_gold
from thinkledger.readers.cell_values import CellError, exact_text
from thinkledger.readers.columns import Layout, heading_key, headings_of
from thinkledger.readers.notes import note
from thinkledger.readers.options import option_columns, read_options
from thinkledger.readers.paths import is_nested
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice

_ALSO_OF_GOLDS = ("answer", "finalanswer")
_FEWEST_COPIES = 2
_NEARLY_ALL = 0.9
_SIGNS_OF_A_RESPONSE = re.compile(
    r"\\boxed|</think>|\banswer( is|:)|^####|(?:\b[a-z]{2,}\b[^a-z]+){12}", re.I | re.M
)
_OPTIONS_HEADING = "(columns of options)"


def settle_answers(layout: Layout) -> tuple[Layout, list[Notice]]:
    if any(map(is_nested, layout.cells("response"))):
        layout.refuse_missing("response", hint=f"{layout.heading('response')!r} holds objects, and no text.")
    if heading_key(layout.heading("gold") or "") == "solution" and "gold" not in layout.chosen:
        # Where verdicts are given and nothing else could have earned them, the solution is the model's.
        if "correct" in layout and "response" not in layout and "answer" not in layout:
            layout = layout.moved(gold=None, response=layout.positions["gold"])
        layout = layout.moved(gold=None) if _are_responses(layout.cells("gold")) else layout
    layout = _with_options(layout)
    # Our own export says how it found each answer.
    if "answer" not in layout.positions or "answer" in layout.chosen or "graded_from" in layout:
        return layout, []
    notices = []
    while found := _true_meaning(layout):
        column, reason = found
        heading = layout.heading("answer")
        outcome = f"it was read as the {column}" if column else "it was not read"
        message = (
            f"{heading!r} {reason}, so {outcome}. --map 'answer={heading}' takes it for the model's answer."
        )
        notices.append(note(message))
        moves = {"answer": _rival(layout)} | ({column: layout.positions["answer"]} if column else {})
        layout = layout.moved(**moves)
    return layout, notices


def _true_meaning(layout: Layout) -> tuple[str | None, str] | None:
    """The column that the table's `answer` really is, if any, and why. None if it is the answer."""
    if "answer" not in layout.positions:
        return None
    cells = layout.cells("answer")
    is_vague = heading_key(layout.heading("answer") or "") in _ALSO_OF_GOLDS
    has_rival = _rival(layout) is not None
    if is_vague and (has_rival or "response" in layout) and _copies_gold(layout):
        return None, "repeats the gold"
    if is_vague and _ends_the_gold(layout):
        return "gold", "is what the worked solution ends with"
    if is_vague and _is_absent_from_responses(layout):
        return None, "may be the data set's answer and not the response's"
    if "response" not in layout and _are_responses(cells) and not _are_responses(layout.cells("gold")):
        return "response", "holds whole responses"
    if is_vague and has_rival:
        is_gold = "gold" not in layout and "pred" in heading_key(layout.table.columns[_rival(layout) or 0])
        return "gold" if is_gold else None, "stands beside the model's own answer"
    if is_vague and "response" in layout and "gold" not in layout and _is_one_for_right_and_wrong(layout):
        return "gold", "is the same for right and wrong samples of a problem"
    return None


def _rival(layout: Layout) -> int | None:
    """A later column whose heading also means the model's answer."""
    keys = [key for key in headings_of("attempts", "answer") if key not in _ALSO_OF_GOLDS]
    own = heading_key(layout.heading("answer") or "")
    return layout.first_unused(keys[keys.index(own) + 1 :] if own in keys else keys)


def _copies_gold(layout: Layout) -> bool:
    pairs = list(zip(layout.cells("answer"), layout.cells("gold"), strict=False))
    golds = [bare_gold(exact_text(gold) or "") for _, gold in pairs]
    n_copies = sum(_bare(answer) == _bare(gold) for (answer, _), gold in zip(pairs, golds, strict=True))
    # Where every row has its response, grading that loses nothing, so a likely copy is enough.
    if pairs and _grades_every_response(layout):
        return n_copies >= _NEARLY_ALL * len(pairs)
    return n_copies == len(pairs) >= _FEWEST_COPIES


def _ends_the_gold(layout: Layout) -> bool:
    """Whether each gold is a worked solution whose last word is the row's `answer`."""
    pairs = list(zip(layout.cells("answer"), layout.cells("gold"), strict=False))
    words = [(_bare(answer), (exact_text(gold) or "").split()) for answer, gold in pairs]
    are_ends = all(gold[2:] and _bare(gold[-1]).removesuffix(".") == answer for answer, gold in words)
    return len(pairs) >= _FEWEST_COPIES and _grades_every_response(layout) and are_ends


def _is_absent_from_responses(layout: Layout) -> bool:
    """Whether `answer` seems not to come from the responses.

    That is so if too few responses contain it, or if the golds are worked solutions.
    """
    if not _grades_every_response(layout) or "gold" not in layout:
        return False
    pairs = list(zip(layout.cells("answer"), layout.cells("response"), strict=True))
    n_found = sum(_bare(answer) in _bare(response) for answer, response in pairs)
    is_worked = _are_responses(layout.cells("gold"))
    return is_worked or (len(pairs) >= _FEWEST_COPIES and n_found < _NEARLY_ALL * len(pairs))


def _grades_every_response(layout: Layout) -> bool:
    has_verdicts = "correct" in layout or "score" in layout
    return not has_verdicts and "response" in layout.positions and all(layout.cells("response"))


def _bare(cell: Any) -> str:
    return re.sub(r"\\boxed|\\text|[\s${}(),\[\]\"']", "", exact_text(cell) or "").casefold()


def _is_one_for_right_and_wrong(layout: Layout) -> bool:
    rows = set(
        zip(*(map(str, layout.cells(name)) for name in ("problem_id", "answer", "correct")), strict=False)
    )
    return len({row[0] for row in rows}) == len({row[:2] for row in rows}) < len(rows)


def _are_responses(cells: Sequence[Any]) -> bool:
    texts = [text for cell in cells if (text := exact_text(cell))]
    return sum(bool(_SIGNS_OF_A_RESPONSE.search(text[-2000:])) for text in texts) > len(texts) / 2


def _with_options(layout: Layout) -> Layout:
    """Find the multiple-choice options, in one column or in a column each."""
    table = layout.table
    if heading_key(layout.heading("choices") or "") == "options" and "choices" not in layout.chosen:
        return layout if all(map(_are_options, layout.cells("choices"))) else layout.moved(choices=None)
    taken = [table.columns[at] for at in layout.positions.values()]
    spread = [table.columns.index(heading) for heading in option_columns(table.columns, taken)]
    if "choices" in layout or "gold" not in layout or layout.content == "counts" or not spread:
        return layout
    rows = ((line, [*cells, [cells[at] for at in spread]]) for line, cells in table.rows)
    gathered = replace(table, columns=(*table.columns, _OPTIONS_HEADING), rows=rows)
    layout = layout.of(gathered, choices=len(table.columns))
    return replace(layout, gathered=spread)


def _are_options(cell: Any) -> bool:
    """Whether a cell is empty or holds multiple-choice options, and not the settings of a request."""
    try:
        options = read_options(cell) if cell else None
    except CellError:
        return False
    return options is None or all(len(label) == 1 for label in options.labels)


def first_position(layout: Layout, options: Sequence[Sequence[str]]) -> int | None:
    """If the golds are positions among the `options`, as in MMLU, whether they count from 0 or from 1."""
    golds = [(exact_text(cell) or "").strip() for cell in layout.cells("gold")]
    asked = [(gold, texts) for gold, texts in zip(golds, options, strict=False) if texts]
    if "response" not in layout or "answer" in layout or all(gold in texts for gold, texts in asked):
        return None
    fitting = [
        first
        for first in (0, 1)
        if all(gold in map(str, range(first, first + len(texts))) for gold, texts in asked)
    ]
    if len(fitting) > 1:
        raise ThinkledgerError(
            f"{layout.table.name}: the golds may be positions from 0 or from 1. Write them as letters."
        )
    return fitting[0] if fitting else None
