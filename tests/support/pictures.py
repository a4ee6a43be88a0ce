"""Drawn photos, so that the main job is tested without any data set."""

import colorsys
import io
import random
import zipfile

from PIL import Image, ImageDraw

SIDE = 224


def drawing(kind, index):
    """A JPEG of a pattern whose colour and shape go by `kind`. No two calls give the same bytes."""
    chance = random.Random(f"{kind} {index}")
    colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(kind * 0.382 % 1, 0.9, 0.85))
    image = Image.new("RGB", (SIDE, SIDE), tuple(chance.randint(225, 255) for _ in range(3)))
    pen = ImageDraw.Draw(image)
    x, y, radius = chance.randint(100, 124), chance.randint(100, 124), chance.randint(70, 90)
    box = (x - radius, y - radius, x + radius, y + radius)
    match kind % 5:
        case 0:
            pen.ellipse(box, fill=colour)
        case 1:
            for top in range(box[1], box[3], 24):
                pen.rectangle((box[0], top, box[2], top + 10), fill=colour)
        case 2:
            pen.regular_polygon((x, y, radius), 3, rotation=chance.randint(-8, 8), fill=colour)
        case 3:
            for left in range(box[0], box[2], 30):
                for top in range(box[1], box[3], 30):
                    pen.ellipse((left, top, left + 14, top + 14), fill=colour)
        case 4:
            pen.line(box, fill=colour, width=22)
            pen.line((box[0], box[3], box[2], box[1]), fill=colour, width=22)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, comment=f"{kind} {index}")
    return file.getvalue()


def drawings(kind, count=5, start=0):
    return [drawing(kind, index) for index in range(start, start + count)]


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as writer:
        for name, data in files.items():
            writer.writestr(name, data)
    return archive.getvalue()
