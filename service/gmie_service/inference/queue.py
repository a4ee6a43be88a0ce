"""The bounded line of images that wait for a backbone."""

import asyncio
import time
from collections.abc import Callable, Sequence

from PIL import Image
from torch import Tensor

from gmie_core.vision.decoding import ImageError, decode_image
from gmie_core.vision.embedding import Embedder


class QueueFullError(Exception):
    """More images are waiting than the queue's capacity."""


class EmbeddingQueue:
    """Shares one embedder among the requests of one event loop.

    A request puts only a few of its images in line at a time, so a large one does not hold up small ones.
    `observe_wait` gets each image's seconds from arrival to its turn, on the embedder's threads.
    """

    def __init__(self, embedder: Embedder, capacity: int, observe_wait: Callable[[float], None]) -> None:
        self._embedder = embedder
        self._capacity = capacity
        self._observe_wait = observe_wait
        self._admitted = 0
        self._closed = False

    async def embed(self, files: Sequence[bytes]) -> list[Tensor | ImageError]:
        """An embedding [d] or the reason for none, for each file. An idle queue takes any request."""
        if self._closed or (self._admitted and self._admitted + len(files) > self._capacity):
            raise QueueFullError
        arrival = time.monotonic()
        turns = asyncio.Semaphore(self._embedder.streams + 1)

        def load(data: bytes) -> Image.Image:
            self._observe_wait(time.monotonic() - arrival)
            return decode_image(data, self._embedder.input_size)

        async def embed_one(data: bytes) -> Tensor | ImageError:
            async with turns:
                if self._closed:
                    raise QueueFullError
                try:
                    return await asyncio.wrap_future(self._embedder.submit(lambda: load(data)))
                except ImageError as error:
                    return type(error)(str(error))  # without the traceback, which holds the pixels

        self._admitted += len(files)
        tasks = [asyncio.create_task(embed_one(data)) for data in files]
        try:
            return await asyncio.gather(*tasks)
        finally:
            self._admitted -= len(files)
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        """Refuse every image that is not yet with the embedder."""
        self._closed = True
