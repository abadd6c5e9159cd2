"""The rules that need a whole table: the scale of its scores, its axis of compute, and its series."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from thinkledger.readers.cell_numbers import Quantity
from thinkledger.readers.efforts import efforts_notice, split_efforts
from thinkledger.readers.notes import note
from thinkledger.readers.points.converters import FRACTION, IN_THE_SCORES_UNIT
from thinkledger.readers.points.measures import read_measure
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point
from thinkledger.schema.spellings import slug
from thinkledger.schema.vocabulary import LABEL_ORDER, Proxy, TokenBasis

_AXES: dict[str, tuple[Proxy, TokenBasis | None]] = {
    "budget": ("C_tok", "cap"),
    "mean_tokens": ("C_tok", "mean"),
    "tokens": ("C_tok", None),
    "samples": ("C_samp", None),
    "usd": ("C_usd", None),
    "flops": ("C_flops", None),
}
_METRICS = {"verifier": "pass@k", "rerank": "best-of-n", "weighted-vote": "weighted-vote"}
_UNITS_IN_A_METRIC = {"elo": re.compile(r"\b(elo|rating)\b", re.I), "ratio": re.compile(r"\(ratio\b", re.I)}
READ_AS_FRACTIONS = "No score is above 1, so they were read as fractions"
_SUMMARIES = ("total", "sum", "average", "avg", "avg.", "mean")
_CHANGE = re.compile(r"\b(gain|change|delta|improvement)\b|Δ", re.I)


@dataclass
class Draft:
    """A point that is not complete yet. The functions here fill in its `fields`."""

    line: int
    score_heading: str
    score: Quantity
    fields: dict[str, Any]
    metric_is_heading: bool = False
    """The metric is only the name of the scores' column, and says nothing of how samples were picked."""
    extras: dict[str, str] = field(default_factory=dict)
    """Heading → cell, of columns that the ledger has no place for."""


def without_measures(drafts: Sequence[Draft], columns: Collection[str]) -> tuple[list[Draft], list[Notice]]:
    """Leave out rows that hold tokens, times or totals in place of scores.

    `columns` are the columns whose values come from the rows.
    """

    def measure_in(fields: dict[str, Any]) -> str | None:
        if fields["model"].casefold() in _SUMMARIES:
            return str(fields["model"])
        if fields.keys() & {"kind", "series"} or fields.get("unit") in ("elo", "ratio"):
            return None
        for column in sorted(fields.keys() & columns & {"metric", "benchmark"}):
            measure = read_measure(fields[column])
            # `Long length` may be a benchmark's name, but `num_prompt_tokens` is no score.
            if measure and (not measure.rest or (column == "metric" and "_" in fields[column])):
                return str(fields[column])
        return None

    names = [measure_in(draft.fields) for draft in drafts]
    left_out = ", ".join(map(repr, list(dict.fromkeys(filter(None, names)))[:8]))
    notices = (
        [Notice("left-out", f"Rows of {left_out} hold no scores, and were left out.")] if left_out else []
    )
    return [draft for draft, name in zip(drafts, names, strict=True) if name is None], notices


def settle_scores(drafts: Sequence[Draft], given: Sequence[str]) -> Iterator[Notice]:
    """`given` are the columns that the user set, which are never rescaled."""
    yield from _settle_kinds(drafts)
    yield from _settle_scale(drafts)
    moved = {_settle_score(draft, given) for draft in drafts}
    if "standard_error" in moved:
        message = "A ± beside a printed score was stored as its standard_error, not as reading error."
        yield note(message)
    if "uncertainty" in moved:
        message = "A ± beside a score of grade A3 or B was stored as its reading error, `uncertainty`."
        yield note(f"{message} Sampling error goes in `standard_error`.")
    if rough := [one for one in drafts if one.score.approximate and one.fields["grade"] in ("A1", "A2")]:
        message = (
            f"{len(rough):,} score(s) marked ~, as on line {rough[0].line}, have a grade for exact figures."
        )
        yield Notice("ambiguous-value", f"{message} Those read off a chart are grade B.")


def _settle_scale(drafts: Sequence[Draft]) -> Iterator[Notice]:
    unsaid = [one for one in drafts if "unit" not in one.fields and _is_bare(one.score)]
    small = [one for one in unsaid if 0 < one.score.value <= 1 and one.fields.get("kind") in (None, "level")]
    if small and all(abs(one.score.value) <= 1 for one in unsaid):
        for draft in unsaid:
            draft.fields["unit"] = FRACTION
        yield note(
            f"{READ_AS_FRACTIONS}: {small[0].score.value:g} is"
            f" {100 * small[0].score.value:g}%. If they are in percent, pass --set unit=percent.",
        )
    elif small:
        yield Notice(
            "ambiguous-value",
            f"{len(small):,} score(s) of at most 1, as on line {small[0].line}, were read as percent like"
            " the others. If they are fractions, write them in percent.",
        )


