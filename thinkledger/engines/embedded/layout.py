"""Arranging a step's rows into dense blocks for attention.

Attention on a long context is bound by reading the keys. So spans that share most of their path, such as
the forks of one trace, form a family that reads them once, with a mask that keeps each row to its own path.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thinkledger.engines.embedded.forward_passes import RowSpan

Indices = NDArray[np.int64]
_MOST_PADDING = 1.25
_MOST_SCORES = 2**23


@dataclass(frozen=True)
class Block:
    """Families with the same number of rows, with their keys padded to one length."""

    rows: Indices
    """[families, rows]"""
    slots: Indices
    """[families, keys]"""
    distances: NDArray[np.int32]
    """[families, rows, keys]: how many tokens back a key lies; negative where the row may not see it."""


class _Family:
    """A trunk, and spans that branch off it."""

    def __init__(self, trunk: RowSpan) -> None:
        self._trunk = np.array(trunk.path)
        self._members = [(trunk, len(trunk.path))]
        self.n_rows, self.n_keys = len(trunk.rows), len(trunk.path)

    def adopt(self, span: RowSpan) -> bool:
        """Add `span` to the family if it shares enough of the trunk, and return whether it was added.

        That pays only while the masked keys cost less than reading the shared ones again.
        """
        n_rows, length = self.n_rows + len(span.rows), len(span.path)
        probe = length * 3 // 4
        if span.path[probe] != self._trunk[probe] or self.n_keys > 2 * len(self._trunk) or n_rows > 64:
            return False
        # Equal slots have equal ancestors, so the matches are a prefix.
        n_shared = int(np.count_nonzero(self._trunk[:length] == np.array(span.path)))
        self._members.append((span, n_shared))
        self.n_rows, self.n_keys = n_rows, self.n_keys + length - n_shared
        return True

    def write(self, rows: Indices, slots: Indices, distances: NDArray[np.int32]) -> None:
        # Padding points at a slot that is filled: a masked NaN would still spoil the sum.
        slots[:] = self._trunk[0]
        slots[: len(self._trunk)] = self._trunk
        row, key = 0, len(self._trunk)
        for span, n_shared in self._members:
            length, end_row = len(span.path), row + len(span.rows)
            end_key = key + length - n_shared
            back = np.arange(length - len(span.rows), length)[:, None] - np.arange(length)
            rows[row:end_row] = span.rows
            slots[key:end_key] = span.path[n_shared:]
            distances[row:end_row, :n_shared] = back[:, :n_shared]
            distances[row:end_row, key:end_key] = back[:, n_shared:]
            row, key = end_row, end_key


def arrange(spans: Sequence[RowSpan], keys_per_block: int) -> Iterator[Block]:
    families: list[_Family] = []
    for span in sorted(spans, key=lambda span: -len(span.path)):
        if not any(family.adopt(span) for family in families):
            families.append(_Family(span))
    alike: list[_Family] = []
    for family in sorted(families, key=lambda family: (family.n_rows, -family.n_keys)):
        if alike and not _joins(alike, family, keys_per_block):
            yield _block(alike)
            alike = []
        alike.append(family)
    yield _block(alike)


def _joins(alike: list[_Family], family: _Family, keys_per_block: int) -> bool:
    longest = alike[0]
    n_keys = (len(alike) + 1) * longest.n_keys
    return (
        family.n_rows == longest.n_rows
        and longest.n_keys <= _MOST_PADDING * family.n_keys
        and n_keys <= keys_per_block
        and n_keys * family.n_rows <= _MOST_SCORES
    )


def _block(families: list[_Family]) -> Block:
    shape = (len(families), families[0].n_rows, families[0].n_keys)
    block = Block(np.empty(shape[:2], np.int64), np.empty(shape[::2], np.int64), np.full(shape, -1, np.int32))
    for index, family in enumerate(families):
        family.write(block.rows[index], block.slots[index], block.distances[index])
    return block
