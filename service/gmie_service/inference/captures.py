"""Writes the photos that predict keeps into the inbox."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from gmie_core.vision.decoding import decode_image, pixel_box
from gmie_core.vision.views import Region
from gmie_service import inbox_embeddings
from gmie_service.inference.answers import Answer
from gmie_service.inference.models import Model
from gmie_service.inference.queue import Embedded
from gmie_service.registry import Registry, field, garbage, inbox, projects
from gmie_service.registry.blobs import BlobStore, checksum
from gmie_service.registry.plans import StoredFile

#: A region that is stored by itself is reduced to no less than this many pixels a side.
CUT_SIZE = 512
MAX_CANVAS_PIXELS = 16_000_000


class Capture(NamedTuple):
    id: str
    model: Model
    view: Embedded
    answer: Answer
    random: bool


def store(registry: Registry, project_id: str, captures: Sequence[Capture], bound: int) -> None:
    """All of them in one transaction, after which the inbox holds no more than `bound` items."""
    keys = [inbox.blob_key(project_id, capture.id) for capture in captures]
    vectors = {
        each.id: inbox_embeddings.split(each.model.embedder, each.model.region, each.view.embedding)
        for each in captures
    }
    with garbage.provisional(registry, *keys):
        items = [_write_file(registry.blobs, capture) for capture in captures]
        with registry.database.write() as session:
            projects.get(session, project_id, lock=True)
            garbage.keep(session, *keys)
            inbox.add(session, project_id, items)
            inbox.save_embeddings(session, vectors)
            for item in items:
                if item.random:
                    day = field.day_of(inbox.time_of(item.id))
                    field.add(session, project_id, day, str(item.served_band), field.Counts(sampled=1))
            inbox.trim(session, project_id, bound)


def _write_file(blobs: BlobStore, capture: Capture) -> inbox.NewItem:
    item_id, model, view, answer, random = capture
    data = view.data if view.region == model.region else _cut_out(view, model.region)
    file = StoredFile(
        view.filename or "unnamed", inbox.blob_key(model.project_id, item_id), checksum(data), len(data)
    )
    blobs.put(file.blob_key, data)
    return inbox.NewItem(item_id, file, "predict", random, answer.band, answer.verdict(model))


def _cut_out(view: Embedded, projects_region: Region | None) -> bytes:
    """A region that the request named, as a photo of its own.

    Teaching sees only the project's region of a photo. If there is one, the cut goes there on a grey ground.
    """
    picture = decode_image(view.data, CUT_SIZE, view.region)
    if projects_region is not None:
        left, top, right, bottom = projects_region
        width, height = picture.width / (right - left), picture.height / (bottom - top)
        scale = min(1, math.sqrt(MAX_CANVAS_PIXELS / (width * height)))
        ground = Image.new("RGB", (math.ceil(width * scale), math.ceil(height * scale)), "grey")
        box = pixel_box(projects_region, *ground.size)
        ground.paste(picture.resize((box[2] - box[0], box[3] - box[1])), box)
        picture = ground
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=95, subsampling=0)
    return jpeg.getvalue()
