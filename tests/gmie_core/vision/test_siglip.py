import pytest
import torch
from safetensors.torch import save_file
from torch.nn.functional import normalize

from gmie_core.vision.backbones import fetch_backbone, resolve_backbone
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.encoders.siglip import SiglipText, as_words
from gmie_core.vision.errors import BackboneError

NAMES = ["Banana", "Red-Bell-Pepper", "Green-Bell-Pepper", "Arla-Standard-Milk"]


@pytest.fixture
def folder(default, tmp_path):
    """A copy of SigLIP's repository on the hub."""
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (tmp_path / name).symlink_to(default.encoders[0].source.weights.with_name(name))
    return tmp_path


def test_names_alone_find_their_photos_with_siglips_own_cosine(default, real_data):
    files = [min((real_data / "grocery/train" / name).iterdir()).read_bytes() for name in NAMES]
    embeddings, names = torch.stack(list(default.embed_encoded(files))), default.embed_names(NAMES)
    assert (embeddings @ names.T).argmax(1).tolist() == [0, 1, 2, 3]

    tower = SiglipText(default.encoders[0].source)
    exact = normalize(tower.build()(torch.from_numpy(tower.tokenise(NAMES))))
    cosines = normalize(default.split(embeddings)[0]) @ exact.T
    torch.testing.assert_close(embeddings @ names.T, cosines, atol=0.005, rtol=0)
    assert not names[:, 768:].any()


def test_a_backbone_without_siglip_reads_no_names(light):
    assert light.embed_names(NAMES) is None


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Golden-Delicious", "Golden Delicious"),
        ("pickup_truck", "pickup truck"),
        ("RedOnion", "Red Onion"),
        ("001.Black_footed_Albatross", "001 Black footed Albatross"),
        ("fruit/apple (green)", "fruit apple green"),
        ("McIntosh iPhone 1.5", "McIntosh iPhone 1.5"),
    ],
)
def test_a_name_is_read_as_words(name, words):
    assert as_words(name) == words


def test_a_prompt_is_lower_case_and_ends_in_padding(default):
    tower = SiglipText(default.encoders[0].source)
    upper, lower, long = tower.tokenise(["PICKUP_TRUCK", "pickup truck", "kiwi " * 500]).tolist()
    assert upper == lower == [*lower[:6], *[1] * 58]
    assert (len(long), long.count(1), long[-1]) == (64, 1, 1)


def test_any_text_gets_an_embedding_that_does_not_depend_on_the_others(default):
    texts = ["", "---", "Яблоко 🍎", "</s>\0"]
    names = default.embed_names(texts)
    assert names.isfinite().all()
    assert torch.equal(default.embed_names(texts[2:3]), names[2:3])
    assert default.embed_names([]).shape == (0, default.dimension)


def test_folders_make_the_same_backbone_as_the_preset(default, folder):
    copied = load_embedder(f"{folder}+dinov2-small+colour", device="cpu", threads=2)
    assert (copied.name, copied.fingerprint) == (f"{folder}+dinov2-small+colour", default.fingerprint)
    assert torch.equal(copied.embed_names(NAMES[:1]), default.embed_names(NAMES[:1]))


def test_a_folder_without_the_tokenizer_is_refused(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(BackboneError, match=r"No such file.*tokenizer\.json"):
        resolve_backbone(str(folder))


def test_weights_that_lack_layers_are_refused(folder):
    (folder / "model.safetensors").unlink()
    (folder / "config.json").unlink()
    (folder / "config.json").write_text('{"model_type": "siglip", "vision_config": {"num_hidden_layers": 1}}')
    save_file({"logit_scale": torch.ones(1)}, folder / "model.safetensors")
    with pytest.raises(BackboneError, match="is missing"):
        fetch_backbone(str(folder))[0].build()
