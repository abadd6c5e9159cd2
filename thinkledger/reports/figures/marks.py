"""Points and series as the marks, lines and axes of figures."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from thinkledger.analysis.deployment.options import Option
from thinkledger.evidence.outcomes import RunAttempts
from thinkledger.evidence.point_errors import interval_of
from thinkledger.reports.figures.shapes import Axis, Basis, Line, Mark, Origin, Stroke
from thinkledger.reports.figures.titles import in_brackets
from thinkledger.schema.method_table import limits_thinking
from thinkledger.schema.notices import Notice
from thinkledger.schema.point_records import Point, Series
from thinkledger.schema.run_records import Run
from thinkledger.schema.scorer_table import scorer_kind
from thinkledger.schema.vocabulary import LABEL_ORDER, NATURAL, Budget, Proxy, label_order

MOST_LINES = 6
"""The most lines in one figure. More could not be told apart by colour."""

SCORE = Axis("Score (%)", percent=True)
MEASURE_AXES = {
    "accuracy": SCORE,
    "agreement": Axis("Agreement with the recording (%)", percent=True),
    "win rate": Axis("Wins against the recording (%)", percent=True),
}
REPLAYED = Notice("derived-budget", "The caps are replayed on finished attempts: a longer one has no answer.")
PROXY_TITLES: dict[Proxy, str] = {
    "C_tok": "Token budget",
    "C_samp": "Samples per query",
    "C_usd": "Dollars",
    "C_flops": "FLOPs",
}
_BUDGET_WORDS = {None: "its default setting", NATURAL: "its natural length", "none": "no thinking"}
_OUTCOME_WORDS = {
    "accuracy": {},
    "agreement": {"correct": "in agreement", "wrong": "different"},
    "win rate": {"correct": "preferred", "wrong": "not preferred", "partly right": "tied", "partial": "tied"},
}


def origin_of(point: Point) -> Origin:
    source = "local run" if point.measured else point.source_id or "not recorded"
    if point.second_hand:
        source += " (second-hand)"
    return Origin(source, point.exact_location or "not recorded", point.grade, point.measured, point.disputed)


def run_origin(run: Run) -> Origin:
    return Origin("local run", run.name, "A1", measured=True)


def basis_of(points: Iterable[Point], *more: Basis) -> tuple[Basis, ...]:
    found = {
        "measured" if one.measured else "digitised" if one.grade in ("A3", "B") else "published"
        for one in points
    }
    kinds: tuple[Basis, ...] = ("measured", "published", "digitised")
    return (*(kind for kind in kinds if kind in found), *more)


def points_of(series: Iterable[Series]) -> list[Point]:
    return [point for one in series for point in one.points]


def mark_of(point: Point, x: float | str) -> Mark:
    details = (
        point.conditions_text,
        point.n_problems and f"{point.n_problems:,} problems",
        point.mean_tokens and f"{point.mean_tokens:,.0f} tokens used",
        point.uncertainty and f"read to ±{point.uncertainty:g}",
    )
    return Mark(
        x, point.score, *interval_of(point), origin_of(point), "; ".join(str(one) for one in details if one)
    )


def option_mark(option: Option, x: float | str, points: Mapping[str, Point]) -> Mark:
    """An option's mark. `points` holds the published points, by id."""
    origin = Origin("local run", option.source or "", "A1", measured=True)
    origin = origin_of(points[option.point_id]) if option.point_id else origin
    return Mark(x, option.score, option.low, option.high, origin, option.in_words())


def setting_words(option: Option, at_most: bool = True) -> str:
    """An option's budget and samples in words, such as `up to 8,000 tokens with a vote of 4 samples`."""
    samples = ""
    if option.k > 1:
        unnamed = replace(option, model="", budget=None, method=None, style=None, differences=())
        samples = unnamed.in_words().removeprefix(" with ")
    if samples and option.budget in (None, NATURAL):
        return samples
    if isinstance(option.budget, int):
        kind = "thinking tokens" if limits_thinking(option.method) else "tokens"
        budget = f"up to {option.budget:,} {kind}" if at_most else f"{option.budget:,} {kind}"
    elif option.budget in _BUDGET_WORDS:
        budget = _BUDGET_WORDS[option.budget]
    else:
        budget = (
            f"{option.budget} effort" if str(option.budget).casefold() in LABEL_ORDER else str(option.budget)
        )
    return f"{budget} with {samples}" if samples else budget


def numeric_points(series: Series) -> list[Point]:
    return [point for point in series.points if point.proxy_value is not None]


def has_numeric_axis(series: Series) -> bool:
    return len({point.proxy_value for point in numeric_points(series)}) > 1


