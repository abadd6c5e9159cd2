"""`--ray`: replicas of a model on a Ray cluster, which together act as one token engine.

Only requests and completions travel. Methods, grading and the ledger stay with the driver, and a request
carries its own seed, so one that a dead replica held is simply sent to another.
"""

import logging
import os
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

from thinkledger.engines.interface import (
    EngineError,
    EngineInfo,
    EngineSpec,
    Message,
    TokenCompletion,
    TokenEngine,
    TokenRequest,
    Usage,
)
from thinkledger.engines.opening import open_engine
from thinkledger.schema.errors import MissingExtraError, ThinkledgerError

Opener = Callable[[EngineSpec], Any]

_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 10
_GRACE_SECONDS = 30
_REMEMBERED_HOMES = 100_000
_START_SECONDS = 600
"""How long a cluster may take to place a replica. Loading its weights may take longer."""

_log = logging.getLogger(__name__)


class _Worker:
    """The Ray actor. Its engine is opened by a method call, so that an error comes back as it was raised."""

    def open(self, spec: EngineSpec, opener: Opener) -> EngineInfo:
        self._engine = opener(spec)
        info: EngineInfo = self._engine.info
        return info

    def load(self) -> tuple[EngineInfo, float | None]:
        self._engine.load()
        return self._engine.info, self._engine.parameters_billion()

    def step(self, requests: dict[int, TokenRequest]) -> tuple[Sequence[tuple[int, TokenCompletion]], Usage]:
        for ticket, request in requests.items():
            self._engine.submit(ticket, request)
        return list(self._engine.collect()), self._engine.usage


@dataclass(eq=False)
class _Replica:
    actor: Any
    stage: str = "open"
    """The actor's method that the replica has reached: open, load, and then step."""
    call: Any = None
    started_at: float = field(default_factory=monotonic)
    held: dict[int, TokenRequest] = field(default_factory=dict)
    unsent: dict[int, TokenRequest] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)


