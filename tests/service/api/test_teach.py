import pytest

from tests.support.api import WAIT, Api, ok, parts, refused
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import eventually


def stored_files(server):
    return {path for path in (server.data_dir / "blobs").rglob("*") if path.is_file()}


def test_one_class_of_one_image_works(api):
    api.teach("only", [drawing(0, 0)])
    [result] = api.predict([drawing(0, 1)])
    assert (result["label"], result["confidence"]) == ("only", 1.0)
    assert api.items("/accuracy")[0]["accuracy"] is None


@pytest.mark.parametrize(
    ("bad", "cause"), [(b"", "empty"), (b"shopping list", "not a JPEG"), (drawing(0, 9)[:2000], "truncated")]
)
def test_an_unreadable_image_is_named_and_nothing_is_stored(api, bad, cause):
    before = stored_files(api.server)
    detail = refused(api.submit("kiwi", {"good.jpg": drawing(0, 0), "bad.jpg": bad}), 422)
    assert "'bad.jpg'" in detail
    assert cause in detail
    assert api.items("/classes") == api.items("/images") == api.items("/jobs") == []
    assert stored_files(api.server) <= before


@pytest.mark.parametrize("name", ["", "   ", "\u200b", "two\nlines", "a\x00b", "x" * 201])
def test_a_name_that_cannot_be_shown_is_refused(api, name):
    assert "name" in refused(api.submit(name, drawings(0, 1)), 422)


def test_common_slips_get_a_message_that_names_the_cause(api):
    assert "'nowhere'" in refused(Api(api.server, "nowhere").submit("kiwi", drawings(0, 1)), 404)
    assert "`images` is missing" in refused(api.post("/classes", data={"name": "a"}), 422)
    assert "images=@FILE" in refused(
        api.post("/classes", files={"name": (None, "a"), "images": (None, "a.jpg")}), 422
    )
    assert "application/json" in refused(api.post(api.root("/v1/projects"), data={"name": "shop"}), 422)
    assert "no-such-net" in refused(
        api.post(api.root("/v1/projects"), json={"name": "a", "backbone": "no-such-net"}), 422
    )


def test_a_misspelt_file_field_is_refused_rather_than_dropped(api):
    files = parts("images", drawings(0, 1)) + parts("test_image", drawings(0, 1, 100))
    assert "`test_image`" in refused(api.post("/classes", data={"name": "kiwi"}, files=files), 422)


def test_names_come_back_as_typed_and_stay_text_in_csv_and_logs(api):
    names = ["곽", "[test]", "a/b", "=1+1", "<b>"]
    for kind, name in enumerate(names):
        api.teach(name, drawings(kind, 2))
    assert list(api.classes()) == names
    assert api.best([drawing(kind, 50) for kind in range(5)]) == names
    sheet = api.get("/versions/5/confusion", headers={"Accept": "text/csv"}).content.decode("utf-8-sig")
    assert {line.split(",")[0] for line in sheet.splitlines()[1:]} == {"곽", "[test]", "a/b", "'=1+1", "<b>"}
    api.get("/classes/forged%0Aline")
    assert "forged\nline" not in api.server.log


@pytest.mark.parametrize("again", [" CRÈME", "cre\u0300me"])
def test_a_name_is_taken_whatever_its_case_spacing_or_composition(api, again):
    ok(api.submit("Crème", drawings(0, 1)), 202)
    assert "'Crème'" in refused(api.submit(again, drawings(1, 1)), 409)


def test_the_same_photo_twice_is_skipped_and_in_two_places_is_refused(api):
    photo = drawing(0, 0)
    job = api.teach("kiwi", {"a.jpg": photo, "copy.jpg": photo})
    [skipped] = [each["message"] for each in job["findings"] if each["kind"] == "duplicate"]
    assert all(name in skipped for name in ("'copy.jpg'", "'a.jpg'"))
    assert api.classes()["kiwi"]["images"] == 1

    detail = refused(api.submit("lime", {"b.jpg": photo}), 409)
    assert all(part in detail for part in ("'b.jpg'", "'lime'", "'a.jpg'", "'kiwi'"))
    detail = refused(api.submit("lime", {"c.jpg": drawing(1, 0)}, {"d.jpg": drawing(1, 0)}), 409)
    assert all(part in detail for part in ("'c.jpg'", "a shot", "'d.jpg'", "a test image"))
    assert list(api.classes()) == ["kiwi"]
    Api.fresh(api.server).teach("lime", [photo])


def test_every_photo_that_has_two_places_is_named_in_one_refusal(api):
    photos = drawings(0, 3)
    shots, tests = ({f"{kind}{n}.jpg": photo for n, photo in enumerate(photos)} for kind in ("shot", "test"))
    detail = refused(api.submit("kiwi", shots, tests), 409)
    assert all(f"'{name}'" in detail for name in (*shots, *tests))


