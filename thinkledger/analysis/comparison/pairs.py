"""Of two configurations, which leads at each budget, where do they cross, and would more problems tell?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from thinkledger.analysis.comparison.contrasts import Contrast, paired_contrasts, unpaired_contrasts
from thinkledger.analysis.comparison.regression_check import RegressionCheck, check_regression
from thinkledger.analysis.comparison.sides import Key, Side, load_sides
from thinkledger.analysis.deployment.setting_names import run_differences
from thinkledger.evidence.pairing import Pairing, pair_runs
from thinkledger.evidence.stored_run_warnings import stored_run_warnings
from thinkledger.fitting.significance import crossings
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.amounts import budget_words
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import DEFAULT_CONFIDENCE
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import OUTDATED_BY
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import PROXY_UNITS, Budget
from thinkledger.schema.wording import some_names

_MOST_STRETCHES = 3


@dataclass(frozen=True)
class Crossing:
    budget: float
    """Where the curves cross, interpolated on a log scale between the budgets `after` and `before`."""
    after: float
    before: float
    overtaker: str
    significant: bool
    """Whether each side has a significant lead on its own side of the crossing."""


@dataclass(frozen=True)
class GroupComparison:
    """The problems with one value of the --by column, at the budget where the second does worst."""

    value: str
    model: str
    budget: float | str
    score: float
    """`score` and `model` are those of the second configuration."""
    first_score: float
    difference: float
    low: float | None
    high: float | None
    n_problems: int | None
    leader: str | None
    rows: tuple[Contrast, ...]
    """The group's row at every budget. The intervals hold for all budgets and groups together."""


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    axis: str | None
    paired: bool
    to_detect: float | None
    summary: str
    check: RegressionCheck | None
    """The regression check, if `allowed_loss` was given."""
    rows: tuple[Contrast, ...]
    crossings: tuple[Crossing, ...]
    warnings: tuple[Notice, ...]
    by: str | None = None
    groups: tuple[GroupComparison, ...] = ()
    differences: tuple[tuple[str, ...], ...] = ((), ())
    """For the first and the second, what tells their runs apart beside model, method and style."""
    measure: str = "accuracy"


def compare(
    ledger: Ledger,
    first: str,
    second: str,
    *,
    benchmark: str | None = None,
    budgets: Sequence[Budget] = (),
    to_detect: float | None = None,
    allowed_loss: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    by: str | None = None,
    seed: int = 0,
) -> Comparison:
    """Each of `first` and `second` is a run, a setting, a series, or a model that has one run."""
    one, other, notices = load_sides(ledger, (first, second), benchmark, budgets)
    measure = _measure(one, other)
    uncompared = _uncompared(one, other)
    if allowed_loss is not None and uncompared and not (one.points and other.points):
        sentence = (
            f"Check undecided: there is no score for {some_names(uncompared)}. Run `thinkledger regrade`."
        )
        unscored = RegressionCheck(allowed_loss, "undecided", "", None, sentence, confidence, None)
        return Comparison(
            one.name,
            other.name,
            None,
            False,
            to_detect,
            "Nothing can be compared.",
            unscored,
            (),
            (),
            tuple(notices),
        )
    one, other = _at_their_own_settings(one, other, notices, "@" in first + second)
    keys = _common_budgets(one, other, notices)
    pairing = _pairing(one, other, notices)
    if pairing is None:
        rows = unpaired_contrasts(keys, one, other, to_detect)
    else:
        rows = paired_contrasts(keys, one, other, pairing, to_detect, seed)
    if not rows:
        raise ThinkledgerError("No problem was tried at one budget in both runs. Finish the sweeps first.")
    if by is not None and pairing is None:
        raise ThinkledgerError("--by needs two runs whose problems can be paired, and these cannot.")
    group_rows = paired_contrasts(keys, one, other, pairing, to_detect, seed, by) if by and pairing else []
    notices += _warnings(rows, len(keys), pairing is not None)
    notices += stored_run_warnings(
        ledger, (point.run_id for side in (one, other) for point in side.points.values())
    )
    if any(side.attempts and side.attempts.run.race for side in (one, other)):
        message = (
            "A race stopped measuring budgets because of their scores, and these tests do not allow for that,"
            " so a lead is less sure than it looks. The same sweep without --race measures the rest."
        )
        notices.append(Notice("different-problems", message))
    proxy = one.points[keys[0]].proxy
    axis = PROXY_UNITS[proxy] if proxy else None
    check = None
    if allowed_loss is not None:
        if other.attempts and OUTDATED_BY in other.attempts.run.environment:
            uncompared.append("the model that its server now runs")
        if len(rows) < len(keys):
            uncompared.append("some budgets on the same problems")
        check = check_regression(group_rows or rows, allowed_loss, confidence, other.name, axis, uncompared)
    return Comparison(
        first=one.name,
        second=other.name,
        axis=axis,
        paired=pairing is not None,
        to_detect=to_detect,
        summary=_summary(rows, axis),
        check=check,
        rows=tuple(rows),
        crossings=tuple(_crossings(rows, one.name, other.name)),
        warnings=tuple(dict.fromkeys(notices)),
        by=by,
        groups=tuple(_groups(group_rows, other.points[keys[0]].model)),
        differences=_differences(one, other),
        measure=measure,
    )


