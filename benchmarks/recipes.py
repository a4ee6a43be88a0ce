"""Short runs of base training, compared on base classes that are held out as if they were new.

It reads no test image, and no image of the benchmark's new classes.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.harness import print_table
from gmie_core.method import Head, SessionSettings, run_session
from gmie_core.protocol.augmentation import standardise
from gmie_core.protocol.base_session import load_pixels
from gmie_core.protocol.datasets import load_dataset
from gmie_core.protocol.recipes import PAPER
from gmie_core.protocol.schedule import SHOTS
from gmie_core.protocol.training import BaseTraining, has_bfloat16
from gmie_core.vision.encoders.resnet import LAST_LAYER, MULTI_LAYER, Describer
from gmie_core.vision.runtimes.devices import resolve_device
from gmie_service.allocator import keep_large_buffers

#: The first classes stand for the base ones, and the rest of the benchmark's base classes for new ones.
TAUGHT, CLASSES = 40, 60
#: Of each class's images, the first train the network, fewer the head, and the last are scored.
IMAGES, TRAINED, IN_HEAD, SCORED = 500, 400, 120, 60
DRAWS = 8
CLOSED_FORM = SessionSettings(steps=0, looks=False)

MUON = {"epochs": 10, "muon": 0.2}
SHARP = MUON | {"logit_scale": 32, "pull": 1}
#: Changes to the paper's recipe.
CANDIDATES: dict[str, dict[str, Any]] = {
    "paper": {"epochs": 10},
    "muon": MUON,
    "no-gml": MUON | {"gml": 0},
    "no-orthogonality": MUON | {"orthogonality": 0},
    "neither": MUON | {"gml": 0, "orthogonality": 0},
    "scale-8": MUON | {"logit_scale": 8},
    "sharp": SHARP,
    "sharp-zoom": SHARP | {"min_zoom": 0.7},
    "sharp-longer": SHARP | {"epochs": 25, "muon_decay": 0.1},
    "contrast-longer": SHARP | {"epochs": 20, "muon_decay": 0.1, "contrast": 0.2},
}


def score(embeddings: Tensor, labels: Tensor, ranks: Tensor) -> list[str]:
    """Base, new, the two mixed as in the benchmark's last session, and their harmonic mean."""
    scored = ranks >= IMAGES - SCORED
    taught, is_new = (labels < TAUGHT) & ~scored, labels[scored] >= TAUGHT
    first = run_session(None, embeddings[taught], labels[taught], CLOSED_FORM).state
    right = torch.zeros(int(scored.sum()))
    for draw in range(DRAWS):
        shots = (labels >= TAUGHT) & (ranks // SHOTS == draw)
        head = Head(run_session(first, embeddings[shots], labels[shots], CLOSED_FORM).state)
        right += (head.classify(embeddings[scored]) == labels[scored]) * 100 / DRAWS
    base, new = right[~is_new].mean(), right[is_new].mean()
    return [f"{value:.1f}" for value in (base, new, 0.6 * base + 0.4 * new, 2 * base * new / (base + new))]


@torch.no_grad()
def embed(describer: Describer, pixels: Tensor, device: torch.device) -> Tensor:
    batches = (standardise(batch.to(device)) for batch in pixels.split(100))
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
        parts = [describer.eval()(batch.contiguous(memory_format=torch.channels_last)) for batch in batches]
    return normalize(torch.cat(parts).float().cpu())


def main(
    cifar100: Path,
    checkpoints: Annotated[Path, typer.Argument(help="A folder. Runs that it holds are not repeated.")],
    only: Annotated[list[str] | None, typer.Option(help="Candidates to run.", show_default="all")] = None,
    descriptors: Annotated[bool, typer.Option(help="Also score simpler descriptors.")] = False,
) -> None:
    keep_large_buffers()
    paper, device = PAPER["cifar100"], resolve_device("auto")
    samples = [sample for sample in load_dataset("cifar100", cifar100).train if sample.label < CLASSES]
    samples.sort(key=lambda sample: sample.label)
    if len(samples) != CLASSES * IMAGES:
        raise typer.BadParameter(f"The first {CLASSES} classes need their {IMAGES} training images each.")
    pixels = load_pixels(samples, paper.input_size, lambda items, description: items)
    labels, ranks = torch.tensor([sample.label for sample in samples]), torch.arange(len(samples)) % IMAGES
    trained = (labels < TAUGHT) & (ranks < TRAINED)
    needed = (ranks < torch.where(labels < TAUGHT, IN_HEAD, SHOTS * DRAWS)) | (ranks >= IMAGES - SCORED)
    tried = {"gmie's": (own := MULTI_LAYER[paper.network])}
    if descriptors:
        tried |= {
            "upright": (upright := replace(own, sideways=())),
            "upright, no root": replace(upright, root=False),
            "last layer": LAST_LAYER,
        }
    rows = []
    for name in only or CANDIDATES:
        recipe = replace(paper, **CANDIDATES[name])
        training = BaseTraining(recipe, pixels[trained], labels[trained], checkpoints / name, device)
        list(training.run())
        for kind, descriptor in tried.items():
            embeddings = embed(Describer(training.model.network, descriptor), pixels[needed], device)
            rows.append([name, kind, *score(embeddings, labels[needed], ranks[needed])])
    print_table(["Candidate", "Descriptor", "Base", "New", "Mixed", "Harmonic mean"], rows)


if __name__ == "__main__":
    typer.run(main)