def _is_bare(score: Quantity) -> bool:
    return not score.percent and score.out_of is None


def _settle_kinds(drafts: Sequence[Draft]) -> Iterator[Notice]:
    # A minus alone may be a slip. Beside scores that are written with a plus, it is a loss.
    uses_signs = any(draft.score.plus_sign for draft in drafts)
    changes = []
    for draft in drafts:
        metric = draft.fields.get("metric", "").replace("_", " ")
        for unit, pattern in _UNITS_IN_A_METRIC.items():
            if pattern.search(metric):
                draft.fields.setdefault("unit", unit)
        is_signed = uses_signs and (draft.score.plus_sign or draft.score.value < 0)
        if "kind" not in draft.fields and (is_signed or _CHANGE.search(metric)):
            draft.fields["kind"] = "relative-change" if "relative" in metric.casefold() else "change"
            changes.append(draft.line)
    if changes:
        message = f"{len(changes):,} score(s) with a sign or a metric of change, as on line {changes[0]},"
        yield note(f"{message} were read as changes. A column `kind` can say level or relative-change.")


def _settle_score(draft: Draft, given: Sequence[str]) -> str | None:
    """Put the score in the draft's fields. Return the column in which its ± was stored, if it has one."""
    fields, score = draft.fields, draft.score
    factor = 100 if fields.get("unit") == FRACTION and _is_bare(score) else 1
    if fields.get("unit") == FRACTION:
        fields["unit"] = "percent"
    for column in IN_THE_SCORES_UNIT:
        # A reading error of 1 or 2 is in points whatever the scale of the scores.
        is_in_points = column == "uncertainty" and fields.get(column, 0) >= 1
        if column in fields and column not in given and not is_in_points:
            fields[column] = _scaled(fields[column], factor)
    fields["score"] = _scaled(score.value, factor)
    if score.out_of:
        fields["score"] = 100 * score.value / score.out_of
        if score.out_of.is_integer():
            fields.setdefault("n_problems", int(score.out_of))
    if score.plus_minus is None:
        return None
    column = (
        "uncertainty"
        if fields["grade"] in ("A3", "B") and not fields.get("uncertainty")
        else "standard_error"
    )
    fields[column] = fields.get(column) or _scaled(score.plus_minus, factor)
    return column


def _scaled(value: float, factor: int) -> float:
    """Rounded, so that 0.57 gives the very number that 57 gives."""
    return value if factor == 1 else round(value * factor, 10)


def settle_efforts(drafts: Sequence[Draft]) -> Iterator[Notice]:
    """An effort in a model's name is the budget of a point that states none."""
    unstated = [
        one.fields for one in drafts if not one.fields.keys() & {"budget", "budget_label", "proxy_value"}
    ]
    efforts = split_efforts(fields["model"] for fields in unstated)
    for fields in unstated:
        if effort := efforts.get(fields["model"]):
            column = "budget" if isinstance(effort.budget, int) else "budget_label"
            fields |= {"model": effort.model, column: effort.budget}
    yield from efforts_notice(efforts)


def settle_selections(drafts: Sequence[Draft]) -> None:
    """Give each way of picking among samples, such as pass@k or a vote, its own metric and curve.

    The score of a single sample starts the curve of pass@k if there is one, and otherwise that of the vote.
    """
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for draft in drafts:
        fields = draft.fields
        is_open = draft.metric_is_heading or "metric" not in fields
        if "selection" in fields and is_open and not fields.keys() & {"proxy_value", "series"}:
            groups[tuple(fields.get(name, "") for name in ("model", "benchmark", "method", "metric"))].append(
                fields
            )
    for members in groups.values():
        ways = {fields["selection"] for fields in members} - {"single"}
        metrics = _METRICS if len(ways) > 1 or "verifier" in ways else {}
        for fields in members:
            way = (
                "verifier" if fields["selection"] == "single" and "verifier" in ways else fields["selection"]
            )
            if way in metrics:
                fields["metric"] = f"{fields.get('metric', '')} {metrics[way]}".strip()


