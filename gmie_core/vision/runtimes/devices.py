"""Whether a GPU can be used, at the start and after an error."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gmie_core.vision.errors import BackboneError, CudaFaultError, CudaUnusableError

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")


def resolve_device(device: str) -> torch.device:
    """The device for "cpu", "cuda", "cuda:N" or "auto", which takes a GPU if one runs a kernel."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", device):
        raise BackboneError(f"There is no device {device!r}. Use 'auto', 'cpu' or 'cuda'.")
    if device == "cpu" or (device == "auto" and not torch.cuda.device_count()):
        return CPU
    gpu = torch.device("cuda" if device == "auto" else device)
    if not (problem := _problem(gpu)):
        return gpu
    needs = "It needs NVIDIA's driver 580 or newer, compute capability 7.5 or more, and free memory."
    if device != "auto":
        raise CudaUnusableError(
            f"CUDA was asked for, but cannot be used ({problem}). {needs} Or use the device 'cpu' or 'auto'."
        )
    logger.warning("Using the CPU, because the GPU cannot be used (%s). %s", problem, needs)
    return CPU


@contextmanager
def cuda_faults(device: torch.device) -> Iterator[None]:
    """Turn an error after which the GPU runs nothing more into CudaFaultError. Others pass as they are."""
    try:
        yield
    except (torch.OutOfMemoryError, CudaFaultError):
        raise
    except RuntimeError as error:
        if device.type == "cuda" and _problem(device):
            raise CudaFaultError(f"The GPU has failed ({_first_line(error)}). Restart gmie.") from error
        raise


def _problem(gpu: torch.device) -> str | None:
    """Why the GPU runs no kernel. torch's own `is_available` only counts devices."""
    try:
        _run_a_kernel(gpu)
    except (RuntimeError, AssertionError) as error:  # the latter from a torch built without CUDA
        return _first_line(error)
    return None


def _run_a_kernel(gpu: torch.device) -> None:
    ones = torch.ones(8, 8, device=gpu)
    (ones @ ones).sum().item()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
