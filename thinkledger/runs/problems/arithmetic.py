"""Seeded word problems of one to four steps, easy enough to give a small model a real curve."""

import random
import re
from collections.abc import Sequence
from typing import TypeVar

from thinkledger.schema.run_records import Problem

T = TypeVar("T")

LEVELS = (1, 2, 3, 4)
"""A problem's level is its number of steps."""
DEFAULT_COUNT = 200

_PEOPLE = (
    *((name, "she") for name in ("Ana", "Chloe", "Emma", "Grace", "Iris", "Lena")),
    *((name, "he") for name in ("Ben", "David", "Felix", "Hugo", "Jack", "Omar")),
)
_THINGS = ("apples", "books", "coins", "cookies", "marbles", "pencils", "shells", "stamps", "stickers")


class _Draws:
    """Random draws built on `random()` alone, the one method whose sequence Python keeps across versions."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]


def arithmetic_problems(count: int, levels: Sequence[int], seed: int) -> list[Problem]:
    """`count` problems, cycling through `levels`. Each depends only on its id and the seed, so a sweep can
    grow.
    """
    return [_problem(levels[index % len(levels)], index // len(levels), seed) for index in range(count)]


def _problem(level: int, number: int, seed: int) -> Problem:
    draws = _Draws(f"{seed}/{level}/{number}")
    story = (_spending, _packs, _collecting, _shopping)[number % 4]
    while True:
        question, answer = story(draws, level)
        # If the answer appeared in the question, a reply that only repeats part of the question could score.
        if answer > 0 and str(answer) not in re.findall(r"\d+", question):
            name, pronoun = draws.one_of(_PEOPLE)
            words = {"name": name, "he": pronoun, "He": pronoun.title(), "things": draws.one_of(_THINGS)}
            return Problem(
                f"{level}-{number}", str(answer), question.format(**words), "math", level=str(level)
            )


def _spending(draws: _Draws, steps: int) -> tuple[str, int]:
    money, prices = draws.between(20, 50), [draws.between(2, 9) for _ in range(steps)]
    goods = ("lunch", "a drink", "a ticket", "a map")
    spent = _listed([f"${price} on {good}" for price, good in zip(prices, goods, strict=False)])
    question = f"{{name}} has ${money}. {{He}} spends {spent}. How much money does {{he}} have left?"
    return question, money - sum(prices)


def _packs(draws: _Draws, steps: int) -> tuple[str, int]:
    packs, each, given, found, lost = (draws.between(3, 9) for _ in range(5))
    events = [
        (f"{{name}} buys {packs} packs of {{things}}. Each pack has {each} {{things}}.", packs * each),
        (f"{{He}} gives away {given} {{things}}.", -given),
        (f"Then {{he}} finds {found} more.", found),
        (f"Later {{he}} loses {lost}.", -lost),
    ][:steps]
    question = "How many {things} are left?" if steps > 1 else "How many {things} does {he} buy?"
    return " ".join([*(sentence for sentence, _ in events), question]), sum(change for _, change in events)


def _collecting(draws: _Draws, steps: int) -> tuple[str, int]:
    counts = [draws.between(3, 20), *(draws.between(2, 12) for _ in range(steps))]
    days = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
    first = f"{counts[0]} {{things}} on {days[0]}"
    collected = _listed(
        [first, *(f"{count} on {day}" for count, day in zip(counts[1:], days[1:], strict=False))]
    )
    return f"{{name}} collects {collected}. How many {{things}} does {{he}} collect in total?", sum(counts)


def _shopping(draws: _Draws, steps: int) -> tuple[str, int]:
    count, each, bag, hat = (draws.between(2, 9) for _ in range(4))
    goods = [(f"{count} {{things}} for ${each} each", count * each), (f"a bag for ${bag}", bag)]
    goods = [*goods, (f"a hat for ${hat}", hat)][:steps]
    bought, total = f"{{name}} buys {_listed([good for good, _ in goods])}.", sum(cost for _, cost in goods)
    if steps > len(goods):
        return f"{bought} {{He}} pays with a $100 bill. How much change does {{he}} get?", 100 - total
    return f"{bought} How much does {{he}} spend in total?", total


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
