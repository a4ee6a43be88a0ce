import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import tracemalloc
import unicodedata
import zipfile
import zlib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmie_service.errors import InvalidError, TooLargeError
from gmie_service.intake.archive import stage_archive
from gmie_service.intake.staging import staging
from gmie_service.registry import Registry
from gmie_service.registry.blobs import checksum
from gmie_service.settings import Settings
from tests.support.archives import PACKERS, deflated64, tarred, unflagged
from tests.support.pictures import drawing, zipped

PHOTO = drawing(0, 0)
TWO = {"Kiwi/1.jpg": PHOTO, "Lime/1.jpg": drawing(1, 0)}
BOTH = [("Kiwi", "shot"), ("Lime", "shot")]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    registry = Registry.open(Settings(data_dir=tmp_path_factory.mktemp("archive") / "data"))
    registry.migrate()
    return registry


@pytest.fixture(scope="module")
def stage(registry):
    def stage(archive, encoding=None, limits=None, **options):
        with staging(registry, "0") as folder:
            return stage_archive(folder, Settings(**limits or {}), io.BytesIO(archive), encoding, **options)

    return stage


@pytest.fixture(scope="module")
def read(stage):
    def read(*arguments, **options):
        """Each image's class and role, and the files that are named as left out."""
        upload = stage(*arguments, **options)
        skipped = [each.filename for each in upload.findings if each.kind == "skipped"]
        return [(each.name, each.role) for each in upload.examples], sorted(skipped)

    return read


def of_photos(*names):
    return zipped(dict.fromkeys(names, PHOTO))


@pytest.mark.parametrize("kind", PACKERS)
def test_every_format_gives_the_same_files(stage, kind):
    table = b"file,label\n" + "bare,Яблоко\n".encode() + b"1.jpg,Lime"
    upload = stage(PACKERS[kind]({"./é/1.jpg": TWO["Lime/1.jpg"], "é\\bare": PHOTO, "/labels.csv": table}))
    assert [(each.name, each.file.filename, each.file.checksum) for each in upload.examples] == [
        ("Яблоко", "é/bare", checksum(PHOTO)),
        ("Lime", "é/1.jpg", checksum(TWO["Lime/1.jpg"])),
    ]
    assert not upload.findings


@pytest.mark.parametrize(
    ("name", "tests", "left_out"),
    [
        ("train-valid-test.zip", 2, []),
        ("training-test.zip", 1, []),
        ("labels-csv.zip", 0, []),
        ("one-hot-csv.zip", 0, []),
        ("project.tm", 0, []),
        ("plain.tar.gz", 0, []),
        ("deflate64.zip", 0, []),
        ("loose-cover.zip", 0, ["shop/Kiwi/LICENSE", "shop/cover.jpg"]),
    ],
)
def test_the_sample_archives_give_kiwi_and_leek(read, real_data, name, tests, left_out):
    examples, skipped = read((real_data / "inputs" / name).read_bytes())
    roles = ["shot"] * 3 + ["test"] * tests
    assert (sorted(examples), skipped) == (
        [(each, role) for each in ("Kiwi", "Leek") for role in roles],
        left_out,
    )


def test_a_label_file_in_a_code_page_is_read_once_that_is_named(read):
    table = "file,label\n1.jpg,Crème"
    excel = zipped({"1.jpg": PHOTO, "labels.csv": table.encode("cp1252")})
    names_too = tarred(
        {"é/1.jpg": PHOTO, "labels.csv": table.encode("cp1252")}, format=tarfile.GNU_FORMAT, encoding="cp850"
    )
    for archive, encoding in (excel, None), (excel, "ascii"), (names_too, "cp850"):
        with pytest.raises(InvalidError, match=r"CSV UTF-8.*`encoding`") as caught:
            read(archive, encoding)
        assert caught.value.code == "encoding_needed"
    for saved in "cp1252", "utf-8", "utf-16":
        archive = zipped({"1.jpg": PHOTO, "labels.csv": table.encode(saved)})
        assert read(archive, "cp1252") == ([("Crème", "shot")], [])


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
        "shop/Kiwi/half.jpg": PHOTO[:2000],
        "cover.jpg": PHOTO,
        "shop/.cache/1.jpg": PHOTO,
    }
    archive = zipped({"shop/Kiwi/1.jpg": PHOTO} | dict.fromkeys(junk, b"") | strays)
    assert read(archive) == ([("Kiwi", "shot")], sorted(strays))


def test_a_photo_that_is_damaged_in_the_archive_is_left_out(read):
    archive = zipped(TWO, zipfile.ZIP_STORED).replace(b"JFIF", b"JFIG", 1)
    assert read(archive) == ([("Lime", "shot")], ["Kiwi/1.jpg"])


