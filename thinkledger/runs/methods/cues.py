"""What `early-stop` and `force` splice in to ask for the answer."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from thinkledger.schema.scorer_table import ScorerKind

_OPENS_ANSWER = re.compile(r"(?:```|[{\[]).*", re.DOTALL)


class Cue(NamedTuple):
    text: str
    scored: str | None = None
    """The end of `text` that belongs to the answer. None for a method's own cue, which the grader knows."""
    stop_at_box: bool = True

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        return cls(settings["cue"], settings.get("scored_cue"), settings.get("stop_at_box", True))

    @property
    def settings(self) -> dict[str, Any]:
        own = {} if self.scored is None else {"scored_cue": self.scored, "stop_at_box": self.stop_at_box}
        return {"cue": self.text, **own}


def task_cue(asked: str | None, scorer: ScorerKind) -> Cue | None:
    """The user's cue, else the scorer's.

    None means the method's default cue, which asks for a boxed answer.
    """
    if asked is None:
        return None if scorer.finds_answer else Cue(scorer.cue, "", stop_at_box=False)
    text = asked if not asked or asked[0].isspace() else f"\n\n{asked}"
    # The grader and a pattern look for the words before an answer; other scorers would count them in it.
    if scorer.finds_answer or scorer.argument:
        return Cue(text, text.lstrip("\n"), scorer.finds_answer)
    opened = _OPENS_ANSWER.search(text)
    return Cue(text, opened[0] if opened else "", stop_at_box=False)
