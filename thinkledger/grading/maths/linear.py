"""Finding the zero of an expression that is linear in one variable, to solve inequalities such as
`-x > -4`.
"""

from typing import NamedTuple

from thinkledger.grading.maths.expressions import Node, negated, number
from thinkledger.grading.maths.values import symbols_in, value_of


class LinearZero(NamedTuple):
    variable: str
    place: Node
    rising: bool


def linear_zero(tree: Node) -> LinearZero | None:
    variables = set(symbols_in(tree))
    if len(variables) != 1 or _degree(tree) != 1:
        return None
    offset = _at(tree, 0)
    slope = Node("sum", (_at(tree, 1), negated(offset)))
    slope_key = value_of(slope).key.removeprefix("~")
    if slope_key == "0" or slope_key.startswith("n:") or slope_key.endswith("i"):
        return None
    place = Node("product", (negated(offset), Node("power", (slope, number(-1)))))
    return LinearZero(variables.pop(), place, rising=not slope_key.startswith("-"))


def _degree(node: Node) -> int:
    """0 for a constant, 1 for a linear expression, and more for anything else."""
    degrees = [_degree(operand) for operand in node.operands]
    if node.operator == "sum":
        return max(degrees)
    if node.operator == "product":
        return sum(degrees)
    return 2 if any(degrees) else int(node.operator == "symbol")


def _at(node: Node, value: int) -> Node:
    if node.operator == "symbol":
        return number(value)
    return node._replace(operands=tuple(_at(operand, value) for operand in node.operands))
