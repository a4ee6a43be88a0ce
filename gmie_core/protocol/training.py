"""The paper's base session: a ResNet and a cosine classifier, trained on the base classes."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from gmie_core.method.gml import distance_loss
from gmie_core.method.grassmann import orthonormal_basis
from gmie_core.method.orthogonality import orthogonality_loss
from gmie_core.protocol.augmentation import augment, standardise
from gmie_core.protocol.datasets import ProtocolError
from gmie_core.protocol.optimiser import Optimiser
from gmie_core.protocol.recipes import Recipe
from gmie_core.protocol.transfer_losses import contrastive_loss, separation
from gmie_core.vision.encoders.resnet import build_network

#: The share of the run after which the crops have the full input size.
FULL_SIZE_FROM = 0.9
#: The contrastive loss sees one image in so many twice. All of them would double the cost of an epoch.
PAIRED_EVERY = 4
#: A trained network's patterns start from so many images of each class.
PATTERN_IMAGES = 30


@dataclass(frozen=True)
class Epoch:
    """Mean losses and accuracy (in %) on the augmented training images."""

    number: int
    cross_entropy: float
    distance: float
    orthogonality: float
    accuracy: float
    seconds: float


class CosineClassifier(nn.Module):
    """A network and one pattern for each base class."""

    def __init__(self, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.network = build_network(recipe.network, pretrained=recipe.pretrained)
        self.patterns = nn.Parameter(normalize(torch.randn(classes, self.network.width)))
        self.logit_scale = recipe.logit_scale

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Map images [n, 3, s, s] to features [n, d] and logits [n, C]."""
        with torch.autocast(images.device.type, torch.bfloat16, enabled=has_bfloat16(images.device)):
            maps = self.network(images.contiguous(memory_format=torch.channels_last))
        features = maps[-1].mean((2, 3), dtype=torch.float32)
        return features, self.logit_scale * normalize(features) @ normalize(self.patterns).T


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class BaseTraining:
    """Trains on uint8 pixels [n, 3, s, s] with labels [n] in 0..C-1, and resumes from `checkpoint`.

    A resumed run equals an unbroken one. It may ask for another number of epochs, and nothing else.
    `start` is the weights' file of a network to train further.
    """

    def __init__(
        self,
        recipe: Recipe,
        pixels: Tensor,
        labels: Tensor,
        checkpoint: Path,
        device: torch.device,
        start: Path | None = None,
    ) -> None:
        self.recipe = recipe
        self.checkpoint = checkpoint
        digest = hashlib.sha256(pixels.contiguous().numpy().data)
        digest.update(labels.numpy().data)
        self.identity = asdict(recipe) | {
            "images": digest.hexdigest(),
            "start": start and hashlib.sha256(start.read_bytes()).hexdigest(),
        }
        del self.identity["epochs"]
        self.pixels, self.labels = pixels.to(device), labels.to(device)
        self.steps = math.ceil(len(labels) / recipe.batch_size)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            self.model = CosineClassifier(recipe, int(labels.max()) + 1)
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = Optimiser(self.model, recipe)
        self.history: list[Epoch] = []
        if checkpoint.exists():
            self._resume()
        elif start:
            self._start_from(start)

    def run(self, on_step: Callable[[], None] = lambda: None) -> Iterator[Epoch]:
        """Train the remaining epochs, and yield each once it is saved."""
        while len(self.history) < self.recipe.epochs:
            epoch = self._train_epoch(on_step)
            if not math.isfinite(epoch.cross_entropy):
                raise ProtocolError(f"Training diverged in epoch {epoch.number}. Lower the learning rate.")
            self.history.append(epoch)
            self._save()
            yield epoch

    @torch.no_grad()
    def accuracy(self, pixels: Tensor, labels: Tensor) -> float:
        """The cosine classifier's accuracy in % on uint8 pixels [n, 3, s, s]."""
        self.model.eval()
        batches = (
            standardise(batch.to(self.pixels.device)) for batch in pixels.split(self.recipe.batch_size)
        )
        predicted = torch.cat([self.model(batch)[1].argmax(1).cpu() for batch in batches])
        return 100 * (predicted == labels).float().mean().item()

    def _train_epoch(self, on_step: Callable[[], None]) -> Epoch:
        recipe, done, started = self.recipe, len(self.history), time.monotonic()
        generator = torch.Generator().manual_seed(recipe.seed * 1_000_003 + done)
        order = torch.randperm(len(self.labels), generator=generator).to(self.labels.device)
        totals = torch.zeros(4, device=self.labels.device)
        self.model.train()
        for step, rows in enumerate(order.tensor_split(self.steps)):
            progress = (done + (step + 0.5) / self.steps) / recipe.epochs
            loss, terms = self._loss(rows, recipe.crop_scale if progress < FULL_SIZE_FROM else 1, generator)
            self.optimiser.step(loss, progress)
            totals += terms
            on_step()
        mean_entropy, mean_distance, mean_embedding, mean_accuracy = (totals / self.steps).tolist()
        seconds = time.monotonic() - started
        return Epoch(done + 1, mean_entropy, mean_distance, mean_embedding, mean_accuracy, seconds)

    def _loss(self, rows: Tensor, scale: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """For views of those rows [n], `scale` times the input size. Also what an `Epoch` records [4]."""
        recipe, model = self.recipe, self.model
        pairs = len(rows) // PAIRED_EVERY if recipe.contrast else 0
        rows = torch.cat([rows, rows[:pairs]])
        labels, side = self.labels[rows], round(scale * self.pixels.shape[-1])
        features, logits = model(augment(self.pixels[rows], recipe.min_zoom, generator, side))
        entropy = cross_entropy(logits, labels)
        distance = distance_loss(features, orthonormal_basis(model.patterns[..., None])[labels])
        matrices = (weight.flatten(1) for weight in model.parameters() if weight.ndim > 1)
        embedding = torch.stack([orthogonality_loss(matrix) for matrix in matrices]).sum()
        loss = entropy + recipe.gml * distance + recipe.orthogonality * embedding
        if recipe.pull or pairs:
            cosines = normalize(features) @ normalize(features).T
            if recipe.pull:
                loss = loss + recipe.pull * separation(cosines, labels)
            if pairs:
                loss = loss + recipe.contrast * contrastive_loss(recipe.logit_scale * cosines, pairs)
        accuracy = 100 * (logits.argmax(1) == labels).float().mean()
        return loss, torch.stack([entropy, distance, embedding, accuracy]).detach()

    @torch.no_grad()
    def _start_from(self, weights: Path) -> None:
        """A backbone keeps no patterns, and random ones would undo its features: each is its class's mean."""
        self.model.network.load_state_dict(load_file(weights))
        self.model.eval()
        samples = ((self.labels == label).nonzero()[:PATTERN_IMAGES, 0] for label in self.labels.unique())
        means = torch.stack([self.model(standardise(self.pixels[rows]))[0].mean(0) for rows in samples])
        self.model.patterns.copy_(normalize(means - means.mean(0)))

    def _save(self) -> None:
        tensors = self.model.state_dict() | {
            f"momentum.{name}": momentum for name, momentum in self.optimiser.momentum().items()
        }
        history = [asdict(epoch) for epoch in self.history]
        self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
        partial = self.checkpoint.with_suffix(".partial")
        save_file(
            {name: tensor.cpu().contiguous() for name, tensor in tensors.items()},
            partial,
            {"identity": json.dumps(self.identity), "history": json.dumps(history)},
        )
        partial.replace(self.checkpoint)

    def _resume(self) -> None:
        with safe_open(self.checkpoint, "pt") as file:
            metadata = file.metadata()
        unstated = {field.name: field.default for field in fields(Recipe)}
        identity = unstated | json.loads(metadata["identity"])
        if changed := [key for key, value in self.identity.items() if identity.get(key) != value]:
            raise ProtocolError(
                f"{self.checkpoint.parent} holds a run with other settings ({', '.join(changed)}). "
                "Repeat its settings to resume it, with --paper if it followed that recipe, or choose "
                "another output folder."
            )
        self.history = [Epoch(**epoch) for epoch in json.loads(metadata["history"])]
        if len(self.history) > self.recipe.epochs:
            raise ProtocolError(
                f"{self.checkpoint.parent} has already trained {len(self.history)} epochs. "
                "Ask for at least as many, or choose another output folder."
            )
        tensors = load_file(self.checkpoint)
        self.optimiser.restore({name: tensors.pop(f"momentum.{name}") for name in self.optimiser.weights})
        self.model.load_state_dict(tensors)
