"""The policies that `allocate` replays. What is tuned on some problems is scored on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.run_samples import Samples, doublings
from thinkledger.evidence.run_settings import MOST_BUDGETS_WITH_VOTES, Setting, run_settings
from thinkledger.fitting.allocation import tuning
from thinkledger.fitting.allocation.bins import FOLDS, by_first_length, by_known_bin
from thinkledger.fitting.allocation.stable_answer import Answers, Probe, stop_when_stable
from thinkledger.fitting.allocation.voting import Spending, running_votes, stop_when_settled
from thinkledger.schema.arrays import Bools, Floats, is_right
from thinkledger.schema.grouping import grouped

TUNED = "settled-vote@tuned"
STABLE_WINDOWS = (2, 4, 8, 16)
SETTLED_VOTES = ((0.85, 16), (0.95, 64))
"""Pairs of the confidence at which to stop and the most samples to draw."""

_FEWEST_PROBLEMS_TO_TUNE = 4 * FOLDS
_ALLOWANCES = (2.5, 3, 4, 6, 8, 12, 16, 24, np.inf)
"""The levels of cost for which a settled vote is tuned, in samples of the mean length."""
_FEWEST_ORDERS = 200
_REPLAYS = 30_000
"""The target for problems × orders. A run of few problems gets more orders, so that the replay's own noise
stays small.
"""

PolicyKind = Literal["fixed", "adaptive", "oracle"]


@dataclass(frozen=True)
class Policy:
    name: str
    kind: PolicyKind
    description: str
    spending: Spending
    """(attempted problems,)"""


@dataclass(frozen=True)
class Replay:
    """A run at its full budget, ready for policies."""

    attempts: RunAttempts
    ends: Answers
    probes: list[Probe]
    most_samples: int
    seed: int

    @property
    def attempted(self) -> Bools:
        attempted: Bools = self.ends.present.sum(axis=1) > 0
        return attempted

    @property
    def n_orders(self) -> int:
        return min(max(_FEWEST_ORDERS, _REPLAYS // int(self.attempted.sum())), 5 * _FEWEST_ORDERS)

    def spending_of(self, setting: Setting) -> Spending:
        shares, tokens = setting.shares[self.attempted], setting.tokens[self.attempted]
        return Spending(shares, tokens, np.full(len(shares), float(setting.k)))

    def of_attempted(self, answers: Answers) -> Answers:
        kept = self.attempted
        return Answers(answers.present[kept], answers.vote[kept], answers.tokens[kept])


def fixed_budgets(replay: Replay) -> Iterator[Policy]:
    attempts = replay.attempts
    for setting in run_settings(attempts, [1], attempts.coarse_budgets(8)):
        budget, spending = setting.samples.budget, replay.spending_of(setting)
        if budget != attempts.full_budget and not np.isnan(spending.share).any():
            yield Policy(f"budget@{budget}", "fixed", f"One sample at the budget {budget}.", spending)


def fixed_votes(replay: Replay) -> Iterator[Policy]:
    """A majority vote for every k, so that any policy can be compared with a vote of the same cost."""
    ks = range(1, replay.most_samples + 1)
    for setting in run_settings(replay.attempts, ks, [replay.attempts.full_budget]):
        if setting.selection in ("single", "vote"):
            description = f"A vote of {setting.k} samples." if setting.k > 1 else "One sample."
            yield Policy(f"majority@{setting.k}", "fixed", description, replay.spending_of(setting))


def stopping_policies(replay: Replay) -> Iterator[Policy]:
    """Stop a trace when its answer is stable; stop sampling when the vote is settled; and both."""
    # A window that the usual trace cannot fill would only repeat the fixed rows.
    probes_a_trace = sum(probe.made.sum() for probe in replay.probes) / replay.ends.present.sum()
    longest_window = min(max(probes_a_trace, STABLE_WINDOWS[0]), len(replay.probes))
    stable = {
        window: replay.of_attempted(stop_when_stable(replay.probes, replay.ends, window))
        for window in STABLE_WINDOWS
        if window <= longest_window
    }
    for window, answers in stable.items():
        share = is_right(answers.vote).mean(axis=1, where=answers.present)
        spending = Spending(share, answers.tokens.mean(axis=1, where=answers.present), np.ones(len(share)))
        description = f"One sample, stopped when {window} probes in a row agree."
        yield Policy(f"stable-answer@{window}", "adaptive", description, spending)
    if replay.most_samples < 3:
        return
    # If the run has so few samples that both rules get the same cap, only the first is kept.
    rules = {min(most, replay.most_samples): confidence for confidence, most in reversed(SETTLED_VOTES)}
    for most, confidence in sorted(rules.items()):
        description = (
            f"Up to {most} samples, until the leading answer is ahead with {confidence:.0%} confidence."
        )
        spending = _settled(replay, replay.of_attempted(replay.ends), confidence, most)
        yield Policy(f"settled-vote@{most}", "adaptive", description, spending)
    most, confidence = min(rules.items())
    for window, answers in stable.items():
        name, description = f"stable-answer@{window}+settled-vote@{most}", "Both rules together."
        yield Policy(name, "adaptive", description, _settled(replay, answers, confidence, most))


def tuned_votes(
    attempts: RunAttempts, samples: Samples, seed: int
) -> Iterator[tuple[tuning.TunedVote, Floats]]:
    """Tune a settled vote for each level of cost, and yield each distinct setting that is chosen.

    With each comes the (problems, samples) chance that it draws each stored sample.
    """
    if (found := _vote_family(attempts, samples, seed)) is None:
        return
    family, one_sample = found
    tuned = [tuning.cross_validated(family, tuning.best_for(k * one_sample), seed) for k in _ALLOWANCES]
    for setting, alike in grouped(tuned, lambda vote: (vote.confidence, vote.most_samples)).items():
        # Where several levels choose the same setting,
        # keep the one whose held-out tokens are nearest to that setting's own.
        vote = min(alike, key=lambda vote: abs(vote.held_out.tokens.mean() - vote.own.tokens.mean()))
        draws = np.zeros(attempts.sample_ids.shape)
        draws[samples.attempted] = family.draws(*setting, width=attempts.sample_ids.shape[1])
        yield vote, draws


def tuned_policies(replay: Replay, samples: Samples) -> Iterator[Policy]:
    if found := _vote_family(replay.attempts, samples, replay.seed):
        vote = tuning.cross_validated(found[0], tuning.cheapest_near_full_vote, replay.seed)
        description = (
            f"The cheapest settled vote near the full one: up to {vote.most_samples} samples at"
            f" {100 * vote.confidence:g}% confidence. It is scored on problems that did not choose it."
        )
        counted = not np.isnan(replay.ends.tokens[replay.ends.present]).any()
        spending = vote.held_out if counted else replace(vote.held_out, tokens=vote.held_out.tokens * np.nan)
        yield Policy(TUNED, "adaptive", description, spending)


def _vote_family(
    attempts: RunAttempts, samples: Samples, seed: int
) -> tuple[tuning.VoteFamily, float] | None:
    """The settled votes to choose among, and the mean tokens of one sample. None if the run cannot be tuned.

    Where tokens were not counted, each sample costs 1.
    """
    outcomes, tried, most = samples.outcomes, samples.attempted, min(tuning.CAPS[-1], samples.largest_k)
    if (
        not (outcomes and attempts.has_votes and most >= tuning.CAPS[0])
        or tried.sum() < _FEWEST_PROBLEMS_TO_TUNE
    ):
        return None
    tokens = outcomes.tokens_or_cap
    if outcomes.mean(tokens) is None:
        tokens = np.ones(tokens.shape)
    answers = Answers(outcomes.present[tried], outcomes.vote[tried], tokens[tried])
    n_orders = int(np.clip(_REPLAYS // (2 * tried.sum()), 20, 500))
    return tuning.replay_family(answers, most, n_orders, seed), outcomes.mean(tokens) or 0


def binned_policies(replay: Replay) -> Iterator[Policy]:
    """A setting for each difficulty bin: by the data set's levels, and by the first sample's length."""
    attempts, ks = replay.attempts, doublings(replay.most_samples)
    if replay.attempted.sum() < FOLDS or np.isnan(replay.ends.tokens[replay.ends.present]).any():
        return
    levels = np.array([problem.level or "" for problem in attempts.problems])[replay.attempted]
    if len(set(levels.tolist())) > 1:
        settings = run_settings(attempts, ks, attempts.coarse_budgets(MOST_BUDGETS_WITH_VOTES))
        columns = [replay.spending_of(one) for one in settings if one.selection in ("single", "vote")]
        known = _side_by_side([one for one in columns if not np.isnan(one.share + one.tokens).any()])
        spending = by_known_bin(known, np.unique(levels, return_inverse=True)[1], replay.seed)
        description = "A budget and a number of samples for each level, learnt on other problems."
        yield Policy("difficulty-bins@level", "adaptive", description, spending)
    if len(ks) > 1:
        after = np.array(ks) - 1
        votes = running_votes(replay.of_attempted(replay.ends), ks[-1], _FEWEST_ORDERS, replay.seed)
        shares, tokens = np.stack([(vote.share[:, after], vote.tokens[:, after]) for vote in votes], axis=1)
        drawn = Spending(shares, tokens, np.broadcast_to(after + 1.0, shares.shape))
        description = (
            "A number of samples for each third of first samples' lengths, learnt on other problems."
        )
        spending = by_first_length(drawn, tokens[:, :, 0], replay.seed)
        yield Policy("difficulty-bins@length", "adaptive", description, spending)


def oracle(replay: Replay) -> Policy:
    """The policy that knows the gold, and stops at the first right answer.

    Its cost is the exact mean over all orders: of n samples with c right, (n − c) / (c + 1) wrong ones
    precede the first right one.
    """
    ends = replay.ends
    right, cheapest = np.zeros_like(ends.present), np.full(ends.tokens.shape, np.nan)
    for budget in replay.attempts.budgets:
        outcomes = replay.attempts.at(budget)
        right |= outcomes.correct & ends.present
        cheapest = np.where(outcomes.correct, np.fmin(cheapest, outcomes.tokens_or_cap), cheapest)
    wrong, n_right = ends.present & ~right, right.sum(axis=1)
    solved = n_right > 0
    tokens = cheapest.sum(axis=1, where=right) / np.maximum(n_right, 1)
    tokens += ends.tokens.sum(axis=1, where=wrong) / (n_right + 1)
    samples = 1 + wrong.sum(axis=1) / (n_right + 1)
    spending = Spending(
        *((one * solved)[replay.attempted] for one in (np.ones(len(solved)), tokens, samples))
    )
    description = (
        "Knows the gold: stops at the first right answer at any budget, and skips hopeless problems."
    )
    return Policy("oracle", "oracle", description, spending)


def _settled(replay: Replay, answers: Answers, confidence: float, most_samples: int) -> Spending:
    votes = running_votes(answers, most_samples, replay.n_orders, replay.seed)
    return Spending(*np.array([stop_when_settled(vote, confidence) for vote in votes]).T)


def _side_by_side(columns: Sequence[Spending]) -> Spending:
    return Spending(*np.stack([(one.share, one.tokens, one.samples) for one in columns], axis=2))
