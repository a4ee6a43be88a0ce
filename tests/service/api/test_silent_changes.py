"""Nothing changes without being asked for, and what does change is said."""

import pytest

from tests.support.api import WAIT, ok, parts, refused
from tests.support.local_service import local, local_service, photo, photos  # noqa: F401
from tests.support.pictures import zipped

# ruff: noqa: F811


def teach(api, name, kind, count=3, tests=0):
    return api.teach(name, photos(kind, count), photos(kind, tests, 100))["class_ids"][0]


def add(api, class_id, images):
    return api.run("POST", f"/classes/{class_id}/images", files=parts("images", images))


def answered(api):
    return {each["label"] for each in api.predict([photo(0, 50)], top_k=100)[0]["top"]}


def said(reply, kind):
    return " ".join(each["message"] for each in reply["findings"] if each["kind"] == kind)


def test_a_negative_that_was_rolled_back_stays_unused_until_it_is_asked_for(local):
    teach(local, "A", 0)
    [negative] = local.run("POST", "/negatives", files=parts("images", photos(5, 1)))["image_ids"]
    ok(local.post("/versions/1/activate"))
    teach(local, "B", 1)
    assert not local.read(f"/images/{negative}")["learned"]
    local.run("PATCH", f"/images/{negative}", json={"role": "negative"})
    assert local.read(f"/images/{negative}")["learned"]


def test_a_merge_does_not_bring_back_what_was_rolled_back(local):
    first, second = teach(local, "A", 0), teach(local, "B", 1)
    add(local, second, photos(1, 2, 10))
    ok(local.post("/versions/2/activate"))
    local.run("POST", f"/classes/{first}/merge", json={"into": second})
    assert local.classes()["B"].items() >= {"images": 8, "unused_images": 2}.items()


@pytest.mark.parametrize("order", [1, -1])
def test_two_queued_edits_of_one_image_both_hold(local, order):
    _, second = teach(local, "A", 0), teach(local, "B", 1)
    path = f"/images/{local.items('/images')[0]['id']}"
    with local.server.held():
        jobs = [
            ok(local.patch(path, json=edit), 202)
            for edit in [{"class_id": second}, {"role": "test"}][::order]
        ]
    assert local.ended(jobs[-1])["status"] == "succeeded"
    assert local.read(path).items() >= {"class_id": second, "role": "test"}.items()


def test_an_edit_that_follows_a_cancelled_one_does_only_its_own_part(local):
    first, second = teach(local, "A", 0), teach(local, "B", 1)
    path = f"/images/{local.items('/images')[0]['id']}"
    with local.server.held():
        cancelled = ok(local.patch(path, json={"class_id": second}), 202)
        kept = ok(local.patch(path, json={"role": "test"}), 202)
        ok(local.post(local.root(f"/v1/jobs/{cancelled['id']}/cancel")))
    local.ended(kept)
    assert local.read(path).items() >= {"class_id": first, "role": "test"}.items()


def test_a_class_whose_learned_shots_are_gone_is_kept_by_its_others(local):
    first = teach(local, "A", 0, 1)
    add(local, first, photos(0, 5, 10))
    local.run("DELETE", f"/images/{local.items('/images')[0]['id']}")
    ok(local.post("/versions/1/activate"))
    job = local.teach("C", photos(2))
    assert answered(local) == {"A", "C"}
    assert "'A'" in said(job, "notice")


@pytest.mark.parametrize(("method", "body"), [("DELETE", None), ("PATCH", {"role": "test"})])
def test_a_class_that_loses_its_last_shot_is_named(local, method, body):
    teach(local, "A", 0, 1), teach(local, "B", 1)
    job = local.run(method, f"/images/{local.items('/images')[0]['id']}", json=body)
    assert answered(local) == {"B"}
    assert "'A'" in said(job, "class_left")


def test_a_rollback_past_a_merge_names_both_classes_and_the_next_job_keeps_the_photos(local):
    teach(local, "X", 3)
    old, new = teach(local, "A", 0), teach(local, "B", 1)
    local.run("POST", f"/classes/{old}/merge", json={"into": new})
    warning = said(ok(local.post("/versions/2/activate")), "class_left")
    assert "'A' was merged into 'B'" in warning
    teach(local, "C", 2)
    assert local.best([photo(0, 50)]) == ["B"]
    assert local.classes()["B"]["unused_images"] == 3, "its own shots were rolled back"


def test_a_version_without_a_class_cannot_be_activated(local):
    local.run("DELETE", f"/classes/{teach(local, 'A', 0)}")
    teach(local, "B", 1)
    for number in (1, 2):
        assert ok(local.post(f"/versions/{number}/activate"), 409)["code"] == "no_class_left"
    assert answered(local) == {"B"}


def test_a_job_that_changes_nothing_makes_no_version(local):
    first = teach(local, "A", 0, tests=1)
    shot = local.items("/images")[0]["id"]
    jobs = [
        local.run("PATCH", f"/images/{shot}", json={"class_id": first}),
        add(local, first, photos(0)),
        local.run("POST", f"/classes/{first}/images", files=parts("test_images", photos(0, 1, 100))),
        local.run("POST", "/backbone", json={"backbone": "colour"}),
        local.run("POST", "/region", json={"region": None}),
    ]
    assert [(job["version"], bool(said(job, "unchanged"))) for job in jobs] == [(None, True)] * 5
    assert len(local.items("/versions")) == 1


def test_photos_whose_job_was_cancelled_are_learned_when_the_request_is_sent_again(local):
    once = {"Idempotency-Key": "a"}
    with local.server.held():
        cancelled = ok(local.submit("A", photos(0), headers=once), 202)
        ok(local.post(local.root(f"/v1/jobs/{cancelled['id']}/cancel")))
    assert ok(local.submit("A", photos(0), headers=once, **WAIT))["version"] == 1
    assert local.classes()["A"].items() >= {"images": 3, "unused_images": 0}.items()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Kiwii", "Kiwi"), ("kiwy", "Kiwi"), ("Oat mikl", "Oat milk"), ("Soy milk", None), ("SKU-4712", None)],
)
def test_a_correction_to_a_mistyped_name_points_to_the_right_one(local, typed, meant):
    names = ["Kiwi", "Oat milk", "SKU-4711"]
    ok(local.send_archive(zipped({f"{name}/1.png": photo(kind, 0) for kind, name in enumerate(names)})))
    job = local.run("POST", "/corrections", data={"name": typed}, files=parts("images", photos(0, 1, 9)))
    pointed = [each["class_ids"][1] for each in job["findings"] if each["kind"] == "similar_name"]
    assert pointed == ([local.classes()[meant]["id"]] if meant else [])


def test_a_dry_run_that_is_sent_in_the_form_is_refused_rather_than_run_for_real(local):
    reply = local.post("/classes", data={"name": "A", "dry_run": "true"}, files=parts("images", photos(0)))
    assert "`dry_run`" in refused(reply, 422)


def test_a_merge_says_so_when_the_merged_shots_stay_unused(local):
    first, second = teach(local, "A", 0), teach(local, "B", 1)
    ok(local.post("/versions/1/activate"))
    job = local.run("POST", f"/classes/{second}/merge", json={"into": first})
    assert "3 shots of 'B'" in said(job, "notice")


def test_a_correction_outlasts_a_change_of_region(local):
    first = local.teach("A", photos(0, 210))["class_ids"][0]
    teach(local, "B", 1, 10)
    add(local, first, [photo(1, 50)])
    local.run("POST", "/region", json={"region": [0, 0, 0.9, 1]})
    assert local.best([photo(1, 50)]) == ["A"]
