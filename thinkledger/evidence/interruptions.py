"""Which attempts were stopped at their budget and asked for an answer there."""

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.schema.arrays import Bools
from thinkledger.schema.method_table import limits_thinking
from thinkledger.schema.vocabulary import NATURAL


def interrupted(attempts: RunAttempts, outcomes: Outcomes) -> Bools:
    """(problems, samples): whether each attempt was stopped at this budget and asked for its answer.

    Such an attempt need not be `truncated`, and more tokens can still change it.
    """
    if isinstance(outcomes.budget, str):
        return outcomes.present & False
    if limits_thinking(attempts.run.method):
        # `force` splices its cue after every thought, even one that ended by itself,
        # so spliced tokens do not show an interruption.
        return outcomes.present & (outcomes.thinking_tokens >= outcomes.budget)
    asked = outcomes.spliced_tokens > 0
    if NATURAL in attempts.budgets:
        answered = ~outcomes.has_status("no-answer")
        asked = asked | (answered & (attempts.at(NATURAL).tokens > outcomes.budget))
    return outcomes.present & asked
