"""Seeded word problems of one to four steps, easy enough to give a small model a real curve."""

import random
from collections.abc import Sequence
from typing import TypeVar

from thinkledger.schema.attempts import Problem

T = TypeVar("T")

LEVELS = (1, 2, 3, 4)
"""A problem's level is its number of steps."""
DEFAULT_COUNT = 200

_NAMES = ("Ana", "Ben", "Chloe", "David", "Emma", "Felix", "Grace", "Hugo", "Iris", "Jack", "Lena", "Omar")
_THINGS = ("apples", "books", "coins", "cookies", "marbles", "pencils", "shells", "stamps", "stickers")


class _Draws:
    """Built on `random()` alone, the one method whose stream Python keeps from version to version."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]


def arithmetic_problems(count: int, levels: Sequence[int], seed: int) -> list[Problem]:
    """The levels take turns. A problem depends only on its id and the seed, so a sweep can grow."""
    return [_problem(levels[index % len(levels)], index // len(levels), seed) for index in range(count)]


def _problem(level: int, number: int, seed: int) -> Problem:
    draws = _Draws(f"{seed}/{level}/{number}")
    while True:
        question, total = _story(draws, level)
        # Were the answer to stand in the question, a cut-off copy of the question could score.
        if str(total) not in question.split():
            return Problem(f"{level}-{number}", str(total), question, "math", level=str(level))


def _story(draws: _Draws, steps: int) -> tuple[str, int]:
    name, things = draws.one_of(_NAMES), draws.one_of(_THINGS)
    if draws.between(0, 2) == 0:
        boxes, each = draws.between(2, 9), draws.between(3, 9)
        sentences, total = [f"{name} has {boxes} boxes with {each} {things} in each box."], boxes * each
        steps -= 1
    else:
        total = draws.between(12, 60)
        sentences = [f"{name} has {total} {things}."]
    for step in range(steps):
        if total > 5 and draws.between(0, 1):
            amount = draws.between(2, min(total - 2, 30))
            event, total = f"{draws.one_of(('gives away', 'loses', 'sells'))} {amount}", total - amount
        else:
            amount = draws.between(2, 30)
            event, total = f"{draws.one_of(('buys', 'finds', 'gets'))} {amount} more", total + amount
        sentences.append(f"{'Then ' if step else ''}{name} {event} {things}.")
    sentences.append(f"How many {things} does {name} have {'now' if steps else 'in total'}?")
    return " ".join(sentences), total
