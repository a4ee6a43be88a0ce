"""The bounded line of images that wait for a backbone."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image
from torch import Tensor

from gmie_core.vision.decoding import ImageError, decode_views
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.views import Region
from gmie_service.errors import UnavailableError
from gmie_service.inference.budget import OVERLOADED
from gmie_service.inference.near_copies import Miniature, miniature


class SentFile(NamedTuple):
    filename: str | None
    #: An error stands for a file that was refused unread.
    data: bytes | ImageError


class Embedded(NamedTuple):
    """One region of one file, or the whole of it."""

    filename: str | None
    region: Region | None
    data: bytes
    embedding: Tensor
    miniature: Miniature


class Unreadable(NamedTuple):
    filename: str | None
    region: Region | None
    error: ImageError


@dataclass(eq=False)
class _Request:
    waiting: int
    turns: asyncio.Semaphore
    arrival: float


class _Decoding:
    """Decodes a file once for all its regions, on the thread that first asks."""

    def __init__(self, data: bytes, size: int, regions: Sequence[Region | None]) -> None:
        self._data, self._size, self._regions = data, size, regions
        self._views: dict[Region | None, Image.Image] = {}
        self._lock = threading.Lock()

    def view(self, region: Region | None) -> Image.Image:
        with self._lock:
            if not self._views:
                pictures = decode_views(self._data, self._size, self._regions)
                self._views = dict(zip(self._regions, pictures, strict=True))
        return self._views[region]


class EmbeddingQueue:
    """Shares the backbones among the requests of one event loop.

    A request puts only a few of its images in line at a time, so requests take turns and a large one does
    not hold up small ones. `observe_wait` gets each image's seconds from arrival to its turn, on the
    embedder's threads.
    """

    def __init__(self, capacity: int, observe_wait: Callable[[float], None]) -> None:
        self._capacity = capacity
        self._observe_wait = observe_wait
        self._requests: set[_Request] = set()
        self._closed = False

    async def embed(
        self, embedder: Embedder, files: Sequence[SentFile], regions: Sequence[Region | None]
    ) -> list[Embedded | Unreadable]:
        """One for each file and region, in that order."""
        request = _Request(
            len(files) * len(regions), asyncio.Semaphore(embedder.streams + 1), time.monotonic()
        )
        if self._closed or self._ahead_of(request) >= self._capacity:
            raise UnavailableError(OVERLOADED)
        self._requests.add(request)
        tasks = [asyncio.create_task(self._embed_file(request, embedder, file, regions)) for file in files]
        try:
            return [view for views in await asyncio.gather(*tasks) for view in views]
        finally:
            self._requests.remove(request)
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        """Refuse every image that is not yet with an embedder."""
        self._closed = True

    def _ahead_of(self, request: _Request) -> int:
        """The images that would be served before its last one. No request counts for over a quarter."""
        most = min(request.waiting, max(self._capacity // 4, 1))
        return sum(min(other.waiting, most) for other in self._requests)

    async def _embed_file(
        self, request: _Request, embedder: Embedder, file: SentFile, regions: Sequence[Region | None]
    ) -> Sequence[Embedded | Unreadable]:
        filename, data = file
        if isinstance(data, ImageError):
            request.waiting -= len(regions)
            return [Unreadable(filename, region, data) for region in regions]
        decoding = _Decoding(data, embedder.input_size, regions)

        def load(region: Region | None, miniatures: list[Miniature]) -> Image.Image:
            self._observe_wait(time.monotonic() - request.arrival)
            miniatures.append(miniature(decoding.view(region)))
            return decoding.view(region)

        async def embed_view(region: Region | None) -> Embedded:
            miniatures: list[Miniature] = []
            try:
                async with request.turns:
                    if self._closed:
                        raise UnavailableError(OVERLOADED)
                    embedding = await asyncio.wrap_future(embedder.submit(lambda: load(region, miniatures)))
            finally:
                request.waiting -= 1
            return Embedded(filename, region, data, embedding, miniatures[0])

        tasks = [asyncio.create_task(embed_view(region)) for region in regions]
        try:
            return await asyncio.gather(*tasks)
        except ImageError as error:
            bare = type(error)(str(error))  # without the traceback, which holds the pixels
            return [Unreadable(filename, region, bare) for region in regions]
        finally:
            for task in tasks:
                task.cancel()
