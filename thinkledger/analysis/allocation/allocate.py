"""Adaptive policies against fixed budgets, for one run: the `allocate` command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from thinkledger.analysis.allocation import policies
from thinkledger.analysis.allocation.difficulty import Difficulty, gains_by_difficulty
from thinkledger.analysis.allocation.policies import Policy, PolicyKind, Replay
from thinkledger.analysis.allocation.probes import Overthinking, overthinking, read_probes
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.run_samples import NO_VOTES, doublings, require_right_or_wrong, samples_at
from thinkledger.fitting.allocation.stable_answer import Answers
from thinkledger.fitting.intervals import mean_score
from thinkledger.schema.arrays import Ints
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import NATURAL, Budget

BASELINE_SAMPLES = 64
DEFAULT_PROBE_TOKENS = 10


@dataclass(frozen=True)
class PolicyRow:
    policy: str
    kind: PolicyKind
    score: float
    low: float
    high: float
    mean_tokens: float | None
    """The mean tokens generated for one query, probes included."""
    mean_samples: float
    baseline_token_percent: float | None
    fixed_score: float | None
    """For an adaptive policy, the score of a fixed vote of the same cost. If it costs less than one sample,
    the score of a fixed budget of that cost.
    """
    description: str


@dataclass(frozen=True)
class Allocation:
    run: str
    model: str
    benchmark: str
    budget: Budget
    n_problems: int
    n_orders: int
    baseline: str
    """The largest fixed vote: `majority@64` where the run has that many samples."""
    rows: Sequence[PolicyRow]
    overthinking: Overthinking | None
    difficulty: Difficulty | None
    warnings: Sequence[Notice]
    suggested: str | None = None
    """The cheapest adaptive policy that keeps within a point of the baseline, if it costs less."""


def allocation_of(
    attempts: RunAttempts, *, probe_tokens: float = DEFAULT_PROBE_TOKENS, seed: int = 0
) -> Allocation:
    """Replay the policies on a run. `probe_tokens` is the assumed length of a probe that the run did not
    record.
    """
    require_right_or_wrong(attempts, "adaptive policies")
    run, samples = attempts.run, samples_at(attempts, attempts.full_budget)
    if (outcomes := samples.outcomes) is None:
        raise ThinkledgerError(
            f"Run {run.name!r} has no single attempts to replay. For a file of counts, use `sampling`."
        )
    ends = Answers(outcomes.present, outcomes.vote, outcomes.tokens_or_cap)
    probes, assumed = read_probes(attempts, ends, probe_tokens) if attempts.has_votes else ([], False)
    most_samples = min(BASELINE_SAMPLES, samples.largest_k) if attempts.has_votes else 1
    replay = Replay(attempts, ends, probes, most_samples, seed)
    budgets, votes = list(policies.fixed_budgets(replay)), list(policies.fixed_votes(replay))
    shown = [
        *budgets,
        *(votes[k - 1] for k in doublings(most_samples)),
        *policies.stopping_policies(replay),
        *policies.tuned_policies(replay, samples),
        *policies.binned_policies(replay),
        policies.oracle(replay),
    ]
    groups = None if attempts.groups is None else attempts.groups[replay.attempted]
    rows = [_row(policy, budgets, votes, seed, groups) for policy in shown]
    return Allocation(
        run=run.name,
        model=run.model,
        benchmark=run.benchmark,
        budget=outcomes.budget,
        n_problems=int(samples.attempted.sum()),
        n_orders=replay.n_orders,
        baseline=votes[-1].name,
        rows=rows,
        suggested=_suggested(rows, votes[-1].name),
        overthinking=overthinking(probes, ends) if probes else None,
        difficulty=gains_by_difficulty(attempts, samples, BASELINE_SAMPLES),
        warnings=list(_warnings(replay, probe_tokens if assumed else None, shown)),
    )


def _suggested(rows: Sequence[PolicyRow], baseline: str) -> str | None:
    def cost(row: PolicyRow) -> float:
        return row.mean_samples if row.mean_tokens is None else row.mean_tokens

    full = next(row for row in rows if row.policy == baseline)
    near = [
        row
        for row in rows
        if row.kind == "adaptive" and row.score >= full.score - 1 and cost(row) < cost(full)
    ]
    return min(near, key=cost).policy if near else None


def _row(
    policy: Policy, budgets: Sequence[Policy], votes: Sequence[Policy], seed: int, groups: Ints | None
) -> PolicyRow:
    score = mean_score(policy.spending.share, seed, groups)
    tokens, baseline_tokens = _mean_tokens(policy), _mean_tokens(votes[-1])
    return PolicyRow(
        policy=policy.name,
        kind=policy.kind,
        score=score.value,
        low=score.low,
        high=score.high,
        mean_tokens=tokens,
        mean_samples=float(policy.spending.samples.mean()),
        baseline_token_percent=100 * tokens / baseline_tokens
        if tokens is not None and baseline_tokens
        else None,
        fixed_score=_fixed_score(tokens, budgets, votes) if tokens and policy.kind == "adaptive" else None,
        description=policy.description,
    )


def _mean_tokens(policy: Policy) -> float | None:
    mean = float(policy.spending.tokens.mean())
    return None if np.isnan(mean) else mean


def _fixed_score(tokens: float, budgets: Sequence[Policy], votes: Sequence[Policy]) -> float | None:
    """The score in percent of fixed settings that cost `tokens`, interpolated between the two nearest.

    None if even the cheapest costs more.
    """
    one_sample = votes[0].spending.tokens.mean()
    fixed = [*(one for one in budgets if one.spending.tokens.mean() < one_sample), *votes]
    costs, shares = np.array(
        sorted((one.spending.tokens.mean(), one.spending.share.mean()) for one in fixed)
    ).T
    return 100 * float(np.interp(tokens, costs, shares)) if tokens >= costs[0] else None


def _warnings(
    replay: Replay, assumed_probe_tokens: float | None, shown: Sequence[Policy]
) -> Iterator[Notice]:
    attempts = replay.attempts
    if not attempts.has_votes:
        yield NO_VOTES
    elif replay.most_samples < BASELINE_SAMPLES:
        yield Notice(
            "few-samples",
            f"majority@{BASELINE_SAMPLES} needs {BASELINE_SAMPLES} samples of every problem, so the baseline"
            f" is majority@{replay.most_samples}. Sweep with a larger --samples for more.",
        )
    if attempts.has_votes and not replay.probes:
        message = "The run has no answers from partway through its traces, so no trace can be stopped early."
        yield Notice("left-out", message)
    if assumed_probe_tokens is not None:
        message = f"The probes' own cost is not recorded; each is charged {assumed_probe_tokens:g} tokens."
        yield Notice("assumption", f"{message} `allocate --probe-tokens` sets it.")
    if replay.probes and attempts.run.origin == "import" and attempts.full_budget != NATURAL:
        yield Notice(
            "assumption",
            "A sample's rows at rising budgets are read as cuts of one trace. If each was generated apart,"
            " stable-answer costs more than is shown.",
        )
    if any(_mean_tokens(policy) is None for policy in shown):
        yield Notice("unknown-cost", "Some attempts have no token count; compare their mean_samples.")
    if missing := int((~replay.attempted).sum()):
        message = f"{missing} of {len(attempts.problems)} problems lack the full budget, and are left out."
        yield Notice("left-out", message)
