"""What all pretrained image networks have in common."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gmie_core.vision.runtimes.fidelity import probe_images

if TYPE_CHECKING:
    from torch import nn

    from gmie_core.vision.encoders.pixels import PixelNetwork

WEIGHTS = "model.safetensors"
CONFIG = "config.json"


@dataclass(frozen=True, kw_only=True)
class Network(ABC):
    """A network's weights with their preprocessing, licence and source. Nothing is loaded until `build`."""

    #: The length of its embedding beside those of the backbone's other encoders.
    weight: ClassVar[float] = 0.5
    #: The usual cosine between the embeddings of two unrelated photos.
    unrelated: ClassVar[float] = 0.0

    name: str
    weights: Path
    input_size: int
    mean: list[float]
    std: list[float]
    licence: str | None = None
    #: The commit on Hugging Face that the weights are from.
    revision: str | None = None

    @property
    def preprocessing(self) -> dict[str, Any]:
        return {"resize": "whole image, bicubic", "size": self.input_size, "mean": self.mean, "std": self.std}

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two networks exactly when their embeddings are comparable.

        Versions store it, so a change to what it covers would cut them off from their backbones.
        """
        with self.weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        recipe = [*self._structure(), self.input_size, self.mean, self.std]
        digest.update(json.dumps(recipe, sort_keys=True).encode())
        return digest.hexdigest()[:32]

    def build(self) -> PixelNetwork:
        """The frozen float32 network, from pixels to embeddings."""
        from gmie_core.vision.encoders.pixels import PixelNetwork

        return PixelNetwork(self._load(), self.mean, self.std).eval().requires_grad_(False)

    def probes(self, seed: int = 0) -> np.ndarray:
        """A few inputs on which to calibrate or check a runtime."""
        return probe_images(self.input_size, seed)

    @abstractmethod
    def _structure(self) -> tuple[str | None, dict[str, Any]]:
        """The architecture and its arguments, as far as the weights' file does not settle them."""

    @abstractmethod
    def _load(self) -> nn.Module:
        """A module from normalised images [n, 3, size, size] to embeddings [n, d]."""
