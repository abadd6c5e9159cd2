"""What single queries cost. Many of them can exceed a limit that their mean keeps."""

import math

import numpy as np

from thinkledger.analysis.deployment.options import Axis, Candidate, attempt_costs
from thinkledger.fitting.allocation.stable_answer import Answers
from thinkledger.fitting.allocation.voting import running_votes, settled_after
from thinkledger.schema.arrays import Floats
from thinkledger.schema.limits import COSTS, Limits

_QUERIES, _REPLAYED_QUERIES = 10_000, 3_000
_QUANTILES = 200


def over_limit_percent(candidate: Candidate, limits: Limits, seed: int) -> dict[Axis, float]:
    """For each limit, the percent of single queries that exceed it, where the data can tell."""
    option, found = candidate.option, dict[Axis, float]()
    for axis, limit in limits.costs.items():
        if COSTS[axis].is_deadline:
            if option.deadline_chance is not None:
                found[axis] = round(100 - option.deadline_chance, 9)
        elif (costs := query_costs(candidate, axis, seed)) is not None:
            found[axis] = 100 * float((costs > limit * (1 + 1e-9)).mean())
    return found


def query_costs(candidate: Candidate, axis: Axis, seed: int = 0) -> Floats | None:
    """The cost of each query in the option's unit, sorted; 200 evenly spaced quantiles if there are more."""
    option, outcomes = candidate.option, candidate.measurement and candidate.measurement.samples.outcomes
    if not outcomes:
        return None
    each = attempt_costs(candidate, outcomes, axis)
    if np.isnan(each[outcomes.present]).any():
        return None
    if option.k == 1:
        costs = each[outcomes.present]
    else:
        tried = outcomes.n_samples > 0
        answers = Answers(outcomes.present[tried], outcomes.vote[tried], each[tried])
        if option.stop_confidence:
            costs = _settled_vote_costs(answers, option.k, option.stop_confidence, seed)
        else:
            costs = _whole_vote_costs(answers, option.k, seed)
    n_kept = min(len(costs), _QUANTILES)
    kept: Floats = np.sort(costs)[((np.arange(n_kept) + 0.5) * len(costs) / n_kept).astype(int)]
    return kept


def _settled_vote_costs(answers: Answers, most_samples: int, confidence: float, seed: int) -> Floats:
    n_orders, queries = max(_REPLAYED_QUERIES // len(answers.present), 1), []
    for vote in running_votes(answers, most_samples, n_orders, seed):
        drawn = settled_after(vote, [confidence])[:, 0]
        queries.append(vote.tokens[np.arange(n_orders), drawn - 1])
    return np.concatenate(queries)


def _whole_vote_costs(answers: Answers, k: int, seed: int) -> Floats:
    """The costs of simulated queries of `k` samples.

    A problem's samples are shuffled into a ring, and every `k` neighbours in it make one query.
    """
    (n_problems, width), n_samples = answers.present.shape, answers.present.sum(axis=1, keepdims=True)
    n_shuffles = math.ceil(_QUERIES / answers.present.size)
    keys = np.random.default_rng(seed).random((n_shuffles, n_problems, width))
    shuffled = np.where(answers.present, keys, np.inf).argsort(axis=2)
    ring = np.take_along_axis(shuffled, (np.arange(width + k) % n_samples)[None], axis=2)
    totals = np.take_along_axis(answers.tokens[None], ring, axis=2).cumsum(axis=2)
    costs: Floats = (totals[..., k:] - totals[..., :-k]).ravel()
    return costs
