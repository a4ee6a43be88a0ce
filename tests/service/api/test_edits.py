import io

import pytest
from PIL import Image

from tests.support.api import Api, ok, parts, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import eventually


def labels(api, **params):
    return {candidate["label"] for candidate in api.predict([drawing(0, 50)], **params)[0]["top"]}


def test_a_deleted_class_is_erased_and_no_version_answers_with_it_again(api):
    secret = drawing(1, 777)
    api.teach_kinds(0)
    [doomed] = api.teach("doomed", [secret, *drawings(1)])["class_ids"]
    api.teach_kinds(2)
    assert "doomed" in labels(api, version=2)
    api.run("DELETE", f"/classes/{doomed}")

    assert labels(api) == labels(api, version=3) == {"kind 0", "kind 2"}
    refused(api.get(f"/classes/{doomed}"), 404)
    assert len(api.items("/images")) == 10
    blobs = api.server.data_dir / "blobs"
    eventually(
        lambda: (
            not any(
                path.stat().st_size == len(secret) and path.read_bytes() == secret
                for path in blobs.rglob("*")
            )
        )
    )

    ok(api.post("/versions/2/activate"))
    api.teach("doomed", drawings(3))
    assert [(each["name"], each["deleted"]) for each in api.read("/versions/5")["classes"]] == [
        ("kind 0", False),
        ("doomed", False),
    ]


def test_deleting_the_last_class_leaves_a_project_that_can_be_taught_again(api):
    [only] = api.teach_kinds(0)
    api.run("DELETE", f"/classes/{only}")
    assert "no class" in refused(api.ask([drawing(0, 0)]), 409)
    assert "no class" in refused(api.ask([drawing(0, 0)], version=1), 409)
    assert api.read("/versions/2/graph")["nodes"] == api.read("/versions/2/confusion")["matrix"] == []
    api.teach_kinds(0, 1)
    assert api.items("/accuracy")[-1]["base_accuracy"] == 1.0


def test_a_rollback_loses_nothing_and_the_next_session_builds_on_it(api):
    first, second = api.teach_kinds(0, 1)
    api.run("POST", f"/classes/{first}/images", files=parts("images", drawings(0, 2, 10)))
    ok(api.post("/versions/1/activate"))
    assert labels(api) == {"kind 0"}
    states = {
        name: (each["status"], each["images"], each["unused_images"]) for name, each in api.classes().items()
    }
    assert states == {"kind 0": ("active", 7, 2), "kind 1": ("inactive", 5, 5)}
    assert "restore" in refused(api.submit("kind 1", drawings(3)), 409)

    api.teach_kinds(2)
    assert (api.read("/versions/4")["parent"], labels(api)) == (1, {"kind 0", "kind 2"})
    for class_id in (first, second):
        api.run("POST", f"/classes/{class_id}/restore")
    assert [each["unused_images"] for each in api.classes().values()] == [0, 0, 0]
    assert api.best([drawing(1, 50)]) == ["kind 1"]


def test_a_rename_reaches_every_version_and_respects_other_names(api):
    first, _ = api.teach_kinds(0, 1)
    assert labels(api, version=1) == {"kind 0"}
    assert ok(api.patch(f"/classes/{first}", json={"name": " Disc "}))["name"] == "Disc"
    assert labels(api, version=1) == {"Disc"}
    assert ok(api.patch(f"/classes/{first}", json={"name": "disc"}))["name"] == "disc"
    assert "'kind 1'" in refused(api.patch(f"/classes/{first}", json={"name": "KIND 1"}), 409)


def test_a_merge_gives_one_class_with_the_images_of_both(api):
    first, second, _ = api.teach_kinds(0, 1, 2, tests=1)
    refused(api.post(f"/classes/{first}/merge", json={"into": first}), 422)
    api.run("POST", f"/classes/{second}/merge", json={"into": first})
    assert {name: (each["images"], each["test_images"]) for name, each in api.classes().items()} == {
        "kind 0": (10, 2),
        "kind 2": (5, 1),
    }
    assert api.best([drawing(0, 50), drawing(1, 50)]) == ["kind 0", "kind 0"]


