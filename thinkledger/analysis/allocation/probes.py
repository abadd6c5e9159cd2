"""Reading a run's smaller budgets as probes of its traces, and the overthinking that they show."""

from dataclasses import dataclass

import numpy as np

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.fitting.allocation.stable_answer import Answers, Probe, tokens_after_last_change
from thinkledger.schema.arrays import Floats, is_right
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.run_records import Run
from thinkledger.schema.vocabulary import NATURAL


@dataclass(frozen=True)
class Overthinking:
    token_percent: float
    """The percentage of all tokens that were spent after the answer last changed."""
    mean_tokens: float
    """The mean number of such tokens in a trace."""
    lost_answer_percent: float
    """The percentage of traces that were right at some probe but not at their end."""


def read_probes(attempts: RunAttempts, ends: Answers, probe_tokens: float) -> tuple[list[Probe], bool]:
    """The probes made before each trace's end, and whether any had to be priced at `probe_tokens`."""
    run, end, method = attempts.run, attempts.full_budget, METHODS.get(attempts.run.method or "")
    # A chat service, or a sweep that shares nothing, generates each budget anew.
    cut_from_one_trace = run.origin == "import" or run.settings.get("share", False)
    if not cut_from_one_trace or (isinstance(end, str) and end != NATURAL):
        return [], False
    probes, assumed = [], False
    last_position = _position(run, attempts.at(end))
    for budget in attempts.token_budgets:
        if isinstance(end, int) and budget >= end:
            break
        outcomes = attempts.at(budget)
        tokens, position = outcomes.tokens_or_cap, _position(run, outcomes)
        made = outcomes.stated & ends.present & (position < last_position)
        # A direct cut is read as it stands. Any other probe generates an answer, recorded or not.
        recorded = (tokens > position) | bool(method and not method.splices)
        assumed |= bool((made & ~recorded).any())
        if made.any():
            cost = np.where(recorded, tokens - position, probe_tokens)
            probes.append(Probe(made, outcomes.vote, position, cost))
    return probes, assumed


def overthinking(probes: list[Probe], ends: Answers) -> Overthinking:
    after = _mean(tokens_after_last_change(probes, ends), ends)
    once_right = np.any([probe.made & is_right(probe.vote) for probe in probes], axis=0)
    lost = once_right & ~is_right(ends.vote)
    return Overthinking(100 * after / _mean(ends.tokens, ends), after, 100 * _mean(lost, ends))


def _mean(values: Floats, ends: Answers) -> float:
    attempted = ends.present.any(axis=1)
    return float(values[attempted].mean(axis=1, where=ends.present[attempted]).mean())


def _position(run: Run, outcomes: Outcomes) -> Floats:
    """How long the trace was when it ended, or was interrupted to ask for this budget's answer."""
    tokens, budget = outcomes.tokens_or_cap, outcomes.budget
    if isinstance(budget, str):
        return tokens
    method = METHODS.get(run.method or "")
    if method and method.scope == "thinking":
        return np.fmin(outcomes.thinking_tokens, np.minimum(tokens, budget))
    reserved = run.settings.get(method.reserve, 0) if method else 0
    return np.minimum(tokens, np.where(outcomes.spliced_tokens > 0, budget - reserved, budget))
