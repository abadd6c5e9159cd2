"""Attention of single new tokens on a processor, straight from the cache's scattered slots.

torch must first copy each sequence's keys together, and then multiplies matrices of a few rows, which it
does slowly. Here one loop reads each key once, and another each value. Their bodies are written as vector
instructions for a model's shape, because numba's own vectorising gives a third of the speed.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic

from thinkledger.engines.embedded.forward_passes import RowSpan

_SLOTS_AT_ONCE = 4
_LANES = 16
_CACHE_LINE_BYTES = 64
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class SingleRows:
    """The spans of one step that have one row each."""

    @staticmethod
    def can_read(cache: torch.Tensor) -> bool:
        return cache.dtype in (torch.float32, torch.bfloat16) and cache.shape[-1] % _LANES == 0

    def __init__(self, spans: Sequence[RowSpan]) -> None:
        self.rows = torch.tensor([span.rows.start for span in spans])
        self._lengths = np.array([len(span.path) for span in spans])
        # The loops read past a path's end. Slot 0 is always filled, and its weight there is 0.
        self._slots = np.zeros((len(spans), self._lengths.max() + 2 * _SLOTS_AT_ONCE), np.int64)
        for slots, span in zip(self._slots, spans, strict=True):
            slots[: len(span.path)] = span.path
        self._weights = torch.empty(0)

    def attend(self, layer_cache: torch.Tensor, query: torch.Tensor, scale: float) -> torch.Tensor:
        """`query` is [all rows, heads, width], and the result [these rows, heads, width]."""
        n_heads, width = layer_cache.shape[2:]
        shape = _Shape(n_heads, query.shape[1] // n_heads, width, layer_cache.element_size())
        queries = query.index_select(0, self.rows).float().mul_(scale).contiguous()
        weights = self._weights.resize_(*queries.shape[:2], self._slots.shape[1])
        keys, places = layer_cache.data_ptr(), (self._slots, self._lengths)
        _loop(shape, _Body.score_keys)(keys, *places, queries.numpy(), weights.numpy())
        torch.softmax(weights, -1, out=weights)
        attended, values = torch.zeros_like(queries), keys + shape.half_slot_bytes
        _loop(shape, _Body.add_values)(values, *places, attended.numpy(), weights.numpy())
        return attended.to(layer_cache.dtype)


class _Shape(NamedTuple):
    n_heads: int
    n_groups: int
    """The query heads that share each head of keys."""
    width: int
    itemsize: int

    @property
    def half_slot_bytes(self) -> int:
        return self.n_heads * self.width * self.itemsize


@cache
def _loop(shape: _Shape, write: Callable[["_Body", int], None]) -> Callable[..., None]:
    """Compile a loop that runs `write`'s instructions over every slot of every row.

    The loop's `vectors` is [rows, query heads, width], and its `weights` is [rows, query heads, slots].
    """
    slot_bytes = 2 * shape.half_slot_bytes

    def write_body(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        body = _Body(builder, shape, *arguments)
        for head in range(shape.n_heads):
            body.prefetch(head)
            write(body, head)

    @intrinsic  # type: ignore[untyped-decorator]
    def some_slots(typing: Any, slots: Any, later: Any, vectors: Any, weights: Any, stride: Any) -> Any:
        return numba.void(slots, later, numba.intp, numba.intp, numba.intp), write_body

    def every_slot(first: int, slots: Any, lengths: Any, vectors: Any, weights: Any) -> None:
        for row in numba.prange(len(lengths)):
            at = first + slots[row] * slot_bytes
            own_vectors, own_weights = np.intp(vectors[row].ctypes.data), np.intp(weights[row].ctypes.data)
            for key in range(0, lengths[row], _SLOTS_AT_ONCE):
                now = (at[key], at[key + 1], at[key + 2], at[key + 3])
                later = (at[key + 4], at[key + 5], at[key + 6], at[key + 7])
                some_slots(now, later, own_vectors, own_weights + 4 * key, weights.strides[1])
            weights[row, :, lengths[row] :] = -np.inf

    n_threads = torch.get_num_threads()
    numba.set_num_threads(min(n_threads, numba.config.NUMBA_NUM_THREADS))
    # torch and numba share OpenMP, and numba overwrites its thread count as it starts. So set torch's again.
    torch.set_num_threads(n_threads)
    compiled: Callable[..., None] = numba.njit(every_slot, parallel=True)
    return compiled


class _Body:
    """Writes the instructions for a few slots of one row. The arguments after `shape` are addresses."""

    def __init__(
        self, builder: Any, shape: _Shape, slots: Any, later: Any, vectors: Any, weights: Any, stride: Any
    ) -> None:
        self._builder, self._shape = builder, shape
        self._slots, self._later = (
            [builder.extract_value(addresses, index) for index in range(_SLOTS_AT_ONCE)]
            for addresses in (slots, later)
        )
        self._vectors, self._weights, self._stride = vectors, weights, stride
        self._vector = ir.VectorType(_FLOAT, _LANES)

    def prefetch(self, head: int) -> None:
        """Prefetch this head of the next slots. They are scattered, so the processor cannot guess them."""
        head_bytes = self._shape.width * self._shape.itemsize
        for slot, line in product(self._later, range(0, head_bytes, _CACHE_LINE_BYTES)):
            self._call(
                "prefetch.p0", ir.VoidType(), self._at(slot, head * head_bytes + line), *map(_INT, (0, 3, 1))
            )

    def score_keys(self, head: int) -> None:
        builder, totals = (
            self._builder,
            {query: [self._vector(None)] * _SLOTS_AT_ONCE for query in self._queries(head)},
        )
        for start in range(0, self._shape.width, _LANES):
            keys = self._stored(head, start)
            for query, before in totals.items():
                part = builder.load(self._vector_at(query, start), typ=self._vector, align=4)
                totals[query] = [
                    self._add_product(total, (key, part)) for total, key in zip(before, keys, strict=True)
                ]
        for query, own in totals.items():
            builder.store(self._lane_sums(own), self._weight_at(query, 0), align=4)

    def add_values(self, head: int) -> None:
        builder = self._builder
        weights = {
            query: [self._weight(query, slot) for slot in range(_SLOTS_AT_ONCE)]
            for query in self._queries(head)
        }
        for start in range(0, self._shape.width, _LANES):
            values = self._stored(head, start)
            for query, own in weights.items():
                address = self._vector_at(query, start)
                before = builder.load(address, typ=self._vector, align=4)
                builder.store(
                    reduce(self._add_product, zip(own, values, strict=True), before), address, align=4
                )

    def _lane_sums(self, vectors: list[Any]) -> Any:
        """One vector that holds the sum of each of `vectors`, made by repeatedly adding
        neighbouring lanes.
        """
        while len(vectors) > 1 or vectors[0].type.count > _SLOTS_AT_ONCE:
            count = vectors[0].type.count
            pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
            end = count * min(len(vectors), 2)
            picks = [ir.VectorType(_INT, end // 2)(list(range(first, end, 2))) for first in (0, 1)]
            vectors = [
                self._builder.fadd(*(self._builder.shuffle_vector(*pair, pick) for pick in picks))
                for pair in pairs
            ]
        return vectors[0]

    def _queries(self, head: int) -> range:
        return range(head * self._shape.n_groups, (head + 1) * self._shape.n_groups)

    def _stored(self, head: int, start: int) -> list[Any]:
        """Load one vector of this head's keys or values from each slot, as float32."""
        builder, shape = self._builder, self._shape
        addresses = [self._at(slot, (head * shape.width + start) * shape.itemsize) for slot in self._slots]
        if shape.itemsize == 4:
            return [builder.load(address, typ=self._vector, align=4) for address in addresses]
        # A bfloat16 is the upper half of a float32.
        narrow, wide = ir.VectorType(ir.IntType(16), _LANES), ir.VectorType(_INT, _LANES)
        halves = [builder.zext(builder.load(address, typ=narrow, align=2), wide) for address in addresses]
        return [builder.bitcast(builder.shl(half, wide([16] * _LANES)), self._vector) for half in halves]

    def _weight(self, query: int, slot: int) -> Any:
        """Load one attention weight, and copy it into every lane of a vector."""
        weight = self._builder.load(self._weight_at(query, slot), typ=_FLOAT)
        first = self._builder.insert_element(self._vector(None), weight, _INT(0))
        return self._builder.shuffle_vector(first, first, ir.VectorType(_INT, _LANES)(None))

    def _weight_at(self, query: int, slot: int) -> Any:
        offset = self._builder.mul(self._stride, self._stride.type(query))
        return self._at(self._builder.add(self._weights, offset), 4 * slot)

    def _vector_at(self, query: int, start: int) -> Any:
        return self._at(self._vectors, 4 * (query * self._shape.width + start))

    def _at(self, address: Any, n_bytes: int) -> Any:
        return self._builder.inttoptr(self._builder.add(address, address.type(n_bytes)), ir.PointerType())

    def _add_product(self, total: Any, factors: tuple[Any, Any]) -> Any:
        return self._call(f"fmuladd.v{_LANES}f32", self._vector, *factors, total)

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self._builder.call(
            self._builder.module.declare_intrinsic(f"llvm.{name}", fnty=kind), arguments
        )
