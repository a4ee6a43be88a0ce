import os
import subprocess
import sys
import weakref
from collections import defaultdict
from itertools import count, islice
from pathlib import PurePath
from zipfile import ZipFile

import pytest
import torch
from PIL import Image

from gmie_core.method import Head, run_session
from gmie_core.vision.decoding import ImageError, decode_image
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.encoders.pixels import resize
from gmie_core.vision.errors import BackboneError
from gmie_core.vision.views import CROPS
from gmie_service.backbones import Backbones
from gmie_service.settings import Settings


def test_the_default_runs_in_int8_close_to_float32(default, eager, drawings):
    assert (default.runtime, eager.runtime) == ("onnx-int8", "torch-float32")
    assert default.fingerprint == eager.fingerprint
    ours, reference = default.embed(drawings[:3]), eager.embed(drawings[:3])
    assert ours.shape == (3, 768 + 384 + 125)
    for part, exact in zip(default.split(ours), eager.split(reference), strict=True):
        assert torch.cosine_similarity(part, exact).min() > 0.98


def test_the_presets_fingerprints_never_change(default, light):
    assert default.fingerprint == "7409ffeff7ce677b68f4e6d853f99bb7"
    assert light.fingerprint == "96dfc5cfccf99ca9173c8e9db471fe29"


def test_the_manifest_names_each_networks_revision(default):
    *networks, _ = default.describe()["encoders"]
    revisions = {network["name"]: network["revision"][:7] for network in networks}
    assert revisions == {"siglip-base": "7fd15f0", "dinov2-small": "4610ca1"}


def test_a_head_taught_on_one_runtime_answers_on_the_other(light, real_data):
    eager = load_embedder("light", device="cpu", runtime="torch", threads=torch.get_num_threads())
    folders = sorted((real_data / "grocery/train").iterdir())[::20]
    files = [path.read_bytes() for folder in folders for path in sorted(folder.iterdir())[:5]]
    labels = torch.arange(len(folders)).repeat_interleave(5)
    shots = torch.arange(len(files)) % 5 < 3
    embeddings = [torch.stack(list(embedder.embed_encoded(files))) for embedder in (light, eager)]
    for taught, asked in (embeddings, embeddings[::-1]):
        head = Head(run_session(None, taught[shots], labels[shots]).state)
        assert torch.equal(head.classify(asked), head.classify(taught))
        assert (head.classify(asked) == labels)[~shots].float().mean() >= 0.8


@pytest.mark.parametrize("preset", ["fast", "light", "default"])
def test_lamps_that_differ_only_in_colour_are_told_apart(preset, real_data, light, default):
    embedder = load_embedder(preset, device="cpu", threads=2)
    files, labels = defaultdict(list), defaultdict(list)
    with ZipFile(real_data / "inputs/lamps.zip") as archive:
        for name in archive.namelist():
            split, colour, _ = PurePath(name).parts
            files[split].append(archive.read(name))
            labels[split].append(["red", "amber", "green"].index(colour))
    shots, tests = (torch.stack(list(embedder.embed_encoded(files[split]))) for split in ("train", "test"))
    head = Head(run_session(None, shots, torch.tensor(labels["train"])).state)
    assert (head.classify(tests) == torch.tensor(labels["test"])).float().mean() >= 0.95


def test_the_colour_histogram_shares_a_colour_between_levels_and_favours_the_centre_and_the_vivid():
    colour = load_embedder("colour")
    (plain,) = colour.embed([Image.new("RGB", (9, 9), (255, 0, 16))]).square().view(1, 5, 5, 5)
    torch.testing.assert_close(plain[4, 0, :2], torch.tensor([0.749, 0.251]), atol=1e-3, rtol=0)
    framed = Image.new("RGB", (100, 100), "blue")
    framed.paste("red", (20, 20, 80, 80))
    (shares,) = colour.embed([framed]).square().view(1, 5, 5, 5)
    assert shares[4, 0, 0] > shares[0, 0, 4] > 0.3
    assert shares.sum() == pytest.approx(1)
    lamp = Image.new("RGB", (100, 100), "white")
    lamp.paste("red", (40, 40, 60, 60))
    assert colour.embed([lamp]).square().view(5, 5, 5)[4, 0, 0] > 0.5


