"""Fills a project without running a backbone."""

import io
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from gmie_core.method import wants_crops
from gmie_core.vision.embedding import Embedder
from gmie_core.vision.views import CROPS
from gmie_service import stored_embeddings
from gmie_service.registry import Registry, garbage, projects, teaching
from gmie_service.registry.blobs import checksum, new_upload_folder
from gmie_service.registry.plans import StoredFile
from gmie_service.registry.submissions import Submission
from gmie_service.settings import Settings

#: One image in this many is a test image.
TEST_EVERY = 10

_numbers = count()


def photo() -> bytes:
    """A different one each time."""
    file = io.BytesIO()
    pixels = np.random.default_rng(next(_numbers)).integers(0, 256, (16, 16, 3), np.uint8)
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def queue_synthetic(data_dir: Path, embedder: Embedder, name: str, classes: int, per_class: int) -> None:
    """Make a project, and queue a job whose images all come with random embeddings around their class's."""
    registry = Registry.open(Settings(data_dir=data_dir))
    registry.migrate()
    with registry.database.write() as session:
        project_id = projects.create(session, name, embedder.name).id
    folder, random = new_upload_folder(project_id), np.random.default_rng(0)
    views = [None, *CROPS] if wants_crops(per_class, classes * per_class) else [None]
    examples = []
    with garbage.provisional(registry, folder):
        (data_dir / "blobs" / folder).mkdir(parents=True)
        for class_number in range(classes):
            centre = random.normal(size=embedder.dimension)
            drawn = centre + 0.7 * random.normal(size=(per_class, len(views), embedder.dimension))
            parts = embedder.split(torch.from_numpy(drawn).float())
            for row in range(per_class):
                data, key = photo(), f"{folder}/{len(examples)}"
                (data_dir / "blobs" / key).write_bytes(data)  # the blob store would wait for the disk
                embeddings = {
                    view_key: part[row, column].numpy()
                    for column, view in enumerate(views)
                    for view_key, part in zip(stored_embeddings.keys(embedder, view), parts, strict=True)
                }
                file = StoredFile(f"{len(examples)}.png", key, checksum(data), len(data))
                role = "test" if row % TEST_EVERY == TEST_EVERY - 1 else "shot"
                examples.append(teaching.Example(file, role, f"old {class_number}", embeddings=embeddings))
        teaching.teach(registry.database, Submission(project_id), teaching.Upload(folder, examples))
