"""Multiple-choice problems: their golds as letters, positions or wording."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

from thinkledger.readers.cell_values import quoted
from thinkledger.readers.formats.grid import Table
from thinkledger.readers.options import Options
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Problem
from thinkledger.schema.scorer_table import ScorerKind


def with_options(
    problems: Sequence[Problem], options: Mapping[str, Options], table: Table, scorer: ScorerKind
) -> list[Problem]:
    """The problems with their options added to the question, and a letter as gold. `options` is by problem
    id.
    """
    asked = [(problem, options[problem.id]) for problem in problems if problem.id in options]
    found = {rule: [find(one.gold or "", own) for one, own in asked] for rule, find in _RULES.items()}
    fitting = [rule for rule, positions in found.items() if None not in positions]
    if not fitting:
        # Under another scorer than `auto`, columns such as a and b are options only if the golds name them.
        if not scorer.finds_answer:
            return list(problems)
        likeliest = min(found.values(), key=lambda positions: positions.count(None))
        problem, own = asked[likeliest.index(None)]
        raise ThinkledgerError(
            f"{own.place}: {quoted(problem.gold)} names none of the {len(own.texts)} options."
            " Write the right one's letter."
        )
    rule = fitting[0]
    keeps_wording = not scorer.finds_answer and _WORDING in fitting
    rivals = [other for other in fitting if found[other] != found[rule]]
    if rivals and rule != "labels" and not keeps_wording:
        raise ThinkledgerError(
            f"{table.name}: the answers may be {rule} or {rivals[0]}. Write each as its option's letter."
        )
    changed = {}
    for (problem, own), position in zip(asked, found[rule], strict=True):
        new = _lettered(problem, own, position or 0)
        others = (_RULES[rule](one, own) for one in problem.accepted)
        letters = tuple(ascii_uppercase[at] for at in others if at is not None)
        changed[problem.id] = (
            replace(new, gold=problem.gold) if keeps_wording else replace(new, accepted=letters)
        )
    return [changed.get(problem.id, problem) for problem in problems]


def _index(wanted: str, among: Sequence[str]) -> int | None:
    return among.index(wanted) if wanted in among else None


def _counted_from(first: int) -> Callable[[str, Options], int | None]:
    return lambda gold, options: _index(gold, [str(first + step) for step in range(len(options.texts))])


_WORDING = "the options' own wording"
_RULES: dict[str, Callable[[str, Options], int | None]] = {
    "labels": lambda gold, options: _index(
        gold.strip("(). ").upper(), [one.upper() for one in options.labels]
    ),
    _WORDING: lambda gold, options: _index(gold, options.texts),
    "positions from 0": _counted_from(0),
    "positions from 1": _counted_from(1),
}


def _lettered(problem: Problem, options: Options, position: int) -> Problem:
    question, pairs = problem.question or "", list(zip(ascii_uppercase, options.texts, strict=False))
    if not problem.messages and not all(
        re.search(rf"\b{letter}[.):] *{re.escape(text[:30])}", question) for letter, text in pairs
    ):
        question = "\n".join([question, *(f"{letter}. {text}" for letter, text in pairs)])
    return replace(
        problem,
        question=question,
        gold=ascii_uppercase[position],
        answer_type="choice",
        choices=options.texts,
    )
