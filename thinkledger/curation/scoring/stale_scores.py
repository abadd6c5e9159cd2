"""A run never holds the scores of two scorers, so those that its new scorer did not give become pending."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from thinkledger.curation.scoring.scorer_choice import ChosenScorer
from thinkledger.grading.scorers.scorer import SCORER_FAILED
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import mark_changed, update_run
from thinkledger.ledger.run_writer import set_rewards, set_verdicts
from thinkledger.ledger.verdict_store import Standing, is_ours
from thinkledger.schema.run_records import PENDING, Run
from thinkledger.schema.vocabulary import UNSCORED

TryFirst = Callable[[Sequence[Standing]], None]
"""Tries the new scorer on attempts that are about to lose their scores, and raises if it does not work."""


class Renewed(NamedTuple):
    """The rowids of the attempts that now lack a verdict, and of those whose verdict stands."""

    pending: list[int]
    kept: list[int]


def renew_verdicts(
    ledger: Ledger,
    run: Run,
    scorer: ChosenScorer,
    standings: Sequence[Standing],
    *,
    edited: Collection[str],
    afresh: bool,
    try_first: TryFirst,
) -> Renewed:
    """Make the verdicts that `scorer` did not give pending.

    So do those of the problems that were `edited`, and all if `afresh`.
    """
    assert scorer.verdicts is not None
    ours = [one for one in standings if is_ours(one.verdict.status, one.verdict.grader_version)]
    if not ours:
        return Renewed([], [])
    unscored, stale, kept = [], [], []
    for one in ours:
        if one.verdict.status in UNSCORED:
            unscored.append(one)
        elif afresh or one.problem_id in edited or not scorer.verdicts.made(one.verdict.grader_version):
            stale.append(one)
        else:
            kept.append(one)
    if not scorer.settings.scorer_kind.quick:
        try_first([one for one in stale if one.verdict.extraction != SCORER_FAILED])
        # What made a scorer fail may have passed, so those replies are tried again.
        stale += [one for one in kept if one.verdict.extraction == SCORER_FAILED]
        kept = [one for one in kept if one.verdict.extraction != SCORER_FAILED]
    if stale or (run.scorer, run.grading) != (scorer.record, scorer.grading):
        with ledger.transaction():
            set_verdicts(ledger, {one.rowid: one.verdict.replaced_by(PENDING) for one in stale})
            update_run(ledger, run.id, scorer=scorer.record, grading=scorer.grading)
            mark_changed(ledger, [run.id])
    return Renewed(sorted(one.rowid for one in (*unscored, *stale)), [one.rowid for one in kept])


def renew_rewards(
    ledger: Ledger,
    run: Run,
    scorer: ChosenScorer,
    standings: Sequence[Standing],
    *,
    afresh: bool,
    try_first: TryFirst,
) -> list[int]:
    """Clear another function's rewards, or all if `afresh`, and return the rowids that now lack one."""
    responses = [one for one in standings if one.has_response]
    if not afresh and scorer.reward_record.items() <= run.environment.items():
        return [one.rowid for one in responses if not one.has_reward]
    stale = [one for one in responses if one.has_reward]
    try_first(stale)
    with ledger.transaction():
        set_rewards(ledger, {one.rowid: None for one in stale})
        update_run(ledger, run.id, environment=run.environment | scorer.reward_record)
        mark_changed(ledger, [run.id])
    return [one.rowid for one in responses]
