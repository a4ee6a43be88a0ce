"""Grouping, the drift score, field accuracy and eviction, on drawn numbers."""

import random

import pytest
import torch
from PIL import Image, ImageDraw

from gmie_service.inference.drift import STEP, WINDOW, DriftWatch, Taught
from gmie_service.inference.grouping import group_alike
from gmie_service.inference.near_copies import RecentPictures, miniature
from gmie_service.registry import Registry, inbox, projects
from gmie_service.registry.field import DRIFT_THRESHOLD, Counts, estimate_accuracy
from gmie_service.registry.plans import StoredFile
from gmie_service.settings import Settings

DIMENSION = 256


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=-1)


@pytest.fixture
def directions():
    generator = torch.Generator().manual_seed(0)
    return lambda count: unit(torch.randn(count, DIMENSION, generator=generator))


@pytest.mark.parametrize("in_common", [0, 5])
def test_groups_are_the_kinds_however_much_all_photos_have_in_common(directions, in_common):
    kinds = torch.tensor([0] * 9 + [1] * 6 + [2] * 4 + [3] * 2 + [4])
    embeddings = in_common * directions(1) + directions(5)[kinds] + 0.4 * directions(len(kinds))
    assert [sorted(rows) for rows in group_alike(embeddings)] == [
        (kinds == kind).nonzero()[:, 0].tolist() for kind in range(5)
    ]


def test_tiny_piles_and_copies_are_grouped_as_a_person_would(directions):
    for count in range(5):
        assert group_alike(directions(count)) == [[row] for row in range(count)]
    assert group_alike(directions(1).repeat(4, 1)) == [[0, 1, 2, 3]]


@pytest.mark.parametrize("classes_sent", [1, 2, 10])
def test_a_common_shift_is_drift_and_a_narrow_mix_of_classes_is_not(directions, classes_sent):
    centres = directions(10)
    taught = Taught(range(10), unit(centres + 0.5 * directions(10)))  # one shot of each
    photos = centres[torch.arange(400) % classes_sent] + 0.5 * directions(400)
    photos[300:] += 0.7 * directions(1)
    watch = DriftWatch()
    scores = {end: watch.score(photos[end - WINDOW : end], taught) for end in range(WINDOW, 401, STEP)}
    assert max(score for end, score in scores.items() if end <= 300) < DRIFT_THRESHOLD
    assert min(score for end, score in scores.items() if end >= 300 + WINDOW) > DRIFT_THRESHOLD


def test_a_small_flaw_or_another_answer_makes_a_new_picture():
    part = Image.new("RGB", (448, 448), "silver")
    flawed = part.copy()
    ImageDraw.Draw(flawed).ellipse((200, 200, 212, 212), "black")
    brighter = part.point(lambda value: value + 5)
    recent = RecentPictures()
    sent = [(part, "good"), (brighter, "good"), (flawed, "good"), (part, "bad"), (part, "good")]
    assert [recent.is_new(miniature(picture), answer) for picture, answer in sent] == [
        True,
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("corner", [(900, 500), (920, 530), (7, 1050)])
def test_a_spot_a_hundredth_of_a_frame_wide_makes_a_new_picture(corner):
    frame, recent = Image.new("RGB", (1920, 1080), "grey"), RecentPictures()
    assert recent.is_new(miniature(frame), "good")
    ImageDraw.Draw(frame).ellipse((*corner, corner[0] + 19, corner[1] + 19), (30, 30, 30))
    assert recent.is_new(miniature(frame), "good")


def test_a_trembling_camera_makes_no_new_picture():
    scene, recent = Image.new("RGB", (641, 481), "white"), RecentPictures()
    ImageDraw.Draw(scene).rectangle((203, 101, 405, 333), "navy")
    frames = scene.crop((0, 0, 640, 480)), scene.crop((1, 1, 641, 481))
    assert [recent.is_new(miniature(frame), "good") for frame in frames] == [True, False]


def test_field_accuracy_and_its_interval_hold_when_doubtful_photos_are_reviewed_first():
    chance, truth, estimates = random.Random(0), 0.2 * 0.4 + 0.8 * 0.95, []
    for _ in range(500):
        bands = [
            Counts(
                sampled=sampled,
                reviewed=reviewed,
                correct=sum(chance.random() < right for _ in range(reviewed)),
            )
            for sampled, reviewed, right in ((40, 40, 0.4), (160, 20, 0.95))
        ]
        estimates.append(estimate_accuracy(bands))
    assert sum(accuracy for accuracy, _ in estimates) / 500 == pytest.approx(truth, abs=0.01)
    assert sum(low <= truth <= high for _, (low, high) in estimates) >= 0.95 * 500
    assert estimate_accuracy([Counts(sampled=40, reviewed=40, correct=16), Counts(sampled=160)]) == (
        None,
        None,
    )
    assert estimate_accuracy([Counts(predictions=9)]) == (None, None)


def test_eviction_leaves_the_newest_of_the_random_share_whatever_the_model_said_of_them(tmp_path):
    registry, chance, drawn = Registry.open(Settings(data_dir=tmp_path)), random.Random(0), []
    registry.migrate()
    with registry.database.write() as session:
        project = projects.create(session, "shop", "light")
        for batch in range(20):
            items = [
                inbox.NewItem(
                    f"{batch:016x}{n:016x}",
                    StoredFile("a.jpg", f"{batch}/{n}", "", 1),
                    "predict",
                    random=chance.random() < 0.2,
                    verdict=inbox.Verdict(top=[(1, chance.random())]),
                )
                for n in range(50)
            ]
            drawn += [item.id for item in items if item.random]
            inbox.add(session, project.id, items)
            inbox.trim(session, project.id, 100)
        left = inbox.listed(session, project.id, "newest", 1000)
    assert len(left) == 100
    assert [item.id for item in left if item.random] == drawn[::-1][:20]
    assert max(item.top[0][1] for item in left[10:] if not item.random) < 0.15
