import io
import random

import pytest
from PIL import Image

from tests.support.api import WAIT, Api, ok, parts, refused
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import eventually


def capturing(server, *kinds, capture="all", **settings):
    api = Api.fresh(server, **settings)
    api.run("POST", "/sessions", files={"archive": zipped(folders(kinds))})
    ok(api.patch(api.itself, json={"capture": capture}))
    return api


def folders(kinds):
    return {f"kind {kind}/{n}.jpg": data for kind in kinds for n, data in enumerate(drawings(kind, 2))}


def pile(api, images):
    return api.run("POST", "/inbox", files=parts("images", images))


def label(api, *labels, **options):
    return api.post(
        "/inbox/labels", json={"labels": labels}, params=WAIT | options.pop("params", {}), **options
    )


def kept(api, images, **params):
    return [result["inbox_id"] for result in api.predict(images, **params)]


def stored(api, photo):
    return any(
        path.read_bytes() == photo for path in (api.server.data_dir / "blobs").rglob("*") if path.is_file()
    )


def side_by_side(*photos):
    shelf = Image.new("RGB", (224 * len(photos), 224))
    for slot, photo in enumerate(photos):
        shelf.paste(Image.open(io.BytesIO(photo)), (224 * slot, 0))
    file = io.BytesIO()
    shelf.save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def taught(server):
    return capturing(server, 0, 1)


@pytest.fixture
def shop(taught):
    """A project that knows two kinds and keeps everything, with an empty inbox. Tests teach it nothing."""
    assert taught.delete("/inbox").status_code == 204
    return taught


def test_a_kept_photo_takes_feedback_at_once_and_can_be_seen_and_erased(shop):
    photo = drawing(1, 700)
    [result] = shop.predict({"till.jpg": photo})
    path = f"/inbox/{result['inbox_id']}"
    assert ok(shop.post(f"{path}/feedback", json={"name": " kind 0 "}))["feedback"] == "kind 0"
    [item] = shop.items("/inbox", only="feedback")
    assert (item["filename"], item["feedback"], item["source"]) == ("till.jpg", "kind 0", "predict")
    assert (item["label"], item["confidence"]) == (result["label"], result["confidence"])
    assert shop.get(f"{path}/content").content == photo
    assert Image.open(io.BytesIO(shop.get(f"{path}/thumbnail", params={"size": 64}).content)).size == (64, 64)
    assert shop.delete(path).status_code == 204
    assert "not in the inbox" in refused(shop.get(f"{path}/content"), 404)
    eventually(lambda: not stored(shop, photo))


def test_a_trial_and_another_frame_of_a_still_camera_are_not_kept(shop):
    frame = Image.open(io.BytesIO(drawing(0, 701)))
    noise = random.Random(0)
    grain = Image.frombytes("RGB", frame.size, noise.randbytes(3 * 224 * 224))
    again = io.BytesIO()
    Image.blend(frame, grain, 0.02).save(again, "JPEG", quality=70)
    before = shop.read("/field")["summary"]["predictions"]
    assert kept(shop, [drawing(0, 701)], capture=False) == [None]
    first, second, other = kept(shop, [drawing(0, 701), again.getvalue(), drawing(0, 702)])
    assert second is None
    assert [item["id"] for item in shop.items("/inbox", order="newest")] == [other, first]
    assert shop.read("/field")["summary"]["predictions"] == before + 3


def test_pages_give_every_item_once_with_the_least_certain_first(shop):
    results = shop.predict([drawing(kind, 710) for kind in range(7)])
    ids = [result["inbox_id"] for result in results]
    for order in ("newest", "uncertain"):
        items, cursor = [], ""
        while cursor is not None:
            page = shop.read("/inbox", order=order, limit=3, cursor=cursor)
            items, cursor = items + page["items"], page["next"]
        assert (sorted(item["id"] for item in items), page["total"]) == (ids, 7)
    results.sort(key=lambda result: result["confidence"] * result["similarity"])
    assert [item["id"] for item in items] == [result["inbox_id"] for result in results]
    refused(shop.get("/inbox", params={"cursor": "7"}), 422)
    assert shop.post("/inbox/erase", json={"ids": [*ids[:5], "nonsense\0"]}).status_code == 204
    assert shop.read("/inbox")["total"] == 2


