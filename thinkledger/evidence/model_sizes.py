"""How large a model is, and which models are of one size."""

import re

from thinkledger.schema.catalog_records import Model

_SAME_SIZE_RATIO = 1.18
"""Two models are of one size if their parameters are within this ratio. Models sold as 7B and 8B (7 to 8.2
billion parameters) are then one class, and 27B and 32B are two.
"""
_SIZE = re.compile(r"(?<![\w.])(a)?(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)


def same_size(one_billion: float, other_billion: float) -> bool:
    return max(one_billion, other_billion) <= _SAME_SIZE_RATIO * min(one_billion, other_billion)


def model_from_name(name: str) -> Model:
    """A model with the family and size that its name states, or with neither if the name is unclear.

    For example, `Qwen3-30B-A3B` has 30 billion parameters, 3 billion of them active.
    """
    short = name.rpartition("/")[2].replace("_", "-")
    # Millions from 1M to 9M are context lengths, as in Qwen2.5-7B-Instruct-1M.
    found = [size for size in _SIZE.finditer(short) if float(size[2]) >= (1e-3 if size[3] in "bB" else 10)]
    totals, actives = ([size for size in found if bool(size[1]) == active] for active in (False, True))
    if len(totals) != 1:
        return Model(name=name)
    return Model(
        name=name,
        family=re.sub(r"[- ]{2,}", "-", _SIZE.sub("", short)).strip("- ") or None,
        parameters_billion=_billions(totals[0]),
        active_parameters_billion=_billions(actives[0]) if actives else None,
    )


def _billions(size: re.Match[str]) -> float:
    return float(size[2]) / (1 if size[3] in "bB" else 1000)
