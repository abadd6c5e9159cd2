"""Warnings about a service's behaviour that could be mistaken for the model's: it ignored a setting, or used
several hosts.
"""

import numpy as np

from thinkledger.evidence.outcomes import Outcomes, RunAttempts
from thinkledger.fitting.intervals import Z
from thinkledger.schema.notices import Notice
from thinkledger.schema.vocabulary import Budget
from thinkledger.schema.wording import some_names

_CONTROLS = ("effort", "thinking-budget")
_LEAST_RATIO, _PLAIN_RATIO = 1.1, 2.0
"""Ratios of two budgets' mean tokens. Under the first the budgets are alike, and from the second they differ.
Between the two, they differ only if chance does not explain the gap.
"""
_CAPPED_SHARE = 0.25


def alike_budgets(attempts: RunAttempts) -> list[list[Budget]]:
    """Neighbouring efforts or thinking budgets that act as one setting: their tokens do not clearly differ.

    vLLM and SGLang, for example, take every effort but `none` to mean that thinking is on.
    """
    if attempts.run.method not in _CONTROLS:
        return []
    groups: list[list[Budget]] = []
    for budget in attempts.budgets:
        if groups and _are_alike(attempts.at(groups[-1][0]), attempts.at(budget)):
            groups[-1].append(budget)
        else:
            groups.append([budget])
    return [group for group in groups if len(group) > 1]


def service_warnings(attempts: RunAttempts) -> list[Notice]:
    run, notices = attempts.run, []
    for group in alike_budgets(attempts):
        tokens = [_known_tokens(attempts.at(budget)) for budget in group]
        means = ", ".join(f"{mean:,.0f} at {budget}" for budget, mean in zip(group, tokens, strict=True))
        message = (
            f"{run.name}: {' and '.join(map(str, group))} act as one setting, as their mean tokens do not"
            f" clearly differ ({means}). Either the service treats them alike, or no reply needed more. Equal"
            " scores there do not show that more thinking buys nothing."
        )
        notices.append(Notice("budget-not-enforced", message))
    if len(hosts := run.environment.get("hosts", {})) > 1:
        message = (
            f"Run {run.name} pools the replies of several hosts, which may serve the model at different"
            f" precisions: {some_names([f'{host} ({count:,})' for host, count in hosts.items()])}. To measure"
            """ one, pass --engine-option 'provider={"only": ["HOST"]}'."""
        )
        notices.append(Notice("model-changed", message))
    return notices


def _are_alike(first: Outcomes, second: Outcomes) -> bool:
    """Whether two budgets used about as many tokens, on the problems that both have.

    False if both have many replies cut off, because one cap would make them alike whatever the setting did.
    """
    tokens = np.array([outcomes.per_problem(outcomes.tokens) for outcomes in (first, second)])
    before, after = tokens[:, (tokens > 0).all(axis=0)]
    if (
        not before.size
        or min(one.share_of_replies(one.truncated) for one in (first, second)) >= _CAPPED_SHARE
    ):
        return False
    changes = np.log(after / before)
    ratio = max(after.mean() / before.mean(), before.mean() / after.mean())
    error = changes.std(ddof=1) / np.sqrt(changes.size) if changes.size > 1 else 0
    return not (ratio >= _PLAIN_RATIO or (ratio >= _LEAST_RATIO and abs(changes.mean()) > Z * error))


def _known_tokens(outcomes: Outcomes) -> float:
    return float(np.nanmean(outcomes.per_problem(outcomes.tokens)))
