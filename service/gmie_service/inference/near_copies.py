"""Tells a new picture from another frame of one that a still camera has just sent.

Pixels decide, not embeddings: a part with a small flaw is a new picture, however alike a backbone finds it.
"""

import time
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from PIL import Image

SIDE = 16
#: Of 255. Noise, compression and a slight flicker change no cell of a miniature by more.
TOLERANCE = 12
REMEMBERED = 256
#: After this long a picture counts as new again.
MEMORY_SECONDS = 3600


def miniature(picture: Image.Image) -> np.ndarray:
    """The mean colours of a coarse grid, flat."""
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BOX), np.int16).ravel()


class _Picture(NamedTuple):
    miniature: np.ndarray
    answer: Hashable
    seen_at: float


class RecentPictures:
    """The last distinct pictures of one project, whether they were kept or not."""

    def __init__(self) -> None:
        self._pictures: deque[_Picture] = deque(maxlen=REMEMBERED)

    def is_new(self, miniature: np.ndarray, answer: Hashable) -> bool:
        """A picture that got another answer is new in any case. A new one is remembered."""
        now = time.monotonic()
        alike = [
            each.miniature
            for each in self._pictures
            if each.answer == answer and now - each.seen_at < MEMORY_SECONDS
        ]
        if alike and np.abs(np.array(alike) - miniature).max(1).min() <= TOLERANCE:
            return False
        self._pictures.append(_Picture(miniature, answer, now))
        return True