def test_a_link_is_named_and_not_followed(read, tmp_path):
    (tmp_path / "outside.jpg").write_bytes(PHOTO)
    archive = io.BytesIO(tarred(TWO))
    with tarfile.open(fileobj=archive, mode="a") as writer:
        link = tarfile.TarInfo("Kiwi/2.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.jpg")
        writer.addfile(link)
    assert read(archive.getvalue()) == (BOTH, ["Kiwi/2.jpg"])


def test_a_role_can_be_given_to_all_and_classes_to_none(read):
    assert read(zipped(TWO), role="test")[0] == [("Kiwi", "test"), ("Lime", "test")]
    pile = zipped({"1.jpg": PHOTO, "a/b/c/2.jpg": PHOTO, "labels.csv": b""})
    assert read(pile, labelled=False) == ([(None, "shot")] * 2, ["labels.csv"])


def test_the_caller_may_refuse_by_the_number_of_images(read):
    def admit(count):
        raise TooLargeError(f"{count} images")

    with pytest.raises(TooLargeError, match="2 images"):
        read(zipped(TWO | {"notes.txt": b"hello"}), admit=admit)


def test_nested_folders_are_refused_with_the_choice_as_data(stage):
    archive = of_photos("Fruit/Kiwi/1.jpg", "Greens/Leek/1.jpg")
    with pytest.raises(InvalidError, match="`classes`") as caught:
        stage(archive)
    assert caught.value.code == "classes_needed"
    assert caught.value.fields == {"examples": {"leaf": ["Kiwi", "Leek"], "top": ["Fruit", "Greens"]}}
    assert stage(archive, classes="leaf").details["Leek"].group == "Greens"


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
def test_names_from_macos_and_western_windows_read_as_typed(stage, name, encoding):
    upload = stage(unflagged(f"{name}/1.jpg", encoding, PHOTO))
    assert upload.examples[0].name == unicodedata.normalize("NFC", name)
    assert [each.kind for each in upload.findings] == ["notice"] * (encoding != "utf-8")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("곽", "cp949"),
        ("ソース", "cp932"),
        ("苹果", "gbk"),
        ("Яблоко", "cp866"),
        ("Jabłko", "cp852"),
        ("Fındık", "cp857"),  # noqa: RUF001
        ("Café", "cp1252"),
    ],
)
def test_names_in_another_code_page_are_asked_about_and_never_guessed(read, name, encoding):
    path = f"{name}/1.jpg"
    for archive in (
        unflagged(path, encoding, PHOTO),
        tarred({path: PHOTO}, format=tarfile.GNU_FORMAT, encoding=encoding),
    ):
        with pytest.raises(InvalidError, match="`encoding`") as caught:
            read(archive)
        assert caught.value.code == "encoding_needed"
        assert read(archive, encoding)[0] == [(name, "shot")]
    assert read(unflagged(path, encoding, PHOTO, unicode_path=path))[0] == [(name, "shot")]


