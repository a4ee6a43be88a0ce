"""Routes and commands on a small and a large project, and predict beside many waiting clients.

Both projects have the same classes, and each list is asked for the same page of both. Their
images are tiny and their embeddings synthetic, so the times are those of everything but the backbone.
A change of backbone is the same job as one of region, so it is only accepted and cancelled.
"""

import re
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer
from sqlalchemy import insert, select, update

from benchmarks.harness import post, print_table, seconds_of
from benchmarks.synthetic import photo, queue_synthetic
from gmie_core.vision.embedding import load_embedder
from gmie_service.registry import Registry, projects
from gmie_service.registry.database import Now
from gmie_service.registry.ids import new_token
from gmie_service.registry.tables import Evaluation, GraphSnapshot, Job, Version
from gmie_service.settings import Settings
from tests.support.api import Api, ok, parts
from tests.support.pictures import zipped
from tests.support.processes import GMIE, Server, eventually

BACKBONE = "colour"
CLASSES = 100
LISTING_COMMANDS = ("projects", "classes", "versions", "history", "suspects", "field", "inbox")
GROUPS = ("inbox", "projects", "keys")
PAGE = 100
SMALL = (1000, 100)
WAITING = 300
PROJECT = "/v1/projects/{project}"
PARAMETER = re.compile(r"{\w+}")


def repeat_first_version(registry: Registry, versions: int) -> None:
    """Copies of its rows stand for a long history."""
    with registry.database.write() as session:
        project = projects.named(session, "default")
        first = {
            kind: session.execute(select(kind.__table__)).mappings().all()
            for kind in (Job, Version, GraphSnapshot, Evaluation)
        }
        for number in range(2, versions + 1):
            job_id = new_token()
            own: dict[Any, dict[str, object]] = {
                Job: {"id": job_id, "position": project.next_id(), "version": number, "details": None},
                Version: {"number": number, "parent": number - 1, "job_id": job_id},
            }
            for kind, rows in first.items():
                copies = [{**row, **own.get(kind, {"version": number})} for row in rows]
                session.execute(insert(kind.__table__), copies)
        project.active_version = versions


def time_reads(api: Api, repeats: int) -> Iterator[tuple[str, float]]:
    """Every GET that the service describes."""
    api.run("POST", "/inbox", files=parts("images", [photo() for _ in range(PAGE)]))
    values = {
        "project": api.project,
        "class_id": api.items("/classes", limit=1)[0]["id"],
        "image_id": api.items("/images", limit=1)[0]["id"],
        "item_id": api.items("/inbox", limit=1)[0]["id"],
        "job_id": api.items("/jobs", limit=1)[0]["id"],
        "number": api.read(api.itself)["active_version"],
    }
    for path, methods in api.read(api.root("/openapi.json"))["paths"].items():
        if "get" in methods:
            paged = any(each["name"] == "limit" for each in methods["get"].get("parameters", []))
            limit = (
                SMALL[0] // CLASSES if "{class_id}" in path else PAGE
            )  # all that the small one's class has
            url, query = api.root(path.format(**values)), {"limit": limit} if paged else {}
            whole = path.endswith(("/dataset", "/export"))
            seconds = seconds_of(
                lambda url=url, query=query: api.get(url, params=query).raise_for_status(),  # type: ignore[misc]
                1 if whole else repeats,
            )
            yield f"GET {path.replace(PROJECT, 'P')}{' (a page)' * paged}", seconds


