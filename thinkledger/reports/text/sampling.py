"""`sampling` and `allocate` in a terminal."""

from thinkledger.analysis.allocation.allocate import Allocation
from thinkledger.analysis.allocation.difficulty import Difficulty
from thinkledger.analysis.sampling_curve import SamplingCurve
from thinkledger.fitting.intervals import Estimate
from thinkledger.reports.terminal import print_line, print_table


def score_text(score: float | None, low: float | None = None, high: float | None = None) -> str | None:
    if score is None:
        return None
    return f"{score:.1f}" if low is None or high is None else f"{score:.1f} [{low:.1f}, {high:.1f}]"


def whole(count: float | None) -> int | None:
    return None if count is None else round(count)


def print_columns(columns: dict[str, list[object]], title: str) -> None:
    """A table of those columns that hold anything."""
    filled = {
        name: cells
        for name, cells in columns.items()
        if any(cell is not None and cell is not False for cell in cells)
    }
    print_table(list(filled), zip(*filled.values(), strict=True), title)


def show_sampling(curve: SamplingCurve) -> None:
    rows = curve.rows
    columns: dict[str, list[object]] = {
        "k": [row.k for row in rows],
        "tokens": [whole(row.mean_tokens) for row in rows],
        "majority": [score_text(row.majority, row.majority_low, row.majority_high) for row in rows],
        "best-of-N": [score_text(row.best_of_n, row.best_of_n_low, row.best_of_n_high) for row in rows],
        "weighted vote": [
            score_text(row.weighted_vote, row.weighted_vote_low, row.weighted_vote_high) for row in rows
        ],
        "pass@k": [score_text(row.pass_at_k, row.pass_at_k_low, row.pass_at_k_high) for row in rows],
        "forecast": [row.forecast for row in rows],
        "1−(1−p)^k": [score_text(row.one_rate_pass_at_k) for row in rows],
    }
    budget = "" if curve.budget is None else f", budget {curve.budget}"
    size = f"{curve.n_problems} problems × {curve.n_samples} samples{budget}"
    print_columns(columns, f"{curve.model} on {curve.benchmark}: {size}")
    print_line("Scores are in percent, with 95% intervals over problems.")


def show_allocation(allocation: Allocation) -> None:
    print_table(
        ("policy", "score", "tokens", "samples", f"% of {allocation.baseline}", "fixed, same cost"),
        (
            (
                *(row.policy, score_text(row.score, row.low, row.high), whole(row.mean_tokens)),
                *(
                    f"{row.mean_samples:.1f}",
                    score_text(row.baseline_token_percent),
                    score_text(row.fixed_score),
                ),
            )
            for row in allocation.rows
        ),
        f"{allocation.model} on {allocation.benchmark}: {allocation.n_problems} problems",
    )
    if allocation.difficulty:
        _show_difficulty(allocation.difficulty)
    if waste := allocation.overthinking:
        print_line(
            f"Overthinking: {waste.token_percent:.0f}% of tokens come after the answer last changed."
            f" {waste.lost_answer_percent:.1f}% of traces were right at a probe and not at their end."
        )
    print_line("The oracle knows the right answers: it is a bound, and cannot be deployed.")


def _show_difficulty(difficulty: Difficulty) -> None:
    rows = difficulty.rows
    columns: dict[str, list[object]] = {
        "level": [row.level for row in rows],
        "problems": [row.n_problems for row in rows],
        "score": [score_text(row.score) for row in rows],
        f"gain over budget {difficulty.from_budget}": [_gain(row.thinking_gain) for row in rows],
        f"gain from a vote of {difficulty.k}": [_gain(row.sampling_gain) for row in rows],
    }
    basis = "level" if difficulty.basis == "level" else "pass rate on held-out samples"
    print_columns(columns, f"Gains in points, by {basis}")


def _gain(gain: Estimate | None) -> str | None:
    return None if gain is None else f"{gain.value:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}]"
