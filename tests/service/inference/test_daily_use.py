"""Capture, the inbox's bounds, the field's figures and drift, on a service that the tests can reach into."""

import errno
import gc
import io
import random
import socket
import time
import weakref
from contextlib import ExitStack

import pytest
from PIL import Image, ImageEnhance, ImageFilter
from sqlalchemy import update

from gmie_service.inference import recorder, review
from gmie_service.registry import Registry, backup, blobs, events, garbage, inbox, projects, restoring
from gmie_service.registry.tables.inbox import InboxItem
from gmie_service.settings import Settings
from tests.support.api import WAIT, Api, ok, parts, refused
from tests.support.in_process import InProcess
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import eventually

BOUND = 10
MAX_BYTES = 4_000_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with InProcess(
        tmp_path_factory.mktemp("use"), inbox_max_items=BOUND, max_predict_bytes=MAX_BYTES
    ) as running:
        yield running


def teach_two_kinds(server):
    api = Api.fresh(server)
    shots = {f"kind {kind}/{n}.jpg": data for kind in (0, 1) for n, data in enumerate(drawings(kind, 3))}
    ok(api.send_archive(zipped(shots)))
    return api


@pytest.fixture(scope="module")
def taught(server):
    return teach_two_kinds(server)


@pytest.fixture
def shop(taught):
    ok(taught.patch(taught.itself, json={"capture": "all"}))
    assert taught.delete("/inbox").status_code == 204
    return taught


def share(monkeypatch, chance):
    monkeypatch.setattr(recorder, "RANDOM_SHARE", {"uncertain": chance, "all": chance})


def kept(api, images):
    return [result["inbox_id"] for result in api.predict(images)]


def files_of(server, api):
    with server.registry.database.read() as session:
        folder = server.data_dir / "blobs" / blobs.project_folder(projects.named(session, api.project).id)
    return {path.name for path in (folder / "inbox").glob("*")}


def test_uncertain_keeps_the_unknown_and_of_the_sure_only_the_random_share(shop, monkeypatch):
    ok(shop.patch(shop.itself, json={"capture": "uncertain"}))
    share(monkeypatch, 0)
    sure, unknown = kept(shop, [drawing(0, 10), drawing(4, 10)])
    share(monkeypatch, 1)
    copy, drawn = kept(shop, [drawing(0, 10), drawing(0, 11)])
    assert (sure, copy) == (None, None)
    assert {item["id"]: item["random"] for item in shop.items("/inbox")} == {unknown: False, drawn: True}


def test_a_full_inbox_keeps_the_unknown_and_the_corrected_and_leaves_no_file_behind(
    server, shop, monkeypatch
):
    share(monkeypatch, 0)
    corrected, *unknown = kept(shop, [drawing(0, 20), *drawings(4, 3, 20)])
    ok(shop.post(f"/inbox/{corrected}/feedback", json={"name": "kind 1"}))
    *_, newest = kept(shop, drawings(1, 14, 20))
    left = {item["id"] for item in shop.items("/inbox")}
    assert len(left) == BOUND
    assert left >= {corrected, *unknown, newest}
    garbage.collect(server.registry)
    assert files_of(server, shop) == left


def test_a_pile_that_does_not_fit_is_refused_and_one_that_does_is_never_pushed_out(shop):
    def send(photos):
        return shop.post("/inbox", files=parts("images", photos), params=WAIT)

    assert "GMIE_INBOX_MAX_ITEMS" in refused(send(drawings(2, BOUND + 1, 30)), 413)
    kept(shop, drawings(4, 4, 30))
    assert shop.read("/inbox")["total"] == 4
    assert "made room" in ok(send(drawings(0, 8, 30)))["warnings"][0]
    assert "earlier uploads" in refused(send(drawings(1, 3, 30)), 409)
    kept(shop, drawings(3, 4, 30))
    assert sorted(item["source"] for item in shop.items("/inbox")) == ["predict"] * 2 + ["upload"] * 8


def test_in_a_large_inbox_the_least_certain_are_judged_anew_at_once_and_the_rest_soon(server, monkeypatch):
    api = teach_two_kinds(server)
    ok(api.patch(api.itself, json={"capture": "all"}))
    unknown, *_ = kept(api, [drawing(4, 35), *drawings(0, 4, 35)])
    monkeypatch.setattr(review, "MAX_AWAITED", 1)
    monkeypatch.setattr(review, "JUDGED_AT_ONCE", 2)
    version = api.teach("cross", drawings(4, 2))["version"]
    item = api.read(f"/inbox/{unknown}")
    assert (item["version"], item["suggestion"]) == (version, "cross")

    def judged():
        with server.registry.database.read() as session:
            return inbox.count(session, projects.named(session, api.project).id, InboxItem.version == version)

    eventually(lambda: judged() == 5)


