"""Separating a quantity from its unit, and reading numbers that are written in words."""

import re

from thinkledger.grading.maths.expressions import NAMES
from thinkledger.grading.maths.notation import TEXT

PERCENT = "%"

_SPELLINGS = """
    % percent pct, ° degree deg, rad radian, ¤ dollar usd buck, cent ¢, € euro eur, £ gbp,
    mm millimeter millimetre, cm centimeter centimetre, m meter metre, km kilometer kilometre,
    in inch inche, ft foot feet, yd yard, mi mile, mg milligram, g gram, kg kilogram, lb, oz ounce,
    ml milliliter millilitre, l liter litre, gal gallon, mph, kph,
    s sec second, min minute, h hr hour, day, week, month, yr year, am, pm
"""
"""Units are separated by commas. The first spelling of each is its canonical one."""
_UNITS = {word: unit.split()[0] for unit in _SPELLINGS.split(",") for word in unit.split()}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMBERS = {word: value for value, word in enumerate(f"{_SMALL} sixteen seventeen eighteen nineteen".split())}
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
# Words that are not units: after a number, they change its value or take it back. `quarters` is not among
# them, since it may mean coins.
_NO_UNITS = frozenset(
    {"or", "and", "plus", "minus", "squared", "cubed", "factorial", "mod", "root", "halves"}
)
_NO_UNITS |= {f"{part}s" for part in _PARTS if part != "quarter"} | {"half", "halves"}
_DENIALS = frozenset({"not", "wrong", "incorrect"})

_CURRENCY = re.compile(r"([-+]?) ?(?:US)?([¤€£¥₹]) ?(.+)")
_BASE = re.compile(r"(-?) ?\(?(-?\d+(?:\.\d+)?)\)?(?:_\{? ?(?:\\text\{)?(\w+)\}? ?\}?| \(?base[ -](\d+)\)?)")
_ORDINAL = re.compile(r"(?<=\d)(?:\^\{?)?(?:\\text\{)?(?:st|nd|rd|th)\b\}*")
_POWER = r"(?:\^\{?-?\d\}?)?"
_TAIL = re.compile(
    rf"(?:[ /]?(?:\\text\{{(?:[^{{}}\d]|\^\d)*\}}|[%¢€¤]|°(?: ?[CF]\b)?){_POWER}"
    rf"|(?:[ /]|(?<=\d))\(?[^\W\d_][^\W\d_]*+(?:[.'’-][^\W\d_]*+)*+{_POWER}\)?)$"
)
_MOST_UNIT_WORDS = 8


def split_unit(text: str, *, letters: bool = False) -> tuple[str, str | None]:
    """The quantity, and its unit if that is one we know. With `letters`, the `m` of `5 m` counts
    as a unit.
    """
    if based := _BASE.fullmatch(text):
        base = based[3] or based[4]
        return based[1] + based[2], f"base {_NUMBERS.get(base, base)}"
    unit = None
    if priced := _CURRENCY.fullmatch(text):
        text, unit = priced[1] + priced[3], priced[2]
    quantity, tail = _split_tail(_ORDINAL.sub("", text), letters)
    if tail.startswith("°") and re.search(r"(?:sin|cos|tan|cot|sec|csc)\S* ?[^()]*$", quantity):
        return text, unit
    words = re.findall(r"[^\W\d_]+|[%°¢€¤]", re.sub(TEXT, r" \1 ", tail).casefold().replace(".", ""))
    if _NO_UNITS.intersection(words[:1]) or _DENIALS.intersection(words):
        return text, unit
    while words and words[0] in _SCALES:
        quantity = f"({quantity})*{_SCALES[words.pop(0)]}"
    known = (_UNITS.get(word) or _UNITS.get(word.removesuffix("s")) for word in words[:1])
    # "5 in total" has no inches, and "miles per hour" may be written "mph".
    compound = len(words) > 1 and (words[0] in ("in", "second") or words[1] == "per" or "/" in tail)
    return quantity, unit or (None if compound else next(known, None))


def number_in_words(text: str) -> str | None:
    """`twenty-one` as `21`, `two thirds` as `2/3`; None if the text is anything else."""
    words = [word for word in re.split(r"[ ,-]+", text.casefold().strip()) if word != "and"]
    sign = "-" if words[:1] in (["minus"], ["negative"]) else ""
    words = words[len(sign) :]
    if len(words) == 2 and words[0] in _NUMBERS and (parts := _PARTS.get(words[1].removesuffix("s"))):
        return f"{sign}{_NUMBERS[words[0]]}/{parts}"
    total = group = 0
    for index, word in enumerate(words):
        room = 100 if group % 100 == 0 else 10 if group % 10 == 0 and group % 100 > 10 else 0
        if _NUMBERS.get(word, room) < room:
            group += _NUMBERS[word]
        elif word in _SCALES and index:
            scaled = group * _SCALES[word]
            total, group = (total, scaled) if _SCALES[word] <= 100 else (total + scaled, 0)
        else:
            return None
    return f"{sign}{total + group}" if words else None


def _split_tail(text: str, letters: bool) -> tuple[str, str]:
    """Split the text into a quantity and a tail: the longest ending of words whose first cannot be
    mathematics.
    """
    end = best = len(text)
    for _ in range(_MOST_UNIT_WORDS):
        piece = _TAIL.search(text, max(0, end - 60), end)
        if piece is None or not text[: piece.start()].strip():
            break
        end = piece.start()
        if _begins_unit(piece[0], letters) and not re.search(
            r"[-+*/^_=(]$|\\(?!pi)[a-z]+$", text[:end].rstrip()
        ):
            best = end
    return text[:best].strip(), text[best:]


def _begins_unit(piece: str, letters: bool) -> bool:
    word = re.sub(rf"{_POWER}\)?$|\.", "", piece).strip(" (").casefold()
    if word.startswith("/"):
        return False
    if not word[:1].isalpha():
        return True
    if len(word) == 1:
        return (letters and word in _UNITS) or not word.isascii()
    if word in NAMES or word in "abcdefgh":
        return False
    is_word = len(word) > 2 and bool(re.search("[aeiou]|[^a-z]", word)) and piece[0] == " "
    return is_word or word.removesuffix("s") in _UNITS or word in ("sq", "of", "a")
