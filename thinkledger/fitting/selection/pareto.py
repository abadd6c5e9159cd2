"""The Pareto frontier of score against one cost."""

from collections.abc import Sequence

_ROUNDING = 1e-9


def undominated(costs: Sequence[float], scores: Sequence[float]) -> list[int]:
    """Indices, by rising cost, of the options that score more than every cheaper one.

    Of options that are equal in both, the first stands for all.
    """
    frontier: list[int] = []
    for index in sorted(range(len(costs)), key=lambda index: (costs[index], -scores[index])):
        if not frontier or scores[index] > scores[frontier[-1]] + _ROUNDING:
            frontier.append(index)
    return frontier
