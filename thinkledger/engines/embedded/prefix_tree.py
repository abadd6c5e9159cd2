"""Which token's keys and values lie in which slot of the cache.

A token is known by its parent and its id, so sequences that start alike share their slots. A slot that no
running sequence holds keeps its content until it is needed, longest unused first. Paths are released from
their ends, so a slot is never reused before its children.
"""

from collections import OrderedDict
from collections.abc import Sequence

Parent = int | str
"""A token's parent: the slot of the token before it or, for a first token, the cache scope."""


class PrefixTree:
    def __init__(self, n_slots: int) -> None:
        self.n_slots = n_slots
        self.likeliest: dict[int, tuple[int, float]] = {}
        """The token that a greedy sequence took after a slot, and its log-probability."""
        self._children: dict[tuple[Parent, int], int] = {}
        self._holders: dict[int, int] = {}
        self._idle: OrderedDict[int, None] = OrderedDict()
        self._places: dict[int, tuple[Parent, int]] = {}

    @property
    def n_held(self) -> int:
        return len(self._holders)

    def hold(self, parent: Parent, token: int) -> tuple[int, bool]:
        """Take a hold on the token's slot. Returns the slot, and whether it is new and must be computed."""
        slot = self._children.get((parent, token))
        is_new = slot is None
        if slot is None:
            slot = self._children[parent, token] = self._take_slot()
            self._places[slot] = (parent, token)
        self._idle.pop(slot, None)
        self._holders[slot] = self._holders.get(slot, 0) + 1
        return slot, is_new

    def release(self, path: Sequence[int]) -> None:
        for slot in reversed(path):
            self._holders[slot] -= 1
            if not self._holders[slot]:
                del self._holders[slot]
                self._idle[slot] = None

    def cached_prefix(self, scope: str, tokens: Sequence[int]) -> list[int]:
        """The slots of the longest prefix of `tokens` that is in the cache."""
        path: list[int] = []
        for token in tokens:
            slot = self._children.get((path[-1] if path else scope, token))
            if slot is None:
                break
            path.append(slot)
        return path

    def count_held(self, path: Sequence[int]) -> int:
        return sum(slot in self._holders for slot in path)

    def _take_slot(self) -> int:
        if len(self._places) < self.n_slots:
            return len(self._places)
        slot, _ = self._idle.popitem(last=False)
        del self._children[self._places[slot]]
        self.likeliest.pop(slot, None)
        return slot