def _measure(one: Side, other: Side) -> str:
    first, second = (
        scorer_kind(side.attempts.run.scorer if side.attempts else {}).measure for side in (one, other)
    )
    if first != second:
        raise ThinkledgerError(
            f"{one.name} measures {first}, and {other.name} {second}. Regrade one with the other's scorer."
        )
    return first


def _uncompared(one: Side, other: Side) -> list[str]:
    """The names of what could not be compared: budgets with no score at all, or that a sweep did not reach.

    A regression check must not pass over these.
    """
    names = []
    for side, rival in ((one, other), (other, one)):
        if side.attempts is None:
            continue
        names += [f"{side.attempts.run.name}@{budget}" for budget in side.unscored]
        lacks_budget = side.attempts is not rival.attempts and rival.points.keys() - side.points.keys()
        if side.attempts.is_unfinished and lacks_budget and len(rival.points) > 1:
            names.append(f"part of {side.name}")
    return names


def _groups(rows: Sequence[Contrast], model: str) -> Iterator[GroupComparison]:
    for value, own in grouped(rows, lambda row: row.value or "").items():
        row = max(own, key=lambda row: row.difference)
        yield GroupComparison(
            value=value,
            model=model,
            budget=row.budget,
            score=row.second_score,
            first_score=row.first_score,
            difference=row.difference,
            low=row.low,
            high=row.high,
            n_problems=row.n_problems,
            leader=row.leader,
            rows=tuple(own),
        )


def _differences(one: Side, other: Side) -> tuple[tuple[str, ...], ...]:
    if not (one.attempts and other.attempts) or one.attempts is other.attempts:
        return (), ()
    phrases = run_differences([one.attempts.run, other.attempts.run]).values()
    return tuple(tuple(words for words in own if not words.startswith("run ")) for own in phrases)


def _at_their_own_settings(
    one: Side, other: Side, notices: list[Notice], are_named: bool
) -> tuple[Side, Side]:
    """If each side has one point and their budgets differ, give both one key so that they can be compared.

    This applies to two named settings, and to two runs that each have one effort or no cap.
    """
    labels = [*one.points, *other.points]
    if not len(one.points) == len(other.points) == 1 or labels[0] == labels[1]:
        return one, other
    if not are_named and not all(isinstance(label, str) for label in labels):
        return one, other
    key = " against ".join(label if isinstance(label, str) else f"{label:,.10g}" for label in labels)
    if not are_named:
        notices.append(Notice("mixed-conditions", f"The two differ in budget: {key}."))
    first, second = (
        replace(
            side,
            points={key: side.points[label]},
            shares={key: side.shares[label]} if side.shares else {},
            missing={key: side.missing[label]} if side.missing else {},
        )
        for side, label in zip((one, other), labels, strict=True)
    )
    return first, second