@pytest.mark.parametrize("edit", ["move", "delete"])
def test_taking_a_wrong_photo_back_takes_its_share_out_of_the_model(api, edit):
    wrong, clean = drawing(1, 20), Api.fresh(api.server)
    api.teach("disc", {"wrong.jpg": wrong} | {f"{n}.jpg": drawing(0, n) for n in range(2)})
    [stripes] = api.teach("stripes", drawings(1, 2))["class_ids"]
    clean.teach("disc", drawings(0, 2))
    clean.teach("stripes", [*drawings(1, 2), *[wrong] * (edit == "move")])

    def similarity(of):
        return of.predict([drawing(0, 50)])[0]["similarity"]

    assert similarity(api) != pytest.approx(similarity(clean), abs=1e-2)
    path = f"/images/{api.items('/images')[0]['id']}"
    if edit == "move":
        api.run("PATCH", path, json={"class_id": stripes})
        assert api.read(path).items() >= {"class_id": stripes, "learned": True}.items()
    else:
        api.run("DELETE", path)
        refused(api.get(f"{path}/content"), 404)
    assert similarity(api) == pytest.approx(similarity(clean), abs=1e-4)


def test_a_shot_that_becomes_a_test_image_is_no_longer_learned(api):
    first, _ = api.teach_kinds(0, 1)
    path = f"/images/{api.items(f'/classes/{first}/images')[0]['id']}"
    api.run("PATCH", path, json={"role": "test"})
    assert api.read(path).items() >= {"role": "test", "learned": False}.items()
    assert [each["images"] for each in api.read("/versions/3")["classes"]] == [4, 5]
    row = api.items("/accuracy", evaluation="holdout")[-1]
    assert (row["images"], row["old_class_change"]) == (1, None), (
        "the parent learned it, so cannot be tested on it"
    )


def test_nothing_is_added_to_a_class_that_is_about_to_be_deleted(api):
    [first] = api.teach_kinds(0)
    ok(api.submit("slow", drawings(1, 60)), 202)
    ok(api.delete(f"/classes/{first}"), 202)
    assert "being deleted" in refused(
        api.post(f"/classes/{first}/images", files=parts("images", drawings(0, 1, 9))), 409
    )
    assert "being deleted" in refused(api.submit("again", drawings(0, 1)), 409)


def test_a_correction_is_one_call_for_a_shot_a_test_image_or_a_new_class(api):
    api.teach_kinds(0)
    for name, role, photo in [
        ("KIND 0", "shot", drawing(0, 9)),
        ("kind 0", "test", drawing(0, 10)),
        ("new", "shot", drawing(1, 0)),
    ]:
        api.run("POST", "/corrections", data={"name": name, "role": role}, files=parts("images", [photo]))
    assert {name: (each["images"], each["test_images"]) for name, each in api.classes().items()} == {
        "kind 0": (6, 1),
        "new": (1, 0),
    }


def test_a_negative_example_makes_its_like_unknown_until_it_is_deleted(api):
    ok(api.patch(api.itself, json={"strictness": 0}))
    api.teach_kinds(0, 1)

    def unknown(**params):
        return [result["unknown"] for result in api.predict([drawing(0, 50), drawing(3, 50)], **params)]

    assert unknown() == [False, False]
    api.run("POST", "/negatives", files=parts("images", [drawing(3, 0)]))
    assert (unknown(), unknown(version=2)) == ([False, True], [False, False])
    [negative] = api.items("/images", role="negative")
    api.run("DELETE", f"/images/{negative['id']}")
    assert unknown() == unknown(version=3) == [False, False]


def test_an_image_is_served_as_sent_and_as_a_thumbnail_but_not_through_another_project(api):
    [class_id] = api.teach("kiwi", {'곽"\\.html': drawing(0, 0)})["class_ids"]
    path = f"/images/{api.items('/images')[0]['id']}"
    original = api.get(f"{path}/content")
    assert (original.content, original.headers["content-type"]) == (drawing(0, 0), "application/octet-stream")
    assert Image.open(io.BytesIO(api.get(f"{path}/thumbnail", params={"size": 64}).content)).size == (64, 64)
    other = Api.fresh(api.server)
    refused(other.get(f"{path}/content"), 404)
    refused(other.delete(f"/classes/{class_id}"), 404)
