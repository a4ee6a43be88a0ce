import pytest

from gmie_core.data.listing import DataError, NestedFoldersError, split_path
from tests.support.reading import messages, placed, read


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        ("Kiwi/1.jpg Lime/1.PNG", "Kiwi Lime"),
        ("Kiwi/1.jpg", "Kiwi"),
        ("photos/2027/Kiwi/1.jpg photos/2027/Lime/bare", "Kiwi Lime"),
        ("set/Train/Kiwi/1.jpg set/TEST/Kiwi/1.jpg", "Kiwi? Kiwi"),
        ("Training/Kiwi/1.jpg valid/Kiwi/1.jpg Validation/Lime/1.jpg", "Kiwi Lime? Kiwi?"),
        ("test_set/Kiwi/1.jpg training_set/Kiwi/1.jpg val2017/Kiwi/1.jpg", "Kiwi? Kiwi Kiwi?"),
        ("seg_test/seg_test/Kiwi/1.jpg seg_train/seg_train/Kiwi/1.jpg", "Kiwi? Kiwi"),
        ("dev/images/Kiwi/1.jpg train/images/Kiwi/1.jpg", "Kiwi? Kiwi"),
        ("Kiwi/test/1.jpg Kiwi/train/1.jpg Lime/train/1.jpg", "Kiwi? Kiwi Lime"),
        ("Kiwi/1.jpg Lime/1.jpg test/Kiwi/1.jpg", "Kiwi Lime Kiwi?"),
        ("train/Kiwi/1.jpg", "Kiwi"),
        ("test/Kiwi/1.jpg test/Lime/1.jpg", "Kiwi? Lime?"),
        ("test/photos/Kiwi/1.jpg test/photos/Lime/1.jpg", "Kiwi Lime"),
        ("test/test/Kiwi/1.jpg test/train/Kiwi/1.jpg", "Kiwi? Kiwi"),
        ("dev/Kiwi/1.jpg dev/Lime/1.jpg", "Kiwi Lime"),
        ("bus/1.jpg test/1.jpg train/1.jpg", "bus test train"),
        ("bus/1.jpg train/1.jpg train/2.jpg train/more/3.jpg", "bus train train train"),
        ("test/train/1.jpg train/bus/1.jpg train/train/1.jpg", "train? bus train"),
        ("Kiwi/1.jpg Kiwi/more/2.jpg Lime/1.jpg", "Kiwi Kiwi Lime"),
        ("labels/valid/1.jpg labels/invalid/1.jpg", "invalid valid"),
        ("mask/1.jpg no_mask/1.jpg", "mask no_mask"),
        ("Kiwi-!-0.jpg Kiwi-!-1.jpg Oat_1.5-!-0.jpg", "Kiwi Kiwi Oat_1.5"),
    ],
)
def test_folders_give_the_class_and_the_role(images, expected):
    result = read(images)
    assert (placed(result), result.notes) == (expected, [])


@pytest.mark.parametrize(
    ("images", "stray"),
    [
        ("Kiwi/1.jpg Lime/1.jpg", "IMG_7.jpg"),
        ("shop/Kiwi/1.jpg shop/Lime/1.jpg", "shop/IMG_7.jpg"),
        ("shop/Kiwi/1.jpg", "shop/cover.jpg"),
        ("shop/train/Kiwi/1.jpg", "shop/IMG_7.jpg"),
        ("train/Kiwi/1.jpg train/Lime/1.jpg", "train/IMG_7.jpg"),
        ("train/Kiwi/1.jpg train/Lime/1.jpg", "test/unlabelled.jpg"),
        ("Kiwi/1.jpg Lime/1.jpg", "Kiwi/1_mask.png"),
    ],
)
def test_a_loose_picture_is_skipped_and_named(images, stray):
    result = read(f"{images} {stray}")
    assert result.labels == read(images).labels
    assert [note.path for note in result.notes] == [split_path(stray)]


@pytest.mark.parametrize(
    ("images", "top", "leaf", "groups"),
    [
        (
            "shop/Bread/1.jpg shop/Fruit/Apple/Gala/1.jpg shop/Fruit/Kiwi/1.jpg",
            "Bread Fruit Fruit",
            "Bread Gala Kiwi",
            {"Gala": "Apple", "Kiwi": "Fruit"},
        ),
        ("test/Fruit/Kiwi/1.jpg train/Fruit/Kiwi/1.jpg", "Fruit? Fruit", "Kiwi? Kiwi", {"Kiwi": "Fruit"}),
        ("A/test/Kiwi/1.jpg B/train/Leek/1.jpg", "A? B", "Kiwi? Leek", {"Kiwi": "A", "Leek": "B"}),
        (
            "Kiwi/1.jpg Kiwi/2.jpg Kiwi/back/1.jpg Kiwi/front/1.jpg Kiwi/front/2.jpg",
            "Kiwi Kiwi Kiwi Kiwi Kiwi",
            "Kiwi Kiwi back front front",
            {"back": "Kiwi", "front": "Kiwi"},
        ),
        ("Kiwi/1.jpg Kiwi/more/2.jpg", "Kiwi Kiwi", "Kiwi more", {"more": "Kiwi"}),
        ("A/Kiwi/1.jpg A/cover.jpg B/Leek/1.jpg B/cover.jpg", "A B", "Kiwi Leek", {"Kiwi": "A", "Leek": "B"}),
    ],
)
def test_nested_folders_need_to_be_told_which_level_is_the_class(images, top, leaf, groups):
    with pytest.raises(NestedFoldersError, match="`classes`") as caught:
        read(images)
    assert set(caught.value.examples["leaf"]) == set(leaf.replace("?", "").split())
    assert placed(read(images, level="top")) == top
    result = read(images, level="leaf")
    assert placed(result) == leaf
    assert result.details == {name: {"group": group} for name, group in groups.items()}


def test_top_is_honoured_beside_a_single_loose_picture():
    assert placed(read("Kiwi/1.jpg Kiwi/back/1.jpg Kiwi/front/1.jpg", level="top")) == "Kiwi Kiwi Kiwi"
    assert placed(read("shop/1.jpg shop/Fruit/Kiwi/1.jpg shop/Veg/Leek/1.jpg", level="top")) == "Fruit Veg"


def test_a_group_follows_its_class_to_the_exact_name():
    result = read("Fruit/kiwi/a.png Veg/leek/b.png", {"gmie-classes.json": '[{"name": "Kiwi"}]'}, "leaf")
    assert placed(result) == "Kiwi leek"
    assert result.details == {"Kiwi": {"group": "Fruit"}, "leek": {"group": "Veg"}}


def test_two_leaves_of_one_name_are_not_merged_in_silence():
    result = read("Apple/Red/1.jpg Pepper/Red/1.jpg", level="leaf")
    assert not result.details
    assert "'Apple/Red' and 'Pepper/Red' are taught as one class" in messages(result)[0]


def test_one_class_called_photos_is_pointed_out():
    assert "as one class, 'photos'" in messages(read("photos/1.jpg photos/2.jpg"))[0]


def test_train_and_test_are_not_taken_for_two_classes():
    with pytest.raises(DataError, match="no class folders"):
        read("photos/train/1.jpg photos/test/1.jpg")


def test_a_teachable_machine_class_may_hold_a_slash():
    assert placed(read("on/off-!-0.jpg b-!-0.jpg", {"manifest.json": "{}"})) == "b on/off"
