"""Options as the rows of a table, alike for `frontier` and `recommend`."""

from collections.abc import Iterable, Sequence

from thinkledger.analysis.deployment import reasons
from thinkledger.analysis.deployment.options import Option
from thinkledger.reports.text.formatting import score_text, whole
from thinkledger.schema.amounts import amount
from thinkledger.schema.limits import COSTS, Axis


def setting_rows(options: Sequence[Option]) -> list[dict[str, object]]:
    """What tells each option from the others, in as few columns as do that."""
    prompts_differ, any_sampled = len(set(map(_prompt, options))) > 1, any(one.k > 1 for one in options)
    rules_differ = len({one.selection for one in options if one.k > 1 and not one.mean_samples}) > 1
    return [
        {
            "model": one.model,
            "prompt": _prompt(one) if prompts_differ else None,
            "budget": one.budget,
            "samples": _samples(one) if any_sampled else None,
            "selection": one.selection if rules_differ and one.k > 1 else None,
        }
        for one in options
    ]


def cost_columns(option: Option, axes: Iterable[Axis] = ("tokens", "usd")) -> dict[str, object]:
    return {"$ per 1k" if axis == "usd" else COSTS[axis].name: _cost(option, axis) for axis in axes}


def full_row(option: Option, with_flops: bool = False) -> dict[str, object]:
    return {
        "model": option.model,
        "prompt": _prompt(option),
        "budget": option.budget,
        "k": _samples(option),
        "selection": option.selection if option.k > 1 else None,
        "score": score_text(option.score, option.low, option.high),
        **cost_columns(option, (axis for axis in COSTS if with_flops or axis != "flops")),
        "% on time": score_text(option.deadline_chance),
        "grade": None if option.evidence == "measured" else option.grade,
        "source": option.source,
    }


def _cost(option: Option, axis: Axis) -> object:
    if (cost := option.cost(axis)) is None:
        return None
    if axis == "tokens":
        return whole(cost)
    if axis == "flops":
        return amount(cost, "flops")
    return (
        f"{reasons.amount(cost)} assumed" if axis == "usd" and option.assumed_cost else reasons.amount(cost)
    )


def _prompt(option: Option) -> str:
    return ", ".join(filter(None, (option.method, option.style, *option.differences)))


def _samples(option: Option) -> str:
    return f"{option.mean_samples:.1f} of {option.k}" if option.mean_samples else f"{option.k:,}"
