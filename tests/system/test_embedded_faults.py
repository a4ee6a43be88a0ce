"""`gmie serve` alone, killed, frozen, damaged and out of space."""

import os
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import httpx
import psutil
import pytest

from gmie_worker.embedding_cache import CHUNK
from gmie_worker.heartbeat import PICK_UP_SECONDS
from tests.support.api import WAIT, Api, ok, refused
from tests.support.cluster import assert_one_line_of_descent
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import Server, eventually
from tests.support.tripwires import PAUSE, Tripwires

QUICK = {"backbone": "colour", "lease_seconds": 1, "sweep_seconds": 0.2, "max_attempts": 2}


@pytest.fixture(scope="module")
def wires(tmp_path_factory):
    return Tripwires(tmp_path_factory.mktemp("wires"))


@pytest.fixture(scope="module")
def server(tmp_path_factory, wires):
    with Server(tmp_path_factory.mktemp("faults"), **QUICK, **wires.settings) as running:
        yield running


def sql(server, statement, *values):
    with closing(sqlite3.connect(server.data_dir / "gmie.db", timeout=60)) as database, database:
        return database.execute(statement, values).fetchall()


def assert_no_stray_blob(server):
    """Once the day of grace that an unfinished write gets has passed."""
    sql(server, "UPDATE garbage SET due_at = 0")
    eventually(lambda: not sql(server, "SELECT * FROM garbage"))
    wanted = sql(
        server, "SELECT blob_key FROM images UNION SELECT blob_key FROM versions WHERE blob_key NOT NULL"
    )
    root = server.data_dir / "blobs"
    assert {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} == {
        key for (key,) in wanted
    }


def weights_file(api, number):
    [(key,)] = sql(
        api.server,
        "SELECT blob_key FROM versions WHERE job_id = ?",
        api.read(f"/versions/{number}")["job_id"],
    )
    return api.server.data_dir / "blobs" / key


@pytest.mark.parametrize("step", ["claimed", "embeddings-unsaved", "blob-written", "job-ending"])
def test_a_job_whose_worker_is_killed_makes_one_version(api, wires, step):
    first = api.teach("first", drawings(0))
    wires.arm(f"worker-{step}", signal.SIGKILL)
    job = ok(api.submit("second", drawings(1)), 202)
    wires.wait(f"worker-{step}")
    assert ok(api.ask([drawing(0, 50)]))["version"] == 1
    assert api.ended(job).items() >= {"status": "succeeded", "attempts": 2}.items()
    assert_one_line_of_descent(api, [first, job])
    assert api.best([drawing(1, 50)]) == ["second"]
    assert_no_stray_blob(api.server)


@pytest.mark.parametrize(("step", "stored"), [("blob-written", 0), ("before-commit", 0), ("before-reply", 1)])
def test_an_upload_whose_api_is_killed_is_whole_or_absent_and_can_be_repeated(api, wires, step, stored):
    [worker] = api.server.children()
    wires.arm(f"api-{step}", signal.SIGKILL)
    with pytest.raises(httpx.TransportError):
        api.submit("kiwi", drawings(0), headers={"Idempotency-Key": "once"})
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    api.server.start()
    assert (len(api.items("/classes")), len(api.items("/images"))) == (stored, 5 * stored)
    job = ok(api.submit("kiwi", drawings(0), headers={"Idempotency-Key": "once"}, **WAIT))
    assert_one_line_of_descent(api, [job])
    assert_no_stray_blob(api.server)


def test_a_job_runs_again_when_a_rollback_overtakes_it(api, wires):
    api.teach_kinds(0, 1)
    with wires.pausing("worker-blob-written"):
        job = ok(api.submit("late", drawings(2)), 202)
        wires.wait("worker-blob-written")
        ok(api.post("/versions/1/activate"))
    version = api.read(f"/versions/{api.ended(job)['version']}")
    assert (version["parent"], [each["name"] for each in version["classes"]]) == (1, ["kind 0", "late"])


def test_a_damaged_model_is_never_served_and_can_be_learned_afresh(api):
    first, _ = api.teach_kinds(0, 1)
    file = weights_file(api, 2)
    damaged = bytearray(file.read_bytes())
    damaged[-100] ^= 1
    file.write_bytes(damaged)
    assert "checksum" in refused(api.ask([drawing(1, 50)]), 503)
    assert "checksum" in refused(api.post("/versions/2/activate"), 409)
    assert api.best([drawing(0, 50)], version=1) == ["kind 0"]

    assert "afresh" in api.run("POST", f"/classes/{first}/restore")["warnings"][0]
    assert api.best([drawing(0, 50), drawing(1, 50)]) == ["kind 0", "kind 1"]