def test_an_encoder_gives_the_same_alone_and_in_company(light, drawings, drawing_files):
    alone = load_embedder("vit_small_patch14_dinov2.lvd142m", device="cpu", threads=2)
    assert alone.encoders[0].engine is light.encoders[0].engine
    network, _ = next(light.encode(drawing_files))
    assert torch.equal(network, alone.embed(drawings[:1]))
    assert network.norm() > 10


def test_views_are_encoded_as_the_images_cut_from_the_file(light, drawing_files):
    views = [None, *CROPS]
    for data, parts in zip(drawing_files[:2], light.encode(drawing_files[:2], views), strict=True):
        expected = light.embed([decode_image(data, light.input_size, view) for view in views])
        torch.testing.assert_close(light.combine(parts), expected)
    (colours,) = next(light.encode(drawing_files[1:], views, light.encoders[1:]))
    assert torch.equal(colours, parts[1])


def test_an_embedding_splits_into_weighted_parts_that_combine_again(light, drawings):
    embeddings = light.embed(drawings[:2])
    network, colour = light.split(embeddings)
    torch.testing.assert_close(embeddings.norm(dim=1), torch.ones(2))
    torch.testing.assert_close(colour.norm(dim=1), 0.6 * network.norm(dim=1))
    torch.testing.assert_close(light.combine([7 * network, colour]), embeddings)


def test_an_embedding_is_the_same_alone_and_among_others(light, drawings, drawing_files):
    alone = torch.cat([light.embed([image]) for image in drawings])
    assert torch.equal(light.embed(drawings[::-1]).flip(0), alone)
    assert torch.equal(torch.stack(list(light.embed_encoded(drawing_files))), alone)


def test_the_edges_of_a_wide_image_are_not_cropped():
    wide = Image.new("RGB", (2000, 100), "white")
    wide.paste("red", (0, 0, 50, 100))
    assert (resize(wide, 224)[:, 0] == (255, 0, 0)).all()


@pytest.mark.parametrize("method", ["embed_encoded", "encode"])
def test_an_endless_stream_is_read_only_a_little_ahead(light, drawing_files, method):
    read = count()
    assert len(list(islice(getattr(light, method)(drawing_files[0] for _ in read), 2))) == 2
    assert next(read) < 10


def test_a_bad_file_raises_at_its_own_place(light, drawing_files):
    files = [drawing_files[0], b"", drawing_files[1]]
    for stream in (light.embed_encoded(files), light.encode(files, CROPS[:2])):
        next(stream)
        with pytest.raises(ImageError, match="empty"):
            next(stream)


def test_an_encoder_is_unloaded_with_the_last_backbone_that_uses_it():
    backbones = Backbones(Settings(device="cpu", threads=3), teaching=True)
    engines = [weakref.ref(encoder.engine) for encoder in backbones.get("fast").encoders]
    backbones.get("colour")
    backbones.keep_only(["colour"])
    assert [engine() is not None for engine in engines] == [False, True]


WARM_START = """
import os, sys, time
from gmie_core.vision.embedding import load_embedder
embedder = load_embedder("default", device="cpu", threads=2)
embedder.embed_names(["kiwi"])
assert not {"timm", "transformers", "torch._dynamo"} & sys.modules.keys()
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
busy = time.process_time()
time.sleep(0.3)
assert time.process_time() - busy < 0.02
"""


def test_a_warm_start_needs_no_library_of_networks_and_no_connection_and_then_rests(default):
    default.embed_names([])
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    subprocess.run([sys.executable, "-c", WARM_START], env=environment | {"HF_HUB_OFFLINE": "1"}, check=True)


@pytest.mark.parametrize("options", [{"runtime": "tensorrt"}, {"device": "gpu"}, {"device": "cuda:x"}])
def test_an_unknown_runtime_or_device_is_named(options):
    with pytest.raises(BackboneError, match="There is no"):
        load_embedder("light", **options)
