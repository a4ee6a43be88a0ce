"""Pick the runtime for an encoder, and share it among the backbones of a process."""

import logging
import threading
from collections import defaultdict
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from gmie_core.vision.encoders.colour import Colour
from gmie_core.vision.encoders.network import Network
from gmie_core.vision.encoders.siglip import SiglipText
from gmie_core.vision.errors import ConversionError
from gmie_core.vision.runtimes.cuda_runtime import CudaRuntime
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


_loaded: WeakValueDictionary[tuple, Runtime] = WeakValueDictionary()
_loading: defaultdict[tuple, threading.Lock] = defaultdict(threading.Lock)


def load_runtime(
    source: Network | SiglipText | Colour, device: torch.device, eager: bool, threads: int
) -> Runtime:
    """The fastest runtime that matches float32, or with `eager` float32 itself. Freed with its last user."""
    key = (source.fingerprint, device, eager, threads)
    with _loading[key]:
        if (runtime := _loaded.get(key)) is None:
            with cuda_faults(device):
                runtime = _loaded[key] = _new_runtime(source, device, eager, threads)
        return runtime


def _new_runtime(
    source: Network | SiglipText | Colour, device: torch.device, eager: bool, threads: int
) -> Runtime:
    if isinstance(source, Colour):
        return OnnxRuntime(source.graph().SerializeToString(), threads=1)
    if isinstance(source, SiglipText):  # it reads a few names in a job, which is not worth a GPU's memory
        return TorchRuntime(source.build(), CPU, threads) if eager else OnnxRuntime(network_graph(source), 1)
    if eager:
        return TorchRuntime(source.build(), device, threads)
    if device.type == "cuda":
        return CudaRuntime(source, device, threads)
    try:
        return OnnxRuntime(network_graph(source), threads)
    except ConversionError as error:
        logger.warning("%s runs on torch, because it does not convert to ONNX: %s", source.name, error)
        return TorchRuntime(source.build(), device, threads)