def line_of(series: Series, label: str, stroke: Stroke = "solid") -> Line:
    marks = tuple(mark_of(point, point.proxy_value or 0) for point in numeric_points(series))
    return Line(label, series.model, marks, stroke)


def labels_of(series: Sequence[Series]) -> list[str]:
    """A label for each series: the model's name, and only as much more as tells the lines apart."""
    labels = [
        short_name(one.model) + (" (disputed)" if all(point.disputed for point in one.points[:2]) else "")
        for one in series
    ]
    details = (
        _differing_conditions(series),
        [("measured" if one.measured else one.points[0].source_id or "") for one in series],
        [one.id for one in series],
    )
    for detail in details:
        counts, pairs = Counter(labels), Counter(zip(labels, detail, strict=True))
        labels = [
            f"{label}, {more}" if more and pairs[label, more] < counts[label] else label
            for label, more in zip(labels, detail, strict=True)
        ]
    return labels


def _differing_conditions(series: Sequence[Series]) -> list[str]:
    conditions = [one.points[-1].conditions_text.split(", ") for one in series]
    return [
        ", ".join(word for word in own if not all(word in other for other in conditions))
        for own in conditions
    ]


def short_name(model: str) -> str:
    """The model's name without its publisher, which a legend has no room for."""
    publisher, _, name = model.rpartition("/")
    return name if name and publisher.replace("-", "").replace("_", "").replace("/", "").isalnum() else model


def short_names(models: Iterable[str]) -> dict[str, str]:
    """The short name of each model. Models that differ only in their publishers keep their full names."""
    names = {model: short_name(model) for model in models}
    shared = Counter(names.values())
    return {model: name if shared[name] == 1 else model for model, name in names.items()}


def run_label(run: Run, among: Sequence[RunAttempts]) -> str:
    """The model's name, and no more besides than tells the run from others on its benchmark."""
    rivals = [one.run for one in among if (one.run.model, one.run.benchmark) == (run.model, run.benchmark)]
    if sum((one.method, one.style) == (run.method, run.style) for one in rivals) > 1:
        return f"{short_name(run.model)} (run {run.name})"
    differing = [name for name in ("method", "style") if len({getattr(one, name) for one in rivals}) > 1]
    words = ", ".join(filter(None, (getattr(run, name) for name in differing)))
    return short_name(run.model) + in_brackets(words)


def outcome_words(outcome: str, run: Run) -> str:
    """Reword an outcome such as `truncated, wrong` for the run's scorer. A reply that is compared with a
    recording is not called right or wrong.
    """
    for word, replacement in _OUTCOME_WORDS[scorer_kind(run.scorer).measure].items():
        outcome = outcome.replace(word, replacement)
    return outcome


def run_words(run: Run, among: Sequence[RunAttempts]) -> str:
    return f"{run_label(run, among)} on {run.benchmark}"


def run_key(run: Run, among: Sequence[RunAttempts]) -> str:
    """The key of a run's figure. Runs are never pooled, so if two would share a key, it gets the
    run's name.
    """

    def plain(one: Run) -> str:
        return title(short_name(one.model), one.benchmark, ", ".join(filter(None, (one.method, one.style))))

    return (
        title(plain(run), run.name) if sum(plain(one.run) == plain(run) for one in among) > 1 else plain(run)
    )


def title(*parts: str | None) -> str:
    return " · ".join(part for part in parts if part)


def budget_label(budget: Budget) -> str:
    return budget if isinstance(budget, str) else f"{budget:,}"


def score_axis(point: Point) -> Axis:
    return SCORE if point.unit == "percent" else Axis(f"Score ({point.unit.capitalize()})")


def proxy_axis(series: Sequence[Series]) -> Axis:
    points = [point for one in series for point in numeric_points(one)]
    bases = {point.token_basis for point in points}
    name = PROXY_TITLES[points[0].proxy or "C_tok"]
    if "mean" in bases:
        name = "Mean tokens used" if bases == {"mean"} else "Tokens (cap or mean used)"
    return Axis(f"{name}, log scale", "log")


def effort_axis(series: Sequence[Series]) -> Axis:
    order = {
        point.budget_text: point.budget_order or label_order(point.budget_text) or 0
        for point in points_of(series)
    }
    return Axis("Effort, as labelled", "labels", tuple(sorted(order, key=order.__getitem__)))


def chunks(series: Sequence[Series], most: int = MOST_LINES) -> list[Sequence[Series]]:
    """Split the series into the fewest parts of at most `most` each, of about equal length."""
    count = -(-len(series) // most)
    return [series[len(series) * part // count : len(series) * (part + 1) // count] for part in range(count)]


def disputed_notices(points: Iterable[Point]) -> tuple[Notice, ...]:
    reasons = dict.fromkeys(point.disputed for point in points if point.disputed)
    return tuple(Notice("disputed", reason) for reason in reasons)