def test_wrong_labels_are_refused_whole_and_a_dry_run_takes_nothing(shop, api):
    [one] = kept(shop, [drawing(0, 720)])
    gone = ok(label(shop, {"ids": [one, "0" * 32], "name": "kind 0"}), 404)
    assert (gone["code"], gone["ids"]) == ("inbox_items_gone", ["0" * 32])
    assert "two different" in refused(label(shop, *({"ids": [one], "name": name} for name in "ab")), 422)
    assert "`name`" in refused(label(shop, {"ids": [one]}), 422)
    refused(label(shop), 422)
    refused(label(api, {"ids": [one], "name": "of another project"}), 404)
    refused(api.get(f"/inbox/{one}/content"), 404)
    job = ok(label(shop, {"ids": [one], "name": "kind 0"}, params={"dry_run": True}))
    assert (job["version"], shop.get(f"/inbox/{one}/content").content) == (None, drawing(0, 720))


def test_a_label_that_cannot_be_used_loses_no_photo(shop):
    good, new, taught_as_0 = kept(shop, [drawing(0, 725), drawing(3, 725), drawing(0, 0)])
    usable = {"ids": [good], "name": "kind 0"}
    assert "'Plum'" in refused(label(shop, usable, {"ids": [new], "name": "Plum", "role": "test"}), 422)
    assert "'images-2.jpg'" in refused(label(shop, usable, {"ids": [taught_as_0], "name": "kind 1"}), 409)
    assert shop.read("/inbox")["total"] == 3
    assert shop.get(f"/inbox/{new}/content").content == drawing(3, 725)


def test_a_pile_is_grouped_in_an_empty_project_and_its_labels_make_one_version(api):
    photos = {f"{kind}-{n}.jpg": data for kind in range(4) for n, data in enumerate(drawings(kind, 4))}
    files = {f"any/depth/{name}": data for name, data in photos.items()} | {"cut.jpg": drawing(0, 9)[:700]}
    job = api.run("POST", "/inbox", files={"archive": zipped(files)})
    assert (job["kind"], job["version"]) == ("inbox", None)
    assert "cut.jpg" in " ".join(job["warnings"])
    assert "has this photo already" in pile(api, [drawing(0, 0)])["warnings"][0]
    kinds = {item["id"]: item["filename"].rpartition("/")[2][0] for item in api.items("/inbox")}
    groups = {kinds[group["ids"][0]]: group for group in api.items("/inbox/groups")}
    assert {kind: [kinds[each] for each in group["ids"]] for kind, group in groups.items()} == {
        kind: [kind] * 4 for kind in "0123"
    }
    assert all(group["unknown"] and group["label"] is None for group in groups.values())

    labels = [
        {"ids": groups["0"]["ids"][:2], "name": "round"},
        {"ids": groups["0"]["ids"][2:3], "name": "ROUND", "role": "test"},
        {"ids": groups["1"]["ids"][:2], "name": "striped"},
        {"ids": groups["2"]["ids"], "name": "ignored", "role": "negative"},
    ]
    job = ok(label(api, *labels, headers={"Idempotency-Key": "once"}))
    assert ok(label(api, *labels, headers={"Idempotency-Key": "once"}))["id"] == job["id"]
    assert [version["version"] for version in api.items("/versions")] == [job["version"]]
    counts = {name: (each["images"], each["test_images"]) for name, each in api.classes().items()}
    assert (counts, len(api.items("/images", role="negative"))) == ({"round": (2, 1), "striped": (2, 0)}, 4)
    assert {api.get(f"/images/{image['id']}/content").content for image in api.items("/images")} < {
        *photos.values()
    }
    left = api.items("/inbox")
    assert {item["version"] for item in left} == {1}
    assert sorted((kinds[item["id"]], item["suggestion"]) for item in left if kinds[item["id"]] != "3") == [
        ("0", "round"),
        *[("1", "striped")] * 2,
    ]


