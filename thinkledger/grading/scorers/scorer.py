"""What every scorer does."""

from abc import ABC, abstractmethod

from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.schema.run_records import LONGEST_DETAIL, Problem, Submission, Verdict

SCORER_FAILED = "scorer-failed"
"""The `extraction` of a verdict of 0 for a reply that made its scorer raise, crash or hang."""


class ScorerError(Exception):
    """A fault of the judge, its service, the tests or the scorer itself. The reply stays unscored."""


class Scorer(ABC):
    def __init__(self, settings: ScorerSettings) -> None:
        self.settings = settings
        self.version = f"{settings.scorer_name.partition(':')[0]}-{settings.scorer_kind.version}"
        """The version stored with each verdict. A scorer adds to it whatever else could change a verdict.

        Only the built-in grader's version begins with a digit.
        """

    @abstractmethod
    def grade(self, submission: Submission) -> Verdict:
        """Score one reply, from any thread. Unless the scorer `finds_answer`, the text holds no thinking.

        Raises `ScorerError` for a fault that is not the reply's, and `TimeoutError` for a reply that takes
        too long, which scores 0.
        """

    def complaint(self, problem: Problem) -> str | None:
        """What keeps this problem from being scored, and the remedy. It is asked before anything is spent."""
        return None

    def complaint_before_sweep(self, problem: Problem) -> str | None:
        """Like `complaint`, but also for what would leave only some replies unscored and so wasted."""
        return self.complaint(problem)

    def made(self, verdict_version: str) -> bool:
        """Whether a stored verdict can stand beside those that this scorer gives."""
        return verdict_version == self.version

    def bill(self, submission: Submission) -> float:
        """The dollars that grading this submission has just cost."""
        return 0

    def close(self) -> None:  # noqa: B027 (most scorers hold nothing)
        """End any processes."""

    def verdict(
        self, score: float, answer: str | None = None, canonical: str | None = None, detail: str | None = None
    ) -> Verdict:
        """A verdict for a `score` from 0 to 1.

        Responses with the same `canonical` are one answer in a vote.
        """
        verdict = Verdict("wrong", answer, canonical, None, self.version, detail=detail and _storable(detail))
        return verdict.with_score(score)

    def no_answer(self) -> Verdict:
        return Verdict("no-answer", None, None, None, self.version)

    def broken_by_reply(self, cause: str) -> Verdict:
        return self.verdict(0, detail=cause)._replace(extraction=SCORER_FAILED)

    def failure(self, cause: str) -> Verdict:
        return Verdict("scorer-error", None, None, None, self.version, detail=_storable(cause))


def right_answers(problem: Problem) -> tuple[str, ...]:
    return () if problem.gold is None else (problem.gold, *problem.accepted)


def _storable(detail: str) -> str:
    return detail[:LONGEST_DETAIL].encode(errors="replace").decode()
