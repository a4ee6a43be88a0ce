"""The settings of base training for each data set."""

from dataclasses import dataclass, replace

from gmie_core.protocol.datasets import ProtocolError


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
    logit_scale: float = 16
    muon: float = 0
    """Muon's rate for the blocks' convolutions, as a share of the learning rate. With 0 they get SGD too."""
    muon_decay: float = 0.02
    crop_scale: float = 1
    """The side of the training crops for most of the run, as a share of the input size."""
    contrast: float = 0
    """The weight of `contrastive_loss`."""
    pull: float = 0
    """The weight of `separation`."""


PAPER = {
    "cifar100": Recipe("resnet20", 32, epochs=600, learning_rate=0.1, min_zoom=1.0),
    "miniimagenet": Recipe("resnet18", 84, epochs=600, learning_rate=0.1, min_zoom=0.4),
    "cub200": Recipe("resnet18", 224, epochs=120, learning_rate=0.004, min_zoom=0.5, pretrained=True),
    "folders": Recipe("resnet18", 224, epochs=30, learning_rate=0.004, min_zoom=0.6, pretrained=True),
}
#: Only training from scratch differs from the paper's.
OWN = PAPER | {
    "cifar100": replace(
        PAPER["cifar100"], epochs=96, muon=0.2, muon_decay=0.05, logit_scale=32, contrast=0.1, pull=1
    ),
    "miniimagenet": replace(
        PAPER["miniimagenet"], epochs=36, batch_size=256, muon=0.2, muon_decay=0.1, crop_scale=0.76
    ),
}


def further(earlier: Recipe) -> Recipe:
    """The recipe that trains a network further: on crops of the full size, and at half the rate."""
    return replace(earlier, crop_scale=1, learning_rate=earlier.learning_rate / 2, seed=earlier.seed + 1)


def choose_recipe(
    dataset: str, network: str | None, pretrained: bool | None, *, paper: bool = False
) -> Recipe:
    """The data set's recipe. Another network brings its own input size, and another start its own rate.

    Those come from the paper's recipes: gmie's count on 30,000 images, and are too short for a small folder.
    """
    recipe = (PAPER if paper else OWN)[dataset]
    if network == "resnet20":
        if pretrained:
            raise ProtocolError(
                "ResNet20 has no pretrained weights. Choose resnet18, or leave --pretrained out."
            )
        return recipe if dataset == "cifar100" else PAPER["cifar100"]
    if pretrained is not None and pretrained != recipe.pretrained:
        source = PAPER["cub200" if pretrained else "miniimagenet"]
        return replace(source, input_size=recipe.input_size, min_zoom=recipe.min_zoom)
    return replace(recipe, network=network or recipe.network)
