"""Where one model's returns stop, said in the units of the report's first screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from thinkledger.analysis.curves.returns import Returns
from thinkledger.analysis.deployment.choosing import best_within, cost_axis
from thinkledger.analysis.deployment.options import Axis, Option
from thinkledger.analysis.deployment.reasons import cost_in_words, points
from thinkledger.fitting.curves.stopping import MARGIN_POINTS
from thinkledger.fitting.selection.pareto import ROUNDING
from thinkledger.reports.figures.marks import setting_words
from thinkledger.reports.figures.scope import Scope
from thinkledger.reports.figures.shapes import Callout
from thinkledger.schema.amounts import amount, dollars, unit_name
from thinkledger.schema.limits import NO_LIMITS
from thinkledger.schema.point_records import Series


@dataclass(frozen=True)
class ModelStop:
    """Where a model's returns stop. If `place` is None, `sentence` says why no place is named."""

    sentence: str = ""
    place: str | None = None
    cost: float | None = None
    score: float = 0
    label: str = ""

    @property
    def callout(self) -> Callout | None:
        return Callout("stop", self.label, self.cost, self.score) if self.cost else None

    def seen_from(self, option: Option, axis: Axis) -> str:
        """A sentence that relates the stop to the chosen option, so that the two never read as
        rival advice.
        """
        if self.place is None:
            return self.sentence
        cost, gain = option.cost(axis), option.score - self.score
        if self.place == setting_words(option, at_most=False) and abs(gain) < ROUNDING:
            return f"They stop here: spending more on this model gains at most {points(MARGIN_POINTS)}."
        price, is_cheaper = "", True
        if cost and self.cost:
            ratio = max(cost, self.cost) / min(cost, self.cost)
            price = f" for {ratio:.2g} times the cost" if ratio >= 1.5 else f" for {ratio - 1:.0%} more"
            is_cheaper = cost < self.cost
        if gain < 0 and is_cheaper:
            return f"They go on to {self.place}, which adds {-gain:.1f} points{price}."
        return f"They all but stop at {self.place}. Going on to this choice gives {gain:+z.1f} points{price}."


def model_stop(scope: Scope, benchmark: str, model: str) -> ModelStop:
    """Where a model's returns stop, as `returns` finds it.

    If the model has several curves, it is the cheapest option within the margin of the model's best, provided
    that `returns` finds a stop along each curve through that option.
    """
    options = scope.candidates(benchmark).options
    own, axis = [one for one in options if one.model == model], cost_axis(options)
    steps = [own[index] for index in best_within(own, NO_LIMITS).frontier]
    bar = steps[-1].ranking_score - MARGIN_POINTS - ROUNDING
    enough = next(one for one in steps if one.ranking_score >= bar)
    found = [scope.read(series).returns for series in _curves_through(scope, benchmark, enough)]
    found = [one for one in found if len(one.rows) > 1] or found[:1]
    if not found:
        return ModelStop("Where returns stop is not known: it takes scores at two budgets.")
    if unsettled := next((one for one in found if one.stop.budget is None), None):
        return ModelStop(_no_stop_words(unsettled))
    place, cost, score = setting_words(enough, at_most=False), enough.cost(axis), enough.score
    brief = cost_in_words(enough, axis) if cost and enough.stop_confidence else place
    if is_one_curve(own):
        returns = found[0]
        # Thinking that is off can be the stop, although it has no row on a curve of token budgets.
        step = next((step for step in returns.rows if step.budget == returns.stop.budget), None)
        if same := next((one for one in own if one.budget == returns.stop.budget), None):
            place, cost, score = setting_words(same, at_most=False), same.cost(axis), same.score
            brief = place
        elif step:
            usd_per_1k = step.usd and 1000 * step.usd
            place = brief = _budget_words(returns, step.budget, usd_per_1k)
            cost, score = usd_per_1k if axis == "usd" else step.mean_tokens, step.score
    opening = "Its returns stop" if len(own) < len(options) else "Returns stop"
    return ModelStop(place=place, cost=cost, score=score, label=f"{opening} at {brief}")


def is_one_curve(options: Sequence[Option]) -> bool:
    """Whether the options differ in their budgets alone."""
    settings = {(one.source, one.method, one.style, one.k) for one in options}
    return len(settings) == 1 and len({one.budget for one in options}) == len(options)


def _no_stop_words(returns: Returns) -> str:
    # The sentence of `returns` gives dollars for one query, and all else on this screen is for a thousand.
    if returns.axis == "usd":
        seen = "The score still rises" if returns.stop.status == "not-reached" else "No stop is seen"
        return f"{seen} as a query may spend more. The table of stops below has the figures."
    if returns.axis_basis == "replayed":
        return f"{returns.stop.sentence} These are caps on the {unit_name(returns.axis)}s of one query."
    return returns.stop.sentence


def _budget_words(returns: Returns, budget: float | str, usd_per_1k: float | None) -> str:
    if isinstance(budget, str):
        return budget
    if returns.axis == "usd":
        spent = f"{dollars(usd_per_1k or 1000 * budget)} per 1,000 queries"
        return f"a cap that spends {spent}" if returns.axis_basis == "replayed" else spent
    words = amount(budget, returns.axis)
    return f"a cap of {words}" if returns.axis_basis == "replayed" else words


def _curves_through(scope: Scope, benchmark: str, option: Option) -> list[Series]:
    curves = [one for one in scope.series if (one.benchmark, one.model) == (benchmark, option.model)]
    if option.evidence == "published":
        return [one for one in curves if any(point.id == option.point_id for point in one.points)]
    own = [one for one in curves if one.measured and one.points[0].exact_location == option.source]
    by_budget = [one for one in own if one.proxy == "C_tok"]
    if option.k == 1:
        return by_budget
    rule = "vote" if option.stop_confidence else option.selection
    sampled = [one for one in own if one.proxy == "C_samp" and one.points[-1].selection == rule]
    at_budget = [
        one for one in sampled if option.budget in (one.points[0].budget, one.points[0].budget_label)
    ]
    return by_budget + (at_budget or sampled)[-1:]
