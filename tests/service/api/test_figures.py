"""Every figure is true of what predict answers, and the loss limit and the warnings go by it."""

from statistics import fmean

import pytest

from gmie_core.measures import wilson_interval
from gmie_worker import comparison, evaluation, learning
from tests.support.api import ok, parts, refused
from tests.support.local_service import local, local_service, photos  # noqa: F401
from tests.support.pictures import zipped
from tests.support.scenes import frames, greys, saved_again

# ruff: noqa: F811

LEVELS = {"dark": 40, "mid": 130, "light": 220}
TESTS = {name: greys(level, 10, 100) for name, level in LEVELS.items()}


def teach(api, *names, tested=True, shots=5):
    return [
        api.teach(name, greys(LEVELS[name], shots), TESTS[name] if tested else ())["class_ids"][0]
        for name in names
    ]


def teach_at_once(api, shots, tests=None):
    splits = {"train": shots, "test": tests or {}}
    files = {
        f"{split}/{name}/{number}.png": data
        for split, classes in splits.items()
        for name, images in classes.items()
        for number, data in enumerate(images)
    }
    return ok(api.send_archive(zipped(files)))


def served(api, tests, **params):
    """The served accuracy and the unknown rate, as a client measures them."""
    answers = [(name, each) for name, images in tests.items() for each in api.predict(images, **params)]
    right, unknown = (
        fmean(each["label"] == name for name, each in answers),
        [a["unknown"] for _, a in answers],
    )
    return pytest.approx((right, fmean(unknown)))


def stated(row):
    return row["served_accuracy"], row["unknown_rate"]


def active_row(api, **params):
    return next(row for row in api.items("/accuracy", **params) if row["active"])


def found(job, kind):
    return [each for each in job["findings"] if each["kind"] == kind]


def change(api, **settings):
    ok(api.patch(api.itself, json=settings))


def test_photos_that_negatives_make_unknown_count_as_wrong_and_against_the_limit(local):
    teach(local, *LEVELS)
    change(local, max_accuracy_loss=0.05)
    job = local.run("POST", "/negatives", files=parts("images", greys(130, 30, 500)))
    report = job["report"]
    assert stated(report) == served(local, TESTS, version=job["version"])
    assert report["served_accuracy"] < 0.9 < report["accuracy"]
    assert report["served_change"] == pytest.approx(
        report["served_accuracy"] - job["report_before"]["served_accuracy"]
    )
    assert not job["activated"]
    [loss] = found(job, "accuracy_loss")
    assert "'mid'" in loss["message"]
    assert "unknown" in loss["message"]


def test_a_new_strictness_reaches_every_row_and_the_mistakes(local):
    teach(local, *LEVELS)
    change(local, strictness=1)
    rows = local.items("/accuracy")
    for count, row in enumerate(rows, 1):
        assert stated(row) == served(local, dict(list(TESTS.items())[:count]), version=count)
    assert 0 < rows[-1]["unknown_rate"] < 1
    wrong = local.items("/versions/3/mistakes")
    assert len(wrong) == round(30 * rows[-1]["unknown_rate"])
    assert all(each["unknown"] and each["predicted_class_id"] == each["class_id"] for each in wrong)


def test_copies_of_shots_are_named_once_and_not_counted(local):
    shots = {name: greys(level) for name, level in LEVELS.items()}
    job = teach_at_once(local, shots, {name: map(saved_again, images[:2]) for name, images in shots.items()})
    assert (job["report"]["evaluation"], job["report"]["copies"]) == ("cross_validation", 6)
    assert {local.read(f"/images/{each['image_id']}")["role"] for each in found(job, "copy")} == {"test"}
    assert len(found(job, "copy")) == 6
    assert active_row(local, evaluation="holdout")["accuracy"] is None

    job = teach_at_once(local, {}, TESTS)
    assert (job["report"]["evaluation"], job["report"]["images"]) == ("holdout", 30)
    assert not found(job, "copy")


def test_a_class_of_one_scene_is_not_estimated_until_it_has_another(local):
    teach(local, "dark", tested=False)
    job = local.teach("burst", photos(0, 6))
    assert "'burst'" in found(job, "one_scene")[0]["message"]
    assert job["report"].items() >= {"images": 5, "classes_evaluated": 1, "one_scene_classes": 1}.items()

    job = local.run("POST", f"/classes/{job['class_ids'][0]}/images", files=parts("images", photos(1, 1)))
    report = job["report"]
    assert not found(job, "one_scene")
    assert report.items() >= {"images": 12, "scenes": 7, "one_scene_classes": 0}.items()
    assert report["served_accuracy"] <= 6 / 12, "the burst is judged by the other scene, and not by itself"
    assert report["interval"] == pytest.approx(wilson_interval(report["accuracy"], 7))


