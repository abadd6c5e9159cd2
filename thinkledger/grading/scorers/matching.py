"""`exact` and `regex:PATTERN`."""

import unicodedata

import regex

from thinkledger.grading.scorers.scorer import Scorer, right_answers
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Submission, Verdict
from thinkledger.schema.spellings import content_hash


class Exact(Scorer):
    def grade(self, submission: Submission) -> Verdict:
        answer = _trimmed(submission.text)
        return self.verdict(answer in map(_trimmed, right_answers(submission.problem)), answer, answer)


class Regex(Scorer):
    """The last match, or its first group that took part, is the answer. Without a gold, any is right."""

    def __init__(self, settings: ScorerSettings) -> None:
        super().__init__(settings)
        pattern = settings.scorer_name.partition(":")[2]
        self.version += f"-{content_hash(pattern)[:8]}"
        try:
            self._pattern = regex.compile(pattern, regex.MULTILINE)
        except regex.error as error:
            raise ThinkledgerError(
                f"--scorer: {pattern!r} is no regular expression ({error}). Mend it, and put it in quotes."
            ) from None

    def grade(self, submission: Submission) -> Verdict:
        seconds = self.settings.timeout_seconds
        found = self._pattern.finditer(submission.text, timeout=seconds, concurrent=True)
        matches = [match for match in found if match[0] or not self._pattern.match("")]
        # A match that reaches the end of a cut-off reply may be incomplete.
        if (
            submission.truncated
            and matches
            and matches[-1].start()
            and matches[-1].end() == len(submission.text)
        ):
            return self.no_answer()
        if not matches:
            return self.no_answer()
        answer = _trimmed(
            next((group for group in matches[-1].groups() if group is not None), matches[-1][0])
        )
        wanted = [_trimmed(gold) for gold in right_answers(submission.problem)]
        if not wanted:
            return self.verdict(1, answer)
        if self._pattern.flags & regex.IGNORECASE:
            return self.verdict(answer.casefold() in map(str.casefold, wanted), answer, answer.casefold())
        return self.verdict(answer in wanted, answer, answer)


def _trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip()