def test_old_items_expire(server, shop):
    old, young = kept(shop, drawings(0, 2, 40))
    shop.read("/inbox")
    with server.registry.database.write() as session:
        for item, days in ((old, 31), (young, 29)):
            session.execute(
                update(InboxItem).filter_by(id=item).values(created_at=time.time() - days * 86_400)
            )
    inbox.expire(server.registry, server.service.settings)
    garbage.collect(server.registry)
    assert {item["id"] for item in shop.items("/inbox")} == files_of(server, shop) == {young}


def test_a_full_disk_fails_no_prediction_and_loses_no_count(server, shop, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = shop.read("/field")["summary"]["predictions"]
    with monkeypatch.context() as patch:
        patch.setattr(blobs, "_write_durably", full)
        assert shop.best([drawing(0, 50)]) == ["kind 0"]
        assert shop.read("/inbox")["total"] == 0
    assert "gmie_inbox_lost_total 1.0" in shop.get(shop.root("/metrics")).text
    assert shop.read("/field")["summary"]["predictions"] == before + 1
    assert kept(shop, [drawing(0, 51)]) == [item["id"] for item in shop.items("/inbox")]


def test_a_locked_database_holds_up_no_prediction(server, shop):
    with server.registry.database.write():
        first = kept(shop, [drawing(0, 60)])
        time.sleep(1.5 * recorder.FLUSH_SECONDS)  # the writer now waits for the lock
        second = kept(shop, [drawing(0, 61)])
    assert [item["id"] for item in shop.items("/inbox", order="newest")] == second + first


def test_feedback_waits_for_an_item_that_another_process_has_yet_to_write(shop, monkeypatch):
    [item] = kept(shop, [drawing(0, 70)])
    monkeypatch.setattr(inbox, "is_from_this_process", lambda _: False)
    assert ok(shop.post(f"/inbox/{item}/feedback", json={"name": "Kiwi"}))["feedback"] == "Kiwi"


def test_a_damaged_file_holds_up_no_other_item(server, monkeypatch):
    api = Api.fresh(server)
    put = blobs.BlobStore.put
    monkeypatch.setattr(
        blobs.BlobStore,
        "put",
        lambda store, key, data: put(store, key, b"" if data == drawing(0, 1) else data),
    )
    job = api.post("/inbox", files=parts("images", drawings(0, 3)), params=WAIT)
    assert "'images-1.jpg'" in refused(job, 422)
    groups = api.read("/inbox/groups")
    assert (sum(len(group["ids"]) for group in groups["items"]), groups["ungrouped"]) == (2, 1)
    assert len(api.items("/jobs")) == 1


def test_a_backup_holds_the_inbox(server, shop, tmp_path):
    [item] = kept(shop, [drawing(1, 80)])
    listed, field = shop.items("/inbox"), shop.read("/field")
    backup.back_up(server.registry, tmp_path / "backup.zip")
    restoring.restore(Registry.open(Settings(data_dir=tmp_path / "data")), tmp_path / "backup.zip")
    with InProcess(tmp_path) as restored, Api(restored, shop.project) as api:
        assert (api.items("/inbox"), api.read("/field")) == (listed, field)
        assert api.get(f"/inbox/{item}/content").content == drawing(1, 80)
        assert api.items("/inbox/groups")[0]["ids"] == [item]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_field_accuracy_comes_from_the_random_share_and_labels_reuse_embeddings(
    database, request, tmp_path, monkeypatch
):
    url = request.getfixturevalue("postgres").create("daily_use") if database == "postgres" else None
    with InProcess(tmp_path, database_url=url, inbox_max_items=40) as server:
        api = teach_two_kinds(server)
        ok(api.patch(api.itself, json={"capture": "all"}))
        share(monkeypatch, 0)
        passed_over = kept(api, drawings(3, 2, 90))
        share(monkeypatch, 1)
        sure, unknown = kept(api, drawings(0, 4, 90)), kept(api, drawings(4, 2, 90))
        assert len(api.items("/inbox", only="random", limit=3, cursor=f"0_{'0' * 32}")) == 3

        def label(*labels):
            api.run("POST", "/inbox/labels", json={"labels": labels})
            return api.read("/field")

        [encoder, _] = server.service.backbones.get(api.read(api.itself)["backbone"]).encoders
        monkeypatch.setattr(encoder.engine, "run", None)  # a job that embeds anything now fails
        tests = {"name": "kind 1", "role": "test"}
        doubtful_only = label(tests | {"ids": [*passed_over, unknown[0]]})["summary"]
        assert (doubtful_only["reviewed"], doubtful_only["accuracy"]) == (1, None)
        field = label(
            {"ids": unknown[1:], "role": "negative"},
            tests | {"ids": sure[:1]},
            {"ids": sure[1:], "name": "kind 0", "role": "test"},
        )
        summary = field["summary"]
        assert (summary["predictions"], summary["unknown_rate"], summary["sampled"]) == (8, 0.5, 6)
        assert summary["interval"][0] < summary["accuracy"] == pytest.approx(4 / 6)
        assert sum(day["reviewed"] for day in field["items"]) == 6
        assert f'gmie_field_accuracy{{project="{api.project}"}} 0.66' in api.get(api.root("/metrics")).text
        inbox.expire(server.registry, server.service.settings)


def test_blur_with_dimming_is_drift_which_is_announced_once_and_ends(server, real_data, monkeypatch):
    def spoilt(photo):
        picture, file = Image.open(io.BytesIO(photo)).filter(ImageFilter.GaussianBlur(4)), io.BytesIO()
        ImageEnhance.Brightness(picture).enhance(0.5).save(file, "JPEG")
        return file.getvalue()

    def send(photos):
        for start in range(0, len(photos), 16):
            api.predict(photos[start : start + 16])
        return api.read("/field")

    announced = []
    monkeypatch.setattr(events, "emit", lambda _session, _project, event, _data: announced.append(event))
    folders = [sorted(folder.iterdir()) for folder in sorted((real_data / "grocery/train").iterdir())[::8]]
    api = Api.fresh(server)
    ok(api.send_archive(zipped({f"{each[0].parent.name}/a.jpg": each[0].read_bytes() for each in folders})))
    photos = [path.read_bytes() for each in folders for path in each[1:]]
    random.Random(0).shuffle(photos)

    calm = send(photos[:48])["drift"]
    assert (calm["detected"], calm["score"] < calm["threshold"] / 2) == (False, True)
    assert send([spoilt(photo) for photo in photos[48:112]])["drift"]["detected"]
    assert f'gmie_drift{{project="{api.project}"}} 1.0' in api.get(api.root("/metrics")).text
    after = send(photos[112:160])
    assert (after["drift"]["detected"], any(day["drift"] for day in after["items"])) == (False, True)
    assert announced.count("drift.detected") == 1


def test_unfinished_forms_are_refused_as_they_arrive_and_leave_room_for_a_single_photo(server, taught):
    head = (
        f"POST /v1/projects/{taught.project}/predict HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: {MAX_BYTES}\r\n\r\n"
        '--x\r\nContent-Disposition: form-data; name="images"; filename="a"\r\n\r\n'
    ).encode()
    large = drawing(0, 100) + bytes(MAX_BYTES // 4)
    with ExitStack() as connections:
        first, second = (
            connections.enter_context(socket.create_connection(("127.0.0.1", server.port), 60)) for _ in "ab"
        )
        first.sendall(head + bytes(MAX_BYTES - 1000))
        eventually(lambda: server.service.predictor.budget._held > MAX_BYTES - 1000)
        second.sendall(head + bytes(MAX_BYTES // 4))
        assert second.recv(12) == b"HTTP/1.1 503"
        assert taught.best([drawing(0, 100)]) == ["kind 0"]
    eventually(lambda: taught.ask([large]).status_code == 200)


def test_a_backbone_is_released_when_no_served_model_uses_it(server, taught):
    api = Api.fresh(server, backbone="colour")
    api.teach("round", drawings(0, 2))
    api.predict([drawing(0, 110)])
    name = api.read(api.itself)["backbone"]
    models, loaded = server.service.models, weakref.ref(server.service.backbones.get(name))
    models.release_unused()
    assert loaded() is server.service.backbones.get(name)
    api.run("POST", "/backbone", json={"backbone": "light"})
    api.read("/field")
    models.release_unused()
    gc.collect()
    assert loaded() is None
    assert api.best([drawing(0, 110)]) == ["round"]
