"""`sampling` and `allocate` in a terminal."""

from collections.abc import Iterator

from thinkledger.analysis.allocation.allocate import Allocation, PolicyRow
from thinkledger.analysis.allocation.difficulty import Difficulty
from thinkledger.analysis.sampling_curve import SamplingCurve
from thinkledger.fitting.intervals import Estimate
from thinkledger.reports.terminal import print_answer, print_line
from thinkledger.reports.text.formatting import bracketed, print_known_columns, score_text, whole
from thinkledger.schema.wording import counted


def show_sampling(curve: SamplingCurve) -> None:
    if answer := _sampling_answer(curve):
        print_line(f"{answer}\n", "bold")
    rows = [
        {
            "k": row.k,
            "tokens": whole(row.mean_tokens),
            "majority": score_text(row.majority, row.majority_low, row.majority_high),
            "best-of-N": score_text(row.best_of_n, row.best_of_n_low, row.best_of_n_high),
            "weighted vote": score_text(row.weighted_vote, row.weighted_vote_low, row.weighted_vote_high),
            "pass@k": score_text(row.pass_at_k, row.pass_at_k_low, row.pass_at_k_high),
            "forecast": row.forecast,
            "1−(1−p)^k": score_text(row.one_rate_pass_at_k),
        }
        for row in curve.rows
    ]
    budget = "" if curve.budget is None else f", budget {curve.budget}"
    size = f"{counted(curve.n_problems, 'problem')} × {counted(curve.n_samples, 'sample')}{budget}"
    print_known_columns(rows, f"{curve.model} on {curve.benchmark}: {size}")
    print_line("Scores are in percent, with 95% intervals over problems.")
    if curve.ranked_by:
        print_line(f"Best-of-N and the weighted vote go by the attempts' {curve.ranked_by}.")


def _sampling_answer(curve: SamplingCurve) -> str | None:
    """A sentence that compares the score of the most samples measured with that of one."""
    most = max((row for row in curve.rows if not row.forecast), key=lambda row: row.k, default=None)
    if most is None or most.k == 1:
        return None
    one = next((f", against {row.pass_at_k:.1f}% for one" for row in curve.rows if row.k == 1), "")
    vote = "" if most.majority is None else f"{most.majority:.1f}% by vote and "
    return f"{most.k:,} samples score {vote}{most.pass_at_k:.1f}% with a perfect verifier{one}."


def show_allocation(allocation: Allocation, details: bool = False) -> None:
    print_answer(_allocation_answer(allocation))
    problems = counted(allocation.n_problems, "problem")
    print_line(f"\n{allocation.model} on {allocation.benchmark}: {problems}, budget {allocation.budget}.")
    if details:
        _show_policies(allocation)
    else:
        print_line("--details gives every policy, and the gains by difficulty.")


def _allocation_answer(allocation: Allocation) -> Iterator[tuple[str, str]]:
    baseline = next(row for row in allocation.rows if row.policy == allocation.baseline)

    def figures(row: PolicyRow) -> str:
        cost = (
            f"{row.mean_samples:.1f} samples" if row.mean_tokens is None else f"{row.mean_tokens:,.0f} tokens"
        )
        share = row.baseline_token_percent
        part = f" ({share:.0f}% of the baseline's)" if share is not None and row is not baseline else ""
        return f"{row.score:.1f}% (95% interval {row.low:.1f} to {row.high:.1f}) for {cost} a query{part}"

    if best := allocation.suggested:
        row = next(row for row in allocation.rows if row.policy == best)
        yield "Use", row.policy
        yield "", row.description
        yield "Expect", figures(row)
    else:
        yield (
            "Use",
            f"a fixed budget: no adaptive policy stays within a point of {allocation.baseline} for less",
        )
    yield "Baseline", f"{baseline.policy}: {figures(baseline)}"
    if waste := allocation.overthinking:
        yield "Wasted", f"{waste.token_percent:.0f}% of tokens come after the answer last changed"


def _show_policies(allocation: Allocation) -> None:
    rows = [
        {
            "policy": row.policy,
            "score": score_text(row.score, row.low, row.high),
            "tokens": whole(row.mean_tokens),
            "samples": f"{row.mean_samples:.1f}",
            f"% of {allocation.baseline}": score_text(row.baseline_token_percent),
            "fixed, same cost": score_text(row.fixed_score),
        }
        for row in allocation.rows
    ]
    print_known_columns(rows)
    if allocation.difficulty:
        _show_difficulty(allocation.difficulty)
    if waste := allocation.overthinking:
        print_line(f"Overthinking: {waste.token_percent:.0f}% of tokens come after the answer last changed.")
        print_line(f"{waste.lost_answer_percent:.1f}% of traces were right at a probe and not at their end.")
    print_line("The oracle knows the right answers: it is a bound, and cannot be deployed.")


def _show_difficulty(difficulty: Difficulty) -> None:
    rows = [
        {
            "level": row.level,
            "problems": row.n_problems,
            "score": score_text(row.score),
            f"gain over budget {difficulty.from_budget}": _gain(row.thinking_gain),
            f"gain from a vote of {difficulty.k}": _gain(row.sampling_gain),
        }
        for row in difficulty.rows
    ]
    basis = "level" if difficulty.basis == "level" else "pass rate on held-out samples"
    print_known_columns(rows, f"Gains in points, by {basis}")


def _gain(gain: Estimate | None) -> str | None:
    return None if gain is None else bracketed(gain.value, gain.low, gain.high, "+.1f")
