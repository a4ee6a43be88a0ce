"""Pictures whose scenes are known: grey patches, copies, and frames of a fixed camera."""

import io

import numpy as np
from PIL import Image, ImageDraw


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def greys(level, count=5, start=0, spread=12):
    """Grey blotches around one brightness, each a scene of its own. The `colour` backbone reads the level."""

    def grey(index):
        blotches = level + np.random.default_rng([level, index]).normal(0, spread, (8, 8))
        return Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize((64, 64), Image.BILINEAR)

    return [encoded(grey(index)) for index in range(start, start + count)]


def saved_again(data, scale=0.7, quality=70):
    image = Image.open(io.BytesIO(data)).convert("RGB")
    return encoded(image.resize([round(side * scale) for side in image.size]), "JPEG", quality=quality)


def frames(colour, count=5, start=0, wander=30):
    """A small disc that wanders in front of one colourful background, with a sensor's noise."""
    background = np.random.default_rng(0).integers(40, 216, (6, 8, 3), np.uint8)

    def frame(index):
        chance = np.random.default_rng([*colour, index])
        image = Image.fromarray(background).resize((320, 240), Image.BICUBIC)
        centre = np.add((160, 120), chance.integers(-wander, wander + 1, 2))
        ImageDraw.Draw(image).circle(centre.tolist(), 12, colour)
        noisy = np.asarray(image) + chance.normal(0, 3, (240, 320, 3))
        return encoded(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), "JPEG", quality=85)

    return [frame(index) for index in range(start, start + count)]
