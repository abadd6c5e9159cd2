"""The value of an expression, as a key that is equal for equal values.

Rational arithmetic is exact. All else is computed to 100 digits, with each variable set to three
fixed values, and keyed by 40 of them: `\\sqrt{8}` and `2\\sqrt2` then meet without any algebra.
"""

import hashlib
import math
import threading
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import mpmath

from thinkledger.grading.maths.expressions import Node, TooComplexError, UnreadableError

MAX_EXACT_BITS = 60_000
MAX_EXPONENT = 10**18

_KEY_DIGITS = 40
_NOISE_BITS = 270
_ORDINARY_BITS = 80
_LARGEST_EXACT_FACTORIAL = 3000
_RANGES = ((0.3, 0.9), (-2.9, -1.1), (3.1, 8.9))
# Functions that agree at three points are the same function, unless they have corners or branches.
_ANALYTIC = frozenset({"sum", "product", "exp", "sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh"})

_mp = mpmath.MPContext()
_mp.dps = 100
_precision_lock = threading.Lock()
"""A lock is needed because mpmath changes a context's precision while it works."""

Number = Fraction | Any


class Value(NamedTuple):
    key: str
    constant: bool
    certain: bool
    """False where equal keys are only strong evidence of equal values, and need a proof."""


def value_of(tree: Node) -> Value:
    with _precision_lock:
        numbers, certain = _sampled(tree)
        return _keyed(numbers, certain)


def proportion_of(tree: Node, *, keep_sign: bool) -> Value:
    """A value that is the same for every multiple of `tree`, to serve as the key of the equation `tree = 0`.

    With `keep_sign` it is the same only for positive multiples, as the key of `tree < 0`.
    """
    with _precision_lock:
        numbers, _ = _sampled(tree)
        scale = next((_inexact(number) for number in numbers if number), _mp.one)
        scale = abs(scale) if keep_sign else scale
        return _keyed([_inexact(number) / scale for number in numbers], True)


def symbols_in(tree: Node) -> Iterator[str]:
    if tree.operator == "symbol":
        yield tree.text
    for operand in tree.operands:
        yield from symbols_in(operand)


def _sampled(tree: Node) -> tuple[list[Number], bool]:
    evaluations = [_Evaluation(point) for point in range(len(_RANGES) if any(symbols_in(tree)) else 1)]
    try:
        numbers = [evaluation.of(tree) for evaluation in evaluations]
    except (ZeroDivisionError, ValueError, TypeError) as error:
        raise UnreadableError from error
    return numbers, all(evaluation.certain for evaluation in evaluations)


def _keyed(numbers: Sequence[Number], certain: bool) -> Value:
    keys = [_key(number) for number in numbers]
    if len(set(keys)) == 1:
        return Value(keys[0], True, certain)
    return Value(f"f:{_digest(' '.join(keys))}", False, certain)


def _key(number: Number) -> str:
    if not isinstance(number, Fraction):
        number = _recognised(number)
    if isinstance(number, Fraction):
        # Python refuses to print very long integers in decimal.
        short = _bits(number) < 2000
        return str(number) if short else f"n:{_digest(f'{number.numerator:x}/{number.denominator:x}')}"
    real, imaginary = (
        "0" if _is_noise(part, number) else _mp.nstr(part, _KEY_DIGITS) for part in (number.real, number.imag)
    )
    return f"~{real}" if imaginary == "0" else f"~{real}+{imaginary}i"


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _inexact(number: Number) -> Any:
    return _mp.mpf(number.numerator) / number.denominator if isinstance(number, Fraction) else number


def _is_noise(part: Any, whole: Any) -> bool:
    return not part or bool(_mp.mag(part) < _mp.mag(whole) - _NOISE_BITS)


def _recognised(number: Any) -> Number:
    """A computed number as the simple fraction that it is, if it is one: sin(π/6) is 1/2."""
    if not number:
        return Fraction(0)
    if not _is_noise(number.imag, number) or abs(_mp.mag(number)) > 2 * _ORDINARY_BITS:
        return number
    close = Fraction(*map(int, mpmath.libmp.to_rational(number.real._mpf_))).limit_denominator(10**15)
    return close if _is_noise(number.real - _inexact(close), number) else number.real


@lru_cache(maxsize=4096)
def _variable(name: str, point: int) -> Any:
    share = _mp.mpf(int(_digest(f"{name} {point}"), 16)) / 2**96
    # Half the variables take the ranges in another order, so that two of them can differ in sign.
    low, high = _RANGES[(point + ord(name[-1]) * (point > 0)) % 2 + 1 if point else 0]
    return low + share * (high - low)


