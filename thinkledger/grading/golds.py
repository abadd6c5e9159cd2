"""What a gold answer is, and the kind of answer that it calls for."""

import re
from functools import lru_cache

from thinkledger.grading.boxes import boxes_from_last
from thinkledger.grading.chosen_option import USUAL_LETTERS
from thinkledger.grading.maths.canonical import MAX_ANSWER_CHARS, read_answer
from thinkledger.grading.maths.notation import TEXT, tidy
from thinkledger.grading.statements import one_answer
from thinkledger.schema.vocabulary import AnswerType


def bare_gold(gold: str) -> str:
    """The answer alone, where a data set gives a worked solution as GSM8K and MATH do."""
    if "####" in gold:
        return gold.rpartition("####")[2].strip()
    boxes = list(boxes_from_last(gold))[::-1]
    return one_answer(gold, boxes) if boxes else gold.strip()


@lru_cache(maxsize=8192)
def names_several_options(gold: str) -> bool:
    """Whether a gold may be several options, as `AC` or `A, C`. `BAC` is more likely a sequence or a name."""
    letters = re.sub(r"\\text|\band\b|[\s,;&{}()\[\]'\"$]", "", gold)
    options = sorted(set(letters) & set(USUAL_LETTERS))
    return len(options) > 1 and (list(letters) == options or len(letters) == 2)


@lru_cache(maxsize=8192)
def answer_type_of(gold: str) -> AnswerType:
    if len(gold) > MAX_ANSWER_CHARS:
        return "text"
    plain = re.sub(TEXT, r"\1", tidy(gold)).strip()
    # Later small letters, such as e and i, are more often mathematics.
    if re.fullmatch(rf"[{USUAL_LETTERS}a-d]|\([{USUAL_LETTERS}a-d]\)", plain):
        return "choice"
    if plain.lower() in ("yes", "no", "true", "false"):
        return "yes-no"
    is_words = '"' in read_answer(gold).form.key and not re.search(r"[\\=^]", plain)
    return "text" if is_words or (len(plain) == 2 and plain.isalpha() and plain.istitle()) else "math"
