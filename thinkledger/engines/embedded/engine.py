"""Loading a model with transformers, and choosing how to decode with it."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from thinkledger.engines.embedded.attention import FAMILIES
from thinkledger.engines.embedded.forward_passes import Decoding
from thinkledger.engines.embedded.plain_decoder import PlainDecoder
from thinkledger.engines.embedded.tree_decoder import TreeDecoder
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
from thinkledger.engines.token_requests import StopRule, require_room
from thinkledger.schema.errors import unknown_name

_BATCH_SIZE, _BATCH_SIZE_CUDA = 32, 128
_OPTIONS = ("device", "cache_gib", TEMPLATE_OPTION)
_DTYPES = ("float32", "bfloat16", "float16")
_LEAST_HOST_CACHE_BYTES = 2**31
_GPU_CACHE_SHARE = 0.6
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""The attention kernels to allow. cuDNN's is left out: it plans anew for each shape, and ours change at every
step.
"""
_READS_PADDING = frozenset({"rwkv", "xlstm", "recurrent_gemma"})

_log = logging.getLogger(__name__)


class EmbeddedEngine(Pretrained):
    def __init__(self, spec: EngineSpec) -> None:
        for name in spec.options:
            if name not in _OPTIONS:
                raise unknown_name("option of the transformers engine", name, _OPTIONS)
        if spec.dtype not in ("auto", *_DTYPES):
            raise unknown_name("dtype", spec.dtype, _DTYPES)
        super().__init__(spec)
        with explained("--engine-option"):
            self._device = str(torch.device(spec.options.get("device") or best_device()))
            self._cache_gib = float(spec.options.get("cache_gib", 0))
            hardware = describe_device(self._device)
        if not 0 <= self._cache_gib < 2**20:
            raise EngineError("--engine-option cache_gib takes a positive number, such as 8.")
        self._dtype = self.dtype_on(self._device) if spec.dtype == "auto" else spec.dtype
        self._batch_size = spec.batch_size or (_BATCH_SIZE_CUDA if "cuda" in self._device else _BATCH_SIZE)
        self._decoder: TreeDecoder | PlainDecoder | None = None
        self.usage = Usage()
        variables = {name: value for name, value in spec.options.items() if name == TEMPLATE_OPTION}
        self.info = EngineInfo(
            "transformers",
            identity={"revision": self.revision, "dtype": self._dtype, **variables},
            environment={
                "version": f"transformers {transformers.__version__}, torch {torch.__version__}",
                "hardware": hardware,
            },
            capacity=self._batch_size,
            context_length=self.context_length(),
        )

    def load(self) -> None:
        if self._decoder is not None:
            return
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        with explained(f"{self.source} cannot be loaded"):
            model, report = transformers.AutoModelForCausalLM.from_pretrained(
                self.source,
                dtype=getattr(torch, self._dtype),
                output_loading_info=True,
                **self.loading,
                # On their way through the CPU, quantised weights would be unpacked, or refused.
                **({"device_map": self._device} if self.quantisation else {}),
                # The default kernel leaves soft-capping out.
                **({"attn_implementation": "eager"} if _caps_attention(self.text_config) else {}),
            )
            if missing := sorted(report["missing_keys"]):
                raise EngineError(
                    f"{self.source} lacks weights such as {missing[0]}, which would be random."
                    " Name a model that was trained to generate text."
                )
            self._decoder = self._decoder_for(model.to(self._device))

    def submit(self, ticket: int, request: TokenRequest) -> None:
        assert self._decoder is not None, "load comes first"
        require_room(request, self.info.context_length)
        self._decoder.add(Decoding(ticket, request))

    def collect(self) -> Sequence[tuple[int, TokenCompletion]]:
        assert self._decoder is not None, "load comes first"
        with (
            explained(f"{self.source} failed while generating"),
            torch.inference_mode(),
            sdpa_kernel(_KERNELS),
        ):
            return self._decoder.step()

    def close(self) -> None:
        self._decoder = None
        torch.cuda.empty_cache()

    def _decoder_for(self, model: Any) -> TreeDecoder | PlainDecoder:
        rule, config = StopRule(self.end_ids, self.decode), model.config
        is_stock = type(model).__module__.startswith("transformers.models.")
        sees_batch = _rotates_by_length(self.text_config) or config.model_type in _READS_PADDING
        if is_stock and config.model_type in FAMILIES and not sees_batch:
            return TreeDecoder(model, rule, self.usage, self._batch_size, self._cache_bytes(model))
        _log.warning(
            "This %s model runs through plain `generate`, so each fork reads its trace again."
            " The results are the same; the vllm engine is faster.",
            config.model_type,
        )
        batch_size = self._batch_size if is_stock and not sees_batch else 1
        return PlainDecoder(model, rule, self.usage, batch_size, self.info.context_length)

    def _cache_bytes(self, model: Any) -> int:
        if self._device.startswith("cuda") and not self._cache_gib:
            return int(_GPU_CACHE_SHARE * torch.cuda.mem_get_info(self._device)[0])
        # Memory is taken only as the cache fills.
        return int(self._cache_gib * 2**30 or max(_LEAST_HOST_CACHE_BYTES, model.get_memory_footprint() / 2))


def _caps_attention(config: Any) -> bool:
    return bool(getattr(config, "attn_logit_softcapping", None))


def _rotates_by_length(config: Any) -> bool:
    """Whether the position encoding depends on length, and so changes with a batch's longest sequence."""
    rope = str(getattr(config, "rope_parameters", None))
    return "dynamic" in rope or "longrope" in rope
