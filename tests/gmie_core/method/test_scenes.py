import zipfile

import pytest
import torch

from gmie_core.method.scenes import BLOCK, SIZE, find_copies, find_scenes, nearly_one_picture
from gmie_core.vision.signature import signature
from gmie_core.vision.views import Region
from tests.support.local_service import photos
from tests.support.scenes import frames, greys, saved_again

WHITE, BLACK = (255, 255, 255), (0, 0, 0)


def signatures(files, region=None):
    return torch.stack([signature(data, region) for data in files])


def labelled(*classes, region=None):
    labels = torch.repeat_interleave(torch.tensor([len(files) for files in classes]))
    return signatures([data for files in classes for data in files], region), labels


def read(folder, count):
    return [path.read_bytes() for path in sorted(folder.iterdir())[:count]]


def test_photos_in_the_same_colours_are_one_scene_within_their_class():
    first, second = [*photos(0, 2), *photos(1, 2), *photos(0, 1, 5)], photos(0, 2, 10)
    assert find_scenes(*labelled(first, second)).tolist() == [0, 0, 2, 2, 0, 5, 5]


def test_grey_photos_share_a_scene_only_with_their_copies():
    files = greys(120)
    assert find_scenes(*labelled([*files, saved_again(files[1])])).tolist() == [0, 1, 2, 3, 4, 1]


@pytest.mark.parametrize("wander", [0, 30])
@pytest.mark.parametrize("colours", [[WHITE], [WHITE, BLACK]], ids=["one class", "two"])
def test_frames_of_a_fixed_camera_are_neither_one_scene_nor_copies(colours, wander):
    shots, labels = labelled(*(frames(colour, wander=wander) for colour in colours))
    assert len(find_scenes(shots, labels).unique()) == len(labels)
    assert (find_copies(signatures(frames(WHITE, 8, 100, wander)), shots[:5]) < 0).all()


@pytest.mark.parametrize(("scale", "quality"), [(1, 90), (0.5, 60), (2, 40)])
@pytest.mark.parametrize("files", [photos(0, 3), photos(0, 1), frames(WHITE)], ids=["three", "one", "frames"])
def test_a_resized_or_saved_copy_is_traced_to_its_original(files, scale, quality):
    copies = signatures([saved_again(data, scale, quality) for data in files])
    assert find_copies(copies, signatures(files)).tolist() == list(range(len(files)))


def test_unreadable_files_match_nothing():
    blank, labels = torch.zeros(4, SIZE), torch.tensor([0, 0, 1, 1])
    assert find_scenes(blank, labels).tolist() == [0, 1, 2, 3]
    assert (find_copies(blank, blank[:1]) < 0).all()
    assert not nearly_one_picture(blank, labels)


def test_a_small_subject_makes_one_picture_until_a_region_is_cut():
    classes = frames(WHITE, wander=0), frames(BLACK, wander=0)
    assert nearly_one_picture(*labelled(*classes))
    assert not nearly_one_picture(*labelled(*classes, region=Region(0.45, 0.43, 0.55, 0.57)))
    assert not nearly_one_picture(*labelled(photos(0), photos(0, 3, 10)))


def test_a_burst_in_a_class_larger_than_a_block_stays_together():
    many = signatures(greys(120, 1)).repeat(BLOCK + 10, 1)
    many[:, :256] = torch.rand(len(many), 256, generator=torch.Generator().manual_seed(0))
    many[-3:] = signatures(photos(0))
    scenes = find_scenes(many, torch.zeros(len(many), dtype=torch.int64))
    assert len(scenes.unique()) == len(many) - 2
    assert len(scenes[-3:].unique()) == 1


@pytest.mark.parametrize("data", ["steel", "cifar100"])
def test_real_photos_without_bursts_are_separate_scenes_and_no_copies(real_data, data):
    names = sorted(path.name for path in (real_data / data / "train").iterdir())[:6]
    shots, labels = labelled(*(read(real_data / data / "train" / name, 20) for name in names))
    assert len(find_scenes(shots, labels).unique()) >= 0.95 * len(labels)
    for label, name in enumerate(names):
        tests = signatures(read(real_data / data / "test" / name, 20))
        assert (find_copies(tests, shots[labels == label]) < 0).all()


def test_real_copies_are_found_and_the_photos_of_a_burst_are_none(real_data):
    with zipfile.ZipFile(real_data / "inputs/copies-as-tests.zip") as archive:
        shots, tests = (
            signatures(archive.read(name) for name in sorted(archive.namelist()) if name.startswith(split))
            for split in ("train", "test")
        )
    assert find_copies(tests, shots).tolist() == list(range(12))
    kiwis, labels = labelled(read(real_data / "grocery/train/Kiwi", 16))
    assert 1 < len(find_scenes(kiwis, labels).unique()) <= 8
    assert (find_copies(kiwis[8:], kiwis[:8]) < 0).all()
