"""A parser from one tidied scalar expression, in LaTeX or plain text, to a tree."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

MAX_DEPTH = 40

_TRIGONOMETRIC = ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh")
_FUNCTIONS = {name: name for name in (*_TRIGONOMETRIC, "exp", "ln", "log", "abs", "floor", "ceil")}
_FUNCTIONS |= {f"{prefix}{name}": f"a{name}" for name in _TRIGONOMETRIC for prefix in ("arc", "a")}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi omega"
_LETTERS = frozenset(f"{_GREEK} {_GREEK.title()} ell hbar".split())
NAMES = frozenset({*_FUNCTIONS, "sqrt", "cbrt", "pi", "theta", "alpha", "beta"})
"""Words that mean the same with and without a backslash."""

_TOKEN = re.compile(
    r"\d*\.\d*(?:\\overline ?(?:\{\d+\}|\d)|\d\.\.\.)|\d+ \d+/\d+(?![\d.^])"
    r"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?|\\?[a-zA-Z]+|\S"
)
_PROSE = re.compile(
    r"(?<![\\\w])(?:is|it|of|to|in|on|so|we|he|be|no|or|the|she|has|was|are|and|for|not|[A-Z][a-z]{2})(?: |$)"
)
_BRACKETS = {"(": ")", "[": "]", "{": "}", "|": "|", r"\lfloor": r"\rfloor", r"\lceil": r"\rceil"}
_BRACKET_FUNCTIONS = {"|": "abs", r"\lfloor": "floor", r"\lceil": "ceil"}
_ENDS = frozenset(["", "+", "-", "*", "/", ")", "]", "}", r"\rfloor", r"\rceil", r"\choose", r"\over"])


class UnreadableError(Exception):
    """The text is no mathematics that this parser knows, or has no value."""


class TooComplexError(Exception):
    """The answer is past the grader's stated limits."""


class Node(NamedTuple):
    """A node of an expression's tree. `number`, `symbol` and `constant` have a `text`; the rest have
    `operands`.
    """

    operator: str
    operands: tuple["Node", ...] = ()
    text: str = ""


def number(value: int | Fraction) -> Node:
    return Node("number", text=str(value))


def negated(node: Node) -> Node:
    return Node("product", (number(-1), node))


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.group()
    parser.expect("")
    return tree


def _tokens(text: str) -> Iterator[str]:
    if _PROSE.search(text):
        raise UnreadableError
    for token in _TOKEN.findall(text):
        if token in NAMES:
            yield f"\\{token}"
        elif token.isalpha() and len(token) > 1:
            if len(token) > 3 and re.search("[aeiou]", token[1:]) and token not in "abcdefgh":
                raise UnreadableError
            yield from token
        else:
            yield token


def _is_number(token: str) -> bool:
    return (token.isascii() and token.lstrip(".")[:1].isdigit()) or token.startswith(".\\overline")


def _literal(token: str) -> Fraction:
    if " " in token and "/" in token:
        whole, numerator, denominator = map(int, re.split("[ /]", token))
        if numerator >= denominator:
            raise UnreadableError
        return whole + Fraction(numerator, denominator)
    repeating = re.fullmatch(r"(\d*)\.(\d*)\\overline ?\{?(\d+)\}?", token) or re.fullmatch(
        r"(\d*)\.(\d{0,20}?)(?=\d{3})(\d{1,20}?)\3+\.\.\.", token
    )
    if repeating:
        units, fixed, period = repeating.groups()
        return Fraction(f"0{units}.{fixed}") + Fraction(
            int(period), int("9" * len(period) + "0" * len(fixed))
        )
    if token.endswith("..."):
        raise UnreadableError
    return Fraction(token)


def _quotient(numerator: Node, denominator: Node) -> Node:
    return Node("product", (numerator, Node("power", (denominator, number(-1)))))