def time_changes(api: Api) -> Iterator[tuple[str, float]]:
    """Each until its job has ended."""
    classes = [each["id"] for each in api.items("/classes", limit=4)]
    images = [each["id"] for each in api.items("/images", limit=6)]
    items = [each["id"] for each in api.items("/inbox", limit=4)]
    webhook = {"url": f"{api.server.url}/nowhere", "events": ["drift.detected"]}
    webhook_id = ok(api.post("/webhooks", json=webhook), 201)["id"]

    def five() -> dict[str, Any]:
        return {"files": parts("images", [photo() for _ in range(5)])}

    def timed(method: str, path: str, ids: Sequence, body: dict[str, Any]) -> tuple[str, float]:
        url = path.format(*ids) or api.itself
        seconds = seconds_of(lambda: api.request(method, url, **body).raise_for_status())
        return f"{method} P{path.replace('{}', '{id}')}", seconds

    wait = {"params": {"wait": 3600}}
    for change in [
        ("POST", "/predict", (), five()),
        ("POST", "/classes", (), wait | five() | {"data": {"name": "new"}}),
        ("POST", "/classes/{}/images", classes[:1], wait | five()),
        ("POST", "/corrections", (), wait | five() | {"data": {"name": "new"}}),
        ("POST", "/negatives", (), wait | five()),
        ("POST", "/sessions", (), wait | {"files": {"archive": zipped({"other/1.png": photo()})}}),
        ("POST", "/inbox", (), wait | five()),
        ("POST", "/inbox/labels", (), wait | {"json": {"labels": [{"ids": items[:1], "name": "new"}]}}),
        ("POST", "/inbox/{}/feedback", items[1:2], {"json": {"name": "new"}}),
        ("DELETE", "/inbox/{}", items[2:3], {}),
        ("POST", "/inbox/erase", (), {"json": {"ids": items[3:]}}),
        ("DELETE", "/inbox", (), {}),
        ("POST", "/webhooks", (), {"json": webhook | {"url": f"{api.server.url}/elsewhere"}}),
        ("DELETE", "/webhooks/{}", [webhook_id], {}),
        ("PATCH", "", (), {"json": {"capture": "off"}}),
        ("PATCH", "/images/{}", images[:1], wait | {"json": {"class_id": classes[1]}}),
        ("DELETE", "/images/{}", images[1:2], wait),
        ("POST", "/images/move", (), wait | {"json": {"ids": images[2:4], "role": "test"}}),
        ("POST", "/images/delete", (), wait | {"json": {"ids": images[4:]}}),
        ("PATCH", "/classes/{}", classes[:1], {"json": {"name": "renamed"}}),
        ("POST", "/classes/{}/restore", classes[:1], wait),
        ("POST", "/classes/{}/merge", classes[2:3], wait | {"json": {"into": classes[1]}}),
        ("DELETE", "/classes/{}", classes[3:], wait),
        ("POST", "/region", (), wait | {"json": {"region": [0, 0, 0.5, 1]}}),
        ("POST", "/versions/{}/activate", [1], {}),
    ]:
        yield timed(*change)


def time_the_rest(api: Api) -> dict[str, float]:
    """The routes outside the project, and its deletion. From the first key on, every request needs one."""
    times = {}

    def timed(name: str, url: str, **body: Any) -> Any:
        reply = api.request(name.split()[0], url, **body).raise_for_status()
        times[name] = reply.elapsed.total_seconds()
        return reply.content and reply.json()

    job = timed("POST P/backbone", "/backbone", json={"backbone": "fast"})
    timed("POST /v1/jobs/{id}/cancel", api.root(f"/v1/jobs/{job['id']}/cancel"))
    timed("POST /v1/projects", api.root("/v1/projects"), json={"name": "other"})
    admin = timed("POST /v1/keys", api.root("/v1/keys"), json={"role": "admin"})
    api.headers["Authorization"] = f"Bearer {admin['key']}"
    spare = ok(api.post(api.root("/v1/keys"), json={"role": "predict"}), 201)
    timed("DELETE /v1/keys/{id}", api.root(f"/v1/keys/{spare['id']}"))
    timed("DELETE P", api.itself)
    return times


def untimed_routes(paths: dict[str, dict], times: Iterable[str]) -> set[str]:
    described = (f"{method.upper()} {path.replace(PROJECT, 'P')}" for path in paths for method in paths[path])
    timed = {PARAMETER.sub("", name).removesuffix(" (a page)") for name in times}
    return {route for route in described if PARAMETER.sub("", route) not in timed}


