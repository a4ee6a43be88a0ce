"""A job, a finding and a refusal say what they are about: in names for people, and in fields for programs."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from gmie_service.registry import queued
from tests.support.api import WAIT, ok, parts, refused
from tests.support.local_service import local, local_service, photo, photos  # noqa: F401
from tests.support.pictures import zipped
from tests.support.processes import eventually

# ruff: noqa: F811


def teach(api, *names):
    return [api.teach(name, photos(kind))["class_ids"][0] for kind, name in enumerate(names)]


def ids_of(api, class_id):
    return [image["id"] for image in api.items("/images", class_id=class_id)]


def test_versions_say_what_was_done_after_the_classes_are_gone(local):
    kiwi, lime, leek = teach(local, "Kiwi", "Lime", "Leek")
    local.run("POST", "/images/move", json={"ids": ids_of(local, kiwi)[:2], "class_id": lime, "role": "test"})
    local.run("POST", "/images/delete", json={"ids": ids_of(local, leek)[:2]})
    assert [(each["images"], each["test_images"]) for each in local.classes().values()] == [
        (1, 0),
        (3, 2),
        (1, 0),
    ]
    local.run("POST", f"/classes/{lime}/merge", json={"into": kiwi})
    local.run("DELETE", f"/classes/{kiwi}")
    summaries = [version["summary"] for version in local.items("/versions")]
    assert summaries[2:] == [
        "Teach 'Leek' from 3 photos",
        "Move 2 photos of 'Kiwi' to the test images of 'Lime'",
        "Delete 2 photos of 'Leek'",
        "Merge 'Lime' into 'Kiwi'",
        "Delete the class 'Kiwi'",
    ]
    assert [job["summary"] for job in reversed(local.items("/jobs"))] == summaries


def test_one_unknown_image_refuses_the_whole_batch(local):
    [kiwi] = teach(local, "Kiwi")
    problem = ok(local.post("/images/delete", json={"ids": [*ids_of(local, kiwi), "0" * 16]}), 404)
    assert (problem["code"], problem["image_id"]) == ("no_such_image", "0" * 16)
    assert len(local.items("/jobs")) == 1


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_finding_says_which_of_the_sent_files_it_is_about_when_names_repeat(local, dry_run):
    for kind, name in enumerate(["Kiwi", "Lime"]):
        local.teach(name, photos(kind, 10))
    sent = [*photos(2, 4), photo(0, 70), photo(2, 0), *photos(2, 3, 10)]
    files = [("images", ("photo.png", data)) for data in sent]
    job = local.run("POST", "/classes", data={"name": "Leek"}, files=files, params={"dry_run": dry_run})
    about = {each["kind"]: each for each in reversed(job["findings"])}
    assert (about["outlier"]["file_index"], about["duplicate"]["file_index"]) == (4, 5)
    assert (about["outlier"]["filename"], about["outlier"]["image_id"] is None) == ("photo.png", dry_run)


def test_a_clash_gives_the_stored_image_as_fields_and_no_id_or_route_in_its_message(local):
    [kiwi] = teach(local, "Kiwi")
    clash = ok(local.submit("Lime", [photo(1, 0), photo(0, 2)]), 409)
    stored = {"image_id": ids_of(local, kiwi)[2], "class_id": kiwi, "role": "shot"}
    assert clash.items() >= {"code": "photo_elsewhere", "file_index": 1, **stored}.items()
    taken = ok(local.submit("kiwi", photos(1)), 409)
    assert (taken["code"], taken["class_id"]) == ("name_taken", kiwi)
    missing = ok(local.get(f"/classes/{'1' * 16}"), 404)
    assert not any(re.search("[0-9a-f]{16}|/v1/", each["detail"]) for each in (clash, taken, missing))


@pytest.mark.parametrize("dry_run", [True, False])
def test_an_archive_leaves_out_a_photo_in_two_places_and_lists_its_classes(local, dry_run):
    teach(local, "Kiwi")
    files = {
        "train/Kiwi/a.png": photo(0, 10),
        "train/Kiwi/both.png": photo(7, 0),
        "train/Lime/both.png": photo(7, 0),
        "train/Lime/b.png": photo(1, 0),
        "test/Lime/b-again.png": photo(1, 0),
        "test/Lime/c.png": photo(1, 1),
        "train/Lime/stored-as-kiwi.png": photo(0, 0),
        "test/Leek/no-shot.png": photo(2, 0),
    }
    job = local.run("POST", "/sessions", files={"archive": zipped(files)}, params={"dry_run": dry_run})
    found = [
        (each["name"], each["images"], each["test_images"], each["new"]) for each in job["classes_found"]
    ]
    assert sorted(found) == [("Kiwi", 1, 0, False), ("Lime", 1, 1, True)]
    skipped = [each for each in job["findings"] if each["kind"] == "skipped"]
    assert {each["filename"] for each in skipped} - {None} == {
        name for name in files if re.search("both|again|stored", name)
    }
    assert "'Leek'" in skipped[-1]["message"]
    assert len(local.items("/images")) == (3 if dry_run else 6)


def test_photos_can_be_added_to_a_class_that_is_still_being_learned(local):
    with local.server.held():
        [kiwi] = ok(local.submit("Kiwi", photos(0)), 202)["class_ids"]
        job = ok(local.post(f"/classes/{kiwi}/images", files=parts("images", photos(0, 2, 10))), 202)
    assert local.ended(job)["version"] == 2
    assert local.classes()["Kiwi"].items() >= {"images": 5, "unused_images": 0}.items()


@pytest.mark.parametrize("unused", ["", "string"])
def test_the_fields_that_swagger_sends_unfilled_are_not_in_the_way(local, unused):
    form = {"name": "Kiwi", "test_images": unused, "description": "", "group": "", "metadata": ""}
    local.run("POST", "/classes", data=form, files=parts("images", photos(0)))
    local.run(
        "POST",
        "/sessions",
        data={"classes": "", "role": "", "encoding": ""},
        files={"archive": zipped({"Lime/1.png": photo(1, 0)})},
    )
    assert local.classes()["Kiwi"].items() >= {"test_images": 0, "group": None, "metadata": None}.items()


def test_details_are_set_when_teaching_and_changed_one_at_a_time(local):
    metadata = {"sku": "4711", "prices": [0.5, None], "이름": "곽"}
    form = {
        "name": "Kiwi",
        "description": " a hairy fruit ",
        "group": "Fruit",
        "metadata": json.dumps(metadata),
    }
    job = local.run("POST", "/classes", data=form, files=parts("images", photos(0)))
    path = f"/classes/{job['class_ids'][0]}"

    def details(of):
        return [of[name] for name in ("name", "description", "group", "metadata")]

    assert details(local.read(path)) == ["Kiwi", "a hairy fruit", "Fruit", metadata]
    local.run(
        "POST", "/corrections", data={"name": "kiwi", "group": "Green"}, files=parts("images", [photo(0, 9)])
    )
    assert details(ok(local.patch(path, json={"description": None}))) == ["Kiwi", None, "Green", metadata]
    ok(local.patch(path, json={"metadata": {"sku": "1"}}))
    assert local.predict([photo(0, 50)])[0].items() >= {"metadata": {"sku": "1"}, "group": "Green"}.items()


@pytest.mark.parametrize(
    "bad",
    [
        {"metadata": "[1]"},
        {"metadata": "sku"},
        {"metadata": '{"a": NaN}'},
        {"metadata": '{"a": "\\ud800"}'},
        {"metadata": json.dumps({"a": "x" * 9000})},
        {"metadata": '{"a":' * 500 + "1" + "}" * 500},
        {"description": "x" * 1001},
        {"description": "a\0b"},
        {"group": "two\nlines"},
    ],
    ids=range(9),
)
def test_details_that_cannot_be_kept_are_refused_by_name(local, bad):
    reply = local.post("/classes", data={"name": "Kiwi", **bad}, files=parts("images", photos(0, 1)))
    assert next(iter(bad)) in refused(reply, 422)
    assert local.items("/classes") == []


def test_all_who_wait_share_each_look_at_the_database(local, monkeypatch):
    looks, look = [], queued.unfinished_among
    monkeypatch.setattr(
        queued, "unfinished_among", lambda session, ids: looks.append(ids) or look(session, ids)
    )
    with ThreadPoolExecutor(20) as clients:
        with local.server.held():
            jobs = [ok(local.submit(name, photos(kind, 1)), 202) for kind, name in enumerate("AB")]
            paths = [local.root(f"/v1/jobs/{job['id']}") for job in jobs]
            replies = clients.map(lambda path: local.read(path, **WAIT)["status"], paths * 10)
            eventually(lambda: looks and len(looks[-1]) == 2)
        assert list(replies) == ["succeeded"] * 20
    assert max(map(len, looks)) == 2
