import asyncio
import io
import threading
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from gmie_core.vision.backbones import fetch_backbone
from gmie_core.vision.decoding import NotAnImageError
from gmie_core.vision.embedding import Embedder
from gmie_service.inference.queue import EmbeddingQueue, QueueFullError


def grey(level):
    file = io.BytesIO()
    Image.new("L", (8, 8), level).save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def line():
    """A queue of capacity 10 over a runtime that records each image's grey level and waits at a gate."""
    gate, seen, waits = threading.Event(), [], []

    def run(pixels, alone):
        assert threading.current_thread() is not threading.main_thread()
        gate.wait(30)
        seen.append(int(pixels[0, 0, 0]))
        return torch.tensor([float(seen[-1])])

    gate.set()
    runtime = SimpleNamespace(name="gated", streams=1, run=run)
    embedder = Embedder(fetch_backbone("default"), runtime, torch.device("cpu"))
    seen.clear()
    yield SimpleNamespace(queue=EmbeddingQueue(embedder, 10, waits.append), gate=gate, seen=seen, waits=waits)
    gate.set()


async def held(line, levels):
    line.gate.clear()
    task = asyncio.create_task(line.queue.embed([grey(level) for level in levels]))
    await asyncio.sleep(0.02)
    return task


def test_a_bad_file_gets_its_error_and_its_neighbours_their_embeddings(line):
    first, bad, last = asyncio.run(line.queue.embed([grey(1), b"text", grey(2)]))
    assert (int(first), type(bad), int(last)) == (1, NotAnImageError, 2)
    assert len(line.waits) == 3


def test_an_idle_queue_takes_more_than_its_capacity(line):
    assert list(map(int, asyncio.run(line.queue.embed([grey(n) for n in range(25)])))) == list(range(25))


def test_a_full_queue_refuses_at_once_and_recovers(line):
    async def scenario():
        busy = await held(line, range(10))
        with pytest.raises(QueueFullError):
            await line.queue.embed([grey(99)])
        line.gate.set()
        await busy
        return await line.queue.embed([grey(99)])

    assert int(asyncio.run(scenario())[0]) == 99


def test_a_small_request_overtakes_a_large_one(line):
    async def scenario():
        requests = [await held(line, range(9)), await held(line, [99])]
        line.gate.set()
        await asyncio.gather(*requests)

    asyncio.run(scenario())
    assert line.seen.index(99) <= 2


def test_a_cancelled_request_is_dropped_and_frees_its_places(line):
    async def scenario():
        (await held(line, range(10))).cancel()
        await asyncio.sleep(0.02)
        following = await held(line, range(100, 110))
        line.gate.set()
        await following

    asyncio.run(scenario())
    assert [level for level in line.seen if level] == list(range(100, 110))


def test_a_closed_queue_refuses(line):
    line.queue.close()
    with pytest.raises(QueueFullError):
        asyncio.run(line.queue.embed([grey(1)]))
