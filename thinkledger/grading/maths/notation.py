"""One spelling for the many ways in which LaTeX, Markdown, Unicode and plain text write an answer."""

import re
import unicodedata
from collections.abc import Callable

from thinkledger.grading.boxes import closing_brace

TEXT = r"\\text\{([^{}]*)\}"
"""The pattern of `\\text{…}`, which `tidy` turns every text command into."""

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "0123456789+-n")
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_DECIMAL_COMMA = str.maketrans(",", ".", ". ")
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "θ": "theta", "λ": "lambda", "μ": "mu", "π": "pi"}
_GREEK |= {"ρ": "rho", "σ": "sigma", "φ": "phi", "ω": "omega", "δ": "delta", "ε": "epsilon", "τ": "tau"}
_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("×·⋅∗", "*")
    | {letter: f"\\{name} " for letter, name in _GREEK.items()}
    | {"÷": "/", "√": r"\sqrt ", "∛": r"\sqrt[3]", "∞": r"\infty ", "±": r"\pm ", "∓": r"\mp ", "º": "°"}
    | {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "≈": r"\approx ", "∈": r"\in ", "∪": r"\cup ", "∅": r"\{\}"}
    | {"⌊": r"\lfloor ", "⌋": r"\rfloor ", "⌈": r"\lceil ", "⌉": r"\rceil ", "⟨": "(", "⟩": ")", "。": "."}
    | {"ℝ": r"\mathbb{R}", "\u2009": r"\,", "\u202f": r"\,", "\u200b": ""}
)
_COMMANDS = (
    dict.fromkeys(("dfrac", "tfrac", "cfrac"), r"\frac")
    | dict.fromkeys(("dbinom", "tbinom"), r"\binom")
    | dict.fromkeys(("left", "right", "displaystyle", "textstyle", "rm", "bf", "it", "limits", "!"), "")
    | {f"{size}{side}": "" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")}
    | dict.fromkeys(("quad", "qquad", ",", ";", ":", " "), " ")
    | dict.fromkeys(("(", ")", "[", "]"), "")
    | dict.fromkeys(("textrm", "textnormal", "textit", "textsf", "texttt", "mbox", "hbox"), r"\text")
    | dict.fromkeys(("cdot", "times", "ast"), "*")
    | dict.fromkeys(("lvert", "rvert", "vert"), "|")
    | dict.fromkeys(("emptyset", "varnothing"), r"\{\}")
    | dict.fromkeys(("ldots", "cdots", "dots"), "...")
    | {"leq": r"\le", "leqslant": r"\le", "geq": r"\ge", "geqslant": r"\ge", "neq": r"\ne"}
    | {"lt": "<", "gt": ">", "div": "/", "%": "%", "$": "¤", "degree": "°", "langle": "(", "rangle": ")"}
    | {"lbrace": r"\{", "rbrace": r"\}", "lbrack": "[", "rbrack": "]", "varphi": r"\phi", "bar": r"\overline"}
    | {"mathrm": r"\text", "textbf": r"\text", "pounds": "£", "euro": "€", "textdollar": "¤"}
)
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)", re.DOTALL)
_WRAPPER = re.compile(r"\\(?:boxed|fbox|mathbf|boldsymbol|bm|mathit|underline|operatorname|ensuremath)\s*\{")
# Marks between thousands, empty delimiters and colours.
_INVISIBLE = re.compile(
    r"(?<=\d)(?<!\b0)(?:\{,\}|,\\!|\\,|\\ )\s*(?=\d{3}(?!\d))|\\(?:left|right)\.|\\(?:text)?color\{\w+\}"
)
_Replacement = str | Callable[[re.Match[str]], str]
_RULES: tuple[tuple[re.Pattern[str], _Replacement], ...] = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=[\w)])\*\*(?=[\w(]|-\d)(?!.*\*\*(?![\w(-]))", "^"),
        (r"\*\*|`", ""),
        (r"\s+|~", " "),
        (r"\\text \{", r"\\text{"),
        (r"\^ ?(?:\\circ|\{ ?(?:\\circ|o) ?\})|\^ ?°|\^\{°\}", "°"),
        (r"\\text\{ ?(and|or|,) ?\}", r" \1 "),
        (r"\\text\{([ei])\}", r" \1"),
        (r"\\text\{ ?([%¤£€]|\d[\d.,]*)( ?[^{}]*)\}", lambda found: f"{found[1]} \\text{{{found[2]}}}"),
        (r"\\text\{ ?\}|^ ?\\text\{[^{}]*(?: is|:) ?\}(?=.)", " "),
        (r"<=", r"\\le "),
        (r">=", r"\\ge "),
        (r"\+/-", r"\\pm "),
        (r"(?<=\d) x (?=\d)", "*"),
        (r"\{\.\}|(?<=\d)\{,\}(?=\d)", "."),
        # A comma that follows thousands separated by points or spaces can only be a decimal comma.
        (r"^\D{0,2}\d{1,3}(?:[. ]\d{3})+,\d+(?![\d.,])", lambda found: found[0].translate(_DECIMAL_COMMA)),
        (r" +", " "),
    )
)


def tidy(text: str) -> str:
    """The answer without markup that says nothing of its value. A dollar sign becomes `¤`."""
    if not text.isascii():
        text = _from_unicode(text)
    text = _INVISIBLE.sub("", text.strip())
    text = _COMMAND.sub(lambda command: _COMMANDS.get(command[1], command[0]), _unwrapped(text))
    text = text.replace("$", "¤" if text.count("$") == 1 and re.search(r"\$\s?[-\d.]", text) else "")
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    text = text.strip(" ,;:\"'“”" if text.count("'") != 1 else " ,;:")
    if len(text) > 2 and text[0] == text[-1] and text[0] in "*_":
        text = text.strip("*_")
    return text if text.endswith("...") else text.rstrip(". ")


def plain_words(tidied: str) -> str:
    """A key for an answer in words, which ignores case, a leading article, spaces and punctuation."""
    text = re.sub(TEXT, r" \1 ", tidied).casefold().strip()
    text = re.sub(r"^(?:the|an?) +(?=\w{2})", "", text)
    # Between digits a space, point or comma matters: `1 2` is not `12`.
    text = re.sub(
        r"(?<=\d)[ .,]+(?=\d)", lambda gap: "␣" + gap[0].strip().translate({46: "p", 44: "c"}), text
    )
    return re.sub(r"[\s.,'’\"]|(?<=[a-z]{2})-(?=[a-z]{2})|(?<=[a-z]{2})!$", "", text)


def _from_unicode(text: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ]+", lambda run: f"^{{{run[0].translate(_SUPERSCRIPTS)}}}", text)
    text = re.sub("[₀-₉]+", lambda run: f"_{{{run[0].translate(_SUBSCRIPTS)}}}", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text)
    return unicodedata.normalize("NFKC", text.translate(_SIGNS)).replace("⁄", "/")


def _unwrapped(text: str) -> str:
    while wrapper := _WRAPPER.search(text):
        end = closing_brace(text, wrapper.end() - 1, len(text))
        if end is None:
            break
        text = f"{text[: wrapper.start()]} {text[wrapper.end() : end]} {text[end + 1 :]}"
    return text
