"""Warnings about a measured run: the model, or the service, did not do as it was asked."""

import re
from collections.abc import Iterator
from itertools import islice

from thinkledger.engines.engine_table import ENGINES
from thinkledger.engines.templates import SWITCH_ON, TEMPLATE_OPTION
from thinkledger.ledger.attempt_counts import problems_with
from thinkledger.ledger.attempt_store import read_attempts
from thinkledger.ledger.connection import Ledger
from thinkledger.runs.methods.chat_method import is_undercounted
from thinkledger.runs.sweep.sweep_results import SweptRun
from thinkledger.schema.method_table import METHODS, limits_thinking
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Run
from thinkledger.schema.wording import counted, some_names

_LEAST_THOUGHT_PERCENT = 75
_MOST_CUT_PERCENT = 25
_RESPONSES_READ = 20
_NAMED_FOR_THINKING = re.compile(r"think|reason|qwq|\br1\b", re.IGNORECASE)
_THINKING_TAG = re.compile(
    r"[<\[◁][^\s<>\[\]]*(?:think|thought|reason|analy)[^\s<>\[\]]*[>\]▷]", re.IGNORECASE
)


def run_warnings(ledger: Ledger, run: Run, swept: SweptRun) -> Iterator[Notice]:
    if refusals := problems_with(ledger, run.id, "refused"):
        outcome = ", and are most of those asked, so the run has failed" if run.state == "failed" else ""
        yield Notice(
            "refused-attempts",
            f"{run.name}: the service refused {counted(len(refusals), 'problem')}"
            f" ({some_names([*refusals], 10)}), saying {next(iter(refusals.values()))!r:.300}. They score"
            f" 0{outcome}.",
        )
    if not ENGINES[run.settings["engine"]["kind"]].takes_tokens:
        yield from _about_the_service(ledger, run)
    elif swept.curve:
        yield from _about_the_thinking(ledger, run, swept)
    yield from _about_the_curve(swept)


def _about_the_service(ledger: Ledger, run: Run) -> Iterator[Notice]:
    attempts = (attempt for attempt in read_attempts(ledger, run.id) if attempt.over_budget)
    if short := sum(is_undercounted(attempt.response or "", attempt.tokens) for attempt in attempts):
        yield Notice(
            "budget-not-enforced",
            f"{run.name}: {short:,} replies show more text than their token counts allow, so the service"
            " leaves thinking out of its counts. Nothing shows that it kept to the budgets, and tokens and"
            " dollars are too low.",
        )
    refused = [name for name in ("temperature", "seed") if name in run.environment.get("refused_fields", ())]
    if refused and run.settings["sampling"]:
        yield Notice(
            "sampling-settings",
            f"{run.name}: the service takes no {' or '.join(refused)} for this model, so none was sent. Its"
            " own sampling applies, and a sweep made again will not give the same replies.",
        )
    if (run.settings["engine"]["kind"], run.settings["engine"].get("host")) == ("chat", "api.anthropic.com"):
        yield Notice(
            "compatible-endpoint",
            f"{run.name}: Anthropic's OpenAI-compatible endpoint shows no thinking and may ignore effort."
            " Pass --engine anthropic for its own API.",
        )


def _about_the_thinking(ledger: Ledger, run: Run, swept: SweptRun) -> Iterator[Notice]:
    thought = swept.curve[-1].thought_percent
    if thought is not None and thought < _LEAST_THOUGHT_PERCENT and not _was_switched_off(run):
        yield Notice(
            "little-thinking",
            f"{run.name}: the model has thinking markers, but thought in only {thought:.0f}% of attempts"
            f" at the largest budget, so the curve does not show what its thinking buys. A system"
            f" message can replace the one in which a template tells it to think. {SWITCH_ON}",
        )
    if run.settings["thinking_markers"] is None and (sign := _sign_of_thinking(ledger, run)):
        yield Notice(
            "little-thinking",
            f"{run.name}: no thinking markers were found in the chat template, {sign}. If the model has"
            " some, pass --think-start and --think-end; --think-end '' says that it has none.",
        )
    cut = max(point.truncated_percent or 0 for point in swept.curve)
    if run.settings.get("stop_at_box") is False and cut > _MOST_CUT_PERCENT:
        (cap,) = METHODS[run.settings["method"]].for_long_answers
        yield Notice(
            "cut-off",
            f"{run.name}: at some budget, {cut:.0f}% of the answers were cut off by their own cap, which"
            f" may lower the score whatever the thinking. Raise --{cap.replace('_', '-')}.",
        )


def _was_switched_off(run: Run) -> bool:
    return False in run.settings["engine"].get(TEMPLATE_OPTION, {}).values()


def _sign_of_thinking(ledger: Ledger, run: Run) -> str | None:
    for attempt in islice(read_attempts(ledger, run.id), _RESPONSES_READ):
        if tag := _THINKING_TAG.search(attempt.response or ""):
            return f"but the replies hold {tag[0]}, so unfinished thinking may be graded as an answer"
    if limits_thinking(run.method):
        return "so the model's whole turn was taken for its thinking"
    return "although the model's name suggests some" if _NAMED_FOR_THINKING.search(run.model) else None


def _about_the_curve(run: SweptRun) -> Iterator[Notice]:
    if over := [point for point in run.curve if point.over_budget_percent]:
        yield Notice(
            "budget-not-enforced",
            f"{run.name}: the budget was not enforced at {', '.join(str(point.budget) for point in over)},"
            f" on up to {max(point.over_budget_percent or 0 for point in over):.0f}% of attempts. A flat"
            " curve there is no saturation: judge by the tokens used.",
        )
    if capped := [point for point in run.curve if point.capped]:
        budgets = ", ".join(str(point.budget) for point in capped)
        most = max(point.truncated_percent or 0 for point in capped)
        yield Notice(
            "cut-off",
            f"{run.name}: at {budgets}, --output-cap or a limit of the service's own cut off up to"
            f" {most:.0f}% of the replies. That cap ends the curve: a level score there is no plateau.",
        )
    if any(point.mean_tokens is None for point in run.curve):
        yield Notice(
            "unknown-cost",
            f"{run.name}: the service counted no tokens, so nothing shows that it kept to the budgets.",
        )
    if len({point.n_problems for point in run.curve}) > 1:
        yield Notice(
            "different-problems",
            f"{run.name}: its budgets were not all run on the same problems, so their scores cannot be"
            " compared as they stand. Sweep all its budgets on all its problems to fill the gaps.",
        )
