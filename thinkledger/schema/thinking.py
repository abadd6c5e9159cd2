"""Where a response's thinking ends and its answer begins."""

import re
from collections.abc import Sequence

Markers = tuple[str, str]
"""What opens the thinking, and what closes it."""

KNOWN_MARKERS: tuple[Markers, ...] = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|im_start|>think", "<|im_start|>answer"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis", "<|channel|>final"),
    ("<|channel>thought", "<channel|>"),
    ("<mm:think>", "</mm:think>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|think|>", "<|begin|>assistant<|content|>"),
    ("assistantanalysis", "assistantfinal"),
)
"""Markers to try where the template is unknown. Stored runs were matched in this order, so add at the end."""

TIME_IS_UP = "**Time's Up!**"
ASKS_FOR_ANSWER = "Therefore, the final answer is:"

# Without its special tokens, gpt-oss begins with the name of its channel, glued to the first word.
_PLAIN_ANALYSIS = re.compile(r"""\s*analysis[\w"“(\\$]""")


def answer_part(text: str, thinking_open: bool, markers: Sequence[Markers] = KNOWN_MARKERS) -> str:
    """What follows the last end of thinking, up to any thinking that begins again and never ends."""
    closings = [closing for _, closing in markers if closing and closing in text]
    if closings:
        if not thinking_open and (conclusion := _conclusion(text, closings, markers)):
            return conclusion
        text = text[max(text.rfind(closing) + len(closing) for closing in closings) :]
    elif thinking_open or _PLAIN_ANALYSIS.match(text):
        return ""
    starts = [text.find(opening) for opening, _ in markers if opening and opening in text]
    return text[: min(starts)] if starts else text


def _conclusion(text: str, closings: Sequence[str], markers: Sequence[Markers]) -> str | None:
    """The spliced cue and the answer after it, or None if there is no such cue.

    All that follows the cue is answer, even if the model closes its thinking in the middle of it.
    """
    before, cue, answer = text.partition(ASKS_FOR_ANSWER)
    if not cue or not (before.strip() == TIME_IS_UP or before.rstrip().endswith(tuple(closings))):
        return None
    for closing in sorted(closings, key=len, reverse=True):
        answer = answer.replace(closing, "\n\n")
    return None if any(opening and opening in answer for opening, _ in markers) else cue + answer


def closes_unopened_thinking(text: str) -> bool:
    """Whether the text closes a thinking that it never opened, a sign that the chat template opens it."""
    return not _PLAIN_ANALYSIS.match(text) and any(
        closing in text and opening not in text[: text.find(closing)] for opening, closing in KNOWN_MARKERS
    )


def shows_thinking(response: str) -> bool:
    """Whether a chat service's reply shows that the model thinks first, which the service does not say.

    It does if it closes a thinking that it never opened, or if its thinking came separately from its answer.
    Some servers separate the two only once the thinking has ended, and return unfinished thinking as the
    answer.
    """
    return response.startswith("<think>") or closes_unopened_thinking(response)
