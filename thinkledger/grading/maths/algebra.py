"""The subprocess behind `Prover`. It reads a JSON question per line, and writes `true`, `false` or `null`."""

import faulthandler
import json
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import sympy

_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "i": sympy.I, "degree": sympy.pi / 180}
_OPERATORS = {"sum": sympy.Add, "product": sympy.Mul, "power": sympy.Pow, "abs": sympy.Abs}
_OPERATORS |= {"ceil": sympy.ceiling, "double-factorial": sympy.factorial2}
_DIGITS = 50


def same_values(answers: Sequence[Any], golds: Sequence[Any]) -> bool | None:
    """Whether two lists of our own trees are equal, item by item. None if sympy cannot decide."""
    for answer, gold in zip(answers, golds, strict=True):
        difference = _expression(*answer) - _expression(*gold)
        if _is_ever_nonzero(difference):
            return False
        if difference != 0 and sympy.simplify(difference) != 0 and not (zero := difference.equals(0)):
            return None if zero is None else False
    return True


def _is_ever_nonzero(difference: Any) -> bool:
    """Whether the difference is nonzero far from the origin, beyond any corner such as that of |x − 500|."""
    symbols = sorted(difference.free_symbols, key=str)
    for far in (sympy.Rational(10**7 + 1, 7), sympy.Rational(-(10**7) - 1, 7)) if symbols else ():
        with suppress(sympy.PrecisionExhausted):
            value = difference.evalf(strict=True, subs={one: far + step for step, one in enumerate(symbols)})
            if value.is_finite and value.is_zero is False:
                return True
    return False


def same_latex(answer: str, gold: str) -> bool:
    """math-verify's opinion, for notation that our parser lacks: sums, integrals, limits and the like."""
    from latex2sympy2_extended import latex2sympy
    from math_verify import verify

    # math-verify's own `parse` is avoided: it hands plain text to sympy's `parse_expr`, which evaluates it.
    try:
        parsed = [latex2sympy(text) for text in (gold, answer)]
    except Exception:
        return False
    worked_out = [one.doit() if isinstance(one, sympy.Expr) else one for one in parsed]
    # By default it rounds to six places, and takes all tiny values for equal.
    if all(isinstance(one, sympy.Expr) and one.is_number for one in worked_out):
        return bool((worked_out[0] - worked_out[1]).equals(0))
    return bool(verify(*worked_out, float_rounding=_DIGITS, numeric_precision=_DIGITS, timeout_seconds=None))


QUESTIONS: dict[str, Callable[..., bool | None]] = {"same-values": same_values, "same-latex": same_latex}


def _expression(operator: str, operands: Sequence[Any], text: str) -> Any:
    if operator == "number":
        return sympy.Rational(*map(int, text.split("/")))
    if operator == "symbol":
        return sympy.Symbol(text, real=True)
    if operator == "constant":
        return _CONSTANTS[text]
    function = _OPERATORS.get(operator) or getattr(sympy, operator)
    return function(*(_expression(*operand) for operand in operands))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies, sys.stdout = sys.stdout, sys.stderr
    print("null", file=replies, flush=True)
    for line in sys.stdin:
        question, deadline_seconds, subjects = json.loads(line)
        if question == "same-latex":
            same_latex("1", "1")  # Loading the parser takes seconds, which are not the answer's fault.
        # This watchdog is a C thread. It ends the process on every system, even inside one long
        # multiplication, and even if the parent has been killed.
        faulthandler.dump_traceback_later(deadline_seconds, exit=True)
        try:
            reply = QUESTIONS[question](*subjects)
        except Exception:
            reply = None
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
