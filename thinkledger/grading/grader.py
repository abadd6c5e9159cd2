"""From responses to verdicts: drop the thinking, extract an answer, compare it with the gold."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

from thinkledger.grading.chosen_option import find_choice
from thinkledger.grading.equivalence import compare
from thinkledger.grading.extraction import find_math, find_text, named_in
from thinkledger.grading.golds import answer_type_of, bare_gold, names_several_options
from thinkledger.grading.json_answers import without_json
from thinkledger.grading.maths.canonical import read_answer
from thinkledger.grading.prover import Prover
from thinkledger.grading.run_on import before_any_new_question
from thinkledger.grading.statements import Found
from thinkledger.grading.yes_or_no import find_yes_or_no
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import GIVEN, Submission, Verdict
from thinkledger.schema.thinking import KNOWN_MARKERS, Markers, answer_part
from thinkledger.schema.vocabulary import AnswerType, GradingMode

GRADER_VERSION = "3"
"""Raise it with every change that can alter a verdict or a canonical answer."""
DEADLINE_SECONDS = 5.0

_CACHED_VERDICTS = 50_000
_CACHED_TEXTS = 1_024
"""How many texts' answers are cached. Attempts cut from one trace often share a text or a conclusion."""


class Grader:
    """Grades from any thread. Leaving the `with` block ends the algebra process, if one was needed.

    `mode="paper"` reads the thinking too, and takes the last number of a response that was cut off.
    `markers` are a model's own, beside the well-known ones.
    """

    def __init__(
        self,
        mode: GradingMode = "answer",
        *,
        markers: Markers | None = None,
        deadline_seconds: float = DEADLINE_SECONDS,
    ) -> None:
        self.mode = mode
        self.version = GRADER_VERSION if mode == "answer" else f"{GRADER_VERSION}-{mode}"
        self._markers = (*KNOWN_MARKERS, markers) if markers else KNOWN_MARKERS
        # Most markers are tags and most responses hold none. Looking for each takes a fifth of the time.
        self._untagged_markers = [pair for pair in self._markers if not all("<" in mark for mark in pair)]
        self._prover = Prover(deadline_seconds)
        self._no_answer = Verdict("no-answer", None, None, None, self.version)
        self._answer_in = lru_cache(_CACHED_TEXTS)(self._find_answer)
        self._verdict = lru_cache(_CACHED_VERDICTS)(self._judge)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._prover.close()

    def grade_all(self, submissions: Sequence[Submission]) -> list[Verdict]:
        return [self.grade(submission) for submission in submissions]

    def grade(self, submission: Submission) -> Verdict:
        problem = submission.problem
        if problem.gold is None:
            raise ThinkledgerError(f"Problem {problem.id} has no gold answer to grade against. Give it one.")
        verdict = self._against(problem.gold, submission)
        if verdict.status != "correct" and problem.accepted:
            others = (self._against(gold, submission) for gold in problem.accepted)
            return next((one for one in others if one.status == "correct"), verdict)
        return verdict

    def _against(self, written_gold: str, submission: Submission) -> Verdict:
        text, problem = submission.text, submission.problem
        gold, inferred_type, names_options = _typed_gold(written_gold)
        answer_type = problem.answer_type or ("choice" if problem.choices else inferred_type)
        may_be_options = names_options and problem.answer_type is None and not problem.choices
        if submission.extracted:
            if may_be_options and find_choice(text, (), several=True):
                answer_type = "choice"
            return self._verdict(text.strip(), GIVEN, gold, answer_type, problem.choices)
        found, answer_type = self._answer_in(
            text, submission.thinking_open, submission.truncated, answer_type, problem.choices, may_be_options
        )
        return self._verdict(*found, gold, answer_type, problem.choices) if found else self._no_answer

    def _find_answer(
        self,
        text: str,
        thinking_open: bool,
        truncated: bool,
        answer_type: AnswerType,
        choices: tuple[str, ...],
        may_be_options: bool,
    ) -> tuple[Found | None, AnswerType]:
        """The answer that a response gives, and the type that it was read as. It never sees the gold."""
        as_paper = self.mode == "paper"
        is_cut = bool(truncated) and not as_paper
        if not as_paper:
            text = answer_part(text, thinking_open, self._markers if "<" in text else self._untagged_markers)

        def find(part: str) -> Found | None:
            return _extract(without_json(part), answer_type, choices, unfinished=as_paper, is_cut=is_cut)

        text = before_any_new_question(text, find)
        # A gold of `AC` may be two options or a line segment, and the response shows which.
        if may_be_options and (options := find_choice(without_json(text), (), several=True, is_cut=is_cut)):
            return options, "choice"
        return find(text), answer_type

    def _judge(
        self, answer: str, rule: str, gold: str, answer_type: AnswerType, choices: tuple[str, ...]
    ) -> Verdict:
        if not answer:
            return self._no_answer._replace(extraction=rule)
        if answer_type in ("math", "text"):
            status = compare(answer, gold, self._prover)
            if answer_type == "text" and status == "wrong" and (named := named_in(answer)):
                answer, status = named, compare(named, gold, self._prover)
            return Verdict(status, answer, read_answer(answer).canonical, rule, self.version)
        chosen = _extract(answer, answer_type, choices) if rule == GIVEN else Found(answer, rule)
        if chosen is None:
            return Verdict("no-answer", answer, None, rule, self.version)
        wanted = _extract(gold, answer_type, choices)
        correct = chosen.answer == (wanted.answer if wanted else gold)
        return Verdict("correct" if correct else "wrong", answer, chosen.answer, rule, self.version)


@lru_cache(maxsize=8192)
def _typed_gold(written: str) -> tuple[str, AnswerType, bool]:
    """The bare gold, its type, and whether it could also be several options, as `AC` could."""
    gold = bare_gold(written)
    return gold, answer_type_of(gold), names_several_options(gold)


def _extract(
    text: str,
    answer_type: AnswerType,
    choices: tuple[str, ...],
    *,
    unfinished: bool = False,
    is_cut: bool = False,
) -> Found | None:
    if answer_type == "math":
        return find_math(text, unfinished=unfinished, is_cut=is_cut)
    if answer_type == "choice":
        return find_choice(text, choices, is_cut=is_cut)
    return find_text(text, is_cut=is_cut) if answer_type == "text" else find_yes_or_no(text, is_cut=is_cut)
