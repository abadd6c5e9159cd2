"""`auto`: the built-in grader, which finds a final answer and compares it with the gold."""

from thinkledger.grading.grader import Grader
from thinkledger.grading.scorers.scorer import Scorer
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.schema.run_records import Submission, Verdict
from thinkledger.schema.thinking import Markers
from thinkledger.schema.vocabulary import GradingMode


class Auto(Scorer):
    def __init__(self, settings: ScorerSettings, mode: GradingMode, markers: Markers | None) -> None:
        super().__init__(settings)
        self._grader = Grader(mode, markers=markers)
        self.version = self._grader.version

    def grade(self, submission: Submission) -> Verdict:
        return self._grader.grade(submission)

    def made(self, verdict_version: str) -> bool:
        """Whether any version of the built-in grader gave the verdict.

        A resumed sweep leaves an older version's verdicts to `regrade`, and says so.
        """
        return verdict_version[:1].isdigit()

    def close(self) -> None:
        self._grader.close()
