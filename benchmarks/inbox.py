"""What the inbox, its groups, drift and regions are worth on the grocery photos, and what they cost."""

import io
import logging
import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import psutil
import structlog
import torch
import typer
from PIL import Image, ImageEnhance, ImageFilter

from benchmarks.harness import class_folders, load, print_table, shop_photos
from benchmarks.remembering import remember_embeddings
from gmie_service import inbox_embeddings
from gmie_service.registry import inbox, projects
from gmie_service.registry.database import in_chunks
from gmie_service.registry.plans import StoredFile
from gmie_service.registry.tables.inbox import InboxItem
from tests.support.api import Api, ok, parts
from tests.support.in_process import InProcess
from tests.support.pictures import zipped
from tests.support.processes import Server, eventually

SEEDS = 5
FRAME = (1920, 1080)
PASTED = 240

app = typer.Typer(help=__doc__, add_completion=False)


@contextmanager
def running(backbone: str, photos: Sequence[Sequence[Path]], **settings: object) -> Iterator[InProcess]:
    """The real routes and jobs. Only an encoder's work on pixels that it has seen before is spared."""
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    with TemporaryDirectory() as folder, InProcess(Path(folder), backbone=backbone, **settings) as server:
        name = ok(Api(server).post(f"{server.url}/v1/projects", json={"name": "default"}), 201)["backbone"]
        remember_embeddings(server.service.backbones.get(name), [path for each in photos for path in each])
        yield server


def named(paths: Sequence[Path]) -> dict[str, bytes]:
    """A file's name holds its class, which only the benchmark reads."""
    return {f"{path.parent.name}/{path.parent.parent.name}-{path.name}": path.read_bytes() for path in paths}


def truth(filename: str) -> str:
    return filename.partition("/")[0]


def teach(api: Api, shots: Sequence[Path], capture: str = "off") -> Api:
    api.run("POST", "/sessions", files={"archive": zipped(named(shots))})
    ok(api.patch(api.itself, json={"capture": capture}))
    return api


def predict(api: Api, photos: Mapping[str, bytes], **params: object) -> list[dict]:
    batches = in_chunks(list(photos.items()), 200)
    return [result for batch in batches for result in api.predict(dict(batch), top_k=1, **params)]


def accuracy(results: Sequence[dict]) -> float:
    return 100 * mean(result["top"][0]["label"] == truth(result["filename"]) for result in results)


def print_seeds(header: Sequence[str], rows: Sequence[Sequence[float]]) -> None:
    means = [mean(column) for column in zip(*rows, strict=True)]
    shown = [
        [seed, *(f"{value:.1f}".removesuffix(".0") for value in row)]
        for seed, row in [*enumerate(rows), ("Mean", means)]
    ]
    print_table(["Seed", *header], shown)


@app.command()
def labelling(data: Path, backbone: str = "default", seeds: int = SEEDS) -> None:
    """From one shot of 40 classes, label 100 of their other photos: the inbox's first, or at random."""
    train, test = class_folders(data, "train"), class_folders(data, "test")
    rows = []
    with running(backbone, train + test) as server:
        for seed in range(seeds):
            chance = random.Random(seed)
            chosen = chance.sample(range(len(train)), 40)
            shots = [chance.choice(train[number]) for number in chosen]
            arriving = [path for number in chosen for path in train[number] if path not in shots]
            chance.shuffle(arriving)
            tests = named([path for number in chosen for path in test[number]])
            after = []
            for at_random in (True, False):
                api = teach(Api.fresh(server), shots, "all")
                predict(api, named(arriving))
                for _ in range(5):
                    items = api.items("/inbox", order="newest" if at_random else "uncertain")
                    picked = chance.sample(items, 20) if at_random else items[:20]
                    labels = [{"ids": [item["id"]], "name": truth(item["filename"])} for item in picked]
                    api.run("POST", "/inbox/labels", json={"labels": labels})
                after.append(accuracy(predict(api, tests, capture=False)))
            rows.append([accuracy(predict(api, tests, version=1)), *after, after[1] - after[0]])
    print_seeds(["One shot, %", "100 at random, %", "The inbox's first 100, %", "Gain, points"], rows)


