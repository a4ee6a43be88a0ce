"""Tells a new picture from another frame of one that a still camera has just sent.

Pixels decide, not embeddings: a part with a small flaw is a new picture, however alike a backbone finds it.
"""

import time
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import maximum_filter, minimum_filter

COARSE_SIDE = 16
FINE_SIDE = 64
#: Of 255. Noise, compression and a slight flicker change no cell of either grid by more.
TOLERANCE = 12
#: Of the pictures that match on the coarse grid, this many are compared on the fine one.
CONFIRMED = 8
REMEMBERED = 256
#: After this long a picture counts as new again.
MEMORY_SECONDS = 3600


class Miniature(NamedTuple):
    #: Mean colours, flat.
    coarse: np.ndarray
    #: Mean brightness [FINE_SIDE, FINE_SIDE].
    fine: np.ndarray


def miniature(picture: Image.Image) -> Miniature:
    fine = picture.resize((FINE_SIDE, FINE_SIDE), Image.Resampling.BOX)
    coarse = np.asarray(fine.reduce(FINE_SIDE // COARSE_SIDE), np.int16).ravel()
    return Miniature(coarse, np.asarray(fine.convert("L")))


def _explains(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether each cell of `other` is as bright as `one` is there or next to it. A camera trembles."""
    brightest, darkest = (extreme(one, 3).astype(np.int16) for extreme in (maximum_filter, minimum_filter))
    return bool(np.maximum(other - brightest, darkest - other).max() <= TOLERANCE)


class _Picture(NamedTuple):
    miniature: Miniature
    answer: Hashable
    seen_at: float


class RecentPictures:
    """The last distinct pictures of one project, whether they were kept or not."""

    def __init__(self) -> None:
        self._pictures: deque[_Picture] = deque(maxlen=REMEMBERED)

    def is_new(self, miniature: Miniature, answer: Hashable) -> bool:
        """A picture that got another answer is new in any case. A new one is remembered."""
        now = time.monotonic()
        alike = [
            each.miniature
            for each in self._pictures
            if each.answer == answer and now - each.seen_at < MEMORY_SECONDS
        ]
        if alike:
            gaps = np.abs(np.array([each.coarse for each in alike]) - miniature.coarse).max(1)
            closest = [alike[row].fine for row in gaps.argsort()[:CONFIRMED] if gaps[row] <= TOLERANCE]
            if any(_explains(fine, miniature.fine) and _explains(miniature.fine, fine) for fine in closest):
                return False
        self._pictures.append(_Picture(miniature, answer, now))
        return True
