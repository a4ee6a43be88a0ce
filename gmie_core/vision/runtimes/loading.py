"""Pick the runtime for an encoder, and share it among the backbones of a process."""

import ctypes
import gc
import logging
import platform
import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from gmie_core.vision.encoders.colour import Colour
from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.siglip import SiglipText
from gmie_core.vision.errors import ConversionError
from gmie_core.vision.runtimes.cuda_runtime import CudaRuntime, capturing
from gmie_core.vision.runtimes.devices import CPU, cuda_faults
from gmie_core.vision.runtimes.graph_cache import network_graph
from gmie_core.vision.runtimes.onnx_runtime import OnnxRuntime
from gmie_core.vision.runtimes.torch_runtime import TorchRuntime

logger = logging.getLogger(__name__)


class Runtime(Protocol):
    name: str
    streams: int  # how many inputs it takes to keep it busy

    def run(self, values: np.ndarray, alone: bool) -> Tensor:
        """One input, such as uint8 [size, size, 3], to float32 [d]. `alone`: no other waits for the cores."""


@dataclass(frozen=True)
class Options:
    device: torch.device
    threads: int
    #: Eager float32 itself, in place of the fastest runtime that matches it.
    eager: bool = False
    low_latency: bool = False


_loaded: WeakValueDictionary[tuple[str, Options], Runtime] = WeakValueDictionary()
_loading: defaultdict[tuple[str, Options], threading.Lock] = defaultdict(threading.Lock)


def load_runtime(source: Network | SiglipText | Colour, options: Options) -> Runtime:
    """It is shared by all who ask for it, and freed with the last of them."""
    key = source.fingerprint, options
    with _loading[key]:
        if (runtime := _loaded.get(key)) is None:
            with cuda_faults(options.device):
                runtime = _loaded[key] = _new_runtime(source, options)
            return_freed_memory()
        return runtime


def collect_runtimes() -> None:
    """Free at once the runtimes that nothing uses any more."""
    with capturing:  # freeing the GPU's memory would spoil a capture
        gc.collect()
        torch.cuda.empty_cache()


def return_freed_memory() -> None:
    """glibc keeps freed blocks that lie between used ones: after a load, about a copy of the weights."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _new_runtime(source: Network | SiglipText | Colour, options: Options) -> Runtime:
    if isinstance(source, Colour):
        return OnnxRuntime(source.graph().SerializeToString(), options.threads)
    # A text tower reads a few names in a job, which is not worth a GPU's memory.
    device = options.device if isinstance(source, Network) else CPU
    if options.eager:
        return TorchRuntime(source.build(), device, options.threads)
    if isinstance(source, Network) and device.type == "cuda":
        return CudaRuntime(source, device, options.threads)
    try:
        return OnnxRuntime(network_graph(source), options.threads, options.low_latency)
    except ConversionError as error:
        logger.warning("%s runs on torch, because it does not convert to ONNX: %s", source.name, error)
        return TorchRuntime(source.build(), device, options.threads)