def test_classes_without_test_images_do_not_hide_a_loss_on_the_others(local):
    teach(local, "mid")
    teach(local, "dark", "light", tested=False, shots=20)
    before = local.best(TESTS["mid"]).count("mid")
    change(local, max_accuracy_loss=0.1)
    job = local.teach("twin", greys(130, 20, 20))
    after = [each["label"] for each in local.predict(TESTS["mid"], version=job["version"])].count("mid")
    assert before - after > 1
    assert job["report"]["served_change"] == pytest.approx((after - before) / 10)
    assert not job["activated"]


@pytest.mark.parametrize(("names", "shots"), [(["mid"], 5), (["mid"], 1), (["dark", "mid"], 1)])
def test_a_limit_guards_a_single_class_and_classes_of_one_shot(local, names, shots):
    teach(local, *names, tested=False, shots=shots)
    change(local, max_accuracy_loss=0)
    assert local.teach("far", photos(0, shots))["activated"]
    job = local.teach("twin", greys(130, shots, 20))
    assert not job["activated"]
    [warning] = found(job, "unmeasured" if shots == 1 else "accuracy_loss")
    assert "'mid'" in warning["message"]


def test_a_merge_gains_only_what_the_parent_got_wrong_under_either_name(local):
    dark, mid, _ = teach(local, *LEVELS)
    job = local.run("POST", f"/classes/{dark}/merge", json={"into": mid})
    assert job["report_before"]["accuracy"] == 1
    assert job["report"]["old_class_change"] == pytest.approx(job["report"]["accuracy"] - 1)


@pytest.mark.parametrize("edit", ["merge", "delete"])
def test_after_a_rollback_past_an_edit_the_row_is_marked_and_says_what_predict_gives(local, edit):
    dark, mid, _ = teach(local, *LEVELS)
    made = local.items("/accuracy")[2]
    tests = {name: TESTS[name] for name in ("mid", "light")}
    if edit == "merge":
        local.run("POST", f"/classes/{dark}/merge", json={"into": mid})
        tests["mid"] = TESTS["mid"] + TESTS["dark"]
    else:
        local.run("DELETE", f"/classes/{dark}")
    assert [row["outdated"] for row in local.items("/accuracy")] == [True, True, True, False]
    ok(local.post("/versions/3/activate"))
    row = active_row(local)
    assert stated(row) == served(local, tests)
    assert (row["outdated"], row["served_classes"], row["classes"]) == (True, 2, 3)
    assert (row["accuracy"], row["served_images"]) == (made["accuracy"], sum(map(len, tests.values())))


def test_after_a_rollback_past_a_region_later_test_images_count_too(local):
    teach(local, "dark", "mid")
    local.run("POST", "/region", json={"region": [0, 0, 0.5, 0.5]})
    later = greys(40, 3, 300)
    local.run("POST", "/corrections", data={"name": "mid", "role": "test"}, files=parts("images", later))
    ok(local.post("/versions/2/activate"))
    assert stated(active_row(local)) == served(local, {"dark": TESTS["dark"], "mid": TESTS["mid"] + later})


def test_a_rollback_that_changes_nothing_leaves_the_row_as_it_was(local):
    teach(local, "dark", "mid")
    row = active_row(local)
    local.run("DELETE", f"/classes/{teach(local, 'light')[0]}")
    ok(local.post("/versions/2/activate"))
    assert active_row(local) == row


def test_misfiled_shots_and_test_images_are_the_worst_suspects_until_they_are_moved(local):
    assert local.items("/suspects") == []
    shots = {name: greys(level, 8) for name, level in LEVELS.items()}
    shots["dark"] += greys(220, 1, 50)
    job = teach_at_once(local, shots, TESTS | {"light": TESTS["light"] + greys(130, 2, 50)})
    ids = {name: each["id"] for name, each in local.classes().items()}
    worst = local.items("/suspects")[:3]
    assert sorted((each["role"], each["class_id"], each["suggested_label"]) for each in worst) == [
        ("shot", ids["dark"], "light"),
        *[("test", ids["light"], "mid")] * 2,
    ]
    assert {each["image_id"] for each in worst} <= {each["image_id"] for each in found(job, "outlier")}
    assert {each["class_id"] for each in local.items("/suspects", class_id=ids["light"])} == {ids["light"]}
    assert local.items("/suspects", cursor=local.read("/suspects", limit=2)["next"])[0] == worst[2]

    cell = {"class_id": ids["light"], "predicted_class_id": ids["mid"]}
    page = local.read("/versions/1/mistakes", limit=1, **cell)
    wrong = page["items"] + local.items("/versions/1/mistakes", cursor=page["next"], **cell)
    assert {each["image_id"] for each in wrong} == {
        each["image_id"] for each in worst if each["role"] == "test"
    }
    assert "no version 9" in refused(local.get("/versions/9/mistakes"), 404)

    local.run("PATCH", f"/images/{worst[0]['image_id']}", json={"class_id": worst[0]["suggested_class_id"]})
    ok(local.post("/versions/1/activate"))
    assert worst[0] not in local.items("/suspects")