def settle_axis(drafts: Sequence[Draft]) -> Iterator[Notice]:
    """Give each point its proxy and value, from whichever column the table has for compute."""
    for draft in drafts:
        for column in ("proxy_value", *_AXES):
            if isinstance(draft.fields.get(column), str):
                draft.fields.setdefault("budget_label", draft.fields.pop(column))
        if draft.fields.get("budget_label") in LABEL_ORDER:
            draft.fields.setdefault("budget_order", LABEL_ORDER[draft.fields["budget_label"]])
    candidates = [] if any("proxy_value" in draft.fields for draft in drafts) else _axis_candidates(drafts)
    for draft in drafts:
        fields = draft.fields
        axis = next((name for name in candidates if fields.get("proxy") in (None, _AXES[name][0])), None)
        if axis and (axis in fields or "budget_label" in fields):
            fields["proxy"], basis = _AXES[axis]
            fields["proxy_value"] = fields.get(axis)
            fields.setdefault("token_basis", basis)
        elif axis is None and candidates and "budget" in fields:
            # A stated proxy has no column of its own, so the budget is in its unit.
            fields["proxy_value"] = fields.pop("budget")
        _shelve_other_axes(draft, axis)
    lacking = [
        one.line
        for one in drafts
        if "proxy" in one.fields and not one.fields.keys() & {"proxy_value", "budget_label"}
    ]
    if lacking:
        message = f"{len(lacking):,} point(s), as on line {lacking[0]}, have a proxy and no value for it."
        yield Notice("left-out", f"{message} They enter no fit.")
    if len({_AXES[name][0] for name in candidates}) > 1:
        others = " or ".join(dict.fromkeys(_AXES[name][0] for name in candidates[1:]))
        message = (
            f"Of {' and '.join(candidates)}, the series follow {candidates[0]} unless `proxy` says otherwise."
        )
        yield note(f"{message} --set proxy={others} chooses another.")


def settle_tokens_of_samples(drafts: Sequence[Draft]) -> Iterator[Notice]:
    """Multiply mean tokens by the number of samples, where the table gives the tokens of one sample.

    It does so if the tokens stay the same while the number of samples changes.
    """
    groups: dict[tuple[object, ...], list[dict[str, Any]]] = defaultdict(list)
    for fields in (draft.fields for draft in drafts):
        if "mean_tokens" in fields and "samples" in fields:
            groups[fields["model"], fields["benchmark"], fields["mean_tokens"]].append(fields)
    level = [group for group in groups.values() if len({fields["samples"] for fields in group}) > 1]
    for fields in (fields for group in level for fields in group):
        fields["mean_tokens"] *= fields["samples"]
        if fields.get("token_basis") == "mean":
            fields["proxy_value"] = fields["mean_tokens"]
    if level:
        message = (
            "The mean tokens are the same for one sample and for several, so they were read as those of one"
        )
        yield note(f"{message} and multiplied.")


def _axis_candidates(drafts: Sequence[Draft]) -> list[str]:
    """The columns of compute that the table has; first those that vary for one model on one benchmark."""

    def is_constant(column: str) -> bool:
        seen = {(one.fields["model"], one.fields["benchmark"], one.fields.get(column)) for one in drafts}
        return len(seen) == len({key[:2] for key in seen})

    return sorted((name for name in _AXES if any(name in one.fields for one in drafts)), key=is_constant)


def _shelve_other_axes(draft: Draft, axis: str | None) -> None:
    for column in ("tokens", "usd", "flops"):
        value = draft.fields.pop(column, None)
        if value is None or column == axis:
            continue
        home = (
            "mean_flops"
            if column == "flops"
            else "mean_tokens"
            if (column, axis) == ("tokens", "budget")
            else None
        )
        if home:
            draft.fields.setdefault(home, value)
        else:
            draft.extras[column] = f"{value:.12g}"


def part_series(points: list[Point], drafts: Sequence[Draft]) -> Iterator[Notice]:
    """Split a series that has several scores at one budget, by an unknown column that tells them apart."""
    members: dict[str, list[int]] = defaultdict(list)
    for index, point in enumerate(points):
        if point.proxy_value or point.budget_label:
            members[point.series_id].append(index)
    parted, repeated = set(), []
    for series, indexes in members.items():
        places = [(points[index].proxy_value, points[index].budget_label) for index in indexes]
        if len(set(zip(places, (points[index].score for index in indexes), strict=True))) == len(set(places)):
            continue
        extras = [drafts[index].extras for index in indexes]
        heading = None if points[indexes[0]].series else _parting_column(places, extras)
        if heading is None:
            repeated.append(series)
            continue
        parted.add(heading)
        for index, extra in zip(indexes, extras, strict=True):
            condition = slug(f"{heading} {extra.get(heading, '')}")
            points[index] = points[index].replace(series=f"{series}/{condition}")
    for heading in sorted(parted):
        yield note(f"Rows with one budget differ in {heading!r}, so each value has its own series.")
    if repeated:
        message = f"{len(repeated):,} series, such as {repeated[0]}, have several scores at one budget."
        yield Notice(
            "looks-repeated", f"{message} If conditions differ, name them in method, subset or series."
        )


def _parting_column(places: Sequence[object], extras: Sequence[dict[str, str]]) -> str | None:
    """The first extra column that tells apart the rows at each budget.

    A column with a different value in every row is only a remark, and does not count.
    """
    for heading in dict.fromkeys(name for extra in extras for name in extra):
        values = [extra.get(heading) for extra in extras]
        if len(set(values)) < len(places) == len(set(zip(places, values, strict=True))):
            return heading
    return None
