import re

import pytest

from thinkledger.runs.problems import load_dataset
from thinkledger.schema.errors import ThinkledgerError


def test_a_problem_is_the_same_whatever_the_limit_and_the_levels():
    everything = load_dataset("arithmetic").problems
    assert load_dataset("arithmetic", limit=7).problems == everything[:7]
    assert set(load_dataset("arithmetic", limit=20, level="2,4").problems) < set(everything)
    assert load_dataset("arithmetic", limit=7, seed=1).problems != everything[:7]
    assert len({problem.question for problem in everything}) == len(everything) == 200


def solved(question):
    """Worked out from the wording alone."""
    first, second, *rest = numbers = [int(digits) for digits in re.findall(r"\d+", question)]
    if "spends" in question:
        return first - sum(numbers[1:])
    if "collects" in question:
        return sum(numbers)
    if "packs" in question:
        return first * second + sum(sign * amount for sign, amount in zip((-1, 1, -1), rest, strict=False))
    return rest[-1] - first * second - sum(rest[:-1]) if "change" in question else first * second + sum(rest)


def test_golds_follow_from_the_wording_and_the_level_counts_the_steps():
    for problem in load_dataset("arithmetic", limit=2000).problems:
        numbers = re.findall(r"\d+", problem.question)
        assert int(problem.gold) == solved(problem.question) > 0
        assert len(numbers) == int(problem.level) + 1
        assert problem.gold not in numbers


def test_an_unknown_level():
    with pytest.raises(ThinkledgerError, match="1, 2, 3, 4"):
        load_dataset("arithmetic", level=9)
