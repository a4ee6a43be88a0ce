"""Run a backbone on torch: eager float32 anywhere, or half precision in a CUDA graph."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gmie_core.vision.backbones import Backbone
from gmie_core.vision.fidelity import is_faithful, probe_images

logger = logging.getLogger(__name__)

CUDA_BATCH = 16


class PixelNetwork(nn.Module):
    """A backbone with its normalisation: pixels [n, size, size, 3] in 0..255 to embeddings [n, d]."""

    network: Any  # its layers differ from one architecture to the next
    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.network = backbone.build()
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(backbone.std).view(3, 1, 1))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)


class Batcher:
    """Joins the images that threads bring while the device is busy. A lone image never waits for company."""

    def __init__(self, forward: Callable[[Tensor], Tensor], batch_size: int) -> None:
        self._forward = forward
        self._batch_size = batch_size
        self._waiting: list[tuple[np.ndarray, Future[Tensor]]] = []
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "gmie-device")

    def run(self, pixels: np.ndarray) -> Tensor:
        result: Future[Tensor] = Future()
        with self._lock:
            self._waiting.append((pixels, result))
        self._thread.submit(self._run_waiting)
        return result.result()

    def _run_waiting(self) -> None:
        with self._lock:
            batch, self._waiting = self._waiting[: self._batch_size], self._waiting[self._batch_size :]
        if not batch:
            return
        try:
            with torch.no_grad():
                embeddings = self._forward(torch.from_numpy(np.stack([pixels for pixels, _ in batch]))).cpu()
        except Exception as error:
            for _, result in batch:
                result.set_exception(error)
        else:
            for (_, result), embedding in zip(batch, embeddings, strict=True):
                result.set_result(embedding.clone())


class TorchRuntime:
    """Eager float32: the reference that the other runtimes are held to."""

    name = "torch-float32"

    def __init__(self, backbone: Backbone, device: torch.device, threads: int) -> None:
        network = PixelNetwork(backbone).to(device)
        if device.type == "cpu":
            torch.set_num_threads(threads)
        batch_size = 1 if device.type == "cpu" else CUDA_BATCH
        self.streams = threads + batch_size
        self._batcher = Batcher(lambda pixels: network(pixels.to(device)), batch_size)

    def run(self, pixels: np.ndarray, alone: bool) -> Tensor:
        return self._batcher.run(pixels)


class CudaRuntime:
    """Half precision on batches of one fixed size, replayed from a CUDA graph.

    One size means one choice of kernels, so an image's embedding does not depend on its batch. A network
    that overflows in half precision stays in float32, and one that cannot be captured runs eagerly.
    """

    def __init__(self, backbone: Backbone, device: torch.device, threads: int) -> None:
        self.streams = threads + 2 * CUDA_BATCH  # one batch gathers while another runs
        self._device = device
        self._network = PixelNetwork(backbone).to(device)
        size = backbone.input_size
        self._input = torch.zeros(CUDA_BATCH, size, size, 3, dtype=torch.uint8, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        with torch.no_grad(), torch.cuda.device(device):
            probes = torch.from_numpy(probe_images(size)).to(device)
            self._half = True
            self._half = is_faithful(self._eager(probes).cpu().numpy(), self._network(probes).cpu().numpy())
            try:
                self._capture()
            except RuntimeError as error:
                logger.warning("%s runs without a CUDA graph: %s", backbone.name, error)
        self.name = f"cuda-float{16 if self._half else 32}{'-graph' if self._graph else ''}"
        self._batcher = Batcher(self._forward, CUDA_BATCH)

    def run(self, pixels: np.ndarray, alone: bool) -> Tensor:
        return self._batcher.run(pixels)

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