def test_a_job_that_fails_says_why_keeps_its_images_and_frees_its_name(api, wires):
    with ThreadPoolExecutor() as pool, wires.pausing("worker-claimed"):
        sent = pool.submit(
            api.submit, "kiwi", {"spoilt.jpg": drawing(0, 0), "fine.jpg": drawing(0, 1)}, **WAIT
        )
        wires.wait("worker-claimed")
        assert api.classes()["kiwi"]["status"] == "pending"
        [(key,)] = sql(api.server, "SELECT blob_key FROM images WHERE filename = 'spoilt.jpg'")
        (api.server.data_dir / "blobs" / key).write_bytes(b"rot")
    job = ok(sent.result(), 422)["job"]
    assert (job["status"], job["error_code"]) == ("failed", "unreadable_image")
    assert "'spoilt.jpg'" in job["error"]
    kiwi = api.classes()["kiwi"]
    assert (kiwi["status"], kiwi["images"], kiwi["unused_images"]) == ("inactive", 2, 2)

    assert api.teach("Kiwi", drawings(0, 3, 1))["class_ids"] == [kiwi["id"]]
    assert api.classes()["Kiwi"]["unused_images"] == 1


def start_import(api, count=2 * CHUNK + 1):
    """A job of several chunks."""
    archive = zipped({f"many/{n}.jpg": drawing(1, n) for n in range(count)})
    return ok(api.post("/sessions", files={"archive": archive}), 202)


def test_a_small_teach_does_not_wait_for_another_projects_import(api, wires):
    other = Api.fresh(api.server)
    with wires.pausing("worker-blob-read"):
        long = start_import(api)
        wires.wait("worker-blob-read")
        short = ok(other.submit("kiwi", drawings(0)), 202)
        time.sleep(2 * PICK_UP_SECONDS)
    long, short = api.ended(long), other.ended(short)
    assert [(job["status"], job["attempts"]) for job in (long, short)] == [("succeeded", 1)] * 2
    assert datetime.fromisoformat(short["finished_at"]) < datetime.fromisoformat(long["finished_at"])


def test_a_cancelled_job_makes_no_version_and_keeps_its_images(api, wires):
    def cancel(job):
        return api.post(api.root(f"/v1/jobs/{job['id']}/cancel"))

    with wires.pausing("worker-blob-written"):  # all is learned, and only the commit is left
        running, queued, last = (ok(api.submit(f"kind {n}", drawings(n)), 202) for n in range(3))
        wires.wait("worker-blob-written")
        for job in (queued, running, running):
            ended = ok(cancel(job))
            assert (ended["status"], ended["version"]) == ("failed", None)
            assert ended["error_code"] == "cancelled"
            assert ended["finished_at"]
    assert api.ended(last)["status"] == "succeeded"
    assert "succeeded already" in refused(cancel(last), 409)
    refused(cancel({"id": "0" * 32}), 404)
    assert_one_line_of_descent(api, [last])
    found = [(each["status"], each["images"]) for each in api.classes().values()]
    assert found == [("inactive", 5), ("inactive", 5), ("active", 5)]
    assert_no_stray_blob(api.server)


def test_a_job_that_crashes_its_worker_ends_and_can_be_sent_again(api, wires):
    once = {"headers": {"Idempotency-Key": "once"}}
    wires.arm("worker-claimed", signal.SIGKILL)
    job = ok(api.submit("kiwi", drawings(0), **once), 202)
    wires.wait("worker-claimed")
    wires.arm("worker-claimed", signal.SIGKILL)
    assert "Gave up after 2 attempts" in api.ended(job)["error"]
    again = api.teach("kiwi", drawings(0), **once)
    assert_one_line_of_descent(api, [again])
    assert api.best([drawing(0, 50)]) == ["kiwi"]


def test_a_job_waits_for_a_store_that_cannot_be_written(api, wires):
    with wires.pausing("worker-claimed"):
        job = ok(api.submit("kiwi", drawings(0)), 202)
        [(project,)] = sql(api.server, "SELECT id FROM projects WHERE name = ?", api.project)
        obstacle = api.server.data_dir / "blobs/projects" / project / "weights"  # stops even root
        obstacle.touch()

    def waits():
        return sum(job["id"] in line and "job waits" in line for line in api.server.log.splitlines())

    eventually(lambda: waits() > QUICK["max_attempts"])
    assert "blob store" in eventually(lambda: api.job(job)["error"])
    obstacle.unlink()
    assert api.ended(job).items() >= {"status": "succeeded", "attempts": 1, "error": None}.items()


