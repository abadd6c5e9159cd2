"""Problems that come in groups, such as the turns of one conversation.

Problems of one group are not independent, so the group is the unit of every interval, test and promise. A
score is still the mean over problems. `groups` is (problems,) numbers from 0, or None where each problem
stands alone.
"""

from collections.abc import Sequence

import numpy as np

from thinkledger.schema.arrays import Floats, Ints


def group_numbers(names: Sequence[str | None]) -> Ints | None:
    """(problems,) group numbers from the problems' group names, or None where no two problems share a group.

    A problem without a group name is a group by itself.
    """
    named = {name: number for number, name in enumerate(sorted({name for name in names if name}))}
    numbers = [named[name] if name else len(named) + place for place, name in enumerate(names)]
    distinct, groups = np.unique(np.array(numbers, dtype=np.int64), return_inverse=True)
    return groups if len(distinct) < len(names) else None


def group_totals(values: Floats, groups: Ints | None) -> tuple[Floats, Floats]:
    """The (groups, …) sums and counts of (problems, …) values. NaN is an unknown value, and is left out."""
    known = ~np.isnan(values)
    if groups is None:
        return np.where(known, values, 0), known.astype(np.float64)
    sums, counts = np.zeros((2, int(groups.max(initial=-1)) + 1, *values.shape[1:]))
    np.add.at(sums, groups, np.where(known, values, 0))
    np.add.at(counts, groups, known)
    return sums, counts


def by_group(values: Floats, groups: Ints | None) -> Floats:
    """Turn (problems, …) values into independent (groups, …) values, for any method that resamples.

    Their mean is that of the problems, and their standard error is the cluster-robust one. With groups of one
    size they are the groups' means. A larger group lies further from the mean, perhaps outside 0 to 1. A
    group with no known value is NaN.
    """
    if groups is None:
        return values
    sums, counts = group_totals(values, groups)
    n_problems, n_groups = counts.sum(axis=0).clip(1), (counts > 0).sum(axis=0)
    mean = sums.sum(axis=0) / n_problems
    return np.where(counts > 0, mean + (sums - counts * mean) * n_groups / n_problems, np.nan)