BAD = {
    "empty file": (b"", "cannot be read"),
    "cut zip": (zipped(TWO)[:-30], "cannot be read"),
    "tar cut between entries": (tarred(TWO)[: 512 + -(-len(PHOTO) // 512) * 512], "cut off"),
    "tar with a damaged header": (tarred(TWO).replace(b"Lime", b"Lume"), "damaged"),
    "two tars in one": (tarred(TWO) * 2, "after its end"),
    "gzip without its checksum": (tarred(TWO, "gz")[:-4], "cannot be read"),
    "cut xz": (PACKERS["tar.xz"](TWO)[:-200], "cut off"),
    "gzip of no tar": (gzip.compress(PHOTO), "cannot be read"),
    "no entry": (zipped({}), "no image"),
    "no folder": (of_photos("1.jpg"), "no image in a class folder"),
    "only a cut photo": (zipped({"Kiwi/1.jpg": PHOTO[:2000]}), r"'Kiwi/1\.jpg': it is truncated"),
    "bzip2": (zipped(TWO, zipfile.ZIP_BZIP2), "Deflate"),
    "damaged label file": (
        zipped({"a/1.jpg": PHOTO, "l.csv": b"1.jpg,Kiwi"}, zipfile.ZIP_STORED).replace(b"Kiwi", b"Kiwo"),
        "may hold labels",
    ),
    "a photo": (PHOTO, "not an archive"),
    "rar": (b"Rar!\x1a\x07", "RAR"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_archive_is_refused_with_its_cause(read, name):
    archive, cause = BAD[name]
    with pytest.raises(InvalidError, match=cause):
        read(archive)


@settings(max_examples=60)
@given(
    st.sampled_from(sorted(PACKERS)),
    st.lists(st.integers(0, 40_000), max_size=4),
    st.integers(1, 7),
    st.integers(len(PHOTO), 40_000),
    st.integers(1, 150_000),
)
def test_the_limits_hold_in_every_format(read, kind, sizes, entries, image_bytes, unpacked):
    files = {"Kiwi/1.jpg": PHOTO} | {f"Kiwi/{n}.png": bytes(size) for n, size in enumerate(sizes)}
    limits = {"max_archive_entries": entries, "max_image_bytes": image_bytes, "max_archive_bytes": unpacked}
    # A tar's headers and padding are unpacked too.
    total = len(tarred(files)) if "tar" in kind else sum(map(len, files.values()))
    if len(files) > entries or max(sizes, default=0) > image_bytes or total > unpacked:
        with pytest.raises(TooLargeError):
            read(PACKERS[kind](files), limits=limits)
    else:
        assert read(PACKERS[kind](files), limits=limits)[0] == [("Kiwi", "shot")]


def test_a_long_list_of_entries_is_refused_unread(read):
    archive = zipped({f"a/{n}": b"" for n in range(20_000)})
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            read(archive, limits={"max_archive_entries": 1000})
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


CAPPED = """
import resource, sys, psutil
from types import SimpleNamespace
from gmie_service.errors import ServiceError
from gmie_service.intake.archive import stage_archive
from gmie_service.settings import Settings
settings, stage = Settings(), SimpleNamespace(add=lambda name, data: name, flush=lambda: None, folder="")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 80 * 10**6,) * 2)
for path in sys.argv[1:]:
    try:
        print(len(stage_archive(stage, settings, open(path, "rb"), None).examples))
    except ServiceError as error:
        print(error.status)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_what_unpacks_to_more_than_there_is_memory_is_passed_over_or_refused(tmp_path):
    size = 100 * 10**6
    zeros = gzip.compress(bytes(10**6)) * 100

    def header(name, kind):
        member = tarfile.TarInfo(name)
        member.size, member.type = size, kind
        return member.tobuf(tarfile.GNU_FORMAT)

    def understated(archive):
        return archive.replace(size.to_bytes(4, "little"), (2000).to_bytes(4, "little"))

    stray, rest = bytes(size), bytes(-size % 512) + tarred(TWO)
    large_dictionary = bytearray(lzma.compress(tarred(TWO), preset=0))
    large_dictionary[16] = 38  # 2 GB, in the block's header, whose checksum follows
    large_dictionary[20:24] = zlib.crc32(large_dictionary[12:20]).to_bytes(4, "little")
    cases = [
        (gzip.compress(header("log.txt", tarfile.REGTYPE)) + zeros + gzip.compress(rest), "2"),
        (
            bz2.compress(header("film", tarfile.REGTYPE))
            + bz2.compress(bytes(10**6)) * 100
            + bz2.compress(rest),
            "2",
        ),
        (gzip.compress(header("x", tarfile.GNUTYPE_LONGNAME)) + zeros, "422"),
        (gzip.compress(header("x", tarfile.XHDTYPE)) + zeros, "422"),
        (large_dictionary, "422"),
        (understated(zipped(TWO | {"Kiwi/2.png": stray})), "2"),
        (understated(deflated64(TWO | {"Kiwi/2.png": stray})), "2"),
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (archive, _) in zip(paths, cases, strict=True):
        path.write_bytes(archive)
    child = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert child.stdout.split() == [result for _, result in cases], child.stderr


PARTS = st.sampled_from(["..", ".", "", "train", "test", "a", "C:", " ", "__MACOSX"]) | st.text(
    st.characters(codec="utf-8"), max_size=4
)


@settings(max_examples=100)
@given(
    st.sampled_from([zipped, tarred]),
    st.lists(st.lists(PARTS, min_size=1, max_size=5).map("/".join), max_size=4),
)
def test_no_name_crashes_the_reader_or_leaves_a_file_anywhere(read, tmp_path_factory, pack, names):
    with suppress(InvalidError):
        examples, _ = read(pack({f"{name}.jpg".lstrip("\0"): PHOTO for name in names}))
        assert 0 < len(examples) <= len(names)
    [folder] = tmp_path_factory.getbasetemp().glob("archive[0-9]*")
    assert all(path.name.startswith("gmie.db") for path in folder.rglob("*") if path.is_file())


PACKED = {kind: pack(TWO) for kind, pack in PACKERS.items()}


@settings(max_examples=200)
@given(
    st.sampled_from(sorted(PACKED)),
    st.lists(st.tuples(st.integers(-160, 511), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_damaged_headers_give_whole_photos_or_a_refusal(stage, kind, changes):
    archive = bytearray(PACKED[kind])
    for position, value in changes:
        archive[position] = value
    with suppress(InvalidError, TooLargeError):
        found = {each.file.checksum for each in stage(bytes(archive)).examples}
        assert found <= set(map(checksum, TWO.values()))
