"""Base training from a data set to a backbone's folder."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from PIL import Image
from torch import Tensor

from gmie_core.protocol.datasets import Dataset, ProtocolError, Sample
from gmie_core.protocol.recipes import Recipe
from gmie_core.protocol.schedule import BENCHMARKS, hold_out
from gmie_core.protocol.training import BaseTraining
from gmie_core.vision.encoders.resnet import (
    FINE_TUNED,
    LAST_LAYER,
    MULTI_LAYER,
    WEIGHTS,
    is_trained,
    read_manifest,
    save_trained,
)


class BaseSession:
    """Prepares `training`. Once that has run, `finish` writes the backbone.

    `track(items, description=...)` yields the items and may show progress. `start` is a backbone's folder,
    whose network is trained further.
    """

    def __init__(
        self,
        dataset: Dataset,
        recipe: Recipe,
        folder: Path,
        base_classes: int | None,
        held_out: int,
        device: torch.device,
        track: Callable[..., Iterable],
        start: Path | None = None,
    ) -> None:
        if is_trained(folder):
            raise ProtocolError(
                f"{folder} holds a finished backbone, which projects may use. Choose another output folder."
            )
        total = len(dataset.classes)
        base_classes = base_classes or (BENCHMARKS[dataset.name][0] if dataset.name in BENCHMARKS else total)
        if base_classes > total:
            raise ProtocolError(f"The data has {total} classes, not {base_classes}. Lower --base-classes.")
        self.folder = folder
        self.data = {"classes": dataset.classes, "base_classes": base_classes, "held_out": held_out}
        self.earlier = self._earlier_runs(start) if start else []
        folder.mkdir(parents=True, exist_ok=True)
        taught, held = hold_out(dataset, held_out, range(base_classes))
        samples = taught + held
        pixels = load_pixels(samples, recipe.input_size, track)
        labels = torch.tensor([sample.label for sample in samples])
        self._held_out = pixels[len(taught) :], labels[len(taught) :]
        checkpoint = folder / "unfinished" / "checkpoint.safetensors"
        self.training = BaseTraining(
            recipe,
            pixels[: len(taught)],
            labels[: len(taught)],
            checkpoint,
            device,
            start and start / WEIGHTS,
        )

    def _earlier_runs(self, start: Path) -> list[dict[str, Any]]:
        """Other classes or held-out images would hide from `gmie bench` what the network has seen."""
        record = training_record(start)
        if changed := [key for key, value in self.data.items() if record[key] != value]:
            raise ProtocolError(
                f"{start} was trained with other {' and '.join(changed).replace('_', ' ')}. "
                "Give the data, --base-classes and --held-out of that run."
            )
        return [*record.get("earlier", []), {key: record[key] for key in ("recipe", "epochs")}]

    def held_out_accuracy(self) -> float:
        return self.training.accuracy(*self._held_out)

    def finish(self) -> None:
        """Write the last epoch's network, and in `last-layer/` the same with the paper's descriptor."""
        recipe, network = self.training.recipe, self.training.model.network
        epochs = [asdict(epoch) for epoch in self.training.history]
        record = self.data | {"recipe": asdict(recipe), "epochs": epochs, "earlier": self.earlier}
        save_trained(self.folder / "last-layer", network, recipe.input_size, LAST_LAYER, record)
        descriptor = FINE_TUNED if recipe.pretrained else MULTI_LAYER[recipe.network]
        save_trained(self.folder, network, recipe.input_size, descriptor, record)
        self.training.checkpoint.unlink()
        self.training.checkpoint.parent.rmdir()


def training_record(folder: Path) -> dict[str, Any]:
    if not is_trained(folder):
        raise ProtocolError(f"{folder} is not the output of a finished `gmie train-base`.")
    return read_manifest(folder)["training"]


def load_pixels(samples: list[Sample], size: int, track: Callable[..., Iterable]) -> Tensor:
    """uint8 [n, 3, size, size], resized as the embedder will resize."""
    needed = len(samples) * 3 * size**2
    if needed > psutil.virtual_memory().available:
        raise ProtocolError(
            f"{len(samples):,} images of {size} px need {needed / 1e9:.1f} GB of memory, more than is free. "
            "Lower --input-size."
        )
    pixels = np.empty((len(samples), 3, size, size), np.uint8)
    for row, sample in enumerate(track(samples, description="Reading")):
        image = sample.decode(size).resize((size, size), Image.Resampling.BICUBIC)
        pixels[row] = np.asarray(image).transpose(2, 0, 1)
    return torch.from_numpy(pixels)
