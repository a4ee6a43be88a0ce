"""What the backbone sees: regions, crops and names, and moving a project to another backbone."""

import io
import json
import shutil
from collections import Counter

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from gmie_core.vision.backbones import PRESETS
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.errors import BackboneUnavailableError
from gmie_core.vision.views import CROPS
from gmie_service.backbones import Backbones
from gmie_service.registry import jobs
from gmie_worker.heartbeat import Heartbeat, MakeWayError
from tests.support.api import Api, ok, parts, refused
from tests.support.local_service import LocalService, local, local_service, photo, photos  # noqa: F401
from tests.support.pictures import zipped
from tests.support.processes import eventually

# ruff: noqa: F811

RIGHT = [0.5, 0.0, 1.0, 1.0]


def pair(left, right, index):
    frame, file = Image.new("RGB", (128, 64)), io.BytesIO()
    for x, kind in ((0, left), (64, right)):
        frame.paste(Image.open(io.BytesIO(photo(kind, index))), (x, 0))
    frame.save(file, "PNG")
    return file.getvalue()


def teach_mirrored(api):
    """Two classes that only a region tells apart."""
    api.teach("A", [pair(1, 0, n) for n in range(3)], [pair(1, 0, n) for n in range(100, 105)])
    api.teach("B", [pair(0, 1, n) for n in range(3)], [pair(0, 1, n) for n in range(100, 105)])


@pytest.fixture
def embedded(monkeypatch):
    """How many views each encoder has been given by the worker."""
    counts, encode = Counter(), Embedder.encode

    def counting(self, files, views, encoders=None):
        for parts_of_one in encode(self, files, views, encoders):
            counts.update({encoder.name: len(views) for encoder in encoders or ()})
            yield parts_of_one

    monkeypatch.setattr(Embedder, "encode", counting)
    return counts


def test_a_region_belongs_to_its_version_and_rollback_crosses_it(local):
    teach_mirrored(local)
    job = local.run("POST", "/region", json={"region": RIGHT})
    assert (job["kind"], job["report"]["accuracy"]) == ("region", 1)
    assert [version["region"] for version in local.items("/versions")] == [None, None, RIGHT]
    assert local.read(local.itself)["region"] == RIGHT
    assert local.best([pair(4, 0, 50), pair(4, 1, 50)]) == ["A", "B"]
    assert local.get(f"/images/{local.items('/images')[0]['id']}/content").content == pair(1, 0, 0)

    exported = onnxruntime.InferenceSession(local.get("/versions/3/export").content)
    frames = (np.asarray(Image.open(io.BytesIO(pair(1 - kind, kind, 50)))) for kind in (0, 1))
    assert [exported.run(["label"], {"image": frame})[0].item() for frame in frames] == ["A", "B"]

    ok(local.post("/versions/2/activate"))
    local.teach("C", [pair(2, 2, 0)])
    assert local.read(local.itself)["region"] is local.read("/versions/4")["region"] is None


def test_an_untaught_project_takes_its_region_and_backbone_without_a_version(local):
    framed = Api.fresh(local.server, region=RIGHT, capture="all")
    assert framed.read(framed.itself).items() >= {"region": RIGHT, "capture": "all"}.items()
    local.run("POST", "/backbone", json={"backbone": "fast"}, params={"dry_run": True})
    assert local.read(local.itself)["preset"] is None
    local.run("POST", "/backbone", json={"backbone": "fast"})
    local.run("POST", "/region", json={"region": RIGHT})
    assert local.read(local.itself).items() >= {"preset": "fast", "region": RIGHT}.items()
    assert local.teach("A", photos(0, 1))["version"] == 1


@pytest.mark.parametrize("region", ["[0.5, 0, 0.5, 1]", "[0, 0, 640, 480]", "[0, 0, 1]", "[0, 0, NaN, 1]"])
def test_a_region_that_is_no_part_of_the_image_is_refused(local, region):
    reply = local.post(
        "/region", content=f'{{"region": {region}}}', headers={"Content-Type": "application/json"}
    )
    assert "`region`" in refused(reply, 422)


def test_a_change_of_backbone_embeds_only_for_the_new_encoder_and_only_once(local, embedded):
    teach_mirrored(local)
    views = 6 * (1 + len(CROPS)) + 10
    compared = local.run("POST", "/backbone", json={"backbone": "fast"}, params={"dry_run": True})
    assert compared["report_before"]["accuracy"] == local.items("/accuracy")[-1]["accuracy"]
    assert (local.read(local.itself)["backbone"], len(local.items("/versions"))) == ("colour", 2)

    with local.server.held():
        job = ok(local.post("/backbone", json={"backbone": "fast"}), 202)
        assert ok(local.ask([pair(1, 0, 50)]))["version"] == 2
    assert local.ended(job)["report"] == compared["report"]
    assert local.read(local.itself)["backbone"] == PRESETS["fast"]
    assert embedded == {"colour": views, "mobilenet-v3": views}


