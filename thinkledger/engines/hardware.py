"""Naming the device that a model runs on."""

import platform
import re
from pathlib import Path

import torch


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def has_bfloat16(device: str) -> bool:
    """Whether the device supports bfloat16. NVIDIA's cards before the A100, such as the T4 and the V100, do
    not, and vLLM refuses it there.
    """
    return not device.startswith("cuda") or torch.cuda.get_device_capability(device)[0] >= 8


def describe_device(device: str, count: int = 1) -> str:
    if device.startswith("cuda"):
        name = str(torch.cuda.get_device_name(device))
        return name if count == 1 else f"{count} × {name}"
    if device == "cpu":
        return f"{_processor()} (CPU, threads: {torch.get_num_threads()})"
    return f"{_processor()} ({device})"


def _processor() -> str:
    # On Linux, `platform` knows only the architecture.
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return found[1] if found else platform.processor() or platform.machine()