def test_a_request_for_a_pile_must_hold_photos_in_one_way(shop):
    both = [*parts("images", drawings(0, 1)), ("archive", ("a.zip", zipped(folders([0]))))]
    assert "either" in refused(shop.post("/inbox", files=both), 422)
    assert "either" in refused(shop.post("/inbox"), 422)
    assert "dry_run" in refused(shop.post("/inbox?dry_run=true", files=both[:1]), 422)
    assert "'bad.jpg'" in refused(shop.post("/inbox", files=parts("images", {"bad.jpg": b"junk"})), 422)


def test_after_a_change_of_region_the_items_are_embedded_and_judged_again(server):
    api = Api.fresh(server, region=[0, 0, 0.5, 1])
    shelves = {
        f"kind {a}/{n}.png": side_by_side(drawing(a, n), drawing(b, n))
        for a, b in ((0, 2), (1, 3))
        for n in (0, 1)
    }
    api.run("POST", "/sessions", files={"archive": zipped(shelves)})
    ok(api.patch(api.itself, json={"capture": "all"}))
    shelf = side_by_side(drawing(0, 730), drawing(3, 730))
    [result] = api.predict([shelf])
    assert (result["top"][0]["label"], result["region"]) == ("kind 0", [0, 0, 0.5, 1])

    # A slot that the request names becomes a photo whose region, the project's, is that slot.
    [slot] = api.predict([side_by_side(drawing(2, 731), drawing(1, 731))], region="0.5,0,1,1")
    stored_slot = api.get(f"/inbox/{slot['inbox_id']}/content").content
    assert api.best([stored_slot], capture=False) == [slot["top"][0]["label"]] == ["kind 1"]

    version = api.run("POST", "/region", json={"region": [0.5, 0, 1, 1]})["version"]
    item = eventually(lambda: (now := api.read(f"/inbox/{result['inbox_id']}"))["version"] == version and now)
    assert item["suggestion"] == "kind 1"


def test_each_slot_of_a_shelf_is_kept_as_a_photo_of_its_own(shop):
    shelf = side_by_side(drawing(1, 740), drawing(0, 740))
    results = shop.predict([shelf, b"junk"], region=["0,0,0.5,1", "0.5,0,1,1"])
    assert [(each["top"] and each["top"][0]["label"], each["region"][0]) for each in results] == [
        ("kind 1", 0),
        ("kind 0", 0.5),
        ([], 0),
        ([], 0.5),
    ]
    cuts = [shop.get(f"/inbox/{each['inbox_id']}/content").content for each in results[:2]]
    assert shop.best(cuts, capture=False) == ["kind 1", "kind 0"]
    assert Image.open(io.BytesIO(cuts[0])).size == (224, 224)


def test_a_predict_key_sends_feedback_and_reads_no_photo(keyed_server):
    admin = capturing(keyed_server, 0)
    issued = admin.post(admin.root("/v1/keys"), json={"role": "predict", "project": admin.project})
    till = Api(keyed_server, admin.project, ok(issued, 201)["key"])
    [one] = kept(till, [drawing(0, 750)])
    assert ok(till.post(f"/inbox/{one}/feedback", json={"name": "Kiwi"})) == {"id": one, "feedback": "Kiwi"}
    for path in ("", "/groups", f"/{one}", f"/{one}/content", f"/{one}/thumbnail"):
        refused(till.get(f"/inbox{path}"), 403)
    refused(till.get("/field"), 403)
    refused(till.delete("/inbox"), 403)
    refused(label(till, {"ids": [one], "name": "Kiwi"}), 403)
    assert admin.delete(admin.itself).status_code == 204
    eventually(lambda: not stored(admin, drawing(0, 750)))
