"""Reading a run's attempts as columns of numbers, a million at a time."""

import json
from collections.abc import Sequence
from itertools import chain

import numpy as np

from thinkledger.ledger.attempt_store import OF_RUN
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.arrays import Floats
from thinkledger.schema.vocabulary import NATURAL, SERVICE_TIERS, Status

MAY_BE_UNKNOWN = (
    "tokens",
    "prompt_tokens",
    "thinking_tokens",
    "reward",
    "usd",
    "seconds",
    "steps",
    "cached_tokens",
    "confidence",
    "cache_write_tokens",
    "tier",
)
_MAY_BE_ZERO = ("spliced_tokens", "truncated", "over_budget")
_TIER_INDEX = "CASE lower(tier) {} ELSE 0 END".format(
    " ".join(f"WHEN '{tier}' THEN {index}" for index, tier in enumerate(SERVICE_TIERS))
)


def read_columns(ledger: Ledger, run_id: int, wanted: Sequence[str]) -> tuple[list[str], dict[str, Floats]]:
    """The run's budget labels, and its attempts as columns of shape (attempts,).

    In the column `budget`, a number of 0 or less is a negated index into the labels. Handing values to Python
    is most of the cost, so a column that holds nothing is not fetched.
    """
    tests = [f"max({name})" if name in _MAY_BE_ZERO else f"count({name})" for name in wanted]
    listed, *filled = ledger.raw.execute(
        "SELECT json_group_array(DISTINCT budget_label) FILTER (WHERE budget_label IS NOT NULL),"
        f" {', '.join(tests)} {OF_RUN}",
        [run_id],
    ).fetchone()
    labels = [NATURAL, *json.loads(listed)]
    measures = [name for name, used in zip(wanted, filled, strict=True) if used]
    names = ("problem_key", "sample", "verdict_key", *measures)
    cases = "".join(f" WHEN ? THEN {-index}" for index in range(len(labels)))
    selected = ", ".join(_TIER_INDEX if name == "tier" else name for name in names)
    cursor = ledger.raw.execute(
        f"SELECT coalesce(budget, CASE budget_label{cases} END, 0), {selected} {OF_RUN}",
        [*labels, run_id],
    )
    table = np.fromiter(chain.from_iterable(cursor), np.float64).reshape(-1, len(names) + 1)
    return labels, dict(zip(("budget", *names), table.T, strict=True))


def has_unswept_calls(ledger: Ledger, run_id: int) -> bool:
    """Whether the run's app made a call that was passed on unchanged, to a model of the app's own choice."""
    unswept = "SELECT 1 FROM json_each(calls) WHERE NOT json_extract(value, '$.swept')"
    return bool(ledger.raw.execute(f"SELECT 1 {OF_RUN} AND EXISTS ({unswept})", [run_id]).fetchone())


def read_verdicts(ledger: Ledger, keys: list[int]) -> list[tuple[int, Status, str | None, float | None]]:
    """The key, status, canonical answer and score of each of these verdicts, sorted by key."""
    return ledger.raw.execute(
        "SELECT key, status, canonical, score FROM verdicts WHERE key IN (SELECT value FROM json_each(?))"
        " ORDER BY key",
        [json.dumps(keys)],
    ).fetchall()