def _common_budgets(one: Side, other: Side, notices: list[Notice]) -> list[Key]:
    keys = [key for key in one.points if key in other.points]
    names = f"{one.name} and {other.name}"
    if not keys:
        held = "; ".join(
            ", ".join(point.budget_text or "none stated" for point in list(side.points.values())[:6])
            or "none"
            for side in (one, other)
        )
        reasons = "".join(f" {notice.message}" for notice in notices)
        raise ThinkledgerError(
            f"{names} have no usable budget in common ({held}).{reasons} Compare their fits."
        )
    pairs = [(one.points[key], other.points[key]) for key in keys]
    if any(
        (a.unit, a.kind) != (b.unit, b.kind) or (a.proxy_value and b.proxy_value and a.proxy != b.proxy)
        for a, b in pairs
    ):
        raise ThinkledgerError(
            f"{names} differ in proxy or in the unit of their scores. Name two that agree."
        )
    for field in ("benchmark", "subset", "metric", "token_basis"):
        if differing := [pair for pair in pairs if getattr(pair[0], field) != getattr(pair[1], field)]:
            values = " and ".join(str(getattr(point, field) or "none stated") for point in differing[0])
            notices.append(Notice("mixed-conditions", f"The two differ in {field}: {values}."))
    if lone := len(one.points) + len(other.points) - 2 * len(keys):
        notices.append(Notice("left-out", f"Left out {lone:,} of the budgets: only one of the two has them."))
    return keys


def _pairing(one: Side, other: Side, notices: list[Notice]) -> Pairing | None:
    if one.attempts is None or other.attempts is None:
        message = "Published scores cannot be paired, so the test is weaker than one on attempts would be."
        notices.append(Notice("unpaired", message))
        return None
    if one.attempts is other.attempts:
        return Pairing(np.arange(len(one.problems)), np.arange(len(one.problems)))
    pairing = pair_runs(one.attempts, other.attempts)
    notices += pairing.notices
    return pairing if pairing.first.size else None


def _crossings(rows: Sequence[Contrast], first: str, second: str) -> Iterator[Crossing]:
    numeric = [row for row in rows if not isinstance(row.budget, str)]
    budgets = np.array([row.budget for row in numeric], dtype=np.float64)
    for before, after, budget in crossings(budgets, np.array([row.difference for row in numeric])):
        overtaker, overtaken = (first, second) if numeric[after].difference > 0 else (second, first)
        earlier = [row.leader for row in numeric[: before + 1] if row.leader][-1:]
        later = [row.leader for row in numeric[after:] if row.leader][:1]
        significant = earlier == [overtaken] and later == [overtaker]
        yield Crossing(budget, float(budgets[before]), float(budgets[after]), overtaker, significant)


def _summary(rows: Sequence[Contrast], axis: str | None) -> str:
    stretches: dict[str, list[str]] = {}
    for (leader, _), group in groupby(
        rows, lambda row: (row.leader, isinstance(row.budget, str) and row.budget)
    ):
        start, *rest = (budget_words(row.budget, axis) for row in group)
        if leader:
            stretches.setdefault(leader, []).append(f"from {start} to {rest[-1]}" if rest else f"at {start}")
    if stretches:
        leads = " ".join(
            f"{name} leads {_few(places, rows, name, axis)}." for name, places in stretches.items()
        )
        return leads + (" Elsewhere there is no winner." if any(row.leader is None for row in rows) else "")
    widest = max(rows, key=lambda row: abs(row.difference))
    reason = "cannot be tested" if widest.p_value is None else "is one that chance could explain"
    if not widest.difference:
        return "No winner: the two score the same at every budget."
    place = budget_words(widest.budget, axis)
    return f"No winner: the largest gap, {abs(widest.difference):.1f} points at {place}, {reason}."


def _few(places: Sequence[str], rows: Sequence[Contrast], leader: str, axis: str | None) -> str:
    led = [row for row in rows if row.leader == leader]
    size = f"by {'up to ' if len(led) > 1 else ''}{max(abs(row.difference) for row in led):.1f} points"
    if len(places) <= _MOST_STRETCHES:
        return f"{' and '.join(places)}, {size}"
    return f"at {len(led)} of {len(rows)} budgets, the first at {budget_words(led[0].budget, axis)}, {size}"


def _warnings(rows: Sequence[Contrast], n_budgets: int, paired: bool) -> Iterator[Notice]:
    if any(row.p_value is None for row in rows):
        message = "A point has no n_problems or standard_error, so its difference is not tested."
        yield Notice("no-sampling-error", f"{message} Ingest it with either.")
    if paired and (len(rows) < n_budgets or len({row.n_problems for row in rows}) > 1):
        message = "Not every problem was tried at every budget, so the rows rest on different problems."
        yield Notice("different-problems", message)