@app.command()
def groups(data: Path, backbone: str = "default", seeds: int = SEEDS, split: str = "test") -> None:
    """Upload 800 unlabelled photos of the 81 products into an empty project."""
    folders = class_folders(data, split)
    rows = []
    with running(backbone, folders) as server:
        for seed in range(seeds):
            api = Api.fresh(server)
            pile = random.Random(seed).sample([path for folder in folders for path in folder], 800)
            api.run("POST", "/inbox", files=parts("images", named(pile)))
            products = {item["id"]: truth(item["filename"]) for item in api.items("/inbox")}
            found = [Counter(map(products.get, group["ids"])) for group in api.items("/inbox/groups")]
            rows.append([len(found), 100 * sum(max(group.values()) for group in found) / len(pile)])
    print_seeds(["Groups", "Photos of their group's commonest product, %"], rows)


def jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


def blurred_and_dimmed(photo: bytes) -> bytes:
    blurred = Image.open(io.BytesIO(photo)).filter(ImageFilter.GaussianBlur(3))
    return jpeg(ImageEnhance.Brightness(blurred).enhance(0.6))


@app.command()
def drift(data: Path, backbone: str = "default", seeds: int = SEEDS) -> None:
    """With five shots of each product, send 2,000 other photos as they are, then blurred and dimmed ones."""
    train, test = class_folders(data, "train"), class_folders(data, "test")
    spoilt = named(random.Random(0).sample([path for folder in test for path in folder], 200))
    spoilt = {name: blurred_and_dimmed(photo) for name, photo in spoilt.items()}
    rows = []
    with running(backbone, train + test) as server:
        for seed in range(seeds):
            chance = random.Random(seed)
            shots = [path for folder in train for path in chance.sample(folder, 5)]
            api = teach(Api.fresh(server), shots)
            others = sorted({path for folder in train + test for path in folder} - set(shots))
            checks = []
            for batch in in_chunks(chance.sample(others, 2000), 16):
                predict(api, named(batch))
                checks.append(api.read("/field")["drift"])
            flagged_after = None
            for count, name in enumerate(chance.sample(list(spoilt), 100), 1):
                api.predict({name: spoilt[name]})
                if api.read("/field")["drift"]["detected"]:
                    flagged_after = count
                    break
            highest = max(check["score"] or 0 for check in checks)
            alarms = sum(check["detected"] for check in checks)
            rows.append([seed, alarms, f"{highest:.3f}", flagged_after or "not in 100"])
    print_table(
        ["Seed", "Alarms in 2,000 unchanged", "Their highest score", "Blurred photos until flagged"], rows
    )


@app.command()
def regions(data: Path, backbone: str = "default", seeds: int = SEEDS, each: int = 4) -> None:
    """Paste test photos, 240 pixels wide, into a 1920 x 1080 frame that another product fills."""
    train, test = class_folders(data, "train"), class_folders(data, "test")
    chance = random.Random(0)
    alone = named([path for folder in test for path in chance.sample(folder, min(each, len(folder)))])
    left, top = 1380, 620
    edges = left / FRAME[0], top / FRAME[1], (left + PASTED) / FRAME[0], (top + PASTED) / FRAME[1]
    framed = {}
    for name, photo in alone.items():
        frame = Image.open(chance.choice(chance.choice(train))).resize(FRAME)
        frame.paste(Image.open(io.BytesIO(photo)).resize((PASTED, PASTED)), (left, top))
        framed[name] = jpeg(frame)
    rows = []
    with running(backbone, train + test) as server:
        for seed in range(seeds):
            chance = random.Random(seed)
            api = teach(Api.fresh(server), [path for folder in train for path in chance.sample(folder, 5)])
            rows.append(
                [
                    accuracy(predict(api, alone)),
                    accuracy(predict(api, framed, region=",".join(map(str, edges)))),
                    accuracy(predict(api, dict(list(framed.items())[::each]))),
                ]
            )
    print_seeds(["Alone, %", "Through the region, %", "The whole frame, %"], rows)


def cpu_seconds(server: Server) -> float:
    api = psutil.Process(server.popen.pid)
    return sum(sum(process.cpu_times()[:2]) for process in (api, *api.children(recursive=True)))