def test_a_bulk_import_gets_no_crops_not_even_when_it_is_learned_again(local, embedded, monkeypatch):
    monkeypatch.setattr("gmie_core.method.shots.BULK", 19)
    files = {f"{kind}/{n}.png": photo(kind, n) for kind in range(4) for n in range(5)}
    ok(local.send_archive(zipped(files)))
    local.run(
        "POST", "/images/delete", json={"ids": [each["id"] for each in local.items("/images", limit=10)]}
    )
    assert embedded == {"colour": len(files)}


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_job_that_makes_way_after_every_chunk_embeds_nothing_twice(local, embedded, monkeypatch, dry_run):
    turns = []

    def make_way(self, resumable):
        turns.append(resumable)
        raise MakeWayError

    monkeypatch.setattr(Heartbeat, "checkpoint", make_way)
    local.teach("A", photos(0, 100), dry_run=dry_run)
    assert (embedded, turns) == ({"colour": 100}, [True] * 3)


def test_a_name_or_description_is_read_once_by_the_next_version(local, monkeypatch):
    read = []

    def embed_names(self, texts):
        read.append(list(texts))
        return torch.zeros(len(texts), self.dimension)

    monkeypatch.setattr(Embedder, "embed_names", embed_names)
    [kiwi] = local.teach("Kiwi", photos(0))["class_ids"]
    form = {"name": "SKU-1", "description": "a lime"}
    [lime] = local.run("POST", "/classes", data=form, files=parts("images", photos(1)))["class_ids"]
    ok(local.patch(f"/classes/{lime}", json={"name": "SKU-2"}))
    ok(local.patch(f"/classes/{kiwi}", json={"name": "Gold kiwi"}))
    local.run("POST", f"/classes/{kiwi}/restore")
    local.run("DELETE", f"/images/{local.items('/images')[0]['id']}")
    assert read == [["Kiwi"], ["a lime"], ["Gold kiwi"]]


def test_a_dry_run_that_the_first_release_queued_still_runs(local):
    local.teach("A", photos(0))
    with local.server.held():
        job = ok(local.submit("B", photos(1), dry_run=True), 202)
        with local.server.registry.database.write() as session:
            row = jobs.get(session, job["id"])
            upload = {name: row.plan["trial"][name] for name in ("folder", "names", "images")}
            row.plan, row.details = {"learn_images": row.plan["learn_images"], "trial": upload}, None
    assert local.ended(job)["report"]["classes"] == 2


def test_released_data_moves_to_the_default_backbone_and_back_with_nothing_lost(real_data, tmp_path):
    release = real_data / "release-0.1.0"
    shutil.copytree(release / "gmie-data", tmp_path / "data", copy_function=shutil.copyfile)
    key = json.loads((release / "expected.json").read_text())["key"]
    asked = [path.read_bytes() for path in sorted((release / "photos").iterdir())[:4]]
    with LocalService(tmp_path / "data") as service, Api(service, "default", key) as api:
        stored = [api.read(page) for page in ("/classes", "/images")]
        before, answers, history = api.read(api.itself), api.predict(asked), api.items("/accuracy")

        job = api.run("POST", "/backbone", json={"backbone": "default"})
        assert job["activated"]
        assert job["report"]["accuracy"] >= job["report_before"]["accuracy"]
        assert api.read(api.itself)["preset"] == "default"
        assert [api.read(page) for page in ("/classes", "/images")] == stored
        assert api.predict(asked, version=before["active_version"]) == answers

        ok(api.post(f"/versions/{before['active_version']}/activate"))
        assert [api.read(page) for page in ("/classes", "/images")] == stored
        assert (api.read(api.itself), api.predict(asked)) == (before, answers)
        for row, row_before in zip(api.items("/accuracy"), history, strict=False):
            # The interval counts scenes, which are only known once a job has looked at the photos.
            assert row | {"served_interval": None} == row_before | {"served_interval": None}
        taught = api.teach("blotches", photos(0, 1))
        assert api.read(f"/versions/{taught['version']}")["backbone"]["name"] == before["backbone"]


def test_a_change_waits_while_the_old_backbone_cannot_be_fetched_to_compare_with(local, monkeypatch):
    local.teach("A", photos(0, 1))
    get = Backbones.get

    def unreachable(self, name, fingerprint=None):
        if name == "colour":
            raise BackboneUnavailableError("The hub does not answer.")
        return get(self, name, fingerprint)

    monkeypatch.setattr(Backbones, "get", unreachable)
    job = ok(local.post("/backbone", json={"backbone": "fast"}), 202)
    seen = eventually(lambda: (now := local.job(job)) and (now["error"] or now["finished_at"]) and now, 240)
    assert (seen["finished_at"], "hub" in seen["error"]) == (None, True)
    ok(local.post(local.root(f"/v1/jobs/{job['id']}/cancel")))


def test_a_dry_run_that_can_save_nothing_never_claims_to_be_resumable(local, monkeypatch):
    local.run("POST", "/inbox", files=parts("images", photos(0, 10) + photos(1, 10)))
    ids, turns = [item["id"] for item in local.items("/inbox")], []
    monkeypatch.setattr(Heartbeat, "checkpoint", lambda self, resumable: turns.append(resumable))
    labels = [{"ids": ids[:10], "name": "A"}, {"ids": ids[10:], "name": "B"}]
    local.run("POST", "/inbox/labels", json={"labels": labels}, params={"dry_run": True})
    assert set(turns) == {False}
