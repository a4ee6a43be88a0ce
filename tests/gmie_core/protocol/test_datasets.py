import pickle
import shutil

import numpy as np
import pytest

from gmie_core.protocol.datasets import ProtocolError, load_dataset
from tests.gmie_core.protocol import layouts


def test_cifar_rows_become_upright_rgb_images(tmp_path):
    dataset = load_dataset("cifar100", layouts.write_cifar(tmp_path))
    assert (len(dataset.classes), len(dataset.train), len(dataset.test)) == (6, 36, 12)
    assert dataset.train[8].label == 2
    assert np.array_equal(dataset.train[8].decode(), layouts.picture(2, 1))


def test_cifar_as_python_2_pickled_it_loads(tmp_path):
    pixels = layouts.picture(0, 0).transpose(2, 0, 1).tobytes()
    batch = (
        b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T\x00\x0c\x00\x00" + pixels + b"tb"
        b"U\x0bfine_labels]K\x00au."
    )
    (layouts.write_cifar(tmp_path) / "cifar-100-python/test").write_bytes(batch)
    [sample] = load_dataset("cifar100", tmp_path).test
    assert np.array_equal(sample.decode(), layouts.picture(0, 0))


def test_a_pickle_that_holds_more_than_arrays_is_refused(tmp_path):
    (layouts.write_cifar(tmp_path) / "cifar-100-python/train").write_bytes(pickle.dumps(print))
    with pytest.raises(ProtocolError, match=r"calls builtins\.print"):
        load_dataset("cifar100", tmp_path)


def test_mini_imagenet_labels_follow_first_appearance(tmp_path):
    dataset = load_dataset("miniimagenet", layouts.write_mini_imagenet(tmp_path))
    assert dataset.classes[:2] == ["n00000900", "n00000899"]
    assert (len(dataset.train), len(dataset.test)) == (36, 12)
    assert all(
        sample.name.startswith(dataset.classes[sample.label]) for sample in dataset.train + dataset.test
    )


def test_an_empty_row_in_mini_imagenets_list_adds_no_class(tmp_path):
    clean = load_dataset("miniimagenet", layouts.write_mini_imagenet(tmp_path))
    table = tmp_path / "miniimagenet/split/train.csv"
    table.write_text(table.read_text().replace("\n", "\n,\n", 2).replace(",", ";"), "utf-8-sig")
    dataset = load_dataset("miniimagenet", tmp_path)
    assert dataset.classes == clean.classes
    assert [(s.name, s.label) for s in dataset.train] == [(s.name, s.label) for s in clean.train]


def test_an_image_that_has_gone_is_named(tmp_path):
    sample = load_dataset("cub200", layouts.write_cub(tmp_path)).train[0]
    sample.source.unlink()
    with pytest.raises(ProtocolError, match=f"Cannot read the image .*{sample.source.name}"):
        sample.read()


def test_folders_may_be_splits_of_any_name_or_have_a_label_file(tmp_path):
    for number, name in enumerate(["Training/0.png", "Training/1.png", "valid/2.png", "valid/3.png"]):
        layouts.save_picture(tmp_path / name, 0, number)
    layouts.write_lines(tmp_path / "labels.csv", ["file,label", "0.png,b", "1.png,a", "2.png,b"])
    dataset = load_dataset("folders", tmp_path)
    assert dataset.classes == ["a", "b"]
    assert [(s.source.name, s.label) for s in dataset.train + dataset.test] == [
        ("1.png", 0),
        ("0.png", 1),
        ("2.png", 1),
    ]
    assert dataset.notes == ["Skipped 'valid/3.png': it has no row in the label file."]


def test_the_plain_few_shot_split_of_mini_imagenet_is_refused(tmp_path):
    layouts.write_mini_imagenet(tmp_path)
    layouts.write_lines(tmp_path / "miniimagenet/split/test.csv", ["filename,label", "x.jpg,n1"])
    with pytest.raises(ProtocolError, match=r"line 2 of 'split/test\.csv': there is no image 'x\.jpg'"):
        load_dataset("miniimagenet", tmp_path)
    layouts.save_picture(tmp_path / "miniimagenet/images/x.jpg", 0, 0)
    with pytest.raises(ProtocolError, match="Use the FSCIL split"):
        load_dataset("miniimagenet", tmp_path)


@pytest.mark.parametrize("folder", [".", "CUB_200_2011"])
def test_cub_follows_its_lists_from_the_folder_or_its_parent(tmp_path, folder):
    dataset = load_dataset("cub200", layouts.write_cub(tmp_path) / folder)
    assert dataset.classes[0] == "001.Bird_0"
    assert (len(dataset.train), len(dataset.test)) == (36, 12)
    assert (dataset.test[2].name, dataset.test[2].label) == ("002.Bird_1/Bird_1_0000.jpg", 1)


def test_class_folders_skip_clutter_and_take_nested_and_upper_case_files(tmp_path):
    layouts.write_folders(tmp_path, "ab", train=2)
    layouts.save_picture(tmp_path / "train/a/day 2/X.JPG", 0, 9)
    for clutter in (
        "a/.DS_Store",
        "a/._0.png",
        "b/Thumbs.db",
        "__MACOSX/a/0.png",
        ".cache/0.png",
        "notes.txt",
    ):
        layouts.write_lines(tmp_path / "train" / clutter, ["clutter"])
    dataset = load_dataset("folders", tmp_path)
    assert [s.name for s in dataset.train] == ["a/0.png", "a/1.png", "a/day 2/X.JPG", "b/0.png", "b/1.png"]


def test_a_class_without_test_images_does_not_shift_the_other_labels(tmp_path):
    shutil.rmtree(layouts.write_folders(tmp_path, "abc", test=1) / "test/a")
    assert [sample.label for sample in load_dataset("folders", tmp_path).test] == [1, 2]


def test_an_unusable_class_folder_is_named(tmp_path):
    layouts.save_picture(layouts.write_folders(tmp_path, "ab") / "test/z/0.png", 0, 0)
    with pytest.raises(ProtocolError, match=r"test/z/0\.png is of a class with no training images"):
        load_dataset("folders", tmp_path)
    (tmp_path / "train/z").mkdir()
    with pytest.raises(ProtocolError, match="train/z holds no images"):
        load_dataset("folders", tmp_path)


@pytest.mark.parametrize("name", ["cifar100", "miniimagenet", "cub200", "folders"])
def test_a_folder_without_the_data_is_refused(tmp_path, name):
    with pytest.raises(ProtocolError, match=tmp_path.name):
        load_dataset(name, tmp_path)
