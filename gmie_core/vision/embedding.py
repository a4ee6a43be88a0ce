"""Images to embeddings, through each encoder of a backbone."""

import hashlib
import json
import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.vision.backbones import Source, fetch_backbone
from gmie_core.vision.cores import available_cores
from gmie_core.vision.decoding import decode_image, decode_views
from gmie_core.vision.encoders.colour import Colour
from gmie_core.vision.encoders.pixels import resize
from gmie_core.vision.encoders.siglip import Siglip, SiglipText
from gmie_core.vision.errors import BackboneError, BackboneUnavailableError
from gmie_core.vision.runtimes.devices import CPU, resolve_device
from gmie_core.vision.runtimes.loading import Options, Runtime, load_runtime
from gmie_core.vision.views import Region

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Encoder:
    """One network, or the colour histogram, on its runtime. `runtime` is the name of `engine`."""

    def __init__(self, source: Source, engine: Runtime) -> None:
        self.source = source
        self.engine = engine
        self.name = source.name
        self.fingerprint = source.fingerprint
        self.input_size = source.input_size
        self.runtime = engine.name
        black = np.zeros((self.input_size, self.input_size, 3), np.uint8)
        self.dimension = len(engine.run(black, alone=True))  # also warms the runtime

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "revision": self.source.revision,
            "runtime": self.runtime,
            "dimension": self.dimension,
            "weight": self.source.weight,
            "preprocessing": self.source.preprocessing,
            "licence": self.source.licence,
        }


