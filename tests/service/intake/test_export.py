import csv
import io
import json
import unicodedata
import zipfile
from contextlib import closing
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from gmie_service.errors import DamagedError
from gmie_service.intake.archive import stage_archive
from gmie_service.intake.export import zip_dataset
from gmie_service.registry.class_details import ClassDetails
from gmie_service.registry.dataset import Dataset
from gmie_service.registry.names import name_key
from gmie_service.registry.plans import StoredFile
from gmie_service.registry.teaching import Example
from gmie_service.settings import Settings
from tests.support.api import Api, ok, parts, refused
from tests.support.pictures import drawing, drawings, zipped

AWKWARD = [
    "=1+1",
    "'=1+1",
    "a/b",
    "a_b",
    "..",
    "train",
    "007",
    'x, "y"; z',
    unicodedata.normalize("NFD", "Crème"),
]
NAMES = st.sampled_from(
    [*AWKWARD, "__MACOSX", "CON", "masks", "1", "1.jpg", "label", "é" * 200, "negative"]
) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4)
FILENAMES = st.sampled_from(
    [
        "1.jpg",
        "1.JPG",
        "a/1.jpg",
        "1_mask.png",
        "cover.jpg",
        "a-!-0.jpg",
        "._1",
        "Thumbs.db",
        "labels.csv",
        " =x ",
        "Ã\x84pfel.png",
        "é" * 255,
    ]
)
SETTINGS = Settings()


class Blobs:
    """A key is its blob's content."""

    def get(self, key, _):
        if key == "gone":
            raise DamagedError("its stored file is missing")
        return b"\xff\xd8\xff" + key.encode()


def out_and_in(dataset):
    stage = SimpleNamespace(
        folder="", flush=lambda: None, add=lambda name, data: StoredFile(name, data[3:].decode(), "", 0)
    )
    return stage_archive(stage, SETTINGS, io.BytesIO(b"".join(zip_dataset(dataset, Blobs()))), None)


@settings(max_examples=100)
@given(st.lists(NAMES, min_size=1, max_size=4, unique_by=name_key), st.data())
def test_any_project_comes_back_as_it_went_out(names, data):
    places = st.tuples(st.sampled_from(["shot", "test"]), st.sampled_from(names)) | st.just(
        ("negative", None)
    )
    drawn = data.draw(st.lists(st.tuples(FILENAMES, places), min_size=1, max_size=8))
    examples = [Example(StoredFile(name, str(n), "", 0), *place) for n, (name, place) in enumerate(drawn)]
    classes = {name: ClassDetails(f"{name}\nmore", name, {name: [1.5, None]}) for name in names}
    upload = out_and_in(Dataset(classes, examples))
    assert upload.examples == examples
    assert upload.details == {each.name: classes[each.name] for each in examples if each.name}
    assert not upload.findings


def test_a_lost_file_is_named_in_the_archive_and_on_the_way_back():
    examples = [Example(StoredFile(f"{key}.jpg", key, "", 0), "shot", "Kiwi") for key in ("gone", "here")]
    dataset = Dataset({"Kiwi": ClassDetails()}, examples)
    archive = zipfile.ZipFile(io.BytesIO(b"".join(zip_dataset(dataset, Blobs()))))
    assert b"'gone.jpg' is not in this archive" in archive.read("NOTICE-missing-images.txt")
    upload = out_and_in(dataset)
    assert upload.examples == examples[1:]
    assert "there is no image 'train/Kiwi/gone.jpg'" in upload.findings[0].message


def test_the_archive_is_made_as_it_is_read():
    asked = []
    blobs = SimpleNamespace(get=lambda key, _: asked.append(key) or bytes(2**20))
    examples = [Example(StoredFile("1.jpg", str(n), "", 0), "negative") for n in range(5)]
    next(zip_dataset(Dataset({}, examples), blobs))
    assert asked == ["0"]


def content(api):
    classes = api.items("/classes")
    names = {each["id"]: each["name"] for each in classes}
    return (
        {
            each["name"]: [each[field] for field in ("description", "group", "metadata", "status")]
            for each in classes
        },
        [
            (
                names.get(each["class_id"]),
                each["role"],
                each["filename"],
                api.get(f"/images/{each['id']}/content").content,
            )
            for each in api.items("/images")
        ],
    )


def test_a_project_goes_out_and_into_a_new_one(api):
    rows = [(f"{n}.jpg", name if n else "Kiwi", "train") for n, name in enumerate(AWKWARD[:4])] + [
        ("4.jpg", "Kiwi", "test")
    ]
    table = io.StringIO()
    csv.writer(table).writerows([("file", "label", "split"), *rows])
    ok(
        api.send_archive(
            zipped({"l.csv": table.getvalue()} | {f"p/{n}.jpg": drawing(n % 4, n) for n in range(5)})
        )
    )
    api.run("POST", "/negatives", files=parts("images", {"=empty shelf.jpg": drawings(9, 1)[0]}))
    details = {"description": "Green,\nripe", "group": "@Fruit", "metadata": {"sku": "007", "price": 1.5}}
    ok(api.patch(f"/classes/{api.classes()['Kiwi']['id']}", json={"name": "+Kiwi"} | details))

    reply = api.get("/dataset")
    assert reply.headers["content-type"] == "application/zip"
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    cells = [cell for row in csv.reader(io.StringIO(archive.read("labels.csv").decode())) for cell in row]
    assert "'+Kiwi" in cells
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert json.loads(archive.read("gmie-classes.json"))[0] == {"name": "+Kiwi"} | details
    with closing(Api.fresh(api.server)) as copy:
        ok(copy.send_archive(reply.content))
        assert content(copy) == content(api)


def test_a_refused_file_is_given_by_its_place_among_those_sent(api):
    reply = api.submit("Kiwi", drawings(0, 2), [drawing(0, 2), b"no image"])
    assert "'test_images-1.jpg' cannot be used" in refused(reply, 422)
    assert (reply.json()["code"], reply.json()["file_index"]) == ("bad_image", 3)


def test_a_damaged_photo_and_one_under_two_classes_are_left_out_and_named(api, real_data):
    job = ok(api.send_archive((real_data / "inputs/one-damaged.zip").read_bytes()))
    assert {name: each["images"] for name, each in api.classes().items()} == {"Kiwi": 3, "Leek": 3}
    assert all(
        name in " ".join(job["warnings"]) for name in ("Kiwi/half.jpg", "Kiwi/both.jpg", "Leek/both.jpg")
    )
