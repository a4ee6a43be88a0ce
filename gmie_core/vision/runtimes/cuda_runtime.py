"""Run a network on a GPU, in half precision from a CUDA graph."""

import logging
import threading

import numpy as np
import torch
from torch import Tensor

from gmie_core.vision.encoders.network import Network
from gmie_core.vision.runtimes.devices import cuda_faults
from gmie_core.vision.runtimes.fidelity import is_faithful
from gmie_core.vision.runtimes.torch_runtime import CUDA_BATCH, Batcher

logger = logging.getLogger(__name__)

capturing = threading.Lock()  # a process may capture only one graph at a time


class CudaRuntime:
    """Half precision on batches of one fixed size, replayed from a CUDA graph.

    One size means one choice of kernels, so an image's embedding does not depend on its batch. A network
    that overflows in half precision stays in float32, and one that cannot be captured runs eagerly.
    """

    def __init__(self, source: Network, device: torch.device, threads: int) -> None:
        self.streams = threads + 2 * CUDA_BATCH  # one batch gathers while another runs
        self._device = device
        self._network = source.build().to(device)
        size = source.input_size
        self._input = torch.zeros(CUDA_BATCH, size, size, 3, dtype=torch.uint8, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        with torch.no_grad(), torch.cuda.device(device):
            probes = torch.from_numpy(source.probes()).to(device)
            self._half = True
            self._half = is_faithful(self._eager(probes).cpu().numpy(), self._network(probes).cpu().numpy())
            try:
                with capturing:
                    self._capture()
            except RuntimeError as error:
                logger.warning("%s runs without a CUDA graph: %s", source.name, error)
        self.name = f"cuda-float{16 if self._half else 32}{'-graph' if self._graph else ''}"
        self._batcher = Batcher(self._forward, CUDA_BATCH)

    def run(self, values: np.ndarray, alone: bool) -> Tensor:
        with cuda_faults(self._device):
            return self._batcher.run(values)

    def _eager(self, pixels: Tensor) -> Tensor:
        # Autocast frees its cached weights on exit, and a graph would go on reading them.
        with torch.autocast("cuda", torch.float16, enabled=self._half, cache_enabled=False):
            return self._network(pixels).float()

    def _capture(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # lazy set-up must not happen during the capture
            for _ in range(3):
                self._eager(self._input)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        # Other threads may be serving another backbone meanwhile. The outer context restores the current
        # stream, which a failed capture does not.
        with (
            torch.cuda.stream(stream),
            torch.cuda.graph(graph, None, stream, capture_error_mode="thread_local"),
        ):
            self._output = self._eager(self._input)
        self._graph = graph

    def _forward(self, pixels: Tensor) -> Tensor:
        with torch.cuda.device(self._device):
            self._input[: len(pixels)].copy_(pixels)
            if self._graph is None:
                return self._eager(self._input)[: len(pixels)]
            self._graph.replay()
            return self._output[: len(pixels)]
