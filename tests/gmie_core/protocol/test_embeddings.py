import shutil

import pytest
import torch

from gmie_core.protocol.datasets import ProtocolError, load_dataset
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.encoders.resnet import LAST_LAYER, Descriptor, build_network, save_trained
from gmie_core.vision.views import CROPS
from tests.gmie_core.protocol import layouts


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.setenv("GMIE_CACHE_DIR", str(tmp_path / "cache"))
    return load_dataset("folders", layouts.write_folders(tmp_path / "data", "ab", train=3)).train


def embedder_in(folder, descriptor=LAST_LAYER):
    torch.manual_seed(0)
    save_trained(folder, build_network("resnet20"), 32, descriptor, {})
    return load_embedder(str(folder), device="cpu", runtime="torch", threads=1)


def embed(embedder, samples):
    """The embeddings, and the samples that had to be computed."""
    computed = []
    embeddings = Embeddings(embedder, samples, lambda missing: computed.extend(missing) or missing)
    return embeddings.of(samples)[0], computed


def test_only_images_whose_content_changed_are_embedded_again(tmp_path, samples):
    embedder = embedder_in(tmp_path / "net")
    assert embed(embedder, samples)[1] == samples
    layouts.save_picture(samples[1].source, 5, 5)
    shutil.copy(samples[0].source, samples[4].source)
    vectors, computed = embed(embedder, samples)
    assert computed == [samples[1]]
    assert torch.equal(vectors, embedder.embed([sample.decode() for sample in samples]))


def test_two_descriptors_of_one_network_do_not_share_embeddings(tmp_path, samples):
    embed(embedder_in(tmp_path / "one"), samples)
    assert embed(embedder_in(tmp_path / "two", Descriptor([(7, 1)], False)), samples)[1] == samples


def test_the_crops_of_few_shots_are_embedded_and_cached_apart_from_the_images(tmp_path, samples):
    embedder = embedder_in(tmp_path / "net")
    whole, _ = embed(embedder, samples)
    crops = Embeddings(embedder, samples, cropped=samples).crops(samples)
    [expected] = next(embedder.encode([samples[4].read()], CROPS))
    assert torch.equal(crops[4], expected)
    cached = Embeddings(embedder, samples, lambda _: pytest.fail("embedded again"), samples)
    assert torch.equal(cached.crops(samples)[4], expected)
    assert torch.equal(cached.of(samples)[0], whole)
    assert cached.crops(samples * 4) == {}


def test_a_damaged_cache_is_computed_again(tmp_path, samples):
    embedder = embedder_in(tmp_path / "net")
    before, _ = embed(embedder, samples)
    [shard] = (tmp_path / "cache/embeddings").rglob("*.safetensors")
    shard.write_bytes(shard.read_bytes()[:-9])
    assert torch.equal(embed(embedder, samples)[0], before)


def test_an_unreadable_image_is_named(tmp_path, samples):
    samples[4].source.write_text("not a picture")
    with pytest.raises(ProtocolError, match=r"b/1\.png"):
        embed(embedder_in(tmp_path / "net"), samples)
