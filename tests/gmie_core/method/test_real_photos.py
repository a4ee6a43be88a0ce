"""The method on the default backbone and real photos."""

import pytest
import torch
from torch.nn.functional import normalize

from gmie_core.method import Head, calibrate, cross_validate, find_lookalikes, find_outliers, run_session
from gmie_core.vision.embedding import load_embedder

CLASSES = [
    *("Arla-Standard-Milk", "Arla-Medium-Fat-Milk", "Oatly-Oat-Milk", "Banana", "Kiwi", "Leek"),
    *("Lemon", "Lime", "Orange", "Granny-Smith", "Pink-Lady", "Red-Bell-Pepper"),
]
LABELS = torch.arange(len(CLASSES)).repeat_interleave(5)
TRUTH = torch.arange(len(CLASSES)).repeat_interleave(10)


@pytest.fixture(scope="module")
def photos(real_data):
    embedder = load_embedder("default")

    def embed(folders, count):
        files = [file for folder in folders for file in sorted(folder.iterdir())[:count]]
        return torch.stack(list(embedder.embed_encoded(file.read_bytes() for file in files)))

    return {
        "shots": embed([real_data / "grocery/train" / name for name in CLASSES], 5),
        "tests": embed([real_data / "grocery/test" / name for name in CLASSES], 10),
        "strangers": embed(sorted((real_data / "cifar100/test").iterdir())[1::2], 1),
    }


def teach_one_at_a_time(shots):
    results = [run_session(None, shots[:5], LABELS[:5])]
    for x, y in zip(shots[5:].split(5), LABELS[5:].split(5), strict=True):
        results.append(run_session(results[-1].state, x, y))
    state = results[-1].state
    return results, state, cross_validate(state, shots, LABELS, torch.arange(len(LABELS)) % 5)


def test_the_head_beats_class_means_and_every_loss_falls(photos):
    results, state, _ = teach_one_at_a_time(photos["shots"])
    by_means = (photos["tests"] @ normalize(state.statistics.means).T).argmax(1)
    correct = (Head(state).classify(photos["tests"]) == TRUTH).sum()
    assert correct > (by_means == TRUTH).sum()
    assert correct > 0.8 * len(TRUTH)
    assert [values[-1] < values[0] for values in results[-1].losses.values()] == [True] * 4


def test_taught_things_are_kept_and_others_are_unknown(photos):
    _, state, validation = teach_one_at_a_time(photos["shots"])
    head = Head(state, calibrate(state, validation))
    probabilities, _, unknown = head(photos["tests"])
    assert unknown.float().mean() <= 0.05
    assert head(photos["strangers"])[2].float().mean() >= 0.95
    confidence, predicted = probabilities.max(1)
    assert abs(confidence.mean() - (predicted == TRUTH).float().mean()) < 0.08


@pytest.mark.parametrize(("source", "row"), [("tests", 30), ("strangers", 0)], ids=["a banana", "no grocery"])
def test_a_wrong_photo_among_the_milk_is_the_worst_outlier(photos, source, row):
    shots = photos["shots"].clone()
    shots[2] = photos[source][row]
    _, state, validation = teach_one_at_a_time(shots)
    assert find_outliers(state, validation)[0] == 2


def test_two_milk_cartons_look_alike_and_a_banana_like_nothing_else(photos):
    _, state, validation = teach_one_at_a_time(photos["shots"])
    assert find_lookalikes(state, validation, [1])[0] == (1, 0)
    assert find_lookalikes(state, validation, [3]) == []
