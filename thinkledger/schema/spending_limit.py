"""`--max-usd`: one limit on dollars for all that a command pays for, such as its models and its judge."""

from threading import Lock

from thinkledger.schema.errors import ThinkledgerError


class SpendingLimitError(ThinkledgerError):
    """Work that was under way needs more than the limit has left. It stays undone, but has not failed."""


class SpendingLimit:
    """A limit on dollars that any thread may use.

    Reserve the most that a request can cost, send it, and then settle what it did cost. Without `max_usd`
    nothing is refused, and the dollars are still added up.
    """

    def __init__(self, max_usd: float | None = None) -> None:
        self.max_usd = max_usd
        self.spent_usd = 0.0
        self.reserved_usd = 0.0
        self._lock = Lock()

    def reserve(self, usd: float) -> bool:
        """Reserve `usd` and return True, or return False if that could exceed the limit."""
        with self._lock:
            if self.max_usd is not None and self.spent_usd + self.reserved_usd + usd > self.max_usd:
                return False
            self.reserved_usd += usd
            return True

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        """Give a reservation back, and count what was spent, whatever the limit."""
        with self._lock:
            self.reserved_usd = max(self.reserved_usd - reserved_usd, 0)
            self.spent_usd += spent_usd
