"""Figures of what more samples buy."""

from collections.abc import Iterator, Sequence

from thinkledger.analysis.sampling_curve import SamplingRow, sampling_curve_of
from thinkledger.reports.figures.marks import SCORE, budget_label, run_key, run_origin, run_words
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Axis, Companion, Figure, Line, Lines, Mark, Origin
from thinkledger.reports.figures.titles import score_words

_RULES = {"majority": "majority vote", "best_of_n": "best of N", "weighted_vote": "weighted vote"}
# Codes of warnings that are left out, because the chart itself shows what they say.
_SHOWN_ANYWAY = ("needs-verifier", "extrapolation")


def sampling_figures(scope: Scope) -> Iterator[Figure]:
    for attempts in scope.sampled_runs:
        curve, origin = sampling_curve_of(attempts, seed=scope.seed), run_origin(attempts.run)
        seen = [row for row in curve.rows if not row.forecast]
        forecast = Companion("forecast", _marks(curve.rows[len(seen) - 1 :], "pass_at_k", origin))
        lines = [
            Line("pass@k (needs a verifier)", curve.model, _marks(seen, "pass_at_k", origin), curve=forecast)
        ]
        lines += [
            Line(label, curve.model, marks)
            for rule, label in _RULES.items()
            if (marks := _marks(seen, rule, origin))
        ]
        formula = tuple(Mark(row.k, row.one_rate_pass_at_k) for row in curve.rows)
        lines.append(Line("1 − (1 − p)^k", None, formula, "dotted"))
        budget = "" if curve.budget is None else f" Budget of each: {budget_label(curve.budget)}."
        vote = "" if seen[-1].majority is None else f"{score_words(seen[-1].majority)} by vote and "
        yield Figure(
            run_key(attempts.run, scope.runs),
            f"{seen[-1].k:,} samples take {run_words(attempts.run, scope.runs)} from"
            f" {score_words(seen[0].pass_at_k)} to {vote}{score_words(seen[-1].pass_at_k)} with a verifier",
            curve.benchmark,
            ("measured", "derived"),
            Lines(Axis("Samples per query, log scale", "log"), SCORE, tuple(lines)),
            f"{curve.n_problems:,} problems, {curve.n_samples:,} samples of each.{budget}",
            tuple(notice for notice in curve.warnings if notice.code not in _SHOWN_ANYWAY),
        )


def _marks(rows: Sequence[SamplingRow], rule: str, origin: Origin) -> tuple[Mark, ...]:
    return tuple(
        Mark(
            row.k,
            getattr(row, rule),
            getattr(row, f"{rule}_low"),
            getattr(row, f"{rule}_high"),
            origin=origin,
            note="forecast"
            if row.forecast
            else f"{row.mean_tokens:,.0f} tokens used"
            if row.mean_tokens
            else "",
        )
        for row in rows
        if getattr(row, rule) is not None
    )
