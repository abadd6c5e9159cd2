"""`json`: the share of the gold's fields that the reply's JSON has right."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from thinkledger.grading.scorers.literals import Written, json_in, read_literal, same_for_equal_values
from thinkledger.grading.scorers.scorer import Scorer, right_answers
from thinkledger.schema.run_records import Problem, Submission, Verdict

Path = tuple[str | int, ...]

_MISSING = "missing"
_CITATION = re.compile(r"\[\d\d?\]")
_TAKEN_BACK = re.compile(r"^(?:No|Wait|Oops|Correct(?:ed|ion)|Th\w\w(?: is|'s) (?:wrong|incorrect))\b", re.M)
_SURROGATE = re.compile("[\ud800-\udfff]")


class JsonFields(Scorer):
    def complaint(self, problem: Problem) -> str | None:
        for gold in right_answers(problem):
            if _gold(gold) is None:
                return f'its gold {gold!r:.60} is no JSON object. Write it as in {{"name": "Ada"}}.'
        return None

    def grade(self, submission: Submission) -> Verdict:
        # A reply that takes its draft back and is then cut off has given no answer.
        text = _TAKEN_BACK.split(submission.text)[-1] if submission.truncated else submission.text
        verdicts = [self._against(_gold(gold), text) for gold in right_answers(submission.problem)]
        return max(verdicts, key=lambda verdict: verdict.score or 0)

    def _against(self, gold: Any, text: str) -> Verdict:
        if (reply := _answer(text, gold)) is None:
            return self.no_answer()
        paths = list(_paths(gold, reply)) if isinstance(gold, list) else list(_leaves(gold))
        given = [_written_at(reply, path) for path in paths]
        right = sum(one == _written_at(gold, path) for one, path in zip(given, paths, strict=True))
        answer, canonical = json.dumps(reply, ensure_ascii=False), ",".join(given)
        return self.verdict(right / len(paths), _SURROGATE.sub("\ufffd", answer), canonical)


def _answer(text: str, gold: Any) -> Any:
    """The last value of the gold's kind that stands out, or else the last in a sentence.

    If that one is broken or cut off, there is no answer: an earlier draft does not take its place.
    """
    found = [one for one in json_in(text) if one.kind is type(gold)]
    if isinstance(gold, dict):
        # An object with none of the fields is about something else.
        found = [one for one in found if not one.value or one.value.keys() & gold] or found
    found.sort(key=_rank)
    return found[-1].value if found else None


def _rank(written: Written) -> int:
    """How likely a value is to be the answer, from 0 to 3.

    One that stands out is likeliest. Within a sentence, empty brackets rank below any others, and a citation
    such as [1] ranks last.
    """
    if written.stands_out:
        return 3
    if _CITATION.fullmatch(str(written.value)):
        return 0
    return 1 if written.value in ({}, []) else 2


@lru_cache(maxsize=8192)
def _gold(written: str) -> Any:
    gold = read_literal(written)
    return gold if isinstance(gold, dict | list) else None


def _leaves(value: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path


def _paths(gold: list[Any], reply: list[Any]) -> Iterator[Path]:
    """The paths to score in a list: each field of each gold item, and one for each extra reply item."""
    if not gold:
        yield ()
    for index in range(max(len(gold), len(reply))):
        yield from _leaves(gold[index] if index < len(gold) else None, (index,))


def _written_at(value: Any, path: Path) -> str:
    for step in path:
        if step not in (
            value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        ):
            return _MISSING
        value = value[step]
    return same_for_equal_values(value, trim=True)
