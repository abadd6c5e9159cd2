"""The cells in which each of the output-length study's five findings can be tested."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from thinkledger.evidence.model_sizes import same_size
from thinkledger.evidence.query_samples import samples_of
from thinkledger.evidence.rate_book import RateBook
from thinkledger.evidence.workloads import workload_of
from thinkledger.schema.catalog_records import Model
from thinkledger.schema.grouping import grouped
from thinkledger.schema.point_records import Point


@dataclass(frozen=True)
class Match:
    """The finding holds in this cell if `favoured` scores above `other`."""

    favoured: Point
    other: Point
    tried: int = 1
    """The number of pairs from which this one was picked as the most favourable."""
    seconds: float | None = None


def method_matches(points: Sequence[Point], book: RateBook) -> Iterator[Match]:
    for cell in _cells(points, lambda point: (point.model, point.style, point.proxy_value)):
        early, direct = ([one for one in cell if one.method == name] for name in ("early-stop", "direct"))
        yield from (Match(*pair) for pair in product(early, direct))


def style_matches(points: Sequence[Point], book: RateBook) -> Iterator[Match]:
    for cell in _cells(points, lambda point: (point.model, point.method, point.proxy_value)):
        others = [point for point in cell if point.style in ("aav", "c2f")]
        for plain in (point for point in cell if point.style == "sbs"):
            yield from _most_favourable(product(others, [plain]))


def size_matches(points: Sequence[Point], book: RateBook) -> Iterator[Match]:
    models = _sized_models(points, book)
    related = [point for point in points if point.model in models and models[point.model].family]

    def family(point: Point) -> Hashable:
        return (
            models[point.model].family,
            models[point.model].type,
            point.method,
            point.style,
            point.proxy_value,
        )

    for cell in _cells(related, family):
        pairs = product(cell, cell)
        yield from _most_favourable((a, b) for a, b in pairs if _size(models, a) < _size(models, b))


def type_matches(points: Sequence[Point], book: RateBook) -> Iterator[Match]:
    models = _sized_models(points, book)
    typed = [point for point in points if point.model in models and models[point.model].type]
    for cell in _cells(typed, lambda point: (point.method, point.style, point.proxy_value)):
        others = [point for point in cell if models[point.model].type != "reasoning"]
        for reasoner in (point for point in cell if models[point.model].type == "reasoning"):
            peers = (one for one in others if same_size(_size(models, one), _size(models, reasoner)))
            yield from _most_favourable(product(peers, [reasoner]))


def latency_matches(points: Sequence[Point], book: RateBook) -> Iterator[Match]:
    """Compare model sizes at deadlines, one for each budget of the largest model.

    Each side takes its best score within the deadline. The middle sizes are compared with the smallest and
    the largest or, if there are only two, the smaller with the larger.
    """
    models = _sized_models(points, book)
    profiles = {name: profile for name in models if (profile := book.of(name).latency)}

    def setting(point: Point) -> Hashable:
        profile = profiles[point.model]
        return (profile.hardware, profile.engine, profile.concurrency, point.method, point.style)

    def seconds(point: Point) -> float:
        at_the_cap = replace(workload_of(point), output_tokens=point.proxy_value)
        return book.of(point.model).seconds(at_the_cap) or 0

    for cell in _cells([point for point in points if point.model in profiles], setting):
        sizes = sorted({_size(models, point) for point in cell})
        favoured_sizes = sizes[1:-1] or sizes[:-1]
        for deadline in sorted({seconds(point) for point in cell if _size(models, point) == sizes[-1]}):
            in_time = sorted((one for one in cell if seconds(one) <= deadline), key=lambda one: one.score)
            favoured = [point for point in in_time if _size(models, point) in favoured_sizes]
            others = [point for point in in_time if _size(models, point) not in favoured_sizes]
            if favoured:
                yield Match(favoured[-1], others[-1], len(favoured), deadline)


def _cells(points: Iterable[Point], also_fixed: Callable[[Point], Hashable]) -> Iterable[list[Point]]:
    """Group the points that may be compared. A group never mixes sources; the ledger's own runs
    count as one.
    """

    def cell(point: Point) -> Hashable:
        origin = point.measured or point.source_id
        task = (point.benchmark, point.subset, point.metric, point.n_problems, samples_of(point))
        return origin, task, point.token_basis or "cap", also_fixed(point)

    return grouped(points, cell).values()


def _most_favourable(pairs: Iterable[tuple[Point, Point]]) -> Iterator[Match]:
    if listed := list(pairs):
        yield Match(*max(listed, key=lambda pair: pair[0].score - pair[1].score), tried=len(listed))


def _sized_models(points: Sequence[Point], book: RateBook) -> dict[str, Model]:
    models = {name: book.describe(name) for name in {point.model for point in points}}
    return {name: model for name, model in models.items() if model.parameters_billion}


def _size(models: dict[str, Model], point: Point) -> float:
    return models[point.model].parameters_billion or 0