def test_a_store_that_is_not_mounted_is_not_taken_for_damaged_or_erased_photos(api, wires):
    store, doomed = api.server.data_dir / "blobs", Api.fresh(api.server)
    doomed.teach("kiwi", drawings(0))
    with wires.pausing("worker-claimed"):
        job = ok(api.submit("kiwi", drawings(0)), 202)
        away = store.rename(store.with_name("away"))
        store.mkdir()
    try:
        assert "GMIE_STORAGE_URL" in eventually(lambda: api.job(job)["error"])
        assert "GMIE_STORAGE_URL" in refused(api.submit("lime", drawings(1)), 503)
        assert doomed.delete(doomed.itself).status_code == 204
    finally:
        away.replace(store)
    assert api.ended(job)["status"] == "succeeded"
    assert_no_stray_blob(api.server)


@pytest.mark.parametrize("erased", ["image", "project"])
def test_what_is_deleted_stays_nowhere_in_the_data_folder(api, erased):
    name, photo = f"private-{erased}.jpg", drawing(0, f"private {erased}")
    api.teach("kiwi", {name: photo, "other.jpg": drawing(0, 1)})
    [(image, vector), *_] = sql(
        api.server, "SELECT id, vector FROM images JOIN embeddings ON id = image_id WHERE filename = ?", name
    )

    def traces():
        stored = [path.read_bytes() for path in api.server.data_dir.glob("gmie.db*")]
        return [any(trace in data for data in stored) for trace in (name.encode(), vector[-32:])]

    assert traces() == [True, True]
    api.run("DELETE", f"/images/{image:016x}") if erased == "image" else api.delete(api.itself)
    assert_no_stray_blob(api.server)
    assert traces() == [False, False]


def test_sigterm_lets_requests_finish_and_hands_a_long_job_on(api, wires):
    api.teach("first", drawings(0))
    [worker] = api.server.children()

    def body():
        yield drawing(0, 50)[:1000]
        eventually(lambda: api.job(job))  # a round trip, by which time the server has the request
        api.server.popen.terminate()
        eventually(lambda: not api.server.is_ready())
        yield drawing(0, 50)[1000:]

    with wires.pausing("worker-blob-read"):
        job = start_import(api)
        wires.wait("worker-blob-read")
        assert ok(api.post("/predict", content=body()))["results"][0]["label"] == "first"
        eventually(lambda: "worker stopping" in api.server.log)
    assert api.server.popen.wait(60) == 0
    assert not worker.is_running()
    assert any(job["id"] in line and "handed back" in line for line in api.server.log.splitlines())
    api.server.start()
    assert api.ended(job).items() >= {"status": "succeeded", "attempts": 1}.items()


def test_a_job_that_hangs_every_time_ends_in_a_clear_failure(tmp_path):
    wires = Tripwires(tmp_path)
    wires.arm("worker-claimed", PAUSE)
    with Server(tmp_path, **QUICK | {"max_attempts": 1}, **wires.settings, stall_seconds=8) as server:
        api = Api(server)
        job = api.ended(ok(api.submit("kiwi", drawings(0)), 202))
        assert job["status"] == "failed"
        assert "worker stopped" in job["error"]
        api.run("POST", f"/classes/{job['class_ids'][0]}/restore")
        assert api.best([drawing(0, 50)]) == ["kiwi"]


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder]).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_refuses_uploads_and_delays_jobs_but_loses_nothing(tmp_path, small_disk):
    wires = Tripwires(tmp_path)
    with Server(tmp_path, **QUICK, **wires.settings) as server:
        api = Api(server)
        first = api.teach("first", drawings(0))
        [worker] = server.children()
        wires.arm("worker-claimed", signal.SIGSTOP)
        job = ok(api.submit("second", drawings(1)), 202)
        eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(bytes(40 << 20))
        worker.resume()

        assert "is full" in refused(api.submit("third", drawings(2)), 507)
        eventually(lambda: "job waits" in server.log)
        assert api.best([drawing(0, 50)]) == ["first"]
        (small_disk / "filler").unlink()
        assert api.ended(job)["status"] == "succeeded"
        assert_one_line_of_descent(api, [first, job])
        assert list(api.classes()) == ["first", "second"]
        assert_no_stray_blob(server)
