import asyncio
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from gmie_core.vision.decoding import NotAnImageError
from gmie_core.vision.views import Region
from gmie_service.errors import UnavailableError
from gmie_service.inference.budget import ByteBudget
from gmie_service.inference.queue import EmbeddingQueue, SentFile


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def greys(levels):
    return [png(Image.new("L", (8, 8), level)) for level in levels]


class Line:
    """A queue of capacity 8 before an embedder that gives each image's grey level, and waits at a gate."""

    def __init__(self, pool):
        self.gate, self.seen, self.waits = threading.Event(), [], []
        self.gate.set()
        self.queue = EmbeddingQueue(8, self.waits.append)
        self.embedder = SimpleNamespace(
            streams=1, input_size=8, submit=lambda load: pool.submit(self.run, load)
        )

    def run(self, load):
        image = load()
        self.gate.wait(30)
        self.seen.append(image.getpixel((0, 0))[0])
        return torch.tensor([float(self.seen[-1])])

    async def embed(self, files, regions=(None,)):
        views = await self.queue.embed(self.embedder, [SentFile(None, data) for data in files], regions)
        return [int(view.embedding) if hasattr(view, "embedding") else type(view.error) for view in views]

    async def held(self, levels):
        self.gate.clear()
        task = asyncio.create_task(self.embed(greys(levels)))
        await asyncio.sleep(0.02)
        return task


@pytest.fixture
def line():
    with ThreadPoolExecutor(1) as pool:
        line = Line(pool)
        yield line
        line.gate.set()


def test_a_bad_file_gets_its_error_and_its_neighbours_their_embeddings(line):
    assert asyncio.run(line.embed([*greys([1]), b"text", *greys([2])])) == [1, NotAnImageError, 2]
    assert len(line.waits) == 3


def test_each_file_gets_one_result_for_each_region(line):
    halves = Image.new("L", (16, 8), 10)
    halves.paste(20, (8, 0, 16, 8))
    regions = [Region(0.5, 0, 1, 1), Region(0, 0, 0.5, 1), Region(0.5, 0, 1, 1)]
    assert asyncio.run(line.embed([png(halves), b"text"], regions)) == [20, 10, 20, *[NotAnImageError] * 3]


def test_a_batch_far_past_the_capacity_shuts_out_neither_single_images_nor_another_batch(line):
    async def scenario():
        requests = [await line.held(levels) for levels in (range(100), [200], range(100, 150), [201])]
        line.gate.set()
        return await asyncio.gather(*requests)

    assert asyncio.run(scenario()) == [list(range(100)), [200], list(range(100, 150)), [201]]
    assert line.seen.index(200) <= 2


def test_a_full_queue_refuses_at_once_and_recovers(line):
    async def scenario():
        busy = [await line.held([level]) for level in range(8)]
        with pytest.raises(UnavailableError):
            await line.embed(greys([99]))
        line.gate.set()
        await asyncio.gather(*busy)
        return await line.embed(greys([99]))

    assert asyncio.run(scenario()) == [99]


def test_batches_are_refused_before_single_images_are(line):
    async def scenario():
        busy = [await line.held(range(10)) for _ in range(4)]
        with pytest.raises(UnavailableError):
            await line.embed(greys(range(10)))
        single = await line.held([99])
        line.gate.set()
        return (await asyncio.gather(single, *busy))[0]

    assert asyncio.run(scenario()) == [99]


def test_a_cancelled_request_is_dropped_and_frees_its_places(line):
    async def scenario():
        for _ in range(5):
            (await line.held([0] * 10)).cancel()
            await asyncio.sleep(0.02)
        following = await line.held(range(100, 110))
        line.gate.set()
        await following

    asyncio.run(scenario())
    assert line.seen in (list(range(100, 110)), [0, *range(100, 110)])


def test_a_closed_queue_refuses(line):
    line.queue.close()
    with pytest.raises(UnavailableError):
        asyncio.run(line.embed(greys([1])))


def test_the_largest_request_leaves_memory_for_small_ones_and_none_for_a_second_large_one():
    budget = ByteBudget(3200)
    with budget.account() as largest, budget.account() as second, budget.account() as small:
        largest(3200)
        second(400)
        with pytest.raises(UnavailableError):
            second(1)
        small(100)
    with budget.account() as next_one:
        next_one(3200)
