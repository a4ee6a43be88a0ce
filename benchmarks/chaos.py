"""Kill two APIs and two Celery workers at random while they are taught and asked, then audit the result.

python -m benchmarks.chaos [--teaches 200] [--seed 0]      (one kill a teach; needs Redis and PostgreSQL)
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.api import Api, ok
from tests.support.cluster import Cluster, assert_one_line_of_descent, cluster
from tests.support.pictures import drawing, drawings
from tests.support.processes import eventually

SETTINGS = {"lease_seconds": 3, "sweep_seconds": 0.5}
ALL_CLASSES = 1000
#: About as long as a teach takes under this load, so that kills land on every step of it.
LATEST_KILL_SECONDS = 0.5


def teach(apis: list[Api], number: int) -> dict:
    """Repeat the request, as a careful client does, until an API has accepted it."""

    def attempt() -> dict | None:
        with suppress(httpx.TransportError):
            api = random.choice(apis)
            return ok(
                api.submit(f"class {number}", drawings(number), headers={"Idempotency-Key": str(number)}), 202
            )

    return eventually(attempt)


def ask_until(
    done: threading.Event, apis: list[Api], answers: list[tuple[int, dict]], statuses: Counter
) -> None:
    while not done.wait(0.4):
        kind = random.randrange(5)
        with suppress(httpx.TransportError):
            reply = random.choice(apis).ask([drawing(kind, 50)], top_k=ALL_CLASSES)
            statuses[reply.status_code] += 1
            if reply.status_code == 200:
                answers.append((kind, reply.json()))


def kill_one(production: Cluster, chance: random.Random) -> str:
    """SIGKILL a process that is up, and start it again as a supervisor would."""
    victim = chance.choice(
        eventually(lambda: [each for each in (*production.servers, *production.workers) if each.is_ready()])
    )
    if victim in production.workers and chance.random() < 0.5 and (children := victim.children()):
        with suppress(psutil.NoSuchProcess):
            children[0].kill()
        return "worker's child"
    victim.kill()
    victim.launch()
    return "API" if victim in production.servers else "whole worker"


def audit(api: Api, jobs: list[dict], answers: list[tuple[int, dict]]) -> None:
    """A job may fail only by being killed on every attempt, and its class must then be restorable."""
    assert len(api.items("/jobs")) == len(jobs)
    succeeded = [job for job in jobs if job["status"] == "succeeded"]
    for job in jobs:
        if job["status"] == "failed":
            assert "The worker stopped each time" in job["error"], job
            succeeded.append(api.run("POST", f"/classes/{job['class_ids'][0]}/restore"))
    assert_one_line_of_descent(api, succeeded)
    assert [(each["status"], each["images"]) for each in api.items("/classes")] == [("active", 5)] * len(jobs)
    settled = {}
    for kind, answer in answers:
        number = answer["version"]
        if (kind, number) not in settled:
            settled[kind, number] = ok(api.ask([drawing(kind, 50)], top_k=ALL_CLASSES, version=number))
        assert len(answer["results"][0]["top"]) == number
        assert answer == settled[kind, number]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teaches", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, done = random.Random(options.seed), threading.Event()
    kills, statuses, answers, accepted = Counter(), Counter(), [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        cluster(Path(folder), servers=2, workers=2, **SETTINGS) as production,
        ThreadPoolExecutor() as pool,
    ):
        apis = [Api(server) for server in production.servers]
        askers = [pool.submit(ask_until, done, apis, answers, statuses) for _ in range(2)]
        try:
            for number in range(options.teaches):
                # Only a kill that meets work tests anything, so one API and one worker must be up.
                for group in (production.servers, production.workers):
                    eventually(lambda group=group: any(each.is_ready() for each in group))
                teaching = pool.submit(teach, apis, number)
                time.sleep(chance.uniform(0, LATEST_KILL_SECONDS))
                kills[kill_one(production, chance)] += 1
                accepted.append(teaching.result())
                print(f"\r{number + 1} teaches", end="", flush=True)
            api = Api(production.servers[0].wait_until_ready())
            jobs = [api.ended(job) for job in accepted]
        finally:
            done.set()
        for asker in askers:
            asker.result()
        outcomes = Counter((job["status"], job["attempts"]) for job in jobs)
        versions = {answer["version"] for _, answer in answers}
        print(f"\nkills: {dict(kills)}")
        print(f"jobs by outcome and attempts: {dict(sorted(outcomes.items()))}")
        print(f"predictions by status: {dict(statuses)}, from {len(versions)} versions", flush=True)
        audit(api, jobs, answers)
    assert statuses.keys() <= {200, 409}
    print("No job was lost or doubled, and every prediction equals what its version answers afterwards.")


if __name__ == "__main__":
    main()
