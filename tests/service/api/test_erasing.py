"""What a delete leaves behind, and projects whose stored files can no longer be read."""

import json
import threading

import pytest
from sqlalchemy import delete

from gmie_service.api.routes import projects as project_routes
from gmie_service.registry import backup, garbage, projects, tables, versions
from gmie_service.registry.ids import parse_id, public_id
from gmie_service.weights import load_state
from tests.support.api import WAIT, Api, ok, parts
from tests.support.local_service import LocalService, local, local_service, photo, photos  # noqa: F401
from tests.support.pictures import zipped
from tests.support.processes import eventually

# ruff: noqa: F811


def classes_in_weights(api):
    """For each version that has weights."""
    registry = api.server.registry
    with registry.database.read() as session:
        project = projects.named(session, api.project)
        stored = [each for each in versions.listed(session, project.id) if each.blob_key]
    return {
        each.number: set(map(public_id, load_state(registry, each).class_ids.tolist())) for each in stored
    }


def test_a_deleted_class_leaves_the_weights_of_older_versions_with_those_merged_into_it(local):
    secret, kept, merged = (local.teach(name, photos(n, 1))["class_ids"][0] for n, name in enumerate("ABC"))
    local.run("POST", f"/classes/{merged}/merge", json={"into": secret})
    local.run("DELETE", f"/classes/{secret}", params={"dry_run": True})
    assert classes_in_weights(local)[3] == {secret, kept, merged}
    local.run("DELETE", f"/classes/{secret}")
    assert classes_in_weights(local) == {number: {kept} for number in (2, 3, 4, 5)}

    stored = b"".join(path.read_bytes() for path in weight_files(local))
    assert parse_id(kept).to_bytes(8, "little") in stored
    assert parse_id(secret).to_bytes(8, "little") not in stored

    ok(local.post("/versions/3/activate"))
    local.teach("D", photos(3))
    assert local.best([photo(1, 50), photo(3, 50)]) == ["B", "D"]


def test_deleting_a_project_replies_before_a_slow_store_has_erased_its_files(local, monkeypatch):
    local.teach("A", photos(0))
    registry, replied = local.server.registry, threading.Event()
    with registry.database.read() as session:
        folder = local.server.data_dir / "blobs/projects" / projects.named(session, local.project).id
    remove = registry.blobs.remove
    monkeypatch.setattr(project_routes, "ERASING_SECONDS", 0.1)
    with local.server.held():
        monkeypatch.setattr(registry.blobs, "remove", lambda key: replied.wait(60) and remove(key))
        assert local.delete(local.itself).status_code == 204
        assert folder.exists()
        replied.set()
        eventually(lambda: not folder.exists())


def test_a_delete_takes_its_file_names_out_of_old_jobs_and_leaves_others(local):
    local.teach("A", {"Anna's face.png": photo(0, 0), "again.png": photo(0, 0), "same.png": photo(0, 1)})
    local.teach("B", {"same.png": photo(1, 0), "twice.png": photo(1, 0)})

    assert "Anna" in json.dumps(local.items("/jobs"))
    local.run("DELETE", f"/classes/{local.classes()['A']['id']}")
    jobs = json.dumps(local.items("/jobs"))
    assert ["Anna" in jobs, "again.png" in jobs, "twice.png" in jobs] == [False, False, True]
    assert "the same photo as 'same.png'" in jobs


@pytest.fixture
def spoilt(local):
    """Two shots and a test image of 'A' that have neither a readable file nor embeddings."""
    local.teach("A", {f"a{n}.png": photo(0, n) for n in range(4)}, {"test.png": photo(0, 100)})
    local.teach("B", photos(1))
    ids = [image["id"] for image in local.items("/images")[2:5]]
    with local.server.registry.database.write() as session:
        for image_id in map(parse_id, ids):
            path = local.server.data_dir / "blobs" / session.get(tables.Image, image_id).blob_key
            path.unlink() if image_id % 2 else path.write_bytes(b"damaged")
            session.execute(delete(tables.Embedding).filter_by(image_id=image_id))
    return ids


def test_unreadable_images_can_be_deleted_one_at_a_time(local, spoilt):
    job = local.run("DELETE", f"/images/{spoilt[0]}")
    assert {each["image_id"] for each in job["findings"] if each["kind"] == "unreadable"} == set(spoilt[1:])
    for image_id in spoilt[1:]:
        job = local.run("DELETE", f"/images/{image_id}")
    assert "unreadable" not in {each["kind"] for each in job["findings"]}
    assert local.best([photo(0, 50)]) == ["A"]


def test_unreadable_images_do_not_stop_other_teaching_but_do_stop_a_change_of_region(local, spoilt):
    failed = ok(local.post("/region", json={"region": [0, 0, 0.5, 1]}, params=WAIT), 422)["job"]
    assert all(name in failed["error"] for name in ("'a2.png'", "'a3.png'", "'test.png'"))
    local.run("POST", "/corrections", data={"name": "C"}, files=parts("images", photos(2)))
    assert local.best([photo(0, 50), photo(2, 50)]) == ["A", "C"]


def weight_files(api):
    with api.server.held(), api.server.registry.database.read() as session:
        folder = api.server.data_dir / "blobs/projects" / projects.named(session, api.project).id
        return list(folder.glob("weights/*"))


def test_corrections_share_their_weights_through_a_backup_a_delete_and_a_prune(local):
    ok(
        local.send_archive(
            zipped({f"{kind}/{n}.png": photo(kind, n) for kind in range(12) for n in range(3)})
        )
    )
    for n in range(4):
        local.run("POST", "/corrections", data={"name": "0"}, files=parts("images", photos(0, 1, 10 + n)))
    whole, first, *_ = [version["size"] for version in local.items("/versions")]
    assert first < whole / 2
    local.run("DELETE", f"/classes/{local.classes()['11']['id']}")
    assert [len(held) for held in classes_in_weights(local).values()] == [11] * 6
    assert len(weight_files(local)) == 6

    ok(local.post("/versions/3/activate"))
    answers, registry = local.predict(photos(0, 2, 50)), local.server.registry

    def prune():
        with registry.database.write() as session:
            project = projects.named(session, local.project)
            old = versions.prunable(session, project, 1)
            freed = versions.freed_bytes(session, project, old)
            versions.prune(session, project, old)
        garbage.collect(registry)
        return freed

    before = sum(path.stat().st_size for path in weight_files(local))
    assert prune() == before - sum(path.stat().st_size for path in weight_files(local))
    assert len(weight_files(local)) == 4, "the newest, the active one, and the two that it builds on"
    assert local.predict(photos(0, 2, 50)) == answers
    with registry.database.read() as session:
        backed_up = {key.rpartition("/")[2] for key in backup.checksums(session)}
    assert {path.name for path in weight_files(local)} <= backed_up
    ok(local.post("/versions/6/activate"))
    prune()
    assert len(weight_files(local)) == 1


def test_a_project_deleted_while_its_disk_is_away_is_erased_when_it_returns(tmp_path):
    with LocalService(tmp_path / "data") as service:
        api = Api.fresh(service)
        api.teach("A", photos(0, 1))
        store = tmp_path / "data/blobs"
        with service.held():
            store.rename(tmp_path / "away")
            assert api.delete(api.itself).status_code == 204
            (tmp_path / "away").rename(store)
            garbage.collect(service.registry)
        assert not any(path.is_file() for path in store.rglob("*"))
