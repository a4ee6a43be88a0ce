"""Calibrates versions that release 0.1.0 made, from their weights and cached embeddings."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gmie_core.method import Calibration, State, calibrate, cross_validate
from gmie_core.method.scenes import find_scenes
from gmie_core.vision.decoding import ImageError
from gmie_core.vision.signature import SIZE, signature
from gmie_service.accuracy.sampling import sample_runs
from gmie_service.errors import DamagedError

#: Shots for each version. Two numbers are fitted to them, and the service waits meanwhile.
SAMPLE = 400
#: An inactive version takes the last fit, if at most this share of its shots differ from that version's.
SIMILAR = 0.05


class Recalibrator:
    """For the versions of one project, oldest first, which share most of their images."""

    def __init__(
        self,
        read_embeddings: Callable[[str, Collection[int]], dict[int, np.ndarray]],
        read_image: Callable[[int], bytes],
    ) -> None:
        self._read_embeddings, self._read_image = read_embeddings, read_image
        self._signature = cache(self._read_signature)
        self._last = Calibration()
        self._shots: dict[int, int] = {}

    def calibration(
        self, read_weights: Callable[[], bytes], fingerprint: str, shots: dict[int, int], *, active: bool
    ) -> dict[str, Any]:
        """The last one found serves too where the weights are damaged, or every shot is deleted."""
        if active or len(shots.items() ^ self._shots.items()) > SIMILAR * len(shots):
            with suppress(DamagedError):
                if cached := self._read_embeddings(fingerprint, sample_runs(shots, SAMPLE)):
                    self._last, self._shots = (
                        self._fit(State.from_bytes(read_weights()), shots, cached),
                        shots,
                    )
        return asdict(self._last)

    def _fit(self, state: State, shots: dict[int, int], cached: dict[int, np.ndarray]) -> Calibration:
        image_ids = sorted(cached)
        labels = torch.tensor([shots[image] for image in image_ids])
        scenes = find_scenes(torch.stack([self._signature(image) for image in image_ids]), labels)
        embeddings = torch.from_numpy(np.array([cached[image] for image in image_ids]))
        return calibrate(state, cross_validate(state, embeddings, labels, scenes=scenes))

    def _read_signature(self, image_id: int) -> Tensor:
        try:
            return signature(self._read_image(image_id))
        except (DamagedError, ImageError):
            return torch.zeros(SIZE)