@app.command()
def capture_cost(data: Path, backbone: str = "default", rounds: int = 4, seconds: float = 5) -> None:
    """Predict from 16 clients with and without capture in turns. In the full inbox each photo evicts one."""
    photos = shop_photos(data)
    random.Random(0).shuffle(photos)
    stream = cycle(photos)
    totals = {"off": Counter[str](), "all": Counter[str]()}
    with (
        TemporaryDirectory() as folder,
        Server(Path(folder), backbone=backbone, inbox_max_items=30) as server,
    ):
        api = teach(Api(server), [each[0] for each in class_folders(data, "train")[:10]], "all")
        load(server.port, iter(photos[-40:]), 16)
        for capture in (["off", "all", "all", "off"] * rounds)[: 2 * rounds]:
            ok(api.patch(api.itself, json={"capture": capture}))
            started, used = time.perf_counter(), cpu_seconds(server)
            answered = len(load(server.port, stream, 16, seconds))
            api.read("/field")  # waits until all that was kept is written
            spent = {"seconds": time.perf_counter() - started, "cpu": cpu_seconds(server) - used}
            totals[capture].update(spent, images=answered)
        if "gmie_inbox_lost_total 0.0" not in api.get(api.root("/metrics")).text:
            raise RuntimeError("Some photos were not kept, so the figures would flatter.")
    rows = [
        [capture, f"{total['images'] / total['seconds']:.1f}", f"{1000 * total['cpu'] / total['images']:.1f}"]
        for capture, total in totals.items()
    ]
    print_table(["Capture", "Images a second", "CPU ms an image"], rows)


def fill(server: InProcess, api: Api, photos: Sequence[bytes], count: int) -> None:
    """Items without files, whose embeddings are those of real photos with noise."""
    with server.registry.database.read() as session:
        project = projects.named(session, api.project)
    embedder = server.service.backbones.get(project.backbone)
    real, noise = torch.stack(list(embedder.embed_encoded(photos))), torch.Generator().manual_seed(0)
    for chunk in in_chunks(range(count)):
        ids = [inbox.new_id() for _ in chunk]
        embeddings = real[torch.tensor(chunk) % len(real)]
        embeddings += 0.3 * real.std() * torch.randn(embeddings.shape, generator=noise)
        files = [StoredFile("a.jpg", inbox.blob_key(project.id, each), each, 1) for each in ids]
        vectors = [inbox_embeddings.split(embedder, None, embedding) for embedding in embeddings]
        with server.registry.database.write() as session:
            inbox.add(session, project.id, list(map(inbox.NewItem, ids, files)))
            inbox.save_embeddings(session, dict(zip(ids, vectors, strict=True)))


@app.command()
def listing(data: Path, backbone: str = "default") -> None:
    """Time a page of 100 and the groups in a full inbox. Erasing an item before each defeats the cache."""
    train = class_folders(data, "train")
    photos = [path.read_bytes() for folder in train for path in folder[1:3]]
    rows = []
    with running(backbone, [folder[:3] for folder in train], inbox_max_items=50_000) as server:
        for count in (5_000, 50_000):
            api = teach(Api.fresh(server), [folder[0] for folder in train])
            fill(server, api, photos, count)
            times = {"first": [timed(api, "/inbox")], "/inbox": [], "/inbox/groups": []}
            eventually(partial(all_judged, server, api), 600)
            for path in ("/inbox", "/inbox/groups") * 5:
                api.delete(f"/inbox/{api.items('/inbox', limit=1)[0]['id']}").raise_for_status()
                times[path].append(timed(api, path))
            medians = [[median(column) for column in zip(*each, strict=True)] for each in times.values()]
            rows.append([f"{count:,}", *(f"{1000 * wall:.0f} ({1000 * cpu:.0f})" for wall, cpu in medians)])
    print_table(["Items", "The first page after a new version, ms (CPU)", "A page", "The groups"], rows)


def all_judged(server: InProcess, api: Api) -> bool:
    time.sleep(1)
    with server.registry.database.read() as session:
        return not inbox.count(session, projects.named(session, api.project).id, InboxItem.version.is_(None))


def timed(api: Api, path: str) -> tuple[float, float]:
    started, used = time.perf_counter(), time.process_time()
    api.read(path, limit=100)
    return time.perf_counter() - started, time.process_time() - used


if __name__ == "__main__":
    app()
