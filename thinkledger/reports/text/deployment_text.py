"""`recommend` in a terminal."""

import json
from collections.abc import Iterator, Sequence

from thinkledger.analysis.deployment import reasons
from thinkledger.analysis.deployment.options import Axis, Option
from thinkledger.analysis.deployment.promises import Promise
from thinkledger.analysis.deployment.recommendation import Recommendation, Rung
from thinkledger.reports.terminal import print_answer, print_line
from thinkledger.reports.text.formatting import print_assumptions, print_known_columns, score_text
from thinkledger.reports.text.option_text import cost_columns, full_row, setting_rows
from thinkledger.schema.amounts import dollars, figure
from thinkledger.schema.limits import COSTS
from thinkledger.schema.policy_records import PolicyStep
from thinkledger.schema.wording import counted

_MEASURES = {
    "agreement": "agreement with the recorded replies",
    "win rate": "wins against the recorded replies",
}


def show_recommendation(advice: Recommendation, details: bool = False) -> None:
    if advice.promise or advice.groups or advice.choice is None:
        print_line(advice.headline, "bold")
    if advice.groups:
        _show_groups(advice)
    elif advice.choice is not None:
        if advice.promise:
            print_line()
        print_answer(answer_lines(advice, advice.choice))
        print_answer(_deployment_lines(advice))
    has_other_rungs = any(not (advice.choice and _is_rung(advice.choice, rung)) for rung in advice.ladder)
    if has_other_rungs and (details or not (advice.escalation or advice.groups)):
        print_line()
        _show_ladder(advice)
    if not details or advice.choice is None:
        return
    print_line(advice.reason.removeprefix(advice.headline).strip())
    print_line()
    chosen = advice.escalation.options if advice.escalation else [advice.choice]
    print_known_columns([full_row(one, with_flops=True) for one in chosen], "The choice, as observed")
    print_known_columns([full_row(one) for one in advice.ties], "Tied with it")
    print_assumptions(advice.assumptions)


def answer_lines(advice: Recommendation, choice: Option) -> Iterator[tuple[str, str]]:
    """What to use, what to expect of it, what it costs, and the nearest alternative."""
    yield from _use(advice, choice)
    yield from _expect(advice, choice)
    yield from _costs(advice, choice)
    baseline = advice.promise.baseline if advice.promise else None
    if baseline and baseline != choice:
        costs = reasons.costs_in_words(baseline)
        scored = f"{baseline.in_words(brief=True)} scored {baseline.score:.1f}%"
        yield "Against", f"{scored}, at {costs}" if costs else scored
    elif not advice.promise:
        yield from _alternative(advice, choice)


def _use(advice: Recommendation, choice: Option) -> Iterator[tuple[str, str]]:
    if not (escalation := advice.escalation) or len(advice.steps) == 1:
        yield "Likely" if advice.promise and not advice.promise.made else "Use", choice.in_words(brief=True)
        return
    steps = zip(escalation.options, advice.steps, escalation.answered_percent, strict=True)
    for place, (option, step, percent) in enumerate(steps, start=1):
        if place == len(advice.steps):
            condition = ""
        elif step.accept_at is None:
            condition = ", if its answer passes your check"
        else:
            condition = f", if its confidence is at least {step.accept_at!r}"
        label = "or else" if place > 1 else "Use"
        yield label, f"{option.in_words(brief=True)}{condition} ({percent:.0f}% of queries)"


def _expect(advice: Recommendation, choice: Option) -> Iterator[tuple[str, str]]:
    words = f"{advice.score:.1f}%"
    if choice.measure in _MEASURES:
        words += f" {_MEASURES[choice.measure]}"
    if advice.low is not None:
        words += f" (95% interval {advice.low:.1f} to {advice.high:.1f})"
    if choice.n_problems:
        words += f", from {counted(choice.n_problems, 'problem')}"
    if advice.evidence == "published":
        yield "Scored", f"{words}, as published in {choice.source}" if choice.source else words
    else:
        yield "Expect", words
    if choice.measure == "agreement":
        yield "", reasons.agreement_words(choice, advice.promise.baseline if advice.promise else None)
    if choice.own_score is not None:
        yield "", f"It scored {choice.score:.1f}% on those, which are fewer than other options had"
    elif choice.score - (advice.score or 0) >= reasons.NOTABLE_LUCK_POINTS:
        yield "", f"It scored {choice.score:.1f}%, but luck helps to pick a winner"
    if choice.missing_percent:
        yield (
            "",
            f"{figure(choice.missing_percent)}% of its attempts have no score, and count against a promise",
        )
    if not choice.score and advice.ladder and not advice.ladder[0].score:
        yield "", f"No option{advice.limits.in_words()} solved any problem"


def _costs(advice: Recommendation, choice: Option) -> Iterator[tuple[str, str]]:
    costs = reasons.costs_in_words(choice)
    if costs and not choice.assumed_cost:
        costs = f"on average {costs}"
    yield "Costs", costs or "not known"
    if choice.tier and choice.usd_per_1k is not None:
        measured = (
            "" if choice.measured_tier == choice.tier else f"; it was measured on {choice.measured_tier}"
        )
        yield "", f"The dollars are for the {choice.tier} tier{measured}"
    for axis in advice.limits.costs:
        if not COSTS[axis].is_deadline:
            over = advice.over_limit_percent.get(axis)
            exceeded = "" if over is None else f", which {over:.0f}% of queries exceed"
            yield "", f"The limit of {advice.limits.words_for(axis)} is a mean{exceeded}"


