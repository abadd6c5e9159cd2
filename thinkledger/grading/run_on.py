"""Where a model that has answered goes on to invent another question, or another turn of the chat."""

import itertools
import re
from collections.abc import Callable

from thinkledger.grading.statements import Found

_LABEL = (
    r"(?:(?:new|next|another|follow-up|practice|similar|bonus|example) )?"
    r"(?:question|problem|exercise|task|example(?= \d)|instruction|q|human|user"
    r"|pregunta|problema|pergunta|domanda|frage|aufgabe|exercice|вопрос|задача|问题|問題|题目|質問|문제)"
)
_HEADING = re.compile(
    rf"\n[ #*>\[]{{0,8}}+(?:{_LABEL}(?: ?#?\d{{1,3}}\.?)?\*{{0,2}} ?(?:[:：\]\n]|(?<=\d\.) )"
    r"|(?:(?:here is|here's|now,? (?:try|solve)|let's (?:try|solve|do)) )"
    r"(?:another|a new|a similar|the next) (?:question|problem|exercise))"
)
_HEADING_IN_LINE = re.compile(r"\. (?=(?:Question|Problem|Q): )")
_TURN_END = re.compile(
    r"<(?:[|｜](?:endoftext|end_of_text|im_end|eot_id|[Uu]ser|end▁of▁sentence)[|｜]|end_of_turn|turn\||/s)>"
    r"|<\|?(?:im_start|start_header_id|start_of_turn|start|turn)\|?>user\b|\[INST\]"
)
_TASK_PARAGRAPH = re.compile(
    r"\n\n(?=(?:\d\d?\. )?(?:[A-Z][^\n\d?]{0,200}\d[^\n?]{0,400}\. |(?=[^\n\d?]{0,200}\d))"
    r"(?:How|What|Which)\b(?! if| about)[^\n?.]{0,200}\?(?:\n|$))"
)
_THINKING_ALOUD = re.compile(r"\b(?:I|we|wait|but|hmm|so|now|let|check|answer)\b", re.IGNORECASE)
_MOST_BREAKS = 8
_NEARBY_CHARS = 300


def before_any_new_question(text: str, find: Callable[[str], Found | None]) -> str:
    """The text up to the first new question after an answer. A question before that restates the task."""
    # This is twice as fast as ignoring case. Only İ changes its length when it is lowered.
    headings = _HEADING.finditer(text.replace("İ", "I").lower())
    breaks = [found.start() for found in itertools.islice(headings, _MOST_BREAKS)]
    if ("<" in text or "[INST]" in text) and (turn_end := _TURN_END.search(text)):
        breaks.append(turn_end.start())
    if "?" in text:
        breaks += [found.end() for found in itertools.islice(_HEADING_IN_LINE.finditer(text), _MOST_BREAKS)]
        for found in itertools.islice(_TASK_PARAGRAPH.finditer(text), _MOST_BREAKS):
            paragraph = text[found.end() : text.index("?", found.end())]
            stated = find(text[max(0, found.start() - _NEARBY_CHARS) : found.start()])
            if stated and stated.rule != "number" and not _THINKING_ALOUD.search(paragraph):
                breaks.append(found.start())
    for start in sorted(breaks):
        answer = find(text[:start])
        # "She has 5 pens. Question: how many are left?" lists the givens. A new task brings its own numbers.
        opening = text[start : start + _NEARBY_CHARS].partition("?")[0].partition(":")[2]
        if answer and (answer.rule != "number" or text[start] in "<[" or re.search(r"\d", opening)):
            return text[:start]
    return text
