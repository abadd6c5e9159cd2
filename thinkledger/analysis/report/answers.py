"""What to run on each benchmark, where its returns stop, and how sure that is."""

from dataclasses import dataclass

from thinkledger.analysis.report.contents import Answer
from thinkledger.analysis.report.scope import Scope


@dataclass(frozen=True)
class Limits:
    """Those of `recommend`."""

    max_tokens: float | None = None
    max_usd_per_1k: float | None = None
    max_seconds: float | None = None
    min_score: float | None = None

    @property
    def words(self) -> str:
        given = (
            self.max_tokens and f"at most {self.max_tokens:,.8g} tokens a query",
            self.max_usd_per_1k and f"at most ${self.max_usd_per_1k:,.8g} for 1,000 queries",
            self.max_seconds and f"at most {self.max_seconds:,.8g} seconds a query",
            self.min_score is not None and f"the cheapest that scores {self.min_score:g}% or more",
        )
        if any(given):
            return f"Limits: {'; '.join(str(limit) for limit in given if limit)}."
        return (
            "No limit was given. Set one with --max-tokens, --max-usd-per-1k, --max-seconds or --min-score."
        )


def gather_answers(scope: Scope, limits: Limits) -> tuple[Answer, ...]:
    return ()
