"""Where a model runs."""

import re

from simgym.core.errors import SimgymError, unknown


def resolve_device(device: str = "auto") -> str:
    """`auto` takes CUDA if there is one, else the CPU. A device that was asked for and is missing is an error.

    Apple's `mps` is used only when named: on small models the CPU's int8 path is the tested one.
    """
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise unknown("device", device, ("auto", "cpu", "cuda", "mps"))
    kind, _, number = device.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}[kind]
    if int(number or 0) >= present:
        raise SimgymError(f"The device '{device}' is not available to this build of torch. Pass --device cpu.")
    return device


def is_cuda_with_bf16(device: str) -> bool:
    import torch

    return device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)


def scorer_precision(precision: str, device: str) -> str:
    """For a scorer's signature. Each kind of device rounds bf16 in its own way, so their scores must not mix."""
    kind = device.partition(":")[0]
    return f"precision={precision}" + ("" if precision == "fp32" or kind == "cpu" else f",device={kind}")


def training_precision(asked: str, device: str) -> str:
    """`auto` is bf16 where the hardware multiplies it natively."""
    import torch

    if asked != "auto":
        return asked
    native = torch.cpu.get_capabilities().get("avx512_bf16") if device == "cpu" else is_cuda_with_bf16(device)
    return "bf16" if native else "fp32"