class Embedder:
    """A loaded backbone. Thread-safe; an image's embedding never depends on other images."""

    def __init__(self, encoders: Sequence[Encoder], device: torch.device = CPU) -> None:
        self.encoders = tuple(encoders)
        self.device = device
        self.name = "+".join(encoder.name for encoder in encoders)
        self.dimension = sum(encoder.dimension for encoder in encoders)
        self.input_size = max(encoder.input_size for encoder in encoders)
        self.streams = max(encoder.engine.streams for encoder in encoders)
        networks = [encoder for encoder in encoders if not isinstance(encoder.source, Colour)]
        self.runtime = "+".join(dict.fromkeys(encoder.runtime for encoder in networks or encoders))
        length = math.hypot(*(encoder.source.weight for encoder in encoders))
        #: The length of each encoder's part of an embedding of unit length.
        self.weights = [encoder.source.weight / length for encoder in encoders]
        #: The usual cosine between the embeddings of two unrelated photos.
        self.unrelated = sum(e.source.unrelated * e.source.weight**2 for e in encoders) / length**2
        recipe = json.dumps([(encoder.fingerprint, encoder.source.weight) for encoder in encoders])
        joint = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        self.fingerprint = joint if len(encoders) > 1 else encoders[0].fingerprint
        self._pool = ThreadPoolExecutor(self.streams, "gmie-embed")
        self._unfinished: set[Future] = set()
        self._text: tuple[SiglipText, Runtime] | None = None
        self._loading_text = threading.Lock()

    def describe(self) -> dict[str, Any]:
        """What a version's manifest records. `preprocessing` holds what all the encoders agree on."""
        first, *others = (encoder.source.preprocessing for encoder in self.encoders)
        shared = {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}
        licences = [encoder.source.licence for encoder in self.encoders if encoder.source.licence]
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "runtime": self.runtime,
            "dimension": self.dimension,
            "preprocessing": shared,
            "licence": " and ".join(dict.fromkeys(licences)) or None,
            "encoders": [encoder.describe() for encoder in self.encoders],
        }

    def embed(self, images: Sequence[Image.Image]) -> Tensor:
        """Float32 [n, d] on the CPU. A backbone of one encoder does not normalise them."""
        if not images:
            return torch.empty(0, self.dimension)
        loaders = (partial(image.convert, "RGB") for image in images)
        return torch.stack(list(self._in_order(map(self.submit, loaders))))

    def embed_encoded(self, files: Iterable[bytes]) -> Iterator[Tensor]:
        """[d] for each file, in order, reading only a few files ahead. Raises ImageError at a bad one."""
        return self._in_order(self.submit(partial(decode_image, data, self.input_size)) for data in files)

    def submit(self, load: Callable[[], Image.Image]) -> Future[Tensor]:
        """Call `load` and embed its RGB image, on one of the embedder's threads."""
        return self._start(lambda: self.combine(self._run(load(), self.encoders)))

    def encode(
        self,
        files: Iterable[bytes],
        views: Sequence[Region | None] = (None,),
        encoders: Sequence[Encoder] | None = None,
    ) -> Iterator[list[Tensor]]:
        """Like `embed_encoded`, but for each file one [views, d_e] from each encoder, or from those given."""
        chosen = self.encoders if encoders is None else encoders

        def start_views(data: bytes) -> Iterator[Future[list[Tensor]]]:
            """Each view gets a thread of its own, and the first to run decodes for all."""
            decoding, decode = threading.Lock(), cache(partial(decode_views, data, self.input_size, views))

            def encode_view(index: int) -> list[Tensor]:
                with decoding:
                    image = decode()[index]
                return self._run(image, chosen)

            return (self._start(partial(encode_view, index)) for index in range(len(views)))

        results = self._in_order(chain.from_iterable(map(start_views, files)))
        while by_view := list(islice(results, len(views))):
            yield [torch.stack(rows) for rows in zip(*by_view, strict=True)]

    def combine(self, parts: Sequence[Tensor]) -> Tensor:
        """Each encoder's [..., d_e] to [..., d], of unit length. A single encoder's stays as it is."""
        if len(self.encoders) == len(parts) == 1:
            return parts[0]
        scaled = [normalize(part, dim=-1) * weight for part, weight in zip(parts, self.weights, strict=True)]
        return torch.cat(scaled, -1)

    def split(self, embedding: Tensor) -> list[Tensor]:
        """[..., d] to parts that `combine` takes back. They point where the encoders' own embeddings do."""
        return list(embedding.split([encoder.dimension for encoder in self.encoders], -1))

    def embed_names(self, texts: Sequence[str]) -> Tensor | None:
        """Class names or descriptions as [n, d], or None if no encoder reads text.

        A row's product with a normalised embedding is SigLIP's cosine between the words and the image.
        The first call, even with no text, loads the text tower.
        """
        for index, encoder in enumerate(self.encoders):
            if isinstance(encoder.source, Siglip):
                tower, runtime = self._text_tower(encoder.source, eager=encoder.runtime == "torch-float32")
                names = torch.zeros(len(texts), self.dimension)
                reading = (self._start(partial(runtime.run, row, False)) for row in tower.tokenise(texts))
                for row, vector in zip(self.split(names)[index], self._in_order(reading), strict=True):
                    row.copy_(normalize(vector, dim=0) / self.weights[index])
                return names
        return None

    def _text_tower(self, image_tower: Siglip, eager: bool) -> tuple[SiglipText, Runtime]:
        with self._loading_text:
            if self._text is None:
                tower = SiglipText(image_tower)
                self._text = tower, load_runtime(tower, Options(CPU, torch.get_num_threads(), eager))
            return self._text

    def _run(self, image: Image.Image, encoders: Sequence[Encoder]) -> list[Tensor]:
        pixels = {size: resize(image, size) for size in {encoder.input_size for encoder in encoders}}
        return [e.engine.run(pixels[e.input_size], alone=len(self._unfinished) <= 1) for e in encoders]

    def _start(self, work: Callable[[], T]) -> Future[T]:
        future = self._pool.submit(work)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _in_order(self, futures: Iterable[Future[T]]) -> Iterator[T]:
        """Their results. `futures` is lazy, and is drawn only far enough ahead to keep the threads busy."""
        ahead: deque[Future[T]] = deque()
        try:
            for future in futures:
                ahead.append(future)
                if len(ahead) > 2 * self.streams:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            for future in ahead:
                future.cancel()


def load_embedder(
    name: str,
    *,
    device: str = "auto",
    runtime: str = "auto",
    threads: int | None = None,
    low_latency: bool = True,
) -> Embedder:
    """Load a preset, or encoders joined by `+`. An encoder that this process has loaded already is shared.

    `runtime` is "auto" for the fastest one that matches float32, or "torch" for eager float32 itself.
    `low_latency` lets a lone image use all the cores, for a second copy of the weights in memory.
    """
    if runtime not in ("auto", "torch"):
        raise BackboneError(f"There is no runtime {runtime!r}. Use 'auto' or 'torch'.")
    options = Options(resolve_device(device), threads or available_cores(), runtime == "torch", low_latency)
    try:
        encoders = [Encoder(source, load_runtime(source, options)) for source in fetch_backbone(name)]
        return Embedder(encoders, options.device)
    except OSError as error:
        raise BackboneUnavailableError(
            f"Could not load {name} ({error}). Its weights must be readable, and GMIE_CACHE_DIR must name "
            "a writable folder with free space."
        ) from error
    except torch.OutOfMemoryError as error:
        if device != "auto":
            raise BackboneUnavailableError(
                f"The GPU has too little free memory for {name}. Free some, or use the device 'cpu'."
            ) from error
    logger.warning("%s runs on the CPU, because the GPU has too little free memory for it.", name)
    return load_embedder(name, device="cpu", runtime=runtime, threads=threads, low_latency=low_latency)
