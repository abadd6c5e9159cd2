"""vLLM in this process, driven step by step so that forks join its running batch."""

import dataclasses
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from types import ModuleType
from typing import Any

from thinkledger.engines.hardware import best_device, describe_device
from thinkledger.engines.interface import (
    EngineError,
    EngineInfo,
    EngineSpec,
    TokenCompletion,
    TokenRequest,
    Usage,
)
from thinkledger.engines.pretrained import Pretrained, explained
from thinkledger.engines.templates import TEMPLATE_OPTION
from thinkledger.engines.token_requests import StopRule, require_room, scope_salt
from thinkledger.schema.errors import unknown_name

_ENVIRONMENT = {
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_NO_USAGE_STATS": "1",
    # Naming the GPU has started CUDA here, and CUDA does not survive a fork.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
# Compiling takes minutes on a processor, and the warm-up runs a batch of the largest size.
_CPU_DEFAULTS = {"enforce_eager": True, "max_num_batched_tokens": 1024}
_BATCH_SIZE_CPU, _BATCH_SIZE_GPU = 32, 256
_OWN_FLAGS = {
    "model": "--model",
    "tokenizer": "--model, with a folder that holds the tokenizer too",
    "revision": "--revision",
    "trust_remote_code": "--trust-remote-code",
}
"""vLLM arguments that must be set by our own flags, because prompts are made here and must be made for the
model that vLLM loads.
"""
_CAPACITY_OPTIONS = frozenset(
    {
        "async_scheduling", "block_size", "compilation_config", "cpu_offload_gb", "data_parallel_size",
        "disable_log_stats", "distributed_executor_backend", "download_dir", "enable_chunked_prefill",
        "enable_expert_parallel", "enable_prefix_caching", "enforce_eager", "gpu_memory_utilization",
        "kv_cache_memory_bytes", "max_model_len", "max_num_batched_tokens", "max_num_seqs",
        "pipeline_parallel_size", "tensor_parallel_size",
    }
)  # fmt: skip
"""Options that affect only where and how fast a model runs, so a run may resume with other values. Every
other option is part of the run's identity.
"""


@dataclasses.dataclass
class _Pending:
    request: TokenRequest
    generated: list[int] = dataclasses.field(default_factory=list)
    logprobs: list[float] = dataclasses.field(default_factory=list)
    cached_tokens: int | None = None


class VllmEngine(Pretrained):
    def __init__(self, spec: EngineSpec) -> None:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        options = {name.lstrip("-").replace("-", "_"): value for name, value in spec.options.items()}
        for name in options.keys() & _OWN_FLAGS:
            raise EngineError(f"--engine-option {name} is not passed on. Use {_OWN_FLAGS[name]}.")
        if options.get("data_parallel_size", 1) != 1:
            raise EngineError(
                "--engine-option data_parallel_size: vLLM in one process runs one replica. Pass --ray ADDRESS"
                " for more, or start `vllm serve --data-parallel-size N` and pass --base-url."
            )
        super().__init__(dataclasses.replace(spec, options=options))
        device = "cuda" if best_device() == "cuda" else "cpu"
        dtype = options.pop("dtype", spec.dtype)
        self._arguments: dict[str, Any] = {
            **self.loading,
            **(_CPU_DEFAULTS if device == "cpu" else {}),
            "dtype": self.dtype_on(device) if dtype == "auto" else dtype,
            "max_num_seqs": spec.batch_size or (_BATCH_SIZE_CPU if device == "cpu" else _BATCH_SIZE_GPU),
            "generation_config": "vllm",
            **{name: value for name, value in options.items() if name != TEMPLATE_OPTION},
        }
        self._engine: Any = None
        self._pending: dict[str, _Pending] = {}
        self._rule = StopRule(self.end_ids, self.decode)
        self.usage = Usage()
        with explained("--engine-option"):
            self.info = self._describe(device, options)

    def _describe(self, device: str, options: dict[str, Any]) -> EngineInfo:
        n_devices = 1
        for way in ("tensor", "pipeline"):
            n_devices *= int(options.get(f"{way}_parallel_size", 1))
        context = options.get("max_model_len")
        return EngineInfo(
            "vllm",
            identity={
                "revision": self.revision,
                "dtype": self._arguments["dtype"],
                **{name: value for name, value in options.items() if name not in _CAPACITY_OPTIONS},
            },
            environment={
                "version": f"vllm {version('vllm')}",
                "hardware": describe_device(device, n_devices),
            },
            capacity=int(self._arguments["max_num_seqs"]),
            context_length=context if isinstance(context, int) and context > 0 else self.context_length(),
        )

    def load(self) -> None:
        if self._engine is not None:
            return
        with _stdout_to_stderr(), _main_hidden(), explained(f"vLLM cannot load {self.source}"):
            import vllm

            known = [field.name for field in dataclasses.fields(vllm.EngineArgs)]
            for name in self._arguments:
                if name not in known:
                    raise unknown_name("argument of vLLM's engine", name, known)
            # Unless it may shorten the context, vLLM refuses to start where a whole one does not fit.
            self._engine = vllm.LLM(self.source, **{"max_model_len": -1, **self._arguments}).llm_engine
        self.info = dataclasses.replace(self.info, context_length=self._engine.model_config.max_model_len)

    def submit(self, ticket: int, request: TokenRequest) -> None:
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        require_room(request, self.info.context_length)
        with _stdout_to_stderr(), explained("vLLM refused a request"):
            parameters = SamplingParams(
                max_tokens=request.max_tokens,
                temperature=request.sampling.temperature,
                top_p=request.sampling.top_p,
                seed=request.sampling.seed,
                stop_token_ids=sorted(request.stop_ids | (set() if request.ignore_end else self.end_ids)),
                ignore_eos=True,
                logprobs=0,
                detokenize=False,
                output_kind=RequestOutputKind.DELTA,
            )
            prompt = tokens_input(list(request.prompt_ids), **scope_salt(request))
            self._engine.add_request(str(ticket), prompt, parameters)
        self._pending[str(ticket)] = _Pending(request)

    def collect(self) -> Sequence[tuple[int, TokenCompletion]]:
        if not self._pending:
            return []
        finished = []
        with _stdout_to_stderr(), explained(f"vLLM failed while running {self.source}"):
            for output in self._engine.step():
                if output.request_id in self._pending and (completion := self._take(output)):
                    del self._pending[output.request_id]
                    finished.append((int(output.request_id), completion))
                    if not output.finished:
                        self._engine.abort_request([output.request_id])
        return finished

    def _take(self, output: Any) -> TokenCompletion | None:
        pending, news = self._pending[output.request_id], output.outputs[0]
        if news.token_ids and not pending.generated:
            pending.cached_tokens = output.num_cached_tokens
            self.usage.prefill_tokens += len(pending.request.prompt_ids) - (output.num_cached_tokens or 0)
        self.usage.decoded_tokens += len(news.token_ids)
        for token, ranked in zip(news.token_ids, news.logprobs or (), strict=True):
            pending.generated.append(token)
            pending.logprobs.append(ranked[token].logprob)
            if finish := self._rule.finish(pending.request, pending.generated):
                return TokenCompletion(
                    tuple(pending.generated), finish, tuple(pending.logprobs), pending.cached_tokens
                )
        if output.finished:
            raise EngineError(
                f"vLLM gave up a request after {len(pending.generated)} tokens ({news.finish_reason})."
                " Its log above says why; the same command goes on from what is stored."
            )
        return None

    def close(self) -> None:
        if self._engine is not None:
            with _stdout_to_stderr():
                self._engine.engine_core.shutdown()
                self._engine = None
                gc.collect()


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Hide `__main__` while vLLM spawns processes, which would rerun an unguarded script and with it the
    sweep.
    """
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Send stdout to stderr. The file descriptor is redirected too, for vLLM's native code and
    subprocesses.
    """
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
