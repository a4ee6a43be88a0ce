"""Kill two APIs and two Celery workers at random while they are taught and asked, then audit the result.

python -m benchmarks.chaos [--kills 500] [--seed 0]      (one kill a job; needs Redis and PostgreSQL)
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

from tests.support.api import Api, ok, parts
from tests.support.cluster import Cluster, assert_one_line_of_descent, cluster, every_item
from tests.support.pictures import drawing, drawings
from tests.support.processes import Server, eventually

SETTINGS = {"lease_seconds": 3, "sweep_seconds": 0.5}
#: The kinds of job, in turn. Those that are not teaches go to the project `SIDE`, which stays small.
ROUND = ("teach", "teach", "inbox", "teach", "teach", "backbone", "teach", "inbox", "teach", "teach")
SIDE = "side"
BACKBONES = ("fast", "light")
PILE = 4
ALL_CLASSES = 1000
#: About as long as a teach takes under this load, so that kills land on every step of it.
LATEST_KILL_SECONDS = 0.5


def submit(servers: list[Server], number: int) -> dict:
    """Repeat the request, as a careful client does, until an API has accepted it."""
    once = {"headers": {"Idempotency-Key": str(number)}}

    def send(server: Server) -> httpx.Response:
        kind = ROUND[number % len(ROUND)]
        with Api(server, "default" if kind == "teach" else SIDE) as api:
            if kind == "inbox":
                return api.post("/inbox", files=parts("images", drawings(number, PILE, 100)), **once)
            if kind == "backbone":
                return api.post("/backbone", json={"backbone": BACKBONES[number // len(ROUND) % 2]}, **once)
            return api.submit(f"class {number}", drawings(number), **once)

    def attempt() -> dict | None:
        with suppress(httpx.TransportError):
            return ok(send(random.choice(servers)), 202)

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
    if victim in production.workers and chance.random() < 0.5 and (child := victim.job_process()):
        with suppress(psutil.NoSuchProcess):
            child.kill()
        return "worker's child"
    victim.kill()
    victim.launch()
    return "API" if victim in production.servers else "whole worker"


def audit_side(side: Api, first: list[dict], jobs: list[dict]) -> None:
    assert {job["status"] for job in every_item(side, "/jobs")} == {"succeeded"}
    assert_one_line_of_descent(side, first + [job for job in jobs if job["kind"] == "backbone"])
    assert side.read("/inbox")["total"] == PILE * sum(job["kind"] == "inbox" for job in jobs)
    assert side.best([drawing(kind, 50) for kind in range(len(first))]) == [
        f"kind {kind}" for kind in range(len(first))
    ]


def audit(api: Api, jobs: list[dict], answers: list[tuple[int, dict]]) -> None:
    assert len(every_item(api, "/jobs")) == len(jobs)
    assert_one_line_of_descent(api, jobs)
    assert [(each["status"], each["images"]) for each in every_item(api, "/classes")] == [
        ("active", 5)
    ] * len(jobs)
    settled = {}
    for kind, answer in answers:
        number = answer["version"]
        if (kind, number) not in settled:
            settled[kind, number] = ok(api.ask([drawing(kind, 50)], top_k=ALL_CLASSES, version=number))
        assert len(answer["results"][0]["top"]) == number
        assert answer == settled[kind, number]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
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
        ok(apis[0].post(apis[0].root("/v1/projects"), json={"name": SIDE, "backbone": BACKBONES[1]}), 201)
        side = Api(production.servers[0], SIDE)
        first = [side.teach(f"kind {kind}", drawings(kind)) for kind in range(3)]
        askers = [pool.submit(ask_until, done, apis, answers, statuses) for _ in range(2)]
        try:
            for number in range(options.kills):
                # Only a kill that meets work tests anything, so one API and one worker must be up.
                for group in (production.servers, production.workers):
                    eventually(lambda group=group: any(each.is_ready() for each in group))
                sending = pool.submit(submit, production.servers, number)
                time.sleep(chance.uniform(0, LATEST_KILL_SECONDS))
                kills[kill_one(production, chance)] += 1
                accepted.append(sending.result())
                print(f"\r{number + 1} kills", end="", flush=True)
            api = Api(production.servers[0].wait_until_ready())
            jobs = [api.ended(job) for job in accepted]
            eventually(lambda: not side.items("/jobs", unfinished=True))
        finally:
            done.set()
        for asker in askers:
            asker.result()
        outcomes = Counter((job["kind"], job["status"], job["attempts"]) for job in jobs)
        versions = {answer["version"] for _, answer in answers}
        print(f"\nkills: {dict(kills)}")
        print(f"jobs by kind, outcome and attempts: {dict(sorted(outcomes.items()))}")
        print(f"predictions by status: {dict(statuses)}, from {len(versions)} versions", flush=True)
        assert [job for job in jobs if job["status"] != "succeeded"] == []
        audit(api, [job for job in jobs if job["kind"] == "teach"], answers)
        audit_side(side, first, jobs)
    assert statuses.keys() <= {200, 409}
    print(
        "No job failed, was lost or doubled, and every prediction equals what its version answers afterwards."
    )


if __name__ == "__main__":
    main()
