"""Check a reduced-precision runtime against float32, on drawn images."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

MIN_COSINE = 0.98  # the presets' networks reach 0.982 to 0.998 in int8


def probe_images(size: int, seed: int = 0) -> np.ndarray:
    """Shapes with blur and grain, which have a photo's edges and spectrum: [8, size, size, 3]."""
    random = np.random.default_rng(seed)
    images = []
    for index in range(8):
        image = Image.fromarray(random.integers(0, 256, (3, 3, 3), dtype=np.uint8)).resize((size, size))
        draw = ImageDraw.Draw(image)
        for radius in np.geomspace(size / 3, size / 40, 4 + 12 * index):
            x, y = random.uniform(0, size, 2)
            shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
            height = radius * random.uniform(0.3, 1)
            shape((x - radius, y - height, x + radius, y + height), tuple(random.integers(0, 256, 3)))
        blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(0.5 + index % 3)))
        images.append((blurred + random.normal(0, 3, blurred.shape)).clip(0, 255).astype(np.uint8))
    return np.stack(images)


def is_faithful(embeddings: np.ndarray, reference: np.ndarray) -> bool:
    """Whether `embeddings` [n, d] point where `reference` does, apart from what all images share."""
    centre = reference.mean(axis=0)
    ours, theirs = embeddings - centre, reference - centre
    cosines = (ours * theirs).sum(axis=1) / (np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1))
    return bool(cosines.mean() >= MIN_COSINE)