class _Parser:
    def __init__(self, text: str) -> None:
        self._stack = list(_tokens(text))[::-1]
        self._depth = 0
        self._in_bars = False

    def expect(self, token: str) -> None:
        if self._take() != token:
            raise UnreadableError

    def group(self) -> Node:
        node = self._sum()
        if self._accept(r"\choose"):
            return Node("binomial", (node, self._sum()))
        return _quotient(node, self._sum()) if self._accept(r"\over") else node

    def _sum(self) -> Node:
        terms = [self._product()]
        while self._peek() in ("+", "-"):
            terms.append(self._product())
        return terms[0] if len(terms) == 1 else Node("sum", tuple(terms))

    def _peek(self) -> str:
        return self._stack[-1] if self._stack else ""

    def _take(self) -> str:
        return self._stack.pop() if self._stack else ""

    def _accept(self, token: str) -> bool:
        return self._peek() == token and bool(self._take())

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooComplexError
        yield
        self._depth -= 1

    def _product(self) -> Node:
        factors = [self._signed()]
        while True:
            if self._accept("*"):
                factors.append(self._signed())
            elif self._accept("/"):
                factors.append(Node("power", (self._signed(), number(-1))))
            elif self._factor_follows():
                # Nobody writes 2x as x2: that is a name, or words before a number. But n2^n is usual.
                is_base = self._stack[-2:-1] == ["^"]
                if _is_number(self._peek()) and factors[-1].operator == "symbol" and not is_base:
                    raise UnreadableError
                factors.append(self._power())
            else:
                return factors[0] if len(factors) == 1 else Node("product", tuple(factors))

    def _factor_follows(self) -> bool:
        return self._peek() not in _ENDS and not (self._in_bars and self._peek() == "|")

    def _signed(self) -> Node:
        negative = False
        while self._peek() in ("+", "-"):
            negative ^= self._take() == "-"
        return negated(self._power()) if negative else self._power()

    def _power(self) -> Node:
        with self._nested():
            node = self._atom()
            if self._accept("!"):
                node = Node("double-factorial" if self._accept("!") else "factorial", (node,))
            if self._accept("°"):
                node = Node("product", (node, Node("constant", text="degree")))
            return Node("power", (node, self._signed())) if self._accept("^") else node

    def _atom(self) -> Node:
        token = self._take()
        if _is_number(token):
            return self._number(token)
        if token in _BRACKETS:
            return self._bracketed(token)
        name = token.removeprefix("\\")
        if token in (r"\frac", r"\binom"):
            upper, lower = self._argument(), self._argument()
            return _quotient(upper, lower) if name == "frac" else Node("binomial", (upper, lower))
        if token in (r"\sqrt", r"\cbrt"):
            index = self._atom() if self._peek() == "[" else number(2 if name == "sqrt" else 3)
            radicand = number(_literal(self._take())) if _is_number(self._peek()) else self._argument()
            return Node("power", (radicand, _quotient(number(1), index)))
        if name in _FUNCTIONS:
            return self._function(_FUNCTIONS[name])
        if name in ("pi", "e", "i") and self._peek() != "_":
            return Node("constant", text=name)
        if name in _LETTERS or (len(token) == 1 and token.isalpha() and token.isascii()):
            return Node("symbol", text=name + self._subscript())
        raise UnreadableError

    def _number(self, token: str) -> Node:
        if _is_number(self._peek()):
            raise UnreadableError
        if token.isdigit() and self._peek() == r"\frac":
            following = " ".join(reversed(self._stack[-8:]))
            mixed = re.match(r"\\frac (?:\{ (\d+) \} |(\d) ?)(?:\{ (\d+) \}|(\d))(?! ?\^)", following)
            if mixed and int(mixed[1] or mixed[2]) < int(mixed[3] or mixed[4]):
                return Node("sum", (number(int(token)), self._atom()))
        return number(_literal(token))

    def _bracketed(self, opening: str) -> Node:
        outer, self._in_bars = self._in_bars, opening == "|"
        node = self.group()
        self.expect(_BRACKETS[opening])
        self._in_bars = outer
        return Node(_BRACKET_FUNCTIONS[opening], (node,)) if opening in _BRACKET_FUNCTIONS else node

    def _argument(self) -> Node:
        """Parse a command's argument as TeX does: a group or else one character, so that
        `\\frac43` is 4/3.
        """
        if self._peek().isdigit() and _is_number(self._peek()):
            digits = self._take()
            if digits[1:]:
                self._stack.append(digits[1:])
            return number(int(digits[0]))
        with self._nested():
            return self._atom()

    def _subscript(self) -> str:
        if not self._accept("_"):
            return ""
        if not self._accept("{"):
            return f"_{self._take()}"
        parts = []
        while self._peek() not in ("}", ""):
            parts.append(self._take())
        self.expect("}")
        return f"_{''.join(parts)}"

    def _function(self, name: str) -> Node:
        base = number(10)
        if name == "log" and self._accept("_"):
            base = number(_literal(self._take())) if _is_number(self._peek()) else self._argument()
        exponent = self._argument() if self._accept("^") else None
        if exponent == negated(number(1)) and name in _TRIGONOMETRIC:
            name, exponent = f"a{name}", None
        operand = self._operand()
        node = Node(name, (operand,))
        if name == "log":
            node = _quotient(Node("ln", (operand,)), Node("ln", (base,)))
        return Node("power", (node, exponent)) if exponent else node

    def _operand(self) -> Node:
        """Parse a function's operand, up to the next function: in `\\sin 2x \\cos x` the sine
        applies to 2x.
        """
        if self._peek() in ("(", "{", "["):
            return self._atom()
        factors = [self._signed()]
        while self._factor_follows() and self._peek().removeprefix("\\") not in _FUNCTIONS:
            factors.append(self._power())
        return Node("product", tuple(factors))
