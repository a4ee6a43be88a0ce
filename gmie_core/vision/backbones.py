"""Which encoders a backbone's name stands for.

A backbone's lasting name is its encoders' names joined by `+`. Presets are only shorthand for new projects.
"""

import json
import os
from pathlib import Path

from gmie_core.vision.encoders import siglip, timm_network
from gmie_core.vision.encoders.colour import Colour
from gmie_core.vision.encoders.network import CONFIG, WEIGHTS, Network
from gmie_core.vision.errors import BackboneError

PRESETS = {
    "fast": "mobilenet-v3+colour",
    "light": "dinov2-small+colour",
    "default": "siglip-base+dinov2-small+colour",
    "accurate": "siglip-base+dinov2-base+colour",
}
MAX_ENCODERS = 4

#: An encoder before it is loaded.
Source = Network | Colour


def resolve_backbone(name: str) -> str:
    """The lasting name for a preset, an encoder, or several encoders joined by `+`. Downloads nothing."""
    return "+".join(_encoder_names(name))


def fetch_backbone(name: str) -> list[Source]:
    """Find the encoders' weights. Their first use downloads them; later ones need no network."""
    return [_fetch(encoder) for encoder in _encoder_names(name)]


def _encoder_names(backbone: str) -> list[str]:
    backbone = PRESETS.get(backbone.strip(), backbone.strip())
    parts = [backbone] if _folder(backbone) else backbone.split("+")
    if len(parts) > MAX_ENCODERS:
        raise BackboneError(f"A backbone has at most {MAX_ENCODERS} encoders, and {backbone!r} names more.")
    names = []
    for part in map(str.strip, parts):
        if not (name := _resolve(part)):
            raise BackboneError(
                f"There is no backbone {backbone!r}. Give a preset ({', '.join(PRESETS)}), or one or more "
                f"encoders joined by '+': {siglip.NAME}, {', '.join(timm_network.PINS)}, {Colour.name}, "
                "a pretrained timm model, or a folder on the server."
            )
        if name in names:
            raise BackboneError(f"The backbone {backbone!r} names {name} twice.")
        if "+" in name and len(parts) > 1:
            raise BackboneError(f"To join {name} with other encoders, move it to a path without a '+'.")
        names.append(name)
    return names


def _resolve(encoder: str) -> str | None:
    if encoder in (siglip.NAME, Colour.name):
        return encoder
    if name := timm_network.resolve(encoder):
        return name
    return _read_folder(folder).name if (folder := _folder(encoder)) else None


def _fetch(encoder: str) -> Source:
    if encoder == Colour.name:
        return Colour()
    if encoder == siglip.NAME:
        return siglip.fetch()
    return _read_folder(Path(encoder)) if Path(encoder).is_absolute() else timm_network.fetch(encoder)


def _folder(name: str) -> Path | None:
    path = os.path.expanduser(name)  # noqa: PTH111 - these two take any text without raising
    return Path(path).resolve() if os.path.isdir(path) else None  # noqa: PTH112


def _read_folder(folder: Path) -> Network:
    from gmie_core.vision.encoders import resnet

    try:
        if resnet.is_trained(folder):
            return resnet.read_folder(folder)
        config = json.loads((folder / CONFIG).read_text(encoding="utf-8-sig"))
        (folder / WEIGHTS).stat()
        if config.get("model_type") == "siglip":
            return siglip.read_folder(folder)
        return timm_network.read_folder(folder, config)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BackboneError(
            f"{folder} is not a backbone ({error}). It needs the {CONFIG} and {WEIGHTS} of a timm model, "
            f"those and the {siglip.TOKENIZER} of SigLIP, or the output of `gmie train-base`."
        ) from error
