"""How a model marks its thinking, learnt from its chat template or its server."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple, Self

from thinkledger.engines.interface import TokenEngine
from thinkledger.engines.model_turns import (
    SAMPLE_EXCHANGE,
    SAMPLE_QUESTION,
    TAG,
    UNRENDERED_TURNS,
    Turn,
    after_question,
    read_turn,
)
from thinkledger.engines.templates import TemplateRefusal
from thinkledger.schema.thinking import KNOWN_MARKERS

_PIECE = re.compile(rf"{TAG.pattern}|.", re.DOTALL)


class Splices(NamedTuple):
    opening: str
    """The text that opens the thinking. Empty where the model decides whether to think."""
    closing: str
    """All that lies between the thinking and the answer."""
    ending: str = ""
    """What the model writes between its answer and the end of its turn."""


class Markers(NamedTuple):
    """A model's thinking markers.

    `start` and `end` are sought in its output, and `splices` written into it.
    """

    start: str
    end: str
    own_splices: Splices | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not settings["thinking_markers"]:
            return None
        start, end = settings["thinking_markers"]
        splices = settings.get("thinking_splices")
        return cls(start, end, splices and Splices(*splices))

    @property
    def settings(self) -> dict[str, list[str]]:
        own = {} if self.splices == self._plain_splices else {"thinking_splices": list(self.splices)}
        return {"thinking_markers": [self.start, self.end], **own}

    @property
    def splices(self) -> Splices:
        return self.own_splices or self._plain_splices

    @property
    def stop(self) -> str:
        """The first text that shows the thinking is over. A cut after it could fall inside the closing."""
        tag = self.own_splices and TAG.match(self.own_splices.closing.lstrip())
        return tag[0] if tag else self.end

    @property
    def _plain_splices(self) -> Splices:
        return Splices(self.start and f"{self.start}\n", f"\n{self.end}\n\n")


_S1 = Markers("<|im_start|>think", "<|im_start|>answer")


def markers_by_name(model: str) -> Markers | None:
    """The markers of a model known by its name. s1 has its own, which its inherited template lacks."""
    return _S1 if re.search(r"(^|/)s1(\.\d+)?-\d", model) else None


def overridden(found: Markers | None, start: str | None, end: str | None) -> Markers | None:
    """`found`, overridden by the markers that the user gave. An empty `end` means that the model has none."""
    if start is None and end is None:
        return found
    end = end if end is not None else found and found.end
    return Markers(start if start is not None else found.start if found else "", end) if end else None


def find_markers(engine: TokenEngine, model: str) -> Markers | None:
    if named := markers_by_name(model):
        return named
    prompt, exchange = engine.decode(engine.render(SAMPLE_QUESTION)), ""
    with suppress(TemplateRefusal):
        exchange = engine.decode(engine.render(SAMPLE_EXCHANGE))
    turn, template = read_turn(exchange), engine.chat_template or ""
    if turn.between:
        found: Markers | None = _learnt(engine, after_question(prompt), turn)
    else:
        found = _known(prompt + exchange + template, after_question(prompt) + template)
        found = found or (None if template else _with_own_token(engine))
    # A family's instruction models inherit its thinking tokens and often its template, but cannot think.
    inherited = re.search(r"instruct", model, re.I) and not re.search(r"think|reason", model, re.I)
    shows_marker = found is not None and (found.start in prompt or found.end in prompt)
    return None if inherited and not shows_marker and "enable_thinking" not in template else found


def _learnt(engine: TokenEngine, prompt_end: str, turn: Turn) -> Markers:
    """The markers of a template that renders thinking.

    `prompt_end` may stop short of the thinking, open it, or open and close it.
    """
    pairs = zip(_PIECE.findall(prompt_end), _PIECE.findall(turn.before), strict=False)
    shared = "".join(piece for piece, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    opening, excess, end = turn.before[len(shared) :], prompt_end[len(shared) :], turn.between.strip()
    if opening.strip():
        start = opening.strip()
    elif excess.strip() and not TAG.search(excess):
        start = excess.strip()
    else:
        opened = shared.rstrip()
        last_tag = max((tag.start() for tag in TAG.finditer(opened)), default=0)
        start = next((known for known, _ in KNOWN_MARKERS if opened.endswith(known)), opened[last_tag:])
    return Markers(start, end, Splices(opening or f"{start}\n", turn.between, _ending(engine, turn)))


def _ending(engine: TokenEngine, turn: Turn) -> str:
    tag = TAG.match(turn.after)
    if not tag or tag[0] not in turn.between:
        return ""
    following = engine.encode(turn.after)
    length = next((index for index, token in enumerate(following) if token in engine.end_ids), 0)
    return engine.decode(following[:length]) or tag[0]


def _known(may_close: str, may_open: str = "") -> Markers | None:
    """The first known markers whose end occurs in `may_close`, else whose start occurs in `may_open`.

    End markers are tried first, because one family's start marker is another's switch for thinking.
    """
    mentioned = [pair for pair in KNOWN_MARKERS if pair[1] in may_close]
    for start, end in mentioned or [pair for pair in KNOWN_MARKERS if pair[0] in may_open]:
        turn = UNRENDERED_TURNS.get(end)
        return Markers(start, end, turn and Splices(turn.before, turn.between))
    return None


def _with_own_token(engine: TokenEngine) -> Markers | None:
    """Known markers whose end is a single token of the model, for a server that hides its template.

    A token is weak evidence, so these markers never open the thinking for the model.
    """
    ends = [end for _, end in KNOWN_MARKERS if end.isascii()]
    token_ids = engine.encode(" ".join(ends))
    engine.decode(token_ids)  # A server is then asked for all their texts in one call.
    tokens = {engine.decode([token]).strip() for token in token_ids}
    found = _known(next((end for end in ends if end in tokens), ""))
    return found and found._replace(own_splices=found.splices._replace(opening=""))
