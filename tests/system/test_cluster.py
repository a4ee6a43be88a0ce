"""Two APIs and two Celery workers on PostgreSQL, Redis and S3, through faults of each."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
import redis

from gmie_service import broker
from tests.support.api import WAIT, Api, ok, refused
from tests.support.cluster import assert_one_line_of_descent, cluster
from tests.support.pictures import drawing, drawings, zipped
from tests.support.processes import Server, Worker, eventually
from tests.support.tripwires import CUDA_FAULT, Tripwires


@pytest.fixture(scope="module")
def wires(tmp_path_factory):
    return Tripwires(tmp_path_factory.mktemp("wires"))


@pytest.fixture(scope="module")
def production(tmp_path_factory, s3, wires):
    settings = {
        "backbone": "colour",
        "lease_seconds": 3,
        "sweep_seconds": 0.5,
        **s3.create("cluster"),
        **wires.settings,
    }
    with cluster(tmp_path_factory.mktemp("cluster"), servers=2, workers=2, **settings) as running:
        yield running


@pytest.fixture
def apis(production):
    """One project, through each of the two APIs."""
    first = Api.fresh(production.servers[0])
    return first, Api(production.servers[1], first.project)


def test_twenty_teaches_at_once_give_twenty_versions_in_one_line(apis):
    with ThreadPoolExecutor(20) as pool:
        jobs = list(pool.map(lambda n: apis[n % 2].teach(f"class {n}", drawings(n, 2)), range(20)))
    assert_one_line_of_descent(apis[0], jobs)
    assert len(apis[1].read("/versions/20")["classes"]) == 20


def test_two_teaches_of_one_name_give_one_class_and_one_conflict(apis):
    with ThreadPoolExecutor(2) as pool:
        replies = pool.map(
            lambda api, name, kind: api.submit(name, drawings(kind), **WAIT),
            apis,
            ["Crème", " CRÈME"],
            [0, 1],
        )
        assert sorted(reply.status_code for reply in replies) == [200, 409]
    assert (len(apis[0].classes()), len(apis[0].items("/images"))) == (1, 5)


def test_every_api_knows_of_a_change_once_another_has_answered(apis):
    here, there = apis
    _, second = here.teach_kinds(0, 1)
    assert there.best([drawing(1, 50)]) == ["kind 1"]
    ok(here.patch(f"/classes/{second}", json={"name": "stripes"}))
    assert there.best([drawing(1, 50)]) == ["stripes"]
    ok(here.post("/versions/1/activate"))
    assert ok(there.ask([drawing(1, 50)]))["version"] == 1


def test_duplicate_deliveries_make_one_version(apis, production):
    api, celery = apis[0], broker.connect(production.redis.url)
    job = ok(api.submit("kiwi", drawings(0)), 202)
    assert all(broker.announce(celery, job["id"]) for _ in range(10))
    api.ended(job)
    assert all(broker.announce(celery, job["id"]) for _ in range(10))
    assert_one_line_of_descent(api, [job, api.teach("after", drawings(1))])
    assert api.job(job)["attempts"] == 1


def test_messages_grow_with_jobs_and_not_with_their_wait(apis, production, wires):
    api = apis[0]
    projects = [Api.fresh(api.server) for _ in range(4)]
    with redis.Redis.from_url(production.redis.url) as messages, ExitStack() as busy:
        for step, project in zip(("worker-blob-written", "worker-claimed"), projects, strict=False):
            busy.enter_context(wires.pausing(step))
            ok(project.submit("first", drawings(0, 2)), 202)
            wires.wait(step)
        messages.config_resetstat()
        jobs = [ok(each.submit(f"kind {n}", drawings(n, 2)), 202) for n in (1, 2) for each in projects]
        time.sleep(6 * production.settings["sweep_seconds"])
        busy.close()
        assert [api.ended(job)["status"] for job in jobs] == ["succeeded"] * len(jobs)
        assert len(jobs) <= messages.info("commandstats")["cmdstat_lpush"]["calls"] <= 1.5 * len(jobs)


def test_sigterm_makes_a_worker_hand_a_long_job_to_another(apis, production, wires):
    api = apis[0]
    with wires.pausing("worker-blob-read"):
        archive = zipped({f"many/{n}.jpg": drawing(1, n) for n in range(70)})
        job = ok(api.post("/sessions", files={"archive": archive}), 202)
        wires.wait("worker-blob-read")
        [worker] = [each for each in production.workers if job["id"] in each.log]
        worker.popen.terminate()
        eventually(lambda: "worker stopping" in worker.log)
    assert worker.popen.wait(60) == 0
    assert any(job["id"] in line and "handed back" in line for line in worker.log.splitlines())
    assert api.ended(job).items() >= {"status": "succeeded", "attempts": 1}.items()
    worker.start()


def test_a_worker_that_wakes_after_its_lease_changes_nothing(apis, production, wires):
    api = apis[0]
    wires.arm("worker-blob-written", signal.SIGSTOP)
    job = ok(api.submit("kiwi", drawings(0)), 202)
    wires.wait("worker-blob-written")
    assert api.ended(job).items() >= {"status": "succeeded", "attempts": 2}.items()
    [frozen] = [
        w for w in production.workers if any(c.status() == psutil.STATUS_STOPPED for c in w.children())
    ]
    frozen.signal(signal.SIGCONT)
    eventually(lambda: any(job["id"] in line and "given up" in line for line in frozen.log.splitlines()))
    assert_one_line_of_descent(api, [job])
    assert api.best([drawing(0, 50)]) == ["kiwi"]


@pytest.mark.parametrize(("step", "fault"), [("job-ending", signal.SIGKILL), ("claimed", CUDA_FAULT)])
def test_a_job_outlives_the_celery_child_that_ran_it(apis, production, wires, step, fault):
    children = [worker.wait_until_ready().job_process() for worker in production.workers]
    wires.arm(f"worker-{step}", fault)
    job = apis[0].teach("kiwi", drawings(0))
    assert job["attempts"] == 2
    assert_one_line_of_descent(apis[0], [job])
    eventually(lambda: sum(child.is_running() for child in children) == 1)


@pytest.mark.parametrize("kind", [Server, Worker])
def test_a_process_told_to_use_cuda_without_it_exits(production, tmp_path, kind):
    process = kind(tmp_path, **production.settings, device="cuda", CUDA_VISIBLE_DEVICES="").launch()
    try:
        assert process.popen.wait(300) == 1
    finally:
        process.kill()
    assert "CUDA was asked for" in process.log
    assert "Traceback" not in process.log
    assert "job started" not in process.log


@pytest.mark.parametrize("fault", ["down", "hung"])
def test_uploads_and_predictions_go_on_without_redis(apis, production, fault):
    api = apis[0]
    first = api.teach("first", drawings(0))
    production.redis.kill() if fault == "down" else production.redis.signal(signal.SIGSTOP)
    try:
        job = ok(api.submit("second", drawings(1)), 202)
        eventually(
            lambda: any(job["id"] in line and "unreachable" in line for line in api.server.log.splitlines())
        )
        assert api.best([drawing(0, 50)]) == ["first"]
        assert api.server.is_ready()
    finally:
        production.redis.start() if fault == "down" else production.redis.signal(signal.SIGCONT)
    assert api.ended(job)["status"] == "succeeded"
    assert_one_line_of_descent(api, [first, job])


def test_a_job_outlives_all_workers_and_a_flushed_redis(apis, production):
    api = apis[0]
    first = api.teach("first", drawings(0))
    for worker in production.workers:
        worker.kill()
    job = ok(api.submit("second", drawings(1)), 202)
    assert api.best([drawing(0, 50)]) == ["first"]
    with redis.Redis.from_url(production.redis.url) as messages:
        eventually(lambda: messages.llen("gmie"))
        messages.flushall()
    for worker in production.workers:
        worker.launch()
    assert api.ended(job)["status"] == "succeeded"
    assert_one_line_of_descent(api, [first, job])
    for worker in production.workers:
        worker.wait_until_ready()


def test_a_job_outlives_a_crash_of_postgresql_in_its_last_transaction(apis, production, wires):
    api = apis[0]
    first = api.teach("first", drawings(0))
    wires.arm("worker-job-ending", signal.SIGSTOP)
    job = ok(api.submit("second", drawings(1)), 202)
    wires.wait("worker-job-ending")
    production.postgres.kill()
    outage = api.ask([drawing(0, 50)])
    assert "database" in refused(outage, 503)
    assert "retry-after" in outage.headers
    assert not api.server.is_ready()
    for worker in production.workers:
        worker.signal(signal.SIGCONT)
    production.postgres.start()
    for worker in production.workers:
        worker.signal(signal.SIGCONT)
    assert api.ended(job)["status"] == "succeeded"
    assert_one_line_of_descent(api, [first, job])


def test_a_worker_frozen_inside_a_transaction_does_not_block_its_project_for_good(apis, production, wires):
    api = apis[0]
    wires.arm("worker-job-ending", signal.SIGSTOP)
    job = ok(api.submit("kiwi", drawings(0)), 202)
    try:
        assert api.ended(job).items() >= {"status": "succeeded", "attempts": 2}.items()
    finally:
        for worker in production.workers:
            worker.signal(signal.SIGCONT)
    assert_one_line_of_descent(api, [job])
