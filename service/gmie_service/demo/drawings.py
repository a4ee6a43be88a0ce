"""Drawings of fruit for the demo, each different in pose, colour and background."""

import io
import math
import random
from collections.abc import Callable, Iterable

from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps

Point = tuple[float, float]

SIZE = 448
CANVAS = 2 * SIZE
UNIT = 0.34 * CANVAS
BACKGROUNDS = ("#fde8d7", "#e0f2e9", "#dfe9fb", "#fdf3c8", "#f1e4f7", "#fbe0e4", "#d9f0f4", "#f1efe9")
LEAF, STEM = "#3f9b4b", "#6b4423"


class Pen:
    """Draws on a clear canvas whose centre is (0, 0). A fruit is about 1 in radius; y points down."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.image = Image.new("RGBA", (CANVAS, CANVAS))
        self._draw = ImageDraw.Draw(self.image)

    def fill(self, outline: Iterable[Point], colour: str) -> None:
        self._draw.polygon(_pixels(outline), fill=colour)

    def stroke(self, line: Iterable[Point], colour: str, width: float) -> None:
        self._draw.line(_pixels(line), fill=colour, width=round(width * UNIT), joint="curve")

    def shade(self, outline: Iterable[Point], light: str, dark: str) -> None:
        """Fill a shape as a body that is lit from the upper left."""
        mask = Image.new("L", self.image.size)
        ImageDraw.Draw(mask).polygon(_pixels(outline), fill=255)
        box = mask.getbbox()
        shape = mask.crop(box)
        falloff = Image.radial_gradient("L").resize(shape.size, box=(70, 76, 230, 236))
        self.image.paste(ImageOps.colorize(falloff, light, dark), box, shape)

    def leaf(self, x: float, y: float, length: float, angle: float) -> None:
        side = [(step / 12, 0.24 * math.sin(math.pi * step / 12)) for step in range(13)]
        outline = side + [(u, -v) for u, v in reversed(side)]
        self.shade(_place(outline, x, y, length, angle), "#6cc56b", "#1f6f35")
        self.stroke(_place([(0, 0), (0.8, 0)], x, y, length, angle), "#2a7a3a", 0.02)


def _pixels(points: Iterable[Point]) -> list[Point]:
    return [(CANVAS / 2 + x * UNIT, CANVAS / 2 + y * UNIT) for x, y in points]


def _place(points: Iterable[Point], x: float, y: float, scale: float, angle: float) -> list[Point]:
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    return [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in points]


def _arc(width: float, height: float, start: float = 0, end: float = math.tau) -> list[Point]:
    angles = (start + (end - start) * step / 72 for step in range(73))
    return [(width * math.cos(angle), height * math.sin(angle)) for angle in angles]


def _oval(x: float, y: float, width: float, height: float, angle: float = 0) -> list[Point]:
    return _place(_arc(width, height), x, y, 1, angle)


def _curve(start: Point, bend: Point, end: Point) -> list[Point]:
    weights = (((1 - t) ** 2, 2 * t * (1 - t), t**2) for t in (step / 24 for step in range(25)))
    return [
        (a * start[0] + b * bend[0] + c * end[0], a * start[1] + b * bend[1] + c * end[1])
        for a, b, c in weights
    ]


def _egg(width: float, height: float, taper: float) -> list[Point]:
    """An oval that is narrower at the top, or at the bottom if `taper` is negative."""
    return [(x * (1 + taper * y / height), y) for x, y in _arc(width, height)]


def _apple(pen: Pen) -> None:
    dimpled = [(x, y - 0.2 * (y - 0.3) * math.exp(-14 * x * x)) for x, y in _egg(0.92, 0.88, -0.14)]
    pen.stroke(_curve((0, -0.55), (0, -0.9), (0.13, -1.05)), STEM, 0.07)
    pen.shade(dimpled, pen.chance.choice(["#ff6b5a", "#ff5348", "#ff7d52"]), "#a3101f")
    pen.leaf(0.06, -0.84, 0.66, pen.chance.uniform(-0.6, -0.1))
    pen.fill(_oval(-0.52, -0.3, 0.07, 0.2, 0.4), "#ffc9bf")


def _avocado(pen: Pen) -> None:
    pen.fill(_egg(0.76, 1.04, 0.3), "#24491d")
    pen.shade(_egg(0.69, 0.97, 0.3), "#b5d85e", "#6fa830")
    pen.shade(_place(_egg(0.56, 0.8, 0.3), 0, 0.05, 1, 0), "#f7f6bd", "#d5e682")
    stone = pen.chance.uniform(0.31, 0.38)
    pen.shade(_oval(0, 0.3, stone, stone * 1.1), "#c8864a", "#5b2c12")


def _banana(pen: Pen) -> None:
    belly = pen.chance.uniform(1.15, 1.45)
    left, right = (-1.02, -0.2), (0.92, -0.42)
    pen.stroke([(0.88, -0.28), (0.98, -0.7)], "#8d8a2c", 0.13)
    pen.shade(
        _curve(left, (0.3, belly), (1.02, -0.36)) + _curve(right, (0.2, 0.4), left), "#ffee70", "#eda912"
    )
    pen.stroke(_curve(left, (0.26, belly * 0.68), (0.96, -0.38)), "#d99a14", 0.025)
    pen.fill(_oval(*left, 0.07, 0.05, 0.6), STEM)


def _cherries(pen: Pen) -> None:
    for x in (-0.47, 0.47):
        y = pen.chance.uniform(0.38, 0.58)
        pen.stroke(_curve((x, y - 0.3), (x * 0.8, -0.4), (0.08, -0.88)), LEAF, 0.05)
        pen.shade(_oval(x, y, 0.44, 0.42), "#f0384f", "#650620")
        pen.fill(_oval(x - 0.2, y - 0.15, 0.05, 0.11, 0.6), "#ffc4cc")
    pen.leaf(0.08, -0.88, 0.72, pen.chance.uniform(-0.1, 0.3))


def _grapes(pen: Pen) -> None:
    pen.stroke(_curve((0, -0.5), (0, -0.9), (-0.16, -1.08)), STEM, 0.07)
    pen.leaf(0, -0.76, 0.75, -0.4)
    for row, berries in reversed(list(enumerate([3, 4, 3, 2, 1]))):
        for berry in range(berries):
            x = 0.39 * (berry - (berries - 1) / 2) + pen.chance.uniform(-0.04, 0.04)
            pen.shade(_oval(x, 0.33 * row - 0.48, 0.23, 0.24), "#b57be0", "#3f1670")


def _kiwi(pen: Pen) -> None:
    pen.fill(_arc(0.96, 0.92), "#7b5630")
    pen.shade(_arc(0.9, 0.86), "#a9dc4c", "#4f9c22")
    rays = pen.chance.randint(22, 28)
    for ray in range(rays):
        angle, reach = math.tau * ray / rays, pen.chance.uniform(0.4, 0.52)
        pen.stroke(_place([(0.2, 0), (0.74, 0)], 0, 0, 1, angle + math.pi / rays), "#c9ea84", 0.022)
        pen.fill(_place(_oval(reach, 0, 0.052, 0.024), 0, 0, 1, angle), "#1d1a12")
    pen.fill(_arc(0.29, 0.23), "#f6f7cf")


def _citrus(rind: str, light: str, dark: str) -> Callable[[Pen], None]:
    def draw(pen: Pen) -> None:
        pen.fill(_arc(0.95, 0.95), rind)
        pen.fill(_arc(0.87, 0.87), "#fffae8")
        segments = pen.chance.randint(8, 11)
        half = math.pi / segments - 0.02
        for segment in range(segments):
            wedge = _place([(0, 0), *_arc(0.72, 0.72, -half, half)], 0.08, 0, 1, 0)
            pen.shade(_place(wedge, 0, 0, 1, math.tau * segment / segments), light, dark)

    return draw


def _strawberry(pen: Pen) -> None:
    pen.shade(_place(_egg(0.74, 0.88, -0.36), 0, 0.1, 1, 0), "#ff6660", "#b40f2a")
    for row, seeds in enumerate([5, 4, 5, 4, 3, 2]):
        for seed in range(seeds):
            x = 0.26 * (seed - (seeds - 1) / 2) + pen.chance.uniform(-0.03, 0.03)
            pen.fill(_oval(x, 0.21 * row - 0.34, 0.022, 0.042), "#ffe9a3")
    pen.stroke(_curve((0, -0.75), (0, -0.95), (0.1, -1.06)), LEAF, 0.07)
    for leaf in range(5):
        pen.leaf(0, -0.76, 0.52, 0.12 + 0.725 * leaf)


def _watermelon(pen: Pen) -> None:
    spread = pen.chance.uniform(0.5, 0.64)
    for radius, light, dark in [
        (1.8, "#43a857", "#17602e"),
        (1.67, "#f5fbd8", "#d3efaa"),
        (1.57, "#ff7a7a", "#e02844"),
    ]:
        wedge = [(0, 0), *_arc(radius, radius, -spread, spread)]
        pen.shade(_place(wedge, 0, -0.95, 1, math.pi / 2), light, dark)
    for reach, side in [(0.55, 0), (0.9, -0.5), (0.9, 0.5), (1.25, -0.65), (1.25, 0), (1.25, 0.65)]:
        seed = _oval(reach + pen.chance.uniform(-0.05, 0.05), 0, 0.075, 0.04)
        pen.fill(_place(seed, 0, -0.95, 1, math.pi / 2 + side * spread), "#2b1618")


def _house(pen: Pen) -> None:
    pen.fill([(0.35, -0.9), (0.58, -0.9), (0.58, -0.3), (0.35, -0.3)], "#64748b")
    pen.shade([(-0.75, -0.2), (0.75, -0.2), (0.75, 0.85), (-0.75, 0.85)], "#ffffff", "#cbd5e1")
    pen.shade([(-0.98, -0.15), (0, -0.98), (0.98, -0.15)], "#60a5fa", "#1e40af")
    pen.fill([(-0.52, 0.15), (-0.12, 0.15), (-0.12, 0.85), (-0.52, 0.85)], STEM)
    for x, y in [(0.1, 0.12), (0.34, 0.12), (0.1, 0.36), (0.34, 0.36)]:
        pen.fill([(x, y), (x + 0.2, y), (x + 0.2, y + 0.2), (x, y + 0.2)], "#38bdf8")


FRUIT: dict[str, Callable[[Pen], None]] = {
    "Apple": _apple,
    "Banana": _banana,
    "Grapes": _grapes,
    "Kiwi": _kiwi,
    "Orange": _citrus("#f57c0f", "#ffc14d", "#f98a12"),
    "Watermelon": _watermelon,
    "Avocado": _avocado,
    "Cherries": _cherries,
    "Lemon": _citrus("#f4cb15", "#fff59a", "#f6d32d"),
    "Strawberry": _strawberry,
}
NO_FRUIT = "House"


def draw(subject: str, number: int) -> bytes:
    """Drawing `number` of one of FRUIT, or of NO_FRUIT, as JPEG. The same arguments give the same picture."""
    chance = random.Random(f"{subject} {number}")
    pen = Pen(chance)
    (FRUIT | {NO_FRUIT: _house})[subject](pen)
    margin = CANVAS * chance.uniform(0, 0.045)
    shift = (chance.randint(-20, 20), chance.randint(-20, 20))
    figure = (
        pen.image.rotate(chance.uniform(-28, 28), translate=shift)
        .crop((margin, margin, CANVAS - margin, CANVAS - margin))
        .resize((SIZE, SIZE), Image.Resampling.BOX)
    )
    picture = Image.new("RGB", figure.size, chance.choice(BACKGROUNDS))
    shadow = ImageChops.offset(figure.getchannel("A"), 6, 12).filter(ImageFilter.GaussianBlur(10))
    picture.paste("#3b2f45", mask=shadow.point(lambda alpha: alpha // 4))
    picture.paste(figure, mask=figure)
    encoded = io.BytesIO()
    ImageEnhance.Color(picture).enhance(chance.uniform(0.85, 1.1)).save(encoded, "JPEG", quality=92)
    return encoded.getvalue()