class ReplicaPool:
    def __init__(
        self,
        spec: EngineSpec,
        address: str,
        replicas: int | None,
        gpus_each: int,
        opener: Opener = open_engine,
    ) -> None:
        self._ray = _ray()
        self._owns_connection = not self._ray.is_initialized()
        self._spec, self._opener = spec, opener
        self._replicas: list[_Replica] = []
        self._unplaced: dict[int, TokenRequest] = {}
        self._homes: dict[int, _Replica] = {}
        self._restarts_left = spec.retries
        self._parameters_billion: float | None = None
        self.usage = Usage()
        try:
            if self._owns_connection:
                _connect(self._ray, address)
            self._count, self._resources = _placement(self._ray.nodes(), replicas, gpus_each)
            # The run's identity comes from a replica, because the driver may have no GPU.
            self._start()
            while self._replicas[0].stage == "open":
                self._pump()
            self._text: TokenEngine = opener(replace(spec, kind=self.info.kind))
        except BaseException:
            self.close()
            raise
        self.chat_template, self.end_ids = self._text.chat_template, self._text.end_ids

    def render(self, messages: Sequence[Message]) -> tuple[int, ...]:
        return self._text.render(messages)

    def encode(self, text: str) -> tuple[int, ...]:
        return self._text.encode(text)

    def decode(self, token_ids: Sequence[int]) -> str:
        return self._text.decode(token_ids)

    def load(self) -> None:
        """Returns when every replica that the cluster has placed is ready; the others join later."""
        while len(self._replicas) < self._count:
            self._start()
        grace_ends = monotonic() + _GRACE_SECONDS
        while True:
            stages = {replica.stage for replica in self._replicas}
            if stages == {"step"} or (stages == {"step", "open"} and monotonic() > grace_ends):
                return
            self._pump()

    def parameters_billion(self) -> float | None:
        return self._parameters_billion

    def submit(self, ticket: int, request: TokenRequest) -> None:
        self._unplaced[ticket] = request

    def collect(self) -> Sequence[tuple[int, TokenCompletion]]:
        return self._pump()

    def close(self) -> None:
        for replica in self._replicas:
            self._ray.kill(replica.actor)
        self._replicas.clear()
        if self._owns_connection:
            self._ray.shutdown()

    def _start(self) -> None:
        actor = self._ray.remote(_Worker).options(scheduling_strategy="SPREAD", **self._resources).remote()
        self._replicas.append(_Replica(actor, call=actor.open.remote(self._spec, self._opener)))

    def _pump(self) -> list[tuple[int, TokenCompletion]]:
        """Give every idle replica its next call, and take the answers that have come."""
        self._place()
        for replica in self._replicas:
            if replica.call is None and replica.stage == "load":
                replica.call = replica.actor.load.remote()
            elif replica.call is None and replica.held:
                replica.call, replica.unsent = replica.actor.step.remote(replica.unsent), {}
        calling = {replica.call: replica for replica in self._replicas if replica.call is not None}
        answered, _ = self._ray.wait(list(calling), timeout=_POLL_SECONDS) if calling else ((), ())
        if not answered and all(
            one.stage == "open" and monotonic() > one.started_at + _START_SECONDS for one in self._replicas
        ):
            raise EngineError(
                f"The Ray cluster has had no room for a replica ({self._resources}) in {_START_SECONDS} s."
                " See what holds its resources with `ray status`."
            )
        return [done for call in answered for done in self._take(calling[call])]

    def _place(self) -> None:
        """Assign new requests to replicas: a fork to the one that has its trace cached, others to the least
        busy.
        """
        if not (ready := [replica for replica in self._replicas if replica.stage == "step"]):
            return
        for ticket, request in self._unplaced.items():
            home = self._homes.pop(request.affinity, None)
            replica = home if home and home in ready else min(ready, key=lambda one: len(one.held))
            self._homes[request.affinity] = replica
            replica.held[ticket] = replica.unsent[ticket] = request
        self._unplaced = {}
        while len(self._homes) > _REMEMBERED_HOMES:
            del self._homes[next(iter(self._homes))]

    def _take(self, replica: _Replica) -> Sequence[tuple[int, TokenCompletion]]:
        call, replica.call = replica.call, None
        try:
            answer = self._ray.get(call)
        except self._ray.exceptions.RayTaskError as error:
            raise EngineError(f"A replica on the Ray cluster failed: {error.cause}") from error
        except self._ray.exceptions.RayError as error:
            self._replace(replica, error)
            return []
        if replica.stage == "open":
            self._adopt(answer)
            replica.stage = "load"
        elif replica.stage == "load":
            self._adopt(answer[0])
            replica.stage, self._parameters_billion = "step", answer[1]
        else:
            finished, usage = answer
            self.usage.decoded_tokens += usage.decoded_tokens - replica.usage.decoded_tokens
            self.usage.prefill_tokens += usage.prefill_tokens - replica.usage.prefill_tokens
            replica.usage = usage
            for ticket, _ in finished:
                del replica.held[ticket]
            return list(finished)
        return []

    def _replace(self, dead: _Replica, error: Exception) -> None:
        self._replicas.remove(dead)
        self._unplaced |= dead.held
        if self._restarts_left:
            self._restarts_left -= 1
            _log.warning("A replica has died. Its work goes to the others, and a new one is started.")
            self._start()
        elif not self._replicas:
            raise EngineError(f"Every replica on the Ray cluster has died, the last with: {error}") from error

    def _adopt(self, found: EngineInfo) -> None:
        known: EngineInfo = getattr(self, "info", found)
        if (known.kind, known.identity) != (found.kind, found.identity):
            raise EngineError(
                f"The cluster's nodes run the model differently: {known.kind} with {dict(known.identity)},"
                f" and {found.kind} with {dict(found.identity)}. Fix --engine, --dtype and --revision."
            )
        self.info: EngineInfo = replace(
            found,
            environment={**found.environment, "replicas": self._count},
            capacity=found.capacity * self._count,
            context_length=min(filter(None, (known.context_length, found.context_length)), default=None),
        )


def _ray() -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise MissingExtraError("--ray", "ray") from None
    return ray


def _connect(ray: Any, address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        # Ray itself goes on trying a closed port for many minutes.
        if port.isdecimal() and "://" not in host:
            socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, ValueError, RuntimeError) as error:
        raise EngineError(
            f"--ray: no Ray cluster answers at {address} ({error}). Start one with `ray start --head`, and"
            " pass the HOST:PORT that it prints."
        ) from error


def _placement(nodes: Sequence[Any], replicas: int | None, gpus_each: int) -> tuple[int, dict[str, float]]:
    """How many replicas there are, and what each reserves."""
    resources = [node["Resources"] for node in nodes if node["Alive"]]
    if any(node.get("GPU") for node in resources):
        room = sum(int(node.get("GPU", 0)) // gpus_each for node in resources)
        count, each = replicas or room, {"num_gpus": float(gpus_each), "num_cpus": 0}
    else:
        cores = [int(node["CPU"]) for node in resources if node.get("CPU", 0) >= 1]
        room, count = sum(cores), replicas or len(cores)
        # Ray gives an actor as many threads as it reserves cores.
        fitting = (n for n in range(max(cores, default=1), 0, -1) if sum(c // n for c in cores) >= count)
        each = {"num_cpus": next(fitting, 1)}
    if not 0 < count <= room:
        raise ThinkledgerError(
            f"--ray: the cluster has room for {room} replicas of this model. Add nodes, or lower --replicas"
            " or the tensor-parallel size."
        )
    return count, each
