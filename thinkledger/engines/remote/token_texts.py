"""Decoding a server's tokens locally. A sweep decodes at every budget, and a round trip for each would add
up.

The text of each token is fetched once. With each fetch, the server also decodes a stretch of the tokens at
hand as a check. If joining the texts gives something else, the server does all the decoding from then on.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from threading import Lock

Ids = tuple[int, ...]

SEPARATOR = "Qz8"
"""Goes between the tokens whose texts are asked for. It is in no token, and does not overlap itself."""

_PART_OF_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_CHECKED_TOKENS = 64
_LONGEST_CUT_RUN = 12
_REMEMBERED_CALLS = 1024


class TokenTexts:
    """Decodes tokens from their cached texts. It is safe to call from several threads."""

    def __init__(self, ask_server: Callable[[Sequence[int]], str]) -> None:
        self._answer = lru_cache(_REMEMBERED_CALLS)(ask_server)
        self._asking: dict[Ids, Lock] = {}
        self._joins = False
        self._separator: Ids = ()
        self._separator_text = ""
        self._drops_first_space = False
        self._texts: dict[int, str] = {}
        self._runs: dict[Ids, str] = {}
        """The texts of runs of tokens that each hold part of a character, and so can only be decoded
        together.
        """

    def begin(self, separator: Ids, samples: Sequence[Ids]) -> None:
        _, _, between = self._ask(separator * 2).partition(SEPARATOR) if separator else ("", "", "")
        self._separator, self._separator_text = separator, between
        # Some tokenizers put a space before a text, and take it off again.
        self._drops_first_space = between == f" {SEPARATOR}" and self._ask(separator) == SEPARATOR
        self._joins = between.strip() == SEPARATOR
        self.learn([token for sample in samples for token in sample])

    def decode(self, token_ids: Sequence[int]) -> str:
        if not token_ids:
            return ""
        self.learn(token_ids, cuts=False)
        if not self._joins:
            return self._ask(tuple(token_ids))
        text = self._joined(token_ids)
        return text.removeprefix(" ") if self._drops_first_space else text

    def learn(self, token_ids: Sequence[int], cuts: bool = True) -> None:
        """Fetch the texts needed to decode these tokens and, with `cuts`, to decode any prefix of them."""
        if not self._joins:
            return
        checked = tuple(token_ids[:_CHECKED_TOKENS])
        new = [(token,) for token in set(token_ids) if token not in self._texts]
        expected = None
        if new:
            *texts, expected = self._ask_each([*new, checked])
            self._texts.update({token: text for (token,), text in zip(new, texts, strict=True)})
        if _PART_OF_CHARACTER in "".join(map(self._texts.__getitem__, token_ids)):
            runs = {run for ids in (token_ids, checked) for is_part, run in self._grouped(ids) if is_part}
            if cuts:
                runs |= {run[:end] for run in runs for end in range(1, min(len(run), _LONGEST_CUT_RUN))}
            if unknown := [run for run in runs if run not in self._runs]:
                self._runs.update(dict(zip(unknown, self._ask_each(unknown), strict=True)))
        if expected is not None and expected != self._joined(checked):
            self._joins = False

    def _ask(self, token_ids: Ids) -> str:
        """Have the server decode the tokens. Threads that ask for the same ones wait for the first one's
        answer.
        """
        with self._asking.setdefault(token_ids, Lock()):
            try:
                return self._answer(token_ids)
            finally:
                self._asking.pop(token_ids, None)

    def _ask_each(self, sequences: Sequence[Ids]) -> list[str]:
        asked = self._separator + tuple(token for ids in sequences for token in ids + self._separator)
        texts = self._ask(asked).partition(SEPARATOR)[2].split(self._separator_text)[:-1]
        if len(texts) != len(sequences):
            self._joins = False
            return [""] * len(sequences)
        return texts

    def _joined(self, token_ids: Sequence[int]) -> str:
        text = "".join(map(self._texts.__getitem__, token_ids))
        if _PART_OF_CHARACTER not in text:
            return text
        return "".join(
            self._runs[run] if is_part else "".join(map(self._texts.__getitem__, run))
            for is_part, run in self._grouped(token_ids)
        )

    def _grouped(self, token_ids: Sequence[int]) -> Iterable[tuple[bool, Ids]]:
        groups = groupby(token_ids, lambda token: _PART_OF_CHARACTER in self._texts[token])
        return ((is_part, tuple(run)) for is_part, run in groups)
