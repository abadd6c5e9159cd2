"""Where a response's thinking ends and its answer begins."""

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
)


def answer_part(text: str, thinking_open: bool, markers: Sequence[Markers] = KNOWN_MARKERS) -> str:
    """What follows the last end of thinking, up to any thinking that begins again and never ends."""
    ends = [text.rfind(closing) + len(closing) for _, closing in markers if closing and closing in text]
    if thinking_open and not ends:
        return ""
    rest = text[max(ends, default=0) :]
    starts = [rest.find(opening) for opening, _ in markers if opening and opening in rest]
    return rest[: min(starts, default=len(rest))]


def closes_unopened_thinking(text: str) -> bool:
    """The sign that a chat template opened the thinking, and so did for the model's other responses."""
    return any(
        closing in text and opening not in text[: text.find(closing)] for opening, closing in KNOWN_MARKERS
    )