class _Evaluation:
    """One pass over a tree, with the variables at one of their sample points."""

    def __init__(self, point: int) -> None:
        self._point = point
        self.certain = True

    def of(self, node: Node) -> Number:
        if node.operator == "number":
            return Fraction(node.text)
        if node.operator == "symbol":
            return _variable(node.text, self._point)
        if node.operator == "constant":
            return {"pi": +_mp.pi, "e": +_mp.e, "i": _mp.j, "degree": _mp.pi / 180}[node.text]
        operands = [self.of(operand) for operand in node.operands]
        exact = all(isinstance(operand, Fraction) for operand in operands)
        result = _exactly(node.operator, operands) if exact else None
        if result is None:
            result = _approximately(node.operator, operands)
            if not _mp.isfinite(result):
                raise UnreadableError
            self.certain &= all(map(_is_ordinary, (*operands, result))) and _is_smooth(node, operands)
        return result


def _is_ordinary(number: Number) -> bool:
    """Whether a number is of moderate size. Beside a very large or very small one, a real difference can hide
    past the last digit.
    """
    if isinstance(number, Fraction):
        return _bits(number) <= _ORDINARY_BITS
    return not number or bool(abs(_mp.mag(number)) <= _ORDINARY_BITS)


def _is_smooth(node: Node, operands: Sequence[Number]) -> bool:
    if node.operator == "power":
        whole = isinstance(operands[1], Fraction) and operands[1].denominator == 1
        return whole or not any(symbols_in(node.operands[0]))
    return node.operator in _ANALYTIC or not any(symbols_in(node))


def _exactly(operator: str, operands: Sequence[Fraction]) -> Fraction | None:
    """The exact result of an operation, or None if it is not rational or is too long to hold."""
    first, last = operands[0], operands[-1]
    if sum(map(_bits, operands)) > MAX_EXACT_BITS:
        return None
    if operator == "sum":
        return sum(operands, Fraction(0))
    if operator == "product":
        return math.prod(operands, start=Fraction(1))
    if operator == "power" and last.denominator == 1:
        fits = (_bits(first) - 1) * abs(last) <= MAX_EXACT_BITS // 2
        return first**last.numerator if fits else None
    if operator in ("abs", "floor", "ceil"):
        return abs(first) if operator == "abs" else Fraction(getattr(math, operator)(first))
    if not all(whole.denominator == 1 and 0 <= whole <= _LARGEST_EXACT_FACTORIAL for whole in operands):
        return None
    if operator == "binomial":
        return Fraction(math.comb(first.numerator, last.numerator))
    if operator in ("factorial", "double-factorial"):
        return Fraction(math.prod(range(first.numerator, 0, -1 if operator == "factorial" else -2)))
    return None


def _approximately(operator: str, operands: Sequence[Number]) -> Any:
    numbers = [_inexact(operand) for operand in operands]
    if operator == "sum":
        total = _mp.fsum(numbers)
        return _mp.zero if _is_noise(total, max(numbers, key=abs)) else total
    if operator == "product":
        return _mp.fprod(numbers)
    if operator == "power":
        return _power(numbers[0], operands[1])
    if operator not in ("ln", "abs") and max(map(abs, numbers)) > MAX_EXPONENT:
        raise TooComplexError
    if operator in ("floor", "ceil"):
        numbers = [_inexact(_recognised(numbers[0]))]
    result = getattr(_mp, {"abs": "fabs", "double-factorial": "fac2"}.get(operator, operator))(*numbers)
    if operator in ("sin", "cos", "tan", "cot", "sec", "csc") and abs(numbers[0]) > 0.1:
        if _is_noise(result, _mp.one):
            return _mp.zero
        if _is_noise(_mp.one, result):
            raise ZeroDivisionError
    return result


def _power(base: Any, exponent: Number) -> Any:
    if base and abs(_inexact(exponent)) * (abs(_mp.mag(base)) + 1) > MAX_EXPONENT:
        raise TooComplexError
    # School mathematics takes the real cube root of a negative number.
    if isinstance(exponent, Fraction) and exponent.denominator % 2 and not base.imag and base.real < 0:
        return (-1) ** (exponent.numerator % 2) * _mp.power(-base.real, _inexact(exponent))
    return _mp.power(base, _inexact(exponent))
