import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from gmie_core.method import Head, run_session
from gmie_core.vision.decoding import decode_image
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.tools.explanation import heat_map


@pytest.fixture(scope="module", params=["default", "fast"])
def taught(request, real_data, default):
    """An embedder, a head of four grocery classes, and two more photos of each."""
    embedder = load_embedder(request.param, device="cpu", threads=2)
    folders = [
        real_data / "grocery/train" / name for name in ("Banana", "Cucumber", "Arla-Standard-Milk", "Orange")
    ]
    photos = [
        [decode_image(path.read_bytes()) for path in sorted(folder.iterdir())[:5]] for folder in folders
    ]
    shots = embedder.embed([photo for group in photos for photo in group[:3]])
    head = Head(run_session(None, shots, torch.arange(4).repeat_interleave(3)).state)
    return embedder, head, [[photo.resize((224, 224)) for photo in group[3:]] for group in photos]


def without(photo, heat):
    """The photo with the third of it that is highest in `heat` painted grey."""
    levels = np.asarray(Image.fromarray(heat.numpy()).resize(photo.size, Image.Resampling.BILINEAR))
    pixels = np.array(photo).reshape(-1, 3)
    pixels[levels.ravel().argsort()[-len(pixels) // 3 :]] = 128
    return Image.fromarray(pixels.reshape(*levels.shape, 3))


def test_hiding_the_hot_region_lowers_the_score_more_than_hiding_the_cold_one(taught):
    """On average: where a heap of fruit fills the frame, no third of it matters more than another."""
    embedder, head, photos = taught
    gaps = []
    for row, group in enumerate(photos):
        for photo in group:
            heat = heat_map(embedder, photo, lambda embedding, row=row: head.scores(embedding)[0, row])
            assert heat.min() >= 0
            assert heat.max() == 1
            hot, cold = head.scores(embedder.embed([without(photo, heat), without(photo, -heat)]))[:, row]
            gaps.append(cold - hot)
    assert torch.stack(gaps).mean() > 0.08


def test_of_two_things_in_a_photo_the_map_marks_the_one_asked_about(taught):
    embedder, head, photos = taught
    both = Image.fromarray(np.hstack([photos[0][0], photos[2][0]]))
    for row, side in ((0, 0), (2, 1)):
        heat = heat_map(embedder, both, lambda embedding, row=row: head.scores(embedding)[0, row])
        halves = [half.sum() for half in heat.chunk(2, dim=1)]
        assert halves[side] > 1.5 * halves[1 - side]


def test_the_map_marks_the_lamp_whose_colour_is_asked_about(light):
    def lamps(left, right):
        image = Image.new("RGB", (224, 112), "black")
        ImageDraw.Draw(image).circle((66, 56), 36, left)
        ImageDraw.Draw(image).circle((158, 56), 36, right)
        return image

    red, green = light.embed([lamps("red", "red"), lamps("lime", "lime")])
    heat = heat_map(light, lamps("lime", "red"), lambda embedding: embedding @ (red - green))
    left, right = (half.sum() for half in heat.chunk(2, dim=1))
    assert right > 1.5 * left


def test_siglips_map_from_int8_is_that_from_float32(default, eager, drawings):
    target = default.embed(drawings[2:4]).diff(dim=0)[0]
    ours, exact = (heat_map(each, drawings[3], lambda row: row @ target) for each in (default, eager))
    assert np.corrcoef(ours.flatten(), exact.flatten())[0, 1] > 0.95


def test_a_trained_folder_is_explained_on_the_right_side_despite_its_mirroring(trained_folder, drawings):
    embedder = load_embedder(str(trained_folder), runtime="torch", threads=1)
    image = Image.new("RGB", (96, 64), "grey")
    image.paste(drawings[7].resize((30, 20)), (66, 0))
    target = embedder.embed([image])
    heat = heat_map(embedder, image, lambda embedding: torch.cosine_similarity(embedding, target)[0])
    row, col = np.unravel_index(int(heat.argmax()), heat.shape)
    assert row <= 2
    assert col >= 5


def test_a_score_that_ignores_the_image_gives_an_empty_map_even_in_inference_mode(light, drawings):
    with torch.inference_mode():
        heat = heat_map(light, drawings[0], lambda embedding: 0 * embedding.sum())
    assert heat.shape == (16, 16)
    assert not heat.any()
