"""What a chat template puts around a model's thinking and its answer, read from a rendered sample."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from thinkledger.engines.interface import Message

_QUESTION, _THOUGHT, _ANSWER = "Vq2", "Kw9", "Qz7"
SAMPLE_QUESTION: tuple[Message, ...] = ({"role": "user", "content": _QUESTION},)
SAMPLE_EXCHANGE: tuple[Message, ...] = (
    *SAMPLE_QUESTION,
    {"role": "assistant", "content": _ANSWER}
    | dict.fromkeys(("reasoning_content", "thinking", "reasoning"), _THOUGHT),
)
TAG = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")


class Turn(NamedTuple):
    """The template's own text around a thought and an answer."""

    before: str
    between: str
    """Empty where the template renders no thinking."""
    after: str


UNRENDERED_TURNS = {
    "<|channel|>final": Turn(
        "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"
    ),
    "<|begin|>assistant<|content|>": Turn("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|flush|>"),
    "<channel|>": Turn("<|channel>thought\n", "\n<channel|>", "<turn|>"),
}
"""The turns of model families whose template or server may leave the thinking out of the sample, and which
put more than their markers around it. Each key is the marker that closes the thinking.
"""


def after_question(rendered: str) -> str:
    return rendered.partition(_QUESTION)[2]


def read_turn(rendered_exchange: str) -> Turn:
    lead, _, after = after_question(rendered_exchange).partition(_ANSWER)
    before, _, between = lead.partition(_THOUGHT)
    return Turn(before, between if between.strip() else "", after)


def turn_ends(
    rendered_exchange: str,
    listed: set[int],
    encode: Callable[[str], Sequence[int]],
    is_special: Callable[[int], bool],
) -> tuple[frozenset[int], frozenset[int]]:
    """Two sets of tokens: those that end a turn, which `listed` may not hold in full, and those that never
    do.

    No token between the thinking and the answer ends a turn, although one may also follow the answer.
    """
    turn = read_turn(rendered_exchange)
    if not turn.between:
        turn = next((known for end, known in UNRENDERED_TURNS.items() if end in turn.before), turn)
    inside = frozenset(encode(turn.between))
    following = list(encode(turn.after.strip()))
    if following and following[0] in inside:
        following = [token for token in following if token not in inside and is_special(token)]
    return frozenset({*listed, *filter(is_special, following[:1])} - inside), inside
