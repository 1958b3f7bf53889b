"""The time and the memory that work takes on a device."""

import time
from collections.abc import Callable
from typing import TypeVar

import torch

T = TypeVar("T")


def timed(work: Callable[[], T], device: str) -> tuple[T, float, float | None]:
    """The result, the seconds, and the peak of the device's memory in MB, weights included."""
    if device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
    synchronise(device)
    started = time.perf_counter()
    result = work()
    synchronise(device)
    seconds = time.perf_counter() - started
    if device == "cpu":
        return result, seconds, None
    # For MPS, what the driver holds afterwards stands for the peak: torch keeps freed blocks for reuse.
    held = torch.mps.driver_allocated_memory() if device == "mps" else torch.cuda.max_memory_allocated(device)
    return result, seconds, held / 1e6


def synchronise(device: str) -> None:
    if device == "mps":
        torch.mps.synchronize()
    elif device != "cpu":
        torch.cuda.synchronize(device)
