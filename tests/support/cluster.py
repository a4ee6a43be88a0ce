"""The production set-up as real processes: APIs, Celery workers, Redis, PostgreSQL and, if given, S3."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.support.processes import Postgres, Redis, Server, Worker


@dataclass
class Cluster:
    postgres: Postgres
    redis: Redis
    servers: list[Server]
    workers: list[Worker]
    settings: dict


@contextmanager
def cluster(folder, servers=1, workers=1, **settings):
    with Postgres(folder) as postgres, Redis(folder) as redis, ExitStack() as running:
        settings = {
            "database_url": postgres.create("gmie"),
            "broker_url": redis.url,
            "storage_url": folder / "blobs",
            **settings,
        }
        apis = [Server(folder / f"api-{n}", **settings) for n in range(servers)]
        celeries = [Worker(folder / f"worker-{n}", **settings) for n in range(workers)]
        for process in (*apis, *celeries):  # all at once, so that they race to migrate
            running.callback(process.launch().kill)
        for process in (*apis, *celeries):
            process.wait_until_ready()
        yield Cluster(postgres, redis, apis, celeries, settings)


def every_item(api, path):
    page = api.read(path)
    items = page["items"]
    while page["next"]:
        page = api.read(path, cursor=page["next"])
        items += page["items"]
    return items


def assert_one_line_of_descent(api, jobs):
    """Each job made exactly one version, and each version is the child of the one before."""
    versions = every_item(api, "/versions")
    assert sorted(version["job_id"] for version in versions) == sorted(job["id"] for job in jobs)
    assert [version["parent"] for version in versions] == [None, *range(1, len(versions))]
    assert versions[-1]["active"]
