"""`tool-call`: the reply makes the gold's calls, no more and no fewer, in any order."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from thinkledger.grading.scorers.literals import read_literal, same_for_equal_values
from thinkledger.grading.scorers.scorer import Scorer, right_answers
from thinkledger.schema.run_records import Problem, Submission, Verdict

Calls = Counter[str]
"""How often each call is made. Equal calls are written alike."""

_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")


class ToolCall(Scorer):
    def complaint(self, problem: Problem) -> str | None:
        if _right_calls(problem):
            return None
        return (
            'it has no gold calls. Write its gold as in [{"name": "search", "arguments": {"city": "Oslo"}}],'
            " or as [] where no call is right."
        )

    def grade(self, submission: Submission) -> Verdict:
        # A policy has no gold, and wants only the answer for its vote.
        return compare_calls(self, submission, _right_calls(submission.problem) or [Counter()])


def compare_calls(scorer: Scorer, submission: Submission, right: list[Calls]) -> Verdict:
    """The verdict on a reply's calls, where each of `right` is a right set of them."""
    try:
        made = read_calls(submission.tool_calls)
    except ValueError as error:
        return scorer.verdict(0, detail=str(error))
    if not made and submission.truncated:
        return scorer.no_answer()
    answer = _listed(made) or "no call"
    if made in right:
        return scorer.verdict(1, answer, answer)
    differences = {"missing": right[0] - made, "extra": made - right[0]}
    detail = "; ".join(f"{kind}: {_listed(calls)}" for kind, calls in differences.items() if calls)
    return scorer.verdict(0, answer, answer, detail)


def read_calls(calls: Iterable[Any]) -> Calls:
    """Count calls given in OpenAI's form, or as a name and arguments. Anything else raises `ValueError`."""
    return Counter(map(_written, calls))


def recorded_calls(problem: Problem) -> Calls:
    return read_calls((problem.reference or {}).get("tool_calls") or ())


def _written(call: Any) -> str:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not (isinstance(function, Mapping) and isinstance(function.get("name"), str)):
        raise ValueError("a call names no tool")
    arguments = next((function[key] for key in _ARGUMENT_KEYS if key in function), None) or {}
    try:
        values = json.loads(arguments) if isinstance(arguments, str) else arguments
        return f"{json.dumps(function['name'])[1:-1]}({same_for_equal_values(values)})"
    except (ValueError, RecursionError):
        raise ValueError(f"the arguments of {function['name']} are no JSON: {arguments!r:.200}") from None


def _right_calls(problem: Problem) -> list[Calls]:
    """The right sets of calls: the gold's and accepted ones, else the recorded. Empty if unreadable."""
    golds = [gold for gold in map(read_literal, right_answers(problem)) if isinstance(gold, dict | list)]
    try:
        if golds:
            return [
                read_calls(one.get("tool_calls", [one]) if isinstance(one, dict) else one) for one in golds
            ]
        return [] if problem.reference is None else [recorded_calls(problem)]
    except (ValueError, TypeError):
        return []


def _listed(calls: Calls) -> str:
    return ", ".join(sorted(calls.elements()))
