"""Run a network on eager torch, in float32."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from gmie_core.vision.runtimes.devices import cuda_faults

CUDA_BATCH = 16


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
    """The reference that the other runtimes are held to."""

    name = "torch-float32"

    def __init__(self, network: nn.Module, device: torch.device, threads: int) -> None:
        network.to(device)
        if device.type == "cpu":
            torch.set_num_threads(threads)
        batch_size = 1 if device.type == "cpu" else CUDA_BATCH
        self.streams = threads + batch_size
        self._device = device
        self._batcher = Batcher(lambda values: network(values.to(device)), batch_size)

    def run(self, values: np.ndarray, alone: bool) -> Tensor:
        with cuda_faults(self._device):
            return self._batcher.run(values)
