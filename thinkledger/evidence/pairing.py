"""Matching the problems of two runs. Equal ids alone do not prove that two problems are the same."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation

import numpy as np

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.schema.arrays import Ints
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Problem

_LEAST_AGREEMENT = 0.5
"""The least agreement (Cohen's kappa) between two runs' golds at which their problems are paired by id. Below
it, equal golds are taken for a coincidence.
"""


@dataclass(frozen=True)
class Pairing:
    first: Ints
    second: Ints
    """`first` and `second` are (pairs,) positions in each run's problems. Empty if the runs
    cannot be paired.
    """
    notices: tuple[Notice, ...] = ()


def pair_runs(first: RunAttempts, second: RunAttempts) -> Pairing:
    """Pair the problems of two runs. Runs on different benchmarks are paired only by their
    questions' texts.
    """
    has_texts = all(problem.question for problem in (*first.problems, *second.problems))
    if first.run.benchmark != second.run.benchmark and not has_texts:
        return _unpaired("They are on different benchmarks")
    if first.run.benchmark != second.run.benchmark:
        return _paired_by(first.problems, second.problems, by_text=True)
    return pair_problems(first.problems, second.problems)


def group_runs(
    runs: Sequence[RunAttempts],
) -> tuple[list[list[Problem]], list[tuple[int, Ints]], list[Notice]]:
    """Sort runs on one benchmark into sets whose problems can be paired.

    Returns the problems of each set; for each run, the index of its set and its problems' positions there;
    and any warnings.
    """
    groups: list[list[Problem]] = []
    places, notices = [], []
    for problems in (attempts.problems for attempts in runs):
        pairings = (pair_problems(group, problems) for group in groups)
        number, pairing = next(
            (found for found in enumerate(pairings) if found[1].first.size), (len(groups), _unpaired(""))
        )
        if number == len(groups):
            groups.append([])
        notices += [notice for notice in pairing.notices if notice.code == "pairing-unchecked"]
        columns = np.full(len(problems), -1)
        columns[pairing.second] = pairing.first
        for place, index in zip(pairing.first.tolist(), pairing.second.tolist(), strict=True):
            groups[number][place] = _fuller(groups[number][place], problems[index])
        new = np.flatnonzero(columns < 0)
        columns[new] = len(groups[number]) + np.arange(len(new))
        groups[number] += [problems[index] for index in new.tolist()]
        places.append((number, columns))
    return groups, places, list(dict.fromkeys(notices))


def pair_problems(first: Sequence[Problem], second: Sequence[Problem]) -> Pairing:
    """Pair by question text where both runs have the texts, and otherwise by id. The golds must agree too."""
    has_texts = all(problem.question is not None for problem in (*first, *second))
    pairing = _paired_by(first, second, has_texts)
    # Two tools may wrap one question in their own prompts. Only the golds can then confirm the ids.
    if has_texts and not pairing.first.size and all(one.gold is not None for one in (*first, *second)):
        by_id = _paired_by(first, second, by_text=False)
        return by_id if by_id.first.size and len({one.gold for one in first}) > 1 else pairing
    return pairing


def _paired_by(first: Sequence[Problem], second: Sequence[Problem], by_text: bool) -> Pairing:
    same = {(one.id, one.question) for one in first} & {(one.id, one.question) for one in second}
    places = [_places(problems, by_text, same) for problems in (first, second)]
    shared = [(place, places[1][key]) for key, place in places[0].items() if key in places[1]]
    golds = [(_gold(first[one]), _gold(second[other])) for one, other in shared]
    checked = [(one, other) for one, other in golds if one is not None and other is not None]
    differing = sum(one != other for one, other in checked)
    if not shared:
        return _unpaired(f"The runs share no {'question' if by_text else 'problem id'}")
    if differing == len(shared) or (differing and not by_text and _kappa(checked) < _LEAST_AGREEMENT):
        return _unpaired(f"{differing:,} of {len(shared):,} shared problems have another gold in each run")
    pairs = [pair for pair, gold in zip(shared, golds, strict=True) if None in gold or gold[0] == gold[1]]
    notices = []
    if len(pairs) < max(len(first), len(second)):
        message = f"Only {len(pairs):,} of the runs' {len(first):,} and {len(second):,} problems are compared"
        reason = (
            f"{differing:,} have another gold in each run" if differing else "the rest are in one run only"
        )
        notices.append(Notice("left-out", f"{message}: {reason}."))
    if not by_text and len(checked) < len(shared):
        message = "Problems are paired by id, and have no gold to check that the ids mean the same."
        notices.append(Notice("pairing-unchecked", message))
    ones, others = np.array(pairs, dtype=np.int64).T
    return Pairing(ones, others, tuple(notices))


def paired_problems(first: Sequence[Problem], second: Sequence[Problem], pairing: Pairing) -> list[Problem]:
    pairs = zip(pairing.first.tolist(), pairing.second.tolist(), strict=True)
    return [_fuller(first[one], second[other]) for one, other in pairs]


def _fuller(kept: Problem, same: Problem) -> Problem:
    """`kept`, with any group and columns that only the other run's copy of the problem has."""
    if same.group in (None, kept.group) and same.columns.keys() <= kept.columns.keys():
        return kept
    return replace(kept, group=kept.group or same.group, columns={**same.columns, **kept.columns})


def _unpaired(reason: str) -> Pairing:
    none = np.empty(0, dtype=np.int64)
    message = f"{reason}, so the runs are not paired: each is scored on its own problems."
    return Pairing(none, none, (Notice("unpaired", message),))


def _places(
    problems: Sequence[Problem], by_text: bool, same: Collection[tuple[str, str | None]]
) -> dict[tuple[str, int | str], int]:
    """Each problem's position, under the key by which it is paired.

    A question may repeat, as "Yes" does in a log. Its copies are told apart by id where both runs have the
    `same` id and question, and otherwise by order: first with first, second with second.
    """
    seen: Counter[str] = Counter()
    places: dict[tuple[str, int | str], int] = {}
    for place, problem in enumerate(problems):
        key = " ".join((problem.question or "").split()) if by_text else problem.id
        if (problem.id, problem.question) in same or problem.reference:
            places[key, problem.id] = place
        else:
            places[key, seen[key]] = place
            seen[key] += 1
    return places


def _gold(problem: Problem) -> str | Decimal | None:
    """The gold in a form to compare: `025`, `25` and `25.0` are equal. Text ignores spaces, case and outer
    `$`.
    """
    if problem.gold is None:
        return None
    text = "".join(problem.gold.split()).strip("$").casefold()
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


def _kappa(golds: Sequence[tuple[object, object]]) -> float:
    ones, others = (Counter(side) for side in zip(*golds, strict=True))
    chance = sum(count * others[gold] for gold, count in ones.items()) / len(golds) ** 2
    return (sum(one == other for one, other in golds) / len(golds) - chance) / (1 - chance)