def test_an_idempotency_key_repeats_a_request_and_refuses_a_different_one(api):
    once = {"Idempotency-Key": "abc"}
    job = ok(api.submit("kiwi", drawings(0), headers=once), 202)
    assert ok(api.submit("kiwi", drawings(0), headers=once, **WAIT))["id"] == job["id"]
    assert "Idempotency-Key" in refused(api.submit("lime", drawings(1), headers=once), 409)
    path, again = f"/classes/{job['class_ids'][0]}", {"Idempotency-Key": "def"}
    assert api.run("DELETE", path, headers=again) == api.run("DELETE", path, headers=again)
    assert len(api.items("/versions")) == 2


def test_a_wait_that_runs_out_answers_202(api):
    assert ok(api.submit("kiwi", drawings(0), wait=0), 202)["status"] == "queued"


def test_an_archive_is_one_version_and_adds_to_existing_classes(api):
    api.teach("Kiwi", drawings(0, 2))
    files = {
        f"shop/train/{name}/{n}.JPG": drawing(kind, 10 + n)
        for kind, name in enumerate(["kiwi", "Lime"])
        for n in range(3)
    }
    files |= {"shop/test/Lime/0.jpg": drawing(1, 100), "shop/train/Lime/notes.txt": b"sour"}
    job = ok(api.send_archive(zipped(files)))
    assert job["version"] == 2
    assert "notes.txt" in job["warnings"][0]
    assert {name: (each["images"], each["test_images"]) for name, each in api.classes().items()} == {
        "Kiwi": (5, 0),
        "Lime": (3, 1),
    }
    assert "only test images" in refused(api.send_archive(zipped({"test/Plum/0.jpg": drawing(2, 0)})), 422)


def test_the_same_photos_give_the_same_answers_in_any_project(api):
    twin = Api.fresh(api.server)
    for each in (api, twin):
        each.teach_kinds(0, 1, 2, 3)
    assert api.read("/versions/4")["losses"] == twin.read("/versions/4")["losses"]
    assert api.predict([drawing(2, 50)])[0]["confidence"] == twin.predict([drawing(2, 50)])[0]["confidence"]


def test_a_dry_run_gives_the_report_of_the_real_thing_and_changes_nothing(api):
    [first, _] = api.teach_kinds(0, 1, tests=5)
    pages = ["/classes", "/images", "/versions", "/accuracy"]
    before, files = [api.read(page) for page in pages], stored_files(api.server)
    dry_run = api.teach("twin", drawings(0, 8, 20), drawings(0, 2, 200), dry_run=True)
    assert (dry_run["dry_run"], dry_run["version"]) == (True, None)
    api.run("DELETE", f"/classes/{first}", params={"dry_run": True})
    assert [api.read(page) for page in pages] == before
    eventually(lambda: stored_files(api.server) <= files)

    real = api.teach("twin", drawings(0, 8, 20), drawings(0, 2, 200))
    assert (dry_run["report"], dry_run["warnings"]) == (real["report"], real["warnings"])
    assert {"lookalike", "accuracy_loss"} <= {finding["kind"] for finding in real["findings"]}


def test_a_version_that_loses_too_much_is_registered_but_not_activated(api):
    ok(api.patch(api.itself, json={"max_accuracy_loss": 0.05}))
    api.teach_kinds(0, 1, 2, tests=5)
    job = api.teach("twin", drawings(0, 8, 20))
    assert (job["version"], job["activated"]) == (4, False)
    assert job["findings"][-1]["kind"] == "not_activated"
    assert (api.read(api.itself)["active_version"], api.classes()["twin"]["status"]) == (3, "inactive")
    assert ok(api.post("/versions/4/activate"))["active"]
    assert api.classes()["twin"]["status"] == "active"


def test_a_few_shots_that_stay_right_by_luck_do_not_let_a_twin_past_the_limit(api):
    for kind in (0, 1):
        api.teach(f"kind {kind}", drawings(kind, 3))
    ok(api.patch(api.itself, json={"max_accuracy_loss": 0.05}))
    assert api.teach("other", drawings(2, 8), dry_run=True)["activated"]
    job = api.teach("twin", drawings(0, 8, 10))
    assert api.best(drawings(0, 10, 100), version=job["version"]).count("kind 0") < 9
    assert not job["activated"]


def test_a_project_name_with_a_space_is_refused_in_plain_words(api):
    assert "letter or digit" in refused(api.post(api.root("/v1/projects"), json={"name": "My shop"}), 422)


def test_deleting_a_project_erases_its_files(api):
    before = stored_files(api.server)
    job = api.teach("kiwi", drawings(0))
    assert api.delete(api.itself).status_code == 204
    assert stored_files(api.server) <= before
    refused(api.get(api.root(f"/v1/jobs/{job['id']}")), 404)
    ok(api.post(api.root("/v1/projects"), json={"name": api.project}), 201)
    refused(api.ask([drawing(0, 0)]), 409)


def test_a_flood_of_strays_is_counted_rather_than_listed(api):
    job = ok(
        api.send_archive(
            zipped({"Kiwi/1.jpg": drawing(0, 0)} | {f"Kiwi/{n}.xml": b"<a/>" for n in range(130)})
        )
    )
    skipped = [each["message"] for each in job["findings"] if each["kind"] == "skipped"]
    assert skipped[100:] == ["Skipped 30 more like these."]
