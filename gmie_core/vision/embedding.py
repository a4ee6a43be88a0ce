"""Images to embeddings, on the best runtime for the machine."""

import logging
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gmie_core.vision.backbones import Backbone, BackboneError, fetch_backbone
from gmie_core.vision.cores import available_cores
from gmie_core.vision.decoding import decode_image
from gmie_core.vision.onnx_runtime import ConversionError, OnnxRuntime, backbone_graph
from gmie_core.vision.torch_runtime import CudaRuntime, PixelNetwork, TorchRuntime

logger = logging.getLogger(__name__)


class Runtime(Protocol):
    name: str
    streams: int  # how many images it takes to keep it busy

    def run(self, pixels: np.ndarray, alone: bool) -> Tensor:
        """uint8 [size, size, 3] to float32 [d]. `alone`: no other image is waiting for the cores."""


class Embedder:
    """One backbone on one runtime. Thread-safe; an image's embedding never depends on other images."""

    def __init__(self, backbone: Backbone, runtime: Runtime, device: torch.device) -> None:
        self.backbone = backbone
        self.name = backbone.name
        self.fingerprint = backbone.fingerprint
        self.input_size = backbone.input_size
        self.runtime = runtime.name
        self.streams = runtime.streams
        self.device = device
        self._runtime = runtime
        self._pool = ThreadPoolExecutor(runtime.streams, "gmie-embed")
        self._unfinished: set[Future[Tensor]] = set()
        self._network: PixelNetwork | None = None
        self._building = threading.Lock()
        self.dimension = self.embed([Image.new("RGB", (1, 1))]).shape[1]  # also warms the runtime

    def describe(self) -> dict[str, Any]:
        """What a version's manifest records."""
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "runtime": self.runtime,
            "dimension": self.dimension,
            "preprocessing": self.backbone.preprocessing,
            "licence": self.backbone.licence,
        }

    def embed(self, images: Sequence[Image.Image]) -> Tensor:
        """Float32 [n, d] on the CPU, not normalised."""
        if not images:
            return torch.empty(0, self.dimension)
        return torch.stack(list(self._stream(partial(image.convert, "RGB") for image in images)))

    def embed_encoded(self, files: Iterable[bytes]) -> Iterator[Tensor]:
        """[d] for each file, in order, reading only a few files ahead. Raises ImageError at a bad one."""
        return self._stream(partial(decode_image, data, self.input_size) for data in files)

    def submit(self, load: Callable[[], Image.Image]) -> Future[Tensor]:
        """Call `load` and embed its RGB image, on one of the embedder's threads."""
        future = self._pool.submit(self._embed_one, load)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def network(self) -> PixelNetwork:
        """The float32 torch network on `device`, for gradients. Built on first use."""
        with self._building:
            if self._network is None:
                self._network = PixelNetwork(self.backbone).to(self.device)
            return self._network

    def _embed_one(self, load: Callable[[], Image.Image]) -> Tensor:
        pixels = self.backbone.resize(load())
        return self._runtime.run(pixels, alone=len(self._unfinished) <= 1)

    def _stream(self, loaders: Iterable[Callable[[], Image.Image]]) -> Iterator[Tensor]:
        ahead: deque[Future[Tensor]] = deque()
        try:
            for load in loaders:
                ahead.append(self.submit(load))
                if len(ahead) > 2 * self.streams:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            for future in ahead:
                future.cancel()


def load_embedder(
    name: str, *, device: str = "auto", runtime: str = "auto", threads: int | None = None
) -> Embedder:
    """Load a preset, a timm name or a folder.

    `runtime` is "auto" for the fastest one that matches float32, or "torch" for eager float32 itself.
    """
    if runtime not in ("auto", "torch"):
        raise BackboneError(f"There is no runtime {runtime!r}. Use 'auto' or 'torch'.")
    target = resolve_device(device)
    make_runtime = TorchRuntime if runtime == "torch" else _tuned_runtime
    try:
        backbone = fetch_backbone(name)
        return Embedder(backbone, make_runtime(backbone, target, threads or available_cores()), target)
    except OSError as error:
        raise BackboneError(
            f"Could not load {name} ({error}). Its weights must be readable, and GMIE_CACHE_DIR must name "
            "a writable folder with free space."
        ) from error


def _tuned_runtime(backbone: Backbone, device: torch.device, threads: int) -> Runtime:
    if device.type == "cuda":
        return CudaRuntime(backbone, device, threads)
    try:
        return OnnxRuntime(backbone_graph(backbone), threads)
    except ConversionError as error:
        fallback = TorchRuntime(backbone, device, threads)
        logger.warning("%s runs on torch, because it does not convert to ONNX: %s", backbone.name, error)
        return fallback


def resolve_device(device: str) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise BackboneError(f"There is no device {device!r}. Use 'auto', 'cpu' or 'cuda'.")
    if device != "cpu" and not torch.cuda.is_available():
        raise BackboneError("CUDA was asked for, but torch finds no GPU. Use the device 'cpu' or 'auto'.")
    return torch.device(device)
