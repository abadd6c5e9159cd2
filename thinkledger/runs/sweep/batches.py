"""Sweeps that can share an engine are run together, so that each model is loaded once."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from thinkledger.ledger.connection import Ledger
from thinkledger.runs.engines.interface import Engine
from thinkledger.runs.engines.opening import open_engine
from thinkledger.runs.problems import Dataset, load_dataset
from thinkledger.runs.sweep.backlog import Order, make_orders
from thinkledger.runs.sweep.results import sampling_notices
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice


@dataclass(frozen=True)
class Batch:
    sweeps: list[tuple[Sweep, Dataset]]

    @property
    def first(self) -> Sweep:
        """Its model and engine are those of them all."""
        return self.sweeps[0][0]

    @property
    def notices(self) -> list[Notice]:
        return [
            one for sweep, dataset in self.sweeps for one in (*dataset.warnings, *sampling_notices(sweep))
        ]

    @contextmanager
    def open(self, ledger: Ledger) -> Iterator[tuple[Engine[Any, Any], list[Order]]]:
        """The engine, without its weights, and the runs asked of it."""
        with closing(self._engine()) as engine:
            yield (
                engine,
                [
                    order
                    for sweep, dataset in self.sweeps
                    for order in make_orders(ledger, engine, sweep, dataset.benchmark, dataset.problems)
                ],
            )

    def _engine(self) -> Engine[Any, Any]:
        if self.first.ray is None:
            return open_engine(self.first.engine_spec)
        from thinkledger.runs.sweep.cluster import ReplicaPool

        return ReplicaPool(
            self.first.engine_spec, self.first.ray, self.first.replicas, self.first.gpus_per_replica
        )


def make_batches(sweeps: Sequence[Sweep]) -> list[Batch]:
    """Reads every data set, so that a bad one is refused before any model is opened."""
    datasets: dict[str, Dataset] = {}
    batches: list[Batch] = []
    for sweep in sweeps:
        key = repr((sweep.dataset, sweep.limit, sweep.map, sweep.level, sweep.seed))
        if key not in datasets:
            datasets[key] = _dataset(sweep)
        batch = next((one for one in batches if _engine_of(one.first) == _engine_of(sweep)), None)
        if batch is None:
            batches.append(batch := Batch([]))
        batch.sweeps.append((sweep, datasets[key]))
    return batches


def _engine_of(sweep: Sweep) -> object:
    return sweep.engine_spec, sweep.ray, sweep.replicas


def _dataset(sweep: Sweep) -> Dataset:
    dataset = load_dataset(
        sweep.dataset, limit=sweep.limit, mapping=sweep.map, level=sweep.level, seed=sweep.seed
    )
    if not dataset.problems:
        raise ThinkledgerError(f"{sweep.dataset}: there are no problems to run. Check the file and --level.")
    return dataset


def rounds(orders: Sequence[Order]) -> list[list[Order]]:
    """Orders that can run together. A second order for one run must see what the first has stored."""
    grouped: list[dict[str, Order]] = []
    for order in orders:
        group = next((one for one in grouped if order.run.identity not in one), None)
        if group is None:
            grouped.append(group := {})
        group[order.run.identity] = order
    return [list(group.values()) for group in grouped]
