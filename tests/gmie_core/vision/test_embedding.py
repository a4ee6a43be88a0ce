import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
import torch
from PIL import Image

from gmie_core.method import Head, run_session
from gmie_core.vision import onnx_runtime
from gmie_core.vision.backbones import BackboneError, fetch_backbone
from gmie_core.vision.decoding import ImageError
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.torch_runtime import Batcher

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_default_runs_in_int8_close_to_float32(tuned, eager, drawings):
    assert (tuned.runtime, eager.runtime) == ("onnx-int8", "torch-float32")
    assert tuned.describe() | {"runtime": eager.runtime} == eager.describe()
    ours, reference = tuned.embed(drawings[:4]), eager.embed(drawings[:4])
    assert ours.shape == (4, 384)
    assert torch.cosine_similarity(ours, reference).min() > 0.98


def test_a_head_taught_on_one_runtime_answers_on_the_other(tuned, eager, real_data):
    folders = sorted((real_data / "grocery/train").iterdir())[::20]
    files = [path.read_bytes() for folder in folders for path in sorted(folder.iterdir())[:5]]
    labels = torch.arange(len(folders)).repeat_interleave(5)
    shots = torch.arange(len(files)) % 5 < 3
    embeddings = [torch.stack(list(embedder.embed_encoded(files))) for embedder in (tuned, eager)]
    for taught, asked in (embeddings, embeddings[::-1]):
        head = Head(run_session(None, taught[shots], labels[shots]).state)
        assert torch.equal(head.classify(asked), head.classify(taught))
        assert (head.classify(asked) == labels)[~shots].float().mean() >= 0.8


def test_an_embedding_is_the_same_alone_and_among_others(tuned, drawings, drawing_files):
    alone = torch.cat([tuned.embed([image]) for image in drawings])
    assert torch.equal(tuned.embed(drawings[::-1]).flip(0), alone)
    assert torch.equal(torch.stack(list(tuned.embed_encoded(drawing_files))), alone)


def test_the_edges_of_a_wide_image_are_not_cropped(tuned):
    wide = Image.new("RGB", (2000, 100), "white")
    wide.paste("red", (0, 0, 50, 100))
    assert (tuned.backbone.resize(wide)[:, 0] == (255, 0, 0)).all()


def test_an_endless_stream_is_read_only_a_little_ahead(tuned, drawing_files):
    read = count()
    assert len(list(islice(tuned.embed_encoded(drawing_files[0] for _ in read), 2))) == 2
    assert next(read) < 10


def test_a_bad_file_raises_at_its_own_place(tuned, drawing_files):
    stream = tuned.embed_encoded([drawing_files[0], b"", drawing_files[1]])
    assert next(stream).shape == (384,)
    with pytest.raises(ImageError, match="empty"):
        next(stream)


WARM_START = """
import os, sys, time
from gmie_core.vision.embedding import load_embedder
embedder = load_embedder("default", device="cpu", threads=2)
assert not {"timm", "huggingface_hub", "onnx"} & sys.modules.keys()
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
busy = time.process_time()
time.sleep(0.3)
assert time.process_time() - busy < 0.02
"""


def test_a_warm_start_needs_neither_timm_nor_the_hub_and_then_rests(tuned):
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    subprocess.run([sys.executable, "-c", WARM_START], env=environment, check=True)


def test_a_trained_folder_is_converted_once_by_simultaneous_starts(
    trained_folder, drawings, tmp_path, monkeypatch
):
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path))
    conversions, convert = [], onnx_runtime._convert_in_child
    monkeypatch.setattr(
        onnx_runtime, "_convert_in_child", lambda *call: conversions.append(call) or convert(*call)
    )
    with ThreadPoolExecutor() as pool:
        embedders = list(pool.map(lambda _: load_embedder(str(trained_folder), device="cpu"), range(3)))
    assert len(conversions) == 1
    assert embedders[0].runtime == "onnx-float32"
    reference = load_embedder(str(trained_folder), device="cpu", runtime="torch").embed(drawings)
    torch.testing.assert_close(embedders[0].embed(drawings), reference, atol=1e-4, rtol=0)


def test_a_damaged_cached_graph_is_made_again(trained_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(onnx_runtime, "_convert_in_child", lambda *_: b"graph")
    backbone = fetch_backbone(str(trained_folder))
    onnx_runtime.backbone_graph(backbone).write_bytes(b"gra")
    assert onnx_runtime.backbone_graph(backbone).read_bytes() == b"graph"


def test_a_backbone_that_does_not_convert_runs_on_torch(trained_folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "false")
    assert load_embedder(str(trained_folder), device="cpu").describe()["runtime"] == "torch-float32"
    assert "does not convert" in caplog.text


@pytest.mark.parametrize("options", [{"runtime": "tensorrt"}, {"device": "gpu"}, {"device": "cuda:x"}])
def test_an_unknown_runtime_or_device_is_named(options):
    with pytest.raises(BackboneError, match="There is no"):
        load_embedder("default", **options)


def test_images_that_arrive_while_the_device_is_busy_share_a_batch():
    sizes, busy, release = [], threading.Event(), threading.Event()

    def forward(pixels):
        sizes.append(len(pixels))
        busy.set()
        release.wait()
        return pixels * 2

    batcher = Batcher(forward, batch_size=4)
    with ThreadPoolExecutor(7) as pool:
        first = pool.submit(batcher.run, np.array([100]))
        busy.wait()
        others = pool.map(batcher.run, np.arange(6)[:, None])
        while len(batcher._waiting) < 6:
            release.wait(0.01)
        release.set()
        assert [int(first.result()), *map(int, others)] == [200, 0, 2, 4, 6, 8, 10]
    assert sizes == [1, 4, 2]


def test_a_failed_batch_fails_its_callers_and_not_the_next():
    batcher = Batcher(lambda pixels: pixels.view(1, 2), batch_size=4)
    with pytest.raises(RuntimeError):
        batcher.run(np.zeros(3))
    assert batcher.run(np.ones(2)).tolist() == [1, 1]


@needs_cuda
def test_cuda_runs_half_precision_from_a_graph_and_matches_the_cpu(eager, drawings):
    embedder = load_embedder("default", device="cuda")
    assert embedder.runtime == "cuda-float16-graph"
    assert embedder.fingerprint == eager.fingerprint
    assert torch.cosine_similarity(embedder.embed(drawings), eager.embed(drawings)).min() > 0.999


@needs_cuda
def test_on_cuda_an_embedding_is_the_same_alone_and_among_others(drawings):
    embedder = load_embedder("default", device="cuda")
    alone = torch.cat([embedder.embed([image]) for image in drawings])
    torch.testing.assert_close(embedder.embed(drawings * 9), alone.repeat(9, 1), atol=1e-3, rtol=0)
