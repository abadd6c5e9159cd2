"""The Pareto frontier of score against one cost."""

from collections.abc import Iterable, Sequence

ROUNDING = 1e-9


def undominated(costs: Sequence[float], scores: Sequence[float]) -> list[int]:
    """Indices, by rising cost, of the options that score more than every cheaper one.

    Of options with equal cost and equal score, only the first is kept.
    """
    return rising(sorted(range(len(costs)), key=lambda index: (costs[index], -scores[index])), scores)


def rising(order: Iterable[int], scores: Sequence[float]) -> list[int]:
    """The indices in `order` whose score is higher than that of every index before them."""
    frontier: list[int] = []
    for index in order:
        if not frontier or scores[index] > scores[frontier[-1]] + ROUNDING:
            frontier.append(index)
    return frontier
