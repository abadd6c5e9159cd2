"""How far a sweep is. Attempts finish in bursts, so progress is counted in decoded tokens."""

from time import monotonic

from thinkledger.engines.interface import Usage
from thinkledger.schema.progress import Progress

UNCAPPED_TOKENS = 1_000
"""A first guess for an attempt that nothing caps. Finished ones correct it."""

_REPORT_EVERY_SECONDS = 0.2


def most_tokens(ceiling: int | None, attempts: int) -> int:
    return UNCAPPED_TOKENS * attempts if ceiling is None else ceiling


class Pace:
    """Reports progress. It expects open jobs to use the same share of their ceiling as finished ones."""

    def __init__(self, label: str, total_tokens: int, usage: Usage, progress: Progress) -> None:
        self._label = label
        self._most = total_tokens
        self._usage = usage
        self._progress = progress
        self._decoded_before = usage.decoded_tokens
        self._under_way = self._finished_most = self._finished_used = 0
        self._share = 0.0
        self._reported_at = monotonic()
        progress(label, 0, 1)

    def begin(self, ceiling: int | None, attempts: int) -> int:
        most = most_tokens(ceiling, attempts)
        self._under_way += most
        return most

    def finish(self, most: int, used_tokens: int) -> None:
        self._under_way -= most
        self._finished_most += most
        self._finished_used += used_tokens

    def report(self) -> None:
        if monotonic() - self._reported_at < _REPORT_EVERY_SECONDS:
            return
        self._reported_at = monotonic()
        decoded = self._usage.decoded_tokens - self._decoded_before
        # Short jobs finish first, so those under way are expected to get half-way to their ceiling. Where
        # ceilings are far above any use, as a search's are, three times the finished jobs' share is nearer.
        so_far = decoded - self._finished_used
        under_way = (so_far + self._under_way) / 2
        if self._finished_used:
            under_way = min(
                under_way, so_far + 3 * self._finished_used / self._finished_most * self._under_way
            )
        begun = self._finished_most + self._under_way
        expected = (self._finished_used + under_way) / max(begun, 1) * self._most
        self._share = max(self._share, min(decoded / max(expected, 1), 0.99))
        self._progress(self._label, self._share, 1)
