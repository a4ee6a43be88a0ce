"""The method, "unknown" and the warnings on the `light` backbone and real photos."""

import pytest
import torch
from torch.nn.functional import normalize

from gmie_core.method import Head, calibrate, cross_validate, find_lookalikes, find_outliers, run_session
from gmie_core.method.scenes import find_scenes
from gmie_core.vision.embedding import load_embedder
from gmie_core.vision.signature import signature

CLASSES = [
    *("Arla-Standard-Milk", "Arla-Medium-Fat-Milk", "Oatly-Oat-Milk", "Banana", "Kiwi", "Leek"),
    *("Lemon", "Lime", "Orange", "Granny-Smith", "Pink-Lady", "Red-Bell-Pepper"),
]
LABELS = torch.arange(len(CLASSES)).repeat_interleave(5)
TRUTH = torch.arange(len(CLASSES)).repeat_interleave(8)


@pytest.fixture(scope="module")
def photos(real_data):
    embedder = load_embedder("light")

    def read(folders, count):
        return [file.read_bytes() for folder in folders for file in sorted(folder.iterdir())[:count]]

    files = {
        "shots": read([real_data / "grocery/train" / name for name in CLASSES], 5),
        "tests": read([real_data / "grocery/test" / name for name in CLASSES], 8),
        "strangers": read(sorted((real_data / "cifar100/test").iterdir())[1::4], 1),
    }
    return {name: torch.stack(list(embedder.embed_encoded(each))) for name, each in files.items()} | {
        "scenes": find_scenes(torch.stack([signature(data) for data in files["shots"]]), LABELS),
        "unrelated": embedder.unrelated,
    }


def teach(photos, shots=None, count=None):
    shots, labels = (photos["shots"] if shots is None else shots)[:count], LABELS[:count]
    state = run_session(None, shots, labels).state
    validation = cross_validate(state, shots, labels, scenes=photos["scenes"][:count])
    return state, validation, Head(state, calibrate(state, validation, unrelated=photos["unrelated"]))


def test_the_head_beats_class_means(photos):
    state, _, head = teach(photos)
    by_means = (photos["tests"] @ normalize(state.statistics.means).T).argmax(1)
    correct = (head.classify(photos["tests"]) == TRUTH).sum()
    assert correct > (by_means == TRUTH).sum()
    assert correct > 0.8 * len(TRUTH)


def test_taught_things_are_kept_and_others_are_unknown(photos):
    head = teach(photos)[2]
    probabilities, _, unknown = head(photos["tests"])
    assert unknown.float().mean() <= 0.05
    assert head(photos["strangers"])[2].float().mean() >= 0.95
    confidence, predicted = probabilities.max(1)
    assert abs(confidence.mean() - (predicted == TRUTH).float().mean()) < 0.08


def test_one_shot_of_one_class_keeps_its_like_and_refuses_other_kinds(photos):
    head = teach(photos, count=1)[2]
    assert not head(photos["tests"][TRUTH == 0])[2].any()
    assert head(photos["strangers"])[2].float().mean() >= 0.95


@pytest.mark.parametrize(("source", "row"), [("tests", 24), ("strangers", 0)], ids=["a banana", "no grocery"])
def test_a_wrong_photo_among_the_milk_is_the_worst_outlier(photos, source, row):
    shots = photos["shots"].clone()
    shots[2] = photos[source][row]
    assert find_outliers(*teach(photos, shots)[:2])[0] == 2


def test_two_milk_cartons_look_alike_and_a_banana_like_nothing_else(photos):
    state, validation, _ = teach(photos)
    assert find_lookalikes(state, validation, [1])[0] == (1, 0)
    assert find_lookalikes(state, validation, [3]) == []
