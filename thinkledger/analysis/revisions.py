"""What each revision did to the answers: how many it turned right, and how many it turned wrong."""

from dataclasses import dataclass
from itertools import pairwise

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.schema.vocabulary import Budget, counted_budget
from thinkledger.schema.wording import counted


@dataclass(frozen=True)
class Revision:
    """The answers before and after one revision. With partial scores, any rise or fall counts."""

    budget: Budget
    n_answers: int
    """The number of answers that are scored both before and after."""
    turned_right: int
    turned_wrong: int


def count_revisions(attempts: RunAttempts) -> tuple[Revision, ...]:
    """The counts for each revision in turn. Empty unless the run's budgets are revisions."""
    if any(budget != counted(counted_budget(budget) or 0, "revision") for budget in attempts.budgets):
        return ()
    revisions = []
    for before, after in pairwise(map(attempts.at, attempts.budgets)):
        change = (after.score - before.score)[before.present & after.present]
        revisions.append(
            Revision(after.budget, change.size, int((change > 0).sum()), int((change < 0).sum()))
        )
    return tuple(revisions)


def revisions_in_words(revisions: tuple[Revision, ...]) -> str:
    right, wrong = sum(one.turned_right for one in revisions), sum(one.turned_wrong for one in revisions)
    made = counted(sum(one.n_answers for one in revisions), "revision")
    return f"Of {made}, {right:,} turned an answer right and {wrong:,} turned one wrong."
