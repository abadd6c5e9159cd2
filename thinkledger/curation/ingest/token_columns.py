"""Whole token counts: the cache among the prompt's tokens, and the thinking among the output's.

Anthropic counts the first apart, and Gemini the second. One row can prove that of all its model's rows in
a table, so the counts are put together only once the table has been read.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from thinkledger.readers.columns import Layout, heading_key
from thinkledger.readers.notes import note
from thinkledger.schema.notices import Notice
from thinkledger.schema.token_counts import TokenCounts, whole_counts

_COLUMNS = ("prompt_tokens", "tokens", "thinking_tokens", "cached_tokens", "cache_write_tokens")
"""In the order of `TokenCounts`."""


def token_headings(layout: Layout) -> tuple[str | None, ...]:
    return tuple(map(layout.heading, (*_COLUMNS, "total_tokens")))


class TokenColumns:
    """Call `observe` with all of a model's rows in one table, and then `whole`."""

    def __init__(self, layout: Layout) -> None:
        self._table_name = PurePath(layout.table.name).name
        self._has_parts = any(name in layout for name in (*_COLUMNS[2:], "total_tokens"))
        self._has_thinking = "thinking_tokens" in layout
        prompt, cached = (_count_name(layout.heading(name)) for name in ("prompt_tokens", "cached_tokens"))
        self._is_anthropics = (prompt, cached) == ("inputtokens", "cachereadinputtokens")
        self._cache_is_apart = self._is_anthropics and "total_tokens" not in layout
        self._is_geminis = _count_name(layout.heading("thinking_tokens")).endswith("thoughtstokencount")
        self._thinking_is_apart = self._is_geminis
        self._unproven: set[str] = set()
        """The parts that some row counts, with no total to show whether they are apart."""
        # Under this heading, what the total has left over may be a cache that has no column.
        self._ignores_total = prompt == "inputtokens" and not any(name in layout for name in _COLUMNS[2:])
        self._has_cache = self._adds_cache = self._adds_output = self._has_surplus = False

    def observe(self, rows: Mapping[str, Sequence[Any]]) -> None:
        for given, total in _counts(rows) if self._has_parts else ():
            prompt, output = given.prompt_tokens, given.output_tokens
            cache = (given.cached_tokens or 0) + (given.cache_write_tokens or 0)
            self._has_cache |= cache > 0
            self._cache_is_apart |= prompt is not None and cache > prompt
            if total is None and output is not None and (given.thinking_tokens or 0) > output:
                self._thinking_is_apart = True
            if total is None and cache:
                self._unproven.add("cached")
            if total is None and given.thinking_tokens:
                self._unproven.add("thinking")
            if total is None and not (self._cache_is_apart or self._thinking_is_apart):
                continue
            whole = self._whole(given, total)
            self._adds_cache |= whole.prompt_tokens != prompt
            self._adds_output |= whole.output_tokens != output
            if total and prompt is not None and output is not None:
                explained = (whole.output_tokens or 0) if self._has_thinking else output
                self._has_surplus |= total > (whole.prompt_tokens or 0) + explained

    def whole(self, rows: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        """The columns that change."""
        if not (self._adds_cache or self._adds_output):
            return {}
        counts = [self._whole(given, total) for given, total in _counts(rows)]
        return dict(zip(_COLUMNS, zip(*counts, strict=True), strict=True))

    def notices(self) -> Iterator[Notice]:
        if self._adds_cache and self._is_geminis:
            yield note("The rest of the total is what tools gave the model, and was added to the prompt.")
        elif self._adds_cache:
            yield note("Cached tokens are counted beside the prompt's here, and were added to them.")
        elif self._is_anthropics and self._has_cache:
            yield Notice(
                "ambiguous-value",
                "By total_tokens, input_tokens includes the cached tokens, and it was read so. Anthropic's"
                " own replies leave them out. If this log copies those, remove its total and ingest it anew.",
            )
        if self._has_surplus:
            is_left_out = self._ignores_total or self._has_thinking
            taken = "left out" if is_left_out else "taken to be thinking, and added to the output"
            yield Notice(
                "ambiguous-value",
                f"total_tokens exceeds the prompt's and the output's tokens together. The rest was {taken}."
                " Add a column thinking_tokens or cached_tokens to say what it is.",
            )
        elif self._adds_output and self._has_thinking:
            yield note("Thinking tokens are counted beside the output's here, and were added to them.")

    def disagreements(self, other: "TokenColumns") -> Iterator[Notice]:
        """Warn if only one of two tables with the same model and headings has proved a part to be apart."""
        for apart, among in ((self, other), (other, self)):
            for part in sorted(among._unproven & apart._parts_apart - among._parts_apart):
                yield Notice(
                    "ambiguous-value",
                    f"Another file of this model counts the {part} tokens apart. Nothing in"
                    f" {among._table_name} shows that, so there they were taken to be included. If the two"
                    " count alike, withdraw its runs, give it a column total_tokens and ingest it anew.",
                )

    @property
    def _parts_apart(self) -> set[str]:
        is_apart = {"cached": self._cache_is_apart, "thinking": self._thinking_is_apart}
        return {part for part in is_apart if is_apart[part]}

    def _whole(self, given: TokenCounts, total: int | None) -> TokenCounts:
        generated = (given.output_tokens or 0) + (given.thinking_tokens or 0)
        if self._is_geminis and total and generated and given.prompt_tokens is not None:
            # The rest of Gemini's total is what its tools gave the model to read.
            given = given._replace(prompt_tokens=max(given.prompt_tokens, total - generated))
        if self._ignores_total and given.output_tokens is not None:
            return given
        whole = whole_counts(
            given,
            total,
            cache_is_apart=self._cache_is_apart,
            thinking_is_apart=self._thinking_is_apart and total is None,
        )
        if given.output_tokens is not None:
            return whole
        # Thinking alone is no count of all that was generated, and a total's remainder is not all thinking.
        output = None if total is None or given.prompt_tokens is None else whole.output_tokens
        return whole._replace(output_tokens=output, thinking_tokens=given.thinking_tokens)


def _counts(rows: Mapping[str, Sequence[Any]]) -> Iterator[tuple[TokenCounts, int | None]]:
    blank = [None] * len(rows["line"])
    counts = map(TokenCounts, *(rows.get(name, blank) for name in _COLUMNS))
    return zip(counts, rows.get("total_tokens", blank), strict=True)


def _count_name(heading: str | None) -> str:
    """A heading's key, without the path to a reply's `usage`.

    OpenTelemetry's path stays: its names are Anthropic's, but its input includes the cache.
    """
    heading = heading or ""
    return heading_key(heading if heading.startswith("gen_ai") else heading.rpartition("usage.")[2])
