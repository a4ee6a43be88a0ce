"""Any pretrained network in timm's registry, DINOv2 and MobileNet among them.

timm takes seconds to import, so it is imported only to learn about a new name or to build a network.
"""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gmie_core.vision.cache import cache_dir, write_atomically
from gmie_core.vision.encoders.hub import hub_file
from gmie_core.vision.encoders.network import WEIGHTS, Network
from gmie_core.vision.errors import BackboneError

if TYPE_CHECKING:
    from torch import nn


class Pin(NamedTuple):
    model: str
    revision: str
    classes: int = 0


#: The presets' networks.
PINS = {
    "dinov2-small": Pin("vit_small_patch14_dinov2.lvd142m", "4610ca143709d58a633b6397a74412c2c3842454"),
    "dinov2-base": Pin("vit_base_patch14_dinov2.lvd142m", "4685c99dabffe5affac90bd99dbffd25801ae58d"),
    "mobilenet-v3": Pin("mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7", 1000),
}
_PINNED_CONFIG = {
    "input_size": [3, 224, 224],
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
    "license": "apache-2.0",
}
_PINS_BY_MODEL = {pin.model: pin for pin in PINS.values()}
_NAME = re.compile(r"(?P<model>[\w-]+(\.[\w.-]+)?)(@(?P<size>\d{1,4}))?", re.ASCII)
_SIZES = range(32, 1025)
_DINOV2_SIZE = 224  # its checkpoints say 518, which costs eight times as much


@dataclass(frozen=True, kw_only=True)
class TimmNetwork(Network):
    architecture: str
    #: `architecture.tag`, since a tag's settings may differ from its architecture's. A folder has no tag.
    model: str
    arguments: dict[str, Any] = field(default_factory=dict)
    #: Of the checkpoint's own classifier, which is dropped.
    classes: int = 0

    def _structure(self) -> tuple[str, dict[str, Any]]:
        return self.architecture, self.arguments

    def _load(self) -> nn.Module:
        import timm

        fixed_size = timm.models.get_pretrained_cfg_value(self.model, "fixed_input_size")
        arguments: dict[str, Any] = {"img_size": self.input_size} if fixed_size else {}
        # With the checkpoint's own classifier timm loads strictly, so no layer is left random.
        source = {"file": str(self.weights), "custom_load": False, "num_classes": self.classes}
        try:
            network: Any = timm.create_model(
                self.model, pretrained=True, pretrained_cfg_overlay=source, **self.arguments | arguments
            )
        except Exception as error:
            raise BackboneError(
                f"The weights in {self.weights} do not load into {self.architecture} at {self.input_size} px "
                f"({str(error)[:200]}). Download them again, or choose another backbone."
            ) from error
        patch = getattr(getattr(network, "patch_embed", None), "patch_size", None)
        if isinstance(patch, tuple) and self.input_size % patch[0]:
            raise BackboneError(
                f"{self.name} would cut off the image's edge. Choose a size that is a multiple of {patch[0]}."
            )
        network.reset_classifier(0)
        return network


def resolve(name: str) -> str | None:
    """The lasting form of `model` or `model@size`, or None if there is no such model."""
    match = _NAME.fullmatch(name)
    if not match or not (model := _registered_name(match["model"])):
        return None
    if match["size"] is None:
        return model
    if int(match["size"]) not in _SIZES:
        raise BackboneError(f"The input size in {name!r} must be from {_SIZES[0]} to {_SIZES[-1]}.")
    return f"{model}@{int(match['size'])}"


def fetch(name: str) -> TimmNetwork:
    """The network for a lasting name. timm's names keep the weights that this machine first got for them."""
    model, _, size = name.partition("@")
    pin = PINS.get(model) or _PINS_BY_MODEL.get(model)
    network = _recorded(model) or (_fetch_pinned(pin) if pin else _fetch_latest(model))
    revision = network.weights.parent.name
    return replace(network, name=name, revision=revision, input_size=int(size or network.input_size))


def read_folder(folder: Path, config: dict[str, Any]) -> TimmNetwork:
    import timm

    architecture = config["architecture"]
    if not _NAME.fullmatch(architecture) or not timm.is_model(architecture):
        raise ValueError(f"timm has no architecture {architecture!r}")
    arguments = dict(config.get("model_args", {}))
    if {"checkpoint_path", "pretrained_cfg_overlay", "kwargs"} & arguments.keys():
        raise ValueError("its model_args names other weights")
    described = config["pretrained_cfg"] | {"num_classes": config["num_classes"]}
    return replace(_network(architecture, folder / WEIGHTS, described), name=str(folder), arguments=arguments)


def _registered_name(model: str) -> str | None:
    """A pinned name as it is, or `architecture.tag` if timm's registry has weights on the hub for it."""
    if model in PINS or model in _PINS_BY_MODEL or (len(model) < 200 and _record_path(model).exists()):
        return model

    import timm

    try:
        config = timm.models.get_pretrained_cfg(model)
    except RuntimeError:  # a known architecture with an unknown tag
        return None
    if config is None or not config.hf_hub_id:
        return None
    return f"{config.architecture}.{config.tag}" if config.tag else config.architecture


def _fetch_pinned(pin: Pin) -> TimmNetwork:
    weights = hub_file(f"timm/{pin.model}", WEIGHTS, pin.revision)
    return _network(pin.model, weights, _PINNED_CONFIG | {"num_classes": pin.classes})


def _fetch_latest(model: str) -> TimmNetwork:
    import timm

    config: Any = timm.models.get_pretrained_cfg(model)
    repository, _, revision = config.hf_hub_id.partition("@")
    filename = WEIGHTS
    if config.hf_hub_filename:
        filename = str(Path(config.hf_hub_filename.replace("pytorch_", "")).with_suffix(".safetensors"))
    network = _network(model, hub_file(repository, filename, revision or None), asdict(config))
    write_atomically(_record_path(model), json.dumps(asdict(network), default=str).encode())
    return network


def _recorded(model: str) -> TimmNetwork | None:
    if not _record_path(model).exists():
        return None
    fields = json.loads(_record_path(model).read_text())
    network = TimmNetwork(**fields | {"model": model, "weights": Path(fields["weights"])})
    return network if network.weights.exists() else None


def _record_path(model: str) -> Path:
    return cache_dir() / "backbones" / f"{model}.json"


def _network(model: str, weights: Path, config: dict[str, Any]) -> TimmNetwork:
    architecture = model.partition(".")[0]
    return TimmNetwork(
        name=model,
        weights=weights.absolute(),
        architecture=architecture,
        model=model,
        input_size=_DINOV2_SIZE if "dinov2" in architecture else int(config["input_size"][-1]),
        mean=[float(value) for value in config["mean"]],
        std=[float(value) for value in config["std"]],
        licence=config.get("license"),
        classes=config["num_classes"],
    )