def _alternative(advice: Recommendation, choice: Option) -> Iterator[tuple[str, str]]:
    """Lines on the cheaper alternative: the ladder's next rung down, if its cost is known."""
    axis = advice.cheapest_by or "tokens"
    rung = next((one for one in advice.ladder if one.ranking_score < choice.ranking_score), None)
    if rung is None or rung.cost(axis) is None:
        return
    label = "Or" if choice.cost(axis) is None else "Cheaper"
    yield label, f"{rung.in_words(brief=True)}: {reasons.cost_in_words(rung, axis)}"
    words = f"It scored {rung.score:.1f}%"
    if rung.own_score is not None or choice.own_score is not None:
        words += f", on {counted(rung.n_problems or 0, 'problem')}"
    else:
        words += f", {choice.score - rung.score:z.1f} points less"
        if any(_is_rung(tie, rung) for tie in advice.ties):
            words += ", which may be chance"
    yield "", words


def _is_rung(option: Option, rung: Rung) -> bool:
    return vars(option).items() <= vars(rung).items()


def _show_groups(advice: Recommendation) -> None:
    print_line()
    options = [group.choice for group in advice.groups if group.choice]
    settings = iter(setting_rows(options))
    rows = []
    for group in advice.groups:
        row: dict[str, object] = {advice.by or "": group.value or "(none)", "problems": group.n_problems}
        if choice := group.choice:
            row |= next(settings) | {"scored": score_text(choice.score, choice.low, choice.high)}
            row |= cost_columns(choice)
        if group.promise:
            row["promise"] = _promise_cell(group.promise)
        rows.append(row | {"one for all": score_text(group.single_score)})
    fullest = max(rows, key=len)
    headings = dict.fromkeys(fullest)
    print_known_columns([headings | row for row in rows])
    lines = []
    if advice.choice:
        costs = reasons.costs_in_words(advice.choice)
        scored = f"{advice.choice.in_words(brief=True)} scored {advice.choice.score:.1f}%"
        lines.append(("For all", f"{scored}, at {costs}" if costs else scored))
        if advice.choice.measure in _MEASURES:
            lines.append(("", f"Scores are {_MEASURES[advice.choice.measure]}"))
    if (routing := advice.routing) and routing.cost is not None:
        usd = advice.cheapest_by == "usd"
        cost = f"{dollars(routing.cost)} per 1,000 queries" if usd else f"{routing.cost:,.0f} tokens a query"
        lines.append(("Routed", f"The groups' choices scored {routing.score:.1f}%, at {cost}"))
    if advice.output:
        lines.append(("Saved", f"{advice.output}, which routes by {advice.by}"))
    print_answer(lines)


def _promise_cell(promise: Promise) -> str:
    if promise.made:
        return "keep" if promise.keep else "made"
    return "none" if promise.chance is None else f"none; {reasons.chance_in_words(promise.chance)}"


def _deployment_lines(advice: Recommendation) -> Iterator[tuple[str, str]]:
    if advice.app_change:
        yield "Change", advice.app_change
    elif len(advice.steps) == 1 and (step := advice.steps[0]).request:
        request = json.dumps(step.request, ensure_ascii=False)
        yield "Send", f"{request} for each sample" if step.k > 1 else request
        if advice.evidence == "published" or " " in step.request["model"]:
            yield "", "The model is named as its source names it; put your provider's id in its place"
    if prompt := _prompt_in_words(advice.steps):
        yield "Prompt", f"as it was measured, with {prompt}"
    if advice.needs:
        yield "Needs", "; ".join(advice.needs)
        if not advice.output:
            yield "", "-o FILE saves a policy for thinkledger.load_policy"
    if settings := advice.server_settings:
        cue = (
            "" if advice.steps[0].request else ". Both cut the thinking there, but add no cue for the answer"
        )
        yield "Serve", f"vLLM: {settings['vllm']}; llama.cpp: {settings['llama.cpp']}{cue}"
    if advice.output:
        yield "Saved", advice.output
    if advice.open_question and not (advice.promise and (advice.promise.keep or not advice.promise.made)):
        yield "Unsure", advice.open_question


def _prompt_in_words(steps: Sequence[PolicyStep]) -> str:
    """Words for what a sweep added to the prompt, which the request's fields do not show."""
    parts = ["your --system text" for step in steps if step.settings.get("system")]
    parts += [
        f"the instruction of the style {step.style}" for step in steps if step.settings.get("instruction")
    ]
    return " and ".join(dict.fromkeys(parts))


def _show_ladder(advice: Recommendation) -> None:
    """Print the ladder, with a row for the choice if that is not one of its rungs."""
    named: list[tuple[str, Option]] = [(rung.rung, rung) for rung in advice.ladder]
    choice = None if advice.escalation else advice.choice
    if choice and not any(_is_rung(choice, rung) for rung in advice.ladder):
        named = sorted([*named, ("chosen", choice)], key=lambda pair: -pair[1].ranking_score)
    options = [option for _, option in named]
    is_uneven = any(option.own_score is not None for option in options)
    steps = zip(named, setting_rows(options), [*options[1:], None], strict=True)
    print_known_columns(
        [
            {"ladder": name, **setting, "scored": score_text(option.score)}
            | {"problems": option.n_problems if is_uneven else None, **cost_columns(option)}
            | {"step up": below and _step_up(below, option, advice.cheapest_by or "tokens")}
            for (name, option), setting, below in steps
        ]
    )


def _step_up(below: Option, above: Option, axis: Axis) -> str:
    gain, cost, cost_below = f"{above.score - below.score:+z.1f}", above.cost(axis), below.cost(axis)
    if cost is None or cost_below is None:
        return gain
    difference = abs(cost - cost_below)
    words = f"${reasons.amount(difference)}" if axis == "usd" else counted(round(difference), "token")
    # A setting that is kept need not be on the frontier, so the one above it can be cheaper.
    return f"{gain} for {words}" if cost >= cost_below else f"{gain} for {words} less"
