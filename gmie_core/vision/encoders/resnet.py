"""The paper's networks, and the folder that makes a trained one a backbone."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize

from gmie_core.vision.encoders.network import Network
from gmie_core.vision.errors import BackboneError

FORMAT = 1
MANIFEST = "network.json"
WEIGHTS = "network.safetensors"
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
SIDEWAYS_LENGTH = 0.5


class ResNet(nn.Module):
    """A stem and residual blocks, with no classifier."""

    def __init__(self, name: str, stem: nn.Module, blocks: list[nn.Module], width: int) -> None:
        super().__init__()
        self.name = name
        self.width = width
        self.stem = stem
        self.blocks = nn.ModuleList(blocks)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Map normalised images [n, 3, s, s] to each block's feature map [n, c, h, w]."""
        maps = [self.stem(images)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        return maps[1:]


def build_network(name: str, *, pretrained: bool = False) -> ResNet:
    """Build `resnet20` or `resnet18`. Only the latter has ImageNet weights to start from."""
    import timm
    from timm.models.resnet import BasicBlock, downsample_conv

    if name == "resnet18":
        source: Any = timm.create_model("resnet18.tv_in1k", pretrained=pretrained)
        # ReLU and pooling commute, and after the pooling there is a quarter as much to do.
        stem = nn.Sequential(source.conv1, source.bn1, source.maxpool, source.act1)
        return ResNet(name, stem, [*source.layer1, *source.layer2, *source.layer3, *source.layer4], 512)
    if name != "resnet20":
        raise ValueError(f"There is no network {name!r}. Choose resnet20 or resnet18.")
    if pretrained:
        raise ValueError("ResNet20 has no pretrained weights. Choose resnet18, or train from scratch.")
    stem = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(inplace=True)
    )
    blocks: list[nn.Module] = [BasicBlock(16, 16) for _ in range(3)]
    for width in (32, 64):
        blocks.append(BasicBlock(width // 2, width, 2, downsample_conv(width // 2, width, 1, 2)))
        blocks += [BasicBlock(width, width) for _ in range(2)]
    network = ResNet(name, stem, blocks, 64)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    return network


@dataclass(frozen=True)
class Descriptor:
    """An embedding: the map of each (block, grid), averaged in grid x grid cells and scaled to unit length.

    It is the mean over the image enlarged by each of `zooms`, and with `mirror` over their mirror images too.
    """

    parts: Sequence[tuple[int, int]]
    mirror: bool
    zooms: Sequence[float] = (1,)
    #: The length of the last part.
    last_weight: float = 1
    #: Whether each cell gives its square root, so that a few strong channels count less.
    root: bool = False
    #: Further parts, at half the length, of the image turned on its side. The network was never trained on
    #: that view, so what it sees there is less tied to the base classes.
    sideways: Sequence[tuple[int, int]] = ()


LAST_LAYER = Descriptor([(-1, 1)], mirror=False)
# The last block keeps little beyond what tells the base classes apart; earlier ones serve new classes.
MULTI_LAYER = {
    "resnet20": Descriptor(
        [(2, 2), (5, 2), (6, 2), (7, 2), (8, 1)],
        mirror=True,
        zooms=[1, 1.25],
        last_weight=3,
        root=True,
        sideways=[(5, 1), (6, 1), (7, 1), (8, 1)],
    ),
    "resnet18": Descriptor(
        [(3, 2), (5, 2), (6, 1), (7, 1)],
        mirror=True,
        zooms=[8 / 7, 4 / 3],
        root=True,
        sideways=[(5, 1), (6, 1), (7, 1)],
    ),
}
#: For a ResNet18 that started from ImageNet's weights, whose last blocks already serve other classes.
FINE_TUNED = Descriptor([(5, 1), (6, 1), (7, 1)], mirror=True)


class Describer(nn.Module):
    def __init__(self, network: ResNet, descriptor: Descriptor) -> None:
        super().__init__()
        self.network = network
        self.descriptor = descriptor

    def forward(self, images: Tensor) -> Tensor:
        views = [
            images if zoom == 1 else interpolate(images, round(zoom * images.shape[3]), mode="bicubic")
            for zoom in self.descriptor.zooms
        ]
        upright = self._describe(self._mirrored(views), self.descriptor.parts)
        if not self.descriptor.sideways:
            return upright
        turned = [view.transpose(2, 3) for view in self._mirrored([images])]
        return torch.cat([upright, SIDEWAYS_LENGTH * self._describe(turned, self.descriptor.sideways)], 1)

    def _mirrored(self, views: list[Tensor]) -> list[Tensor]:
        return views + [view.flip(3) for view in views] if self.descriptor.mirror else views

    def _describe(self, views: list[Tensor], parts: Sequence[tuple[int, int]]) -> Tensor:
        described = []
        for maps in map(self.network, views):
            cells = [adaptive_avg_pool2d(maps[block], grid).flatten(1) for block, grid in parts]
            if self.descriptor.root:  # the least value keeps a heat map's gradient finite
                cells = [part.clamp_min(1e-8).sqrt() for part in cells]
            *earlier, last = map(normalize, cells)
            described.append(torch.cat([*earlier, self.descriptor.last_weight * last], 1))
        return torch.stack(described).mean(0)


def save_trained(
    folder: Path, network: ResNet, input_size: int, descriptor: Descriptor, training: dict[str, Any]
) -> None:
    """Write a backbone folder. `training` records how the network was made."""
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    # The descriptor lives in the weights' file, whose hash is the backbone's fingerprint.
    (folder / WEIGHTS).write_bytes(save(tensors, {"descriptor": json.dumps(asdict(descriptor))}))
    manifest = {
        "format": FORMAT,
        "network": network.name,
        "input_size": input_size,
        "training": training,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def is_trained(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format"] != FORMAT:
        raise ValueError(f"{folder} has format {manifest['format']}, not {FORMAT}. Upgrade gmie.")
    return manifest


@dataclass(frozen=True, kw_only=True)
class TrainedNetwork(Network):
    """The output of `gmie train-base`."""

    architecture: str

    def _structure(self) -> tuple[None, dict[str, Any]]:
        return None, {}

    def _load(self) -> nn.Module:
        try:
            network = build_network(self.architecture)
            with safe_open(self.weights, "pt") as file:
                network.load_state_dict({key: file.get_tensor(key) for key in file.offset_keys()})
                descriptor = Descriptor(**json.loads(file.metadata()["descriptor"]))
        except (SafetensorError, RuntimeError, ValueError) as error:
            raise BackboneError(f"{self.weights} is damaged. Restore it, or train again.") from error
        return Describer(network, descriptor)


def read_folder(folder: Path) -> TrainedNetwork:
    manifest = read_manifest(folder)
    return TrainedNetwork(
        name=str(folder),
        weights=(folder / WEIGHTS).resolve(strict=True),
        architecture=manifest["network"],
        input_size=manifest["input_size"],
        mean=list(MEAN),
        std=list(STD),
    )
