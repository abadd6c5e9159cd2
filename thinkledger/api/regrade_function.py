"""`regrade`."""

from functools import partial
from typing import Any

from thinkledger.api.arguments import File, Name, Positive, RunName, checked
from thinkledger.curation import regrading
from thinkledger.curation.regrading import Regrading
from thinkledger.curation.scoring.scorer_choice import OpenJudge
from thinkledger.grading.scorers.judge import JudgeModel
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.ledger.connection import Ledger, open_ledger
from thinkledger.reports.terminal import progress_bar
from thinkledger.schema.spending_limit import SpendingLimit
from thinkledger.schema.vocabulary import GradingMode


@checked
def regrade(
    *,
    run: RunName = None,
    model: Name = None,
    benchmark: Name = None,
    grading: GradingMode | None = None,
    max_usd: Positive | None = None,
    db: File | None = None,
    **settings: Any,
) -> Regrading:
    """Score stored attempts again. `settings` are the scorer's flags, such as `scorer` and `reward`."""
    scoring = ScorerSettings.of(settings)
    with open_ledger(db) as ledger, progress_bar() as progress:
        return regrading.regrade(
            ledger,
            run=run,
            model=model,
            benchmark=benchmark,
            grading=grading,
            settings=scoring,
            open_judge=judge_opener(ledger, max_usd),
            progress=progress,
        )


def judge_opener(ledger: Ledger, max_usd: float | None) -> OpenJudge:
    return partial(open_judge, ledger, SpendingLimit(max_usd))


def open_judge(ledger: Ledger, limit: SpendingLimit, settings: ScorerSettings) -> JudgeModel:
    # Only a judge needs the engines, which are slow to import.
    from thinkledger.runs.judge_service import JudgeService

    return JudgeService(ledger, limit, settings)
