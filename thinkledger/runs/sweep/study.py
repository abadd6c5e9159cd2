"""All that one command measures: its models, their engines and their runs."""

from dataclasses import dataclass, field, replace
from typing import Any

from thinkledger.curation.scoring.score_pending import Scoring
from thinkledger.curation.scoring.scorer_choice import ChosenScorer
from thinkledger.engines.interface import Engine, EngineSpec
from thinkledger.engines.opening import gpus_per_model, open_engine
from thinkledger.evidence.rate_book import RateBook
from thinkledger.ledger.connection import Ledger, check_writable
from thinkledger.runs.problems import Dataset
from thinkledger.runs.spending import Meter, rates_for
from thinkledger.runs.sweep.asking import Spent
from thinkledger.runs.sweep.run_plan import RunPlan
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.schema.notices import Notice
from thinkledger.schema.progress import Progress
from thinkledger.schema.run_records import Run
from thinkledger.schema.spending_limit import SpendingLimit


class ModelPlan:
    """One engine, and the runs that are asked of it.

    Sweeps share one where they can, so it is loaded once.
    """

    def __init__(self, ledger: Ledger, limit: SpendingLimit, sweep: Sweep, spec: EngineSpec) -> None:
        self.name = sweep.model
        self.spec = spec
        self.cluster = sweep.cluster
        self.app = sweep.app
        self.kind = sweep.engine_kind
        self.rates = rates_for(ledger, spec)
        self.meter = Meter(self.rates, limit, spec.options.get("service_tier"))
        if self.app.is_given:
            # Its gateway charges the limit call by call. This meter only notes whether all calls had a price.
            self.meter = Meter(replace(self.rates, price=None), SpendingLimit())
        self._ledger = ledger
        self._limit = limit
        self.sweeps: list[tuple[Sweep, Dataset]] = []
        self.runs: list[RunPlan] = []
        self.engine: Engine[Any, Any] | None = None
        self.is_loaded = False
        self.parameters_billion: float | None = None

    def open(self) -> Engine[Any, Any]:
        """Open the engine, without loading any weights."""
        if self.app.is_given:
            from thinkledger.runs.app.app_engine import AppEngine

            self.engine = AppEngine(self.spec, self.app, RateBook(self._ledger), self._limit)
        elif self.cluster.ray:
            from thinkledger.engines.ray_pool import ReplicaPool

            gpus = gpus_per_model(self.spec.options)
            self.engine = ReplicaPool(self.spec, self.cluster.ray, self.cluster.replicas, gpus)
        else:
            self.engine = open_engine(self.spec, self.meter.lost_try)
        return self.engine

    def load(self) -> None:
        assert self.engine is not None
        self.engine.load()
        self.is_loaded = True
        for plan in self.runs:
            # An engine may learn its true context length only as it loads.
            plan.check_context(self.engine.info.context_length)
        self.parameters_billion = self.engine.parameters_billion()

    def close(self) -> None:
        if self.engine:
            self.engine.close()
        self.engine, self.is_loaded = None, False


@dataclass
class Study:
    """All that one command measures, and what its parts share."""

    ledger: Ledger
    limit: SpendingLimit
    scoring: Scoring
    progress: Progress
    models: list[ModelPlan] = field(default_factory=list)
    scorers: dict[RunPlan, ChosenScorer] = field(default_factory=dict)
    unopened: list[Run] = field(default_factory=list)
    """Finished runs of a local model that could not be opened."""
    notices: list[Notice] = field(default_factory=list)
    spent: Spent = field(default_factory=Spent)
    n_checked: int = 0
    """Stored attempts that were made again, to check their server."""
    limit_reached: bool = False

    @property
    def runs(self) -> list[RunPlan]:
        return [run for model in self.models for run in model.runs]

    @property
    def notes(self) -> list[str]:
        """How the data sets were read."""
        datasets = (dataset for model in self.models for _, dataset in model.sweeps)
        return list(dict.fromkeys(note for dataset in datasets for note in dataset.notes))

    def engine_of(self, model: ModelPlan) -> Engine[Any, Any]:
        """The model's open engine. Services stay open, but opening a local or Ray model closes the others."""
        if model.engine:
            return model.engine
        for other in self.models:
            if not (model.kind.remote or other.kind.remote):
                other.close()
        self.progress(f"Opening {model.name}", 0, None)
        engine = model.open()
        for run in model.runs:
            run.use(engine)
        return engine

    def loaded_engine_of(self, model: ModelPlan) -> Engine[Any, Any]:
        engine = self.engine_of(model)
        if not model.is_loaded:
            check_writable(self.ledger)
            self.progress(f"Loading {model.name}", 0, None)
            model.load()
        return engine
