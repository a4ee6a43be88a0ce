import io
import tracemalloc
import unicodedata
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmie_service.errors import InvalidError, TooLargeError
from gmie_service.intake.archive import stage_archive
from gmie_service.intake.staging import staging
from gmie_service.registry import Registry
from gmie_service.settings import Settings
from tests.support.pictures import drawing, zipped

PHOTO = drawing(0, 0)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    registry = Registry.open(Settings(data_dir=tmp_path_factory.mktemp("archive") / "data"))
    registry.database.migrate()
    return registry


@pytest.fixture(scope="module")
def read(registry):
    def read(archive, encoding=None, **limits):
        """Each image's class and role, and the warnings."""
        with staging(registry, "0") as stage:
            upload = stage_archive(stage, Settings(**limits), io.BytesIO(archive), encoding)
        return [(each.name, each.role) for each in upload.examples], [
            each.message for each in upload.findings
        ]

    return read


def of_photos(*names):
    return zipped(dict.fromkeys(names, PHOTO))


def unflagged(name, encoding):
    """An archive whose one name is in `encoding` and does not say so, as macOS and Windows write them."""
    raw = name.encode(encoding)
    return of_photos("x" * len(raw)).replace(b"x" * len(raw), raw)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Kiwi/1.jpg", "Lime/1.PNG"], [("Kiwi", "shot"), ("Lime", "shot")]),
        (["Kiwi/1.jpg"], [("Kiwi", "shot")]),
        (["photos/2027/Kiwi/1.jpg", "photos/2027/Lime/no extension"], [("Kiwi", "shot"), ("Lime", "shot")]),
        (["photos\\Kiwi\\1.jpg", "photos\\Lime\\1.jpg"], [("Kiwi", "shot"), ("Lime", "shot")]),
        (["./Kiwi/1.jpg", "/Lime/1.jpg"], [("Kiwi", "shot"), ("Lime", "shot")]),
        (["set/Train/Kiwi/1.jpg", "set/TEST/Kiwi/1.jpg"], [("Kiwi", "test"), ("Kiwi", "shot")]),
        (["train/Kiwi/1.jpg"], [("Kiwi", "shot")]),
        (["test/Kiwi/1.jpg"], [("Kiwi", "test")]),
        (["bus/1.jpg", "test/1.jpg", "train/1.jpg"], [("bus", "shot"), ("test", "shot"), ("train", "shot")]),
        (["test/train/1.jpg", "train/train/1.jpg"], [("train", "test"), ("train", "shot")]),
        (
            ["Kiwi/1.jpg", "Kiwi/more/2.jpg", "Lime/1.jpg"],
            [("Kiwi", "shot"), ("Kiwi", "shot"), ("Lime", "shot")],
        ),
    ],
)
def test_folders_give_the_class_and_the_role(read, names, expected):
    assert read(of_photos(*names)) == (expected, [])


@pytest.mark.parametrize(
    "names",
    [
        ["Fruit/Kiwi/1.jpg", "Greens/Leek/1.jpg"],
        ["photos/cover.jpg", "photos/Kiwi/1.jpg"],
        ["train/Fruit/Kiwi/1.jpg", "test/Fruit/Kiwi/1.jpg"],
    ],
)
def test_a_layout_that_can_be_read_in_two_ways_is_refused(read, names):
    with pytest.raises(InvalidError, match=r"Kiwi/1\.jpg"):
        read(of_photos(*names))


