"""Which columns of a table of attempts give its problems' ids, questions and groups."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from thinkledger.readers.columns import Layout, heading_key
from thinkledger.readers.formats.grid import Row
from thinkledger.readers.notes import note
from thinkledger.readers.synonyms import QUESTION_HEADINGS
from thinkledger.schema.spellings import content_hash

ROW_NUMBER = "{row}"
"""As the value of `--set problem_id`, it numbers the rows from 0."""

_AN_ID = re.compile(r"(?i:.+[ _-]id)|.*[a-z]I[dD]")
_ID_OF_ANOTHER_THING = re.compile(r"run|trace|traj|request|session|user|job|model|agent|response", re.I)
_CONDITIONS = ("run", "model", "benchmark", "method", "style", "budget", "budget_label")


def settle_problems(layout: Layout) -> Layout:
    layout = _with_question(_with_id_column(layout))
    if layout.values.get("problem_id") == ROW_NUMBER:
        layout = _with_row_numbers(layout)
    elif "problem_id" not in layout and "question" in layout.positions:
        layout = _with_ids_of_questions(layout)
    return _with_group(layout)


def _with_id_column(layout: Layout) -> Layout:
    """If no known heading gives the problem's id, use the table's only id column, or else its `task`."""
    if "problem_id" in layout:
        return layout
    headings = layout.table.columns
    ids = [
        at
        for at in layout.unused
        if _AN_ID.fullmatch(headings[at]) and not _ID_OF_ANOTHER_THING.search(headings[at])
    ]
    tasks = [at for at, heading in enumerate(headings) if heading_key(heading) in ("task", "taskname")]
    found = ids or [at for at in tasks if at not in layout.chosen.get("benchmark", ())]
    if len(found) != 1:
        return layout
    positions, replaced = (
        {column: at for column, at in held.items() if at != found[0]}
        for held in (layout.positions, layout.replaced)
    )
    return replace(layout, positions=positions | {"problem_id": found[0]}, replaced=replaced)


def _with_question(layout: Layout) -> Layout:
    """Find the question's column, under a heading such as `prompt` or `input`.

    Its cells must look like text, since `prompt` can also name a template and `input` can count tokens.
    """
    if "question" in layout or layout.content == "counts":
        return layout
    for key in (*QUESTION_HEADINGS.split(), "messages"):
        if (at := layout.first_unused([key])) is not None:
            cells = [row[at] for _, row in layout.top]
            texts = [cell for cell in cells if isinstance(cell, list) or re.search(r"[ ?]", str(cell))]
            if len(texts) > len(cells) / 2 and not any(isinstance(cell, dict) for cell in cells):
                return layout.moved(question=at)
    return layout


def _with_row_numbers(layout: Layout) -> Layout:
    table = layout.table
    rows = ((line, [*cells, number]) for number, (line, cells) in enumerate(table.rows))
    numbered = replace(table, columns=(*table.columns, "(number of the row)"), rows=rows)
    values = {column: value for column, value in layout.values.items() if column != "problem_id"}
    return replace(layout, values=values).of(numbered, problem_id=len(table.columns))


def _with_ids_of_questions(layout: Layout) -> Layout:
    """Make each problem's id from its question and gold, so that it is the same in every file."""
    table = layout.table
    of_problem = [layout.positions[column] for column in ("question", "gold") if column in layout.positions]
    of_run = [layout.positions[column] for column in _CONDITIONS if column in layout.positions]

    def rows() -> Iterator[Row]:
        n_seen: Counter[str] = Counter()
        for line, cells in table.rows:
            problem_id = content_hash([str(cells[at]).strip() for at in of_problem])[:12]
            key = repr([problem_id, *(cells[at] for at in of_run)])
            yield line, [*cells, problem_id, n_seen[key]]
            n_seen[key] += 1

    table.notices.append(note("No column gives the problems' ids, so each was made from its question."))
    width = len(table.columns)
    wider = replace(table, columns=(*table.columns, "(id of the question)", "(repeat)"), rows=rows())
    if "sample" in layout:
        return replace(layout.of(wider, problem_id=width), gathered=[*layout.gathered, width + 1])
    return layout.of(wider, problem_id=width, sample=width + 1)


def _with_group(layout: Layout) -> Layout:
    """Use a column as the problems' group only if it is the same in all rows of each problem."""
    if "group" in layout.chosen or "group" in layout.values or "problem_id" not in layout.positions:
        return layout
    found = layout if "group" in layout else layout.moved(group=layout.first_unused(["conversationid"]))
    benchmarks = found.cells("benchmark") or [None] * len(found.top)
    problems = map(repr, zip(benchmarks, found.cells("problem_id"), strict=True))
    pairs = set(zip(problems, map(repr, found.cells("group")), strict=False))
    return found if len(pairs) == len(dict(pairs)) else layout.moved(group=None)
