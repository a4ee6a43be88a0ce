"""Which network a name stands for, where its weights are, and how its input is prepared.

timm takes seconds to import, so it is imported only to learn about a new name or to build a network.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from gmie_core.vision.cache import cache_dir, write_atomically

if TYPE_CHECKING:
    from torch import nn

PRESETS = {
    "fast": "mobilenetv3_large_100.ra_in1k",
    "light": "vit_small_patch14_dinov2.lvd142m",
    "default": "vit_small_patch14_dinov2.lvd142m",
    "accurate": "vit_base_patch14_dinov2.lvd142m",
}
_WEIGHTS = "model.safetensors"
_TIMM_NAME = re.compile(r"(?P<model>\w+(\.[\w.-]+)?)(@(?P<size>\d{1,4}))?", re.ASCII)
_SIZES = range(32, 1025)
_DINOV2_SIZE = 224  # its checkpoints say 518, which costs eight times as much


class BackboneError(ValueError):
    """A backbone is unknown or cannot be loaded. The message says what to do."""


@dataclass(frozen=True)
class Backbone:
    """A network's weights together with its preprocessing and licence."""

    name: str
    weights: str
    architecture: str | None  # timm's name for it; None for a network from `gmie train-base`
    input_size: int
    mean: list[float]
    std: list[float]
    licence: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    classes: int = 0  # of the checkpoint's own classifier, which is dropped

    @property
    def preprocessing(self) -> dict[str, Any]:
        return {"resize": "whole image, bicubic", "size": self.input_size, "mean": self.mean, "std": self.std}

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two backbones exactly when their embeddings are comparable.

        Projects store it, so a change to what it covers would cut them off from their backbones.
        """
        with Path(self.weights).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        recipe = [self.architecture, self.arguments, self.input_size, self.mean, self.std]
        digest.update(json.dumps(recipe, sort_keys=True).encode())
        return digest.hexdigest()[:32]

    def resize(self, image: Image.Image) -> np.ndarray:
        """The whole of an RGB image as the network's square input: uint8 [size, size, 3]."""
        # Width first, as in an exported file. Left to itself, Pillow picks the order by shape and version.
        narrowed = image.resize((self.input_size, image.height), Image.Resampling.BICUBIC)
        return np.array(narrowed.resize((self.input_size, self.input_size), Image.Resampling.BICUBIC))

    def build(self) -> nn.Module:
        """The frozen float32 network: normalised images [n, 3, size, size] to embeddings [n, d]."""
        if self.architecture is None:
            from gmie_core.vision.resnet import load_trained

            try:
                return load_trained(Path(self.name)).module.requires_grad_(False)
            except ValueError as error:
                raise BackboneError(str(error)) from error

        import timm

        # A tag's settings may differ from its architecture's; a folder has no tag.
        model = self.architecture if Path(self.name).is_absolute() else self.name.partition("@")[0]
        fixed_size = timm.models.get_pretrained_cfg_value(model, "fixed_input_size")
        arguments: dict[str, Any] = {"img_size": self.input_size} if fixed_size else {}
        try:
            # With the checkpoint's own classifier timm loads strictly, so no layer is left random.
            network: Any = timm.create_model(
                model,
                pretrained=True,
                pretrained_cfg_overlay={
                    "file": self.weights,
                    "custom_load": False,
                    "num_classes": self.classes,
                },
                **self.arguments | arguments,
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
        return network.eval().requires_grad_(False)


def resolve_backbone(name: str) -> str:
    """The lasting name for a preset, a timm name or a folder. Downloads nothing."""
    name = PRESETS.get(name.strip(), name.strip())
    match = _TIMM_NAME.fullmatch(name)
    if match and (model := _registered_name(match["model"])):
        if match["size"] is None:
            return model
        if int(match["size"]) not in _SIZES:
            raise BackboneError(f"The input size in {name!r} must be from {_SIZES[0]} to {_SIZES[-1]}.")
        return f"{model}@{int(match['size'])}"
    folder = os.path.expanduser(name)  # noqa: PTH111 - these two take any text without raising
    if os.path.isdir(folder):  # noqa: PTH112
        return _read_folder(Path(folder).resolve()).name
    raise BackboneError(
        f"There is no backbone {name!r}. Give a preset ({', '.join(PRESETS)}), the name of a pretrained "
        "timm model, or a folder on the server."
    )


def fetch_backbone(name: str) -> Backbone:
    """Find a backbone's weights. The first use of a timm name downloads them; later ones need no network."""
    name = resolve_backbone(name)
    if Path(name).is_absolute():
        return _read_folder(Path(name))
    model, _, size = name.partition("@")
    record = _record_path(model)
    backbone = Backbone(**json.loads(record.read_text())) if record.exists() else None
    if backbone is None or not Path(backbone.weights).exists():
        backbone = _download(model)
        write_atomically(record, json.dumps(asdict(backbone)).encode())
    return replace(backbone, name=name, input_size=int(size or backbone.input_size))


def _record_path(model: str) -> Path:
    return cache_dir() / "backbones" / f"{model}.json"


def _registered_name(model: str) -> str | None:
    """`architecture.tag` if timm's registry has weights on the hub for it."""
    if model in PRESETS.values() or (len(model) < 200 and _record_path(model).exists()):
        return model

    import timm

    try:
        config = timm.models.get_pretrained_cfg(model)
    except RuntimeError:  # a known architecture with an unknown tag
        return None
    if config is None or not config.hf_hub_id:
        return None
    return f"{config.architecture}.{config.tag}" if config.tag else config.architecture


def _download(model: str) -> Backbone:
    import timm
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    config: Any = timm.models.get_pretrained_cfg(model)
    repository, _, revision = config.hf_hub_id.partition("@")
    filename = _WEIGHTS
    if config.hf_hub_filename:
        filename = str(Path(config.hf_hub_filename.replace("pytorch_", "")).with_suffix(".safetensors"))
    weights = try_to_load_from_cache(repository, filename, revision=revision or None)
    if not isinstance(weights, str):
        try:
            weights = hf_hub_download(repository, filename, revision=revision or None)
        except Exception as error:  # the hub's, its HTTP client's and the disk's
            raise BackboneError(
                f"Could not download {filename} of {repository} from Hugging Face ({type(error).__name__}). "
                f"Check the connection, or put its config.json and {_WEIGHTS} in a folder and name that."
            ) from error
    return _timm_backbone(model, Path(weights), config.architecture, asdict(config), {})


def _read_folder(folder: Path) -> Backbone:
    from gmie_core.vision import resnet

    try:
        if resnet.is_trained(folder):
            size = resnet.read_manifest(folder)["input_size"]
            weights = (folder / resnet.WEIGHTS).resolve(strict=True)
            return Backbone(str(folder), str(weights), None, size, list(resnet.MEAN), list(resnet.STD))
        config = json.loads((folder / "config.json").read_text(encoding="utf-8-sig"))
        (folder / _WEIGHTS).stat()
        return _folder_backbone(folder, config)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BackboneError(
            f"{folder} is not a backbone ({error}). It needs the config.json and {_WEIGHTS} of a timm model, "
            "or the output of `gmie train-base`."
        ) from error


def _folder_backbone(folder: Path, config: dict[str, Any]) -> Backbone:
    import timm

    architecture = config["architecture"]
    if not _TIMM_NAME.fullmatch(architecture) or not timm.is_model(architecture):
        raise ValueError(f"timm has no architecture {architecture!r}")
    arguments = dict(config.get("model_args", {}))
    if {"checkpoint_path", "pretrained_cfg_overlay", "kwargs"} & arguments.keys():
        raise ValueError("its model_args names other weights")
    described = config["pretrained_cfg"] | {"num_classes": config["num_classes"]}
    return _timm_backbone(str(folder), folder / _WEIGHTS, architecture, described, arguments)


def _timm_backbone(
    name: str, weights: Path, architecture: str, config: dict[str, Any], arguments: dict[str, Any]
) -> Backbone:
    return Backbone(
        name=name,
        weights=str(weights.absolute()),
        architecture=architecture,
        input_size=_DINOV2_SIZE if "dinov2" in architecture else int(config["input_size"][-1]),
        mean=[float(value) for value in config["mean"]],
        std=[float(value) for value in config["std"]],
        licence=config.get("license"),
        arguments=arguments,
        classes=config["num_classes"],
    )
