"""The paper's base session: a ResNet and a cosine classifier, trained by SGD on the base classes."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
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
from gmie_core.vision.encoders.resnet import build_network

LOGIT_SCALE = 16
WEIGHT_DECAY = 5e-4
WARM_UP = 0.02


@dataclass(frozen=True)
class Recipe:
    network: str
    input_size: int
    epochs: int
    learning_rate: float
    min_zoom: float
    pretrained: bool = False
    batch_size: int = 128
    gml: float = 0.1
    """The weight of the distance loss (Eq. 3)."""
    orthogonality: float = 0.001
    """The weight of the embedding loss (Eq. 5), which is summed over all layers."""
    seed: int = 0


RECIPES = {
    "cifar100": Recipe("resnet20", 32, epochs=600, learning_rate=0.1, min_zoom=1.0),
    "miniimagenet": Recipe("resnet18", 84, epochs=600, learning_rate=0.1, min_zoom=0.4),
    "cub200": Recipe("resnet18", 224, epochs=120, learning_rate=0.004, min_zoom=0.5, pretrained=True),
    "folders": Recipe("resnet18", 224, epochs=30, learning_rate=0.004, min_zoom=0.6, pretrained=True),
}


def choose_recipe(dataset: str, network: str | None, pretrained: bool | None) -> Recipe:
    """The data set's recipe. Another network brings its own input size, and another start its own rate."""
    recipe = RECIPES[dataset]
    if network == "resnet20":
        if pretrained:
            raise ProtocolError(
                "ResNet20 has no pretrained weights. Choose resnet18, or leave --pretrained out."
            )
        return RECIPES["cifar100"]
    if pretrained is not None and pretrained != recipe.pretrained:
        source = RECIPES["cub200" if pretrained else "miniimagenet"]
        return replace(source, input_size=recipe.input_size, min_zoom=recipe.min_zoom)
    return replace(recipe, network=network or recipe.network)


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

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Map images [n, 3, s, s] to features [n, d] and logits [n, C]."""
        with torch.autocast(images.device.type, torch.bfloat16, enabled=has_bfloat16(images.device)):
            maps = self.network(images.contiguous(memory_format=torch.channels_last))
        features = maps[-1].float().mean((2, 3))
        return features, LOGIT_SCALE * normalize(features) @ normalize(self.patterns).T


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class BaseTraining:
    """Trains on uint8 pixels [n, 3, s, s] with labels [n] in 0..C-1, and resumes from `checkpoint`.

    A resumed run equals an unbroken one. It may ask for another number of epochs, and nothing else.
    """

    def __init__(
        self, recipe: Recipe, pixels: Tensor, labels: Tensor, checkpoint: Path, device: torch.device
    ) -> None:
        self.recipe = recipe
        self.checkpoint = checkpoint
        digest = hashlib.sha256(pixels.contiguous().numpy().data)
        digest.update(labels.numpy().data)
        self.identity = asdict(recipe) | {"images": digest.hexdigest()}
        del self.identity["epochs"]
        self.pixels, self.labels = pixels.to(device), labels.to(device)
        self.steps = math.ceil(len(labels) / recipe.batch_size)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            self.model = CosineClassifier(recipe, int(labels.max()) + 1)
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.SGD(
            self.model.parameters(), momentum=0.9, nesterov=True, weight_decay=WEIGHT_DECAY, foreach=True
        )
        self.history: list[Epoch] = []
        if checkpoint.exists():
            self._resume()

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
        weights = [weight for weight in self.model.parameters() if weight.ndim > 1]
        totals = torch.zeros(4, device=self.labels.device)
        self.model.train()
        for step, rows in enumerate(order.tensor_split(self.steps)):
            progress = (done + (step + 0.5) / self.steps) / recipe.epochs
            rate = min(progress / WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
            self.optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate

            labels = self.labels[rows]
            features, logits = self.model(augment(self.pixels[rows], recipe.min_zoom, generator))
            entropy = cross_entropy(logits, labels)
            distance = distance_loss(features, orthonormal_basis(self.model.patterns[..., None])[labels])
            embedding = torch.stack([orthogonality_loss(weight.flatten(1)) for weight in weights]).sum()
            self.optimiser.zero_grad()
            (entropy + recipe.gml * distance + recipe.orthogonality * embedding).backward()
            self.optimiser.step()

            accuracy = 100 * (logits.argmax(1) == labels).float().mean()
            totals += torch.stack([entropy, distance, embedding, accuracy]).detach()
            on_step()
        mean_entropy, mean_distance, mean_embedding, mean_accuracy = (totals / self.steps).tolist()
        seconds = time.monotonic() - started
        return Epoch(done + 1, mean_entropy, mean_distance, mean_embedding, mean_accuracy, seconds)

    def _save(self) -> None:
        tensors = self.model.state_dict() | {
            f"momentum.{name}": self.optimiser.state[weight]["momentum_buffer"]
            for name, weight in self.model.named_parameters()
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
        identity = json.loads(metadata["identity"])
        if changed := [key for key, value in self.identity.items() if identity.get(key) != value]:
            raise ProtocolError(
                f"{self.checkpoint.parent} holds a run with other settings ({', '.join(changed)}). "
                "Repeat its settings to resume it, or choose another output folder."
            )
        self.history = [Epoch(**epoch) for epoch in json.loads(metadata["history"])]
        if len(self.history) > self.recipe.epochs:
            raise ProtocolError(
                f"{self.checkpoint.parent} has already trained {len(self.history)} epochs. "
                "Ask for at least as many, or choose another output folder."
            )
        tensors = load_file(self.checkpoint)
        for name, weight in self.model.named_parameters():
            momentum = torch.empty_like(weight).copy_(tensors.pop(f"momentum.{name}"))
            self.optimiser.state[weight]["momentum_buffer"] = momentum
        self.model.load_state_dict(tensors)
