"""Sweeps, their estimates and latency profiles in a terminal."""

import shlex
from collections.abc import Iterator, Sequence

from thinkledger.evidence.rates import Rates
from thinkledger.evidence.workloads import Workload
from thinkledger.fitting.latency_plane import Timing
from thinkledger.reports.terminal import cell, print_answer, print_line, print_table
from thinkledger.reports.text.formatting import print_known_columns, score_heading
from thinkledger.reports.text.race_text import show_race
from thinkledger.runs.sweep.sweep_results import BudgetScore, SweepEstimate, SweepResult, SweptRun
from thinkledger.schema.amounts import budget_words, dollars
from thinkledger.schema.catalog_records import LatencyProfile, Model
from thinkledger.schema.grouping import grouped
from thinkledger.schema.wording import counted


def show_sweep(result: SweepResult) -> None:
    """Print a sweep's result. The answer comes last, which is where the reader of a long output ends up."""
    show_swept_curves(result)
    if not result.race and (lines := list(_closing_lines(result.runs))):
        print_line()
        print_answer(lines)


def _closing_lines(runs: Sequence[SweptRun]) -> Iterator[tuple[str, str]]:
    for benchmark, own in grouped(runs, lambda run: run.benchmark).items():
        # Budgets that lack problems are no fair rivals of those that have them all.
        most = max((point.n_problems or 0 for run in own for point in run.curve), default=0)
        scored = [(run, point) for run in own for point in run.curve if (point.n_problems or 0) == most]
        if not scored:
            continue
        run, top = min(scored, key=lambda pair: (-round(pair[1].score, 9), pair[1].mean_tokens or 0))
        if not top.score:
            yield "Highest", f"0% on {benchmark}: no budget solved any problem"
            yield "Next", f"thinkledger attempts --run {shlex.quote(run.name)}"
            continue
        name = f" in {run.name}" if len(runs) > 1 else ""
        used = "" if top.mean_tokens is None else f", using {top.mean_tokens:,.0f} tokens a query"
        score = f"{top.score:.1f}%" if run.measure == "accuracy" else f"{top.score:.1f}% {run.measure}"
        yield "Highest", f"{score} at {budget_words(top.budget, 'tokens')}{name}{used}"
        yield "Next", f"thinkledger recommend --benchmark {shlex.quote(benchmark)}"


def show_swept_curves(result: SweepResult) -> None:
    for note in result.notes:
        print_line(note)
    if result.race:
        show_race(result.race, result.runs[0].measure if result.runs else "accuracy")
    for run in () if result.race else result.runs:
        _show_curve(run)
    if result.checked_attempts:
        print_line(
            f"Made {counted(result.checked_attempts, 'stored attempt')} again, to check the server. That"
            " finds only a large change; --fresh measures everything again."
        )
    if result.seconds:
        cost = "" if result.usd is None else f", for {dollars(result.usd)}"
        print_line(
            f"Stored {sum(run.new_attempts for run in result.runs):,} new attempts: {result.decoded_tokens:,}"
            f" tokens decoded and {result.prefill_tokens:,} read in {result.seconds:,.1f} s{cost}."
        )
    elif result.runs:
        print_line("Every attempt was stored already, so nothing was generated.")
    if result.scorer_usd is not None:
        print_line(f"The judge cost another {dollars(result.scorer_usd)}.")


def _show_curve(run: SweptRun) -> None:
    rows = [
        {
            "budget": _budget_cell(point),
            score_heading(run.measure): _rounded(point.score),
            "95% interval": None if point.low is None else f"{point.low:.1f} to {_rounded(point.high)}",
            "problems": point.n_problems,
            "mean tokens": _rounded(point.mean_tokens),
            "truncated %": _rounded(point.truncated_percent),
            "no answer %": _rounded(point.no_answer_percent),
            "thought %": _rounded(point.thought_percent),
            "turned right": point.turned_right,
            "turned wrong": point.turned_wrong,
            "reward calls": _rounded(point.mean_reward_calls),
        }
        for point in run.curve
    ]
    title = (run.series or run.name) + ("" if run.state == "finished" else f" ({run.state})")
    print_line(title, "bold")
    print_known_columns(rows)


def _budget_cell(point: BudgetScore) -> int | str:
    if point.capped:
        return f"{point.budget} (capped)"
    return point.budget if point.same_as is None else f"{point.budget} (as {point.same_as})"


def show_estimate(estimate: SweepEstimate) -> None:
    for note in estimate.notes:
        print_line(note)
    print_table(
        ("run", "attempts", "new", "most decoded", "most sent", "most $", "expected $"),
        [
            (
                run.name,
                run.attempts,
                run.new_attempts,
                run.max_decoded_tokens,
                run.max_prompt_tokens,
                run.max_usd,
                run.expected_usd,
            )
            for run in estimate.runs
        ],
    )
    tokens = (
        ""
        if estimate.max_decoded_tokens is None
        else f", decoding at most {estimate.max_decoded_tokens:,} tokens"
    )
    cost = "" if estimate.max_usd is None else f", for at most {dollars(estimate.max_usd)}"
    print_line(
        f"This would make {estimate.new_attempts:,} new attempts{tokens}{cost}. Nothing was generated."
    )
    if estimate.checked_attempts:
        cost = "" if estimate.check_max_usd is None else f", for at most {dollars(estimate.check_max_usd)}"
        print_line(
            f"It would first make {counted(estimate.checked_attempts, 'stored attempt')} again{cost}, to"
            " check the server. If that has changed, every attempt is made anew."
        )
    if estimate.new_attempts and estimate.expected_tokens is not None:
        amounts = (estimate.expected_tokens, estimate.expected_tokens_low, estimate.expected_tokens_high)
        expected = "{:,.0f} tokens ({:,.0f} to {:,.0f})".format(*amounts)
        if estimate.expected_usd is not None:
            usd = (estimate.expected_usd, estimate.expected_usd_low or 0, estimate.expected_usd_high or 0)
            expected = "{} ({} to {}) and ".format(*map(dollars, usd)) + expected
        print_line(f"By the stored attempts, expect {expected}. The ranges are 95% intervals.")
    elif estimate.new_attempts:
        print_line("To learn what to expect, first run every option on a few problems, as with --limit 10.")
    print_line(
        f"On so many problems, two options must differ by about {estimate.smallest_difference:.0f} points for"
        " a comparison to show it four times in five."
    )


def _rounded(value: float | None) -> str | None:
    return None if value is None else f"{value:,.1f}"


def show_latency(profile: LatencyProfile, timings: Sequence[Timing]) -> None:
    rates = Rates(Model(name=profile.model), latency=profile)
    print_table(
        ["prompt tokens", "output tokens", "seconds", "fitted"],
        [
            (
                round(timing.prompt_tokens),
                round(timing.output_tokens),
                f"{timing.seconds:.3f}",
                f"{rates.seconds(Workload(timing.output_tokens, timing.prompt_tokens)):.3f}",
            )
            for timing in timings
        ],
        f"{profile.model}, {profile.engine} engine, {profile.hardware}, {profile.concurrency} at a time",
    )
    print_line(
        f"seconds = {profile.base_seconds:.3g} + {profile.seconds_per_prompt_token:.3g} × prompt tokens"
        f" + {profile.seconds_per_output_token:.3g} × output tokens"
    )
    print_line(f"Stored, with an error of ±{profile.residual_seconds:.2g} s (R² {cell(profile.r2)}).")