def time_commands(api: Api, folder: Path) -> Iterator[tuple[str, float]]:
    (picture := folder / "photo.png").write_bytes(photo())
    remote, local = ["--url", api.server.url], ["--data-dir", api.server.data_dir]
    api.run("POST", "/inbox", files=parts("images", [photo() for _ in range(5)]))
    item = api.items("/inbox", limit=1)[0]["id"]
    for command in [
        *([name, *remote] for name in LISTING_COMMANDS),
        ["predict", picture, *remote],
        ["export", folder / "model.onnx", *remote],
        ["dataset", folder / "dataset.zip", *remote],
        ["teach", picture, "--name", "by command", *remote],
        ["inbox", "add", picture, *remote],
        ["inbox", "groups", *remote],
        ["inbox", "save", item, "--into", folder, *remote],
        ["inbox", "label", item, "--name", "by command", *remote],
        ["inbox", "erase", "--all", *remote],
        ["activate", 2, *remote],
        ["backbone", BACKBONE, *remote],  # these two find that nothing changes
        ["region", "whole", *remote],
        ["projects", "create", "by-command", *remote],
        ["projects", "change", "default", "--strictness", 0.6, *remote],
        ["keys", "list", *local],
        ["backup", folder / "backup.zip", *local],
        ["restore", folder / "backup.zip", "--data-dir", folder / "restored"],
        ["prune", "--dry-run", *local],
    ]:
        started = time.perf_counter()
        subprocess.run([*GMIE, *map(str, command)], check=True, capture_output=True)
        words = command[: 2 if command[0] in GROUPS and command[1] != "--url" else 1]
        yield f"gmie {' '.join(words)}", time.perf_counter() - started


def time_waiting(api: Api, registry: Registry, repeats: int) -> Iterator[tuple[str, float]]:
    """The clients wait for a job that is put off for an hour."""
    port, job_id = api.server.port, api.items("/jobs", limit=1)[0]["id"]
    with registry.database.write() as session:
        session.execute(update(Job).filter_by(id=job_id).values(status="queued", due_at=Now() + 3600))
    with closing(HTTPConnection("127.0.0.1", port)) as connection, ExitStack() as waiting:

        def mean_predict() -> float:
            path = f"{PROJECT.format(project=api.project)}/predict"
            return float(np.mean([post(connection, path, photo()) for _ in range(100 * repeats)]))

        mean_predict()
        yield "predict, mean", mean_predict()
        for _ in range(WAITING):
            client = waiting.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(f"GET /v1/jobs/{job_id}?wait=3000 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        mean_predict()
        yield f"predict, mean, beside {WAITING} waiting clients", mean_predict()
    ok(api.post(api.root(f"/v1/jobs/{job_id}/cancel")))


def measure(images: int, versions: int, repeats: int, everything: bool) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        server = Server(folder, backbone=BACKBONE)
        registry = Registry.open(Settings(data_dir=server.data_dir))
        queue_synthetic(server.data_dir, load_embedder(BACKBONE), "default", CLASSES, images // CLASSES)
        with server, Api(server) as api:
            api.timeout = 3600  # type: ignore[assignment]
            eventually(lambda: api.items("/versions"), 3600, 0.5)
            repeat_first_version(registry, versions)
            times = dict(time_reads(api, repeats))
            if everything:
                times |= dict(time_changes(api)) | dict(time_commands(api, Path(folder)))
            times |= dict(time_waiting(api, registry, repeats))
            paths = api.read(api.root("/openapi.json"))["paths"]
            times |= time_the_rest(api)
            if everything and (untimed := untimed_routes(paths, times)):
                raise RuntimeError(f"These routes were not timed: {sorted(untimed)}")
            return times


def main(
    images: int = 100_000,
    versions: int = 2000,
    repeats: Annotated[int, typer.Option(min=1)] = 9,
    everything: Annotated[bool, typer.Option("--everything/--reads-only")] = True,
) -> None:
    small, large = (measure(*size, repeats, everything) for size in (SMALL, (images, versions)))
    sizes = [f"{n:,} images, {v:,} versions, ms" for n, v in (SMALL, (images, versions))]
    rows = [
        [
            f"`{name}`",
            f"{1000 * small[name]:,.1f}",
            f"{1000 * large[name]:,.1f}",
            f"{large[name] / small[name]:.1f}",
        ]
        for name in small
    ]
    print_table(["", *sizes, "Ratio"], rows)


if __name__ == "__main__":
    typer.run(main)