def test_system_files_pass_in_silence_and_strays_are_named(read):
    junk = [
        "__MACOSX/shop/Kiwi/._1.jpg",
        "shop/.DS_Store",
        "shop/Kiwi/Thumbs.db",
        "shop/Kiwi/._1.jpg",
        "shop/Empty/",
    ]
    strays = {
        "shop/README.txt": b"hello",
        "shop/Kiwi/2.jpg": b"",
        "cover.jpg": PHOTO,
        "shop/.cache/1.jpg": PHOTO,
    }
    examples, warnings = read(zipped({"shop/Kiwi/1.jpg": PHOTO} | dict.fromkeys(junk, b"\0\5\26\7") | strays))
    assert examples == [("Kiwi", "shot")]
    assert sorted(warning.split("'")[1] for warning in warnings) == sorted(strays)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Crème", "utf-8"),
        (unicodedata.normalize("NFD", "Crème 곽"), "utf-8"),
        ("Crème", "cp437"),
        ("Smørrebrød", "cp850"),
        ("Öl", "cp850"),
    ],
)
def test_names_from_macos_and_western_windows_read_as_typed(read, name, encoding):
    assert read(unflagged(f"{name}/1.jpg", encoding))[0] == [(unicodedata.normalize("NFC", name), "shot")]


@pytest.mark.parametrize(
    ("name", "encoding"), [("곽", "cp949"), ("りんご", "cp932"), ("苹果", "gbk"), ("Яблоко", "cp866")]
)
def test_names_in_another_code_page_are_asked_about_and_never_guessed(read, name, encoding):
    archive = unflagged(f"{name}/1.jpg", encoding)
    with pytest.raises(InvalidError, match="`encoding`"):
        read(archive)
    assert read(archive, encoding)[0] == [(name, "shot")]


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (b"", "cannot be read"),
        (of_photos("Kiwi/1.jpg")[:-30], "cannot be read"),
        (zipped({}), "no image"),
        (of_photos("1.jpg"), "no image in a class folder"),
        (zipped({"Kiwi/1.jpg": PHOTO[:2000]}), "'Kiwi/1.jpg' cannot be used"),
        (zipped({"Kiwi/1.jpg": PHOTO}, zipfile.ZIP_BZIP2), "Deflate"),
        (
            zipped({"Kiwi/1.jpg": PHOTO}, zipfile.ZIP_STORED).replace(b"JFIF", b"JFIG"),
            "'Kiwi/1.jpg' in the archive",
        ),
    ],
    ids=["empty file", "cut off", "no entry", "no folder", "truncated photo", "bzip2", "wrong CRC"],
)
def test_a_bad_archive_is_refused_with_its_cause(read, archive, cause):
    with pytest.raises(InvalidError, match=cause):
        read(archive)


@pytest.mark.parametrize(
    "limit", [{"max_image_bytes": 10**6}, {"max_archive_bytes": 10**7}, {"max_archive_entries": 1000}]
)
def test_past_a_limit_the_refusal_needs_little_memory(read, limit):
    many = "max_archive_entries" in limit
    archive = zipped({f"a/{n}": b"" for n in range(20_000)} if many else {"Kiwi/bomb.png": bytes(50_000_000)})
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            read(archive, **limit)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


PARTS = st.sampled_from(["..", ".", "", "train", "test", "a", "C:", " ", "__MACOSX"]) | st.text(
    st.characters(codec="utf-8"), max_size=4
)


@settings(max_examples=100)
@given(st.lists(st.lists(PARTS, min_size=1, max_size=5).map("/".join), max_size=4))
def test_no_name_crashes_the_reader_or_leaves_a_file_anywhere(read, registry, tmp_path_factory, names):
    with suppress(InvalidError):
        examples, _ = read(of_photos(*(f"{name}.jpg" for name in names)))
        assert 0 < len(examples) <= len(names)
    [folder] = tmp_path_factory.getbasetemp().glob("archive[0-9]*")
    assert {path.name for path in folder.rglob("*") if path.is_file()} <= {
        "gmie.db",
        "gmie.db-wal",
        "gmie.db-shm",
    }


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(-160, 60), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_headers_give_the_photos_or_a_refusal(read, changes):
    archive = bytearray(of_photos("Kiwi/1.jpg", "Lime/1.jpg"))
    for position, value in changes:
        archive[position] = value
    with suppress(InvalidError, TooLargeError):
        assert len(read(bytes(archive))[0]) <= 2


def test_train_and_test_are_not_taken_for_two_classes(read):
    with pytest.raises(InvalidError, match="no class folders"):
        read(of_photos("Kiwi/train/1.jpg", "Kiwi/test/1.jpg"))