def test_only_the_worst_lookalikes_are_named_and_not_again(local):
    twins = {f"{level} {n}": greys(level, 8, 20 * n) for level in (10, 70, 130, 190, 250) for n in range(2)}
    job = teach_at_once(local, twins)
    pairs = [each["message"].split("'")[1::2] for each in found(job, "lookalike")]
    assert [first.split()[0] == second.split()[0] for first, second in pairs] == [True] * 3
    level = int(pairs[0][0].split()[0])
    job = local.run(
        "POST", "/corrections", data={"name": pairs[0][0]}, files=parts("images", greys(level, 1, 99))
    )
    assert not found(job, "lookalike")


def test_a_small_subject_gets_the_advice_of_a_region_whose_dry_run_shows_both_figures(local):
    tints = {"warm": (140, 128, 128), "cold": (128, 128, 140)}
    shots, tests = ({name: frames(tint, 6, start) for name, tint in tints.items()} for start in (0, 100))
    job = teach_at_once(local, shots, tests)
    assert len(found(job, "region")) == 1
    assert not found(job, "lookalike")
    trial = local.run("POST", "/region", json={"region": [0.35, 0.3, 0.65, 0.7]}, params={"dry_run": True})
    assert stated(trial["report_before"]) == served(local, tests)
    assert trial["report_before"]["accuracy"] == job["report"]["accuracy"]


def test_a_large_project_is_estimated_on_a_sample_and_its_new_shots_are_still_checked(local, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_VALIDATED", 70)
    monkeypatch.setattr(evaluation, "MAX_CHECKED", 10)
    job = teach_at_once(local, {name: greys(level, 40) for name, level in LEVELS.items()})
    assert (job["report"]["images"], job["report"]["classes_evaluated"]) == (60, 3)
    job = local.run("POST", "/corrections", data={"name": "dark"}, files=parts("images", greys(220, 1, 99)))
    assert [each["image_id"] for each in found(job, "outlier")] == job["image_ids"]


def test_the_parents_stored_estimate_is_reused_only_where_it_gives_the_same_report(local, monkeypatch):
    teach(local, *LEVELS, tested=False)
    runs, validate = [], evaluation.Candidate.validate
    monkeypatch.setattr(evaluation.Candidate, "validate", lambda *args: runs.append(1) or validate(*args))
    reused = local.teach("twin", greys(130, 5, 20), dry_run=True)
    assert len(runs) == 1
    monkeypatch.setattr(comparison, "_still_holds", lambda *_: False)
    again = local.teach("twin", greys(130, 5, 20), dry_run=True)
    assert len(runs) == 3
    assert (reused["report"], reused["report_before"]) == (again["report"], again["report_before"])


def test_a_sample_that_a_new_class_shifts_does_not_make_the_parent_run_again(local, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_VALIDATED", 110)
    monkeypatch.setattr(evaluation, "MAX_CHECKED", 10)
    teach_at_once(local, {f"level {level}": greys(level, 5) for level in range(20, 240, 9)})
    samples, validate = [], evaluation.Candidate.validate
    monkeypatch.setattr(
        evaluation.Candidate, "validate", lambda *args: samples.append(args[1]) or validate(*args)
    )
    for level in (24, 60, 105, 150):
        job = local.teach(f"between {level}", greys(level, 5))
        assert 90 <= job["report_before"]["images"] <= 100
    assert len(samples) == 4
    assert samples[0].shots.keys() - samples[-1].shots.keys() - set(range(126, 131))  # old shots have left


@pytest.mark.parametrize("name", LEVELS)
def test_a_limit_guards_classes_outside_the_sample(local, monkeypatch, name):
    monkeypatch.setattr(evaluation, "MAX_VALIDATED", 30)
    monkeypatch.setattr(evaluation, "MAX_CHECKED", 10)
    monkeypatch.setattr(comparison, "MAX_EXPOSED", 1)
    teach_at_once(local, {each: greys(level, 20) for each, level in LEVELS.items()})
    change(local, max_accuracy_loss=0)
    assert not local.teach("twin", greys(LEVELS[name], 10, 50))["activated"]


def test_a_class_without_any_evidence_is_unmeasured(local):
    job = local.teach("mid", greys(130, 1))
    local.run("POST", f"/classes/{job['class_ids'][0]}/images", files=parts("images", greys(130, 3, 10)))
    local.run("DELETE", f"/images/{job['image_ids'][0]}")
    ok(local.post("/versions/1/activate"))
    change(local, max_accuracy_loss=0)
    twin = local.teach("twin", greys(130, 5, 20))
    assert (twin["activated"], twin["report"]["served_change"]) == (False, None)
    assert found(twin, "unmeasured")[0]["class_ids"] == job["class_ids"]


def test_a_parent_that_cannot_be_run_leaves_the_limit_unchecked(local, monkeypatch):
    class_ids = teach(local, "dark", "mid")
    change(local, max_accuracy_loss=0.5)
    monkeypatch.setattr(learning, "_on_parents_features", lambda *_: None)
    job = local.run("POST", "/region", json={"region": [0, 0, 0.9, 0.9]})
    assert not job["activated"]
    assert found(job, "unmeasured")[0]["class_ids"] == class_ids
