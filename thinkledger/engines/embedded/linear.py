"""Faster linear layers on x86 processors.

torch's default repacks the weights on every call, and in float32 goes through MKL, which is slow on AMD
processors. oneDNN, also inside torch, takes weights that were packed once.
"""

import platform
from functools import partial

import torch

_TYPICAL_ROWS = 32
_FEW_ROWS = 3
_BLOCK_WEIGHTS = 2**19


def pack_linear_layers(model: torch.nn.Module) -> None:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not (
        is_x86 and torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    ):
        return
    has_bfloat16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()
    for layer in model.modules():
        if type(layer) is not torch.nn.Linear or not layer.weight.is_cpu:
            continue
        if layer.weight.dtype == torch.bfloat16 and not has_bfloat16:
            layer.forward = partial(_multiply_widened, layer.weight.detach(), layer.bias)
        elif layer.weight.dtype in (torch.float32, torch.bfloat16):
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TYPICAL_ROWS)
            layer.forward = partial(_multiply, packed, layer.bias)
            layer.weight = None


def _multiply(packed: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(rows, packed, bias, "none", [], "")


def _multiply_widened(weight: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    """A bfloat16 linear layer computed in float32, for a processor without bfloat16 instructions.

    There, torch's own product gains nothing from batching rows. The weights are converted a block at a time,
    so that each block stays in the processor's cache.
    """
    if rows.shape[:-1].numel() <= _FEW_ROWS:
        return torch.nn.functional.linear(rows, weight, bias)
    wide = rows.flatten(end_dim=-2).float()
    blocks = weight.split(max(1, _BLOCK_WEIGHTS // weight.shape[1]))
    product = torch.cat([_multiply(wide, None, block.float()) for block in blocks]).T
    if bias is not None:
        product += bias
    return product.to(rows.dtype, memory_format=torch.contiguous_format).unflatten(0, rows.shape[:-1])
