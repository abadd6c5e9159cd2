"""Signs that imported attempts are not what they seem."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from thinkledger.curation.ingest.staged_run import StagedRun
from thinkledger.readers.notes import note
from thinkledger.schema.baselines import constant_answer_notice
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import GIVEN
from thinkledger.schema.vocabulary import NATURAL

_SMALLEST_CAP = 16
_FEWEST_PROBLEMS = 3


def import_warnings(staged: StagedRun, run_name: str) -> Iterator[Notice]:
    if constant := constant_answer_notice(
        staged.run.benchmark, (one.gold for one in staged.problems.values())
    ):
        yield constant
    if staged.thinking_open:
        yield note(
            f"In run {run_name!r}, responses end a thinking that they never open, so the chat template"
            " opened it. Those that never end it have no answer. --set thinking_open=false turns this off.",
        )
    if "answer" in staged.layout and "gold" in staged.layout and _all_answers_are_golds(staged):
        yield Notice(
            "ambiguous-value",
            f"In run {run_name!r}, every answer under {staged.layout.heading('answer')!r} is right. If that"
            " column holds the gold and not the model's answer, `retract --run` takes the run back.",
        )
    if "tokens" in staged.layout and staged.layout.content == "attempts":
        yield from _token_warnings(staged, run_name)


def _all_answers_are_golds(staged: StagedRun) -> bool:
    verdicts = (attempt.verdict for attempt in staged.attempts_of(staged.problems))
    are_right = all(one.status == "correct" and one.extraction == GIVEN for one in verdicts)
    return are_right and len(staged.problems) >= _FEWEST_PROBLEMS


def _token_warnings(staged: StagedRun, run_name: str) -> Iterator[Notice]:
    ends: Counter[int] = Counter()
    n_over = 0
    for rows in map(staged.rows_of, staged.problems):
        n_over += sum(rows["over_budget"])
        ends.update(
            tokens
            for tokens, budget, truncated in zip(
                rows["tokens"], rows["budget"], rows["truncated"], strict=True
            )
            if budget == NATURAL and tokens is not None and not truncated
        )
    if caps := _likely_caps(ends):
        n_capped = sum(ends[cap] for cap in caps)
        yield Notice(
            "cut-off",
            f"In run {run_name!r}, {n_capped:,} attempts ({n_capped / ends.total():.1%}) end at exactly"
            f" {' or '.join(f'{cap:,}' for cap in caps)} tokens, so they look capped. Scores may rise with a"
            " larger cap.",
        )
    if ends[0]:
        message = (
            f"{ends[0]:,} attempts have 0 tokens. If the engine failed on them, remove them: they are scored."
        )
        yield Notice("zero-tokens", f"In run {run_name!r}, {message}")
    if n_over:
        message = f"{n_over:,} attempts have more tokens than their budget, so it was not enforced."
        yield Notice("budget-not-enforced", f"In run {run_name!r}, {message}")


def _likely_caps(ends: Counter[int]) -> list[int]:
    """Token counts, among the longest, at which far more attempts end than at others."""
    total, longest = ends.total(), max(ends, default=0)
    fewest = max(3 if total < 50 else 5, total / 1000)
    piles = sorted(
        tokens for tokens, n in ends.items() if tokens >= max(0.9 * longest, _SMALLEST_CAP) and n >= fewest
    )
    return [
        tokens
        for tokens in piles[-50:]
        if ends[tokens] >= 3 * median([n for other, n in ends.items() if other != tokens] or [0])
    ]
